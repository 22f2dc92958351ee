/* Tests the search over points, its moments and bounds, and the classical designs. */
#include "analysis_session.h"

#include "base/random.h"
#include "factorial/continuous/point_chain.h"
#include "factorial/design/classical.h"
#include "factorial/design/difference_schemes.h"
#include "factorial/design/point_search.h"
#include "study/factorial_region.h"

#include <math.h>

static const FactorialStudy *create_study(const char *commands)
{
    Session *session = create_factorial_session(1);
    run_test_command(session, "%s", commands);
    return &session_get_study(session)->factorial;
}

static FactorialProblem create_problem(const FactorialStudy *study, FactorialCriterion criterion,
                                       size_t run_count)
{
    const size_t p = study->layout->parameter_count;
    return (FactorialProblem){study->layout,
                              matrix_new(pool, p, p),
                              1,
                              criterion,
                              run_count,
                              .allow_replicates = true,
                              .forbidden_count = study->forbidden_count,
                              .forbidden = study->forbidden};
}

static FactorialSearchResult run_search(const FactorialProblem *problem, FactorialEffort effort)
{
    Search *search = factorial_search_new(pool, problem, effort, &error);
    SUCCEEDS(search);
    SUCCEEDS(search_run_to_completion(search, nullptr));
    return factorial_search_get_best(pool, search);
}

static double score_runs(const FactorialProblem *problem, Runs runs)
{
    return factorial_select_score(factorial_compute_scores(problem, runs), problem->criterion);
}

/* Rejection sampling from the bounding box, with the last component given by the sum. */
static void draw_uniform_point(const LinearModel *model, CodedRegion coded, const gsl_rng *rng,
                               double *point)
{
    do {
        double sum = 0;
        for (size_t f = 0; f < model->factor_count; f++) {
            const FactorKind kind = model_get_factor_kind(model, f);
            point[f] = kind == FACTOR_CATEGORICAL
                           ? (double)random_draw_index(rng, model->levels[f])
                           : coded.low[f] + gsl_rng_uniform(rng) * (coded.high[f] - coded.low[f]);
            sum += kind == FACTOR_COMPONENT ? point[f] : 0;
        }
        if (model_has_mixture(model))
            point[model_get_last_component(model)] += 1 - sum;
    } while (!region_contains_point(model, point, 1e-12));
}

TEST(surface_search, moments_match_rejection_sampling)
{
    constexpr size_t SAMPLE_COUNT = 40000;
    static const char *const models[] = {
        "factors a:0..1 b:0..1 c:0..1 z:3; terms quadratic; constraint \"a + b <= 1\"",
        "factors a:0..2 b:0..1 c:0..1; terms cubic; constraint \"a + b + c <= 2\"; "
        "constraint \"a - b >= -0.5\"",
        "factors t:0..1; mixture a:0.1..0.6 b:0..0.5 c:0..0.5 d:0..1; terms 2fi; "
        "constraint \"a + b + 0.2*t <= 0.9\"",
        /* too many vertices for exact moments */
        "factors a:0..1 b:0..1 c:0..1 d:0..1 e:0..1 f:0..1 g:0..1 h:0..1 i:0..1 j:0..1 k:0..1 "
        "l:0..1 m:0..1; constraint \"a+b+c+d+e+f+g+h+i+j+k+l+m <= 6\""};
    const gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        const LinearModel *model = create_study(models[i])->layout;
        const CodedRegion coded = region_compute_coded(pool, model);
        Matrix *rows = matrix_new(pool, SAMPLE_COUNT, model->parameter_count);
        double point[MAX_FACTORS];
        for (size_t r = 0; r < SAMPLE_COUNT; r++) {
            draw_uniform_point(model, coded, rng, point);
            model_compute_point_row(model, point, &AT(rows, r, 0));
        }
        const Matrix *sums = matrix_new_product(pool, "TN", rows, rows);
        const Matrix *moments = model_compute_moments(pool, model);
        for (size_t a = 0; a < moments->size1; a++)
            for (size_t b = 0; b < moments->size1; b++)
                ck_assert_double_eq_tol(AT(moments, a, b), AT(sums, a, b) / SAMPLE_COUNT,
                                        0.04 * sqrt(AT(moments, a, a) * AT(moments, b, b)));
    }
}

