/* Aliases between the model's terms and omitted terms, and their effect on `best`. */
#include "analysis_session.h"
#include "factorial/analysis/omitted_aliases.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <string.h>

static Session *load_case(const char *name)
{
    Session *session = create_factorial_session(1);
    run_test_command(session, "load \"%s/cases/%s.csv\"", TEST_DATA, name);
    return session;
}

static const json_t *find_alias(const json_t *reply, const char *term, const char *omitted)
{
    size_t index;
    const json_t *alias;
    json_array_foreach(get_json_field(reply, "aliases"), index, alias)
    {
        if (strcmp(json_string_value(get_json_field(alias, "term")), term) == 0 &&
            strcmp(json_string_value(get_json_field(alias, "with")), omitted) == 0)
            return alias;
    }
    ck_abort_msg("%s is not aliased with %s", term, omitted);
    return nullptr;
}

TEST(aliases, every_analysis_lists_dropped_aliases)
{
    static const char *const commands[] = {"posterior",
                                           "fit",
                                           "best",
                                           "predict A=1",
                                           "export effects effects.csv",
                                           "plot effects",
                                           "plot halfnormal",
                                           "plot interactions A H"};
    Session *session = load_case("screen16");
    run_test_command(session, "terms A C F A:H");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const json_t *reply = run_test_command(session, "%s", commands[i]);
        ck_assert_uint_eq(json_array_size(get_json_field(reply, "aliases")), 3);
        ck_assert_double_eq(get_json_number(find_alias(reply, "A:H", "C:F"), "sign"), 1);
    }
    const json_t *reply = run_test_command(load_case("aliased24"), "posterior");
    ck_assert_double_eq(get_json_number(find_alias(reply, "F", "A:C"), "sign"), -1);
}

/* The data were generated from A, C, F and C:F, under which the first row's mean is 56.9. */
TEST(aliases, best_reports_an_aliased_factor_as_undecided)
{
    const json_t *reply = run_test_command(load_case("screen16"), "terms A C F A:H; best");
    ck_assert_double_eq(get_json_array_number(get_json_field(reply, "best"), 0), 1);
    ck_assert(json_is_null(json_array_get(get_json_field(reply, "best"), 7)));
    ck_assert(json_equal(get_json_field(reply, "undecided"),
                         defer_json_release(json_pack("[ss]", "F", "H"))));
    ck_assert_double_lt(get_json_number(reply, "probability"), 0.5);
    ck_assert_double_lt(
        get_json_number(json_array_get(get_json_field(reply, "contenders"), 0), "lower"), 56.9);
    reply = run_test_command(load_case("screen16"), "terms A C F A:H C:F; best");
    ck_assert(json_is_null(json_array_get(get_json_field(reply, "best"), 7)));
}

TEST(aliases, full_factorial_has_no_aliases)
{
    const json_t *reply =
        run_test_command(create_factorial_session(1), "load reactor; terms B*D D*E; best");
    ck_assert_uint_eq(json_array_size(get_json_field(reply, "aliases")), 0);
    ck_assert_uint_eq(json_array_size(get_json_field(reply, "undecided")), 0);
    ck_assert_double_gt(get_json_number(reply, "probability"), 0.9);
}

/* In a saturated regular fraction of 64 runs, every interaction equals exactly one main effect. */
TEST(aliases, batches_cover_every_interaction)
{
    const json_t *reply =
        run_test_command(create_factorial_session(1),
                         "factors 2^63; orthogonal; simulate; observe simulated; posterior");
    ck_assert_uint_eq(json_array_size(get_json_field(reply, "aliases")), 63 * 62 / 2);
}

/* A 3^(4-1) fraction with A + B + C + D = 0 mod 3 shares 2 of the 4 contrasts of A:B with C:D;
 * one with A + B + C = 0 puts all of A inside B:C. */
TEST(aliases, moving_an_effect_preserves_the_fit_at_every_run)
{
    static const uint8_t level_counts[] = {3, 3, 3, 3};
    static const ModelTerm terms[] = {{1, {}}, {1, {1}}, {1, {2}}, {1, {3}}, {2, {0, 1}}};
    const gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    for (size_t word_length = 3; word_length <= 4; word_length++) {
        const LinearModel *linear_model =
            linear_model_new(pool, level_counts, 4, terms, word_length + 1, &error);
        uint8_t levels[31][4];
        double values[31], coefficients[MAX_PARAMETERS];
        for (size_t r = 0; r < COUNT_OF(values); r++) {
            const size_t a = r % 3, b = r / 3 % 3, other = r / 9 % 3;
            levels[r][0] = (uint8_t)a;
            levels[r][1] = (uint8_t)b;
            levels[r][word_length == 3 ? 3 : 2] = (uint8_t)other;
            levels[r][word_length - 1] = (uint8_t)((6 - a - b - (word_length == 4) * other) % 3);
            values[r] = 9.0 * (double)((a + 1) * (b + 1) + levels[r][2] + levels[r][3]) +
                        gsl_ran_gaussian(rng, 1);
        }
        const Observations sample = {{COUNT_OF(values), levels[0]}, nullptr, values};
        const LeastSquares *fit = least_squares_fit(pool, linear_model, sample, nullptr, &error);
        const EffectPosterior *posterior = posterior_new(pool, fit, &(EffectPrior){}, NAN);
        const AliasMixture mixture =
            build_alias_mixture(pool, posterior, find_omitted_aliases(pool, fit, sample));
        ck_assert_uint_eq(mixture.count, word_length == 3 ? 3 : 1);
        const Matrix *x = model_compute_matrix(pool, mixture.extended_model, sample.runs);
        size_t moved_count = 0;
        for (size_t draw = 0; draw < 200; draw++) {
            draw_alias_coefficients(&mixture, posterior->mean, rng, coefficients);
            moved_count += coefficients[mixture.items[0].omitted_column] != 0;
            for (size_t r = 0; r < COUNT_OF(values); r++)
                ck_assert_double_eq_tol(cblas_ddot((int)x->size2, &AT(x, r, 0), 1, coefficients, 1),
                                        estimate_marginal_mean(posterior, levels[r]).mean, 1e-3);
        }
        ck_assert_double_eq_tol((double)moved_count / 200, mixture.items[0].probability, 0.12);
        const AliasShift shift =
            compute_alias_shift(&mixture, posterior->mean, (uint8_t[]){0, 0, 0, 0}, 0);
        ck_assert_double_lt(shift.upper - shift.lower, 1e-9);
    }
}
