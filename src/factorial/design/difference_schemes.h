/* Difference schemes: square matrices over GF(q) in which the difference of any two columns takes
 * every value equally often. For q = 2 they are Hadamard matrices, with 1 encoding -1. */
#pragma once

#include "base/pool.h"

#include <stdint.h>

constexpr int MAX_SCHEME_ORDER = 512;

/* True if `order` is supported: 1; p^m and 2 p^m for q dividing p^m; 12 for q = 3 and 4; and for q
 * = 2 the orders of Paley's two constructions times any power of 2. */
bool scheme_is_available(size_t levels, size_t order);

/* Returns the `order` x `order` scheme, row-major, with a zero first column. */
const uint8_t *scheme_new(Pool *pool, size_t levels, size_t order);

/* A conference matrix has a zero diagonal, other entries 1 or -1, and orthogonal columns. The
 * supported orders, up to MAX_SCHEME_ORDER, are Paley's and twice those of his that 4 divides. */
bool conference_matrix_is_available(size_t order);
const int8_t *conference_matrix_new(Pool *pool, size_t order);
