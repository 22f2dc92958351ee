/* State shared by the UI thread and the worker thread, which runs commands. Both access it only
 * under `lock`; only the worker accesses a session. */
#pragma once

#include "session/session.h"
#include "ui/workbench/transcript.h"
#include "workflow/common/view.h"

#include <pthread.h>

typedef enum {
    SEARCH_STATE_NONE, /* no search, or a finished one whose trace may remain */
    SEARCH_STATE_RUNNING,
    SEARCH_STATE_PAUSED,
} SearchDisplayState;

/* A copy of the dashboard's data, which can be drawn while a command runs. */
typedef struct {
    Model model;
    Pool *pool; /* owns the overview */
    Overview overview;

    SearchDisplayState search;
    bool can_step;
    SearchStatus status; /* valid while a search is running or paused */
    SearchTrace trace;
    Pool *design_pool; /* owns status.design */
} DashboardSnapshot;

/* Takes ownership of `pool`. */
void snapshot_set_overview(DashboardSnapshot *snapshot, Model model, Pool *pool, Overview overview);
void snapshot_set_search(DashboardSnapshot *snapshot, SearchDisplayState state,
                         const Search *search);
void snapshot_free(DashboardSnapshot *snapshot);

typedef enum {
    ACTIVITY_READY, /* waiting for a command; a dashboard refresh may still be running */
    ACTIVITY_RUNNING,
    ACTIVITY_ASKING,
    ACTIVITY_EDITING, /* the worker waits while the UI thread uses the editor */
    ACTIVITY_DONE,
} WorkerActivity;

/* Queued input: one line, or several that stop at the first error. */
typedef struct InputRequest {
    struct InputRequest *next;
    char text[];
} InputRequest;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* the worker waits on it */

    /* Written by the worker. */
    WorkerActivity activity;
    double start_time;  /* start of the current operation, in seconds */
    bool is_refreshing; /* a dashboard refresh is running; any request cancels it */
    bool in_lesson;
    bool reply_has_search; /* the latest reply came from a search */
    Monitor *monitor;
    Editor *editor;
    DashboardSnapshot snapshot;
    Transcript transcript;

    /* Written by the UI thread. */
    InputRequest *requests;
    bool interrupted, closing;
    bool edit_accepted;
    FrontEnd viewport; /* only its sizes and graphics mode are used */
} SharedUiState;

/* The prompt for the current state, such as "gp> ". */
const char *shared_get_prompt(const SharedUiState *shared);

void shared_submit_input(SharedUiState *shared, const char *text);

/* Cancels the running command and discards the queued requests. */
void shared_interrupt_worker(SharedUiState *shared);

void shared_close_editor(SharedUiState *shared, bool accept_edit);
