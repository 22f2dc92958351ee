#include "study/factorial_corrections.h"

#include <math.h>

RunEntries factorial_list_runs(Pool *pool, const FactorialStudy *study)
{
    const FactorialData *data = &study->data;
    RunEntry *entries =
        NEW(pool, RunEntry, data->runs.count + data->correction_count + data->lost_run_count);
    InternTable logged_ids = {.pool = pool}, corrected_ids = {.pool = pool};
    size_t count = data->runs.count;
    for (size_t c = data->correction_count; c-- > 0;) {
        const RunCorrection *correction = &data->corrections[c];
        const size_t id_count = logged_ids.count;
        const bool is_latest =
            intern_add(&logged_ids, &correction->before.id, sizeof(uint32_t)) == id_count;
        if (is_latest && isnan(correction->after.value))
            entries[count++] = (RunEntry){correction->before, RUN_EXCLUDED, false};
        if (!isnan(correction->before.value) && !isnan(correction->after.value))
            intern_add(&corrected_ids, &correction->before.id, sizeof(uint32_t));
    }
    for (size_t stage = 0, r = 0; stage < study->stage_count; stage++)
        for (size_t i = 0; i < study->stages[stage].observation_count; i++, r++)
            entries[r] =
                (RunEntry){.record = {data->ids[r], data->numbers[r], stage,
                                      data->runs.levels + r * factors_get_run_size(study->factors),
                                      data->values[r],
                                      data->blocks ? data->block_names[data->blocks[r]] : nullptr,
                                      .plot = data->plots ? data->plots[r] : nullptr},
                           .is_corrected = intern_find(&corrected_ids, &data->ids[r],
                                                       sizeof(uint32_t)) != NOT_FOUND};
    for (size_t i = 0; i < data->lost_run_count; i++)
        entries[count++] = (RunEntry){data->lost_runs[i], RUN_LOST, false};
    return (RunEntries){count, entries};
}

RunCorrectionCounts factorial_count_corrections(const FactorialStudy *study)
{
    SCOPED_POOL(pool);
    const RunEntries runs = factorial_list_runs(pool, study);
    RunCorrectionCounts counts = {};
    for (size_t i = 0; i < runs.count; i++) {
        counts.corrected += runs.items[i].is_corrected;
        counts.excluded += runs.items[i].status == RUN_EXCLUDED;
    }
    return counts;
}

static RunRecord copy_record(Pool *pool, RunRecord record, size_t run_size)
{
    record.levels = COPY(pool, uint8_t, record.levels, run_size);
    record.block = record.block ? pool_copy_string(pool, record.block) : nullptr;
    record.plot = record.plot ? pool_copy_string(pool, record.plot) : nullptr;
    return record;
}

static void append_corrections(Pool *pool, FactorialStudy *study, const RunCorrection *corrections,
                               const bool *is_excluded, size_t count)
{
    FactorialData *data = &study->data;
    RunCorrection *log =
        pool_extend(pool, data->corrections, data->correction_count, 2 * count, sizeof *log);
    for (size_t c = 0; c < count; c++) {
        const RunCorrection copy = {
            copy_record(pool, corrections[c].before, factors_get_run_size(study->factors)),
            copy_record(pool, corrections[c].after, factors_get_run_size(study->factors)),
            corrections[c].reason ? pool_copy_string(pool, corrections[c].reason) : nullptr};
        if (is_excluded[c] && !isnan(copy.before.value)) {
            log[data->correction_count] = (RunCorrection){copy.before, copy.before, copy.reason};
            log[data->correction_count++].before.value = NAN;
        }
        log[data->correction_count++] = copy;
    }
    data->corrections = log;
}

