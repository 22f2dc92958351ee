/* Lookup in the table of all commands, and its descriptions for `help` and the manual. */
#pragma once

#include "session/command.h"

extern const Command *const command_table[]; /* defined in command/common/commands.c */
extern const size_t command_count;

/* Returns option `n` of `command`, counting shared and plot options; nullptr if out of range. */
const Option *command_get_option(const Command *command, size_t n);

/* The second word of the command's name if the first is `verb`, else nullptr. */
const char *command_get_subcommand(const Command *command, const char *verb);

/* Finds the command of `model` named by `first` and the optional `second`. On failure, `error`
 * suggests the nearest name. */
[[nodiscard]] const Command *command_find(Model model, const char *first, const char *second,
                                          Error *error);

extern const char *const topic_names[TOPIC_COUNT];

/* A workbench key binding; key_help is terminated by an entry with a null name. */
typedef struct {
    const char *name, *description;
} KeyHelp;

extern const KeyHelp key_help[];

/* Return strings such as "load FILE", "subjects=N" and "kernel=se|auto". */
const char *describe_usage(Pool *pool, const Command *command);
const char *describe_option(Pool *pool, const Option *option);
const char *describe_setting(Pool *pool, const Setting *setting);

/* Returns nullptr if `command` declares no option `name`. */
const Option *command_find_option(const Command *command, const char *name);
