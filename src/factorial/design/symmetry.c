#include "factorial/design/symmetry.h"

#include "base/random.h"

#include <string.h>

constexpr int MAX_SYMMETRY_ORDER = 16;
constexpr int UNSET_LEVEL = UINT8_MAX;

Symmetry *symmetry_new(Pool *pool, const LinearModel *model, size_t run_count)
{
    Symmetry *symmetry = NEW(pool, Symmetry, 1);
    symmetry->model = model;
    symmetry->run_count = run_count;
    uint8_t *classes = symmetry->factor_classes;
    for (size_t f = 0; f < model->factor_count; f++)
        while (classes[f] < f &&
               (classes[classes[f]] != classes[f] || !model_are_exchangeable(model, classes[f], f)))
            classes[f]++;
    return symmetry;
}

/* Returns the largest divisor of `order` that is <= `upper_limit`. */
static size_t find_max_cycle_length(size_t order, size_t upper_limit)
{
    size_t length = MIN(order, upper_limit);
    while (length > 1 && order % length)
        length--;
    return length;
}

/* Returns find_max_cycle_length or, with probability 1 / `odds` per step, a smaller divisor. */
static size_t draw_cycle_length(size_t order, size_t upper_limit, size_t odds, const gsl_rng *rng)
{
    size_t length = find_max_cycle_length(order, upper_limit);
    while (length > 1 && random_draw_index(rng, odds) == 0)
        length = find_max_cycle_length(order, length - 1);
    return length;
}

static void write_cycle(uint8_t *images, size_t first, size_t length)
{
    for (size_t i = 0; i < length; i++)
        images[first + i] = (uint8_t)(first + (i + 1) % length);
}

static void draw_level_permutation(Symmetry *symmetry, size_t factor, size_t order,
                                   const gsl_rng *rng)
{
    const size_t count = symmetry->model->levels[factor];
    for (size_t first = 0, length; first < count; first += length) {
        length = draw_cycle_length(order, count - first, 3, rng);
        write_cycle(symmetry->levels[factor], first, length);
    }
}

/* Draws cycles of exchangeable factors; a full cycle may also permute the levels. */
static void draw_factor_permutation(Symmetry *symmetry, const gsl_rng *rng)
{
    const size_t n = symmetry->model->factor_count, odds = 2 + random_draw_index(rng, 16);
    const bool permutes_levels = random_draw_index(rng, 2);
    for (size_t factor_class = 0; factor_class < n; factor_class++) {
        uint8_t members[MAX_FACTORS] = {};
        size_t count = 0;
        for (size_t f = factor_class; f < n; f++)
            if (symmetry->factor_classes[f] == factor_class)
                members[count++] = (uint8_t)f;
        for (size_t first = 0, length; first < count; first += length) {
            length = draw_cycle_length(symmetry->order, count - first, odds, rng);
            for (size_t i = 0; i < length; i++) {
                symmetry->factors[members[first + i]] = members[first + (i + 1) % length];
                draw_level_permutation(symmetry, members[first + i],
                                       permutes_levels && !i ? symmetry->order / length : 1, rng);
            }
        }
    }
}

static DesignEntry apply_power(const Symmetry *symmetry, DesignEntry entry, size_t steps)
{
    while (steps-- > 0)
        entry = symmetry_map_entry(symmetry, entry);
    return entry;
}

/* Returns the contribution of `term` to the trace of the symmetry's `power`, as a linear map of the
 * effects. It is 0 unless the term's factor set is invariant; otherwise it is the product, over
 * factor cycles, of the number of fixed levels minus one. */
static long compute_term_trace(const Symmetry *symmetry, const ModelTerm *term, size_t power)
{
    long trace = 1;
    for (size_t i = 0; i < term->order; i++) {
        const uint8_t factor = term->factors[i];
        size_t steps = 0;
        bool is_cycle_minimum = true;
        DesignEntry entry = {.factor = factor};
        do {
            entry = apply_power(symmetry, entry, power);
            if (!memchr(term->factors, entry.factor, term->order))
                return 0;
            steps += power;
            is_cycle_minimum &= entry.factor >= factor;
        } while (entry.factor != factor);
        long fixed_count = 0;
        for (uint8_t level = 0; is_cycle_minimum && level < symmetry->model->levels[factor];
             level++)
            fixed_count +=
                apply_power(symmetry, (DesignEntry){0, factor, level}, steps).level == level;
        trace *= is_cycle_minimum ? fixed_count - 1 : 1;
    }
    return trace;
}

/* If X is square and nonsingular, the actions on runs and on effects are similar: each power of the
 * symmetry fixes as many runs as its trace. Each run more or fewer relaxes that by one. */
static void draw_run_permutation(Symmetry *symmetry, const gsl_rng *rng)
{
    const LinearModel *model = symmetry->model;
    const size_t count = symmetry->run_count, p = model->parameter_count, order = symmetry->order;
    const long slack = (long)random_draw_index(rng, 1 + (count > p ? count - p : p - count));
    size_t first = 0;
    long in_cycles[MAX_SYMMETRY_ORDER] = {}; /* runs per cycle length */
    for (size_t length = 1; length < order; length++) {
        if (order % length)
            continue;
        long target_count = -slack;
        for (size_t t = 0; t < model->term_count; t++)
            target_count += compute_term_trace(symmetry, &model->terms[t], length);
        for (size_t shorter = 1; shorter < length; shorter++)
            target_count -= length % shorter ? 0 : in_cycles[shorter];
        for (; in_cycles[length] + (long)length <= target_count && first + length <= count;
             first += length) {
            write_cycle(symmetry->runs, first, length);
            in_cycles[length] += (long)length;
        }
    }
    for (size_t length; first < count; first += length) {
        length = find_max_cycle_length(order, count - first);
        write_cycle(symmetry->runs, first, length);
    }
}

/* Sets `start` and its orbit in `runs`. Returns false if the orbit returns to its position with
 * another level. */
static bool fill_orbit(const Symmetry *symmetry, DesignEntry start, uint8_t *runs)
{
    DesignEntry entry = start;
    do {
        runs[entry.run * symmetry->model->factor_count + entry.factor] = entry.level;
        entry = symmetry_map_entry(symmetry, entry);
    } while (!is_same_position(entry, start));
    return entry.level == start.level;
}

void symmetry_draw(Symmetry *symmetry, const gsl_rng *rng)
{
    const size_t third = symmetry->run_count / 3;
    const size_t upper_limit = third < 2                    ? 2
                               : third < MAX_SYMMETRY_ORDER ? third
                                                            : MAX_SYMMETRY_ORDER;
    symmetry->order = 2 + random_draw_index(rng, upper_limit - 1);
    draw_factor_permutation(symmetry, rng);
    draw_run_permutation(symmetry, rng);
}

bool symmetry_draw_design(const Symmetry *symmetry, const gsl_rng *rng, uint8_t *runs)
{
    const LinearModel *model = symmetry->model;
    const size_t n = model->factor_count;
    memset(runs, UNSET_LEVEL, symmetry->run_count * n);
    for (size_t i = 0; i < symmetry->run_count * n; i++) {
        if (runs[i] != UNSET_LEVEL)
            continue;
        const size_t q = model->levels[i % n], level = random_draw_index(rng, q);
        DesignEntry start = {(uint8_t)(i / n), (uint8_t)(i % n), (uint8_t)level};
        while (!fill_orbit(symmetry, start, runs))
            if ((start.level = (uint8_t)((start.level + 1) % q)) == level)
                return false;
    }
    return true;
}
