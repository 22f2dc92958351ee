/* Orthogonal arrays of strength two. Adding each element of GF(q) to the r rows of a difference
 * scheme gives q r runs with one q-level factor per column; any r-run array for the other factors
 * is repeated in each copy. Arrays can also be stacked. */
#include "factorial/design/constructions.h"

#include "base/random.h"
#include "factorial/design/difference_schemes.h"
#include "factorial/model/field.h"

#include <string.h>

/* Indices of factors that have no column yet. */
typedef struct {
    size_t count;
    uint8_t factors[MAX_FACTORS];
} FactorList;

typedef struct {
    Pool *pool;
    const uint8_t *levels;
    size_t factor_count;
    uint8_t *cells; /* nullptr to test only for existence */
    const gsl_rng *rng;
    bool randomise_first;
} ArrayBuilder;

/* For each factor, its column in one copy of a scheme, and a constant that is added to it. */
typedef struct {
    uint16_t columns[MAX_SCHEME_ORDER];
    uint8_t shifts[MAX_SCHEME_ORDER];
} ColumnAssignment;

static bool fill_array(const ArrayBuilder *builder, const FactorList *unassigned, size_t run_count);

/* Returns the largest order of a known difference scheme that divides `rows`. */
static size_t find_scheme_order(size_t levels, size_t rows)
{
    size_t order = MIN(rows, MAX_SCHEME_ORDER);
    for (; order > 1; order--)
        if (rows % order == 0 && scheme_is_available(levels, order))
            return order;
    return 1;
}

/* Removes up to `max_count` factors from `unassigned`: first those with q levels, then those whose
 * level count divides q. */
static FactorList extract_factors(const ArrayBuilder *builder, FactorList *unassigned, size_t q,
                                  size_t max_count)
{
    FactorList extracted = {};
    for (size_t levels = q; levels >= 2; levels--) {
        size_t kept_count = 0;
        for (size_t i = 0; i < unassigned->count; i++) {
            const uint8_t factor = unassigned->factors[i];
            if (builder->levels[factor] == levels && q % levels == 0 && extracted.count < max_count)
                extracted.factors[extracted.count++] = factor;
            else
                unassigned->factors[kept_count++] = factor;
        }
        unassigned->count = kept_count;
    }
    return extracted;
}

/* Random choices keep the copies of a scheme from repeating the same runs and the same aliases. */
static ColumnAssignment assign_columns(const ArrayBuilder *builder, size_t copy,
                                       size_t column_count, size_t factor_count, size_t level_count)
{
    ColumnAssignment assignment = {};
    for (size_t i = 0; i < column_count; i++)
        assignment.columns[i] = (uint16_t)i;
    for (size_t i = 0; (copy || builder->randomise_first) && i < factor_count; i++) {
        const size_t drawn = i + random_draw_index(builder->rng, column_count - i);
        const uint16_t column = assignment.columns[drawn];
        assignment.columns[drawn] = assignment.columns[i];
        assignment.columns[i] = column;
        assignment.shifts[i] = (uint8_t)random_draw_index(builder->rng, level_count);
    }
    return assignment;
}

/* The runs of each copy of the scheme are consecutive. */
static bool fill_by_scheme(const ArrayBuilder *builder, FactorList remaining, size_t run_count,
                           size_t q)
{
    const size_t rows = run_count / q, order = find_scheme_order(q, rows),
                 n = builder->factor_count;
    const FactorList extracted = extract_factors(builder, &remaining, q, order);
    if (!fill_array(builder, &remaining, rows))
        return false;
    if (!builder->cells)
        return true;
    const uint8_t *scheme = scheme_new(builder->pool, q, order);
    const FiniteField *field = field_get(q);
    for (size_t r = run_count; r-- > 0;)
        for (size_t i = 0; i < remaining.count; i++)
            builder->cells[r * n + remaining.factors[i]] =
                builder->cells[r / q * n + remaining.factors[i]];
    for (size_t copy = 0; copy < rows / order; copy++) {
        const ColumnAssignment assignment =
            assign_columns(builder, copy, order, extracted.count, q);
        const ColumnAssignment row_order = assign_columns(builder, copy, order, order, q);
        for (size_t r = 0; r < order * q; r++) {
            uint8_t *run = builder->cells + (copy * order * q + r) * n;
            for (size_t i = 0; i < extracted.count; i++) {
                const uint8_t entry =
                    scheme[row_order.columns[r / q] * order + assignment.columns[i]];
                run[extracted.factors[i]] =
                    field->sum[field->sum[entry][assignment.shifts[i]]][r % q] %
                    builder->levels[extracted.factors[i]];
            }
        }
    }
    return true;
}

