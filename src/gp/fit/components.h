/* Principal component analysis of a covariance matrix. */
#pragma once

#include "base/matrix.h"

typedef struct {
    const Matrix *loadings; /* one row per component, scaled to 1 sd, in descending order */
    const double *variance_fractions;
} PrincipalComponents;

PrincipalComponents compute_principal_components(Pool *pool, const Matrix *covariance);
