/* Axis ranges, tick selection, and the data ranges of a figure. */
#pragma once

#include "base/text.h"
#include "plot/figure.h"

typedef struct {
    Axis axis;
    double low, high; /* low < high after scale_finalize_range */
    bool fractional;  /* some value is not an integer */
    double step;      /* tick spacing, if set by scale_fit_rows */
} AxisScale;

/* Create a scale, include each data value, then finalise it with `margin`, a fraction of the
 * range. */
AxisScale scale_new(Axis axis);
void scale_include_value(AxisScale *scale, double value);
void scale_finalize_range(AxisScale *scale, double margin);

/* Widens a finalised `scale` so that round tick values fall on evenly spaced chart rows. */
void scale_fit_rows(AxisScale *scale, int rows);

/* True if `value` is finite and, on a logarithmic axis, positive. */
bool scale_can_plot(const AxisScale *scale, double value);

/* Maps `value` to 0 at the start of the axis and 1 at its end. */
double scale_normalize_value(const AxisScale *scale, double value);

typedef struct {
    double value;
    const char *label;
} Tick;

typedef struct {
    size_t count, max_label_width; /* the width is in columns */
    Tick *items;
    double step; /* 0 unless the ticks are evenly spaced numbers */
    int digits;  /* significant digits that distinguish the labels */
} Ticks;

/* Returns at most `max_ticks` ticks, unless scale_fit_rows has fixed the step. */
Ticks scale_choose_ticks(Pool *pool, const AxisScale *scale, size_t max_ticks);

/* Returns as many ticks as fit in `columns`, with `gap` columns between labels. */
Ticks scale_fit_horizontal_ticks(Pool *pool, const AxisScale *scale, size_t columns, size_t gap);

typedef struct {
    double left, right, bottom, top;
} BoundingBox;

typedef struct {
    AxisScale x, y, z;
    double bar_width;
    bool has_heat;
} FigureExtent;

/* Returns the scales of `figure`, padded above and below by `y_margin`, a fraction of the y
 * range. */
FigureExtent figure_compute_extent(const Figure *figure, double y_margin);

/* Returns the rectangle of bar `i` in `layer`. */
BoundingBox get_bar_box(const FigureExtent *extent, const Layer *layer, size_t i);

/* Return the column count of a heat map, and the rectangle of cell `i`, which extends halfway to
 * its neighbours. */
size_t count_heat_columns(const Layer *layer);
BoundingBox get_heat_cell_box(const Layer *layer, size_t columns, size_t i);
