#include "factorial/design/constructions.h"

#include "base/hash.h"
#include "base/random.h"
#include "factorial/model/field.h"
#include "factorial/regular/product.h"

#include <math.h>
#include <string.h>

size_t compute_orthogonal_run_multiple(const LinearModel *model)
{
    const ModelTerm *terms = model->terms;
    size_t unit = 1;
    for (size_t a = 0; a < model->term_count; a++)
        for (size_t b = 0; b <= a; b++) {
            size_t cells = 1;
            for (size_t i = 0; i < terms[a].order; i++)
                cells *= model->levels[terms[a].factors[i]];
            for (size_t i = 0; i < terms[b].order && cells <= MAX_DESIGN_RUNS; i++)
                if (!memchr(terms[a].factors, terms[b].factors[i], terms[a].order))
                    cells *= model->levels[terms[b].factors[i]];
            const size_t step = unit;
            while (unit % cells && unit <= MAX_DESIGN_RUNS)
                unit += step;
            if (unit > MAX_DESIGN_RUNS)
                return unit;
        }
    return unit;
}

/* A model in which each factor, then the block factor, is replaced by pseudofactors: the digits of
 * its level. */
typedef struct {
    const LinearModel *model; /* nullptr if a limit is exceeded */
    size_t factor_offsets[MAX_FACTORS + 2];
} PseudofactorModel;

typedef struct {
    ModelTerm *terms;
    size_t count;
} SplitTermList;

/* Adds every extension of `part` by at least one pseudofactor of each factor of `term` from `next`
 * on. */
static bool split_term(const PseudofactorModel *split, const ModelTerm *term, size_t next,
                       ModelTerm part, SplitTermList *terms)
{
    if (next == term->order) {
        terms->terms[terms->count++] = part;
        return true;
    }
    const size_t first = split->factor_offsets[term->factors[next]];
    const size_t count = split->factor_offsets[term->factors[next] + 1] - first;
    for (unsigned subset = 1; subset < 1U << count; subset++) {
        ModelTerm extended = part;
        if (part.order + __builtin_popcount(subset) > MAX_TERM_ORDER)
            return false;
        for (size_t i = 0; i < count; i++)
            if (subset >> i & 1)
                extended.factors[extended.order++] = (uint8_t)(first + i);
        if (!split_term(split, term, next + 1, extended, terms))
            return false;
    }
    return true;
}

/* Builds the pseudofactor model. Unless `to_primes`, no factor is split, and blocks become one more
 * factor. */
static PseudofactorModel split_factors(Pool *pool, const LinearModel *model, size_t block_count,
                                       bool to_primes)
{
    const size_t n = model->factor_count;
    PseudofactorModel split = {};
    uint8_t levels[MAX_FACTORS];
    for (size_t f = 0, count = 0; f <= n; split.factor_offsets[++f] = count)
        for (size_t quotient = f < n ? model->levels[f] : block_count; quotient > 1;) {
            size_t part = to_primes ? 2 : quotient;
            while (quotient % part)
                part++;
            if (count == MAX_FACTORS || part > MAX_LEVELS)
                return split;
            levels[count++] = (uint8_t)part;
            quotient /= part;
        }
    SplitTermList terms = {NEW(pool, ModelTerm, model->parameter_count + block_count), 0};
    bool fits = split_term(&split, &(ModelTerm){1, {(uint8_t)n}}, 0, (ModelTerm){}, &terms);
    for (size_t t = 0; fits && t < model->term_count; t++)
        fits = split_term(&split, &model->terms[t], 0, (ModelTerm){}, &terms);
    if (fits)
        split.model = linear_model_new(pool, levels, split.factor_offsets[n + 1], terms.terms,
                                       terms.count, nullptr);
    return split;
}

/* Converts the pseudofactor digits in `runs` back to levels, and sorts the runs by block. */
static Runs join_factors(Pool *pool, const PseudofactorModel *split, size_t n, size_t block_count,
                         Runs runs)
{
    uint8_t *levels = NEW(pool, uint8_t, runs.count * n);
    size_t *block_sizes = NEW(pool, size_t, block_count);
    for (size_t r = 0; r < runs.count; r++) {
        size_t values[MAX_FACTORS + 1] = {};
        for (size_t f = 0; f <= n; f++)
            for (size_t i = split->factor_offsets[f]; i < split->factor_offsets[f + 1]; i++)
                values[f] = values[f] * split->model->levels[i] +
                            runs.levels[r * split->model->factor_count + i];
        const size_t row = values[n] * (runs.count / block_count) + block_sizes[values[n]]++;
        for (size_t f = 0; f < n; f++)
            levels[row * n + f] = (uint8_t)values[f];
    }
    return (Runs){runs.count, levels};
}

