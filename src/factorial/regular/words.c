#include "factorial/regular/words.h"

#include "factorial/model/field.h"
#include "factorial/regular/vector_space.h"

#include <stdlib.h>
#include <string.h>

/* Writes to `counts` the number of words of each length among the factors with `q` levels. */
static void count_group_words(const Generator *generator, size_t q, double *counts)
{
    const size_t n = generator->factor_count;
    size_t rows = 0;
    for (size_t i = 0; i < generator->row_count; i++)
        rows += generator->row_levels[i] == q;
    SCOPED_POOL(pool);
    const VectorSpace space = space_new(pool, q, rows);
    WordTable table = word_table_new(pool, &space, n + 1);
    size_t constant_count = 0; /* factors with a zero column */
    for (size_t f = 0; f < n; f++) {
        if (generator->levels[f] != q)
            continue;
        size_t column = 0;
        for (size_t i = 0; i < generator->row_count; i++)
            if (generator->row_levels[i] == q)
                column = column * q + generator->cells[i * n + f];
        if (column)
            word_table_add(&table, space_normalize_vector(&space, (FieldVector)column));
        constant_count += !column;
    }
    for (; constant_count > 0; constant_count--)
        for (size_t length = n; length > 0; length--)
            table.counts[length] += (double)(q - 1) * table.counts[length - 1];
    for (size_t length = 1; length <= n; length++)
        counts[length] = table.counts[length] / (double)(q - 1);
}

WordLengthPattern generator_count_words(Pool *pool, const Generator *generator)
{
    const size_t n = generator->factor_count;
    double *counts = NEW(pool, double, n + 1);
    counts[0] = 1;
    for (size_t q = 2; q <= MAX_LEVELS; q++) {
        double group[MAX_FACTORS + 1] = {};
        if (field_get(q)->prime && memchr(generator->levels, (int)q, n))
            count_group_words(generator, q, group);
        for (size_t length = n; length > 0; length--)
            for (size_t part = 1; part <= length; part++)
                counts[length] += group[part] * counts[length - part];
    }
    counts[0] = 0;
    WordLengthPattern lengths = {.counts = counts};
    for (size_t length = n; length > 0; length--) {
        lengths.total += counts[length];
        if (counts[length] > 0)
            lengths.resolution = length;
    }
    return lengths;
}

bool frequency_normalize(const uint8_t *levels, size_t count, uint8_t *entries)
{
    uint8_t scalars[MAX_LEVELS + 1] = {};
    bool unchanged = true;
    for (size_t i = 0; i < count; i++) {
        if (!entries[i])
            continue;
        const FiniteField *field = field_get(levels[i]);
        uint8_t *scalar = &scalars[levels[i]];
        if (!*scalar)
            *scalar = field->prime ? field->inverse[entries[i]] : 1;
        unchanged &= *scalar == 1;
        entries[i] = field->product[*scalar][entries[i]];
    }
    return unchanged;
}

Frequencies generator_list_basic_words(Pool *pool, const Generator *generator)
{
    const size_t n = generator->factor_count;
    const uint8_t *cells = generator_reduce_to_echelon(pool, generator)->cells;
    uint8_t *words = NEW(pool, uint8_t, n * n), pivots[MAX_FACTORS] = {};
    size_t count = 0, rank = 0;
    for (size_t f = 0; f < n; f++) {
        const FiniteField *field = field_get(generator->levels[f]);
        if (rank < generator->row_count && cells[rank * n + f]) {
            pivots[rank++] = (uint8_t)f;
        } else if (field->prime) {
            uint8_t *word = words + n * count++;
            for (size_t i = 0; i < rank; i++)
                word[pivots[i]] = cells[i * n + f];
            word[f] = field->negative[1];
            frequency_normalize(generator->levels, n, word);
        }
    }
    return (Frequencies){count, words};
}

static int compare_words(const void *left, const void *right, void *context)
{
    const uint8_t *a = left, *b = right;
    const size_t n = *(const size_t *)context;
    int length_difference = 0, position_order = 0;
    for (size_t f = 0; f < n; f++) {
        length_difference += !!a[f] - !!b[f];
        position_order = position_order ? position_order : !!b[f] - !!a[f];
    }
    return length_difference ? length_difference
           : position_order  ? position_order
                             : memcmp(a, b, n);
}

Frequencies generator_list_words(Pool *pool, const Generator *generator, size_t max_count)
{
    size_t n = generator->factor_count;
    const double total = generator_count_words(pool, generator).total;
    if (total > (double)max_count)
        return (Frequencies){};
    const Frequencies basis = generator_list_basic_words(pool, generator);
    uint8_t *words = NEW(pool, uint8_t, ((size_t)total + 2) * n);
    size_t count = 1;
    /* Extend each existing word by the new basic word or, if it already involves factors with that
     * level count, by every multiple of it. */
    for (const uint8_t *basic = basis.entries; basic < basis.entries + basis.count * n;
         basic += n) {
        size_t first = 0;
        while (!basic[first])
            first++;
        const FiniteField *field = field_get(generator->levels[first]);
        for (size_t old = 0, old_count = count; old < old_count; old++) {
            size_t multiples = 1;
            for (size_t f = 0; f < n; f++)
                if (words[old * n + f] && generator->levels[f] == field->size)
                    multiples = field->size - 1U;
            for (size_t c = 1; c <= multiples; c++) {
                uint8_t *word = memcpy(words + n * count++, words + n * old, n);
                for (size_t f = 0; f < n; f++)
                    if (basic[f])
                        word[f] = field->sum[word[f]][field->product[c][basic[f]]];
                frequency_normalize(generator->levels, n, word);
            }
        }
    }
    qsort_r(words + n, count - 1, n, compare_words, &n);
    return (Frequencies){count - 1, words + n};
}

