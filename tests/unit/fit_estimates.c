#include "gp/model/grid.h"
#include "unit/fit_support.h"

#include <math.h>
#include <string.h>

static const FitSettings true_settings = {KERNEL_SE, TRANSFORM_NONE,           2, 5, 0.1, 1,
                                          10,        .outliers = OUTLIERS_AUTO};

static FitSettings make_kernel_settings(Kernel kernel)
{
    FitSettings settings = auto_fit_settings;
    settings.kernel = kernel;
    return settings;
}

static FitSettings fit_hyperparameters(const GpData *data, FitSettings settings)
{
    return gp_fit_get_report(fit_or_fail(data, settings))->values;
}

TEST(fit_named, maximizes_the_dense_likelihood)
{
    for (Kernel kernel = KERNEL_SE; kernel <= KERNEL_MATERN52; kernel++) {
        FitSettings settings = true_settings;
        settings.kernel = kernel;
        settings.noise = 0.4;
        const GpData *data = simulate_gp_data(&settings, (SamplingScheme){30, 6, 20, true, kernel});
        settings.variance = settings.length = settings.noise = NAN;
        FitSettings best = fit_hyperparameters(data, settings);
        const double max_log_likelihood = compute_dense_log_likelihood(&best, data);
        double *const numbers[] = {&best.variance, &best.length, &best.noise};
        for (size_t n = 0; n < 2 * COUNT_OF(numbers); n++) {
            const double saved_value = *numbers[n / 2];
            *numbers[n / 2] *= n % 2 ? 1.01 : 0.99;
            ck_assert_double_lt(compute_dense_log_likelihood(&best, data), max_log_likelihood);
            *numbers[n / 2] = saved_value;
        }
    }
}

/* With the short length scale few visits are correlated, so the length and noise estimates need
 * wider tolerances. */
TEST(fit_named, recovers_true_parameters_from_irregular_times)
{
    FitSettings short_length = true_settings;
    short_length.length = 1;
    const FitSettings *const true_settings_list[] = {&true_settings, &short_length};
    for (size_t t = 0; t < COUNT_OF(true_settings_list); t++) {
        const GpData *data =
            simulate_gp_data(true_settings_list[t], (SamplingScheme){600, 8, 30, false, 7});
        const FitSettings estimate = fit_hyperparameters(data, make_kernel_settings(KERNEL_SE));
        ck_assert_double_eq_tol(estimate.variance / true_settings_list[t]->variance, 1, 0.1);
        ck_assert_double_eq_tol(estimate.length / true_settings_list[t]->length, 1,
                                t ? 0.13 : 0.05);
        ck_assert_double_eq_tol(estimate.noise / true_settings_list[t]->noise, 1, t ? 0.3 : 0.15);
    }
}

TEST(fit_named, small_pilot_estimates_do_not_degenerate)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        const GpData *data =
            simulate_gp_data(&true_settings, (SamplingScheme){6, 3, 20, true, seed});
        const FitSettings estimate = fit_hyperparameters(data, make_kernel_settings(KERNEL_SE));
        ck_assert_double_gt(estimate.variance, true_settings.variance / 20);
        ck_assert_double_gt(estimate.noise, true_settings.noise / 20);
    }
}

TEST(fit_named, preserves_fixed_hyperparameters)
{
    const GpData *data = simulate_gp_data(&true_settings, (SamplingScheme){20, 4, 20, true, 8});
    FitSettings settings = auto_fit_settings;
    settings.length = 2.5;
    settings.c = 3;
    const GpFit *fit = fit_or_fail(data, settings);
    const FitReport *report = gp_fit_get_report(fit);
    ck_assert_int_eq(report->values.kernel, KERNEL_SE);
    ck_assert_ptr_nonnull(report->remark);
    const GpPrior prior = gp_fit_average_priors(pool, fit, grid_build_uniform(pool, 0, 2.5, 2));
    ck_assert_double_eq_tol(AT(prior.covariance, 0, 1), report->values.variance * exp(-0.5), 1e-12);
    ck_assert_double_eq(prior.mu.c, 3);

    settings = auto_fit_settings;
    settings.noise = 0.3;
    settings.mean = 9;
    const GpPrior averaged = gp_fit_build_prior(pool, fit_or_fail(data, settings), 0, prior.knots);
    ck_assert_double_eq(averaged.noise[1], 0.3);
    ck_assert_double_eq(averaged.mu.mean[1], 9);
}

