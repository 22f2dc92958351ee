#include "plot/chart.h"

#include "plot/palette.h"

#include <math.h>

constexpr int MAX_LABEL_ROWS = 4;
constexpr int MAX_CATEGORY_TICKS = 400;

static int position_to_dot(double position, int dots)
{
    return (int)lround(fmin(fmax(position, 0), 1) * (dots - 1));
}

int chart_map_x(const Chart *chart, double value)
{
    return position_to_dot(scale_normalize_value(&chart->x, value),
                           chart->area.width * DOTS_PER_CELL_X);
}

int chart_map_y(const Chart *chart, double value)
{
    const int dots = chart->area.height * DOTS_PER_CELL_Y;
    return dots - 1 - position_to_dot(scale_normalize_value(&chart->y, value), dots);
}

void chart_draw_curve(const Chart *chart, const double *x, const double *y, size_t count,
                      TextStyle style)
{
    for (size_t i = 0; i < count; i++) {
        const size_t from = i && isfinite(y[i - 1]) ? i - 1 : i;
        if (isfinite(y[i]))
            region_draw_line(chart->area, chart_map_x(chart, x[from]), chart_map_y(chart, y[from]),
                             chart_map_x(chart, x[i]), chart_map_y(chart, y[i]), style);
    }
}

/* Returns ticks for at most every other row, unless the axis is categorical or only one tick would
 * remain. */
static Ticks choose_y_ticks(Pool *pool, const AxisScale *y, int rows)
{
    if (y->axis.category_count)
        return scale_choose_ticks(pool, y, (size_t)rows);
    for (int max_ticks = rows < 16 ? (rows + 1) / 2 : 8;; max_ticks++) {
        const Ticks ticks = scale_choose_ticks(pool, y, (size_t)max_ticks);
        if (ticks.count >= 2 || max_ticks >= rows)
            return ticks;
    }
}

static void draw_y_axis(CanvasRegion axis_region, const Chart *chart, Ticks ticks)
{
    const TextStyle faint = palette_get_style(COLOUR_FAINT);
    const int label_width = axis_region.width - 1;
    for (int row = 0; row < axis_region.height; row++)
        region_draw_text(axis_region, label_width, row, faint, select_glyph("│", "|"));
    for (size_t i = 0; i < ticks.count; i++) {
        const int row = chart_map_y(chart, ticks.items[i].value) / DOTS_PER_CELL_Y;
        const int padding = label_width - (int)text_get_width(ticks.items[i].label);
        if (!region_is_free(axis_region, 0, row, label_width))
            continue;
        region_draw_truncated(axis_region, MAX(padding, 0), row, (TextStyle){},
                              ticks.items[i].label, label_width);
        region_draw_text(axis_region, label_width, row, faint, select_glyph("┤", "+"));
    }
}

/* Centres `label` on `column`, in the first row without an overlap. Returns false if there is
 * none. */
static bool try_draw_label(CanvasRegion rows, int column, const char *label)
{
    const int width = (int)text_get_width(label);
    int x = column - (width - 1) / 2;
    x = x + width > rows.width ? rows.width - width : x < 1 ? 1 : x;
    for (int row = 0; row < rows.height; row++)
        if (region_is_free(rows, x - 1, row, width + 1)) {
            region_draw_text(rows, x, row, (TextStyle){}, label);
            return true;
        }
    return false;
}

/* Draws the x axis of `chart`. Returns false if some label did not fit. */
static bool draw_x_axis(Pool *pool, CanvasRegion axis_region, const Chart *chart)
{
    const TextStyle faint = palette_get_style(COLOUR_FAINT);
    const int left = axis_region.width - chart->area.width;
    const CanvasRegion labels =
        axis_region.height == 1
            ? region_get_subregion(axis_region, left - 1, 0, axis_region.width, 1)
            : region_get_subregion(axis_region, 0, 1, axis_region.width, axis_region.height);
    const Ticks ticks =
        chart->x.axis.category_count
            ? scale_choose_ticks(pool, &chart->x, MAX_CATEGORY_TICKS)
            : scale_fit_horizontal_ticks(pool, &chart->x, (size_t)chart->area.width, 5);
    bool complete = true;
    for (size_t i = 0; i < ticks.count; i++) {
        const int column = chart_map_x(chart, ticks.items[i].value) / DOTS_PER_CELL_X;
        const bool placed =
            try_draw_label(labels, column + labels.width - chart->area.width, ticks.items[i].label);
        if (placed && axis_region.height > 1)
            region_draw_text(axis_region, left + column, 0, faint, select_glyph("┬", "+"));
        complete &= placed;
    }
    region_draw_text(axis_region, left - 1, 0, faint, select_glyph("└", "+"));
    for (int x = left; x < axis_region.width; x++)
        if (region_is_free(axis_region, x, 0, 1))
            region_draw_text(axis_region, x, 0, faint, select_glyph("─", "-"));
    return complete;
}

int chart_count_x_axis_rows(Pool *pool, const AxisScale *x, const AxisScale *y, int width)
{
    const Ticks ticks = choose_y_ticks(pool, y, MAX_CATEGORY_TICKS);
    const int left = MIN((int)ticks.max_label_width, width / 3) + 1;
    const Chart chart = {.area = {.width = width - left}, .x = *x};
    for (int rows = 1; x->axis.category_count && rows <= MAX_LABEL_ROWS; rows++)
        if (draw_x_axis(pool, canvas_new(pool, width, rows + 1), &chart))
            return rows + 1;
    return 2;
}

Chart chart_new(Pool *pool, CanvasRegion region, AxisScale x, AxisScale y, int x_axis_rows)
{
    const int rows = region.height > x_axis_rows ? region.height - x_axis_rows : 0;
    const Ticks ticks = choose_y_ticks(pool, &y, rows);
    const int left = MIN((int)ticks.max_label_width, region.width / 3) + 1;
    const Chart chart = {region_get_subregion(region, left, 0, region.width, rows), x, y};
    draw_y_axis(region_get_subregion(region, 0, 0, left, rows), &chart, ticks);
    if (x_axis_rows)
        draw_x_axis(pool, region_get_subregion(region, 0, rows, region.width, x_axis_rows), &chart);
    return chart;
}
