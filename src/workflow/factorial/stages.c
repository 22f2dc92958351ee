#include "workflow/factorial/stages.h"

#include "study/factorial_pending.h"
#include "study/factorial_plots.h"

#include <math.h>

bool get_pending_rows(Call *call, FactorialRows *rows)
{
    const FactorialStudy *study = &call->study->factorial;
    if (!study->design && !study->pending.count)
        return FAIL(call->error, "there is no design to give results for; make one with `design` "
                                 "or `orthogonal`");
    if (study->design && !study->design->numbers)
        factorial_issue_design(call->study_pool, &call_edit_study(call)->factorial,
                               call->study->seed, false);
    study = &call->study->factorial;
    const FactorialDesign *plan = study->design ? study->design : study->pending.items;
    const char **blocks =
        plan->blocks ? NEW(call->scratch, const char *, plan->runs.count) : nullptr;
    for (size_t r = 0; blocks && r < plan->runs.count; r++)
        blocks[r] = pool_format(call->scratch, "%zu", plan->first_block + plan->blocks[r]);
    const char **plots = plan->plots ? NEW(call->scratch, const char *, plan->runs.count) : nullptr;
    for (size_t r = 0; plots && r < plan->runs.count; r++)
        plots[r] = format_plot_name(call->scratch, plan, r);
    *rows = (FactorialRows){plan->runs, .numbers = plan->numbers, .blocks = blocks, .plots = plots};
    return true;
}

/* For lost runs without a RunRecord: the stage that counted this number as lost, or NOT_FOUND. A
 * sheet's numbers are consecutive. `unrecorded_counts` has the count of such runs in each stage. */
static size_t find_stage_missing_run(const FactorialStudy *study, const size_t *unrecorded_counts,
                                     uint32_t number)
{
    size_t found = NOT_FOUND;
    const uint32_t *run_numbers = study->data.numbers;
    for (size_t s = 0; s < study->stage_count;
         run_numbers += study->stages[s++].observation_count) {
        const FactorialStage *stage = &study->stages[s];
        bool in_range = unrecorded_counts[s] && stage->observation_count;
        const size_t size = stage->observation_count + stage->missing_count;
        for (size_t r = 0; r < stage->observation_count; r++) {
            if (run_numbers[r] == number)
                return NOT_FOUND;
            in_range &=
                run_numbers[r] && number < run_numbers[r] + size && run_numbers[r] < number + size;
        }
        found = in_range ? s : found;
    }
    return is_run_pending(study, number) ? NOT_FOUND : found;
}

/* The block of the runs with the nearest lower and higher numbers in a stage; nullptr if those
 * differ. A sheet lists its blocks one after another. */
static const char *infer_block(const FactorialStudy *study, size_t stage, uint32_t number)
{
    const FactorialData *data = &study->data;
    size_t start = 0, lower = NOT_FOUND, upper = NOT_FOUND;
    for (size_t s = 0; s < stage; s++)
        start += study->stages[s].observation_count;
    for (size_t r = start; r < start + study->stages[stage].observation_count; r++) {
        if (data->numbers[r] < number &&
            (lower == NOT_FOUND || data->numbers[r] > data->numbers[lower]))
            lower = r;
        if (data->numbers[r] > number &&
            (upper == NOT_FOUND || data->numbers[r] < data->numbers[upper]))
            upper = r;
    }
    const uint16_t block = data->blocks[lower == NOT_FOUND ? upper : lower];
    return upper == NOT_FOUND || data->blocks[upper] == block ? data->block_names[block] : nullptr;
}

/* Marks in `is_late` the results of lost runs that have no RunRecord, gives them their blocks, and
 * removes them from their stages' counts. */
static bool reconcile_late_runs(Call *call, RunRecord *records, size_t count, bool *is_late)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    size_t *unrecorded_counts = NEW(call->scratch, size_t, study->stage_count), total = 0;
    for (size_t s = 0; s < study->stage_count; s++)
        total += unrecorded_counts[s] = study->stages[s].missing_count;
    for (size_t i = 0; i < study->data.lost_run_count; i++, total--)
        unrecorded_counts[study->data.lost_runs[i].stage]--;
    if (!total || count > MAX_DESIGN_RUNS)
        return true;
    FactorialStage *stages =
        COPY(call->study_pool, FactorialStage, study->stages, study->stage_count);
    for (size_t r = 0; r < count; r++) {
        RunRecord *record = &records[r];
        const size_t stage = record->number && !is_late[r]
                                 ? find_stage_missing_run(study, unrecorded_counts, record->number)
                                 : NOT_FOUND;
        if (stage == NOT_FOUND)
            continue;
        is_late[r] = true;
        stages[stage].missing_count--;
        unrecorded_counts[stage]--;
        if (study->data.blocks && !record->block &&
            !(record->block = infer_block(study, stage, record->number)))
            return FAIL(call->error,
                        "run %u was lost in stage %zu, and its block is not recorded; give it in a "
                        "block column or with block=",
                        record->number, stage + 1);
    }
    study->stages = stages;
    return true;
}

