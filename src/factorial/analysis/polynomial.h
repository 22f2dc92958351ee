/* The fitted surface x'u as a polynomial in the numeric coordinates of a point. */
#pragma once

#include "factorial/model/linear_model.h"

/* Writes one coefficient per term: its contribution at the categorical levels of `point`, with
 * every numeric coordinate at 1. */
void polynomial_compute_coefficients(const LinearModel *model, const double *effects,
                                     const double *point, double *coefficients);

double polynomial_evaluate(const LinearModel *model, const double *coefficients,
                           const double *point);

/* Writes the derivatives for each factor; 0 for a categorical one. */
void polynomial_compute_gradient(const LinearModel *model, const double *coefficients,
                                 const double *point, double *gradient);

/* Adds `scale` times the second derivatives to `hessian`, which is factor_count x factor_count. */
void polynomial_add_hessian(const LinearModel *model, const double *coefficients,
                            const double *point, double scale, Matrix *hessian);

/* The highest total degree of a term in the numeric factors. */
size_t polynomial_get_degree(const LinearModel *model);

/* An orthonormal basis, in columns, of the directions in which a point can move: those of the
 * factors in `is_free` (all if nullptr) that are numeric, keeping the mixture's sum. */
Matrix *compute_direction_basis(Pool *pool, const LinearModel *model, const bool *is_free);
