/* The prior of the population mean curve. */
#include "gp/fit/fit_internal.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* The prior sd of the mean's level is 5 times that of the values, and of its trend 10 times. */
static constexpr double WIDE_LINE_VARIANCE = 25;

/* Of mean_limit_smoothing: the multiple of noise / r, and the r at which half of it applies. */
static constexpr double MIN_ROUGHNESS_FACTOR = 20;
static constexpr double HALF_EFFECT_REPLICATES = 30;

/* Prior of the mean's nonlinear part when there are no data, in standard units. */
static constexpr double DEFAULT_MEAN_VARIANCE = 4;
static constexpr double DEFAULT_MEAN_LENGTH = 0.2;

bool mean_fit_smoother(const GpFitContext *context, const FitSample *sample, MapEstimate *smooth)
{
    *smooth = (MapEstimate){.mode = init_kernel_parameters(KERNEL_SE)};
    add_free_parameter(smooth, NOISE, -1, 4);
    add_free_parameter(smooth, MEAN_VARIANCE, -1, 3);
    const bool has_own_prior = isnan(context->settings->c);
    add_free_parameter(smooth, MEAN_LENGTH, log(has_own_prior ? 0.8 : 0.4), 1);
    smooth->mode.values[MEAN_ROUGH] = -INFINITY;
    if (has_own_prior)
        smooth->mode.values[MEAN_LINE] = log(WIDE_LINE_VARIANCE);
    for (size_t j = 0; j < MEAN_TERMS; j++)
        add_free_parameter(smooth, MEAN_WARP + j, 0, 0.7 / (double)(j + 1));
    return maximize_posterior(sample, smooth, 0.05, context->monitor, context->error);
}

bool mean_curve_fit(const GpFitContext *context, const FitSample *sample, const Parameters *p,
                    Covariances covariances, MeanCurve *curve)
{
    const size_t count = sample->knots.count;
    Likelihood likelihood;
    Matrix *factor = matrix_copy(context->scratch, covariances.mean);
    if (!likelihood_evaluate(context->scratch, sample, covariances, &likelihood) ||
        !cholesky_factorize(factor))
        return FAIL(context->error, SINGULAR_VISITS);
    Matrix weights = matrix_wrap_array(
        COPY(context->pool, double, likelihood.population.mean, count), count, 1);
    cholesky_solve(factor, &weights);
    const Times knots = {count, COPY(context->pool, double, sample->knots.items, count)};
    *curve = (MeanCurve){*p, knots, weights.data};
    return true;
}

double *mean_curve_evaluate(Pool *pool, const Standardization *scaling, const MeanCurve *curve,
                            Times times)
{
    double *mean = NEW(pool, double, times.count);
    if (curve->knots.count) {
        const Matrix *cross =
            kernel_build_mean_covariance(pool, scaling, &curve->parameters, times, curve->knots);
        for (size_t i = 0; i < times.count; i++)
            mean[i] = cblas_ddot((int)cross->size2, &AT(cross, i, 0), 1, curve->weights, 1);
    }
    return mean;
}

/* Smoothing biases the mean by a fraction of its standard error, and gains little once a time has
 * many subjects. With r measurements per time, the roughness then stays above a multiple of
 * noise / r, so that the estimate approaches one free mean per visit. */
void mean_limit_smoothing(const GpFitContext *context, const Parameters *p)
{
    const GpData *data = context->fit->data;
    const double r = (double)data->count / (double)data->distinct_count;
    if (isnan(context->settings->c))
        context->fit->scaling.min_mean_roughness = MIN_ROUGHNESS_FACTOR * exp(p->values[NOISE]) /
                                                   r / (1 + pow(HALF_EFFECT_REPLICATES / r, 4));
}

