#include "gp/design/problem.h"

#include "base/random.h"
#include "base/text.h"

#include <math.h>

constexpr int MAX_REPAIR_ITERATIONS = 300;
/* with more groups, the expected-information approximation suffices */
constexpr int MAX_CORRECTED_GROUPS = 16;

constexpr double MAX_CORRECTION_COST = 1e6;

/* Finds the schedule of minimum total `point_cost` by dynamic programming. `min_cost` is visits x
 * points scratch. */
static void find_min_cost_schedule(const ScheduleSpace *schedules, const double *point_cost,
                                   double *min_cost, uint16_t *grid_indices)
{
    const size_t points = schedules->rules->grid.count, visits = schedules->visit_count;
    for (size_t j = visits; j--;)
        for (size_t t = 0; t < points; t++) {
            const uint16_t point = (uint16_t)t;
            const PointRange next = schedules_get_next_range(schedules, &point, 1);
            double remaining_cost = j + 1 < visits ? INFINITY : 0;
            for (size_t u = next.first; j + 1 < visits && u < next.end; u++)
                remaining_cost = min_cost[(j + 1) * points + u] < remaining_cost
                                     ? min_cost[(j + 1) * points + u]
                                     : remaining_cost;
            min_cost[j * points + t] =
                schedules_can_complete(schedules, j, t) ? point_cost[t] + remaining_cost : INFINITY;
        }
    for (size_t j = 0; j < visits; j++) {
        const PointRange range = schedules_get_next_range(schedules, grid_indices, j);
        grid_indices[j] = (uint16_t)range.first;
        for (size_t t = range.first; t < range.end; t++)
            if (min_cost[j * points + t] < min_cost[j * points + grid_indices[j]])
                grid_indices[j] = (uint16_t)t;
    }
}

static bool exceeds_capacity(const ScheduleGroup *group, const size_t *load, size_t capacity)
{
    for (size_t i = 0; i < group->visit_count; i++)
        if (load[group->grid_indices[i]] > capacity)
            return true;
    return false;
}

/* Repairs `batch` so that no grid point exceeds rules->capacity. Each iteration gives every group
 * at an overloaded point its minimum-cost schedule, then raises the penalty of points still
 * overloaded. On failure, *bottleneck_index is the point of highest penalty. */
static bool repair_capacity_violations(const GpProblem *problem, const gsl_rng *rng, Batch *batch,
                                       size_t *bottleneck_index)
{
    const size_t points = problem->rules->grid.count, capacity = problem->rules->capacity;
    SCOPED_POOL(pool);
    size_t *load = NEW(pool, size_t, points);
    double *congestion_penalty = NEW(pool, double, points), *point_cost = NEW(pool, double, points);
    double *min_cost = NEW(pool, double, problem->visit_count * points);
    for (size_t g = 0; g < batch->count; g++)
        group_update_load(&batch->groups[g], true, load);
    bool is_overloaded = true;
    *bottleneck_index = 0;
    for (size_t iteration = 0; is_overloaded && iteration < MAX_REPAIR_ITERATIONS; iteration++) {
        for (ScheduleGroup *group = batch->groups; group < batch->groups + batch->count; group++) {
            if (!exceeds_capacity(group, load, capacity))
                continue;
            group_update_load(group, false, load);
            for (size_t t = 0; t < points; t++)
                point_cost[t] =
                    (1 + congestion_penalty[t]) * (load[t] + group->size > capacity ? 4 : 1) +
                    gsl_rng_uniform(rng);
            find_min_cost_schedule(&problem->schedules[group->class_index], point_cost, min_cost,
                                   group->grid_indices);
            group_update_load(group, true, load);
        }
        is_overloaded = false;
        for (size_t t = 0; t < points; t++) {
            is_overloaded = is_overloaded || load[t] > capacity;
            congestion_penalty[t] += load[t] > capacity;
            *bottleneck_index = congestion_penalty[t] > congestion_penalty[*bottleneck_index]
                                    ? t
                                    : *bottleneck_index;
        }
    }
    return !is_overloaded;
}

static bool draw_schedules(const GpProblem *problem, const gsl_rng *rng, Batch *batch,
                           size_t *bottleneck_index)
{
    for (ScheduleGroup *group = batch->groups; group < batch->groups + batch->count; group++)
        schedules_sample(&problem->schedules[group->class_index], rng, group->grid_indices);
    return problem->rules->capacity == SIZE_MAX ||
           repair_capacity_violations(problem, rng, batch, bottleneck_index);
}

