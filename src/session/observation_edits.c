#include "session/observation_edits.h"

#include "session/command.h"
#include "session/model_ops.h"

#include <string.h>

SaveState track_observation_edits(Pool *pool, ObservationEdit **edit_list, SaveState state,
                                  const Study *before, const Call *call)
{
    const char *name = call->command->name;
    const bool is_open = strcmp(name, "open") == 0, is_recovery = strcmp(name, "recover") == 0;
    /* Their data can be read or generated again. A change by any other command is an edit. */
    const bool replaces_data = is_open || choice_find("load|simulate", name) >= 0;
    const Study *after = call->study;
    state.is_saved = false;
    if (is_open || is_recovery)
        state = (SaveState){.extends_file = true, .is_saved = is_open};
    for (Model model = 0; model < MODEL_COUNT; model++) {
        const bool has_observations = model_ops[model].get_contents(after).stage_count;
        const bool changed = is_recovery ? model == after->model || has_observations
                                         : !model_ops[model].has_same_observations(before, after);
        if (!changed)
            continue;
        if (!is_recovery && (replaces_data || !has_observations)) {
            state.last_edits[model] = nullptr;
            continue;
        }
        ObservationEdit *edit = NEW(pool, ObservationEdit, 1);
        *edit = (ObservationEdit){.parent = state.last_edits[model],
                                  .is_recovery = is_recovery,
                                  .extends_file = state.extends_file,
                                  .next = *edit_list};
        state.last_edits[model] = *edit_list = edit;
    }
    return state;
}

/* True if `edit` is among the edits that make up `state`. */
static bool contains_edit(const SaveState *state, const ObservationEdit *edit)
{
    for (Model model = 0; model < MODEL_COUNT; model++)
        for (const ObservationEdit *own = state->last_edits[model]; own; own = own->parent)
            if (own == edit)
                return true;
    return false;
}

bool are_edits_preserved(const SaveState *state, const SaveState *other)
{
    for (Model model = 0; model < MODEL_COUNT; model++) {
        const ObservationEdit *last = state->last_edits[model];
        if (last && !last->file && !(other && contains_edit(other, last)))
            return false;
    }
    return true;
}

void mark_edits_saved(const SaveState *state, const StudyFile *file)
{
    for (Model model = 0; model < MODEL_COUNT; model++)
        for (ObservationEdit *edit = state->last_edits[model]; edit; edit = edit->parent)
            edit->file = file;
}
