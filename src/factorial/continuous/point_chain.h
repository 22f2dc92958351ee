/* A chain of the search over points. It repeats a cycle of annealing and polishing, from a random
 * design or from its best one, with cycles that lengthen while the budget allows. */
#pragma once

#include "factorial/continuous/group_moves.h"

typedef struct {
    PointState *state;
    RunMover *mover;
    GroupMover *group_mover;
    double planned_work;

    size_t cycle_count, calibration_count;
    size_t sweep, sweep_count; /* sweeps from sweep_count on are at temperature 0 */
    size_t position;           /* in the sweep: the runs, then the whole plots */
    double cycle_start_work, sweep_start_utility, sweep_work;
    double loss_scale, temperature_scale;
    bool is_grid_cycle; /* it anneals on three settings of each continuous factor */
    bool is_reheated;   /* the cycle started from the best design */

    double *best_points;
    double best_utility; /* -INFINITY while every design was singular */
    double work_at_best;
    size_t hit_count; /* cycles from random designs that ended at best_utility */
} PointChain;

/* `points` is a feasible design to start from. */
PointChain *point_chain_new(Pool *pool, const PointProblem *problem, const double *points,
                            const gsl_rng *rng, double planned_work);

/* Runs until state->work reaches `work_limit`. */
void point_chain_advance(PointChain *chain, double work_limit);

/* Records the current design if it is the best, without affecting the chain's course. */
void point_chain_record_current(PointChain *chain);

/* Utilities within this difference, per parameter, count as the same optimum. */
constexpr double UTILITY_TOLERANCE = 2e-5;