constexpr size_t MAX_DRAWS = 32; /* of a coset that has no run of the prefix */

/* For each factor, the first one that it can be exchanged with without changing the model. */
static void classify_factors(const LinearModel *model, uint8_t *classes)
{
    for (size_t f = 0; f < model->factor_count; f++) {
        size_t first = 0;
        while (first < f && (classes[first] != first || !model_are_exchangeable(model, first, f)))
            first++;
        classes[f] = (uint8_t)first;
    }
}

/* Permutes `columns` at random within each class. */
static void shuffle_columns(const gsl_rng *rng, const uint8_t *classes, size_t count,
                            uint8_t *columns)
{
    for (size_t f = 0; f < count; f++) {
        size_t drawn = f;
        for (size_t other = f + 1, seen = 1; other < count; other++)
            if (classes[other] == classes[f] && !random_draw_index(rng, ++seen))
                drawn = other;
        const uint8_t column = columns[drawn];
        columns[drawn] = columns[f];
        columns[f] = column;
    }
}

/* Writes the coset that holds the run `shift`. True if it has a run in `avoided`. */
static bool write_coset(const LinearModel *model, Runs fraction, const uint8_t *columns,
                        const uint8_t *shift, const InternTable *avoided, uint8_t *levels)
{
    const size_t n = model->factor_count;
    bool overlaps = false;
    for (size_t r = 0; r < fraction.count; r++) {
        for (size_t f = 0; f < n; f++)
            levels[r * n + f] =
                field_get(model->levels[f])->sum[fraction.levels[r * n + columns[f]]][shift[f]];
        overlaps |= avoided->count && intern_find(avoided, levels + r * n, n) != NOT_FOUND;
    }
    return overlaps;
}

/* Returns `prefix` and then cosets of `fraction`, none twice before all are used. Where the cells
 * are so many that replicates are unlikely, each copy also gets its own permutation of the columns,
 * so that the copies do not share their defining words. The first copy is `fraction` itself unless
 * `randomise_first` is set. */
static Runs stack_fractions(Pool *pool, const LinearModel *model, Runs prefix, Runs fraction,
                            size_t run_count, const gsl_rng *rng, bool randomise_first)
{
    const size_t n = model->factor_count, cell_count = model_count_cells(model);
    const bool sparse = cell_count / run_count > run_count;
    uint8_t *levels = NEW(pool, uint8_t, run_count * n);
    uint8_t classes[MAX_FACTORS], columns[MAX_FACTORS], shift[MAX_FACTORS] = {};
    classify_factors(model, classes);
    for (size_t f = 0; f < n; f++)
        columns[f] = (uint8_t)f;
    InternTable prefix_runs = {.pool = pool}, coset_runs = {.pool = pool};
    for (size_t r = 0; r < prefix.count; r++)
        intern_add(&prefix_runs, memcpy(levels + r * n, prefix.levels + r * n, n), n);
    for (size_t first = prefix.count; first < run_count; first += fraction.count) {
        const bool is_first = first == prefix.count;
        if (is_first ? randomise_first : sparse)
            shuffle_columns(rng, classes, n, columns);
        if (coset_runs.count == cell_count)
            coset_runs = (InternTable){.pool = pool};
        for (size_t draws = 0; draws < MAX_DRAWS;) {
            if (!is_first || randomise_first)
                model_draw_run(model, rng, shift);
            if (intern_find(&coset_runs, shift, n) != NOT_FOUND)
                continue;
            if (!write_coset(model, fraction, columns, shift, &prefix_runs, levels + first * n))
                break;
            draws++;
        }
        for (size_t r = first; r < first + fraction.count; r++)
            intern_add(&coset_runs, levels + r * n, n);
    }
    return (Runs){run_count, levels};
}

static double get_generator_effort(const LinearModel *model, size_t run_count)
{
    const double p = (double)model->parameter_count;
    return fmin(1e6 + 3 * (double)run_count * p * p, 5e7);
}

