/* The state of a session: the study with its undo history, the caches and the front end. */
#pragma once

#include "search/search.h"
#include "session/observation_edits.h"

typedef struct Session Session;

typedef enum {
    GRAPHICS_PLAIN, /* characters only */
    GRAPHICS_COLOUR,
    GRAPHICS_SIXEL,
} GraphicsMode;

/* Front-end properties and callbacks. Callbacks run on the command thread. */
typedef struct {
    void *context;
    size_t width, height;           /* plot area, in characters */
    size_t cell_width, cell_height; /* character cell size in pixels; 0 if unknown */
    GraphicsMode graphics;
    bool interactive; /* input comes from a user at a terminal */
    /* Displays the result of each successful command, including those in scripts. */
    void (*show_result)(void *context, const Result *result);
    /* The remaining callbacks may be nullptr. */
    void (*show_search)(void *context, const Search *search); /* after each round of a search */
    bool (*confirm)(void *context, const char *question);     /* nullptr if non-interactive */
    /* `echo` is called before each command of a displayed script, `wait` at each lesson pause.
     * `wait` returns false to leave the lesson. */
    void (*echo)(void *context, const char *command);
    bool (*wait)(void *context);
    /* Called when commands start to run in `session`; a lesson has its own. */
    void (*switch_session)(void *context, Session *session);
} FrontEnd;

/* An entry in the undo and redo list. A later state may point into an earlier state's pool, so only
 * undone states that a new command supersedes are freed. */
typedef struct UndoState {
    const Study *study;
    const char *command; /* the command that produced this state */
    Pool *pool;
    struct UndoState *previous, *next;
    SaveState save_state;
} UndoState;

struct Session {
    FrontEnd front_end;
    Workspace workspace;
    UndoState *history;
    SearchTrace traces[MODEL_COUNT]; /* trace of each model's last search */
    Cache explanation;               /* the text for `explain` */
    Cache last_plot;                 /* the command line of the last plot */
    struct Storage *storage;         /* save and autosave state */
    Pool *pool;                      /* lasts as long as the session */
    size_t script_depth;             /* nesting depth of scripts */
    bool edit_requested;             /* `edit` asks the front end to open the design editor */
    bool quit;
};

/* The committed study. The pointer is valid until the next command ends. */
static inline const Study *session_get_study(const Session *session)
{
    return session->history->study;
}

/* Makes `study` the current state and takes ownership of `pool`, which holds it. */
void history_push(Session *session, Pool *pool, const Study *study, const char *command);

/* Makes `state` current and drops any paused search. */
void history_set_current(Session *session, UndoState *state);

/* Frees `pool` and invalidates the caches, which may point into it. */
void history_free_pool(Session *session, Pool *pool);

void history_free(Session *session);
