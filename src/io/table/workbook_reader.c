/* Selects a worksheet and converts its cells to text. */
#include "io/table/workbook.h"

#include "io/table/csv_writer.h"
#include "io/table/dates.h"
#include "io/table/number_format.h"
#include "io/table/workbook_parts.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_SHEET_COLUMNS = 16384;
constexpr double SERIAL_1970 = 25569; /* serial dates, in days */
constexpr double SERIAL_1904 = 1462;
constexpr double MAX_SERIAL = 2958466;
constexpr double MIN_DATE_SERIAL = 4000; /* a smaller value in a clock format is a duration */
constexpr size_t PROBE_ROWS = 2;         /* rows of two cells that make a worksheet a table */

typedef enum {
    CELL_NUMBER,
    CELL_SHARED_STRING,
    CELL_BOOLEAN,
    CELL_TEXT, /* an inline string, a formula's text, an error or an ISO 8601 date */
} CellType;

typedef struct {
    const Workbook *workbook;
    Cells *cells;
    size_t first_line, last_line;
    bool is_probe, is_complete; /* a probe stops after PROBE_ROWS */
    size_t line, filled_count, table_row_count;

    size_t field, next_field; /* the rest describes the current cell */
    CellType type;
    CellStyle style;
    bool has_formula;
    RichText value;
} SheetReader;

bool is_workbook(const char *bytes, size_t size)
{
    return size >= 4 && memcmp(bytes, "PK\3\4", 4) == 0;
}

static bool start_cell(SheetReader *reader, const char **attributes)
{
    const Workbook *workbook = reader->workbook;
    size_t position = 0;
    for (const char *letter = xml_get_attribute(attributes, "r");
         *letter >= 'A' && *letter <= 'Z' && position <= MAX_SHEET_COLUMNS; letter++)
        position = 26 * position + (size_t)(*letter - 'A' + 1);
    reader->field = position ? position - 1 : reader->next_field;
    if (reader->field < reader->next_field || reader->field >= MAX_SHEET_COLUMNS)
        return FAIL(workbook->error, "it is damaged: row %zu has an invalid cell reference",
                    reader->line);
    reader->next_field = reader->field + 1;
    const char *type = xml_get_attribute(attributes, "t");
    reader->type = !*type || *type == 'n'     ? CELL_NUMBER
                   : *type == 's' && !type[1] ? CELL_SHARED_STRING
                   : *type == 'b'             ? CELL_BOOLEAN
                                              : CELL_TEXT;
    const char *style = xml_get_attribute(attributes, "s");
    const size_t index = *style ? strtoul(style, nullptr, 10) : 0;
    reader->style = index < workbook->style_count ? workbook->styles[index] : (CellStyle){};
    reader->has_formula = false;
    reader->value.text.length = 0;
    return true;
}

static bool start_sheet_element(void *context, const char *name, const char **attributes)
{
    SheetReader *reader = context;
    if (name[0] == 'c' && !name[1])
        return start_cell(reader, attributes);
    reader->has_formula |= name[0] == 'f' && !name[1];
    if (name[0] != 'r')
        return true;
    reader->value.is_phonetic |= strcmp(name, "rPh") == 0;
    if (strcmp(name, "row") != 0)
        return true;
    const size_t line = strtoul(xml_get_attribute(attributes, "r"), nullptr, 10);
    reader->line = line ? line : reader->line + 1;
    reader->next_field = reader->filled_count = 0;
    reader->is_complete = reader->line > reader->last_line;
    return !reader->is_complete &&
           (reader->line <= MAX_TABLE_ROWS ||
            FAIL(reader->workbook->error, "more rows than the limit of %d", MAX_TABLE_ROWS));
}

