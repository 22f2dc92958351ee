/* The model in the orthonormal character basis: t(x) = sum of f_a chi_a(x). The coefficients w are
 * ordered as by get_parameter_frequency, and u = Mw, so X = Phi M^-1. */
#pragma once

#include "factorial/model/least_squares.h"

#include <complex.h>

typedef struct {
    size_t rows, columns;
    double complex *cells; /* row-major */
} ComplexMatrix;

/* Returns Phi, with one row per run and one column per frequency. */
ComplexMatrix characters_compute_phi(Pool *pool, const LinearModel *model, Runs runs);

/* Returns M, or M^-1 if `inverse`. Both are block diagonal by term. */
ComplexMatrix characters_compute_basis_change(Pool *pool, const LinearModel *model, bool inverse);

/* w = M^-1 u */
double complex *characters_convert_effects(Pool *pool, const LinearModel *model, const double *u);

/* Computes w by one fast transform if the runs are an equally replicated full factorial or regular
 * fraction, in any order; otherwise returns nullptr. Aliased frequencies each receive the sum of
 * their coefficients. */
double complex *characters_transform_responses(Pool *pool, const LinearModel *model,
                                               Observations observations);
