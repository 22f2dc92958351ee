/* Covariances in the forms that papers report, which replace estimation from data. */
#pragma once

#include "base/matrix.h"
#include "base/number_table.h"
#include "gp/model/data.h"

/* One of three forms. Unset numbers are NaN; a zero-initialised value supplies nothing. */
typedef struct {
    /* Cov(Y(t), Y(u)) = sd^2 (icc + (1 - icc) ar1^|t - u|) */
    double sd, icc, ar1;
    /* A random intercept, at time 0, and a random slope. */
    double intercept_sd, slope_sd, slope_correlation;
    NumberTable matrix;
    Times matrix_times;
    double noise; /* set by supplied_resolve */
} SuppliedCovariance;

bool is_covariance_supplied(const SuppliedCovariance *supplied);

/* Fails unless `matrix` is square, symmetric and positive semidefinite. */
[[nodiscard]] bool supplied_check_matrix(NumberTable matrix, Error *error);

/* Validates *supplied, copies its arrays to `pool` and replaces unset numbers by 0. `variance`
 * stands for sd^2 if sd is unset. Both it and `noise` may be NaN. */
[[nodiscard]] bool supplied_resolve(Pool *pool, SuppliedCovariance *supplied, double variance,
                                    double noise, Error *error);

/* Returns the positive definite K of a resolved covariance, and stores the noise variances. Between
 * matrix_times, K is interpolated linearly. */
Matrix *supplied_build_covariance(Pool *pool, const SuppliedCovariance *supplied, Times times,
                                  double *noise);

/* Describes a resolved covariance, as "compound symmetry, with sd 10 and ICC 0.6". */
const char *supplied_describe(Pool *pool, const SuppliedCovariance *supplied);
