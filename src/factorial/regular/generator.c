#include "factorial/regular/generator.h"

#include "factorial/model/field.h"

#include <string.h>

/* Validates `row` and sets *levels to the common level count of the factors with nonzero
 * entries. */
static bool find_row_levels(const LinearModel *model, const uint8_t *row, size_t row_number,
                            uint8_t *levels, Error *error)
{
    *levels = 0;
    for (size_t f = 0; f < model->factor_count; f++) {
        if (row[f] >= model->levels[f])
            return FAIL(error, "row %zu of H has %d in column %zu, where entries go from 0 to %d",
                        row_number, row[f], f + 1, model->levels[f] - 1);
        if (row[f] && *levels && *levels != model->levels[f])
            return FAIL(error,
                        "row %zu of H mixes factors of %d and %d levels; give each kind rows of "
                        "its own",
                        row_number, *levels, model->levels[f]);
        if (row[f] && !field_get(model->levels[f])->prime && (row[f] > 1 || *levels))
            return FAIL(error,
                        "there is no field with %d elements, so row %zu of H must be a single 1; "
                        "leave H out to search for an array",
                        model->levels[f], row_number);
        if (row[f])
            *levels = model->levels[f];
    }
    return *levels || FAIL(error, "row %zu of H is all zeros; leave it out", row_number);
}

const Generator *generator_new(Pool *pool, const LinearModel *model, const uint8_t *cells,
                               size_t row_count, Error *error)
{
    const size_t n = model->factor_count;
    uint8_t *row_levels = NEW(pool, uint8_t, row_count);
    if (!row_count) {
        error_set(error, "H needs at least one row");
        return nullptr;
    }
    for (size_t i = 0, runs = 1; i < row_count; i++) {
        if (!find_row_levels(model, cells + i * n, i + 1, &row_levels[i], error))
            return nullptr;
        runs *= row_levels[i];
        if (runs > MAX_DESIGN_RUNS) {
            error_set(error, "this H gives more than %d runs", MAX_DESIGN_RUNS);
            return nullptr;
        }
    }
    const Generator generator = {row_count, n, COPY(pool, uint8_t, model->levels, n), row_levels,
                                 COPY(pool, uint8_t, cells, row_count * n)};
    return COPY(pool, Generator, &generator, 1);
}

static void add_scaled_row(uint8_t *row, const FiniteField *field, uint8_t scalar,
                           const uint8_t *other, size_t n)
{
    for (size_t f = 0; f < n; f++)
        row[f] = field->sum[row[f]][field->product[scalar][other[f]]];
}

const Generator *generator_reduce_to_echelon(Pool *pool, const Generator *generator)
{
    const size_t n = generator->factor_count, rows = generator->row_count;
    uint8_t *cells = COPY(pool, uint8_t, generator->cells, rows * n);
    uint8_t *row_levels = COPY(pool, uint8_t, generator->row_levels, rows);
    for (size_t f = 0, rank = 0; f < n; f++) {
        size_t source = rank;
        while (source < rows && !cells[source * n + f])
            source++;
        if (source == rows)
            continue;
        const FiniteField *field = field_get(generator->levels[f]);
        uint8_t pivot[MAX_FACTORS] = {};
        add_scaled_row(pivot, field, field->inverse[cells[source * n + f]], cells + source * n, n);
        memmove(cells + source * n, cells + rank * n, n);
        row_levels[source] = row_levels[rank];
        for (size_t i = 0; i < rows; i++)
            if (cells[i * n + f])
                add_scaled_row(cells + i * n, field, field->negative[cells[i * n + f]], pivot, n);
        memcpy(cells + rank * n, pivot, n);
        row_levels[rank++] = field->size;
    }
    const Generator reduced = {rows, n, generator->levels, row_levels, cells};
    return COPY(pool, Generator, &reduced, 1);
}

size_t generator_count_runs(const Generator *generator)
{
    size_t count = 1;
    for (size_t i = 0; i < generator->row_count; i++)
        count *= generator->row_levels[i];
    return count;
}

Runs generator_build_runs(Pool *pool, const Generator *generator)
{
    const size_t n = generator->factor_count;
    uint8_t *levels = NEW(pool, uint8_t, generator_count_runs(generator) * n);
    size_t count = 1;
    for (size_t i = generator->row_count; i-- > 0; count *= generator->row_levels[i]) {
        const FiniteField *field = field_get(generator->row_levels[i]);
        const uint8_t *row = generator->cells + i * n;
        for (size_t r = count; r < count * field->size; r++) {
            const uint8_t *base = levels + r % count * n, *multiples = field->product[r / count];
            for (size_t f = 0; f < n; f++)
                levels[r * n + f] = row[f] ? field->sum[base[f]][multiples[row[f]]] : base[f];
        }
    }
    return (Runs){count, levels};
}

size_t generator_compute_image(const Generator *generator, const uint8_t *frequency)
{
    size_t image = 0;
    for (size_t i = 0; i < generator->row_count; i++) {
        const FiniteField *field = field_get(generator->row_levels[i]);
        const uint8_t *row = generator->cells + i * generator->factor_count;
        uint8_t sum = 0;
        for (size_t f = 0; f < generator->factor_count; f++)
            if (frequency[f])
                sum = field->sum[sum][field->product[row[f]][frequency[f]]];
        image = image * field->size + sum;
    }
    return image;
}

void get_parameter_frequency(const LinearModel *model, size_t term, size_t parameter,
                             uint8_t *frequency)
{
    uint8_t levels[MAX_TERM_ORDER];
    model_decode_parameter(model, term, parameter, levels);
    memset(frequency, 0, model->factor_count);
    for (size_t i = 0; i < model->terms[term].order; i++)
        frequency[model->terms[term].factors[i]] = levels[i] + 1;
}

static bool has_common_image(const LinearModel *model, const size_t *images, size_t first,
                             size_t second)
{
    for (size_t a = model->term_offsets[first]; a < model->term_offsets[first + 1]; a++)
        for (size_t b = model->term_offsets[second]; b < model->term_offsets[second + 1]; b++)
            if (a != b && images[a] == images[b])
                return true;
    return false;
}

size_t generator_find_confounded(Pool *pool, const Generator *generator, const LinearModel *model,
                                 const ConfoundedPair **pairs)
{
    size_t *images = NEW(pool, size_t, model->parameter_count), count = 0, capacity = 16;
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            uint8_t frequency[MAX_FACTORS];
            get_parameter_frequency(model, t, j, frequency);
            images[j] = generator_compute_image(generator, frequency);
        }
    ConfoundedPair *found = NEW(pool, ConfoundedPair, capacity);
    for (size_t first = 0; first < model->term_count; first++)
        for (size_t second = first; second < model->term_count; second++) {
            if (!has_common_image(model, images, first, second))
                continue;
            if (count == capacity)
                found = RESIZE(pool, ConfoundedPair, found, capacity *= 2);
            found[count++] = (ConfoundedPair){first, second};
        }
    *pairs = found;
    return count;
}
