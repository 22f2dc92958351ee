/* One operation on a study. On failure its edits, allocations and result are discarded. */
#pragma once

#include "context/result.h"
#include "context/workspace.h"

typedef struct {
    const char *name, *value;
} Argument;

typedef struct {
    const Study *study; /* includes this call's edits */
    Pool *scratch;      /* freed when the call ends; holds the words and options */
    Pool *study_pool;   /* owns the data that the edited study points to */
    Result *result;
    Workspace *workspace;
    Monitor *monitor;
    Error *error;
    size_t terminal_width;
    bool names_response; /* response= confines the call to the current factorial response */
    Study *working_copy; /* private to call_edit_study */

    /* The remaining members are for the session and command layers only. */
    struct Session *session;
    const struct Command *command;
    const char *line;
    size_t word_count, option_count;
    const char *const *words; /* positional arguments after the command name */
    const Argument *options;
    /* The line recorded in the script if the study was edited: `line` by default, a reproducible
     * equivalent set by the handler, or nullptr for none. */
    const char *script_line;
} Call;

/* Returns the mutable working copy of the study, which is committed as one undo step on success. */
static inline Study *call_edit_study(Call *call)
{
    if (!call->working_copy)
        call->study = call->working_copy = COPY(call->study_pool, Study, call->study, 1);
    return call->working_copy;
}
