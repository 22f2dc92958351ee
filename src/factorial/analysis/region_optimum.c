#include "factorial/analysis/region_optimum.h"

#include "factorial/analysis/barrier.h"
#include "factorial/analysis/polynomial.h"

#include <gsl/gsl_randist.h>
#include <gsl/gsl_sort_double.h>
#include <math.h>

constexpr size_t SAMPLE_COUNT = 1000;
constexpr size_t START_COUNT = 48;
constexpr size_t MIN_DRAWS = 40;
constexpr size_t MAX_DRAWS = 1000;
constexpr double DRAW_WORK = 4e5; /* draws times the operations of one Newton step */
constexpr size_t ROUNDING_TRIALS = 2000;
constexpr double FINAL_BARRIER = 1e-10;
constexpr double DRAW_BARRIER = 1e-5;

typedef struct {
    OptimumRequest request;
    const LinearModel *model;
    const PointSpace *space;
    BarrierSolver *solver;
    double barrier; /* the final weight */
} Optimiser;

double compute_overall_desirability(const Surface *surfaces, size_t count, const double *values)
{
    double sum = 0, total_weight = 0;
    for (size_t k = 0; k < count; k++) {
        const Goal goal = surfaces[k].goal;
        const double value = surfaces[k].is_logarithmic ? exp(values[k]) : values[k];
        sum += goal.weight * log(goal_compute_desirability(goal, value));
        total_weight += goal.weight;
    }
    return exp(sum / total_weight);
}

static bool is_allowed(const FactorialProblem *problem, const double *point)
{
    uint8_t run[MAX_RUN_SIZE] = {};
    for (size_t f = 0; f < problem->model->factor_count; f++)
        if (model_get_factor_kind(problem->model, f) == FACTOR_CATEGORICAL)
            run[f] = (uint8_t)point[f];
    return factorial_is_run_allowed(problem, run);
}

static double score_point(const Optimiser *optimiser, const double *point)
{
    barrier_set_levels(optimiser->solver, point);
    return barrier_compute_objective(optimiser->solver, point, optimiser->barrier);
}

static double compute_value(const Optimiser *optimiser, const double *point)
{
    const OptimumRequest *request = &optimiser->request;
    double values[MAX_SURFACES];
    barrier_set_levels(optimiser->solver, point);
    barrier_compute_responses(optimiser->solver, point, values);
    return request->surfaces->goal.kind == GOAL_NONE
               ? values[0]
               : compute_overall_desirability(request->surfaces, request->surface_count, values);
}

/* One sweep over the categorical factors. Returns whether a level changed. */
static bool improve_levels(const Optimiser *optimiser, double *point, double *score)
{
    const LinearModel *model = optimiser->model;
    bool has_changed = false;
    for (size_t f = 0; f < model->factor_count; f++)
        for (size_t l = 0;
             model_get_factor_kind(model, f) == FACTOR_CATEGORICAL && l < model->levels[f]; l++) {
            const double previous = point[f];
            point[f] = (double)l;
            const double trial =
                point[f] != previous && is_allowed(optimiser->request.problem, point)
                    ? score_point(optimiser, point)
                    : -INFINITY;
            if (trial > *score + 1e-12 * fabs(*score)) {
                *score = trial;
                has_changed = true;
            } else {
                point[f] = previous;
            }
        }
    return has_changed;
}

/* Moves the interior `point` to a local optimum, and returns its score. */
static double climb_from_point(const Optimiser *optimiser, double *point)
{
    constexpr int MAX_SWEEPS = 20;
    double score = NAN;
    for (int sweep = 0; sweep < MAX_SWEEPS; sweep++) {
        barrier_set_levels(optimiser->solver, point);
        barrier_maximise(optimiser->solver, point, optimiser->barrier);
        score = score_point(optimiser, point);
        if (!improve_levels(optimiser, point, &score))
            break;
    }
    return score;
}

Matrix *sample_allowed_points(Pool *pool, const FactorialProblem *problem, size_t count,
                              const gsl_rng *rng)
{
    constexpr size_t MAX_TRIALS_PER_POINT = 100;
    constexpr size_t SWEEP_COUNT = 2;
    const LinearModel *model = problem->model;
    const PointSpace *space = point_space_new(pool, model);
    const bool is_fixed[MAX_FACTORS] = {};
    double *point = COPY(pool, double, space->interior, model->factor_count);
    Matrix *points = matrix_new(pool, count, model->factor_count);
    points->size1 = 0;
    for (size_t trial = 0; trial < MAX_TRIALS_PER_POINT * count && points->size1 < count; trial++) {
        space_randomize_point(space, rng, is_fixed, SWEEP_COUNT, point);
        if (is_allowed(problem, point))
            memcpy(&AT(points, points->size1++, 0), point, model->factor_count * sizeof *point);
    }
    return points;
}

