/* Reports the estimates and the model selection of a GP fit. */
#include "gp/fit/components.h"
#include "report/gp/analysis.h"
#include "report/gp/outliers.h"
#include "workflow/gp/units.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr int PROFILE_ROWS = 5;
constexpr int SUMMARY_TIMES = 41;

static const char *describe_parameter_source(double setting)
{
    return isnan(setting) ? "estimated" : "as set";
}

const char *describe_mean_covariance(Pool *pool, const FitSettings *settings)
{
    return isnan(settings->c)
               ? "Omega(t, u)"
               : pool_format(pool, "K(t, u) / %s", format_number_brief(settings->c).text);
}

static void report_single_kernel(Call *call, const FitContext *fitted, const char *kernel)
{
    const FitSettings *specified = &fitted->study->settings.fit,
                      *used = &gp_fit_get_report(fitted->fit)->values;
    Result *result = call->result;
    Pool *pool = call->scratch;
    result_add_string(result, nullptr, "kernel", kernel);
    result_add_number(result, "variance", "variance", used->variance,
                      pool_format(pool, "%s; subjects differ by an sd of %s",
                                  describe_parameter_source(specified->variance),
                                  format_number_brief(sqrt(used->variance)).text));
    result_add_number(result, "length", "length", used->length,
                      describe_parameter_source(specified->length));
    result_add_number(result, "noise", "noise", used->noise,
                      pool_format(pool, "%s; a measurement errs by an sd of %s",
                                  describe_parameter_source(specified->noise),
                                  format_number_brief(sqrt(used->noise)).text));
    result_add_number(result, "c", isnan(used->c) ? nullptr : "c", used->c,
                      "subjects that the prior mean is worth");
    if (!isnan(specified->mean) || !fitted->study->data->count)
        result_add_number(result, "mean", "prior mean",
                          isnan(specified->mean) ? 0 : specified->mean, nullptr);
    static const char *const formulas[] = {[KERNEL_SE] = "exp(-r^2 / 2)",
                                           [KERNEL_EXPONENTIAL] = "exp(-r)",
                                           [KERNEL_MATERN32] = "(1 + sqrt(3) r) exp(-sqrt(3) r)",
                                           [KERNEL_MATERN52] =
                                               "(1 + sqrt(5) r + 5 r^2 / 3) exp(-sqrt(5) r)"};
    result_explain(result, "K(t, u) = %s x %s, with r = |t - u| / %s.",
                   format_number_brief(used->variance).text, formulas[used->kernel],
                   format_number_brief(used->length).text);
    result_explain(result,
                   "Cov(Y_i(t), Y_j(u)) = %s + [i = j] K(t, u), plus %s for a measurement "
                   "with itself. What is estimated maximises the likelihood of the data, with the "
                   "mean curve integrated out.",
                   describe_mean_covariance(pool, used), format_number_brief(used->noise).text);
}

static void report_candidates(Result *result, const FitReport *report)
{
    static const char *const columns[] = {"covariance", "parameters", "evidence", "weight"};
    const FitCandidate *best = &report->candidates[0];
    if (best->weight > 0.95)
        result_add_note(result, "The data choose the covariance \"%s\".", best->name);
    else
        result_add_note(result,
                        "The data favour the covariance \"%s\", but not beyond doubt, so the "
                        "model is a blend.",
                        best->name);
    ResultTable *table = result_add_table(result, "candidates", columns, COUNT_OF(columns), 0);
    for (size_t c = 0; c < report->candidate_count; c++) {
        const FitCandidate *candidate = &report->candidates[c];
        cell_add_string(table, candidate->name);
        cell_add_exact(table, round(candidate->effective_dof));
        cell_add_exact(table, round(10 * candidate->log_evidence) / 10 + 0.0);
        cell_add_exact(table, round(100 * candidate->weight) / 100);
    }
    result_add_note(result,
                    "Evidence is the log probability of the data, beside the best; it charges "
                    "for each parameter that the data had to settle.");
    result_explain(
        result,
        "evidence = log of the integral of p(data | parameters) p(parameters), by "
        "Laplace's method. As no family is exactly right, weights go with a prior weight "
        "times exp(evidence / 4): %s for \"%s\".",
        format_number_brief(best->weight).text, best->name);
}

static void report_model_average(Call *call, const FitContext *fitted)
{
    const FitReport *report = gp_fit_get_report(fitted->fit);
    Result *result = call->result;
    report_candidates(result, report);
    const double fraction = report->unstructured_weight, subjects = (double)report->subject_count;
    result_add_number(result, "unstructured_share", nullptr, fraction, nullptr);
    if (fraction > 0) {
        result_add_note(result,
                        "A free-form covariance gets %.0f%% of the say beside that: it "
                        "predicted held-out subjects better.",
                        100 * fraction);
        result_explain(
            result,
            "K = (%s K_smooth + the expected squares of %zu curves) / %s. Five-fold "
            "cross-validation chose that weight, gaining %s in log likelihood a subject.",
            format_number_brief(subjects / fraction - subjects).text, report->subject_count,
            format_number_brief(subjects / fraction).text,
            format_number_brief(report->unstructured_gain).text);
    } else if (!isnan(report->unstructured_gain)) {
        result_add_note(result,
                        "A free-form covariance predicted held-out subjects no better, and is "
                        "left out.");
    }
    const size_t component_count = gp_fit_count_components(fitted->fit);
    result_add_count(result, "members", nullptr, component_count);
    if (component_count > 1)
        result_add_note(result, "Bands and designs average over %zu plausible covariances.",
                        component_count);
}

