/* Builds a factorial simulator, and a strategy simulation, from a study. */
#pragma once

#include "context/call.h"
#include "factorial/simulate/strategies.h"

/* NaN selects the default. */
typedef struct {
    double noise, effect_size, active_fraction;
} SimulatorOptions;

/* Fits the study's real data, if any, or else draws the effects. Allocates in call->study_pool. */
[[nodiscard]] const FactorialSimulator *simulator_create(Call *call, SimulatorOptions options);

/* Sets the problem and prior of `simulation` from the study, without its data, for `model`. */
[[nodiscard]] bool prepare_strategy_simulation(Call *call, const LinearModel *model,
                                               FactorialSimulation *simulation);

/* Reports the number of nonzero true terms that `layout` lacks, if any. */
void report_unmodelled_terms(Call *call, const FactorialSimulator *simulator,
                             const LinearModel *layout);