static void append_serial_date(StringBuffer *text, double serial, CellStyle style, bool is_1904)
{
    const double scale = style.has_milliseconds ? 1000 : 1,
                 seconds = round(serial * SECONDS_PER_DAY * scale) / scale;
    /* The 1900 system counts a 29 February 1900 that did not exist. */
    const double offset = (is_1904 ? SERIAL_1904 : serial < 60) - SERIAL_1970;
    const bool is_clock = serial < (style.kind == STYLE_CLOCK ? MIN_DATE_SERIAL : !is_1904);
    const DateText formatted =
        is_clock ? format_clock_time(seconds) : format_date(seconds + offset * SECONDS_PER_DAY);
    buffer_append_bytes(text, formatted.text, strlen(formatted.text));
}

/* Removes the rounding error that a spreadsheet does not display, as in 0.1 + 0.2. */
static void append_stored_number(StringBuffer *text, double number)
{
    double rounded;
    append_rounded_number(text, number);
    if (parse_number(text->bytes, '.', &rounded) &&
        fabs(rounded - number) <= (number == floor(number) ? 0 : 2 * DBL_EPSILON * fabs(number)))
        return;
    text->length = 0;
    append_exact_number(text, number);
}

/* Replaces the stored value of a numeric cell by its text. */
static bool format_numeric_cell(SheetReader *reader)
{
    StringBuffer *text = &reader->value.text;
    const CellStyle style = reader->style;
    double number;
    if (!parse_number(text->bytes, '.', &number))
        return FAIL(reader->workbook->error,
                    "it is damaged: row %zu has the invalid number '%.40s'", reader->line,
                    text->bytes);
    const size_t length = text->length;
    text->length = 0;
    if (style.kind != STYLE_NUMBER && fabs(number) < MAX_SERIAL)
        append_serial_date(text, number, style, reader->workbook->is_1904);
    else if (style.min_digit_count > 1 && number >= 0 && number == floor(number))
        buffer_append_format(text, "%0*.0f", style.min_digit_count, number);
    else if (length > DBL_DIG)
        append_stored_number(text, number);
    else
        append_exact_number(text, number);
    if (number != floor(number) && !reader->is_probe)
        reader->cells->has_stored_decimals[reader->field] = true;
    return true;
}

static bool end_cell(SheetReader *reader)
{
    const Workbook *workbook = reader->workbook;
    Cells *cells = reader->cells;
    const StringBuffer *value = &reader->value.text;
    const char *text = value->length ? value->bytes : "";
    if (reader->line < reader->first_line)
        return true;
    if (reader->has_formula && reader->type == CELL_NUMBER &&
        (!*text || (workbook->needs_recalculation && strcmp(text, "0") == 0))) {
        reader->filled_count++;
        return reader->is_probe ||
               FAIL(workbook->error,
                    "the formula in row %zu, column %zu has no saved result; recalculate and save "
                    "the workbook in a spreadsheet program",
                    reader->line, reader->field + 1);
    }
    if (!*text)
        return true;
    if (reader->type == CELL_SHARED_STRING) {
        char *end;
        const size_t index = strtoul(text, &end, 10);
        if (*end || index >= workbook->string_count)
            return FAIL(workbook->error, "it is damaged: row %zu refers to a missing string",
                        reader->line);
        text = workbook->strings.bytes + workbook->string_offsets[index];
    } else if (reader->type == CELL_BOOLEAN) {
        text = *text == '0' || *text == 'f' ? "FALSE" : "TRUE";
    } else if (reader->type == CELL_NUMBER) {
        if (!format_numeric_cell(reader))
            return false;
        text = value->bytes;
    }
    reader->filled_count += *text != '\0';
    if (reader->is_probe)
        return true;
    while (cells->cell_count - cells->row_start < reader->field)
        if (!cells_append(cells, "", 0, workbook->error))
            return false;
    cells->min_field_count = MAX(cells->min_field_count, reader->field + 1);
    return cells_append(cells, text, strlen(text), workbook->error);
}

