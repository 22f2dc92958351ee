/* Non-interactive execution: -c, -f and piped input. */
#pragma once

#include "session/session.h"
#include "ui/command_line.h"

/* Runs the -c and -f actions. Both functions stop at the first error or at `quit`. */
[[nodiscard]] bool batch_run_startup_actions(Session *session, const CommandLineOptions *options,
                                             Error *error);

/* Runs each line of stdin as it arrives, so that another process can drive the session. */
[[nodiscard]] bool batch_run_stdin(Session *session, Error *error);
