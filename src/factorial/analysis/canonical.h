/* Canonical and ridge analysis of a surface of at most second degree, b0 + b'x + x'Bx. Categorical
 * factors are averaged over, and factors that are in no term stay at their centres. */
#pragma once

#include "factorial/analysis/posterior.h"

typedef struct {
    const EffectPosterior *posterior;
    size_t dimension;
    const double *origin; /* the centre of the region */
    /* Per axis, by descending eigenvalue: B's eigenvalue, and the slope at the origin. */
    const double *eigenvalues, *slopes;
    const Matrix *axes; /* dimension x factor_count: unit eigenvectors of B */
} CanonicalForm;

/* `posterior` must be proper, and its model have a region. */
CanonicalForm compute_canonical_form(Pool *pool, const EffectPosterior *posterior);

/* The mean response at `point`. */
PosteriorEstimate canonical_estimate_response(const CanonicalForm *form, const double *point);
PosteriorEstimate canonical_estimate_eigenvalue(const CanonicalForm *form, size_t axis);

/* Writes the point of zero gradient, and its coordinates' SDs by the delta method. Returns false if
 * B is singular. */
[[nodiscard]] bool find_stationary_point(const CanonicalForm *form, double *point, double *sds);

/* Writes the point at distance `radius` from the origin that maximises `sign` times the response:
 * steepest ascent for a plane, else Draper's (1963) ridge analysis. */
void find_ridge_point(const CanonicalForm *form, double sign, double radius, double *point);
