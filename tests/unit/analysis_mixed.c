/* Tests REML and generalised least squares against lmerTest, a dense oracle and simulation. */
#include "analysis_session.h"
#include "factorial/analysis/mixed_model.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <unistd.h>

/* Runs the commands of a case in reference.json, whose files are in the same directory. */
static const json_t *run_reference_case(const char *section, int index, const json_t **expected)
{
    ck_assert_int_eq(chdir(TEST_DATA "/split-plots"), 0);
    const json_t *reference = defer_json_release(json_load_file("reference.json", 0, nullptr));
    *expected = json_array_get(get_json_field(reference, section), (size_t)index);
    return run_test_command(create_factorial_session(1), "%s%s",
                            json_string_value(get_json_field(*expected, "commands")),
                            strcmp(section, "power") == 0 ? "" : "; fit");
}

static void check_relative_error(const json_t *actual, const json_t *expected, const char *key,
                                 double tolerance)
{
    const double value = get_json_number(actual, key), target = get_json_number(expected, key);
    ck_assert_msg(fabs(value - target) <= tolerance * fabs(target), "%s of %s is %.10g", key,
                  json_dumps(expected, 0), value);
}

/* Compares column `key` of the rows that have the same `name_key`. */
static void check_table(const json_t *reply, const json_t *expected, const char *table,
                        const char *name_key, const char *key, double tolerance)
{
    const json_t *rows = get_json_field(reply, table), *targets = get_json_field(expected, table);
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *target = json_array_get(targets, i), *name = get_json_field(target, name_key);
        size_t row = 0;
        while (row < json_array_size(rows) &&
               !json_equal(get_json_field(json_array_get(rows, row), name_key), name))
            row++;
        ck_assert_msg(row < json_array_size(rows), "%s lacks %s", table, json_string_value(name));
        check_relative_error(json_array_get(rows, row), target, key, tolerance);
    }
}

TEST(mixed, analyses_match_lmertest)
{
    for (int index = 0; index < 5; index++) {
        const json_t *expected, *reply = run_reference_case("analyses", index, &expected);
        const char *key;
        json_t *value, *components = json_object_get(expected, "variance_components");
        json_object_foreach(components, key, value) check_relative_error(
            get_json_field(reply, "variance_components"), components, key, 1e-5);
        check_table(reply, expected, "coefficients", "term", "estimate", 1e-5);
        check_table(reply, expected, "coefficients", "term", "se", 1e-5);
        check_table(reply, expected, "coefficients", "term", "df", 1e-4);
        check_table(reply, expected, "coefficients", "term", "p", 1e-3);
        check_table(reply, expected, "anova", "source", "F", 1e-5);
        check_table(reply, expected, "anova", "source", "denominator_df", 1e-4);
        check_table(reply, expected, "anova", "source", "p", 1e-3);
    }
}

TEST(mixed, power_matches_the_noncentral_f_of_r)
{
    for (int index = 0; index < 3; index++) {
        const json_t *expected, *reply = run_reference_case("power", index, &expected);
        check_table(reply, expected, "terms", "term", "denominator_df", 0);
        check_table(reply, expected, "terms", "term", "power", 1e-6);
    }
}

static double get_term_number(const json_t *reply, size_t index, const char *key)
{
    return get_json_number(json_array_get(get_json_field(reply, "terms"), index), key);
}

TEST(mixed, detectable_effect_has_the_requested_power)
{
    Session *session = create_factorial_session(1);
    const json_t *reply = run_test_command(session, "load oats; power power=0.9 alpha=0.01");
    for (size_t term = 0; term < 2; term++) {
        const json_t *at_effect = run_test_command(session, "power effect=%.17g alpha=0.01",
                                                   get_term_number(reply, term, "detectable"));
        ck_assert_double_eq_tol(get_term_number(at_effect, term, "power"), 0.9, 1e-8);
    }
}

