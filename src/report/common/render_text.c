/* Renders a Result as text, wrapping paragraphs and tables to the page width. */
#include "context/result_items.h"
#include "report/common/render.h"

#include <math.h>
#include <string.h>

constexpr size_t MAX_MATRIX_COLUMNS = 65;
constexpr size_t MAX_UNWRAPPED_COLUMNS = 8;

typedef struct {
    Pool *pool;
    size_t width;
    StyledLines lines;
} TextPage;

static void add_line(TextPage *page, LineStyle style, const char *text)
{
    page->lines.items = RESIZE(page->pool, StyledLine, page->lines.items, page->lines.count + 1);
    page->lines.items[page->lines.count++] = (StyledLine){style, text};
}

/* Wraps printable `text` at spaces, never within a word such as a path. Continuation lines are
 * indented by the width of `prefix`. */
static void add_wrapped(TextPage *page, LineStyle style, const char *prefix, const char *text)
{
    const size_t indent = text_get_width(prefix);
    const size_t available_width = page->width > indent + 20 ? page->width - indent : 20;
    do {
        size_t length = text_count_fitting_bytes(text, available_width);
        if (text[length]) {
            const char *space = memrchr(text, ' ', length + 1);
            length = space && space > text ? (size_t)(space - text) : strcspn(text + 1, " ") + 1;
        }
        add_line(page, style, pool_format(page->pool, "%s%.*s", prefix, (int)length, text));
        text += length + strspn(text + length, " ");
        prefix = pool_format(page->pool, "%*s", (int)indent, "");
    } while (*text);
}

static void add_paragraph(TextPage *page, LineStyle style, const char *prefix, const char *text)
{
    add_wrapped(page, style, prefix, text_sanitize(page->pool, text));
}

static void add_block(TextPage *page, LineStyle style, const char *text)
{
    size_t count;
    char **lines = text_split(page->pool, text, "\n", &count);
    count -= !*lines[count - 1];
    for (size_t i = 0; i < count; i++)
        add_line(page, style,
                 style == STYLE_PICTURE ? lines[i] : text_sanitize(page->pool, lines[i]));
}

static bool is_json_only(const ResultItem *item)
{
    return item->kind == ITEM_JSON || (item->kind == ITEM_FIELD && !item->label);
}

/* The widest label among the fields that start at `first`. */
static size_t get_label_width(Pool *pool, const Result *result, size_t first)
{
    size_t max_width = 0;
    for (const ResultItem *item = result->items + first; item < result->items + result->count;
         item++) {
        if (is_json_only(item))
            continue;
        if (item->kind != ITEM_FIELD)
            break;
        const size_t width = text_get_width(text_sanitize(pool, item->label));
        max_width = MAX(width, max_width);
    }
    return max_width;
}

static void add_field(TextPage *page, const ResultItem *item, size_t width)
{
    Pool *pool = page->pool;
    const char *label = text_sanitize(pool, item->label), *value = cell_format(pool, item->cell);
    if (item->text)
        value = pool_format(pool, "%-7s %s", value, item->text);
    add_paragraph(page, STYLE_PLAIN,
                  pool_format(pool, "  %s%*s  ", label, (int)(width - text_get_width(label)), ""),
                  value);
}

/* The magnitude below which matrix entries are rounding error and are printed as 0. */
static double get_zero_threshold(const ResultTable *table)
{
    double largest = 0;
    for (size_t i = 0; i < table->cell_count; i++)
        if (table->cells[i].kind == CELL_NUMBER && isfinite(table->cells[i].number))
            largest = fmax(largest, fabs(table->cells[i].number));
    return 1e-13 * largest;
}

typedef struct {
    const char **texts; /* the header, then the rows */
    size_t width;       /* 0 if all texts are empty */
    bool numeric;
} TextColumn;

static TextColumn format_column(Pool *pool, const ResultTable *table, size_t rows, size_t j,
                                double zero_threshold)
{
    TextColumn column = {.texts = NEW(pool, const char *, rows + 1)};
    column.texts[0] = text_sanitize(pool, table->columns[j]);
    column.width = text_get_width(column.texts[0]);
    for (size_t i = 1; i <= rows; i++) {
        ResultCell cell = table->cells[(i - 1) * table->column_count + j];
        column.numeric |= cell.kind != CELL_STRING;
        if (cell.kind == CELL_NUMBER && fabs(cell.number) < zero_threshold)
            cell.number = 0;
        column.texts[i] = text_sanitize(pool, cell_format(pool, cell));
        const size_t width = text_get_width(column.texts[i]);
        column.width = MAX(width, column.width);
    }
    return column;
}

