/* MCMC sampling from the posterior of a kernel family's parameters. */
#pragma once

#include "gp/fit/estimate.h"

#include <gsl/gsl_rng.h>

/* Fills `draws` from a Markov chain thinned by `steps`; with steps = 0, all are the posterior mode.
 * The mean kernel stays at its mode. Stops early if cancelled. */
void draw_parameters(const FitSample *sample, const MapEstimate *estimate, const gsl_rng *rng,
                     const Monitor *monitor, size_t steps, Parameters *draws, size_t count);