static bool end_sheet_element(void *context, const char *name, const char *text, size_t length)
{
    SheetReader *reader = context;
    Error *error = reader->workbook->error;
    if (name[0] == 'c' && !name[1])
        return end_cell(reader);
    if (name[0] == 'v' && !name[1]) {
        reader->value.text.length = 0;
        if (reader->type == CELL_TEXT)
            return rich_text_end_element(&reader->value, "t", text, error);
        buffer_append_bytes(&reader->value.text, text, length);
        return true;
    }
    if (strcmp(name, "row") != 0)
        return rich_text_end_element(&reader->value, name, text, error);
    reader->table_row_count += reader->filled_count > 1;
    reader->is_complete = reader->is_probe && reader->table_row_count == PROBE_ROWS;
    return !reader->is_complete &&
           (reader->is_probe || cells_end_row(reader->cells, reader->line, error));
}

static bool read_sheet(SheetReader *reader, size_t index)
{
    static const XmlHandlers handlers = {start_sheet_element, end_sheet_element};
    const Workbook *workbook = reader->workbook;
    reader->value.text.pool = workbook->pool;
    if (!reader->is_probe)
        reader->cells->has_stored_decimals = NEW(reader->cells->pool, bool, MAX_SHEET_COLUMNS);
    return archive_parse_part(workbook->archive, workbook->sheets[index].path, &handlers, reader) ||
           reader->is_complete;
}

/* The candidates are the visible worksheets that hold a table. */
static size_t select_sheet(const Workbook *workbook, Cells *cells, const TableOptions *options)
{
    const size_t count = workbook->sheet_count;
    const char **names = NEW(workbook->pool, const char *, count);
    bool *is_candidate = NEW(workbook->pool, bool, count);
    for (size_t i = 0; i < count; i++) {
        names[i] = workbook->sheets[i].name;
        if (count == 1 || options->sheet || workbook->sheets[i].is_hidden)
            continue;
        SheetReader probe = {workbook, .last_line = SIZE_MAX, .is_probe = true};
        if (!read_sheet(&probe, i))
            return NOT_FOUND;
        is_candidate[i] = probe.is_complete;
    }
    return cells_select_sheet(cells, "worksheet", names, is_candidate, count, options,
                              workbook->error);
}

bool workbook_split(Cells *cells, const char *name, const char *bytes, size_t size,
                    const TableOptions *options, Monitor *monitor, Error *error)
{
    SCOPED_POOL(pool);
    Workbook workbook;
    SheetReader reader = {&workbook, cells, .first_line = options->skip + 1,
                          .last_line = options->end ? options->end : SIZE_MAX};
    if (workbook_open(pool, bytes, size, monitor, &workbook, error)) {
        const size_t index = select_sheet(&workbook, cells, options);
        if (index != NOT_FOUND && read_sheet(&reader, index))
            return true;
    }
    if (!monitor_is_cancelled(monitor))
        error_add_prefix(error, "cannot read %s", name);
    return false;
}

bool workbook_decode_csv(const char *bytes, size_t size, StringBuffer *csv)
{
    SCOPED_POOL(pool);
    Workbook workbook;
    Cells cells = {.pool = pool};
    if (!workbook_open(pool, bytes, size, nullptr, &workbook, nullptr) ||
        workbook.sheet_count > 1 || archive_has_part(workbook.archive, "*comment*") ||
        archive_has_part(workbook.archive, "xl/drawings/*") ||
        !read_sheet(&(SheetReader){&workbook, &cells, .last_line = SIZE_MAX}, 0) ||
        cells.row_count * cells.min_field_count > MAX_TABLE_CELLS)
        return false;
    CsvWriter writer = {*csv, false};
    for (size_t row = 0; row < cells.row_count; row++) {
        for (size_t field = 0; field < cells.min_field_count; field++)
            csv_add_text(&writer, cells_get(&cells, &cells.rows[row], field));
        csv_end_row(&writer);
    }
    *csv = writer.text;
    return true;
}
