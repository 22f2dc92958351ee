/* Fits one stationary kernel by marginal likelihood, with the mean curve integrated out. */
#include "gp/fit/fit_internal.h"

#include <math.h>

constexpr int MAX_SAMPLE_VISITS = 100;
constexpr int MAX_EXACT_KNOTS = 100;
constexpr int INITIAL_KNOTS = 40;
constexpr int MAX_FIT_KNOTS = 160;

static const double MAX_WORK = 4e7;

/* Below this measurement count, the maximum likelihood variance or noise is often 0. */
static const double SMALL_SAMPLE_SIZE = 50;

/* Returns the prior sd of a log parameter: near `min_sd` to regularise small samples, rising to 10
 * min_sd for large ones. */
static double compute_prior_sd(const GpFitContext *context, double min_sd)
{
    return min_sd * fmin(10, 1 + pow((double)context->fit->data->count / SMALL_SAMPLE_SIZE, 2));
}

static void init_parameter(MapEstimate *estimate, Parameter parameter, double fixed_value,
                           double start, double sd)
{
    if (isnan(fixed_value))
        add_free_parameter(estimate, parameter, start, sd);
    else
        estimate->mode.values[parameter] = fixed_value;
}

/* `log_variance` is the log residual variance about the mean curve. */
static MapEstimate build_initial_estimate(const GpFitContext *context, Kernel kernel,
                                          double log_variance)
{
    const FitSettings *settings = context->settings;
    MapEstimate estimate = {.mode = init_kernel_parameters(kernel)};
    estimate.mode.is_tied = true;
    init_parameter(&estimate, VARIANCE, standardize_log_variance(context, settings->variance),
                   log_variance, compute_prior_sd(context, 1));
    init_parameter(&estimate, LENGTH, log(settings->length / context->fit->scaling.span), log(0.3),
                   compute_prior_sd(context, 0.5));
    init_parameter(&estimate, NOISE, standardize_log_variance(context, settings->noise),
                   log_variance - 2, compute_prior_sd(context, 1));
    estimate.mode.values[PRIOR_COUNT] = isnan(settings->c) ? 0 : log(settings->c);
    return estimate;
}

/* The likelihood may be multimodal in the length scale, so initialise by grid search. */
static void select_initial_values(const FitSample *sample, MapEstimate *estimate)
{
    static const double lengths[] = {0.02, 0.06, 0.2, 0.6, 2}, noises[] = {-2, 1};
    const Hyperprior *prior = &estimate->prior;
    double best_score = -INFINITY;
    for (size_t l = 0; prior->sd[LENGTH] > 0 && l < COUNT_OF(lengths); l++)
        for (size_t n = 0; n < COUNT_OF(noises); n++) {
            Parameters p = estimate->mode;
            p.values[LENGTH] = log(lengths[l]);
            if (prior->sd[NOISE] > 0)
                p.values[NOISE] = prior->mean[NOISE] + noises[n];
            const double score = compute_log_posterior(sample, prior, &p, nullptr);
            if (score > best_score) {
                best_score = score;
                estimate->mode = p;
            }
        }
}

/* Integrates the mean out under the kernel of `smooth`. Taken as known, a mean that was smoothed
 * from the same data would bias the variance down and the length up. With `is_free`, the
 * parameters of that kernel are estimated along with the others. */
static void untie_mean(MapEstimate *estimate, const MapEstimate *smooth, bool is_free)
{
    estimate->mode.is_tied = false;
    for (size_t j = MEAN_VARIANCE; j < PARAMETER_COUNT; j++) {
        estimate->mode.values[j] = smooth->mode.values[j];
        estimate->prior.mean[j] = smooth->prior.mean[j];
        estimate->prior.sd[j] = is_free ? smooth->prior.sd[j] : 0;
    }
    if (is_free)
        add_free_parameter(estimate, MEAN_ROUGH, smooth->mode.values[NOISE] - 5, 3);
}

static bool refine_estimate(const GpFitContext *context, const FitSample *sample,
                            MapEstimate *estimate, double progress)
{
    return monitor_report_progress(context->monitor, "fitting", progress, context->error) &&
           maximize_posterior(sample, estimate, 1e-5, context->monitor, context->error);
}

