/* The table of `estimate`, and the figure of `plot difference`. */
#include "workflow/gp/estimates.h"
#include "gp/model/grid.h"
#include "report/gp/analysis.h"
#include "report/gp/arms.h"
#include "report/gp/outliers.h"
#include "workflow/gp/units.h"

#include <math.h>

constexpr size_t MAX_SHOWN_SUBJECTS = 60;
constexpr size_t MAX_PLOT_TIMES = 61;
constexpr size_t MIN_VISITS_PER_TIME = 3;

static const char *describe_target(Pool *pool, const GpStudy *study, const ScalarTarget *target)
{
    const char *value = get_transformed_name(pool, study), *time = study->source.time_name;
    const NumberText first = format_number_exact(target->times.items[0]);
    const NumberText last = format_number_exact(target->times.items[target->times.count - 1]);
    if (target->kind == TARGET_VALUE)
        return pool_format(pool, "Value of %s at %s %s", value, time, first.text);
    return pool_format(pool, "%s %s from %s %s to %s",
                       target->kind == TARGET_AREA    ? "Area under"
                       : target->kind == TARGET_SLOPE ? "Slope of"
                                                      : "Change in",
                       value, time, first.text, last.text);
}

static void add_interval_cells(ResultTable *table, const char *name, IntervalEstimate interval)
{
    cell_add_string(table, name);
    cell_add_number(table, interval.estimate);
    cell_add_number(table, interval.sd);
    cell_add_number(table, interval.lower);
    cell_add_number(table, interval.upper);
}

static const char *const estimate_columns[] = {"name", "estimate", "sd", "lower", "upper", "arm"};

static void report_differences(Call *call, const FitContext *fitted,
                               const TargetEstimates *estimates)
{
    const GpArms *arms = &fitted->study->arms;
    if (!estimates->differences || !arms->count) {
        result_add_json(call->result, "differences", json_array());
        return;
    }
    result_add_string(call->result, "control", nullptr, arms->names[0]);
    result_add_note(call->result, "Differences from the control, %s:", arms->names[0]);
    ResultTable *table = result_add_table(call->result, "differences", estimate_columns,
                                          COUNT_OF(estimate_columns) - 1, 0);
    for (size_t a = 1; a < arms->count; a++)
        add_interval_cells(table, arms->names[a], estimates->differences[a - 1]);
    const TargetKind kind = estimates->target.kind;
    const bool is_ratio =
        fitted->transform == TRANSFORM_LOG && (kind == TARGET_VALUE || kind == TARGET_CHANGE);
    for (size_t a = 1; is_ratio && a < arms->count; a++) {
        const IntervalEstimate difference = estimates->differences[a - 1];
        result_add_note(call->result, "As a ratio, %s to %s: %.4g (%.4g to %.4g).", arms->names[a],
                        arms->names[0], exp(difference.estimate), exp(difference.lower),
                        exp(difference.upper));
    }
    if (arms->count > 2)
        result_add_note(call->result, "The intervals are not adjusted for multiple comparisons.");
    result_add_hint(call->result, "`plot difference` shows them over time.");
}

/* Warns about the first arm whose measurements do not span the target's times. */
static void warn_about_unobserved_target(Call *call, const FitContext *fitted, Times times)
{
    const GpData *data = gp_fit_get_inliers(fitted->fit);
    const GpArms *arms = &fitted->study->arms;
    for (size_t a = 0; a < gp_count_arm_curves(&data->regressors); a++) {
        double first = INFINITY, last = -INFINITY;
        for (size_t i = 0; i < data->subject_count; i++)
            if (gp_get_arm(&data->regressors, i) == a) {
                first = fmin(first, data->times[data->row_offsets[i]]);
                last = fmax(last, data->times[data->row_offsets[i + 1] - 1]);
            }
        const double tolerance = 0.05 * (last - first) + grid_get_tolerance(fitted->grid);
        if (times.items[0] < first - tolerance || times.items[times.count - 1] > last + tolerance) {
            result_warn(call->result,
                        "The estimates are extrapolated: %s%s measured only from %s to %s.",
                        arms->count ? arms->names[a] : "subjects", arms->count ? " was" : " were",
                        format_number_exact(first).text, format_number_exact(last).text);
            return;
        }
    }
}

static void explain_estimates(Call *call, const FitContext *fitted,
                              const TargetEstimates *estimates)
{
    result_explain(call->result,
                   "A subject with the row z of arm indicators and covariates has the mean curve "
                   "sum_j z_j beta_j. With Z = z' (x) I and B the covariance of its visits, the "
                   "stacked beta has the posterior covariance P = (prior precision + the sum over "
                   "%zu subjects of Z' B^-1 Z)^-1.",
                   gp_fit_get_inliers(fitted->fit)->subject_count);
    result_explain(call->result,
                   "An estimate is l'beta, where l = contrast (x) the target's weights, and its sd "
                   "is sqrt(l'Pl), mixed over %zu covariance%s. An interval is the estimate +- "
                   "%.3f sd. Missing visits are taken to be missing at random.",
                   gp_fit_count_components(fitted->fit),
                   get_plural_suffix(gp_fit_count_components(fitted->fit)),
                   estimates->calibration.interval_factor);
    if (estimates->calibration.variance_factor != 1)
        result_explain(call->result,
                       "The variance is multiplied by %.3f: the ratio of the residuals' variance "
                       "along the target to what the fitted covariance expects.",
                       estimates->calibration.variance_factor);
}

