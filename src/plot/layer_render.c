#include "plot/layer_render.h"

#include "plot/palette.h"
#include "plot/script.h"

#include <math.h>

constexpr int MAX_MARKERS = 250;  /* larger layers are drawn as dots */
constexpr int MARKER_SPACING = 9; /* cells between the markers that distinguish monochrome lines */
constexpr int DASH_LENGTH = 3;    /* in dots */

typedef struct {
    int width, height;
    bool *dots; /* row-major, top row first */
} Raster;

typedef struct {
    Raster strokes; /* lines, or the outline of a band or of bars */
    Raster marks;   /* points */
} LayerRaster;

static void add_pages(StringBuffer *script, const Layer *layer, size_t n)
{
    const char *interval = layer->horizontal ? "3:2:($4-$3):(0)" : "1:3:(0):($4-$3)";
    buffer_append_format(script, "plot NaN");
    if (layer->kind == LAYER_LINE)
        buffer_append_format(script, ", $layer%zu with lines", n);
    else if (layer->kind == LAYER_BAND)
        buffer_append_format(script, ", for [edge=2:3] $layer%zu using 1:edge with lines", n);
    else if (layer->kind == LAYER_INTERVAL)
        buffer_append_format(script, ", $layer%zu using %s with vectors nohead", n, interval);
    else if (layer->kind == LAYER_BARS)
        buffer_append_format(script, ", $layer%zu using 1:2:3:4:5:6 with boxxyerror", n);
    buffer_append_format(script, "\nplot NaN");
    if (layer->kind == LAYER_POINTS || layer->kind == LAYER_INTERVAL || layer->has_markers)
        buffer_append_format(script, ", $layer%zu using 1:2 with dots", n);
    buffer_append_format(script, "\n");
}

static Raster read_page(Pool *pool, const char *page, int width, int height)
{
    const Raster raster = {width, height, NEW(pool, bool, (size_t)(width * height))};
    for (int x = 0, y = 0; *page && y < height; page++) {
        if (*page == '\n') {
            x = 0;
            y++;
        } else if (x < width) {
            raster.dots[y * width + x++] = *page != ' ';
        }
    }
    return raster;
}

/* Returns one LayerRaster per layer, empty for a heat map. Gnuplot 5 has no braille terminal, so
 * its dumb terminal runs at one character per dot, with separate pages for each layer. */
static LayerRaster *rasterize_layers(Pool *pool, const Figure *figure, const FigureExtent *extent,
                                     int width, int height, Monitor *monitor, Error *error)
{
    StringBuffer script = {.pool = pool}, output = {.pool = pool};
    buffer_append_format(&script,
                         "set terminal dumb feed mono size %d,%d\nset margins 0,0,0,0\n"
                         "unset tics\nunset border\nunset key\nset samples 2\n",
                         width, height);
    script_append_range(&script, "x", &extent->x);
    script_append_range(&script, "y", &extent->y);
    if (!extent->has_heat || figure->layer_count > 1)
        script_append_data(&script, figure, extent);
    for (size_t n = 0; n < figure->layer_count; n++)
        add_pages(&script, &figure->layers[n], n);
    if (!gnuplot_run_script(buffer_get_string(&script), GNUPLOT_TIMEOUT_SECONDS, monitor, &output,
                            error))
        return nullptr;

    size_t count;
    char **pages = text_split(pool, buffer_get_string(&output), "\f", &count);
    if (count != 2 * figure->layer_count + 1) {
        error_set(error, "gnuplot did not draw the whole plot");
        return nullptr;
    }
    LayerRaster *rasters = NEW(pool, LayerRaster, figure->layer_count);
    for (size_t n = 0; n < figure->layer_count; n++)
        rasters[n] = (LayerRaster){read_page(pool, pages[2 * n + 1], width, height),
                                   read_page(pool, pages[2 * n + 2], width, height)};
    return rasters;
}

static bool is_dot_set(Raster raster, int x, int y)
{
    return raster.dots[y * raster.width + x];
}

