/* An upper bound on x' T x over a region, for positive semidefinite T, by branch and bound.
 *
 * On a simplex the row x lies in the convex hull of its Bernstein control points, so the largest
 * value at those bounds the form. Simplices are bisected along their longest edge. */
#pragma once

#include "factorial/model/linear_model.h"

typedef struct Triangulation Triangulation;

/* Returns nullptr if `model` has too many factors, level combinations or faces, or a term of more
 * than three numeric factors. */
const Triangulation *triangulation_new(Pool *pool, const LinearModel *model);

typedef struct {
    size_t count, capacity;
    double *points; /* rows of factor_count coordinates */
} PointList;

/* Appends to `violators`, up to its capacity, points at which the form exceeds `known_value`. */
double bound_form_maximum(const Triangulation *triangulation, const Matrix *form,
                          double known_value, double max_work, PointList *violators);
