/* Monte Carlo comparison of design strategies, for either model. */
#pragma once

#include "base/monitor.h"
#include "base/pool.h"

/* Strategy 0 is the reference. */
typedef struct {
    size_t strategy_count, repeats, stages;
    const char *const *names;
    const double *costs;       /* cumulative: strategies x stages */
    const char *error_name;    /* such as "error of the curves (weight)" */
    const char *cost_name;     /* such as "runs" */
    const double *mean_errors; /* RMSE, averaged over repetitions: strategies x stages */
    /* per strategy: of the paired final-stage difference from strategy 0 */
    const double *standard_errors;
} StrategyComparison;

typedef struct {
    size_t index;
    double *next_rmse;
    Error error;
    struct RepetitionJob *job;
} Repetition;

/* Simulates all strategies on one population, and calls repetition_add_rmse for each stage of each
 * strategy in order. Runs concurrently with other repetitions. On failure sets repetition->error.
 */
typedef bool RepetitionFunction(const void *context, Repetition *repetition);

void repetition_add_rmse(Repetition *repetition, double rmse);

/* Fails if the simulation is cancelled. */
[[nodiscard]] bool repetition_report_progress(Repetition *repetition);

/* Sets the mean_errors and standard_errors of `comparison`, given its counts. */
[[nodiscard]] bool run_repetitions(Pool *pool, StrategyComparison *comparison,
                                   RepetitionFunction *simulate, const void *context,
                                   Monitor *monitor, Error *error);
