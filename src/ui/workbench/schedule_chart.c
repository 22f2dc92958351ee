#include "base/hash.h"
#include "plot/chart.h"
#include "ui/workbench/design_chart.h"

constexpr int MIN_CHART_WIDTH =
    20; /* chart columns that must remain for the times to be listed beside it */

/* The design rows to draw, and their labels. */
typedef struct {
    size_t count;
    size_t *rows;
    const char **labels;
} VisibleRows;

static VisibleRows list_subject_rows(Pool *pool, const char *const *names, size_t first,
                                     size_t count)
{
    const VisibleRows visible = {count, NEW(pool, size_t, count), NEW(pool, const char *, count)};
    for (size_t i = 0; i < count; i++) {
        visible.rows[i] = first + i;
        visible.labels[i] = names ? names[first + i] : pool_format(pool, "%zu", first + i + 1);
    }
    return visible;
}

static VisibleRows list_distinct_schedules(Pool *pool, DesignCells design)
{
    VisibleRows visible = {0, NEW(pool, size_t, design.rows), NEW(pool, const char *, design.rows)};
    size_t *subject_counts = NEW(pool, size_t, design.rows);
    InternTable index = {.pool = pool};
    for (size_t row = 0; row < design.rows; row++) {
        const size_t n = intern_add(&index, design.cells + row * design.columns,
                                    design.columns * sizeof *design.cells);
        visible.rows[n] = row;
        subject_counts[n]++;
    }
    for (visible.count = 0; visible.count < index.count; visible.count++)
        visible.labels[visible.count] =
            pool_format(pool, "%zu%s", subject_counts[visible.count], select_glyph("×", "x"));
    return visible;
}

static AxisScale make_time_scale(const DesignLegend *legend)
{
    AxisScale scale = scale_new((Axis){});
    for (size_t t = 0; t < legend->time_count; t++)
        scale_include_value(&scale, legend->times[t]);
    scale_finalize_range(&scale, 0);
    return scale;
}

/* Draws the visit count at each time, if there are too many schedules for one row each. */
static void draw_histogram(Pool *pool, CanvasRegion region, const DesignLegend *legend,
                           DesignCells design)
{
    double *visits = NEW(pool, double, legend->time_count);
    AxisScale y = scale_new((Axis){.from_zero = true});
    for (size_t i = 0; i < design.rows * design.columns; i++)
        if (design.cells[i] < legend->time_count)
            scale_include_value(&y, ++visits[design.cells[i]]);
    scale_finalize_range(&y, 0);
    const Chart chart = chart_new(pool, region, make_time_scale(legend), y, 1);
    for (size_t t = 0; t < legend->time_count; t++) {
        const int x = chart_map_x(&chart, legend->times[t]) / DOTS_PER_CELL_X * DOTS_PER_CELL_X;
        for (int dot_x = x; visits[t] > 0 && dot_x < x + DOTS_PER_CELL_X; dot_x++)
            region_draw_line(chart.area, dot_x, chart_map_y(&chart, 0), dot_x,
                             chart_map_y(&chart, visits[t]), THEME_PRIMARY);
    }
}

static const char *format_visit_times(Pool *pool, const DesignLegend *legend, DesignCells design,
                                      size_t row)
{
    StringBuffer text = {.pool = pool};
    for (size_t j = 0; j < design.columns && get_design_cell(design, row, j) < legend->time_count;
         j++)
        buffer_append_format(&text, " %.15g", legend->times[get_design_cell(design, row, j)]);
    return buffer_get_string(&text);
}

static void draw_schedule_row(const Chart *chart, int y, const DesignLegend *legend,
                              DesignCells design, size_t row, const DesignCursor *cursor)
{
    const bool is_selected = cursor && cursor->row == row;
    region_draw_repeated(chart->area, 0, y, THEME_DIM,
                         is_selected ? select_glyph("─", "-") : select_glyph("·", "."),
                         chart->area.width);
    for (size_t j = 0; j <= design.columns; j++) {
        const bool last = j == design.columns; /* the cursor is drawn last, on top */
        const uint16_t point = !last         ? get_design_cell(design, row, j)
                               : is_selected ? get_design_cell(design, row, cursor->column)
                                             : NO_CELL;
        if (point < legend->time_count)
            region_draw_text(chart->area,
                             chart_map_x(chart, legend->times[point]) / DOTS_PER_CELL_X, y,
                             last ? THEME_REVERSE : THEME_PRIMARY,
                             last ? select_glyph("◆", "#") : select_glyph("●", "o"));
    }
}

void draw_schedule_chart(Pool *pool, CanvasRegion region, const DesignLegend *legend,
                         DesignCells design, const char *const *row_names,
                         const DesignCursor *cursor)
{
    const int available_rows = region.height - 1;
    if (available_rows < 1)
        return;
    const size_t first =
        cursor ? (size_t)get_scroll_offset(cursor->row, design.rows, available_rows) : 0;
    const VisibleRows visible =
        cursor || (int)design.rows <= available_rows
            ? list_subject_rows(pool, row_names, first,
                                (size_t)MIN((int)design.rows, available_rows))
            : list_distinct_schedules(pool, design);
    if ((int)visible.count > available_rows) {
        draw_histogram(pool, region, legend, design);
        return;
    }
    int times_width = 0;
    for (size_t i = 0; i < visible.count; i++)
        times_width = MAX(times_width,
                          count_columns(format_visit_times(pool, legend, design, visible.rows[i])));
    times_width = cursor ? MIN(times_width / 8 * 8 + 12, region.width / 2)
                         : (region.width - times_width >= MIN_CHART_WIDTH) * times_width;
    AxisScale y = scale_new(
        (Axis){.reversed = true, .category_count = visible.count, .categories = visible.labels});
    scale_finalize_range(&y, 0);
    const CanvasRegion left =
        region_get_subregion(region, 0, 0, region.width - times_width, (int)visible.count + 1);
    const Chart chart = chart_new(pool, left, make_time_scale(legend), y, 1);
    for (size_t i = 0; i < visible.count; i++) {
        draw_schedule_row(&chart, (int)i, legend, design, visible.rows[i], cursor);
        region_draw_truncated(region, left.width, (int)i,
                              cursor && cursor->row == visible.rows[i] ? THEME_BOLD : THEME_PLAIN,
                              format_visit_times(pool, legend, design, visible.rows[i]),
                              times_width);
    }
}
