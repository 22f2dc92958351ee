#include "gp/model/grid.h"
#include "study/gp_study.h"
#include "unit/fit_support.h"

#include <gsl/gsl_cdf.h>
#include <jansson.h>
#include <math.h>

static const FitSettings se_settings = {KERNEL_SE, TRANSFORM_NONE,           2, 3, 0.05, 0.7,
                                        1,         .outliers = OUTLIERS_AUTO};

static double get_array_number(const json_t *list, size_t index)
{
    return json_number_value(json_array_get(list, index));
}

static double get_object_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static const GpData *build_reference_data(const json_t *subjects)
{
    double rows[200][3];
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(subjects); i++) {
        const json_t *times = json_object_get(json_array_get(subjects, i), "times");
        const json_t *values = json_object_get(json_array_get(subjects, i), "values");
        for (size_t v = 0; v < json_array_size(times); v++, count++) {
            rows[count][0] = (double)i;
            rows[count][1] = get_array_number(times, v);
            rows[count][2] = get_array_number(values, v);
        }
    }
    return count ? build_gp_data((const double (*)[3])rows, count) : &gp_empty_data;
}

static const GpPosterior *compute_posterior_or_fail(const GpFit *fit, Times times,
                                                    const GpData *held_out_data)
{
    const GpPosterior *posterior = gp_posterior_new(pool, fit, times, held_out_data, &error);
    SUCCEEDS(posterior);
    return posterior;
}

static size_t check_reference_case(const json_t *test_case)
{
    const char *kernels = settings_find(gp_setting_table, "kernel", &error)->choices;
    const FitSettings settings = {
        (Kernel)choice_find(kernels, json_string_value(json_object_get(test_case, "kernel"))),
        TRANSFORM_NONE,
        get_object_number(test_case, "variance"),
        get_object_number(test_case, "length"),
        get_object_number(test_case, "noise"),
        get_object_number(test_case, "c"),
        get_object_number(test_case, "mean"),
        .outliers = OUTLIERS_AUTO};
    const json_t *grid_json = json_object_get(test_case, "grid"),
                 *expected = json_object_get(test_case, "expected");
    const size_t count = json_array_size(grid_json);
    double *grid = NEW(pool, double, count);
    for (size_t t = 0; t < count; t++)
        grid[t] = get_array_number(grid_json, t);
    const GpData *data = build_reference_data(json_object_get(test_case, "subjects"));
    const Forecast *curves = gp_predict_curves(
        pool, compute_posterior_or_fail(fit_or_fail(data, settings), (Times){count, grid}, nullptr),
        data, nullptr, &error);
    SUCCEEDS(curves);
    for (size_t i = 0; i < data->subject_count; i++) {
        const json_t *means = json_array_get(json_object_get(expected, "trajectory_mean"), i);
        const json_t *sds = json_array_get(json_object_get(expected, "trajectory_sd"), i);
        for (size_t t = 0; t < count; t++) {
            ck_assert_double_eq_tol(curves[i * count + t].mean, get_array_number(means, t), 1e-8);
            ck_assert_double_eq_tol(sqrt(curves[i * count + t].variance), get_array_number(sds, t),
                                    1e-8);
        }
    }
    return data->subject_count;
}

TEST(fit_curves, match_the_reference)
{
    json_t *reference = json_load_file(TEST_DATA "/gp.json", 0, nullptr);
    const json_t *cases = json_object_get(reference, "cases");
    size_t checked_count = 0;
    for (size_t c = 0; c < json_array_size(cases); c++)
        checked_count += check_reference_case(json_array_get(cases, c));
    json_decref(reference);
    ck_assert_uint_gt(checked_count, 10);
}

static void assert_near(Forecast actual, Forecast expected, double tolerance)
{
    ck_assert_double_eq_tol(actual.mean, expected.mean, tolerance);
    ck_assert_double_eq_tol(sqrt(actual.variance), sqrt(expected.variance), tolerance);
}

