/* Tests the stacked posterior against the joint covariance of all measurements, and the fit within
 * arms by simulation. */
#include "base/random.h"
#include "gp/fit/calibration.h"
#include "gp/model/row_buffer.h"
#include "unit/fit_support.h"

#include <gsl/gsl_randist.h>
#include <math.h>

constexpr size_t TIME_COUNT = 6;
constexpr size_t ARM_COUNT = 3;
constexpr size_t COVARIATE_COUNT = 2;
constexpr size_t CURVE_COUNT = ARM_COUNT + COVARIATE_COUNT;

static const double grid_times[TIME_COUNT] = {0, 1, 2, 3, 4, 5};
static const Times grid = {TIME_COUNT, grid_times};

/* Returns subjects in three arms with a numeric and a binary covariate, each at random times. */
static const GpData *simulate_unbalanced_trial(size_t count, uint64_t seed)
{
    const gsl_rng *rng = random_new_stream(pool, seed, 0, 0);
    GpRowBuffer rows = gp_create_row_buffer(pool);
    uint8_t *arms = NEW(pool, uint8_t, count);
    double *covariates = NEW(pool, double, (count * COVARIATE_COUNT));
    for (size_t i = 0; i < count; i++) {
        arms[i] = (uint8_t)(i % ARM_COUNT);
        covariates[2 * i] = round(2 * gsl_ran_ugaussian(rng)) / 2;
        covariates[2 * i + 1] = i % 2 ? 1 : -1;
        const double level = gsl_ran_ugaussian(rng) + covariates[2 * i];
        for (size_t t = 0; t < TIME_COUNT; t++)
            if (t == i % TIME_COUNT || gsl_rng_uniform(rng) < 0.6)
                gp_append_row(&rows, pool_format(pool, "%zu", i), grid_times[t],
                              10 + level + arms[i] * grid_times[t] + gsl_ran_gaussian(rng, 0.5));
    }
    return gp_data_set_regressors(pool, gp_add_buffered_rows(pool, &gp_empty_data, &rows),
                                  (GpRegressors){ARM_COUNT, COVARIATE_COUNT, arms, covariates});
}

/* The mean curve with the row z at one time, plus the own curve of `subject` unless that is
 * NOT_FOUND. */
typedef struct {
    double z[CURVE_COUNT];
    size_t subject, time_index;
} Variable;

static double sum_arm_weights(const Variable *variable)
{
    return variable->z[0] + variable->z[1] + variable->z[2];
}

static double compute_covariance(const GpPrior *prior, const Variable *a, const Variable *b)
{
    const size_t t = a->time_index, u = b->time_index;
    return sum_arm_weights(a) * sum_arm_weights(b) * AT(prior->mu.covariance, t, u) / prior->mu.c +
           cblas_ddot(CURVE_COUNT, a->z, 1, b->z, 1) * AT(prior->effect_covariance, t, u) +
           (a->subject != NOT_FOUND && a->subject == b->subject ? AT(prior->covariance, t, u) : 0);
}

static Variable get_subject_variable(const GpData *data, size_t subject)
{
    Variable variable = {.subject = subject};
    variable.z[data->regressors.arms[subject]] = 1;
    for (size_t j = 0; j < COVARIATE_COUNT; j++)
        variable.z[ARM_COUNT + j] = data->regressors.covariates[subject * COVARIATE_COUNT + j];
    return variable;
}

/* Conditions the sum over the grid of `weights` times `variable` on all of `data`. */
static Forecast condition_densely(const GpPrior *prior, const GpData *data, Variable variable,
                                  const double *weights)
{
    Variable *observed = NEW(pool, Variable, data->count);
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++) {
            observed[row] = get_subject_variable(data, i);
            observed[row].time_index = (size_t)data->times[row];
        }
    Matrix *joint = matrix_new(pool, data->count, data->count);
    Matrix *sides = matrix_new(pool, data->count, 2); /* residuals and cross-covariances */
    Forecast forecast = {};
    for (size_t row = 0; row < data->count; row++) {
        for (size_t other = 0; other < data->count; other++)
            AT(joint, row, other) = compute_covariance(prior, &observed[row], &observed[other]);
        AT(joint, row, row) += prior->noise[observed[row].time_index];
        AT(sides, row, 0) = data->values[row] - prior->mu.mean[observed[row].time_index];
    }
    for (size_t t = 0; t < TIME_COUNT; t++) {
        variable.time_index = t;
        forecast.mean += weights[t] * sum_arm_weights(&variable) * prior->mu.mean[t];
        for (Variable other = variable; other.time_index-- > 0;)
            forecast.variance += 2 * weights[t] * weights[other.time_index] *
                                 compute_covariance(prior, &variable, &other);
        forecast.variance += pow(weights[t], 2) * compute_covariance(prior, &variable, &variable);
        for (size_t row = 0; row < data->count; row++)
            AT(sides, row, 1) += weights[t] * compute_covariance(prior, &variable, &observed[row]);
    }
    ck_assert(cholesky_factorize(joint));
    cholesky_whiten(joint, sides);
    for (size_t row = 0; row < data->count; row++) {
        forecast.mean += AT(sides, row, 1) * AT(sides, row, 0);
        forecast.variance -= pow(AT(sides, row, 1), 2);
    }
    return forecast;
}

