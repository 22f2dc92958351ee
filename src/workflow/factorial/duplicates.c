#include "workflow/factorial/duplicates.h"

#include "base/text.h"
#include "study/factorial_pending.h"
#include "study/factorial_responses.h"
#include "study/factorial_run_keys.h"

#include <math.h>
#include <string.h>

#define AGAIN_HINT "if they are new measurements, add again=yes"
#define CORRECTIONS_OR_AGAIN_HINT "if they correct it, add corrections=yes; " AGAIN_HINT

/* Scope flags: the rows and runs that a matching pass includes. */
constexpr unsigned FILLED_ROWS = 1;
constexpr unsigned BLANK_ROWS = 2;
constexpr unsigned RECORDED_RUNS = 4; /* observed or excluded */
constexpr unsigned LOST_RUNS = 8;
constexpr unsigned REPEATED_STAGES_ONLY = 16;
constexpr unsigned UNNUMBERED_ONLY = 32; /* runs */
constexpr unsigned ALL_ROWS_AND_RUNS = FILLED_ROWS | BLANK_ROWS | RECORDED_RUNS | LOST_RUNS;

typedef struct {
    Pool *pool;
    const FactorialStudy *study;
    const char *file_name;
    RepeatPolicy policy;
    Error *error;
    size_t row_count, filled_count;
    RunRecord *rows;
    RunEntries runs;
    size_t *sheet_stages; /* for each run: the stage that first listed it, if only as lost */
    size_t *sheet_sizes;  /* for each stage: its observed and excluded runs, by sheet_stages */
    /* The corrections of each run, newest first, as linked lists of index + 1. */
    size_t *latest_corrections, *previous_corrections;
    size_t *run_indices;     /* for each row; NOT_FOUND if it is unmatched */
    bool *is_planned;        /* for each row: its number is in an issued design */
    bool *has_planned_block; /* for each row: that design has blocks */
    bool *is_matched;        /* for each run */
    bool *is_repeated;       /* for each stage: the rows are another copy of its sheet */
} RunMatcher;

/* Compares with a tolerance, as a spreadsheet saves only 15 significant digits. */
static bool is_same_value(double a, double b)
{
    return fabs(a - b) <= 1e-13 * fabs(a);
}

static void link_corrections(RunMatcher *matcher)
{
    const FactorialData *data = &matcher->study->data;
    matcher->latest_corrections = NEW(matcher->pool, size_t, matcher->runs.count);
    matcher->previous_corrections = NEW(matcher->pool, size_t, data->correction_count);
    size_t *latest_by_id = NEW(matcher->pool, size_t, data->correction_count);
    InternTable ids = {.pool = matcher->pool};
    for (size_t c = 0; c < data->correction_count; c++) {
        size_t *latest =
            &latest_by_id[intern_add(&ids, &data->corrections[c].before.id, sizeof(uint32_t))];
        matcher->previous_corrections[c] = *latest;
        *latest = c + 1;
    }
    for (size_t i = 0; i < matcher->runs.count; i++) {
        const size_t found = intern_find(&ids, &matcher->runs.items[i].record.id, sizeof(uint32_t));
        matcher->latest_corrections[i] = found == NOT_FOUND ? 0 : latest_by_id[found];
    }
}

static void find_sheet_stages(RunMatcher *matcher)
{
    const FactorialStage *stages = matcher->study->stages;
    matcher->sheet_stages = NEW(matcher->pool, size_t, matcher->runs.count);
    matcher->sheet_sizes = NEW(matcher->pool, size_t, matcher->study->stage_count);
    for (size_t i = 0; i < matcher->runs.count; i++) {
        const RunEntry *run = &matcher->runs.items[i];
        size_t stage = run->record.stage;
        while (stage && run->record.id <= stages[stage - 1].last_id)
            stage--;
        matcher->sheet_stages[i] = stage;
        matcher->sheet_sizes[stage] += run->status != RUN_LOST;
    }
}

static void clear_matches(RunMatcher *matcher)
{
    for (size_t r = 0; r < matcher->row_count; r++)
        matcher->run_indices[r] = NOT_FOUND;
    matcher->is_matched = NEW(matcher->pool, bool, matcher->runs.count);
    matcher->is_repeated = NEW(matcher->pool, bool, matcher->study->stage_count);
}