/* Builds the largest regular fraction whose size divides `run_count`, and fills the rest with
 * shifted copies. */
static Construction construct_regular(Pool *pool, const LinearModel *model, size_t run_count,
                                      const gsl_rng *rng, bool randomise_first)
{
    size_t size = 1;
    for (size_t q = MAX_LEVELS; q >= 2; q--)
        for (size_t f = 0; f < model->factor_count; f++)
            if (model->levels[f] == q && run_count % (size * q) == 0)
                size *= q;
    if (size < model->parameter_count)
        return (Construction){};
    const ProductRequest request = {size, .effort = get_generator_effort(model, size)};
    const Generator *generator = product_find_design(pool, model, request).generator;
    if (!generator)
        return (Construction){};
    return (Construction){
        stack_fractions(pool, model, (Runs){}, generator_build_runs(pool, generator), run_count,
                        rng, randomise_first),
        size == model_count_cells(model) ? "the full factorial" : "a generator matrix"};
}

/* Main effects only: cosets of the smallest regular fraction, after an array for any runs that do
 * not make a whole coset. Few of its runs are replicates even where most cells are taken. */
static Construction construct_cosets(Pool *pool, const LinearModel *model, size_t run_count,
                                     const gsl_rng *rng)
{
    const ProductRequest request = {.effort = get_generator_effort(model, 0)};
    const Generator *generator = product_find_design(pool, model, request).generator;
    if (!generator)
        return (Construction){};
    const Runs fraction = generator_build_runs(pool, generator);
    for (size_t size = run_count % fraction.count; size < run_count && size < 4 * fraction.count;
         size += fraction.count) {
        const Construction array =
            size ? construct_orthogonal_array(pool, model, size, rng, true) : (Construction){};
        if (array.origin || !size)
            return (Construction){
                stack_fractions(pool, model, array.runs, fraction, run_count, rng, true),
                "a stack of fractions"};
    }
    return (Construction){};
}

/* Uses the Nordstrom-Robinson code, which estimates all two-factor interactions of 15 two-level
 * factors where a regular fraction allows 11. It is the Gray image of the extended cyclic code over
 * Z4 generated by x^3 + 2x^2 + x + 3. The half with last bit 0 has strength 4. */
static Construction construct_from_code(Pool *pool, const LinearModel *model, size_t run_count)
{
    constexpr int CODE_RUN_COUNT = 128;
    constexpr int CODE_BIT_COUNT = 15;
    static const unsigned polynomial[] = {3, 1, 2, 1};
    const size_t n = model->factor_count;
    if (run_count % CODE_RUN_COUNT || n > CODE_BIT_COUNT ||
        model_count_cells(model) != (size_t)1 << n || model->terms[model->term_count - 1].order > 2)
        return (Construction){};
    uint8_t *levels = NEW(pool, uint8_t, run_count * n), *end = levels;
    for (size_t message = 0; message < 2 * run_count; message++) {
        unsigned digits[8] = {};
        for (size_t i = 0; i < 4; i++)
            for (size_t j = 0; j < 4; j++) {
                digits[i + j] += (message >> 2 * i & 3) * polynomial[j];
                digits[7] -= (message >> 2 * i & 3) * polynomial[j];
            }
        uint8_t bits[CODE_BIT_COUNT + 1];
        for (size_t i = 0; i <= CODE_BIT_COUNT; i++)
            bits[i] = (digits[i / 2] + i % 2) >> 1 & 1;
        if (!bits[CODE_BIT_COUNT])
            end = mempcpy(end, bits, n);
    }
    return (Construction){{run_count, levels}, "the Nordstrom-Robinson code"};
}

/* Main effects only: an array of half the size without the last two-level factor, each run followed
 * by its mirror image in the two-level factors. Those are then free of each other's interactions,
 * and orthogonal to any blocks of even size. */
