/* Time grids: the candidate and target times of a design. */
#pragma once

#include "gp/model/data.h"

/* Returns the distinct times of `data` if they follow a protocol, otherwise a uniform grid with a
 * round step. Empty if `data` is. */
Times grid_build_default(Pool *pool, const GpData *data);

/* Returns `count` times start, start + step ..., rounded in decimal: 0.3, not
 * 0.30000000000000004. */
Times grid_build_uniform(Pool *pool, double start, double step, size_t count);

/* Index of the grid point nearest to `time`; grid_find_index returns SIZE_MAX unless it is within
 * tolerance. */
size_t grid_find_nearest(Times grid, double time);
size_t grid_find_index(Times grid, double time);

/* Returns the distance below which two times on `grid` are treated as equal. */
double grid_get_tolerance(Times grid);

/* Writes to `schedule` the distinct grid indices nearest to `visits` equispaced times spanning
 * `grid`. */
void gp_build_equispaced_schedule(Times grid, size_t visits, uint16_t *schedule);

/* Linear interpolation between two grid points. */
typedef struct {
    size_t indices[2];
    double weights[2];
} LinearWeights;

/* Outside the range of `grid`, selects the nearest point. */
LinearWeights times_get_linear_weights(Times grid, double time);
