/* Tables of posterior curves: trajectories, the population mean and predictions. */
#include "report/gp/analysis.h"
#include "report/gp/outliers.h"
#include "workflow/gp/estimates.h"
#include "workflow/gp/units.h"

#include <math.h>

constexpr int MAX_FILE_ROWS = 6000000;
constexpr int MAX_RESULT_ROWS = 200000;
constexpr int MAX_SHOWN_ROWS = 15;
constexpr int MAX_VALUE_COLUMNS = 5;

typedef struct {
    const FitContext *fitted;
    const GpData *subjects; /* nullptr for the mean of the population, or of each arm */
    const Forecast *forecasts;
    bool with_observed_sd; /* include the sd_observed column */
} CurveTable;

static size_t count_rows(const CurveTable *curve_table)
{
    return (curve_table->subjects ? curve_table->subjects->subject_count
                                  : MAX(curve_table->fitted->study->arms.count, 1)) *
           curve_table->fitted->grid.count;
}

/* A back-transformed interval is asymmetric, so its bounds get columns too. */
static size_t get_column_names(const CurveTable *curve_table, const char **names)
{
    size_t count = 0;
    if (curve_table->subjects)
        names[count++] = "subject";
    else if (curve_table->fitted->study->arms.count)
        names[count++] = "arm";
    names[count++] = "time";
    names[count++] = "mean";
    names[count++] = "sd";
    if (curve_table->with_observed_sd)
        names[count++] = "sd_observed";
    if (curve_table->fitted->transform != TRANSFORM_NONE) {
        names[count++] = "low";
        names[count++] = "high";
    }
    return count;
}

static size_t get_row_values(const CurveTable *curve_table, size_t row, double *numbers)
{
    const CurvePoint point =
        back_transform_forecast(curve_table->forecasts[row], curve_table->fitted->transform);
    size_t count = 0;
    numbers[count++] = point.mean;
    numbers[count++] = point.sd;
    if (curve_table->with_observed_sd)
        numbers[count++] = point.sd_observed;
    if (curve_table->fitted->transform != TRANSFORM_NONE) {
        numbers[count++] = point.low;
        numbers[count++] = point.high;
    }
    return count;
}

static bool build_curve_csv(Call *call, const CurveTable *curve_table, const char *path,
                            CsvWriter *csv)
{
    const Times grid = curve_table->fitted->grid;
    const char *names[MAX_VALUE_COLUMNS + 2];
    double numbers[MAX_VALUE_COLUMNS];
    csv_add_row(csv, names, get_column_names(curve_table, names));
    const GpArms *arms = &curve_table->fitted->study->arms;
    const size_t rows = count_rows(curve_table);
    for (size_t row = 0; row < rows; row++) {
        if (row % 4096 == 0 && !monitor_report_progress(call->monitor, "writing",
                                                        (double)row / (double)rows, call->error))
            return false;
        if (curve_table->subjects)
            csv_add_text(csv, curve_table->subjects->ids[row / grid.count]);
        else if (arms->count)
            csv_add_text(csv, arms->names[row / grid.count]);
        csv_add_number(csv, grid.items[row % grid.count]);
        const size_t count = get_row_values(curve_table, row, numbers);
        for (size_t n = 0; n < count; n++)
            csv_add_rounded(csv, numbers[n]);
        csv_end_row(csv);
    }
    result_add_string(call->result, "file", nullptr, path);
    result_add_count(call->result, "rows", nullptr, rows);
    return true;
}

static void show_curve_table(Result *result, const CurveTable *curve_table)
{
    const Times grid = curve_table->fitted->grid;
    const char *names[MAX_VALUE_COLUMNS + 2];
    double numbers[MAX_VALUE_COLUMNS];
    ResultTable *table =
        result_add_table(result, "curves", names, get_column_names(curve_table, names),
                         grid.count <= 2 * (size_t)MAX_SHOWN_ROWS ? grid.count : MAX_SHOWN_ROWS);
    for (size_t row = 0; row < count_rows(curve_table); row++) {
        cell_add_string(table, curve_table->subjects->ids[row / grid.count]);
        cell_add_exact(table, grid.items[row % grid.count]);
        const size_t count = get_row_values(curve_table, row, numbers);
        for (size_t n = 0; n < count; n++)
            cell_add_number(table, numbers[n]);
    }
}

