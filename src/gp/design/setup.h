/* Builds a DesignPosteriorInput from a GpFit. */
#pragma once

#include "gp/design/information_gain.h"
#include "gp/design/problem.h"
#include "gp/fit/fit.h"

/* Sets input->priors, on knots covering its grid and past data, to the components of `fit` or, if
 * `use_average`, their weighted average. */
void set_priors_from_fit(Pool *pool, DesignPosteriorInput *input, const GpFit *fit,
                         bool use_average);

/* True if the full mixture is too expensive for searching, or for reporting. */
bool should_average_for_search(const GpProblem *problem);
bool should_average_for_report(const GpFit *fit, size_t points, size_t enrolled);

/* Calls gp_compute_information_gain with the components of `fit` as priors. Returns NaN if `fit`
 * has arms or covariates. */
InformationGain compute_fit_information_gain(Pool *pool, const GpFit *fit, Times grid,
                                             const GpData *past, const GpData *added);