TEST(surface_search, simplex_moments_are_exact)
{
    /* Dirichlet(1, 1, 1): the mean of a^2 b^2 is 2! 2! 2! / 6!. */
    const LinearModel *model =
        create_study("mixture a:0..1 b:0..1 c:0..1; terms quadratic")->layout;
    const Matrix *moments = model_compute_moments(pool, model);
    ck_assert_double_eq_tol(AT(moments, 0, 1), 1.0 / 3, 1e-14);
    ck_assert_double_eq_tol(AT(moments, 3, 3), 8.0 / 720, 1e-14);
    ck_assert_double_eq_tol(AT(moments, 3, 4), 4.0 / 720, 1e-14);
}

TEST(surface_search, finds_known_optima)
{
    /* The D-optimal points of a cubic are the ends and the roots of the Legendre derivative. */
    const FactorialProblem cubic =
        create_problem(create_study("factors x:-1..1; terms cubic"), CRITERION_D, 4);
    const FactorialSearchResult result = run_search(&cubic, (FactorialEffort){});
    const double expected[] = {-1, -1 / sqrt(5), 1 / sqrt(5), 1};
    for (size_t r = 0; r < COUNT_OF(expected); r++)
        ck_assert_double_eq_tol(run_get_setting(model_get_run(cubic.model, result.runs, r), 1, 0),
                                expected[r], 0.005);
    ck_assert_double_gt(result.bound.efficiency, 0.999);
    const FactorialProblem parabola =
        create_problem(create_study("factors x:-1..1; terms quadratic"), CRITERION_I, 8);
    const FactorialSearchResult weighted = run_search(&parabola, (FactorialEffort){});
    ck_assert_double_eq_tol(score_runs(&parabola, weighted.runs), 32.0 / 15 / 8, 1e-12);
    ck_assert(weighted.bound.proved);
}

TEST(surface_search, reaches_refined_peer_values)
{
    static const struct {
        const char *model, *options;
        double d, i;
    } cases[] = {
        {"factors a:-1..1 b:-1..1 c:-1..1; constraint \"a + b + c <= 0.5\"", "runs=16", 17.35911,
         0.329559},
        {"mixture a:0.4..0.6 b:0.1..0.5 c:0.03..0.08 d:0.1..0.5", "runs=15", -60.569287, 0.355811},
        {"factors a:-1..1 b:-1..1", "runs=20 hard=a plots=4", 7.898941, 0.717444}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Session *session = create_factorial_session(1);
        run_test_command(session, "%s; terms quadratic; prior flat", cases[i].model);
        const double d = get_json_number(
            run_test_command(session, "design %s goal=%f", cases[i].options, cases[i].d - 1e-3),
            "D");
        ck_assert_double_eq_tol(d, cases[i].d, 1.01e-3);
        const double variance =
            get_json_number(run_test_command(session, "design %s criterion=I goal=%f",
                                             cases[i].options, cases[i].i + 1e-4),
                            "I");
        ck_assert_double_eq_tol(variance, cases[i].i, 1.01e-4);
    }
}

static const struct {
    const char *model;
    size_t run_count, block_count, plot_count, center_count;
    const char *is_hard; /* a digit per factor */
} STRUCTURES[] = {
    {"factors a:0..10 b:1..2 z:3; terms quadratic; constraint \"a + 5*b <= 17\"", 20, 3, 0, 3, ""},
    {"factors a:0..10 b:0..3 z:2 w:2; terms quadratic; forbid z=1 w=1; terms main a^2 a:b a:z; "
     "constraint \"a + b <= 11\"",
     18, 0, 6, 0, "1010"},
    {"factors t:0..1; mixture a:0.1..0.7 b:0..0.6 c:0.1..1; terms 2fi", 18, 0, 6, 2, "1000"},
    {"factors t:0..1; mixture a:0.1..0.7 b:0..0.6 c:0.1..1; terms 2fi", 21, 0, 7, 0, "0111"},
    {"mixture a:0..1 b:0..1 c:0..1; terms quadratic; constraint \"a - b <= 0.5\"", 12, 0, 4, 0,
     "100"},
    {"factors a:0..10:2.5 b:0..1:0.1; terms cubic; constraint \"a + 10*b <= 17\"", 13, 0, 0, 0, ""},
    {"mixture a:0..1:0.1 b:0..0.6:0.05 c:0..1:0.05; terms quadratic", 9, 0, 0, 1, ""},
    {"factors A:3 B:2 C:2; terms 2fi", 18, 0, 6, 0, "100"},
};

static FactorialProblem create_structured_problem(size_t index, const FactorialStudy *study,
                                                  FactorialCriterion criterion)
{
    static const size_t block_sizes[] = {9, 7, 4};
    FactorialProblem problem = create_problem(study, criterion, STRUCTURES[index].run_count);
    problem.block_count = STRUCTURES[index].block_count;
    problem.block_sizes = problem.block_count ? block_sizes : nullptr;
    problem.plot_count = STRUCTURES[index].plot_count;
    problem.center_count = STRUCTURES[index].center_count;
    problem.variance_ratio = 2.5;
    problem.noise = 3;
    for (size_t f = 0; STRUCTURES[index].is_hard[f]; f++)
        problem.is_hard[f] = STRUCTURES[index].is_hard[f] == '1';
    return problem;
}

