#include "study/factorial_study.h"

#include "base/hash.h"
#include "base/text.h"
#include "study/factorial_pending.h"

#include <math.h>
#include <string.h>

#define OFFSET_OF(member) .offset = offsetof(FactorialSettings, member)

const Setting factorial_setting_table[] = {
    {"criterion", SETTING_CHOICE, OFFSET_OF(criterion), "D", "what a design optimises",
     .choices = "D|A|I"},
    {"noise", SETTING_NUMBER, OFFSET_OF(noise), "auto", "variance of one run's error; or noise_sd",
     .alias = "noise_sd", .alias_exponent = 2, .nan_keyword = "auto", .min = 1e-100, .max = 1e100,
     .data_specific = true},
    {"noise_known", SETTING_CHOICE, OFFSET_OF(noise_known), "no",
     "keep a set noise that residuals contradict", .choices = "no|yes", .data_specific = true},
    {"transform", SETTING_CHOICE, OFFSET_OF(logarithmic), "none",
     "model the response, or its logarithm", .choices = "none|log", .data_specific = true},
    {"best", SETTING_CHOICE, OFFSET_OF(minimise), "highest", "which responses are the good ones",
     .choices = "highest|lowest", .data_specific = true},
    {"ratio", SETTING_NUMBER, OFFSET_OF(ratio), "auto",
     "whole-plot over run variance, for designs and power", .nan_keyword = "auto", .max = 1e6,
     .data_specific = true},
    {"block_effects", SETTING_CHOICE, OFFSET_OF(random_blocks), "fixed",
     "how the analysis treats blocks", .choices = "fixed|random", .data_specific = true},
    {"pace", SETTING_NUMBER, OFFSET_OF(pace_seconds), "0",
     "seconds to stretch a search over, for watching", .max = 3600},
    {},
};

const char *factorial_get_column_name(Pool *pool, const FactorialStudy *study,
                                      const char *base_name)
{
    while (factor_find(study->factors, base_name, nullptr) != NOT_FOUND)
        base_name = pool_format(pool, "%s_", base_name);
    return base_name;
}

const char *factorial_get_response_name(Pool *pool, const FactorialStudy *study)
{
    return factorial_get_column_name(pool, study, study->response ? study->response : "y");
}

RunRecord factorial_get_row(const FactorialRows *rows, size_t run_size, size_t index)
{
    return (RunRecord){.id = rows->ids ? rows->ids[index] : 0,
                       .number = rows->numbers ? rows->numbers[index] : 0,
                       .levels = rows->runs.levels + index * run_size,
                       .value = rows->values[index],
                       .response_values =
                           rows->response_values ? rows->response_values[index] : nullptr,
                       .block = rows->blocks ? rows->blocks[index] : nullptr,
                       .plot = rows->plots ? rows->plots[index] : nullptr};
}

FactorialRows factorial_collect_rows(Pool *pool, const RunRecord *records, size_t count,
                                     size_t run_size)
{
    uint8_t *levels = NEW(pool, uint8_t, count * run_size);
    double *values = NEW(pool, double, count);
    uint32_t *numbers = NEW(pool, uint32_t, count), *ids = NEW(pool, uint32_t, count);
    const char **blocks = NEW(pool, const char *, count);
    const char **plots = NEW(pool, const char *, count);
    const double **response_values = NEW(pool, const double *, count);
    bool has_responses = false;
    bool has_blocks = false, has_plots = false;
    for (size_t r = 0; r < count; r++) {
        memcpy(levels + r * run_size, records[r].levels, run_size);
        values[r] = records[r].value;
        response_values[r] = records[r].response_values;
        has_responses |= response_values[r] != nullptr;
        numbers[r] = records[r].number;
        ids[r] = records[r].id;
        blocks[r] = records[r].block;
        has_blocks |= blocks[r] != nullptr;
        plots[r] = records[r].plot;
        has_plots |= plots[r] != nullptr;
    }
    return (FactorialRows){{count, levels},
                           values,
                           numbers,
                           has_blocks ? blocks : nullptr,
                           ids,
                           .plots = has_plots ? plots : nullptr,
                           .response_values = has_responses ? response_values : nullptr};
}

