/* Tests the effect posterior against dense matrix formulas, on seeded random experiments. */
#include "support/suite.h"

#include "factorial/analysis/aliases.h"
#include "factorial/analysis/characters.h"
#include "factorial/analysis/lack_of_fit.h"
#include "factorial/analysis/optimum.h"
#include "factorial/regular/generator.h"
#include "study/factorial_factors.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_randist.h>
#include <math.h>

static const LinearModel *build_model_from_levels(const char *levels, TermSet term_set)
{
    Factor factors[MAX_FACTORS];
    size_t count = 0;
    for (; levels[count]; count++)
        factors[count] = (Factor){.level_count = (size_t)(levels[count] - '0')};
    return factors_build_model(pool, (Factors){count, .items = factors}, term_set, nullptr, 0,
                               &error);
}

/* Draws `count` random runs, assigned at random to `block_count` blocks of unequal size. */
static Observations draw_random_sample(const LinearModel *linear_model, size_t count,
                                       size_t block_count, const gsl_rng *rng)
{
    uint8_t *levels = NEW(pool, uint8_t, count * linear_model->factor_count);
    uint16_t *blocks = NEW(pool, uint16_t, count);
    double *values = NEW(pool, double, count);
    for (size_t r = 0; r < count; r++) {
        for (size_t f = 0; f < linear_model->factor_count; f++)
            levels[r * linear_model->factor_count + f] =
                (uint8_t)random_draw_index(rng, linear_model->levels[f]);
        blocks[r] = (uint16_t)(r < block_count ? r : random_draw_index(rng, block_count));
        values[r] = 10 + 3 * blocks[r] + gsl_ran_gaussian(rng, 2);
    }
    return (Observations){{count, levels}, blocks, values};
}

static const EffectPosterior *fit_posterior(const LinearModel *linear_model, Observations sample,
                                            EffectPrior prior, double noise)
{
    return posterior_new(pool, least_squares_fit(pool, linear_model, sample, nullptr, &error),
                         &prior, noise);
}

static double get_contrast_value(size_t levels, size_t level, size_t column)
{
    return level == levels - 1 ? -1 : level == column;
}

/* Builds the model matrix X elementwise, followed by `block_count` - 1 sum-to-zero block
 * columns. */
static Matrix *build_dense_model_matrix(const LinearModel *linear_model, Observations sample,
                                        size_t block_count)
{
    const size_t p = linear_model->parameter_count;
    Matrix *x = matrix_new(pool, sample.runs.count, p + block_count - 1);
    for (size_t r = 0; r < x->size1; r++) {
        const uint8_t *run = sample.runs.levels + r * linear_model->factor_count;
        for (size_t t = 0; t < linear_model->term_count; t++)
            for (size_t j = linear_model->term_offsets[t]; j < linear_model->term_offsets[t + 1];
                 j++) {
                AT(x, r, j) = 1;
                for (size_t i = linear_model->terms[t].order,
                            remaining_index = j - linear_model->term_offsets[t];
                     i-- > 0;) {
                    const size_t f = linear_model->terms[t].factors[i], q = linear_model->levels[f];
                    AT(x, r, j) *= get_contrast_value(q, run[f], remaining_index % (q - 1));
                    remaining_index /= q - 1;
                }
            }
        for (size_t b = 0; b + 1 < block_count; b++)
            AT(x, r, p + b) = get_contrast_value(block_count, sample.blocks[r], b);
    }
    return x;
}

static Matrix *invert_by_lu(const Matrix *matrix)
{
    Matrix *lu = matrix_copy(pool, matrix), *inverse = matrix_copy(pool, matrix);
    gsl_permutation order = {matrix->size1, NEW(pool, size_t, matrix->size1)};
    int sign;
    gsl_linalg_LU_decomp(lu, &order, &sign);
    gsl_linalg_LU_invert(lu, &order, inverse);
    return inverse;
}