/* Every version of the unmatched runs in `scope`. */
static RunKeyTable index_runs(Pool *pool, const RunMatcher *matcher, unsigned fields,
                              unsigned scope)
{
    const FactorialData *data = &matcher->study->data;
    RunKeyTable table = run_key_table_new(pool, matcher->runs.count + data->correction_count,
                                          fields, matcher->study->layout->run_size);
    for (size_t i = 0; i < matcher->runs.count; i++) {
        const RunEntry *run = &matcher->runs.items[i];
        if (matcher->is_matched[i] ||
            !(scope & (run->status == RUN_LOST ? LOST_RUNS : RECORDED_RUNS)) ||
            (scope & REPEATED_STAGES_ONLY && !matcher->is_repeated[matcher->sheet_stages[i]]) ||
            (scope & UNNUMBERED_ONLY && run->record.number))
            continue;
        RunRecord version = run->record;
        for (size_t c = matcher->latest_corrections[i];; c = matcher->previous_corrections[c - 1]) {
            version.stage = matcher->sheet_stages[i];
            run_key_table_push(&table, &version, i);
            if (!c)
                break;
            version = data->corrections[c - 1].before;
        }
    }
    return table;
}

static bool is_unmatched_row(const RunMatcher *matcher, size_t row_index, unsigned scope)
{
    return matcher->run_indices[row_index] == NOT_FOUND && !matcher->is_planned[row_index] &&
           scope & (isnan(matcher->rows[row_index].value) ? BLANK_ROWS : FILLED_ROWS);
}

static size_t find_unmatched_row(const RunMatcher *matcher, unsigned scope)
{
    for (size_t r = 0; r < matcher->row_count; r++)
        if (is_unmatched_row(matcher, r, scope))
            return r;
    return NOT_FOUND;
}

/* Pairs unmatched rows and runs that agree on `fields`, both from the last. Returns the count. */
static size_t match_rows(RunMatcher *matcher, unsigned fields, unsigned scope)
{
    if (find_unmatched_row(matcher, scope) == NOT_FOUND)
        return 0;
    SCOPED_POOL(pool);
    RunKeyTable table = index_runs(pool, matcher, fields, scope);
    size_t count = 0;
    for (size_t r = matcher->row_count; r-- > 0;)
        while (is_unmatched_row(matcher, r, scope)) {
            const size_t i = run_key_table_pop(&table, &matcher->rows[r]);
            if (i == NOT_FOUND)
                break;
            if (!matcher->is_matched[i]) { /* otherwise matched through another version */
                matcher->is_matched[i] = true;
                matcher->run_indices[r] = i;
                count++;
            }
        }
    return count;
}

/* The RUN_KEY_ fields in which `row` agrees with `version`. An unknown block or whole plot agrees.
 */
static unsigned compare_fields(const RunRecord *row, const RunRecord *version, size_t run_size)
{
    const bool same_block = !row->block || strcmp(row->block, get_run_block_name(version)) == 0;
    const bool same_plot = !row->plot || (version->plot && strcmp(row->plot, version->plot) == 0);
    return (memcmp(row->levels, version->levels, run_size) == 0 ? RUN_KEY_LEVELS : 0U) |
           (is_same_value(version->value, row->value) ? RUN_KEY_VALUE : 0U) |
           (same_block ? RUN_KEY_BLOCK : 0U) | (same_plot ? RUN_KEY_PLOT : 0U);
}

/* The fields in which a matched row agrees with some version of its run. */
static unsigned compare_with_history(const RunMatcher *matcher, size_t row_index)
{
    const size_t i = matcher->run_indices[row_index], run_size = matcher->study->layout->run_size;
    const RunRecord *row = &matcher->rows[row_index];
    unsigned fields = compare_fields(row, &matcher->runs.items[i].record, run_size);
    for (size_t c = matcher->latest_corrections[i]; c; c = matcher->previous_corrections[c - 1])
        fields |= compare_fields(row, &matcher->study->data.corrections[c - 1].before, run_size);
    return fields;
}

/* The run of a matched row if it is observed or excluded; else nullptr. */
static const RunEntry *get_recorded_run(const RunMatcher *matcher, size_t row_index)
{
    const size_t i = matcher->run_indices[row_index];
    return i == NOT_FOUND || matcher->runs.items[i].status == RUN_LOST ? nullptr
                                                                       : &matcher->runs.items[i];
}

