/* The state of one search chain, and the moves that change its batch. */
#pragma once

#include "gp/design/problem.h"
#include "search/search.h"

/* The best batch found by a chain. */
typedef struct {
    Batch batch;
    double gain; /* initially -INFINITY */
    uint64_t evaluations;
} GpIncumbent;

typedef struct {
    const GpProblem *problem;
    const gsl_rng *rng;
    Batch batch;
    size_t *load;               /* visit count per grid point */
    size_t arm_sizes[MAX_ARMS]; /* new subjects per arm; like `load`, it omits a removed group */
    CriterionState *criterion_state, *undo_state;
    double gain;
    size_t update_count; /* incremental updates since criterion_state was rebuilt */
    GpIncumbent best;
    char padding[64];      /* prevents false sharing with the next chain */
    bool corrects_dropout; /* see CostModel */
} GpChainState;

/* New schedules, sizes or arms for one or two groups, and for the other groups of their rows. */
typedef struct {
    size_t count, group_indices[2 * MAX_ARMS];
    ScheduleGroup groups[2 * MAX_ARMS];
} GpMove;

/* Returns the difference below which gains near `gain` are equal, so that rounding never breaks a
 * tie. */
static inline double get_gain_tolerance(double gain)
{
    return gain > 0 ? 1e-10 * gain : 0;
}

GpChainState gp_chain_new(Pool *pool, const GpProblem *problem, const gsl_rng *rng);
void gp_chain_set_batch(GpChainState *state, Batch batch);
void gp_chain_restart(GpChainState *state); /* draws a random batch */

/* Copies the batch to state->best if its gain is higher; returns true if so. */
bool gp_chain_update_incumbent(GpChainState *state);

/* Remove a group from criterion_state and `load`, so that it can be modified; reinsert it. */
void gp_chain_remove_group(GpChainState *state, size_t group_index);
void gp_chain_insert_group(GpChainState *state, size_t group_index);

/* True if the removed `group` fits within capacity at `point`. */
static inline bool gp_chain_has_capacity(const GpChainState *state, const ScheduleGroup *group,
                                         size_t point)
{
    return state->load[point] + group->size <= state->problem->rules->capacity;
}

/* Applies feasible `move`, and stores the replaced groups in it for gp_chain_undo_move. */
void gp_chain_apply_move(GpChainState *state, GpMove *move);
void gp_chain_undo_move(GpChainState *state, GpMove *move, double gain);

/* Draw a random move for `group_index`; return false if it is infeasible. A joint move swaps visits
 * with another group, or transfers subjects to it or to another arm. */
[[nodiscard]] bool gp_move_draw_schedule(GpChainState *state, size_t group_index, GpMove *move);
[[nodiscard]] bool gp_move_draw_visit(GpChainState *state, size_t group_index, GpMove *move);
[[nodiscard]] bool gp_move_draw_joint(GpChainState *state, size_t group_index, GpMove *move);

/* Build the move that gives `group_index` the schedule of `source`, or that transfers `count` of
 * its subjects to `destination`; return false if it is infeasible. */
[[nodiscard]] bool gp_move_set_schedule(GpChainState *state, size_t group_index,
                                        const ScheduleGroup *source, GpMove *move);
[[nodiscard]] bool gp_move_transfer_subjects(GpChainState *state, size_t group_index,
                                             size_t destination, size_t count, GpMove *move);

/* Writes a description of `move`, before it is applied, to proposal->move. */
void gp_move_describe(const GpChainState *state, const GpMove *move, Proposal *proposal);
