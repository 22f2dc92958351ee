#include "ui/workbench/worker.h"

#include "report/common/render.h"
#include "session/model_ops.h"
#include "session/search_job.h"
#include "ui/prompt.h"
#include "ui/signals.h"

#include <stdlib.h>
#include <string.h>

static SharedUiState *lock_shared_state(const Worker *worker)
{
    pthread_mutex_lock(&worker->shared->lock);
    return worker->shared;
}

static void unlock_and_notify(SharedUiState *shared)
{
    pthread_mutex_unlock(&shared->lock);
    signals_post_wakeup();
}

/* A page of a lesson counts as one reply, however many commands it has. */
static void start_reply(Worker *worker, SharedUiState *shared)
{
    if (!worker->echoed && !shared->in_lesson) {
        transcript_start_reply(&shared->transcript);
        shared->reply_has_search = false;
    }
    worker->echoed = false;
}

static void append_message(Worker *worker, TextStyle style, const char *prefix, const char *text)
{
    SCOPED_POOL(pool);
    SharedUiState *shared = lock_shared_state(worker);
    worker->hint_lines = 0;
    start_reply(worker, shared);
    transcript_append(&shared->transcript, ENTRY_TEXT, style, 0,
                      pool_format(pool, "%s%s", prefix, text_sanitize(pool, text)));
    unlock_and_notify(shared);
}

static void echo_command(void *context, const char *command)
{
    Worker *worker = context;
    SharedUiState *shared = lock_shared_state(worker);
    const char *prompt = shared_get_prompt(shared);
    if (!shared->in_lesson)
        transcript_append(&shared->transcript, ENTRY_TEXT, THEME_PLAIN, 0, "");
    pthread_mutex_unlock(&shared->lock);
    worker->echoed = false;
    append_message(worker, THEME_PROMPT, prompt, command);
    worker->echoed = true;
}

/* Recomputes the dashboard snapshot. Unless `may_fit` is set, the fit is cancelled at once. A
 * paused search points into the session's caches, so the overview is then not rebuilt. */
static void refresh_dashboard(Worker *worker, bool may_fit)
{
    Session *session = worker->session;
    const Study *study = session_get_study(session);
    const Model model = study->model;
    Pool *pool = session->workspace.paused_job ? nullptr : pool_new();
    SharedUiState *shared = lock_shared_state(worker);
    shared->is_refreshing = may_fit;
    atomic_store(&session->workspace.monitor.cancel,
                 !may_fit || shared->requests || shared->closing);
    unlock_and_notify(shared);
    const Overview overview =
        pool ? model_ops[study->model].build_overview(pool, &session->workspace, study)
             : (Overview){};
    lock_shared_state(worker);
    shared->is_refreshing = false;
    atomic_store(&session->workspace.monitor.cancel, shared->interrupted);
    atomic_store(&session->workspace.monitor.phase_name, nullptr);
    if (session->workspace.paused_job) {
        snapshot_set_search(&shared->snapshot, SEARCH_STATE_PAUSED,
                            session->workspace.paused_job->search);
    } else {
        snapshot_set_overview(&shared->snapshot, model, pool, overview);
        shared->snapshot.search = SEARCH_STATE_NONE;
        shared->snapshot.trace = session->traces[model];
    }
    unlock_and_notify(shared);
}

static void show_search_progress(void *context, const Search *search)
{
    SharedUiState *shared = lock_shared_state(context);
    snapshot_set_search(&shared->snapshot, SEARCH_STATE_RUNNING, search);
    shared->reply_has_search = true;
    /* no wake-up: the UI thread redraws on a timer while the worker is busy */
    pthread_mutex_unlock(&shared->lock);
}

