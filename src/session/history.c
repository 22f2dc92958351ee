#include "session/state.h"

#include "session/search_job.h"

void history_free_pool(Session *session, Pool *pool)
{
    search_job_drop(session);
    for (size_t model = 0; model < MODEL_COUNT; model++)
        cache_put(&session->workspace.fits[model], 0, nullptr, nullptr);
    cache_put(&session->workspace.scorer, 0, nullptr, nullptr);
    cache_put(&session->workspace.evaluated, 0, nullptr, nullptr);
    pool_free(pool);
}

static void free_states_from(Session *session, UndoState *state)
{
    for (UndoState *next; state; state = next) {
        next = state->next;
        history_free_pool(session, state->pool);
    }
}

void history_set_current(Session *session, UndoState *state)
{
    search_job_drop(session);
    session->history = state;
}

void history_push(Session *session, Pool *pool, const Study *study, const char *command)
{
    UndoState *state = NEW(pool, UndoState, 1);
    *state =
        (UndoState){study, pool_copy_string(pool, command), pool, .previous = session->history};
    if (state->previous) {
        free_states_from(session, state->previous->next);
        state->previous->next = state;
    }
    history_set_current(session, state);
}

void history_free(Session *session)
{
    UndoState *first = session->history;
    while (first->previous)
        first = first->previous;
    free_states_from(session, first);
}
