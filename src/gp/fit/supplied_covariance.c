#include "gp/fit/supplied_covariance.h"

#include "base/text.h"
#include "gp/fit/kernel.h"
#include "gp/model/grid.h"

#include <math.h>

constexpr double SYMMETRY_TOLERANCE = 1e-6; /* on the correlation scale */

static bool has_correlation_form(const SuppliedCovariance *supplied)
{
    return supplied->sd > 0 || supplied->icc > 0 || supplied->ar1 > 0;
}

static bool has_random_effects(const SuppliedCovariance *supplied)
{
    return supplied->intercept_sd > 0 || supplied->slope_sd > 0;
}

bool is_covariance_supplied(const SuppliedCovariance *supplied)
{
    return has_correlation_form(supplied) || has_random_effects(supplied) ||
           supplied->matrix.row_count;
}

bool supplied_check_matrix(NumberTable matrix, Error *error)
{
    const size_t n = matrix.row_count;
    if (n != matrix.column_count)
        return FAIL(error, "the matrix must be square, not %zu x %zu", n, matrix.column_count);
    SCOPED_POOL(scratch);
    Matrix copy = matrix_wrap_array(COPY(scratch, double, matrix.values, n * n), n, n);
    for (size_t i = 0; i < n; i++) {
        if (!(AT(&copy, i, i) > 0))
            return FAIL(error, "the variance in row %zu must be positive", i + 1);
        for (size_t j = 0; j < i; j++)
            if (fabs(AT(&copy, i, j) - AT(&copy, j, i)) >
                SYMMETRY_TOLERANCE * sqrt(AT(&copy, i, i) * AT(&copy, j, j)))
                return FAIL(error, "the matrix is not symmetric at row %zu, column %zu", i + 1,
                            j + 1);
        AT(&copy, i, i) *= 1 + KERNEL_NUGGET / 2;
    }
    return cholesky_factorize(&copy) || FAIL(error, "the matrix is not positive semidefinite");
}

static bool resolve_correlation_form(SuppliedCovariance *supplied, double variance, double noise,
                                     Error *error)
{
    if (!isnan(supplied->sd + variance))
        return FAIL(error, "sd and variance are both set; reset one with `set variance=auto`");
    if (isnan(supplied->sd))
        supplied->sd = sqrt(variance);
    if (isnan(supplied->sd))
        return FAIL(error, "icc and ar1 require the sd of a measurement: `set sd=S`");
    if (isnan(supplied->icc) && isnan(supplied->ar1))
        return FAIL(error, "sd requires the correlation between visits: `set icc=R` or "
                           "`set ar1=R`");
    variance = supplied->sd * supplied->sd;
    if (!isnan(supplied->icc + noise))
        return FAIL(error, "sd and icc determine the noise; reset it with `set noise=auto`");
    if (noise >= variance)
        return FAIL(error, "noise must be below sd^2, the variance of a measurement");
    if (!(supplied->ar1 > 0))
        supplied->noise = variance * (1 - fmax(supplied->icc, 0));
    return true;
}

bool supplied_resolve(Pool *pool, SuppliedCovariance *supplied, double variance, double noise,
                      Error *error)
{
    NumberTable *matrix = &supplied->matrix;
    Times *times = &supplied->matrix_times;
    if (has_correlation_form(supplied) + has_random_effects(supplied) + (matrix->row_count > 0) +
            (!has_correlation_form(supplied) && !isnan(variance)) >
        1)
        return FAIL(error, "more than one covariance is set; use one of: sd with icc or ar1, "
                           "intercept_sd with slope_sd, covariance, or a kernel's variance");
    supplied->noise = fmax(noise, 0);
    if (has_correlation_form(supplied) &&
        !resolve_correlation_form(supplied, variance, noise, error))
        return false;
    if (has_random_effects(supplied) && isnan(noise))
        return FAIL(error, "intercept_sd and slope_sd require the measurement error: "
                           "`set noise=V` or `set noise_sd=S`");
    if (matrix->row_count && matrix->row_count != times->count)
        return FAIL(error,
                    "covariance has %zu rows, but the grid has %zu times; set its times "
                    "with `grid`",
                    matrix->row_count, times->count);
    matrix->values = COPY(pool, double, matrix->values, matrix->row_count * matrix->row_count);
    *times = (Times){matrix->row_count, COPY(pool, double, times->items, matrix->row_count)};
    double *numbers[] = {&supplied->sd, &supplied->icc, &supplied->ar1, &supplied->intercept_sd,
                         &supplied->slope_sd};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = fmax(*numbers[i], 0);
    return true;
}

