#include "factorial/design/folding.h"

#include "factorial/design/aliasing.h"

#include <math.h>
#include <string.h>

constexpr size_t MAX_WORD_LENGTH = 5;
constexpr double MAX_WORK = 2e8;        /* in units of about a nanosecond */
constexpr double MAX_COMPARISONS = 4e6; /* of two levels, for one word length pattern */
constexpr size_t MAX_EXHAUSTIVE_FACTORS = 10;

/* The entries of a fold's score, in order of priority. Lower is better. */
enum {
    KEY_WORDS_1,
    KEY_WORDS_2,
    KEY_FULL_ALIASES,
    KEY_WORDS_3,
    KEY_RANK_DEFICIT,
    KEY_WORDS_4,
    KEY_WORDS_5,
    KEY_REPLICATES,
    KEY_FOLDED_COUNT,
    KEY_COUNT
};

typedef struct {
    const FactorialProblem *problem;
    Runs source;
    uint8_t *levels; /* the earlier runs, and then the images */
    bool rank_deficient;
    bool *best_fold;
    double best_score[KEY_COUNT];
    double work;
} FoldSearch;

void fold_run(const LinearModel *model, const bool *folded, const uint8_t *run, uint8_t *image)
{
    memmove(image, run, model->run_size);
    for (size_t f = 0; f < model->factor_count; f++)
        if (folded[f] && model_get_factor_kind(model, f) == FACTOR_CATEGORICAL) {
            image[f] = (uint8_t)(model->levels[f] - 1 - image[f]);
        } else if (folded[f]) {
            const FactorRange range = model->region->ranges[f];
            const double setting = run_get_setting(image, model->factor_count, f);
            run_set_setting(image, model->factor_count, f,
                            range_round_setting(range, range.low + range.high - setting));
        }
}

/* A_j is the mean over pairs of runs of the coefficient of t^j in the product over factors of
 * 1 + t (q [same level] - 1) (Xu and Wu, 2001). In a large design the first run of a pair comes
 * from a subsample, which is exact for a regular fraction. Returns the work. */
static double compute_word_lengths(const LinearModel *model, Runs runs, double *counts)
{
    const size_t n = model->factor_count;
    const double row_cost = (double)(runs.count * n);
    const size_t stride = 1 + (size_t)((double)runs.count * row_cost / MAX_COMPARISONS);
    double pair_count = 0;
    for (size_t r = 0; r < runs.count; r += stride)
        for (size_t s = 0; s < runs.count; s++, pair_count++) {
            double product[MAX_WORD_LENGTH + 1] = {1};
            for (size_t f = 0; f < n; f++) {
                const bool same = runs.levels[r * n + f] == runs.levels[s * n + f];
                const double kernel = same * model->levels[f] - 1;
#pragma GCC unroll 8
                for (size_t j = MAX_WORD_LENGTH; j > 0; j--)
                    product[j] += kernel * product[j - 1];
            }
            for (size_t j = 1; j <= MAX_WORD_LENGTH; j++)
                counts[j] += product[j];
        }
    for (size_t j = 1; j <= MAX_WORD_LENGTH; j++)
        counts[j] /= pair_count;
    return 4 * pair_count * (double)n;
}

static size_t compute_rank_deficit(FoldSearch *search, Runs runs)
{
    const LinearModel *model = search->problem->model;
    SCOPED_POOL(pool);
    const Matrix *information =
        compute_information_matrix(pool, model, (Observations){.runs = runs});
    const size_t rank = semidefinite_factorize(pool, information, GRAM_PIVOT_TOLERANCE).rank;
    const double p = (double)model->parameter_count;
    search->work += 1e4 + p * ((double)runs.count + p) * (10 + 0.1 * p);
    return model->parameter_count - rank;
}

