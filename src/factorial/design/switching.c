#include "factorial/design/aliasing.h"

#include "base/random.h"

#include <string.h>

constexpr size_t WINDOW_SIZE = 64; /* rows that a subset's mask can refer to */
constexpr size_t MAX_SUBSETS = 2100;
constexpr unsigned TABLE_BITS = 13;

/* Swaps levels from[f] and to[f] of each factor f, and then two factors. */
typedef struct {
    uint8_t from[MAX_FACTORS], to[MAX_FACTORS];
    size_t first_factor, second_factor;
} Relabelling;

typedef struct {
    uint64_t sum, mask;
} Subset;

struct SwitchFinder {
    const ScaledProblem *scaled;
    gsl_rng *rng;
    uint64_t *u, *v;
    double *z;
    uint8_t *relabelled;   /* the design after the relabelling */
    size_t *rows;          /* those that it changes */
    uint64_t *differences; /* for each of `rows` */
    uint64_t *prefix_sums;
    Subset subsets[MAX_SUBSETS];
    /* From a sum to an index. It is lossy and never cleared, so every lookup is verified. */
    uint16_t table[1U << TABLE_BITS];
    double work;
};

static uint64_t *draw_words(Pool *pool, gsl_rng *rng, size_t count)
{
    uint64_t *words = NEW(pool, uint64_t, count);
    for (size_t i = 0; i < 2 * count; i++)
        words[i / 2] = words[i / 2] << 32 | gsl_rng_get(rng);
    return words;
}

SwitchFinder *switch_finder_create(Pool *pool, const ScaledProblem *scaled, gsl_rng *rng)
{
    SwitchFinder *finder = NEW(pool, SwitchFinder, 1);
    finder->scaled = scaled;
    finder->rng = rng;
    finder->u = draw_words(pool, rng, scaled->dimension);
    finder->v = draw_words(pool, rng, scaled->dimension);
    finder->z = NEW(pool, double, scaled->dimension);
    finder->relabelled = NEW(pool, uint8_t, scaled->run_count * scaled->model->factor_count);
    finder->rows = NEW(pool, size_t, scaled->run_count);
    finder->differences = NEW(pool, uint64_t, scaled->run_count);
    finder->prefix_sums = NEW(pool, uint64_t, scaled->run_count + 1);
    return finder;
}

static uint64_t compute_checksum(SwitchFinder *finder, const uint8_t *run, size_t row)
{
    const ScaledProblem *scaled = finder->scaled;
    scaled_compute_vector(scaled, run, scaled_get_block(scaled, row), finder->z);
    uint64_t left = 0, right = 0;
    for (size_t j = 0; j < scaled->dimension; j++) {
        left += (uint64_t)(int64_t)finder->z[j] * finder->u[j];
        right += (uint64_t)(int64_t)finder->z[j] * finder->v[j];
    }
    finder->work += 20 + 5 * (double)scaled->dimension;
    return left * right;
}

/* Two levels of one factor, two factors, or the factors in which one run differs from two others.
 * The last includes the switching of closed quadruples in a Hadamard matrix (Orrick, 2008). */
static Relabelling draw_relabelling(const SwitchFinder *finder, const uint8_t *runs)
{
    const LinearModel *model = finder->scaled->model;
    const size_t n = model->factor_count, kind = random_draw_index(finder->rng, 4);
    const size_t f = random_draw_index(finder->rng, n), g = random_draw_index(finder->rng, n);
    Relabelling relabelling = {};
    if (kind == 0) {
        const uint8_t *drawn[3];
        for (size_t i = 0; i < COUNT_OF(drawn); i++)
            drawn[i] = runs + n * random_draw_index(finder->rng, finder->scaled->run_count);
        for (size_t i = 0; i < n; i++) {
            relabelling.from[i] = drawn[1][i];
            relabelling.to[i] = drawn[1][i] == drawn[2][i] ? drawn[0][i] : drawn[1][i];
        }
    } else if (kind == 1 && f != g && model->levels[f] == model->levels[g]) {
        relabelling.first_factor = f;
        relabelling.second_factor = g;
    } else {
        const size_t q = model->levels[f], from = random_draw_index(finder->rng, q);
        relabelling.from[f] = (uint8_t)from;
        relabelling.to[f] = (uint8_t)((from + 1 + random_draw_index(finder->rng, q - 1)) % q);
    }
    return relabelling;
}