void factorial_drop_rows(Pool *pool, FactorialRows *rows, size_t run_size, const bool *dropped)
{
    const size_t count = rows->runs.count;
    if (!memchr(dropped, true, count))
        return;
    SCOPED_POOL(scratch);
    RunRecord *records = NEW(scratch, RunRecord, count);
    size_t kept_count = 0;
    for (size_t r = 0; r < count; r++)
        if (!dropped[r])
            records[kept_count++] = factorial_get_row(rows, run_size, r);
    const bool has_numbers = rows->numbers;
    *rows = factorial_collect_rows(pool, records, kept_count, run_size);
    rows->numbers = has_numbers ? rows->numbers : nullptr;
}

static size_t skip_issued_blocks(const FactorialDesign *plan, size_t next)
{
    const size_t end = plan && plan->numbers ? plan->first_block + design_count_blocks(plan) : 0;
    return MAX(end, next);
}

static size_t skip_observed_blocks(const FactorialData *data)
{
    size_t next = 1 + (data->blocks ? data->block_count : data->runs.count > 0);
    for (size_t b = 0; b < data->block_count; b++) {
        double number;
        if (text_parse_number(data->block_names[b], &number) && number >= (double)next &&
            number < MAX_RUN_NUMBER)
            next = (size_t)number + 1;
    }
    return next;
}

size_t factorial_get_next_block(const FactorialStudy *study)
{
    size_t next = skip_observed_blocks(&study->data);
    for (size_t k = 0; k < study->response_count; k++)
        if (k != study->current_response)
            next = MAX(next, skip_observed_blocks(&study->responses[k].data));
    for (size_t i = 0; i < study->pending.count; i++)
        next = skip_issued_blocks(&study->pending.items[i], next);
    return skip_issued_blocks(study->design, next);
}

bool factorial_check_value(double value, Error *error)
{
    return !(fabs(value) > MAX_MAGNITUDE) ||
           FAIL(error, "the response %g is too large to work with; change its units", value);
}

bool factorial_set_blocks(Pool *pool, FactorialData *data, const char *const *names, Error *error)
{
    uint16_t *blocks = NEW(pool, uint16_t, data->runs.count);
    const char **block_names = NEW(pool, const char *, MAX_BLOCKS);
    InternTable index = {.pool = pool};
    for (size_t b = 0; b < data->block_count; b++) {
        block_names[b] = data->block_names[b];
        intern_add_string(&index, block_names[b]);
    }
    for (size_t r = 0; r < data->runs.count; r++) {
        size_t block = intern_find_string(&index, names[r]);
        if (block == NOT_FOUND) {
            if ((block = index.count) == MAX_BLOCKS)
                return FAIL(error, "there are more than %d blocks", MAX_BLOCKS);
            block_names[block] = pool_copy_string(pool, names[r]);
            intern_add(&index, block_names[block], strlen(names[r]));
        }
        blocks[r] = (uint16_t)block;
    }
    data->blocks = blocks;
    data->block_count = index.count;
    data->block_names = block_names;
    return true;
}

/* Sets data->blocks for old and new rows. Old runs without a block form one block. */
static bool assign_blocks(Pool *pool, const FactorialData *old, const FactorialRows *rows,
                          FactorialData *data, Error *error)
{
    SCOPED_POOL(scratch);
    const char **names = NEW(scratch, const char *, data->runs.count);
    size_t count = 0;
    for (; count < old->runs.count; count++)
        names[count] = old->blocks ? old->block_names[old->blocks[count]] : INITIAL_BLOCK_NAME;
    for (size_t r = 0; r < rows->runs.count; r++)
        if (!isnan(rows->values[r]))
            names[count++] = rows->blocks[r];
    return factorial_set_blocks(pool, data, names, error);
}

