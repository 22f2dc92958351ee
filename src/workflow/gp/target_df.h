/* How well the data determine the variance of the target. */
#pragma once

#include "workflow/gp/design_context.h"

#define UNOBSERVED_TARGET_ADVICE                                                                   \
    "Narrow the target with `set over=`, or supply the covariance with `set sd=S icc=R` (or "      \
    "ar1=R, intercept_sd= and slope_sd=, covariance=FILE, or a kernel's variance=, length= and "   \
    "noise=)"

/* Returns the degrees of freedom of that variance, at least 1: the subjects followed across the
 * middle of the target's span (all of them, for a curve), less the number of mean curves. */
double compute_target_df(const GpDesignContext *context);