/* Returns the number of runs that change. */
static size_t relabel_runs(SwitchFinder *finder, const Relabelling *relabelling,
                           const uint8_t *runs)
{
    const size_t n = finder->scaled->model->factor_count;
    const uint8_t *from = relabelling->from, *to = relabelling->to;
    size_t count = 0;
    for (size_t r = 0; r < finder->scaled->run_count; r++) {
        const uint8_t *run = runs + r * n;
        uint8_t *image = finder->relabelled + r * n;
        for (size_t f = 0; f < n; f++)
            image[f] = run[f] == from[f] ? to[f] : run[f] == to[f] ? from[f] : run[f];
        const uint8_t first = image[relabelling->first_factor];
        image[relabelling->first_factor] = image[relabelling->second_factor];
        image[relabelling->second_factor] = first;
        if (memcmp(run, image, n) == 0)
            continue;
        finder->rows[count] = r;
        finder->differences[count++] =
            compute_checksum(finder, image, r) - compute_checksum(finder, run, r);
    }
    finder->work += 200 + (double)(finder->scaled->run_count * (10 + 2 * n));
    return count;
}

static uint16_t *get_table_entry(SwitchFinder *finder, uint64_t sum)
{
    return &finder->table[sum >> (64 - TABLE_BITS)];
}

/* Consecutive rows, such as one array of a stack, or a block. Moves them to the start of `rows`. */
static size_t select_range(SwitchFinder *finder, size_t count)
{
    uint64_t *sums = finder->prefix_sums;
    size_t first = 0, length = 0;
    *get_table_entry(finder, 0) = 0;
    for (size_t end = 1, found = 0; end <= count; end++) {
        sums[end] = sums[end - 1] + finder->differences[end - 1];
        uint16_t *start = get_table_entry(finder, sums[end]);
        if (*start < end && sums[*start] == sums[end] && !random_draw_index(finder->rng, ++found)) {
            first = *start;
            length = end - first;
        }
        *start = (uint16_t)end;
    }
    memmove(finder->rows, finder->rows + first, length * sizeof *finder->rows);
    return length;
}

/* Moves random rows to the start of `rows`, and returns their number. Of two runs that the
 * relabelling maps to each other only one is taken, as switching both changes nothing. */
static size_t draw_window(SwitchFinder *finder, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count && size < WINDOW_SIZE; i++) {
        const size_t drawn = i + random_draw_index(finder->rng, count - i),
                     row = finder->rows[drawn];
        const uint64_t difference = finder->differences[drawn];
        finder->rows[drawn] = finder->rows[i];
        finder->differences[drawn] = finder->differences[i];
        size_t other = 0;
        while (other < size && finder->differences[other] + difference != 0)
            other++;
        finder->work += 10 + (double)other;
        if (other == size) {
            finder->rows[size] = row;
            finder->differences[size++] = difference;
        }
    }
    return size;
}

/* Meet in the middle: two disjoint subsets of at most `max_size` rows with opposite sums. */
static uint64_t find_zero_sum_mask(SwitchFinder *finder, size_t window_size, unsigned max_size)
{
    Subset *subsets = finder->subsets;
    size_t count = 1, parent_count = 1;
    uint16_t parents[MAX_SUBSETS] = {}; /* the subsets with fewer than max_size rows */
    for (size_t i = 0; i < window_size && count + parent_count <= MAX_SUBSETS; i++) {
        finder->work += 8 * (double)parent_count;
        for (size_t k = 0, end = parent_count; k < end; k++) {
            const Subset subset = {subsets[parents[k]].sum + finder->differences[i],
                                   subsets[parents[k]].mask | UINT64_C(1) << i};
            const size_t other = *get_table_entry(finder, -subset.sum);
            if (other < count && subsets[other].sum == -subset.sum &&
                !(subsets[other].mask & subset.mask))
                return subsets[other].mask | subset.mask;
            if ((unsigned)__builtin_popcountll(subset.mask) < max_size)
                parents[parent_count++] = (uint16_t)count;
            *get_table_entry(finder, subset.sum) = (uint16_t)count;
            subsets[count++] = subset;
        }
    }
    return 0;
}

/* Up to eight rows from anywhere. Moves them to the start of `rows`. */
static size_t select_subset(SwitchFinder *finder, size_t count)
{
    const size_t window_size = draw_window(finder, count);
    const unsigned max_size =
        window_size > 24 ? 2 : 2 + (unsigned)random_draw_index(finder->rng, 3);
    const uint64_t mask = find_zero_sum_mask(finder, window_size, max_size);
    size_t size = 0;
    for (size_t i = 0; i < window_size; i++)
        if (mask >> i & 1)
            finder->rows[size++] = finder->rows[i];
    return size;
}

Switch switch_finder_draw(SwitchFinder *finder, const uint8_t *runs)
{
    finder->work = 0;
    const Relabelling relabelling = draw_relabelling(finder, runs);
    const size_t changed_count = relabel_runs(finder, &relabelling, runs);
    size_t count = random_draw_index(finder->rng, 2) ? select_range(finder, changed_count) : 0;
    /* Without earlier runs, relabelling the whole design leaves its aliasing as it is. */
    if (!count || (count == changed_count && !finder->scaled->problem->observed.count))
        count = select_subset(finder, changed_count);
    return (Switch){count, finder->rows, finder->relabelled, finder->work};
}