/* R: power.t.test(delta = 1, power = 0.8) gives 16.7 per group; 17 and 16 have a power of 0.795. */
TEST(mixed, design_for_power_is_the_two_sample_size)
{
    const json_t *reply = run_test_command(create_factorial_session(1),
                                           "factors A:2; design power=0.8 effect=1 sd=1");
    ck_assert_uint_eq(json_array_size(get_json_field(reply, "runs")), 34);
    ck_assert_double_eq_tol(get_term_number(reply, 0, "power"), 0.8070, 1e-4);
}

/* Factor 0 is hard and factor 1 easy, both with two levels. */
typedef struct {
    const LinearModel *model;
    Observations observations;
    Grouping grouping;
    double *values;
} Experiment;

/* Plot j has sizes[j % 3] runs. With `plots_per_block`, blocks are random. */
static Experiment build_experiment(size_t plot_count, const size_t sizes[3], size_t plots_per_block)
{
    const size_t capacity = 8 * plot_count;
    uint8_t *levels = NEW(pool, uint8_t, 2 * capacity);
    uint32_t *plots = NEW(pool, uint32_t, capacity);
    uint16_t *blocks = plots_per_block ? NEW(pool, uint16_t, capacity) : nullptr;
    size_t count = 0;
    for (size_t j = 0; j < plot_count; j++)
        for (size_t i = 0; i < sizes[j % 3]; i++, count++) {
            levels[2 * count] = j % 2;
            levels[2 * count + 1] = i % 2;
            plots[count] = (uint32_t)j;
            if (blocks)
                blocks[count] = (uint16_t)(j / plots_per_block);
        }
    const ModelTerm terms[] = {{1, {0}}, {1, {1}}, {2, {0, 1}}};
    double *values = NEW(pool, double, count);
    return (Experiment){
        linear_model_new(pool, (uint8_t[]){2, 2}, 2, terms, COUNT_OF(terms), nullptr),
        {{count, levels}, blocks, values},
        {plots, plot_count, blocks, blocks != nullptr},
        values};
}

/* Draws responses without fixed effects and with a run variance of 1, and fits them. */
static const LeastSquares *fit_null_data(Pool *owner, const gsl_rng *rng, Experiment experiment,
                                         double plot_sd, double block_sd)
{
    const Grouping grouping = experiment.grouping;
    double plot_effect = 0, block_effect = 0;
    for (size_t r = 0; r < experiment.observations.runs.count; r++) {
        if (!r || grouping.plots[r] != grouping.plots[r - 1])
            plot_effect = gsl_ran_gaussian(rng, plot_sd);
        if (grouping.blocks && (!r || grouping.blocks[r] != grouping.blocks[r - 1]))
            block_effect = gsl_ran_gaussian(rng, block_sd);
        experiment.values[r] = block_effect + plot_effect + gsl_ran_ugaussian(rng);
    }
    return mixed_model_fit(owner, experiment.model, experiment.observations, grouping,
                           (NoiseAssumption){.noise = NAN}, nullptr, nullptr);
}

/* The restricted deviance from the full V. Sets *estimates to the GLS estimates. */
static double compute_dense_deviance(Experiment experiment, const double *variances,
                                     Matrix **estimates)
{
    const size_t n = experiment.observations.runs.count;
    const Grouping grouping = experiment.grouping;
    Matrix *v = matrix_new(pool, n, n), *y = matrix_new(pool, n, 1),
           *x = model_compute_matrix(pool, experiment.model, experiment.observations.runs);
    for (size_t i = 0; i < n; i++) {
        AT(y, i, 0) = experiment.values[i];
        for (size_t j = 0; j < n; j++)
            AT(v, i, j) = variances[STRATUM_RUN] * (i == j) +
                          variances[STRATUM_PLOT] * (grouping.plots[i] == grouping.plots[j]) +
                          variances[STRATUM_BLOCK] * (grouping.blocks[i] == grouping.blocks[j]);
    }
    ck_assert(cholesky_factorize(v));
    cholesky_whiten(v, x);
    cholesky_whiten(v, y);
    Matrix *gram = matrix_new_product(pool, "TN", x, x);
    ck_assert(cholesky_factorize(gram));
    *estimates = matrix_new_product(pool, "TN", x, y);
    cholesky_solve(gram, *estimates);
    matrix_multiply("NN", -1, x, *estimates, 1, y);
    return cholesky_get_log_det(v) + cholesky_get_log_det(gram) +
           matrix_compute_inner_product(y, y);
}

