#include "ui/workbench/shared_state.h"

#include "session/model_ops.h"

#include <stdlib.h>
#include <string.h>

const char *shared_get_prompt(const SharedUiState *shared)
{
    if (shared->activity == ACTIVITY_ASKING)
        return "yes or no? ";
    return shared->in_lesson ? "lesson> " : model_ops[shared->snapshot.model].prompt;
}

void shared_submit_input(SharedUiState *shared, const char *text)
{
    InputRequest *request = calloc(1, sizeof *request + strlen(text) + 1),
                 **last = &shared->requests;
    if (!request)
        exit_out_of_memory();
    memcpy(request->text, text, strlen(text) + 1);
    while (*last)
        last = &(*last)->next;
    *last = request;
    if (shared->is_refreshing)
        atomic_store(&shared->monitor->cancel, true);
    pthread_cond_signal(&shared->changed);
}

void shared_interrupt_worker(SharedUiState *shared)
{
    while (shared->requests) {
        InputRequest *next = shared->requests->next;
        free(shared->requests);
        shared->requests = next;
    }
    shared->interrupted = true;
    atomic_store(&shared->monitor->cancel, true);
    pthread_cond_signal(&shared->changed);
}

void shared_close_editor(SharedUiState *shared, bool accept_edit)
{
    shared->edit_accepted = accept_edit;
    shared->activity = ACTIVITY_RUNNING;
    pthread_cond_signal(&shared->changed);
}

void snapshot_set_overview(DashboardSnapshot *snapshot, Model model, Pool *pool, Overview overview)
{
    pool_free(snapshot->pool);
    snapshot->model = model;
    snapshot->pool = pool;
    snapshot->overview = overview;
}

void snapshot_set_search(DashboardSnapshot *snapshot, SearchDisplayState state,
                         const Search *search)
{
    snapshot->search = state;
    snapshot->can_step = search->method->propose != nullptr;
    snapshot->status = search->status;
    snapshot->trace = search->trace;
    pool_free(snapshot->design_pool);
    snapshot->design_pool = pool_new();
    DesignCells *design = &snapshot->status.design;
    if (design->cells)
        design->cells =
            COPY(snapshot->design_pool, uint16_t, design->cells, design->rows * design->columns);
    else
        design->rows = 0;
}

void snapshot_free(DashboardSnapshot *snapshot)
{
    pool_free(snapshot->pool);
    pool_free(snapshot->design_pool);
}
