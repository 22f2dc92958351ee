#include "base/parallel.h"
#include "session/storage.h"
#include "ui/batch.h"
#include "ui/printer.h"
#include "ui/signals.h"
#include "ui/terminal.h"
#include "ui/workbench/workbench.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Reopens /dev/tty as stdin, so that -i works after piped commands. */
static bool reopen_tty_as_stdin(void)
{
    const int tty_fd = isatty(STDOUT_FILENO) ? open("/dev/tty", O_RDONLY | O_CLOEXEC) : -1;
    return tty_fd >= 0 && dup2(tty_fd, STDIN_FILENO) >= 0 && close(tty_fd) == 0;
}

static bool run_session(CommandLineOptions options, Printer *printer)
{
    parallel_init(options.thread_count);
    signals_install_handlers(EVENT_INTERRUPT);
    Session *session = session_create(printer_create_front_end(printer), options.seed);
    printer_set_session(printer, session);
    Error error;
    bool ok = true, interactive = options.interactive || !options.scripted;
    if (!interactive || !isatty(STDIN_FILENO)) {
        ok = batch_run_startup_actions(session, &options, &error) &&
             (!interactive || batch_run_stdin(session, &error));
        interactive = ok && options.interactive && !session->quit && reopen_tty_as_stdin();
        options.action_count = 0;
    }
    if (!ok)
        print_error(&error);
    if (!interactive && storage_has_unsaved_file_changes(session))
        fputs("nextrun: warning: the script added or changed observations that were not saved; "
              "`save` keeps them\n",
              stderr);
    printer_set_session(printer, nullptr);
    const bool full_screen = !options.plain && !options.json && terminal_supports_cursor();
    if (interactive && !(full_screen && workbench_run(session, &options)))
        plain_run_repl(printer, session, &options);
    session_free(session);
    return ok;
}

int main(int count, char **arguments)
{
    terminal_set_locale();
    SCOPED_POOL(pool);
    CommandLineOptions options;
    Error error;
    if (!parse_command_line(pool, count, arguments, &options, &error)) {
        print_error(&error);
        fputs("Try 'nextrun --help'.\n", stderr);
        return EXIT_USAGE;
    }
    Printer printer = {.json = options.json};
    bool ok = true;
    if (options.help)
        fputs(usage_text, stdout);
    else if (options.version)
        puts(PACKAGE_STRING);
    else
        ok = run_session(options, &printer);
    return printer_close(&printer) && ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
