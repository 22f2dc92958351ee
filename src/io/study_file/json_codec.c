#include "io/study_file/json_codec.h"

#include "base/text.h"
#include "io/file/file.h"
#include "io/table/number_format.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

constexpr int MAX_PACKED_NUMBER_LENGTH = 40;

json_t *json_encode_hex(uint64_t bits)
{
    return require_json(json_sprintf("%016" PRIx64, bits));
}

json_t *json_encode_provenance(Provenance provenance, ProvenanceNames names)
{
    SCOPED_POOL(pool);
    return text_to_json(format_provenance(pool, provenance, names));
}

json_t *json_encode_settings(const Setting *table, const void *settings)
{
    SCOPED_POOL(pool);
    json_t *object = require_json(json_object());
    for (const Setting *setting = table; setting->name; setting++)
        json_set_field(object, setting->name,
                       text_to_json(setting_format(pool, setting, settings)));
    return object;
}

json_t *json_encode_packed(const double *numbers, size_t count)
{
    SCOPED_POOL(pool);
    StringBuffer text = {.pool = pool};
    for (size_t i = 0; i < count; i++) {
        buffer_append_bytes(&text, " ", i > 0);
        append_exact_number(&text, numbers[i]);
    }
    return require_json(json_stringn_nocheck(buffer_get_string(&text), text.length));
}

bool json_set_error(JsonCursor value, const char *format, ...)
{
    JsonDecoder *decoder = value.decoder;
    if (decoder->failed)
        return false;
    decoder->failed = true;
    StringBuffer cause = {.pool = decoder->pool}, path = {.pool = decoder->pool};
    va_list arguments;
    va_start(arguments, format);
    buffer_append_vformat(&cause, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < value.depth; i++)
        buffer_append_format(&path, "%s%s", i ? "." : "", value.keys[i]);
    if (value.item)
        buffer_append_format(&path, ", item %zu", value.item);
    return FAIL(decoder->error, "%s%s%s", buffer_get_string(&path), path.length ? ": " : "",
                buffer_get_string(&cause));
}

bool json_check_memory(JsonCursor value, size_t bytes)
{
    Error cause;
    return json_is_ok(value) && (check_available_memory(bytes, "reading it", &cause) ||
                                 json_set_error(value, "%s", cause.message));
}

static bool expect_type(JsonCursor value, bool matches, const char *type_name)
{
    return matches ? json_is_ok(value) : json_set_error(value, "expected %s", type_name);
}

JsonCursor json_get_field(JsonCursor object, const char *key)
{
    JsonCursor field = object;
    field.json = expect_type(object, json_is_object(object.json), "an object")
                     ? json_object_get(object.json, key)
                     : nullptr;
    if (field.depth < COUNT_OF(field.keys))
        field.depth++;
    field.keys[field.depth - 1] = key;
    return field;
}

JsonCursor json_get_item(JsonCursor list, size_t index)
{
    list.json = json_array_get(list.json, index);
    list.item = index + 1;
    return list;
}

bool json_is_absent(JsonCursor value)
{
    return !json_is_ok(value) || !value.json || json_is_null(value.json);
}

size_t json_get_length(JsonCursor list, size_t max_count)
{
    if (json_array_size(list.json) > max_count)
        json_set_error(list, "more than %zu item%s", max_count, get_plural_suffix(max_count));
    return expect_type(list, json_is_array(list.json), "a list") ? json_array_size(list.json) : 0;
}

double json_decode_number(JsonCursor value)
{
    return expect_type(value, json_is_number(value.json), "a number")
               ? json_number_value(value.json) + 0.0
               : 0;
}

double json_decode_number_or_nan(JsonCursor value)
{
    return json_is_absent(value) ? NAN : json_decode_number(value);
}

size_t json_decode_count(JsonCursor value, size_t max_count)
{
    const double number = json_decode_number(value);
    if (number >= 0 && number <= (double)max_count && number <= 0x1p53 && number == floor(number))
        return (size_t)number;
    return json_set_error(value, "expected a whole number from 0 to %zu", max_count);
}

bool json_decode_bool(JsonCursor value)
{
    return expect_type(value, json_is_boolean(value.json), "true or false") &&
           json_is_true(value.json);
}

const char *json_borrow_text(JsonCursor value)
{
    return expect_type(value, json_is_string(value.json), "text") ? json_string_value(value.json)
                                                                  : "";
}

const char *json_decode_text(JsonCursor value)
{
    return pool_copy_string(value.decoder->pool, json_borrow_text(value));
}

const char *json_decode_text_or_null(JsonCursor value)
{
    return json_is_absent(value) ? nullptr : json_decode_text(value);
}

