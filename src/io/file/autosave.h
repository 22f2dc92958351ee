/* Crash-recovery copies, in one directory each under XDG_STATE_HOME. A session locks its own. An
 * unlocked one is an orphan: its session ended without saving, or replaced that study. */
#pragma once

#include "base/pool.h"

#include <time.h>

typedef struct {
    const char *directory;
    const char *summary; /* one-line description of the study */
    time_t modified_time;
} AutosaveEntry;

/* Returns the orphaned autosaves, newest first. */
AutosaveEntry *autosave_list_orphans(Pool *pool, size_t *count);

/* An autosave directory whose lock file this process holds with flock(2). */
typedef struct Autosave Autosave;

[[nodiscard]] Autosave *autosave_create(Error *error);
[[nodiscard]] Autosave *autosave_acquire_lock(const char *directory, Error *error);

const char *autosave_get_directory(const Autosave *autosave);
const char *autosave_get_study_path(const Autosave *autosave);
[[nodiscard]] bool autosave_write(Autosave *autosave, const char *summary, const char *bytes,
                                  size_t size, Error *error);

/* Both release the lock and accept nullptr. */
void autosave_release_lock(Autosave *autosave);
void autosave_remove(Autosave *autosave);
