/* Selects a table's rows and columns: where=, drop= and the conventions that mark rows. */
#pragma once

#include "io/table/table.h"

typedef struct {
    const char *column_name;
    const char *comparison; /* the rest of the condition, from its operator on */
    const char *value;      /* the part of `comparison` after the operator; nullptr without one */
    size_t column;          /* NOT_FOUND if the table has no such column */
} RowCondition;

/* Splits COLUMN=VALUE at =, !=, <, <=, > or >=. VALUE may be a list A,B or a range 1..5. */
RowCondition parse_row_condition(Pool *pool, const Table *table, const char *text);

/* True if one of `conditions` is on `column`. */
bool is_column_filtered(const Table *table, RowConditions conditions, size_t column);

/* A copy with only the rows that meet `condition`; nullptr if none does. */
[[nodiscard]] const Table *table_filter_rows(Pool *pool, const Table *table, const char *condition,
                                             Error *error);

/* A copy without the columns in the comma-separated `names`. */
[[nodiscard]] const Table *table_drop_columns(Pool *pool, const Table *table, const char *names,
                                              Error *error);

/* Fails if a column that `is_used` does not flag marks kinds of rows by convention, as PARAMCD or
 * "exclude" does, and has several values. */
[[nodiscard]] bool check_kind_columns(const Table *table, const bool *is_used, Error *error);
