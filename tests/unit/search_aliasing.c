/* Tests tie-breaking between designs and foldover selection against definitions and brute force. */
#include "unit/search_oracle.h"

#include "base/parallel.h"
#include "base/random.h"
#include "factorial/design/aliasing.h"
#include "factorial/design/folding.h"
#include "factorial/design/orthogonal.h"

#include <math.h>
#include <string.h>

static size_t oracle_count_distinct_runs(Runs runs, size_t factor_count)
{
    size_t count = 0;
    for (size_t r = 0; r < runs.count; r++) {
        size_t first = 0;
        while (memcmp(runs.levels + first * factor_count, runs.levels + r * factor_count,
                      factor_count) != 0)
            first++;
        count += first == r;
    }
    return count;
}

typedef struct {
    double largest, square_sum;
} WordSummary;

/* Returns the maximum and the sum of squares of the absolute means of all products of `length`
 * two-level columns, coded -1 and 1. */
static WordSummary summarise_words(Runs runs, size_t factor_count, int length)
{
    WordSummary summary = {};
    for (unsigned word = 0; word < 1U << factor_count; word++) {
        if (__builtin_popcount(word) != length)
            continue;
        double sum = 0;
        for (size_t r = 0; r < runs.count; r++) {
            unsigned parity = 0;
            for (size_t f = 0; f < factor_count; f++)
                parity ^= word >> f & runs.levels[r * factor_count + f] & 1;
            sum += parity ? -1 : 1;
        }
        const double mean = fabs(sum) / (double)runs.count;
        summary.largest = fmax(summary.largest, mean);
        summary.square_sum += mean * mean;
    }
    return summary;
}

static Runs join_runs(Runs first, Runs second, size_t factor_count)
{
    uint8_t *levels = NEW(pool, uint8_t, (first.count + second.count) * factor_count);
    memcpy(mempcpy(levels, first.levels, first.count * factor_count), second.levels,
           second.count * factor_count);
    return (Runs){first.count + second.count, levels};
}

static Runs find_regular_fraction(const LinearModel *linear_model, size_t run_count)
{
    OrthogonalDesign design;
    SUCCEEDS(orthogonal_find_design(pool, linear_model, (OrthogonalRequest){run_count, 0}, nullptr,
                                    &design, &error));
    return design.runs;
}

static Runs search_orthogonal_design(const FactorialProblem *problem)
{
    const FactorialSearchResult result =
        run_test_search(problem, (FactorialEffort){.seed = problem->run_count});
    ck_assert(result.bound.proved);
    ck_assert(oracle_is_orthogonal(problem->model, result.runs));
    ck_assert(oracle_is_feasible(problem, result.runs));
    return result.runs;
}

TEST(search_aliasing, main_effects_are_unaliased_where_a_foldover_exists)
{
    static const size_t cases[][2] = {{5, 24},  {6, 24},  {5, 40},  {9, 48},  {11, 48},
                                      {12, 48}, {13, 48}, {14, 48}, {15, 48}, {10, 400}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const size_t n = cases[i][0], run_count = cases[i][1];
        const FactorialProblem problem =
            build_flat_prior_problem(build_uniform_model(2, n, 1), run_count, i % 3);
        const Runs runs = search_orthogonal_design(&problem);
        ck_assert_double_eq(summarise_words(runs, n, 3).largest, 0);
        if (n > 5)
            ck_assert_uint_eq(oracle_count_distinct_runs(runs, n), run_count);
    }
}

/* Jones and Montgomery (2010) list 16-run designs without complete aliasing. */
TEST(search_aliasing, sixteen_runs_fully_alias_none_of_up_to_fourteen_factors)
{
    for (size_t n = 9; n <= 14; n++) {
        const FactorialProblem problem =
            build_flat_prior_problem(build_uniform_model(2, n, 1), 16, CRITERION_D);
        const WordSummary words = summarise_words(search_orthogonal_design(&problem), n, 3);
        ck_assert_double_eq(words.largest, 0.5);
        ck_assert_double_le(
            words.square_sum,
            summarise_words(find_regular_fraction(problem.model, 16), n, 3).square_sum);
    }
}

