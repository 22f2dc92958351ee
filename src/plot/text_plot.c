#include "plot/text_plot.h"

#include "plot/layer_render.h"
#include "plot/palette.h"

#include <math.h>

constexpr int MIN_PLOT_WIDTH = 30;
constexpr int MAX_PLOT_WIDTH = 200;
constexpr int MIN_PLOT_ROWS = 6;
constexpr int MAX_PLOT_ROWS = 64;
constexpr int MAX_HEADER_ROWS = 8;
constexpr int COLOUR_BAR_WIDTH = 10;
constexpr int LEGEND_GAP = 2;

typedef struct {
    CanvasRegion region;
    int x, y;
} LegendCursor;

/* Moves `cursor` to the next row if fewer than `width` columns remain. */
static void wrap_if_needed(LegendCursor *cursor, int width)
{
    if (cursor->x && cursor->x + width > cursor->region.width) {
        cursor->x = 0;
        cursor->y++;
    }
}

static void draw_legend_text(LegendCursor *cursor, TextStyle style, const char *text)
{
    cursor->x = LEGEND_GAP + region_draw_truncated(cursor->region, cursor->x, cursor->y, style,
                                                   text, cursor->region.width - cursor->x);
}

static void draw_colour_bar(Pool *pool, LegendCursor *cursor, const AxisScale *z, bool coloured)
{
    const char *start = pool_format(pool, "%s %s ", z->axis.label ? z->axis.label : "",
                                    format_number_brief(z->low).text);
    const char *end = pool_format(pool, " %s", format_number_brief(z->high).text);
    wrap_if_needed(cursor, (int)(text_get_width(start) + COLOUR_BAR_WIDTH + text_get_width(end)));
    cursor->x = region_draw_text(cursor->region, cursor->x, cursor->y, (TextStyle){}, start);
    for (int i = 0; i < COLOUR_BAR_WIDTH; i++) {
        const double level = (double)i / (COLOUR_BAR_WIDTH - 1);
        palette_draw_heat_cell(cursor->region, cursor->x++, cursor->y,
                               z->axis.reversed ? 1 - level : level, coloured);
    }
    draw_legend_text(cursor, (TextStyle){}, end);
}

/* Draws the title, y axis label and legend. Returns the number of rows used. */
static int draw_header(Pool *pool, CanvasRegion region, const Figure *figure,
                       const FigureExtent *extent, bool coloured)
{
    LegendCursor cursor = {.region = region};
    if (figure->title)
        region_draw_truncated(region, 0, cursor.y++, (TextStyle){.bold = true}, figure->title,
                              region.width);
    if (figure->y.label)
        draw_legend_text(&cursor, (TextStyle){},
                         pool_format(pool, "%s %s", select_glyph("↑", "^"), figure->y.label));
    if (extent->has_heat)
        draw_colour_bar(pool, &cursor, &extent->z, coloured);
    for (size_t n = 0; n < figure->layer_count; n++) {
        const Layer *layer = &figure->layers[n];
        if (!layer->label || layer->kind == LAYER_HEAT)
            continue;
        wrap_if_needed(&cursor, LEGEND_KEY_WIDTH + 1 + (int)text_get_width(layer->label));
        layer_draw_legend_key(region, cursor.x, cursor.y, figure, n, coloured);
        cursor.x += LEGEND_KEY_WIDTH + 1;
        draw_legend_text(&cursor, (TextStyle){}, layer->label);
    }
    return MIN(cursor.y + (cursor.x > 0), region.height);
}

/* Returns the plot area's height. Each category gets 1 or 3 rows, so that its label is centred. */
static int choose_area_rows(const Axis *y, int available_rows, int width)
{
    const int rows =
        (int)fmax(MIN_PLOT_ROWS, fmin(available_rows, fmin(MAX_PLOT_ROWS, width / 4.0)));
    const int category_count = (int)fmin((double)y->category_count, MAX_PLOT_ROWS + 1);
    if (!category_count || category_count > MAX_PLOT_ROWS)
        return rows;
    return category_count * (rows >= 3 * category_count ? 3 : 1);
}

const char *text_plot_render(Pool *pool, const Figure *figure, size_t width, size_t height,
                             bool coloured, Monitor *monitor, Error *error)
{
    FigureExtent extent = figure_compute_extent(figure, 0);
    const int columns = (int)fmax(MIN_PLOT_WIDTH, fmin((double)width, MAX_PLOT_WIDTH));
    const int x_axis_rows = chart_count_x_axis_rows(pool, &extent.x, &extent.y, columns);
    const int footer_rows = x_axis_rows + (figure->x.label != nullptr);
    const CanvasRegion page =
        canvas_new(pool, columns, MAX_HEADER_ROWS + MAX_PLOT_ROWS + footer_rows);
    const int header_rows =
        draw_header(pool, region_get_subregion(page, 0, 0, columns, MAX_HEADER_ROWS), figure,
                    &extent, coloured);
    const int rows = choose_area_rows(&figure->y, (int)height - header_rows - footer_rows, columns);
    if (!extent.has_heat)
        scale_fit_rows(&extent.y, rows);
    const Chart chart =
        chart_new(pool, region_get_subregion(page, 0, header_rows, columns, rows + x_axis_rows),
                  extent.x, extent.y, x_axis_rows);
    if (figure->x.label) {
        const char *label = pool_format(pool, "%s %s", figure->x.label, select_glyph("→", "->"));
        const int padding = (int)fmax(0, chart.area.width - (double)text_get_width(label));
        const int x = columns - chart.area.width + padding / 2;
        region_draw_truncated(page, x, header_rows + rows + x_axis_rows, (TextStyle){}, label,
                              columns - x);
    }
    if (!layers_draw_all(pool, &chart, figure, &extent, coloured, monitor, error))
        return nullptr;
    return region_render_string(
        pool, region_get_subregion(page, 0, 0, columns, header_rows + rows + footer_rows),
        coloured);
}
