/* Table-driven settings, used by `set`, `show`, completion and the study file. */
#pragma once

#include "base/number_table.h"
#include "base/text.h"
#include "gp/model/spans.h"

typedef enum {
    SETTING_NUMBER,  /* a double; NaN is written as nan_keyword */
    SETTING_INTEGER, /* a double restricted to integers */
    SETTING_CHOICE,  /* an enum or int index into `choices` */
    SETTING_SPANS,   /* TimeSpans, written as 0,5..7 or none */
    SETTING_TABLE,   /* a NumberTable */
} SettingKind;

typedef struct {
    const char *name;
    SettingKind kind;
    size_t offset; /* byte offset in the model's settings struct */
    /* in input syntax; `auto` restores it unless `auto` is a valid value */
    const char *default_text;
    const char *summary;
    const char *choices;     /* "a|b|c" */
    const char *nan_keyword; /* keyword for NaN, such as "auto" or "none"; may be nullptr */
    double min, max;
    bool excludes_min, excludes_max; /* whether each bound is exclusive */
    bool data_specific;              /* reset when `load` replaces the data */
    /* Another name that commands accept, whose value is raised to alias_exponent: an sd for a
     * variance, or the reverse. */
    const char *alias;
    double alias_exponent;
    /* As "a|b": the settings that a command resets when it assigns this one but not them, and those
     * that are reset along with this one. */
    const char *replaces, *dependents;
    bool (*check_table)(NumberTable table, Error *error); /* validates a nonempty SETTING_TABLE */
    bool accepts_file; /* a command may name a file that holds the table */
} Setting;

/* `table` is terminated by an entry with a null name. */
void settings_reset(const Setting *table, void *settings);
[[nodiscard]] const Setting *settings_find(const Setting *table, const char *name, Error *error);

/* Parses `text` into `settings`, which may then point into `pool`. */
bool setting_assign(Pool *pool, const Setting *setting, void *settings, const char *text,
                    Error *error);

/* Formats the value so that setting_assign parses it back exactly. */
const char *setting_format(Pool *pool, const Setting *setting, const void *settings);

[[nodiscard]] bool spans_parse(Pool *pool, const char *text, TimeSpans *spans, Error *error);
