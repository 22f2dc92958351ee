/* Orthogonal designs in blocks. */
#include "factorial/design/orthogonal.h"

#include "factorial/regular/blocking.h"

#include <string.h>

constexpr size_t MAX_LISTED_WORDS = 4096;

/* Models blocks as fully crossed extra factors: of q levels each if `block_count` is a power of
 * some factor's q, else one factor with `block_count` levels. */
static const LinearModel *add_block_factors(Pool *pool, const LinearModel *model,
                                            size_t block_count, Error *error)
{
    size_t q = block_count, added = 1;
    for (size_t f = 0; f < model->factor_count; f++)
        for (size_t m = 1, power = model->levels[f]; power <= block_count;
             m++, power *= model->levels[f])
            if (power == block_count) {
                q = model->levels[f];
                added = m;
            }
    if (q > MAX_LEVELS || block_count > 256 || model->factor_count + added > MAX_FACTORS) {
        error_set(error, "there is no orthogonal design in %zu blocks; try `design blocks=%zu`",
                  block_count, block_count);
        return nullptr;
    }
    uint8_t levels[MAX_FACTORS];
    memset(levels, (int)q, sizeof levels);
    memcpy(levels, model->levels, model->factor_count);
    ModelTerm *terms = NEW(pool, ModelTerm, model->term_count + ((size_t)1 << added));
    memcpy(terms, model->terms, model->term_count * sizeof *terms);
    size_t count = model->term_count;
    for (size_t subset = 1; subset >> added == 0; subset++, count++)
        for (size_t i = 0; i < added; i++)
            if (subset >> i & 1)
                term_add_factor(&terms[count], model->factor_count + i);
    return linear_model_new(pool, levels, model->factor_count + added, terms, count, error);
}

/* Sorts the runs by block, and removes the block factors from `design`. */
static void remove_block_factors(Pool *pool, const LinearModel *model, const LinearModel *extended,
                                 size_t block_count, OrthogonalDesign *design)
{
    const size_t factor_count = model->factor_count, count = design->runs.count;
    uint8_t *levels = NEW(pool, uint8_t, count * factor_count), *end = levels;
    for (size_t block = 0; block < block_count; block++)
        for (size_t r = 0; r < count; r++) {
            const uint8_t *run = design->runs.levels + r * extended->factor_count;
            size_t run_block = 0;
            for (size_t f = factor_count; f < extended->factor_count; f++)
                run_block = run_block * extended->levels[f] + run[f];
            if (run_block == block)
                end = mempcpy(end, run, factor_count);
        }
    design->runs.levels = levels;
    const Generator *h = design->generator;
    if (!h)
        return;
    const uint8_t zeros[MAX_FACTORS] = {};
    uint8_t *cells = NEW(pool, uint8_t, h->row_count * factor_count);
    size_t rows = 0;
    for (size_t i = 0; i < h->row_count; i++)
        if (memcmp(h->cells + i * extended->factor_count, zeros, factor_count) != 0)
            memcpy(cells + rows++ * factor_count, h->cells + i * extended->factor_count,
                   factor_count);
    design->generator = generator_new(pool, model, cells, rows, nullptr);
}

/* The defining words that contain a block factor, with the block factors removed. */
static Frequencies get_block_words(Pool *pool, const Generator *extended, size_t factor_count)
{
    const Frequencies all = generator_list_words(pool, extended, MAX_LISTED_WORDS);
    const uint8_t zeros[MAX_FACTORS] = {};
    uint8_t *entries = NEW(pool, uint8_t, all.count * factor_count);
    size_t count = 0;
    for (size_t length = 1; length <= factor_count; length++)
        for (size_t i = 0; i < all.count; i++) {
            const uint8_t *word = all.entries + i * extended->factor_count;
            size_t word_length = 0;
            for (size_t f = 0; f < factor_count; f++)
                word_length += word[f] != 0;
            if (word_length == length &&
                memcmp(word + factor_count, zeros, extended->factor_count - factor_count) != 0)
                memcpy(entries + count++ * factor_count, word, factor_count);
        }
    return (Frequencies){count, entries};
}

static bool apply_best_blocking(Pool *pool, const LinearModel *model, const LinearModel *extended,
                                OrthogonalDesign *design)
{
    const Generator *blocked =
        design->generator ? blocking_choose_generators(pool, model, extended, design->generator)
                          : nullptr;
    if (blocked) {
        design->generator = blocked;
        design->runs = generator_build_runs(pool, blocked);
    }
    return blocked;
}

/* First tries to block the best unblocked design. Otherwise searches with block factors, which
 * fixes the run count, then retries the best unblocked design of that size. */
static bool find_blocked_design(Pool *pool, const LinearModel *model, const LinearModel *extended,
                                OrthogonalRequest request, Monitor *monitor,
                                OrthogonalDesign *design, Error *error)
{
    if (orthogonal_find_design(pool, model, request, monitor, design, error) &&
        apply_best_blocking(pool, model, extended, design))
        return true;
    if (!orthogonal_find_design(pool, extended, request, monitor, design, error))
        return false;
    design->has_min_aberration = false;
    OrthogonalDesign unblocked;
    const OrthogonalRequest sized = {design->runs.count, request.min_resolution};
    if (!request.run_count &&
        orthogonal_find_design(pool, model, sized, monitor, &unblocked, error) &&
        apply_best_blocking(pool, model, extended, &unblocked)) {
        unblocked.is_smallest = design->is_smallest;
        *design = unblocked;
    } else {
        apply_best_blocking(pool, model, extended, design);
    }
    return true;
}

bool orthogonal_find_blocked_design(Pool *pool, const LinearModel *model, OrthogonalRequest request,
                                    size_t block_count, Monitor *monitor, OrthogonalDesign *design,
                                    Error *error)
{
    if (block_count < 2)
        return orthogonal_find_design(pool, model, request, monitor, design, error);
    const LinearModel *extended = add_block_factors(pool, model, block_count, error);
    if (!extended || !find_blocked_design(pool, model, extended, request, monitor, design, error))
        return false;
    if (design->generator)
        design->block_words = get_block_words(pool, design->generator, model->factor_count);
    remove_block_factors(pool, model, extended, block_count, design);
    return true;
}