/* True if `folded` is the best fold so far, which it then becomes. */
static bool try_fold(FoldSearch *search, const bool *folded)
{
    const FactorialProblem *problem = search->problem;
    const size_t n = problem->model->factor_count;
    Runs runs = {problem->observed.count, search->levels};
    for (size_t r = 0; r < search->source.count; r++) {
        uint8_t *image = search->levels + runs.count * n;
        fold_run(problem->model, folded, search->source.levels + r * n, image);
        runs.count += factorial_is_run_allowed(problem, image);
    }
    if (runs.count == problem->observed.count)
        return false;
    double words[MAX_WORD_LENGTH + 1] = {};
    search->work += compute_word_lengths(problem->model, runs, words) + 10 * (double)(n * n * n);
    double score[KEY_COUNT] = {[KEY_WORDS_1] = words[1],
                               [KEY_WORDS_2] = words[2],
                               [KEY_WORDS_3] = words[3],
                               [KEY_WORDS_4] = words[4],
                               [KEY_WORDS_5] = words[5]};
    for (size_t f = 0; f < n; f++)
        score[KEY_FULL_ALIASES] += find_full_alias(problem->model, runs, f, &(ModelTerm){});
    if (search->rank_deficient)
        score[KEY_RANK_DEFICIT] = (double)compute_rank_deficit(search, runs);
    score[KEY_REPLICATES] = -(double)count_distinct_runs(runs, n);
    for (size_t f = 0; memchr(folded, false, n) && f < n; f++)
        score[KEY_FOLDED_COUNT] += folded[f];
    size_t key = 0;
    while (key < KEY_COUNT && fabs(score[key] - search->best_score[key]) < 1e-9)
        key++;
    if (key == KEY_COUNT || score[key] > search->best_score[key])
        return false;
    memcpy(search->best_score, score, sizeof score);
    memcpy(search->best_fold, folded, n);
    return true;
}

/* Tries `base` with each one factor toggled, and then with each two. True if any was better. */
static bool try_neighbours(FoldSearch *search, const bool *base)
{
    const size_t n = search->problem->model->factor_count;
    bool improved = false;
    for (size_t gap = 0; gap < n && !improved; gap++)
        for (size_t f = 0; f + gap < n && search->work < MAX_WORK; f++) {
            bool folded[MAX_FACTORS];
            memcpy(folded, base, n);
            folded[f] = !base[f];
            folded[f + gap] = !base[f + gap];
            improved |= memchr(folded, true, n) && try_fold(search, folded);
        }
    return improved;
}

static void choose_categorical_fold(const FactorialProblem *problem, Runs source, bool *folded)
{
    const size_t n = problem->model->factor_count;
    SCOPED_POOL(pool);
    FoldSearch search = {problem, source,
                         NEW(pool, uint8_t, (problem->observed.count + source.count) * n),
                         .best_fold = folded, .best_score = {INFINITY}};
    memcpy(search.levels, problem->observed.levels, problem->observed.count * n);
    search.rank_deficient = compute_rank_deficit(&search, problem->observed);
    bool candidate[MAX_FACTORS];
    memset(folded, true, n);
    try_fold(&search, memset(candidate, true, n));
    try_neighbours(&search, memset(candidate, false, n));
    while (try_neighbours(&search, memcpy(candidate, folded, n)))
        continue;
    for (size_t subset = 1; n <= MAX_EXHAUSTIVE_FACTORS && !(subset >> n) && search.work < MAX_WORK;
         subset++) {
        for (size_t f = 0; f < n; f++)
            candidate[f] = subset >> f & 1;
        try_fold(&search, candidate);
    }
}

/* The runs that have no continuous factor near its centre, with each at its low or high level. */
static Runs select_corner_runs(Pool *pool, const LinearModel *model, Runs runs)
{
    const size_t width = model->factor_count;
    uint8_t *levels = NEW(pool, uint8_t, runs.count * width);
    size_t count = 0;
    for (size_t r = 0; r < runs.count; r++) {
        double point[MAX_FACTORS];
        model_decode_run(model, model_get_run(model, runs, r), point);
        bool is_corner = true;
        for (size_t f = 0; f < width; f++) {
            const bool is_categorical = model_get_factor_kind(model, f) == FACTOR_CATEGORICAL;
            levels[count * width + f] = (uint8_t)(is_categorical ? point[f] : point[f] > 0);
            is_corner &= is_categorical || fabs(point[f]) > 0.5;
        }
        count += is_corner;
    }
    return (Runs){count, levels};
}

void choose_folded_factors(const FactorialProblem *problem, Runs source, bool *folded)
{
    const LinearModel *model = problem->model;
    SCOPED_POOL(pool);
    FactorialProblem corners = *problem;
    if (model->region) {
        ModelTerm *terms = NEW(pool, ModelTerm, model->term_count);
        for (size_t t = 0; t < model->term_count; t++)
            terms[t] = term_count_repeats(&model->terms[t]) ? (ModelTerm){} : model->terms[t];
        corners.model = linear_model_new(pool, model->levels, model->factor_count, terms,
                                         model->term_count, nullptr);
        corners.observed = select_corner_runs(pool, model, problem->observed);
        source = select_corner_runs(pool, model, source);
    }
    memset(folded, true, model->factor_count);
    if (source.count)
        choose_categorical_fold(&corners, source, folded);
}
