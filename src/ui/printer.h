/* The line-oriented front end of scripts and the REPL, which writes to stdout and stderr. */
#pragma once

#include "session/session.h"
#include "ui/command_line.h"

typedef struct {
    Session *session; /* the session whose results are printed */
    bool json;
    int write_errno; /* errno of the first failed write, or 0 */
} Printer;

/* Returns a non-interactive front end that prints, sized to the current terminal. */
FrontEnd printer_create_front_end(Printer *printer);

/* Sets the session that is printed and that Ctrl-C cancels; nullptr for none. */
void printer_set_session(void *context, Session *session);

/* Sets the plot area of `front_end` from the current terminal size. */
void printer_update_size(FrontEnd *front_end);

void print_error(const Error *error);

/* Closes stdout. Reports any write error and returns false. */
[[nodiscard]] bool printer_close(const Printer *printer);

/* Runs the startup actions, then the REPL until `quit`. `session` must print through `printer`. */
void plain_run_repl(Printer *printer, Session *session, const CommandLineOptions *options);
