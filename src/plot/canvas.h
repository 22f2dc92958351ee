/* A grid of character cells, each holding text or 2 x 4 dots. Dots render as braille, or as ASCII
 * outside UTF-8 locales. Drawing is clipped to the region. */
#pragma once

#include "base/text.h"

#include <stdint.h>

constexpr int DOTS_PER_CELL_X = 2;
constexpr int DOTS_PER_CELL_Y = 4;

typedef struct {
    uint8_t colour; /* xterm 256-colour index; 0 for the terminal's default */
    bool bold, reverse;
} TextStyle;

typedef struct {
    char text[11];             /* one character with its combining marks; may be empty */
    bool is_continuation;      /* second cell of a wide character */
    uint8_t dots;              /* Unicode braille bit pattern; hidden by `text` */
    uint8_t background_colour; /* preserved when text or dots are drawn */
    TextStyle style;
} CanvasCell;

/* A rectangular view of a canvas. */
typedef struct {
    CanvasCell *cells;
    int stride, width, height;
} CanvasRegion;

CanvasRegion canvas_new(Pool *pool, int width, int height);
CanvasRegion region_get_subregion(CanvasRegion region, int x, int y, int width, int height);

/* Returns the cell at (x, y), or nullptr outside `region`. */
CanvasCell *region_get_cell(CanvasRegion region, int x, int y);

/* Returns `unicode` if the locale is UTF-8, otherwise `ascii`. */
const char *select_glyph(const char *unicode, const char *ascii);

/* Each returns the column after the drawn text. Unprintable characters become '?'. */
int region_draw_text(CanvasRegion region, int x, int y, TextStyle style, const char *text);
int region_draw_format(CanvasRegion region, int x, int y, TextStyle style, const char *format, ...)
    PRINTF_LIKE(5, 6);
int region_draw_repeated(CanvasRegion region, int x, int y, TextStyle style, const char *text,
                         int count);

/* Draws `text`, truncated with an ellipsis if it is wider than `max_width`. */
int region_draw_truncated(CanvasRegion region, int x, int y, TextStyle style, const char *text,
                          int max_width);

/* Draws one `line` of region_render_string output, interpreting its colour escape sequences. */
void region_draw_ansi_line(CanvasRegion region, int x, int y, const char *line);

void region_set_background(CanvasRegion region, int x, int y, uint8_t colour);

/* True if the `count` cells from (x, y) are inside `region` and have no text. */
bool region_is_free(CanvasRegion region, int x, int y, int count);

/* Coordinates are in dots from the top left. A dot erases any text in its cell. */
void region_draw_dot(CanvasRegion region, int x, int y, TextStyle style);
void region_draw_line(CanvasRegion region, int x0, int y0, int x1, int y1, TextStyle style);

typedef struct {
    char text[sizeof((CanvasCell *)0)->text];
} CellGlyph;

/* Returns the text to display for `cell`: a space if it is empty, "" if it is a continuation. */
CellGlyph cell_get_glyph(const CanvasCell *cell);

/* Returns the rows joined by newlines, without trailing spaces; with colour escape sequences if
 * `coloured`. */
const char *region_render_string(Pool *pool, CanvasRegion region, bool coloured);
