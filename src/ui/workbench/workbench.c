/* The UI thread, which waits for keys, signals and worker wake-ups, then redraws. */
#include "ui/workbench/workbench.h"

#include "session/command.h"
#include "session/model_ops.h"
#include "ui/signals.h"
#include "ui/terminal.h"
#include "ui/workbench/design_chart.h"
#include "ui/workbench/display.h"
#include "ui/workbench/keys.h"
#include "ui/workbench/worker.h"

#include <signal.h>
#include <time.h>

#define FRAME_INTERVAL_SECONDS 0.04 /* minimum redraw interval while the worker is busy */

enum {
    HORIZONTAL_SCROLL_STEP = 16, /* columns */
    /* time allowed for the worker to finish writing after a termination signal */
    SHUTDOWN_TIMEOUT_SECONDS = 2,
};

typedef struct {
    SharedUiState shared;
    ViewState view;
    Pool *completions_pool;
} Workbench;

static Completions get_completions(void *context, Pool *pool, const char *line)
{
    const DashboardSnapshot *snapshot = &((Workbench *)context)->shared.snapshot;
    const DesignLegend *legend = &snapshot->overview.legend;
    return complete_line(
        pool, &(CompletionContext){snapshot->model, legend->factor_count, legend->factor_names},
        line);
}

static void clear_completions(Workbench *ui)
{
    pool_free(ui->completions_pool);
    ui->completions_pool = nullptr;
    ui->view.completions.count = 0;
}

static void show_completions(void *context, const Completions *completions)
{
    Workbench *ui = context;
    Pool *pool = ui->completions_pool = pool_new();
    const char **words = NEW(pool, const char *, completions->count);
    for (size_t i = 0; i < completions->count; i++)
        words[i] = pool_copy_string(pool, completions->words[i]);
    ui->view.completions = (Completions){.count = completions->count, .words = words};
}

static void submit_input(Workbench *ui, const char *text)
{
    transcript_reset_scroll(&ui->shared.transcript);
    shared_submit_input(&ui->shared, text);
}

static void scroll_page(Transcript *transcript, int direction)
{
    transcript_scroll(transcript, direction * MAX(transcript->height - 2, 1), 0);
}

static void handle_input(void *context, const char *lines)
{
    Workbench *ui = context;
    SharedUiState *shared = &ui->shared;
    if (prompt_is_blank(lines) && shared->activity != ACTIVITY_ASKING && !ui->view.zoomed &&
        transcript_has_rows_below(&shared->transcript)) {
        scroll_page(&shared->transcript, +1);
        return;
    }
    SCOPED_POOL(pool);
    size_t count;
    char **split_lines = text_split(pool, lines, "\n", &count);
    for (size_t i = 0; i < count && shared->activity != ACTIVITY_ASKING; i++)
        prompt_add_history(split_lines[i]);
    ui->view.zoomed = false;
    submit_input(ui, lines);
}

/* Zooms to the next non-empty pane, or unzooms after the last. Starts at the search pane during a
 * search. */
static void zoom_next_pane(ViewState *view, const DashboardSnapshot *snapshot)
{
    const Pane first = snapshot->search == SEARCH_STATE_NONE ? PANE_DESIGN : PANE_SEARCH;
    Pane pane = view->zoomed ? (view->zoomed_pane + 1) % PANE_COUNT : first;
    bool wrapped = view->zoomed && pane == first;
    while (!wrapped && !pane_has_content(pane, snapshot)) {
        pane = (pane + 1) % PANE_COUNT;
        wrapped = pane == first;
    }
    view->zoomed = !wrapped;
    view->zoomed_pane = pane;
}

/* Pauses a running search; if it is already paused, submits `command`. */
static void control_search(Workbench *ui, const char *command)
{
    if (ui->shared.snapshot.search == SEARCH_STATE_RUNNING)
        atomic_store(&ui->shared.monitor->pause, true);
    else if (ui->shared.snapshot.search == SEARCH_STATE_PAUSED)
        submit_input(ui, command);
}

