/* Tests finite fields, transforms, difference schemes and criteria against their definitions. */
#include "unit/search_oracle.h"

#include "base/random.h"
#include "factorial/design/constructions.h"
#include "factorial/design/difference_schemes.h"
#include "factorial/design/tiled_transform.h"
#include "factorial/model/fast_transform.h"
#include "factorial/model/field.h"

#include <math.h>

TEST(search_algebra, prime_powers_obey_the_field_axioms)
{
    static const size_t sizes[] = {2, 3, 4, 5, 7, 8, 9, 11, 13, 16};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const size_t q = sizes[i];
        const FiniteField *field = field_get(q);
        const uint8_t (*sum)[MAX_LEVELS] = field->sum, (*product)[MAX_LEVELS] = field->product;
        bool satisfies_axioms = field->prime;
        for (size_t triple_index = 0; triple_index < q * q * q; triple_index++) {
            const size_t a = triple_index % q, b = triple_index / q % q, c = triple_index / q / q;
            satisfies_axioms &=
                sum[a][0] == a && product[a][1] == a && sum[a][field->negative[a]] == 0 &&
                (!a || product[a][field->inverse[a]] == 1) && sum[a][b] == sum[b][a] &&
                product[a][b] == product[b][a] && sum[sum[a][b]][c] == sum[a][sum[b][c]] &&
                product[product[a][b]][c] == product[a][product[b][c]] &&
                product[a][sum[b][c]] == sum[product[a][b]][product[a][c]];
        }
        ck_assert_msg(satisfies_axioms, "GF(%zu)", q);
    }
}

TEST(search_algebra, characters_are_orthonormal)
{
    for (uint8_t q = 2; q <= (uint8_t)MAX_LEVELS; q++)
        for (uint8_t a = 0; a < q; a++)
            for (uint8_t b = 0; b <= a; b++) {
                double complex sum = 0;
                for (uint8_t x = 0; x < q; x++)
                    sum += field_evaluate_character(field_get(q), a, x) *
                           conj(field_evaluate_character(field_get(q), b, x));
                ck_assert_double_lt(cabs(sum / q - (a == b)), 1e-12);
            }
}

TEST(search_algebra, fourier_transform_is_the_mean_times_each_character)
{
    const LinearModel *linear_model = build_test_model("3426", 1, "");
    const Runs cells = enumerate_all_cells(pool, linear_model);
    const gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    double complex *responses = NEW(pool, double complex, cells.count);
    for (size_t x = 0; x < cells.count; x++)
        responses[x] = gsl_rng_uniform(rng);
    double complex *coefficients = COPY(pool, double complex, responses, cells.count);
    transform_apply_fourier(linear_model->levels, 4, coefficients);
    for (size_t a = 0; a < cells.count; a++) {
        double complex sum = 0;
        for (size_t x = 0; x < cells.count; x++) {
            double complex character = 1;
            for (size_t f = 0; f < 4; f++)
                character *=
                    field_evaluate_character(field_get(linear_model->levels[f]),
                                             cells.levels[4 * a + f], cells.levels[4 * x + f]);
            sum += responses[x] * conj(character);
        }
        ck_assert_double_lt(cabs(sum / (double)cells.count - coefficients[a]), 1e-12);
    }
}

TEST(search_algebra, fast_predictions_equal_the_model_matrix_times_the_effects)
{
    const gsl_rng *rng = random_new_stream(pool, 2, 0, 0);
    for (size_t trial = 0; trial < 40; trial++) {
        const LinearModel *linear_model = draw_random_model(rng, 8 + 10 * trial);
        const FactorialProblem problem = build_flat_prior_problem(linear_model, 1, CRITERION_D);
        const Runs cells = enumerate_all_cells(pool, linear_model);
        Matrix *u = matrix_new(pool, linear_model->parameter_count, 1);
        for (size_t j = 0; j < u->size1; j++)
            u->data[j] = gsl_rng_uniform(rng) - 0.5;
        const Matrix *expected = matrix_new_product(
            pool, "NN", oracle_build_model_matrix(pool, linear_model, cells, 1), u);

        double *exact = NEW(pool, double, cells.count), error_sum = 0, float_error_sum = 0;
        transform_predict_cells(linear_model, u->data, exact);
        const TiledTransform tiled_transform =
            tiled_transform_new(pool, scaled_problem_new(pool, &problem));
        float *float_predictions = allocate_aligned_floats(pool, tiled_transform.size);
        tiled_transform_evaluate(&tiled_transform, u->data, float_predictions);
        for (size_t x = 0; x < cells.count; x++) {
            error_sum += fabs(exact[x] - expected->data[x]);
            float_error_sum += fabs(float_predictions[tiled_cell_to_offset(&tiled_transform, x)] -
                                    expected->data[x]);
        }
        ck_assert_double_lt(error_sum, 1e-10);
        ck_assert_double_lt(float_error_sum, 1e-3);
    }
}

