/* Rank-revealing Cholesky factorisation of a semidefinite precision P. A column that depends on
 * earlier ones is dropped, as in R's lm, so main effects take precedence over interactions. */
#pragma once

#include "base/matrix.h"
#include "base/random.h"

typedef struct {
    const Matrix *factor; /* dropped rows and columns are those of the identity */
    const bool *is_independent;
    size_t rank;
    /* One row v with Pv = 0 per dropped column, in order: 1 in that column, 0 in the other dropped
     * ones. */
    const Matrix *null_space;
} SemidefiniteCholesky;

/* Pivot tolerance for X'X. */
#define GRAM_PIVOT_TOLERANCE 1e-9

/* Factorises `precision`, treating a pivot <= tolerance * max(diagonal element, 1) as zero. */
SemidefiniteCholesky semidefinite_factorize(Pool *pool, const Matrix *precision, double tolerance);

/* Return L^-1 b, P^-1 b and P^-1 on the independent columns, with zeros in the dropped ones. */
double *semidefinite_whiten(Pool *pool, const SemidefiniteCholesky *cholesky, const double *b);
double *semidefinite_solve(Pool *pool, const SemidefiniteCholesky *cholesky, const double *b);
Matrix *semidefinite_invert(Pool *pool, const SemidefiniteCholesky *cholesky);

/* True if weights' u[first ..] is estimable: `weights` is orthogonal to the null space. */
bool semidefinite_is_estimable(const SemidefiniteCholesky *cholesky, size_t first,
                               const double *weights, size_t count);

/* Returns `count` rows drawn from N(0, P^-1), with zeros in the dropped columns. */
Matrix *semidefinite_draw_normal(Pool *pool, const SemidefiniteCholesky *cholesky,
                                 const gsl_rng *rng, size_t count);
