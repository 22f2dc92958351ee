#include "gp/design/trial_visits.h"

#include "base/random.h"
#include "gp/design/target.h"
#include "gp/model/grid.h"

#include <math.h>

/* Work is counted in floating-point operations, with a fixed overhead per factorisation. */
constexpr double MAX_SEARCH_WORK = 6e8;
constexpr double FACTORIZATION_OVERHEAD = 8000;
constexpr double MAX_ENUMERATED_SCHEDULES = 6000;
constexpr size_t START_COUNT = 6;
constexpr size_t COARSE_POINT_COUNT = 30; /* a move tries about this many, and the nearby points */
constexpr double TIE_TOLERANCE = 1e-7;
constexpr double EXCESS_VARIANCE_PENALTY = 1e6;

ScheduleGroup trial_build_even_schedule(const TrialModel *model, size_t visit_count)
{
    const Times grid = model->prior.knots;
    const size_t last = grid_find_nearest(grid, model->over.items[model->over.count - 1].to);
    const size_t first = model->target != TARGET_VALUE
                             ? grid_find_nearest(grid, model->over.items[0].from)
                         : visit_count > 1 ? 0
                                           : last;
    ScheduleGroup schedule = {};
    if (first + visit_count > last + 1)
        return schedule;
    schedule.visit_count = visit_count;
    gp_build_equispaced_schedule((Times){last + 1 - first, grid.items + first}, visit_count,
                                 schedule.grid_indices);
    for (size_t j = 0; j < visit_count; j++)
        schedule.grid_indices[j] += (uint16_t)first;
    return schedule;
}

const GridConstraints *trial_compile_constraints(Pool *pool, const TrialModel *model,
                                                 Constraints constraints, Error *error)
{
    size_t count = constraints.require.count;
    TimeSpan *required =
        RESIZE(pool, TimeSpan, COPY(pool, TimeSpan, constraints.require.items, count),
               count + 2 * model->over.count);
    for (size_t i = 0; model->target != TARGET_SLOPE && i < 2 * model->over.count; i++) {
        const double time = i % 2 ? model->over.items[i / 2].to : model->over.items[i / 2].from;
        required[count++] = (TimeSpan){time, time};
    }
    constraints.require = (TimeSpans){count, required};
    return constraints_compile(pool, model->prior.knots, &constraints, error);
}

/* The terms of the area's error that do not depend on the schedule. */
typedef struct {
    const Matrix *covariances; /* of the area with the curve at each grid time */
    double variance;
} AreaMoments;

static AreaMoments compute_area_moments(Pool *pool, const TrialModel *model)
{
    const Times grid = model->prior.knots;
    const Matrix weights = matrix_wrap_array(
        target_build_vector(pool, grid, TARGET_AREA, model->over, nullptr), grid.count, 1);
    const Matrix *covariances = matrix_new_product(pool, "NN", model->prior.covariance, &weights);
    return (AreaMoments){covariances, matrix_compute_inner_product(covariances, &weights)};
}

static double compute_area_error(const TrialModel *model, AreaMoments moments,
                                 const ScheduleGroup *schedule, bool with_noise)
{
    SCOPED_POOL(scratch);
    const double *weights = target_build_vector(scratch, trial_get_times(scratch, model, schedule),
                                                TARGET_AREA, model->over, nullptr);
    double error = moments.variance;
    for (size_t i = 0; i < schedule->visit_count; i++) {
        const size_t t = schedule->grid_indices[i];
        error += weights[i] * (with_noise * weights[i] * model->prior.noise[t] -
                               2 * AT(moments.covariances, t, 0));
        for (size_t j = 0; j < schedule->visit_count; j++)
            error +=
                weights[i] * weights[j] * AT(model->prior.covariance, t, schedule->grid_indices[j]);
    }
    return fmax(error, 0) / moments.variance;
}

double trial_compute_area_error(const TrialModel *model, const ScheduleGroup *schedule,
                                bool with_noise)
{
    SCOPED_POOL(scratch);
    return compute_area_error(model, compute_area_moments(scratch, model), schedule, with_noise);
}

typedef struct {
    TrialModel model; /* without the pilot */
    ScheduleSpace space;
    AreaMoments area;
    double even_variance; /* INFINITY if even spacing is infeasible */
    double remaining_evaluations;
    Monitor *monitor;
    Error *error;
} VisitSearch;

typedef struct {
    ScheduleGroup schedule;
    double loss;
} ScoredSchedule;