static bool check_row_limit(Call *call, const CurveTable *curve_table, size_t max_rows,
                            const char *advice)
{
    return count_rows(curve_table) <= max_rows ||
           FAIL(call->error, "%zu subjects at %zu times make more than %zu rows; %s",
                curve_table->subjects->subject_count, curve_table->fitted->grid.count, max_rows,
                advice);
}

static void describe_model(Call *call, const FitContext *fitted)
{
    warn_about_outliers(call, gp_fit_get_report(fitted->fit)->outliers);
    const size_t component_count = gp_fit_count_components(fitted->fit);
    if (component_count > 1)
        result_explain(call->result,
                       "Means and variances are those of the mixture over %zu "
                       "plausible covariances.",
                       component_count);
    if (fitted->transform == TRANSFORM_LOG)
        result_explain(call->result, "Back from the logarithm: mean = exp(m + v / 2), and "
                                     "sd = mean x sqrt(exp(v) - 1).");
    if (fitted->transform == TRANSFORM_SQRT)
        result_explain(call->result, "Back from the square root: mean = m^2 + v, and "
                                     "sd = sqrt(4 m^2 v + 2 v^2).");
}

bool report_trajectories(Call *call, const char *path, CsvWriter *csv)
{
    if (!call->study->gp.data->count)
        return FAIL(call->error, "there are no subjects yet; `load` some");
    FitContext fitted;
    if (!call_get_fit(call, &fitted))
        return false;
    CurveTable curve_table = {&fitted, .subjects = gp_fit_get_data(fitted.fit)};
    if (!check_row_limit(call, &curve_table, MAX_FILE_ROWS, "choose a coarser `grid`"))
        return false;
    const GpPosterior *posterior =
        gp_posterior_new(call->scratch, fitted.fit, fitted.grid, nullptr, call->error);
    if (posterior)
        curve_table.forecasts = gp_predict_curves(call->scratch, posterior, curve_table.subjects,
                                                  call->monitor, call->error);
    const size_t subjects = curve_table.subjects->subject_count;
    result_add_note(call->result, "Wrote the curve%s of %zu subject%s at %zu time%s to %s.",
                    get_plural_suffix(subjects), subjects, get_plural_suffix(subjects),
                    fitted.grid.count, get_plural_suffix(fitted.grid.count), path);
    result_explain(call->result,
                   "For a subject with visits d and values y: m = mu + K_td (K_dd + noise)^-1 "
                   "(y - mu_d), where mu is the population mean given all %zu subjects. The "
                   "variance v includes the doubt about mu, but no measurement noise.",
                   subjects);
    describe_model(call, &fitted);
    result_add_hint(call->result, "`plot trajectories` draws them.");
    return curve_table.forecasts && build_curve_csv(call, &curve_table, path, csv);
}

bool report_mean_curve(Call *call, const char *path, CsvWriter *csv)
{
    FitContext fitted;
    if (!call_get_fit(call, &fitted))
        return false;
    const GpPosterior *posterior =
        gp_posterior_new(call->scratch, fitted.fit, fitted.grid, nullptr, call->error);
    if (!posterior)
        return false;
    result_add_note(call->result, "Wrote the %s at %zu time%s to %s.",
                    fitted.study->arms.count ? "mean of each arm" : "population mean",
                    fitted.grid.count, get_plural_suffix(fitted.grid.count), path);
    if (fitted.transform != TRANSFORM_NONE)
        result_add_note(call->result,
                        "It is the mean of the %s, taken back to the original units: the "
                        "curve of a typical subject.",
                        get_transformed_name(call->scratch, fitted.study));
    result_explain(
        call->result,
        "P = (C^-1 + the sum over %zu subjects of S' B^-1 S)^-1, and mu = mu0 + P x the sum of "
        "S' B^-1 (y - S mu0). S picks a subject's visits, B = S K S' + noise, and C is the prior "
        "covariance of the mean, %s.",
        gp_fit_get_inliers(fitted.fit)->subject_count,
        describe_mean_covariance(call->scratch, &fitted.study->settings.fit));
    describe_model(call, &fitted);
    result_add_hint(call->result, "`export trajectories FILE` gives each subject's curve.");
    CurveTable curve_table = {.fitted = &fitted};
    Forecast *forecasts = NEW(call->scratch, Forecast, count_rows(&curve_table));
    for (size_t a = 0; a < MAX(fitted.study->arms.count, 1); a++)
        memcpy(forecasts + a * fitted.grid.count, predict_arm_mean(call->scratch, posterior, a),
               fitted.grid.count * sizeof *forecasts);
    curve_table.forecasts = forecasts;
    return build_curve_csv(call, &curve_table, path, csv);
}

