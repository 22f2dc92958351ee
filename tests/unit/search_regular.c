/* Tests orthogonal designs against enumeration and published catalogues. */
#include "unit/search_oracle.h"

#include "base/random.h"
#include "base/text.h"
#include "factorial/design/orthogonal.h"
#include "factorial/model/field.h"
#include "factorial/regular/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static OrthogonalDesign find_orthogonal_or_fail(const LinearModel *linear_model, size_t runs,
                                                size_t resolution)
{
    OrthogonalDesign design;
    SUCCEEDS(orthogonal_find_design(pool, linear_model, (OrthogonalRequest){runs, resolution},
                                    nullptr, &design, &error));
    ck_assert(oracle_is_orthogonal(linear_model, design.runs));
    return design;
}

/* Counts the defining words by length, enumerating all `frequencies`. All factors must have the
 * same level count. */
static void count_words(Runs frequencies, const Generator *generator, double *counts)
{
    const size_t n = generator->factor_count, q = generator->levels[0];
    const FiniteField *field = field_get(q);
    memset(counts, 0, (n + 1) * sizeof *counts);
    for (const uint8_t *a = frequencies.levels + n; a < frequencies.levels + frequencies.count * n;
         a += n) {
        size_t length = 0;
        uint8_t image = 0;
        for (size_t row = 0; row < generator->row_count && !image; row++)
            for (size_t f = 0; f < n; f++)
                image = field->sum[image][field->product[generator->cells[row * n + f]][a[f]]];
        for (size_t f = 0; f < n; f++)
            length += a[f] != 0;
        counts[length] += !image;
    }
    for (size_t length = 0; length <= n; length++)
        counts[length] /= (double)(q - 1);
}

static const Generator *draw_random_generator(const gsl_rng *rng, const LinearModel *linear_model,
                                              size_t row_count)
{
    uint8_t *cells = NEW(pool, uint8_t, row_count * linear_model->factor_count);
    for (size_t i = 0; i < row_count * linear_model->factor_count; i++)
        cells[i] = (uint8_t)random_draw_index(rng, linear_model->levels[0]);
    return generator_new(pool, linear_model, cells, row_count, &error);
}

TEST(search_regular, words_and_confounding_agree_with_enumeration)
{
    static const char *const models[] = {"222222", "33333", "4444", "5555", "777", "888", "999"};
    const gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    size_t orthogonal_count = 0, confounded_count = 0;
    for (size_t trial = 0; trial < 140; trial++) {
        const LinearModel *linear_model =
            build_test_model(models[trial % COUNT_OF(models)], 1, trial % 2 ? "AB" : "");
        const size_t n = linear_model->factor_count;
        const Generator *generator =
            draw_random_generator(rng, linear_model, n - 1 - random_draw_index(rng, 2));
        if (!generator)
            continue;
        double expected[MAX_FACTORS];
        count_words(enumerate_all_cells(pool, linear_model), generator, expected);
        const WordLengthPattern words = generator_count_words(pool, generator);
        for (size_t length = 1; length <= n; length++)
            ck_assert_double_eq(words.counts[length], expected[length]);
        ck_assert_double_eq((double)generator_list_words(pool, generator, 1000).count, words.total);

        const ConfoundedPair *pairs;
        const bool is_unconfounded =
            !generator_find_confounded(pool, generator, linear_model, &pairs);
        ck_assert(is_unconfounded ==
                  oracle_is_orthogonal(linear_model, generator_build_runs(pool, generator)));
        orthogonal_count += is_unconfounded;
        confounded_count += !is_unconfounded;
    }
    ck_assert(orthogonal_count > 20 && confounded_count > 20);
}

static bool has_less_aberration(const double *a, const double *b, size_t n)
{
    size_t length = 1;
    while (length < n && a[length] == b[length])
        length++;
    return a[length] < b[length];
}

/* Enumerates all full-rank generator matrices H with `row_count` rows and stores the
 * minimum-aberration pattern in `best`. Returns false if none is orthogonal. */
