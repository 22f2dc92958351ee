#include "gp/fit/likelihood.h"

#include "base/parallel.h"
#include "base/small_cholesky.h"

#include <string.h>

static Covariances build_subject_covariances(Pool *pool, const FitSample *sample,
                                             const Parameters *p)
{
    return (Covariances){
        .curves = kernel_build_covariance(pool, sample->scaling, p, sample->knots, sample->knots),
        .log_noise = kernel_compute_log_noise(pool, sample->scaling, p, sample->knots)};
}

Covariances build_covariances(Pool *pool, const FitSample *sample, const Parameters *p)
{
    Covariances covariances = build_subject_covariances(pool, sample, p);
    covariances.mean =
        kernel_build_mean_covariance(pool, sample->scaling, p, sample->knots, sample->knots);
    return covariances;
}

static double interpolate_noise(const Covariances *covariances, const Stencil *stencil)
{
    return exp(stencil_interpolate(stencil, covariances->log_noise));
}

static double compute_dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void compute_residuals(const PatternMoments *pattern, const double *mean, double *residuals)
{
    for (size_t v = 0; v < pattern->visit_count; v++)
        residuals[v] = pattern->mean[v] - stencil_interpolate(&pattern->stencils[v], mean);
}

static void add_pattern(GpSums *sums, const PatternMoments *pattern, const double *precision)
{
    const size_t n = pattern->visit_count;
    const GpPattern visits = {n, pattern->subject_count, .stencils = pattern->stencils,
                              .precision = precision};
    gp_sums_add_information(sums, &visits);
    gp_sums_add_residual(sums, &visits, pattern->mean, (double)pattern->subject_count);
    if (pattern->scatter)
        sums->quadratic_form += compute_dot(precision, pattern->scatter, n * n);
}

/* Sets every field of `likelihood` except `population`. */
static bool sum_patterns(Pool *pool, const FitSample *sample, Covariances covariances,
                         Likelihood *likelihood)
{
    double *factor = NEW(pool, double, sample->cell_count);
    double *precision = NEW(pool, double, sample->cell_count);
    *likelihood = (Likelihood){.covariances = covariances,
                               .sums = gp_sums_new(pool, sample->knots.count),
                               .whiteners = factor,
                               .precisions = precision};
    for (size_t p = 0; p < sample->pattern_count; p++) {
        const PatternMoments *pattern = &sample->patterns[p];
        const size_t n = pattern->visit_count;
        stencils_gather(pattern->stencils, n, covariances.curves, factor);
        for (size_t v = 0; v < n; v++)
            factor[v * n + v] += interpolate_noise(&covariances, &pattern->stencils[v]);
        if (!small_factorize_cholesky(factor, n))
            return false;
        for (size_t v = 0; v < n; v++)
            likelihood->sums.log_det += 2 * (double)pattern->subject_count * log(factor[v * n + v]);
        small_invert_cholesky(factor, n, precision);
        add_pattern(&likelihood->sums, pattern, precision);
        factor += n * n;
        precision += n * n;
    }
    return true;
}

bool likelihood_evaluate(Pool *pool, const FitSample *sample, Covariances covariances,
                         Likelihood *likelihood)
{
    const MeanPrior prior = {NEW(pool, double, sample->knots.count), covariances.mean, 1};
    return sum_patterns(pool, sample, covariances, likelihood) &&
           gp_solve_population(pool, prior, &likelihood->sums, sample->data->count,
                               &likelihood->population) &&
           isfinite(likelihood->population.log_likelihood);
}

double likelihood_compute_value(Pool *pool, const FitSample *sample, const Parameters *p,
                                const Matrix *mean_inverse)
{
    Likelihood likelihood;
    if (!sum_patterns(pool, sample, build_subject_covariances(pool, sample, p), &likelihood))
        return -INFINITY;
    const GpSums *sums = &likelihood.sums;
    const size_t n = sample->knots.count;
    matrix_add(sums->information, 1, mean_inverse);
    if (!small_factorize_cholesky(sums->information->data, n))
        return -INFINITY;
    small_whiten_columns(sums->information->data, n, sums->score, 1);
    return (compute_dot(sums->score, sums->score, n) - sums->quadratic_form - sums->log_det -
            cholesky_get_log_det(sums->information)) /
           2;
}

