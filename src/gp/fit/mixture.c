/* Evaluates the mixture components of a fit at arbitrary times. */
#include "gp/fit/fit_internal.h"

#include <math.h>

static Matrix *average_kernel(Pool *pool, const GpFit *fit, const MixtureComponent *component,
                              Times rows, Times columns)
{
    Matrix *sum = matrix_new(pool, rows.count, columns.count);
    for (size_t d = 0; d < component->draw_count; d++) {
        SCOPED_POOL(scratch);
        matrix_add(
            sum, 1 / (double)component->draw_count,
            kernel_build_covariance(scratch, &fit->scaling, &component->draws[d], rows, columns));
    }
    return sum;
}

Covariances evaluate_fit_component(Pool *pool, const GpFit *fit, const MixtureComponent *component,
                                   Times times)
{
    SCOPED_POOL(scratch);
    Matrix *curves = average_kernel(pool, fit, component, times, times);
    if (component->correction) {
        Matrix *cross = average_kernel(scratch, fit, component, fit->anchors, times);
        cholesky_whiten(component->factor, cross);
        matrix_multiply("TN", 1, cross,
                        matrix_new_product(scratch, "NN", component->correction, cross), 1, curves);
    }
    double *noise = NEW(pool, double, times.count);
    for (size_t d = 0; d < component->draw_count; d++) {
        const double *log_noise =
            kernel_compute_log_noise(scratch, &fit->scaling, &component->draws[d], times);
        for (size_t i = 0; i < times.count; i++)
            noise[i] += exp(log_noise[i]) / (double)component->draw_count;
    }
    for (size_t i = 0; i < times.count; i++)
        noise[i] = log(noise[i]);
    return (Covariances){.curves = curves, .log_noise = noise};
}

Covariances average_fit_components(Pool *pool, const GpFit *fit, Times times)
{
    Matrix *curves = matrix_new(pool, times.count, times.count);
    double *noise = NEW(pool, double, times.count);
    for (size_t m = 0; m < fit->component_count; m++) {
        SCOPED_POOL(scratch);
        const MixtureComponent *component = &fit->components[m];
        const Covariances covariances = evaluate_fit_component(scratch, fit, component, times);
        matrix_add(curves, component->weight, covariances.curves);
        for (size_t i = 0; i < times.count; i++)
            noise[i] += component->weight * exp(covariances.log_noise[i]);
    }
    for (size_t i = 0; i < times.count; i++)
        noise[i] = log(noise[i]);
    return (Covariances){.curves = curves, .log_noise = noise};
}

double compute_change_variance(const GpFit *fit)
{
    static const double times[] = {0, 0.25, 0.5, 0.75, 1};
    SCOPED_POOL(scratch);
    const Matrix *k = average_fit_components(scratch, fit, (Times){COUNT_OF(times), times}).curves;
    double variance = 0;
    for (size_t i = 0; i < COUNT_OF(times); i++)
        for (size_t j = 0; j < i; j++)
            variance = fmax(variance, AT(k, i, i) + AT(k, j, j) - 2 * AT(k, i, j));
    return variance;
}

/* Returns the prior of `component`, or the average if it is nullptr, in data units. */
static GpPrior build_prior(Pool *pool, const GpFit *fit, const MixtureComponent *component,
                           Times knots)
{
    SCOPED_POOL(scratch);
    const Standardization *scaling = &fit->scaling;
    const Times times = standardize_times(scratch, scaling, knots);
    const Covariances standard = component ? evaluate_fit_component(scratch, fit, component, times)
                                           : average_fit_components(scratch, fit, times);
    const double unit = scaling->scale * scaling->scale;
    Matrix *covariance = matrix_copy(pool, standard.curves);
    if (fit->report.values.kernel == KERNEL_AUTO)
        add_extrapolation_variance(times, fit->change_variance, covariance);
    gsl_matrix_scale(covariance, unit);
    double *noise = NEW(pool, double, knots.count);
    const double fixed_noise = fit->report.values.noise;
    for (size_t i = 0; i < knots.count; i++)
        noise[i] = fixed_noise > 0 ? fixed_noise : unit * exp(standard.log_noise[i]);
    if (is_covariance_supplied(&fit->report.values.supplied))
        covariance = supplied_build_covariance(pool, &fit->report.values.supplied, knots, noise);
    return (GpPrior){component ? component->weight : 1,
                     knots,
                     mean_build_prior(pool, fit, knots, covariance),
                     covariance,
                     noise,
                     mean_build_effect_covariance(pool, fit, knots)};
}

size_t gp_fit_count_components(const GpFit *fit)
{
    return fit->component_count;
}

GpPrior gp_fit_build_prior(Pool *pool, const GpFit *fit, size_t component, Times knots)
{
    return build_prior(pool, fit, &fit->components[component], knots);
}

GpPrior gp_fit_average_priors(Pool *pool, const GpFit *fit, Times knots)
{
    return build_prior(pool, fit, nullptr, knots);
}

const GpFit *gp_fit_select_mode(Pool *pool, const GpFit *fit)
{
    if (fit->component_count == 1)
        return fit;
    GpFit *mode = COPY(pool, GpFit, fit, 1);
    mode->components[0] = fit->components[fit->component_count];
    mode->component_count = 1;
    return mode;
}

double compute_knot_spacing(const Standardization *scaling, const Parameters *p)
{
    static const double knots_per_length[] = {
        [KERNEL_SE] = 6, [KERNEL_MATERN52] = 10, [KERNEL_MATERN32] = 20, [KERNEL_EXPONENTIAL] = 50};
    return kernel_get_min_length(scaling, p) / knots_per_length[p->shape];
}

double gp_fit_get_spacing(const GpFit *fit)
{
    return fit->spacing * fit->scaling.span;
}
