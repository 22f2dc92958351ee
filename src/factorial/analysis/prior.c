#include "factorial/analysis/prior.h"

#include "factorial/model/coefficients.h"
#include "factorial/model/problem.h"
#include "stats/semidefinite.h"

#include <math.h>
#include <string.h>

double prior_compute_scale(double response_variance, double noise)
{
    return sqrt(response_variance + 25 * noise);
}

/* The leading coefficient of the orthonormal Legendre polynomial of a numeric factor. A component's
 * is for the quarter of its feasible range, as the simplex is much smaller than the box. */
static double get_leading_coefficient(const LinearModel *model, size_t factor, size_t degree)
{
    const double coefficient = (double[]){1, sqrt(3), 1.5 * sqrt(5), 2.5 * sqrt(7)}[degree];
    const Region *region = model->region;
    if (region->ranges[factor].kind == FACTOR_CONTINUOUS)
        return coefficient;
    double slack = region->mixture_total, excess = -slack;
    for (size_t f = 0; f < model->factor_count; f++)
        if (region->ranges[f].kind == FACTOR_COMPONENT) {
            slack -= region->ranges[f].low;
            excess += region->ranges[f].high;
        }
    const double width =
        fmin(region->ranges[factor].high - region->ranges[factor].low, fmin(slack, excess));
    return coefficient * pow(4 * region->mixture_total / width, (double)degree);
}

/* A level's effect is a sum of the term's coefficients, so its variance is their count times their
 * variance. */
static double compute_automatic_sd(const LinearModel *model, const ModelTerm *term, double rho,
                                   double scale)
{
    double ratio = (1 + rho) / (1 - rho);
    for (size_t i = 0; i < term->order; i++) {
        const double df = model->levels[term->factors[i]] - 1;
        ratio *= df * (1 - rho) / (1 + df * rho);
        const size_t factor = term->factors[i];
        if (model_get_factor_kind(model, factor) != FACTOR_CATEGORICAL &&
            (!i || factor != term->factors[i - 1]))
            ratio *= pow(get_leading_coefficient(model, factor, term_get_degree(term, factor)), 2);
    }
    return scale * sqrt(ratio);
}

static double get_base_sd(const LinearModel *model, const ModelTerm *term, const EffectPrior *prior,
                          double scale)
{
    if (!term->order || prior->kind == PRIOR_FLAT)
        return INFINITY;
    if (prior->kind == PRIOR_SD)
        return prior->sd;
    return compute_automatic_sd(model, term, prior->rho > 0 ? prior->rho : DEFAULT_RHO, scale);
}

static void apply_overrides(const LinearModel *model, size_t t, const EffectPrior *prior,
                            bool applies_to_order, double *sd, double *mean)
{
    const ModelTerm *term = &model->terms[t];
    const size_t size = model_get_term_size(model, t);
    for (size_t b = 0; b < prior->override_count; b++) {
        const TermPriorOverride *override = &prior->overrides[b];
        if (override->applies_to_order != applies_to_order || override->term.order != term->order ||
            (!applies_to_order && memcmp(override->term.factors, term->factors, term->order) != 0))
            continue;
        if (!isnan(override->sd))
            *sd = override->sd;
        for (size_t j = 0; override->mean_count && j < size; j++)
            mean[model->term_offsets[t] + j] =
                override->means[override->mean_count == size ? j : 0];
    }
}

PriorMoments prior_compute_moments(Pool *pool, const LinearModel *model, const EffectPrior *prior,
                                   double scale)
{
    const size_t p = model->parameter_count;
    double *mean = NEW(pool, double, p), *sds = NEW(pool, double, p);
    Matrix *precision = matrix_new(pool, p, p);
    for (size_t t = 0; t < model->term_count; t++) {
        const size_t first = model->term_offsets[t], end = model->term_offsets[t + 1];
        double sd = get_base_sd(model, &model->terms[t], prior, scale);
        apply_overrides(model, t, prior, true, &sd, mean);
        apply_overrides(model, t, prior, false, &sd, mean);
        sd = model_is_blending_term(model, &model->terms[t]) ? INFINITY : sd;
        for (size_t i = first; i < end; i++) {
            sds[i] = sd;
            for (size_t j = first; j < end; j++)
                AT(precision, i, j) = model_compute_contrast_moment(model, t, i, j) *
                                      ((double)(end - first) / (sd * sd));
        }
    }
    if (prior->kind == PRIOR_COVARIANCE) {
        gsl_matrix_memcpy(precision, prior->covariance);
        cholesky_factorize(precision);
        precision = cholesky_invert(pool, precision);
        if (model_has_mixture(model)) {
            const Matrix *map = model_compute_coefficient_map(pool, model);
            precision =
                matrix_new_product(pool, "TN", map, matrix_new_product(pool, "NN", precision, map));
        }
        for (size_t j = 0; j < p; j++)
            sds[j] = sqrt(AT(prior->covariance, j, j));
    }
    return (PriorMoments){mean, precision, sds};
}

Matrix *prior_compute_covariance(Pool *pool, PriorMoments moments)
{
    const SemidefiniteCholesky cholesky = semidefinite_factorize(pool, moments.precision, 0);
    Matrix *covariance = semidefinite_invert(pool, &cholesky);
    for (size_t j = 0; j < covariance->size1; j++)
        if (!cholesky.is_independent[j])
            AT(covariance, j, j) = INFINITY;
    return covariance;
}

bool prior_check_covariance(const Matrix *covariance, size_t size, Error *error)
{
    if (covariance->size1 != size || covariance->size2 != size)
        return FAIL(error,
                    "the covariance is %zu by %zu, but these terms have %zu parameters, the "
                    "general mean among them",
                    covariance->size1, covariance->size2, size);
    for (size_t i = 0; i < size; i++) {
        if (!(AT(covariance, i, i) > 0))
            return FAIL(error,
                        "the covariance is not positive definite: row %zu has the variance %g",
                        i + 1, AT(covariance, i, i));
        for (size_t j = 0; j < i; j++)
            if (fabs(AT(covariance, i, j) - AT(covariance, j, i)) >
                1e-6 * sqrt(AT(covariance, i, i) * AT(covariance, j, j)))
                return FAIL(error,
                            "the covariance is not symmetric: row %zu, column %zu differs from "
                            "row %zu, column %zu",
                            i + 1, j + 1, j + 1, i + 1);
    }
    SCOPED_POOL(pool);
    const bool definite = factorize_precision(matrix_copy(pool, covariance));
    return definite || FAIL(error, "the covariance is not positive definite: it gives some "
                                   "combination of the effects a variance of zero or less");
}

void prior_add_override(Pool *pool, EffectPrior *prior, TermPriorOverride override)
{
    TermPriorOverride *list =
        pool_extend(pool, prior->overrides, prior->override_count, 1, sizeof *list);
    TermPriorOverride *entry = list, *sentinel = list + prior->override_count;
    *sentinel = override;
    while (entry->applies_to_order != override.applies_to_order ||
           memcmp(&entry->term, &override.term, sizeof(ModelTerm)) != 0)
        entry++;
    if (!isnan(override.sd))
        entry->sd = override.sd;
    if (override.mean_count) {
        entry->mean_count = override.mean_count;
        entry->means = override.means;
    }
    prior->overrides = list;
    prior->override_count += entry == sentinel;
}
