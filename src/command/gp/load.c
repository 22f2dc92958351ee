/* The GP model's load and export data commands. */
#include "command/common/commands.h"
#include "command/gp/curve_input.h"
#include "context/result_items.h"
#include "io/table/csv_writer.h"
#include "report/gp/arms.h"
#include "report/gp/data.h"
#include "report/gp/outliers.h"
#include "session/choice_reset.h"
#include "session/input.h"
#include "session/output.h"
#include "workflow/gp/arms.h"

static void report_loaded_data(Call *call, const GpData *data, const GpSource *source)
{
    size_t replicate_count = 0;
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i] + 1; row < data->row_offsets[i + 1]; row++)
            replicate_count += data->times[row] == data->times[row - 1];
    result_add_count(call->result, "subjects", nullptr, data->subject_count);
    result_add_count(call->result, "observations", nullptr, data->count);
    result_add_note(call->result, "Loaded %s: %s.", source->name,
                    format_curves_summary(call->scratch, data, source));
    if (replicate_count)
        result_add_note(call->result,
                        "%zu observation%s the time of another for the same subject; all "
                        "are kept, as replicates.",
                        replicate_count, replicate_count == 1 ? " has" : "s have");
}

/* Warns about the state of `old` that loading `data` discards or retains. */
static void warn_about_reload(Call *call, const GpStudy *old, const GpData *data)
{
    if (old->stage_count > 1 || old->is_issued || old->pending)
        result_warn(call->result, "This starts the study again, without its later stages and "
                                  "planned batches. To add data instead, undo and use observe.");
    const Times grid = call->study->gp.grid;
    if (grid.count && (grid.items[0] > data->distinct_times[data->distinct_count - 1] ||
                       grid.items[grid.count - 1] < data->distinct_times[0]))
        result_warn(call->result,
                    "Your grid, %s to %s, lies outside these data; `grid auto` takes "
                    "one from them.",
                    format_number_exact(grid.items[0]).text,
                    format_number_exact(grid.items[grid.count - 1]).text);
}

static bool load_factorial(Call *call)
{
    const Result *result = call_run_nested(call, "model factorial", nullptr)
                               ? call_run_nested(call, call->line, nullptr)
                               : nullptr;
    if (!result)
        return false;
    *call->result = *result;
    result_add_string(call->result, "command", nullptr, "load");
    result_add_note(call->result, "These are factorial data, so the model is now factorial.");
    return true;
}

static bool run_load(Call *call)
{
    if (!call->word_count)
        return call_list_data_sets(call);
    const char *name = call->words[0];
    if (is_other_model_data_set(call, name))
        return load_factorial(call);
    CurveInput curves;
    if (!call_read_curves(call, name, CURVES_LOAD, &curves))
        return false;
    const GpData *data = gp_data_add_rows(call->study_pool, &gp_empty_data, &curves.rows);
    if (!gp_check_subject_rows(&curves.arms, data->ids, data->subject_count, call->error) ||
        !gp_check_arm_sizes(&curves.arms, data, call->error) ||
        !gp_check_covariate_rank(&curves.arms, data, call->error)) {
        error_add_prefix(call->error, "%s", name);
        return false;
    }
    report_loaded_data(call, data, &curves.source);
    const DataSet *set = call_find_data_set(call, name);
    if (set)
        call_report_credit(call, set);
    const Study previous = *call->study;
    reset_choices_for_load(call, gp_compute_retained_share(data, previous.gp.data));
    if (previous.gp.data->count)
        report_choice_changes(call, &previous);
    warn_about_reload(call, &previous.gp, data);
    gp_study_load(call->study_pool, &call_edit_study(call)->gp, data, curves.source);
    call_edit_study(call)->gp.arms =
        gp_inherit_arms(call->study_pool, &previous.gp, &curves.arms, data,
                        option_get_text(call, "control", nullptr));
    report_loaded_arms(call);
    if (previous.gp.arms.ratios && !call->study->gp.arms.ratios)
        result_add_note(call->result, "The allocation ratio was reset; `arms` sets it again.");
    warn_about_outliers(call, find_study_outliers(call->scratch, &call->study->gp));
    result_add_hint(call->result, "Next: %s.",
                    curves.arms.count
                        ? "`estimate`, `plot difference`, or `design subjects=20 visits=3`"
                        : "`plot trajectories`, or `design subjects=5 visits=3`");
    return true;
}