static Matrix *draw_random_covariance(size_t size, const gsl_rng *rng)
{
    Matrix *root = matrix_new(pool, size, 2 * size);
    for (size_t i = 0; i < 2 * size * size; i++)
        root->data[i] = gsl_ran_gaussian(rng, 0.5);
    return matrix_new_product(pool, "NT", root, root);
}

TEST(analysis, the_posterior_is_that_of_the_dense_model_with_blocks)
{
    static const char *const level_specs[] = {"23", "2222", "342", "55"};
    for (size_t seed = 0; seed < 24; seed++) {
        const gsl_rng *rng = random_new_stream(pool, seed, 0, 0);
        const LinearModel *linear_model =
            build_model_from_levels(level_specs[seed % 4], seed % 3 ? TERMS_2FI : TERMS_FULL);
        const size_t p = linear_model->parameter_count, block_count = 1 + seed / 4 % 3;
        const size_t count = seed % 5 ? 4 + random_draw_index(rng, 2 * p) : 600;
        const Observations sample = draw_random_sample(linear_model, count, block_count, rng);
        const double noise = 0.5 + gsl_rng_uniform(rng), means[] = {1.5};
        const TermPriorOverride prior_override = {true, {.order = 1}, NAN, 1, means};
        const Matrix *s0 = draw_random_covariance(p, rng);
        const EffectPosterior *posterior =
            fit_posterior(linear_model, sample,
                          (EffectPrior){PRIOR_COVARIANCE, .covariance = s0, .override_count = 1,
                                        .overrides = &prior_override},
                          noise);

        const Matrix *x = build_dense_model_matrix(linear_model, sample, block_count),
                     *prior_precision = invert_by_lu(s0);
        const Matrix t = matrix_wrap_array(COPY(pool, double, sample.values, count), count, 1);
        Matrix *precision = matrix_new_product(pool, "TN", x, x);
        Matrix *right_hand_side = matrix_new_product(pool, "TN", x, &t);
        const size_t main_end = linear_model->term_offsets[1 + linear_model->factor_count];
        for (size_t i = 0; i < p; i++)
            for (size_t j = 0; j < p; j++) {
                AT(precision, i, j) += noise * AT(prior_precision, i, j);
                right_hand_side->data[i] +=
                    j && j < main_end ? noise * AT(prior_precision, i, j) * means[0] : 0;
            }
        const Matrix *inverse = invert_by_lu(precision);
        const Matrix *mean = matrix_new_product(pool, "NN", inverse, right_hand_side);
        for (size_t i = 0; i < p; i++) {
            ck_assert_double_eq_tol(posterior->mean[i], mean->data[i], 1e-9);
            for (size_t j = 0; j < p; j++)
                ck_assert_double_eq_tol(AT(posterior->covariance, i, j), noise * AT(inverse, i, j),
                                        1e-9);
        }
    }
}

/* t = e / sqrt(s(i) (1 - h)), with the leverage h from the dense model. */
TEST(analysis, the_outlier_has_the_externally_studentised_residual)
{
    enum {
        RUN_COUNT = 40
    };
    const LinearModel *linear_model = build_model_from_levels("232", TERMS_MAIN);
    for (size_t seed = 0; seed < 6; seed++) {
        const size_t block_count = 1 + seed % 3, outlier_index = 7 * seed + 4;
        Observations sample = draw_random_sample(linear_model, RUN_COUNT, block_count,
                                                 random_new_stream(pool, seed, 6, 0));
        double *values = COPY(pool, double, sample.values, RUN_COUNT);
        values[outlier_index] += seed % 2 ? 20 : -20;
        sample.values = values;
        const OutlierTest outlier = outlier_test_largest_residual(
            least_squares_fit(pool, linear_model, sample, nullptr, &error), sample, nullptr);

        const Matrix *x = build_dense_model_matrix(linear_model, sample, block_count),
                     t = matrix_wrap_array(values, RUN_COUNT, 1);
        const Matrix *inverse = invert_by_lu(matrix_new_product(pool, "TN", x, x));
        const Matrix *hat =
            matrix_new_product(pool, "NT", matrix_new_product(pool, "NN", x, inverse), x);
        Matrix *e = matrix_copy(pool, &t);
        matrix_multiply("NN", -1, hat, &t, 1, e);
        const double outlier_residual = e->data[outlier_index],
                     rest = 1 - AT(hat, outlier_index, outlier_index);
        const double noise =
            (matrix_compute_inner_product(e, e) - outlier_residual * outlier_residual / rest) /
            (double)(RUN_COUNT - x->size2 - 1);
        ck_assert_uint_eq(outlier.observation, outlier_index);
        ck_assert_double_eq_tol(outlier.t, outlier_residual / sqrt(noise * rest), 1e-9);
        ck_assert(outlier.p < 1e-3 && !outlier.tied);
    }
}

