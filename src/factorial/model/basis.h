/* The coding of a factor: sum-to-zero contrasts, with the last level omitted. This module has its
 * table, and the kernels that exploit its sparsity. */
#pragma once

#include <stddef.h>
#include <string.h>

constexpr int MAX_LEVELS = 16;
constexpr int FLOAT_LANES = 8; /* candidate arrays are padded to a multiple of this */

/* For helpers of a VECTORISED function, which must be compiled into each of its clones. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef struct {
    double contrasts[MAX_LEVELS][MAX_LEVELS - 1]; /* by level and column of X */
    /* The mean over levels of the product of two columns, and the inverse of that matrix. */
    double moments[MAX_LEVELS - 1][MAX_LEVELS - 1], inverse_moments[MAX_LEVELS - 1][MAX_LEVELS - 1];
} FactorBasis;

[[gnu::returns_nonnull]] const FactorBasis *basis_get(size_t level_count);

/* The table's entry, also for blocks, which may be more than MAX_LEVELS. */
static inline int basis_compute_contrast(size_t level_count, size_t level, size_t column)
{
    return (level == column) - (level + 1 == level_count);
}

/* The product of the contrasts of two-level factors, from the exclusive or of their levels. */
static inline int basis_multiply_two_level_contrasts(int parity)
{
    return 1 - 2 * parity;
}

/* From a run's `contrast` in column k, returns 1 if its level is k, else 0. */
ALWAYS_INLINE float basis_indicate_level(float contrast)
{
    return 0.5F * contrast * (contrast + 1);
}

/* Converts one axis of `values` from effects to a value per level, in O(levels) per line. On entry,
 * slot l < levels - 1 holds the effect of level l, and the last slot the term common to all. */
void basis_expand_effects(double *values, size_t count, size_t levels, size_t stride);

/* The same in single precision, for a `stride` that is a multiple of FLOAT_LANES. */
ALWAYS_INLINE void basis_expand_float_effects(float *values, size_t count, size_t levels,
                                              size_t stride)
{
    if (levels == 2) {
        for (float *low = values; low < values + count; low += 2 * stride)
#pragma omp simd
            for (size_t i = 0; i < stride; i++) {
                const float effect = low[i], common = low[stride + i];
                low[i] = common + effect;
                low[stride + i] = common - effect;
            }
        return;
    }
    for (float *line = values; line < values + count; line += levels * stride)
        for (float *lanes = line; lanes < line + stride; lanes += FLOAT_LANES) {
            float common[FLOAT_LANES], last_level[FLOAT_LANES],
                *last = lanes + (levels - 1) * stride;
            memcpy(common, last, sizeof common);
            memcpy(last_level, last, sizeof last_level);
            for (float *effect = lanes; effect < last; effect += stride)
#pragma omp simd
                for (size_t i = 0; i < FLOAT_LANES; i++) {
                    last_level[i] -= effect[i];
                    effect[i] += common[i];
                }
            memcpy(last, last_level, sizeof last_level);
        }
}
