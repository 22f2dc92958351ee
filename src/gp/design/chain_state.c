#include "gp/design/chain_state.h"

#include "base/random.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* then the state is rebuilt, to clear rounding error */
constexpr size_t MAX_INCREMENTAL_UPDATES = 2000;

GpChainState gp_chain_new(Pool *pool, const GpProblem *problem, const gsl_rng *rng)
{
    const bool with_kl = problem->criterion == CRITERION_KL;
    return (GpChainState){problem,
                          rng,
                          batch_copy(pool, problem->start),
                          NEW(pool, size_t, problem->rules->grid.count),
                          {},
                          criterion_state_new(pool, problem->scorer, with_kl, problem->visit_count),
                          criterion_state_new(pool, problem->scorer, with_kl, problem->visit_count),
                          .corrects_dropout = gp_problem_estimate_costs(problem).corrects_dropout,
                          .best = {batch_copy(pool, problem->start), -INFINITY, 0}};
}

static void update_gain(GpChainState *state)
{
    const GpCriterion criterion = state->problem->criterion;
    if (state->update_count > MAX_INCREMENTAL_UPDATES + 8 * state->batch.count ||
        isnan(state->gain)) {
        criterion_set_batch(state->criterion_state, state->batch);
        state->update_count = 0;
    }
    state->gain = state->corrects_dropout ? criterion_compute_expected_gain(state->criterion_state,
                                                                            state->batch, criterion)
                                          : criterion_get_gain(state->criterion_state, criterion);
}

/* Adds (if `add`) or subtracts `group` in state->load and state->arm_sizes. */
static void update_counts(GpChainState *state, const ScheduleGroup *group, bool add)
{
    group_update_load(group, add, state->load);
    if (group->class_index < state->problem->scorer->posterior->arm_count)
        state->arm_sizes[group->class_index] += add ? group->size : -group->size;
}

void gp_chain_set_batch(GpChainState *state, Batch batch)
{
    batch_assign(&state->batch, batch);
    memset(state->load, 0, state->problem->rules->grid.count * sizeof *state->load);
    memset(state->arm_sizes, 0, sizeof state->arm_sizes);
    for (size_t g = 0; g < batch.count; g++)
        update_counts(state, &batch.groups[g], true);
    state->gain = NAN;
    update_gain(state);
}

void gp_chain_restart(GpChainState *state)
{
    gp_problem_draw_batch(state->problem, state->rng, &state->batch);
    gp_chain_set_batch(state, state->batch);
}

bool gp_chain_update_incumbent(GpChainState *state)
{
    if (!(state->gain > state->best.gain + get_gain_tolerance(state->best.gain)))
        return false;
    batch_assign(&state->best.batch, state->batch);
    state->best.gain = state->gain;
    return true;
}

void gp_chain_remove_group(GpChainState *state, size_t group_index)
{
    criterion_remove_group(state->criterion_state, &state->batch.groups[group_index]);
    update_counts(state, &state->batch.groups[group_index], false);
}

void gp_chain_insert_group(GpChainState *state, size_t group_index)
{
    criterion_add_group(state->criterion_state, &state->batch.groups[group_index]);
    update_counts(state, &state->batch.groups[group_index], true);
    state->update_count++;
    update_gain(state);
}

/* Swaps the groups of `move` with those of the batch, and updates state->load. */
static void swap_groups(GpChainState *state, GpMove *move)
{
    for (size_t i = 0; i < move->count; i++) {
        ScheduleGroup *group = &state->batch.groups[move->group_indices[i]], swapped;
        update_counts(state, group, false);
        group_assign(&swapped, group);
        group_assign(group, &move->groups[i]);
        group_assign(&move->groups[i], &swapped);
        update_counts(state, group, true);
    }
}

