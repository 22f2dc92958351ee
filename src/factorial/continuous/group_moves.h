/* Moves of several runs at once: within a whole plot, and between blocks or whole plots. */
#pragma once

#include "factorial/continuous/run_moves.h"

typedef struct {
    RunMover *mover;
    size_t *runs; /* buffers for a proposal */
    double *points;
} GroupMover;

GroupMover *group_mover_new(Pool *pool, RunMover *mover);

/* Moves each hard factor of whole plot `plot`. */
void mover_update_plot(GroupMover *group_mover, size_t plot);

/* Proposes to swap the easy settings of `run` and a random run of another group. */
void mover_swap_runs(GroupMover *group_mover, size_t run);