/* Rebuilds the observations from `records`, stage after stage. One with a NaN value is left out. */
static bool replace_observations(Pool *pool, Pool *scratch, FactorialStudy *study,
                                 const RunRecord *records, size_t record_count, Error *error)
{
    FactorialData *data = &study->data;
    FactorialStage *stages = COPY(pool, FactorialStage, study->stages, study->stage_count);
    size_t *offsets = NEW(scratch, size_t, study->stage_count), count = 0;
    for (size_t i = 0; i < record_count; i++)
        offsets[records[i].stage] += !isnan(records[i].value);
    for (size_t s = 0; s < study->stage_count; s++) {
        stages[s].observation_count = offsets[s];
        offsets[s] = count;
        count += stages[s].observation_count;
    }
    if (!count)
        return FAIL(error,
                    "this would exclude every observation; to start again, `load` other data");
    RunRecord *sorted = NEW(scratch, RunRecord, count);
    const char **blocks = NEW(scratch, const char *, count);
    for (const RunRecord *record = records; record < records + record_count; record++)
        if (!isnan(record->value)) {
            blocks[offsets[record->stage]] = get_run_block_name(record);
            sorted[offsets[record->stage]++] = *record;
        }
    const FactorialRows rows =
        factorial_collect_rows(pool, sorted, count, factors_get_run_size(study->factors));
    study->stages = stages;
    data->runs = rows.runs;
    data->values = rows.values;
    data->numbers = rows.numbers;
    data->ids = rows.ids;
    const char **plots = rows.plots ? NEW(pool, const char *, count) : nullptr;
    for (size_t r = 0; plots && r < count; r++)
        plots[r] = rows.plots[r] ? pool_copy_string(pool, rows.plots[r]) : nullptr;
    data->plots = plots;
    return !(data->blocks || rows.blocks) || factorial_set_blocks(pool, data, blocks, error);
}

bool factorial_apply_corrections(Pool *pool, FactorialStudy *study,
                                 const RunCorrection *corrections, size_t count, Error *error)
{
    for (size_t c = 0; c < count; c++)
        if (!factorial_check_value(corrections[c].after.value, error))
            return false;
    SCOPED_POOL(scratch);
    InternTable corrected_ids = {.pool = scratch};
    for (size_t c = 0; c < count; c++)
        intern_add(&corrected_ids, &corrections[c].after.id, sizeof(uint32_t));
    const RunEntries runs = factorial_list_runs(scratch, study);
    RunRecord *records = NEW(scratch, RunRecord, runs.count);
    bool *is_excluded = NEW(scratch, bool, count);
    for (size_t i = 0; i < runs.count; i++) {
        records[i] = runs.items[i].record;
        const size_t c = intern_find(&corrected_ids, &records[i].id, sizeof(uint32_t));
        if (c != NOT_FOUND) {
            records[i] = corrections[c].after;
            is_excluded[c] = runs.items[i].status == RUN_EXCLUDED;
        } else if (runs.items[i].status != RUN_OBSERVED) {
            records[i].value = NAN;
        }
    }
    const bool ok = replace_observations(pool, scratch, study, records, runs.count, error);
    append_corrections(pool, study, corrections, is_excluded, count);
    return ok;
}

uint32_t get_run_label(const RunRecord *record)
{
    return record->number ? record->number : record->id;
}

const char *get_run_block_name(const RunRecord *record)
{
    return record->block ? record->block : INITIAL_BLOCK_NAME;
}

size_t find_runs(RunEntries runs, uint32_t label, size_t stage, const RunEntry **found)
{
    size_t count = 0;
    for (int is_numbered = 1; !count && is_numbered >= 0; is_numbered--)
        for (const RunEntry *run = runs.items; run < runs.items + runs.count; run++)
            if ((run->record.number != 0) == is_numbered && get_run_label(&run->record) == label &&
                (!stage || run->record.stage + 1 == stage)) {
                *found = run;
                count++;
            }
    return count;
}

const char *format_run_selector(Pool *pool, const FactorialStudy *study, size_t index)
{
    SCOPED_POOL(scratch);
    const RunEntries runs = factorial_list_runs(scratch, study);
    const RunEntry *run = &runs.items[index], *found;
    const uint32_t label = get_run_label(&run->record);
    const size_t stage = run->record.stage + 1;
    return find_runs(runs, label, 0, &found) == 1 && found == run
               ? pool_format(pool, "run=%u", label)
           : find_runs(runs, label, stage, &found) == 1 && found == run
               ? pool_format(pool, "run=%u stage=%zu", label, stage)
               : pool_format(pool, "position=%u", run->record.id);
}
