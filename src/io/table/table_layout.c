/* Separates the header and data from titles, comments, row names, units and summary rows. */
#include "io/table/cells.h"

#include "io/table/conventions.h"
#include "io/table/number_format.h"

#include <ctype.h>
#include <gsl/gsl_statistics_ulong.h>
#include <string.h>

constexpr size_t SAMPLE_ROWS = 200;
constexpr size_t MAX_PREAMBLE_ROWS = 30;
constexpr size_t MAX_SUMMARY_ROWS = 12;

static size_t get_sample_size(const Cells *cells)
{
    return MIN(cells->row_count, SAMPLE_ROWS);
}

static void drop_rows(Cells *cells, size_t count)
{
    cells->rows += count;
    cells->row_count -= count;
}

static size_t count_nonempty_cells(const Cells *cells, const CellRow *row)
{
    size_t filled = 0;
    for (size_t field = 0; field < row->count; field++)
        filled += *cells_get(cells, row, field) != '\0';
    return filled;
}

static bool has_number(const Cells *cells, const CellRow *row)
{
    for (size_t field = 0; field < row->count; field++)
        if (is_number(cells_get(cells, row, field)))
            return true;
    return false;
}

/* The median row width in the lower half of the sample, which excludes titles. */
static size_t get_median_width(const Cells *cells)
{
    unsigned long widths[SAMPLE_ROWS];
    size_t count = 0;
    for (size_t i = get_sample_size(cells) / 2; i < get_sample_size(cells); i++)
        widths[count++] = cells_get_row_width(cells, &cells->rows[i]);
    return gsl_stats_ulong_select(widths, 1, count, count / 2);
}

/* True if the first cells of the sampled rows from index `from` are non-empty and distinct. */
static bool has_unique_first_cells(const Cells *cells, size_t from)
{
    InternTable seen = {.pool = cells->pool};
    for (size_t i = from; i < get_sample_size(cells); i++) {
        const char *text = cells_get(cells, &cells->rows[i], 0);
        if (!*text || intern_add_string(&seen, text) != i - from)
            return false;
    }
    return true;
}

static bool is_comment(const Cells *cells, const CellRow *row)
{
    const char *text = cells_get(cells, row, 0);
    return text[0] == '#' &&
           (cells->separator == ' ' ? !text[1] : cells_get_row_width(cells, row) == 1);
}

/* True for a code fence or horizontal rule of a table pasted from Markdown or a console. */
static bool is_separator_row(const Cells *cells, const CellRow *row)
{
    for (size_t field = 0; field < row->count; field++) {
        const char *text = cells_get(cells, row, field);
        if (strncmp(text, "```", 3) == 0)
            return cells_get_row_width(cells, row) == 1;
        if (*text && (text[strspn(text, "-=:+ ")] || strlen(text) < 3))
            return false;
    }
    return true;
}

static bool is_full_width(const Cells *cells, const CellRow *row, size_t width)
{
    const size_t filled = count_nonempty_cells(cells, row);
    return width < 2 ||
           (filled > 1 && 2 * filled >= width && cells_get_field_count(cells, row) + 1 >= width);
}

/* True if `lower` could be the units row below the header `upper`. */
static bool is_header_above_units(const Cells *cells, const CellRow *upper, const CellRow *lower)
{
    return cells->separator != ' ' && lower->line == upper->line + 1 &&
           cells_get_field_count(cells, upper) == cells_get_field_count(cells, lower) &&
           count_nonempty_cells(cells, upper) >= count_nonempty_cells(cells, lower);
}

/* Counts the leading narrow rows, plus any rows above the header of the numeric data. */
static size_t count_title_rows(const Cells *cells)
{
    const size_t width = get_median_width(cells), sample = get_sample_size(cells);
    const CellRow *rows = cells->rows;
    size_t top = 0;
    while (top < sample && !is_full_width(cells, &rows[top], width))
        top++;
    if (top == sample)
        return 0;
    size_t body = top;
    while (body < sample &&
           !(has_number(cells, &rows[body]) && is_full_width(cells, &rows[body], width) &&
             (body + 1 == sample || has_number(cells, &rows[body + 1]))))
        body++;
    if (body == sample || body <= top + 1 || body > top + MAX_PREAMBLE_ROWS)
        return top;
    size_t header = body - 1;
    while (header > top && is_header_above_units(cells, &rows[header - 1], &rows[header]))
        header--;
    return count_nonempty_cells(cells, &rows[header]) + 1 >= width ? header : top;
}

static bool has_letter(const char *text)
{
    while (*text && !isalpha((unsigned char)*text) && isascii(*text))
        text++;
    return *text;
}

/* True if `field` is a word in the first row and a number in most rows below. */
static bool is_label_above_numbers(const Cells *cells, size_t field)
{
    const char *top = cells_get(cells, cells->rows, field);
    size_t numbers = 0;
    for (size_t i = 1; i < get_sample_size(cells); i++)
        numbers += is_number(cells_get(cells, &cells->rows[i], field));
    return has_letter(top) && !is_number(top) && !is_cell_missing(cells, top) && numbers &&
           2 * numbers + 1 >= get_sample_size(cells);
}

