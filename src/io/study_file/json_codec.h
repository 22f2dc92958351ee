/* JSON encoding and validating decoding of study-file values. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "study/study.h"

#include <stdint.h>

/* Each returns a new reference. NaN and nullptr become null. Numbers are written exactly. */
json_t *json_encode_hex(uint64_t bits); /* as hexadecimal text */
json_t *json_encode_provenance(Provenance provenance, ProvenanceNames names);
json_t *json_encode_settings(const Setting *table, const void *settings);

/* Encodes `numbers` as one space-separated string, which takes far less memory to parse than an
 * array. Used for fields that grow with the data. */
json_t *json_encode_packed(const double *numbers, size_t count);

/* Pretty-prints `json`. Jansson's own writer gives 0.1 as 0.10000000000000001, and every item
 * of a list a line of its own. */
void json_pretty_print(StringBuffer *text, const json_t *json);

/* `error` keeps the first error and its path. Later calls return 0, "", an empty list or nullptr,
 * so json_is_ok is needed only before decoded values are combined. */
typedef struct {
    Pool *pool; /* owns all decoded values */
    Error *error;
    size_t format; /* of the study file */
    bool failed;
} JsonDecoder;

/* A JSON value and its key path. */
typedef struct {
    JsonDecoder *decoder;
    const json_t *json;
    const char *keys[4];
    size_t depth, item; /* item: 1-based index in the innermost array, else 0 */
} JsonCursor;

static inline bool json_is_ok(JsonCursor value)
{
    return !value.decoder->failed;
}

/* Records an error at `value`, unless one is already recorded. Returns false. */
bool json_set_error(JsonCursor value, const char *format, ...) PRINTF_LIKE(2, 3);

/* True if no error is recorded and `bytes` more can be allocated. */
bool json_check_memory(JsonCursor value, size_t bytes);

/* a key that is absent reads as null */
JsonCursor json_get_field(JsonCursor object, const char *key);
JsonCursor json_get_item(JsonCursor list, size_t index);
bool json_is_absent(JsonCursor value);

size_t json_get_length(JsonCursor list, size_t max_count);
double json_decode_number(JsonCursor value);        /* the number must be finite */
double json_decode_number_or_nan(JsonCursor value); /* JSON null gives NaN */
size_t json_decode_count(JsonCursor value, size_t max_count);
bool json_decode_bool(JsonCursor value);
const char *json_decode_text(JsonCursor value);
const char *json_decode_text_or_null(JsonCursor value);
const char *json_borrow_text(JsonCursor value); /* valid only for the lifetime of the JSON value */
int json_decode_choice(JsonCursor value, const char *choices); /* `choices` has the form "a|b|c" */
uint64_t json_decode_hex(JsonCursor value);

/* Decode at most `max_count` items; numbers must be finite. */
double *json_decode_numbers(JsonCursor list, size_t max_count, size_t *count);
double *json_decode_packed(JsonCursor text, size_t max_count, size_t *count);
const char **json_decode_texts(JsonCursor list, size_t max_count, size_t *count);

/* json_decode_packed in two steps, into the caller's array. */
size_t json_count_packed(JsonCursor text);
void json_unpack_numbers(JsonCursor text, double *numbers, size_t count);

/* Returns nullptr unless `rows` is a row_count x column_count matrix. */
Matrix *json_decode_matrix(JsonCursor rows, size_t row_count, size_t column_count);

/* If the value is null, as in format 1, all but `default_kind` is unknown. */
Provenance json_decode_provenance(JsonCursor text, ProvenanceNames names, DesignKind default_kind);

/* Settings absent from `object` take their default values. */
void json_decode_settings(JsonCursor object, const Setting *table, void *settings);

/* The two models' sections. A decoded `study` is consistent unless the decoder has failed. */
json_t *gp_encode_study(const GpStudy *study);
json_t *factorial_encode_study(const FactorialStudy *study);
void gp_decode_study(JsonCursor object, GpStudy *study);
void factorial_decode_study(JsonCursor object, FactorialStudy *study);

/* The arms and covariates within the GP section. Every subject of `data` must have a full row. */
json_t *gp_encode_arms(const GpArms *arms);
GpArms gp_decode_arms(JsonCursor object, const GpData *data);

/* Records an error if one of `texts`, decoded from `list`, is empty or repeated. */
void json_check_unique_texts(JsonCursor list, const char *const *texts, size_t count);
