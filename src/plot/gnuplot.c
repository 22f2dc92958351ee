#include "plot/gnuplot.h"

#include "plot/palette.h"
#include "plot/script.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int DEFAULT_WIDTH = 960;
constexpr int DEFAULT_HEIGHT = 600;
constexpr int PIXELS_PER_INCH = 120;   /* for PDF output */
constexpr int PLOT_TEXT_COLUMNS = 100; /* plot width in characters */
constexpr int MAX_X_CATEGORIES = 48;
constexpr int MAX_Y_CATEGORIES = 32;
constexpr int MAX_LABEL_WIDTH = 28;
constexpr int MAX_BORDERED_CELLS = 1024; /* heat maps up to this size get white cell borders */

/* Truncates and quotes `label`, doubling each %, since gnuplot treats tick labels as format
 * strings. */
static const char *escape_tick_label(Pool *pool, const char *label)
{
    StringBuffer text = {.pool = pool};
    const size_t length = text_count_fitting_bytes(label, MAX_LABEL_WIDTH);
    for (size_t i = 0; i < length; i++)
        buffer_append_format(&text, "%s%c", label[i] == '%' ? "%" : "", label[i]);
    buffer_append_format(&text, "%s", label[length] ? "..." : "");
    return script_quote_string(pool, buffer_get_string(&text));
}

static void add_axis(StringBuffer *script, const char *name, const AxisScale *scale, Ticks ticks)
{
    script_append_range(script, name, scale);
    if (scale->axis.is_hidden) {
        buffer_append_format(script, "unset %stics\nunset border\n", name);
        return;
    }
    if (scale->axis.label)
        buffer_append_format(script, "set %slabel %s\n", name,
                             script_quote_string(script->pool, scale->axis.label));
    buffer_append_format(script, "set %stics nomirror out scale 0.6,0 ", name);
    if (ticks.step)
        buffer_append_format(script, "%.15g format \"%%.%dg\"", ticks.step, ticks.digits);
    for (size_t i = 0; !ticks.step && i < ticks.count; i++)
        buffer_append_format(script, "%s%s %.15g%s", i ? ", " : "(",
                             escape_tick_label(script->pool, ticks.items[i].label),
                             ticks.items[i].value, i + 1 == ticks.count ? ")" : "");
    buffer_append_format(script, "\n");
}

/* Appends the axis settings. Returns the height of the x tick labels, in text lines. */
static double add_axes(StringBuffer *script, const FigureExtent *extent)
{
    Pool *pool = script->pool;
    const Ticks x_ticks = extent->x.axis.category_count
                              ? scale_choose_ticks(pool, &extent->x, MAX_X_CATEGORIES)
                              : scale_fit_horizontal_ticks(pool, &extent->x, PLOT_TEXT_COLUMNS, 6);
    add_axis(script, "x", &extent->x, x_ticks);
    add_axis(
        script, "y", &extent->y,
        scale_choose_ticks(pool, &extent->y, extent->y.axis.category_count ? MAX_Y_CATEGORIES : 9));
    if (extent->has_heat) {
        add_axis(script, "cb", &extent->z, scale_choose_ticks(pool, &extent->z, 7));
        buffer_append_format(script, "set palette %s\n", heat_palette_definition);
    } else {
        buffer_append_format(script, "set grid linetype 1 linecolor \"#e8e8e8\"\n");
    }
    if (!extent->x.axis.category_count ||
        x_ticks.count * (x_ticks.max_label_width + 1) <= PLOT_TEXT_COLUMNS * 9 / 10)
        return 1;
    buffer_append_format(script, "set xtics rotate by 90 right\n");
    return 0.55 * fmin((double)x_ticks.max_label_width, MAX_LABEL_WIDTH) + 0.5;
}

/* Appends `caption` as a wrapped label at the bottom of the page. Returns its line count. */
static size_t add_caption(StringBuffer *script, const char *caption)
{
    size_t count = 0;
    StringBuffer lines = {.pool = script->pool};
    for (const char *remaining = caption; remaining && *remaining; count++) {
        const char *start = remaining;
        const int length = (int)wrap_line(&remaining, PLOT_TEXT_COLUMNS);
        buffer_append_format(
            &lines, "%s%s", count ? ".\"\\n\"." : "",
            script_quote_string(script->pool, pool_format(script->pool, "%.*s", length, start)));
    }
    if (count)
        buffer_append_format(
            script, "set label %s at screen 0.5, character %zu center textcolor \"#555555\"\n",
            buffer_get_string(&lines), count);
    return count;
}

