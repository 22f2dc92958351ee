/* A declarative plot description, built by commands and rendered through gnuplot.h. */
#pragma once

#include "base/pool.h"

typedef enum {
    LAYER_LINE,   /* x, y; a NaN y breaks the line, so one layer can hold many curves */
    LAYER_POINTS, /* x, y; optional point_labels */
    LAYER_BAND,   /* x, low, high */
    /* points x, y with error bars from low to high: along y, or x if `horizontal` */
    LAYER_INTERVAL,
    LAYER_BARS, /* x, y */
    LAYER_HEAT, /* x, y, z over a full grid, x varying fastest */
} LayerKind;

constexpr int COLOUR_FAINT = -1; /* grey, for background layers; 0, 1, 2 ... index the palette */

/* One data series. Its arrays are not copied, and must outlive the figure's pool. */
typedef struct {
    LayerKind kind;
    const char *label; /* legend entry; nullptr for none */
    int colour;
    bool dashed, has_markers, horizontal; /* has_markers: also draw a line's points */
    size_t count;
    const double *x, *y, *low, *high, *z;
    const char *const *point_labels;
} Layer;

typedef struct {
    const char *label;
    bool logarithmic, reversed, from_zero;
    /* fraction of the values' magnitude, so that rounding error is not magnified */
    double min_relative_range;
    size_t category_count; /* if nonzero, `categories` label the values 0, 1, 2 ... */
    const char *const *categories;
    bool is_hidden; /* no ticks, and in an image no line */
} Axis;

typedef struct {
    Pool *pool;
    const char *title;
    const char *caption; /* one sentence that explains the figure */
    Axis x, y, z;
    size_t layer_count;
    Layer *layers;
} Figure;

static inline void figure_add_layer(Figure *figure, Layer layer)
{
    figure->layers = RESIZE(figure->pool, Layer, figure->layers, figure->layer_count + 1);
    figure->layers[figure->layer_count++] = layer;
}
