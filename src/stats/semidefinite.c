#include "stats/semidefinite.h"

#include <gsl/gsl_randist.h>
#include <math.h>

constexpr size_t PANEL_WIDTH = 32;

/* Null vector entries are ratios of small integers; smaller magnitudes are rounding error. */
constexpr double NULL_VECTOR_TOLERANCE = 1e-7;

static void subtract_earlier_panels(Matrix *l, size_t start, size_t width)
{
    if (!start)
        return;
    const size_t row_count = l->size1 - start;
    const gsl_matrix_view left = gsl_matrix_submatrix(l, start, 0, row_count, start);
    const gsl_matrix_view top = gsl_matrix_submatrix(l, start, 0, width, start);
    gsl_matrix_view panel = gsl_matrix_submatrix(l, start, start, row_count, width);
    matrix_multiply("NT", -1, &left.matrix, &top.matrix, 1, &panel.matrix);
}

/* Completes column `j` of the panel at `start`. Zeroes it and returns false if its pivot is <=
 * `min_pivot`. */
static bool finish_column(Matrix *l, size_t start, size_t j, double min_pivot)
{
    const size_t p = l->size1;
    if (j > start)
        cblas_dgemv(CblasRowMajor, CblasNoTrans, (int)(p - j), (int)(j - start), -1,
                    &AT(l, j, start), (int)l->tda, &AT(l, j, start), 1, 1, &AT(l, j, j),
                    (int)l->tda);
    const bool is_independent = AT(l, j, j) > min_pivot;
    const double scale = is_independent ? 1 / sqrt(AT(l, j, j)) : 0;
    for (size_t i = j; i < p; i++)
        AT(l, i, j) *= scale;
    return is_independent;
}

/* Row j of L expresses dropped column j in the whitened columns before it. */
static Matrix *extract_null_vectors(Pool *pool, Matrix *l, const bool *is_independent, size_t rank)
{
    const size_t p = l->size1;
    Matrix *null_space = matrix_new(pool, p - rank, p);
    for (size_t j = 0, row = 0; j < p; j++) {
        for (size_t i = j + 1; i < p; i++)
            AT(l, j, i) = 0;
        if (is_independent[j])
            continue;
        for (size_t i = 0; i < j; i++) {
            AT(null_space, row, i) = -AT(l, j, i);
            AT(l, j, i) = 0;
        }
        AT(null_space, row, j) = AT(l, j, j) = 1;
        row++;
    }
    if (rank < p)
        gsl_blas_dtrsm(CblasRight, CblasLower, CblasNoTrans, CblasNonUnit, 1, l, null_space);
    for (size_t i = 0; i < null_space->size1 * p; i++)
        if (fabs(null_space->data[i]) < NULL_VECTOR_TOLERANCE)
            null_space->data[i] = 0;
    return null_space;
}

SemidefiniteCholesky semidefinite_factorize(Pool *pool, const Matrix *precision, double tolerance)
{
    const size_t p = precision->size1;
    Matrix *l = matrix_copy(pool, precision);
    bool *is_independent = NEW(pool, bool, p);
    size_t rank = 0;
    for (size_t start = 0; start < p; start += PANEL_WIDTH) {
        const size_t width = p - start < PANEL_WIDTH ? p - start : PANEL_WIDTH;
        subtract_earlier_panels(l, start, width);
        for (size_t j = start; j < start + width; j++) {
            is_independent[j] =
                finish_column(l, start, j, tolerance * fmax(AT(precision, j, j), 1));
            rank += is_independent[j];
        }
    }
    return (SemidefiniteCholesky){l, is_independent, rank,
                                  extract_null_vectors(pool, l, is_independent, rank)};
}

double *semidefinite_whiten(Pool *pool, const SemidefiniteCholesky *cholesky, const double *b)
{
    const Matrix *l = cholesky->factor;
    double *z = NEW(pool, double, l->size1);
    for (size_t j = 0; j < l->size1; j++)
        z[j] = cholesky->is_independent[j] ? b[j] : 0;
    cblas_dtrsv(CblasRowMajor, CblasLower, CblasNoTrans, CblasNonUnit, (int)l->size1, l->data,
                (int)l->tda, z, 1);
    return z;
}

double *semidefinite_solve(Pool *pool, const SemidefiniteCholesky *cholesky, const double *b)
{
    const Matrix *l = cholesky->factor;
    double *x = semidefinite_whiten(pool, cholesky, b);
    cblas_dtrsv(CblasRowMajor, CblasLower, CblasTrans, CblasNonUnit, (int)l->size1, l->data,
                (int)l->tda, x, 1);
    return x;
}

Matrix *semidefinite_invert(Pool *pool, const SemidefiniteCholesky *cholesky)
{
    Matrix *inverse = cholesky_invert(pool, cholesky->factor);
    for (size_t j = 0; j < inverse->size1; j++)
        if (!cholesky->is_independent[j])
            AT(inverse, j, j) = 0;
    return inverse;
}

bool semidefinite_is_estimable(const SemidefiniteCholesky *cholesky, size_t first,
                               const double *weights, size_t count)
{
    for (size_t v = 0; v < cholesky->null_space->size1; v++)
        if (fabs(cblas_ddot((int)count, &AT(cholesky->null_space, v, first), 1, weights, 1)) >
            NULL_VECTOR_TOLERANCE)
            return false;
    return true;
}

Matrix *semidefinite_draw_normal(Pool *pool, const SemidefiniteCholesky *cholesky,
                                 const gsl_rng *rng, size_t count)
{
    Matrix *draws = matrix_new(pool, count, cholesky->factor->size1);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < draws->size2; j++)
            AT(draws, i, j) = cholesky->is_independent[j] ? gsl_ran_gaussian_ziggurat(rng, 1) : 0;
    gsl_blas_dtrsm(CblasRight, CblasLower, CblasNoTrans, CblasNonUnit, 1, cholesky->factor, draws);
    return draws;
}