/* Sets *first and *last to the outermost set dots in column `line` (row, if `is_row`). Returns
 * false if there are none. */
static bool find_dot_range(Raster raster, bool is_row, int line, int *first, int *last)
{
    *first = -1;
    for (int i = 0; i < (is_row ? raster.width : raster.height); i++)
        if (is_row ? is_dot_set(raster, i, line) : is_dot_set(raster, line, i)) {
            *first = *first < 0 ? i : *first;
            *last = i;
        }
    return *first >= 0;
}

/* Returns the fill glyph of band `n`. In monochrome it is darker over a faint band, and otherwise
 * alternates. */
static const char *select_band_glyph(const Figure *figure, size_t n, bool coloured)
{
    size_t earlier_band_count = 0;
    bool on_faint = false;
    for (const Layer *layer = figure->layers; layer < figure->layers + n; layer++) {
        earlier_band_count += layer->kind == LAYER_BAND;
        on_faint |= layer->kind == LAYER_BAND && layer->colour == COLOUR_FAINT;
    }
    return (on_faint || earlier_band_count % 2) && !coloured ? select_glyph("▒", "=")
                                                             : select_glyph("░", ":");
}

static bool has_points(const Figure *figure, int colour)
{
    for (size_t n = 0; n < figure->layer_count; n++)
        if (figure->layers[n].kind == LAYER_POINTS && figure->layers[n].colour == colour)
            return true;
    return false;
}

/* True if monochrome output needs markers to distinguish labelled line `layer` from another with
 * the same dash style. False if it has data points, which markers would resemble. */
static bool needs_markers(const Figure *figure, const Layer *layer, bool coloured)
{
    bool is_ambiguous = false;
    for (const Layer *other = figure->layers; other < figure->layers + figure->layer_count; other++)
        is_ambiguous |= other->kind == LAYER_LINE && other->label &&
                        other->colour != layer->colour && other->dashed == layer->dashed;
    return is_ambiguous && !coloured && layer->label && layer->colour != COLOUR_FAINT &&
           !layer->has_markers && !has_points(figure, layer->colour);
}

/* Fills a cell of band `n` with a background tint if available, otherwise with a shade glyph that
 * curves overwrite. */
static void shade_cell(CanvasRegion region, int x, int y, const Figure *figure, size_t n,
                       bool coloured)
{
    const int colour = figure->layers[n].colour;
    if (coloured && palette_get_tint(colour))
        region_set_background(region, x, y, palette_get_tint(colour));
    else
        region_draw_text(region, x, y, palette_get_style(colour),
                         select_band_glyph(figure, n, coloured));
}

/* Fills the cells whose centres lie inside `outline`; thinner parts of the band are not drawn. */
static void draw_band(CanvasRegion area, Raster outline, const Figure *figure, size_t n,
                      bool coloured)
{
    for (int x = 0; x < outline.width; x += DOTS_PER_CELL_X) {
        int top, bottom;
        if (!find_dot_range(outline, false, x, &top, &bottom) &&
            !find_dot_range(outline, false, x + 1, &top, &bottom))
            continue;
        for (int y = (top + 2) / DOTS_PER_CELL_Y;
             bottom - top > 2 && y * DOTS_PER_CELL_Y + 1 <= bottom; y++)
            shade_cell(area, x / DOTS_PER_CELL_X, y, figure, n, coloured);
    }
}

static void draw_bars(CanvasRegion area, Raster outline, bool horizontal, TextStyle style)
{
    for (int line = 0; line < (horizontal ? outline.height : outline.width); line++) {
        int first, last;
        if (!find_dot_range(outline, horizontal, line, &first, &last))
            continue;
        if (horizontal)
            region_draw_line(area, first, line, last, line, style);
        else
            region_draw_line(area, line, first, line, last, style);
    }
}

