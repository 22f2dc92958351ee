/* Chooses the schedule that all subjects of a trial share. */
#pragma once

#include "base/monitor.h"
#include "gp/design/constraints.h"
#include "gp/design/trial.h"

/* Returns `visit_count` grid points evenly spaced over the target's span or, for TARGET_VALUE, up
 * to its time. The schedule is empty if that range has too few points. */
ScheduleGroup trial_build_even_schedule(const TrialModel *model, size_t visit_count);

/* Compiles `constraints`, plus the visits that the target requires. */
[[nodiscard]] const GridConstraints *trial_compile_constraints(Pool *pool, const TrialModel *model,
                                                               Constraints constraints,
                                                               Error *error);

/* For TARGET_AREA: the mean squared error of the trapezoid rule on `schedule` for a subject's area
 * on the whole grid, over the variance of that area. */
double trial_compute_area_error(const TrialModel *model, const ScheduleGroup *schedule,
                                bool with_noise);

/* Finds the feasible schedule that minimises the largest variance of a difference from control; a
 * tie goes to even spacing. The search is exhaustive if there are few schedules.
 *
 * For TARGET_AREA the estimand depends on the visits, so the least variance would favour times at
 * which curves vary little. The schedule then minimises trial_compute_area_error among those with
 * no more variance than even spacing. */
[[nodiscard]] bool trial_search_schedule(const TrialModel *model, const GridConstraints *rules,
                                         size_t visit_count, Monitor *monitor, ScheduleGroup *best,
                                         Error *error);
