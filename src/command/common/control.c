/* Session commands: undo, redo, source, quit and edit. */
#include "command/common/commands.h"
#include "io/file/file.h"
#include "session/session.h"
#include "session/storage.h"

#include <string.h>

constexpr int MAX_SCRIPT_LENGTH = 256 << 20;

static bool run_undo(Call *call)
{
    UndoState *state = call->session->history;
    if (!state->previous)
        return FAIL(call->error, "there is nothing to undo");
    history_set_current(call->session, state->previous);
    result_add_note(call->result, "Undone: %.200s", state->command);
    result_add_hint(call->result, "redo brings it back.");
    return true;
}

const Command undo_command = {
    .name = "undo",
    .models = FOR_BOTH,
    .topic = TOPIC_STUDY,
    .summary = "take back the last change",
    .details = "Every command that changed the study can be undone, back to the start. Files that "
               "were written stay as they are.",
    .example = "load chickweight; undo",
    .run = run_undo,
};

static bool run_redo(Call *call)
{
    UndoState *state = call->session->history->next;
    if (!state)
        return FAIL(call->error, "there is nothing to redo");
    history_set_current(call->session, state);
    result_add_note(call->result, "Redone: %.200s", state->command);
    return true;
}

const Command redo_command = {
    .name = "redo",
    .models = FOR_BOTH,
    .topic = TOPIC_STUDY,
    .summary = "bring back what undo took",
    .example = "load chickweight; undo; redo",
    .run = run_redo,
};

static bool run_source(Call *call)
{
    const char *path = call->words[0];
    size_t size;
    const char *script = file_read(call->scratch, path, MAX_SCRIPT_LENGTH, &size, call->error);
    if (!script)
        return false;
    if (strlen(script) != size)
        return FAIL(call->error, "%s is not a script of UTF-8 text: it holds zero bytes", path);
    result_add_string(call->result, "file", nullptr, path);
    return session_run_script(call->session, path, script, call->error);
}

const Command source_command = {
    .name = "source",
    .models = FOR_BOTH,
    .topic = TOPIC_STUDY,
    .syntax = {"SCRIPT", 1, 1, .kind = VALUE_FILE},
    .summary = "run the commands in a file",
    .details = "Stops at the first error and names its line; the commands before it stay done. "
               "Scripts may source others, 32 deep.",
    .example = "load chickweight; export script study.nr; source study.nr",
    .run = run_source,
};

static bool run_quit(Call *call)
{
    const FrontEnd *front_end = &call->session->front_end;
    const UnsavedObservations unsaved = storage_find_unsaved_observations(call->session);
    const bool is_current = unsaved == UNSAVED_IN_CURRENT_STUDY;
    if (front_end->confirm && unsaved != UNSAVED_NONE &&
        !front_end->confirm(
            front_end->context,
            is_current ? "Some observations are not saved. Quit anyway?"
                       : "Observations that were undone or replaced are not saved. Quit anyway?")) {
        result_add_note(call->result, "Still here. %s",
                        is_current ? "`save FILE` keeps the whole study."
                                   : "`recover list` shows the studies that have them.");
        return true;
    }
    call->session->quit = true;
    return true;
}

const Command quit_command = {
    .name = "quit",
    .models = FOR_BOTH,
    .topic = TOPIC_STUDY,
    .summary = "leave; asks first if observations are unsaved",
    .example = "quit",
    .run = run_quit,
};

static bool run_edit(Call *call)
{
    if (call->session->front_end.show_search) /* only the full-screen front end sets show_search */
        call->session->edit_requested = true;
    else
        result_warn(call->result, "The editor needs the full-screen workbench. Here, `evaluate` "
                                  "scores a design that you write out.");
    return true;
}

const Command edit_command = {
    .name = "edit",
    .models = FOR_BOTH,
    .topic = TOPIC_DESIGN,
    .summary = "change the design by hand, with the arrow keys",
    .details =
        "Opens the design in the full-screen editor, where every criterion is shown "
        "against the optimum as you go. Up and Down choose a subject or a run. For a "
        "subject, Tab chooses a visit, and Left and Right move it. For a run, Left and Right "
        "choose a factor, and Space, + and - change its level. Enter keeps the design, and "
        "Esc leaves it as it was.",
    .example = "load chickweight; design subjects=5 visits=3; edit",
    .run = run_edit,
};