bool report_estimates(Call *call, bool is_by_subject)
{
    FitContext fitted;
    TargetEstimates estimates;
    if (!get_fit_for_estimates(call, &fitted) ||
        !estimate_target(call, &fitted, is_by_subject, &estimates))
        return false;
    const GpArms *arms = &fitted.study->arms;
    const GpData *data = gp_fit_get_data(fitted.fit);
    const char *target = describe_target(call->scratch, fitted.study, &estimates.target);
    result_add_string(call->result, "target", nullptr, target);
    result_add_note(call->result, "%s%s, with 95%% intervals:", target,
                    arms->covariate_count && !is_by_subject ? ", at the average covariates" : "");
    const bool has_arm_column = is_by_subject && arms->count;
    ResultTable *table =
        result_add_table(call->result, "estimates", estimate_columns,
                         COUNT_OF(estimate_columns) - !has_arm_column, MAX_SHOWN_SUBJECTS);
    for (size_t i = 0; i < estimates.count; i++) {
        const char *name = is_by_subject ? data->ids[i] : arms->count ? arms->names[i] : "all";
        add_interval_cells(table, name, estimates.estimates[i]);
        if (has_arm_column)
            cell_add_string(table, arms->names[data->regressors.arms[i]]);
    }
    report_differences(call, &fitted, &estimates);
    if (fitted.study->settings.target == TARGET_CURVE)
        result_add_hint(call->result, "`set target=` chooses value, change, slope or area.");
    warn_about_unobserved_target(call, &fitted, estimates.target.times);
    warn_about_outliers(call, gp_fit_get_report(fitted.fit)->outliers);
    explain_estimates(call, &fitted, &estimates);
    return true;
}

static void draw_difference(Figure *figure, Times times, const IntervalEstimate *curve, Layer line)
{
    double *mean = NEW(figure->pool, double, times.count);
    double *low = NEW(figure->pool, double, times.count);
    double *high = NEW(figure->pool, double, times.count);
    for (size_t t = 0; t < times.count; t++) {
        mean[t] = curve[t].estimate;
        low[t] = curve[t].lower;
        high[t] = curve[t].upper;
    }
    figure_add_layer(figure, (Layer){LAYER_BAND, .colour = line.colour, .count = times.count,
                                     .x = times.items, .low = low, .high = high});
    line.count = times.count;
    line.x = times.items;
    line.y = mean;
    figure_add_layer(figure, line);
}

bool draw_differences(Call *call, Figure *figure, bool is_from_baseline)
{
    const GpStudy *study = &call->study->gp;
    if (!study->arms.count)
        return FAIL(call->error, "the study has no arms to compare; `load` it with arm=COLUMN");
    FitContext fitted;
    if (!get_fit_for_estimates(call, &fitted))
        return false;
    Pool *pool = figure->pool;
    const GpData *data = study->data;
    const bool is_at_visits =
        data->distinct_count <= MAX_PLOT_TIMES &&
        data->count >= MIN_VISITS_PER_TIME * study->arms.count * data->distinct_count;
    const Times times = is_at_visits ? (Times){data->distinct_count, data->distinct_times}
                                     : make_plot_times(pool, &fitted, MAX_PLOT_TIMES, true);
    const IntervalEstimate *curves =
        estimate_difference_curves(pool, &fitted, times, is_from_baseline, call->error);
    if (!curves)
        return false;
    for (size_t a = 1; a < study->arms.count; a++)
        draw_difference(
            figure, times, curves + (a - 1) * times.count,
            (Layer){LAYER_LINE,
                    pool_format(pool, "%s - %s", study->arms.names[a], study->arms.names[0]),
                    (int)a - 1, .has_markers = is_at_visits});
    figure_add_layer(figure, (Layer){LAYER_LINE, .colour = COLOUR_FAINT, .dashed = true,
                                     .count = times.count, .x = times.items,
                                     .y = NEW(pool, double, times.count)});
    const char *value = get_transformed_name(pool, study);
    figure->x.label = study->source.time_name;
    figure->y.label = pool_format(pool, "difference in %s", value);
    figure->title = pool_format(pool, "Difference from %s in %s%s", study->arms.names[0],
                                is_from_baseline ? "the change of " : "", value);
    figure->caption = "Each band is a 95% interval at one time, not for the whole curve.";
    return true;
}
