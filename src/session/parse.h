/* The syntax of a command line: words, name=value options, quotes, semicolons and comments. */
#pragma once

#include "session/command.h"

constexpr int MAX_COMMAND_LENGTH = 1 << 20; /* in bytes */

typedef struct {
    const char *text; /* source text, trimmed */
    size_t word_count, option_count;
    const char **words;
    Argument *options;
} Statement;

/* Parses the command at *line and advances *line past its semicolon or newline. An empty command
 * has no words. Inside double quotes, "" is a literal quote. */
[[nodiscard]] bool parse_statement(Pool *pool, const char **line, Statement *statement,
                                   Error *error);