static void draw_dots(CanvasRegion area, Raster raster, bool dashed, TextStyle style)
{
    for (int y = 0; y < raster.height; y++)
        for (int x = 0; x < raster.width; x++) {
            const bool is_vertical = (y && is_dot_set(raster, x, y - 1)) ||
                                     (y + 1 < raster.height && is_dot_set(raster, x, y + 1));
            if (is_dot_set(raster, x, y) && !(dashed && (is_vertical ? y : x) / DASH_LENGTH % 2))
                region_draw_dot(area, x, y, style);
        }
}

/* Draws `glyph` at each set dot of every `stride`-th column, starting at `first`. */
static void draw_glyphs(CanvasRegion area, Raster raster, int first, int stride, int colour,
                        const char *glyph)
{
    for (int x = first; x < raster.width; x += stride)
        for (int y = 0; y < raster.height; y++)
            if (is_dot_set(raster, x, y))
                region_draw_text(area, x / DOTS_PER_CELL_X, y / DOTS_PER_CELL_Y,
                                 palette_get_style(colour), glyph);
}

/* Finds the range of cells with centres between `from` and `to`, or the nearest cell if there is
 * none. */
static void find_cell_range(double from, double to, int cells, int *first, int *last)
{
    const double low = fmin(from, to) * cells, high = fmax(from, to) * cells;
    *first = (int)ceil(low - 0.5);
    *last = (int)ceil(high - 0.5) - 1;
    if (*last < *first)
        *first = *last = (int)((low + high) / 2);
}

/* Draws a heat map without gnuplot, whose dumb terminal has no shading. Each cell shows the mean of
 * the values that overlap it. */
static void draw_heat(Pool *pool, CanvasRegion area, const Layer *layer, const FigureExtent *extent,
                      bool coloured)
{
    const size_t cells = (size_t)area.width * (size_t)area.height,
                 columns = count_heat_columns(layer);
    double *sums = NEW(pool, double, cells), *counts = NEW(pool, double, cells);
    for (size_t i = 0; i < layer->count; i++) {
        const BoundingBox box = get_heat_cell_box(layer, columns, i);
        int left, right, top, bottom;
        find_cell_range(scale_normalize_value(&extent->x, box.left),
                        scale_normalize_value(&extent->x, box.right), area.width, &left, &right);
        find_cell_range(1 - scale_normalize_value(&extent->y, box.top),
                        1 - scale_normalize_value(&extent->y, box.bottom), area.height, &top,
                        &bottom);
        for (int y = top; y <= bottom; y++)
            for (int x = left; x <= right; x++)
                if (region_get_cell(area, x, y) && scale_can_plot(&extent->z, layer->z[i])) {
                    sums[y * area.width + x] += scale_normalize_value(&extent->z, layer->z[i]);
                    counts[y * area.width + x]++;
                }
    }
    for (int i = 0; i < (int)cells; i++)
        if (counts[i] > 0)
            palette_draw_heat_cell(area, i % area.width, i / area.width, sums[i] / counts[i],
                                   coloured);
}

/* Draws each point's label to its right or left, where it overlaps no marker or label. */
static void draw_point_labels(const Chart *chart, const Layer *layer)
{
    for (size_t i = 0; i < layer->count; i++) {
        if (!layer->point_labels[i] || !scale_can_plot(&chart->x, layer->x[i]) ||
            !scale_can_plot(&chart->y, layer->y[i]))
            continue;
        const int x = chart_map_x(chart, layer->x[i]) / DOTS_PER_CELL_X;
        const int y = chart_map_y(chart, layer->y[i]) / DOTS_PER_CELL_Y;
        const int width = (int)text_get_width(layer->point_labels[i]);
        if (region_is_free(chart->area, x + 1, y, width + 1))
            region_draw_text(chart->area, x + 1, y, (TextStyle){}, layer->point_labels[i]);
        else if (region_is_free(chart->area, x - width - 1, y, width + 1))
            region_draw_text(chart->area, x - width, y, (TextStyle){}, layer->point_labels[i]);
    }
}

