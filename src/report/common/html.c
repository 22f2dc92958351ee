#include "report/common/render.h"

#include "context/result_items.h"

#include <ctype.h>
#include <string.h>

constexpr size_t MAX_ROWS = 5000;
constexpr size_t MAX_COLUMNS = 65;

static void html_add_text(StringBuffer *page, const char *text)
{
    for (; *text; text++) {
        const char *entity = *text == '<'   ? "&lt;"
                             : *text == '>' ? "&gt;"
                             : *text == '&' ? "&amp;"
                             : *text == '"' ? "&quot;"
                                            : nullptr;
        const bool is_c1_control = text[0] == '\xc2' && ((unsigned char)text[1] & 0xe0) == 0x80;
        const bool control = is_c1_control || (iscntrl((unsigned char)*text) && *text != '\n');
        text += is_c1_control;
        buffer_append_bytes(page,
                            entity    ? entity
                            : control ? "?"
                                      : text,
                            entity ? strlen(entity) : 1);
    }
}

void html_add_element(StringBuffer *page, const char *tag, const char *text)
{
    buffer_append_format(page, "<%s>", tag);
    html_add_text(page, text);
    buffer_append_format(page, "</%.*s>\n", (int)strcspn(tag, " "), tag);
}

static bool is_numeric_column(const ResultTable *table, size_t column)
{
    for (size_t index = column; index < table->cell_count; index += table->column_count)
        if (table->cells[index].kind != CELL_STRING)
            return true;
    return false;
}

static void add_table(StringBuffer *page, const ResultTable *table)
{
    const size_t total_rows = table->column_count ? table->cell_count / table->column_count : 0;
    const size_t rows = MIN(total_rows, MAX_ROWS);
    const size_t columns = MIN(table->column_count, MAX_COLUMNS);
    bool numeric[MAX_COLUMNS];
    buffer_append_format(page, "<table>\n<tr>");
    for (size_t j = 0; j < columns; j++) {
        numeric[j] = is_numeric_column(table, j);
        html_add_element(page, numeric[j] ? "th class=n" : "th", table->columns[j]);
    }
    for (size_t i = 0; i < rows; i++) {
        buffer_append_format(page, "</tr><tr>");
        for (size_t j = 0; j < columns; j++)
            html_add_element(page, numeric[j] ? "td class=n" : "td",
                             cell_format(page->pool, table->cells[i * table->column_count + j]));
    }
    buffer_append_format(page, "</tr></table>\n");
    if (rows < total_rows || columns < table->column_count)
        buffer_append_format(page, "<p>Shown: %zu of %zu rows and %zu of %zu columns.</p>\n", rows,
                             total_rows, columns, table->column_count);
}

static void add_field(StringBuffer *page, const ResultItem *item)
{
    const char *value = cell_format(page->pool, item->cell);
    html_add_element(page, "dt", item->label);
    html_add_element(
        page, "dd", item->text ? pool_format(page->pool, "%s \u2003%s", value, item->text) : value);
}

static void add_item(StringBuffer *page, const ResultItem *item)
{
    switch (item->kind) {
    case ITEM_NOTE:
        html_add_element(page, "p", item->text);
        break;
    case ITEM_WARNING:
        html_add_element(page, "p class=warning", item->text);
        break;
    case ITEM_HEADING:
        html_add_element(page, "h3", item->text);
        break;
    case ITEM_FIELD:
        add_field(page, item);
        break;
    case ITEM_MATRIX:
        html_add_element(page, "h3", item->label);
        add_table(page, item->table);
        break;
    case ITEM_TABLE:
        add_table(page, item->table);
        break;
    case ITEM_VERBATIM:
        html_add_element(page, "pre", item->text);
        break;
    case ITEM_HINT:
    case ITEM_PICTURE:
    case ITEM_JSON:
        break;
    }
}

void html_add_result(StringBuffer *page, const Result *result)
{
    bool in_list = false;
    for (size_t i = 0; i < result->count; i++) {
        const ResultItem *item = &result->items[i];
        const bool field = item->kind == ITEM_FIELD;
        if (item->kind == ITEM_JSON || ((field || item->kind == ITEM_MATRIX) && !item->label))
            continue;
        if (field != in_list)
            buffer_append_format(page, field ? "<dl>\n" : "</dl>\n");
        in_list = field;
        add_item(page, item);
    }
    if (in_list)
        buffer_append_format(page, "</dl>\n");
}

void html_add_figure(StringBuffer *page, const char *svg, const char *title, const char *caption)
{
    buffer_append_format(page, "<figure><img alt=\"");
    html_add_text(page, title ? title : "plot");
    buffer_append_format(page, "\" src=\"data:image/svg+xml,");
    for (const char *cursor = strstr(svg, "<svg"); cursor && *cursor; cursor++) {
        const unsigned char byte = (unsigned char)*cursor;
        if (byte < ' ' || byte > '~' || strchr("\"%#&", byte))
            buffer_append_format(page, "%%%02X", byte);
        else
            buffer_append_bytes(page, cursor, 1);
    }
    buffer_append_format(page, "\">\n");
    if (caption)
        html_add_element(page, "figcaption", caption);
    buffer_append_format(page, "</figure>\n");
}