/* Appends the title and, below it, the legend, in columns as wide as its longest entry. */
static void add_title_and_legend(StringBuffer *script, const Figure *figure)
{
    size_t entries = 0, max_width = 0;
    for (size_t n = 0; n < figure->layer_count; n++) {
        const char *label =
            figure->layers[n].kind == LAYER_HEAT ? nullptr : figure->layers[n].label;
        entries += label != nullptr;
        max_width = label && text_get_width(label) > max_width ? text_get_width(label) : max_width;
    }
    const size_t columns = (size_t)fmax(1, 0.9 * PLOT_TEXT_COLUMNS / ((double)max_width + 8));
    const size_t rows = (entries + columns - 1) / columns;
    buffer_append_format(script, "set tmargin %g\n", (double)rows + (figure->title ? 3 : 1.4));
    buffer_append_format(
        script,
        "set key at graph 0.5, 1.015 center bottom Left reverse samplen 2 width 1.5 maxrows %zu\n",
        rows ? rows : 1);
    if (figure->title)
        buffer_append_format(script, "set title %s font \"sans-serif:Bold\" offset 0, %g\n",
                             script_quote_string(script->pool, figure->title), (double)rows - 0.1);
}

static void add_point_labels(StringBuffer *script, const FigureExtent *extent, const Layer *layer)
{
    for (size_t i = 0; layer->point_labels && i < layer->count; i++)
        if (layer->point_labels[i] && scale_can_plot(&extent->x, layer->x[i]) &&
            scale_can_plot(&extent->y, layer->y[i]))
            buffer_append_format(script, "set label %s at %.15g, %.15g offset 0.8, 0 front\n",
                                 script_quote_string(script->pool, layer->point_labels[i]),
                                 layer->x[i], layer->y[i]);
}

static void add_layer(StringBuffer *script, const Layer *layer, size_t n, const char *dashes)
{
    /* same shapes as palette_get_marker */
    static const int point_types[] = {7, 9, 5, 13, 11, 6, 4};
    const bool faint = layer->colour <= COLOUR_FAINT;
    const char *points =
        pool_format(script->pool, "pointtype %d pointsize %.2g",
                    point_types[faint ? 0 : (size_t)layer->colour % COUNT_OF(point_types)],
                    fmax(0.25, fmin(faint ? 0.6 : 1.1, 12 / sqrt((double)layer->count + 1))));
    buffer_append_format(script, "$layer%zu ", n);
    switch (layer->kind) {
    case LAYER_LINE:
        buffer_append_format(
            script, "with %s %s %s linewidth %g", layer->has_markers ? "linespoints" : "lines",
            layer->has_markers ? points : "", layer->dashed ? dashes : "", faint ? 1 : 2.2);
        break;
    case LAYER_POINTS:
        buffer_append_format(script, "with points %s", points);
        break;
    case LAYER_BAND:
        buffer_append_format(
            script, "using 1:2:3 with filledcurves fillstyle transparent solid 0.22 noborder");
        break;
    case LAYER_INTERVAL:
        buffer_append_format(script, "using 1:2:3:4 with %cerrorbars %s linewidth 1.6",
                             layer->horizontal ? 'x' : 'y', points);
        break;
    case LAYER_BARS:
        buffer_append_format(script,
                             "using 1:2:3:4:5:6 with boxxyerror fillstyle solid 0.85 noborder");
        break;
    case LAYER_HEAT:
        buffer_append_format(
            script, "using 1:2:3:4:5:6:7 with boxxyerror fillstyle solid %sfillcolor palette",
            layer->count <= MAX_BORDERED_CELLS ? "border rgb \"#ffffff\" " : "");
        break;
    }
    if (layer->kind != LAYER_HEAT) /* large faint layers are translucent, to show density */
        buffer_append_format(script, " linecolor rgb \"#%s%s\"",
                             faint && layer->count > 200 && layer->kind <= LAYER_POINTS ? "70" : "",
                             palette_get_hex(layer->colour) + 1);
    if (layer->label && layer->kind != LAYER_HEAT)
        buffer_append_format(script, " title %s", script_quote_string(script->pool, layer->label));
    else
        buffer_append_format(script, " notitle");
}

