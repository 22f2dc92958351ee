/* Finds and reads the columns of several responses. */
#pragma once

#include "io/import/factorial_columns.h"

/* Sets *columns from the comma-separated `list`, unless that is itself the name of a column. */
[[nodiscard]] bool find_listed_columns(Call *call, const Table *table, const char *list,
                                       ResponseColumns *columns);

/* The columns of the study's responses, if `table` has several. Otherwise the trailing columns, if
 * they hold measurements and those before them a design. The count is 0 unless there are several.
 * `is_assigned` flags the columns that have another role. */
ResponseColumns infer_response_columns(Call *call, const Table *table, const bool *is_assigned);

/* Sets rows->response_values if there are several columns. Returns each row's first value that is
 * present, or NaN; nullptr on failure. A column may be NOT_FOUND. */
[[nodiscard]] double *read_response_values(Call *call, const Table *table, ResponseColumns columns,
                                           FactorialRows *rows);
