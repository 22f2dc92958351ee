#include "gp/model/prior.h"

#include <math.h>

double prior_compute_noise_variance(const GpPrior *prior, const Stencil *stencil)
{
    if (stencil->width == 1)
        return prior->noise[stencil->first_knot];
    double variance = 0, interpolated_variance, min_noise = INFINITY;
    for (size_t j = 0; j < stencil->width; j++) {
        const size_t knot = stencil->first_knot + j;
        variance += stencil->weights[j] * AT(prior->covariance, knot, knot);
        min_noise = fmin(min_noise, prior->noise[knot]);
    }
    stencils_gather(stencil, 1, prior->covariance, &interpolated_variance);
    return fmax(stencil_interpolate(stencil, prior->noise), min_noise / 2) +
           fmax(variance - interpolated_variance, 0);
}

void prior_compute_visit_covariance(const GpPrior *prior, const Stencil *stencils, size_t n,
                                    double *out)
{
    stencils_gather(stencils, n, prior->covariance, out);
    for (size_t i = 0; i < n; i++)
        out[i * n + i] += prior_compute_noise_variance(prior, &stencils[i]);
}

bool prior_iterate_patterns(const GpPrior *prior, const GpData *data,
                            void (*callback)(void *context, const GpPattern *pattern),
                            void *context)
{
    SCOPED_POOL(pool);
    const size_t max_visits = data->max_visit_count;
    Stencil *stencils = NEW(pool, Stencil, max_visits);
    double *covariance = NEW(pool, double, max_visits * max_visits),
           *inverse = NEW(pool, double, max_visits * max_visits);
    bool is_definite = true;
    for (size_t p = 0; is_definite && p < data->pattern_count; p++) {
        const size_t *subjects = data->subjects_by_pattern + data->pattern_offsets[p];
        const size_t n = gp_count_visits(data, subjects[0]);
        for (size_t i = 0; i < n; i++)
            stencils[i] =
                stencil_build(prior->knots, data->times[data->row_offsets[subjects[0]] + i]);
        prior_compute_visit_covariance(prior, stencils, n, covariance);
        const GpPattern pattern = {
            n,        data->pattern_offsets[p + 1] - data->pattern_offsets[p],
            subjects, stencils,
            inverse,  block_invert(covariance, n, inverse)};
        is_definite = isfinite(pattern.log_det);
        if (is_definite)
            callback(context, &pattern);
    }
    return is_definite;
}

GpSums gp_sums_new(Pool *pool, size_t mean_size)
{
    return (GpSums){matrix_new(pool, mean_size, mean_size), NEW(pool, double, mean_size), 0, 0};
}

Matrix *compute_posterior_root(Pool *pool, MeanPrior prior, const Matrix *information,
                               double *log_det)
{
    Matrix *root = matrix_copy(pool, prior.covariance);
    if (!cholesky_factorize(root))
        return nullptr;
    SCOPED_POOL(scratch);
    Matrix *precision = matrix_copy(scratch, information);
    gsl_blas_dtrmm(CblasRight, CblasLower, CblasNoTrans, CblasNonUnit, 1, root, precision);
    gsl_blas_dtrmm(CblasLeft, CblasLower, CblasTrans, CblasNonUnit, 1, root, precision);
    gsl_matrix_add_diagonal(precision, prior.c);
    const bool is_definite = cholesky_factorize(precision);
    if (is_definite) {
        gsl_matrix_transpose(root);
        cholesky_whiten(precision, root);
        *log_det = cholesky_get_log_det(precision) - (double)root->size1 * log(prior.c);
    }
    return is_definite ? root : nullptr;
}

bool gp_solve_population(Pool *pool, MeanPrior prior, const GpSums *sums, size_t count,
                         GpPopulation *population)
{
    const size_t n = prior.covariance->size1;
    double log_det;
    const Matrix *root = compute_posterior_root(pool, prior, sums->information, &log_det);
    if (!root)
        return false;
    const Matrix score = matrix_wrap_array(sums->score, n, 1);
    const Matrix *whitened = matrix_new_product(pool, "NN", root, &score);
    Matrix mean = matrix_wrap_array(COPY(pool, double, prior.mean, n), n, 1);
    matrix_multiply("TN", 1, root, whitened, 1, &mean);
    const double quadratic_form =
        sums->quadratic_form - matrix_compute_inner_product(whitened, whitened);
    *population = (GpPopulation){
        mean.data, matrix_new_product(pool, "TN", root, root), root,
        -0.5 * (sums->log_det + log_det + quadratic_form + (double)count * log(2 * M_PI))};
    return true;
}