static const char *build_script(Pool *pool, const Figure *figure, const char *dashes)
{
    const FigureExtent extent = figure_compute_extent(figure, 0.04);
    StringBuffer script = {.pool = pool};
    buffer_append_format(&script, "set encoding utf8\nset termoption noenhanced\n");
    script_append_data(&script, figure, &extent);
    add_title_and_legend(&script, figure);
    buffer_append_format(&script, "set border 3 linecolor \"#555555\"\n");
    const double bottom_margin = add_axes(&script, &extent) + (figure->x.label ? 3.0 : 1.6);
    buffer_append_format(&script, "set bmargin %g\n",
                         bottom_margin + (double)add_caption(&script, figure->caption));
    for (size_t n = 0; n < figure->layer_count; n++)
        add_point_labels(&script, &extent, &figure->layers[n]);
    buffer_append_format(&script, "plot NaN notitle"); /* draws the axes even without data */
    for (size_t n = 0; n < figure->layer_count; n++) {
        buffer_append_format(&script, ", \\\n    ");
        add_layer(&script, &figure->layers[n], n, dashes);
    }
    buffer_append_format(&script, "\n");
    return buffer_get_string(&script);
}

const char *gnuplot_build_script(Pool *pool, const Figure *figure)
{
    return build_script(pool, figure, "dashtype (4,4)");
}

static const char *format_terminal(Pool *pool, ImageOptions options)
{
    const size_t width = options.width ? options.width : DEFAULT_WIDTH;
    const size_t height = options.height ? options.height : DEFAULT_HEIGHT;
    const double font_size = fmax(7, fmin((double)width / 87, (double)height / 45));
    switch (options.format) {
    case IMAGE_PNG:
        return pool_format(pool, "pngcairo size %zu,%zu font \"sans,%.0f\"", width, height,
                           font_size);
    case IMAGE_SVG:
        return pool_format(pool, "svg size %zu,%zu dynamic font \"sans-serif,%.0f\"", width, height,
                           1.3 * font_size);
    case IMAGE_PDF:
        return pool_format(pool, "pdfcairo size %gin,%gin font \"sans,%.0f\" linewidth 0.7",
                           (double)width / PIXELS_PER_INCH, (double)height / PIXELS_PER_INCH,
                           1.15 * font_size);
    default:
        return pool_format(pool, "sixelgd truecolor size %zu,%zu font \"sans,%.0f\"", width, height,
                           font_size);
    }
}

bool gnuplot_render_image(const Figure *figure, ImageOptions options, Monitor *monitor,
                          StringBuffer *bytes, Error *error)
{
    SCOPED_POOL(pool);
    const size_t initial_length = bytes->length;
    /* The sixel terminal has no dash types, but its line type 0 is dotted. */
    const char *plot = options.format == IMAGE_SIXEL ? build_script(pool, figure, "linetype 0")
                                                     : gnuplot_build_script(pool, figure);
    const char *script = pool_format(pool, "set terminal %s background \"#ffffff\"\n%s",
                                     format_terminal(pool, options), plot);
    const bool ok = gnuplot_run_script(script, GNUPLOT_TIMEOUT_SECONDS, monitor, bytes, error);
    return ok && (bytes->length > initial_length || FAIL(error, "gnuplot drew nothing"));
}

static const char *find_window_terminal(Pool *pool, Monitor *monitor, Error *error)
{
    static const char *const windows[] = {"qt", "wxt", "x11"};
    StringBuffer names = {.pool = pool};
    if (!gnuplot_run_script("set print '-'\nprint ' '.GPVAL_TERMINALS.' '\n",
                            GNUPLOT_TIMEOUT_SECONDS, monitor, &names, error))
        return nullptr;
    for (size_t i = 0; i < COUNT_OF(windows); i++)
        if (strstr(buffer_get_string(&names), pool_format(pool, " %s ", windows[i])))
            return windows[i];
    error_set(error, "this gnuplot cannot open windows (on Debian: apt install gnuplot-qt)");
    return nullptr;
}

bool gnuplot_open_window(const Figure *figure, Monitor *monitor, Error *error)
{
    const char *x11 = getenv("DISPLAY"), *wayland = getenv("WAYLAND_DISPLAY");
    if (!(x11 && *x11) && !(wayland && *wayland))
        return FAIL(error, "there is no display for a window; try to=plot.png");
    SCOPED_POOL(pool);
    const char *terminal = find_window_terminal(pool, monitor, error);
    if (!terminal)
        return false;
    const char *script =
        pool_format(pool, "set terminal %s persist noraise title \"nextrun\" size %d,%d\n%s",
                    terminal, DEFAULT_WIDTH, DEFAULT_HEIGHT, gnuplot_build_script(pool, figure));
    return gnuplot_run_script(script, GNUPLOT_TIMEOUT_SECONDS, monitor,
                              &(StringBuffer){.pool = pool}, error);
}
