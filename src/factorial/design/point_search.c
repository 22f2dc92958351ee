#include "factorial/design/point_search.h"

#include "base/random.h"
#include "factorial/continuous/point_chain.h"
#include "factorial/design/point_bound.h"

#include <math.h>
#include <stdlib.h>

constexpr size_t CHAIN_COUNT = 2;

/* Work is measured in estimated single-core nanoseconds, over all chains. */
constexpr double DEFAULT_WORK = 1.4e9;
constexpr double MAX_WORK = 4.5e9;
constexpr double INITIAL_SLICE_WORK = 3e4;
constexpr double MAX_SLICE_WORK = 4e6;
constexpr double MIN_WORK_FACTOR = 5e4; /* times (runs * factors)^2, before convergence */
constexpr size_t CONVERGENCE_HIT_COUNT = 10;

/* Settings are rounded as coarsely as this relative loss in efficiency allows. */
constexpr double MAX_ROUNDING_LOSS = 4e-5;

typedef struct {
    Search search;
    const PointProblem *problem;
    FactorialEffort effort;
    PointChain *chains[CHAIN_COUNT];
    const PointChain *best;
    PointState *scorer;
    double planned_work, slice_work, work_limit; /* the last two are per chain */
    bool has_bound;
    CriterionBound bound;
    uint16_t *cells;
} PointSearch;

bool problem_needs_point_search(const FactorialProblem *problem)
{
    return problem->model->region || problem->block_sizes || problem->center_count ||
           problem->plot_count;
}

static void advance_chain(Search *search, size_t index)
{
    PointSearch *design = (PointSearch *)search;
    point_chain_advance(design->chains[index], design->work_limit);
}

/* Rounds the runs of a whole plot together, as they share the hard settings. */
static void round_points(const PointProblem *problem, double resolution, double *points)
{
    const size_t n = problem->factor_count;
    SCOPED_POOL(pool);
    double *rounded = COPY(pool, double, points, problem->run_count * n);
    for (size_t end = problem->run_count; end > 0;) {
        const size_t first = problem->problem->plot_count
                                 ? problem->group_starts[problem->groups[end - 1]]
                                 : end - 1;
        double *last = rounded + (end - 1) * n;
        bool is_feasible =
            problem->is_center[end - 1] ||
            space_round_point(problem->space, (const bool[MAX_FACTORS]){}, resolution, last);
        for (size_t r = first; is_feasible && r + 1 < end; r++) {
            double *point = rounded + r * n;
            for (size_t f = 0; f < n; f++)
                point[f] = problem->is_hard[f] ? last[f] : point[f];
            const bool *is_fixed = problem_get_fixed_factors(problem, r);
            is_feasible = space_round_point(problem->space, is_fixed, resolution, point) ||
                          (space_repair_point(problem->space, is_fixed, point) &&
                           space_round_point(problem->space, is_fixed, resolution, point));
        }
        if (is_feasible)
            memcpy(points + first * n, rounded + first * n, (end - first) * n * sizeof *points);
        end = first;
    }
}

static bool is_goal_met(const PointSearch *design, double utility)
{
    const double excess = problem_convert_utility(design->problem, utility) - design->effort.goal;
    return design->effort.has_goal && (design->problem->weights ? excess <= 0 : excess >= 0);
}

/* Leaves the best design, with rounded settings, in design->scorer. */
static void round_best_design(PointSearch *design)
{
    static constexpr double RESOLUTIONS[] = {1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 0};
    const PointProblem *problem = design->problem;
    PointState *scorer = design->scorer;
    const double utility = design->best->best_utility;
    for (size_t i = 0; i < COUNT_OF(RESOLUTIONS); i++) {
        memcpy(scorer->points, design->best->best_points,
               problem->run_count * problem->factor_count * sizeof(double));
        round_points(problem, RESOLUTIONS[i], scorer->points);
        state_refresh(scorer);
        if (!scorer->is_regularized &&
            utility - scorer->utility < MAX_ROUNDING_LOSS * (double)problem->parameter_count &&
            (is_goal_met(design, scorer->utility) || !is_goal_met(design, utility)))
            return;
    }
}

static FactorialBound assess_utility(PointSearch *design, double utility)
{
    const PointProblem *problem = design->problem;
    if (!design->has_bound)
        design->bound =
            compute_region_bound(problem->problem, design->best->best_points, problem->run_count);
    design->has_bound = true;
    return compare_with_bound(problem->problem, design->bound,
                              problem_convert_utility(problem, utility));
}