static double compute_dense_residual_squares(const LinearModel *linear_model, Observations sample,
                                             size_t block_count)
{
    const Matrix *x = build_dense_model_matrix(linear_model, sample, block_count),
                 t = matrix_wrap_array(COPY(pool, double, sample.values, x->size1), x->size1, 1);
    const Matrix *moment = matrix_new_product(pool, "TN", x, &t);
    const Matrix *inverse = invert_by_lu(matrix_new_product(pool, "TN", x, x));
    return matrix_compute_inner_product(&t, &t) -
           matrix_compute_inner_product(moment, matrix_new_product(pool, "NN", inverse, moment));
}

TEST(analysis, omitted_interactions_have_the_f_of_two_dense_fits)
{
    enum {
        RUN_COUNT = 60
    };
    const LinearModel *reduced_model = build_model_from_levels("232", TERMS_MAIN),
                      *full_model = build_model_from_levels("232", TERMS_2FI);
    for (size_t seed = 0; seed < 6; seed++) {
        const size_t block_count = 1 + seed % 3;
        Observations sample = draw_random_sample(reduced_model, RUN_COUNT, block_count,
                                                 random_new_stream(pool, seed, 7, 0));
        double *values = COPY(pool, double, sample.values, RUN_COUNT);
        for (size_t r = 0; r < RUN_COUNT; r++)
            values[r] += sample.runs.levels[3 * r] == sample.runs.levels[3 * r + 2] ? 4 : -4;
        sample.values = values;
        const LeastSquares *reduced_fit =
            least_squares_fit(pool, reduced_model, sample, nullptr, &error);
        const OmittedInteractionTest omitted =
            test_omitted_interactions(reduced_fit, sample, full_model->parameter_count, nullptr);

        const double ratio = compute_dense_residual_squares(reduced_model, sample, block_count) /
                             compute_dense_residual_squares(full_model, sample, block_count);
        const double residual_df =
            (double)(RUN_COUNT - full_model->parameter_count - block_count + 1);
        ck_assert_double_eq_tol(omitted.f, (ratio - 1) * residual_df / 5, 1e-8);
        ck_assert(omitted.p < 1e-6 && omitted.is_estimable);
        ck_assert(omitted.largest.factors[0] == 0 && omitted.largest.factors[1] == 2);
        ck_assert(isnan(
            test_omitted_interactions(reduced_fit, sample, full_model->parameter_count - 1, nullptr)
                .p));
    }
}

