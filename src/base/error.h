/* Error reporting: a function returns false or nullptr and stores the cause in an Error. */
#pragma once

#include <stddef.h>

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

typedef struct {
    char message[1024]; /* lower case, no full stop: the cause, then the remedy */
} Error;

/* `error` may be nullptr, to ignore the cause. */
void error_set(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prepends a formatted location, such as "file.csv, line 3", to error->message. */
void error_add_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets `error` and evaluates to false. A macro, so that static analysis sees the value. */
#define FAIL(error, ...) (error_set((error), __VA_ARGS__), false)

/* Fails with "`subject` at most `max_count` `unit`" if `count` exceeds `max_count`. */
[[nodiscard]] bool check_limit(size_t count, size_t max_count, const char *subject,
                               const char *unit, Error *error);
