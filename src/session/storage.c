#include "session/storage.h"

#include "base/hash.h"
#include "io/study_file/study_file.h"
#include "session/model_ops.h"
#include "study/factorial_responses.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A recovery copy of an earlier study. Its directory is unlocked, so that `recover` lists it. */
typedef struct Backup {
    const char *directory;
    SaveState state;
    struct Backup *next;
} Backup;

struct Storage {
    Pool *pool;
    InternTable outputs;
    ObservationEdit *edits;
    StudyFile *files;
    const char *path; /* of the file last saved or opened, as the user spelled it */
    const StudyFile *last_file;

    const UndoState *previous; /* at the last storage_update_autosave of an interactive session */
    Autosave *autosave;        /* of the current study; nullptr while there is nothing to lose */
    Backup *backups;
    const char *recovered_directory; /* between storage_adopt_autosave and storage_track_edits */
    bool warned;
};

Storage *storage_create(void)
{
    Pool *pool = pool_new();
    Storage *storage = NEW(pool, Storage, 1);
    *storage = (Storage){.pool = pool, .outputs.pool = pool};
    return storage;
}

static void remove_autosave(Storage *storage)
{
    autosave_remove(storage->autosave);
    storage->autosave = nullptr;
}

static void add_backup(Storage *storage, const char *directory, SaveState state)
{
    const Backup backup = {pool_copy_string(storage->pool, directory), state, storage->backups};
    storage->backups = COPY(storage->pool, Backup, &backup, 1);
}

static void remove_backup(const Backup *backup)
{
    autosave_remove(autosave_acquire_lock(backup->directory, nullptr));
}

/* Removes the backups whose edits are all saved or in `copied_state`, which may be nullptr. */
static void prune_backups(Storage *storage, const SaveState *copied_state)
{
    for (Backup **link = &storage->backups; *link;)
        if (are_edits_preserved(&(*link)->state, copied_state)) {
            remove_backup(*link);
            *link = (*link)->next;
        } else {
            link = &(*link)->next;
        }
}

static bool is_recovered_state(const SaveState *state)
{
    for (Model model = 0; model < MODEL_COUNT; model++)
        if (state->last_edits[model] && !state->last_edits[model]->is_recovery)
            return false;
    return true;
}

void storage_free(Session *session)
{
    Storage *storage = session->storage;
    if (session->quit) {
        remove_autosave(storage);
        /* `quit` has asked about these, except for recovered work, which goes back on offer. */
        for (const Backup *backup = storage->backups; backup; backup = backup->next)
            if (!is_recovered_state(&backup->state))
                remove_backup(backup);
    }
    autosave_release_lock(storage->autosave);
    pool_free(storage->pool);
}

void storage_record_output(Session *session, uint64_t hash)
{
    InternTable *set = &session->storage->outputs;
    if (intern_find(set, &hash, sizeof hash) == NOT_FOUND)
        intern_add(set, COPY(set->pool, uint64_t, &hash, 1), sizeof hash);
}

bool storage_has_output(const Session *session, uint64_t hash)
{
    return intern_find(&session->storage->outputs, &hash, sizeof hash) != NOT_FOUND;
}

SaveState storage_track_edits(const Call *call)
{
    Storage *storage = call->session->storage;
    const UndoState *before = call->session->history;
    const char *directory = storage->recovered_directory;
    storage->recovered_directory = nullptr;
    for (const Backup *backup = storage->backups; directory && backup; backup = backup->next)
        if (strcmp(backup->directory, directory) == 0)
            return backup->state; /* the session recovers one of its own earlier studies */
    const SaveState state = track_observation_edits(storage->pool, &storage->edits,
                                                    before->save_state, before->study, call);
    if (directory)
        add_backup(storage, directory, state);
    return state;
}

void storage_adopt_autosave(Session *session, const char *directory)
{
    session->storage->recovered_directory = pool_copy_string(session->storage->pool, directory);
}

UnsavedObservations storage_find_unsaved_observations(const Session *session)
{
    if (!are_edits_preserved(&session->history->save_state, nullptr))
        return UNSAVED_IN_CURRENT_STUDY;
    for (const ObservationEdit *edit = session->storage->edits; edit; edit = edit->next)
        if (!edit->file && !edit->is_recovery)
            return UNSAVED_IN_EARLIER_STUDY;
    return UNSAVED_NONE;
}

bool storage_has_unsaved_file_changes(const Session *session)
{
    /* Going back through the history skips the states that were undone. */
    for (const UndoState *state = session->history; state; state = state->previous)
        for (Model model = 0; model < MODEL_COUNT; model++) {
            const ObservationEdit *edit = state->save_state.last_edits[model];
            if (edit && !edit->file && edit->extends_file && !edit->is_recovery)
                return true;
        }
    return false;
}

static StudyFile *find_study_file(const Storage *storage, const char *path)
{
    char *real_path = realpath(path, nullptr);
    StudyFile *file = real_path ? storage->files : nullptr;
    while (file && strcmp(file->real_path, real_path) != 0)
        file = file->next;
    free(real_path);
    return file;
}

void storage_record_open(Session *session, const char *path, FileVersion version)
{
    Storage *storage = session->storage;
    if (!version)
        return; /* writing to a pipe or device does not count as saving */
    StudyFile *file = find_study_file(storage, path);
    if (!file) {
        char *real_path = realpath(path, nullptr);
        file = NEW(storage->pool, StudyFile, 1);
        *file = (StudyFile){pool_copy_string(storage->pool, real_path ? real_path : path),
                            .next = storage->files};
        storage->files = file;
        free(real_path);
    }
    file->version = version;
    storage->last_file = file;
    storage->path = pool_copy_string(storage->pool, path);
}

