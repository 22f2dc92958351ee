/* Constructors of JSON values. Each returns a new reference; NaN and nullptr become null. */
#pragma once

#include "base/matrix.h"

#include <jansson.h>

/* Returns `json`, or exits if it is null because an allocation failed. */
json_t *require_json(json_t *json);

json_t *number_to_json(double number);
json_t *numbers_to_json(const double *numbers, size_t count);
json_t *text_to_json(const char *text); /* invalid UTF-8 becomes '?' */
json_t *json_encode_count(size_t count);
json_t *json_encode_choice(const char *choices, int choice); /* `choices` has the form "a|b|c" */
json_t *json_encode_texts(const char *const *texts, size_t count);
json_t *json_encode_matrix(const Matrix *matrix); /* a list of rows */

/* Both steal the reference to `value`. */
void json_add_item(json_t *list, json_t *value);
void json_set_field(json_t *object, const char *key, json_t *value);