/* Numeric columns are right-aligned. */
static void add_padded_cell(StringBuffer *line, const TextColumn *column, size_t row)
{
    const int padding = (int)(column->width - text_get_width(column->texts[row]));
    if (column->width)
        buffer_append_format(line, "  %*s%s%*s", column->numeric ? padding : 0, "",
                             column->texts[row], column->numeric ? 0 : padding, "");
}

/* Renders column 0 and the columns in [from, to). */
static void add_column_range(TextPage *page, const TextColumn *columns, size_t from, size_t to,
                             size_t rows)
{
    for (size_t i = 0; i <= rows; i++) {
        StringBuffer line = {.pool = page->pool};
        add_padded_cell(&line, columns, i);
        for (size_t j = from; j < to; j++)
            add_padded_cell(&line, &columns[j], i);
        while (line.length && line.bytes[line.length - 1] == ' ')
            line.bytes[--line.length] = '\0';
        if (line.length)
            add_line(page, i ? STYLE_PLAIN : STYLE_HEADING, line.bytes);
    }
}

/* Columns beyond the page width continue below, with column 0 repeated. */
static void add_table(TextPage *page, const ResultTable *table, bool is_matrix)
{
    if (!table->column_count)
        return;
    const size_t total_rows = table->cell_count / table->column_count;
    const size_t rows =
        table->max_rows && table->max_rows + 1 < total_rows ? table->max_rows : total_rows;
    const size_t count =
        is_matrix ? MIN(table->column_count, MAX_MATRIX_COLUMNS) : table->column_count;
    const double zero_threshold = is_matrix ? get_zero_threshold(table) : 0;
    TextColumn *columns = NEW(page->pool, TextColumn, count);
    for (size_t j = 0; j < count; j++)
        columns[j] = format_column(page->pool, table, rows, j, zero_threshold);
    const bool wraps = count > MAX_UNWRAPPED_COLUMNS || !*table->columns[0];
    size_t from = 1, used = 2 + columns[0].width;
    for (size_t j = 1; j < count; used += 2 + columns[j++].width)
        if (wraps && j > from && used + 2 + columns[j].width > page->width) {
            add_column_range(page, columns, from, j, rows);
            from = j;
            used = 2 + columns[0].width;
        }
    add_column_range(page, columns, from, count, rows);
    if (rows < total_rows)
        add_line(page, STYLE_PLAIN,
                 pool_format(page->pool, "  ... %zu more rows", total_rows - rows));
    if (count < table->column_count)
        add_line(page, STYLE_PLAIN,
                 pool_format(page->pool, "  ... %zu more columns", table->column_count - count));
}

static void add_item(TextPage *page, const ResultItem *item, size_t label_columns)
{
    switch (item->kind) {
    case ITEM_NOTE:
        add_paragraph(page, STYLE_PLAIN, "", item->text);
        break;
    case ITEM_WARNING:
        add_paragraph(page, STYLE_WARNING, "Warning: ", item->text);
        break;
    case ITEM_HEADING:
        add_paragraph(page, STYLE_HEADING, "", item->text);
        break;
    case ITEM_HINT:
        add_paragraph(page, STYLE_HINT, "", item->text);
        break;
    case ITEM_FIELD:
        add_field(page, item, label_columns);
        break;
    case ITEM_MATRIX:
        if (item->label) {
            add_paragraph(page, STYLE_HEADING, "", item->label);
            add_table(page, item->table, true);
        }
        break;
    case ITEM_TABLE:
        add_table(page, item->table, false);
        break;
    case ITEM_VERBATIM:
        add_block(page, STYLE_PLAIN, item->text);
        break;
    case ITEM_PICTURE:
        if (item->picture == PICTURE_SIXEL)
            add_line(page, STYLE_SIXEL, pool_copy_string(page->pool, item->text));
        else
            add_block(page, STYLE_PICTURE, item->text);
        break;
    case ITEM_JSON:
        break;
    }
}

StyledLines render_text(Pool *pool, const Result *result, size_t width)
{
    TextPage page = {.pool = pool, .width = width};
    size_t label_columns = 0;
    for (size_t i = 0; i < result->count; i++) {
        const ResultItem *item = &result->items[i];
        if (is_json_only(item))
            continue;
        label_columns = item->kind != ITEM_FIELD ? 0
                        : label_columns          ? label_columns
                                                 : get_label_width(pool, result, i);
        add_item(&page, item, label_columns);
    }
    return page.lines;
}

const char *result_get_explanation(const Result *result)
{
    return buffer_get_string(&result->explanation);
}