static bool has_converged(const PointSearch *design, double work)
{
    const PointProblem *problem = design->problem;
    const double tolerance = UTILITY_TOLERANCE * (double)problem->parameter_count;
    size_t hit_count = 0;
    double work_at_best = INFINITY;
    for (size_t c = 0; c < CHAIN_COUNT; c++)
        if (design->chains[c]->best_utility > design->best->best_utility - tolerance) {
            hit_count += design->chains[c]->hit_count;
            work_at_best = fmin(work_at_best, CHAIN_COUNT * design->chains[c]->work_at_best);
        }
    const double entry_count = (double)(problem->run_count * problem->factor_count);
    return hit_count >= CONVERGENCE_HIT_COUNT &&
           work >= fmax(4 * work_at_best, MIN_WORK_FACTOR * entry_count * entry_count);
}

static void fill_status(PointSearch *design, SearchStatus *status)
{
    const PointProblem *problem = design->problem;
    const PointChain *first = design->chains[0];
    const size_t n = problem->factor_count;
    const bool is_annealing = first->mover->temperature > 0;
    status->phase = is_annealing ? "annealing" : "polishing";
    status->temperature = is_annealing ? first->mover->temperature : NAN;
    status->best = problem_convert_utility(problem, design->best->best_utility);
    status->current = first->state->is_regularized
                          ? NAN
                          : problem_convert_utility(problem, first->state->utility);
    for (size_t i = 0; i < problem->run_count * n; i++)
        design->cells[i] =
            model_get_cell(problem->space->model, i % n, design->best->best_points[i]);
    status->design = (DesignCells){problem->run_count, n, design->cells};
}

static bool finish_round(Search *search, SearchStatus *status)
{
    PointSearch *design = (PointSearch *)search;
    double work = 0;
    bool has_finished_cycle = true;
    status->evaluations = 0;
    for (size_t c = 0; c < CHAIN_COUNT; c++) {
        const PointChain *chain = design->chains[c];
        work += chain->state->work;
        status->evaluations += chain->state->evaluations;
        has_finished_cycle &= chain->cycle_count > 0;
        if (chain->best_utility > design->best->best_utility)
            design->best = chain;
    }
    status->fraction = work / design->planned_work;
    fill_status(design, status);
    design->slice_work = fmin(design->slice_work * 1.2, MAX_SLICE_WORK);
    design->work_limit += design->slice_work;
    const double utility = design->best->best_utility;
    if (is_goal_met(design, utility))
        return false;
    if (!has_converged(design, work) && (work < design->planned_work || !has_finished_cycle))
        return true;
    if (!design->effort.run_until_timeout || !isfinite(utility))
        return false;
    status->is_proved_optimal = assess_utility(design, utility).proved;
    return !status->is_proved_optimal;
}

static const SearchMethod point_search_method = {advance_chain, finish_round, nullptr};

bool is_point_search(const Search *search)
{
    return search->method == &point_search_method;
}

/* A large problem gets more than DEFAULT_WORK, to allow each chain about 200 sweeps. */
static double plan_work(const PointProblem *problem)
{
    const double size = (double)problem->dimension;
    return fmin(fmax(400 * (double)problem->run_count * size * size, DEFAULT_WORK), MAX_WORK);
}

static bool check_run_count(const FactorialProblem *problem, Error *error)
{
    const size_t required_count = count_required_runs(problem->precision, problem->block_count);
    if (problem->center_count > problem->run_count)
        return FAIL(error, "center=%zu exceeds runs=%zu, which includes the centre points",
                    problem->center_count, problem->run_count);
    return problem->run_count >= required_count ||
           FAIL(error,
                "under a flat prior these %zu parameters need at least %zu %sruns, not %zu; add "
                "runs, drop terms, or use a proper prior such as `prior auto`",
                problem->model->parameter_count, required_count,
                problem->observed.count ? "more " : "", problem->run_count);
}

/* The columns that depend on hard factors alone are constant within each whole plot. */
static bool check_plot_count(const PointProblem *prepared, Error *error)
{
    const FactorialProblem *problem = prepared->problem;
    if (!problem->plot_count)
        return true;
    SCOPED_POOL(pool);
    size_t *indices = NEW(pool, size_t, prepared->parameter_count), count = 0;
    for (size_t j = 0; j < prepared->parameter_count; j++) {
        const ModelColumn *column = &prepared->columns->items[j];
        bool is_constant = true;
        for (size_t i = 0; i < column->order; i++)
            is_constant &= prepared->is_hard[column->factors[i]];
        if (is_constant)
            indices[count++] = j;
    }
    const size_t required_count = count_required_runs(
        matrix_select(pool, problem->precision, indices, count, indices, count), 0);
    return problem->plot_count >= required_count ||
           FAIL(
               error,
               "the mean and the terms of the hard factors have %zu parameters, which need at "
               "least %zu whole plots, not %zu, and one more to test them; add plots or drop terms",
               count, required_count, problem->plot_count);
}