/* Only an issued design has names for its whole plots, which rows without any need. */
static void issue_split_plot_design(Call *call, const FactorialRows *rows)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    if (!study->design || !study->design->plots || study->design->numbers || rows->plots)
        return;
    const FactorialStudy design_only = {
        .factors = study->factors, .layout = study->layout, .design = study->design};
    for (size_t r = 0; r < rows->runs.count; r++)
        if (designs_contain_levels(&design_only, model_get_run(study->layout, rows->runs, r))) {
            factorial_issue_design(call->study_pool, study, call->study->seed, false);
            return;
        }
}

/* Gives `records` their planned whole plots, and checks those of the others. */
static bool resolve_plots(Call *call, const RunMatches *match, const bool *is_late,
                          RunRecord *records, size_t count)
{
    const FactorialStudy *study = &call->study->factorial;
    if (match->ambiguous_plot_row != NOT_FOUND)
        return FAIL(
            call->error,
            "%s is planned in more than one whole plot; give its run number or its whole plot, in "
            "a column or with numbers= or plot=",
            format_run(call->scratch, study->factors, records[match->ambiguous_plot_row].levels));
    bool *is_expected = NEW(call->scratch, bool, count);
    for (size_t r = 0; r < count; r++) {
        records[r].plot = records[r].plot ? records[r].plot : match->plots[r];
        is_expected[r] =
            is_late[r] || (match->plots[r] && strcmp(match->plots[r], records[r].plot) == 0);
    }
    return check_plot_names(study, records, is_expected, count, call->error);
}

bool resolve_observed_rows(Call *call, FactorialRows *rows, bool uses_planned_blocks,
                           size_t *absent_count)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    const size_t count = rows->runs.count, run_size = study->layout->run_size;
    const char *new_block = pool_format(call->scratch, "%zu", factorial_get_next_block(study));
    RunRecord *records = NEW(call->scratch, RunRecord, count);
    bool *is_late = NEW(call->scratch, bool, count);
    for (size_t r = 0; r < count; r++) {
        records[r] = factorial_get_row(rows, run_size, r);
        is_late[r] = records[r].id;
    }
    if (!reconcile_late_runs(call, records, count, is_late))
        return false;
    issue_split_plot_design(call, rows);
    const RunMatches match =
        mark_runs_observed(call->study_pool, call->scratch, study, rows, is_late);
    if (uses_planned_blocks && match.ambiguous_row != NOT_FOUND)
        return FAIL(call->error,
                    "%s is planned in more than one block; give its run number or its block, in a "
                    "column or with numbers= or block=",
                    format_run(call->scratch, study->factors, records[match.ambiguous_row].levels));
    const size_t total = count + match.absent_count;
    records = RESIZE(call->scratch, RunRecord, records, total);
    bool has_blocks = study->data.blocks, is_planned = false;
    for (size_t r = 0; r < count; r++) {
        records[r].number = records[r].number ? records[r].number : match.numbers[r];
        if (!records[r].block && uses_planned_blocks)
            records[r].block = match.blocks[r];
        has_blocks |= records[r].block != nullptr;
        is_planned |= match.numbers[r] != 0;
    }
    for (size_t r = count; r < total; r++) {
        records[r] = match.absent_runs[r - count];
        records[r].value = NAN;
        records[r].block = has_blocks ? records[r].block : nullptr;
    }
    for (size_t r = 0; has_blocks && r < total; r++)
        if (!records[r].block)
            records[r].block = r < count && is_late[r] ? INITIAL_BLOCK_NAME : new_block;
    if (!resolve_plots(call, &match, is_late, records, count))
        return false;
    *rows = factorial_collect_rows(call->scratch, records, total, run_size);
    rows->is_planned = is_planned;
    *absent_count = match.absent_count;
    return true;
}