/* True if `move` satisfies the schedule constraints, the capacity and the minimum arm size. */
static bool is_move_feasible(GpChainState *state, const GpMove *move)
{
    bool allowed = true;
    for (size_t i = 0; i < move->count; i++) {
        update_counts(state, &state->batch.groups[move->group_indices[i]], false);
        update_counts(state, &move->groups[i], true);
    }
    for (const ScheduleGroup *group = move->groups; group < move->groups + move->count; group++) {
        allowed = allowed && (group->size || state->problem->row_length > 1) &&
                  schedules_is_feasible(&state->problem->schedules[group->class_index], group);
        for (size_t j = 0; j < group->visit_count; j++)
            allowed =
                allowed && state->load[group->grid_indices[j]] <= state->problem->rules->capacity;
    }
    const Scorer *scorer = state->problem->scorer;
    for (size_t arm = 0; arm < scorer->posterior->arm_count; arm++)
        allowed = allowed && state->arm_sizes[arm] >= scorer->allocation.min_size;
    for (size_t i = 0; i < move->count; i++) {
        update_counts(state, &move->groups[i], false);
        update_counts(state, &state->batch.groups[move->group_indices[i]], true);
    }
    return allowed;
}

void gp_chain_apply_move(GpChainState *state, GpMove *move)
{
    criterion_copy_state(state->undo_state, state->criterion_state);
    swap_groups(state, move);
    for (size_t i = 0; i < move->count; i++) {
        criterion_add_group(state->criterion_state, &state->batch.groups[move->group_indices[i]]);
        criterion_remove_group(state->criterion_state, &move->groups[i]);
    }
    state->update_count += move->count;
    state->best.evaluations++;
    update_gain(state);
}

void gp_chain_undo_move(GpChainState *state, GpMove *move, double gain)
{
    CriterionState *previous = state->undo_state;
    state->undo_state = state->criterion_state;
    state->criterion_state = previous;
    swap_groups(state, move);
    state->gain = gain;
}

static ScheduleGroup *add_group_to_move(const GpChainState *state, size_t group_index, GpMove *move)
{
    move->group_indices[move->count] = group_index;
    group_assign(&move->groups[move->count], &state->batch.groups[group_index]);
    return &move->groups[move->count++];
}

/* Extends the new schedules of `move` to the rest of their rows. Returns true if it is feasible. */
static bool complete_move(GpChainState *state, GpMove *move)
{
    const size_t length = state->problem->row_length;
    for (size_t i = 0, count = move->count; i < count; i++) {
        const size_t index = move->group_indices[i], first = index - index % length;
        if (!gp_problem_is_in_row(state->problem, index) ||
            group_has_same_schedule(&move->groups[i], &state->batch.groups[index]))
            continue;
        for (size_t g = first; g < first + length; g++)
            if (g != index)
                group_copy_schedule(add_group_to_move(state, g, move), &move->groups[i]);
    }
    return is_move_feasible(state, move);
}

static bool can_transfer(const GpProblem *problem, const ScheduleGroup *from,
                         const ScheduleGroup *to)
{
    return from->class_index == to->class_index ||
           (problem->is_allocation_free &&
            MAX(from->class_index, to->class_index) < problem->scorer->posterior->arm_count);
}

bool gp_move_set_schedule(GpChainState *state, size_t group_index, const ScheduleGroup *source,
                          GpMove *move)
{
    move->count = 0;
    group_copy_schedule(add_group_to_move(state, group_index, move), source);
    return complete_move(state, move);
}

bool gp_move_transfer_subjects(GpChainState *state, size_t group_index, size_t destination,
                               size_t count, GpMove *move)
{
    move->count = 0;
    ScheduleGroup *from = add_group_to_move(state, group_index, move),
                  *to = add_group_to_move(state, destination, move);
    if (count > from->size || !can_transfer(state->problem, from, to))
        return false;
    from->size -= count;
    to->size += count;
    return complete_move(state, move);
}

bool gp_move_draw_schedule(GpChainState *state, size_t group_index, GpMove *move)
{
    move->count = 0;
    ScheduleGroup *group = add_group_to_move(state, group_index, move);
    schedules_sample(&state->problem->schedules[group->class_index], state->rng,
                     group->grid_indices);
    return complete_move(state, move);
}

bool gp_move_draw_visit(GpChainState *state, size_t group_index, GpMove *move)
{
    move->count = 0;
    ScheduleGroup *group = add_group_to_move(state, group_index, move);
    const size_t point = random_draw_index(state->rng, state->problem->rules->grid.count);
    if (group_has_point(group, point))
        return false;
    group_move_visit(group, random_draw_index(state->rng, group->visit_count), point);
    return complete_move(state, move);
}