/* A linear combination of u is estimable if and only if it is in the row space of X. */
TEST(analysis, estimable_combinations_are_in_the_row_space)
{
    size_t estimable_count = 0, inestimable_count = 0;
    for (size_t seed = 0; seed < 20; seed++) {
        const gsl_rng *rng = random_new_stream(pool, seed, 1, 0);
        const LinearModel *linear_model =
            build_model_from_levels(seed % 2 ? "3332" : "444", TERMS_FULL);
        const size_t p = linear_model->parameter_count;
        const Observations sample = draw_random_sample(linear_model, 10 + 4 * seed, 1, rng);
        const EffectPosterior *posterior =
            fit_posterior(linear_model, sample, (EffectPrior){.kind = PRIOR_FLAT}, 1);
        /* In the full model, the estimable predictions are the means of the observed cells. */
        double *sums = NEW(pool, double, p), *sizes = NEW(pool, double, p);
        for (size_t r = 0; r < sample.runs.count; r++) {
            const size_t cell = model_encode_cell(linear_model, sample.runs.levels +
                                                                    r * linear_model->factor_count);
            sums[cell] += sample.values[r];
            sizes[cell]++;
        }
        size_t empty_cell_count = 0, lost_df = 0;
        for (size_t cell = 0; cell < p; cell++) {
            uint8_t run[MAX_FACTORS];
            model_decode_cell(linear_model, cell, run);
            const PosteriorEstimate estimate = estimate_marginal_mean(posterior, run);
            if (sizes[cell] == 0) {
                ck_assert(isnan(estimate.mean));
                empty_cell_count++;
                continue;
            }
            ck_assert_double_eq_tol(estimate.mean, sums[cell] / sizes[cell], 1e-8);
            ck_assert_double_eq_tol(estimate.sd, 1 / sqrt(sizes[cell]), 1e-8);
        }
        const InestimableTerm *terms;
        for (size_t i = aliases_find_inestimable(pool, posterior->fit, &terms); i-- > 0;)
            lost_df += terms[i].lost_df;
        ck_assert_uint_eq(lost_df, empty_cell_count);
        inestimable_count += empty_cell_count;
        estimable_count += p - empty_cell_count;
    }
    ck_assert(estimable_count > 100 && inestimable_count > 100);
}

static Observations draw_full_factorial_sample(const LinearModel *linear_model, const gsl_rng *rng)
{
    Observations sample = draw_random_sample(linear_model, model_count_cells(linear_model), 1, rng);
    uint8_t *levels = NEW(pool, uint8_t, sample.runs.count * linear_model->factor_count);
    for (size_t cell = 0; cell < sample.runs.count; cell++)
        model_decode_cell(linear_model, cell, levels + cell * linear_model->factor_count);
    gsl_ran_shuffle(rng, levels, sample.runs.count, linear_model->factor_count);
    sample.runs.levels = levels;
    return sample;
}

/* Differences between runs do not depend on the intercept, which has a flat prior. */
TEST(analysis, the_automatic_prior_correlates_runs_by_the_factors_that_differ)
{
    const LinearModel *linear_model = build_model_from_levels("234", TERMS_FULL);
    const double rho = 0.3;
    const Observations all =
        draw_full_factorial_sample(linear_model, random_new_stream(pool, 1, 0, 0));
    Matrix *s0 = prior_compute_covariance(
        pool, prior_compute_moments(pool, linear_model, &(EffectPrior){.rho = rho}, 1));
    AT(s0, 0, 0) = 0;
    const Matrix *x = build_dense_model_matrix(linear_model, all, 1);
    const Matrix *k = matrix_new_product(pool, "NT", matrix_new_product(pool, "NN", x, s0), x);
    double unit = NAN;
    for (size_t a = 0; a < k->size1; a++)
        for (size_t b = 0; b < a; b++) {
            double correlation = 1;
            for (size_t f = 0; f < 3; f++)
                correlation *= all.runs.levels[3 * a + f] == all.runs.levels[3 * b + f] ? 1 : rho;
            const double ratio = (AT(k, a, a) + AT(k, b, b) - 2 * AT(k, a, b)) / (1 - correlation);
            unit = isnan(unit) ? ratio : unit;
            ck_assert_double_eq_tol(ratio / unit, 1, 1e-10);
        }
}

