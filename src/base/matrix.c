#include "base/matrix.h"

#include "base/small_cholesky.h"

#include <gsl/gsl_linalg.h>
#include <math.h>
#include <string.h>

Matrix *matrix_new(Pool *pool, size_t rows, size_t columns)
{
    const size_t data_size = size_multiply(size_multiply(rows, columns), sizeof(double));
    Matrix *matrix = pool_alloc(pool, 1, size_add(sizeof *matrix, data_size));
    *matrix = matrix_wrap_array((double *)(matrix + 1), rows, columns);
    return matrix;
}

Matrix *matrix_copy(Pool *pool, const Matrix *matrix)
{
    Matrix *copy = matrix_new(pool, matrix->size1, matrix->size2);
    gsl_matrix_memcpy(copy, matrix);
    return copy;
}

Matrix *matrix_new_identity(Pool *pool, size_t size)
{
    Matrix *identity = matrix_new(pool, size, size);
    gsl_matrix_add_diagonal(identity, 1);
    return identity;
}

Matrix *matrix_select(Pool *pool, const Matrix *matrix, const size_t *rows, size_t row_count,
                      const size_t *columns, size_t column_count)
{
    Matrix *submatrix = matrix_new(pool, row_count, column_count);
    for (size_t i = 0; i < row_count; i++)
        for (size_t j = 0; j < column_count; j++)
            AT(submatrix, i, j) = AT(matrix, rows ? rows[i] : i, columns ? columns[j] : j);
    return submatrix;
}

static CBLAS_TRANSPOSE_t parse_transpose_flag(char letter)
{
    return letter == 'T' ? CblasTrans : CblasNoTrans;
}

void matrix_multiply(const char *transpose_flags, double alpha, const Matrix *a, const Matrix *b,
                     double beta, Matrix *c)
{
    if (c->size1 && c->size2)
        gsl_blas_dgemm(parse_transpose_flag(transpose_flags[0]),
                       parse_transpose_flag(transpose_flags[1]), alpha, a, b, beta, c);
}

Matrix *matrix_new_product(Pool *pool, const char *transpose_flags, const Matrix *a,
                           const Matrix *b)
{
    Matrix *product = matrix_new(pool, transpose_flags[0] == 'T' ? a->size2 : a->size1,
                                 transpose_flags[1] == 'T' ? b->size1 : b->size2);
    matrix_multiply(transpose_flags, 1, a, b, 0, product);
    return product;
}

void matrix_add(Matrix *a, double scale, const Matrix *b)
{
    for (size_t i = 0; i < a->size1; i++)
        cblas_daxpy((int)a->size2, scale, &AT(b, i, 0), 1, &AT(a, i, 0), 1);
}

double matrix_compute_inner_product(const Matrix *a, const Matrix *b)
{
    double sum = 0;
    for (size_t i = 0; i < a->size1; i++)
        sum += cblas_ddot((int)a->size2, &AT(a, i, 0), 1, &AT(b, i, 0), 1);
    return sum;
}

bool cholesky_factorize(Matrix *matrix)
{
    const size_t size = matrix->size1;
    if (size && gsl_linalg_cholesky_decomp1(matrix) != GSL_SUCCESS)
        return false;
    for (size_t i = 0; i < size; i++) {
        if (!isfinite(AT(matrix, i, i))) /* GSL reports success on NaN */
            return false;
        memset(&AT(matrix, i, i) + 1, 0, (size - i - 1) * sizeof(double));
    }
    return true;
}

double cholesky_get_log_det(const Matrix *factor)
{
    double sum = 0;
    for (size_t i = 0; i < factor->size1; i++)
        sum += 2 * log(AT(factor, i, i));
    return sum;
}

static void solve_triangular(const Matrix *factor, CBLAS_TRANSPOSE_t transpose, Matrix *b)
{
    if (b->size1 && b->size2)
        gsl_blas_dtrsm(CblasLeft, CblasLower, transpose, CblasNonUnit, 1, factor, b);
}

void cholesky_whiten(const Matrix *factor, Matrix *b)
{
    solve_triangular(factor, CblasNoTrans, b);
}

void cholesky_solve(const Matrix *factor, Matrix *b)
{
    solve_triangular(factor, CblasNoTrans, b);
    solve_triangular(factor, CblasTrans, b);
}

Matrix *cholesky_invert(Pool *pool, const Matrix *factor)
{
    Matrix *inverse = matrix_copy(pool, factor);
    if (inverse->size1)
        gsl_linalg_cholesky_invert(inverse);
    return inverse;
}

constexpr int MAX_SMALL_INVERSE_SIZE = 32;
constexpr int MAX_SMALL_PRODUCT_SIZE = 6;

double block_invert(double *block, size_t n, double *inverse)
{
    Matrix factor = matrix_wrap_array(block, n, n);
    if (!(n <= MAX_SMALL_INVERSE_SIZE ? small_factorize_cholesky(block, n)
                                      : cholesky_factorize(&factor)))
        return NAN;
    const double log_det = cholesky_get_log_det(&factor);
    if (n <= MAX_SMALL_INVERSE_SIZE) {
        small_invert_cholesky(block, n, inverse);
    } else {
        Matrix solved = matrix_wrap_array(inverse, n, n);
        gsl_matrix_set_identity(&solved);
        cholesky_solve(&factor, &solved);
    }
    return log_det;
}

void block_multiply(const double *a, const double *b, size_t n, double *product)
{
    if (n > MAX_SMALL_PRODUCT_SIZE) {
        const int size = (int)n;
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, size, size, size, 1, a, size, b,
                    size, 0, product, size);
        return;
    }
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++) {
            double sum = 0;
            for (size_t l = 0; l < n; l++)
                sum += a[i * n + l] * b[l * n + j];
            product[i * n + j] = sum;
        }
}
