/* The marginal likelihood of a sample, with the mean integrated out, and its derivatives with
 * respect to whole covariance matrices. */
#pragma once

#include "gp/fit/sample.h"

/* Covariances at the sample's knots, or their derivatives, where nullptr means zero. */
typedef struct {
    const Matrix *curves; /* K */
    const Matrix *mean;   /* the prior covariance of mu */
    const double *log_noise;
} Covariances;

Covariances build_covariances(Pool *pool, const FitSample *sample, const Parameters *p);

typedef struct {
    Covariances covariances;
    GpSums sums;
    GpPopulation population;
    /* L^-1 and B^-1, concatenated over patterns, where B = L L' is a pattern's covariance. */
    const double *whiteners, *precisions;
} Likelihood;

/* False if a covariance is not positive definite. */
bool likelihood_evaluate(Pool *pool, const FitSample *sample, Covariances covariances,
                         Likelihood *likelihood);

/* Returns only the log likelihood, faster, up to a constant that depends on `mean_inverse`, the
 * inverse mean kernel. -INFINITY if a covariance is not positive definite. */
double likelihood_compute_value(Pool *pool, const FitSample *sample, const Parameters *p,
                                const Matrix *mean_inverse);

/* The derivative of the log likelihood with respect to each entry. */
Covariances likelihood_compute_gradient(Pool *pool, const FitSample *sample,
                                        const Likelihood *likelihood);

/* Returns the Fisher information between `count` directions. The curve terms treat the mean as
 * known, and subsample the patterns of a large sample. */
Matrix *likelihood_compute_information(Pool *pool, const FitSample *sample,
                                       const Likelihood *likelihood, const Covariances *directions,
                                       size_t count);
