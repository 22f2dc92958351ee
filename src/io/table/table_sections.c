/* Finds the table among the other sections and rows of an instrument's export. */
#include "io/table/cells.h"

#include "io/table/conventions.h"
#include "io/table/number_format.h"

#include <string.h>

constexpr size_t MIN_TABLE_WIDTH = 3;
constexpr size_t MIN_TABLE_HEIGHT = 2;
constexpr size_t MAX_PREAMBLE_ROWS = 200;

static size_t count_numbers(const Cells *cells, const CellRow *row)
{
    size_t count = 0;
    for (size_t field = 0; field < row->count; field++)
        count += is_number(cells_get(cells, row, field));
    return count;
}

/* The index of the first non-empty field. */
static size_t find_first_field(const Cells *cells, const CellRow *row)
{
    size_t field = 0;
    while (field < row->count && !*cells_get(cells, row, field))
        field++;
    return field;
}

static const char *get_row_label(const Cells *cells, const CellRow *row)
{
    return cells_get(cells, row, find_first_field(cells, row));
}

static size_t get_filled_width(const Cells *cells, const CellRow *row)
{
    return cells_get_row_width(cells, row) - find_first_field(cells, row);
}

/* True if the rows above `index` are adjacent and hold mostly numbers, unlike a preamble. */
static bool follows_data(const Cells *cells, size_t index)
{
    for (size_t i = index - MIN_TABLE_HEIGHT; i < index; i++) {
        const CellRow *row = &cells->rows[i];
        const size_t width = get_filled_width(cells, row);
        if (width < MIN_TABLE_WIDTH || 2 * count_numbers(cells, row) < width ||
            row->line != row[-1].line + 1)
            return false;
    }
    return true;
}

/* True if `row` has no numbers, or starts like a row above the data. */
static bool is_header_like(const Cells *cells, const CellRow *row, const CellRow *data_row)
{
    return get_filled_width(cells, row) > 1 &&
           (!count_numbers(cells, row) ||
            find_first_field(cells, row) > find_first_field(cells, data_row) ||
            matches_pattern("Time*|Cycle*|Well|id|subject", get_row_label(cells, row)));
}

bool drop_trailing_sections(Cells *cells, const char *name, Error *error)
{
    const char *noun = cells->separator ? "line" : "row";
    for (size_t i = MIN_TABLE_HEIGHT + 1; i < cells->row_count; i++) {
        const CellRow *row = &cells->rows[i];
        if (row->line == row[-1].line + 1 || get_filled_width(cells, row) >= MIN_TABLE_WIDTH)
            continue;
        const char *label = get_row_label(cells, row);
        if (*label == '#' || is_number(label) || !follows_data(cells, i))
            continue;
        if (find_label_convention(CONVENTION_TABLE_END, label)) {
            cells_add_note(cells, pool_format(cells->pool,
                                              "The table ends at %s %u; left out the section "
                                              "\"%.60s\" after it (end= sets the last %s).",
                                              noun, row[-1].line, label, noun));
            cells->row_count = i;
        } else if (i + 2 < cells->row_count && is_header_like(cells, row + 1, row - 1)) {
            return FAIL(error,
                        "%s, %s %u: '%.60s' starts a second table; read the first with end=%u, or "
                        "the second with skip=%u",
                        name, noun, row->line, label, row[-1].line, row[1].line - 1);
        }
    }
    return true;
}

static bool is_series_row(const Cells *cells, const CellRow *row, ConventionKind kind)
{
    const size_t width = get_filled_width(cells, row);
    if (width < MIN_TABLE_WIDTH || !find_label_convention(kind, get_row_label(cells, row)))
        return false;
    for (size_t i = 1; i < width; i++) {
        const char *text = cells_get(cells, row, find_first_field(cells, row) + i);
        if (!is_number(text) && !parse_clock_time(text, &(double){}))
            return false;
    }
    return true;
}

bool promote_time_row(Cells *cells)
{
    CellRow *rows = cells->rows;
    const size_t limit = MIN(cells->row_count, MAX_PREAMBLE_ROWS);
    size_t index = 0;
    while (index < limit && !is_series_row(cells, &rows[index], CONVENTION_TIME_ROW))
        index++;
    if (index == limit)
        return false;
    size_t first = index, last = index;
    while (first && is_series_row(cells, &rows[first - 1], CONVENTION_INSTRUMENT))
        first--;
    while (last + 1 < limit && is_series_row(cells, &rows[last + 1], CONVENTION_INSTRUMENT))
        last++;
    if (first == last || (first && count_numbers(cells, &rows[first - 1]) >= MIN_TABLE_WIDTH))
        return false;
    cells_add_note(cells, pool_format(cells->pool,
                                      "Plate reader convention: took the times from the row "
                                      "\"%.60s\", and left out the rows of cycles or temperatures.",
                                      get_row_label(cells, &rows[index])));
    rows[last] = rows[index];
    cells->rows += last;
    cells->row_count -= last;
    return true;
}