/* out = a b, for a of n x n and b of n x columns. If `lower`, a is read as lower triangular. */
VECTORISED static void multiply_arrays(const double *a, bool lower, size_t n, const double *b,
                                       size_t columns, double *out)
{
    memset(out, 0, n * columns * sizeof *out);
    for (size_t i = 0; i < n; i++)
        for (size_t l = 0; l < (lower ? i + 1 : n); l++) {
            const double weight = a[i * n + l];
#pragma omp simd
            for (size_t j = 0; j < columns; j++)
                out[i * columns + j] += weight * b[l * columns + j];
        }
}

/* (M + I^-1)^-1 = I - I P I: the precision of the mean's estimate, for information I. */
static Matrix *compute_mean_precision(Pool *pool, const Likelihood *likelihood)
{
    const Matrix *information = likelihood->sums.information;
    const Matrix *product =
        matrix_new_product(pool, "NN", likelihood->population.root, information);
    Matrix *precision = matrix_copy(pool, information);
    matrix_multiply("TN", -1, product, product, 1, precision);
    return precision;
}

/* A pattern's gradient is (B^-1 E B^-1 - subjects B^-1) / 2, with E the expected scatter about mu.
 * The mean prior's is (g g' - (M + I^-1)^-1) / 2, with g the sum of A' B^-1 (y - A mu). */
Covariances likelihood_compute_gradient(Pool *pool, const FitSample *sample,
                                        const Likelihood *likelihood)
{
    const size_t knots = sample->knots.count, max_visits = sample->data->max_visit_count;
    Matrix *curves = matrix_new(pool, knots, knots), *score = matrix_new(pool, knots, 1);
    double *log_noise = NEW(pool, double, knots), *residuals = NEW(pool, double, max_visits);
    double *block = NEW(pool, double, (max_visits * max_visits)),
           *product = NEW(pool, double, (max_visits * max_visits));
    const double *precision = likelihood->precisions;
    for (size_t p = 0; p < sample->pattern_count; p++) {
        const PatternMoments *pattern = &sample->patterns[p];
        const size_t n = pattern->visit_count;
        const double subjects = (double)pattern->subject_count;
        compute_residuals(pattern, likelihood->population.mean, residuals);
        stencils_gather(pattern->stencils, n, likelihood->population.covariance, block);
        for (size_t v = 0; v < n; v++)
            for (size_t w = 0; w < n; w++)
                block[v * n + w] = subjects * (block[v * n + w] + residuals[v] * residuals[w]) +
                                   (pattern->scatter ? pattern->scatter[v * n + w] : 0);
        multiply_arrays(precision, false, n, block, n, product);
        multiply_arrays(product, false, n, precision, n, block);
        for (size_t cell = 0; cell < n * n; cell++)
            block[cell] = (block[cell] - subjects * precision[cell]) / 2;
        stencils_scatter(pattern->stencils, n, block, 1, curves);
        for (size_t v = 0; v < n; v++) {
            const Stencil *stencil = &pattern->stencils[v];
            stencil_add_transpose(
                stencil, block[v * n + v] * interpolate_noise(&likelihood->covariances, stencil),
                log_noise);
            stencil_add_transpose(stencil, subjects * compute_dot(precision + v * n, residuals, n),
                                  score->data);
        }
        precision += n * n;
    }
    Matrix *mean = compute_mean_precision(pool, likelihood);
    matrix_multiply("NT", 0.5, score, score, -0.5, mean);
    return (Covariances){curves, mean, log_noise};
}

/* Directions interleaved in the innermost dimension, for vectorisation. */
typedef struct {
    size_t count, knots;
    double *curves;    /* knots x knots x count */
    double *log_noise; /* knots x count */
} PackedDirections;

static PackedDirections pack_directions(Pool *pool, const Covariances *directions, size_t count,
                                        size_t knots)
{
    const PackedDirections packed = {count, knots, NEW(pool, double, (knots * knots * count)),
                                     NEW(pool, double, (knots * count))};
    for (size_t d = 0; d < count; d++) {
        for (size_t cell = 0; directions[d].curves && cell < knots * knots; cell++)
            packed.curves[cell * count + d] = directions[d].curves->data[cell];
        for (size_t i = 0; directions[d].log_noise && i < knots; i++)
            packed.log_noise[i * count + d] = directions[d].log_noise[i];
    }
    return packed;
}