/* Swaps a visit of `a` with one of `b`, usually the one with the same index. */
static bool swap_visits(const gsl_rng *rng, ScheduleGroup *a, ScheduleGroup *b)
{
    const size_t i = random_draw_index(rng, a->visit_count);
    const size_t j = i < b->visit_count && random_draw_index(rng, 3)
                         ? i
                         : random_draw_index(rng, b->visit_count);
    const size_t from_a = a->grid_indices[i], from_b = b->grid_indices[j];
    if (group_has_point(a, from_b) || group_has_point(b, from_a))
        return false;
    group_move_visit(a, i, from_b);
    group_move_visit(b, j, from_a);
    return true;
}

/* Swaps all visits of `a` and `b` from a random index on. */
static bool swap_tails(const gsl_rng *rng, ScheduleGroup *a, ScheduleGroup *b)
{
    if (a->visit_count != b->visit_count)
        return false;
    bool changed = false;
    for (size_t i = random_draw_index(rng, a->visit_count); i < a->visit_count; i++) {
        const uint16_t swapped = a->grid_indices[i];
        changed = changed || swapped != b->grid_indices[i];
        a->grid_indices[i] = b->grid_indices[i];
        b->grid_indices[i] = swapped;
    }
    return changed;
}

bool gp_move_draw_joint(GpChainState *state, size_t group_index, GpMove *move)
{
    const size_t count = state->batch.count;
    if (count < 2)
        return false;
    move->count = 0;
    ScheduleGroup *a = add_group_to_move(state, group_index, move);
    const GpProblem *problem = state->problem;
    const size_t arms = problem->scorer->posterior->arm_count;
    if (problem->is_allocation_free && problem->row_length == 1 && a->class_index < arms &&
        !random_draw_index(state->rng, 3)) {
        a->class_index = (a->class_index + 1 + random_draw_index(state->rng, arms - 1)) % arms;
        return complete_move(state, move);
    }
    ScheduleGroup *b = add_group_to_move(
        state, (group_index + 1 + random_draw_index(state->rng, count - 1)) % count, move);
    const size_t choice = random_draw_index(state->rng, 6);
    const size_t min_size = problem->row_length == 1;
    if (choice < 3 && can_transfer(problem, a, b) && a->size > min_size) {
        const size_t transferred =
            choice ? 1 : 1 + random_draw_index(state->rng, a->size - min_size);
        a->size -= transferred;
        b->size += transferred;
    } else if (!(choice == 5 ? swap_tails : swap_visits)(state->rng, a, b)) {
        return false;
    }
    return complete_move(state, move);
}

static void append_schedule(StringBuffer *buffer, Times grid, const ScheduleGroup *group)
{
    for (size_t i = 0; i < group->visit_count; i++)
        buffer_append_format(buffer, "%s%s", i ? "," : "",
                             format_number_exact(grid.items[group->grid_indices[i]]).text);
    if (group->size > 1)
        buffer_append_format(buffer, " x%zu", group->size);
}

void gp_move_describe(const GpChainState *state, const GpMove *move, Proposal *proposal)
{
    SCOPED_POOL(pool);
    StringBuffer buffer = {.pool = pool};
    const Times grid = state->problem->rules->grid;
    const bool grouped = state->problem->is_grouped;
    for (size_t i = 0; i < move->count; i++) {
        buffer_append_format(&buffer, "%s%s %zu: ", i ? "; " : "", grouped ? "schedule" : "subject",
                             move->group_indices[i] + 1);
        append_schedule(&buffer, grid, &state->batch.groups[move->group_indices[i]]);
        buffer_append_format(&buffer, " -> ");
        append_schedule(&buffer, grid, &move->groups[i]);
        if (move->groups[i].class_index != state->batch.groups[move->group_indices[i]].class_index)
            buffer_append_format(&buffer, " in arm %zu", move->groups[i].class_index + 1);
    }
    snprintf(proposal->move, sizeof proposal->move, "%s", buffer_get_string(&buffer));
}
