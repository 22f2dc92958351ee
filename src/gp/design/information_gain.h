/* Information gain of new measurements, as defined in the paper: the Kullback-Leibler divergence
 * between the posteriors of X^c after and before them. X^c is every curve on the grid, excluding
 * its observed points. */
#pragma once

#include "gp/model/prior.h"

/* In nats, averaged over the priors. NaN after a numerical failure, or if the problem exceeds the
 * size limits. */
typedef struct {
    double expected_kl; /* depends only on the visit times */
    double realized_kl;
} InformationGain;

/* Values must be on the model's scale. Subjects of `added` and `past` are matched by id. The knots
 * of `priors` must cover the times of both. */
InformationGain gp_compute_information_gain(const GpPrior *priors, size_t prior_count, Times grid,
                                            const GpData *past, const GpData *added);
