#include "factorial/regular/blocking.h"

#include "base/random.h"
#include "factorial/model/field.h"

#include <math.h>
#include <string.h>

constexpr int MAX_BLOCK_COLUMNS = 8;
constexpr int ROUND_COUNT = 60;

/* Penalty of an interaction relative to one of the next lower order. */
constexpr double ORDER_DISCOUNT = 1e-3;

/* Columns of H and their linear combinations are encoded as integers below `size`, as by
 * generator_compute_image. */
typedef struct {
    const FiniteField *field;
    size_t size;
    double *penalty; /* per vector, for confounding it with blocks; infinite for model terms */
} BlockingSpace;

/* a + c b */
static size_t add_scaled_vector(const FiniteField *field, size_t a, uint8_t c, size_t b)
{
    const size_t q = field->size;
    size_t sum = 0;
    for (size_t digit_weight = 1; a || b; a /= q, b /= q, digit_weight *= q)
        sum += digit_weight * field->sum[a % q][field->product[c][b % q]];
    return sum;
}

static size_t encode_column(const Generator *h, size_t factor)
{
    uint8_t frequency[MAX_FACTORS] = {};
    frequency[factor] = 1;
    return generator_compute_image(h, frequency);
}

/* Returns, per image, the sum of ORDER_DISCOUNT^order over its frequencies, accumulated factor by
 * factor. */
static double *compute_penalties(Pool *pool, const LinearModel *model, const Generator *h,
                                 BlockingSpace space)
{
    double *penalty = NEW(pool, double, space.size), *previous = NEW(pool, double, space.size);
    penalty[0] = 1;
    for (size_t f = 0; f < model->factor_count; f++) {
        const size_t column = encode_column(h, f);
        memcpy(previous, penalty, space.size * sizeof *penalty);
        for (size_t v = 0; v < space.size; v++)
            for (uint8_t c = 1; c < space.field->size; c++)
                penalty[add_scaled_vector(space.field, v, c, column)] +=
                    ORDER_DISCOUNT * previous[v];
    }
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            uint8_t frequency[MAX_FACTORS] = {};
            get_parameter_frequency(model, t, j, frequency);
            penalty[generator_compute_image(h, frequency)] = INFINITY;
        }
    return penalty;
}

/* Replaces columns[0] by the vector of minimum penalty given the others, breaking ties at random.
 * Returns false if every choice confounds a model term. */
static bool replace_first_column(BlockingSpace space, size_t *columns, size_t count,
                                 const gsl_rng *rng)
{
    SCOPED_POOL(pool);
    size_t *span = NEW(pool, size_t, space.size), spanned = 1;
    for (size_t i = 1; i < count; i++)
        for (size_t previous_count = spanned, s = 0; s < previous_count; s++)
            for (uint8_t c = 1; c < space.field->size; c++)
                span[spanned++] = add_scaled_vector(space.field, span[s], c, columns[i]);
    bool *seen = NEW(pool, bool, space.size);
    double min_penalty = INFINITY;
    for (size_t i = 0, start = random_draw_index(rng, space.size); i < space.size; i++) {
        const size_t v = (start + i) % space.size;
        double penalty = seen[v] ? INFINITY : 0;
        for (size_t s = 0; penalty < min_penalty && s < spanned; s++) {
            const size_t member = add_scaled_vector(space.field, v, 1, span[s]);
            seen[member] = true;
            penalty += space.penalty[member];
        }
        if (penalty < min_penalty * (1 - 1e-12)) {
            min_penalty = penalty;
            columns[0] = v;
        }
    }
    return isfinite(min_penalty);
}

static bool fill_columns(BlockingSpace space, size_t *columns, size_t count, const gsl_rng *rng)
{
    for (size_t round = 0; round < ROUND_COUNT; round++) {
        size_t remaining = count;
        while (remaining &&
               replace_first_column(space, columns + remaining - 1, count - remaining + 1, rng))
            remaining--;
        if (!remaining)
            return true;
    }
    return false;
}

static void improve_columns(BlockingSpace space, size_t *columns, size_t count, const gsl_rng *rng)
{
    for (size_t round = 0; round < ROUND_COUNT * count; round++) {
        /* Random change of basis of the block space, so that a different subspace stays fixed. */
        const size_t other = random_draw_index(rng, count), first = columns[other];
        columns[other] = columns[0];
        columns[0] = first;
        for (size_t i = 1; i < count; i++)
            columns[i] = add_scaled_vector(
                space.field, columns[i], (uint8_t)random_draw_index(rng, space.field->size), first);
        replace_first_column(space, columns, count, rng);
    }
}

const Generator *blocking_choose_generators(Pool *pool, const LinearModel *model,
                                            const LinearModel *blocked_model, const Generator *h)
{
    const size_t treatment_count = model->factor_count, width = blocked_model->factor_count,
                 count = width - treatment_count;
    BlockingSpace space = {field_get(blocked_model->levels[treatment_count]),
                           .size = generator_count_runs(h)};
    for (size_t f = 0; f < treatment_count; f++)
        if (blocked_model->levels[f] != space.field->size)
            return nullptr;
    if (!space.field->prime || count > MAX_BLOCK_COLUMNS || count > h->row_count)
        return nullptr;
    space.penalty = compute_penalties(pool, model, h, space);
    const gsl_rng *rng = random_new_stream(pool, 0, 0, 0);
    size_t columns[MAX_BLOCK_COLUMNS] = {};
    for (size_t f = treatment_count; f < h->factor_count; f++)
        columns[f - treatment_count] = encode_column(h, f);
    if (h->factor_count == treatment_count && !fill_columns(space, columns, count, rng))
        return nullptr;
    improve_columns(space, columns, count, rng);
    uint8_t *cells = NEW(pool, uint8_t, h->row_count * width);
    for (size_t row = h->row_count; row-- > 0;) {
        memcpy(cells + row * width, h->cells + row * h->factor_count, treatment_count);
        for (size_t i = 0; i < count; columns[i++] /= space.field->size)
            cells[row * width + treatment_count + i] = (uint8_t)(columns[i] % space.field->size);
    }
    const Generator blocked = {h->row_count, width, blocked_model->levels, h->row_levels, cells};
    return COPY(pool, Generator, &blocked, 1);
}
