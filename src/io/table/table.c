#include "io/table/table.h"

#include "io/file/file.h"
#include "io/table/cells.h"
#include "io/table/conventions.h"
#include "io/table/workbook.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

constexpr size_t COMPLETION_BYTES = 1 << 16;
constexpr size_t COMPLETION_ROWS = 200;

static bool check_file_type(const char *name, const char *bytes, size_t size, Error *error)
{
    static const struct {
        const char *magic, *advice;
    } file_types[] = {
        {"\xd0\xcf\x11\xe0",
         "an .xls or password-protected workbook, which is not read; save it as plain .xlsx"},
        {"\x1f\x8b", "compressed; unpack it first or, if it is R data, save it as CSV"},
        {"BZh91AY", "compressed with bzip2; unpack it first"},
        {"\xfd"
         "7zXZ",
         "compressed with xz; unpack it first"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
        {"RDX2\n", "R data, which is not read; save it as CSV"},
        {"RDX3\n", "R data, which is not read; save it as CSV"},
        {"PAR1\x15", "a Parquet file, which is not read; save it as CSV"},
        {"ARROW1", "an Arrow or Feather file, which is not read; save it as CSV"},
        {"\x89HDF", "an HDF5 file, which is not read; save the table as CSV"},
        {"MATLAB 5.0", "a MATLAB file, which is not read; save the table as CSV"},
        {"SQLite format 3", "an SQLite database, which is not read; save the table as CSV"},
        {"**COMPRESSED**", "a SAS CPORT file, which is not read; save it as .sas7bdat or XPORT"},
        {"\xc1\xe2\xc3\xc9\xc9@\xe2\xd7",
         "an SPSS portable file, which is not read; save it as .sav"},
        {"<?xml", "an XML document, which is not read; save the table as .xlsx or CSV"},
        {"<html", "an HTML page, which is not read; save the table as .xlsx or CSV"},
        {"<!DOCTYPE", "an HTML page, which is not read; save the table as .xlsx or CSV"},
        {"%PDF-", "a PDF document; save the table as CSV"},
        {"{\n  \"nextrun\"", "a saved study; use open"},
    };
    for (size_t i = 0; i < COUNT_OF(file_types); i++)
        if (size >= strlen(file_types[i].magic) &&
            memcmp(bytes, file_types[i].magic, strlen(file_types[i].magic)) == 0)
            return FAIL(error, "%s is %s", name, file_types[i].advice);
    return !matches_pattern("*.jmp|*.mtw|*.mpj|*.mwx|*.dxpx|*.rds|*.por|*.sas7bcat", name) ||
           FAIL(error, "%s is a %s file, which is not read; save the table as .xlsx or CSV", name,
                strrchr(name, '.'));
}

uint32_t table_compute_checksum(const char *bytes, size_t size)
{
    return (uint32_t)hash_bytes(0, bytes, size);
}

/* Frees `source`, the pool that owns `bytes`, as early as possible to limit peak memory. */
static const Table *parse_table(Pool *pool, const char *name, Pool *source, const char *bytes,
                                size_t size, const TableOptions *options, Monitor *monitor,
                                Error *error)
{
    static const TableOptions defaults;
    options = options ? options : &defaults;
    Cells *cells = NEW(pool, Cells, 1);
    *cells = (Cells){.pool = pool, .decimal = options->decimal};
    const char *given = options->missing, *inherited = options->inherited_missing;
    if (given || inherited)
        cells->missing = text_split(
            pool,
            pool_format(pool, "%s,%s", given ? given : inherited, inherited ? inherited : given),
            ",", &cells->missing_count);
    cells->accepts_codes = given || (inherited && strcmp(inherited, "none") == 0);
    Table *table = NEW(pool, Table, 1);
    *table = (Table){.name = pool_copy_string(pool, name),
                     .checksum = table_compute_checksum(bytes, size),
                     .cells = cells};

    bool ok;
    if (is_workbook(bytes, size) || is_statistics_file(bytes, size)) {
        ok = (is_workbook(bytes, size) ? workbook_split : statistics_file_split)(
            cells, name, bytes, size, options, monitor, error);
        pool_free(source);
    } else {
        SCOPED_POOL(decoded);
        char *text = check_file_type(name, bytes, size, error)
                         ? delimited_decode(decoded, name, bytes, &size, options->encoding, error)
                         : nullptr;
        pool_free(source);
        ok = text &&
             (!options->sheet ||
              FAIL(error, "%s is text, and has no sheets; leave out sheet=", name)) &&
             delimited_split(cells, name, text, size, options, monitor, error);
    }
    return ok && table_detect_layout(table, cells, options, error) ? table : nullptr;
}

const Table *table_parse(Pool *pool, const char *name, const char *bytes, size_t size,
                         const TableOptions *options, Error *error)
{
    return parse_table(pool, name, nullptr, bytes, size, options, nullptr, error);
}

const Table *table_read(Pool *pool, const char *path, const TableOptions *options, Monitor *monitor,
                        Error *error)
{
    Pool *source = pool_new();
    size_t size;
    const char *bytes = file_read(source, path, MAX_TABLE_BYTES, &size, error);
    if (bytes)
        return parse_table(pool, path, source, bytes, size, options, monitor, error);
    pool_free(source);
    return nullptr;
}

const char *const *table_read_header(Pool *pool, const char *path, size_t *count)
{
    size_t size = 0;
    const char *bytes = is_nonempty_file(path)
                            ? file_read_prefix(pool, path, COMPLETION_BYTES, &size, nullptr)
                            : nullptr;
    const Table *table = nullptr;
    if (bytes && (is_workbook(bytes, size) || is_statistics_file(bytes, size))) {
        table = table_read(pool, path, &(TableOptions){.end = COMPLETION_ROWS}, nullptr, nullptr);
    } else if (bytes) {
        const char *end = size == COMPLETION_BYTES ? memrchr(bytes, '\n', size) : nullptr;
        table =
            table_parse(pool, path, bytes, end ? (size_t)(end - bytes) : size, nullptr, nullptr);
    }
    *count = table && table->has_header ? table->column_count : 0;
    return table ? table->names : nullptr;
}

/* Compares as wide characters, so case folding follows the locale. */
static bool is_equal_ignoring_case(const char *a, const char *b)
{
    wchar_t wide_a[128], wide_b[COUNT_OF(wide_a)];
    if (mbstowcs(wide_a, a, COUNT_OF(wide_a)) < COUNT_OF(wide_a) &&
        mbstowcs(wide_b, b, COUNT_OF(wide_b)) < COUNT_OF(wide_b))
        return wcscasecmp(wide_a, wide_b) == 0;
    return strcasecmp(a, b) == 0;
}

static size_t count_matches(const Table *table, const char *name, bool ignore_case, size_t *column)
{
    size_t matches = 0;
    for (size_t i = 0; i < table->column_count; i++)
        if (ignore_case ? is_equal_ignoring_case(table->names[i], name)
                        : strcmp(table->names[i], name) == 0) {
            *column = i;
            matches++;
        }
    return matches;
}

const char *table_list_columns(Pool *pool, const Table *table, const bool *is_omitted,
                               size_t max_count)
{
    StringBuffer list = {.pool = pool};
    size_t count = 0;
    for (size_t i = 0; i < table->column_count; i++)
        if (!(is_omitted && is_omitted[i]) && count++ < max_count)
            buffer_append_item(&list, ", ", table->names[i]);
    if (count > max_count)
        buffer_append_format(&list, " and %zu more", count - max_count);
    return buffer_get_string(&list);
}

size_t table_find_column(const Table *table, const char *name, Error *error)
{
    name = text_normalize(table->cells->pool, name);
    size_t column = NOT_FOUND, matches = count_matches(table, name, false, &column);
    if (!matches)
        matches = count_matches(table, name, true, &column);
    if (matches == 1)
        return column;
    char *end;
    const unsigned long position = strtoul(name, &end, 10);
    if (!matches && !*end && position >= 1 && position <= table->column_count)
        return position - 1;
    const char *columns =
        table_list_columns(table->cells->pool, table, nullptr, MAX_LISTED_COLUMNS);
    if (matches)
        error_set(error, "%s has %zu columns named '%s'; give the position of one among %s",
                  table->name, matches, name, columns);
    else
        error_set(error, "%s has no column '%s'; it has %s", table->name, name, columns);
    return NOT_FOUND;
}

const char *table_get_text(const Table *table, size_t row, size_t column)
{
    const Cells *cells = table->cells;
    return cells_get(cells, &cells->rows[row], cells->field_indices[column]);
}

const char *table_get_label(const Table *table, size_t row, size_t column)
{
    const Cells *cells = table->cells;
    const char *text = table_get_text(table, row, column);
    const ValueLabels *set = cells->labels ? cells->labels[cells->field_indices[column]] : nullptr;
    const size_t index = set ? intern_find_string(&set->values, text) : NOT_FOUND;
    return index == NOT_FOUND ? text : set->labels[index];
}

bool table_is_missing(const Table *table, size_t row, size_t column)
{
    const Cells *cells = table->cells;
    return is_cell_missing(cells, table_get_text(table, row, column)) ||
           (cells->labels && is_cell_missing(cells, table_get_label(table, row, column)));
}

size_t table_get_line(const Table *table, size_t row)
{
    return table->cells->rows[row].line;
}

bool table_locate_error(const Table *table, size_t row, Error *error)
{
    error_add_prefix(error, "%s, %s %zu", table->name, table->cells->separator ? "line" : "row",
                     table_get_line(table, row));
    return false;
}

const char *format_checksum(Pool *pool, uint32_t checksum)
{
    return pool_format(pool, "%08" PRIx32, checksum);
}

bool table_require_rows(const Table *table, Error *error)
{
    return table->row_count || FAIL(error, "%s has a header but no rows", table->name);
}

const char *table_get_unit(const Table *table, size_t column)
{
    const Cells *cells = table->cells;
    return cells->units_row ? cells_get(cells, cells->units_row, cells->field_indices[column]) : "";
}

char table_get_separator(const Table *table)
{
    return table->cells->separator;
}

size_t find_name(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(names[i], name) == 0)
            return i;
    return NOT_FOUND;
}

bool has_column(const Table *table, const char *name)
{
    return table->has_header && find_column_by_name(table, name) != NOT_FOUND;
}

size_t find_column_by_name(const Table *table, const char *name)
{
    const size_t column = find_name(table->names, table->column_count, name);
    return column == NOT_FOUND && strcmp(name, "block") == 0 ? find_conventional_column(table, name)
                                                             : column;
}

const char *const *table_get_notes(const Table *table, size_t *count)
{
    *count = table->cells->note_count;
    return table->cells->notes;
}
