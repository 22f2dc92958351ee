/* The full-screen workbench. */
#pragma once

#include "session/session.h"
#include "ui/command_line.h"

/* Runs the startup actions, then the full-screen UI until `quit`. On a termination signal, restores
 * the terminal and re-raises it. Returns false if the terminal is unsupported. */
[[nodiscard]] bool workbench_run(Session *session, const CommandLineOptions *options);