static bool fill_by_hadamard(const ArrayBuilder *builder, const FactorList *unassigned,
                             size_t run_count)
{
    const size_t order = find_scheme_order(2, run_count);
    if (order <= unassigned->count)
        return false;
    const uint8_t *matrix = builder->cells ? scheme_new(builder->pool, 2, order) : nullptr;
    for (size_t copy = 0; matrix && copy < run_count / order; copy++) {
        const ColumnAssignment assignment =
            assign_columns(builder, copy, order - 1, unassigned->count, 2);
        for (size_t r = 0; r < order; r++)
            for (size_t i = 0; i < unassigned->count; i++)
                builder
                    ->cells[(copy * order + r) * builder->factor_count + unassigned->factors[i]] =
                    matrix[r * order + assignment.columns[i] + 1] ^ assignment.shifts[i];
    }
    return true;
}

static bool fill_array(const ArrayBuilder *builder, const FactorList *unassigned, size_t run_count)
{
    size_t parameters = 1;
    unsigned level_mask = 0;
    for (size_t i = 0; i < unassigned->count; i++) {
        const size_t q = builder->levels[unassigned->factors[i]];
        if (run_count % q)
            return false;
        parameters += q - 1;
        level_mask |= 1U << q;
    }
    if (!level_mask || parameters > run_count)
        return !level_mask;
    /* Half of the variants take a Hadamard matrix whole rather than double a smaller one. */
    if (level_mask == 1U << 2 && builder->cells && builder->randomise_first &&
        random_draw_index(builder->rng, 2) && fill_by_hadamard(builder, unassigned, run_count))
        return true;
    for (size_t q = 2; q <= MAX_LEVELS; q++)
        if (level_mask >> q & 1 && fill_by_scheme(builder, *unassigned, run_count, q))
            return true;
    return level_mask == 1U << 2 && fill_by_hadamard(builder, unassigned, run_count);
}

/* Returns, per multiple of `unit`, the size of the last array in a stack with that many runs, or 0
 * if there is none. */
static const size_t *plan_stacks(const ArrayBuilder *builder, const FactorList *all_factors,
                                 size_t run_count, size_t unit)
{
    size_t *last_sizes = NEW(builder->pool, size_t, run_count + 1);
    for (size_t size = unit, size_count = 0; size < run_count && size_count < 8; size += unit) {
        if (last_sizes[size] || !fill_array(builder, all_factors, size))
            continue;
        size_count++;
        for (size_t total = size; total <= run_count; total += unit)
            if (total == size || last_sizes[total - size])
                last_sizes[total] = size;
    }
    return last_sizes;
}

Construction construct_orthogonal_array(Pool *pool, const LinearModel *model, size_t run_count,
                                        const gsl_rng *rng, bool randomise_first)
{
    const size_t n = model->factor_count;
    ArrayBuilder builder = {pool, model->levels, n, nullptr, rng, randomise_first};
    FactorList all_factors = {.count = n};
    bool two_levels = true;
    for (size_t f = 0; f < n; f++) {
        all_factors.factors[f] = (uint8_t)f;
        two_levels &= model->levels[f] == 2;
    }
    const bool is_single_array = fill_array(&builder, &all_factors, run_count);
    const size_t *last_sizes = is_single_array
                                   ? nullptr
                                   : plan_stacks(&builder, &all_factors, run_count,
                                                 compute_orthogonal_run_multiple(model));
    if (last_sizes && !last_sizes[run_count])
        return (Construction){};
    uint8_t *cells = NEW(pool, uint8_t, run_count * n);
    for (size_t remaining_runs = run_count; remaining_runs > 0;) {
        const size_t size = last_sizes ? last_sizes[remaining_runs] : remaining_runs;
        remaining_runs -= size;
        builder.cells = cells + remaining_runs * n;
        fill_array(&builder, &all_factors, size);
        builder.randomise_first = true;
    }
    return (Construction){{run_count, cells},
                          two_levels ? "a Hadamard matrix" : "an orthogonal array"};
}