TEST(search_aliasing, runs_are_distinct_where_a_small_array_divides_the_run_count)
{
    static const struct {
        const char *levels;
        size_t run_count;
    } cases[] = {{"55555555", 400}, {"333333", 180}, {"444444444", 96}, {"22222223", 72}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const LinearModel *linear_model = build_test_model(cases[i].levels, 1, "");
        FactorialProblem problem =
            build_flat_prior_problem(linear_model, cases[i].run_count, CRITERION_D);
        const size_t n = linear_model->factor_count;
        ck_assert_uint_eq(oracle_count_distinct_runs(search_orthogonal_design(&problem), n),
                          problem.run_count);

        OrthogonalDesign design;
        uint8_t shift[MAX_FACTORS];
        SUCCEEDS(orthogonal_find_design(pool, linear_model,
                                        (OrthogonalRequest){problem.run_count, 0}, nullptr, &design,
                                        &error));
        ck_assert(orthogonal_reduce_aliasing(pool, &problem, 0, &design, shift));
        ck_assert(oracle_is_orthogonal(linear_model, design.runs));
        ck_assert_uint_eq(oracle_count_distinct_runs(design.runs, n), problem.run_count);
    }
}

TEST(search_aliasing, ties_are_broken_with_blocks_rules_and_odd_run_counts)
{
    FactorialProblem problem =
        build_flat_prior_problem(build_uniform_model(2, 6, 1), 24, CRITERION_D);
    problem.block_count = 3;
    ck_assert_double_eq(summarise_words(search_orthogonal_design(&problem), 6, 3).largest, 0);

    problem.block_count = 0;
    problem.forbidden = &(ForbiddenCombination){{2, 2, 2, 2, 2, 3}};
    problem.forbidden_count = 1;
    ck_assert_double_eq(summarise_words(search_orthogonal_design(&problem), 6, 3).largest, 0);

    /* With an odd run count, a sum of signs has an absolute value of at least 1. */
    problem = build_flat_prior_problem(problem.model, 25, CRITERION_D);
    const FactorialSearchResult result = run_test_search(&problem, (FactorialEffort){});
    ck_assert(result.bound.proved);
    ck_assert_double_eq_tol(summarise_words(result.runs, 6, 3).largest, 1.0 / 25, 1e-12);
}

TEST(search_aliasing, new_runs_break_the_aliases_of_earlier_runs)
{
    const LinearModel *linear_model = build_uniform_model(2, 7, 1);
    FactorialProblem problem = build_flat_prior_problem(linear_model, 8, CRITERION_D);
    problem.observed = find_regular_fraction(linear_model, 8);
    problem.precision = factorial_compute_precision(pool, &problem, problem.observed);
    const Runs all = join_runs(problem.observed, search_orthogonal_design(&problem), 7);
    ck_assert_double_eq(summarise_words(all, 7, 3).largest, 0);
}

TEST(search_aliasing, the_tie_break_does_not_depend_on_threads)
{
    const FactorialProblem problem =
        build_flat_prior_problem(build_test_model("222334", 1, ""), 26, CRITERION_D);
    parallel_init(1);
    const Runs first = run_test_search(&problem, (FactorialEffort){.seed = 3}).runs;
    parallel_init(3);
    ck_assert_mem_eq(first.levels,
                     run_test_search(&problem, (FactorialEffort){.seed = 3}).runs.levels,
                     first.count * 6);
}

/* Two-level contrasts are already orthonormal, so the oracle's X gives the alias matrix. */
TEST(search_aliasing, the_bias_is_that_of_the_dense_alias_matrix)
{
    const gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    const LinearModel *linear_model = build_uniform_model(2, 5, 1),
                      *interaction_model = build_uniform_model(2, 5, 2);
    constexpr size_t RUN_COUNT = 70;
    uint8_t levels[RUN_COUNT * 5];
    for (size_t i = 0; i < sizeof levels; i++)
        levels[i] = (uint8_t)random_draw_index(rng, 2);
    const Runs runs = {RUN_COUNT, levels};
    const Matrix *x = oracle_build_model_matrix(pool, linear_model, runs, 2);
    Matrix *information = matrix_new_product(pool, "TN", x, x);
    Matrix *aliases = matrix_new_product(
        pool, "TN", x, oracle_build_model_matrix(pool, interaction_model, runs, 1));
    ck_assert(cholesky_factorize(information));
    cholesky_solve(information, aliases);
    double expected = 0;
    for (size_t i = 1; i < linear_model->parameter_count; i++)
        for (size_t j = linear_model->parameter_count; j < interaction_model->parameter_count; j++)
            expected += pow(AT(aliases, i, j), 2) + pow(AT(aliases, i, j), 4);
    const Observations sample = {runs, assign_consecutive_blocks(pool, RUN_COUNT, 2), nullptr};
    const AliasScore score =
        alias_matrix_compute_score(alias_matrix_create(pool, linear_model, sample));
    ck_assert_double_eq_tol(score.bias, expected, 1e-5 * expected);
    ck_assert_uint_eq(score.replicate_count, 32 - oracle_count_distinct_runs(runs, 5));
}