bool study_keeps_observations(const Study *study, const Study *other)
{
    return gp_has_observations(&study->gp, &other->gp) &&
           factorial_retains_responses(&study->factorial, &other->factorial);
}

/* True if the observations in the backup were entered again, as after `undo`. */
static bool study_contains_backup(const Study *study, const Backup *backup)
{
    SCOPED_POOL(pool);
    Study earlier;
    Autosave *autosave = autosave_acquire_lock(backup->directory, nullptr);
    const bool contained =
        autosave &&
        study_read(pool, autosave_get_study_path(autosave), &earlier, nullptr, nullptr) &&
        study_keeps_observations(study, &earlier);
    autosave_release_lock(autosave);
    return contained;
}

void storage_record_save(Session *session, const char *path, FileVersion version)
{
    Storage *storage = session->storage;
    if (!version)
        return;
    storage_record_open(session, path, version);
    const StudyFile *file = storage->last_file;
    for (ObservationEdit *edit = storage->edits; edit; edit = edit->next)
        if (edit->file == file)
            edit->file = nullptr; /* the file's previous contents are gone */
    SaveState *state = &session->history->save_state;
    state->is_saved = state->extends_file = true;
    mark_edits_saved(state, file);
    for (const Backup *backup = storage->backups; backup; backup = backup->next)
        if (!is_recovered_state(&backup->state) &&
            study_contains_backup(session_get_study(session), backup))
            mark_edits_saved(&backup->state, file);
    prune_backups(storage, nullptr);
    remove_autosave(storage);
}

const char *storage_get_path(const Session *session)
{
    return session->storage->path;
}

bool storage_is_current_file(const Session *session, const char *path)
{
    const Storage *storage = session->storage;
    return storage->last_file && find_study_file(storage, path) == storage->last_file;
}

bool storage_is_file_changed(const Session *session, const char *path, FileVersion version)
{
    const StudyFile *file = find_study_file(session->storage, path);
    return file && file->version != version;
}

const char *format_study_summary(Pool *pool, const Study *study)
{
    StringBuffer text = {.pool = pool};
    bool has_design = false;
    for (Model model = 0; model < MODEL_COUNT; model++) {
        const ModelContents data = model_ops[model].get_contents(study);
        has_design |= data.has_design;
        if (model == MODEL_GP ? data.observation_count : data.stage_count)
            buffer_append_format(&text, "%s%.80s, %zu observation%s in %zu stage%s",
                                 text.length ? "; " : "",
                                 data.source_name ? data.source_name : "data",
                                 data.observation_count, get_plural_suffix(data.observation_count),
                                 data.stage_count, get_plural_suffix(data.stage_count));
    }
    return pool_format(pool, "%s%s", text.length ? text.bytes : "no data yet",
                       has_design ? ", with a design" : "");
}

static bool write_autosave(Autosave **autosave, const Study *study, Error *error)
{
    if (!*autosave && !(*autosave = autosave_create(error)))
        return false;
    SCOPED_POOL(pool);
    const StringBuffer text = study_serialize(pool, study);
    return autosave_write(*autosave, format_study_summary(pool, study), text.bytes, text.length,
                          error);
}

static bool back_up_state(Storage *storage, const UndoState *state, Error *error)
{
    for (const Backup *backup = storage->backups; backup; backup = backup->next)
        if (are_edits_preserved(&state->save_state, &backup->state) &&
            access(backup->directory, F_OK) == 0)
            return true;
    Autosave *autosave = nullptr;
    if (!write_autosave(&autosave, state->study, error)) {
        autosave_remove(autosave);
        return false;
    }
    add_backup(storage, autosave_get_directory(autosave), state->save_state);
    autosave_release_lock(autosave);
    return true;
}

void storage_update_autosave(Session *session, Result *result)
{
    Storage *storage = session->storage;
    const UndoState *current = session->history, *previous = storage->previous;
    if (!session->front_end.interactive || current == previous)
        return;
    storage->previous = current;
    Error error;
    bool copied = true;
    if (previous && !are_edits_preserved(&previous->save_state, &current->save_state)) {
        copied = back_up_state(storage, previous, &error);
        if (previous == current->previous)
            result_warn(
                result,
                "The previous study has observations that are not saved; `undo` brings it back.");
    }
    const bool is_saved =
        current->save_state.is_saved && are_edits_preserved(&current->save_state, nullptr);
    if (!current->previous || is_saved)
        remove_autosave(storage);
    else if (write_autosave(&storage->autosave, current->study, &error))
        prune_backups(storage, &current->save_state);
    else
        copied = false;
    if (!copied && !storage->warned)
        result_warn(result, "No copy of this work is kept against a crash (%s). Save often.",
                    error.message);
    storage->warned = !copied;
}

const char *format_local_time(Pool *pool, time_t timestamp)
{
    struct tm local;
    char text[40] = "";
    if (localtime_r(&timestamp, &local))
        strftime(text, sizeof text, "%F %R", &local);
    return pool_copy_string(pool, text);
}

const char *format_recovery_notice(Pool *pool)
{
    size_t count;
    const AutosaveEntry *entries = autosave_list_orphans(pool, &count);
    if (!count)
        return nullptr;
    return pool_format(pool,
                       "An earlier session left unsaved work (%s: %s). Type `recover` to get it "
                       "back, or `recover discard`.%s",
                       format_local_time(pool, entries->modified_time),
                       text_sanitize(pool, entries->summary),
                       count > 1 ? " `recover list` shows older work too." : "");
}
