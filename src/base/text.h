/* String buffers, number parsing and formatting, and sanitising of text for terminal output. */
#pragma once

#include "base/pool.h"

#include <stdarg.h>
#include <stdint.h>

/* A growable string. Initialise as `StringBuffer buffer = {.pool = pool}`. */
typedef struct {
    Pool *pool;
    char *bytes;
    size_t length, capacity;
} StringBuffer;

void buffer_append_bytes(StringBuffer *buffer, const char *bytes, size_t length);
void buffer_append_format(StringBuffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_append_vformat(StringBuffer *buffer, const char *format, va_list arguments)
    PRINTF_LIKE(2, 0);
const char *buffer_get_string(const StringBuffer *buffer) NEVER_NULL;

/* Appends `item`, preceded by `separator` unless `buffer` is empty. */
void buffer_append_item(StringBuffer *buffer, const char *separator, const char *item);

/* Splits `text` at every byte in `separators`, keeping empty fields; sets *count. */
char **text_split(Pool *pool, const char *text, const char *separators, size_t *count);

/* Parses `text` into *number. Returns false unless all of it is one finite decimal number. */
[[nodiscard]] bool text_parse_number(const char *text, double *number);

/* True if `text` is exactly 16 lower-case hexadecimal digits. */
[[nodiscard]] bool parse_hex_word(const char *text, uint64_t *word);

/* Skips the UTF-8 byte order mark with which some editors start a file. */
const char *skip_byte_order_mark(const char *text);

/* A formatted number, returned by value: printf("%s", format_number_exact(x).text). */
typedef struct {
    char text[32];
} NumberText;

NumberText format_number_exact(double number); /* shortest form that round-trips */
NumberText format_number_brief(double number); /* four significant digits; "-" for NaN */

/* Returns "" if `count` is 1, otherwise "s". */
const char *get_plural_suffix(size_t count);

/* Copies `text`, replacing control characters and bytes unprintable in the locale with '?'. */
const char *text_sanitize(Pool *pool, const char *text);

/* Returns the display width of sanitised `text`, in terminal columns. */
size_t text_get_width(const char *text);

/* Returns the byte length of the longest prefix of sanitised `text` that fits in `width`
 * columns. */
size_t text_count_fitting_bytes(const char *text, size_t width);

/* Returns the byte length of the first line of sanitised *text wrapped to `width` columns, breaking
 * at a space if possible. Advances *text to the next line or the terminator. */
size_t wrap_line(const char **text, size_t width);

/* Returns the candidate with the smallest edit distance to `word`, or nullptr if none is within the
 * threshold. */
const char *text_find_closest_match(const char *word, const char *const *candidates, size_t count);

/* Quotes `text`, if necessary, so that it parses as one word. */
const char *command_quote(Pool *pool, const char *text);

/* Convert between a word of "a|b|c" and its index; -1 if `word` is absent. */
int choice_find(const char *choices, const char *word);
const char *choice_get_name(Pool *pool, const char *choices, int index);

/* Fails, listing `choices`, if `word` is not one of them. */
[[nodiscard]] bool choice_check(const char *name, const char *choices, const char *word,
                                Error *error);