static size_t find_repeated_stage(const RunMatcher *matcher)
{
    const bool *first = memchr(matcher->is_repeated, true, matcher->study->stage_count);
    return first ? (size_t)(first - matcher->is_repeated) : NOT_FOUND;
}

static void mark_repeated_stages(RunMatcher *matcher)
{
    for (size_t r = 0; r < matcher->row_count; r++)
        if (get_recorded_run(matcher, r))
            matcher->is_repeated[matcher->sheet_stages[matcher->run_indices[r]]] = true;
}

/* Equal numbers do not prove equal runs: a file may count from 1 again, or a sheet be reused for a
 * replicate. The first is recognised by its levels, unless the study issued the numbers; other
 * cases need again= or corrections=. */
static bool check_numbered_matches(RunMatcher *matcher)
{
    size_t same_count = 0, changed_count = 0, unrelated_count = 0, stage = 0;
    for (size_t r = 0; r < matcher->row_count; r++) {
        if (!get_recorded_run(matcher, r) || isnan(matcher->rows[r].value))
            continue;
        const unsigned fields = compare_with_history(matcher, r);
        same_count += (fields & RUN_KEY_VALUE) != 0;
        changed_count += !(fields & RUN_KEY_VALUE);
        unrelated_count += !(fields & (RUN_KEY_VALUE | RUN_KEY_LEVELS));
        stage = fields & RUN_KEY_VALUE ? stage : matcher->sheet_stages[matcher->run_indices[r]];
    }
    if (matcher->policy == REPEATS_CORRECTED || changed_count <= same_count)
        return true;
    if (matcher->study->stages[stage].has_own_numbers && unrelated_count > 1 &&
        2 * unrelated_count >= same_count + changed_count) {
        clear_matches(matcher);
        return true;
    }
    const bool covers_stage = changed_count > 1 && 2 * changed_count > matcher->sheet_sizes[stage];
    return (!covers_stage && (same_count || !unrelated_count)) ||
           FAIL(matcher->error,
                "these results have run numbers of stage %zu, and %zu of %zu have other "
                "%s; " CORRECTIONS_OR_AGAIN_HINT,
                stage + 1, changed_count, same_count + changed_count,
                unrelated_count ? "values or levels" : "values");
}

static bool match_by_number(RunMatcher *matcher)
{
    match_rows(matcher, RUN_KEY_NUMBER | RUN_KEY_LEVELS | RUN_KEY_VALUE, ALL_ROWS_AND_RUNS);
    mark_repeated_stages(matcher);
    /* If several stages have a number, prefer one that other rows repeat. */
    static const unsigned scopes[] = {ALL_ROWS_AND_RUNS | REPEATED_STAGES_ONLY, ALL_ROWS_AND_RUNS};
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        match_rows(matcher, RUN_KEY_NUMBER | RUN_KEY_LEVELS | RUN_KEY_BLOCK, scopes[i]);
        match_rows(matcher, RUN_KEY_NUMBER | RUN_KEY_LEVELS, scopes[i]);
        match_rows(matcher, RUN_KEY_NUMBER, scopes[i]);
    }
    /* Format 1 did not number a typed result that answered a planned run. */
    if (memchr(matcher->is_planned, true, matcher->row_count))
        match_rows(matcher, RUN_KEY_LEVELS | RUN_KEY_VALUE,
                   FILLED_ROWS | RECORDED_RUNS | UNNUMBERED_ONLY);
    mark_repeated_stages(matcher);
    return check_numbered_matches(matcher);
}

/* For each stage: how many unmatched rows have the levels and value of one of its unmatched runs.
 */
static const size_t *count_shared_results(const RunMatcher *matcher)
{
    const size_t stage_count = matcher->study->stage_count;
    SCOPED_POOL(pool);
    size_t *counts = NEW(matcher->pool, size_t, stage_count);
    RunKeyTable table =
        index_runs(pool, matcher, RUN_KEY_STAGE | RUN_KEY_LEVELS | RUN_KEY_VALUE, RECORDED_RUNS);
    for (size_t r = 0; r < matcher->row_count; r++) {
        RunRecord row = matcher->rows[r];
        for (row.stage = 0; is_unmatched_row(matcher, r, FILLED_ROWS) && row.stage < stage_count;
             row.stage++)
            counts[row.stage] += run_key_table_pop(&table, &row) != NOT_FOUND;
    }
    return counts;
}