static Construction construct_foldover(Pool *pool, const LinearModel *model, size_t run_count,
                                       bool from_cosets, const gsl_rng *rng, bool randomise_first)
{
    const size_t n = model->factor_count;
    const uint8_t *last = memrchr(model->levels, 2, n);
    if (!last || n < 2 || run_count % 2 || model->terms[model->term_count - 1].order != 1)
        return (Construction){};
    const size_t dropped = (size_t)(last - model->levels);
    uint8_t level_counts[MAX_FACTORS];
    ModelTerm terms[MAX_FACTORS];
    for (size_t f = 0; f + 1 < n; f++) {
        level_counts[f] = model->levels[f + (f >= dropped)];
        terms[f] = (ModelTerm){1, {(uint8_t)f}};
    }
    const LinearModel *reduced = linear_model_new(pool, level_counts, n - 1, terms, n - 1, nullptr);
    const Construction half =
        from_cosets       ? construct_cosets(pool, reduced, run_count / 2, rng)
        : randomise_first ? construct_orthogonal_array(pool, reduced, run_count / 2, rng, true)
                          : construct_orthogonal_design(pool, reduced, run_count / 2, 1);
    if (!half.origin)
        return half;
    uint8_t *levels = NEW(pool, uint8_t, run_count * n);
    for (size_t r = 0; r < run_count; r++)
        for (size_t f = 0; f < n; f++) {
            const uint8_t level =
                f == dropped ? 0 : half.runs.levels[r / 2 * (n - 1) + f - (f > dropped)];
            levels[r * n + f] = level ^ (r % 2 && model->levels[f] == 2);
        }
    return (Construction){{run_count, levels}, "an array and its mirror image"};
}

Construction construct_variant(Pool *pool, const LinearModel *model, size_t run_count,
                               size_t block_count, ConstructionKind kind, const gsl_rng *rng)
{
    if (run_count % block_count || run_count < model->parameter_count + block_count - 1)
        return (Construction){};
    const size_t n = model->factor_count;
    const bool randomise_first = rng;
    if (!rng)
        rng = random_new_stream(pool, 0, 0, 0);
    if (kind == CONSTRUCTION_FOLDOVER || kind == CONSTRUCTION_FOLDED_COSETS)
        return construct_foldover(pool, model, run_count, kind == CONSTRUCTION_FOLDED_COSETS, rng,
                                  randomise_first);
    const PseudofactorModel split =
        split_factors(pool, model, block_count, kind == CONSTRUCTION_PSEUDO_FACTORS);
    if (!split.model)
        return (Construction){};
    const bool main_effects_only = model->terms[model->term_count - 1].order == 1;
    Construction design = {};
    if (kind == CONSTRUCTION_CODE)
        design = construct_from_code(pool, split.model, run_count);
    else if (kind == CONSTRUCTION_COSETS && main_effects_only)
        design = construct_cosets(pool, split.model, run_count, rng);
    else if (kind == CONSTRUCTION_ARRAY && main_effects_only)
        design = construct_orthogonal_array(pool, split.model, run_count, rng, randomise_first);
    else if (kind == CONSTRUCTION_REGULAR || (kind == CONSTRUCTION_PSEUDO_FACTORS &&
                                              (split.model->factor_count > n + (block_count > 1))))
        design = construct_regular(pool, split.model, run_count, rng, randomise_first);
    if (!design.origin)
        return design;
    return (Construction){join_factors(pool, &split, n, block_count, design.runs),
                          split.factor_offsets[n] > n ? "a generator matrix for pseudo-factors"
                                                      : design.origin};
}

Construction construct_orthogonal_design(Pool *pool, const LinearModel *model, size_t run_count,
                                         size_t block_count)
{
    static constexpr ConstructionKind kinds[] = {CONSTRUCTION_REGULAR, CONSTRUCTION_ARRAY,
                                                 CONSTRUCTION_CODE, CONSTRUCTION_PSEUDO_FACTORS};
    Construction design = {};
    for (size_t i = 0; i < COUNT_OF(kinds) && !design.origin; i++)
        design = construct_variant(pool, model, run_count, block_count, kinds[i], nullptr);
    return design;
}

double estimate_construction_work(const LinearModel *model, size_t run_count, ConstructionKind kind)
{
    const bool searches =
        kind != CONSTRUCTION_FOLDOVER && kind != CONSTRUCTION_ARRAY && kind != CONSTRUCTION_CODE;
    const bool cosets = kind == CONSTRUCTION_COSETS || kind == CONSTRUCTION_FOLDED_COSETS;
    return 5e4 + 50 * (double)(run_count * model->factor_count) +
           (searches ? get_generator_effort(model, cosets ? 0 : run_count) / 2 : 0);
}