TEST(mixed, unbalanced_nested_fit_minimises_the_dense_deviance)
{
    const gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    const Experiment experiment = build_experiment(17, (size_t[]){1, 3, 5}, 3);
    for (int trial = 0; trial < 20; trial++) {
        const LeastSquares *fit = fit_null_data(pool, rng, experiment, 1.5, trial % 2 * 2);
        const double *variances = fit->mixed->components.variances;
        Matrix *expected;
        const double deviance = compute_dense_deviance(experiment, variances, &expected);
        const double *mean =
            posterior_new(pool, fit, &(EffectPrior){.kind = PRIOR_FLAT}, NAN)->mean;
        for (size_t c = 0; c < expected->size1; c++)
            ck_assert_double_eq_tol(mean[c], AT(expected, c, 0), 1e-9);
        for (size_t move = 0; move < 2 * STRATUM_COUNT; move++) {
            double moved[STRATUM_COUNT];
            memcpy(moved, variances, sizeof moved);
            moved[move / 2] += move % 2 ? -1e-4 : 1e-4;
            if (move % 2 == 0 || variances[move / 2] != 0)
                ck_assert_double_gt(compute_dense_deviance(experiment, moved, &expected), deviance);
        }
    }
}

/* The plot means of a balanced design give an exact t test, even if the variance estimate is
 * negative. */
TEST(mixed, balanced_test_equals_the_t_test_of_plot_means)
{
    const gsl_rng *rng = random_new_stream(pool, 2, 0, 0);
    const Experiment experiment = build_experiment(6, (size_t[]){2, 2, 2}, 0);
    size_t negative_count = 0;
    for (int trial = 0; trial < 40; trial++) {
        const LeastSquares *fit = fit_null_data(pool, rng, experiment, 0.3, 0);
        double sums[2] = {}, squares = 0;
        for (size_t j = 0; j < 6; j++) {
            const double mean = (experiment.values[2 * j] + experiment.values[2 * j + 1]) / 2;
            sums[j % 2] += mean;
            squares += mean * mean;
        }
        const double variance = (squares - (sums[0] * sums[0] + sums[1] * sums[1]) / 3) / 4,
                     expected = pow(sums[0] - sums[1], 2) / (6 * variance);
        const TermTest test = mixed_test_term(
            posterior_new(pool, fit, &(EffectPrior){.kind = PRIOR_FLAT}, NAN), 1, (uint8_t[2]){});
        ck_assert_double_eq_tol(test.f / expected, 1, 1e-6);
        ck_assert_double_eq_tol(test.denominator_df, 4, 1e-4);
        negative_count += fit->mixed->components.variances[STRATUM_PLOT] < 0;
    }
    ck_assert_uint_gt(negative_count, 5);
}

TEST(mixed, whole_plot_tests_keep_their_level)
{
    constexpr size_t TRIAL_COUNT = 5000;
    const gsl_rng *rng = random_new_stream(pool, 3, 0, 0);
    const Experiment experiment = build_experiment(8, (size_t[]){4, 3, 2}, 0);
    size_t rejection_count = 0;
    for (size_t trial = 0; trial < TRIAL_COUNT; trial++) {
        SCOPED_POOL(scratch);
        const EffectPosterior *posterior =
            posterior_new(scratch, fit_null_data(scratch, rng, experiment, 1, 0),
                          &(EffectPrior){.kind = PRIOR_FLAT}, NAN);
        rejection_count += mixed_test_term(posterior, 1, (uint8_t[2]){}).p < 0.05;
    }
    ck_assert_double_eq_tol((double)rejection_count / TRIAL_COUNT, 0.05, 0.01);
}
