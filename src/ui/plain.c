#include "ui/printer.h"

#include "session/model_ops.h"
#include "ui/batch.h"
#include "ui/progress.h"
#include "ui/prompt.h"
#include "ui/signals.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <readline/readline.h>

static Completions get_completions(void *context, Pool *pool, const char *line)
{
    Session *session = ((Printer *)context)->session;
    CompletionContext completion_context = {.model = session_get_study(session)->model};
    if (completion_context.model == MODEL_FACTORIAL && !session->workspace.paused_job) {
        /* cancel the fit; only factor names are needed */
        atomic_store(&session->workspace.monitor.cancel, true);
        const DesignLegend legend =
            factorial_build_overview(pool, &session->workspace, session_get_study(session)).legend;
        completion_context.factor_count = legend.factor_count;
        completion_context.factors = legend.factor_names;
    }
    return complete_line(pool, &completion_context, line);
}

static void show_completions(void *, const Completions *completions)
{
    SCOPED_POOL(pool);
    /* readline indexes matches from 1 */
    char **matches = NEW(pool, char *, completions->count + 2);
    size_t max_width = 0;
    matches[0] = pool_copy_string(pool, "");
    for (size_t i = 0; i < completions->count; i++) {
        matches[i + 1] = pool_copy_string(pool, text_sanitize(pool, completions->words[i]));
        max_width = MAX(max_width, text_get_width(matches[i + 1]));
    }
    rl_display_match_list(matches, (int)completions->count, (int)max_width);
    rl_forced_update_display();
}

static int handle_signal(void)
{
    if (signals_wait_for_events(0) & EVENT_INTERRUPT) {
        rl_crlf();
        rl_on_new_line();
        rl_replace_line("", 0);
        rl_redisplay();
    }
    return 0;
}

static int query_terminal_once(void)
{
    prompt_query_terminal();
    rl_pre_input_hook = nullptr;
    return 0;
}

/* Returns a line that the caller must free, or nullptr at end of input. */
static char *read_line(Session *session, const char *prompt)
{
    progress_suspend();
    char *line = readline(prompt);
    progress_resume();
    if (!line)
        rl_crlf();
    signals_wait_for_events(0);
    atomic_store(&session->workspace.monitor.cancel, false);
    printer_update_size(&session->front_end);
    if (prompt_has_sixel() && session->front_end.graphics == GRAPHICS_COLOUR)
        session->front_end.graphics = GRAPHICS_SIXEL;
    return line;
}

static void run_line(Session *session, const char *line)
{
    Error error;
    prompt_add_history(line);
    if (!session_run(session, line, &error))
        print_error(&error);
}

static bool ask_confirmation(void *context, const char *question)
{
    SCOPED_POOL(pool);
    char *line = read_line(((Printer *)context)->session,
                           pool_format(pool, "%s [y/N] ", text_sanitize(pool, question)));
    const bool yes = line && prompt_parse_answer(line) == ANSWER_YES;
    free(line);
    return yes;
}

static bool wait_in_lesson(void *context)
{
    Session *session = ((Printer *)context)->session;
    for (;;) {
        char *line = read_line(session, "lesson (Enter goes on, quit leaves)> ");
        const bool leaving = !line || prompt_is_quit(line);
        const bool done = leaving || prompt_is_blank(line);
        if (!done)
            run_line(session, line);
        free(line);
        if (done)
            return !leaving;
    }
}

/* Ctrl-D runs `quit`, which may ask for confirmation. Returns false if the terminal has hung up. */
static bool read_and_run_line(Session *session, Pool *pool)
{
    const char *model = model_ops[session_get_study(session)->model].name;
    char *line = read_line(session, pool_format(pool, "%s> ", model));
    if (!line && !isatty(STDIN_FILENO))
        return false;
    if (line)
        run_line(session, line);
    else
        (void)session_run(session, "quit", nullptr);
    free(line);
    return true;
}

void plain_run_repl(Printer *printer, Session *session, const CommandLineOptions *options)
{
    printer_set_session(printer, session);
    session->front_end.interactive = true;
    session->front_end.confirm = ask_confirmation;
    session->front_end.wait = wait_in_lesson;
    rl_outstream = printer->json || !isatty(STDOUT_FILENO) ? stderr : stdout;
    rl_signal_event_hook = handle_signal;
    rl_pre_input_hook = printer->json ? nullptr : query_terminal_once;
    prompt_init((CompletionHooks){printer, get_completions, show_completions});

    SCOPED_POOL(pool);
    Error error;
    if (!printer->json)
        session->front_end.show_result(printer,
                                       prompt_create_welcome(pool, !options->action_count));
    if (!batch_run_startup_actions(session, options, &error))
        print_error(&error);
    while (!session->quit && read_and_run_line(session, pool))
        continue;
    printer_set_session(printer, nullptr);
}