static bool has_header_row(const Cells *cells, const TableOptions *options)
{
    const CellRow *top = cells->rows;
    const char *first_cell = cells_get(cells, top, 0);
    if (options->header != HEADER_AUTO)
        return options->header == HEADER_YES;
    if (is_number(first_cell))
        return false;
    if (!*first_cell || (options->is_column_name && options->is_column_name(first_cell)))
        return true;
    bool has_labels = false, has_date = false;
    for (size_t field = 0; field < top->count; field++) {
        const char *text = cells_get(cells, top, field);
        has_labels = has_labels || is_label_above_numbers(cells, field);
        has_date = has_date || (isdigit((unsigned char)*text) && !has_letter(text));
    }
    if (!has_date && !has_number(cells, top))
        return true;
    for (size_t i = 1; i < get_sample_size(cells); i++)
        if (strcmp(cells_get(cells, &cells->rows[i], 0), first_cell) == 0)
            return false;
    return has_labels;
}

static bool are_rows_equal(const Cells *cells, const CellRow *a, const CellRow *b)
{
    for (size_t field = 0; field < a->count || field < b->count; field++)
        if (strcmp(cells_get(cells, a, field), cells_get(cells, b, field)) != 0)
            return false;
    return true;
}

/* Drops repeats of `header` from concatenated files or, if it is nullptr, comments and horizontal
 * rules. */
static void drop_non_data_rows(Cells *cells, const CellRow *header)
{
    size_t kept = 0;
    for (size_t i = 0; i < cells->row_count; i++) {
        const CellRow *row = &cells->rows[i];
        if (header ? !are_rows_equal(cells, row, header)
                   : !is_comment(cells, row) && !is_separator_row(cells, row))
            cells->rows[kept++] = *row;
    }
    cells->row_count = kept;
}

/* R's write.table writes no header cell for the row names. */
static bool has_implicit_row_names(const Cells *cells, const CellRow *header)
{
    bool has_extra_cell = false;
    for (size_t i = 0; i < get_sample_size(cells); i++) {
        if (cells->rows[i].count != header->count + 1)
            return false;
        has_extra_cell |= cells_get_row_width(cells, &cells->rows[i]) > header->count;
    }
    /* With commas, the extra cell could be a decimal fraction, so require R's row names 1, 2,
     * ... */
    const bool is_sequential = cells->row_count > 1 &&
                               strcmp(cells_get(cells, cells->rows, 0), "1") == 0 &&
                               strcmp(cells_get(cells, cells->rows + 1, 0), "2") == 0;
    return has_extra_cell && has_unique_first_cells(cells, 0) &&
           (cells->separator != ',' || is_sequential);
}

