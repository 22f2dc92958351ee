/* Monte Carlo comparison of five multi-stage design strategies on a known population. */
#pragma once

#include "gp/simulate/population.h"
#include "gp/simulate/schedule.h"
#include "stats/strategy_simulation.h"

typedef enum {
    STRATEGY_SEQUENTIAL, /* refit, then design a batch */
    STRATEGY_SINGLE,     /* refit, then design one subject */
    STRATEGY_STATIC,     /* design all subjects from the pilot fit */
    STRATEGY_EQUISPACED,
    STRATEGY_RANDOM,
    STRATEGY_COUNT,
} Strategy;

/* The curves whose error is scored. */
typedef enum {
    SCORED_CURVES, /* of the subjects after the pilot */
    SCORED_MEAN,
    SCORED_DIFFERENCE, /* of each arm from the control, on the transformed scale */
} ScoredCurves;

#define SCORED_CURVE_NAMES "curves|mean|difference"

typedef struct {
    const Population *population;
    FitSettings settings;
    QuickDesignRequest batch; /* of one stage, on times that the population covers */
    size_t pilot_count;       /* subjects with random visits, shared by the strategies */
    size_t stage_count, replicate_count;
    ScoredCurves scored_curves;
} StrategySimulation;

/* The RepetitionFunction for the StrategySimulation in `context`. */
[[nodiscard]] bool gp_simulate_repetition(const void *context, Repetition *repetition);

/* Returns `data` plus the next subjects of `population`, measured at the grid indices in
 * `schedules`. A subject's id is its index + 1, and its arm is its index modulo the number of arms.
 * The result has no regressors. */
const GpData *population_enrol_batch(Pool *pool, const Population *population, const GpData *data,
                                     const QuickDesignRequest *batch, const uint16_t *schedules);

/* Returns the arm of each of the first `subject_count` subjects of population_enrol_batch. */
uint8_t *population_list_arms(Pool *pool, const Population *population, size_t subject_count);