int json_decode_choice(JsonCursor value, const char *choices)
{
    const int index = choice_find(choices, json_borrow_text(value));
    return expect_type(value, index >= 0, choices) ? index : 0;
}

uint64_t json_decode_hex(JsonCursor value)
{
    uint64_t bits;
    return expect_type(value, parse_hex_word(json_borrow_text(value), &bits),
                       "16 hexadecimal digits")
               ? bits
               : 0;
}

double *json_decode_numbers(JsonCursor list, size_t max_count, size_t *count)
{
    *count = json_get_length(list, max_count);
    double *numbers = NEW(list.decoder->pool, double, *count);
    for (size_t i = 0; i < *count; i++)
        numbers[i] = json_decode_number(json_get_item(list, i));
    return numbers;
}

size_t json_count_packed(JsonCursor text)
{
    const char *cursor = json_borrow_text(text);
    size_t count = *cursor != '\0';
    for (; *cursor; cursor++)
        count += *cursor == ' ';
    return count;
}

void json_unpack_numbers(JsonCursor text, double *numbers, size_t count)
{
    const char *cursor = json_borrow_text(text);
    for (size_t i = 0; i < count && json_is_ok(text); i++) {
        char word[MAX_PACKED_NUMBER_LENGTH + 1];
        size_t length = 0;
        for (; *cursor && *cursor != ' ' && *cursor != ',' && length < MAX_PACKED_NUMBER_LENGTH;
             cursor++)
            word[length++] = *cursor;
        word[length] = '\0';
        if (*cursor != (i + 1 < count ? ' ' : '\0') || !parse_number(word, '.', &numbers[i]))
            json_set_error(text, "expected %zu number%s with single spaces between", count,
                           get_plural_suffix(count));
        cursor += *cursor == ' ';
    }
}

double *json_decode_packed(JsonCursor text, size_t max_count, size_t *count)
{
    *count = json_count_packed(text);
    if (*count > max_count)
        json_set_error(text, "more than %zu number%s", max_count, get_plural_suffix(max_count));
    *count = json_check_memory(text, *count * sizeof(double)) ? *count : 0;
    double *numbers = NEW(text.decoder->pool, double, *count);
    json_unpack_numbers(text, numbers, *count);
    return numbers;
}

const char **json_decode_texts(JsonCursor list, size_t max_count, size_t *count)
{
    *count = json_get_length(list, max_count);
    const char **texts = NEW(list.decoder->pool, const char *, *count);
    for (size_t i = 0; i < *count; i++)
        texts[i] = json_decode_text(json_get_item(list, i));
    return texts;
}

Matrix *json_decode_matrix(JsonCursor rows, size_t row_count, size_t column_count)
{
    bool has_shape = json_get_length(rows, SIZE_MAX) == row_count;
    for (size_t i = 0; has_shape && i < row_count; i++)
        has_shape = json_get_length(json_get_item(rows, i), SIZE_MAX) == column_count;
    if (!has_shape)
        json_set_error(rows, "expected %zu rows of %zu numbers", row_count, column_count);
    if (!json_is_ok(rows))
        return nullptr;
    Matrix *matrix = matrix_new(rows.decoder->pool, row_count, column_count);
    for (size_t i = 0; i < row_count; i++)
        for (size_t j = 0; j < column_count; j++)
            AT(matrix, i, j) = json_decode_number(json_get_item(json_get_item(rows, i), j));
    return json_is_ok(rows) ? matrix : nullptr;
}

Provenance json_decode_provenance(JsonCursor text, ProvenanceNames names, DesignKind default_kind)
{
    Provenance provenance = {default_kind, .input_hash = UNKNOWN_INPUT_HASH};
    Error cause;
    if (!json_is_absent(text) &&
        !parse_provenance(json_borrow_text(text), names, &provenance, &cause))
        json_set_error(text, "%s", cause.message);
    return provenance;
}

void json_decode_settings(JsonCursor object, const Setting *table, void *settings)
{
    settings_reset(table, settings);
    if (!expect_type(object, json_is_object(object.json), "an object"))
        return;
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)object.json, name, value)
    {
        if (strcmp(name, "variety") == 0) /* a removed setting, present in format 1 */
            continue;
        const JsonCursor field = json_get_field(object, name);
        const char *text =
            json_is_number(value)
                ? pool_copy_string(object.decoder->pool,
                                   format_number_exact(json_decode_number(field)).text)
                : json_decode_text(field);
        Error cause;
        const Setting *setting = settings_find(table, name, &cause);
        if (!setting || !setting_assign(object.decoder->pool, setting, settings, text, &cause))
            json_set_error(field, "%s", cause.message);
    }
}