static bool draw_feasible_batch(const GpProblem *problem, const gsl_rng *rng, Batch *batch,
                                size_t *bottleneck_index)
{
    const size_t length = problem->row_length, grouped_count = problem->new_group_count;
    if (length == 1)
        return draw_schedules(problem, rng, batch, bottleneck_index);
    /* Merge each row into one group, so that it gets one schedule. */
    SCOPED_POOL(scratch);
    Batch rows = {0, NEW(scratch, ScheduleGroup, batch->count)};
    size_t *row_indices = NEW(scratch, size_t, batch->count);
    for (size_t g = 0; g < batch->count; g++) {
        if (g < grouped_count && g % length)
            rows.groups[rows.count - 1].size += batch->groups[g].size;
        else
            group_assign(&rows.groups[rows.count++], &batch->groups[g]);
        row_indices[g] = rows.count - 1;
    }
    const bool is_feasible = draw_schedules(problem, rng, &rows, bottleneck_index);
    for (size_t g = 0; g < batch->count; g++)
        group_copy_schedule(&batch->groups[g], &rows.groups[row_indices[g]]);
    return is_feasible;
}

void gp_problem_draw_batch(const GpProblem *problem, const gsl_rng *rng, Batch *batch)
{
    size_t bottleneck_index;
    batch_assign(batch, problem->start);
    if (!draw_feasible_batch(problem, rng, batch, &bottleneck_index))
        batch_assign(batch, problem->start);
}

static size_t count_allowed_points(const GridConstraints *rules, PointRange range)
{
    size_t count = 0;
    for (size_t t = range.first; t < range.end; t++)
        count += rules->allowed[t];
    return count;
}

/* Fails if a counting argument proves rules->capacity infeasible. */
static bool check_capacity(Pool *pool, const GpProblem *problem, Error *error)
{
    const GridConstraints *rules = problem->rules;
    const size_t capacity = rules->capacity, subjects = problem->scorer->new_count;
    if (capacity == SIZE_MAX)
        return true;
    const size_t allowed_count = count_allowed_points(rules, (PointRange){0, rules->grid.count});
    if (batch_count_visits(problem->start) > allowed_count * capacity)
        return FAIL(error, "capacity=%zu at %zu times leaves room for %zu visits, not %zu",
                    capacity, allowed_count, allowed_count * capacity,
                    batch_count_visits(problem->start));
    const size_t schedule_count = problem->new_group_count / problem->row_length;
    if (subjects > schedule_count * capacity)
        return FAIL(error,
                    "capacity=%zu conflicts with schedules=%zu: together they allow %zu "
                    "new subjects, not %zu",
                    capacity, schedule_count, schedule_count * capacity, subjects);
    for (const PointRange *window = rules->windows; window < rules->windows + rules->window_count;
         window++)
        if (subjects > count_allowed_points(rules, *window) * capacity)
            return FAIL(error,
                        "capacity=%zu conflicts with the visit that all %zu subjects must "
                        "make at %s",
                        capacity, subjects,
                        span_format(pool, (TimeSpan){rules->grid.items[window->first],
                                                     rules->grid.items[window->end - 1]}));
    return true;
}

static void allocate_start_batch(Pool *pool, GpProblem *problem)
{
    const DesignPosterior *posterior = problem->scorer->posterior;
    const size_t subjects = problem->scorer->new_count, arms = posterior->arm_count,
                 *sizes = problem->scorer->allocation.sizes;
    const size_t max_schedules = problem->rules->constraints.max_schedules;
    problem->is_grouped = max_schedules && max_schedules < subjects;
    problem->row_length =
        problem->is_grouped && !problem->rules->is_schedule_limit_per_arm ? arms : 1;
    const size_t limit = problem->is_grouped ? max_schedules : subjects;
    ScheduleGroup *groups = NEW(pool, ScheduleGroup, (problem->is_grouped ? limit * arms : subjects) + posterior->class_count - arms);
    size_t count = 0;
    for (size_t arm = 0, dealt_count = 0; arm < arms; arm++) {
        if (problem->row_length > 1) {
            for (size_t row = 0; row < limit; row++, count++)
                groups[row * arms + arm].class_index = arm;
            for (size_t i = 0; i < sizes[arm]; i++)
                groups[dealt_count++ % limit * arms + arm].size++;
            continue;
        }
        const size_t arm_groups = MIN(limit, sizes[arm]);
        for (size_t g = 0; g < arm_groups; g++)
            groups[count++] = (ScheduleGroup){arm, .size = sizes[arm] / arm_groups +
                                                           (g < sizes[arm] % arm_groups)};
    }
    problem->new_group_count = count;
    for (size_t class_index = arms; class_index < posterior->class_count; class_index++)
        groups[count++] = (ScheduleGroup){class_index, .size = 1};
    for (size_t g = 0; g < count; g++)
        groups[g].visit_count = problem->schedules[groups[g].class_index].visit_count;
    problem->start = (Batch){count, groups};
}

