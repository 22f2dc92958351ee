/* The dashboard's panes. Each adapts to the size of its region. */
#pragma once

#include "ui/workbench/shared_state.h"
#include "ui/workbench/theme.h"

typedef enum {
    PANE_DESIGN,
    PANE_SD,
    PANE_SEARCH,
    PANE_STUDY,
    PANE_COUNT,
} Pane;

/* Draws `pane`, with its title on the first row of `region`. */
void pane_draw(Pool *pool, CanvasRegion region, Pane pane, const DashboardSnapshot *snapshot);

bool pane_has_content(Pane pane, const DashboardSnapshot *snapshot);

/* Draws a horizontal rule with `title` on the first row. Returns the column after the title. */
int pane_draw_title(CanvasRegion region, const char *title);

/* Draws a bar of `width` columns, filled to `fraction`. Returns the column after it. */
int draw_progress_bar(CanvasRegion region, int x, int y, TextStyle style, int width,
                      double fraction);
