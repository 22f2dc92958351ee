/* The curses display. The terminal is restored on every exit. */
#pragma once

#include "session/session.h"
#include "ui/workbench/layout.h"

constexpr int ESCAPE_TIMEOUT_MS =
    40; /* an Escape with no further byte within this time is a key press */

/* Returns false if the terminal type is unknown or lacks cursor addressing. */
bool display_open(void);
void display_close(void);

/* Restores the terminal, stops the process, and resumes curses when it is continued. */
void display_suspend(void);

/* Resizes to the current terminal and forces a full repaint. */
void display_reset(void);

void display_get_size(int *width, int *height);
GraphicsMode display_get_graphics_mode(void);
void display_show_frame(const ScreenFrame *frame);

/* The escape sequence of terminfo capability `name`, or nullptr if the terminal lacks it. */
const char *display_get_key_sequence(const char *name);

/* The next key, decoded by curses; negative if none is waiting. */
int display_read_key(void);