TEST(fit_curves, off_grid_visits_agree_with_the_dense_model_on_a_coarse_grid)
{
    const Times grid = grid_build_uniform(pool, 2, 8, 4);
    for (Kernel kernel = KERNEL_SE; kernel <= KERNEL_MATERN52; kernel += 3) {
        FitSettings settings = se_settings;
        settings.kernel = kernel;
        const GpData *data =
            simulate_gp_data(&settings, (SamplingScheme){30, 5, 30, false, kernel});
        const GpPosterior *posterior =
            compute_posterior_or_fail(fit_or_fail(data, settings), grid, nullptr);
        const Forecast *curves = gp_predict_curves(pool, posterior, data, nullptr, &error);
        const Forecast *mean = gp_predict_mean(pool, posterior);
        const double tolerance = 0.005 * sqrt(settings.variance);
        for (size_t t = 0; t < grid.count; t++) {
            assert_near(mean[t], compute_dense_forecast(&settings, data, SIZE_MAX, grid.items[t]),
                        tolerance);
            for (size_t i = 0; i < data->subject_count; i += 3)
                assert_near(curves[i * grid.count + t],
                            compute_dense_forecast(&settings, data, i, grid.items[t]), tolerance);
        }
    }
}

TEST(fit_curves, held_out_subjects_are_predicted_independently)
{
    const Times grid = grid_build_uniform(pool, 0, 2.5, 5);
    const GpData *all = simulate_gp_data(&se_settings, (SamplingScheme){7, 3, 12, false, 5});
    const GpData *held_out_data = select_subject_range(all, 5, 2);
    const Forecast *curves = gp_predict_held_out(
        pool,
        compute_posterior_or_fail(fit_or_fail(select_subject_range(all, 0, 5), se_settings), grid,
                                  held_out_data),
        held_out_data, nullptr, &error);
    for (size_t s = 0; s < 2; s++) {
        const GpData *combined_data =
            gp_data_select_subjects(pool, all, (size_t[]){0, 1, 2, 3, 4, 5 + s}, 6);
        for (size_t t = 0; t < grid.count; t++)
            assert_near(curves[s * grid.count + t],
                        compute_dense_forecast(&se_settings, combined_data, 5, grid.items[t]),
                        1e-7);
    }
}

TEST(fit_curves, leave_one_out_equals_prediction_from_other_visits)
{
    const Times grid = grid_build_uniform(pool, 0, 1, 11);
    const GpFit *fit = fit_or_fail(
        simulate_gp_data(&se_settings, (SamplingScheme){8, 4, 10, true, 6}), auto_fit_settings);
    ck_assert_uint_gt(gp_fit_count_components(fit), 1);
    const GpPosterior *posterior = compute_posterior_or_fail(fit, grid, nullptr);
    static const double rows[][3] = {{0, 1, 0.3}, {0, 4, 2.9}, {0, 9, -1}};
    const Forecast leave_one_out =
        gp_predict_leave_one_out(pool, posterior, build_gp_data(rows, 3), nullptr, &error)[2];
    Forecast predicted =
        gp_predict_held_out(pool, posterior, build_gp_data(rows, 2), nullptr, &error)[9];
    predicted.variance += predicted.noise_variance;
    assert_near(leave_one_out, predicted, 1e-9);
}

TEST(fit_curves, moments_in_original_units_match_quadrature)
{
    const Forecast forecast = {3, 0.2, 0.1};
    const size_t steps = 100000;
    for (Transform transform = TRANSFORM_NONE; transform <= TRANSFORM_SQRT; transform++) {
        const CurvePoint point = back_transform_forecast(forecast, transform);
        double mean = 0, squares = 0, observed = 0;
        for (size_t i = 0; i < steps; i++) {
            const double z = gsl_cdf_ugaussian_Pinv(((double)i + 0.5) / (double)steps);
            const double value = transform_invert(transform, 3 + z * sqrt(0.2));
            mean += value / (double)steps;
            squares += pow(value - point.mean, 2) / (double)steps;
            observed +=
                pow(transform_invert(transform, 3 + z * sqrt(0.3)) - point.mean, 2) / (double)steps;
        }
        ck_assert_double_eq_tol(point.mean / mean, 1, 1e-3);
        ck_assert_double_eq_tol(point.sd / sqrt(squares), 1, 1e-3);
        ck_assert_double_eq_tol(point.sd_observed / sqrt(observed), 1, 1e-3);
        ck_assert_double_eq_tol(transform_apply(transform, point.high), 3 + 1.96 * sqrt(0.2), 1e-4);
    }
}
