/* Checks identifiability, standardises the data and selects the fitting method. */
#include "base/text.h"
#include "gp/fit/fit_internal.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* Limits the evenly spaced knots of all mean curves together, as the cost is cubic in them. */
static constexpr double MAX_STACKED_KNOTS = 640;

/* Returns the `set` command for the unset kernel settings. */
static const char *format_missing_settings(Pool *pool, const FitSettings *settings)
{
    return pool_format(pool, "`set%s%s%s`", isnan(settings->variance) ? " variance=V" : "",
                       isnan(settings->length) ? " length=L" : "",
                       isnan(settings->noise) ? " noise=S" : "");
}

static bool has_longitudinal_subject(const GpData *data)
{
    for (size_t i = 0; i < data->subject_count; i++)
        if (data->times[data->row_offsets[i]] < data->times[data->row_offsets[i + 1] - 1])
            return true;
    return false;
}

static bool has_distinct_values(const GpData *data)
{
    for (size_t row = 1; row < data->count; row++)
        if (data->values[row] != data->values[0])
            return true;
    return false;
}

/* Returns the reason why `data` cannot identify the unset `settings`, or nullptr. */
static const char *check_identifiability(const GpData *data, const FitSettings *settings)
{
    if (!isnan(settings->variance + settings->length + settings->noise))
        return nullptr;
    if (!data->count)
        return "there are no data to fit: `load` some, or describe the curves";
    if (data->count < 3)
        return "one or two measurements are too few to fit: add more, or describe the curves";
    if (!has_distinct_values(data))
        return "every value is the same, so the data say nothing of how curves vary: describe them";
    if (isnan(settings->length) && !has_longitudinal_subject(data))
        return "no subject was seen at two different times, so the data cannot show how a curve "
               "moves: describe the curves";
    if (data->max_visit_count == 1 && isnan(settings->variance) && isnan(settings->noise))
        return "every subject was seen once, so noise cannot be told from differences between "
               "subjects: give either";
    return nullptr;
}

static bool init_standardization(GpFit *fit, const FitSettings *settings, Error *error)
{
    const GpData *data = fit->data;
    Standardization *scaling = &fit->scaling;
    *scaling = (Standardization){.span = settings->length, .scale = sqrt(settings->variance)};
    if (data->count) {
        scaling->origin = data->distinct_times[0];
        scaling->centre = gsl_stats_mean(data->values, 1, data->count);
    }
    if (data->distinct_count > 1)
        scaling->span = data->distinct_times[data->distinct_count - 1] - scaling->origin;
    if (!isnan(settings->mean))
        scaling->centre = settings->mean;
    if (has_distinct_values(data))
        scaling->scale =
            gsl_stats_sd_with_fixed_mean(data->values, 1, data->count, scaling->centre);
    /* The mean's prior is in these units, so `scale` must be at least the sd of a fixed kernel. */
    if (isnan(settings->c))
        scaling->scale = fmax(scaling->scale, sqrt(settings->variance + settings->noise));
    if (!(scaling->scale > 1e-60 && scaling->scale < 1e60 && isnormal(scaling->span)))
        return FAIL(error,
                    "values that vary by %s over a time of %s are beyond what can be "
                    "computed with; use other units",
                    format_number_brief(scaling->scale).text,
                    format_number_brief(scaling->span).text);
    scaling->min_noise = 1e-12; /* keeps replicates at one time nonsingular */
    init_time_basis(scaling, data);
    return true;
}

double standardize_log_variance(const GpFitContext *context, double variance)
{
    return log(variance) - 2 * log(context->fit->scaling.scale);
}

/* Returns the kernel to fit, replacing KERNEL_AUTO if `data` or `settings` preclude it. */
static Kernel select_kernel(const GpData *data, const FitSettings *settings, const char **remark)
{
    const bool is_single = data->subject_count == 1 && isnan(settings->variance);
    if (is_single)
        *remark = "One subject cannot show how subjects differ: they are taken to vary as much as "
                  "this one varies over time.";
    if (settings->kernel != KERNEL_AUTO)
        return settings->kernel;
    if (isnan(settings->variance) && isnan(settings->length))
        return is_single ? KERNEL_MATERN52 : KERNEL_AUTO;
    if (!is_single)
        *remark = "A variance or a length belongs to a named kernel, so se is used; "
                  "`set variance=auto length=auto` lets the covariance be learned.";
    return KERNEL_SE;
}

