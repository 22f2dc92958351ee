/* Tests the factorial design search and its bounds against brute force and published optima. */
#include "unit/search_oracle.h"

#include "base/parallel.h"
#include "base/random.h"
#include "factorial/design/bound.h"
#include "factorial/design/chain.h"

#include <gsl/gsl_sf_gamma.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Returns the improvement of criterion value `a` over `b`, divided by 1 + |a|. */
static double compute_relative_improvement(const FactorialProblem *problem, double a, double b)
{
    return (problem->criterion == CRITERION_D ? a - b : b - a) / (1 + fabs(a));
}

/* Draws a problem whose designs can be enumerated exhaustively. */
static FactorialProblem draw_small_problem(const gsl_rng *rng)
{
    for (;;) {
        const LinearModel *linear_model = draw_random_model(rng, 4 + random_draw_index(rng, 15));
        const size_t runs = 1 + random_draw_index(rng, 11), cells = model_count_cells(linear_model);
        const FactorialProblem problem = draw_random_problem(rng, linear_model, runs);
        const size_t blocks = problem.block_count ? problem.block_count : 1;
        const unsigned size = (unsigned)((runs + blocks - 1) / blocks);
        if (gsl_sf_lnchoose((unsigned)cells + size - 1, size) * (double)blocks < log(6000))
            return problem;
    }
}

static Runs draw_random_runs(gsl_rng *rng, const ScaledProblem *scaled_problem)
{
    uint8_t *levels =
        NEW(pool, uint8_t, scaled_problem->run_count * scaled_problem->model->factor_count);
    ck_assert(scaled_fill_design(scaled_problem, rng, (Runs){}, levels));
    return (Runs){scaled_problem->run_count, levels};
}

/* Returns the best design of one tabu chain after `step_count` steps, without a stopping bound. */
static Runs run_tabu_chain(const ScaledProblem *scaled_problem, gsl_rng *rng, size_t step_count)
{
    const TabuSharedState shared_state = {.scaled = scaled_problem, .target_utility = INFINITY};
    TabuChain *chain = tabu_chain_new(pool, &shared_state, 0, FROM_RANDOM, rng);
    for (size_t step = 0; step < step_count; step++)
        tabu_chain_advance(chain);
    const Runs runs = {scaled_problem->run_count, chain->best.runs};
    const double criterion = oracle_compute_criterion(scaled_problem->problem, runs);
    ck_assert(oracle_is_feasible(scaled_problem->problem, runs));
    ck_assert_double_eq_tol(scaled_utility_to_criterion(scaled_problem, chain->best.utility),
                            criterion, 1e-4 * (1 + fabs(criterion)));
    return runs;
}

static void check_bounds(gsl_rng *rng, const ScaledProblem *scaled_problem, double optimum,
                         Runs best)
{
    const CriterionBound no_bound = {NAN, nullptr};
    const CriterionBound bounds[] = {
        bound_compute_by_terms(scaled_problem),
        bound_compute_by_parity(scaled_problem),
        bound_compute_by_concavity(scaled_problem, best, no_bound),
        bound_compute_by_concavity(scaled_problem, draw_random_runs(rng, scaled_problem), no_bound),
        bound_compute_exhaustive(
            scaled_problem, NEW(pool, uint8_t, best.count * scaled_problem->model->factor_count)),
    };
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        ck_assert_msg(!(compute_relative_improvement(scaled_problem->problem, optimum,
                                                     bounds[i].value) > 1e-9),
                      "%s gives %.12g, but a design has %.12g", bounds[i].source, bounds[i].value,
                      optimum);
}

TEST(search_design, small_problems_are_solved_and_bounds_are_valid)
{
    gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    size_t solved_count = 0, rejected_count = 0;
    for (size_t trial = 0; trial < 200; trial++) {
        const FactorialProblem problem = draw_small_problem(rng);
        const double optimum = oracle_find_optimum(&problem);
        const FactorialSearchResult result =
            run_test_search(&problem, (FactorialEffort){.seed = trial});
        if (isnan(optimum)) {
            ck_assert_msg(!result.runs.count, "trial %zu has no solution", trial);
            rejected_count++;
            continue;
        }
        ck_assert_msg(result.runs.count == problem.run_count, "trial %zu: %s", trial,
                      error.message);
        ck_assert(oracle_is_feasible(&problem, result.runs) && result.bound.proved);
        const double tolerance = 1e-8 * (1 + fabs(optimum));
        ck_assert_double_eq_tol(oracle_compute_criterion(&problem, result.runs), optimum,
                                tolerance);
        ck_assert_double_eq_tol(result.bound.bound, optimum, tolerance);

        const ScaledProblem *scaled_problem = scaled_problem_new(pool, &problem);
        check_bounds(rng, scaled_problem, optimum, result.runs);
        ck_assert_double_eq_tol(
            oracle_compute_criterion(&problem, run_tabu_chain(scaled_problem, rng, 3000)), optimum,
            100 * tolerance);
        solved_count++;
    }
    ck_assert(solved_count > 100 && rejected_count > 10);
}

