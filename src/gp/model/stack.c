#include "gp/model/stack.h"

void gp_get_regressor_row(const GpRegressors *regressors, size_t subject, double *z)
{
    const size_t arm_count = gp_count_arm_curves(regressors), arm = gp_get_arm(regressors, subject);
    for (size_t a = 0; a < arm_count; a++)
        z[a] = a == arm;
    for (size_t j = 0; j < regressors->covariate_count; j++)
        z[arm_count + j] = regressors->covariates[subject * regressors->covariate_count + j];
}

void gp_count_arm_subjects(const GpData *data, size_t *counts)
{
    memset(counts, 0, gp_count_arm_curves(&data->regressors) * sizeof *counts);
    for (size_t i = 0; i < data->subject_count; i++)
        counts[gp_get_arm(&data->regressors, i)]++;
}

void gp_get_average_row(const GpData *data, double *z)
{
    const size_t arm_count = gp_count_arm_curves(&data->regressors);
    size_t counts[MAX_ARMS];
    gp_count_arm_subjects(data, counts);
    memset(z, 0, gp_count_mean_curves(&data->regressors) * sizeof *z);
    for (size_t a = 0; a < arm_count; a++)
        z[a] = data->subject_count ? (double)counts[a] / (double)data->subject_count
                                   : 1 / (double)arm_count;
}

double gp_count_residual_df(const GpData *data)
{
    size_t counts[MAX_ARMS], rank = data->regressors.covariate_count;
    gp_count_arm_subjects(data, counts);
    for (size_t a = 0; a < gp_count_arm_curves(&data->regressors); a++)
        rank += counts[a] > 0;
    return (double)data->subject_count - (double)rank;
}

void gp_sum_regressor_products(const GpRegressors *regressors, const size_t *subjects, size_t count,
                               double *products)
{
    const size_t curve_count = gp_count_mean_curves(regressors);
    memset(products, 0, curve_count * curve_count * sizeof *products);
    double z[MAX_MEAN_CURVES];
    for (size_t s = 0; s < count; s++) {
        gp_get_regressor_row(regressors, subjects[s], z);
        for (size_t j = 0; j < curve_count; j++)
            for (size_t l = 0; z[j] != 0 && l < curve_count; l++)
                products[j * curve_count + l] += z[j] * z[l];
    }
}

static Matrix get_block(const Matrix *m, size_t row, size_t column, size_t size)
{
    return (Matrix){
        .size1 = size, .size2 = size, .tda = m->tda, .data = &AT(m, row * size, column * size)};
}

void stencils_scatter_stacked(const Stencil *stencils, size_t n, const double *block,
                              const double *products, size_t curve_count, Matrix *m)
{
    for (size_t j = 0; j < curve_count; j++)
        for (size_t l = 0; l < curve_count; l++)
            if (products[j * curve_count + l] != 0) {
                Matrix part = get_block(m, j, l, m->size1 / curve_count);
                stencils_scatter(stencils, n, block, products[j * curve_count + l], &part);
            }
}

double *stack_combine_curves(Pool *pool, const double *stack, const double *z, size_t curve_count,
                             size_t knot_count)
{
    double *curve = NEW(pool, double, knot_count);
    for (size_t j = 0; j < curve_count; j++)
        cblas_daxpy((int)knot_count, z[j], stack + j * knot_count, 1, curve, 1);
    return curve;
}

Matrix *stack_combine_covariance(Pool *pool, const Matrix *covariance, const double *z,
                                 size_t curve_count)
{
    const size_t knot_count = covariance->size1 / curve_count;
    Matrix *combined = matrix_new(pool, knot_count, knot_count);
    for (size_t j = 0; j < curve_count; j++)
        for (size_t l = 0; l < curve_count; l++)
            if (z[j] * z[l] != 0) {
                const Matrix part = get_block(covariance, j, l, knot_count);
                matrix_add(combined, z[j] * z[l], &part);
            }
    return combined;
}
