/* Moves of one run, by heat-bath sampling along lines and over levels.
 *
 * Along a line z is a polynomial in the step length, so the determinant ratio is a polynomial and
 * the change in the trace a ratio of two. A line offers its two ends, its best interior point, and
 * the best point near the current one. */
#pragma once

#include "factorial/continuous/point_state.h"

constexpr size_t MAX_RECORDED_LOSSES = 256;

typedef struct {
    PointState *state;
    const gsl_rng *rng;
    double temperature; /* in units of utility; 0 accepts only improvements */
    double min_gain;    /* a smaller improvement does not justify an update */
    bool uses_grid;     /* factors marked is_on_grid move only between -1, 0 and 1 */
    /* Ring buffer of the relative losses of the best distant alternatives, at temperature 0. */
    size_t loss_count;
    double losses[MAX_RECORDED_LOSSES];
    double exponentials[256]; /* quantiles of the standard exponential distribution */
    struct SparseEntry *entries;
} RunMover;

RunMover *run_mover_new(Pool *pool, PointState *state, const gsl_rng *rng);

/* Draws the least gain in utility that the Metropolis rule accepts. */
double mover_draw_min_gain(const RunMover *mover);

/* Moves each factor of `run` that is not fixed. */
void mover_update_run(RunMover *mover, size_t run);

/* Proposes to replace `run` by a locally optimised random point. */
void mover_relocate_run(RunMover *mover, size_t run);
