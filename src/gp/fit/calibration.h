/* Calibrates the posterior variance of a target against the residuals.
 *
 * A fitted covariance is a compromise over all times, and may misstate the variance of one contrast
 * of them. Subject i enters the estimate of a target w through e_i = g' A_i' B_i^-1 r_i, with
 * g = P w and r_i its residuals. The model expects e_i^2 to be v_i = g' A_i' B_i^-1 A_i g, so the
 * variance is scaled by sum e_i^2 / sum v_i, pooled over the arms. With complete data this gives
 * nearly the standard error of the t test. */
#pragma once

#include "gp/fit/fit.h"

typedef struct {
    double variance_factor;
    double interval_factor; /* half the width of a 95% interval in sd: a quantile of t */
} Calibration;

/* Returns the calibration of each row of `targets`, whose columns are weights at `times`; nullptr
 * on failure. A fixed covariance is taken as true. */
[[nodiscard]] const Calibration *gp_calibrate_targets(Pool *pool, const GpFit *fit, Times times,
                                                      const Matrix *targets, Error *error);