TEST(analysis, default_prior_is_invariant_to_scale_origin_and_level_order)
{
    static const double scales[] = {1e-9, 1, -1e9};
    const LinearModel *linear_model = build_model_from_levels("432", TERMS_2FI);
    for (size_t seed = 0; seed < 6; seed++) {
        const size_t count = seed % 2 ? 40 : 30;
        const Observations sample =
            draw_random_sample(linear_model, count, 1, random_new_stream(pool, seed, 2, 0));
        const double scale = scales[seed % 3], origin = 1e4 * scale;
        uint8_t *levels = COPY(pool, uint8_t, sample.runs.levels, 3 * count);
        double *values = NEW(pool, double, count);
        for (size_t r = 0; r < count; r++) {
            levels[3 * r] = (levels[3 * r] + 1) % 4;
            values[r] = origin + scale * sample.values[r];
        }
        const EffectPosterior *baseline = fit_posterior(linear_model, sample, (EffectPrior){}, NAN);
        const EffectPosterior *transformed = fit_posterior(
            linear_model, (Observations){{count, levels}, nullptr, values}, (EffectPrior){}, NAN);
        for (size_t r = 0; r < count; r++) {
            const PosteriorEstimate a =
                estimate_marginal_mean(baseline, sample.runs.levels + 3 * r);
            const PosteriorEstimate b = estimate_marginal_mean(transformed, levels + 3 * r);
            ck_assert_double_eq_tol((b.mean - origin) / scale, a.mean, 1e-8);
            ck_assert_double_eq_tol(b.sd / fabs(scale), a.sd, 1e-8);
        }
    }
}

/* With three residual degrees of freedom, normal intervals would cover 85%. */
TEST(analysis, intervals_include_noise_variance_uncertainty)
{
    enum {
        TRIAL_COUNT = 1500
    };
    const LinearModel *linear_model = build_model_from_levels("2222", TERMS_MAIN);
    const gsl_rng *rng = random_new_stream(pool, 7, 0, 0);
    uint8_t levels[8][4];
    for (size_t r = 0; r < 8; r++)
        for (size_t f = 0; f < 4; f++)
            levels[r][f] = (f < 3 ? r >> f : r ^ r >> 1 ^ r >> 2) & 1;
    size_t covered_count = 0;
    for (size_t trial = 0; trial < TRIAL_COUNT; trial++) {
        double values[8];
        for (size_t r = 0; r < 8; r++)
            values[r] = 6 * levels[r][0] + gsl_ran_gaussian(rng, 2);
        const EffectPosterior *posterior = fit_posterior(
            linear_model, (Observations){{8, *levels}, nullptr, values}, (EffectPrior){}, NAN);
        const PosteriorEstimate a =
            effect_estimate(posterior, &effects_list(pool, linear_model).items[1]);
        covered_count += fabs(a.mean - 6) < noise_compute_quantile(posterior->noise, 0.95) * a.sd;
    }
    ck_assert_double_eq_tol((double)covered_count / TRIAL_COUNT, 0.95, 0.02);
}

TEST(analysis, characters_are_orthonormal_and_m_maps_them_to_x)
{
    static const char *const level_specs[] = {"222", "33", "42", "63", "8", "92", "57"};
    for (size_t s = 0; s < COUNT_OF(level_specs); s++) {
        const LinearModel *linear_model = build_model_from_levels(level_specs[s], TERMS_FULL);
        const size_t p = linear_model->parameter_count;
        const Observations sample =
            draw_full_factorial_sample(linear_model, random_new_stream(pool, s, 3, 0));
        const Matrix *x = build_dense_model_matrix(linear_model, sample, 1);
        const double complex *phi = characters_compute_phi(pool, linear_model, sample.runs).cells;
        const double complex *m = characters_compute_basis_change(pool, linear_model, false).cells;
        const double complex *inverse =
            characters_compute_basis_change(pool, linear_model, true).cells;
        for (size_t i = 0; i < p; i++)
            for (size_t j = 0; j < p; j++) {
                double complex gram = 0, identity = 0, model = 0;
                for (size_t k = 0; k < p; k++) {
                    gram += conj(phi[k * p + i]) * phi[k * p + j] / (double)p;
                    identity += m[i * p + k] * inverse[k * p + j];
                    model += phi[i * p + k] * inverse[k * p + j];
                }
                ck_assert(cabs(gram - (i == j)) + cabs(identity - (i == j)) +
                              cabs(model - AT(x, i, j)) <
                          1e-10);
            }
    }
}

