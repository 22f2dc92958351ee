/* Tests optima, stationary points and goals against references, dense grids and simulation. */
#include "analysis_session.h"

#include "factorial/analysis/specifications.h"

#include <gsl/gsl_randist.h>
#include <math.h>

#define TIRE_GOALS                                                                                 \
    "goal abrasion=120..170:highest modulus=1000..1300:highest elongation=400..600:500 "           \
    "hardness=60..75:67.5"

static const json_t *load_reference(const char *name)
{
    return get_json_field(
        defer_json_release(json_load_file(TEST_DATA "/surface/optima.json", 0, nullptr)), name);
}

static double get_item(const json_t *object, const char *key, size_t index)
{
    return get_json_array_number(get_json_field(object, key), index);
}

static double get_cell(const json_t *object, const char *table, size_t row, const char *column)
{
    return get_json_number(json_array_get(get_json_field(object, table), row), column);
}

TEST(optimum, canonical_analysis_matches_rsm)
{
    const json_t *expected = get_json_field(load_reference("chemreact"), "canonical");
    const json_t *point = get_json_field(expected, "stationary_point");
    Session *session = create_factorial_session(1);
    const json_t *fit = run_test_command(session, "load chemreact; prior flat; fit");
    const json_t *best = run_test_command(session, "best");
    for (size_t f = 0; f < 2; f++) {
        const double setting = (f ? 175 : 85) + 5 * get_json_number(point, f ? "x2" : "x1");
        ck_assert_double_eq_tol(get_item(fit, "stationary_point", f), setting, 1e-8);
        ck_assert_double_eq_tol(get_item(best, "best", f), setting, 1e-5);
        ck_assert_double_eq_tol(get_item(fit, "eigenvalues", f),
                                get_item(expected, "eigenvalues", f), 1e-9);
        /* The draws' interval is near that of the delta method, with t = 2.365 on 7 df. */
        const double width =
            get_cell(best, "location", f, "upper") - get_cell(best, "location", f, "lower");
        ck_assert_double_eq_tol(width / (2 * 2.365 * get_item(fit, "stationary_point_se", f)), 1,
                                0.15);
    }
    ck_assert_str_eq(json_string_value(get_json_field(fit, "stationary_kind")), "maximum");
    ck_assert_double_eq_tol(get_json_number(best, "mean"),
                            get_json_number(expected, "predicted_at_block_average"), 1e-8);
}

TEST(optimum, each_tire_response_matches_lm_and_rsm)
{
    static const char *const names[] = {"abrasion", "modulus", "elongation", "hardness"};
    static const size_t rows[] = {0, 1, 2, 3, 7, 8, 9, 4, 5, 6}; /* of lm's coefficients */
    Session *session = create_factorial_session(1);
    run_test_command(session, "load tire-tread; terms quadratic; prior flat");
    for (size_t k = 0; k < COUNT_OF(names); k++) {
        char key[32];
        snprintf(key, sizeof key, "tire_%s", names[k]);
        const json_t *expected = load_reference(key),
                     *canonical = get_json_field(expected, "canonical");
        const json_t *fit = run_test_command(session, "fit response=%s", names[k]);
        const json_t *posterior = run_test_command(session, "posterior response=%s", names[k]);
        for (size_t c = 0; c < COUNT_OF(rows); c++) {
            ck_assert_double_eq_tol(get_item(posterior, "mean", c),
                                    get_cell(expected, "coefficients", rows[c], "estimate"), 1e-7);
            ck_assert_double_eq_tol(get_cell(fit, "coefficients", c, "se"),
                                    get_cell(expected, "coefficients", rows[c], "se"), 1e-7);
        }
        for (size_t f = 0; f < 3; f++) {
            const char name[] = {'x', (char)('1' + f), '\0'};
            ck_assert_double_eq_tol(get_item(fit, "eigenvalues", f),
                                    get_item(canonical, "eigenvalues", f), 1e-7);
            ck_assert_double_eq_tol(
                get_item(fit, "stationary_point", f),
                get_json_number(get_json_field(canonical, "stationary_point"), name), 1e-6);
        }
    }
}

TEST(optimum, tire_desirability_matches_optim)
{
    const json_t *expected = load_reference("tire_desirability");
    const json_t *best = run_test_command(create_factorial_session(1),
                                          "load tire-tread; prior flat; " TIRE_GOALS "; best");
    ck_assert_double_eq_tol(get_json_number(best, "desirability"),
                            get_json_number(expected, "overall"), 1e-8);
    for (size_t f = 0; f < 3; f++)
        ck_assert_double_eq_tol(get_item(best, "best", f), get_item(expected, "optimum", f), 1e-5);
    for (size_t k = 0; k < 4; k++)
        ck_assert_double_le(get_json_number(best, "probability"),
                            get_cell(best, "responses", k, "probability"));
}

