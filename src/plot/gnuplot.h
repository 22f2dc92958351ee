/* Renders figures with gnuplot: to an in-memory image, a script, or a window. */
#pragma once

#include "base/monitor.h"
#include "base/text.h"
#include "plot/figure.h"

typedef enum {
    IMAGE_PNG,
    IMAGE_SVG,
    IMAGE_PDF,
    IMAGE_SIXEL,
} ImageFormat;

typedef struct {
    ImageFormat format;
    size_t width, height; /* in pixels; 0 for the default */
} ImageOptions;

/* Appends the rendered image to `bytes`. SVG output is a complete file: to embed it in HTML, start
 * at "<svg". Fails if gnuplot is missing, crashes, times out or is cancelled. */
[[nodiscard]] bool gnuplot_render_image(const Figure *figure, ImageOptions options,
                                        Monitor *monitor, StringBuffer *bytes, Error *error);

/* Returns a script, with inline data, that draws `figure` on gnuplot's current terminal. */
const char *gnuplot_build_script(Pool *pool, const Figure *figure);

/* Shows `figure` in a persistent window. Fails if there is no display, or gnuplot has no
 * interactive terminal. */
bool gnuplot_open_window(const Figure *figure, Monitor *monitor, Error *error);
