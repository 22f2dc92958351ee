/* Composes the screen from the shared state: panes, status bar, transcript, prompt and key bar. */
#pragma once

#include "session/complete.h"
#include "session/session.h"
#include "ui/workbench/design_chart.h"
#include "ui/workbench/panes.h"
#include "ui/workbench/shared_state.h"

/* State private to the UI thread. */
typedef struct {
    bool zoomed;
    Pane zoomed_pane;
    DesignCursor cursor;     /* cursor of the design editor */
    Completions completions; /* candidates of an ambiguous Tab */
    const char *prompt;      /* readline's own prompt, as in a history search; else empty */
    const char *line;
    size_t point; /* bytes before the cursor */
} ViewState;

typedef struct {
    CanvasRegion canvas;
    int cursor_x, cursor_y; /* a negative cursor_x hides the cursor */
    SixelPlacement image;
} ScreenFrame;

ScreenFrame layout_compose_frame(Pool *pool, int width, int height, SharedUiState *shared,
                                 const ViewState *view);

/* Sets the text width and plot area in `viewport` for a screen of `width` x `height`. */
void layout_compute_viewport(int width, int height, FrontEnd *viewport);