/* False for scores or small counts, which a true replicate often reproduces exactly. */
static bool has_mostly_distinct_values(const RunMatcher *matcher)
{
    InternTable values = {.pool = matcher->pool};
    for (size_t r = 0; r < matcher->row_count; r++)
        if (!isnan(matcher->rows[r].value))
            intern_add(&values, &matcher->rows[r].value, sizeof(double));
    return 2 * values.count > matcher->filled_count;
}

/* A stage is repeated if the rows have three quarters of its results, or nothing but its results.
 * Sharing half of them is ambiguous, unless another stage is repeated. */
static bool find_repeats_by_value(RunMatcher *matcher, const size_t *shared_counts)
{
    const FactorialStudy *study = matcher->study;
    const size_t filled = matcher->filled_count;
    const bool is_distinct = has_mostly_distinct_values(matcher);
    size_t ambiguous_stage = NOT_FOUND, total = 0;
    for (size_t s = 0; s < study->stage_count; s++)
        total += shared_counts[s];
    for (size_t s = 0; s < study->stage_count; s++) {
        const size_t match_count = shared_counts[s], size = matcher->sheet_sizes[s];
        const bool is_same_file =
            matcher->file_name && strcmp(matcher->file_name, study->stages[s].source) == 0;
        const bool matches_majority = match_count > 2 && 4 * match_count >= 3 * size;
        if ((match_count == filled && (match_count > 1 || is_same_file)) ||
            (matches_majority && is_distinct) ||
            (match_count && total >= filled && filled > 1 && is_distinct))
            matcher->is_repeated[s] = true;
        else if (matches_majority || (is_distinct && match_count > !is_same_file &&
                                      2 * match_count >= (MIN(size, filled))))
            ambiguous_stage = s;
    }
    if (find_repeated_stage(matcher) == NOT_FOUND && matcher->policy == REPEATS_AUTO)
        return ambiguous_stage == NOT_FOUND ||
               FAIL(matcher->error,
                    "%zu of these %zu results were already observed, in stage "
                    "%zu; " CORRECTIONS_OR_AGAIN_HINT,
                    shared_counts[ambiguous_stage], filled, ambiguous_stage + 1);
    for (size_t s = 0; s < study->stage_count; s++)
        matcher->is_repeated[s] |=
            shared_counts[s] && 2 * shared_counts[s] >= matcher->sheet_sizes[s];
    return true;
}

/* An unmatched row of a repeated sheet is new only if it cannot be a changed copy of a run. */
static bool check_unmatched_rows(RunMatcher *matcher, const size_t *shared_counts,
                                 bool uses_numbers)
{
    const FactorialStudy *study = matcher->study;
    const size_t run_size = study->layout->run_size, first_stage = find_repeated_stage(matcher);
    RunKeyTable by_levels =
        run_key_table_new(matcher->pool, matcher->row_count, RUN_KEY_LEVELS, run_size);
    RunKeyTable by_value =
        run_key_table_new(matcher->pool, matcher->row_count, RUN_KEY_VALUE, run_size);
    size_t unmatched_row = NOT_FOUND;
    for (size_t r = 0; r < matcher->row_count; r++)
        if (is_unmatched_row(matcher, r, FILLED_ROWS) &&
            !(uses_numbers && matcher->rows[r].number)) {
            run_key_table_push(&by_levels, &matcher->rows[r], r);
            run_key_table_push(&by_value, &matcher->rows[r], r);
            unmatched_row = r;
        }
    for (size_t i = 0; unmatched_row != NOT_FOUND && i < matcher->runs.count; i++) {
        const RunRecord *run = &matcher->runs.items[i].record;
        const RunStatus status = matcher->runs.items[i].status;
        const size_t stage = matcher->sheet_stages[i];
        if (matcher->is_matched[i] || status == RUN_LOST || stage < first_stage)
            continue;
        /* A small later stage may hold rows that were appended to the same sheet. */
        const bool is_candidate = shared_counts[stage] || matcher->sheet_sizes[stage] <= 2;
        size_t r =
            matcher->is_repeated[stage] && status == RUN_OBSERVED ? unmatched_row : NOT_FOUND;
        if (r == NOT_FOUND && is_candidate && (r = run_key_table_pop(&by_levels, run)) == NOT_FOUND)
            r = run_key_table_pop(&by_value, run);
        if (r != NOT_FOUND)
            return FAIL(
                matcher->error,
                "these results repeat stage %zu, but %s may be a new run or a correction of run %u "
                "of stage %zu; `correct` that run first, or observe the new run alone",
                first_stage + 1, format_run(matcher->pool, study->factors, matcher->rows[r].levels),
                get_run_label(run), run->stage + 1);
    }
    return true;
}