static void assert_feasible(const FactorialStudy *study, const FactorialProblem *problem, Runs runs)
{
    const LinearModel *model = problem->model;
    const uint16_t *groups = problem_assign_groups(pool, problem);
    ck_assert_uint_eq(count_infeasible_runs(problem, runs), 0);
    for (size_t r = 0; r < runs.count; r++) {
        const uint8_t *run = model_get_run(model, runs, r);
        SUCCEEDS(factors_check_run(study->factors, run, false, &error));
        for (size_t f = 0; f < model->factor_count; f++) {
            const FactorRange range = study->factors.items[f].range;
            if (range.step > 0)
                ck_assert_double_eq_tol(
                    remainder(run_get_setting(run, model->factor_count, f) - range.low, range.step),
                    0, 1e-9);
            if (problem->is_hard[f] && r && groups[r] == groups[r - 1])
                ck_assert_str_eq(format_setting(pool, study->factors, run, f),
                                 format_setting(pool, study->factors, run - model->run_size, f));
        }
    }
}

TEST(surface_search, rounded_designs_are_feasible_and_efficient)
{
    for (size_t i = 0; i < COUNT_OF(STRUCTURES); i++) {
        const FactorialStudy *study = create_study(STRUCTURES[i].model);
        for (FactorialCriterion criterion = CRITERION_D; criterion <= CRITERION_I; criterion++) {
            const FactorialProblem problem = create_structured_problem(i, study, criterion);
            Search *search =
                point_search_new(pool, &problem, (FactorialEffort){.work_fraction = 0.01}, &error);
            SUCCEEDS(search && search_run_to_completion(search, nullptr));
            const Runs runs = point_search_get_runs(pool, search);
            assert_feasible(study, &problem, runs);
            /* Rounding can also improve a design that the short search left unconverged. */
            ck_assert_double_gt(compute_relative_efficiency(&problem, score_runs(&problem, runs),
                                                            search->status.best),
                                1 - 5e-5);
        }
    }
}

TEST(surface_search, updates_match_recomputation)
{
    for (size_t i = 0; i < COUNT_OF(STRUCTURES); i++)
        for (FactorialCriterion criterion = CRITERION_D; criterion <= CRITERION_I; criterion++) {
            const FactorialProblem problem =
                create_structured_problem(i, create_study(STRUCTURES[i].model), criterion);
            const PointProblem *prepared = point_problem_new(pool, &problem, &error);
            const gsl_rng *rng = random_new_stream(pool, 1, i, criterion);
            double *points = NEW(pool, double, problem.run_count * problem.model->factor_count);
            SUCCEEDS(prepared && problem_draw_design(prepared, rng, points));
            PointChain *chain = point_chain_new(pool, prepared, points, rng, 1e9);
            while (!chain->cycle_count || chain->state->is_regularized || chain->sweep < 2)
                point_chain_advance(chain, chain->state->work + 1);
            chain->mover->temperature = 0.1;
            for (size_t r = 0; r < problem.run_count; r++) {
                mover_update_run(chain->mover, r);
                mover_relocate_run(chain->mover, r);
                mover_swap_runs(chain->group_mover, r);
                if (r < problem.plot_count)
                    mover_update_plot(chain->group_mover, r);
            }
            const double updated = chain->state->utility;
            state_refresh(chain->state);
            ck_assert_double_eq_tol(updated, chain->state->utility, 1e-6);
            const LinearModel *model = problem.model;
            uint8_t *runs = NEW(pool, uint8_t, problem.run_count * model->run_size);
            for (size_t r = 0; r < problem.run_count; r++)
                model_encode_point(model, state_get_point(chain->state, r),
                                   runs + r * model->run_size);
            ck_assert_double_eq_tol(
                compute_relative_efficiency(&problem, problem_convert_utility(prepared, updated),
                                            score_runs(&problem, (Runs){problem.run_count, runs})),
                1, 1e-6);
        }
}