static void report_sd_profile(Call *call, const FitContext *fitted)
{
    static const char *const columns[] = {"time", "subject_sd", "noise_sd"};
    const Times times = fitted->grid.count <= SUMMARY_TIMES
                            ? fitted->grid
                            : make_plot_times(call->scratch, fitted, SUMMARY_TIMES, false);
    const GpPrior prior = gp_fit_average_priors(call->scratch, fitted->fit, fitted->grid);
    const size_t count = fitted->grid.count, rows = MIN(count, PROFILE_ROWS);
    ResultTable *table = result_add_table(call->result, "profile", columns, COUNT_OF(columns), 0);
    for (size_t row = 0; row < rows; row++) {
        const size_t t = row ? row * (count - 1) / (rows - 1) : 0;
        cell_add_exact(table, fitted->grid.items[t]);
        cell_add_number(table, sqrt(AT(prior.covariance, t, t)));
        cell_add_number(table, sqrt(prior.noise[t]));
    }
    const PrincipalComponents components = compute_principal_components(
        call->scratch, gp_fit_average_priors(call->scratch, fitted->fit, times).covariance);
    size_t component_count = 0;
    for (double fraction = 0; component_count < times.count && fraction < 0.95; component_count++)
        fraction += components.variance_fractions[component_count];
    result_add_count(call->result, "components", nullptr, component_count);
    result_add_note(call->result, "95%% of the variation between subjects lies in %zu component%s.",
                    component_count, get_plural_suffix(component_count));
}

/* Suggests a transform if the skewness exceeds 2, that of an exponential distribution. */
static void suggest_transform(Call *call, const FitContext *fitted)
{
    const GpData *data = gp_fit_get_inliers(fitted->fit);
    if (fitted->transform != TRANSFORM_NONE || data->subject_count < 20)
        return;
    const double min = gsl_stats_min(data->values, 1, data->count);
    if (min >= 0 && gsl_stats_skew(data->values, 1, data->count) > 2)
        result_add_note(call->result,
                        "The values are strongly skewed: try `set transform=%s`, and "
                        "compare with `backtest`.",
                        min > 0 ? "log" : "sqrt");
}

bool report_gp_fit(Call *call)
{
    const GpStudy *study = &call->study->gp;
    FitContext fitted = {study, gp_get_cached_fit(call->workspace, study, call->error),
                         study->settings.fit.transform, gp_get_grid(call->scratch, study)};
    if (!fitted.fit)
        return false;
    const FitReport *report = gp_fit_get_report(fitted.fit);
    const GpData *data = study->data;
    Result *result = call->result;
    if (data->count)
        result_add_heading(result, "Fit of %s: %zu subject%s, %zu measurement%s",
                           get_transformed_name(call->scratch, study), data->subject_count,
                           get_plural_suffix(data->subject_count), data->count,
                           get_plural_suffix(data->count));
    else
        result_add_heading(result, "The prior, as set: there are no data yet");
    if (data->count && gp_has_regressors(&study->arms))
        result_add_note(result, "The covariance is that of subjects about %s%s.",
                        study->arms.count ? "the mean of their arm" : "the population mean",
                        study->arms.covariate_count ? ", adjusted for their covariates" : "");
    const char *kernel = choice_get_name(
        call->scratch, settings_find(gp_setting_table, "kernel", call->error)->choices,
        (int)report->values.kernel);
    const bool is_supplied = is_covariance_supplied(&report->values.supplied);
    result_add_string(result, "kernel", nullptr, is_supplied ? "supplied" : kernel);
    if (is_supplied) {
        result_add_note(result, "The covariance is as set: %s.",
                        supplied_describe(call->scratch, &report->values.supplied));
        if (fitted.grid.count)
            report_sd_profile(call, &fitted);
    } else if (report->values.kernel == KERNEL_AUTO) {
        report_model_average(call, &fitted);
        report_sd_profile(call, &fitted);
    } else {
        report_single_kernel(call, &fitted, kernel);
    }
    if (!is_supplied && report->observation_count &&
        report->observation_count < gp_fit_get_inliers(fitted.fit)->count)
        result_add_note(result,
                        "The covariance was estimated from %zu measurements of %zu subjects, "
                        "for speed; curves and designs use them all.",
                        report->observation_count, report->subject_count);
    if (report->remark)
        result_warn(result, "%s", report->remark);
    warn_about_outliers(call, report->outliers);
    suggest_transform(call, &fitted);
    result_add_hint(result, data->count
                                ? "Judge it with `plot residuals`, `plot covariance` or `backtest`."
                                : "`plot trajectories` shows curves from this prior.");
    return true;
}