/* For rows or runs that have no numbers, or have been renumbered. */
static bool match_by_value(RunMatcher *matcher)
{
    if (find_unmatched_row(matcher, FILLED_ROWS) == NOT_FOUND)
        return true;
    const size_t *shared_counts = count_shared_results(matcher);
    /* Beside rows that are matched by number, another number is another run. */
    const unsigned scope = find_repeated_stage(matcher) == NOT_FOUND ? 0 : UNNUMBERED_ONLY;
    if (!find_repeats_by_value(matcher, shared_counts))
        return false;
    if (find_repeated_stage(matcher) == NOT_FOUND && matcher->policy == REPEATS_CORRECTED)
        memset(matcher->is_repeated, true, matcher->study->stage_count);
    if (find_repeated_stage(matcher) == NOT_FOUND)
        return true;
    const unsigned repeated = scope | REPEATED_STAGES_ONLY;
    match_rows(matcher, RUN_KEY_LEVELS | RUN_KEY_VALUE | RUN_KEY_BLOCK,
               repeated | FILLED_ROWS | RECORDED_RUNS);
    match_rows(matcher, RUN_KEY_LEVELS | RUN_KEY_VALUE, repeated | FILLED_ROWS | RECORDED_RUNS);
    match_rows(matcher, RUN_KEY_LEVELS | RUN_KEY_VALUE, scope | FILLED_ROWS | RECORDED_RUNS);
    match_rows(matcher, RUN_KEY_LEVELS, repeated | BLANK_ROWS | LOST_RUNS);
    match_rows(matcher, RUN_KEY_LEVELS | RUN_KEY_BLOCK, repeated | FILLED_ROWS | RECORDED_RUNS);
    match_rows(matcher, RUN_KEY_LEVELS, repeated | FILLED_ROWS | RECORDED_RUNS);
    match_rows(matcher, RUN_KEY_VALUE, repeated | FILLED_ROWS | RECORDED_RUNS);
    match_rows(matcher, RUN_KEY_LEVELS | RUN_KEY_BLOCK, repeated | ALL_ROWS_AND_RUNS);
    match_rows(matcher, RUN_KEY_LEVELS, repeated | ALL_ROWS_AND_RUNS);
    return matcher->policy == REPEATS_CORRECTED ||
           check_unmatched_rows(matcher, shared_counts, scope);
}

/* Rows that repeat no stage are late results only if all of them are. A row without a number
 * matches a planned run with its levels in preference to a lost run. */
static void match_late_results(RunMatcher *matcher)
{
    match_rows(matcher, RUN_KEY_NUMBER, FILLED_ROWS | BLANK_ROWS | LOST_RUNS);
    bool is_unnumbered = matcher->policy != REPEATS_NEW &&
                         matcher->filled_count <= matcher->study->data.lost_run_count;
    for (size_t r = 0; is_unnumbered && r < matcher->row_count; r++)
        is_unnumbered = !matcher->rows[r].number &&
                        !designs_contain_levels(matcher->study, matcher->rows[r].levels);
    if (is_unnumbered) {
        match_rows(matcher, RUN_KEY_LEVELS | RUN_KEY_BLOCK, FILLED_ROWS | LOST_RUNS);
        match_rows(matcher, RUN_KEY_LEVELS, FILLED_ROWS | LOST_RUNS);
    }
    if (find_unmatched_row(matcher, FILLED_ROWS) != NOT_FOUND)
        clear_matches(matcher);
}

/* A planned or observed run may be on a sheet once. */
static bool check_duplicate_rows(const RunMatcher *matcher)
{
    const size_t run_size = matcher->study->layout->run_size;
    RunKeyTable table =
        run_key_table_new(matcher->pool, matcher->row_count, RUN_KEY_NUMBER, run_size);
    for (size_t r = 0; r < matcher->row_count; r++) {
        const RunRecord *row = &matcher->rows[r];
        if (isnan(row->value))
            continue;
        const size_t other = run_key_table_pop(&table, row);
        run_key_table_push(&table, row, r);
        if (other == NOT_FOUND)
            continue;
        const unsigned fields = compare_fields(row, &matcher->rows[other], run_size);
        const bool is_known =
            matcher->is_planned[r] ||
            (matcher->run_indices[r] == NOT_FOUND) != (matcher->run_indices[other] == NOT_FOUND);
        if (is_known && fields & RUN_KEY_BLOCK && fields & RUN_KEY_LEVELS)
            return FAIL(
                matcher->error,
                "run %u is given twice; keep one row or, if both are measurements, add again=yes",
                row->number);
    }
    return true;
}