static void assert_same_forecast(Forecast actual, Forecast expected)
{
    ck_assert_double_eq_tol(actual.mean, expected.mean, 1e-7);
    ck_assert_double_eq_tol(actual.variance, expected.variance, 1e-7);
}

static void check_against_dense_oracle(FitSettings settings, uint64_t seed)
{
    constexpr size_t count = 15;
    const GpData *all = simulate_unbalanced_trial(count + 1, seed);
    const GpData *data = select_subject_range(all, 0, count);
    settings.outliers = OUTLIERS_KEEP;
    const GpFit *fit = gp_fit_select_mode(pool, fit_or_fail(data, settings));
    const GpPrior prior = gp_fit_build_prior(pool, fit, 0, grid);
    const GpPosterior *posterior = gp_posterior_new(pool, fit, grid, nullptr, &error);
    SUCCEEDS(posterior);

    static const double change[] = {-1, 0, 0, 0, 0, 1}, area[] = {0.5, 1, 1, 1, 1, 0.5};
    const double *const targets[] = {change, area};
    static const Variable contrasts[] = {
        {{1}, NOT_FOUND, 0}, {{-1, 0, 1}, NOT_FOUND, 0}, {{0, 1, 0, 0.7, -1}, NOT_FOUND, 0}};
    for (size_t k = 0; k < COUNT_OF(targets); k++) {
        const GpPosterior *target = gp_posterior_select_target(pool, posterior, targets[k]);
        for (size_t c = 0; c < COUNT_OF(contrasts); c++)
            assert_same_forecast(*gp_predict_combination(pool, target, contrasts[c].z),
                                 condition_densely(&prior, data, contrasts[c], targets[k]));
        const Forecast *subjects = gp_predict_curves(pool, target, data, nullptr, &error);
        for (size_t i = 0; i < count; i++)
            assert_same_forecast(
                subjects[i],
                condition_densely(&prior, data, get_subject_variable(data, i), targets[k]));
    }

    const Forecast *curves = gp_predict_curves(pool, posterior, data, nullptr, &error);
    const Forecast *held_out =
        gp_predict_held_out(pool, posterior, select_subject_range(all, count, 1), nullptr, &error);
    for (size_t t = 0; t < TIME_COUNT; t++) {
        double weights[TIME_COUNT] = {};
        weights[t] = 1;
        assert_same_forecast(
            curves[7 * TIME_COUNT + t],
            condition_densely(&prior, data, get_subject_variable(data, 7), weights));
        assert_same_forecast(
            held_out[t], condition_densely(&prior, all, get_subject_variable(all, count), weights));
    }
}

TEST(arms_posterior, matches_the_dense_oracle_with_arms_and_covariates)
{
    FitSettings fixed = auto_fit_settings;
    fixed.kernel = KERNEL_MATERN32;
    fixed.variance = 1;
    fixed.length = 3;
    fixed.noise = 0.25;
    check_against_dense_oracle(fixed, 1);
    fixed.c = 0.5;
    check_against_dense_oracle(fixed, 2);
    check_against_dense_oracle(auto_fit_settings, 3);
}

typedef struct {
    size_t subject_count, treated_count;
    double shift;  /* of the treated arm at every time */
    double spike;  /* of the treated arm at time 2 alone */
    double hazard; /* of dropout after a visit with a value above the control's mean */
} TrialPlan;

/* The arms differ by 1 in their change from time 0 to 5. A curve is a random walk plus noise. */
static const GpData *simulate_trial(Pool *trial_pool, TrialPlan plan, uint64_t seed)
{
    const gsl_rng *rng = random_new_stream(trial_pool, seed, 0, 0);
    GpRowBuffer rows = gp_create_row_buffer(trial_pool);
    uint8_t *arms = NEW(trial_pool, uint8_t, plan.subject_count);
    for (size_t i = 0; i < plan.subject_count; i++) {
        arms[i] = i < plan.treated_count;
        const char *id = pool_format(trial_pool, "%zu", i);
        double curve = gsl_ran_ugaussian(rng);
        for (size_t t = 0; t < TIME_COUNT; t++) {
            const double value = curve + gsl_ran_gaussian(rng, 0.4) +
                                 arms[i] * (plan.shift + (t == 2) * plan.spike + grid_times[t] / 5);
            gp_append_row(&rows, id, grid_times[t], value);
            if (value > 0 && gsl_rng_uniform(rng) < plan.hazard)
                break;
            curve += gsl_ran_gaussian(rng, 0.4);
        }
    }
    return gp_data_set_regressors(trial_pool,
                                  gp_add_buffered_rows(trial_pool, &gp_empty_data, &rows),
                                  (GpRegressors){.arm_count = 2, .arms = arms});
}

