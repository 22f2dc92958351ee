/* The feasible region of a model's numeric factors, in the coordinates of points. */
#pragma once

#include "factorial/model/coefficients.h"

/* low[f] <= point[f] <= high[f], and a . point <= limit for each row a of `coefficients`. The
 * mixture's sum is not among the rows. */
typedef struct {
    const double *low, *high;
    size_t row_count;
    const double *coefficients; /* row_count x factor_count */
    const double *limits;
} CodedRegion;

/* Each row has unit length. */
CodedRegion region_compute_coded(Pool *pool, const LinearModel *model);

/* Checks the bounds, the constraints and the mixture's sum, each within `tolerance`. */
bool region_contains_point(const LinearModel *model, const double *point, double tolerance);

/* Finds the centre of the largest ball in the region, with categorical factors at level 0. Returns
 * false if the region has no interior. */
[[nodiscard]] bool region_find_interior_point(const LinearModel *model, double *point);