/* Fails if random designs, and a descent from one, are all singular. */
static bool check_estimability(PointSearch *design, Error *error)
{
    constexpr double MAX_REPAIR_WORK = 2e8;
    PointChain *chain = design->chains[0];
    while (
        !isfinite(chain->best_utility) &&
        (!chain->cycle_count || (chain->cycle_count < 30 && chain->state->work < MAX_REPAIR_WORK)))
        point_chain_advance(chain, chain->state->work + INITIAL_SLICE_WORK);
    const FactorialProblem *problem = design->problem->problem;
    return isfinite(chain->best_utility) ||
           FAIL(error,
                "found no design of %zu runs%s that estimates every term within the ranges, steps "
                "and constraints; add runs, drop terms, or use a proper prior such as `prior auto`",
                problem->run_count,
                problem->center_count ? ", centre points included,"
                : problem->plot_count ? " in these whole plots"
                                      : "");
}

Search *point_search_new(Pool *pool, const FactorialProblem *problem, FactorialEffort effort,
                         Error *error)
{
    static const char *const names[] = {"D", "A", "I"};
    if (!problem->allow_replicates) {
        error_set(error, "replicates=no needs categorical factors, and neither hard= nor a list of "
                         "block sizes");
        return nullptr;
    }
    const PointProblem *prepared =
        check_run_count(problem, error) ? point_problem_new(pool, problem, error) : nullptr;
    if (!prepared || !check_plot_count(prepared, error))
        return nullptr;
    PointSearch *design = NEW(pool, PointSearch, 1);
    design->search.method = &point_search_method;
    design->search.chain_count = CHAIN_COUNT;
    design->search.status = (SearchStatus){.phase = "polishing",
                                           .criterion = names[problem->criterion],
                                           .temperature = NAN,
                                           .acceptance = NAN,
                                           .current = NAN,
                                           .best = NAN};
    design->problem = prepared;
    design->effort = effort;
    design->planned_work =
        plan_work(prepared) * (effort.work_fraction > 0 ? effort.work_fraction : 1);
    design->work_limit = design->slice_work = INITIAL_SLICE_WORK;
    design->scorer = point_state_new(pool, prepared);
    design->cells = NEW(pool, uint16_t, prepared->run_count * prepared->factor_count);
    for (size_t c = 0; c < CHAIN_COUNT; c++) {
        const gsl_rng *rng = random_new_stream(pool, effort.seed, effort.stage, c);
        if (!problem_draw_design(prepared, rng, design->scorer->points)) {
            error_set(error, "found no run that satisfies the steps, the constraints and the "
                             "forbidden combinations together; relax one of them");
            return nullptr;
        }
        for (size_t r = 0; r < effort.start.count; r++)
            model_decode_run(problem->model, model_get_run(problem->model, effort.start, r),
                             state_get_point(design->scorer, r));
        design->chains[c] = point_chain_new(pool, prepared, design->scorer->points, rng,
                                            design->planned_work / CHAIN_COUNT);
    }
    design->best = design->chains[0];
    return check_estimability(design, error) ? &design->search : nullptr;
}

static int compare_points(const void *left, const void *right, void *factor_count)
{
    const double *a = left, *b = right;
    for (size_t f = 0; f < *(const size_t *)factor_count; f++)
        if (a[f] != b[f])
            return a[f] < b[f] ? -1 : 1;
    return 0;
}

Runs point_search_get_runs(Pool *pool, Search *search)
{
    PointSearch *design = (PointSearch *)search;
    const PointProblem *problem = design->problem;
    const LinearModel *model = problem->space->model;
    round_best_design(design);
    size_t n = problem->factor_count;
    double *points = design->scorer->points;
    const size_t *starts = problem->group_starts;
    for (size_t g = 0; g < problem->group_count; g++)
        qsort_r(points + starts[g] * n, starts[g + 1] - starts[g], n * sizeof *points,
                compare_points, &n);
    uint8_t *runs = NEW(pool, uint8_t, problem->run_count * model->run_size);
    for (size_t r = 0; r < problem->run_count; r++)
        model_encode_point(model, points + r * n, runs + r * model->run_size);
    return (Runs){problem->run_count, runs};
}

FactorialSearchResult point_search_get_best(Pool *pool, Search *search)
{
    PointSearch *design = (PointSearch *)search;
    const Runs runs = point_search_get_runs(pool, search);
    return (FactorialSearchResult){runs, "annealed coordinate exchange",
                                   assess_utility(design, design->scorer->utility),
                                   design->best->cycle_count < 3 && !design->effort.has_goal &&
                                       !design->effort.run_until_timeout};
}
