#include "unit/design_oracle.h"

#include <gsl/gsl_randist.h>
#include <math.h>

#define MEAN_SUBJECT_INDEX SIZE_MAX /* subject index that denotes the population mean */

GpTestCase draw_test_case(const gsl_rng *rng, size_t point_count, size_t observed_subject_count,
                          bool is_irregular)
{
    GpTestCase study = {.is_matern32 = gsl_rng_uniform_int(rng, 2),
                        .point_count = point_count,
                        .observed_subject_count = observed_subject_count,
                        .subject_count = observed_subject_count};
    study.variance = gsl_ran_flat(rng, 0.5, 3);
    study.length = gsl_ran_flat(rng, 0.15, 0.6) * (double)point_count;
    study.noise = exp(gsl_ran_flat(rng, -4, 0));
    study.c = gsl_ran_flat(rng, 0.3, 3);
    for (size_t t = 0; t < point_count; t++)
        study.target[t][t] = 1 / (double)point_count;
    for (size_t i = 0; i < observed_subject_count; i++) {
        add_case_visits(&study, i,
                        draw_point_mask(rng, point_count - 2, 1 + gsl_rng_uniform_int(rng, 3)));
        if (is_irregular && i % 2)
            study.visits[study.visit_count - 1].time += gsl_ran_flat(rng, 0.1, 0.9);
        else if (is_irregular)
            add_case_visits(&study, i, 1U << (unsigned)study.visits[study.visit_count - 1].time);
    }
    for (size_t v = 0; v < study.visit_count; v++)
        study.visits[v].value = gsl_ran_gaussian(rng, 1.5);
    study.observed_visit_count = study.visit_count;
    return study;
}

void add_case_visits(GpTestCase *study, size_t subject, unsigned point_mask)
{
    for (size_t t = 0; t < study->point_count; t++)
        if (point_mask >> t & 1)
            study->visits[study->visit_count++] = (CaseVisit){subject, (double)t, 0};
    study->subject_count = subject < study->subject_count ? study->subject_count : subject + 1;
}

unsigned draw_point_mask(const gsl_rng *rng, size_t point_count, size_t visit_count)
{
    unsigned point_mask = 0;
    while ((size_t)__builtin_popcount(point_mask) < visit_count)
        point_mask |= 1U << gsl_rng_uniform_int(rng, point_count);
    return point_mask;
}

double evaluate_case_kernel(const GpTestCase *study, double t, double u)
{
    const double r = fabs(t - u) / study->length * (study->is_matern32 ? sqrt(3) : 1);
    return study->variance * ((study->is_matern32 ? 1 + r : 1) * exp(-r) + (t == u ? 1e-8 : 0));
}

double evaluate_case_mean_kernel(const GpTestCase *study, double t, double u)
{
    return study->mean_variance > 0 ? study->mean_variance * (1 + t * u + exp(-fabs(t - u)))
                                    : evaluate_case_kernel(study, t, u) / study->c;
}

static const char *format_visit_arguments(const GpTestCase *study, size_t first, size_t end,
                                          bool with_values)
{
    StringBuffer arguments = {.pool = pool};
    for (size_t v = first; v < end; v++) {
        const CaseVisit *visit = &study->visits[v];
        if (v == first || visit->subject != visit[-1].subject)
            buffer_append_format(&arguments, " %zu@%.17g", visit->subject + 1, visit->time);
        else
            buffer_append_format(&arguments, ",%.17g", visit->time);
        if (with_values)
            buffer_append_format(&arguments, ":%.17g", visit->value);
    }
    return buffer_get_string(&arguments);
}

const char *format_batch_arguments(const GpTestCase *study, bool with_values)
{
    return format_visit_arguments(study, study->observed_visit_count, study->visit_count,
                                  with_values);
}

Session *create_case_session(const GpTestCase *study, uint64_t seed)
{
    Session *session = create_test_session(seed);
    run_test_command(
        session,
        "grid 0:%zu:1; set kernel=%s variance=%.17g length=%.17g noise=%.17g c=%.17g mean=0",
        study->point_count - 1, study->is_matern32 ? "matern32" : "exponential", study->variance,
        study->length, study->noise, study->c);
    if (study->observed_visit_count)
        run_test_command(session, "observe %s",
                         format_visit_arguments(study, 0, study->observed_visit_count, true));
    return session;
}

static double compute_visit_covariance(const GpTestCase *study, CaseVisit a, CaseVisit b)
{
    const bool is_same_subject = a.subject == b.subject && a.subject != MEAN_SUBJECT_INDEX;
    return evaluate_case_mean_kernel(study, a.time, b.time) +
           is_same_subject * evaluate_case_kernel(study, a.time, b.time);
}

typedef struct {
    size_t count;
    CaseVisit *visits;
    Matrix *covariance; /* posterior covariance, with the posterior mean as an extra last column */
} ConditionalGaussian;

