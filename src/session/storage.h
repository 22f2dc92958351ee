/* What a session has saved, and the recovery copies of what it has not. */
#pragma once

#include "io/file/autosave.h"
#include "session/state.h"

typedef struct Storage Storage;

/* Touches no file. storage_free is the orderly end: it removes the recovery copies after `quit`,
 * and otherwise leaves them for the next session. */
Storage *storage_create(void);
void storage_free(Session *session);

/* The save state that the session will have once the study edited by `call` is committed. */
SaveState storage_track_edits(const Call *call);

/* Call after each command that changed the study, undo and redo too. In an interactive session,
 * writes a recovery copy of the study, and another of the previous one if that has unsaved
 * observations which the study now lacks. Adds any warnings to `result`. */
void storage_update_autosave(Session *session, Result *result);

/* Where there are added, corrected or excluded observations that no study file holds. */
typedef enum {
    UNSAVED_NONE,
    UNSAVED_IN_CURRENT_STUDY,
    UNSAVED_IN_EARLIER_STUDY, /* one that was replaced or undone */
} UnsavedObservations;

UnsavedObservations storage_find_unsaved_observations(const Session *session);

/* Whether observations of a study that was opened or saved have changed since, and are unsaved. */
bool storage_has_unsaved_file_changes(const Session *session);

/* A sentence that offers the unsaved work of an earlier session, or nullptr if there is none. */
const char *format_recovery_notice(Pool *pool);

/* Used by the save, open, recover and export commands. */

/* `version` is that of the file as it was read or written. */
void storage_record_open(Session *session, const char *path, FileVersion version);
void storage_record_save(Session *session, const char *path, FileVersion version);

/* The file last saved or opened, or nullptr; and whether `path` is that file. */
const char *storage_get_path(const Session *session);
bool storage_is_current_file(const Session *session, const char *path);

/* Whether the session has read or written the file at `path`, and `version` is a later one. */
bool storage_is_file_changed(const Session *session, const char *path, FileVersion version);

/* The study being committed was read from the recovery copy in `directory`. */
void storage_adopt_autosave(Session *session, const char *directory);

/* Record and look up output files by content hash. */
void storage_record_output(Session *session, uint64_t hash);
bool storage_has_output(const Session *session, uint64_t hash);

/* Whether `study` has all the observations and corrections of `other`, in both models. */
bool study_keeps_observations(const Study *study, const Study *other);

/* Returns text such as "chickweight, 578 observations in 2 stages". */
const char *format_study_summary(Pool *pool, const Study *study);

/* Formats `timestamp` as "2024-03-31 14:05". */
const char *format_local_time(Pool *pool, time_t timestamp);
