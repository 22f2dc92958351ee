/* The worker thread, which runs commands, and its front end, which writes to the shared state. */
#pragma once

#include "ui/workbench/shared_state.h"

typedef struct {
    SharedUiState *shared;
    Session *user_session, *session; /* the user's session, and the active one */
    bool echoed;                     /* the next result continues the current reply */
    size_t hint_lines;               /* trailing transcript lines that the next result replaces */
    bool show_suggestions;           /* include example commands in the welcome message */
} Worker;

/* Thread entry point; `context` is a Worker. Serves requests until `quit` or until shared->closing
 * is set. */
void *worker_run(void *context);
