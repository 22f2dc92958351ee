/* Runs given as command arguments. */
#pragma once

#include "session/command.h"

/* A run is written as comma-separated labels, or as one 0-based level digit per factor; with one
 * factor, as a label. */
[[nodiscard]] bool parse_run(Pool *pool, Factors factors, const char *word, uint8_t *run,
                             Error *error);
[[nodiscard]] bool parse_run_arguments(Call *call, Runs *runs);

/* True if the call's only argument is a file name rather than a run. */
bool is_run_file_argument(const Call *call);

/* Reads FACTOR=LEVEL options into `run`; other factors get ANY_LEVEL. Fails on an option that is
 * not a factor, a declared option or `extra_option` (which may be nullptr). */
[[nodiscard]] bool parse_run_options(Call *call, const char *extra_option, uint8_t *run,
                                     size_t *named_count);

/* Fails on undeclared options, for commands that accept FACTOR=LEVEL only without positional
 * arguments. */
[[nodiscard]] bool reject_factor_options(const Call *call);
