/* `correct`, `exclude`, `show corrections` and `show runs`. */
#include "command/common/commands.h"
#include "command/factorial/arguments.h"
#include "command/factorial/observe.h"
#include "report/factorial/data.h"
#include "report/factorial/runs.h"
#include "study/factorial_corrections.h"
#include "study/factorial_pending.h"
#include "study/factorial_region.h"
#include "study/factorial_responses.h"
#include "workflow/factorial/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_SHOWN_CORRECTIONS = 40;
constexpr size_t MAX_SHOWN_RUNS = 1000;

bool factorial_commit_corrections(Call *call, const RunCorrection *corrections, size_t count)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    for (const RunCorrection *item = corrections; item < corrections + count; item++)
        if (study->settings.logarithmic && item->after.value <= 0)
            return FAIL(call->error, "run %u: the value %s is outside the domain of transform=log",
                        get_run_label(&item->after), format_number_exact(item->after.value).text);
    for (const RunCorrection *item = corrections; item < corrections + count; item++)
        if (memcmp(item->before.levels, item->after.levels, study->layout->run_size) != 0 &&
            !factors_check_run(study->factors, item->after.levels, true, call->error)) {
            error_add_prefix(call->error, "run %u", get_run_label(&item->after));
            return false;
        }
    const size_t first_index = study->data.correction_count;
    if (!factorial_apply_corrections(call->study_pool, study, corrections, count, call->error) ||
        !factorial_share_run_settings(call->study_pool, study, corrections->reason, call->error))
        return false;
    result_add_heading(call->result, "Changed %zu run%s%s; the study keeps the original%s", count,
                       get_plural_suffix(count),
                       study->response_count ? pool_format(call->scratch, " of %s", study->response)
                                             : "",
                       get_plural_suffix(count));
    factorial_report_corrections(call, first_index, MAX_SHOWN_CORRECTIONS);
    return true;
}

static const RunEntry *find_run(Call *call, RunEntries runs, const char *text, bool is_position)
{
    uint32_t label;
    if (!parse_run_number(text, &label)) {
        error_set(call->error, "'%.60s' is not a run number", text);
        return nullptr;
    }
    const size_t stage = option_get_count(call, "stage", 0);
    const RunEntry *found = nullptr;
    for (size_t i = 0; is_position && i < runs.count; i++)
        found = runs.items[i].record.id == label ? &runs.items[i] : found;
    const size_t count = is_position ? found != nullptr : find_runs(runs, label, stage, &found);
    if (count > 1)
        error_set(call->error,
                  "%zu runs have the number %u; choose one with stage=, or with its position= from "
                  "`show runs`",
                  count, label);
    else if (!is_position && !stage && !(count && found->record.number) &&
             is_run_pending(&call->study->factorial, label))
        error_set(call->error, "run %u is planned and not yet observed%s", label,
                  count ? "; for the earlier run without a number, add its stage=" : "");
    else if (!count)
        error_set(call->error, "%s has no run %u; `show runs` lists them",
                  stage ? pool_format(call->scratch, "stage %zu", stage) : "the study", label);
    else
        return found;
    return nullptr;
}

static void report_unnumbered_alternative(Call *call, RunEntries runs, const RunRecord *chosen)
{
    for (const RunEntry *run = runs.items; run < runs.items + runs.count; run++)
        if (!run->record.number && run->record.id == chosen->number)
            result_add_note(call->result,
                            "Run %u is the one with that number on a sheet; position=%u is the run "
                            "without a number in stage %zu.",
                            chosen->number, chosen->number, run->record.stage + 1);
}

