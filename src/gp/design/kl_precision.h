/* Precision algebra for the `kl` criterion, which excludes each curve's observed points.
 * Conditioning those points on all others uses Q = K^-1 on the grid. */
#pragma once

#include "gp/model/prior.h"

typedef struct {
    const GpPrior *prior;
    size_t point_count;
    const size_t *grid_indices; /* per knot: its grid index, or SIZE_MAX */
    const Matrix *whitener;     /* L^-1 */
    const Matrix *precision;
    const Matrix *mean_precision; /* L' Omega^-1 L, for the prior covariance Omega of mu */
    /* A curve on the knots is regression' X + a residual, with X on the grid. */
    const Matrix *regression, *residual;
} KlPrecision;

/* False if K or Omega is not positive definite on the grid. */
[[nodiscard]] bool kl_precision_new(Pool *pool, const GpPrior *prior, Times grid, KlPrecision *kl);

/* Lists the distinct grid points that coincide with `visits`; returns their count. */
size_t kl_list_observed_points(const KlPrecision *kl, const Stencil *visits, size_t n,
                               size_t *observed_points);

/* Visits are A X + noise of covariance V. These write V (n x n), and the columns `points` of A, to
 * `out`. */
void kl_compute_noise(const KlPrecision *kl, const Stencil *visits, size_t n, double *out);
void kl_compute_loading(const KlPrecision *kl, const Stencil *visits, size_t n,
                        const size_t *points, size_t count, double *out);

/* Writes Q + A' V^-1 A at `points` to `out`. `work` must hold n (n + count) doubles. */
[[nodiscard]] bool kl_compute_precision(const KlPrecision *kl, const Stencil *visits, size_t n,
                                        const size_t *points, size_t count, double *work,
                                        Matrix *out);

/* Accumulator for the sum of I - h over subjects. */
typedef struct {
    const KlPrecision *kl_precision;
    Matrix *sum;
    size_t *observed_points;
    Stencil *stencils;
    double *work;
    bool failed;
} KlPrecisionSum;

KlPrecisionSum kl_sum_new(Pool *pool, const KlPrecision *kl, size_t max_visits);
void kl_sum_add_pattern(KlPrecisionSum *sum, const GpPattern *pattern);

/* Returns Z = L' Omega^-1 L + the sum of h over the subjects added, less I for each subject of the
 * study; nullptr after a numerical failure. */
Matrix *kl_sum_whiten(Pool *pool, const KlPrecisionSum *sum);

/* -L^-T Z^-1 L^-1 with Z = `whitened_sum` + subjects I; nullptr if Z is not positive definite. */
Matrix *kl_compute_shared_covariance(Pool *pool, const Matrix *whitener, const Matrix *whitened_sum,
                                     size_t subjects);