static void add_line(SharedUiState *shared, const FrontEnd *front_end, StyledLine line)
{
    const TextStyle styles[] = {[STYLE_HEADING] = THEME_BOLD,
                                [STYLE_WARNING] = THEME_SECONDARY,
                                [STYLE_HINT] = THEME_HINT,
                                [STYLE_SIXEL] = THEME_PLAIN};
    TranscriptEntryKind kind = line.style == STYLE_PICTURE ? ENTRY_PICTURE : ENTRY_SIXEL;
    int rows = 0;
    if (line.style == STYLE_SIXEL) {
        size_t pixels = 6; /* each '-' except a final one starts another 6-pixel band */
        for (const char *cursor = line.text; (cursor = strchr(cursor, '-')); cursor++)
            pixels += cursor[1 + (cursor[1] == '\n')] == '\033' ? 0 : 6;
        rows = (int)(front_end->cell_height ? (pixels - 1) / front_end->cell_height + 1
                                            : front_end->height);
    } else if (line.style != STYLE_PICTURE) {
        kind = text_get_width(line.text) > front_end->width ? ENTRY_WIDE : ENTRY_TEXT;
    }
    transcript_append(&shared->transcript, kind, styles[line.style], rows, line.text);
}

static bool run_line(Worker *worker, const char *line)
{
    Error error;
    if (!worker->session->script_depth) /* within scripts, the session echoes commands itself */
        echo_command(worker, line);
    const bool ok = session_run(worker->session, line, &error);
    if (!ok) {
        append_message(worker, THEME_ERROR, "Error: ", error.message);
        refresh_dashboard(worker, false);
    }
    return ok;
}

/* Passes an editor to the UI thread, waits for it to close, and applies the edited design if
 * accepted. */
static void run_editor(Worker *worker)
{
    Session *session = worker->session;
    session->edit_requested = false;
    if (session->workspace.paused_job) {
        append_message(worker, THEME_ERROR,
                       "Error: ", "a search is paused; `resume` it before editing");
        return;
    }
    SCOPED_POOL(pool);
    Error error;
    const Study *study = session_get_study(session);
    Editor *editor =
        model_ops[study->model].create_editor(pool, &session->workspace, study, &error);
    SharedUiState *shared = lock_shared_state(worker);
    shared->editor = editor;
    shared->activity = editor ? ACTIVITY_EDITING : ACTIVITY_RUNNING;
    signals_post_wakeup();
    while (shared->activity == ACTIVITY_EDITING && !shared->closing)
        pthread_cond_wait(&shared->changed, &shared->lock);
    const bool accepted = shared->edit_accepted && !shared->closing;
    shared->editor = nullptr;
    unlock_and_notify(shared);
    if (!editor)
        append_message(worker, THEME_ERROR, "Error: ", error.message);
    else if (accepted)
        run_line(worker, editor->format_command(pool, editor));
    else
        append_message(worker, THEME_PLAIN, "", "The design is as it was.");
}

static void show_result(void *context, const Result *result)
{
    Worker *worker = context;
    const FrontEnd *front_end = &worker->session->front_end;
    SCOPED_POOL(pool);
    const StyledLines lines = render_text(pool, result, front_end->width);
    SharedUiState *shared = lock_shared_state(worker);
    if (lines.count) {
        transcript_remove_last(&shared->transcript, worker->hint_lines);
        worker->hint_lines = 0;
    }
    start_reply(worker, shared);
    shared->reply_has_search |= shared->snapshot.search != SEARCH_STATE_NONE;
    for (size_t i = 0; i < lines.count; i++) {
        const bool hint = lines.items[i].style == STYLE_HINT;
        if (hint && !front_end->interactive)
            continue;
        add_line(shared, front_end, lines.items[i]);
        worker->hint_lines = hint ? worker->hint_lines + 1 : 0;
    }
    pthread_mutex_unlock(&shared->lock);
    refresh_dashboard(worker, false);
    if (worker->session->edit_requested)
        run_editor(worker);
}

/* Input other than yes or no declines, and stays queued to run as a command. */
static bool ask_confirmation(void *context, const char *question)
{
    Worker *worker = context;
    append_message(worker, THEME_ERROR, "", question);
    SharedUiState *shared = lock_shared_state(worker);
    shared->activity = ACTIVITY_ASKING;
    signals_post_wakeup();
    while (!shared->requests && !shared->interrupted)
        pthread_cond_wait(&shared->changed, &shared->lock);
    InputRequest *request = shared->requests;
    const Answer answer = request ? prompt_parse_answer(request->text) : ANSWER_OTHER;
    if (answer != ANSWER_OTHER) {
        shared->requests = request->next;
        free(request);
    }
    shared->activity = ACTIVITY_RUNNING;
    transcript_append(&shared->transcript, ENTRY_TEXT, THEME_PROMPT, 0,
                      answer == ANSWER_YES ? "yes" : "no");
    unlock_and_notify(shared);
    worker->echoed = true;
    return answer == ANSWER_YES;
}

