#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static void reserve_capacity(StringBuffer *buffer, size_t extra_bytes)
{
    if (buffer->bytes && buffer->length + extra_bytes < buffer->capacity)
        return;
    buffer->capacity = 2 * (buffer->length + extra_bytes) + 64;
    buffer->bytes = RESIZE(buffer->pool, char, buffer->bytes, buffer->capacity);
}

void buffer_append_bytes(StringBuffer *buffer, const char *bytes, size_t length)
{
    reserve_capacity(buffer, length);
    memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
}

void buffer_append_vformat(StringBuffer *buffer, const char *format, va_list arguments)
{
    char *formatted;
    const int length = vasprintf(&formatted, format, arguments);
    if (length < 0)
        exit_out_of_memory();
    buffer_append_bytes(buffer, formatted, (size_t)length);
    free(formatted);
}

void buffer_append_format(StringBuffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_append_vformat(buffer, format, arguments);
    va_end(arguments);
}

void buffer_append_item(StringBuffer *buffer, const char *separator, const char *item)
{
    buffer_append_format(buffer, "%s%s", buffer->length ? separator : "", item);
}

const char *buffer_get_string(const StringBuffer *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

char **text_split(Pool *pool, const char *text, const char *separators, size_t *count)
{
    *count = 1;
    for (const char *cursor = text; (cursor = strpbrk(cursor, separators)); cursor++)
        ++*count;
    char **fields = NEW(pool, char *, *count);
    char *rest = pool_copy_string(pool, text);
    for (size_t i = 0; i < *count; i++)
        fields[i] = strsep(&rest, separators);
    return fields;
}

bool text_parse_number(const char *text, double *number)
{
    if (text[strspn(text, "0123456789+-.eE")]) /* strtod also accepts hex, nan and inf */
        return false;
    char *end;
    *number = strtod(text, &end);
    return end != text && !*end && isfinite(*number);
}

bool parse_hex_word(const char *text, uint64_t *word)
{
    *word = strtoull(text, nullptr, 16);
    return strspn(text, "0123456789abcdef") == 2 * sizeof *word && !text[2 * sizeof *word];
}

const char *skip_byte_order_mark(const char *text)
{
    return strncmp(text, "\ufeff", 3) == 0 ? text + 3 : text;
}

NumberText format_number_exact(double number)
{
    NumberText out;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, number + 0.0);
        if (strtod(out.text, nullptr) == number)
            break;
    }
    return out;
}

NumberText format_number_brief(double number)
{
    NumberText out = {"-"};
    if (fabs(number) >= 1000 && fabs(number) < 1e9)
        snprintf(out.text, sizeof out.text, "%.0f", number);
    else if (!isnan(number))
        snprintf(out.text, sizeof out.text, "%.4g", number + 0.0);
    return out;
}

