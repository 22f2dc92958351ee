/* Reads factors, runs, blocks and run numbers from table columns. Rows flagged in `ignored`, which
 * may be nullptr, are skipped. */
#pragma once

#include "context/call.h"
#include "io/table/table.h"

typedef struct {
    const char *response, *factors, *block; /* values of the options of `load`; nullptr to infer */
    const char *continuous, *categorical, *mixture;
    const char *plot;
} FactorialImportOptions;

typedef struct {
    size_t count, items[MAX_RESPONSES];
} ResponseColumns;

typedef struct {
    Factors factors; /* in call->study_pool */
    FactorialRows rows;
    size_t response_column, block_column; /* block_column is NOT_FOUND without blocks */
    size_t plot_column;                   /* NOT_FOUND without whole plots */
    const char *unused_names;             /* of the columns without a role, comma-separated */
    ResponseColumns responses;            /* among them response_column, the current one */
} FactorialImport;

[[nodiscard]] bool import_factorial_table(Call *call, const Table *table,
                                          FactorialImportOptions options, FactorialImport *import);

/* Returns each factor's column index, by name or, without a header, by position. */
[[nodiscard]] const size_t *find_factor_columns(Call *call, const Table *table);

/* Flags comment rows, as distinct from missing runs: no response and at most one level. */
const bool *find_comment_rows(Pool *pool, const Table *table, ResponseColumns responses,
                              const size_t *columns, size_t count);

/* Reads one run per row. Missing cells, and all cells of `ignored` rows, give ANY_LEVEL. */
[[nodiscard]] bool read_runs_from_columns(Call *call, const Table *table, Factors factors,
                                          const size_t *columns, const bool *ignored, Runs *runs);
[[nodiscard]] bool read_runs_from_table(Call *call, const Table *table, Runs *runs);

/* Fails, with the line number, if the run in `row` has a missing level. */
[[nodiscard]] bool require_complete_run(const Table *table, Factors factors, Runs runs, size_t row,
                                        Error *error);

/* Returns each row's block name; nullptr, with the line number in `error`, if one is missing where
 * `values` is not NaN. */
[[nodiscard]] const char *const *read_block_column(Pool *pool, const Table *table, size_t column,
                                                   const double *values, Error *error);

/* Returns nullptr unless `column` exists and contains valid run numbers. */
const uint32_t *read_run_numbers(Pool *pool, const Table *table, size_t column,
                                 const bool *ignored);
[[nodiscard]] bool parse_run_number(const char *text, uint32_t *number);

/* Builds `factor` from `column`, with levels sorted by value if all are numeric, else by first
 * appearance. The caller checks its level count. Strings are allocated in `study_pool`. Fails on a
 * probable entry error. */
[[nodiscard]] bool read_factor_column(Pool *study_pool, const Table *table, size_t column,
                                      const bool *ignored, Factor *factor, Error *error);

/* Whether continuous=, categorical= or mixture= names `column`, or it is a declared numeric factor.
 */
bool is_named_factor_column(const Call *call, const Table *table, FactorialImportOptions options,
                            size_t column);

/* Makes those of the categorical `factors` numeric that `options` name or the data call for, and
 * says so. Each is from the same entry of `columns`. Sets *mixture_total. */
[[nodiscard]] bool assign_factor_kinds(Call *call, const Table *table,
                                       FactorialImportOptions options, size_t response,
                                       const size_t *columns, const bool *ignored, size_t count,
                                       Factor *factors, double *mixture_total);

/* Reads the numbers of a numeric factor; NaN for a missing cell or an ignored row. */
[[nodiscard]] const double *read_setting_column(Pool *pool, const Table *table, size_t column,
                                                const bool *ignored, Error *error);

/* The number of distinct non-missing labels in `column`. */
size_t count_distinct_values(const Table *table, size_t column);

/* Writes each row's level to levels[row * stride]; ANY_LEVEL for a missing cell. */
[[nodiscard]] bool read_level_column(const Table *table, size_t column, const bool *ignored,
                                     const Factor *factor, uint8_t *levels, size_t stride,
                                     Error *error);