/* The distinct runs that run= or position= lists. */
static bool select_runs(Call *call, RunEntries *selected)
{
    const char *numbers = option_get_text(call, "run", nullptr),
               *positions = option_get_text(call, "position", nullptr);
    if (!call->study->factorial.stage_count &&
        !require_observations(&call->study->factorial, call->error))
        return false;
    if (!numbers == !positions)
        return FAIL(call->error, "'%s' needs either run=N or position=N; `show runs` lists them",
                    call->command->name);
    const RunEntries runs = factorial_list_runs(call->scratch, &call->study->factorial);
    size_t count;
    char **texts = text_split(call->scratch, numbers ? numbers : positions, ",", &count);
    RunEntry *entries = NEW(call->scratch, RunEntry, count);
    InternTable ids = {.pool = call->scratch};
    for (size_t i = 0; i < count; i++) {
        const RunEntry *run = find_run(call, runs, texts[i], positions);
        if (!run)
            return false;
        if (intern_add(&ids, &run->record.id, sizeof(uint32_t)) != i)
            return FAIL(call->error, "run %s is named twice", texts[i]);
        entries[i] = *run;
        if (numbers && !option_get_text(call, "stage", nullptr))
            report_unnumbered_alternative(call, runs, &run->record);
    }
    *selected = (RunEntries){count, entries};
    return true;
}

static bool commit_typed_corrections(Call *call, const RunCorrection *corrections, size_t count)
{
    if (!factorial_commit_corrections(call, corrections, count))
        return false;
    const FactorialStudy *study = &call->study->factorial;
    if (count == 1)
        result_add_note(call->result, "Run %u is at %s.", get_run_label(&corrections->after),
                        format_run(call->scratch, study->factors, corrections->after.levels));
    result_add_count(call->result, "observations", nullptr, study->data.runs.count);
    factorial_report_correction_counts(call);
    result_add_hint(call->result,
                    "`show corrections` lists all changes, and `undo` reverts this one.");
    return true;
}

/* The option that gives the response: its own name, or else y if no factor has that name. */
static const char *find_response_option(const Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    const char *name = factorial_get_response_name(call->scratch, study);
    for (size_t i = 0; i < call->option_count; i++)
        if (strcasecmp(call->options[i].name, name) == 0)
            return call->options[i].name;
    return study->response_count ? name : factorial_get_column_name(call->scratch, study, "y");
}

/* Applies the call's FACTOR=LEVEL, RESPONSE=VALUE and block= options to `record`. */
static bool read_changes(Call *call, RunRecord *record)
{
    const FactorialStudy *study = &call->study->factorial;
    const char *response = find_response_option(call),
               *value = option_get_text(call, response, nullptr);
    const char *block = option_get_text(call, "block", nullptr),
               *plot = option_get_text(call, "plot", nullptr);
    uint8_t *levels = NEW(call->scratch, uint8_t, study->layout->run_size);
    size_t level_count;
    if (!parse_run_options(call, response, levels, &level_count))
        return false;
    if (!level_count && !value && !block && !plot)
        return FAIL(call->error, "give what is right: y=VALUE, FACTOR=LEVEL or block=NAME");
    if (value && !text_parse_number(value, &record->value))
        return FAIL(call->error, "%s must be a number, not '%.60s'; `exclude` leaves a run out",
                    response, value);
    for (size_t f = 0; f < study->factors.count; f++)
        if (levels[f] == ANY_LEVEL && factor_is_numeric(&study->factors.items[f]))
            run_set_setting(levels, study->factors.count, f,
                            run_get_setting(record->levels, study->factors.count, f));
        else if (levels[f] == ANY_LEVEL)
            levels[f] = record->levels[f];
    record->levels = levels;
    record->block = block ? block : record->block;
    record->plot = plot ? plot : record->plot;
    return true;
}

static bool correct_current_response(Call *call)
{
    RunEntries runs;
    if (!select_runs(call, &runs))
        return false;
    const size_t run_size = call->study->factorial.layout->run_size;
    const bool has_value = option_get_text(call, find_response_option(call), nullptr);
    if (has_value && runs.count > 1)
        return FAIL(call->error, "a value applies to one run, but %zu are named", runs.count);
    RunCorrection *corrections = NEW(call->scratch, RunCorrection, runs.count);
    for (size_t i = 0; i < runs.count; i++) {
        const RunEntry *run = &runs.items[i];
        const RunRecord before = run->record;
        RunRecord after = before;
        if (!read_changes(call, &after))
            return false;
        if (run->status != RUN_OBSERVED && !has_value)
            return FAIL(call->error, "run %u is %s; give its value too, as y=VALUE",
                        get_run_label(&before),
                        choice_get_name(call->scratch, RUN_STATUSES, (int)run->status));
        if (run->status == RUN_LOST) { /* its first value is a late result */
            const FactorialRows rows = factorial_collect_rows(call->scratch, &after, 1, run_size);
            return factorial_observe_rows(call, &rows, "typed");
        }
        if (!*format_run_difference(call, &after, &before))
            return FAIL(
                call->error, "run %u is already recorded that way%s", get_run_label(&before),
                run->status == RUN_EXCLUDED ? "; `exclude` with restore=yes includes it again"
                                            : "");
        corrections[i] = (RunCorrection){before, after, option_get_text(call, "reason", nullptr)};
    }
    return commit_typed_corrections(call, corrections, runs.count);
}

