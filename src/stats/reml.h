/* Variance components by restricted maximum likelihood, and Satterthwaite's degrees of freedom. */
#pragma once

#include "base/monitor.h"
#include "stats/strata.h"

typedef struct {
    double variances[STRATUM_COUNT];
    double covariance[STRATUM_COUNT][STRATUM_COUNT]; /* of their estimates */
} VarianceComponents;

typedef struct {
    double start[STRATUM_COUNT]; /* positive */
    bool is_run_variance_known;  /* it stays at its start */
    /* The plot variance may be negative, as in the classical analysis of variance, if the
     * likelihood has an interior maximum there. */
    bool allows_negative_plot_variance;
} RemlOptions;

/* The summarised columns are linearly independent ones of X, then the response. A variance that is
 * estimated on its bound is exactly 0, with zero covariance. Fails only if cancelled. */
[[nodiscard]] bool reml_estimate(const Strata *strata, RemlOptions options, Monitor *monitor,
                                 VarianceComponents *estimate, Error *error);

/* The covariance C of the coefficients, and its derivative by each variance. */
typedef struct {
    VarianceComponents components;
    const Matrix *covariance, *covariance_gradient[STRATUM_COUNT];
} CoefficientCovariance;

/* For the sum of weights[i] b[first + i], with variance v: 2 v^2 / Var(estimate of v). At least 1,
 * and infinite if v is known. */
double satterthwaite_compute_df(const CoefficientCovariance *coefficients, size_t first,
                                const double *weights, size_t count);

typedef struct {
    double f, denominator_df;
} WaldTest;

/* Tests contrasts b = 0, for linearly independent rows of `contrasts`. The degrees of freedom
 * combine those of the hypothesis's principal contrasts (Fai and Cornelius, 1996). */
WaldTest satterthwaite_test_contrasts(const CoefficientCovariance *coefficients,
                                      const double *estimates, const Matrix *contrasts);
