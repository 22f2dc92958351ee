/* Pool-owned GSL matrices, and wrappers for common BLAS and Cholesky operations. */
#pragma once

#include "base/pool.h"

#include <gsl/gsl_blas.h>
#include <gsl/gsl_matrix.h>

typedef gsl_matrix Matrix;

#define AT(matrix, row, column) ((matrix)->data[(row) * (matrix)->tda + (column)])

/* Returns a matrix view of row-major `data`. Unlike a GSL view, it may be empty. */
static inline Matrix matrix_wrap_array(double *data, size_t rows, size_t columns)
{
    return (Matrix){.size1 = rows, .size2 = columns, .tda = columns ? columns : 1, .data = data};
}

Matrix *matrix_new(Pool *pool, size_t rows, size_t columns) NEVER_NULL; /* zero-initialised */
Matrix *matrix_copy(Pool *pool, const Matrix *matrix) NEVER_NULL;
Matrix *matrix_new_identity(Pool *pool, size_t size) NEVER_NULL;

/* Copies the submatrix at indices `rows` and `columns`; a null array selects the leading
 * indices. */
Matrix *matrix_select(Pool *pool, const Matrix *matrix, const size_t *rows, size_t row_count,
                      const size_t *columns, size_t column_count) NEVER_NULL;

/* c = alpha op(a) op(b) + beta c. `transpose_flags` is "NN", "NT", "TN" or "TT"; T transposes. */
void matrix_multiply(const char *transpose_flags, double alpha, const Matrix *a, const Matrix *b,
                     double beta, Matrix *c);
Matrix *matrix_new_product(Pool *pool, const char *transpose_flags, const Matrix *a,
                           const Matrix *b) NEVER_NULL;

/* a += scale b */
void matrix_add(Matrix *a, double scale, const Matrix *b);

/* Frobenius inner product of `a` and `b`: trace(a b) if either is symmetric. */
double matrix_compute_inner_product(const Matrix *a, const Matrix *b);

/* Overwrites symmetric `matrix` with its Cholesky factor L, zero above the diagonal. Returns false
 * if it is not positive definite or not finite. */
bool cholesky_factorize(Matrix *matrix);

/* For a Cholesky `factor` L, respectively: log det(L L'); b = L^-1 b; b = (L L')^-1 b; (L
 * L')^-1. */
double cholesky_get_log_det(const Matrix *factor);
void cholesky_whiten(const Matrix *factor, Matrix *b);
void cholesky_solve(const Matrix *factor, Matrix *b);
Matrix *cholesky_invert(Pool *pool, const Matrix *factor) NEVER_NULL;

/* Operations on contiguous n x n blocks; small n uses plain loops, which are faster than BLAS. */

/* Writes the inverse of symmetric `block` to `inverse`, overwriting `block`. Returns log
 * det(block), or NaN if it is not positive definite. */
double block_invert(double *block, size_t n, double *inverse);
void block_multiply(const double *a, const double *b, size_t n, double *product);
