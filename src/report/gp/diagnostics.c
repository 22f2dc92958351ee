#include "report/gp/diagnostics.h"

#include "workflow/gp/missingness.h"

#include "gp/fit/prediction.h"
#include "gp/model/grid.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr int MIN_VALUES_FOR_RANGE = 20; /* past values required for the range test */

constexpr double OUTLIER_THRESHOLD = 6; /* in SDs; real data have heavier tails than the model */
constexpr double LOW_RETENTION = 0.5;

/* Values in a wrong unit are mutually consistent, so the leave-one-out test misses them. */
static bool warn_about_unit_mismatch(Call *call, const GpData *past, const GpData *added)
{
    if (past->count < MIN_VALUES_FOR_RANGE || added->count < 3)
        return false;
    double min, max;
    gsl_stats_minmax(&min, &max, past->values, 1, past->count);
    for (size_t row = 0; row < added->count; row++)
        if ((added->values[row] >= min && added->values[row] <= max) ||
            added->times[row] < past->distinct_times[0] ||
            added->times[row] > past->distinct_times[past->distinct_count - 1])
            return false;
    result_warn(call->result,
                "Every new value lies outside the range so far, %s to %s. If they are in another "
                "unit, `undo` and observe again.",
                format_number_exact(min).text, format_number_exact(max).text);
    return true;
}

void warn_about_new_values(Call *call, const GpFit *fit, Times grid, const GpData *added)
{
    Pool *scratch = call->scratch;
    const GpStudy *study = &call->study->gp;
    const Transform transform = study->settings.fit.transform;
    if (!study->data->count && isnan(study->settings.fit.mean))
        return; /* there is no prior mean to compare with */
    if (warn_about_unit_mismatch(call, study->data, added))
        return;
    const GpData *modelled =
        transform_data(scratch, transform,
                       gp_attach_regressors(scratch, &study->arms, added, study->data), nullptr);
    const GpPosterior *posterior =
        modelled ? gp_posterior_new(scratch, fit, grid, modelled, nullptr) : nullptr;
    const Forecast *forecasts =
        posterior ? gp_predict_leave_one_out(scratch, posterior, modelled, call->monitor, nullptr)
                  : nullptr;
    size_t worst_subject = 0, worst_row = 0, outlier_count = 0;
    double worst = 0;
    for (size_t i = 0; forecasts && i < added->subject_count; i++) {
        bool is_outlier = false;
        for (size_t row = added->row_offsets[i]; row < added->row_offsets[i + 1]; row++) {
            const double z_score =
                fabs(modelled->values[row] - forecasts[row].mean) / sqrt(forecasts[row].variance);
            is_outlier = is_outlier || z_score > OUTLIER_THRESHOLD;
            if (z_score > worst) {
                worst = z_score;
                worst_subject = i;
                worst_row = row;
            }
        }
        outlier_count += is_outlier;
    }
    if (!outlier_count)
        return;
    result_warn(call->result,
                "Subject %s has %s at %s %s, where about %.3g was foreseen: %.0f sd away%s. If "
                "that is an entry error, mend it with `correct`.",
                added->ids[worst_subject], format_number_exact(added->values[worst_row]).text,
                study->source.time_name, format_number_exact(added->times[worst_row]).text,
                transform_invert(transform, forecasts[worst_row].mean), worst,
                outlier_count > 1
                    ? pool_format(scratch, ", and %zu more subject%s as well", outlier_count - 1,
                                  outlier_count > 2 ? "s stray" : " strays")
                    : "");
}

void warn_about_extrapolation(Call *call, const GpDesignContext *context)
{
    Error reason;
    if (!check_target_is_observed(context, &reason))
        result_warn(call->result, "These errors are extrapolated: %s.", reason.message);
}

void warn_about_visit_times(Call *call, const ScoredDesign *scored)
{
    const GpStudy *study = scored->context.study;
    const Times grid = scored->context.targets;
    const GpDesign *design = scored->plan;
    const double first = design->distinct_times[0],
                 last = design->distinct_times[design->distinct_count - 1];
    if (first < grid.items[0] || last > grid.items[grid.count - 1])
        result_warn(call->result,
                    "The visit at %s lies outside the grid, %s to %s, on which curves are judged.",
                    format_number_exact(first < grid.items[0] ? first : last).text,
                    format_number_exact(grid.items[0]).text,
                    format_number_exact(grid.items[grid.count - 1]).text);
    const MissingnessModel *missingness = nullptr;
    if (gp_has_dropout(&study->settings) || !study->stage_count ||
        !missingness_new(call->scratch, grid, NAN, 0, study->data, study->stages[0].subject_count,
                         &missingness, nullptr) ||
        !missingness)
        return;
    const double retention = missingness->survival[grid_find_nearest(grid, last)];
    if (retention < LOW_RETENTION)
        result_add_note(call->result,
                        "This counts on everyone coming, but only %.0f%% of subjects so far "
                        "stayed until %s; `set dropout=auto` allows for that.",
                        100 * retention, format_number_exact(last).text);
}