TEST(search_algebra, criteria_agree_with_the_inverse_of_the_whole_precision)
{
    const gsl_rng *rng = random_new_stream(pool, 3, 0, 0);
    size_t nonsingular_count = 0;
    for (size_t trial = 0; trial < 200; trial++) {
        const LinearModel *linear_model = draw_random_model(rng, 50);
        const size_t count = linear_model->parameter_count + 6, n = linear_model->factor_count;
        const FactorialProblem problem = draw_random_problem(rng, linear_model, count);
        uint8_t *levels = NEW(pool, uint8_t, count * n);
        for (size_t i = 0; i < count * n; i++)
            levels[i] = (uint8_t)random_draw_index(rng, linear_model->levels[i % n]);
        const Runs runs = {count, levels};
        const double expected = oracle_compute_criterion(&problem, runs);
        const double actual =
            factorial_select_score(factorial_compute_scores(&problem, runs), problem.criterion);
        if (isnan(expected))
            ck_assert_double_nan(actual);
        else
            ck_assert_double_eq_tol(actual, expected, 1e-9 * (1 + fabs(expected)));
        nonsingular_count += !isnan(expected);
    }
    ck_assert(nonsingular_count > 100 && nonsingular_count < 200);
}

static bool has_balanced_differences(const uint8_t *scheme, size_t q, size_t order)
{
    const FiniteField *field = field_get(q);
    for (size_t a = 0; a < order; a++)
        for (size_t b = 0; b < a; b++) {
            size_t counts[MAX_LEVELS] = {};
            for (const uint8_t *row = scheme; row < scheme + order * order; row += order)
                if (++counts[field->sum[row[a]][field->negative[row[b]]]] > order / q)
                    return false;
        }
    return true;
}

TEST(search_algebra, difference_schemes_are_balanced)
{
    size_t count = 0;
    for (size_t q = 2; q <= MAX_LEVELS; q++)
        for (size_t order = q; order <= 132; order += q)
            if (scheme_is_available(q, order)) {
                ck_assert_msg(has_balanced_differences(scheme_new(pool, q, order), q, order),
                              "%zu levels, order %zu", q, order);
                count++;
            }
    ck_assert_uint_gt(count, 60);
    for (size_t order = 4; order <= 88; order += 4)
        ck_assert_msg(scheme_is_available(2, order), "no Hadamard matrix of order %zu", order);
}

TEST(search_algebra, constructions_give_the_classical_arrays)
{
    static const struct {
        const char *levels;
        size_t order, runs;
    } arrays[] = {
        {"22222222222", 1, 12},
        {"23333333", 1, 18},
        {"6333333", 1, 18},
        {"44444", 1, 16},
        {"42222", 1, 8},
        {"555555", 1, 25},
        {"255555555555", 1, 50},
        {"2444444444", 1, 32},
        {"22222222222333333333333", 1, 36},
        {"2223333333333333", 1, 36},
        {"3444444444444", 1, 48},
        {"222222222222222", 2, 128},
        {"22222222", 2, 64},
        {"33333", 2, 81},
        {"22233", 2, 72},
    };
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        const LinearModel *linear_model = build_test_model(arrays[i].levels, arrays[i].order, "");
        const Construction array =
            construct_orthogonal_design(pool, linear_model, arrays[i].runs, 1);
        ck_assert_msg(array.runs.count == arrays[i].runs &&
                          oracle_is_orthogonal(linear_model, array.runs),
                      "%s", arrays[i].levels);
    }
}

TEST(search_algebra, constructed_designs_are_orthogonal_including_blocks)
{
    const gsl_rng *rng = random_new_stream(pool, 4, 0, 0);
    size_t constructed_count = 0, blocked_count = 0;
    for (size_t trial = 0; trial < 300; trial++) {
        const LinearModel *linear_model = draw_random_model(rng, 300);
        const size_t runs =
            compute_orthogonal_run_multiple(linear_model) * (1 + random_draw_index(rng, 6));
        const size_t blocks = 1 + random_draw_index(rng, 4), p = linear_model->parameter_count;
        const Construction design =
            runs <= 300 ? construct_orthogonal_design(pool, linear_model, runs, blocks)
                        : (Construction){};
        if (!design.origin)
            continue;
        ck_assert_uint_eq(design.runs.count, runs);
        ck_assert(oracle_is_orthogonal(linear_model, design.runs));
        const Matrix *x = oracle_build_model_matrix(pool, linear_model, design.runs, blocks);
        const Matrix *products = matrix_new_product(pool, "TN", x, x);
        for (size_t b = p; b < x->size2; b++)
            ck_assert_double_eq(cblas_dasum((int)p, &AT(products, b, 0), 1), 0);
        constructed_count++;
        blocked_count += blocks > 1;
    }
    ck_assert(constructed_count > 60 && blocked_count > 20);
}