static const Forecast *compute_posterior_curves(const GpData *data, FitSettings settings,
                                                Times grid)
{
    const GpPosterior *posterior =
        gp_posterior_new(pool, fit_or_fail(data, settings), grid, nullptr, &error);
    SUCCEEDS(posterior);
    const Forecast *curves = gp_predict_curves(pool, posterior, data, nullptr, &error);
    SUCCEEDS(curves);
    return curves;
}

TEST(fit_any, does_not_depend_on_units_or_on_the_origin_of_time)
{
    static const struct {
        double shift, stretch, level, scale;
    } transformations[] = {{1e13, 100, 0, 1e-9}, {-5, 1e-3, 3e10, 1e9}};
    const GpData *data = simulate_gp_data(&true_settings, (SamplingScheme){15, 4, 10, true, 9});
    for (Kernel kernel = KERNEL_AUTO; kernel <= KERNEL_SE; kernel++) {
        const Forecast *baseline = compute_posterior_curves(data, make_kernel_settings(kernel),
                                                            grid_build_uniform(pool, 0, 1, 11));
        for (size_t c = 0; c < COUNT_OF(transformations); c++) {
            const double scale = transformations[c].scale;
            const GpData *rescaled =
                rescale_gp_data(data, transformations[c].shift, transformations[c].stretch,
                                transformations[c].level, scale);
            const Forecast *curves = compute_posterior_curves(
                rescaled, make_kernel_settings(kernel),
                (Times){rescaled->distinct_count, rescaled->distinct_times});
            for (size_t cell = 0; cell < data->subject_count * 11; cell++) {
                ck_assert_double_eq_tol((curves[cell].mean - transformations[c].level) / scale,
                                        baseline[cell].mean, 1e-4);
                ck_assert_double_eq_tol(sqrt(curves[cell].variance) / scale,
                                        sqrt(baseline[cell].variance), 1e-4);
            }
        }
    }
}

static void assert_fit_fails(const GpData *data, FitSettings settings, const char *reason)
{
    ck_assert_ptr_null(gp_fit_model(pool, data, &settings, nullptr, &error));
    ck_assert_msg(strstr(error.message, reason), "%s", error.message);
}

TEST(fit_any, reports_the_cause_of_a_fit_failure)
{
    static const double constant_rows[][3] = {{0, 0, 5}, {0, 1, 5}, {1, 0, 5}, {1, 2, 5}};
    static const double single_visit_rows[][3] = {{0, 0, 1}, {1, 1, -3}, {2, 2, 2}, {3, 2, 5}};
    FitSettings settings = auto_fit_settings;
    assert_fit_fails(&gp_empty_data, settings, "`set variance=V length=L noise=S`");
    assert_fit_fails(build_gp_data(constant_rows, 4), settings, "every value is the same");
    assert_fit_fails(build_gp_data(single_visit_rows, 4), settings, "two different times");
    settings.length = 1;
    assert_fit_fails(build_gp_data(single_visit_rows, 4), settings, "seen once");
    settings.noise = 0.1;
    fit_or_fail(build_gp_data(single_visit_rows, 4), settings);
    settings.transform = TRANSFORM_LOG;
    assert_fit_fails(build_gp_data(single_visit_rows, 4), settings,
                     "subject s1 has the value -3 at time 1");
    settings.variance = 1;
    const Forecast *curves = compute_posterior_curves(build_gp_data(constant_rows, 4), settings,
                                                      grid_build_uniform(pool, 0, 1, 3));
    ck_assert_double_gt(curves[0].variance, 0);
}

TEST(fit_any, stops_when_cancelled)
{
    Monitor monitor = {.cancel = true};
    const GpData *data = simulate_gp_data(&true_settings, (SamplingScheme){10, 3, 10, true, 1});
    ck_assert_ptr_null(gp_fit_model(pool, data, &auto_fit_settings, &monitor, &error));
    ck_assert_str_eq(error.message, "cancelled while fitting");
}

/* Asserts that the posterior means are within `tolerance` of the measurements, whose times must be
 * nonnegative integers. */
