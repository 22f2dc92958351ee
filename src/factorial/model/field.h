/* Finite field arithmetic on factor levels, and the additive characters. */
#pragma once

#include "factorial/model/linear_model.h"

#include <complex.h>

/* GF(q) for a prime power q: the base-`prime` digits of a level are polynomial coefficients. For q
 * = 6, 10, 12, 14 and 15 it is the ring of integers mod q, and `prime` is 0. */
typedef struct {
    uint8_t size, prime;
    uint8_t sum[MAX_LEVELS][MAX_LEVELS], product[MAX_LEVELS][MAX_LEVELS];
    uint8_t negative[MAX_LEVELS];
    uint8_t inverse[MAX_LEVELS]; /* 0 for non-invertible elements */
    uint8_t trace[MAX_LEVELS];   /* x + x^p + x^(p^2) ..., which lies in GF(p) */
} FiniteField;

/* Returns the static table for `size` in 2 .. MAX_LEVELS. */
const FiniteField *field_get(size_t size) NEVER_NULL;

/* chi_a(x) = exp(2 pi i trace(a x) / p), which is exp(2 pi i a x / q) unless q is 4, 8, 9 or 16. */
double complex field_evaluate_character(const FiniteField *field, uint8_t a, uint8_t x);

/* Returns p if `number` is a power of the prime p, otherwise 0. */
size_t find_prime_base(size_t number);

/* Writes the size - 1 powers of a primitive element of GF(size) to `powers`; `size` is any prime
 * power. */
void field_list_primitive_powers(size_t size, uint16_t *powers);

/* Returns a + sign b in GF(q), digitwise in base `prime`; `sign` is 1 or -1. */
size_t field_add(size_t prime, size_t a, int sign, size_t b);
