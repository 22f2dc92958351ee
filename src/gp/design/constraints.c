#include "gp/design/constraints.h"

#include "base/text.h"
#include "gp/model/grid.h"

#include <math.h>
#include <string.h>

bool has_constraints(const Constraints *constraints)
{
    return constraints->require.count || constraints->forbid.count || constraints->windows.count ||
           constraints->min_gap > 0 || constraints->capacity || constraints->max_schedules;
}

/* Returns the range for the visit after one at `time`: at least min_gap later, and skipping no
 * window. */
static PointRange get_successor_range(const GridConstraints *rules, double time)
{
    const Times grid = rules->grid;
    const double tolerance = grid_get_tolerance(grid);
    const size_t first_later = times_find_lower_bound(grid, nextafter(time + tolerance, INFINITY));
    const size_t first_after_gap =
        times_find_lower_bound(grid, time + rules->constraints.min_gap - tolerance);
    PointRange range = {first_after_gap > first_later ? first_after_gap : first_later,
                        grid.count + 1};
    for (size_t w = 0; w < rules->window_count; w++)
        if (rules->windows[w].first >= first_later && rules->windows[w].end < range.end)
            range.end = rules->windows[w].end;
    return range;
}

bool constraints_allow_visit_after(const GridConstraints *rules, double time)
{
    const PointRange range = get_successor_range(rules, time);
    for (size_t t = range.first; t < range.end && t < rules->grid.count; t++)
        if (rules->allowed[t])
            return true;
    return false;
}

static bool add_window(Pool *pool, GridConstraints *rules, PointRange range, const char *name,
                       TimeSpan span, Error *error)
{
    if (range.first == range.end)
        return FAIL(error, "%s=%s %s; `grid` shows and sets the grid", name,
                    span_format(pool, span),
                    span.from == span.to ? "is not a grid time" : "holds no grid time");
    if (!memchr(rules->allowed + range.first, true, range.end - range.first))
        return FAIL(error, "%s=%s conflicts with forbid, which leaves no time for it", name,
                    span_format(pool, span));
    PointRange *windows = RESIZE(pool, PointRange, (void *)rules->windows, rules->window_count + 1);
    windows[rules->window_count++] = range;
    rules->windows = windows;
    return true;
}

static bool add_windows(Pool *pool, GridConstraints *rules, Error *error)
{
    const Constraints *constraints = &rules->constraints;
    for (size_t s = 0; s < constraints->require.count; s++) {
        const TimeSpan span = constraints->require.items[s];
        const PointRange range = span_to_point_range(rules->grid, span);
        for (size_t t = range.first; t == range.first || t < range.end; t++)
            if (!add_window(pool, rules, (PointRange){t, t + (t < range.end)}, "require", span,
                            error))
                return false;
    }
    for (size_t s = 0; s < constraints->windows.count; s++)
        if (!add_window(pool, rules,
                        span_to_point_range(rules->grid, constraints->windows.items[s]), "windows",
                        constraints->windows.items[s], error))
            return false;
    return true;
}

const GridConstraints *constraints_compile(Pool *pool, Times grid, const Constraints *constraints,
                                           Error *error)
{
    bool *allowed = NEW(pool, bool, grid.count);
    memset(allowed, true, grid.count);
    for (size_t s = 0; s < constraints->forbid.count; s++) {
        const PointRange range = span_to_point_range(grid, constraints->forbid.items[s]);
        memset(allowed + range.first, false, range.end - range.first);
    }
    PointRange *next = NEW(pool, PointRange, grid.count);
    GridConstraints *rules = NEW(pool, GridConstraints, 1);
    *rules =
        (GridConstraints){*constraints, grid, allowed, next,
                          .capacity = constraints->capacity ? constraints->capacity : SIZE_MAX};
    if (!add_windows(pool, rules, error))
        return nullptr;
    for (size_t t = 0; t < grid.count; t++)
        next[t] = get_successor_range(rules, grid.items[t]);
    return rules;
}

static double sum_range(const double *counts, PointRange range, size_t points)
{
    double sum = 0;
    for (size_t t = range.first; t < range.end && t < points; t++)
        sum += counts[t];
    return sum;
}

