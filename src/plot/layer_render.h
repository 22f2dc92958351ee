/* Renders each kind of layer into character cells. */
#pragma once

#include "base/monitor.h"
#include "plot/chart.h"

/* Draws all layers of `figure`, back to front: fills, lines, then points and their labels. */
[[nodiscard]] bool layers_draw_all(Pool *pool, const Chart *chart, const Figure *figure,
                                   const FigureExtent *extent, bool coloured, Monitor *monitor,
                                   Error *error);

constexpr int LEGEND_KEY_WIDTH = 3;

/* Draws the legend key of layer `n` at (x, y). */
void layer_draw_legend_key(CanvasRegion region, int x, int y, const Figure *figure, size_t n,
                           bool coloured);
