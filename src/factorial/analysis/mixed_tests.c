/* F tests in a mixed model. */
#include "factorial/analysis/aliases.h"
#include "factorial/analysis/mixed_model.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

static constexpr size_t MAX_TESTED_BLOCKS = 300;

static TermTest skip_test(size_t df)
{
    return (TermTest){df, NAN, NAN, NAN};
}

static TermTest test_contrasts(const CoefficientCovariance *coefficients, const double *estimates,
                               const Matrix *contrasts)
{
    const WaldTest test = satterthwaite_test_contrasts(coefficients, estimates, contrasts);
    const double df = (double)contrasts->size1;
    if (!isfinite(test.f))
        return skip_test(contrasts->size1);
    return (TermTest){contrasts->size1, test.f, test.denominator_df,
                      isinf(test.denominator_df)
                          ? gsl_cdf_chisq_Q(df * test.f, df)
                          : gsl_cdf_fdist_Q(test.f, df, test.denominator_df)};
}

/* One row of the identity for each column from `first` to before `end` that `cholesky` keeps. */
static Matrix *select_independent_columns(Pool *pool, const SemidefiniteCholesky *cholesky,
                                          size_t first, size_t end)
{
    size_t count = 0;
    for (size_t c = first; c < end; c++)
        count += cholesky->is_independent[c];
    Matrix *contrasts = matrix_new(pool, count, cholesky->factor->size1);
    for (size_t c = first, row = 0; c < end; c++)
        if (cholesky->is_independent[c])
            AT(contrasts, row++, c) = 1;
    return contrasts;
}

/* The weight of parameter `index` in the effect of `level`, under sum-to-zero coding. */
static double get_level_weight(size_t level_count, size_t level, size_t index)
{
    return level + 1 == level_count ? -1 : level == index;
}

/* The Kronecker product, over the term's factors, of each level minus the baseline. */
static Matrix *build_baseline_contrasts(Pool *pool, const LinearModel *model, size_t term,
                                        const uint8_t *baselines)
{
    const size_t size = model_get_term_size(model, term);
    Matrix *contrasts = matrix_new(pool, size, model->parameter_count);
    for (size_t row = 0; row < size; row++)
        for (size_t column = 0; column < size; column++) {
            double weight = 1;
            for (size_t i = model->terms[term].order, r = row, c = column; i-- > 0;) {
                const size_t factor = model->terms[term].factors[i], count = model->levels[factor];
                const size_t level = r % (count - 1) + (r % (count - 1) >= baselines[factor]);
                weight *= get_level_weight(count, level, c % (count - 1)) -
                          get_level_weight(count, baselines[factor], c % (count - 1));
                r /= count - 1;
                c /= count - 1;
            }
            AT(contrasts, row, model->term_offsets[term] + column) = weight;
        }
    return contrasts;
}

bool has_error_estimate(const MixedFit *mixed, Stratum stratum)
{
    return stratum == STRATUM_PLOT ? mixed->analysis.residual_df[STRATUM_PLOT] > 0
                                   : mixed->noise.source <= NOISE_RESIDUALS;
}

static bool is_marginal_term(const LinearModel *model, size_t term)
{
    for (size_t t = term + 1; t < model->term_count; t++)
        if (contains_term(&model->terms[t], &model->terms[term]))
            return true;
    return false;
}

TermTest mixed_test_term(const EffectPosterior *posterior, size_t term, const uint8_t *baselines)
{
    SCOPED_POOL(pool);
    const LinearModel *model = posterior->model;
    const MixedFit *mixed = posterior->fit->mixed;
    const size_t first = model->term_offsets[term], end = model->term_offsets[term + 1];
    const Matrix *contrasts = select_independent_columns(pool, &posterior->cholesky, first, end);
    bool is_estimable = true;
    for (size_t c = first; c < end; c++)
        is_estimable &= semidefinite_is_estimable(&posterior->cholesky, c, &(double){1}, 1);
    /* With empty cells, the hypothesis of a marginal term depends on which columns are dropped. */
    if (!contrasts->size1 ||
        !has_error_estimate(mixed, get_term_stratum(model, &mixed->analysis, term)) ||
        (!is_estimable && is_marginal_term(model, term) &&
         !aliases_estimate_sum(pool, posterior, term).is_complete))
        return skip_test(contrasts->size1);
    return test_contrasts(posterior->coefficients, posterior->mean,
                          is_estimable ? build_baseline_contrasts(pool, model, term, baselines)
                                       : contrasts);
}

