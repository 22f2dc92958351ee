/* Renders a figure as text for a terminal. */
#pragma once

#include "base/monitor.h"
#include "plot/figure.h"

/* Renders `figure` with its title, legend and axes, but no caption. Exceeds `height` only if an
 * axis has more categories than rows. Returns nullptr if gnuplot fails. */
const char *text_plot_render(Pool *pool, const Figure *figure, size_t width, size_t height,
                             bool coloured, Monitor *monitor, Error *error);