/* A field that has an earlier version's content is stale, and leaves the current one in place. */
static void compare_recorded_row(const RunMatcher *matcher, size_t row_index,
                                 SheetComparison *comparison)
{
    const RunRecord *row = &matcher->rows[row_index];
    const RunEntry *run = get_recorded_run(matcher, row_index);
    const unsigned all = RUN_KEY_LEVELS | RUN_KEY_VALUE | RUN_KEY_BLOCK | RUN_KEY_PLOT;
    const unsigned matching_fields = compare_with_history(matcher, row_index);
    const bool is_excluded = run->status == RUN_EXCLUDED;
    if (isnan(row->value)) {
        comparison->blank_count += !is_excluded;
    } else if (!is_excluded &&
               compare_fields(row, &run->record, matcher->study->layout->run_size) == all) {
        comparison->unchanged_count++;
    } else if (matching_fields == all || (is_excluded && matching_fields & RUN_KEY_VALUE)) {
        comparison->superseded_count++;
    } else {
        RunCorrection correction = {run->record, run->record, matcher->file_name};
        if (!(matching_fields & RUN_KEY_LEVELS))
            correction.after.levels = row->levels;
        if (!(matching_fields & RUN_KEY_VALUE))
            correction.after.value = row->value;
        if (!(matching_fields & RUN_KEY_BLOCK))
            correction.after.block = row->block;
        if (!(matching_fields & RUN_KEY_PLOT))
            correction.after.plot = row->plot;
        comparison->corrections[comparison->correction_count++] = correction;
    }
}

/* Format 1 did not record the block of an unblocked sheet whose first results were typed one by
 * one. Returns the block of the latest such result that the rows repeat, if they repeat no others.
 */
static const char *find_started_block(const RunMatcher *matcher)
{
    const RunRecord *latest = nullptr;
    for (size_t r = 0; r < matcher->row_count; r++) {
        const RunEntry *run = get_recorded_run(matcher, r);
        if (run && matcher->sheet_sizes[run->record.stage] != 1)
            return nullptr;
        if (run && (!latest || run->record.stage > latest->stage))
            latest = &run->record;
    }
    return latest ? latest->block : nullptr;
}

static bool classify_rows(const RunMatcher *matcher, SheetComparison *comparison)
{
    const size_t repeated_stage = find_repeated_stage(matcher);
    const char *started_block = find_started_block(matcher);
    RunRecord *added = NEW(matcher->pool, RunRecord, matcher->row_count);
    *comparison =
        (SheetComparison){.corrections = NEW(matcher->pool, RunCorrection, matcher->row_count)};
    size_t added_count = 0, filled_count = 0;
    for (size_t r = 0; r < matcher->row_count; r++) {
        RunRecord row = matcher->rows[r];
        const size_t i = matcher->run_indices[r];
        if (get_recorded_run(matcher, r)) {
            compare_recorded_row(matcher, r, comparison);
            continue;
        }
        if (isnan(row.value) && !matcher->is_planned[r] &&
            (i != NOT_FOUND || repeated_stage != NOT_FOUND))
            continue; /* counted as lost before */
        if (i != NOT_FOUND) {
            const RunRecord *lost = &matcher->runs.items[i].record;
            row.id = lost->id;
            row.number = lost->number;
            row.block = row.block ? row.block : lost->block;
            row.plot = row.plot ? row.plot : lost->plot;
            comparison->late_count++;
        }
        if (!row.block && matcher->is_planned[r] && !matcher->has_planned_block[r])
            row.block = started_block;
        filled_count += !isnan(row.value);
        added[added_count++] = row;
    }
    comparison->added = factorial_collect_rows(matcher->pool, added, filled_count ? added_count : 0,
                                               matcher->study->layout->run_size);
    return filled_count || comparison->correction_count || repeated_stage == NOT_FOUND ||
           FAIL(matcher->error, "these results were already observed, in stage %zu%s; " AGAIN_HINT,
                repeated_stage + 1,
                comparison->superseded_count
                    ? ", and later corrections stand (see `show corrections`)"
                    : "");
}