/* Returns `external` with the regressors in `arms`, or without any if `arms` gives none. Returns
 * nullptr if it gives only some. */
static const GpData *attach_external_regressors(Call *call, const GpData *external,
                                                const GpArms *arms)
{
    Pool *pool = call->scratch;
    const GpStudy *study = &call->study->gp;
    bool is_any_given = false;
    for (size_t i = 0; i < arms->subject_count; i++) {
        is_any_given |= arms->arm_indices[i] != NO_ARM;
        for (size_t c = 0; c < arms->covariate_count; c++)
            is_any_given |= !isnan(arms->covariate_values[i * arms->covariate_count + c]);
    }
    if (!is_any_given && gp_has_regressors(arms))
        result_add_note(call->result, "The file gives no %s, so the predictions allow for any.",
                        arms->count ? "arms" : "covariates");
    if (!is_any_given)
        return external;
    return gp_check_subject_rows(arms, external->ids, external->subject_count, call->error)
               ? gp_attach_external_regressors(pool, arms, external, &study->arms, study->data)
               : nullptr;
}

bool report_gp_predictions(Call *call, const GpRows *rows, const GpArms *arms, const char *path,
                           CsvWriter *csv)
{
    FitContext fitted;
    if (!call_get_fit(call, &fitted))
        return false;
    Pool *pool = call->scratch;
    const GpData *external =
        attach_external_regressors(call, gp_data_add_rows(pool, &gp_empty_data, rows), arms);
    if (!external)
        return false;
    CurveTable curve_table = {
        &fitted, transform_data(pool, fitted.transform, external, call->error), nullptr, true};
    if (!curve_table.subjects ||
        !check_row_limit(call, &curve_table, path ? MAX_FILE_ROWS : MAX_RESULT_ROWS,
                         path ? "choose a coarser `grid`" : "write them to a file with to=FILE"))
        return false;
    const GpPosterior *posterior =
        gp_posterior_new(pool, fitted.fit, fitted.grid, external, call->error);
    if (posterior)
        curve_table.forecasts =
            gp_predict_held_out(pool, posterior, curve_table.subjects, call->monitor, call->error);
    if (!curve_table.forecasts)
        return false;

    const size_t subjects = external->subject_count;
    result_add_count(call->result, "subjects", nullptr, subjects);
    result_add_note(call->result,
                    "Predicted %zu subject%s at %zu time%s%s%s. The study is unchanged.", subjects,
                    get_plural_suffix(subjects), fitted.grid.count,
                    get_plural_suffix(fitted.grid.count), path ? " into " : "", path ? path : "");
    result_explain(call->result,
                   "With G = K + P, where P is the doubt about the mean mu left by the study's %zu "
                   "subjects: m = mu + G_td (G_dd + noise)^-1 (y - mu_d), and v = G_tt - G_td "
                   "(G_dd + noise)^-1 G_dt. sd_observed adds the noise of one measurement.",
                   fitted.study->data->subject_count);
    describe_model(call, &fitted);
    if (path)
        return build_curve_csv(call, &curve_table, path, csv);
    show_curve_table(call->result, &curve_table);
    result_add_hint(call->result, "Add to=FILE to write them all.");
    return true;
}