static void assert_curves_match_data(const GpData *data, double tolerance)
{
    const size_t count = (size_t)data->distinct_times[data->distinct_count - 1] + 1;
    for (Kernel kernel = KERNEL_AUTO; kernel <= KERNEL_SE; kernel++) {
        const Forecast *curves = compute_posterior_curves(data, make_kernel_settings(kernel),
                                                          grid_build_uniform(pool, 0, 1, count));
        for (size_t i = 0; i < data->subject_count; i++)
            for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++)
                ck_assert_double_eq_tol(curves[i * count + (size_t)data->times[row]].mean,
                                        data->values[row], tolerance);
    }
}

TEST(fit_any, fits_a_single_subject)
{
    assert_curves_match_data(
        simulate_gp_data(&true_settings, (SamplingScheme){1, 20, 30, true, 10}), 1);
}

TEST(fit_any, fits_noiseless_curves)
{
    FitSettings noiseless = true_settings;
    noiseless.noise = 0;
    assert_curves_match_data(simulate_gp_data(&noiseless, (SamplingScheme){12, 15, 30, true, 11}),
                             0.02);
}

TEST(fit_any, fits_identical_subjects)
{
    double rows[24][3];
    for (size_t subject = 0, row = 0; subject < 4; subject++)
        for (size_t time = 0; time < 6; time++, row++)
            memcpy(rows[row], (double[]){(double)subject, (double)time, (double)(time * time)},
                   sizeof rows[row]);
    assert_curves_match_data(build_gp_data((const double (*)[3])rows, 24), 0.01);
}

TEST(fit_any, estimates_noise_from_replicates)
{
    FitSettings noiseless = true_settings;
    noiseless.noise = 0;
    const GpData *data = simulate_gp_data(&noiseless, (SamplingScheme){40, 3, 30, true, 12});
    double (*rows)[3] = pool_alloc(pool, 2 * data->count, sizeof *rows);
    for (size_t row = 0; row < 2 * data->count; row++) {
        const size_t subject = row / 6;
        rows[row][0] = (double)subject;
        rows[row][1] = data->times[row / 2];
        rows[row][2] = data->values[row / 2] + (row % 2 ? 0.3 : -0.3);
    }
    data = build_gp_data((const double (*)[3])rows, 2 * data->count);
    for (Kernel kernel = KERNEL_AUTO; kernel <= KERNEL_SE; kernel++) {
        const Forecast *curves = compute_posterior_curves(data, make_kernel_settings(kernel),
                                                          grid_build_uniform(pool, 15, 1, 1));
        ck_assert_double_eq_tol(curves[0].noise_variance, 0.6 * 0.6 / 2, 0.05);
    }
}

typedef struct {
    double rmse, coverage;
} HoldoutScore;

/* Fits the first `pilot_size` subjects and returns the leave-one-out RMSE and coverage on the
 * remaining subjects. */
static HoldoutScore compute_holdout_score(const GpData *all, size_t pilot_size,
                                          FitSettings settings)
{
    const GpData *test = select_subject_range(all, pilot_size, all->subject_count - pilot_size);
    const GpPosterior *posterior =
        gp_posterior_new(pool, fit_or_fail(select_subject_range(all, 0, pilot_size), settings),
                         grid_build_uniform(pool, 0, 1, 1), test, &error);
    const Forecast *forecasts = gp_predict_leave_one_out(pool, posterior, test, nullptr, &error);
    SUCCEEDS(forecasts);
    double squared_error_sum = 0, covered_count = 0;
    for (size_t row = 0; row < test->count; row++) {
        const double square = pow(test->values[row] - forecasts[row].mean, 2);
        squared_error_sum += square;
        covered_count += square < BAND_95 * BAND_95 * forecasts[row].variance;
    }
    return (HoldoutScore){sqrt(squared_error_sum / (double)test->count),
                          covered_count / (double)test->count};
}

TEST(fit_auto, is_near_optimal_for_stationary_kernels)
{
    for (Kernel kernel = KERNEL_SE; kernel <= KERNEL_MATERN52; kernel++) {
        FitSettings settings = true_settings;
        settings.kernel = kernel;
        const GpData *data =
            simulate_gp_data(&settings, (SamplingScheme){450, 5, 20, true, 20 + kernel});
        ck_assert_double_lt(compute_holdout_score(data, 50, auto_fit_settings).rmse,
                            1.05 * compute_holdout_score(data, 50, settings).rmse);
    }
}

