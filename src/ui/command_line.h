/* Command-line parsing. */
#pragma once

#include "base/pool.h"

#include <stdint.h>

constexpr int EXIT_USAGE = 2;

typedef enum {
    STARTUP_COMMANDS, /* -c */
    STARTUP_SCRIPT,   /* -f */
} StartupKind;

typedef struct {
    StartupKind kind;
    const char *text;
} StartupAction;

typedef struct {
    size_t action_count;
    StartupAction *actions; /* in execution order, starting with the command that opens FILE */
    bool scripted;          /* -c or -f was given */
    bool interactive, plain, json, help, version;
    uint64_t seed;
    size_t thread_count; /* 0 for one per core */
} CommandLineOptions;

extern const char usage_text[];

[[nodiscard]] bool parse_command_line(Pool *pool, int count, char **arguments,
                                      CommandLineOptions *options, Error *error);
