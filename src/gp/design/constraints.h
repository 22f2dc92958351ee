/* Constraints on a batch, and the space of feasible schedules. */
#pragma once

#include "gp/design/batch.h"
#include "gp/model/spans.h"

#include <gsl/gsl_rng.h>

typedef struct {
    TimeSpans require, forbid, windows;
    double min_gap;
    size_t capacity, max_schedules; /* 0 for no limit */
} Constraints;

/* Constraints compiled to the grid. Per-subject constraints become transitions: the visit after
 * point t must be in next[t]. A range that ends past the grid also permits ending the schedule. */
typedef struct {
    Constraints constraints;
    Times grid;
    const bool *allowed;
    const PointRange *next;
    size_t window_count;
    const PointRange *windows;      /* a required visit is a one-point window */
    size_t capacity;                /* SIZE_MAX for no limit */
    bool is_schedule_limit_per_arm; /* otherwise the arms share the max_schedules schedules */
} GridConstraints;

bool has_constraints(const Constraints *constraints);
const GridConstraints *constraints_compile(Pool *pool, Times grid, const Constraints *constraints,
                                           Error *error);

/* True if `rules` permit another visit after one at `time`. */
bool constraints_allow_visit_after(const GridConstraints *rules, double time);

/* All feasible schedules of `visit_count` visits for one subject class. */
typedef struct {
    const GridConstraints *rules;
    size_t visit_count;
    PointRange first;
    /* [j * points + t]: number of ways to make j more visits after one at t */
    const double *completion_counts;
    double count;
} ScheduleSpace;

/* Returns the schedule space of a new subject. */
ScheduleSpace schedules_new(Pool *pool, const GridConstraints *rules, size_t visits);

/* Returns the schedule space after a visit at `time`, with visit_count reduced until feasible,
 * possibly to 0. */
ScheduleSpace schedules_restrict_after(const ScheduleSpace *unrestricted, double time);

/* Sets `error` to a minimal set of constraints that leaves a new subject no feasible schedule. */
void schedules_report_conflict(Pool *pool, const GridConstraints *rules, size_t visits,
                               Error *error);

/* Returns the range of grid points that may follow grid_indices[0 .. count - 1]. */
static inline PointRange schedules_get_next_range(const ScheduleSpace *schedules,
                                                  const uint16_t *grid_indices, size_t count)
{
    PointRange range = count ? schedules->rules->next[grid_indices[count - 1]] : schedules->first;
    const size_t points = schedules->rules->grid.count;
    return (PointRange){range.first, range.end < points ? range.end : points};
}

/* True if a schedule with `visit` at `point` has a feasible completion. */
static inline bool schedules_can_complete(const ScheduleSpace *schedules, size_t visit,
                                          size_t point)
{
    const size_t remaining = schedules->visit_count - 1 - visit;
    return schedules->completion_counts[remaining * schedules->rules->grid.count + point] > 0;
}

bool schedules_is_feasible(const ScheduleSpace *schedules, const ScheduleGroup *group);

/* Sets allowed[t] if the schedule of `group` is feasible with `visit` at grid point t. */
void schedules_mark_feasible_points(const ScheduleSpace *schedules, const ScheduleGroup *group,
                                    size_t visit, bool *allowed);

/* Write the schedule of lexicographic `rank`, or a uniformly sampled one, to `grid_indices`. */
void schedules_unrank(const ScheduleSpace *schedules, double rank, uint16_t *grid_indices);
void schedules_sample(const ScheduleSpace *schedules, const gsl_rng *rng, uint16_t *grid_indices);

/* Returns a description of the first constraint that `batch` violates, or nullptr. */
const char *constraints_find_violation(Pool *pool, const GridConstraints *rules, Batch batch,
                                       size_t arm_count);