typedef struct {
    GpSums sums;
    const GpPrior *prior;
    const GpData *data;
    double *residual; /* capacity data->max_visit_count */
} GpSumsContext;

static void add_pattern(void *argument, const GpPattern *pattern)
{
    GpSumsContext *context = argument;
    const GpData *data = context->data;
    const size_t curve_count = gp_count_mean_curves(&data->regressors);
    const size_t arm_count = gp_count_arm_curves(&data->regressors);
    const size_t knot_count = context->prior->knots.count;
    double z[MAX_MEAN_CURVES], products[MAX_MEAN_CURVES * MAX_MEAN_CURVES];
    gp_sum_regressor_products(&data->regressors, pattern->subjects, pattern->subject_count,
                              products);
    stencils_scatter_stacked(pattern->stencils, pattern->visit_count, pattern->precision, products,
                             curve_count, context->sums.information);
    context->sums.log_det += (double)pattern->subject_count * pattern->log_det;
    for (size_t s = 0; s < pattern->subject_count; s++) {
        const size_t subject = pattern->subjects[s];
        const double *values = data->values + data->row_offsets[subject];
        for (size_t i = 0; i < pattern->visit_count; i++)
            context->residual[i] =
                values[i] - stencil_interpolate(&pattern->stencils[i], context->prior->mu.mean);
        GpSums part = context->sums;
        part.score += gp_get_arm(&data->regressors, subject) * knot_count;
        gp_sums_add_residual(&part, pattern, context->residual, 1);
        context->sums.quadratic_form = part.quadratic_form;
        if (curve_count > arm_count)
            gp_get_regressor_row(&data->regressors, subject, z);
        for (size_t j = arm_count; j < curve_count; j++) {
            part.score = context->sums.score + j * knot_count;
            gp_sums_add_residual(&part, pattern, context->residual, z[j]);
        }
    }
}

bool gp_compute_sums(Pool *pool, const GpPrior *prior, const GpData *data, GpSums *sums)
{
    const size_t size = gp_count_mean_curves(&data->regressors) * prior->knots.count;
    GpSumsContext context = {gp_sums_new(pool, size), prior, data,
                             NEW(pool, double, data->max_visit_count)};
    const bool is_definite = prior_iterate_patterns(prior, data, add_pattern, &context);
    *sums = context.sums;
    return is_definite;
}

MeanPrior prior_stack_mean(Pool *pool, const GpPrior *prior, const GpRegressors *regressors)
{
    const size_t n = prior->knots.count, size = gp_count_mean_curves(regressors) * n;
    if (size == n)
        return prior->mu;
    const size_t arms_size = gp_count_arm_curves(regressors) * n;
    double *mean = NEW(pool, double, size);
    Matrix *covariance = matrix_new(pool, size, size);
    for (size_t i = 0; i < arms_size; i++) {
        mean[i] = prior->mu.mean[i % n];
        for (size_t j = 0; j < arms_size; j++)
            AT(covariance, i, j) = AT(prior->mu.covariance, i % n, j % n) / prior->mu.c;
    }
    for (size_t i = regressors->arm_count ? 0 : n; i < size; i++)
        cblas_daxpy((int)n, 1, &AT(prior->effect_covariance, i % n, 0), 1,
                    &AT(covariance, i, i / n * n), 1);
    return (MeanPrior){mean, covariance, 1};
}

bool gp_compute_population(Pool *pool, const GpPrior *prior, const GpData *data,
                           GpPopulation *population)
{
    SCOPED_POOL(scratch);
    GpSums sums;
    return gp_compute_sums(scratch, prior, data, &sums) &&
           gp_solve_population(pool, prior_stack_mean(scratch, prior, &data->regressors), &sums,
                               data->count, population);
}