static RunCorrection make_exclusion(const Call *call, const RunEntry *run, bool restore)
{
    RunCorrection correction = {run->record, run->record, option_get_text(call, "reason", nullptr)};
    (restore ? &correction.before : &correction.after)->value = NAN;
    return correction;
}

/* Corrects each response that has a value among the options. */
static bool run_correct(Call *call)
{
    if (!call->study->factorial.response_count)
        return correct_current_response(call);
    FactorialStudy *study = &call_edit_study(call)->factorial;
    const size_t current = study->current_response;
    const char *texts[MAX_RESPONSES];
    const Call remainder = split_response_options(call, texts);
    if (remainder.option_count == call->option_count)
        return correct_current_response(call);
    for (size_t k = 0; k < study->response_count; k++) {
        if (!texts[k])
            continue;
        factorial_select_response(call->study_pool, study, k);
        Call inner = remainder;
        Argument *options =
            pool_extend(call->scratch, inner.options, inner.option_count, 1, sizeof *options);
        options[inner.option_count++] = (Argument){study->response, texts[k]};
        inner.options = options;
        if (!correct_current_response(&inner))
            return false;
    }
    factorial_select_response(call->study_pool, study, current);
    return true;
}

/* Excludes or restores `runs` in every response in which they have the opposite status. */
static bool exclude_in_all_responses(Call *call, RunEntries runs, bool restore)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    const size_t current = study->current_response;
    bool *is_changed = NEW(call->scratch, bool, runs.count);
    RunCorrection *corrections = NEW(call->scratch, RunCorrection, runs.count);
    for (size_t k = 0; k < study->response_count; k++) {
        factorial_select_response(call->study_pool, study, k);
        const RunIndex index = factorial_index_runs(call->scratch, study);
        size_t count = 0;
        for (size_t i = 0; i < runs.count; i++) {
            const RunEntry *run = run_index_find(&index, runs.items[i].record.id);
            if (!run || run->status != (restore ? RUN_EXCLUDED : RUN_OBSERVED))
                continue;
            corrections[count++] = make_exclusion(call, run, restore);
            is_changed[i] = true;
        }
        if (count && !factorial_commit_corrections(call, corrections, count))
            return false;
    }
    factorial_select_response(call->study_pool, study, current);
    for (size_t i = 0; i < runs.count; i++)
        if (!is_changed[i])
            return FAIL(call->error, "run %u is not %s in any response",
                        get_run_label(&runs.items[i].record), restore ? "excluded" : "observed");
    result_add_count(call->result, "observations", nullptr, study->data.runs.count);
    return true;
}

static bool run_exclude(Call *call)
{
    RunEntries runs;
    if (!select_runs(call, &runs))
        return false;
    const bool restore = option_get_bool(call, "restore", false);
    if (call->study->factorial.response_count && !call->names_response)
        return exclude_in_all_responses(call, runs, restore);
    RunCorrection *corrections = NEW(call->scratch, RunCorrection, runs.count);
    for (size_t i = 0; i < runs.count; i++) {
        const RunEntry *run = &runs.items[i];
        if (run->status != (restore ? RUN_EXCLUDED : RUN_OBSERVED))
            return FAIL(call->error, "run %u is %s", get_run_label(&run->record),
                        run->status == RUN_LOST ? "lost, and has no value"
                        : restore               ? "not excluded"
                                                : "already excluded");
        corrections[i] = make_exclusion(call, run, restore);
    }
    return commit_typed_corrections(call, corrections, runs.count);
}