/* Returns the largest of `sign` times the mean that `predict` gives on a grid in the region. */
static double search_yarn_grid(Session *session, double sign, double max_x1, double max_x1_x2)
{
    constexpr int DIVISIONS = 40;
    StringBuffer runs = {.pool = pool};
    for (int a = 0; a <= max_x1 * DIVISIONS; a++)
        for (int b = 0; a + b <= max_x1_x2 * DIVISIONS; b++)
            buffer_append_format(&runs, " %g,%g,%g", a / (double)DIVISIONS, b / (double)DIVISIONS,
                                 (DIVISIONS - a - b) / (double)DIVISIONS);
    const json_t *result = run_test_command(session, "predict%s", runs.bytes);
    double max = -INFINITY;
    for (size_t r = 0; r < json_array_size(get_json_field(result, "predictions")); r++)
        max = fmax(max, sign * get_cell(result, "predictions", r, "mean"));
    return max;
}

TEST(optimum, constrained_mixture_is_no_worse_than_a_grid)
{
    Session *session = create_factorial_session(1);
    run_test_command(session, "load yarn; mixture x1:0..0.25 x2 x3; constraint \"x1 + x2 <= 0.5\"");
    for (int sign = -1; sign <= 1; sign += 2) {
        const json_t *best = run_test_command(session, "best %s", sign > 0 ? "highest" : "lowest");
        const double x1 = get_item(best, "best", 0), x2 = get_item(best, "best", 1);
        const double gain =
            sign * get_json_number(best, "mean") - search_yarn_grid(session, sign, 0.25, 0.5);
        ck_assert(x1 >= 0 && x1 <= 0.25 && x2 >= 0 && x1 + x2 <= 0.5 + 1e-11);
        ck_assert_double_eq_tol(x1 + x2 + get_item(best, "best", 2), 1, 1e-10);
        ck_assert(gain > -1e-7 && gain < 0.01);
    }
}

TEST(optimum, first_order_path_follows_the_coefficients)
{
    Session *session = create_factorial_session(1);
    const json_t *posterior = run_test_command(session, "load chemreact; terms main; posterior");
    const double time = get_item(posterior, "mean", 1),
                 temperature = get_item(posterior, "mean", 2);
    const json_t *path = run_test_command(session, "ascent lowest step=1 steps=3");
    ck_assert_double_eq_tol(get_cell(path, "path", 3, "Time"),
                            85 - 15 * time / hypot(time, temperature), 0.006);
    ck_assert_double_eq_tol(get_cell(path, "path", 3, "Temp"),
                            175 - 15 * temperature / hypot(time, temperature), 0.006);
}

TEST(optimum, ridge_point_is_the_best_on_its_circle)
{
    Session *session = create_factorial_session(1);
    const json_t *path = run_test_command(session, "load chemreact; ascent step=1 steps=1");
    double max = -INFINITY;
    for (int degrees = 0; degrees < 360; degrees += 2) {
        const double angle = degrees * M_PI / 180;
        const json_t *result = run_test_command(session, "predict Time=%.9f Temp=%.9f",
                                                85 + 5 * cos(angle), 175 + 5 * sin(angle));
        max = fmax(max, get_cell(result, "predictions", 0, "mean"));
    }
    ck_assert_double_eq_tol(get_cell(path, "path", 1, "mean"), max + 2e-4, 2.001e-4);
}

TEST(optimum, joint_probability_matches_the_orthant_formula)
{
    const Goal positive = {GOAL_HIGHEST, 0, 1, .weight = 1};
    const Forecast forecasts[] = {
        {positive, .sd = 1, .df = 5},
        {{GOAL_RANGE, 1, .high = INFINITY}, .is_logarithmic = true, .sd = 3, .df = INFINITY}};
    for (int tenths = -8; tenths <= 8; tenths += 4) {
        Matrix *correlation = matrix_new_identity(pool, 2);
        AT(correlation, 0, 1) = AT(correlation, 1, 0) = tenths / 10.0;
        ck_assert_double_eq_tol(compute_joint_goal_probability(forecasts, 2, correlation,
                                                               random_new_stream(pool, 1, 0, 0)),
                                0.25 + asin(tenths / 10.0) / (2 * M_PI), 0.003);
    }
}
