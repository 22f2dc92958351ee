/* The command descriptor shared by dispatch, help, completion and the manual. */
#pragma once

#include "plot/figure.h"
#include "session/state.h"

/* The type of a positional argument or option value, for validation and completion. */
typedef enum {
    VALUE_TEXT,
    VALUE_NUMBER,
    VALUE_POSITIVE, /* a number above zero */
    VALUE_COUNT,    /* a positive integer */
    VALUE_BOOL,     /* yes or no */
    VALUE_CHOICE,
    VALUE_FILE,
    VALUE_DATA,   /* a file, or the name of a bundled data set */
    VALUE_COLUMN, /* a column of the command's input file */
    VALUE_FACTOR,
    VALUE_COMMAND,
    VALUE_LESSON,
} ValueKind;

/* An option array is terminated by an entry with a null name. */
typedef struct {
    const char *name;
    ValueKind kind;
    const char *summary;
    const char *choices; /* valid values, as "a|b|c" */
} Option;

typedef enum {
    FOR_GP = 1 << MODEL_GP,
    FOR_FACTORIAL = 1 << MODEL_FACTORIAL,
    FOR_BOTH = FOR_GP | FOR_FACTORIAL,
} ModelMask;

/* The headings of `help`. */
typedef enum {
    TOPIC_DATA,
    TOPIC_MODEL,
    TOPIC_DESIGN,
    TOPIC_PLOT,
    TOPIC_TEACHING,
    TOPIC_STUDY,
    TOPIC_COUNT,
} HelpTopic;

#define UNLIMITED SIZE_MAX

/* The positional arguments of a command. */
typedef struct {
    const char *usage; /* "FILE", "[NAME]"; nullptr if the command takes none */
    size_t min_count, max_count;
    ValueKind kind;
    const char *choices;
} WordSyntax;

typedef struct Command {
    const char *name; /* one word, or two as in "plot variance"; the longest match wins */
    ModelMask models;
    HelpTopic topic;
    const char *summary; /* lower case, at most 56 characters */
    const char *details; /* a paragraph for `help NAME` and the manual; may be nullptr */
    const char *example; /* valid in a new session in an empty directory; tests run it */
    WordSyntax syntax;
    const Option *options, *shared_options; /* option arrays; either may be nullptr */
    bool takes_settings;                    /* the model's settings are options too */
    bool any_options;                       /* the handler validates undeclared option names */
    bool (*run)(Call *call);
    /* Set instead of `run` by plot commands, which also accept plot_options. */
    bool (*draw)(Call *call, Figure *figure);
} Command;

/* Accessors for validated options; each returns `default_value` if option `name` is absent. */
const char *option_get_text(const Call *call, const char *name, const char *default_value);
double option_get_number(const Call *call, const char *name, double default_value);
/* Returns option `name`, or else the square of option `sd_name`. */
double option_get_variance(const Call *call, const char *name, const char *sd_name,
                           double default_value);
size_t option_get_count(const Call *call, const char *name, size_t default_value);
bool option_get_bool(const Call *call, const char *name, bool default_value);
int option_get_choice(const Call *call, const char *name, int default_value);
bool has_any_option(const Call *call, const Option *options);

/* Runs the single command in `line` on this call's working copy and returns its result undisplayed,
 * or nullptr on failure. A plot is stored in `figure`, if non-null, instead of being drawn. */
[[nodiscard]] const Result *call_run_nested(Call *call, const char *line, Figure *figure);