static void handle_action(void *context, KeyAction action)
{
    Workbench *ui = context;
    Transcript *transcript = &ui->shared.transcript;
    switch (action) {
    case ACTION_HELP:
    case ACTION_QUIT:
        ui->view.zoomed = false;
        submit_input(ui, action == ACTION_HELP ? "help" : "quit");
        break;
    case ACTION_MODEL:
        submit_input(ui, model_ops[get_other_model(ui->shared.snapshot.model)].select_command);
        break;
    case ACTION_EDIT:
        ui->view.zoomed = false;
        submit_input(ui, "edit");
        break;
    case ACTION_ZOOM:
        zoom_next_pane(&ui->view, &ui->shared.snapshot);
        break;
    case ACTION_PAUSE:
        control_search(ui, "resume");
        break;
    case ACTION_STEP:
    case ACTION_STEP_TEMPERATURE:
        control_search(ui, action == ACTION_STEP ? "step" : "step temperature");
        break;
    case ACTION_PAGE_UP:
    case ACTION_PAGE_DOWN:
        ui->view.zoomed = false;
        scroll_page(transcript, action == ACTION_PAGE_UP ? -1 : +1);
        break;
    case ACTION_LINE_UP:
    case ACTION_LINE_DOWN:
        transcript_scroll(transcript, action == ACTION_LINE_UP ? -1 : +1, 0);
        break;
    case ACTION_LEFT:
    case ACTION_RIGHT:
        transcript_scroll(transcript, 0,
                          action == ACTION_LEFT ? -HORIZONTAL_SCROLL_STEP : HORIZONTAL_SCROLL_STEP);
        break;
    case ACTION_REDRAW:
        display_reset();
        break;
    }
}

static void close_editor(Workbench *ui, bool accept_edit)
{
    ui->view.cursor = (DesignCursor){};
    shared_close_editor(&ui->shared, accept_edit);
}

static void read_key(Workbench *ui)
{
    clear_completions(ui);
    if (ui->shared.activity != ACTIVITY_EDITING) {
        keys_read_byte();
        if (keys_consume_escape())
            ui->view.zoomed = false;
        return;
    }
    EditStatus status = EDIT_CONTINUE;
    for (int key; status == EDIT_CONTINUE && (key = display_read_key()) >= 0;)
        status = editor_handle_key(ui->shared.editor, &ui->view.cursor, key);
    if (status != EDIT_CONTINUE)
        close_editor(ui, status == EDIT_ACCEPTED);
}

static void handle_interrupt(Workbench *ui)
{
    clear_completions(ui);
    if (ui->shared.activity == ACTIVITY_EDITING) {
        close_editor(ui, false);
        return;
    }
    const bool ready = ui->shared.activity == ACTIVITY_READY;
    const bool was_typing = ready && keys_clear_line();
    ui->view.zoomed = false;
    shared_interrupt_worker(&ui->shared);
    if (ready && !was_typing && ui->shared.snapshot.search == SEARCH_STATE_PAUSED)
        submit_input(ui, "resume stop=yes");
}

static void update_viewport(SharedUiState *shared)
{
    int width, height;
    display_get_size(&width, &height);
    layout_compute_viewport(width, height, &shared->viewport);
    const TerminalSize size = terminal_get_size();
    shared->viewport.cell_width = size.cell_width;
    shared->viewport.cell_height = size.cell_height;
    shared->viewport.graphics = prompt_has_sixel() ? GRAPHICS_SIXEL : display_get_graphics_mode();
}

static void redraw_screen(Workbench *ui)
{
    SCOPED_POOL(pool);
    int width, height;
    display_get_size(&width, &height);
    keys_get_line(&ui->view.line, &ui->view.point, &ui->view.prompt);
    const ScreenFrame frame = layout_compose_frame(pool, width, height, &ui->shared, &ui->view);
    display_show_frame(&frame);
}

static void handle_events(Workbench *ui, unsigned events)
{
    if (events & EVENT_SUSPEND)
        display_suspend();
    if (events & EVENT_RESIZE)
        display_reset();
    if (events & EVENT_INTERRUPT)
        handle_interrupt(ui);
    else if (events & EVENT_KEY)
        read_key(ui);
    update_viewport(&ui->shared);
}

