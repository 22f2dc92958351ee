/* A command's output, built once and then rendered as text or JSON.
 *
 * Each call adds one item. `key` names it in JSON and `label` in text; nullptr omits it from that
 * format. Strings are copied, and sanitised when rendered. NaN is rendered as null in JSON. */
#pragma once

#include "base/json.h"
#include "base/matrix.h"
#include "base/text.h"

typedef struct Result Result;
typedef struct ResultTable ResultTable;

Result *result_create(Pool *pool);

/* Messages, wrapped to the terminal width. JSON lists them under "notes" and "warnings". */
void result_add_note(Result *result, const char *format, ...) PRINTF_LIKE(2, 3);
void result_warn(Result *result, const char *format, ...) PRINTF_LIKE(2, 3);
void result_add_heading(Result *result, const char *format, ...) PRINTF_LIKE(2, 3);

/* Suggests the next command; displayed only in interactive sessions. */
void result_add_hint(Result *result, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds a line for `explain`: a formula for this result, with the study's values substituted. */
void result_explain(Result *result, const char *format, ...) PRINTF_LIKE(2, 3);

/* Labelled values; consecutive ones are aligned. `remark` follows the value in text and may be
 * nullptr. */
void result_add_number(Result *result, const char *key, const char *label, double value,
                       const char *remark);
void result_add_count(Result *result, const char *key, const char *label, size_t value);
void result_add_string(Result *result, const char *key, const char *label, const char *value);

/* JSON-only items. result_add_json steals the reference to `value`. */
void result_add_bool(Result *result, const char *key, bool value);
void result_add_numbers(Result *result, const char *key, const double *values, size_t count);
void result_add_json(Result *result, const char *key, json_t *value);

/* Adds a table, to be filled in row-major order. In JSON it is an array of objects keyed by column.
 * Text shows the first `max_rows` rows (all if 0) and the number omitted. */
ResultTable *result_add_table(Result *result, const char *key, const char *const *columns,
                              size_t column_count, size_t max_rows);
void cell_add_string(ResultTable *table, const char *value);
void cell_add_number(ResultTable *table, double value); /* rounded in text */
void cell_add_exact(ResultTable *table, double value);  /* counts and times: never rounded */

/* Adds `matrix`; in JSON, an array of rows. `row_names` and `column_names` may be nullptr. */
void result_add_matrix(Result *result, const char *key, const char *label, const Matrix *matrix,
                       const char *const *row_names, const char *const *column_names);

/* Adds `lines` without wrapping. */
void result_add_verbatim(Result *result, const char *key, const char *lines);

/* Terminal graphics from gnuplot, which are output without sanitising. */
typedef enum {
    PICTURE_TEXT,  /* character lines, with optional colour escape sequences */
    PICTURE_SIXEL, /* one sixel image */
} PictureKind;

void result_add_picture(Result *result, PictureKind kind, const char *bytes);
