/* Tests the check of a user-specified noise variance against the residuals. */
#include "analysis_session.h"
#include "workflow/factorial/model.h"

#include <gsl/gsl_randist.h>
#include <math.h>

static Session *observe_filtration(void)
{
    Session *session = create_factorial_session(1);
    run_test_command(
        session,
        "factors A:-1,1 B:-1,1 C:-1,1 D:-1,1; set noise=1; terms 2fi; prior flat; design "
        "runs=16; observe \"%s/cases/filtration.csv\"",
        TEST_DATA);
    return session;
}

static const json_t *get_effect(const json_t *reply, size_t index)
{
    return json_array_get(get_json_field(reply, "effects"), index);
}

/* The five omitted interactions have a sum of squares of 127.8125. */
TEST(noise, contradicted_noise_is_estimated)
{
    const json_t *reply = run_test_command(observe_filtration(), "posterior");
    ck_assert_double_eq_tol(get_json_number(reply, "noise"), 127.8125 / 5, 1e-9);
    ck_assert_double_eq(get_json_number(reply, "noise_df"), 5);
    ck_assert_double_eq_tol(get_json_number(get_effect(reply, 2), "sd"), sqrt(127.8125 / 5 / 4),
                            1e-9);
    char significance_flags[11] = {};
    for (size_t e = 1; e <= 10; e++)
        significance_flags[e - 1] =
            *json_string_value(get_json_field(get_effect(reply, e), "clear")) ? '*' : '-';
    ck_assert_str_eq(significance_flags, "*-**-**---"); /* A, C, D, A:C and A:D */
}

TEST(noise, known_or_plausible_noise_gives_the_closed_form)
{
    Session *session = observe_filtration();
    const json_t *plausible = run_test_command(session, "set noise=16; posterior");
    ck_assert_double_eq_tol(get_json_number(get_effect(plausible, 1), "sd"), 2, 1e-12);
    ck_assert(!json_object_get(plausible, "noise_contradicted"));
    const json_t *too_large = run_test_command(session, "set noise=1e4; posterior");
    ck_assert_double_eq_tol(get_json_number(too_large, "noise"), 127.8125 / 5, 1e-9);
    run_test_command(session, "set noise=1; posterior; set noise_known=yes; save known.json");
    const json_t *known = run_test_command(create_test_session(1), "open known.json; posterior");
    ck_assert_double_eq_tol(get_json_number(get_effect(known, 1), "sd"), 0.5, 1e-12);
    ck_assert(json_is_true(get_json_field(known, "noise_contradicted")));
    const json_t *exact =
        run_test_command(create_factorial_session(1),
                         "factors 2^2; set noise=1; observe 00:0 01:1 10:1 11:2; posterior");
    ck_assert_double_eq(get_json_number(exact, "noise"), 1);
}

TEST(noise, every_command_with_uncertainty_reports_the_conflict)
{
    static const char *const commands[] = {"posterior",
                                           "fit",
                                           "predict",
                                           "best",
                                           "export effects effects.csv",
                                           "plot effects",
                                           "plot interactions",
                                           "plot variance",
                                           "show SN",
                                           "show stages",
                                           "design runs=4",
                                           "compare",
                                           "orthogonal"};
    Session *session = observe_filtration();
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        ck_assert_msg(json_is_true(json_object_get(run_test_command(session, "%s", commands[i]),
                                                   "noise_contradicted")),
                      "%s", commands[i]);
}

/* Returns the simulated coverage of the 95% interval of a main effect in a 2^4 design with
 * `term_count` terms, under noise=1. */
static double simulate_coverage(size_t term_count, double true_variance)
{
    constexpr size_t trial_count = 2000;
    static const uint8_t level_counts[] = {2, 2, 2, 2};
    static const ModelTerm terms[] = {{1, {}},     {1, {1}},    {1, {2}},    {1, {3}},
                                      {2, {0, 1}}, {2, {0, 2}}, {2, {0, 3}}, {2, {1, 2}},
                                      {2, {1, 3}}, {2, {2, 3}}};
    const LinearModel *linear_model =
        linear_model_new(pool, level_counts, 4, terms, term_count, &error);
    const FactorialStudy study = {.settings.noise = 1};
    const gsl_rng *rng = random_new_stream(pool, 1, term_count, 0);
    uint8_t levels[16][4];
    double values[16];
    size_t covered_count = 0;
    for (size_t trial = 0; trial < trial_count; trial++) {
        Pool *scratch = pool_new();
        for (size_t r = 0; r < 16; r++) {
            model_decode_cell(linear_model, r, levels[r]);
            values[r] = 3.0 * levels[r][0] + gsl_ran_gaussian(rng, sqrt(true_variance));
        }
        const EffectPosterior *posterior = compute_study_posterior(
            scratch, &study,
            least_squares_fit(scratch, linear_model,
                              (Observations){{16, levels[0]}, nullptr, values}, nullptr, &error));
        const PosteriorEstimate effect =
            posterior_estimate_contrast(posterior, 1, &(double){-2}, 1);
        covered_count +=
            fabs(effect.mean - 3) <= noise_compute_quantile(posterior->noise, 0.95) * effect.sd;
        pool_free(scratch);
    }
    return (double)covered_count / trial_count;
}

/* A noise variance that is too small by a factor of 2 to 4 is not always rejected. If it were
 * treated as known, factors of 2, 4 and 25 would give a coverage of 83%, 67% and 30%. */
TEST(noise, intervals_keep_coverage_under_misspecified_noise)
{
    static const struct {
        double true_variance, min_coverage, max_coverage;
    } cases[] = {{0.01, 0.935, 0.97},
                 {1, 0.935, 0.965},
                 {2, 0.85, 0.965},
                 {4, 0.85, 0.965},
                 {25, 0.93, 0.965}};
    for (size_t term_count = 4; term_count <= 10; term_count += 6)
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            const double coverage = simulate_coverage(term_count, cases[i].true_variance);
            ck_assert_double_ge(coverage, cases[i].min_coverage);
            ck_assert_double_le(coverage, cases[i].max_coverage);
        }
}