static double interpolate_matrix(const SuppliedCovariance *supplied, double t, double u)
{
    const LinearWeights row = times_get_linear_weights(supplied->matrix_times, t),
                        column = times_get_linear_weights(supplied->matrix_times, u);
    const double *values = supplied->matrix.values;
    const size_t n = supplied->matrix.row_count;
    double sum = 0;
    for (size_t i = 0; i < 2; i++)
        for (size_t j = 0; j < 2; j++) {
            /* The variance is interpolated by itself, as averaging two times would lower it. */
            const size_t a = row.indices[i], b = t == u ? a : column.indices[j];
            sum += row.weights[i] * column.weights[j] * values[MAX(a, b) * n + MIN(a, b)];
        }
    return sum;
}

static double compute_covariance(const SuppliedCovariance *supplied, double t, double u)
{
    if (supplied->matrix.row_count)
        return interpolate_matrix(supplied, t, u);
    if (supplied->sd > 0) {
        const double variance = supplied->sd * supplied->sd, shared = variance * supplied->icc;
        return shared +
               fmax(variance - shared - supplied->noise, 0) * pow(supplied->ar1, fabs(t - u));
    }
    const double intercept = supplied->intercept_sd, slope = supplied->slope_sd;
    return intercept * intercept + supplied->slope_correlation * intercept * slope * (t + u) +
           slope * slope * t * u;
}

Matrix *supplied_build_covariance(Pool *pool, const SuppliedCovariance *supplied, Times times,
                                  double *noise)
{
    Matrix *covariance = matrix_new(pool, times.count, times.count);
    for (size_t i = 0; i < times.count; i++) {
        for (size_t j = 0; j <= i; j++)
            AT(covariance, i, j) = AT(covariance, j, i) =
                compute_covariance(supplied, times.items[i], times.items[j]);
        const double nugget = KERNEL_NUGGET * (AT(covariance, i, i) + supplied->noise);
        AT(covariance, i, i) += nugget;
        noise[i] = fmax(supplied->noise - nugget, nugget);
    }
    return covariance;
}

const char *supplied_describe(Pool *pool, const SuppliedCovariance *supplied)
{
    StringBuffer text = {.pool = pool};
    if (supplied->matrix.row_count)
        buffer_append_format(&text, "an unstructured %zu x %zu matrix", supplied->matrix.row_count,
                             supplied->matrix.row_count);
    else if (has_random_effects(supplied))
        buffer_append_format(&text,
                             "a random intercept (sd %.6g at time 0) and slope (sd %.6g) with "
                             "correlation %.6g",
                             supplied->intercept_sd, supplied->slope_sd,
                             supplied->slope_correlation);
    else if (supplied->ar1 == 0)
        return pool_format(pool, "compound symmetry with sd %.6g and ICC %.6g", supplied->sd,
                           supplied->icc);
    else
        buffer_append_format(&text, "AR(1) with sd %.6g and correlation %.6g at lag 1",
                             supplied->sd, supplied->ar1);
    if (supplied->icc > 0)
        buffer_append_format(&text, ", about a random intercept with %.6g of the variance",
                             supplied->icc);
    if (supplied->noise > 0)
        buffer_append_format(&text, ", %s measurement error of variance %.6g",
                             supplied->sd > 0 ? "including" : "plus", supplied->noise);
    return text.bytes;
}
