/* The estimation target: the whole curve, its AUC, change, value or slope. */
#pragma once

#include "base/matrix.h"
#include "gp/design/options.h"
#include "gp/model/spans.h"

/* Returns W such that trace(W C) is the target's variance for a curve with covariance C on `grid`:
 * the mean over the points in `over`, or w w' with w from target_build_vector. Empty `over` means
 * the whole grid. */
[[nodiscard]] Matrix *target_build_weights(Pool *pool, Times grid, TargetKind kind, TimeSpans over,
                                           Error *error);

/* Returns the weights w on `grid` of a scalar target: the trapezoidal AUC, the change from first to
 * last, the value at one time (the last, if `over` is empty) or the least-squares slope. Fails for
 * TARGET_CURVE. */
[[nodiscard]] double *target_build_vector(Pool *pool, Times grid, TargetKind kind, TimeSpans over,
                                          Error *error);