ScheduleSpace schedules_new(Pool *pool, const GridConstraints *rules, size_t visits)
{
    const size_t points = rules->grid.count;
    double *counts = NEW(pool, double, visits * points);
    for (size_t t = 0; t < points; t++)
        counts[t] = rules->allowed[t] && rules->next[t].end > points;
    for (size_t j = 1; j < visits; j++)
        for (size_t t = 0; t < points; t++)
            if (rules->allowed[t])
                counts[j * points + t] =
                    sum_range(counts + (j - 1) * points, rules->next[t], points);
    const PointRange first = get_successor_range(rules, -INFINITY);
    return (ScheduleSpace){rules, visits, first, counts,
                           sum_range(counts + (visits - 1) * points, first, points)};
}

ScheduleSpace schedules_restrict_after(const ScheduleSpace *unrestricted, double time)
{
    const size_t points = unrestricted->rules->grid.count;
    ScheduleSpace restricted = {unrestricted->rules, unrestricted->visit_count,
                                get_successor_range(unrestricted->rules, time),
                                unrestricted->completion_counts, 0};
    for (; restricted.visit_count; restricted.visit_count--) {
        restricted.count =
            sum_range(restricted.completion_counts + (restricted.visit_count - 1) * points,
                      restricted.first, points);
        if (restricted.count > 0)
            break;
    }
    return restricted;
}

void schedules_report_conflict(Pool *pool, const GridConstraints *rules, size_t visits,
                               Error *error)
{
    /* Deletion filter: remove each constraint in turn, and restore it only if the others become
     * feasible. */
    Constraints needed = rules->constraints;
    TimeSpans *const lists[] = {&needed.forbid, &needed.windows, &needed.require};
    static const char *const names[] = {"forbid", "windows", "require", "gap"};
    StringBuffer conflict = {.pool = pool};
    for (size_t c = 0; c < COUNT_OF(names); c++) {
        const Constraints saved = needed;
        if (c < 3)
            lists[c]->count = 0;
        else
            needed.min_gap = 0;
        const GridConstraints *relaxed = constraints_compile(pool, rules->grid, &needed, error);
        if (!relaxed || schedules_new(pool, relaxed, visits).count == 0)
            continue;
        needed = saved;
        buffer_append_format(&conflict, "%s%s=", conflict.length ? " together with " : "",
                             names[c]);
        for (size_t s = 0; c < 3 && s < lists[c]->count; s++)
            buffer_append_format(&conflict, "%s%s", s ? "," : "",
                                 span_format(pool, lists[c]->items[s]));
        if (c == 3)
            buffer_append_format(&conflict, "%s", format_number_exact(needed.min_gap).text);
    }
    if (conflict.length)
        error_set(error, "no schedule of %zu visit%s meets %s", visits, get_plural_suffix(visits),
                  conflict.bytes);
    else
        error_set(error, "visits=%zu is more than the %zu grid time%s; `grid` sets finer ones",
                  visits, rules->grid.count, get_plural_suffix(rules->grid.count));
}

/* True if `to` is a valid successor in `range`; `to` == `points` denotes the end of the
 * schedule. */
static bool is_valid_transition(PointRange range, size_t to, size_t points)
{
    return to < range.end && (to >= range.first || to == points);
}

bool schedules_is_feasible(const ScheduleSpace *schedules, const ScheduleGroup *group)
{
    const GridConstraints *rules = schedules->rules;
    const size_t points = rules->grid.count;
    PointRange range = schedules->first;
    for (size_t i = 0; i < group->visit_count; i++) {
        const size_t point = group->grid_indices[i];
        if (point >= points || !rules->allowed[point] || !is_valid_transition(range, point, points))
            return false;
        range = rules->next[point];
    }
    return is_valid_transition(range, points, points);
}

void schedules_mark_feasible_points(const ScheduleSpace *schedules, const ScheduleGroup *group,
                                    size_t visit, bool *allowed)
{
    const GridConstraints *rules = schedules->rules;
    const size_t points = rules->grid.count;
    memset(allowed, false, points);
    const PointRange previous_range =
        visit ? rules->next[group->grid_indices[visit - 1]] : schedules->first;
    /* A visit that satisfies a window must stay between its neighbours. */
    const bool is_pinned = !is_valid_transition(
        previous_range, visit + 1 < group->visit_count ? group->grid_indices[visit + 1] : points,
        points);
    PointRange range = schedules->first;
    for (size_t i = 0; i <= group->visit_count; i++) {
        if (i == visit)
            continue;
        const size_t next_point = i < group->visit_count ? group->grid_indices[i] : points;
        if (!is_pinned || i == visit + 1)
            for (size_t t = range.first; t < next_point && t < range.end; t++)
                allowed[t] =
                    rules->allowed[t] && is_valid_transition(rules->next[t], next_point, points);
        if (next_point < points)
            range = rules->next[next_point];
    }
}

