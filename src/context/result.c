#include "context/result_items.h"

#include <math.h>

constexpr int MAX_MATRIX_ROWS = 64;

Result *result_create(Pool *pool)
{
    Result *result = NEW(pool, Result, 1);
    result->pool = result->explanation.pool = pool;
    return result;
}

static const char *copy_or_null(Pool *pool, const char *text)
{
    return text ? pool_copy_string(pool, text) : nullptr;
}

static void append_item(Result *result, ResultItem item)
{
    item.key = copy_or_null(result->pool, item.key);
    item.label = copy_or_null(result->pool, item.label);
    item.text = copy_or_null(result->pool, item.text);
    result->items = RESIZE(result->pool, ResultItem, result->items, result->count + 1);
    result->items[result->count++] = item;
}

#define DEFINE_MESSAGE_FUNCTION(function, item_kind)                                               \
    void function(Result *result, const char *format, ...)                                         \
    {                                                                                              \
        StringBuffer text = {.pool = result->pool};                                                \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        buffer_append_vformat(&text, format, arguments);                                           \
        va_end(arguments);                                                                         \
        append_item(result, (ResultItem){.kind = (item_kind), .text = buffer_get_string(&text)});  \
    }

DEFINE_MESSAGE_FUNCTION(result_add_note, ITEM_NOTE)
DEFINE_MESSAGE_FUNCTION(result_warn, ITEM_WARNING)
DEFINE_MESSAGE_FUNCTION(result_add_heading, ITEM_HEADING)
DEFINE_MESSAGE_FUNCTION(result_add_hint, ITEM_HINT)

void result_explain(Result *result, const char *format, ...)
{
    if (result->explanation.length)
        buffer_append_bytes(&result->explanation, "\n", 1);
    va_list arguments;
    va_start(arguments, format);
    buffer_append_vformat(&result->explanation, format, arguments);
    va_end(arguments);
}

static ResultCell make_string_cell(Pool *pool, const char *value)
{
    return (ResultCell){CELL_STRING, .string = copy_or_null(pool, value)};
}

void result_add_number(Result *result, const char *key, const char *label, double value,
                       const char *remark)
{
    append_item(result, (ResultItem){ITEM_FIELD, key, label, remark,
                                     .cell = {CELL_NUMBER, .number = value}});
}

void result_add_count(Result *result, const char *key, const char *label, size_t value)
{
    append_item(result, (ResultItem){ITEM_FIELD, key, label,
                                     .cell = {CELL_EXACT, .number = (double)value}});
}

void result_add_string(Result *result, const char *key, const char *label, const char *value)
{
    append_item(result, (ResultItem){ITEM_FIELD, key, label,
                                     .cell = make_string_cell(result->pool, value)});
}

static void release_json(void *value)
{
    json_decref(value);
}

void result_add_json(Result *result, const char *key, json_t *value)
{
    pool_defer(result->pool, release_json, value);
    append_item(result, (ResultItem){ITEM_JSON, key, .json = value});
}

void result_add_bool(Result *result, const char *key, bool value)
{
    result_add_json(result, key, json_boolean(value));
}

void result_add_numbers(Result *result, const char *key, const double *values, size_t count)
{
    result_add_json(result, key, numbers_to_json(values, count));
}

static ResultTable *create_table(Pool *pool, size_t column_count, size_t max_rows)
{
    ResultTable *table = NEW(pool, ResultTable, 1);
    *table = (ResultTable){pool, NEW(pool, const char *, column_count),
                           .column_count = column_count, .max_rows = max_rows};
    return table;
}

ResultTable *result_add_table(Result *result, const char *key, const char *const *columns,
                              size_t column_count, size_t max_rows)
{
    ResultTable *table = create_table(result->pool, column_count, max_rows);
    for (size_t j = 0; j < column_count; j++)
        table->columns[j] = pool_copy_string(result->pool, columns[j]);
    append_item(result, (ResultItem){ITEM_TABLE, key, .table = table});
    return table;
}

static void add_cell(ResultTable *table, ResultCell cell)
{
    if (table->cell_count == table->capacity) {
        table->capacity = 2 * table->capacity + 16;
        table->cells = RESIZE(table->pool, ResultCell, table->cells, table->capacity);
    }
    table->cells[table->cell_count++] = cell;
}

void cell_add_string(ResultTable *table, const char *value)
{
    add_cell(table, make_string_cell(table->pool, value));
}

void cell_add_number(ResultTable *table, double value)
{
    add_cell(table, (ResultCell){CELL_NUMBER, .number = value});
}

void cell_add_exact(ResultTable *table, double value)
{
    add_cell(table, (ResultCell){CELL_EXACT, .number = value});
}

const char *cell_format(Pool *pool, ResultCell cell)
{
    if (cell.kind == CELL_STRING)
        return cell.string ? cell.string : "-";
    const bool exact = cell.kind == CELL_EXACT && !isnan(cell.number);
    return pool_copy_string(pool,
                            (exact ? format_number_exact : format_number_brief)(cell.number).text);
}

void result_add_matrix(Result *result, const char *key, const char *label, const Matrix *matrix,
                       const char *const *row_names, const char *const *column_names)
{
    ResultTable *table = create_table(result->pool, matrix->size2 + 1, MAX_MATRIX_ROWS);
    table->columns[0] = "";
    for (size_t j = 0; j < matrix->size2; j++)
        table->columns[j + 1] = column_names ? pool_copy_string(result->pool, column_names[j]) : "";
    for (size_t i = 0; i < matrix->size1; i++) {
        cell_add_string(table, row_names ? row_names[i] : "");
        for (size_t j = 0; j < matrix->size2; j++)
            cell_add_number(table, AT(matrix, i, j));
    }
    append_item(result, (ResultItem){ITEM_MATRIX, key, label, .table = table});
}

void result_add_verbatim(Result *result, const char *key, const char *lines)
{
    append_item(result, (ResultItem){ITEM_VERBATIM, key, .text = lines});
}

void result_add_picture(Result *result, PictureKind kind, const char *bytes)
{
    append_item(result, (ResultItem){ITEM_PICTURE, .text = bytes, .picture = kind});
}