/* Leaves in *sample the data that `estimate` was fitted to. */
static bool estimate_from_data(const GpFitContext *context, Kernel kernel, FitSample *sample,
                               MapEstimate *estimate)
{
    const FitSettings *settings = context->settings;
    GpFit *fit = context->fit;
    Pool *scratch = context->scratch;
    const Standardization *scaling = &fit->scaling;
    const GpData *data = subsample_data(scratch, fit->data, MAX_SAMPLE_VISITS, MAX_WORK);
    *sample =
        sample_new(scratch, scaling, data,
                   sample_choose_knots(scratch, scaling, data, MAX_EXACT_KNOTS, INITIAL_KNOTS));
    fit->report.subject_count = data->subject_count;
    fit->report.observation_count = data->count;

    /* With one subject, a smoothed mean would absorb all of the variance. */
    const bool is_untied = data->subject_count > 1 && isnan(settings->c + settings->mean);
    const bool has_smoothed_mu0 = is_untied && !isnan(settings->c);
    const bool has_own_kernel = isnan(settings->c) && can_estimate_mean_prior(data);
    const bool is_fixed = !isnan(settings->variance + settings->length + settings->noise);
    MapEstimate smooth = {};
    if ((is_untied && !mean_fit_smoother(context, sample, &smooth)) ||
        (has_smoothed_mu0 &&
         !mean_curve_fit(context, sample, &smooth.mode,
                         build_covariances(scratch, sample, &smooth.mode), &fit->mean)))
        return false;
    *estimate = build_initial_estimate(context, kernel, smooth.mode.values[NOISE]);
    if (is_fixed && !has_own_kernel)
        return true;
    if ((double)data->count < SMALL_SAMPLE_SIZE && !is_fixed && !fit->report.remark)
        fit->report.remark = "So few measurements leave these values in doubt, which a named "
                             "kernel's bands ignore; kernel=auto allows for it.";
    if (is_untied)
        untie_mean(estimate, &smooth, has_own_kernel);
    select_initial_values(sample, estimate);
    if (!refine_estimate(context, sample, estimate, 0.3))
        return false;

    const double knot_count =
        fmin(MAX_FIT_KNOTS, 1 / compute_knot_spacing(scaling, &estimate->mode));
    if (sample->on_knots || knot_count < 1.25 * INITIAL_KNOTS)
        return true;
    *sample =
        sample_new(scratch, scaling, data,
                   sample_choose_knots(scratch, scaling, data, MAX_FIT_KNOTS, (size_t)knot_count));
    return refine_estimate(context, sample, estimate, 0.6);
}

bool fit_single_kernel(const GpFitContext *context, Kernel kernel)
{
    GpFit *fit = context->fit;
    FitSettings *values = &fit->report.values;
    MapEstimate estimate = build_initial_estimate(context, kernel, 0);
    FitSample sample = {};
    if (fit->data->count &&
        isnan(values->variance + values->length + values->noise + values->mean + values->c) &&
        !estimate_from_data(context, kernel, &sample, &estimate))
        return false;

    const Parameters *mode = COPY(context->pool, Parameters, &estimate.mode, 1);
    fit->component_count = 1;
    fit->components[0] = (MixtureComponent){.weight = 1, .draw_count = 1, .draws = mode};
    fit->spacing = compute_knot_spacing(&fit->scaling, mode);
    if (fit->mean.knots.count)
        fit->spacing = fmin(fit->spacing, exp(fit->mean.parameters.values[MEAN_LENGTH]) / 10);

    const double unit = pow(fit->scaling.scale, 2), start = 0;
    const double *noise =
        kernel_compute_log_noise(context->scratch, &fit->scaling, mode, (Times){1, &start});
    values->kernel = kernel;
    if (isnan(values->variance))
        values->variance = unit * exp(mode->values[VARIANCE]);
    if (isnan(values->length))
        values->length = fit->scaling.span * exp(mode->values[LENGTH]);
    if (isnan(values->noise))
        values->noise = unit * exp(*noise);
    if (estimate.prior.sd[MEAN_VARIANCE] == 0)
        return true;
    mean_limit_smoothing(context, mode);
    return mean_set_kernel(context, &sample, mode);
}