/* Returns the calibrated difference in the change from time 0 to `end`. */
static Forecast estimate_change_difference(Pool *trial_pool, const GpFit *fit, size_t end,
                                           double *interval_factor)
{
    double weights[TIME_COUNT] = {-1};
    weights[end] = 1;
    const Matrix target = matrix_wrap_array(weights, 1, TIME_COUNT);
    const GpPosterior *posterior = gp_posterior_new(trial_pool, fit, grid, nullptr, &error);
    const Calibration *calibration = gp_calibrate_targets(trial_pool, fit, grid, &target, &error);
    SUCCEEDS(posterior && calibration);
    Forecast forecast = *gp_predict_combination(
        trial_pool, gp_posterior_select_target(trial_pool, posterior, weights), (double[]){-1, 1});
    forecast.variance *= calibration->variance_factor;
    *interval_factor = calibration->interval_factor;
    return forecast;
}

/* The two-sample t test of the change from time 0 to `end`, for complete data. */
static Forecast run_t_test(const GpData *data, size_t end)
{
    double counts[2] = {}, means[2] = {}, squares = 0;
    for (size_t i = 0; i < data->subject_count; i++) {
        const size_t arm = data->regressors.arms[i];
        const double *values = data->values + data->row_offsets[i];
        const double deviation = values[end] - values[0] - means[arm];
        means[arm] += deviation / ++counts[arm];
        squares += deviation * deviation * (counts[arm] - 1) / counts[arm];
    }
    return (Forecast){means[1] - means[0],
                      squares / (counts[0] + counts[1] - 2) * (1 / counts[0] + 1 / counts[1]), 0};
}

TEST(arms_posterior, large_effects_in_a_small_arm_are_neither_shrunk_nor_screened_out)
{
    static const TrialPlan plans[] = {
        {16, 4, .shift = 6}, {60, 3, .shift = 40}, {60, 3, .spike = 30}, {40, 20, .spike = 300}};
    for (size_t p = 0; p < COUNT_OF(plans); p++) {
        const GpData *data = simulate_trial(pool, plans[p], p);
        const GpFit *fit = fit_or_fail(data, auto_fit_settings);
        ck_assert_uint_eq(gp_fit_get_report(fit)->outliers.count, 0);
        const GpPrior prior = gp_fit_average_priors(pool, fit, grid);
        ck_assert_double_lt(AT(prior.covariance, 2, 2), 3); /* it is 1.32 within arms */
        for (size_t end = 2; end < TIME_COUNT; end += 3) {
            const Forecast actual = estimate_change_difference(pool, fit, end, &(double){});
            const Forecast expected = run_t_test(data, end);
            ck_assert_double_eq_tol(actual.mean, expected.mean, 0.2 * sqrt(expected.variance));
            ck_assert_double_eq_tol(sqrt(actual.variance / expected.variance), 1, 0.1);
        }
    }
}

TEST(arms_posterior, an_entry_error_is_found_within_its_arm)
{
    const GpData *data = simulate_trial(pool, (TrialPlan){40, 20, .shift = 100}, 1);
    double *values = COPY(pool, double, data->values, data->count);
    values[3] -= 100; /* a value that would be ordinary in the other arm */
    const Outliers outliers = find_outliers(pool, gp_data_replace_values(pool, data, values));
    ck_assert_uint_eq(outliers.count, 1);
    ck_assert_uint_eq(outliers.items[0].row, 3);
}

/* A named kernel keeps the fits quick; tests/bench/arms.sh simulates the default. */
static void check_coverage(double hazard)
{
    constexpr size_t trial_count = 600;
    FitSettings settings = auto_fit_settings;
    settings.kernel = KERNEL_EXPONENTIAL;
    double covered = 0;
    for (size_t trial = 0; trial < trial_count; trial++) {
        SCOPED_POOL(scratch);
        const GpData *data = simulate_trial(scratch, (TrialPlan){40, 20, .hazard = hazard}, trial);
        const GpFit *fit = gp_fit_model(scratch, data, &settings, nullptr, &error);
        SUCCEEDS(fit);
        double factor;
        const Forecast forecast = estimate_change_difference(scratch, fit, 5, &factor);
        covered += fabs(forecast.mean - 1) <= factor * sqrt(forecast.variance);
    }
    ck_assert_double_eq_tol(covered / trial_count, 0.95, 0.02);
}

TEST(arms_posterior, intervals_cover_with_complete_data)
{
    check_coverage(0);
}

TEST(arms_posterior, intervals_cover_when_dropout_depends_on_the_last_value)
{
    check_coverage(0.15);
}