TEST(search_design, larger_designs_satisfy_constraints_and_bounds)
{
    gsl_rng *rng = random_new_stream(pool, 2, 0, 0);
    size_t checked_count = 0;
    for (size_t trial = 0; trial < 60; trial++) {
        const LinearModel *linear_model = draw_random_model(rng, 20 + 5 * trial);
        const size_t p = linear_model->parameter_count;
        const FactorialProblem problem =
            draw_random_problem(rng, linear_model, 1 + p / 2 + random_draw_index(rng, p + 8));
        const ScaledProblem *scaled_problem = scaled_problem_new(pool, &problem);
        if (p > 40 || !scaled_check_feasibility(scaled_problem, &error))
            continue;
        const Runs runs = run_tabu_chain(scaled_problem, rng, 3000);
        const double value = oracle_compute_criterion(&problem, runs);
        const FactorialBound bound =
            factorial_compute_bound(&problem, draw_random_runs(rng, scaled_problem));
        ck_assert_double_le(compute_relative_improvement(&problem, value, bound.bound), 1e-9);
        ck_assert_double_le(compute_relative_improvement(
                                &problem, value, factorial_compute_bound(&problem, runs).bound),
                            1e-9);
        checked_count++;
    }
    ck_assert_uint_gt(checked_count, 30);
}

TEST(search_design, optima_under_three_priors_match_the_reference)
{
    json_t *cases = json_load_file(TEST_DATA "/search/optima.json", 0, nullptr);
    ck_assert_uint_eq(json_array_size(cases), 3);
    for (size_t i = 0; i < 9; i++) {
        const json_t *item = json_array_get(cases, i / 3);
        Matrix *prior = matrix_new(pool, 9, 9);
        for (size_t j = 0; j < 81; j++)
            prior->data[j] = json_number_value(
                json_array_get(json_array_get(json_object_get(item, "S0"), j / 9), j % 9));
        ck_assert(cholesky_factorize(prior));
        FactorialProblem problem =
            build_flat_prior_problem(build_test_model("33", 2, ""), 9, i % 3);
        problem.precision = cholesky_invert(pool, prior);
        const double optimum = json_number_value(json_object_get(
            json_object_get(item, "optimum"), (const char *[]){"D", "A", "I"}[i % 3]));
        const FactorialSearchResult result = run_test_search(&problem, (FactorialEffort){});
        ck_assert_double_eq_tol(oracle_compute_criterion(&problem, result.runs), optimum, 1e-9);
        ck_assert(result.bound.proved);
    }
    json_decref(cases);
}

TEST(search_design, saturated_designs_reach_the_largest_determinants)
{
    for (char ***row = read_reference_rows("max-determinant.csv") + 1; *row; row++) {
        const size_t order = strtoul((*row)[0], nullptr, 10);
        const double largest = 2 * log(strtod((*row)[1], nullptr));
        const FactorialProblem problem =
            build_flat_prior_problem(build_uniform_model(2, order - 1, 1), order, CRITERION_D);
        ck_assert_double_ge(bound_compute_analytic(scaled_problem_new(pool, &problem)).value,
                            largest - 1e-9);
        if (order > 16 && order % 4)
            continue;
        const FactorialSearchResult result =
            run_test_search(&problem, (FactorialEffort){.has_goal = true, .goal = largest - 1e-9});
        ck_assert_double_eq_tol(oracle_compute_criterion(&problem, result.runs), largest, 1e-9);
        ck_assert(result.bound.proved || order % 4);
    }
}

