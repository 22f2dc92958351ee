/* The GP export design, plan and discard commands. */
#include "command/common/commands.h"
#include "io/table/csv_writer.h"
#include "session/design_cycle.h"
#include "session/output.h"

#include <math.h>

/* Adds the columns that describe a subject: its id, arm and covariates. `row` is its row in `arms`,
 * or NOT_FOUND. */
static void add_subject_cells(CsvWriter *csv, const GpArms *arms, const char *id, size_t row)
{
    csv_add_text(csv, id);
    const uint8_t arm = row == NOT_FOUND ? NO_ARM : arms->arm_indices[row];
    if (arms->count)
        csv_add_text(csv, arm == NO_ARM ? "" : arms->names[arm]);
    for (size_t c = 0; c < arms->covariate_count; c++) {
        const double value =
            row == NOT_FOUND ? NAN : arms->covariate_values[row * arms->covariate_count + c];
        if (arms->covariates[c].level_count && !isnan(value))
            csv_add_text(csv, arms->covariates[c].levels[(size_t)value]);
        else
            csv_add_number(csv, value);
    }
}

static bool run_export_design(Call *call)
{
    if (!issue_design(call))
        return false;
    const GpDesign *design = call->study->gp.design;
    const GpArms *arms = &call->study->gp.arms;
    const char *path = call->words[0];
    CsvWriter csv = {.text.pool = call->scratch};
    csv_add_text(&csv, "subject");
    if (arms->count)
        csv_add_text(&csv, "arm");
    for (size_t c = 0; c < arms->covariate_count; c++)
        csv_add_text(&csv, arms->covariates[c].name);
    csv_add_text(&csv, "time");
    csv_add_text(&csv, "value");
    csv_end_row(&csv);
    const size_t *arm_rows =
        gp_lookup_rows(call->scratch, arms, design->ids, design->subject_count);
    for (size_t i = 0; i < design->subject_count; i++)
        for (size_t row = design->row_offsets[i]; row < design->row_offsets[i + 1]; row++) {
            add_subject_cells(&csv, arms, design->ids[i], arm_rows[i]);
            csv_add_number(&csv, design->times[row]);
            csv_add_number(&csv, NAN);
            csv_end_row(&csv);
        }
    if (!call_write_file(call, path, OUTPUT_SHEET, csv.text.bytes, csv.text.length))
        return false;
    result_add_string(call->result, "file", nullptr, path);
    result_add_count(call->result, "visits", nullptr, design->count);
    result_add_note(call->result,
                    "Wrote %zu visit%s to %s. Fill in the values, correct any time that "
                    "slipped, and leave a missed visit empty.",
                    design->count, get_plural_suffix(design->count), path);
    report_exported_sheet(call, path);
    return true;
}

const Command gp_export_design_command = {
    .name = "export design",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .syntax = {"FILE", 1, 1, .kind = VALUE_FILE},
    .summary = "write the batch as a sheet to fill in",
    .details = "The columns are subject, time and an empty value, with the arm and any covariates "
               "after the subject. From then on the design counts "
               "as handed out: later designs build on it until it is observed or discarded.",
    .example = "load chickweight; design subjects=5 visits=3; export design batch.csv",
    .shared_options = output_options,
    .run = run_export_design,
};

static bool run_plan(Call *call)
{
    if (!issue_design(call))
        return false;
    const size_t count = call->study->gp.design->count;
    result_add_count(call->result, "visits", nullptr, count);
    result_add_note(call->result, "Handed out %zu visit%s. Later designs build on them.", count,
                    get_plural_suffix(count));
    result_add_hint(call->result,
                    "Next: observe, followed by each subject's values, as 41,60,108.");
    return true;
}

const Command gp_plan_command = {
    .name = "plan",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .summary = "hand the design out, without writing a sheet",
    .example = "load chickweight; design subjects=5 visits=3; plan",
    .run = run_plan,
};

const Command gp_discard_command = {
    .name = "discard",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .summary = "forget visits that were handed out and not observed",
    .details = "If none were handed out, it forgets the current design. A discarded sheet can "
               "still be observed.",
    .example = "load chickweight; design subjects=5 visits=3; plan; discard",
    .run = run_discard,
};
