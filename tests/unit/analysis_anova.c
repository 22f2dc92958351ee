/* Type II sums of squares, against nested fits of indicator columns by Gram-Schmidt. */
#include "analysis_session.h"
#include "factorial/analysis/adjusted_squares.h"

#include <gsl/gsl_randist.h>
#include <math.h>

constexpr size_t FACTOR_COUNT = 3;
constexpr size_t MAX_RUNS = 40;
constexpr unsigned BLOCK_MASK = 1U << FACTOR_COUNT;

static void subtract_projection(double *vector, const double *direction, size_t count)
{
    cblas_daxpy((int)count, -cblas_ddot((int)count, vector, 1, direction, 1), direction, 1, vector,
                1);
}

static bool is_same_cell(Observations sample, unsigned mask, size_t a, size_t b)
{
    for (size_t f = 0; f < FACTOR_COUNT; f++)
        if (mask >> f & 1 &&
            sample.runs.levels[a * FACTOR_COUNT + f] != sample.runs.levels[b * FACTOR_COUNT + f])
            return false;
    return mask != BLOCK_MASK || sample.blocks[a] == sample.blocks[b];
}

/* Returns the residual sum of squares. A term is a bitmask of factors; bit m of `term_set` includes
 * the term with mask m in the model. */
static SumOfSquares compute_oracle_residual(Observations sample, unsigned term_set)
{
    const size_t count = sample.runs.count;
    double basis[MAX_RUNS + 1][MAX_RUNS], *residuals = COPY(pool, double, sample.values, count);
    size_t rank = 0;
    for (unsigned mask = 0; mask <= BLOCK_MASK; mask++)
        for (size_t cell = 0; term_set >> mask & 1 && cell < count; cell++) {
            for (size_t r = 0; r < count; r++)
                basis[rank][r] = is_same_cell(sample, mask, cell, r);
            for (size_t k = 0; k < 2 * rank; k++)
                subtract_projection(basis[rank], basis[k % rank], count);
            const double norm = cblas_dnrm2((int)count, basis[rank], 1);
            if (norm < 1e-8)
                continue;
            cblas_dscal((int)count, 1 / norm, basis[rank], 1);
            subtract_projection(residuals, basis[rank++], count);
        }
    return (SumOfSquares){count - rank, cblas_ddot((int)count, residuals, 1, residuals, 1)};
}

static void assert_reduction(SumOfSquares actual, Observations sample, unsigned term_set,
                             unsigned mask)
{
    const SumOfSquares reduced = compute_oracle_residual(sample, term_set & ~(1U << mask));
    const SumOfSquares full = compute_oracle_residual(sample, term_set | 1U << mask);
    ck_assert_uint_eq(actual.df, reduced.df - full.df);
    ck_assert_double_eq_tol(actual.sum, reduced.sum - full.sum, 1e-7);
}

static Observations draw_sample(const uint8_t *level_counts, size_t block_count, const gsl_rng *rng)
{
    const size_t count = 22 + random_draw_index(rng, MAX_RUNS - 22);
    uint8_t *levels = NEW(pool, uint8_t, count * FACTOR_COUNT);
    uint16_t *blocks = NEW(pool, uint16_t, count);
    double *values = NEW(pool, double, count);
    for (size_t r = 0; r < count; r++) {
        for (size_t f = 0; f < FACTOR_COUNT; f++)
            levels[r * FACTOR_COUNT + f] = (uint8_t)random_draw_index(rng, level_counts[f]);
        blocks[r] = (uint16_t)random_draw_index(rng, block_count);
        values[r] = blocks[r] + levels[r * FACTOR_COUNT] + gsl_ran_gaussian(rng, 1);
    }
    return (Observations){{count, levels}, blocks, values};
}