static bool is_row_name_header(const char *name)
{
    static const char *const names[] = {"", "Unnamed: 0", "...1", "rownames", "row.names"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static bool check_row_widths(const Table *table, const Cells *cells, size_t width, Error *error)
{
    for (size_t i = 0; i < cells->row_count; i++) {
        const CellRow *row = &cells->rows[i];
        if (row->count > width && cells_get_row_width(cells, row) > width)
            error_set(error,
                      "%zu cells, but the table has %zu column%s; put quotes round a cell "
                      "that holds the separator, or give separator= or skip=",
                      cells_get_row_width(cells, row), width, get_plural_suffix(width));
        else if (row->count < width && cells->separator == ' ')
            error_set(error,
                      "%u cell%s, but the table has %zu columns; between spaces, write NA "
                      "for a missing value",
                      row->count, get_plural_suffix(row->count), width);
        else
            continue;
        return table_locate_error(table, i, error);
    }
    return true;
}

/* Flags the fields that are non-empty in some row. */
static const bool *mark_filled_fields(const Cells *cells, size_t width)
{
    bool *is_filled = NEW(cells->pool, bool, width);
    for (size_t i = 0; i < cells->row_count; i++)
        for (size_t field = 0; field < MIN(cells->rows[i].count, width); field++)
            is_filled[field] = is_filled[field] || *cells_get(cells, &cells->rows[i], field);
    return is_filled;
}

static bool assign_column_names(Table *table, Cells *cells, const CellRow *top, Error *error)
{
    const bool header = table->has_header;
    const size_t shift = header && cells->separator && has_implicit_row_names(cells, top);
    const size_t width = shift + cells_get_field_count(cells, top);
    if (!check_row_widths(table, cells, width, error))
        return false;
    table->has_row_names =
        shift || (header && width > 1 && is_row_name_header(cells_get(cells, top, 0)) &&
                  has_unique_first_cells(cells, 0));
    size_t *field_indices = NEW(cells->pool, size_t, width + 1), count = 0;
    const char **names = NEW(cells->pool, const char *, width + 1);
    const bool *is_filled = nullptr;
    for (size_t field = table->has_row_names; field < width; field++) {
        const char *name = header ? cells_get(cells, top, field - shift) : "";
        if (!*name && !is_filled)
            is_filled = mark_filled_fields(cells, width);
        /* NOLINTNEXTLINE(*.NullDereference): set above if the name is empty */
        if (!*name && !is_filled[field])
            continue;
        names[count] = *name ? name : pool_format(cells->pool, "column %zu", count + 1);
        field_indices[count++] = field;
    }
    names[count] = "row names";
    cells->field_indices = field_indices;
    table->names = names;
    table->column_count = count;
    cells->conventions = match_conventions(cells->pool, table);
    return count || FAIL(error, "%s holds no table", table->name);
}

static bool is_numeric_column(const Table *table, size_t column)
{
    size_t row = 1;
    while (row + 1 < table->row_count && row < SAMPLE_ROWS && table_is_missing(table, row, column))
        row++;
    return is_number(table_get_text(table, row, column));
}

/* True for text such as g, mg/dL or 10^9/L, but not 12, <0.5 or 2024/03/31. */
static bool may_be_unit(const char *text)
{
    return !strchr("<>0123456789", *text) ? !is_number(text) : strchr(text, '^') != nullptr;
}

/* True if the first row has units above numeric columns, and no possible id or level above the
 * others. */
static bool has_units_row(const Table *table)
{
    bool any = false;
    for (size_t column = 0; table->row_count > 1 && column < table->column_count; column++) {
        const char *text = table_get_text(table, 0, column);
        const bool is_dash = matches_pattern("-|--|\u2013|\u2014", text);
        any |= is_dash;
        if (table_is_missing(table, 0, column) || is_dash ||
            strncasecmp(text, "unit", strlen("unit")) == 0)
            continue;
        if (!may_be_unit(text) || !(is_numeric_column(table, column) || strchr("([", *text)))
            return false;
        any = true;
    }
    return any;
}

/* Returns 2 if `text` is a definite summary label, 1 if it may accompany one, else 0. */
static int score_summary_label(const char *text)
{
    static const char *const definite[] = {"total", "totals",  "grand total", "sum",
                                           "mean",  "average", "median",      "avg"};
    static const char *const possible[] = {"sd", "se", "sem",   "stdev", "std", "std dev",
                                           "cv", "n",  "count", "min",   "max", "variance"};
    return find_name(definite, COUNT_OF(definite), text) != NOT_FOUND
               ? 2
               : find_name(possible, COUNT_OF(possible), text) != NOT_FOUND;
}

/* Counts trailing rows of totals or means. A label that starts two rows is treated as data. */
static size_t count_summary_rows(const Table *table)
{
    size_t from = table->row_count;
    bool has_definite = false;
    for (int score; from && (score = score_summary_label(table_get_text(table, from - 1, 0)));
         from--)
        has_definite |= score > 1;
    if (!has_definite || !from || table->row_count - from > MAX_SUMMARY_ROWS)
        return 0;
    for (size_t last = from; last < table->row_count; last++)
        for (size_t row = 0; row < last; row++)
            if (strcmp(table_get_text(table, row, 0), table_get_text(table, last, 0)) == 0)
                return 0;
    return table->row_count - from;
}

static void drop_metadata_rows(Table *table, Cells *cells)
{
    if (has_units_row(table)) {
        table->units_line = table_get_line(table, 0);
        cells->units_row = cells->rows++;
        table->row_count = --cells->row_count;
    }
    const size_t summaries = count_summary_rows(table);
    table->row_count = cells->row_count -= summaries;
    if (summaries)
        table->summary_line = table_get_line(table, table->row_count);
}

bool table_detect_layout(Table *table, Cells *cells, const TableOptions *options, Error *error)
{
    const bool is_text = !cells->has_variable_names;
    while (options->end && cells->row_count &&
           cells->rows[cells->row_count - 1].line > options->end)
        cells->row_count--;
    if (is_text && !options->end && !drop_trailing_sections(cells, table->name, error))
        return false;
    if (is_text)
        drop_non_data_rows(cells, nullptr);
    if (!cells->row_count)
        return FAIL(error, "%s is empty", table->name);
    const bool has_time_row = is_text && options->header != HEADER_NO && promote_time_row(cells);
    if (is_text && !options->skip && !has_time_row)
        drop_rows(cells, count_title_rows(cells));
    table->has_header = !is_text || has_time_row || has_header_row(cells, options);
    const CellRow *top = cells->rows;
    drop_rows(cells, table->has_header);
    if (table->has_header && is_text)
        drop_non_data_rows(cells, top);
    if (cells->row_count > MAX_TABLE_ROWS)
        return FAIL(error, "%s: more rows than the limit of %d", table->name, MAX_TABLE_ROWS);
    table->row_count = cells->row_count;
    if (!assign_column_names(table, cells, top, error))
        return false;
    if (is_text && table->has_header)
        drop_metadata_rows(table, cells);
    return table_apply_filters(table, cells, options, error);
}