/* Removes the barrier's offset from the bounds, unless that leaves the region or violates a goal.
 */
static void snap_to_bounds(const Optimiser *optimiser, double *point)
{
    constexpr double BOUND_TOLERANCE = 1e-6;
    const LinearModel *model = optimiser->model;
    const CodedRegion *region = &optimiser->space->coded;
    double snapped[MAX_FACTORS] = {}, excess = 0, max_slack = -1;
    size_t filler = 0; /* the component that restores the sum */
    for (size_t f = 0; f < model->factor_count; f++) {
        const double below = point[f] - region->low[f], above = region->high[f] - point[f];
        snapped[f] = below < BOUND_TOLERANCE   ? region->low[f]
                     : above < BOUND_TOLERANCE ? region->high[f]
                                               : point[f];
        if (model_get_factor_kind(model, f) != FACTOR_COMPONENT)
            continue;
        excess += snapped[f] - point[f];
        filler = fmin(below, above) > max_slack ? f : filler;
        max_slack = fmax(max_slack, fmin(below, above));
    }
    snapped[filler] -= excess;
    if (region_contains_point(model, snapped, FEASIBILITY_TOLERANCE) &&
        (compute_value(optimiser, snapped) != 0 || compute_value(optimiser, point) == 0))
        memcpy(point, snapped, model->factor_count * sizeof *point);
}

/* Moves `point` to the best of random feasible neighbours on the steps. Returns false if none is
 * found. */
static bool apply_steps(const Optimiser *optimiser, double *point)
{
    const PointSpace *space = optimiser->space;
    const size_t size = space->factor_count * sizeof *point;
    const bool is_fixed[MAX_FACTORS] = {};
    double trial[MAX_FACTORS], best_score = -INFINITY;
    bool has_steps = false;
    for (size_t f = 0; f < space->factor_count; f++)
        has_steps |= space->steps[f] > 0;
    for (size_t i = 0; has_steps && i < ROUNDING_TRIALS; i++) {
        memcpy(trial, point, size);
        for (size_t move = 0; move < i % 4; move++) {
            const size_t f = random_draw_index(optimiser->request.rng, space->factor_count);
            Direction direction;
            if (space->steps[f] > 0 &&
                space_draw_direction(space, optimiser->request.rng, is_fixed, f, &direction)) {
                const Interval limits = space_find_interval(space, trial, &direction);
                const double step =
                    space->steps[f] * gsl_ran_flat(optimiser->request.rng, -1.5, 1.5);
                space_move_point(space, trial, &direction,
                                 fmin(fmax(step, limits.low), limits.high));
            }
        }
        if (!space_round_point(space, is_fixed, 0, trial))
            continue;
        const double score = score_point(optimiser, trial);
        if (score > best_score) {
            best_score = score;
            memcpy(point, trial, size);
        }
    }
    return !has_steps || best_score > -INFINITY;
}

/* Draws the effects from each posterior: normal, or Student's t if the noise is estimated. */
static void draw_effects(Pool *pool, const Optimiser *optimiser)
{
    const OptimumRequest *request = &optimiser->request;
    for (size_t k = 0; k < request->surface_count; k++) {
        const EffectPosterior *posterior = request->surfaces[k].posterior;
        const NoiseEstimate noise = posterior->noise;
        const double scale =
            sqrt(noise.variance *
                 (isfinite(noise.df) ? noise.df / gsl_ran_chisq(request->rng, noise.df) : 1));
        double *effects =
            semidefinite_draw_normal(pool, &posterior->cholesky, request->rng, 1)->data;
        for (size_t p = 0; p < posterior->model->parameter_count; p++)
            effects[p] = posterior->mean[p] + scale * effects[p];
        barrier_set_effects(optimiser->solver, k, effects);
    }
}

