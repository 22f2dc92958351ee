#include "factorial/continuous/group_moves.h"

#include "base/random.h"

#include <math.h>

constexpr double PROBE_FRACTION = 0.01; /* of a line's length */

GroupMover *group_mover_new(Pool *pool, RunMover *mover)
{
    const PointProblem *problem = mover->state->problem;
    const GroupMover group_mover = {mover, NEW(pool, size_t, problem->run_count),
                                    NEW(pool, double, problem->run_count * problem->factor_count)};
    return COPY(pool, GroupMover, &group_mover, 1);
}

/* Copies the hard settings of `source` to `point`, and moves its easy settings as far as
 * feasibility requires. */
static bool adopt_hard_settings(const PointProblem *problem, const gsl_rng *rng,
                                const double *source, size_t run, double *point)
{
    const PointSpace *space = problem->space;
    const bool *is_fixed = problem_get_fixed_factors(problem, run);
    for (size_t f = 0; f < problem->factor_count; f++)
        point[f] = problem->is_hard[f] ? source[f] : point[f];
    if ((space->coded.row_count || model_has_mixture(space->model)) &&
        !(space_repair_point(space, is_fixed, point) &&
          space_round_point(space, is_fixed, 0, point)))
        return false;
    return problem_is_point_allowed(problem, point) ||
           problem_draw_point(problem, rng, is_fixed, point);
}

/* As state_try_replacements, for giving `plot` the hard settings of `source`. */
static double try_hard_settings(GroupMover *group_mover, size_t plot, const double *source,
                                double min_gain)
{
    PointState *state = group_mover->mover->state;
    const PointProblem *problem = state->problem;
    const size_t n = problem->factor_count, first = problem->group_starts[plot];
    const size_t count = problem->group_starts[plot + 1] - first;
    memcpy(group_mover->points, state_get_point(state, first), count * n * sizeof(double));
    state->work += (double)(count * (30 + 20 * n * problem->space->coded.row_count));
    for (size_t i = 0; i < count; i++) {
        group_mover->runs[i] = first + i;
        if (!adopt_hard_settings(problem, group_mover->mover->rng, source, first + i,
                                 group_mover->points + i * n))
            return -INFINITY;
    }
    return state_try_replacements(state, group_mover->runs, group_mover->points, count, min_gain);
}

/* A line through the hard settings `origin` of `plot`. */
typedef struct {
    GroupMover *group_mover;
    size_t plot;
    double origin[MAX_FACTORS];
    Direction direction;
    Interval interval;
} PlotLine;

static double try_step(const PlotLine *line, double step, double min_gain)
{
    const PointProblem *problem = line->group_mover->mover->state->problem;
    const PointSpace *space = problem->space;
    const size_t factor = line->direction.factors[0];
    const double quantum = space->steps[factor];
    step = fmin(fmax(step, line->interval.low), line->interval.high);
    if (quantum > 0)
        step = quantum * trunc(step / quantum * (1 + 1e-10));
    double source[MAX_FACTORS];
    memcpy(source, line->origin, problem->factor_count * sizeof *source);
    space_move_point(space, source, &line->direction, step);
    const size_t partner = line->direction.factors[line->direction.count - 1];
    if (fabs(step) < 1e-9 || (problem->is_hard[partner] && space->steps[partner] > 0 &&
                              fabs(remainder(step, space->steps[partner])) > 1e-12))
        return -INFINITY;
    return try_hard_settings(line->group_mover, line->plot, source, min_gain);
}

/* Intersects the hard factors' bounds with the constraints that involve no easy factor. */
static Interval find_hard_interval(const PointProblem *problem, const PlotLine *line)
{
    const PointSpace *space = problem->space;
    Interval interval = {-INFINITY, INFINITY};
    for (size_t i = 0; i < line->direction.count; i++) {
        const size_t f = line->direction.factors[i];
        const double below = line->origin[f] - space->coded.low[f],
                     above = space->coded.high[f] - line->origin[f];
        if (problem->is_hard[f])
            interval = (Interval){fmax(interval.low, -(i ? above : below)),
                                  fmin(interval.high, i ? below : above)};
    }
    for (size_t row = 0; row < space->coded.row_count; row++) {
        const double *normal = space->coded.coefficients + row * problem->factor_count;
        bool has_easy_factor = false;
        for (size_t f = 0; f < problem->factor_count; f++)
            has_easy_factor |= normal[f] != 0 && !problem->is_hard[f];
        double slope = 0;
        for (size_t i = 0; i < line->direction.count; i++)
            slope += normal[line->direction.factors[i]] * line->direction.weights[i];
        if (has_easy_factor || fabs(slope) < 1e-12)
            continue;
        const double limit = fmax(space_compute_slack(space, row, line->origin), 0) / slope;
        interval = slope > 0 ? (Interval){interval.low, fmin(interval.high, limit)}
                             : (Interval){fmax(interval.low, limit), interval.high};
    }
    return interval;
}