/* Conditions `conditional` sequentially on the first `observed_count` visits of `study`. */
static void condition_on_visits(const GpTestCase *study, size_t observed_count,
                                ConditionalGaussian *conditional)
{
    const size_t n = conditional->count, size = n + observed_count;
    Matrix *joint = matrix_new(pool, size, size + 1);
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j < size; j++)
            AT(joint, i, j) = compute_visit_covariance(
                study, i < n ? conditional->visits[i] : study->visits[i - n],
                j < n ? conditional->visits[j] : study->visits[j - n]);
    for (size_t k = size; k-- > n;) {
        const CaseVisit *visit = &study->visits[k - n];
        const double predictive_variance =
            AT(joint, k, k) + study->noise * (1 + study->noise_slope * visit->time);
        for (size_t i = 0; i < k; i++) {
            const double slope = AT(joint, i, k) / predictive_variance;
            AT(joint, i, size) += slope * (visit->value - AT(joint, k, size));
            for (size_t j = 0; j < k; j++)
                AT(joint, i, j) -= slope * AT(joint, k, j);
        }
    }
    conditional->covariance = matrix_select(pool, joint, nullptr, n, nullptr, n + 1);
    for (size_t i = 0; i < n; i++)
        AT(conditional->covariance, i, n) = AT(joint, i, size);
}

static double compute_target_variance(const GpTestCase *study, size_t subject)
{
    CaseVisit grid_visits[MAX_CASE_POINTS];
    for (size_t t = 0; t < study->point_count; t++)
        grid_visits[t] = (CaseVisit){subject, (double)t, 0};
    ConditionalGaussian curve = {study->point_count, grid_visits, nullptr};
    condition_on_visits(study, study->visit_count, &curve);
    double sum = 0;
    for (size_t t = 0; t < study->point_count; t++)
        for (size_t u = 0; u < study->point_count; u++)
            sum += study->target[t][u] * AT(curve.covariance, t, u);
    return sum;
}

/* Returns the joint posterior of all curves on the grid. Observed points are omitted unless
 * `includes_observed`. */
static ConditionalGaussian compute_curve_posterior(const GpTestCase *study, size_t observed_count,
                                                   bool includes_observed)
{
    ConditionalGaussian curves = {
        0, NEW(pool, CaseVisit, study->subject_count * study->point_count), nullptr};
    for (size_t i = 0; i < study->subject_count; i++)
        for (size_t t = 0; t < study->point_count; t++) {
            bool observed = false;
            for (const CaseVisit *v = study->visits; v < study->visits + study->visit_count; v++)
                observed = observed || (v->subject == i && v->time == (double)t);
            if (includes_observed || !observed)
                curves.visits[curves.count++] = (CaseVisit){i, (double)t, 0};
        }
    condition_on_visits(study, observed_count, &curves);
    return curves;
}

static Matrix *factorize_covariance(ConditionalGaussian posterior)
{
    Matrix *factor = matrix_select(pool, posterior.covariance, nullptr, posterior.count, nullptr,
                                   posterior.count);
    ck_assert(cholesky_factorize(factor));
    return factor;
}

static double compute_mutual_information(const GpTestCase *study, bool includes_observed)
{
    return (cholesky_get_log_det(factorize_covariance(
                compute_curve_posterior(study, study->observed_visit_count, includes_observed))) -
            cholesky_get_log_det(factorize_covariance(
                compute_curve_posterior(study, study->visit_count, includes_observed)))) /
           2;
}

double compute_dense_criterion(const GpTestCase *study, GpCriterion criterion,
                               unsigned subject_mask)
{
    if (criterion == CRITERION_KL || criterion == CRITERION_INFORMATION)
        return compute_mutual_information(study, criterion == CRITERION_INFORMATION);
    if (criterion == CRITERION_MEAN)
        return compute_target_variance(study, MEAN_SUBJECT_INDEX);
    double sum = 0, count = 0;
    for (size_t i = 0; i < study->subject_count; i++)
        if (criterion == CRITERION_RECOVERY || subject_mask >> i & 1) {
            sum += compute_target_variance(study, i);
            count++;
        }
    return sum / count;
}

double compute_dense_realized_kl(const GpTestCase *study)
{
    const ConditionalGaussian before =
        compute_curve_posterior(study, study->observed_visit_count, false);
    const ConditionalGaussian after = compute_curve_posterior(study, study->visit_count, false);
    const size_t n = before.count;
    Matrix *whitened_factor = factorize_covariance(after), *shift = matrix_new(pool, n, 1);
    for (size_t i = 0; i < n; i++)
        AT(shift, i, 0) = AT(after.covariance, i, n) - AT(before.covariance, i, n);
    cholesky_whiten(factorize_covariance(before), whitened_factor);
    cholesky_whiten(factorize_covariance(before), shift);
    return compute_mutual_information(study, false) +
           (matrix_compute_inner_product(whitened_factor, whitened_factor) +
            matrix_compute_inner_product(shift, shift) - (double)n) /
               2;
}

void assert_close(double actual, double expected, double tolerance, const char *label)
{
    ck_assert_msg(fabs(actual - expected) <= tolerance * fabs(expected), "%s is %.12g, not %.12g",
                  label, actual, expected);
}
