/* The stacked mean. A subject with the row z = (arm indicators, covariates) has the mean curve
 * sum_j z_j beta_j. Entry (curve j, knot k) of the stack is at j * knot count + k. Curve a is the
 * mean of arm a at the average covariates. */
#pragma once

#include "gp/model/knots.h"

constexpr int MAX_MEAN_CURVES = MAX_ARMS + MAX_COVARIATE_COLUMNS;

static inline size_t gp_count_arm_curves(const GpRegressors *regressors)
{
    return MAX(regressors->arm_count, 1);
}

/* The length of z; 1 for one population without covariates. */
static inline size_t gp_count_mean_curves(const GpRegressors *regressors)
{
    return gp_count_arm_curves(regressors) + regressors->covariate_count;
}

static inline size_t gp_get_arm(const GpRegressors *regressors, size_t subject)
{
    return regressors->arm_count ? regressors->arms[subject] : 0;
}

void gp_get_regressor_row(const GpRegressors *regressors, size_t subject, double *z);

/* Writes the number of subjects in each of gp_count_arm_curves arms. */
void gp_count_arm_subjects(const GpData *data, size_t *counts);

/* Writes the z of the population mean: each arm's share of the subjects, or equal shares if there
 * are none, and the average covariates. */
void gp_get_average_row(const GpData *data, double *z);

/* The number of subjects, less one for each covariate column and each arm that has subjects. */
double gp_count_residual_df(const GpData *data);

/* Writes the sum of z z' over the `count` indices in `subjects`. */
void gp_sum_regressor_products(const GpRegressors *regressors, const size_t *subjects, size_t count,
                               double *products);

/* m += products (x) A' block A, where (x) is the Kronecker product. */
void stencils_scatter_stacked(const Stencil *stencils, size_t n, const double *block,
                              const double *products, size_t curve_count, Matrix *m);

/* Returns the mean of a subject with row `z` at the time of `stencil`. */
static inline double stack_interpolate(const Stencil *stencil, const double *stack, const double *z,
                                       size_t curve_count, size_t knot_count)
{
    double sum = 0;
    for (size_t j = 0; j < curve_count; j++)
        if (z[j] != 0)
            sum += z[j] * stencil_interpolate(stencil, stack + j * knot_count);
    return sum;
}

/* Return (z' (x) I) `stack`, and (z' (x) I) `covariance` (z (x) I). */
double *stack_combine_curves(Pool *pool, const double *stack, const double *z, size_t curve_count,
                             size_t knot_count);
Matrix *stack_combine_covariance(Pool *pool, const Matrix *covariance, const double *z,
                                 size_t curve_count);