const char *get_plural_suffix(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Returns the byte length of the first character of `text`; *columns is its width, negative if
 * unprintable. */
static size_t decode_character(const char *text, int *columns)
{
    mbstate_t state = {};
    wchar_t wide;
    const size_t bytes = mbrtowc(&wide, text, strnlen(text, MB_CUR_MAX), &state);
    const bool valid = bytes <= MB_CUR_MAX;
    *columns = valid ? wcwidth(wide) : -1;
    return valid ? bytes : 1;
}

const char *text_sanitize(Pool *pool, const char *text)
{
    char *copy = NEW(pool, char, strlen(text) + 1), *end = copy;
    while (*text) {
        int columns;
        const size_t bytes = decode_character(text, &columns);
        end = columns < 0 ? mempcpy(end, "?", 1) : mempcpy(end, text, bytes);
        text += bytes;
    }
    return copy;
}

/* Returns the byte length of the longest prefix within `max_width` columns; its width goes to
 * *used_width. */
static size_t measure_prefix(const char *text, size_t max_width, size_t *used_width)
{
    size_t length = 0;
    for (*used_width = 0; text[length];) {
        int columns;
        const size_t bytes = decode_character(text + length, &columns);
        if (*used_width + (size_t)abs(columns) > max_width)
            break;
        *used_width += (size_t)abs(columns);
        length += bytes;
    }
    return length;
}

size_t text_get_width(const char *text)
{
    size_t used_width;
    measure_prefix(text, SIZE_MAX, &used_width);
    return used_width;
}

size_t text_count_fitting_bytes(const char *text, size_t width)
{
    size_t used_width;
    return measure_prefix(text, width, &used_width);
}

size_t wrap_line(const char **text, size_t width)
{
    const char *line = *text;
    /* a wide character occupies two columns */
    size_t length = text_count_fitting_bytes(line, width < 2 ? 2 : width);
    const char *space = line[length] ? memrchr(line, ' ', length + 1) : nullptr;
    if (space && space > line)
        length = (size_t)(space - line);
    *text = line + length + strspn(line + length, " ");
    return length;
}

constexpr int MAX_COMPARED_LENGTH = 40;

/* Case-insensitive Damerau-Levenshtein distance between `a` and `b`. */
static size_t compute_edit_distance(const char *a, const char *b)
{
    const size_t m = strnlen(a, MAX_COMPARED_LENGTH), n = strnlen(b, MAX_COMPARED_LENGTH);
    size_t d[MAX_COMPARED_LENGTH + 1][MAX_COMPARED_LENGTH + 1] = {};
    for (size_t i = 0; i <= m; i++)
        for (size_t j = 0; j <= n; j++) {
            size_t min_distance = i + j;
            if (i && j) {
                min_distance = d[i - 1][j - 1] + (strncasecmp(&a[i - 1], &b[j - 1], 1) != 0);
                min_distance = MIN(min_distance, d[i - 1][j] + 1);
                min_distance = MIN(min_distance, d[i][j - 1] + 1);
            }
            if (i > 1 && j > 1 && strncasecmp(&a[i - 1], &b[j - 2], 1) == 0 &&
                strncasecmp(&a[i - 2], &b[j - 1], 1) == 0 && d[i - 2][j - 2] < min_distance)
                min_distance = d[i - 2][j - 2] + 1;
            d[i][j] = min_distance;
        }
    return d[m][n];
}

const char *text_find_closest_match(const char *word, const char *const *candidates, size_t count)
{
    const size_t length = strlen(word);
    const char *nearest = nullptr;
    size_t min_distance = length < 3 ? 1 : length < 6 ? 2 : 3;
    for (size_t i = 0; i < count; i++) {
        size_t distance = compute_edit_distance(word, candidates[i]);
        if (distance > 1 && length >= 3 && strncasecmp(word, candidates[i], length) == 0)
            distance = 1;
        if (distance < min_distance) {
            min_distance = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}

const char *command_quote(Pool *pool, const char *text)
{
    if (*text && !strpbrk(text, " \t\r\n;#=\""))
        return pool_copy_string(pool, text);
    StringBuffer quoted = {.pool = pool};
    buffer_append_bytes(&quoted, "\"", 1);
    for (; *text; text++) {
        /* replace newlines: a command is one line */
        buffer_append_bytes(&quoted, *text == '\n' ? " " : text, 1);
        if (*text == '"')
            buffer_append_bytes(&quoted, text, 1);
    }
    buffer_append_bytes(&quoted, "\"", 1);
    return quoted.bytes;
}

int choice_find(const char *choices, const char *word)
{
    for (int index = 0; *choices; index++) {
        const size_t length = strcspn(choices, "|");
        if (strlen(word) == length && strncasecmp(choices, word, length) == 0)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

const char *choice_get_name(Pool *pool, const char *choices, int index)
{
    size_t count;
    return text_split(pool, choices, "|", &count)[index];
}

bool choice_check(const char *name, const char *choices, const char *word, Error *error)
{
    if (choice_find(choices, word) >= 0)
        return true;
    SCOPED_POOL(pool);
    size_t count;
    char **words = text_split(pool, choices, "|", &count);
    StringBuffer list = {.pool = pool};
    for (size_t i = 0; i < count; i++)
        buffer_append_format(&list, "%s%s", !i ? "" : i + 1 < count ? ", " : " or ", words[i]);
    error_set(error, "%s must be %s, not '%.60s'", name, buffer_get_string(&list), word);
    return false;
}