static bool find_best_word_pattern(const LinearModel *linear_model, size_t row_count, double *best)
{
    const size_t n = linear_model->factor_count, q = linear_model->levels[0];
    const Runs frequencies = enumerate_all_cells(pool, linear_model);
    const double word_count = (pow((double)q, (double)(n - row_count)) - 1) / (double)(q - 1);
    uint8_t *cells = NEW(pool, uint8_t, row_count * n);
    bool is_found = false;
    /* H is in reduced echelon form: pivot columns are unit vectors, and the other columns are
     * unconstrained. */
    for (unsigned pivots = 0; pivots < 1U << n; pivots++) {
        const size_t count = (size_t)pow((double)q, (double)(row_count * (n - row_count)));
        for (size_t code = 0; (size_t)__builtin_popcount(pivots) == row_count && code < count;
             code++) {
            for (size_t f = 0, remaining_code = code, unit = 0; f < n; unit += pivots >> f++ & 1)
                for (size_t row = 0; row < row_count; row++) {
                    cells[row * n + f] =
                        (uint8_t)(pivots >> f & 1 ? row == unit : remaining_code % q);
                    remaining_code /= pivots >> f & 1 ? 1 : q;
                }
            const Generator generator = {row_count, n, linear_model->levels, linear_model->levels,
                                         cells};
            double counts[MAX_FACTORS];
            count_words(frequencies, &generator, counts);
            if (cblas_dasum((int)n + 1, counts, 1) != word_count ||
                (is_found && !has_less_aberration(counts, best, n)))
                continue;
            Pool *scratch = pool_new();
            if (oracle_is_orthogonal(linear_model, generator_build_runs(scratch, &generator))) {
                memcpy(best, counts, sizeof counts);
                is_found = true;
            }
            pool_free(scratch);
        }
    }
    return is_found;
}

static void check_against_enumeration(const LinearModel *linear_model)
{
    const OrthogonalDesign design = find_orthogonal_or_fail(linear_model, 0, 0);
    ck_assert(design.kind == ORTHOGONAL_REGULAR && design.is_smallest && design.has_min_aberration);
    const size_t row_count = design.generator->row_count;
    double best[MAX_FACTORS], actual[MAX_FACTORS];
    ck_assert(row_count == 1 || !find_best_word_pattern(linear_model, row_count - 1, best));
    ck_assert(find_best_word_pattern(linear_model, row_count, best));
    count_words(enumerate_all_cells(pool, linear_model), design.generator, actual);
    ck_assert_mem_eq(actual, best, (linear_model->factor_count + 1) * sizeof *actual);
}

TEST(search_regular, any_term_set_gets_minimum_rank_and_aberration)
{
    static const char *const models[] = {"22222", "222222", "3333", "222222", "4444"};
    const gsl_rng *rng = random_new_stream(pool, 2, 0, 0);
    for (size_t trial = 0; trial < 30; trial++) {
        const char *levels = models[trial % COUNT_OF(models)];
        StringBuffer extra_terms = {.pool = pool};
        for (size_t i = 1 + random_draw_index(rng, 4); i > 0; i--) {
            for (size_t f = 0; levels[f]; f++)
                if (random_draw_index(rng, 3) == 0)
                    buffer_append_format(&extra_terms, "%c", (char)('A' + f));
            buffer_append_format(&extra_terms, " ");
        }
        check_against_enumeration(
            build_test_model(levels, trial % 4 > 0, buffer_get_string(&extra_terms)));
    }
}

TEST(search_regular, larger_fields_reach_the_projective_factor_bound)
{
    static const size_t sizes[] = {4, 5, 7, 8, 9};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const size_t q = sizes[i], arc = q + 2 - q % 2;
        ck_assert_uint_eq(
            find_orthogonal_or_fail(build_uniform_model(q, q + 1, 1), 0, 0).runs.count, q * q);
        ck_assert_uint_eq(
            find_orthogonal_or_fail(build_uniform_model(q, q + 2, 1), 0, 0).runs.count, q * q * q);
        ck_assert_uint_eq(find_orthogonal_or_fail(build_uniform_model(q, arc, 1), 0, 4).runs.count,
                          q * q * q);
    }
}

