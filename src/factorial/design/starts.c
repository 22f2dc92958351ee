#include "factorial/design/constructions.h"

#include "factorial/model/field.h"

#include <string.h>

constexpr size_t MAX_ATTEMPTS = 32;

/* Constructs the largest orthogonal design with a run count in (min_runs, max_runs]. */
static Construction construct_largest_in_range(Pool *pool, const LinearModel *model,
                                               size_t min_runs, size_t max_runs)
{
    const size_t unit = compute_orthogonal_run_multiple(model);
    Construction start = {};
    for (size_t size = max_runs / unit * unit, attempts = 0;
         !start.origin && size > min_runs && attempts < MAX_ATTEMPTS; size -= unit, attempts++)
        start = construct_orthogonal_design(pool, model, size, 1);
    return start;
}

static Construction construct_with_more_runs(Pool *pool, const LinearModel *model, size_t run_count)
{
    const size_t unit = compute_orthogonal_run_multiple(model);
    Construction start = {};
    for (size_t size = (run_count / unit + 1) * unit, attempts = 0;
         !start.origin && size <= 3 * run_count && size <= MAX_DESIGN_RUNS &&
         attempts < MAX_ATTEMPTS;
         size += unit, attempts++)
        start = construct_orthogonal_design(pool, model, size, 1);
    return start;
}

/* Returns the maximum size of a start design: 25% above `run_count`. */
static size_t get_max_start_runs(size_t run_count)
{
    const size_t max_runs = run_count + run_count / 4;
    return MIN(max_runs, MAX_DESIGN_RUNS);
}

static Construction construct_similar_size(Pool *pool, const LinearModel *model, size_t run_count)
{
    return model ? construct_largest_in_range(pool, model, run_count / 2,
                                              get_max_start_runs(run_count))
                 : (Construction){};
}

/* Constructs a design for the `count` factors with the fewest levels and the terms among them. */
static Construction construct_for_subset(Pool *pool, const LinearModel *model, size_t run_count,
                                         size_t count)
{
    const size_t n = model->factor_count;
    uint8_t new_indices[MAX_FACTORS], levels[MAX_FACTORS];
    size_t kept_count = 0;
    for (size_t f = 0; f < n; f++) {
        size_t rank = 0;
        for (size_t other = 0; other < n; other++)
            rank += model->levels[other] < model->levels[f] + (other < f);
        levels[kept_count] = model->levels[f];
        new_indices[f] = rank < count ? (uint8_t)kept_count++ : ANY_LEVEL;
    }
    ModelTerm *terms = COPY(pool, ModelTerm, model->terms, model->term_count);
    for (ModelTerm *term = terms; term < terms + model->term_count; term++)
        for (size_t i = 0; i < term->order; i++)
            if ((term->factors[i] = new_indices[term->factors[i]]) == ANY_LEVEL)
                *term = (ModelTerm){};
    Construction start = construct_similar_size(
        pool, linear_model_new(pool, levels, count, terms, model->term_count, nullptr), run_count);
    uint8_t *runs = NEW(pool, uint8_t, start.runs.count * n);
    for (size_t r = 0; r < start.runs.count; r++)
        for (size_t f = 0; f < n; f++)
            runs[r * n + f] = new_indices[f] == ANY_LEVEL
                                  ? ANY_LEVEL
                                  : start.runs.levels[r * count + new_indices[f]];
    start.runs.levels = runs;
    return start;
}

/* Bisects for the largest factor count, above half, that has an orthogonal design. */
static Construction construct_with_fewer_factors(Pool *pool, const LinearModel *model,
                                                 size_t run_count)
{
    Construction best = {};
    for (size_t low = model->factor_count / 2, high = model->factor_count; low + 1 < high;) {
        const size_t count = (low + high + 1) / 2;
        const Construction start = construct_for_subset(pool, model, run_count, count);
        best = start.origin ? start : best;
        *(start.origin ? &low : &high) = count;
    }
    return best;
}

/* Gives all factors the same prime-power level count; surplus levels become ANY_LEVEL. */
static Construction construct_with_more_levels(Pool *pool, const LinearModel *model,
                                               size_t run_count)
{
    const size_t n = model->factor_count;
    size_t q = 2;
    for (size_t f = 0; f < n; f++)
        while (q < model->levels[f] || !find_prime_base(q))
            q++;
    uint8_t levels[MAX_FACTORS];
    memset(levels, (int)q, n);
    if (memcmp(levels, model->levels, n) == 0)
        return (Construction){};
    Construction start = construct_similar_size(
        pool, linear_model_new(pool, levels, n, model->terms, model->term_count, nullptr),
        run_count);
    uint8_t *runs = NEW(pool, uint8_t, start.runs.count * n);
    for (size_t i = 0; i < start.runs.count * n; i++) {
        const size_t level_count = model->levels[i % n], level = start.runs.levels[i];
        runs[i] =
            level < q / level_count * level_count ? (uint8_t)(level % level_count) : ANY_LEVEL;
    }
    start.runs.levels = runs;
    return start;
}

/* Constructs a design for the main effects only; minimum aberration also separates most
 * interactions. */
static Construction construct_with_fewer_terms(Pool *pool, const LinearModel *model,
                                               size_t run_count)
{
    size_t count = 0;
    while (count < model->term_count && model->terms[count].order < 2)
        count++;
    if (count == model->term_count)
        return (Construction){};
    const size_t n = model->factor_count, q = model->levels[0];
    size_t size = 1;
    while (size * q <= get_max_start_runs(run_count))
        size *= q;
    const LinearModel *main_effects =
        linear_model_new(pool, model->levels, n, model->terms, count, nullptr);
    return construct_orthogonal_design(pool, main_effects, size, 1);
}

Construction construct_start_design(Pool *pool, const LinearModel *model, size_t run_count,
                                    StartKind kind)
{
    switch (kind) {
    case START_FEWER_RUNS:
        return construct_largest_in_range(pool, model, run_count / 2, run_count - 1);
    case START_MORE_RUNS:
        return construct_with_more_runs(pool, model, run_count);
    case START_FEWER_FACTORS:
        return construct_with_fewer_factors(pool, model, run_count);
    case START_MORE_LEVELS:
        return construct_with_more_levels(pool, model, run_count);
    default:
        return construct_with_fewer_terms(pool, model, run_count);
    }
}
