/* Sentences about counts of observations, for both models. `unit` is a singular noun. */
#pragma once

#include "context/result.h"

/* Adds the note "`prefix` 3 `unit`s`suffix`.", unless `count` is 0. */
void report_count(Result *result, const char *prefix, size_t count, const char *unit,
                  const char *suffix);

/* Adds JSON "corrected" and "excluded" and, unless `unit` is nullptr or both are 0, a note. */
void report_correction_counts(Result *result, size_t corrected_count, size_t excluded_count,
                              const char *unit);
