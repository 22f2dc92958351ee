#include "io/table/cells.h"

#include "io/file/file.h"
#include "io/table/csv_writer.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

constexpr size_t MIN_CAPACITY = 1024;
constexpr size_t MAX_TITLE_ROWS = 1000;

void *grow_array(Pool *pool, void *array, size_t *capacity, size_t needed, size_t size,
                 Error *error)
{
    const size_t new_capacity = needed + needed / 2 + MIN_CAPACITY;
    if (!check_available_memory((new_capacity - *capacity) * size, "the table", error))
        return nullptr;
    *capacity = new_capacity;
    return pool_resize(pool, array, new_capacity, size);
}

static bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r') || c == '\x1a'; /* DOS end-of-file marker */
}

static void trim_cell(const char **bytes, size_t *size)
{
    static const char no_break_space[] = "\u00a0";
    const char *from = *bytes, *to = from + *size;
    while (from < to) {
        if (is_blank(*from))
            from++;
        else if (is_blank(to[-1]))
            to--;
        else if (to - from >= 2 && memcmp(from, no_break_space, 2) == 0)
            from += 2;
        else if (to - from >= 2 && memcmp(to - 2, no_break_space, 2) == 0)
            to -= 2;
        else if (to - from >= 3 && memcmp(from, "\ufeff", 3) == 0)
            from += 3; /* byte order mark from concatenated files */
        else
            break;
    }
    /* Unwrap ="007", the Excel idiom that preserves leading zeros. */
    if (to - from > 3 && memcmp(from, "=\"", 2) == 0 &&
        memchr(from + 2, '"', (size_t)(to - from - 2)) == to - 1 && from[2] == '0') {
        from += 2;
        to--;
    }
    *bytes = from;
    *size = (size_t)(to - from);
}

static bool reserve_cell(Cells *cells, size_t size, Error *error)
{
    StringBuffer *text = &cells->text;
    if (cells->cell_count - cells->row_start == MAX_TABLE_COLUMNS)
        return FAIL(error, "more columns than the limit of %d", MAX_TABLE_COLUMNS);
    if (cells->cell_count == MAX_TABLE_CELLS || text->length + size > 2UL * MAX_TABLE_BYTES)
        return FAIL(error, "more than the limit of %d cells or %d MB; leave out unused columns",
                    MAX_TABLE_CELLS, MAX_TABLE_BYTES / 1000000);
    if (cells->cell_count == cells->cell_capacity &&
        !(cells->offsets = grow_array(cells->pool, cells->offsets, &cells->cell_capacity,
                                      cells->cell_count, sizeof *cells->offsets, error)))
        return false;
    return text->length + size < text->capacity ||
           (text->bytes = grow_array(cells->pool, text->bytes, &text->capacity, text->length + size,
                                     1, error));
}

/* Returns a malloc block, or nullptr if the text is invalid or has nothing to normalise. */
static char *compose_text(const char *bytes, size_t *size)
{
    size_t offset = 0;
    while (offset < *size && (unsigned char)bytes[offset] < MIN_COMBINING_BYTE)
        offset++;
    uint8_t *composed = nullptr;
    const ssize_t length = offset < *size
                               ? utf8proc_map((const uint8_t *)bytes, (ssize_t)*size, &composed,
                                              UTF8PROC_STABLE | UTF8PROC_COMPOSE)
                               : -1;
    *size = length < 0 ? *size : (size_t)length;
    return (char *)composed;
}

const char *text_normalize(Pool *pool, const char *text)
{
    char *composed = compose_text(text, &(size_t){strlen(text)});
    if (composed)
        pool_defer(pool, free, composed);
    return composed ? composed : text;
}

