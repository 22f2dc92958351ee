#include "report/gp/trial_design.h"

#include "study/gp_pending.h"

/* Adds a row for each distinct schedule of `arm`. */
static void add_schedule_rows(Call *call, ResultTable *table, const char *arm_name,
                              const GpDesign *design, const uint8_t *arm_indices, size_t arm)
{
    for (size_t p = 0; p < design->pattern_count; p++) {
        const size_t *first = design->subjects_by_pattern + design->pattern_offsets[p],
                     *end = design->subjects_by_pattern + design->pattern_offsets[p + 1];
        size_t count = 0;
        for (const size_t *subject = first; subject < end; subject++)
            count += arm_indices[*subject] == arm;
        if (!count)
            continue;
        cell_add_string(table, arm_name);
        cell_add_exact(table, (double)count);
        cell_add_string(table, format_schedule(call->scratch, design, *first, ", "));
    }
}

void report_arm_schedules(Call *call, const GpStudy *study, const GpDesign *design, size_t max_rows)
{
    const GpArms *arms = &study->arms;
    const uint8_t *arm_indices = gp_lookup_arms(call->scratch, arms, design);
    const char *visits = pool_format(call->scratch, "visits (%s)", study->source.time_name);
    const char *const columns[] = {max_rows ? "arm" : "subject", max_rows ? "subjects" : "arm",
                                   visits};
    ResultTable *table = result_add_table(call->result, nullptr, columns, COUNT_OF(columns),
                                          max_rows ? MAX(max_rows, arms->count) : 0);
    json_t *names = json_array();
    for (size_t i = 0; i < design->subject_count; i++) {
        const char *name = arm_indices[i] == NO_ARM ? "" : arms->names[arm_indices[i]];
        json_array_append_new(names, text_to_json(name));
        if (max_rows)
            continue;
        cell_add_string(table, design->ids[i]);
        cell_add_string(table, name);
        cell_add_string(table, format_schedule(call->scratch, design, i, ", "));
    }
    result_add_json(call->result, "arms", names);
    for (size_t arm = 0; max_rows && arm < arms->count; arm++)
        add_schedule_rows(call, table, arms->names[arm], design, arm_indices, arm);
}

void report_allocation(Call *call, const ScoredDesign *scored)
{
    const GpArms *arms = &scored->context.study->arms;
    if (!arms->count || !scored->scorer->new_count)
        return;
    const size_t *sizes = scored->scorer->allocation.sizes,
                 *past_sizes = scored->context.posterior->past_arm_sizes;
    StringBuffer new_text = {.pool = call->scratch}, past_text = {.pool = call->scratch};
    json_t *counts = json_array();
    const char *empty_name = nullptr;
    for (size_t arm = 0; arm < arms->count; arm++) {
        buffer_append_format(&new_text, "%s%s %zu", arm ? ", " : "", arms->names[arm], sizes[arm]);
        buffer_append_format(&past_text, "%s%zu", arm ? ", " : "", past_sizes[arm]);
        json_array_append_new(counts, json_encode_count(sizes[arm]));
        empty_name = sizes[arm] || empty_name ? empty_name : arms->names[arm];
    }
    result_add_json(call->result, "subjects_per_arm", counts);
    if (scored->context.posterior->past_count)
        result_add_note(call->result,
                        "New subjects by arm: %s. The errors also count the earlier subjects (%s).",
                        new_text.bytes, past_text.bytes);
    else
        result_add_note(call->result, "New subjects by arm: %s.", new_text.bytes);
    if (empty_name && scored->scorer->new_count >= arms->count)
        result_warn(call->result,
                    "Arm %s gets no new subjects, so the arms are not concurrent. `arms NAME:1 "
                    "NAME:1` fixes the allocation ratio.",
                    empty_name);
}

void report_randomization(Call *call, const ScoredDesign *scored)
{
    if (!scored->context.study->arms.count || !scored->scorer->new_count)
        return;
    const size_t block_size = allocation_choose_block_size(&scored->scorer->allocation);
    result_add_count(call->result, "block_size", nullptr, block_size);
    result_add_note(call->result,
                    "The new subjects are randomised in permuted blocks of %zu, from seed %llu: "
                    "enrol them in the order of their ids. `show design` lists them.",
                    block_size, (unsigned long long)call->study->seed);
}

const char *report_dropout(Call *call, const ScoredDesign *scored)
{
    const DesignPosterior *posterior = scored->context.posterior;
    const GpArms *arms = &scored->context.study->arms;
    double dropouts[MAX_ARMS] = {}, mean = 0;
    StringBuffer text = {.pool = call->scratch};
    bool is_uniform = true;
    for (size_t arm = 0; arm < posterior->arm_count; arm++) {
        dropouts[arm] = 1 - posterior->survival[(arm + 1) * posterior->grid.count - 1];
        mean += dropouts[arm] / (double)posterior->arm_count;
        is_uniform = is_uniform && dropouts[arm] == dropouts[0];
        if (arms->count)
            buffer_append_format(&text, "%s%.0f%% (%s)", arm ? ", " : "", 100 * dropouts[arm],
                                 arms->names[arm]);
    }
    result_add_number(call->result, "dropout", nullptr, mean, nullptr);
    if (arms->count)
        result_add_json(call->result, "arm_dropout", numbers_to_json(dropouts, arms->count));
    return is_uniform ? pool_format(call->scratch, "%.0f%%", 100 * mean) : text.bytes;
}
