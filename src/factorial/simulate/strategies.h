/* Monte Carlo comparison of run-selection strategies. */
#pragma once

#include "factorial/model/problem.h"
#include "factorial/simulate/simulator.h"
#include "stats/strategy_simulation.h"

typedef struct {
    const FactorialSimulator *simulator;
    uint64_t seed, stream; /* for random_new_stream */
    size_t stages, batch_size, repeats;
    FactorialProblem problem; /* without data; its run_count is ignored */
    EffectPrior prior;        /* proper */
    double assumed_noise;     /* noise variance in the analysis */
} FactorialSimulation;

/* Sets all members of `comparison` except error_name. */
[[nodiscard]] bool factorial_compare_strategies(Pool *pool, const FactorialSimulation *simulation,
                                                StrategyComparison *comparison, Monitor *monitor,
                                                Error *error);