TEST(search_design, symmetric_chains_preserve_symmetry_and_score)
{
    const FactorialProblem problem =
        build_flat_prior_problem(build_uniform_model(2, 21, 1), 22, CRITERION_D);
    const TabuSharedState shared_state = {scaled_problem_new(pool, &problem),
                                          .symmetric_chain_count = MAX_TABU_CHAINS,
                                          .target_utility = INFINITY};
    TabuChain *chain =
        tabu_chain_new(pool, &shared_state, 0, FROM_RANDOM, random_new_stream(pool, 4, 0, 0));
    size_t step_count = 0, symmetric_count = 0;
    while (step_count < 2000) {
        tabu_chain_advance(chain);
        if (!chain->symmetric)
            continue;
        const uint8_t *runs = chain->state->runs;
        bool is_symmetric = true;
        for (uint8_t r = 0; r < 22; r++)
            for (uint8_t f = 0; f < 21; f++) {
                const DesignEntry image =
                    symmetry_map_entry(chain->symmetry, (DesignEntry){r, f, runs[21 * r + f]});
                is_symmetric &= runs[21 * image.run + image.factor] == image.level;
            }
        symmetric_count += is_symmetric;
        step_count++;
    }
    ck_assert_uint_eq(symmetric_count, step_count);
    ck_assert_double_eq_tol(oracle_compute_criterion(&problem, (Runs){22, chain->best.runs}),
                            scaled_utility_to_criterion(shared_state.scaled, chain->best.utility),
                            1e-4);
}

TEST(search_design, constructed_starts_outperform_random_starts)
{
    static const struct {
        size_t levels, factors, order, runs;
        StartKind kind;
        size_t start_runs;
        double efficiency; /* efficiency threshold that chains from random starts do not reach */
    } cases[] = {
        {2, 50, 1, 54, START_FEWER_RUNS, 52, 0.99},
        {3, 14, 1, 36, START_FEWER_FACTORS, 36, 0.98},
        {2, 19, 2, 256, START_FEWER_TERMS, 256, 0.84},
        {2, 13, 2, 100, START_MORE_RUNS, 128, 0.84},
        {6, 8, 1, 49, START_MORE_LEVELS, 49, 0.95},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const LinearModel *linear_model =
            build_uniform_model(cases[i].levels, cases[i].factors, cases[i].order);
        const FactorialProblem problem =
            build_flat_prior_problem(linear_model, cases[i].runs, CRITERION_D);
        const TabuSharedState shared_state = {
            scaled_problem_new(pool, &problem),
            1,
            {construct_start_design(pool, linear_model, cases[i].runs, cases[i].kind)},
            .target_utility = INFINITY};
        ck_assert_uint_eq(shared_state.starts[0].runs.count, cases[i].start_runs);
        TabuChain *chain =
            tabu_chain_new(pool, &shared_state, 0, 0, random_new_stream(pool, 5, 0, 0));
        for (size_t step = 0; step < 1500; step++)
            tabu_chain_advance(chain);
        const Runs runs = {cases[i].runs, chain->best.runs};
        ck_assert_double_eq_tol(
            oracle_compute_criterion(&problem, runs),
            scaled_utility_to_criterion(shared_state.scaled, chain->best.utility), 1e-4);
        ck_assert_double_gt(factorial_compute_bound(&problem, runs).efficiency,
                            cases[i].efficiency);
    }
}

TEST(search_design, default_search_reaches_peer_benchmarks)
{
    for (char ***row = read_reference_rows("peers.csv"); *row; row++) {
        char levels[MAX_FACTORS] = {};
        for (size_t i = 0; i < strlen((*row)[1]); i += 2)
            levels[i / 2] = (*row)[1][i];
        const FactorialProblem problem = build_flat_prior_problem(
            build_test_model(levels, strcmp((*row)[2], "2fi") == 0 ? 2 : 1, ""),
            strtoul((*row)[3], nullptr, 10), *(*row)[4] == 'D' ? CRITERION_D : CRITERION_A);
        const double goal = strtod((*row)[6], nullptr) + (problem.criterion ? 1e-6 : -1e-6);
        const FactorialSearchResult result =
            run_test_search(&problem, (FactorialEffort){.has_goal = true, .goal = goal});
        ck_assert_msg(compute_relative_improvement(
                          &problem, oracle_compute_criterion(&problem, result.runs), goal) >= 0,
                      "%s for %s", (*row)[0], (*row)[4]);
    }
}

static const uint8_t *run_search_rounds(const FactorialProblem *problem, uint64_t seed,
                                        size_t thread_count)
{
    parallel_init(thread_count);
    Search *search = factorial_search_new(pool, problem, (FactorialEffort){.seed = seed}, &error);
    for (size_t round = 0; round < 20; round++)
        search_run(search, &(SearchControl){.timeout_seconds = 1e-300});
    return factorial_search_get_best(pool, search).runs.levels;
}