static bool run_fit(const GpFitContext *context)
{
    GpFit *fit = context->fit;
    const FitSettings *settings = context->settings;
    const char *reason = check_identifiability(fit->data, settings);
    if (reason)
        return FAIL(context->error, "%s with %s", reason,
                    format_missing_settings(context->scratch, settings));
    if (!monitor_report_progress(context->monitor, "fitting", 0, context->error) ||
        !init_standardization(fit, settings, context->error))
        return false;
    const GpData *data = fit->data;
    if (gp_count_mean_curves(&data->regressors) > 1 && can_estimate_mean_prior(data)) {
        if (gp_count_residual_df(data) < 1 && !is_covariance_fixed(settings))
            return FAIL(context->error,
                        "%zu subjects are too few to show how subjects vary beyond their arms and "
                        "covariates: add more, or describe the curves with %s",
                        data->subject_count, format_missing_settings(context->scratch, settings));
        fit->data = remove_effects(context);
        if (!fit->data || !init_standardization(fit, settings, context->error))
            return false;
    }
    const Kernel kernel = select_kernel(fit->data, settings, &fit->report.remark);
    if (!(kernel == KERNEL_AUTO ? fit_model_average(context) : fit_single_kernel(context, kernel)))
        return false;
    fit->data = data;
    if (fit->effects)
        fit->spacing = fmax(fmin(fit->spacing, exp(fit->effects->kernel.values[MEAN_LENGTH]) / 10),
                            (double)gp_count_mean_curves(&data->regressors) / MAX_STACKED_KNOTS);
    fit->change_variance = compute_change_variance(fit);
    return true;
}

bool can_estimate_mean_prior(const GpData *data)
{
    return data->subject_count > 1 && data->distinct_count > 1;
}

bool is_screening_outliers(const FitSettings *settings)
{
    return settings->outliers == OUTLIERS_AUTO && isnan(settings->c);
}

bool is_covariance_fixed(const FitSettings *settings)
{
    return is_covariance_supplied(&settings->supplied) ||
           !isnan(settings->variance + settings->length + settings->noise);
}

/* Resolves settings->supplied, and fixes an exponential kernel of about the same variance and
 * correlation. That kernel only scales the mean's prior and the knot spacing. */
static bool resolve_supplied_covariance(Pool *pool, const GpData *data, FitSettings *settings,
                                        Error *error)
{
    if (settings->kernel != KERNEL_AUTO || !isnan(settings->length))
        return FAIL(error, "kernel and length cannot be combined with sd, icc, ar1, intercept_sd, "
                           "slope_sd or covariance; a kernel's sd is subject_sd");
    if (!supplied_resolve(pool, &settings->supplied, settings->variance, settings->noise, error))
        return false;
    double ends[] = {settings->time_origin,
                     settings->time_origin + (settings->time_span > 0 ? settings->time_span : 1)},
           noise[2];
    if (data->distinct_count > 1) {
        ends[0] = data->distinct_times[0];
        ends[1] = data->distinct_times[data->distinct_count - 1];
    }
    const Matrix *k = supplied_build_covariance(pool, &settings->supplied, (Times){2, ends}, noise);
    const double correlation = AT(k, 0, 1) / sqrt(AT(k, 0, 0) * AT(k, 1, 1));
    settings->kernel = KERNEL_EXPONENTIAL;
    settings->variance = (AT(k, 0, 0) + AT(k, 1, 1)) / 2;
    settings->length = (ends[1] - ends[0]) / -log(fmin(fmax(correlation, 1e-3), 0.99));
    settings->noise = fmax(noise[0], 1e-4 * settings->variance);
    return true;
}

const GpFit *gp_fit_model(Pool *pool, const GpData *data, const FitSettings *settings,
                          Monitor *monitor, Error *error)
{
    data = transform_data(pool, settings->transform, data, error);
    FitSettings resolved = *settings;
    if (!data || (is_covariance_supplied(&settings->supplied) &&
                  !resolve_supplied_covariance(pool, data, &resolved, error)))
        return nullptr;
    settings = &resolved;
    GpFit *fit = NEW(pool, GpFit, 1);
    fit->is_covariance_fixed = is_covariance_fixed(settings);
    fit->report = (FitReport){
        .values = *settings, .outliers = find_outliers(pool, data), .unstructured_gain = NAN};
    const Outliers removed = is_screening_outliers(settings) ? fit->report.outliers : (Outliers){};
    fit->all_subjects = remove_outliers(pool, data, removed, false);
    fit->data =
        removed.subject_count ? remove_outliers(pool, data, removed, true) : fit->all_subjects;
    const GpFitContext context = {pool, pool_new(), fit, settings, monitor, error};
    const bool fitted = run_fit(&context);
    pool_free(context.scratch);
    return fitted ? fit : nullptr;
}

const GpData *gp_fit_get_data(const GpFit *fit)
{
    return fit->all_subjects;
}

const GpData *gp_fit_get_inliers(const GpFit *fit)
{
    return fit->data;
}

const FitReport *gp_fit_get_report(const GpFit *fit)
{
    return &fit->report;
}
