/* The vector space GF(q)^k of a generator's columns, and word counts over it. A vector is encoded
 * as an integer whose base-q digits are its coordinates. */
#pragma once

#include "factorial/model/field.h"

typedef uint16_t FieldVector;

typedef struct {
    const FiniteField *field;
    size_t dimension, size;
    const FieldVector *multiples; /* c v is at v * q + c */
    size_t point_count;
    const FieldVector *points; /* projective points, ascending: the highest nonzero digit is 1 */
    /* for odd q, vector halves are added by lookup in `sums`, half_size x half_size */
    uint32_t half_size;
    const FieldVector *sums;
} VectorSpace;

VectorSpace space_new(Pool *pool, size_t levels, size_t rows);

static inline FieldVector space_add(const VectorSpace *space, FieldVector a, FieldVector b)
{
    if (!space->sums)
        return a ^ b;
    const uint32_t half = space->half_size;
    return (FieldVector)(space->sums[a / half * half + b / half] * half +
                         space->sums[a % half * half + b % half]);
}

static inline FieldVector space_scale(const VectorSpace *space, size_t scalar, FieldVector v)
{
    return space->multiples[v * (size_t)space->field->size + scalar];
}

/* Returns the element of `points` that is a multiple of `v`; 0 for 0. */
FieldVector space_normalize_vector(const VectorSpace *space, FieldVector v);

/* Counts of frequencies by image and weight, over the columns added so far. */
typedef struct {
    const VectorSpace *space;
    size_t length_count; /* weights 0 .. length_count - 1 are counted */
    double *counts;
} WordTable;

WordTable word_table_new(Pool *pool, const VectorSpace *space, size_t lengths);

/* `column` must be a projective point. Removal requires exact counts: see
 * word_table_count_exact_lengths. */
void word_table_add(WordTable *table, FieldVector column);
void word_table_remove(WordTable *table, FieldVector column);

/* Returns the number of word lengths, at most `column_count`, whose counts stay below 2^53. */
size_t word_table_count_exact_lengths(size_t levels, size_t column_count);

/* Returns the word length pattern (counts for lengths 1 .. length_count) that `column` would
 * add. */
static inline const double *word_table_get_added_words(const WordTable *table, FieldVector column)
{
    return table->counts + column * table->length_count;
}

/* Writes to `pattern` the counts of the words that contain `column`, which must be in `table`. */
void word_table_count_column_words(const WordTable *table, FieldVector column, double *pattern);

/* Negative if `a` has less aberration: fewer words at the first length where they differ. */
static inline int compare_patterns(const double *a, const double *b, size_t lengths)
{
    for (size_t i = 0; i < lengths; i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

static inline void pattern_add(double *pattern, double sign, const double *other, size_t lengths)
{
    for (size_t i = 0; i < lengths; i++)
        pattern[i] += sign * other[i];
}
