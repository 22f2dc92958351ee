/* Creates sessions, and runs commands and scripts in them. */
#pragma once

#include "session/state.h"

Session *session_create(FrontEnd front_end, uint64_t seed);
void session_free(Session *session);

/* Runs one line: commands separated by semicolons. Stops at the first error, or at `quit`.
 * The front end clears the monitor's requests before each line that a user types. */
[[nodiscard]] bool session_run(Session *session, const char *line, Error *error);

/* Runs each line of `script`; errors are prefixed with `name` and the line number. */
[[nodiscard]] bool session_run_script(Session *session, const char *name, const char *script,
                                      Error *error);
