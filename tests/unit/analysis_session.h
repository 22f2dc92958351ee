/* Factorial session fixture and JSON accessors. Each function fails the test on error. */
#pragma once

#include "support/test_session.h"

Session *create_factorial_session(uint64_t seed);

/* Registers `json` for release when `pool` is freed, and returns it. */
const json_t *defer_json_release(json_t *json);

const json_t *get_json_field(const json_t *object, const char *key);
double get_json_array_number(const json_t *array, size_t index);