/* Returns the grid index of visit j in the schedule of *rank among those with prefix grid_indices[0
 * .. j - 1]. */
static size_t unrank_visit(const ScheduleSpace *schedules, const uint16_t *grid_indices, size_t j,
                           double *rank)
{
    const double *counts = schedules->completion_counts +
                           (schedules->visit_count - 1 - j) * schedules->rules->grid.count;
    const PointRange range = schedules_get_next_range(schedules, grid_indices, j);
    size_t chosen = range.first;
    for (size_t t = range.first; t < range.end; t++) {
        if (counts[t] == 0)
            continue;
        chosen = t;
        if (*rank < counts[t])
            break;
        *rank -= counts[t];
    }
    return chosen;
}

void schedules_unrank(const ScheduleSpace *schedules, double rank, uint16_t *grid_indices)
{
    for (size_t j = 0; j < schedules->visit_count; j++)
        grid_indices[j] = (uint16_t)unrank_visit(schedules, grid_indices, j, &rank);
}

void schedules_sample(const ScheduleSpace *schedules, const gsl_rng *rng, uint16_t *grid_indices)
{
    double count = schedules->count;
    for (size_t j = 0; j < schedules->visit_count; j++) {
        double rank = count * gsl_rng_uniform(rng);
        grid_indices[j] = (uint16_t)unrank_visit(schedules, grid_indices, j, &rank);
        count = schedules->completion_counts[(schedules->visit_count - 1 - j) *
                                                 schedules->rules->grid.count +
                                             grid_indices[j]];
    }
}

static const char *find_schedule_violation(Pool *pool, const GridConstraints *rules,
                                           const ScheduleGroup *group)
{
    const double *time = rules->grid.items;
    for (size_t i = 0; i < group->visit_count; i++) {
        if (!rules->allowed[group->grid_indices[i]])
            return pool_format(pool, "%s is forbidden",
                               format_number_exact(time[group->grid_indices[i]]).text);
        if (i && group->grid_indices[i] < rules->next[group->grid_indices[i - 1]].first)
            return pool_format(pool, "%s and %s are closer than the gap",
                               format_number_exact(time[group->grid_indices[i - 1]]).text,
                               format_number_exact(time[group->grid_indices[i]]).text);
    }
    for (size_t w = 0; group->class_index == SUBJECT_CLASS_NEW && w < rules->window_count; w++) {
        const PointRange window = rules->windows[w];
        size_t t = window.first;
        while (t < window.end && !group_has_point(group, t))
            t++;
        if (t == window.end)
            return pool_format(
                pool, "a subject has no visit at %s",
                span_format(pool, (TimeSpan){time[window.first], time[window.end - 1]}));
    }
    return nullptr;
}

const char *constraints_find_violation(Pool *pool, const GridConstraints *rules, Batch batch,
                                       size_t arm_count)
{
    batch = batch_copy(pool, batch);
    for (ScheduleGroup *group = batch.groups; group < batch.groups + batch.count; group++)
        if (group->class_index < arm_count)
            group->class_index = SUBJECT_CLASS_NEW; /* the constraints ignore arms */
    batch_merge_groups(&batch);
    size_t *load = NEW(pool, size_t, rules->grid.count), distinct = 0;
    for (const ScheduleGroup *group = batch.groups; group < batch.groups + batch.count; group++) {
        const char *violation = find_schedule_violation(pool, rules, group);
        if (violation)
            return violation;
        distinct += group->class_index == SUBJECT_CLASS_NEW;
        for (size_t i = 0; i < group->visit_count; i++)
            if ((load[group->grid_indices[i]] += group->size) > rules->capacity)
                return pool_format(
                    pool, "the visits at %s are over capacity",
                    format_number_exact(rules->grid.items[group->grid_indices[i]]).text);
    }
    if (rules->constraints.max_schedules && distinct > rules->constraints.max_schedules)
        return pool_format(pool, "there are %zu distinct schedules", distinct);
    return nullptr;
}