static const char *copy_plot_name(Pool *pool, const FactorialRows *rows, size_t index)
{
    return rows->plots && rows->plots[index] ? pool_copy_string(pool, rows->plots[index]) : nullptr;
}

/* Sets data->plots for old and new rows. */
static void assign_plots(Pool *pool, const FactorialData *old, const FactorialRows *rows,
                         FactorialData *data)
{
    const char **names = NEW(pool, const char *, data->runs.count);
    size_t count = 0;
    for (; count < old->runs.count; count++)
        names[count] = old->plots ? old->plots[count] : nullptr;
    for (size_t r = 0; r < rows->runs.count; r++)
        if (!isnan(rows->values[r]))
            names[count++] = copy_plot_name(pool, rows, r);
    data->plots = names;
}

/* Returns the lost runs that `rows` do not complete, with capacity for `extra_count` more. Updates
 * data->lost_run_count and the stages' counts. */
static RunRecord *remove_completed_runs(Pool *pool, FactorialData *data, FactorialStage *stages,
                                        const FactorialRows *rows, size_t extra_count)
{
    InternTable completed_ids = {.pool = pool};
    for (size_t r = 0; rows->ids && r < rows->runs.count; r++)
        intern_add(&completed_ids, &rows->ids[r], sizeof(uint32_t));
    RunRecord *lost_runs = NEW(pool, RunRecord, data->lost_run_count + extra_count);
    size_t count = 0;
    for (size_t i = 0; i < data->lost_run_count; i++)
        if (intern_find(&completed_ids, &data->lost_runs[i].id, sizeof(uint32_t)) == NOT_FOUND)
            lost_runs[count++] = data->lost_runs[i];
        else
            stages[data->lost_runs[i].stage].missing_count--;
    data->lost_run_count = count;
    return lost_runs;
}

bool factorial_add_stage(Pool *pool, FactorialStudy *study, const FactorialRows *rows,
                         const char *source, Error *error)
{
    const FactorialData *old = &study->data;
    const size_t run_size = factors_get_run_size(study->factors), old_count = old->runs.count,
                 added_count = rows->runs.count;
    if (old_count + added_count > MAX_OBSERVATIONS || old->last_id + added_count > MAX_RUN_NUMBER)
        return FAIL(error, "a factorial study holds at most %d observations", MAX_OBSERVATIONS);
    uint8_t *levels = pool_extend(pool, old->runs.levels, old_count, added_count, run_size);
    double *values = pool_extend(pool, old->values, old_count, added_count, sizeof *values);
    uint32_t *numbers = pool_extend(pool, old->numbers, old_count, added_count, sizeof *numbers);
    uint32_t *ids = pool_extend(pool, old->ids, old_count, added_count, sizeof *ids);
    FactorialStage *stages =
        pool_extend(pool, study->stages, study->stage_count, 1, sizeof *stages);
    FactorialData data = *old;
    size_t count = old_count, issued = study->last_run_number, lost_count = 0;
    for (size_t r = 0; r < added_count; r++)
        lost_count += isnan(rows->values[r]) != 0;
    RunRecord *lost_runs = remove_completed_runs(pool, &data, stages, rows, lost_count);
    for (size_t r = 0; r < added_count; r++) {
        const uint8_t *run = rows->runs.levels + r * run_size;
        const uint32_t number = rows->numbers ? rows->numbers[r] : 0;
        const uint32_t id = rows->ids && rows->ids[r] ? rows->ids[r] : (uint32_t)++data.last_id;
        issued = MAX(number, issued);
        if (!factorial_check_value(rows->values[r], error))
            return false;
        if (!isnan(rows->values[r])) {
            memcpy(levels + count * run_size, run, run_size);
            numbers[count] = number;
            ids[count] = id;
            values[count++] = rows->values[r];
        } else if (!memchr(run, ANY_LEVEL, study->factors.count)) {
            const char *block =
                rows->blocks && rows->blocks[r] ? pool_copy_string(pool, rows->blocks[r]) : nullptr;
            lost_runs[data.lost_run_count++] = (RunRecord){id,
                                                           number,
                                                           study->stage_count,
                                                           COPY(pool, uint8_t, run, run_size),
                                                           NAN,
                                                           block,
                                                           .plot = copy_plot_name(pool, rows, r)};
        }
    }
    data.runs = (Runs){count, levels};
    data.values = values;
    data.numbers = numbers;
    data.ids = ids;
    data.lost_runs = lost_runs;
    if (old->plots || rows->plots)
        assign_plots(pool, old, rows, &data);
    if (rows->blocks && !assign_blocks(pool, old, rows, &data, error))
        return false;
    stages[study->stage_count++] =
        (FactorialStage){count - old_count, lost_count, pool_copy_string(pool, source),
                         data.last_id, !rows->is_planned};
    study->stages = stages;
    study->data = data;
    study->last_run_number = issued;
    return true;
}

