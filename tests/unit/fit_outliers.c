/* Tests that gross outliers are reported and excluded from the fit, and that heavy-tailed real data
 * have no exclusions. */
#include "support/test_session.h"
#include "unit/fit_support.h"

#include <math.h>
#include <string.h>

#define CASES_DIRECTORY TEST_DATA "/cases/"

static const json_t *get_outlier(const json_t *reply, size_t expected_count)
{
    const json_t *outliers = json_object_get(reply, "outliers");
    ck_assert_uint_eq(json_array_size(outliers), expected_count);
    return json_array_get(outliers, 0);
}

static const char *get_subject(const json_t *outlier)
{
    return json_string_value(json_object_get(outlier, "subject"));
}

static void assert_same_design(const json_t *actual, const json_t *expected)
{
    ck_assert(
        json_equal(json_object_get(actual, "schedules"), json_object_get(expected, "schedules")));
    ck_assert_double_eq_tol(get_json_number(actual, "subject_error") /
                                get_json_number(expected, "subject_error"),
                            1, 0.1);
}

TEST(fit_outliers, entry_error_is_reported_and_does_not_change_the_design)
{
    Session *session = create_test_session(1);
    const json_t *outlier = get_outlier(
        run_test_command(session, "load \"" CASES_DIRECTORY "chick_pilot_typo.csv\""), 1);
    ck_assert_str_eq(get_subject(outlier), "5");
    ck_assert_double_eq(get_json_number(outlier, "value"), 1410);
    const json_t *screened = run_test_command(session, "design subjects=4 visits=3");
    ck_assert_double_eq_tol(get_json_number(screened, "subject_error"), 3.5, 0.3);
    const json_t *unscreened =
        run_test_command(session, "set outliers=keep; design subjects=4 visits=3");
    ck_assert_double_gt(get_json_number(unscreened, "subject_error"), 10);
    assert_same_design(screened,
                       run_test_command(session, "correct 5@12:141; design subjects=4 visits=3"));
}

TEST(fit_outliers, missing_value_codes_are_reported)
{
    Session *session = create_test_session(1);
    const json_t *reply =
        run_test_command(session, "load \"" CASES_DIRECTORY "sleep_999.csv\"; evaluate 1,5,8");
    ck_assert_double_eq(get_json_number(get_outlier(reply, 3), "value"), 999);
    assert_same_design(reply, run_test_command(session, "load sleepstudy; evaluate 1,5,8"));
}

TEST(fit_outliers, outlying_subject_is_reported_and_keeps_its_curve)
{
    Session *session = create_test_session(1);
    const json_t *reply =
        run_test_command(session, "load \"" CASES_DIRECTORY "plate_outlying_subject.csv\"; fit");
    ck_assert_str_eq(get_subject(get_outlier(reply, 1)), "Incubator");
    const json_t *start = json_array_get(json_object_get(reply, "profile"), 0);
    ck_assert_double_lt(get_json_number(start, "subject_sd"), 0.01);
    reply = run_test_command(session, "grid 0,12; export trajectories curves.csv");
    ck_assert_double_eq(get_json_number(reply, "rows"), 2 * 97);
}

TEST(fit_outliers, observe_reports_outlying_values_and_subjects)
{
    Session *session = create_test_session(1);
    const json_t *reply =
        run_test_command(session, "load chickweight; observe new@8:90,14:1500,20:210");
    ck_assert_double_eq(get_json_number(get_outlier(reply, 1), "time"), 14);
    reply = run_test_command(session, "undo; observe mg@8:90000,14:150000,20:210000");
    ck_assert_str_eq(get_subject(get_outlier(reply, 1)), "mg");
    ck_assert(json_is_null(json_object_get(get_outlier(reply, 1), "time")));
}

TEST(fit_outliers, the_papers_model_fits_every_value)
{
    const json_t *reply = run_test_command(
        create_test_session(1), "load \"" CASES_DIRECTORY "sleep_999.csv\"; preset paper; fit");
    get_outlier(reply, 3);
    const json_t *clean =
        run_test_command(create_test_session(1), "load sleepstudy; preset paper; fit");
    ck_assert_double_gt(get_json_number(reply, "noise"), 2 * get_json_number(clean, "noise"));
}

TEST(fit_outliers, real_data_with_heavy_tails_have_none)
{
    static const char *const names[] = {"canadian_weather", "cd4",        "chickweight",
                                        "growth",           "medfly25",   "orthodont",
                                        "pbcseq",           "sleepstudy", "theoph"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        get_outlier(run_test_command(create_test_session(1), "load %s", names[i]), 0);
}

TEST(fit_outliers, are_found_at_any_row_and_only_there)
{
    const FitSettings true_settings = {KERNEL_MATERN52,          TRANSFORM_NONE, 4, 8, 0.02, 1, 0,
                                       .outliers = OUTLIERS_AUTO};
    for (uint64_t seed = 0; seed < 40; seed++) {
        const GpData *data =
            simulate_gp_data(&true_settings, (SamplingScheme){20, 8, 10, seed % 2, seed});
        ck_assert_uint_eq(find_outliers(pool, data).count, 0);
        double *values = COPY(pool, double, data->values, data->count);
        const size_t row = seed * 37 % data->count;
        values[row] += seed % 3 ? 30 : -1000;
        const Outliers outliers = find_outliers(pool, gp_data_replace_values(pool, data, values));
        ck_assert_uint_eq(outliers.count, 1);
        ck_assert_uint_eq(outliers.items[0].row, row);
    }
}

TEST(fit_outliers, are_found_in_every_block_of_large_data)
{
    const FitSettings true_settings = {KERNEL_MATERN52,          TRANSFORM_NONE, 4, 8, 0.02, 1, 0,
                                       .outliers = OUTLIERS_AUTO};
    const GpData *data = simulate_gp_data(&true_settings, (SamplingScheme){70000, 3, 10, true, 1});
    double *values = COPY(pool, double, data->values, data->count);
    values[4] = values[data->count - 1] = -999;
    for (size_t row = data->row_offsets[60000]; row < data->row_offsets[60001]; row++)
        values[row] -= 500;
    const Outliers outliers = find_outliers(pool, gp_data_replace_values(pool, data, values));
    ck_assert_uint_eq(outliers.count, 3);
    ck_assert_uint_eq(outliers.subject_count, 1);
    ck_assert_uint_eq(outliers.items[0].subject, 60000);
    ck_assert_uint_eq(outliers.items[1].row, 4);
    ck_assert_uint_eq(outliers.items[2].row, data->count - 1);
    ck_assert_uint_eq(outliers.items[2].subject, 69999);
}
