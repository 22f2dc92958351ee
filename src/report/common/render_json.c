/* Renders a Result as one JSON object. */
#include "context/result_items.h"
#include "report/common/render.h"

#include <math.h>
#include <stdlib.h>

static json_t *encode_cell(ResultCell cell)
{
    if (cell.kind == CELL_STRING)
        return text_to_json(cell.string);
    if (cell.kind == CELL_EXACT && fabs(cell.number) < 0x1p53 && cell.number == rint(cell.number))
        return json_integer((json_int_t)cell.number);
    return number_to_json(cell.number);
}

static json_t *encode_table(const ResultTable *table, bool is_matrix)
{
    json_t *rows = json_array();
    const size_t column_count = table->column_count;
    for (size_t first = 0; column_count && first + column_count <= table->cell_count;
         first += column_count) {
        json_t *row = is_matrix ? json_array() : json_object();
        for (size_t j = is_matrix; j < column_count; j++) {
            json_t *value = encode_cell(table->cells[first + j]);
            if (is_matrix)
                json_array_append_new(row, value);
            else
                json_object_set_new(row, table->columns[j], value);
        }
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *encode_item(const ResultItem *item)
{
    if (item->table)
        return encode_table(item->table, item->kind == ITEM_MATRIX);
    if (item->kind == ITEM_JSON)
        return json_incref(item->json);
    return item->kind == ITEM_FIELD ? encode_cell(item->cell) : text_to_json(item->text);
}

static void collect_items(json_t *object, const char *key, const Result *result, ItemKind kind)
{
    for (size_t i = 0; i < result->count; i++)
        if (result->items[i].kind == kind) {
            if (!json_object_get(object, key))
                json_object_set_new(object, key, json_array());
            json_array_append_new(json_object_get(object, key), encode_item(&result->items[i]));
        }
}

const char *render_json(Pool *pool, const Result *result)
{
    json_t *object = json_object();
    for (size_t i = 0; i < result->count; i++)
        if (result->items[i].key)
            json_object_set_new(object, result->items[i].key, encode_item(&result->items[i]));
    collect_items(object, "notes", result, ITEM_NOTE);
    collect_items(object, "warnings", result, ITEM_WARNING);
    /* ASCII only, so that no control character in a user's text reaches a terminal. */
    char *line = json_dumps(object, JSON_ENSURE_ASCII);
    json_decref(object);
    if (!line)
        exit_out_of_memory();
    pool_defer(pool, free, line);
    return line;
}
