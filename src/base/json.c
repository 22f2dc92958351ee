#include "base/json.h"

#include "base/text.h"

#include <math.h>

json_t *require_json(json_t *json)
{
    if (!json)
        exit_out_of_memory();
    return json;
}

json_t *number_to_json(double number)
{
    return isfinite(number) ? require_json(json_real(number)) : json_null();
}

json_t *text_to_json(const char *text)
{
    if (!text)
        return json_null();
    json_t *json = json_string(text);
    if (json)
        return json;
    /* JSON requires UTF-8, but a file name may be in another encoding. */
    SCOPED_POOL(pool);
    char *ascii = pool_copy_string(pool, text);
    for (char *cursor = ascii; *cursor; cursor++)
        if ((unsigned char)*cursor > 127)
            *cursor = '?';
    return require_json(json_string(ascii));
}

json_t *numbers_to_json(const double *numbers, size_t count)
{
    json_t *list = require_json(json_array());
    for (size_t i = 0; i < count; i++)
        json_add_item(list, number_to_json(numbers[i]));
    return list;
}

json_t *json_encode_count(size_t count)
{
    return number_to_json((double)count);
}

json_t *json_encode_choice(const char *choices, int choice)
{
    SCOPED_POOL(pool);
    return text_to_json(choice_get_name(pool, choices, choice));
}

json_t *json_encode_texts(const char *const *texts, size_t count)
{
    json_t *list = require_json(json_array());
    for (size_t i = 0; i < count; i++)
        json_add_item(list, text_to_json(texts[i]));
    return list;
}

json_t *json_encode_matrix(const Matrix *matrix)
{
    if (!matrix)
        return json_null();
    json_t *rows = require_json(json_array());
    for (size_t i = 0; i < matrix->size1; i++)
        json_add_item(rows, numbers_to_json(&AT(matrix, i, 0), matrix->size2));
    return rows;
}

void json_add_item(json_t *list, json_t *value)
{
    if (json_array_append_new(list, value) != 0)
        exit_out_of_memory();
}

void json_set_field(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) != 0)
        exit_out_of_memory();
}
