/* A factorial data-generating process with known effects. */
#pragma once

#include "factorial/analysis/posterior.h"

#include <gsl/gsl_rng.h>

typedef struct {
    const LinearModel *layout; /* true model terms, over the study's factors */
    const double *effects;
    double noise;
    bool logarithmic;
} FactorialSimulator;

/* The true mean x'u at `run`, on the simulator's transformed scale. */
double simulator_get_mean(const FactorialSimulator *simulator, const uint8_t *run);

/* The true u in the parameter order of `layout`, with 0 for terms that the simulator lacks. */
double *simulator_get_effects(Pool *pool, const FactorialSimulator *simulator,
                              const LinearModel *layout);

/* The RMSE of the posterior mean over all level combinations. */
double simulator_compute_rmse(const FactorialSimulator *simulator,
                              const EffectPosterior *posterior);

/* Imposes effect sparsity and heredity: only `active_fraction` of the factors, and some
 * interactions among them, stay nonzero. */
void sparsify_effects(const LinearModel *layout, double *u, double active_fraction,
                      const gsl_rng *rng);