static void apply_viewport(FrontEnd *front_end, const FrontEnd *viewport)
{
    front_end->width = viewport->width;
    front_end->height = viewport->height;
    front_end->cell_width = viewport->cell_width;
    front_end->cell_height = viewport->cell_height;
    front_end->graphics = viewport->graphics;
}

/* Waits for the next request, refreshing the dashboard while idle. Returns nullptr once
 * shared->closing is set. */
static InputRequest *wait_for_request(Worker *worker)
{
    SharedUiState *shared = lock_shared_state(worker);
    const bool idle = !shared->requests, incomplete = !shared->snapshot.overview.sd_count;
    const bool may_fit = idle && incomplete && !shared->interrupted;
    shared->activity = idle ? ACTIVITY_READY : ACTIVITY_RUNNING;
    shared->start_time = get_monotonic_seconds();
    unlock_and_notify(shared);
    if (may_fit)
        refresh_dashboard(worker, true);
    lock_shared_state(worker);
    while (!shared->requests && !shared->closing)
        pthread_cond_wait(&shared->changed, &shared->lock);
    InputRequest *request = shared->closing ? nullptr : shared->requests;
    if (request) {
        shared->requests = request->next;
        shared->activity = ACTIVITY_RUNNING;
        shared->start_time = get_monotonic_seconds();
        shared->interrupted = false;
        atomic_store(&shared->monitor->cancel, false);
        atomic_store(&shared->monitor->pause, false);
        apply_viewport(&worker->session->front_end, &shared->viewport);
        transcript_start_reply(&shared->transcript);
        shared->reply_has_search = false;
    }
    unlock_and_notify(shared);
    return request;
}

static void run_request(Worker *worker, char *text)
{
    while (text && !worker->session->quit) {
        const char *line = strsep(&text, "\n");
        if (prompt_is_blank(line) || run_line(worker, line) || !text)
            continue;
        worker->echoed = true;
        append_message(worker, THEME_SECONDARY, "", "The lines after it were not run.");
        return;
    }
}

static bool wait_in_lesson(void *context)
{
    Worker *worker = context;
    for (;;) {
        InputRequest *request = wait_for_request(worker);
        const bool leaving = !request || prompt_is_quit(request->text);
        const bool done = leaving || prompt_is_blank(request->text);
        SharedUiState *shared = lock_shared_state(worker);
        transcript_append(&shared->transcript, ENTRY_TEXT, THEME_PLAIN, 0, "");
        transcript_start_reply(&shared->transcript);
        unlock_and_notify(shared);
        if (!done)
            run_request(worker, request->text);
        free(request);
        if (done)
            return !leaving;
    }
}

static void switch_session(void *context, Session *session)
{
    Worker *worker = context;
    worker->session = session;
    SharedUiState *shared = lock_shared_state(worker);
    shared->monitor = &session->workspace.monitor;
    shared->in_lesson = session != worker->user_session;
    apply_viewport(&session->front_end, &shared->viewport);
    unlock_and_notify(shared);
    refresh_dashboard(worker, false);
}

void *worker_run(void *context)
{
    Worker *worker = context;
    Session *session = worker->user_session;
    session->front_end = (FrontEnd){.context = worker,
                                    .interactive = true,
                                    .show_result = show_result,
                                    .show_search = show_search_progress,
                                    .confirm = ask_confirmation,
                                    .echo = echo_command,
                                    .wait = wait_in_lesson,
                                    .switch_session = switch_session};
    switch_session(worker, session);
    SCOPED_POOL(pool);
    show_result(worker, prompt_create_welcome(pool, worker->show_suggestions));
    for (InputRequest *request; !session->quit && (request = wait_for_request(worker));
         free(request))
        run_request(worker, request->text);
    SharedUiState *shared = lock_shared_state(worker);
    shared->activity = ACTIVITY_DONE;
    unlock_and_notify(shared);
    return nullptr;
}
