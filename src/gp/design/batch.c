#include "gp/design/batch.h"

#include <stdlib.h>
#include <string.h>

Batch batch_copy(Pool *pool, Batch batch)
{
    return (Batch){batch.count, COPY(pool, ScheduleGroup, batch.groups, batch.count)};
}

void group_assign(ScheduleGroup *to, const ScheduleGroup *from)
{
    memmove(to, from,
            offsetof(ScheduleGroup, grid_indices) + from->visit_count * sizeof *from->grid_indices);
}

void batch_assign(Batch *to, Batch from)
{
    to->count = from.count;
    for (size_t g = 0; g < from.count; g++)
        group_assign(&to->groups[g], &from.groups[g]);
}

static int compare_groups(const void *left, const void *right)
{
    const ScheduleGroup *a = left, *b = right;
    if (a->class_index != b->class_index)
        return a->class_index < b->class_index ? -1 : 1;
    for (size_t i = 0; i < a->visit_count && i < b->visit_count; i++)
        if (a->grid_indices[i] != b->grid_indices[i])
            return a->grid_indices[i] - b->grid_indices[i];
    return (a->visit_count > b->visit_count) - (a->visit_count < b->visit_count);
}

void batch_merge_groups(Batch *batch)
{
    qsort(batch->groups, batch->count, sizeof *batch->groups, compare_groups);
    size_t kept_count = 0;
    for (size_t g = 0; g < batch->count; g++)
        if (!batch->groups[g].size)
            continue;
        else if (kept_count &&
                 compare_groups(&batch->groups[kept_count - 1], &batch->groups[g]) == 0)
            batch->groups[kept_count - 1].size += batch->groups[g].size;
        else
            group_assign(&batch->groups[kept_count++], &batch->groups[g]);
    batch->count = kept_count;
}

bool group_has_same_schedule(const ScheduleGroup *a, const ScheduleGroup *b)
{
    return a->visit_count == b->visit_count &&
           memcmp(a->grid_indices, b->grid_indices, a->visit_count * sizeof *a->grid_indices) == 0;
}

void group_copy_schedule(ScheduleGroup *to, const ScheduleGroup *from)
{
    to->visit_count = from->visit_count;
    memmove(to->grid_indices, from->grid_indices, from->visit_count * sizeof *from->grid_indices);
}

bool group_has_point(const ScheduleGroup *group, size_t point)
{
    for (size_t i = 0; i < group->visit_count; i++)
        if (group->grid_indices[i] == point)
            return true;
    return false;
}

size_t group_move_visit(ScheduleGroup *group, size_t visit, size_t point)
{
    for (; visit && group->grid_indices[visit - 1] > point; visit--)
        group->grid_indices[visit] = group->grid_indices[visit - 1];
    for (; visit + 1 < group->visit_count && group->grid_indices[visit + 1] < point; visit++)
        group->grid_indices[visit] = group->grid_indices[visit + 1];
    group->grid_indices[visit] = (uint16_t)point;
    return visit;
}

size_t batch_count_subjects(Batch batch)
{
    size_t subjects = 0;
    for (size_t g = 0; g < batch.count; g++)
        subjects += batch.groups[g].size;
    return subjects;
}

size_t batch_count_visits(Batch batch)
{
    size_t visits = 0;
    for (size_t g = 0; g < batch.count; g++)
        visits += batch.groups[g].size * batch.groups[g].visit_count;
    return visits;
}

size_t batch_get_max_visits(Batch batch)
{
    size_t max_visits = 0;
    for (size_t g = 0; g < batch.count; g++)
        max_visits = MAX(batch.groups[g].visit_count, max_visits);
    return max_visits;
}

void group_update_load(const ScheduleGroup *group, bool add, size_t *load)
{
    for (size_t i = 0; i < group->visit_count; i++)
        load[group->grid_indices[i]] = add ? load[group->grid_indices[i]] + group->size
                                           : load[group->grid_indices[i]] - group->size;
}
