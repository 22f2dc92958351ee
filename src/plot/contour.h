/* Contour lines of a function on a grid, clipped to a convex polygon. */
#pragma once

#include "plot/figure.h"

/* The points with a x + b y <= limit. */
typedef struct {
    double a, b, limit;
} HalfPlane;

/* `values` has size x size finite entries, x varying fastest, from the first limit to the second.
 */
typedef struct {
    size_t size;
    double x[2], y[2];
    const double *values;
    size_t plane_count;
    const HalfPlane *planes;
} ContourGrid;

/* Adds the outline of the part of the grid that is in every half-plane, and labelled contours at
 * round values within it. Returns false if no grid point is in that part. */
[[nodiscard]] bool figure_add_contours(Figure *figure, const ContourGrid *grid);
