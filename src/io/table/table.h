/* Table reader for delimited text, workbooks, and Stata, SPSS and SAS files. */
#pragma once

#include "base/hash.h"
#include "base/matrix.h"
#include "base/monitor.h"
#include "io/table/dates.h"

constexpr int MAX_TABLE_BYTES = 500000000;
constexpr int MAX_TABLE_ROWS = 10000000;
constexpr int MAX_TABLE_COLUMNS = 20000;
constexpr int MAX_TABLE_CELLS = 100000000;
constexpr int MAX_TABLE_LINE_LENGTH = 1000000; /* bytes */
constexpr size_t MAX_LISTED_COLUMNS = 12;      /* in error messages */

typedef enum {
    HEADER_AUTO,
    HEADER_YES,
    HEADER_NO,
} HeaderMode;

/* Values of where=, all of which a row must meet. */
typedef struct {
    size_t count;
    const char *const *items;
} RowConditions;

/* A zero field selects automatic detection. */
typedef struct {
    const char *encoding; /* nullptr is UTF-8 */
    char separator;       /* ' ' matches any run of spaces and tabs */
    char decimal;         /* '.' or ',' */
    size_t skip;          /* number of leading lines to skip */
    size_t end;           /* number of the last line to read */
    HeaderMode header;
    const char *sheet;             /* a worksheet or transport member, by name or position */
    const char *inherited_sheet;   /* that of the first file; applies if this one has it */
    const char *missing;           /* additional missing-value tokens, comma-separated */
    const char *inherited_missing; /* those of the first file; 999 remains a suspected code */
    RowConditions where;
    RowConditions inherited_where; /* not applied, but they override conventions, as `where` does */
    /* Tests the first cell, to distinguish a header such as "id,0,4,8" from data. May be
     * nullptr. */
    bool (*is_column_name)(const char *text);
} TableOptions;

/* Excludes titles, empty rows and unnamed empty columns. R row names, if present, are available at
 * column index `column_count`. */
typedef struct {
    const char *name; /* file name, for messages */
    size_t row_count, column_count;
    const char *const *names; /* "column 3" if unnamed; may contain duplicates */
    bool has_header, has_row_names;
    /* line numbers of the dropped units row and first trailing summary row; 0 if absent */
    size_t units_line, summary_line;
    uint32_t checksum; /* hash of the file's bytes */
    const struct Cells *cells;
} Table;

/* A table may have no rows. `options` and `monitor` may be nullptr. */
[[nodiscard]] const Table *table_read(Pool *pool, const char *path, const TableOptions *options,
                                      Monitor *monitor, Error *error);
[[nodiscard]] const Table *table_parse(Pool *pool, const char *name, const char *bytes, size_t size,
                                       const TableOptions *options, Error *error);

/* Sentences on what the reader selected or left out. */
const char *const *table_get_notes(const Table *table, size_t *count);

/* Returns `text` in Unicode normalisation form C, which all cells have. */
const char *text_normalize(Pool *pool, const char *text);

[[nodiscard]] bool table_require_rows(const Table *table, Error *error);

/* The field separator; 0 in a binary file. */
char table_get_separator(const Table *table);

/* The column's cell in the row of units, or "". */
const char *table_get_unit(const Table *table, size_t column);

uint32_t table_compute_checksum(const char *bytes, size_t size);

/* Reads only the column names, for completion. *count is 0 if `path` is not a table. */
const char *const *table_read_header(Pool *pool, const char *path, size_t *count);

/* Finds a column by case-insensitive `name` or 1-based position. Returns NOT_FOUND, listing the
 * columns in `error`, unless exactly one matches. */
[[nodiscard]] size_t table_find_column(const Table *table, const char *name, Error *error);

/* Case-insensitive lookups of the first match; NOT_FOUND if `name` is absent. The column
 * "block" is also found under its conventional headers, such as Minitab's Blocks. */
size_t find_name(const char *const *names, size_t count, const char *name);
size_t find_column_by_name(const Table *table, const char *name);
bool has_column(const Table *table, const char *name); /* false without a header */

/* Returns "a, b and 3 more": up to `max_count` names of the columns that are not flagged in
 * `is_omitted`, which may be nullptr. */
const char *table_list_columns(Pool *pool, const Table *table, const bool *is_omitted,
                               size_t max_count);

/* The cell text, without surrounding whitespace or the formula escape of csv_add_text. */
const char *table_get_text(const Table *table, size_t row, size_t column);

/* The cell's Stata or SPSS value label if it has one, else its text. Use this for factor levels. */
const char *table_get_label(const Table *table, size_t row, size_t column);

/* True if the cell is empty, NA, N/A, #N/A, NaN, null, ".", or listed in options->missing. */
bool table_is_missing(const Table *table, size_t row, size_t column);

/* True if `column` has a non-missing cell and all such cells are numbers. */
bool table_is_numeric(const Table *table, size_t column);

/* Parses `column`, inferring its decimal separator; missing cells give NaN. Returns nullptr, with
 * the line in `error`, if a cell is non-numeric (<0.5) or ambiguous (1,234). */
[[nodiscard]] double *table_read_numbers(Pool *pool, const Table *table, size_t column,
                                         Error *error);

/* Like table_read_numbers, but also fails on an outlying sentinel such as -999 unless
 * options->missing is set. */
[[nodiscard]] double *table_read_measurements(Pool *pool, const Table *table, size_t column,
                                              Error *error);

/* Parses `column` as seconds since 1970; missing cells give NaN. `order` is as for parse_dates. */
[[nodiscard]] double *table_read_dates(Pool *pool, const Table *table, size_t column,
                                       DateOrder *order, Error *error);

/* Prefixes `error` with the location of `row`, such as "file.csv, line 7". Returns false. */
bool table_locate_error(const Table *table, size_t row, Error *error);
size_t table_get_line(const Table *table, size_t row);

#define FAIL_AT_ROW(table, row, error, ...)                                                        \
    (error_set((error), __VA_ARGS__), table_locate_error((table), (row), (error)))

/* Parses all cells as numbers; none may be missing. Skips a header and a first column of names. */
[[nodiscard]] Matrix *table_read_matrix(Pool *pool, const Table *table, Error *error);

/* Formats `checksum` as the value of checksum=. */
const char *format_checksum(Pool *pool, uint32_t checksum);
