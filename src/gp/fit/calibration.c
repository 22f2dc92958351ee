#include "gp/fit/calibration.h"

#include "gp/fit/fit_internal.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

/* The model's own variance counts as this many degrees of freedom. */
static constexpr double MODEL_DF = 3;

typedef struct {
    double observed, expected, expected_squares; /* sums of e^2, v and v^2 */
} InfluenceSums;

typedef struct {
    const GpData *data;
    const double *stack;
    const Matrix *directions; /* g: targets x knots */
    InfluenceSums *sums;      /* per target */
    double *loadings;         /* A g: one value per visit */
    double *weights;          /* B^-1 A g: targets x visits */
    double *residuals;
} InfluenceContext;

static void add_pattern_influence(void *argument, const GpPattern *pattern)
{
    const InfluenceContext *context = argument;
    const GpData *data = context->data;
    const size_t n = pattern->visit_count, target_count = context->directions->size1;
    for (size_t k = 0; k < target_count; k++) {
        double *weights = context->weights + k * n;
        for (size_t v = 0; v < n; v++)
            context->loadings[v] =
                stencil_interpolate(&pattern->stencils[v], &AT(context->directions, k, 0));
        for (size_t v = 0; v < n; v++)
            weights[v] = cblas_ddot((int)n, pattern->precision + v * n, 1, context->loadings, 1);
        const double expected = cblas_ddot((int)n, weights, 1, context->loadings, 1);
        context->sums[k].expected += (double)pattern->subject_count * expected;
        context->sums[k].expected_squares += (double)pattern->subject_count * expected * expected;
    }
    double z[MAX_MEAN_CURVES];
    for (size_t s = 0; s < pattern->subject_count; s++) {
        const size_t subject = pattern->subjects[s];
        gp_get_regressor_row(&data->regressors, subject, z);
        for (size_t v = 0; v < n; v++)
            context->residuals[v] = data->values[data->row_offsets[subject] + v] -
                                    stack_interpolate(&pattern->stencils[v], context->stack, z,
                                                      gp_count_mean_curves(&data->regressors),
                                                      context->directions->size2);
        for (size_t k = 0; k < target_count; k++)
            context->sums[k].observed +=
                pow(cblas_ddot((int)n, context->weights + k * n, 1, context->residuals, 1), 2);
    }
}

/* The effective number of subjects is (sum v)^2 / sum v^2, after Satterthwaite. */
static Calibration compute_calibration(InfluenceSums sums, const GpData *data)
{
    if (!isnormal(sums.expected_squares)) /* no measurement bears on the target */
        return (Calibration){1, gsl_cdf_ugaussian_Pinv(0.975)};
    const double residual_df = gp_count_residual_df(data);
    const double effective_count = sums.expected * sums.expected / sums.expected_squares;
    const double df = fmax(effective_count - ((double)data->subject_count - residual_df), 0);
    const double ratio_sum = df > 0 ? effective_count * sums.observed / sums.expected : 0;
    return (Calibration){(ratio_sum + MODEL_DF) / (df + MODEL_DF),
                         gsl_cdf_tdist_Pinv(0.975, fmax(fmin(df + MODEL_DF, residual_df), 1))};
}

const Calibration *gp_calibrate_targets(Pool *pool, const GpFit *fit, Times times,
                                        const Matrix *targets, Error *error)
{
    const size_t count = targets->size1;
    Calibration *calibrations = NEW(pool, Calibration, count);
    for (size_t k = 0; k < count; k++)
        calibrations[k] = (Calibration){1, gsl_cdf_ugaussian_Pinv(0.975)};
    if (fit->is_covariance_fixed)
        return calibrations;
    SCOPED_POOL(scratch);
    const GpData *data = fit->data;
    const Times knots =
        knots_choose(scratch, times, (Times){data->distinct_count, data->distinct_times},
                     gp_fit_get_spacing(fit));
    const GpPrior prior = gp_fit_average_priors(scratch, fit, knots);
    GpPopulation population;
    if (!gp_compute_population(scratch, &prior, data, &population)) {
        error_set(error, SINGULAR_VISITS);
        return nullptr;
    }
    double z[MAX_MEAN_CURVES];
    gp_get_average_row(data, z);
    const Matrix *covariance = stack_combine_covariance(scratch, population.covariance, z,
                                                        gp_count_mean_curves(&data->regressors));
    size_t *time_knots = NEW(scratch, size_t, times.count);
    for (size_t t = 0; t < times.count; t++)
        time_knots[t] = times_find_lower_bound(knots, times.items[t]);
    InfluenceContext context = {
        data,
        population.mean,
        matrix_new_product(
            scratch, "NN", targets,
            matrix_select(scratch, covariance, time_knots, times.count, nullptr, knots.count)),
        NEW(scratch, InfluenceSums, count),
        NEW(scratch, double, data->max_visit_count),
        NEW(scratch, double, (count * data->max_visit_count)),
        NEW(scratch, double, data->max_visit_count)};
    if (!prior_iterate_patterns(&prior, data, add_pattern_influence, &context)) {
        error_set(error, SINGULAR_VISITS);
        return nullptr;
    }
    for (size_t k = 0; k < count; k++)
        calibrations[k] = compute_calibration(context.sums[k], data);
    return calibrations;
}
