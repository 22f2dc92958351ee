/* Finds the column of whole plots in a table. */
#pragma once

#include "io/table/table.h"

/* The column with a header such as whole_plot or "Whole Plots", or NOT_FOUND. */
size_t find_plot_header(const Table *table);

/* True for a header such as plot or WP, which may also be a factor or a label of single runs. */
bool is_ambiguous_plot_header(const char *name);

/* If `column` groups the rows so that one of the `factor_columns` is constant in each group without
 * being equivalent to it, returns that factor's column and sets *group_count; otherwise NOT_FOUND.
 * Groups are nested in `block_column` unless that is NOT_FOUND. */
size_t find_constant_factor(const Table *table, size_t column, size_t block_column,
                            const size_t *factor_columns, size_t factor_count, size_t *group_count);

/* Returns each row's whole plot; nullptr, with the line number in `error`, if one is missing where
 * `values` is nullptr or not NaN. */
[[nodiscard]] const char *const *read_plot_column(Pool *pool, const Table *table, size_t column,
                                                  const double *values, Error *error);
