/* Keyboard input at the prompt: readline edits the line, and other keys are dispatched as
 * actions. */
#pragma once

#include "ui/prompt.h"

typedef enum {
    ACTION_HELP,
    ACTION_MODEL,
    ACTION_ZOOM,
    ACTION_EDIT,
    ACTION_PAUSE,
    ACTION_STEP,
    ACTION_STEP_TEMPERATURE,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_LINE_UP,
    ACTION_LINE_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_REDRAW,
    ACTION_QUIT,
} KeyAction;

typedef struct {
    CompletionHooks completion; /* its context is passed to the other callbacks too */
    void (*handle_action)(void *context, KeyAction action);
    void (*handle_input)(void *context, const char *lines);
} KeyHandlers;

/* Requires an open display. */
void keys_install_handlers(KeyHandlers new_handlers);
void keys_remove_handlers(void);

/* Passes one byte of stdin to readline. */
void keys_read_byte(void);

/* Consumes a lone Escape pending in readline. Returns true if there was one. */
bool keys_consume_escape(void);

/* Clears the input line. Returns true if it was non-empty. */
bool keys_clear_line(void);

/* Returns the line being edited, the cursor's byte offset, and readline's own prompt or "". */
void keys_get_line(const char **line, size_t *point, const char **prompt);
