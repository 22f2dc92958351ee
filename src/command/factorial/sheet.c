/* The factorial export design, plan, discard, show design and export data commands. */
#include "command/common/commands.h"
#include "io/table/csv_writer.h"
#include "report/factorial/design_report.h"
#include "report/factorial/runs.h"
#include "session/design_cycle.h"
#include "session/output.h"
#include "study/factorial_plots.h"
#include "study/factorial_responses.h"

#include <math.h>

static CsvWriter start_sheet(Call *call, bool has_blocks, bool has_plots)
{
    const FactorialStudy *study = &call->study->factorial;
    CsvWriter csv = {.text.pool = call->scratch};
    const char *leading = format_leading_columns(call->scratch, "run", has_blocks, has_plots);
    size_t count;
    const char **names = get_run_column_names(call->scratch, study, leading, "", &count);
    for (size_t c = 0; c < count; c++)
        csv_add_text(&csv, names[c]);
    names = factorial_list_response_names(call->scratch, study);
    for (size_t k = 0; k < factorial_count_responses(study); k++)
        csv_add_text(&csv, names[k]);
    csv_end_row(&csv);
    return csv;
}

/* `values` has one per response, or is nullptr for empty cells. */
static void end_sheet_row(CsvWriter *csv, const FactorialStudy *study, const uint8_t *run,
                          const double *values)
{
    for (size_t f = 0; f < study->factors.count; f++)
        csv_add_setting(csv, study->factors, run, f);
    for (size_t k = 0; k < factorial_count_responses(study); k++)
        csv_add_number(csv, values ? values[k] : NAN);
    csv_end_row(csv);
}

static bool run_export_design(Call *call)
{
    const FactorialDesign *old_design = call->study->factorial.design;
    if (!issue_design(call))
        return false;
    const FactorialStudy *study = &call->study->factorial;
    const FactorialDesign *design = study->design;
    CsvWriter csv = start_sheet(call, design->blocks, design->plots);
    for (size_t r = 0; r < design->runs.count; r++) {
        csv_add_number(&csv, design->numbers[r]);
        if (design->blocks)
            csv_add_number(&csv, (double)(design->first_block + design->blocks[r]));
        if (design->plots)
            csv_add_number(&csv, (double)(design->first_plot + design->plots[r]));
        end_sheet_row(&csv, study, model_get_run(study->layout, design->runs, r), nullptr);
    }
    const char *path = call->words[0];
    if (!call_write_file(call, path, OUTPUT_SHEET, csv.text.bytes, csv.text.length))
        return false;
    StringBuffer names = {.pool = call->scratch};
    for (size_t k = 0; k < factorial_count_responses(study); k++)
        buffer_append_item(&names, "', '", factorial_list_response_names(call->scratch, study)[k]);
    const bool shuffled = option_get_bool(call, "shuffle", true);
    result_add_string(call->result, "file", nullptr, path);
    result_add_json(call->result, "runs", runs_to_json(design->runs, study->layout));
    result_add_note(call->result,
                    "Wrote %zu run%s to %s%s. Make them in that order, and fill in '%s'; "
                    "leave it empty for a lost run.",
                    design->runs.count, get_plural_suffix(design->runs.count), path,
                    old_design->numbers ? ", as handed out before"
                    : !shuffled         ? ""
                    : design->plots     ? ", shuffled within and between whole plots"
                    : design->blocks    ? ", shuffled within blocks"
                                        : ", shuffled",
                    names.bytes);
    if (design->plots)
        result_add_note(
            call->result,
            "Reset the hard factors for each whole plot, even if their settings stay the same.");
    report_exported_sheet(call, path);
    return true;
}

static const Option sheet_options[] = {
    {"shuffle", VALUE_BOOL, "put the runs in random order (yes)", nullptr},
    {},
};

const Command factorial_export_design_command = {
    .name = "export design",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .syntax = {"FILE", 1, 1, .kind = VALUE_FILE},
    .summary = "write a randomised run sheet to fill in",
    .details = "The runs are shuffled within blocks, and get numbers that are new to the study. "
               "From then on the design is in the sheet's order, and counts as handed out: later "
               "designs build on it until it is observed or discarded.",
    .example = "model factorial; factors A:2 B:3; design runs=6; export design runs.csv",
    .options = sheet_options,
    .shared_options = output_options,
    .run = run_export_design,
};

static bool run_plan(Call *call)
{
    if (!issue_design(call))
        return false;
    result_add_heading(call->result, "Handed out, to be run in this order");
    report_runs(call, call->study->factorial.design, 0);
    result_add_hint(call->result, "Next: observe, followed by a value for each run.");
    return true;
}

const Command factorial_plan_command = {
    .name = "plan",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .summary = "hand the design out, without writing a sheet",
    .details = "Shuffles and numbers the runs as export design does.",
    .example = "model factorial; factors A:2 B:3; design runs=6; plan",
    .options = sheet_options,
    .run = run_plan,
};

const Command factorial_discard_command = {
    .name = "discard",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .summary = "forget runs that were handed out and not observed",
    .details = "If none were handed out, it forgets the current design. A discarded sheet can "
               "still be observed.",
    .example = "model factorial; factors A:2 B:3; design runs=6; plan; discard",
    .run = run_discard,
};

static bool run_show_design(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    const FactorialDesign *design = study->design ? study->design : study->pending.items;
    if (!study->design && !study->pending.count)
        return FAIL(call->error, "there is no design yet; make one with `design` or `orthogonal`");
    result_add_heading(
        call->result, "%zu run%s, %s%s", design->runs.count, get_plural_suffix(design->runs.count),
        choice_get_name(call->scratch, DESIGN_KIND_NAMES, (int)design->provenance.kind),
        design->numbers ? ", handed out" : "");
    report_runs(call, design, 0);
    result_add_hint(call->result, "Next: %s.",
                    design->numbers ? "observe" : "export design runs.csv");
    return !study->design || report_design(call, design);
}

const Command factorial_show_design_command = {
    .name = "show design",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .summary = "every run of the current design, and its criteria",
    .example = "model factorial; factors A:2 B:3; design runs=6; show design",
    .run = run_show_design,
};

static bool run_export_data(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    const FactorialData *data = &study->data;
    if (!require_observations(study, call->error))
        return false;
    CsvWriter csv = start_sheet(call, data->blocks, data->plots);
    const RunEntries runs = factorial_list_shared_runs(call->scratch, study);
    size_t count = 0;
    for (const RunEntry *run = runs.items; run < runs.items + runs.count; run++) {
        const RunRecord *record = &run->record;
        if (run->status != RUN_OBSERVED)
            continue;
        csv_add_number(&csv, record->number ? (double)record->number : NAN);
        if (data->blocks)
            csv_add_text(&csv, get_run_block_name(record));
        if (data->plots)
            csv_add_text(&csv, record->plot ? record->plot
                                            : pool_format(call->scratch, "single %u", record->id));
        end_sheet_row(&csv, study, record->levels, record->response_values);
        count++;
    }
    return call_write_table(call, call->words[0], OUTPUT_DATA, &csv, count, "observation");
}

const Command factorial_export_data_command = {
    .name = "export data",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DATA,
    .syntax = {"FILE", 1, 1, .kind = VALUE_FILE},
    .summary = "write all observations, a row for each run",
    .example = "model factorial; load npk; export data peas.csv",
    .shared_options = output_options,
    .run = run_export_data,
};
