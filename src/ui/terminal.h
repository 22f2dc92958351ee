/* Terminal capabilities and locale. */
#pragma once

#include "session/session.h"

/* Sets LC_CTYPE from the environment, falling back to C.UTF-8. Numbers stay in the C locale. */
void terminal_set_locale(void);

/* True if stdout is a terminal with cursor addressing. */
bool terminal_supports_cursor(void);

/* True if terminal_supports_cursor and NO_COLOR is unset. */
bool terminal_has_colour(void);

typedef struct {
    size_t columns, rows;
    size_t cell_width, cell_height; /* in pixels; 0 if unknown */
} TerminalSize;

/* The size of the terminal on stdout; 80 by 24 if it is not a terminal. */
TerminalSize terminal_get_size(void);
