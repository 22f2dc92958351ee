/* A batch design: groups of subjects and the grid points at which they are measured. */
#pragma once

#include "base/pool.h"

#include <stdint.h>

constexpr int MAX_VISITS = 200;

/* Class a < arm_count is a new subject in arm a, and class arm_count + e is the e-th enrolled
 * subject. One population has arm_count 1. */
constexpr int SUBJECT_CLASS_NEW = 0;

/* `size` subjects of one class with the same schedule. */
typedef struct {
    size_t class_index, size, visit_count;
    uint16_t grid_indices[MAX_VISITS]; /* ascending */
} ScheduleGroup;

typedef struct {
    size_t count;
    ScheduleGroup *groups;
} Batch;

Batch batch_copy(Pool *pool, Batch batch);

/* Copies `from` to `to`, omitting unused grid_indices entries. */
void group_assign(ScheduleGroup *to, const ScheduleGroup *from);
void batch_assign(Batch *to, Batch from);

/* Sorts the groups by class and schedule, merges equal ones and removes empty ones. */
void batch_merge_groups(Batch *batch);

bool group_has_same_schedule(const ScheduleGroup *a, const ScheduleGroup *b);
void group_copy_schedule(ScheduleGroup *to, const ScheduleGroup *from);
bool group_has_point(const ScheduleGroup *group, size_t point);

/* Moves `visit` to grid index `point`, which must not be in `group`. Returns the visit's new
 * index. */
size_t group_move_visit(ScheduleGroup *group, size_t visit, size_t point);

size_t batch_count_subjects(Batch batch);
size_t batch_count_visits(Batch batch);
size_t batch_get_max_visits(Batch batch);

/* Adds (if `add`) or subtracts the visits of `group` in the per-point counts `load`. */
void group_update_load(const ScheduleGroup *group, bool add, size_t *load);
