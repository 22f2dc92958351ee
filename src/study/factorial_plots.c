#include "study/factorial_plots.h"

#include "base/hash.h"
#include "base/text.h"

#include <math.h>

static uint64_t hash_plot(const char *block, const char *plot)
{
    return hash_bytes(block ? hash_bytes(0, block, strlen(block) + 1) : 0, plot, strlen(plot));
}

static uint64_t hash_observed_plot(const FactorialData *data, size_t index)
{
    return hash_plot(data->blocks ? data->block_names[data->blocks[index]] : nullptr,
                     data->plots[index]);
}

uint64_t hash_plot_names(uint64_t hash, const FactorialData *data)
{
    for (size_t r = 0; data->plots && r < data->runs.count; r++)
        hash = hash_word(hash, data->plots[r] ? hash_plot(nullptr, data->plots[r]) : 0);
    return hash;
}

Grouping factorial_group_observations(Pool *pool, const FactorialStudy *study, size_t count)
{
    const FactorialData *data = &study->data;
    SCOPED_POOL(scratch);
    InternTable index = {.pool = scratch};
    uint64_t *keys = NEW(scratch, uint64_t, count);
    uint32_t *plots = NEW(pool, uint32_t, count);
    for (size_t r = 0; r < count; r++) {
        keys[r] = data->plots && data->plots[r] ? hash_observed_plot(data, r) : r;
        plots[r] = (uint32_t)intern_add(&index, &keys[r], sizeof *keys);
    }
    return (Grouping){plots, index.count, data->blocks,
                      data->blocks && study->settings.random_blocks};
}

const uint16_t *index_observed_plots(Pool *pool, const FactorialStudy *study)
{
    const size_t count = study->data.runs.count;
    if (!study->data.plots || count > MAX_DESIGN_RUNS)
        return nullptr;
    const Grouping grouping = factorial_group_observations(pool, study, count);
    uint16_t *plots = NEW(pool, uint16_t, count);
    for (size_t r = 0; r < count; r++)
        plots[r] = (uint16_t)grouping.plots[r];
    return plots;
}

Grouping design_group_runs(Pool *pool, const FactorialDesign *design)
{
    SCOPED_POOL(scratch);
    InternTable index = {.pool = scratch};
    uint32_t *plots = NEW(pool, uint32_t, design->runs.count);
    for (size_t r = 0; r < design->runs.count; r++)
        plots[r] = (uint32_t)intern_add(&index, &design->plots[r], sizeof *design->plots);
    return (Grouping){plots, index.count, design->blocks, false};
}

size_t design_get_first_plot(const FactorialStudy *study, const FactorialDesign *design)
{
    if (design->numbers || !design->plots)
        return design->first_plot;
    size_t last = study->last_plot_number;
    const FactorialData *data = &study->data;
    for (size_t r = 0; data->plots && r < data->runs.count; r++) {
        double number;
        if (data->plots[r] && text_parse_number(data->plots[r], &number) && number > (double)last &&
            number < MAX_RUN_NUMBER)
            last = (size_t)number;
    }
    return last + 1;
}

const char *format_plot_name(Pool *pool, const FactorialDesign *design, size_t run_index)
{
    return design->plots && design->numbers
               ? pool_format(pool, "%zu", design->first_plot + design->plots[run_index])
               : nullptr;
}

bool have_equal_setting(Factors factors, const uint8_t *left, const uint8_t *right, size_t factor)
{
    return factor_is_numeric(&factors.items[factor])
               ? run_get_setting(left, factors.count, factor) ==
                     run_get_setting(right, factors.count, factor)
               : left[factor] == right[factor];
}

PlotVariation measure_plot_variation(Factors factors, Runs runs, Grouping grouping, size_t factor)
{
    SCOPED_POOL(pool);
    struct PlotState {
        const uint8_t *first;
        bool has_several, varies;
    } *plots = NEW(pool, struct PlotState, grouping.plot_count);
    const size_t run_size = factors_get_run_size(factors);
    PlotVariation variation = {};
    size_t shared_count = 0;
    for (size_t r = 0; r < runs.count; r++) {
        struct PlotState *plot = &plots[grouping.plots[r]];
        const uint8_t *run = runs.levels + r * run_size;
        if (!plot->first) {
            plot->first = run;
            continue;
        }
        shared_count += !plot->has_several;
        plot->has_several = true;
        if (plot->varies || have_equal_setting(factors, plot->first, run, factor))
            continue;
        plot->varies = true;
        if (!variation.varying_count++)
            variation.first_run = r;
    }
    variation.is_hard = shared_count && !variation.varying_count;
    variation.is_nearly_hard =
        variation.varying_count && 4 * variation.varying_count <= shared_count;
    return variation;
}

bool check_plot_names(const FactorialStudy *study, const RunRecord *rows, const bool *is_expected,
                      size_t count, Error *error)
{
    const FactorialData *data = &study->data;
    if (!data->plots)
        return true;
    SCOPED_POOL(pool);
    const size_t old_count = data->runs.count, run_size = study->layout->run_size;
    const Grouping grouping = factorial_group_observations(pool, study, old_count);
    bool is_hard[MAX_FACTORS];
    for (size_t f = 0; f < study->factors.count; f++)
        is_hard[f] = measure_plot_variation(study->factors, data->runs, grouping, f).is_hard;
    InternTable plots = {.pool = pool}, runs = {.pool = pool};
    uint64_t *keys = NEW(pool, uint64_t, 2 * old_count);
    const uint8_t **examples = NEW(pool, const uint8_t *, old_count);
    for (size_t r = 0; r < old_count; r++) {
        if (!data->plots[r])
            continue;
        const uint8_t *run = model_get_run(study->layout, data->runs, r);
        keys[2 * r] = hash_observed_plot(data, r);
        keys[2 * r + 1] = hash_bytes(keys[2 * r], run, run_size);
        examples[intern_add(&plots, &keys[2 * r], sizeof *keys)] = run;
        intern_add(&runs, &keys[2 * r + 1], sizeof *keys);
    }
    size_t conflict_count = 0;
    for (const RunRecord *row = rows; row < rows + count; row++) {
        if (is_expected[row - rows] || !row->plot || isnan(row->value))
            continue;
        const uint64_t key = hash_plot(row->block, row->plot),
                       run_key = hash_bytes(key, row->levels, run_size);
        const size_t plot = intern_find(&plots, &key, sizeof key);
        bool is_conflict = intern_find(&runs, &run_key, sizeof run_key) != NOT_FOUND;
        for (size_t f = 0; plot != NOT_FOUND && f < study->factors.count; f++)
            is_conflict |=
                is_hard[f] && !have_equal_setting(study->factors, examples[plot], row->levels, f);
        if (is_conflict && conflict_count++)
            return FAIL(error,
                        "the study already has a whole plot '%.40s', and these runs repeat or "
                        "contradict it; give new whole plots names that the study has not used",
                        row->plot);
    }
    return true;
}
