/* The factorial load command. */
#include "command/common/commands.h"
#include "command/factorial/observe.h"
#include "report/factorial/data.h"
#include "report/factorial/whole_plots.h"
#include "session/choice_reset.h"
#include "session/dispatch.h"
#include "session/input.h"
#include "study/factorial_region.h"
#include "study/factorial_responses.h"
#include "workflow/factorial/model.h"

#include <math.h>

/* Settings on the command line apply after the reset. */
static bool prepare_choices(Call *call, const FactorialImport *import)
{
    const FactorialStudy *previous = &call->study->factorial;
    double retained_share = 0;
    for (size_t k = 0; k < import->responses.count; k++) {
        FactorialStudy incoming = {.factors = import->factors};
        const FactorialRows rows = factorial_select_row_values(call->scratch, &import->rows, k, k);
        if (previous->data.runs.count &&
            !factorial_add_stage(call->scratch, &incoming, &rows, "", call->error))
            return false;
        retained_share =
            fmax(retained_share, factorial_compute_retained_share(&incoming, previous));
    }
    reset_choices_for_load(call, retained_share);
    return call_assign_settings(call);
}

/* A response that keeps its name keeps the choices that `load` has not reset. */
static bool name_responses(Call *call, const Table *table, const FactorialImport *import,
                           const char *previous_name)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    const ResponseColumns columns = import->responses;
    if (columns.count == 1 && !study->response_count) {
        study->response = pool_copy_string(call->study_pool, table->names[import->response_column]);
        return true;
    }
    const char *names[MAX_RESPONSES];
    for (size_t k = 0; k < columns.count; k++) {
        names[k] = table->names[columns.items[k]];
        if (previous_name && strcasecmp(names[k], previous_name) == 0)
            study->response = previous_name;
    }
    return factorial_set_responses(call->study_pool, study, names, columns.count, call->error);
}

/* Applies the call's settings and the default terms to every response. */
static bool prepare_responses(Call *call, const char *current_name, bool *is_promoted)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    for (size_t k = 0; k < factorial_count_responses(study); k++) {
        factorial_select_response(call->study_pool, study, k);
        Observations sample;
        if (!call_assign_settings(call) ||
            !get_transformed_data(call->scratch, study, &sample, call->error))
            return false;
        *is_promoted |= promote_to_quadratic(call->study_pool, study);
    }
    if (study->response_count)
        factorial_select_response(call->study_pool, study,
                                  factorial_find_response(study, current_name, nullptr));
    factorial_select_observed_response(call->study_pool, study);
    return true;
}

static bool run_load(Call *call)
{
    if (!call->word_count)
        return call_list_data_sets(call);
    const char *name = call->words[0];
    const Table *table = call_read_table(call, call->scratch, name, nullptr);
    if (!table)
        return false;
    if (!table->row_count || table->row_count > MAX_OBSERVATIONS)
        return FAIL(call->error, "%s has %zu rows; an experiment takes 1 to %d", name,
                    table->row_count, MAX_OBSERVATIONS);
    const DataSet *set = call_find_data_set(call, name);
    if (set)
        call_report_credit(call, set);
    const char *separator = set ? strchr(set->options, '=') : nullptr;
    const FactorialImportOptions options = {
        option_get_text(call, "response", separator ? separator + 1 : nullptr),
        option_get_text(call, "factors", nullptr),
        option_get_text(call, "block", nullptr),
        option_get_text(call, "continuous", nullptr),
        option_get_text(call, "categorical", nullptr),
        option_get_text(call, "mixture", nullptr),
        .plot = option_get_text(call, "plot", nullptr)};
    FactorialImport import;
    const Study previous = *call->study;
    if (!import_factorial_table(call, table, options, &import) || !prepare_choices(call, &import))
        return false;
    FactorialStudy *study = &call_edit_study(call)->factorial;
    const char *dropped = factorial_set_factors(call->study_pool, study, import.factors, false);
    study->declared = false;
    if (!name_responses(call, table, &import, previous.factorial.response))
        return false;
    factorial_remember_source(call, table, import.block_column, import.plot_column);
    bool is_promoted = false;
    if (!factors_check_region(study->factors, call->error) ||
        !factorial_add_shared_stage(call->study_pool, study, &import.rows, name, call->error) ||
        !check_hard_factors(call, option_get_text(call, "hard", nullptr)) ||
        !prepare_responses(call, table->names[import.response_column], &is_promoted))
        return false;
    report_factorial_import(call, table, &import);
    if (is_promoted)
        result_add_note(
            call->result,
            "The runs support `terms quadratic`; `terms main` is the first-order model.");
    if (study->settings.logarithmic)
        result_add_note(call->result, "The model is of its logarithm, as transform=log is set.");
    if (!isnan(study->settings.noise) && !previous.factorial.data.runs.count)
        result_add_note(call->result,
                        "The noise is set to %s; `set noise=auto` estimates it instead.",
                        format_number_brief(study->settings.noise).text);
    if (previous.factorial.data.runs.count)
        report_choice_changes(call, &previous);
    if (*dropped)
        result_warn(call->result, "These did not carry over, and are gone unless you `undo`: %s.",
                    dropped);
    return true;
}

static const Option load_options[] = {
    {"response", VALUE_COLUMN, "the measured column; or several, between commas", nullptr},
    {"factors", VALUE_COLUMN, "their columns, between commas; otherwise the rest", nullptr},
    {"block", VALUE_COLUMN, "the column of blocks, or none", nullptr},
    {"plot", VALUE_COLUMN, "the column of whole plots, or none", nullptr},
    {"hard", VALUE_COLUMN, "factors that must be constant in each whole plot", nullptr},
    {"continuous", VALUE_COLUMN, "the columns of continuous factors", nullptr},
    {"categorical", VALUE_COLUMN, "numeric columns whose values are categories", nullptr},
    {"mixture", VALUE_COLUMN, "the columns of a mixture's components", nullptr},
    KEEP_CHOICES_OPTION,
    {},
};

const Command factorial_load_command = {
    .name = "load",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DATA,
    .syntax = {"[FILE|NAME]", 0, 1, .kind = VALUE_DATA},
    .summary = "start from an experiment, or list the bundled ones",
    .details = "The table has a row for each run. Unless factors= names them, the factors are all "
               "other columns but run and block, and a column named block gives blocks, and one "
               "named whole_plot the whole plots. Levels are "
               "ordered by value if all are numbers, and otherwise as they first appear; factors "
               "just declared keep their levels if the file has no others. A numeric column is "
               "continuous if the design has centre or axial points, or its settings are measured; "
               "columns that sum to 1 or 100 are a mixture. Rows with an empty "
               "response are counted and left out. The terms, prior, forbidden combinations, "
               "noise, transform and best= of previous data are reset, unless the file repeats at "
               "least three quarters of those data.",
    .example = "model factorial; load reactor",
    .options = load_options,
    .shared_options = table_options,
    .takes_settings = true,
    .run = run_load,
};