TEST(anova, adjusted_squares_match_nested_fits)
{
    static const uint8_t level_counts[] = {2, 3, 4};
    static const ModelTerm terms[] = {{1, {}},     {1, {1}},    {1, {2}},      {2, {0, 1}},
                                      {2, {0, 2}}, {2, {1, 2}}, {3, {0, 1, 2}}};
    static const unsigned masks[] = {1, 2, 4, 3, 5, 6, 7};
    const gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    size_t singular_count = 0;
    for (size_t trial = 0; trial < 60; trial++) {
        const size_t term_count = 3 + trial % 5;
        const LinearModel *linear_model =
            linear_model_new(pool, level_counts, FACTOR_COUNT, terms, term_count, &error);
        const Observations sample = draw_sample(level_counts, 1 + trial % 3, rng);
        const LeastSquares *fit = least_squares_fit(pool, linear_model, sample, nullptr, &error);
        const SumOfSquares *actual = compute_adjusted_squares(
            pool, posterior_new(pool, fit, &(EffectPrior){}, NAN), nullptr, &error);
        singular_count += fit->cholesky.rank < linear_model->parameter_count;
        unsigned all_terms = 1;
        bool all_estimable = true;
        for (size_t t = 0; t < term_count; t++) {
            unsigned others = 1 | 1U << BLOCK_MASK;
            for (size_t other = 0; other < term_count; other++)
                others |= (unsigned)((masks[other] & masks[t]) != masks[t]) << masks[other];
            assert_reduction(actual[t + 1], sample, others, masks[t]);
            all_terms |= 1U << masks[t];
            all_estimable &= fit->terms[t + 1].df > 0;
        }
        SumOfSquares blocks;
        SUCCEEDS(compute_adjusted_block_squares(fit, sample, nullptr, &blocks, &error));
        if (all_estimable)
            assert_reduction(blocks, sample, all_terms, BLOCK_MASK);
    }
    ck_assert_uint_ge(singular_count, 10);
}

static double get_p_value(const json_t *reply, size_t row, const char *source)
{
    const json_t *entry = json_array_get(get_json_field(reply, "anova"), row);
    ck_assert_str_eq(json_string_value(get_json_field(entry, "source")), source);
    return get_json_number(entry, "p");
}

/* R: drop1(lm(mpg ~ factor(am) + factor(cyl), mtcars), test = "F") */
TEST(anova, f_tests_do_not_depend_on_factor_order)
{
    Session *session = create_factorial_session(1);
    const char *load = "load \"" TEST_DATA "/cases/mtcars.csv\" response=mpg";
    const json_t *first = run_test_command(session, "%s factors=am,cyl; fit", load);
    const json_t *last = run_test_command(session, "%s factors=cyl,am; fit", load);
    ck_assert_double_eq_tol(get_p_value(first, 0, "am"), 0.05846, 1e-5);
    ck_assert_double_eq_tol(get_p_value(last, 1, "am"), 0.05846, 1e-5);
    ck_assert_double_eq_tol(get_p_value(first, 1, "cyl"), get_p_value(last, 0, "cyl"), 1e-15);
}

/* An unbalanced half fraction with A:B = C:D, A:C = B:D and A:D = B:C. */
TEST(anova, confounded_terms_are_tested_as_their_sum)
{
    const char *runs =
        "0000:1 0011:4 0101:3 0110:9 1001:2 1010:7 1100:8 1111:5 0000:2 0110:7 1001:4";
    Session *session = create_factorial_session(1);
    const json_t *all = run_test_command(session, "factors 2^4; terms 2fi; observe %s; fit", runs);
    const json_t *reversed = run_test_command(session, "factors D:2 C:2 B:2 A:2; fit");
    const json_t *one_term_per_alias_set = run_test_command(session, "terms main D:C D:B D:A; fit");
    ck_assert_double_eq_tol(get_p_value(all, 0, "A"), get_p_value(reversed, 3, "A"), 1e-9);
    ck_assert_double_eq_tol(get_p_value(all, 4, "A:B + C:D"), get_p_value(reversed, 4, "D:C + B:A"),
                            1e-9);
    ck_assert_double_eq_tol(get_p_value(all, 4, "A:B + C:D"),
                            get_p_value(one_term_per_alias_set, 4, "D:C"), 1e-9);
}