static const Option selection_options[] = {
    {"run", VALUE_TEXT, "its number, or its row if it has none; or several: 3,7", nullptr},
    {"stage", VALUE_COUNT, "its stage, if several have that number", nullptr},
    {"position", VALUE_TEXT, "instead of run=: its position in show runs", nullptr},
    {"reason", VALUE_TEXT, "kept with the change, for show corrections", nullptr},
    {},
};

const Command factorial_correct_command = {
    .name = "correct",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DATA,
    .summary = "change a run of any stage, keeping the original",
    .details =
        "Give run=N and what is right: the response, by its name or as y=VALUE; a level, as "
        "FACTOR=LEVEL; block=NAME; or plot=NAME. The original stays in the study, and a sheet that "
        "still has it does not bring it back.",
    .example = "model factorial; load reactor; correct run=7 y=55",
    .options = (const Option[]){{"block", VALUE_TEXT, "the right block", nullptr},
                                {"plot", VALUE_TEXT, "the right whole plot", nullptr},
                                {}},
    .shared_options = selection_options,
    .any_options = true,
    .run = run_correct,
};

const Command factorial_exclude_command = {
    .name = "exclude",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DATA,
    .summary = "leave a run out of the analysis",
    .details = "An excluded run stays in the study, but no fit, design or export uses it, and a "
               "sheet that still has it does not bring it back.",
    .example = "model factorial; load reactor; exclude run=7",
    .options = (const Option[]){{"restore", VALUE_BOOL, "include it again", nullptr}, {}},
    .shared_options = selection_options,
    .run = run_exclude,
};

static bool run_show_corrections(Call *call)
{
    const size_t count = factorial_report_all_corrections(call);
    factorial_report_correction_counts(call);
    if (!count)
        result_add_note(call->result, "Nothing has been corrected or excluded.");
    return true;
}

const Command factorial_show_corrections_command = {
    .name = "show corrections",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_STUDY,
    .summary = "every correction and exclusion, with the original",
    .example = "model factorial; load reactor; correct run=7 y=55; show corrections",
    .run = run_show_corrections,
};

static int compare_positions(const void *left, const void *right)
{
    const uint32_t a = ((const RunEntry *)left)->record.id,
                   b = ((const RunEntry *)right)->record.id;
    return (a > b) - (a < b);
}

static bool run_show_runs(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    if (!require_observations(study, call->error))
        return false;
    const RunEntries runs = factorial_list_shared_runs(call->scratch, study);
    const size_t response_count = factorial_count_responses(study);
    RunEntry *sorted = COPY(call->scratch, RunEntry, runs.items, runs.count);
    qsort(sorted, runs.count, sizeof *sorted, compare_positions);
    size_t column_count;
    const char **columns =
        get_run_column_names(call->scratch, study,
                             format_leading_columns(call->scratch, "position stage run",
                                                    study->data.blocks, study->data.plots),
                             "y status", &column_count);
    columns =
        pool_extend(call->scratch, columns, column_count, response_count - 1, sizeof *columns);
    columns[column_count + response_count - 2] = columns[column_count - 1];
    memcpy(columns + column_count - 2, factorial_list_response_names(call->scratch, study),
           response_count * sizeof *columns);
    column_count += response_count - 1;
    ResultTable *table =
        result_add_table(call->result, "runs", columns, column_count, MAX_SHOWN_RUNS);
    for (const RunEntry *run = sorted; run < sorted + runs.count; run++) {
        cell_add_exact(table, run->record.id);
        cell_add_exact(table, (double)(run->record.stage + 1));
        cell_add_exact(table, get_run_label(&run->record));
        if (study->data.blocks)
            cell_add_string(table, get_run_block_name(&run->record));
        if (study->data.plots)
            cell_add_string(table, run->record.plot);
        cell_add_run(table, study->factors, run->record.levels);
        for (size_t k = 0; k < response_count; k++)
            cell_add_exact(table, run->record.response_values[k]);
        cell_add_string(table, run->is_corrected ? "corrected"
                                                 : choice_get_name(call->scratch, RUN_STATUSES,
                                                                   (int)run->status));
    }
    return true;
}

const Command factorial_show_runs_command = {
    .name = "show runs",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_STUDY,
    .summary = "every observed, excluded or lost run, with its number",
    .example = "model factorial; load npk; show runs",
    .run = run_show_runs,
};