const Command gp_load_command = {
    .name = "load",
    .models = FOR_GP,
    .topic = TOPIC_DATA,
    .syntax = {"[FILE]", 0, 1, .kind = VALUE_DATA},
    .summary = "start from curves in a file or a bundled data set",
    .details = "Alone, it lists the bundled data sets. A file is delimited text, an .xlsx "
               "workbook, or from Stata, SPSS or SAS. It has a row per measurement, or a column "
               "per time such as week0, week4. Columns with recognised headers take their roles; "
               "any other role goes to the only column that suits it, or needs subject=, time= or "
               "value=. The reply says which were taken. Missing cells are skipped and counted, "
               "and dates become days. Designs and stages start again. The grid, and the settings "
               "that depend on the times or values of previous data, are reset, unless the file "
               "repeats at least three quarters of those data. A column headed arm, treatment, trt "
               "or group gives the arms, and its first level is the control.",
    .example = "load chickweight",
    .options = (const Option[]){{"control", VALUE_TEXT, "the arm that the others are compared with",
                                 nullptr},
                                {"covariates", VALUE_TEXT,
                                 "subject-level columns to adjust for, as in age,sex", nullptr},
                                KEEP_CHOICES_OPTION,
                                {}},
    .shared_options = curve_options,
    .run = run_load,
};

static void add_subject_cells(CsvWriter *csv, const GpArms *arms, size_t row)
{
    if (arms->count)
        csv_add_text(csv, arms->names[arms->arm_indices[row]]);
    for (size_t c = 0; c < arms->covariate_count; c++) {
        const double value = arms->covariate_values[row * arms->covariate_count + c];
        if (arms->covariates[c].level_count)
            csv_add_text(csv, arms->covariates[c].levels[(size_t)value]);
        else
            csv_add_number(csv, value);
    }
}

static bool run_export_data(Call *call)
{
    const GpData *data = call->study->gp.data;
    const char *path = call->words[0];
    if (!data->count)
        return FAIL(call->error, "there are no data yet; load some first");
    const GpArms *arms = &call->study->gp.arms;
    const size_t *table_rows = gp_lookup_rows(call->scratch, arms, data->ids, data->subject_count);
    const char *header[ROLE_COUNT + 1 + MAX_COVARIATE_COLUMNS] = {"subject", "time", "value",
                                                                  "arm"};
    size_t column_count = ROLE_COUNT + (arms->count > 0);
    for (size_t c = 0; c < arms->covariate_count; c++)
        header[column_count++] = arms->covariates[c].name;
    CsvWriter csv = {.text.pool = call->scratch};
    csv_add_row(&csv, header, column_count);
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++) {
            csv_add_text(&csv, data->ids[i]);
            csv_add_number(&csv, data->times[row]);
            csv_add_number(&csv, data->values[row]);
            add_subject_cells(&csv, arms, table_rows[i]);
            csv_end_row(&csv);
        }
    result_add_count(call->result, "observations", nullptr, data->count);
    return call_write_table(call, path, OUTPUT_DATA, &csv, data->count, "observation");
}

const Command gp_export_data_command = {
    .name = "export data",
    .models = FOR_GP,
    .topic = TOPIC_DATA,
    .syntax = {"FILE", 1, 1, .kind = VALUE_FILE},
    .summary = "write the measurements of all stages as CSV or .xlsx",
    .details = "The columns are subject, time and value, then the arm and any covariates, with "
               "every number exact.",
    .example = "load chickweight; export data all.csv",
    .options = output_options,
    .run = run_export_data,
};