TEST(analysis, the_fast_transform_of_a_fraction_is_least_squares)
{
    for (uint8_t q = 2; q <= 9; q += q == 5 ? 2 : 1) {
        const gsl_rng *rng = random_new_stream(pool, q, 4, 0);
        const LinearModel *linear_model =
            build_model_from_levels(pool_format(pool, "%d%d%d", q, q, q), TERMS_MAIN);
        const Generator *h =
            generator_new(pool, linear_model, (uint8_t[]){1, 0, 1, 0, 1, q - 1}, 2, &error);
        const Runs runs = generator_build_runs(pool, h);
        Observations sample = draw_random_sample(linear_model, 2 * runs.count, 1, rng);
        ck_assert_ptr_null(characters_transform_responses(
            pool, linear_model,
            (Observations){{runs.count - 1, runs.levels}, nullptr, sample.values}));
        uint8_t *levels = NEW(pool, uint8_t, 6 * runs.count);
        for (size_t i = 0; i < 6 * runs.count; i++)
            levels[i] = runs.levels[i % (3 * runs.count)];
        gsl_ran_shuffle(rng, levels, 2 * runs.count, 3);
        sample.runs.levels = levels;
        const double complex *direct = characters_transform_responses(pool, linear_model, sample);
        const double complex *w = characters_convert_effects(
            pool, linear_model,
            fit_posterior(linear_model, sample, (EffectPrior){.kind = PRIOR_FLAT}, 1)->mean);
        ck_assert_ptr_nonnull(direct);
        for (size_t j = 0; j < linear_model->parameter_count; j++)
            ck_assert(cabs(direct[j] - w[j]) < 1e-10);
    }
}

/* With independent two-level main effects, P(best) is the probability that every effect has the
 * sign of its posterior mean. */
TEST(analysis, the_probability_of_being_best_has_a_closed_form_for_main_effects)
{
    static const char *const level_specs[] = {"222", "22222222222222", "22222222222222222222222"};
    for (size_t s = 0; s < COUNT_OF(level_specs); s++) {
        const LinearModel *linear_model = build_model_from_levels(level_specs[s], TERMS_MAIN);
        const size_t count = linear_model->factor_count;
        TermPriorOverride *prior_overrides = NEW(pool, TermPriorOverride, count + 1);
        double *means = NEW(pool, double, count + 1), expected = 1;
        for (size_t t = 0; t <= count; t++) {
            means[t] = (t % 2 ? 0.4 : -0.4) * (double)t;
            prior_overrides[t] =
                (TermPriorOverride){false, linear_model->terms[t], 1, 1, &means[t]};
            expected *= t ? gsl_cdf_ugaussian_P(fabs(means[t])) : 1;
        }
        const EffectPosterior *posterior = fit_posterior(
            linear_model, (Observations){},
            (EffectPrior){.override_count = count + 1, .overrides = prior_overrides}, 3);
        const FactorialProblem problem = {.model = linear_model};
        const bool minimise = s == 1;
        OptimumRanking ranking;
        SUCCEEDS(rank_best_combinations(
            pool, posterior,
            (RankingRequest){minimise, 3, &problem, .rng = random_new_stream(pool, s, 5, 0)},
            nullptr, &ranking, &error));
        for (size_t f = 0; f < count; f++)
            ck_assert_uint_eq(ranking.items[0].run[f], (f + minimise) % 2);
        ck_assert_double_eq_tol(ranking.items[0].probability, expected, 0.03);
        ck_assert_double_eq_tol(fabs(ranking.items[0].value - ranking.items[1].value), 0.8, 1e-9);
    }
}