static inline void add_interpolated(const Stencil *stencil, double scale, const double *from,
                                    size_t count, double *to)
{
    for (size_t j = 0; j < stencil->width; j++) {
        const double weight = scale * stencil->weights[j];
        const double *row = from + (stencil->first_knot + j) * count;
#pragma omp simd
        for (size_t d = 0; d < count; d++)
            to[d] += weight * row[d];
    }
}

/* Writes the derivative of B in each direction: visits x visits x count. */
VECTORISED static void gather_derivatives(const PackedDirections *packed,
                                          const Covariances *covariances,
                                          const PatternMoments *pattern, double *derivatives)
{
    const size_t n = pattern->visit_count, count = packed->count;
    memset(derivatives, 0, n * n * count * sizeof *derivatives);
    for (size_t v = 0; v < n; v++) {
        const Stencil *row = &pattern->stencils[v];
        for (size_t w = 0; w <= v; w++) {
            double *cell = derivatives + (v * n + w) * count;
            for (size_t j = 0; j < row->width; j++)
                add_interpolated(&pattern->stencils[w], row->weights[j],
                                 packed->curves + (row->first_knot + j) * packed->knots * count,
                                 count, cell);
            if (w < v)
                memcpy(derivatives + (w * n + v) * count, cell, count * sizeof *cell);
        }
        add_interpolated(row, interpolate_noise(covariances, row), packed->log_noise, count,
                         derivatives + (v * n + v) * count);
    }
}

/* The sum over subjects of trace(B^-1 dB B^-1 dB') / 2. */
static void add_pattern_information(Pool *pool, const FitSample *sample,
                                    const Likelihood *likelihood, const PackedDirections *packed,
                                    Matrix *information)
{
    const size_t count = packed->count, max_visits = sample->data->max_visit_count;
    const size_t stride = 1 + sample->pattern_count / 400;
    double *derivatives = NEW(pool, double, (max_visits * max_visits * count));
    double *product = NEW(pool, double, (max_visits * max_visits * count));
    const double *whitener = likelihood->whiteners;
    for (size_t p = 0; p < sample->pattern_count; p++) {
        const PatternMoments *pattern = &sample->patterns[p];
        const size_t n = pattern->visit_count;
        const bool is_frequent = pattern->subject_count >= stride;
        if (is_frequent || p % stride == 0) {
            gather_derivatives(packed, &likelihood->covariances, pattern, derivatives);
            multiply_arrays(whitener, true, n, derivatives, n * count, product);
            for (size_t v = 0; v < n; v++)
                multiply_arrays(whitener, true, n, product + v * n * count, count,
                                derivatives + v * n * count);
            const Matrix rows = matrix_wrap_array(derivatives, n * n, count);
            const double weight = (double)(pattern->subject_count * (is_frequent ? 1 : stride));
            matrix_multiply("TN", weight / 2, &rows, &rows, 1, information);
        }
        whitener += n * n;
    }
}

static void add_mean_information(Pool *pool, const Likelihood *likelihood,
                                 const Covariances *directions, size_t count, Matrix *information)
{
    const Matrix *precision = nullptr;
    const Matrix **products = NEW(pool, const Matrix *, count);
    for (size_t d = 0; d < count; d++) {
        if (!directions[d].mean)
            continue;
        precision = precision ? precision : compute_mean_precision(pool, likelihood);
        products[d] = matrix_new_product(pool, "NN", precision, directions[d].mean);
        Matrix *transposed = matrix_copy(pool, products[d]);
        gsl_matrix_transpose(transposed);
        for (size_t e = 0; e <= d; e++)
            if (products[e]) {
                AT(information, d, e) += matrix_compute_inner_product(transposed, products[e]) / 2;
                AT(information, e, d) = AT(information, d, e);
            }
    }
}

Matrix *likelihood_compute_information(Pool *pool, const FitSample *sample,
                                       const Likelihood *likelihood, const Covariances *directions,
                                       size_t count)
{
    Matrix *information = matrix_new(pool, count, count);
    size_t used = count; /* directions of the mean alone come last */
    while (used && !directions[used - 1].curves && !directions[used - 1].log_noise)
        used--;
    if (used) {
        const PackedDirections packed =
            pack_directions(pool, directions, used, sample->knots.count);
        gsl_matrix_view corner = gsl_matrix_submatrix(information, 0, 0, used, used);
        add_pattern_information(pool, sample, likelihood, &packed, &corner.matrix);
    }
    add_mean_information(pool, likelihood, directions, count, information);
    return information;
}
