/* Test fixture that runs commands in a session and returns their JSON output. */
#pragma once

#include "session/session.h"
#include "support/suite.h"

/* Creates a session that is freed with the test's pool. */
Session *create_test_session(uint64_t seed);

/* Runs the formatted command line, asserts success, and returns the JSON output of its last
 * command. */
const json_t *run_test_command(Session *session, const char *format, ...) PRINTF_LIKE(2, 3);

/* Like run_test_command, but on failure returns nullptr and sets `error`. */
const json_t *try_test_command(Session *session, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns the number at `key` in `object`; fails the test if it is absent or not a number. */
double get_json_number(const json_t *object, const char *key);
