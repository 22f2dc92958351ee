/* Tests the factorial commands against externally computed reference values. */
#include "analysis_session.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>

static const json_t *read_reference(const char *name)
{
    json_t *json = json_load_file(pool_format(pool, TEST_DATA "/analysis/%s", name), 0, nullptr);
    ck_assert_ptr_nonnull(json);
    return defer_json_release(json);
}

static void assert_near(const json_t *actual, const json_t *expected, double tolerance)
{
    if (json_is_array(expected)) {
        ck_assert_uint_eq(json_array_size(actual), json_array_size(expected));
        for (size_t i = 0; i < json_array_size(expected); i++)
            assert_near(json_array_get(actual, i), json_array_get(expected, i), tolerance);
        return;
    }
    ck_assert(json_is_number(actual) && json_is_number(expected));
    const double value = json_number_value(expected);
    ck_assert_double_eq_tol(json_number_value(actual), value, tolerance * fmax(1, fabs(value)));
}

static void write_matrix(const char *path, const json_t *rows)
{
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    for (size_t i = 0, size = json_array_size(rows); i < size; i++)
        for (size_t j = 0; j < size; j++)
            fprintf(file, "%.17g%c", get_json_array_number(json_array_get(rows, i), j),
                    j + 1 < size ? ',' : '\n');
    ck_assert_int_eq(fclose(file), 0);
}

TEST(analysis, slides_example_matches_reference_under_three_priors)
{
    const json_t *slides = read_reference("slides.json"), *cases = get_json_field(slides, "cases");
    Session *session = create_factorial_session(1);
    const json_t *reply =
        run_test_command(session, "factors A:3 B:3; terms full; set noise=1; show M");
    assert_near(get_json_field(reply, "real"), get_json_field(slides, "M_real"), 1e-9);
    assert_near(get_json_field(reply, "imaginary"), get_json_field(slides, "M_imag"), 1e-9);
    ck_assert_uint_eq(json_array_size(cases), 3);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *test_case = json_array_get(cases, i);
        write_matrix("S0.csv", get_json_field(test_case, "S0"));
        assert_near(
            get_json_field(run_test_command(session, "prior covariance=S0.csv; show S0"), "matrix"),
            get_json_field(test_case, "S0"), 1e-9);
        const json_t *orthogonal = run_test_command(session, "orthogonal");
        assert_near(get_json_field(run_test_command(session, "show SN"), "matrix"),
                    get_json_field(test_case, "S_N_orthogonal"), 1e-9);
        for (const char *letter = "DAI"; *letter; letter++) {
            const char name[] = {*letter, '\0'};
            assert_near(get_json_field(orthogonal, name),
                        get_json_field(get_json_field(test_case, "orthogonal"), name), 1e-9);
            const json_t *optimum =
                get_json_field(get_json_field(get_json_field(test_case, "optimum"), name), "value");
            reply = run_test_command(session, "design runs=9 criterion=%s", name);
            assert_near(get_json_field(reply, name), optimum, 1e-9);
            const double bound_gap = get_json_number(reply, "bound") - json_number_value(optimum);
            ck_assert_double_ge(*letter == 'D' ? bound_gap : -bound_gap, -1e-9);
        }
    }
}

static void assert_column(const json_t *table, const char *column, const json_t *expected)
{
    for (size_t i = 0; i < json_array_size(expected); i++)
        assert_near(get_json_field(json_array_get(table, i), column), json_array_get(expected, i),
                    1e-9);
}

TEST(analysis, least_squares_on_real_experiments_matches_r)
{
    const json_t *cases = read_reference("lm.json");
    ck_assert_uint_eq(json_array_size(cases), 7);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *test_case = json_array_get(cases, i), *sds = get_json_field(test_case, "sd");
        Session *session = create_factorial_session(1);
        run_test_command(session, "%s", json_string_value(get_json_field(test_case, "commands")));
        const json_t *reply = run_test_command(session, "posterior");
        assert_near(get_json_field(reply, "mean"), get_json_field(test_case, "mean"), 1e-9);
        for (size_t j = 0; j < json_array_size(sds); j++) {
            const double variance =
                get_json_array_number(json_array_get(get_json_field(reply, "covariance"), j), j);
            ck_assert_double_eq_tol(sqrt(variance) / get_json_array_number(sds, j), 1, 1e-9);
        }
        const json_t *anova = get_json_field(run_test_command(session, "fit"), "anova");
        assert_column(anova, "squares", get_json_field(test_case, "squares"));
        assert_column(anova, "p", get_json_field(test_case, "p"));
        const json_t *prediction = get_json_field(test_case, "prediction");
        reply = run_test_command(session, "predict %s",
                                 json_string_value(get_json_field(test_case, "run")));
        const json_t *row = json_array_get(get_json_field(reply, "predictions"), 0);
        static const char *const keys[] = {"mean", "run_lower", "run_upper"};
        for (size_t j = 0; j < json_array_size(prediction) && j < COUNT_OF(keys); j++)
            assert_near(get_json_field(row, keys[j]), json_array_get(prediction, j), 1e-9);
    }
}