TEST(search_design, runs_depend_on_the_seed_and_not_on_threads_or_units)
{
    FactorialProblem problem =
        build_flat_prior_problem(build_test_model("2223334", 2, ""), 75, CRITERION_A);
    const size_t size = (size_t)75 * 7;
    Matrix *precision = matrix_new_identity(pool, problem.model->parameter_count);
    problem.precision = precision;
    const uint8_t *first = run_search_rounds(&problem, 1, 1);
    ck_assert_mem_eq(first, run_search_rounds(&problem, 1, 2), size);
    ck_assert_mem_eq(first, run_search_rounds(&problem, 1, 5), size);
    ck_assert_mem_ne(first, run_search_rounds(&problem, 2, 2), size);
    problem.noise *= 1234.5;
    gsl_matrix_scale(precision, 1 / 1234.5);
    ck_assert_mem_eq(first, run_search_rounds(&problem, 1, 2), size);
}

/* Above 400 runs all eight chains start, and they are pruned to two at half the work budget. */
TEST(search_design, chains_are_pruned_on_a_large_problem)
{
    const FactorialProblem problem =
        build_flat_prior_problem(build_test_model("33335", 1, ""), 403, CRITERION_D);
    const uint8_t *results[2];
    for (size_t thread_count = 1; thread_count <= 2; thread_count++) {
        parallel_init(thread_count);
        Search *search = factorial_search_new(pool, &problem, (FactorialEffort){.seed = 1}, &error);
        double best_before_pruning = NAN, largest_step = 0, last_step = 0;
        for (SearchStatus before = search->status;
             search_run(search, &(SearchControl){.timeout_seconds = 1e-300}) != SEARCH_FINISHED;
             before = search->status) {
            last_step = (double)(search->status.evaluations - before.evaluations);
            if (last_step > largest_step) {
                largest_step = last_step;
                best_before_pruning = search->status.best;
            }
        }
        ck_assert_double_lt(last_step, largest_step / 2);
        const FactorialSearchResult result = factorial_search_get_best(pool, search);
        ck_assert_double_ge(oracle_compute_criterion(&problem, result.runs),
                            best_before_pruning - 1e-9);
        ck_assert_double_gt(result.bound.efficiency, 0.999);
        results[thread_count - 1] = result.runs.levels;
    }
    ck_assert_mem_eq(results[0], results[1], problem.run_count * 5);
}

TEST(search_design, constraints_hold_without_cell_enumeration)
{
    gsl_rng *rng = random_new_stream(pool, 3, 0, 0);
    FactorialProblem problem =
        build_flat_prior_problem(build_uniform_model(3, 20, 1), 50, CRITERION_D);
    ForbiddenCombination forbidden_combinations[10];
    memset(forbidden_combinations, 0xff, sizeof forbidden_combinations);
    for (size_t i = 0; i < COUNT_OF(forbidden_combinations); i++)
        forbidden_combinations[i].levels[2 * i] = forbidden_combinations[i].levels[2 * i + 1] = 1;
    problem.forbidden = forbidden_combinations;
    problem.forbidden_count = COUNT_OF(forbidden_combinations);
    problem.allow_replicates = false;
    problem.block_count = 3;
    const Runs runs = run_tabu_chain(scaled_problem_new(pool, &problem), rng, 2000);
    const FactorialBound bound = factorial_compute_bound(&problem, runs);
    ck_assert(bound.efficiency > 0.75 && bound.efficiency < 1);
}

static void assert_problem_rejected(const FactorialProblem *problem, const char *cause)
{
    ck_assert_ptr_null(factorial_search_new(pool, problem, (FactorialEffort){}, &error));
    ck_assert_msg(strstr(error.message, cause), "%s", error.message);
}

TEST(search_design, impossible_problems_are_refused_with_the_cause)
{
    FactorialProblem problem =
        build_flat_prior_problem(build_test_model("223", 2, ""), 9, CRITERION_D);
    assert_problem_rejected(&problem, "at least 10 runs");
    problem.run_count = MAX_DESIGN_RUNS + 1;
    assert_problem_rejected(&problem, "at most 10000 runs");
    problem.run_count = 13;
    problem.allow_replicates = false;
    assert_problem_rejected(&problem, "only 12 different runs");
    problem.allow_replicates = true;
    problem.forbidden = &(ForbiddenCombination){{1, 1, 7}};
    problem.forbidden_count = 1;
    assert_problem_rejected(&problem, "cannot estimate every term");
}
