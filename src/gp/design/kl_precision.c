#include "gp/design/kl_precision.h"

#include "base/small_cholesky.h"
#include "gp/design/design_posterior.h"

bool kl_precision_new(Pool *pool, const GpPrior *prior, Times grid, KlPrecision *kl)
{
    const size_t n = prior->knots.count,
                 *knot_indices = map_grid_to_knots(pool, grid, prior->knots);
    size_t *grid_indices = NEW(pool, size_t, n);
    for (size_t knot = 0; knot < n; knot++)
        grid_indices[knot] = SIZE_MAX;
    for (size_t t = 0; t < grid.count; t++)
        grid_indices[knot_indices[t]] = t;
    Matrix *factor =
        matrix_select(pool, prior->covariance, knot_indices, grid.count, knot_indices, grid.count);
    Matrix *mean_factor = matrix_select(pool, prior->mu.covariance, knot_indices, grid.count,
                                        knot_indices, grid.count);
    if (!cholesky_factorize(factor) || !cholesky_factorize(mean_factor))
        return false;
    Matrix *ratio = matrix_copy(pool, factor);
    Matrix *mean_precision = matrix_new(pool, grid.count, grid.count);
    cholesky_whiten(mean_factor, ratio);
    matrix_multiply("TN", prior->mu.c, ratio, ratio, 0, mean_precision);
    Matrix *whitener = matrix_new_identity(pool, grid.count);
    cholesky_whiten(factor, whitener);

    Matrix *regression = matrix_new(pool, grid.count, n), *residual = matrix_new(pool, n, n);
    if (n > grid.count) {
        Matrix *whitened =
            matrix_select(pool, prior->covariance, knot_indices, grid.count, nullptr, n);
        cholesky_whiten(factor, whitened);
        gsl_matrix_memcpy(residual, prior->covariance);
        matrix_multiply("TN", -1, whitened, whitened, 1, residual);
        matrix_multiply("TN", 1, whitener, whitened, 0, regression);
    }
    /* set the grid entries exactly, without rounding error */
    for (size_t t = 0; t < grid.count; t++) {
        for (size_t u = 0; u < grid.count; u++)
            AT(regression, u, knot_indices[t]) = u == t;
        for (size_t knot = 0; knot < n; knot++)
            AT(residual, knot, knot_indices[t]) = AT(residual, knot_indices[t], knot) = 0;
    }
    *kl = (KlPrecision){prior,
                        grid.count,
                        grid_indices,
                        whitener,
                        matrix_new_product(pool, "TN", whitener, whitener),
                        mean_precision,
                        regression,
                        residual};
    return true;
}

static size_t get_observed_point(const KlPrecision *kl, const Stencil *visit)
{
    return visit->width == 1 ? kl->grid_indices[visit->first_knot] : SIZE_MAX;
}

size_t kl_list_observed_points(const KlPrecision *kl, const Stencil *visits, size_t n,
                               size_t *observed_points)
{
    size_t count = 0;
    for (size_t i = 0; i < n; i++) {
        const size_t point = get_observed_point(kl, &visits[i]);
        if (point != SIZE_MAX && (!count || observed_points[count - 1] != point))
            observed_points[count++] = point;
    }
    return count;
}

void kl_compute_noise(const KlPrecision *kl, const Stencil *visits, size_t n, double *out)
{
    stencils_gather(visits, n, kl->residual, out);
    for (size_t i = 0; i < n; i++)
        out[i * n + i] =
            fmax(out[i * n + i], 0) + prior_compute_noise_variance(kl->prior, &visits[i]);
}

void kl_compute_loading(const KlPrecision *kl, const Stencil *visits, size_t n,
                        const size_t *points, size_t count, double *out)
{
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < count; j++)
            out[i * count + j] = stencil_interpolate(&visits[i], &AT(kl->regression, points[j], 0));
}

bool kl_compute_precision(const KlPrecision *kl, const Stencil *visits, size_t n,
                          const size_t *points, size_t count, double *work, Matrix *out)
{
    bool on_grid = count == n;
    for (size_t i = 0; i < count; i++) {
        on_grid = on_grid && get_observed_point(kl, &visits[i]) == points[i];
        for (size_t j = 0; j < count; j++)
            AT(out, i, j) = AT(kl->precision, points[i], points[j]);
    }
    if (on_grid) {
        for (size_t i = 0; i < n; i++)
            AT(out, i, i) += 1 / kl->prior->noise[visits[i].first_knot];
        return true;
    }
    const Matrix loading = matrix_wrap_array(work + n * n, n, count);
    kl_compute_noise(kl, visits, n, work);
    kl_compute_loading(kl, visits, n, points, count, loading.data);
    if (!small_factorize_cholesky(work, n))
        return false;
    small_whiten_columns(work, n, loading.data, count);
    matrix_multiply("TN", 1, &loading, &loading, 1, out);
    return true;
}

KlPrecisionSum kl_sum_new(Pool *pool, const KlPrecision *kl, size_t max_visits)
{
    const size_t max_observed = MIN(max_visits, kl->point_count);
    return (KlPrecisionSum){kl,
                            matrix_new(pool, kl->point_count, kl->point_count),
                            NEW(pool, size_t, max_observed),
                            NEW(pool, Stencil, max_observed),
                            NEW(pool, double, max_visits * (max_visits + 2 * max_observed)),
                            false};
}

void kl_sum_add_pattern(KlPrecisionSum *sum, const GpPattern *pattern)
{
    const size_t count = kl_list_observed_points(sum->kl_precision, pattern->stencils,
                                                 pattern->visit_count, sum->observed_points);
    if (!count || sum->failed)
        return;
    Matrix block = matrix_wrap_array(sum->work, count, count);
    double *workspace = sum->work + count * count;
    sum->failed = !kl_compute_precision(sum->kl_precision, pattern->stencils, pattern->visit_count,
                                        sum->observed_points, count, workspace, &block) ||
                  !isfinite(block_invert(block.data, count, workspace));
    for (size_t i = 0; i < count; i++)
        sum->stencils[i] = (Stencil){sum->observed_points[i], 1, {1}};
    stencils_scatter(sum->stencils, count, workspace, (double)pattern->subject_count, sum->sum);
}

Matrix *kl_sum_whiten(Pool *pool, const KlPrecisionSum *sum)
{
    if (sum->failed)
        return nullptr;
    Matrix *z = matrix_copy(pool, sum->sum);
    const Matrix *whitener = sum->kl_precision->whitener;
    gsl_blas_dtrmm(CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, 1, whitener, z);
    gsl_blas_dtrmm(CblasRight, CblasLower, CblasTrans, CblasNonUnit, -1, whitener, z);
    matrix_add(z, 1, sum->kl_precision->mean_precision);
    return z;
}

Matrix *kl_compute_shared_covariance(Pool *pool, const Matrix *whitener, const Matrix *whitened_sum,
                                     size_t subjects)
{
    SCOPED_POOL(scratch);
    Matrix *z = matrix_copy(scratch, whitened_sum), *half = matrix_copy(scratch, whitener);
    Matrix *shared = nullptr;
    gsl_matrix_add_diagonal(z, (double)subjects);
    if (cholesky_factorize(z)) {
        cholesky_whiten(z, half);
        shared = matrix_new(pool, z->size1, z->size1);
        matrix_multiply("TN", -1, half, half, 0, shared);
    }
    return shared;
}
