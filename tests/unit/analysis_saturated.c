/* Tests the noise estimate and interval coverage of saturated designs by simulation with sparse
 * active terms. */
#include "analysis_session.h"

#include "factorial/analysis/effects.h"
#include "factorial/analysis/lenth.h"

#include <gsl/gsl_randist.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

enum {
    TRIAL_COUNT = 400
};

typedef struct {
    const char *design;
    size_t missing_count, active_term_count;
} CalibrationCase;

typedef struct {
    /* median noise SD estimate (true SD 1); fraction of estimates outside [1/3, 3] */
    double median_sd, gross_error_rate;
    double effect_coverage, prediction_coverage; /* the coverage of 95% intervals */
} CalibrationResult;

/* Draws an effect vector u in which main effects are active more often than interactions. Each
 * nonzero entry has a magnitude of 1 to 4 noise SDs. */
static const double *draw_sparse_effects(Pool *trial_pool, const LinearModel *linear_model,
                                         size_t active_term_count, const gsl_rng *rng)
{
    double *u = NEW(trial_pool, double, linear_model->parameter_count);
    while (active_term_count) {
        const size_t t =
            1 + random_draw_index(rng, random_draw_index(rng, 2) ? linear_model->factor_count
                                                                 : linear_model->term_count - 1);
        active_term_count -= u[linear_model->term_offsets[t]] == 0;
        for (size_t j = linear_model->term_offsets[t]; j < linear_model->term_offsets[t + 1]; j++)
            u[j] = gsl_ran_flat(rng, 1, 4) * (random_draw_index(rng, 2) ? 1 : -1);
    }
    return u;
}

static double compute_true_mean(const LinearModel *linear_model, const double *u,
                                const uint8_t *run)
{
    double row[MAX_PARAMETERS];
    model_compute_row(linear_model, run, row);
    return cblas_ddot((int)linear_model->parameter_count, row, 1, u, 1);
}

static Observations simulate_with_missing_runs(Pool *trial_pool, const FactorialStudy *study,
                                               const double *u, size_t missing_count,
                                               const gsl_rng *rng)
{
    const FactorialDesign *design = study->design;
    const size_t factor_count = study->factors.count, count = design->runs.count - missing_count;
    size_t *order = NEW(trial_pool, size_t, design->runs.count);
    for (size_t r = 0; r < design->runs.count; r++)
        order[r] = r;
    gsl_ran_shuffle(rng, order, design->runs.count, sizeof *order);
    uint8_t *levels = NEW(trial_pool, uint8_t, count * factor_count);
    uint16_t *blocks = NEW(trial_pool, uint16_t, count);
    double *values = NEW(trial_pool, double, count);
    for (size_t r = 0; r < count; r++) {
        memcpy(levels + r * factor_count, design->runs.levels + order[r] * factor_count,
               factor_count);
        blocks[r] = design->blocks ? design->blocks[order[r]] : 0;
        values[r] = compute_true_mean(study->layout, u, levels + r * factor_count) +
                    gsl_ran_gaussian(rng, 1) + (design->blocks ? 20.0 * blocks[r] - 10 : 0);
    }
    return (Observations){{count, levels}, blocks, values};
}

static bool is_in_interval(const EffectPosterior *posterior, PosteriorEstimate estimate,
                           double true_value)
{
    return fabs(estimate.mean - true_value) <
           noise_compute_quantile(posterior->noise, 0.95) * estimate.sd;
}

/* Predictions are evaluated at observed runs, where the noise variance, not the prior, determines
 * the interval. */
