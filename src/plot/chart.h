/* Character-cell axes around a plot area, and the mapping from data values to dots. */
#pragma once

#include "plot/canvas.h"
#include "plot/scale.h"

typedef struct {
    CanvasRegion area;
    AxisScale x, y;
} Chart;

/* Draws the y axis at the left of `region`, and the x axis in its last `x_axis_rows` rows. With one
 * row, labels are inline; otherwise they go below the line, staggered if they overlap. */
Chart chart_new(Pool *pool, CanvasRegion region, AxisScale x, AxisScale y, int x_axis_rows);

/* Returns the rows that the x axis needs for all its category labels at `width` columns. */
int chart_count_x_axis_rows(Pool *pool, const AxisScale *x, const AxisScale *y, int width);

/* Map `value` to a dot coordinate, clamped to the plot area. */
int chart_map_x(const Chart *chart, double value);
int chart_map_y(const Chart *chart, double value);

void chart_draw_curve(const Chart *chart, const double *x, const double *y, size_t count,
                      TextStyle style);
