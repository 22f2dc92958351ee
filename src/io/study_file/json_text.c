/* The layout of JSON in study files. */
#include "io/study_file/json_codec.h"
#include "io/table/number_format.h"

#include <string.h>

constexpr size_t INDENT = 2;
constexpr int MAX_INLINE_LENGTH = 24; /* an array of longer strings gets one line per item */

static void append_text(StringBuffer *text, const char *string)
{
    buffer_append_bytes(text, string, strlen(string));
}

static int append_chunk(const char *bytes, size_t size, void *text)
{
    buffer_append_bytes(text, bytes, size);
    return 0;
}

static void append_scalar(StringBuffer *text, const json_t *json)
{
    if (json_is_number(json)) {
        append_exact_number(text, json_number_value(json));
        return;
    }
    /* Fast path: most strings need no escaping, and Jansson's writer has a high per-call cost. */
    const char *string = json_string_value(json), *cursor = string;
    while (cursor && *cursor >= ' ' && *cursor != '"' && *cursor != '\\')
        cursor++;
    if (!cursor || *cursor) {
        json_dump_callback(json, append_chunk, text, JSON_ENCODE_ANY);
        return;
    }
    append_text(text, "\"");
    buffer_append_bytes(text, string, (size_t)(cursor - string));
    append_text(text, "\"");
}

static void append_newline(StringBuffer *text, size_t depth)
{
    append_text(text, "\n");
    for (size_t i = 0; i < depth * INDENT; i++)
        buffer_append_bytes(text, " ", 1);
}

/* `is_nested`: `list` is itself an array item. */
static bool is_inline_array(const json_t *list, bool is_nested)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (json_is_array(item) || json_is_object(item) ||
            (!is_nested && json_string_length(item) > MAX_INLINE_LENGTH))
            return false;
    }
    return true;
}

/* Object keys are program constants and need no escaping. */
static void append_value(StringBuffer *text, const json_t *json, size_t depth, bool is_nested)
{
    const bool is_array = json_is_array(json);
    if (!is_array && !json_is_object(json)) {
        append_scalar(text, json);
        return;
    }
    const size_t count = is_array ? json_array_size(json) : json_object_size(json);
    const bool is_inline = is_array ? is_inline_array(json, is_nested) : !count;
    void *member = json_object_iter((json_t *)json);
    append_text(text, is_array ? "[" : "{");
    for (size_t i = 0; i < count; i++, member = json_object_iter_next((json_t *)json, member)) {
        append_text(text, !i ? "" : is_inline ? ", " : ",");
        if (!is_inline)
            append_newline(text, depth + 1);
        if (!is_array)
            buffer_append_format(text, "\"%s\": ", json_object_iter_key(member));
        append_value(text, is_array ? json_array_get(json, i) : json_object_iter_value(member),
                     depth + 1, is_array);
    }
    if (!is_inline)
        append_newline(text, depth);
    append_text(text, is_array ? "]" : "}");
}

void json_pretty_print(StringBuffer *text, const json_t *json)
{
    append_value(text, json, 0, false);
    append_text(text, "\n");
}
