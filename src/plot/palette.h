/* A colour-blind-safe palette for light and dark backgrounds. */
#pragma once

#include "plot/canvas.h"

/* Return Okabe-Ito colour `colour` as "#rrggbb", and as a terminal style. */
const char *palette_get_hex(int colour);
TextStyle palette_get_style(int colour);

/* Returns the point marker for `colour`, which distinguishes layers in monochrome. */
const char *palette_get_marker(int colour);

/* The viridis colour map: as an argument of gnuplot's `set palette`, and as a cell for `level` in
 * [0, 1]. */
extern const char heat_palette_definition[];
void palette_draw_heat_cell(CanvasRegion region, int x, int y, double level, bool coloured);

/* The terminal's background brightness; a process-wide setting. */
typedef enum {
    BACKGROUND_UNKNOWN,
    BACKGROUND_DARK,
    BACKGROUND_LIGHT,
} TerminalBackground;

void palette_set_background(TerminalBackground background);

/* Returns a background tint of `colour` on which every line colour is legible; 0 if the terminal
 * background is unknown. */
uint8_t palette_get_tint(int colour);