/* Hashes factor names and level labels, so the result is independent of their order. */
static uint64_t hash_observation(Factors factors, const uint8_t *run, double value)
{
    uint64_t sum = isnan(value) ? 0 : hash_bytes(0, &value, sizeof value);
    for (size_t f = 0; f < factors.count; f++) {
        const Factor *factor = &factors.items[f];
        /* As text, so that a number matches whether its factor is categorical or not. */
        const NumberText setting = factor_is_numeric(factor)
                                       ? format_number_exact(run_get_setting(run, factors.count, f))
                                       : (NumberText){};
        const char *label = factor_is_numeric(factor) ? setting.text : factor->labels[run[f]];
        sum += hash_bytes(hash_bytes(0, factor->name, strlen(factor->name)), label, strlen(label));
    }
    return sum;
}

/* A hash for each observation, and two for each correction: the old version, and the change. */
static const uint64_t *hash_versions(Pool *pool, const FactorialStudy *study, size_t *count)
{
    const FactorialData *data = &study->data;
    uint64_t *hashes = NEW(pool, uint64_t, data->runs.count + 2 * data->correction_count);
    size_t i = 0;
    for (; i < data->runs.count; i++)
        hashes[i] = hash_observation(study->factors,
                                     data->runs.levels + i * factors_get_run_size(study->factors),
                                     data->values[i]);
    for (size_t c = 0; c < data->correction_count; c++, i += 2) {
        const RunRecord *before = &data->corrections[c].before,
                        *after = &data->corrections[c].after;
        hashes[i] = hash_observation(study->factors, before->levels, before->value);
        hashes[i + 1] =
            hash_word(hashes[i], hash_observation(study->factors, after->levels, after->value));
    }
    *count = i;
    return hashes;
}

double factorial_compute_retained_share(const FactorialStudy *current, const FactorialStudy *before)
{
    SCOPED_POOL(pool);
    InternTable index = {.pool = pool};
    size_t count, required_count;
    const uint64_t *hashes = hash_versions(pool, current, &count);
    const uint64_t *required = hash_versions(pool, before, &required_count);
    size_t *copies = NEW(pool, size_t, count);
    for (size_t i = 0; i < count; i++)
        copies[intern_add(&index, &hashes[i], sizeof *hashes)]++;
    size_t retained_count = 0;
    for (size_t i = 0; i < required_count; i++) {
        const size_t found = intern_find(&index, &required[i], sizeof *required);
        if (found != NOT_FOUND && copies[found]) {
            copies[found]--;
            retained_count++;
        }
    }
    return required_count ? (double)retained_count / (double)required_count : 1;
}

bool factorial_has_observations(const FactorialStudy *current, const FactorialStudy *previous)
{
    return factorial_compute_retained_share(current, previous) == 1;
}
