/* The defining relation of a generator matrix, and its alias sets. A word is a frequency a with Ha
 * = 0. Scalar multiples count once, and are normalised so that the first nonzero entry is 1. */
#pragma once

#include "factorial/regular/generator.h"

typedef struct {
    size_t count;
    const uint8_t *entries; /* count x factor_count, row-major */
} Frequencies;

/* Scales `entries` so that the first nonzero entry of each level count is 1. Returns true if they
 * were already normalised. */
bool frequency_normalize(const uint8_t *levels, size_t count, uint8_t *entries);

typedef struct {
    size_t resolution;    /* length of the shortest word; 0 for a full factorial */
    const double *counts; /* of words by length, 0 .. factor_count; exact below 2^53 */
    double total;
} WordLengthPattern;

WordLengthPattern generator_count_words(Pool *pool, const Generator *generator);

/* Returns a basis of the defining relation: one word per added factor, as in E = ABC. */
Frequencies generator_list_basic_words(Pool *pool, const Generator *generator);

/* Returns the defining relation, shortest words first; empty if it has more than `max_count`
 * words. */
Frequencies generator_list_words(Pool *pool, const Generator *generator, size_t max_count);

/* Mutually aliased effects: those in the model first, then the others by order. */
typedef struct {
    Frequencies members;  /* at least two; a row of zeros is the general mean */
    size_t model_count;   /* members that belong to model terms; at least one */
    size_t omitted_count; /* members beyond `max_count` */
} AliasSet;

/* Lists the alias sets of the model's effects, including all interactions of up to `order` (at most
 * 3) factors. Sets are in term order, each truncated to `max_count` members. */
size_t generator_list_alias_sets(Pool *pool, const Generator *generator, const LinearModel *model,
                                 size_t order, size_t max_count, const AliasSet **sets);
