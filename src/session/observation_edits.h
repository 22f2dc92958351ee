/* Which of a session's changes to observations are in a study file. */
#pragma once

#include "context/call.h"
#include "io/file/file.h"

/* A study file that this session has read or written. */
typedef struct StudyFile {
    const char *real_path;
    FileVersion version; /* after the last such access */
    struct StudyFile *next;
} StudyFile;

/* One command that added, corrected or excluded observations of one model. Following `parent`
 * gives all the edits since that model's data were loaded or opened. */
typedef struct ObservationEdit {
    struct ObservationEdit *parent;
    const StudyFile *file;        /* that holds the edit; nullptr while it is unsaved */
    bool is_recovery;             /* stands for all the work in a recovered study */
    bool extends_file;            /* was made in a study that had been opened or saved */
    struct ObservationEdit *next; /* in the list of all the session's edits */
} ObservationEdit;

/* What one state in the undo history consists of. */
typedef struct {
    ObservationEdit *last_edits[MODEL_COUNT]; /* nullptr for a model without edits */
    bool extends_file; /* an earlier state, or this one, was opened or saved */
    bool is_saved;     /* this very state was */
} SaveState;

/* The state after `call`, which changed the study from `before`. New edits are allocated in `pool`
 * and put at the head of `edit_list`. */
SaveState track_observation_edits(Pool *pool, ObservationEdit **edit_list, SaveState state,
                                  const Study *before, const Call *call);

/* Whether each unsaved edit of `state` is also in `other`, which may be nullptr for no state. */
bool are_edits_preserved(const SaveState *state, const SaveState *other);

void mark_edits_saved(const SaveState *state, const StudyFile *file);
