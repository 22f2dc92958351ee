#include "factorial/regular/partial_generator.h"

#include "factorial/regular/generator.h"

#include <string.h>

size_t compute_implied_resolution(const LinearModel *model, bool *is_sufficient)
{
    /* Terms are sorted by order, so the orders up to t are complete if the last of their
     * 1 + n + ... + C(n, t) terms has order t. */
    const size_t n = model->factor_count;
    size_t order = 0, complete = 1;
    for (size_t order_term_count = n; order < n;
         order_term_count = order_term_count * (n - order) / (order + 1)) {
        const size_t last = complete + order_term_count - 1;
        if (last >= model->term_count || model->terms[last].order != order + 1)
            break;
        complete += order_term_count;
        order++;
    }
    *is_sufficient = complete == model->term_count;
    return 2 * order + 1;
}

static size_t count_entries(const PartialGenerator *partial, size_t factor)
{
    return partial->entry_offsets[factor + 1] - partial->entry_offsets[factor];
}

/* Sorts the factors by decreasing entry count, keeping exchangeable factors contiguous. */
static void order_factors(PartialGenerator *partial)
{
    const size_t n = partial->factor_count;
    bool ordered[MAX_FACTORS] = {};
    for (size_t count = 0; count < n;) {
        size_t representative = n;
        for (size_t f = 0; f < n; f++)
            if (!ordered[f] && (representative == n ||
                                count_entries(partial, f) > count_entries(partial, representative)))
                representative = f;
        const size_t start = count;
        for (size_t f = 0; f < n; f++)
            if (!ordered[f] &&
                count_entries(partial, f) == count_entries(partial, representative) &&
                (!count_entries(partial, f) ||
                 model_are_exchangeable(partial->request->model, representative, f))) {
                ordered[f] = true;
                partial->order[count++] = (uint8_t)f;
            }
        memset(partial->class_end + start, (int)count, count - start);
    }
}

static void list_entries(Pool *pool, PartialGenerator *partial)
{
    const LinearModel *model = partial->request->model;
    const size_t n = model->factor_count, p = model->parameter_count;
    uint8_t *frequencies = NEW(pool, uint8_t, p * n);
    partial->images = NEW(pool, FieldVector, p);
    partial->unassigned_counts = NEW(pool, uint8_t, p);
    partial->image_in_use = NEW(pool, bool, partial->space->size);
    partial->image_in_use[0] = true; /* the image of the general mean */
    partial->entries = NEW(pool, FrequencyEntry, p * MAX_TERM_ORDER);
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            get_parameter_frequency(model, t, j, frequencies + j * n);
            partial->unassigned_counts[j] = model->terms[t].order;
        }
    for (size_t f = 0, count = 0; f < n; f++) {
        for (size_t j = 0; j < p; j++)
            if (frequencies[j * n + f])
                partial->entries[count++] = (FrequencyEntry){(uint16_t)j, frequencies[j * n + f]};
        partial->entry_offsets[f + 1] = count;
    }
}

PartialGenerator *partial_generator_new(Pool *pool, const ColumnRequest *request,
                                        const VectorSpace *space, bool by_resolution)
{
    PartialGenerator *partial = NEW(pool, PartialGenerator, 1);
    partial->request = request;
    partial->space = space;
    partial->factor_count = request->model->factor_count;
    partial->exact_lengths =
        word_table_count_exact_lengths(space->field->size, partial->factor_count);
    bool is_sufficient;
    partial->resolution = compute_implied_resolution(request->model, &is_sufficient);
    if (partial->resolution < request->min_resolution)
        partial->resolution = request->min_resolution;
    if (!by_resolution)
        list_entries(pool, partial);
    order_factors(partial);
    return partial;
}

static FieldVector compute_updated_image(const PartialGenerator *partial, FrequencyEntry entry,
                                         FieldVector column)
{
    return space_add(partial->space, partial->images[entry.frequency],
                     space_scale(partial->space, entry.scalar, column));
}

