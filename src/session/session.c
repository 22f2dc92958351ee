#include "session/session.h"

#include "report/common/render.h"
#include "session/dispatch.h"
#include "session/storage.h"

#include <string.h>

constexpr int MAX_SCRIPT_DEPTH = 32;

static void cache_text(Cache *cache, const char *text)
{
    Pool *pool = pool_new();
    cache_put(cache, 0, pool, pool_copy_string(pool, text));
}

Session *session_create(FrontEnd front_end, uint64_t seed)
{
    Pool *pool = pool_new(), *study_pool = pool_new();
    Session *session = NEW(pool, Session, 1);
    session->pool = pool;
    session->front_end = front_end;
    session->storage = storage_create();
    const Study empty = study_create(seed);
    history_push(session, study_pool, COPY(study_pool, Study, &empty, 1), "");
    return session;
}

void session_free(Session *session)
{
    storage_free(session);
    history_free(session);
    for (size_t model = 0; model < MODEL_COUNT; model++)
        pool_free(session->workspace.comparisons[model].pool);
    pool_free(session->workspace.backtest.pool);
    pool_free(session->workspace.sweep.pool);
    pool_free(session->explanation.pool);
    pool_free(session->last_plot.pool);
    pool_free(session->pool);
}

static void commit_call(Call *call)
{
    if (call->script_line) {
        ScriptLine *line = NEW(call->study_pool, ScriptLine, 1);
        *line = (ScriptLine){pool_copy_string(call->study_pool, call->script_line),
                             call->working_copy->script};
        call->working_copy->script = line;
    }
    const SaveState save_state = storage_track_edits(call);
    history_push(call->session, call->study_pool, call->working_copy, call->line);
    call->session->history->save_state = save_state;
}

static bool run_statement(Session *session, Pool *scratch, const Statement *statement, Error *error)
{
    Call call = {.session = session,
                 .workspace = &session->workspace,
                 .terminal_width = session->front_end.width,
                 .study = session_get_study(session),
                 .scratch = scratch,
                 .study_pool = pool_new(),
                 .result = result_create(scratch),
                 .monitor = &session->workspace.monitor,
                 .error = error};
    bool ok = call_bind(&call, statement);
    if (ok) {
        result_add_string(call.result, "command", nullptr, call.command->name);
        ok = call_run(&call, nullptr);
    }
    atomic_store(&session->workspace.monitor.phase_name, nullptr);
    if (!call.working_copy)
        pool_free(call.study_pool);
    else if (ok)
        commit_call(&call);
    else
        history_free_pool(session, call.study_pool);
    if (!ok)
        return false;
    storage_update_autosave(session, call.result);
    if (*result_get_explanation(call.result))
        cache_text(&session->explanation, result_get_explanation(call.result));
    if (call.command->draw)
        cache_text(&session->last_plot, call.line);
    session->front_end.show_result(session->front_end.context, call.result);
    return true;
}

/* Runs the command at *line and advances *line past it. */
static bool run_next_statement(Session *session, const char **line, Error *error)
{
    SCOPED_POOL(scratch);
    Statement statement;
    bool ok = parse_statement(scratch, line, &statement, error);
    if (ok && statement.word_count) {
        if (session->script_depth && session->front_end.echo)
            session->front_end.echo(session->front_end.context, statement.text);
        ok = monitor_is_cancelled(&session->workspace.monitor)
                 ? FAIL(error, "cancelled before '%.60s'", statement.text)
                 : run_statement(session, scratch, &statement, error);
    }
    return ok;
}

bool session_run(Session *session, const char *line, Error *error)
{
    bool ok = true;
    while (ok && *line && !session->quit)
        ok = run_next_statement(session, &line, error);
    return ok;
}

bool session_run_script(Session *session, const char *name, const char *script, Error *error)
{
    if (session->script_depth >= MAX_SCRIPT_DEPTH)
        return FAIL(error, "scripts are nested more than %d deep; does one source itself?",
                    MAX_SCRIPT_DEPTH);
    session->script_depth++;
    script = skip_byte_order_mark(script);
    bool ok = true;
    size_t line_number = 1;
    while (ok && *script && !session->quit) {
        ok = run_next_statement(session, &script, error);
        line_number += ok && script[-1] == '\n';
    }
    const bool has_name_prefix = !ok && strncmp(error->message, name, strlen(name)) == 0;
    if (!ok && !(has_name_prefix && strncmp(error->message + strlen(name), ", line", 6) == 0))
        error_add_prefix(error, "%s, line %zu", name, line_number);
    session->script_depth--;
    return ok;
}
