/* The headers and labels that have a fixed meaning in the files of other software. */
#pragma once

#include "io/table/table.h"

typedef enum {
    CONVENTION_NONE,
    CONVENTION_ROW_FILTER,   /* only rows where it is empty or `argument` are measurements */
    CONVENTION_ROW_KIND,     /* its values distinguish kinds of rows that must not be pooled */
    CONVENTION_ROLE,         /* has the role `argument`; the earliest such convention wins */
    CONVENTION_BOOKKEEPING,  /* describes a run, and is neither a factor nor a response */
    CONVENTION_INSTRUMENT,   /* a plate reader's own series, which is not a well */
    CONVENTION_TIME_ROW,     /* the label of a row of times */
    CONVENTION_TABLE_END,    /* the title of a section after the table */
    CONVENTION_BASELINE,     /* the label of the visit at time 0 */
    CONVENTION_VISIT_SUFFIX, /* an ending of a visit label that is not part of its time */
} ConventionKind;

/* Patterns are case-insensitive globs, separated by '|'. */
typedef struct Convention {
    const char *source; /* the software or standard, for the reply */
    const char *pattern;
    ConventionKind kind;
    const char *argument;
    const char *required_header, *excluded_header; /* of another column; nullptr for no condition */
    const char *cell_characters;                   /* if set, the cells are strings of these */
} Convention;

bool matches_pattern(const char *pattern, const char *text);

/* The first convention of `kind` that matches `label`, or nullptr. */
const Convention *find_label_convention(ConventionKind kind, const char *label);

/* The convention of each column, with kind CONVENTION_NONE for most. */
const Convention **match_conventions(Pool *pool, const Table *table);
const Convention *table_get_convention(const Table *table, size_t column);

/* The column that a convention gives `role`, such as "subject" or "block"; else NOT_FOUND. */
size_t find_conventional_column(const Table *table, const char *role);