bool partial_can_assign(PartialGenerator *partial, size_t factor, FieldVector column)
{
    const size_t first = partial->entry_offsets[factor], end = partial->entry_offsets[factor + 1];
    size_t checked_end = first;
    for (; checked_end < end; checked_end++) {
        const FrequencyEntry entry = partial->entries[checked_end];
        if (partial->unassigned_counts[entry.frequency] > 1)
            continue;
        bool *in_use = &partial->image_in_use[compute_updated_image(partial, entry, column)];
        if (*in_use)
            break;
        *in_use = true;
    }
    for (size_t e = first; e < checked_end; e++)
        if (partial->unassigned_counts[partial->entries[e].frequency] == 1)
            partial->image_in_use[compute_updated_image(partial, partial->entries[e], column)] =
                false;
    partial->work += 4 * (double)(checked_end - first + 1);
    return checked_end == end;
}

static void add_update_cost(PartialGenerator *partial, const WordTable *table, size_t factor)
{
    partial->work += 0.5 * (double)(table->space->size * (table->length_count + 4)) +
                     4 * (double)count_entries(partial, factor);
}

void partial_assign_column(PartialGenerator *partial, WordTable *table, size_t factor,
                           FieldVector column)
{
    for (size_t e = partial->entry_offsets[factor]; e < partial->entry_offsets[factor + 1]; e++) {
        const FrequencyEntry entry = partial->entries[e];
        partial->images[entry.frequency] = compute_updated_image(partial, entry, column);
        if (--partial->unassigned_counts[entry.frequency] == 0)
            partial->image_in_use[partial->images[entry.frequency]] = true;
    }
    partial->columns[factor] = column;
    word_table_add(table, column);
    add_update_cost(partial, table, factor);
}

void partial_unassign_column(PartialGenerator *partial, WordTable *table, size_t factor)
{
    const FieldVector column = partial->columns[factor];
    const FieldVector negative =
        space_scale(partial->space, partial->space->field->negative[1], column);
    for (size_t e = partial->entry_offsets[factor]; e < partial->entry_offsets[factor + 1]; e++) {
        const FrequencyEntry entry = partial->entries[e];
        if (partial->unassigned_counts[entry.frequency]++ == 0)
            partial->image_in_use[partial->images[entry.frequency]] = false;
        partial->images[entry.frequency] = compute_updated_image(partial, entry, negative);
    }
    word_table_remove(table, column);
    add_update_cost(partial, table, factor);
}

bool partial_meets_resolution(const PartialGenerator *partial, const double *pattern,
                              size_t lengths)
{
    for (size_t i = 0; i < lengths && i + 1 < partial->resolution; i++)
        if (pattern[i] != 0)
            return false;
    return true;
}

/* Writes the full word length `pattern`. Returns false unless the columns span the space, so that
 * no run repeats. */
static bool count_words(PartialGenerator *partial, double *pattern)
{
    SCOPED_POOL(pool);
    WordTable table = word_table_new(pool, partial->space, partial->exact_lengths);
    size_t rank = 0;
    static const double zero_pattern[MAX_FACTORS];
    for (size_t f = 0; f < partial->factor_count; f++) {
        const double *gain = word_table_get_added_words(&table, partial->columns[f]);
        rank += compare_patterns(gain, zero_pattern, table.length_count) == 0;
        pattern_add(pattern, 1, gain, table.length_count);
        word_table_add(&table, partial->columns[f]);
        add_update_cost(partial, &table, f);
    }
    return rank >= partial->space->dimension;
}

void partial_update_incumbent(PartialGenerator *partial, const double *pattern, size_t lengths)
{
    ColumnSearchResult *best = &partial->best;
    if (!partial_meets_resolution(partial, pattern, lengths) ||
        (best->found && compare_patterns(pattern, partial->best_pattern, lengths) >= 0))
        return;
    double full_pattern[MAX_FACTORS] = {};
    if (!count_words(partial, full_pattern))
        return;
    best->found = true;
    memcpy(best->columns, partial->columns, sizeof best->columns);
    memcpy(partial->best_pattern, full_pattern, sizeof full_pattern);
}
