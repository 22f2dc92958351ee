/* Maximum a posteriori estimation of kernel parameters by Fisher scoring. */
#pragma once

#include "gp/fit/likelihood.h"

/* Independent normal priors. A parameter with sd = 0 is fixed. */
typedef struct {
    double mean[PARAMETER_COUNT], sd[PARAMETER_COUNT];
} Hyperprior;

typedef struct {
    Parameters mode;
    Hyperprior prior;
    /* Set by maximize_posterior, in standard units. */
    double log_likelihood;
    double log_evidence;  /* with the parameters integrated out, by Laplace's method */
    double effective_dof; /* the effective number of parameters */
    size_t free_count;
    Parameter free[PARAMETER_COUNT];
    double precision[PARAMETER_COUNT * PARAMETER_COUNT]; /* free_count x free_count */
} MapEstimate;

/* Gives `parameter` the prior N(mean, sd^2) and initialises it to `mean`. */
void add_free_parameter(MapEstimate *estimate, Parameter parameter, double mean, double sd);

/* Returns log likelihood + log prior, up to a constant; -INFINITY on numerical failure.
 * `mean_inverse` is the inverse mean kernel if that is fixed, else nullptr. */
double compute_log_posterior(const FitSample *sample, const Hyperprior *prior, const Parameters *p,
                             const Matrix *mean_inverse);

/* Iterates until the predicted gain in log density is below `tolerance`. Fails if cancelled. */
bool maximize_posterior(const FitSample *sample, MapEstimate *estimate, double tolerance,
                        const Monitor *monitor, Error *error);
