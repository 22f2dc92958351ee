/* Draws and edits a design: subjects against time, or a table of runs. */
#pragma once

#include "ui/workbench/theme.h"
#include "workflow/common/view.h"

typedef struct {
    size_t row, column;
} DesignCursor;

/* If `cursor` is nullptr the design is condensed to fit; otherwise it scrolls. `row_names` may be
 * nullptr. */
void draw_schedule_chart(Pool *pool, CanvasRegion region, const DesignLegend *legend,
                         DesignCells design, const char *const *row_names,
                         const DesignCursor *cursor);
void draw_run_chart(Pool *pool, CanvasRegion region, const DesignLegend *legend, DesignCells design,
                    const char *const *row_names, const DesignCursor *cursor);

static inline uint16_t get_design_cell(DesignCells design, size_t row, size_t column)
{
    return design.cells[row * design.columns + column];
}

/* The index of the first of `visible_count` items such that `cursor` is near the middle. */
static inline int get_scroll_offset(size_t cursor, size_t count, int visible_count)
{
    return MAX(0, MIN((int)cursor - visible_count / 2, (int)count - visible_count));
}

typedef enum {
    EDIT_CONTINUE,
    EDIT_ACCEPTED,
    EDIT_CANCELLED,
} EditStatus;

/* `key` is a curses key code. */
EditStatus editor_handle_key(Editor *editor, DesignCursor *cursor, int key);

void editor_draw(Pool *pool, CanvasRegion region, const Editor *editor, const DesignCursor *cursor);