static double compute_difference_variance(const VisitSearch *search, const ScheduleGroup *schedule)
{
    SCOPED_POOL(scratch);
    const TrialModel *model = &search->model;
    TrialInformation information;
    if (!schedules_is_feasible(&search->space, schedule) ||
        !trial_compute_information(scratch, model, schedule, nullptr, &information, search->error))
        return INFINITY;
    return trial_compute_unit_variance(model, &information);
}

/* Replaces *best and returns true if `schedule` is better. */
static bool try_schedule(VisitSearch *search, const ScheduleGroup *schedule, ScoredSchedule *best)
{
    double loss = compute_difference_variance(search, schedule);
    search->remaining_evaluations -= isfinite(loss);
    if (isfinite(loss) && search->model.target == TARGET_AREA)
        loss = compute_area_error(&search->model, search->area, schedule, true) +
               EXCESS_VARIANCE_PENALTY * fmax(loss / search->even_variance - 1 - TIE_TOLERANCE, 0);
    if (!(loss < best->loss * (1 - TIE_TOLERANCE)))
        return false;
    *best = (ScoredSchedule){*schedule, loss};
    return true;
}

/* Moves one visit at a time to its best grid point, until none improves. */
static void improve_schedule(VisitSearch *search, ScoredSchedule *current)
{
    const size_t point_count = search->model.prior.knots.count,
                 stride = point_count / COARSE_POINT_COUNT + 1;
    for (bool has_improved = true; has_improved;) {
        has_improved = false;
        for (size_t j = 0; j < current->schedule.visit_count; j++) {
            if (search->remaining_evaluations <= 0 || monitor_is_cancelled(search->monitor))
                return;
            const ScheduleGroup start = current->schedule;
            for (size_t t = 0; t < point_count; t++) {
                const bool is_near =
                    t + stride > start.grid_indices[j] && t < start.grid_indices[j] + stride;
                if ((t % stride && t + 1 < point_count && !is_near) || group_has_point(&start, t))
                    continue;
                ScheduleGroup moved = start;
                group_move_visit(&moved, j, t);
                has_improved |= try_schedule(search, &moved, current);
            }
        }
    }
}

static double estimate_evaluation_work(const TrialModel *model, size_t visit_count)
{
    double factorization_count = 2;
    for (size_t a = 0; a < model->arm_count; a++)
        if (model->missingness[a] && (!a || model->missingness[a] != model->missingness[a - 1]))
            factorization_count +=
                1 + (double)missingness_get_patterns(model->missingness[a], visit_count).count;
    return factorization_count * (pow((double)visit_count, 3) + FACTORIZATION_OVERHEAD);
}

bool trial_search_schedule(const TrialModel *model, const GridConstraints *rules,
                           size_t visit_count, Monitor *monitor, ScheduleGroup *best, Error *error)
{
    SCOPED_POOL(scratch);
    VisitSearch search = {*model, schedules_new(scratch, rules, visit_count),
                          .remaining_evaluations =
                              MAX_SEARCH_WORK / estimate_evaluation_work(model, visit_count),
                          .monitor = monitor, .error = error};
    search.model.pilot = nullptr;
    if (search.space.count == 0) {
        schedules_report_conflict(scratch, rules, visit_count, error);
        if (model->target != TARGET_SLOPE)
            error_add_prefix(error, "with the visits that the target requires");
        return false;
    }
    if (model->target == TARGET_AREA)
        search.area = compute_area_moments(scratch, model);
    ScheduleGroup schedule = trial_build_even_schedule(model, visit_count);
    ScoredSchedule found = {.loss = INFINITY};
    search.even_variance =
        schedule.visit_count ? compute_difference_variance(&search, &schedule) : INFINITY;
    if (isfinite(search.even_variance))
        try_schedule(&search, &schedule, &found);
    schedule.visit_count = visit_count;
    if (search.space.count <= fmin(MAX_ENUMERATED_SCHEDULES, search.remaining_evaluations)) {
        for (size_t rank = 0; rank < (size_t)search.space.count; rank++) {
            schedules_unrank(&search.space, (double)rank, schedule.grid_indices);
            try_schedule(&search, &schedule, &found);
        }
    } else {
        improve_schedule(&search, &found);
        const gsl_rng *rng = random_new_stream(scratch, 0, 0, visit_count);
        for (size_t start = 0; start < START_COUNT; start++) {
            ScoredSchedule current = {.loss = INFINITY};
            schedules_sample(&search.space, rng, schedule.grid_indices);
            current.schedule = schedule;
            try_schedule(&search, &schedule, &current);
            improve_schedule(&search, &current);
            try_schedule(&search, &current.schedule, &found);
        }
    }
    *best = found.schedule;
    return monitor_report_progress(monitor, "choosing visits", 0, error) && isfinite(found.loss);
}