static CalibrationResult simulate_calibration(CalibrationCase test_case)
{
    Session *session = create_factorial_session(1);
    run_test_command(session, "%s", test_case.design);
    const FactorialStudy *study = &session_get_study(session)->factorial;
    const LinearModel *linear_model = study->layout;
    const Effects effects = effects_list(pool, linear_model);
    const gsl_rng *rng =
        random_new_stream(pool, 11, test_case.missing_count, test_case.active_term_count);
    double sds[TRIAL_COUNT];
    CalibrationResult result = {};
    for (size_t trial = 0; trial < TRIAL_COUNT; trial++) {
        Pool *trial_pool = pool_new();
        const double *u =
            draw_sparse_effects(trial_pool, linear_model, test_case.active_term_count, rng);
        const Observations sample =
            simulate_with_missing_runs(trial_pool, study, u, test_case.missing_count, rng);
        const EffectPosterior *posterior = posterior_new(
            trial_pool, least_squares_fit(trial_pool, linear_model, sample, nullptr, &error),
            &(EffectPrior){}, NAN);
        ck_assert_msg(posterior->noise.source == NOISE_LENTH, "%s", test_case.design);
        sds[trial] = sqrt(posterior->noise.variance);
        result.gross_error_rate += (fabs(log(sds[trial])) > log(3)) / (double)TRIAL_COUNT;
        for (const Effect *e = effects.items + 1; e < effects.items + effects.count; e++)
            result.effect_coverage += is_in_interval(posterior, effect_estimate(posterior, e),
                                                     effect_compute_value(linear_model, e, u)) /
                                      (double)(TRIAL_COUNT * (effects.count - 1));
        for (size_t r = 0; r < sample.runs.count; r++) {
            const uint8_t *run = sample.runs.levels + r * linear_model->factor_count;
            result.prediction_coverage +=
                is_in_interval(posterior, estimate_marginal_mean(posterior, run),
                               compute_true_mean(linear_model, u, run)) /
                (double)(TRIAL_COUNT * sample.runs.count);
        }
        pool_free(trial_pool);
    }
    result.median_sd = gsl_stats_median(sds, 1, TRIAL_COUNT);
    return result;
}

/* Also checks zero active terms, where selecting large effects can only bias the noise estimate
 * downwards. */
static void check_calibration(const char *design, size_t missing_count, size_t active_term_count)
{
    for (size_t active_count = 0; active_count <= active_term_count;
         active_count += active_term_count) {
        const CalibrationResult result =
            simulate_calibration((CalibrationCase){design, missing_count, active_count});
        ck_assert_msg(fabs(log(result.median_sd)) < log(1.25) && result.gross_error_rate < 0.1 &&
                          result.effect_coverage > 0.93 && result.prediction_coverage > 0.93,
                      "%s, %zu real: noise sd %g, far off in %g; coverage %g and %g", design,
                      active_count, result.median_sd, result.gross_error_rate,
                      result.effect_coverage, result.prediction_coverage);
    }
}

TEST(saturated, noise_is_estimated_with_missing_runs)
{
    check_calibration("factors 2^5; terms 2fi; orthogonal", 1, 5);
    check_calibration("factors 2^5; terms 2fi; orthogonal", 3, 3);
    check_calibration("factors A:2 B:3 C:4; terms full; orthogonal", 1, 2);
    check_calibration("factors 2^4; terms 2fi; design runs=16 blocks=2; terms full", 1, 3);
}

TEST(saturated, noise_is_estimated_in_searched_designs)
{
    check_calibration("factors 2^6; terms 2fi; design runs=22", 0, 5);
    check_calibration("factors 3^3; terms 2fi; design runs=19", 0, 2);
}

TEST(saturated, noise_is_estimated_in_supersaturated_designs)
{
    check_calibration("factors 2^16; design runs=12", 0, 3);
    check_calibration("factors 2^23; design runs=14", 0, 3);
    check_calibration("factors 2^40; design runs=24", 0, 5);
}

/* Complete or partial confounding of a term leaves the contrasts of a regular fraction
 * orthogonal. */
TEST(saturated, regular_fractions_keep_the_order_of_their_terms)
{
    static const char *const designs[] = {"factors 2^7; orthogonal", "factors 3^4; orthogonal",
                                          "factors 2^4; orthogonal blocks=2"};
    for (size_t i = 0; i < COUNT_OF(designs); i++) {
        Session *session = create_factorial_session(1);
        run_test_command(session, "%s; terms 2fi", designs[i]);
        const FactorialStudy *study = &session_get_study(session)->factorial;
        const gsl_rng *rng = random_new_stream(pool, i, 0, 0);
        const double *u = draw_sparse_effects(pool, study->layout, 2, rng);
        const LeastSquares *fit =
            least_squares_fit(pool, study->layout,
                              simulate_with_missing_runs(pool, study, u, 0, rng), nullptr, &error);
        const LenthEstimate lenth = lenth_estimate_noise(pool, fit);
        ck_assert(!lenth.active_terms_first);
        for (size_t t = 1; t < study->layout->term_count; t++)
            ck_assert(isnan(lenth.magnitudes[t]) == !fit->terms[t].df);
    }
}
