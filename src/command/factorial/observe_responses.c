/* Reads and adds the results of a study with several responses. */
#include "command/factorial/observe.h"

#include "report/common/counts.h"
#include "report/factorial/data.h"
#include "study/factorial_pending.h"
#include "study/factorial_responses.h"

#include <math.h>

/* The response that identifies the rows best: the one with the most distinct values that the study
 * may hold already, or else with the most values. */
static size_t choose_matching_response(Pool *pool, const FactorialStudy *study,
                                       const FactorialRows *rows)
{
    size_t best = 0, best_overlap = 0, best_count = 0;
    for (size_t k = 0; k < study->response_count; k++) {
        InternTable values = {.pool = pool};
        for (size_t r = 0; r < rows->runs.count; r++)
            if (!isnan(rows->response_values[r][k]))
                intern_add(&values, &rows->response_values[r][k], sizeof(double));
        const size_t overlap = MIN(values.count, factorial_get_response(study, k).data.runs.count);
        if (overlap > best_overlap || (overlap == best_overlap && values.count > best_count)) {
            best = k;
            best_overlap = overlap;
            best_count = values.count;
        }
    }
    return best;
}

/* Applies each response's corrections, and adds its counts to *total. */
static bool correct_matched_rows(Call *call, const FactorialRows *rows, const uint32_t *ids,
                                 const char *file_name, SheetComparison *total)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    for (size_t k = 0; k < study->response_count; k++) {
        factorial_select_response(call->study_pool, study, k);
        const FactorialRows selected = factorial_select_row_values(call->scratch, rows, k, k);
        const SheetComparison comparison =
            compare_matched_rows(call->scratch, study, &selected, ids, file_name);
        if (comparison.correction_count &&
            !factorial_commit_corrections(call, comparison.corrections,
                                          comparison.correction_count))
            return false;
        total->correction_count += comparison.correction_count;
        total->unchanged_count += comparison.unchanged_count;
        total->superseded_count += comparison.superseded_count;
    }
    return true;
}

/* Sets total->added to the new rows, and the matched rows with a value that the study lacks. */
static void collect_added_rows(Call *call, const FactorialRows *rows, const uint32_t *ids,
                               SheetComparison *total)
{
    Pool *pool = call->scratch;
    const FactorialStudy *study = &call->study->factorial;
    RunIndex indices[MAX_RESPONSES];
    for (size_t k = 0; k < study->response_count; k++)
        indices[k] = factorial_index_runs(pool, factorial_view_response(pool, study, k));
    RunRecord *added = NEW(pool, RunRecord, rows->runs.count);
    size_t count = 0, filled_count = 0;
    bool has_matches = false;
    for (size_t r = 0; r < rows->runs.count; r++)
        has_matches |= ids[r] != 0;
    for (size_t r = 0; r < rows->runs.count; r++) {
        RunRecord row = factorial_get_row(rows, study->layout->run_size, r);
        const RunEntry *best = nullptr; /* observed in preference to excluded, and that to lost */
        size_t late_count = 0;
        for (size_t k = 0; ids[r] && k < study->response_count; k++) {
            const RunEntry *run = run_index_find(&indices[k], ids[r]);
            late_count += run && run->status == RUN_LOST && !isnan(row.response_values[k]);
            best = run && (!best || run->status < best->status) ? run : best;
        }
        if (best && best->status == RUN_EXCLUDED) {
            total->superseded_count += late_count;
            continue;
        }
        if (best ? !late_count
                 : has_matches && isnan(row.value) && !is_run_pending(study, row.number))
            continue;
        if (best) {
            RunRecord late = best->record;
            late.value = row.value;
            late.response_values = row.response_values;
            if (best->status == RUN_LOST) {
                late.levels = row.levels;
                late.block = row.block ? row.block : late.block;
                late.plot = row.plot ? row.plot : late.plot;
            }
            row = late;
        }
        total->late_count += late_count;
        filled_count += !isnan(row.value);
        added[count++] = row;
    }
    total->added =
        factorial_collect_rows(pool, added, filled_count ? count : 0, study->layout->run_size);
}

/* The response whose stage is reported: the current one, unless it gains no value. */
static size_t choose_reported_response(const FactorialStudy *study, const FactorialRows *added,
                                       size_t current)
{
    SCOPED_POOL(pool);
    for (size_t i = 0; i < study->response_count; i++) {
        const size_t k = (current + i) % study->response_count;
        const RunIndex index = factorial_index_runs(pool, factorial_view_response(pool, study, k));
        for (size_t r = 0; r < added->runs.count; r++) {
            const RunEntry *run = run_index_find(&index, added->ids[r]);
            if (!isnan(added->response_values[r][k]) && (!run || run->status == RUN_LOST))
                return k;
        }
    }
    return current;
}

bool factorial_observe_responses(Call *call, const FactorialRows *rows, const char *file_name,
                                 RepeatPolicy policy, SheetComparison *total)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    const size_t current = study->current_response,
                 matched = choose_matching_response(call->scratch, study, rows);
    const FactorialRows selected =
        factorial_select_row_values(call->scratch, rows, matched, matched);
    const uint32_t *ids =
        match_sheet_rows(call->scratch, factorial_view_response(call->scratch, study, matched),
                         &selected, file_name, policy, call->error);
    *total = (SheetComparison){};
    if (!ids || !correct_matched_rows(call, rows, ids, file_name, total))
        return false;
    collect_added_rows(call, rows, ids, total);
    if (!total->added.runs.count && !total->correction_count &&
        total->unchanged_count + total->superseded_count)
        return FAIL(call->error, "these results were already observed; if they are new "
                                 "measurements, add again=yes");
    factorial_select_response(call->study_pool, study,
                              choose_reported_response(study, &total->added, current));
    if ((total->added.runs.count || !total->correction_count) &&
        !factorial_observe_rows(call, &total->added, file_name ? file_name : "typed"))
        return false;
    factorial_select_response(call->study_pool, study, current);
    factorial_select_observed_response(call->study_pool, study);
    return true;
}

Call split_response_options(const Call *call, const char **texts)
{
    const FactorialStudy *study = &call->study->factorial;
    Argument *options = NEW(call->scratch, Argument, call->option_count + 1);
    Call remainder = *call;
    remainder.options = options;
    remainder.option_count = 0;
    for (size_t k = 0; k < factorial_count_responses(study); k++)
        texts[k] = nullptr;
    for (const Argument *option = call->options; option < call->options + call->option_count;
         option++) {
        const size_t k = factorial_find_response(study, option->name, nullptr);
        if (k == NOT_FOUND)
            options[remainder.option_count++] = *option;
        else
            texts[k] = option->value;
    }
    return remainder;
}