TermTest mixed_test_blending(const EffectPosterior *posterior)
{
    SCOPED_POOL(pool);
    const LinearModel *model = posterior->model;
    const MixedFit *mixed = posterior->fit->mixed;
    Matrix *contrasts =
        matrix_new(pool, model->region->component_count - 1, model->parameter_count);
    bool is_testable = true;
    for (size_t t = 1, row = 0; t < model->term_count; t++)
        if (model_is_blending_term(model, &model->terms[t])) {
            const size_t column = model->term_offsets[t];
            AT(contrasts, row++, column) = 1;
            is_testable &=
                semidefinite_is_estimable(&posterior->cholesky, column, &(double){1}, 1) &&
                has_error_estimate(mixed, get_term_stratum(model, &mixed->analysis, t));
        }
    return is_testable ? test_contrasts(posterior->coefficients, posterior->mean, contrasts)
                       : skip_test(contrasts->size1);
}

/* Inserts an indicator of each block but the first before the response. */
static Strata expand_blocks(Pool *pool, Strata strata)
{
    const size_t p = strata.within->size1 - 1, last = p + strata.block_count - 1;
    Matrix *within = matrix_new(pool, last + 1, last + 1),
           *means = matrix_new(pool, strata.plot_count, last + 1);
    for (size_t c = 0; c <= p; c++) {
        for (size_t r = 0; r <= p; r++)
            AT(within, r < p ? r : last, c < p ? c : last) = AT(strata.within, r, c);
        for (size_t j = 0; j < strata.plot_count; j++)
            AT(means, j, c < p ? c : last) = AT(strata.plot_means, j, c);
    }
    for (size_t j = 0; j < strata.plot_count; j++)
        if (strata.plot_blocks[j])
            AT(means, j, p + strata.plot_blocks[j] - 1) = 1;
    strata.within = within;
    strata.plot_means = means;
    strata.block_count = 1;
    strata.plot_blocks = NEW(pool, uint32_t, strata.plot_count);
    return strata;
}

TermTest mixed_test_blocks(const LeastSquares *fit)
{
    const MixedFit *mixed = fit->mixed;
    const size_t block_count = mixed->strata.block_count;
    if (mixed->strata.has_random_blocks || block_count < 2 || block_count > MAX_TESTED_BLOCKS)
        return skip_test(0);
    SCOPED_POOL(pool);
    const Strata strata = expand_blocks(pool, mixed->strata);
    const size_t count = strata.within->size1 - 1;
    const WeightedGram weighted =
        strata_compute_gram(pool, &strata, mixed->components.variances, true);
    gsl_matrix_scale(weighted.gram, mixed->noise.variance);
    const SemidefiniteCholesky cholesky = semidefinite_factorize(
        pool, matrix_select(pool, weighted.gram, nullptr, count, nullptr, count),
        GRAM_PIVOT_TOLERANCE);
    const Matrix *contrasts =
        select_independent_columns(pool, &cholesky, fit->model->parameter_count, count);
    if (!contrasts->size1 || !has_error_estimate(mixed, STRATUM_PLOT))
        return skip_test(contrasts->size1);
    MixedFit expanded = *mixed;
    for (size_t s = 0; s < STRATUM_COUNT; s++)
        expanded.gram_gradient[s] =
            matrix_select(pool, weighted.gram_gradient[s], nullptr, count, nullptr, count);
    Matrix *covariance = semidefinite_invert(pool, &cholesky);
    gsl_matrix_scale(covariance, mixed->noise.variance);
    const CoefficientCovariance coefficients =
        differentiate_covariance(pool, &expanded, covariance);
    return test_contrasts(&coefficients,
                          semidefinite_solve(pool, &cholesky, &AT(weighted.gram, count, 0)),
                          contrasts);
}