bool mean_set_kernel(const GpFitContext *context, const FitSample *sample, const Parameters *p)
{
    GpFit *fit = context->fit;
    Pool *scratch = context->scratch;
    Covariances covariances = average_fit_components(scratch, fit, sample->knots);
    covariances.mean =
        kernel_build_mean_covariance(scratch, &fit->scaling, p, sample->knots, sample->knots);
    MeanCurve curve;
    if (!mean_curve_fit(context, sample, p, covariances, &curve))
        return false;
    if (!isnan(context->settings->c)) {
        fit->mean = curve;
        return true;
    }
    fit->mean_kernel = COPY(context->pool, Parameters, p, 1);
    fit->mean_variation = gsl_stats_variance(
        mean_curve_evaluate(scratch, &fit->scaling, &curve, curve.knots), 1, curve.knots.count);
    fit->spacing = fmin(fit->spacing, exp(p->values[MEAN_LENGTH]) / 10);
    return true;
}

void add_extrapolation_variance(Times times, double variance, Matrix *covariance)
{
    for (size_t i = 0; i < times.count; i++) {
        const bool is_late = times.items[i] > 1;
        const double left = is_late ? times.items[i] - 1 : -times.items[i];
        for (size_t j = 0; left > 0 && j < times.count; j++) {
            const double right = fmax(0, is_late ? times.items[j] - 1 : -times.items[j]);
            AT(covariance, i, j) += variance * left * right * (1 + fmin(left, right)) *
                                    (i == j ? 1 + KERNEL_NUGGET : 1);
        }
    }
}

/* Returns Omega in standard units, where there are no data to estimate it from. */
static Matrix *build_default_covariance(Pool *pool, const GpFit *fit, Times times)
{
    Standardization range = fit->scaling;
    if (fit->report.values.time_span > 0) {
        range.origin = fit->report.values.time_origin;
        range.span = fit->report.values.time_span;
    }
    Parameters p = init_kernel_parameters(KERNEL_MATERN52);
    p.values[MEAN_LINE] = log(WIDE_LINE_VARIANCE);
    p.values[MEAN_VARIANCE] = log(DEFAULT_MEAN_VARIANCE);
    p.values[MEAN_LENGTH] = log(DEFAULT_MEAN_LENGTH);
    p.values[MEAN_ROUGH] = -INFINITY;
    const Times standard = standardize_times(pool, &range, times);
    return kernel_build_mean_covariance(pool, &range, &p, standard, standard);
}

MeanPrior mean_build_prior(Pool *pool, const GpFit *fit, Times times, const Matrix *curves)
{
    const Standardization *scaling = &fit->scaling;
    const Times standard = standardize_times(pool, scaling, times);
    Pool *scratch = pool_new();
    double *mean = COPY(pool, double, mean_curve_evaluate(scratch, scaling, &fit->mean, standard),
                        times.count);
    pool_free(scratch);
    for (size_t i = 0; i < times.count; i++)
        mean[i] = scaling->centre + scaling->scale * mean[i];
    if (!isnan(fit->report.values.c))
        return (MeanPrior){mean, curves, fit->report.values.c};

    Matrix *covariance =
        fit->mean_kernel
            ? kernel_build_mean_covariance(pool, scaling, fit->mean_kernel, standard, standard)
            : build_default_covariance(pool, fit, times);
    if (fit->mean_kernel)
        add_extrapolation_variance(standard, fit->mean_variation + fit->change_variance,
                                   covariance);
    gsl_matrix_scale(covariance, scaling->scale * scaling->scale);
    return (MeanPrior){mean, covariance, 1};
}

const Matrix *mean_build_effect_covariance(Pool *pool, const GpFit *fit, Times times)
{
    if (gp_count_mean_curves(&fit->data->regressors) == 1)
        return nullptr;
    if (fit->effects)
        return effects_build_covariance(pool, fit->effects, times);
    Matrix *covariance = build_default_covariance(pool, fit, times);
    gsl_matrix_scale(covariance, fit->scaling.scale * fit->scaling.scale);
    return covariance;
}
