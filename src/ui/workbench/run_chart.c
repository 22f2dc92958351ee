#include "ui/workbench/design_chart.h"

constexpr int MAX_COLUMN_WIDTH = 12;
constexpr int BLOCK_GAP = 2;
constexpr int WIDTH_SAMPLE_RUNS = 256; /* runs sampled to compute column widths */

typedef struct {
    const DesignLegend *legend;
    DesignCells design;
    const char *const *row_names; /* nullptr numbers the runs from 1 */
    const DesignCursor *cursor;
    int number_width, *widths, width; /* each includes a trailing space */
} RunChart;

static const char *get_level_name(const RunChart *table, size_t run, size_t factor)
{
    const uint16_t level = get_design_cell(table->design, run, factor);
    return level == NO_CELL ? "" : table->legend->level_names[factor][level];
}

static void compute_column_widths(Pool *pool, RunChart *table)
{
    table->widths = NEW(pool, int, table->design.columns);
    table->number_width = count_columns(pool_format(pool, "%zu ", table->design.rows));
    for (size_t run = 0; table->row_names && run < table->design.rows; run++)
        table->number_width = MAX(table->number_width, count_columns(table->row_names[run]) + 1);
    table->width = table->number_width;
    for (size_t j = 0; j < table->design.columns; j++) {
        int max_width = count_columns(table->legend->factor_names[j]);
        for (size_t run = 0; run < table->design.rows && run < WIDTH_SAMPLE_RUNS; run++)
            max_width = MAX(max_width, count_columns(get_level_name(table, run, j)));
        table->widths[j] = MIN(max_width, MAX_COLUMN_WIDTH) + 1;
        table->width += table->widths[j];
    }
}

/* The first factor to draw such that the cursor's column is visible. */
static size_t get_first_visible_factor(const RunChart *table, int width)
{
    if (!table->cursor)
        return 0;
    size_t first = table->cursor->column;
    for (width -= table->number_width + table->widths[first];
         first && width >= table->widths[first - 1]; first--)
        width -= table->widths[first - 1];
    return first;
}

/* Draws a header and the runs from `first` that fit below it. */
static void draw_block(CanvasRegion region, const RunChart *table, size_t first)
{
    const DesignCursor *cursor = table->cursor;
    const int rows = MIN(region.height - 1, (int)(table->design.rows - first));
    for (int i = 0; i < rows; i++) {
        const size_t run = first + (size_t)i;
        const int available_width = table->number_width - 1;
        if (table->row_names)
            region_draw_format(region, 0, i + 1, THEME_DIM, "%*s", available_width,
                               table->row_names[run]);
        else
            region_draw_format(region, 0, i + 1, THEME_DIM, "%*zu", available_width, run + 1);
    }
    int x = table->number_width;
    for (size_t j = get_first_visible_factor(table, region.width);
         j < table->design.columns && x < region.width; x += table->widths[j++]) {
        const int available_width = MIN(table->widths[j] - 1, region.width - x);
        region_draw_truncated(region, x, 0, THEME_BOLD, table->legend->factor_names[j],
                              available_width);
        for (int i = 0; i < rows; i++) {
            const size_t run = first + (size_t)i;
            TextStyle style = get_design_cell(table->design, run, j) ? THEME_PRIMARY : THEME_PLAIN;
            if (cursor && cursor->row == run && cursor->column == j)
                style = THEME_REVERSE;
            region_draw_truncated(region, x, i + 1, style, get_level_name(table, run, j),
                                  available_width);
        }
    }
}

static void draw_blocks(CanvasRegion region, const RunChart *table, int blocks, int first)
{
    for (int block = 0; block < blocks && first < (int)table->design.rows; block++) {
        const int x = block * (table->width + BLOCK_GAP);
        draw_block(region_get_subregion(region, x, 0, table->width, region.height), table,
                   (size_t)first);
        first += region.height - 1;
    }
}

/* Draws one row per factor and one character per run: the 0-based level index. */
static void draw_transposed(CanvasRegion region, const RunChart *table, int name_width)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    for (int j = 0; j < MIN((int)table->design.columns, region.height); j++) {
        region_draw_truncated(region, 0, j, THEME_BOLD, table->legend->factor_names[j],
                              name_width - 1);
        for (int run = 0; run < MIN((int)table->design.rows, region.width); run++) {
            const uint16_t level = get_design_cell(table->design, (size_t)run, (size_t)j);
            region_draw_format(region, name_width + run, j, level ? THEME_PRIMARY : THEME_DIM, "%c",
                               level < sizeof digits - 1 ? digits[level] : '+');
        }
    }
}

static void draw_truncation_note(Pool *pool, CanvasRegion region, DesignCells design)
{
    const char *note = pool_format(pool, " %s %zu runs %s %zu", select_glyph("…", "..."),
                                   design.rows, select_glyph("×", "x"), design.columns);
    region_draw_text(region, region.width - count_columns(note), region.height - 1, THEME_DIM,
                     note);
}

void draw_run_chart(Pool *pool, CanvasRegion region, const DesignLegend *legend, DesignCells design,
                    const char *const *row_names, const DesignCursor *cursor)
{
    if (design.columns != legend->factor_count || !design.columns || region.height < 2)
        return;
    RunChart table = {.legend = legend, .design = design, .row_names = row_names, .cursor = cursor};
    compute_column_widths(pool, &table);
    const int runs = (int)design.rows, factors = (int)design.columns, rows = region.height - 1;
    const int blocks = MAX(1, (region.width + BLOCK_GAP) / (table.width + BLOCK_GAP));
    if (cursor) {
        draw_blocks(region, &table, blocks,
                    get_scroll_offset(cursor->row, design.rows, blocks * rows));
        return;
    }
    const int normal_cells =
        MIN(runs, blocks * rows) * MIN(factors, factors * (region.width + 1) / table.width);
    int name_width = 0;
    for (int j = 0; j < factors; j++)
        name_width = MAX(name_width, count_columns(legend->factor_names[j]) + 1);
    name_width = MIN(name_width, MAX(region.width - runs, 4));
    const int transposed_cells =
        legend->has_settings ? 0
                             : MIN(runs, region.width - name_width) * MIN(factors, region.height);
    if (transposed_cells > normal_cells)
        draw_transposed(region, &table, name_width);
    else
        draw_blocks(region, &table, blocks, 0);
    if (MAX(transposed_cells, normal_cells) < runs * factors)
        draw_truncation_note(pool, region, design);
}
