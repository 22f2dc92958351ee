/* Runs in tables and JSON. */
#pragma once

#include "context/call.h"
#include "io/table/csv_writer.h"

/* Adds a table with the columns `before`, the factors, then `after`. */
ResultTable *add_runs_table(Call *call, const char *key, const char *before, const char *after,
                            size_t max_rows);
void cell_add_run(ResultTable *table, Factors factors, const uint8_t *run);

/* A text-only table with one column of level digits, used if the factor columns exceed the screen
 * width. cell_add_digits fills that column. */
bool is_runs_table_too_wide(const Call *call);
ResultTable *add_digits_table(Call *call, const char *before, size_t max_rows);
void cell_add_digits(Pool *pool, ResultTable *table, const uint8_t *run, size_t factor_count);

/* The column names of add_runs_table; `before` and `after` are space-separated lists. */
const char **get_run_column_names(Pool *pool, const FactorialStudy *study, const char *before,
                                  const char *after, size_t *count);

/* Appends the headers of blocks and whole plots, where present, to the list `before`. */
const char *format_leading_columns(Pool *pool, const char *before, bool has_blocks, bool has_plots);

json_t *runs_to_json(Runs runs, const LinearModel *model);

/* An empty cell for ANY_LEVEL. */
void csv_add_setting(CsvWriter *csv, Factors factors, const uint8_t *run, size_t factor);
