#include "ui/workbench/design_chart.h"

#include "ui/workbench/panes.h"

#include <curses.h>
#include <math.h>

constexpr int ESCAPE = 27;
constexpr int PAGE_ROWS = 10; /* rows moved by PgUp and PgDn */

static size_t get_row_length(DesignCells design, size_t row)
{
    size_t length = design.columns;
    while (length > 1 && get_design_cell(design, row, length - 1) == NO_CELL)
        length--;
    return length;
}

static void move_cursor(DesignCells design, DesignCursor *cursor, int rows, int columns)
{
    cursor->row = (size_t)MAX(0, MIN((int)cursor->row + rows, (int)design.rows - 1));
    const int length = MAX((int)get_row_length(design, cursor->row), 1);
    cursor->column = (size_t)((MIN((int)cursor->column, length - 1) + columns + length) % length);
}

EditStatus editor_handle_key(Editor *editor, DesignCursor *cursor, int key)
{
    const bool has_times = editor->legend.time_count > 0;
    const int horizontal = (key == KEY_RIGHT || key == 'l') - (key == KEY_LEFT || key == 'h');
    const int vertical = (key == KEY_DOWN || key == 'j') - (key == KEY_UP || key == 'k') +
                         PAGE_ROWS * ((key == KEY_NPAGE) - (key == KEY_PPAGE));
    const int next = (key == '\t' || (has_times && key == ' ')) - (key == KEY_BTAB);
    const int change =
        (key == '+' || key == '=') - (key == '-') + (has_times ? horizontal : key == ' ');
    move_cursor(editor->design, cursor, vertical, next + (has_times ? 0 : horizontal));
    if (change)
        cursor->column = editor->move_cell(editor, cursor->row, cursor->column, change);
    if (key == '\r' || key == '\n' || key == KEY_ENTER)
        return EDIT_ACCEPTED;
    return key == ESCAPE || key == 'q' ? EDIT_CANCELLED : EDIT_CONTINUE;
}

static void draw_score(CanvasRegion region, int y, const EditorScore *score)
{
    region_draw_format(region, 1, y, THEME_PLAIN, "%-14s%12s%12s", score->name,
                       format_number_brief(score->value).text,
                       format_number_brief(score->reference).text);
    const double difference = score->value - score->reference;
    const double change = score->log_det_dimension
                              ? expm1(difference / (double)score->log_det_dimension)
                              : difference / fabs(score->reference);
    if (!isfinite(change))
        return;
    const double gain = score->higher_is_better ? change : -change;
    const int x = draw_progress_bar(region, 42, y, THEME_PRIMARY, MIN(region.width - 60, 40),
                                    gain >= 0                 ? 1
                                    : score->higher_is_better ? 1 + gain
                                                              : 1 / (1 - gain));
    if (fabs(gain) < 1e-9)
        region_draw_text(region, x + 2, y, THEME_DIM, "the same");
    else
        region_draw_format(region, x + 2, y, gain > 0 ? THEME_PRIMARY : THEME_SECONDARY,
                           "%.3g%% %s", 100 * fabs(gain), gain > 0 ? "better" : "worse");
}

void editor_draw(Pool *pool, CanvasRegion region, const Editor *editor, const DesignCursor *cursor)
{
    const int score_rows = (int)editor->score_count + 3;
    const int rows = MIN(region.height - score_rows - 1, (int)editor->design.rows + 1);
    const CanvasRegion chart = region_get_subregion(region, 1, 1, region.width - 1, rows);
    pane_draw_title(region, "Editing the design");
    if (editor->legend.time_count)
        draw_schedule_chart(pool, chart, &editor->legend, editor->design, editor->row_names,
                            cursor);
    else
        draw_run_chart(pool, chart, &editor->legend, editor->design, editor->row_names, cursor);

    const CanvasRegion scores = region_get_subregion(region, 0, rows + 2, region.width, score_rows);
    region_draw_format(scores, 1, 0, THEME_BOLD, "%-14s%12s%12s", "criterion", "this design",
                       "optimum");
    for (size_t i = 0; i < editor->score_count; i++)
        draw_score(scores, (int)i + 1, &editor->scores[i]);
    if (editor->violation)
        region_draw_truncated(scores, 1, (int)editor->score_count + 1, THEME_ERROR,
                              editor->violation, region.width - 1);
}