TEST(fit_auto, estimates_an_increasing_variance)
{
    FitSettings settings = true_settings;
    settings.mean = 0;
    const GpData *data = simulate_gp_data(&settings, (SamplingScheme){360, 5, 20, true, 30});
    double *values = NEW(pool, double, data->count);
    for (size_t row = 0; row < data->count; row++)
        values[row] = data->values[row] * exp(data->times[row] / 8);
    data = gp_data_replace_values(pool, data, values);
    const GpFit *fit = fit_or_fail(data, auto_fit_settings);
    ck_assert_ptr_nonnull(strstr(gp_fit_get_report(fit)->candidates[0].name, "nonstationary"));
    const GpPrior prior = gp_fit_average_priors(pool, fit, grid_build_uniform(pool, 2, 16, 2));
    ck_assert_double_eq_tol(log(AT(prior.covariance, 1, 1) / AT(prior.covariance, 0, 0)), 4, 0.7);
    ck_assert_double_eq_tol(log(prior.noise[1] / prior.noise[0]), 4, 1.5);
}

TEST(fit_auto, estimates_an_unstructured_covariance)
{
    const GpData *data = simulate_gp_data(&true_settings, (SamplingScheme){400, 8, 11, true, 31});
    double *values = NEW(pool, double, data->count);
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++)
            values[row] =
                data->values[row] + sin(2.4 * (double)i) * cos(M_PI * data->times[row] / 2);
    data = gp_data_replace_values(pool, data, values);
    ck_assert_double_gt(
        gp_fit_get_report(fit_or_fail(select_subject_range(data, 0, 100), auto_fit_settings))
            ->unstructured_weight,
        0.5);
    ck_assert_double_lt(compute_holdout_score(data, 100, auto_fit_settings).rmse,
                        0.85 *
                            compute_holdout_score(data, 100, make_kernel_settings(KERNEL_SE)).rmse);
}

/* Subjects differ only in intercept, so K alone would give the shape of the mean zero posterior
 * variance. */
TEST(fit_auto, mean_variance_increases_between_observed_times)
{
    enum {
        SUBJECT_COUNT = 40,
        VISIT_COUNT = 4
    };
    static const double means[VISIT_COUNT] = {0, 5, 1, 4};
    double rows[SUBJECT_COUNT * VISIT_COUNT][3];
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        const size_t subject = row / VISIT_COUNT, visit = row % VISIT_COUNT;
        rows[row][0] = (double)subject;
        rows[row][1] = 10 * (double)visit;
        rows[row][2] = means[visit] + sin((double)subject) + 0.1 * sin((double)(row * row));
    }
    const GpFit *fit =
        fit_or_fail(build_gp_data((const double (*)[3])rows, COUNT_OF(rows)), auto_fit_settings);
    const GpPosterior *posterior =
        gp_posterior_new(pool, fit, grid_build_uniform(pool, 10, 5, 2), nullptr, &error);
    SUCCEEDS(posterior);
    const Forecast *mean = gp_predict_mean(pool, posterior);
    ck_assert_double_eq_tol(mean[0].variance, 0.5 / SUBJECT_COUNT, 0.2 / SUBJECT_COUNT);
    ck_assert_double_gt(mean[1].variance, 5 * mean[0].variance);
}

TEST(fit_auto, small_pilot_bands_have_nominal_coverage)
{
    const size_t pilot_count = 12;
    double averaged = 0, plug_in_coverage = 0;
    for (size_t seed = 0; seed < pilot_count; seed++) {
        const GpData *data =
            simulate_gp_data(&true_settings, (SamplingScheme){206, 3, 15, true, 40 + seed});
        averaged +=
            compute_holdout_score(data, 6, auto_fit_settings).coverage / (double)pilot_count;
        plug_in_coverage +=
            compute_holdout_score(data, 6, make_kernel_settings(KERNEL_SE)).coverage /
            (double)pilot_count;
    }
    ck_assert_double_eq_tol(averaged, 0.95, 0.03);
    ck_assert_double_gt(averaged, plug_in_coverage + 0.01);
}