/* Each draw is optimised from the best of `starts`, and from one other in turn. */
static bool optimise_draws(Pool *pool, Optimiser *optimiser, const Matrix *starts, Monitor *monitor,
                           RegionOptimum *optimum, Error *error)
{
    const size_t width = optimiser->model->factor_count;
    double work = (double)(width * width);
    for (size_t k = 0; k < optimiser->request.surface_count; k++)
        work += 4.0 * (double)optimiser->request.surfaces[k].posterior->model->parameter_count;
    const size_t count = MIN(MAX((size_t)(DRAW_WORK / work), MIN_DRAWS), MAX_DRAWS);
    Matrix *points = matrix_new(pool, count, width);
    double *values = NEW(pool, double, count);
    optimiser->barrier = DRAW_BARRIER;
    for (size_t d = 0; d < count; d++) {
        if (!monitor_report_progress(monitor, "optimising", (double)d / (double)count, error))
            return false;
        SCOPED_POOL(scratch);
        draw_effects(scratch, optimiser);
        double *point = &AT(points, d, 0), other[MAX_FACTORS], best_score = -INFINITY;
        memcpy(point, starts->data, width * sizeof *point);
        for (size_t i = 0; i < starts->size1; i++) {
            const double score = score_point(optimiser, &AT(starts, i, 0));
            if (score > best_score) {
                best_score = score;
                memcpy(point, &AT(starts, i, 0), width * sizeof *point);
            }
        }
        /* NOLINTNEXTLINE(*.DivideZero): there is at least one start */
        memcpy(other, &AT(starts, d % starts->size1, 0), width * sizeof *other);
        if (climb_from_point(optimiser, other) > climb_from_point(optimiser, point))
            memcpy(point, other, width * sizeof *point);
        values[d] = compute_value(optimiser, point);
    }
    optimum->draw_count = count;
    optimum->draw_points = points;
    optimum->draw_values = values;
    return true;
}

bool find_region_optimum(Pool *pool, OptimumRequest request, Monitor *monitor,
                         RegionOptimum *optimum, Error *error)
{
    SCOPED_POOL(scratch);
    const LinearModel *model = request.problem->model;
    const size_t width = model->factor_count;
    const PointSpace *space = point_space_new(scratch, model);
    Optimiser optimiser = {request, model, space,
                           barrier_new(scratch, space, request.surfaces, request.surface_count),
                           FINAL_BARRIER};
    const Matrix *sample =
        sample_allowed_points(scratch, request.problem, SAMPLE_COUNT, request.rng);
    if (!sample->size1)
        return FAIL(error, "no combination was found that is not forbidden");
    barrier_set_scales(optimiser.solver, sample);
    double *losses = NEW(scratch, double, sample->size1);
    size_t *order = NEW(scratch, size_t, sample->size1);
    for (size_t i = 0; i < sample->size1; i++)
        losses[i] = -score_point(&optimiser, &AT(sample, i, 0));
    gsl_sort_index(order, losses, 1, sample->size1);

    /* Even rows of `starts` become local optima; odd rows stay spread over the region. */
    Matrix *starts = matrix_new(scratch, 2 * START_COUNT, width);
    double *best = COPY(pool, double, sample->data, width), best_score = -INFINITY;
    for (size_t i = 0; i < START_COUNT; i++) {
        if (!monitor_report_progress(monitor, "optimising", 0, error))
            return false;
        const size_t spread = i * sample->size1 / START_COUNT;
        double *point = &AT(starts, 2 * i, 0);
        memcpy(point + width, &AT(sample, spread, 0), width * sizeof *point);
        memcpy(point, &AT(sample, i % 2 ? spread : order[i / 2 % sample->size1], 0),
               width * sizeof *point);
        const double score = climb_from_point(&optimiser, point);
        if (score > best_score) {
            best_score = score;
            memcpy(best, point, width * sizeof *best);
        }
    }
    if (model->region)
        snap_to_bounds(&optimiser, best);
    *optimum = (RegionOptimum){.point = best, .ignores_steps = !apply_steps(&optimiser, best)};
    optimum->value = compute_value(&optimiser, best);
    return !request.needs_draws ||
           optimise_draws(pool, &optimiser, starts, monitor, optimum, error);
}

void maximise_by_random_search(const FactorialProblem *problem, PointScore *score,
                               const void *context, const gsl_rng *rng, double *point)
{
    constexpr size_t TRIAL_COUNT = 500; /* of each phase */
    SCOPED_POOL(pool);
    const PointSpace *space = point_space_new(pool, problem->model);
    const Matrix *sample = sample_allowed_points(pool, problem, TRIAL_COUNT, rng);
    const size_t size = space->factor_count * sizeof *point;
    const bool is_fixed[MAX_FACTORS] = {};
    double best_score = score(context, point), trial[MAX_FACTORS];
    for (size_t i = 0; sample->size1 && i < 2 * TRIAL_COUNT; i++) {
        memcpy(trial, &AT(sample, i % sample->size1, 0), size);
        if (i >=
            TRIAL_COUNT) { /* the region is convex, so a move towards a sample point is feasible */
            const double share = pow(0.01, (double)(i - TRIAL_COUNT) / TRIAL_COUNT);
            for (size_t f = 0; f < space->factor_count; f++)
                trial[f] = space->kinds[f] == FACTOR_CATEGORICAL
                               ? point[f]
                               : point[f] + share * (trial[f] - point[f]);
        }
        const double trial_score =
            space_round_point(space, is_fixed, 0, trial) ? score(context, trial) : -INFINITY;
        if (trial_score > best_score) {
            best_score = trial_score;
            memcpy(point, trial, size);
        }
    }
}
