/* Lagrangian dual bound. In coordinates where the weights are I and the prior is diag(pi), give the
 * information along axis j the multiplier t_j. The Lagrangian is convex in the chosen directions,
 * so the best N are axes, and a multiplier on the rank makes the choice separable. Any multipliers
 * give a valid bound; these are optimal for the uniform design. */
#include "factorial/design/bound.h"

#include <gsl/gsl_eigen.h>
#include <math.h>

constexpr double MAX_EIGEN_WORK = 250.0 * 250 * 250;

typedef struct {
    size_t count;
    bool determinant;
    double rank;
    Matrix *eigenvectors;        /* one per row */
    double *eigenvalues;         /* pi */
    double *uniform_information; /* per axis, under the uniform design */
    double *multipliers;         /* t, from the last set_multipliers */
} PriorEigenbasis;

/* Returns the end of the diagonal block that starts at `first` in both `a` and `b`. */
static size_t find_block_end(const Matrix *a, const Matrix *b, size_t first)
{
    size_t end = first + 1;
    for (size_t i = first; i < end; i++)
        for (size_t j = end; j < a->size2; j++)
            if (AT(a, i, j) != 0 || AT(b, i, j) != 0)
                end = j + 1;
    return end;
}

static Matrix *copy_block(Pool *pool, const Matrix *matrix, size_t first, size_t size)
{
    const Matrix block = gsl_matrix_const_submatrix(matrix, first, first, size, size).matrix;
    return matrix_copy(pool, &block);
}

/* Eigendecomposes one block, adding a rounding margin to the eigenvalues. Returns log det of the
 * block of `metric`. */
static double decompose_block(PriorEigenbasis *basis, const Matrix *prior, const Matrix *metric,
                              const Matrix *moments, size_t first, size_t size)
{
    SCOPED_POOL(pool);
    Matrix *factor = copy_block(pool, metric, first, size), *vectors = matrix_new(pool, size, size);
    gsl_vector values = gsl_vector_view_array(basis->eigenvalues + first, size).vector;
    gsl_eigen_gensymmv_workspace *workspace = gsl_eigen_gensymmv_alloc(size);
    if (!workspace)
        exit_out_of_memory();
    gsl_eigen_gensymmv(copy_block(pool, prior, first, size), factor, &values, vectors, workspace);
    gsl_eigen_gensymmv_free(workspace);
    const double margin = 1e-13 * gsl_vector_max(&values);
    const Matrix *norms =
        matrix_new_product(pool, "NN", copy_block(pool, metric, first, size), vectors);
    const Matrix *moment_products =
        matrix_new_product(pool, "NN", copy_block(pool, moments, first, size), vectors);
    for (size_t j = 0; j < size; j++) {
        const int n = (int)size;
        const double norm = cblas_ddot(n, &AT(vectors, 0, j), n, &AT(norms, 0, j), n);
        cblas_daxpy(n, 1 / sqrt(norm), &AT(vectors, 0, j), n,
                    &AT(basis->eigenvectors, first + j, first), 1);
        basis->uniform_information[first + j] =
            cblas_ddot(n, &AT(vectors, 0, j), n, &AT(moment_products, 0, j), n) / norm;
        basis->eigenvalues[first + j] = fmax(basis->eigenvalues[first + j], 0) + margin;
    }
    factor = copy_block(pool, metric, first, size);
    cholesky_factorize(factor);
    return cholesky_get_log_det(factor);
}

/* Sets the multipliers for a rank multiplier that increases with `level`; returns the bound's
 * constant. An axis that the uniform design would not select gets the smallest multiplier at which
 * no design would. */
static double set_multipliers(PriorEigenbasis *basis, double level)
{
    const double x = exp(level),
                 rank_multiplier = basis->determinant ? log1p(x) - x / (1 + x) : x * x;
    double constant = basis->rank * rank_multiplier;
    for (size_t j = 0; j < basis->count; j++) {
        const double prior = basis->eigenvalues[j], total = prior + basis->uniform_information[j];
        double t;
        if (basis->determinant) {
            t = 1 / fmax(total, prior * (1 + x));
            constant += fmax(t * prior - log(t) - 1 - rank_multiplier, log(prior));
        } else {
            const double root = prior > 0 ? fmax(1 - x * sqrt(prior), 0) / prior : INFINITY;
            t = pow(fmin(1 / total, root), 2);
            constant += fmax(t * prior - 2 * sqrt(t) - rank_multiplier, -1 / prior);
        }
        basis->multipliers[j] = t;
    }
    return constant;
}

static double compute_uniform_bound(PriorEigenbasis *basis, double level)
{
    const double constant = set_multipliers(basis, level);
    return constant +
           cblas_ddot((int)basis->count, basis->multipliers, 1, basis->uniform_information, 1);
}

/* Returns the level that minimises the bound, by grid refinement; the bound is convex in the rank
 * multiplier. */
static double minimize_bound(PriorEigenbasis *basis)
{
    double centre = 0, min_bound = INFINITY;
    for (int pass = 0; pass < 7; pass++) {
        const double scan_centre = centre, step = 2 * pow(10, -pass);
        for (int i = -12; i <= 12; i++) {
            const double bound = compute_uniform_bound(basis, scan_centre + i * step);
            if (bound < min_bound) {
                min_bound = bound;
                centre = scan_centre + i * step;
            }
        }
    }
    return centre;
}

RankDual compute_rank_dual(Pool *pool, const ScaledProblem *scaled, const Matrix *prior,
                           const Matrix *weights)
{
    const size_t p = prior->size1;
    Matrix *moments = model_compute_moments(pool, scaled->model);
    const Matrix *metric = weights ? weights : moments;
    PriorEigenbasis basis = {
        .count = p,
        .determinant = !weights,
        .rank = (double)(scaled->run_count - scaled->block_count + 1),
        .eigenvectors = matrix_new(pool, p, p),
        .eigenvalues = NEW(pool, double, p),
        .uniform_information = NEW(pool, double, p),
        .multipliers = NEW(pool, double, p),
    };
    double log_metric = 0, work = 0;
    for (size_t first = 0, end; first < p; first = end) {
        end = find_block_end(prior, metric, first);
        work += pow((double)(end - first), 3);
        if (work > MAX_EIGEN_WORK)
            return (RankDual){};
        log_metric += decompose_block(&basis, prior, metric, moments, first, end - first);
    }
    cblas_dscal((int)p, (double)scaled->run_count, basis.uniform_information, 1);
    const double constant =
        set_multipliers(&basis, minimize_bound(&basis)) + (weights ? 0 : log_metric);

    Matrix *form = matrix_new(pool, p, p);
    for (size_t j = 0; j < p; j++)
        for (size_t i = 0; i < p; i++)
            if (AT(basis.eigenvectors, j, i) != 0)
                cblas_daxpy((int)p, basis.multipliers[j] * AT(basis.eigenvectors, j, i),
                            &AT(basis.eigenvectors, j, 0), 1, &AT(form, i, 0), 1);
    return (RankDual){form, constant};
}