typedef struct {
    Pool *pool;
    const Generator *generator;
    const LinearModel *model;
    size_t max_members, count;
    AliasSet *sets;
    uint8_t **members;
    size_t *set_ids; /* per image: 1 + its set's index, or 0 */
} AliasSetBuilder;

/* Returns Ha up to scalar multiples, for the frequency a with `entries` on the factors of
 * `term`. */
static size_t compute_projective_image(const Generator *generator, const ModelTerm *term,
                                       const uint8_t *entries)
{
    uint8_t digits[MAX_FACTORS] = {};
    for (size_t row = 0; row < generator->row_count; row++) {
        const FiniteField *field = field_get(generator->row_levels[row]);
        const uint8_t *cells = generator->cells + row * generator->factor_count;
        for (size_t i = 0; i < term->order; i++)
            digits[row] =
                field->sum[digits[row]][field->product[cells[term->factors[i]]][entries[i]]];
    }
    frequency_normalize(generator->row_levels, generator->row_count, digits);
    size_t image = 0;
    for (size_t row = 0; row < generator->row_count; row++)
        image = image * generator->row_levels[row] + digits[row];
    return image;
}

static void add_member(AliasSetBuilder *builder, const ModelTerm *term, const uint8_t *entries,
                       bool in_model)
{
    const size_t n = builder->generator->factor_count;
    size_t *set_id = &builder->set_ids[compute_projective_image(builder->generator, term, entries)];
    if (!*set_id && !in_model)
        return;
    if (!*set_id)
        *set_id = ++builder->count;
    AliasSet *set = &builder->sets[*set_id - 1];
    if (set->members.count == builder->max_members) {
        set->omitted_count++;
        return;
    }
    uint8_t **members = &builder->members[*set_id - 1];
    *members = RESIZE(builder->pool, uint8_t, *members, (set->members.count + 1) * n);
    uint8_t *member = memset(*members + n * set->members.count++, 0, n);
    for (size_t i = 0; i < term->order; i++)
        member[term->factors[i]] = entries[i];
    set->members.entries = *members;
    set->model_count += in_model;
}

/* Adds every frequency of `term`, varying the factors from `next` on. Bit q of `seen` is set once
 * the leading q-level entry, always 1, is fixed. */
static void add_term(AliasSetBuilder *builder, const ModelTerm *term, bool in_model,
                     uint8_t *entries, size_t next, unsigned seen)
{
    if (next == term->order) {
        add_member(builder, term, entries, in_model);
        return;
    }
    const uint8_t q = builder->model->levels[term->factors[next]];
    const uint8_t last = seen >> q & 1 || !field_get(q)->prime ? q - 1 : 1;
    for (entries[next] = 1; entries[next] <= last; entries[next]++)
        add_term(builder, term, in_model, entries, next + 1, seen | 1U << q);
}

/* Adds every term not in the model that extends `term` to `order` factors. */
static void add_non_model_terms(AliasSetBuilder *builder, ModelTerm term, size_t order)
{
    const LinearModel *model = builder->model;
    if (term.order == order) {
        uint8_t entries[MAX_TERM_ORDER] = {};
        if (model_find_term(model, &term) == model->term_count)
            add_term(builder, &term, false, entries, 0, 0);
        return;
    }
    const size_t position = term.order++;
    for (size_t f = position ? term.factors[position - 1] + 1U : 0; f < model->factor_count; f++) {
        term.factors[position] = (uint8_t)f;
        add_non_model_terms(builder, term, order);
    }
}

size_t generator_list_alias_sets(Pool *pool, const Generator *generator, const LinearModel *model,
                                 size_t order, size_t max_count, const AliasSet **sets)
{
    AliasSetBuilder builder = {
        .pool = pool,
        .generator = generator,
        .model = model,
        .max_members = max_count,
        .sets = NEW(pool, AliasSet, model->parameter_count),
        .members = NEW(pool, uint8_t *, model->parameter_count),
        .set_ids = NEW(pool, size_t, generator_count_runs(generator)),
    };
    uint8_t entries[MAX_TERM_ORDER] = {};
    for (size_t t = 0; t < model->term_count; t++)
        add_term(&builder, &model->terms[t], true, entries, 0, 0);
    for (size_t size = 1; size <= order; size++)
        add_non_model_terms(&builder, (ModelTerm){}, size);
    size_t count = 0;
    for (size_t i = 0; i < builder.count; i++)
        if (builder.sets[i].members.count + builder.sets[i].omitted_count > 1)
            builder.sets[count++] = builder.sets[i];
    *sets = builder.sets;
    return count;
}
