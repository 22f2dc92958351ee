/* Curves are represented at knots; a visit between knots uses cubic interpolation of the four
 * nearest. Visit times stay exact, and cost is independent of the number of distinct times. */
#pragma once

#include "base/matrix.h"
#include "gp/model/data.h"

/* Interpolation weights: X(t) = sum of weights[j] X(knot first_knot + j), j < width. At a knot,
 * width is 1. */
typedef struct {
    size_t first_knot, width;
    double weights[4];
} Stencil;

/* Returns knots that include `grid` and span `distinct`: all distinct times if there are few,
 * otherwise evenly subdivided gaps of at most `spacing`, subject to a maximum knot count. */
Times knots_choose(Pool *pool, Times grid, Times distinct, double spacing);

/* Returns the stencil for `time`; outside the range of `knots` it selects the nearest knot. */
Stencil stencil_build(Times knots, double time);

static inline double stencil_interpolate(const Stencil *stencil, const double *knot_values)
{
    const double *w = stencil->weights, *x = knot_values + stencil->first_knot;
    if (stencil->width == 4)
        return (w[0] * x[0] + w[1] * x[1]) + (w[2] * x[2] + w[3] * x[3]);
    double sum = 0;
    for (size_t j = 0; j < stencil->width; j++)
        sum += w[j] * x[j];
    return sum;
}

/* Transpose of stencil_interpolate: adds `value` times each weight to `knot_values`. */
static inline void stencil_add_transpose(const Stencil *restrict stencil, double value,
                                         double *restrict knot_values)
{
    double *x = knot_values + stencil->first_knot;
    if (stencil->width == 4)
        for (size_t j = 0; j < 4; j++)
            x[j] += value * stencil->weights[j];
    else
        for (size_t j = 0; j < stencil->width; j++)
            x[j] += value * stencil->weights[j];
}

/* With A the n stencils as rows: out = A m A', n x n and contiguous, for symmetric m. */
void stencils_gather(const Stencil *stencils, size_t n, const Matrix *m, double *out);

/* m += scale A' block A. */
void stencils_scatter(const Stencil *stencils, size_t n, const double *block, double scale,
                      Matrix *m);
