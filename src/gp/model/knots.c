#include "gp/model/knots.h"

#include "gp/model/grid.h"

#include <math.h>
#include <string.h>

/* up to this count, every distinct time is a knot and the model is exact */
constexpr int MAX_EXACT_KNOTS = 64;
constexpr int MAX_FILLED_KNOTS = 400;

/* Subdivides each gap of `fixed` into intervals of at most `spacing`. Returns the knot count; `out`
 * may be nullptr. */
static size_t subdivide_gaps(Times fixed, double spacing, double *out)
{
    size_t count = 0;
    for (size_t i = 0; i < fixed.count; i++) {
        const double gap = i + 1 < fixed.count ? fixed.items[i + 1] - fixed.items[i] : 0;
        const size_t interval_count = (size_t)fmax(1, ceil(gap / spacing - 1e-6));
        for (size_t j = 0; out && j < interval_count; j++)
            out[count + j] = fixed.items[i] + gap * (double)j / (double)interval_count;
        count += interval_count;
    }
    return count;
}

/* Returns `grid` plus the `times` that are more than `tolerance` from it and from each other. */
static Times merge_times(Pool *pool, Times grid, Times times, double tolerance)
{
    double *points = NEW(pool, double, grid.count + times.count);
    size_t count = 0;
    for (size_t i = 0; i < times.count; i++)
        if ((!grid.count || fabs(grid.items[grid_find_nearest(grid, times.items[i])] -
                                 times.items[i]) > tolerance) &&
            (!count || times.items[i] - points[count - 1] > tolerance))
            points[count++] = times.items[i];
    if (grid.count)
        memcpy(points + count, grid.items, grid.count * sizeof *points);
    return times_sort_unique(pool, points, count + grid.count);
}

Times knots_choose(Pool *pool, Times grid, Times distinct, double spacing)
{
    if (!distinct.count)
        return grid;
    const double ends[] = {distinct.items[0], distinct.items[distinct.count - 1]};
    const double tolerance = grid_get_tolerance(distinct);
    const Times fixed_knots = merge_times(pool, grid, (Times){2, ends}, tolerance);
    spacing = fmax(spacing, (fixed_knots.items[fixed_knots.count - 1] - fixed_knots.items[0]) /
                                MAX_FILLED_KNOTS);
    const size_t filled_count =
        fixed_knots.count > 1 ? subdivide_gaps(fixed_knots, spacing, nullptr) : 1;
    if (distinct.count <= grid.count + MAX_FILLED_KNOTS) {
        const Times exact = merge_times(pool, grid, distinct, tolerance);
        if (exact.count <= MAX_EXACT_KNOTS || exact.count <= filled_count)
            return exact;
    }
    double *points = NEW(pool, double, filled_count);
    return times_sort_unique(pool, points, subdivide_gaps(fixed_knots, spacing, points));
}

/* Sets the Lagrange weights of `stencil`. Returns false if uneven knots make their L1 norm 4 or
 * more. */
static bool compute_lagrange_weights(Times knots, double time, Stencil *stencil)
{
    const double *points = knots.items + stencil->first_knot;
    double weight_norm = 0;
    for (size_t j = 0; j < stencil->width; j++) {
        double weight = 1;
        for (size_t l = 0; l < stencil->width; l++)
            if (l != j)
                weight *= (time - points[l]) / (points[j] - points[l]);
        stencil->weights[j] = weight;
        weight_norm += fabs(weight);
    }
    return weight_norm < 4;
}

Stencil stencil_build(Times knots, double time)
{
    const size_t nearest = grid_find_nearest(knots, time);
    if (time <= knots.items[0] || time >= knots.items[knots.count - 1] ||
        fabs(knots.items[nearest] - time) <= grid_get_tolerance(knots))
        return (Stencil){nearest, 1, {1}};
    const size_t left_knot = nearest - (knots.items[nearest] > time);
    Stencil stencil = {left_knot ? left_knot - 1 : 0, knots.count < 4 ? knots.count : 4, {}};
    if (stencil.first_knot + stencil.width > knots.count)
        stencil.first_knot = knots.count - stencil.width;
    if (!compute_lagrange_weights(knots, time, &stencil)) {
        stencil = (Stencil){left_knot, 2, {}};
        compute_lagrange_weights(knots, time, &stencil);
    }
    return stencil;
}

void stencils_gather(const Stencil *stencils, size_t n, const Matrix *m, double *out)
{
    for (size_t i = 0; i < n; i++) {
        const Stencil *row = &stencils[i];
        for (size_t j = 0; j <= i; j++) {
            double sum = 0;
            for (size_t l = 0; l < row->width; l++)
                sum += row->weights[l] *
                       stencil_interpolate(&stencils[j], &AT(m, row->first_knot + l, 0));
            out[i * n + j] = out[j * n + i] = sum;
        }
    }
}

void stencils_scatter(const Stencil *stencils, size_t n, const double *block, double scale,
                      Matrix *m)
{
    for (size_t i = 0; i < n; i++)
        for (size_t l = 0; l < stencils[i].width; l++) {
            double *row = &AT(m, stencils[i].first_knot + l, 0);
            const double outer = scale * stencils[i].weights[l];
            for (size_t j = 0; j < n; j++)
                stencil_add_transpose(&stencils[j], outer * block[i * n + j], row);
        }
}