/* Probes both sides of the origin, and moves to the vertex of the parabola or uphill. */
static void refine_on_line(const PlotLine *line, double probe, double min_gain)
{
    const double length = line->interval.high - line->interval.low;
    const double left = try_step(line, -probe, INFINITY), right = try_step(line, probe, INFINITY);
    const double curvature = left + right, uphill = right > left ? probe : -probe;
    if (isfinite(curvature) && curvature < 0 && line->interval.low <= -probe &&
        line->interval.high >= probe) {
        const double vertex = probe * (left - right) / (2 * curvature);
        if (try_step(line, vertex, min_gain) > min_gain)
            return;
    } else if (fmax(left, right) > 0 && try_step(line, copysign(length / 10, uphill),
                                                 fmax(left, right)) > fmax(left, right)) {
        return;
    }
    if (fmax(left, right) > min_gain)
        try_step(line, uphill, min_gain);
}

static void move_hard_coordinate(PlotLine *line, size_t factor)
{
    const RunMover *mover = line->group_mover->mover;
    const PointProblem *problem = mover->state->problem;
    if (!space_draw_direction(problem->space, mover->rng, (const bool[MAX_FACTORS]){}, factor,
                              &line->direction))
        return;
    const Interval interval = line->interval = find_hard_interval(problem, line);
    const double length = interval.high - interval.low;
    const double probe = fmax(PROBE_FRACTION * length, problem->space->steps[factor]);
    const double steps[] = {interval.low, interval.high, interval.low + length / 2,
                            (gsl_rng_uniform(mover->rng) - 0.5) * fmax(length / 2, 4 * probe)};
    if (mover->temperature > 0) {
        try_step(line, steps[random_draw_index(mover->rng, COUNT_OF(steps))],
                 mover_draw_min_gain(mover));
        return;
    }
    for (size_t i = 0; i + 1 < COUNT_OF(steps); i++)
        if (fabs(steps[i]) > length / 10 &&
            try_step(line, steps[i], mover->min_gain) > mover->min_gain)
            return;
    refine_on_line(line, probe, mover->min_gain);
}

/* Tries to move a whole plot along a face, which no axis or pair of components follows. */
static void move_along_face(PlotLine *line, size_t factor)
{
    const RunMover *mover = line->group_mover->mover;
    const PointProblem *problem = mover->state->problem;
    bool is_easy[MAX_FACTORS];
    for (size_t f = 0; f < problem->factor_count; f++)
        is_easy[f] = !problem->is_hard[f];
    if (!space_find_face_direction(problem->space, line->origin, is_easy, factor, &line->direction))
        return;
    line->interval = space_find_interval(problem->space, line->origin, &line->direction);
    if (mover->temperature > 0)
        try_step(line, random_draw_index(mover->rng, 2) ? line->interval.low : line->interval.high,
                 mover_draw_min_gain(mover));
    else
        refine_on_line(line, PROBE_FRACTION * (line->interval.high - line->interval.low),
                       mover->min_gain);
}

void mover_update_plot(GroupMover *group_mover, size_t plot)
{
    const RunMover *mover = group_mover->mover;
    const PointProblem *problem = mover->state->problem;
    const size_t last = problem->group_starts[plot + 1] - 1;
    const size_t point_size = problem->factor_count * sizeof(double);
    PlotLine line;
    line.group_mover = group_mover;
    line.plot = plot;
    for (size_t f = 0; f < problem->factor_count; f++) {
        if (!problem->is_hard[f])
            continue;
        memcpy(line.origin, state_get_point(mover->state, last), point_size);
        if (problem->space->kinds[f] == FACTOR_CATEGORICAL) {
            const size_t level_count = problem->space->model->levels[f];
            const size_t offset = 1 + random_draw_index(mover->rng, level_count - 1);
            line.origin[f] = (double)(((size_t)line.origin[f] + offset) % level_count);
            try_hard_settings(group_mover, plot, line.origin, mover_draw_min_gain(mover));
        } else if (!problem->is_center[last]) {
            move_hard_coordinate(&line, f);
            memcpy(line.origin, state_get_point(mover->state, last), point_size);
            move_along_face(&line, f);
        }
    }
}

void mover_swap_runs(GroupMover *group_mover, size_t run)
{
    const RunMover *mover = group_mover->mover;
    PointState *state = mover->state;
    const PointProblem *problem = state->problem;
    const size_t n = problem->factor_count;
    const size_t runs[] = {run, random_draw_index(mover->rng, problem->run_count)};
    if (problem->groups[run] == problem->groups[runs[1]] || problem->is_center[run] ||
        problem->is_center[runs[1]])
        return;
    for (size_t i = 0; i < 2; i++) {
        double *point = group_mover->points + i * n;
        memcpy(point, state_get_point(state, runs[1 - i]), n * sizeof *point);
        if (!adopt_hard_settings(problem, mover->rng, state_get_point(state, runs[i]), runs[i],
                                 point))
            return;
    }
    state_try_replacements(state, runs, group_mover->points, 2, mover_draw_min_gain(mover));
}