bool cells_append(Cells *cells, const char *bytes, size_t size, Error *error)
{
    trim_cell(&bytes, &size);
    char *composed = cells->is_normalized ? nullptr : compose_text(bytes, &size);
    char *cell =
        reserve_cell(cells, size, error) ? cells->text.bytes + cells->text.length : nullptr;
    if (cell)
        *(char *)mempcpy(cell, composed ? composed : bytes, size) = '\0';
    if (composed)
        free(composed);
    if (!cell)
        return false;
    const bool is_escaped = *cell == '\'' && csv_needs_escape(cell + 1);
    cells->offsets[cells->cell_count++] = (uint32_t)cells->text.length + is_escaped;
    cells->text.length += size + 1;
    cells->row_has_text |= size > 0;
    return true;
}

bool cells_end_row(Cells *cells, size_t line, Error *error)
{
    if (!cells->row_has_text) {
        if (cells->cell_count > cells->row_start)
            cells->text.length = cells->offsets[cells->row_start];
        cells->cell_count = cells->row_start;
        return true;
    }
    if (cells->row_count == MAX_TABLE_ROWS + MAX_TITLE_ROWS)
        return FAIL(error, "more rows than the limit of %d", MAX_TABLE_ROWS);
    if (cells->row_count == cells->row_capacity &&
        !(cells->rows = grow_array(cells->pool, cells->rows, &cells->row_capacity, cells->row_count,
                                   sizeof *cells->rows, error)))
        return false;
    cells->rows[cells->row_count++] =
        (CellRow){(uint32_t)cells->row_start, (uint32_t)(cells->cell_count - cells->row_start),
                  (uint32_t)line};
    cells->row_start = cells->cell_count;
    cells->row_has_text = false;
    return true;
}

size_t cells_get_row_width(const Cells *cells, const CellRow *row)
{
    size_t width = row->count;
    while (width && !*cells_get(cells, row, width - 1))
        width--;
    return width;
}

bool is_cell_missing(const Cells *cells, const char *text)
{
    static const char *const missing_tokens[] = {"",     ".",   "NA",   "N/A",
                                                 "#N/A", "NaN", "null", "#NULL!"};
    for (size_t i = 0; i < cells->missing_count; i++)
        if (strcmp(text, cells->missing[i]) == 0)
            return true;
    if (*text >= '0' && *text <= '9')
        return false;
    for (size_t i = 0; i < COUNT_OF(missing_tokens); i++)
        if (strcasecmp(text, missing_tokens[i]) == 0)
            return true;
    return false;
}

void cells_add_note(Cells *cells, const char *note)
{
    cells->notes = pool_extend(cells->pool, cells->notes, cells->note_count, 1, sizeof note);
    cells->notes[cells->note_count++] = pool_copy_string(cells->pool, note);
}

size_t cells_select_sheet(Cells *cells, const char *noun, const char *const *names,
                          const bool *is_candidate, size_t count, const TableOptions *options,
                          Error *error)
{
    SCOPED_POOL(pool);
    const char *requested = options->sheet ? options->sheet : options->inherited_sheet;
    size_t index = requested ? find_name(names, count, requested) : NOT_FOUND;
    size_t first = 0, candidate_count = 0;
    StringBuffer list = {.pool = pool};
    for (size_t i = 0; i < count; i++) {
        if (options->sheet && index == NOT_FOUND &&
            strcmp(requested, pool_format(pool, "%zu", i + 1)) == 0)
            index = i;
        if (!options->sheet && !is_candidate[i])
            continue;
        first = candidate_count ? first : i;
        if (candidate_count++ <= MAX_LISTED_COLUMNS)
            buffer_append_item(&list, ", ",
                               candidate_count > MAX_LISTED_COLUMNS ? "..." : names[i]);
    }
    if (index == NOT_FOUND && options->sheet)
        error_set(error, "it has no %s '%.60s'; it has %s", noun, requested, list.bytes);
    else if (index == NOT_FOUND && candidate_count > 1)
        error_set(error, "it has tables in the %ss %s; say which, as in sheet=%s", noun, list.bytes,
                  command_quote(pool, names[first]));
    else if (index == NOT_FOUND)
        index = first;
    if (index != NOT_FOUND && count > 1)
        cells_add_note(
            cells, pool_format(pool, "Read the %s %s.", noun, command_quote(pool, names[index])));
    return index;
}
