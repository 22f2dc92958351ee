/* Inline Cholesky routines for small matrices, where BLAS call overhead dominates. Matrices are n x
 * n, contiguous and row-major. */
#pragma once

#include <math.h>
#include <stddef.h>

/* Overwrites the lower triangle of `a` with its Cholesky factor. Returns false if `a` is not
 * positive definite. */
static inline bool small_factorize_cholesky(double *a, size_t n)
{
    for (size_t j = 0; j < n; j++) {
        double pivot = a[j * n + j];
        for (size_t l = 0; l < j; l++)
            pivot -= a[j * n + l] * a[j * n + l];
        if (!(pivot > 0))
            return false;
        a[j * n + j] = sqrt(pivot);
        const double scale = 1 / a[j * n + j];
        for (size_t i = j + 1; i < n; i++) {
            double sum = a[i * n + j];
            for (size_t l = 0; l < j; l++)
                sum -= a[i * n + l] * a[j * n + l];
            a[i * n + j] = sum * scale;
        }
    }
    return true;
}

/* b = L^-1 b, for b of n rows and `columns` columns. */
static inline void small_whiten_columns(const double *factor, size_t n, double *b, size_t columns)
{
    for (size_t i = 0; i < n; i++) {
        double *row = b + i * columns;
        for (size_t l = 0; l < i; l++) {
            const double weight = factor[i * n + l], *previous_row = b + l * columns;
#pragma omp simd
            for (size_t j = 0; j < columns; j++)
                row[j] -= weight * previous_row[j];
        }
        const double scale = 1 / factor[i * n + i];
        for (size_t j = 0; j < columns; j++)
            row[j] *= scale;
    }
}

/* a = L^-1 a L^-T, for symmetric a. */
static inline void small_whiten_symmetric(const double *factor, size_t n, double *a)
{
    small_whiten_columns(factor, n, a, n);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < i; j++) {
            const double swapped = a[i * n + j];
            a[i * n + j] = a[j * n + i];
            a[j * n + i] = swapped;
        }
    small_whiten_columns(factor, n, a, n);
}

/* Writes the full matrix (L L')^-1 to `inverse`, and overwrites `factor` L with L^-1. */
static inline void small_invert_cholesky(double *factor, size_t n, double *inverse)
{
    for (size_t i = 0; i < n; i++) {
        const double scale = 1 / factor[i * n + i];
        for (size_t j = 0; j < i; j++) {
            double sum = 0;
            for (size_t l = j; l < i; l++)
                sum += factor[i * n + l] * factor[l * n + j];
            factor[i * n + j] = -sum * scale;
        }
        factor[i * n + i] = scale;
    }
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++) {
            double sum = 0;
            for (size_t l = i; l < n; l++)
                sum += factor[l * n + i] * factor[l * n + j];
            inverse[i * n + j] = inverse[j * n + i] = sum;
        }
}