static void mark_planned_rows(RunMatcher *matcher)
{
    const FactorialStudy *study = matcher->study;
    InternTable numbers = {.pool = matcher->pool}, blocked_numbers = {.pool = matcher->pool};
    for (size_t i = 0; i <= study->pending.count; i++) {
        const FactorialDesign *plan =
            i < study->pending.count ? &study->pending.items[i] : study->design;
        for (size_t r = 0; plan && plan->numbers && r < plan->runs.count; r++)
            intern_add(plan->blocks ? &blocked_numbers : &numbers, &plan->numbers[r],
                       sizeof(uint32_t));
    }
    matcher->has_planned_block = NEW(matcher->pool, bool, matcher->row_count);
    for (size_t r = 0; r < matcher->row_count; r++) {
        const uint32_t *number = &matcher->rows[r].number;
        matcher->has_planned_block[r] =
            intern_find(&blocked_numbers, number, sizeof *number) != NOT_FOUND;
        matcher->is_planned[r] = matcher->has_planned_block[r] ||
                                 intern_find(&numbers, number, sizeof *number) != NOT_FOUND;
    }
}

static RunMatcher create_matcher(Pool *pool, const FactorialStudy *study, const FactorialRows *rows,
                                 const char *file_name, RepeatPolicy policy, Error *error)
{
    const size_t count = rows->runs.count;
    RunMatcher matcher = {.pool = pool,
                          .study = study,
                          .file_name = file_name,
                          .policy = policy,
                          .error = error,
                          .row_count = count,
                          .rows = NEW(pool, RunRecord, count),
                          .runs = factorial_list_runs(pool, study),
                          .run_indices = NEW(pool, size_t, count),
                          .is_planned = NEW(pool, bool, count)};
    for (size_t r = 0; r < count; r++) {
        matcher.rows[r] = factorial_get_row(rows, study->layout->run_size, r);
        matcher.filled_count += !isnan(rows->values[r]);
    }
    link_corrections(&matcher);
    find_sheet_stages(&matcher);
    clear_matches(&matcher);
    mark_planned_rows(&matcher);
    return matcher;
}

static bool match_all_rows(RunMatcher *matcher)
{
    if (matcher->policy != REPEATS_NEW && matcher->filled_count &&
        !(match_by_number(matcher) && check_duplicate_rows(matcher) && match_by_value(matcher)))
        return false;
    if (find_repeated_stage(matcher) == NOT_FOUND)
        match_late_results(matcher);
    return true;
}

bool compare_sheet(Pool *pool, const FactorialStudy *study, const FactorialRows *rows,
                   const char *file_name, RepeatPolicy policy, SheetComparison *comparison,
                   Error *error)
{
    RunMatcher matcher = create_matcher(pool, study, rows, file_name, policy, error);
    return match_all_rows(&matcher) && classify_rows(&matcher, comparison);
}

const uint32_t *match_sheet_rows(Pool *pool, const FactorialStudy *study, const FactorialRows *rows,
                                 const char *file_name, RepeatPolicy policy, Error *error)
{
    RunMatcher matcher = create_matcher(pool, study, rows, file_name, policy, error);
    if (!match_all_rows(&matcher))
        return nullptr;
    uint32_t *ids = NEW(pool, uint32_t, matcher.row_count);
    for (size_t r = 0; r < matcher.row_count; r++)
        if (matcher.run_indices[r] != NOT_FOUND)
            ids[r] = matcher.runs.items[matcher.run_indices[r]].record.id;
    return ids;
}

SheetComparison compare_matched_rows(Pool *pool, const FactorialStudy *study,
                                     const FactorialRows *rows, const uint32_t *ids,
                                     const char *file_name)
{
    RunMatcher matcher = create_matcher(pool, study, rows, file_name, REPEATS_AUTO, nullptr);
    const RunIndex index = factorial_index_runs(pool, study);
    SheetComparison comparison = {.corrections = NEW(pool, RunCorrection, matcher.row_count)};
    for (size_t r = 0; r < matcher.row_count; r++) {
        matcher.run_indices[r] = intern_find(&index.ids, &ids[r], sizeof *ids);
        if (get_recorded_run(&matcher, r))
            compare_recorded_row(&matcher, r, &comparison);
    }
    return comparison;
}