static void draw_strokes(CanvasRegion area, const Layer *layer, const LayerRaster *raster)
{
    const TextStyle style = palette_get_style(layer->colour);
    if (layer->kind == LAYER_BARS)
        draw_bars(area, raster->strokes, layer->horizontal, style);
    else if (layer->kind == LAYER_INTERVAL)
        draw_glyphs(area, raster->strokes, 0, 1, layer->colour,
                    layer->horizontal ? select_glyph("─", "-") : select_glyph("│", "|"));
    else if (layer->kind != LAYER_BAND)
        draw_dots(area, raster->strokes, layer->dashed, style);
    draw_dots(area, raster->marks, false, style);
}

bool layers_draw_all(Pool *pool, const Chart *chart, const Figure *figure,
                     const FigureExtent *extent, bool coloured, Monitor *monitor, Error *error)
{
    const Layer *layers = figure->layers;
    const CanvasRegion area = chart->area;
    const LayerRaster *rasters =
        rasterize_layers(pool, figure, extent, area.width * DOTS_PER_CELL_X,
                         area.height * DOTS_PER_CELL_Y, monitor, error);
    if (!rasters)
        return false;
    for (size_t n = 0; n < figure->layer_count; n++)
        if (layers[n].kind == LAYER_HEAT)
            draw_heat(pool, area, &layers[n], extent, coloured);
        else if (layers[n].kind == LAYER_BAND)
            draw_band(area, rasters[n].strokes, figure, n, coloured);
        else if (layers[n].colour == COLOUR_FAINT)
            draw_strokes(area, &layers[n], &rasters[n]);
    for (size_t n = 0; n < figure->layer_count; n++)
        if (layers[n].colour != COLOUR_FAINT)
            draw_strokes(area, &layers[n], &rasters[n]);
    for (size_t n = 0; n < figure->layer_count; n++) {
        const char *marker = palette_get_marker(layers[n].colour);
        const int stride = MARKER_SPACING * DOTS_PER_CELL_X;
        if (layers[n].kind == LAYER_LINE && needs_markers(figure, &layers[n], coloured))
            draw_glyphs(area, rasters[n].strokes, (4 + 6 * (int)n) % stride, stride,
                        layers[n].colour, marker);
        if (layers[n].count <= MAX_MARKERS && layers[n].colour != COLOUR_FAINT)
            draw_glyphs(area, rasters[n].marks, 0, 1, layers[n].colour, marker);
    }
    for (size_t n = 0; n < figure->layer_count; n++)
        if (layers[n].point_labels)
            draw_point_labels(chart, &layers[n]);
    return true;
}

void layer_draw_legend_key(CanvasRegion region, int x, int y, const Figure *figure, size_t n,
                           bool coloured)
{
    const Layer *layer = &figure->layers[n];
    const TextStyle style = palette_get_style(layer->colour);
    const bool line = layer->kind == LAYER_LINE;
    if (layer->kind == LAYER_BAND)
        for (int i = 0; i < LEGEND_KEY_WIDTH; i++)
            shade_cell(region, x + i, y, figure, n, coloured);
    else if (layer->kind == LAYER_BARS)
        region_draw_repeated(region, x, y, style, select_glyph("⣿", "#"), LEGEND_KEY_WIDTH);
    else if (layer->kind == LAYER_INTERVAL)
        region_draw_repeated(region, x, y, style, select_glyph("─", "-"), LEGEND_KEY_WIDTH);
    else if (layer->kind != LAYER_POINTS)
        region_draw_repeated(region, x, y, style,
                             layer->dashed ? select_glyph("⠂", ".") : select_glyph("⠒", "-"),
                             LEGEND_KEY_WIDTH);
    if (layer->kind == LAYER_POINTS || layer->kind == LAYER_INTERVAL || layer->has_markers ||
        (line && !layer->dashed && has_points(figure, layer->colour)) ||
        (line && needs_markers(figure, layer, coloured)))
        region_draw_text(
            region, x + 1, y, style,
            palette_get_marker(line || layer->count <= MAX_MARKERS ? layer->colour : COLOUR_FAINT));
}