/* Each of the 4 factors is a function of any 2 of the others, which biases both its contrasts. */
TEST(search_aliasing, a_graeco_latin_square_fully_aliases_every_main_effect)
{
    const LinearModel *linear_model = build_uniform_model(3, 4, 1);
    const Observations sample = {.runs = find_regular_fraction(linear_model, 9)};
    const AliasScore score =
        alias_matrix_compute_score(alias_matrix_create(pool, linear_model, sample));
    ck_assert_uint_eq(score.confounded_count, 12);
    ck_assert_double_eq_tol(score.bias, 12 * 2 * 2, 1e-4);
}

TEST(search_aliasing, switches_keep_the_information_matrix)
{
    gsl_rng *rng = random_new_stream(pool, 2, 0, 0);
    size_t switch_count = 0;
    for (size_t trial = 0; trial < 30; trial++) {
        const LinearModel *linear_model = draw_random_model(rng, 100);
        const size_t n = linear_model->factor_count;
        FactorialProblem problem = build_flat_prior_problem(linear_model, 30, CRITERION_D);
        problem.block_count = 1 + trial % 3;
        const ScaledProblem *scaled_problem = scaled_problem_new(pool, &problem);
        uint8_t *levels = NEW(pool, uint8_t, 30 * n);
        ck_assert(scaled_fill_design(scaled_problem, rng, (Runs){}, levels));
        const Matrix *x =
            oracle_build_model_matrix(pool, linear_model, (Runs){30, levels}, problem.block_count);
        Matrix *difference = matrix_new_product(pool, "TN", x, x);
        SwitchFinder *finder = switch_finder_create(pool, scaled_problem, rng);
        for (size_t draw = 0; draw < 50; draw++) {
            const Switch move = switch_finder_draw(finder, levels);
            for (size_t i = 0; i < move.row_count; i++)
                memcpy(levels + move.rows[i] * n, move.levels + move.rows[i] * n, n);
            switch_count += move.row_count > 0;
        }
        x = oracle_build_model_matrix(pool, linear_model, (Runs){30, levels}, problem.block_count);
        matrix_multiply("TN", -1, x, x, 1, difference);
        ck_assert_double_eq(matrix_compute_inner_product(difference, difference), 0);
    }
    ck_assert_uint_gt(switch_count, 100);
}

static Runs append_fold(Runs runs, size_t factor_count, unsigned folded_mask)
{
    uint8_t *images = COPY(pool, uint8_t, runs.levels, runs.count * factor_count);
    for (size_t i = 0; i < runs.count * factor_count; i++)
        images[i] ^= folded_mask >> i % factor_count & 1;
    return join_runs(runs, (Runs){runs.count, images}, factor_count);
}

TEST(search_aliasing, selected_foldover_has_minimum_aberration)
{
    static const size_t cases[][2] = {{4, 8}, {5, 8}, {7, 8}, {6, 16}, {8, 16}, {7, 12}, {9, 32}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const size_t n = cases[i][0];
        FactorialProblem problem =
            build_flat_prior_problem(build_uniform_model(2, n, 1), 0, CRITERION_D);
        const Runs runs = problem.observed = find_regular_fraction(problem.model, cases[i][1]);
        bool folded[MAX_FACTORS];
        choose_folded_factors(&problem, runs, folded);
        unsigned chosen_mask = 0;
        for (size_t f = 0; f < n; f++)
            chosen_mask |= (unsigned)folded[f] << f;
        const Runs chosen = append_fold(runs, n, chosen_mask);
        ck_assert_double_eq(summarise_words(chosen, n, 3).largest, 0);
        const double aberration = summarise_words(chosen, n, 4).square_sum;
        for (unsigned mask = 1; mask < 1U << n; mask++) {
            const Runs other = append_fold(runs, n, mask);
            if (summarise_words(other, n, 3).largest == 0)
                ck_assert_double_le(aberration, summarise_words(other, n, 4).square_sum + 1e-9);
        }
    }
}
