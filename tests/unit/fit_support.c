#include "unit/fit_support.h"

#include "base/random.h"

#include <gsl/gsl_randist.h>
#include <math.h>

const FitSettings auto_fit_settings = {KERNEL_AUTO, TRANSFORM_NONE,           NAN, NAN, NAN, NAN,
                                       NAN,         .outliers = OUTLIERS_AUTO};

double evaluate_reference_kernel(const FitSettings *settings, double t, double u)
{
    const double r = fabs(t - u) / settings->length;
    const double shapes[] = {[KERNEL_SE] = exp(-r * r / 2),
                             [KERNEL_EXPONENTIAL] = exp(-r),
                             [KERNEL_MATERN32] = (1 + sqrt(3) * r) * exp(-sqrt(3) * r),
                             [KERNEL_MATERN52] =
                                 (1 + sqrt(5) * r + 5 * r * r / 3) * exp(-sqrt(5) * r)};
    return settings->variance * (shapes[settings->kernel] + (t == u ? 1e-8 : 0));
}

const GpData *build_gp_data(const double (*rows)[3], size_t count)
{
    uint32_t *subject = NEW(pool, uint32_t, count);
    double *times = NEW(pool, double, count), *values = NEW(pool, double, count);
    const char **ids = NEW(pool, const char *, count);
    size_t subject_count = 0;
    for (size_t row = 0; row < count; row++) {
        subject[row] = (uint32_t)rows[row][0];
        times[row] = rows[row][1];
        values[row] = rows[row][2];
        for (; subject_count <= subject[row]; subject_count++)
            ids[subject_count] = pool_format(pool, "s%zu", subject_count);
    }
    return gp_data_add_rows(pool, &gp_empty_data,
                            &(GpRows){subject_count, count, ids, subject, times, values});
}

static void draw_times(const gsl_rng *rng, SamplingScheme sampling, double *times)
{
    const size_t count = (size_t)sampling.span + 1;
    double *integer_times = NEW(pool, double, count);
    for (size_t t = 0; t < count; t++)
        integer_times[t] = (double)t;
    if (sampling.has_integer_times)
        gsl_ran_choose(rng, times, sampling.visit_count, integer_times, count,
                       sizeof *integer_times);
    for (size_t v = 0; !sampling.has_integer_times && v < sampling.visit_count; v++)
        times[v] = gsl_ran_flat(rng, 0, sampling.span);
}

const GpData *simulate_gp_data(const FitSettings *true_settings, SamplingScheme sampling)
{
    const size_t n = sampling.visit_count;
    const gsl_rng *rng = random_new_stream(pool, sampling.seed, 0, 0);
    const double phase = gsl_ran_flat(rng, 0, 2 * M_PI);
    double (*rows)[3] = pool_alloc(pool, sampling.subject_count * n, sizeof *rows);
    double *times = NEW(pool, double, n), *normals = NEW(pool, double, n);
    Matrix *factor = matrix_new(pool, n, n);
    for (size_t i = 0; i < sampling.subject_count; i++) {
        draw_times(rng, sampling, times);
        for (size_t v = 0; v < n; v++) {
            normals[v] = gsl_ran_ugaussian(rng);
            for (size_t w = 0; w < n; w++)
                AT(factor, v, w) = evaluate_reference_kernel(true_settings, times[v], times[w]) +
                                   (v == w) * true_settings->noise;
        }
        ck_assert(cholesky_factorize(factor));
        for (size_t v = 0; v < n; v++) {
            double *row = rows[i * n + v];
            row[0] = (double)i;
            row[1] = times[v];
            row[2] = true_settings->mean + sin(phase + 4 * times[v] / sampling.span) +
                     cblas_ddot((int)n, &AT(factor, v, 0), 1, normals, 1);
        }
    }
    return build_gp_data((const double (*)[3])rows, sampling.subject_count * n);
}

const GpData *rescale_gp_data(const GpData *data, double time_offset, double time_scale,
                              double value_offset, double value_scale)
{
    double (*rows)[3] = pool_alloc(pool, data->count, sizeof *rows);
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++) {
            rows[row][0] = (double)i;
            rows[row][1] = time_offset + time_scale * data->times[row];
            rows[row][2] = value_offset + value_scale * data->values[row];
        }
    return build_gp_data((const double (*)[3])rows, data->count);
}

const GpData *select_subject_range(const GpData *data, size_t first, size_t count)
{
    size_t *subjects = NEW(pool, size_t, count);
    for (size_t i = 0; i < count; i++)
        subjects[i] = first + i;
    return gp_data_select_subjects(pool, data, subjects, count);
}

const GpFit *fit_or_fail(const GpData *data, FitSettings settings)
{
    const GpFit *fit = gp_fit_model(pool, data, &settings, nullptr, &error);
    SUCCEEDS(fit);
    return fit;
}

/* Writes to `out` the noise-free covariance between each measurement and the curve of `subject` at
 * `time`. */
static void compute_dense_cross_covariance(const FitSettings *settings, const GpData *data,
                                           size_t subject, double time, double *out)
{
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++)
            out[row] = (1 / settings->c + (i == subject)) *
                       evaluate_reference_kernel(settings, data->times[row], time);
}

/* Returns the Cholesky factor of the joint covariance, and the whitened residuals in *whitened. */
static Matrix *factorize_joint_covariance(const FitSettings *settings, const GpData *data,
                                          Matrix **whitened)
{
    Matrix *joint = matrix_new(pool, data->count, data->count);
    *whitened = matrix_new(pool, data->count, 1);
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++) {
            compute_dense_cross_covariance(settings, data, i, data->times[row], &AT(joint, row, 0));
            AT(joint, row, row) += settings->noise;
            AT(*whitened, row, 0) = data->values[row] - settings->mean;
        }
    ck_assert(cholesky_factorize(joint));
    cholesky_whiten(joint, *whitened);
    return joint;
}

Forecast compute_dense_forecast(const FitSettings *settings, const GpData *data, size_t subject,
                                double time)
{
    Matrix *whitened, *cross = matrix_new(pool, data->count, 1);
    const Matrix *factor = factorize_joint_covariance(settings, data, &whitened);
    compute_dense_cross_covariance(settings, data, subject, time, cross->data);
    cholesky_whiten(factor, cross);
    const double prior_variance = (1 / settings->c + (subject < data->subject_count)) *
                                  evaluate_reference_kernel(settings, time, time);
    return (Forecast){settings->mean + matrix_compute_inner_product(cross, whitened),
                      prior_variance - matrix_compute_inner_product(cross, cross), settings->noise};
}

double compute_dense_log_likelihood(const FitSettings *settings, const GpData *data)
{
    Matrix *whitened;
    const Matrix *factor = factorize_joint_covariance(settings, data, &whitened);
    return -(cholesky_get_log_det(factor) + matrix_compute_inner_product(whitened, whitened) +
             (double)data->count * log(2 * M_PI)) /
           2;
}
