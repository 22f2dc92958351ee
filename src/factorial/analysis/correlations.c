#include "factorial/analysis/correlations.h"

#include "stats/semidefinite.h"

#include <gsl/gsl_eigen.h>
#include <math.h>
#include <string.h>

static gsl_matrix_view view_term_block(const LinearModel *model, Matrix *matrix, size_t row,
                                       size_t column)
{
    return gsl_matrix_submatrix(matrix, model->term_offsets[row], model->term_offsets[column],
                                model_get_term_size(model, row),
                                model_get_term_size(model, column));
}

/* Whitens each term's rows of `gram` by its diagonal block, then transposes; two calls whiten both
 * sides. */
static void whiten_terms(const LinearModel *model, const SemidefiniteCholesky *block_factors,
                         Matrix *gram)
{
    for (size_t t = 0; t < model->term_count; t++) {
        const size_t first = model->term_offsets[t], size = model_get_term_size(model, t);
        Matrix rows = matrix_wrap_array(&AT(gram, first, 0), size, gram->size2);
        for (size_t j = 0; j < size; j++)
            if (!block_factors[t].is_independent[j])
                memset(&AT(&rows, j, 0), 0, rows.size2 * sizeof(double));
        cholesky_whiten(block_factors[t].factor, &rows);
    }
    gsl_matrix_transpose(gram);
}

static double compute_spectral_norm(const Matrix *block)
{
    const double square = matrix_compute_inner_product(block, block);
    if (block->size1 == 1 || block->size2 == 1 || square < 1e-18)
        return sqrt(square);
    SCOPED_POOL(pool);
    Matrix *product =
        matrix_new_product(pool, block->size1 < block->size2 ? "NT" : "TN", block, block);
    const size_t size = product->size1;
    gsl_vector_view values = gsl_vector_view_array(NEW(pool, double, size), size);
    gsl_eigen_symm_workspace *work = gsl_eigen_symm_alloc(size);
    if (!work)
        exit_out_of_memory();
    gsl_eigen_symm(product, &values.vector, work);
    gsl_eigen_symm_free(work);
    return sqrt(gsl_vector_max(&values.vector));
}

static Matrix *whiten_information(Pool *pool, const LinearModel *model, const Matrix *information)
{
    Matrix *gram = matrix_copy(pool, information);
    SemidefiniteCholesky *block_factors = NEW(pool, SemidefiniteCholesky, model->term_count);
    for (size_t t = 0; t < model->term_count; t++) {
        const gsl_matrix_view block = view_term_block(model, gram, t, t);
        block_factors[t] = semidefinite_factorize(pool, &block.matrix, GRAM_PIVOT_TOLERANCE);
    }
    whiten_terms(model, block_factors, gram);
    whiten_terms(model, block_factors, gram);
    return gram;
}

static double compute_correlation(const LinearModel *model, Matrix *whitened_gram, size_t a,
                                  size_t b)
{
    const gsl_matrix_view block = view_term_block(model, whitened_gram, a, b);
    return round(compute_spectral_norm(&block.matrix) * 1e9) / 1e9;
}

Matrix *compute_term_correlations(Pool *pool, const LinearModel *model, const Matrix *information)
{
    SCOPED_POOL(scratch);
    Matrix *whitened_gram = whiten_information(scratch, model, information);
    Matrix *correlations = matrix_new_identity(pool, model->term_count);
    for (size_t a = 0; a < model->term_count; a++)
        for (size_t b = 0; b < a; b++)
            AT(correlations, a, b) = AT(correlations, b, a) =
                compute_correlation(model, whitened_gram, a, b);
    return correlations;
}

bool has_partial_aliasing(const LinearModel *model, const Matrix *information)
{
    SCOPED_POOL(pool);
    Matrix *whitened_gram = whiten_information(pool, model, information);
    for (size_t a = 0; a < model->term_count; a++)
        for (size_t b = 0; b < a; b++) {
            const double value = compute_correlation(model, whitened_gram, a, b);
            if (value > 0 && value < 1)
                return true;
        }
    return false;
}
