/* Writes a table as a workbook with libxlsxwriter. */
#include "io/table/workbook.h"

#include "io/file/file.h"
#include "io/table/cells.h"
#include "io/table/csv_writer.h"
#include "io/table/number_format.h"

#include <errno.h>
#include <float.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xlsxwriter.h>

constexpr size_t MIN_COLUMN_WIDTH = 10; /* characters */
constexpr size_t MAX_COLUMN_WIDTH = 40;
constexpr lxw_color_t ENTRY_COLOUR = 0xFFF2CC;
constexpr time_t CREATION_TIME = 946684800; /* constant, so that the bytes are reproducible */

typedef struct {
    bool is_numeric, is_empty;
    size_t width;
} ColumnContent;

/* False for labels such as 007, 1.10, 1e5 or a 16-digit id, which a spreadsheet would alter. */
static bool is_canonical_number(StringBuffer *scratch, const char *text)
{
    double number;
    if (!text_parse_number(text, &number) || strspn(text, "0123456789") > DBL_DIG)
        return false;
    scratch->length = 0;
    append_exact_number(scratch, number);
    if (strcmp(scratch->bytes, text) == 0)
        return true;
    scratch->length = 0;
    append_rounded_number(scratch, number);
    return strcmp(scratch->bytes, text) == 0;
}

static ColumnContent classify_column(const Cells *cells, size_t field)
{
    const char *header = cells_get(cells, cells->rows, field);
    ColumnContent content = {strcmp(header, "subject") != 0, true,
                             MAX(strlen(header), MIN_COLUMN_WIDTH)};
    StringBuffer scratch = {.pool = cells->pool};
    for (size_t row = 1; row < cells->row_count; row++) {
        const char *text = cells_get(cells, &cells->rows[row], field);
        content.is_empty &= !*text;
        content.is_numeric = content.is_numeric && (!*text || is_canonical_number(&scratch, text));
        content.width = MAX(content.width, MIN(strlen(text), MAX_COLUMN_WIDTH));
    }
    return content;
}

/* Protects text that a reader would take for an escape: _x000D_, or the apostrophe of '=1. */
static const char *escape_text(StringBuffer *scratch, const char *text)
{
    scratch->length = 0;
    buffer_append_bytes(scratch, "'", *text == '\'' && csv_needs_escape(text));
    for (; *text; text++) {
        const bool is_escape =
            text[0] == '_' && text[1] == 'x' && strnlen(text, 7) == 7 && text[6] == '_';
        buffer_append_bytes(scratch, is_escape ? "_x005F_" : text, is_escape ? 7 : 1);
    }
    return scratch->bytes;
}

static lxw_error write_cells(lxw_workbook *workbook, const Cells *cells, bool marks_empty_columns)
{
    lxw_worksheet *sheet = workbook_add_worksheet(workbook, nullptr);
    lxw_format *header = workbook_add_format(workbook), *label = workbook_add_format(workbook),
               *entry = workbook_add_format(workbook);
    if (!sheet || !header || !label || !entry)
        return LXW_ERROR_CREATING_TMPFILE;
    format_set_bold(header);
    format_set_bottom(header, LXW_BORDER_THIN);
    format_set_num_format(label, "@");
    format_set_bg_color(entry, ENTRY_COLOUR);
    format_set_border(entry, LXW_BORDER_HAIR);
    worksheet_freeze_panes(sheet, 1, 0);
    const lxw_col_t column_count = (lxw_col_t)cells->min_field_count;
    ColumnContent *contents = NEW(cells->pool, ColumnContent, column_count);
    for (lxw_col_t column = 0; column < column_count; column++) {
        contents[column] = classify_column(cells, column);
        worksheet_set_column(sheet, column, column, (double)contents[column].width + 2,
                             contents[column].is_numeric ? nullptr : label);
    }
    StringBuffer scratch = {.pool = cells->pool};
    lxw_error status = LXW_NO_ERROR;
    for (lxw_row_t row = 0; row < cells->row_count; row++)
        for (lxw_col_t column = 0; column < column_count && !status; column++) {
            const char *text = cells_get(cells, &cells->rows[row], column);
            double number;
            if (row && contents[column].is_numeric && parse_number(text, '.', &number))
                status = worksheet_write_number(sheet, row, column, number, nullptr);
            else if (*text)
                status = worksheet_write_string(sheet, row, column, escape_text(&scratch, text),
                                                row ? label : header);
            else if (marks_empty_columns && contents[column].is_empty)
                status = worksheet_write_blank(sheet, row, column, entry);
        }
    return status;
}

static bool write_workbook(const char *path, const Cells *cells, bool marks_empty_columns,
                           Error *error)
{
    lxw_workbook *workbook =
        workbook_new_opt(path, &(lxw_workbook_options){.constant_memory = LXW_TRUE});
    if (!workbook)
        exit_out_of_memory();
    workbook_set_properties(workbook, &(lxw_doc_properties){.created = CREATION_TIME});
    const lxw_error cell_status = write_cells(workbook, cells, marks_empty_columns),
                    close_status = workbook_close(workbook),
                    status = cell_status ? cell_status : close_status;
    return !status || FAIL(error, "cannot make the workbook: %s", lxw_strerror(status));
}

bool workbook_encode_csv(const char *csv, size_t size, bool marks_empty_columns,
                         StringBuffer *workbook, Error *error)
{
    SCOPED_POOL(pool);
    Cells cells = {.pool = pool};
    if (!check_available_memory(size, "the workbook", error) ||
        !delimited_split(&cells, "the table", COPY(pool, char, csv, size), size,
                         &(TableOptions){.separator = ','}, nullptr, error))
        return false;
    for (size_t row = 0; row < cells.row_count; row++)
        cells.min_field_count = MAX(cells.min_field_count, cells.rows[row].count);
    if (!cells.row_count || cells.row_count > LXW_ROW_MAX || cells.min_field_count > LXW_COL_MAX)
        return FAIL(error, "a workbook holds 1 to %d rows of %d columns; write a .csv file instead",
                    LXW_ROW_MAX, LXW_COL_MAX);
    /* libxlsxwriter writes only to a path. */
    const int descriptor = memfd_create("workbook", MFD_CLOEXEC);
    if (descriptor < 0)
        return FAIL(error, "cannot make the workbook: %s", strerror(errno));
    const char *path = pool_format(pool, "/proc/self/fd/%d", descriptor);
    const char *bytes = write_workbook(path, &cells, marks_empty_columns, error)
                            ? file_read(pool, path, MAX_TABLE_BYTES, &size, error)
                            : nullptr;
    close(descriptor);
    if (bytes)
        buffer_append_bytes(workbook, bytes, size);
    return bytes;
}
