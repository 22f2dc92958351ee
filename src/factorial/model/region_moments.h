/* Moments of the uniform distribution on a region with constraints or a mixture. They are exact
 * unless the region has too many faces; then they come from a fixed Monte Carlo sample. */
#pragma once

#include "factorial/model/linear_model.h"

/* Returns the mean of x x' over the region, with equally weighted categorical levels. */
Matrix *region_compute_moments(Pool *pool, const LinearModel *model);

/* Writes the mean point, with categorical factors at level 0. */
void region_compute_centroid(const LinearModel *model, double *point);