const GpProblem *gp_problem_new(Pool *pool, const Scorer *scorer, GpCriterion criterion,
                                const GridConstraints *rules, size_t visits, Error *error)
{
    const DesignPosterior *posterior = scorer->posterior;
    if (!scorer_check_criterion(scorer, criterion, error))
        return nullptr;
    ScheduleSpace *schedules = NEW(pool, ScheduleSpace, posterior->class_count);
    schedules[SUBJECT_CLASS_NEW] = schedules_new(pool, rules, visits);
    if (scorer->new_count && schedules[SUBJECT_CLASS_NEW].count == 0) {
        schedules_report_conflict(pool, rules, visits, error);
        return nullptr;
    }
    for (size_t arm = 1; arm < posterior->arm_count; arm++)
        schedules[arm] = schedules[SUBJECT_CLASS_NEW];
    for (size_t class_index = posterior->arm_count; class_index < posterior->class_count;
         class_index++) {
        schedules[class_index] = schedules_restrict_after(&schedules[SUBJECT_CLASS_NEW],
                                                          posterior->last_visit_times[class_index]);
        if (!schedules[class_index].visit_count) {
            error_set(error,
                      "an enrolled subject last seen at %.6g cannot meet the required visits "
                      "and windows that remain with %zu visit%s",
                      posterior->last_visit_times[class_index], visits, get_plural_suffix(visits));
            return nullptr;
        }
    }
    GpProblem *problem = NEW(pool, GpProblem, 1);
    *problem = (GpProblem){scorer,
                           criterion,
                           rules,
                           visits,
                           .schedules = schedules,
                           .is_allocation_free =
                               scorer->allocation.is_free && criterion_is_about_means(criterion)};
    allocate_start_batch(pool, problem);
    if (!check_capacity(pool, problem, error))
        return nullptr;
    size_t bottleneck_index;
    if (draw_feasible_batch(problem, random_new_stream(pool, 0, 0, 0), &problem->start,
                            &bottleneck_index))
        return problem;
    error_set(error,
              "found no batch that meets capacity=%zu together with the other constraints: "
              "too many subjects need a visit near %s",
              rules->capacity,
              span_format(pool, (TimeSpan){rules->grid.items[bottleneck_index],
                                           rules->grid.items[bottleneck_index]}));
    return nullptr;
}

CostModel gp_problem_estimate_costs(const GpProblem *problem)
{
    const DesignPosterior *posterior = problem->scorer->posterior;
    const bool uses_trace = criterion_is_variance(problem->criterion);
    const double t = (double)posterior->grid.count,
                 r = (double)posterior->components[0].shared_covariance->size1;
    const double k = (double)problem->visit_count, components = (double)posterior->component_count;
    const double channels = components * (problem->criterion == CRITERION_KL ? CHANNEL_COUNT : 1);
    const double terms = channels * (problem->is_grouped ? 2 : 1);
    const double score_patterns =
        (double)missingness_get_patterns(posterior->missingness, problem->visit_count).count;
    const double products =
        (uses_trace ? 1 : 0) + (posterior->class_count > posterior->arm_count ? 1 : 0);
    CostModel costs = {
        .update_ns =
            channels * (700 + score_patterns * (100 + 3 * k * k * k) + (0.5 + 0.06 * k) * r * r),
        .objective_ns =
            channels * (300 + 0.05 * products * t * r * (r + t) + (uses_trace ? 3 : 1) * t * t),
        .score_ns = terms * score_patterns * (60 + 15 * k + (uses_trace ? 1 : 0.3) * k * k * k),
        .leaf_ns = 3 + (uses_trace ? 0 : 6) + terms * (0.5 + k * k * (k + 8) / t),
    };
    const double scan_patterns =
        (double)missingness_get_patterns(posterior->missingness, problem->visit_count - 1).count;
    const double growth = 25 * k + (uses_trace ? 0.12 : 0.05) * (k * k + 8) * t;
    costs.scan_ns =
        100 + 8 * t + terms * scan_patterns * (growth + (posterior->missingness ? 2 * k * t : 0));
    const double groups = (double)problem->start.count;
    const double correction = groups * (2 * costs.update_ns + costs.score_ns);
    costs.corrects_dropout = posterior->missingness && groups <= MAX_CORRECTED_GROUPS &&
                             correction <= MAX_CORRECTION_COST;
    costs.select_group_ns =
        costs.objective_ns + 2 * costs.update_ns + (costs.corrects_dropout ? correction : 0);
    costs.joint_move_ns = (0.5 + 2 * (double)MAX(problem->row_length, 2)) * costs.update_ns +
                          (costs.corrects_dropout ? correction : 0);
    return costs;
}