TEST(surface_search, bounds_hold_and_are_tight_for_many_runs)
{
    static const char *const models[] = {
        "factors a:0..1 b:0..1 z:3; terms quadratic", "factors a:0..1 b:0..1; terms cubic",
        "factors a:0..1 b:0..1; terms quadratic; constraint \"a + b <= 1.3\"",
        "mixture a:0.1..0.6 b:0..0.7 c:0..1; terms quadratic"};
    for (size_t i = 0; i < COUNT_OF(models); i++)
        for (FactorialCriterion criterion = CRITERION_D; criterion <= CRITERION_I; criterion++) {
            FactorialProblem problem = create_problem(create_study(models[i]), criterion, 150);
            Matrix *prior = matrix_new_identity(pool, problem.model->parameter_count);
            AT(prior, 0, 1) = AT(prior, 1, 0) = 0.5;
            gsl_matrix_scale(prior, 0.01);
            problem.precision = prior;
            problem.noise = 2;
            const FactorialSearchResult result =
                run_search(&problem, (FactorialEffort){.work_fraction = 0.02});
            const double efficiency = compute_relative_efficiency(
                &problem, score_runs(&problem, result.runs), result.bound.bound);
            ck_assert_msg(efficiency > 0.97 && !result.bound.proved, "%s, criterion %d: %f",
                          models[i], criterion, efficiency);
        }
}

TEST(surface_search, box_bound_is_the_optimal_approximate_design)
{
    Session *session = create_factorial_session(1);
    const json_t *design = run_test_command(
        session,
        "factors a:0..1 b:0..1 c:0..1 d:0..1; terms quadratic; prior flat; design runs=18 goal=0");
    ck_assert_double_eq_tol(get_json_number(design, "bound"), 32.611478, 1e-6);
}

TEST(surface_search, conference_matrices_are_orthogonal)
{
    for (size_t order = 4; order <= 64; order += 2) {
        ck_assert(conference_matrix_is_available(order) || order == 22 || order > 32);
        const int8_t *cells =
            conference_matrix_is_available(order) ? conference_matrix_new(pool, order) : nullptr;
        for (size_t a = 0; cells && a < order; a++)
            for (size_t b = 0; b <= a; b++) {
                int product = 0;
                for (size_t r = 0; r < order; r++)
                    product += cells[r * order + a] * cells[r * order + b];
                ck_assert_int_eq(product, a == b ? (int)order - 1 : 0);
            }
    }
}

TEST(surface_search, classical_designs_have_published_sizes)
{
    static const size_t composite_sizes[] = {14, 24, 26, 44, 78},
                        box_sizes[] = {12, 24, 40, 48, 56};
    for (size_t k = 3; k <= 7; k++) {
        const char *factors = pool_format(pool, "factors %.*s; terms quadratic", (int)(7 * k),
                                          "a:0..1 b:0..1 c:0..1 d:0..1 e:0..1 f:0..1 g:0..1 ");
        const FactorialProblem problem = create_problem(create_study(factors), CRITERION_D, 0);
        for (ClassicalKind kind = CLASSICAL_CENTRAL_COMPOSITE; kind <= CLASSICAL_BOX_BEHNKEN;
             kind++) {
            ClassicalDesign design;
            SUCCEEDS(build_classical_design(
                pool, problem.model, (ClassicalRequest){kind, .center_count = 2}, &design, &error));
            ck_assert_uint_eq(
                design.runs.count,
                2 + (kind == CLASSICAL_BOX_BEHNKEN ? box_sizes : composite_sizes)[k - 3]);
            ck_assert(isfinite(score_runs(&problem, design.runs)));
            /* Rotatability: the sum of a^4 is three times that of a^2 b^2. */
            const Matrix *gram = factorial_compute_precision(pool, &problem, design.runs);
            const size_t last = gram->size1 - 1;
            if (kind == CLASSICAL_CENTRAL_COMPOSITE)
                ck_assert_double_eq_tol(AT(gram, last, last) / AT(gram, last, last - 1), 3, 2e-3);
        }
    }
}

TEST(surface_search, screening_designs_separate_main_effects_from_second_order_terms)
{
    const FactorialProblem problem =
        create_problem(create_study("factors a:0..1 b:0..1 c:0..1 d:0..1 e:0..1; terms quadratic"),
                       CRITERION_D, 0);
    ClassicalDesign design;
    SUCCEEDS(build_classical_design(
        pool, problem.model,
        (ClassicalRequest){CLASSICAL_DEFINITIVE_SCREENING, .center_count = SIZE_MAX}, &design,
        &error));
    ck_assert_uint_eq(design.runs.count, 13);
    const Matrix *gram = factorial_compute_precision(pool, &problem, design.runs);
    for (size_t effect = 1; effect <= 5; effect++)
        for (size_t j = 0; j < gram->size1; j++)
            ck_assert_double_eq_tol(AT(gram, effect, j), j == effect ? 10 : 0, 1e-9);
}