TEST(search_regular, word_lengths_match_the_catalogues)
{
    for (char ***row = read_reference_rows("min-aberration.csv"); *row; row++) {
        const size_t q = strtoul((*row)[0], nullptr, 10), runs = strtoul((*row)[1], nullptr, 10);
        const size_t n = strtoul((*row)[2], nullptr, 10);
        if (runs > 32)
            continue;
        const WordLengthPattern words = generator_count_words(
            pool, find_orthogonal_or_fail(build_uniform_model(q, n, 1), runs, 0).generator);
        char *published = (*row)[3];
        for (size_t length = 3; *published && length <= n; length++)
            ck_assert_msg(words.counts[length] == strtod(published, &published),
                          "%zu factors in %zu runs, length %zu", n, runs, length);
    }
}

TEST(search_regular, run_sizes_match_the_catalogues)
{
    for (char ***row = read_reference_rows("min-runs.csv"); *row; row++) {
        const size_t q = strtoul((*row)[0], nullptr, 10), n = strtoul((*row)[1], nullptr, 10);
        for (size_t resolution = 3; resolution <= 5 && n <= (q == 2 ? 11 : 7); resolution++)
            ck_assert_uint_eq(
                find_orthogonal_or_fail(build_uniform_model(q, n, 1), 0, resolution).runs.count,
                strtoul((*row)[resolution - 1], nullptr, 10));
    }
}

TEST(search_regular, mixed_levels_get_a_product_or_a_smaller_array)
{
    const OrthogonalDesign product =
        find_orthogonal_or_fail(build_test_model("22233", 2, ""), 0, 0);
    ck_assert(product.kind == ORTHOGONAL_PRODUCT && product.runs.count == 72);
    const OrthogonalDesign array =
        find_orthogonal_or_fail(build_test_model("23333333", 1, ""), 0, 0);
    ck_assert(array.kind == ORTHOGONAL_ARRAY && array.runs.count == 18 && array.is_smallest);
    ck_assert_uint_eq(find_orthogonal_or_fail(build_test_model("32222", 1, ""), 0, 0).runs.count,
                      12);
    ck_assert_uint_eq(find_orthogonal_or_fail(build_test_model("666", 1, ""), 0, 0).runs.count, 36);
}

TEST(search_regular, a_given_size_gets_an_array_where_it_has_no_generator)
{
    ck_assert(find_orthogonal_or_fail(build_uniform_model(2, 11, 1), 12, 0).kind ==
              ORTHOGONAL_ARRAY);
    ck_assert(find_orthogonal_or_fail(build_uniform_model(2, 12, 2), 128, 0).kind ==
              ORTHOGONAL_ARRAY);

    /* At resolution IV, any three factors form a replicated full factorial. */
    const Runs folded = find_orthogonal_or_fail(build_uniform_model(2, 12, 1), 24, 4).runs;
    const Matrix *main_effect_matrix =
        oracle_build_model_matrix(pool, build_uniform_model(2, 12, 1), folded, 1);
    const Matrix *products = matrix_new_product(
        pool, "TN", main_effect_matrix,
        oracle_build_model_matrix(pool, build_uniform_model(2, 12, 2), folded, 1));
    ck_assert_double_eq(matrix_compute_inner_product(products, products), 13 * 24 * 24);
}

TEST(search_regular, truncated_search_reports_no_optimality)
{
    const OrthogonalDesign design = find_orthogonal_or_fail(build_uniform_model(2, 25, 1), 0, 5);
    ck_assert(design.runs.count == 1024 && !design.is_smallest && !design.has_min_aberration);
}

TEST(search_regular, impossible_sizes_are_refused_with_the_cause)
{
    OrthogonalDesign design;
    const LinearModel *linear_model = build_uniform_model(2, 6, 2);
    ck_assert(!orthogonal_find_design(pool, linear_model, (OrthogonalRequest){16, 0}, nullptr,
                                      &design, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "22 parameters"));
    ck_assert(!orthogonal_find_design(pool, linear_model, (OrthogonalRequest){40, 0}, nullptr,
                                      &design, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "a multiple of 16"));
    Monitor monitor = {.cancel = true};
    ck_assert(!orthogonal_find_design(pool, linear_model, (OrthogonalRequest){}, &monitor, &design,
                                      &error));
}