/* Redraws when key input pauses, and at most once per frame interval while the worker is busy.
 * Blocks when idle. */
static void run_event_loop(Workbench *ui)
{
    SharedUiState *shared = &ui->shared;
    double last_draw_time = 0;
    bool is_dirty = true, key_pending = false;
    for (int timeout_ms = 0;;) {
        const unsigned events = signals_wait_for_events(timeout_ms);
        pthread_mutex_lock(&shared->lock);
        if (events & EVENT_TERMINATE || shared->activity == ACTIVITY_DONE)
            break;
        handle_events(ui, events);
        const bool is_busy = shared->activity == ACTIVITY_RUNNING || shared->is_refreshing;
        const double time_to_frame =
            last_draw_time + FRAME_INTERVAL_SECONDS - get_monotonic_seconds();
        is_dirty |= events || is_busy;
        if (is_dirty &&
            (time_to_frame <= 0 || (!(events & EVENT_KEY) && (key_pending || !is_busy)))) {
            redraw_screen(ui);
            last_draw_time = get_monotonic_seconds();
            is_dirty = false;
        }
        key_pending = is_dirty && events & EVENT_KEY;
        timeout_ms = key_pending ? 0
                     : is_dirty  ? (int)(1000 * time_to_frame) + 1
                     : is_busy   ? (int)(1000 * FRAME_INTERVAL_SECONDS)
                                 : -1;
        pthread_mutex_unlock(&shared->lock);
    }
    shared->closing = true;
    shared_interrupt_worker(shared);
    pthread_mutex_unlock(&shared->lock);
}

static void submit_startup_actions(SharedUiState *shared, const CommandLineOptions *options)
{
    StringBuffer lines = {.pool = pool_new()};
    for (size_t i = 0; i < options->action_count; i++) {
        const StartupAction action = options->actions[i];
        const bool script = action.kind == STARTUP_SCRIPT;
        buffer_append_format(&lines, "%s%s%s", i ? "\n" : "", script ? "source " : "",
                             script ? command_quote(lines.pool, action.text) : action.text);
    }
    if (lines.length)
        shared_submit_input(shared, lines.bytes);
    pool_free(lines.pool);
}

/* Starts the worker with all signals blocked, so that they are delivered to the UI thread. */
static pthread_t start_worker(Worker *worker)
{
    sigset_t all, old_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &old_mask);
    pthread_t thread;
    if (pthread_create(&thread, nullptr, worker_run, worker) != 0)
        exit_out_of_memory();
    pthread_sigmask(SIG_SETMASK, &old_mask, nullptr);
    return thread;
}

bool workbench_run(Session *session, const CommandLineOptions *options)
{
    if (!display_open())
        return false;
    signals_install_handlers(EVENT_INTERRUPT | EVENT_RESIZE | EVENT_SUSPEND | EVENT_TERMINATE);
    Workbench ui = {.shared = {.lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER,
                               .activity = ACTIVITY_RUNNING,
                               .start_time = get_monotonic_seconds(),
                               .monitor = &session->workspace.monitor,
                               .snapshot.overview.stage = 1}};
    keys_install_handlers(
        (KeyHandlers){{&ui, get_completions, show_completions}, handle_action, handle_input});
    prompt_query_terminal();
    update_viewport(&ui.shared);
    submit_startup_actions(&ui.shared, options);
    Worker worker = {
        .shared = &ui.shared, .user_session = session, .show_suggestions = !options->action_count};
    const pthread_t thread = start_worker(&worker);

    run_event_loop(&ui);
    keys_remove_handlers();
    display_close();
    if (signals_get_fatal_signal()) {
        pthread_timedjoin_np(thread, nullptr,
                             &(struct timespec){time(nullptr) + SHUTDOWN_TIMEOUT_SECONDS, 0});
        signals_reraise(signals_get_fatal_signal());
    }
    pthread_join(thread, nullptr);
    clear_completions(&ui);
    snapshot_free(&ui.shared.snapshot);
    transcript_free(&ui.shared.transcript);
    return true;
}
