#include "factorial/analysis/adjusted_squares.h"

#include "factorial/analysis/aliases.h"
#include "factorial/analysis/correlations.h"

#include <math.h>

/* The least squares solution, without the terms that an alias represents. */
typedef struct {
    const LinearModel *model;
    const size_t *representatives; /* for each term, the first of its alias set */
    const double *coefficients;
    const Matrix *inverse_gram, *null_space;
} LinearFit;

static LinearFit build_linear_fit(Pool *pool, const EffectPosterior *posterior)
{
    const LeastSquares *fit = posterior->fit;
    const LinearModel *model = fit->model;
    size_t *representatives = NEW(pool, size_t, model->term_count);
    for (size_t t = 1; t < model->term_count; t++) {
        if (representatives[t])
            continue;
        representatives[t] = t;
        const AliasSum sum = aliases_estimate_sum(pool, posterior, t);
        for (size_t i = 0; sum.is_complete && i < sum.count; i++)
            representatives[sum.partners[i].term] = t;
    }
    size_t *rows = NEW(pool, size_t, model->parameter_count), row_count = 0;
    for (size_t t = 0, row = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            if (!fit->cholesky.is_independent[j] && representatives[t] == t)
                rows[row_count++] = row;
            row += !fit->cholesky.is_independent[j];
        }
    return (LinearFit){model, representatives,
                       semidefinite_solve(pool, &fit->cholesky, fit->moment),
                       semidefinite_invert(pool, &fit->cholesky),
                       matrix_select(pool, fit->cholesky.null_space, rows, row_count, nullptr,
                                     model->parameter_count)};
}

/* The columns of the higher-order terms that contain `term`, and then its own. */
static size_t list_tested_columns(const LinearFit *fit, size_t term, size_t *columns)
{
    const LinearModel *model = fit->model;
    const size_t order = model->terms[term].order;
    bool contains[MAX_PARAMETERS] = {};
    for (size_t alias = term; alias < model->term_count; alias++) {
        if (fit->representatives[alias] != term || model->terms[alias].order != order)
            continue;
        for (size_t t = alias + 1; t < model->term_count; t++)
            contains[fit->representatives[t]] |=
                model->terms[fit->representatives[t]].order > order &&
                contains_term(&model->terms[t], &model->terms[alias]);
    }
    contains[term] = true;
    size_t count = 0;
    for (size_t t = model->term_count; t-- > term;)
        for (size_t j = model->term_offsets[t]; contains[t] && j < model->term_offsets[t + 1]; j++)
            columns[count++] = j;
    return count;
}

/* RSS rises by the Wald statistic (Lu)' (L V L')^-1 (Lu) when columns are dropped, where the rows
 * of L span the estimable functions of their coefficients. With the term's own rows last, the tail
 * of the whitened Lu is the rise beyond that for the terms that contain it. */
static SumOfSquares compute_term_squares(const LinearFit *fit, size_t term)
{
    SCOPED_POOL(pool);
    size_t columns[MAX_PARAMETERS];
    const size_t count = list_tested_columns(fit, term, columns);
    const Matrix *covariance =
        matrix_select(pool, fit->inverse_gram, columns, count, columns, count);
    Matrix *estimates = matrix_new(pool, count, 1);
    for (size_t i = 0; i < count; i++)
        AT(estimates, i, 0) = fit->coefficients[columns[i]];
    SumOfSquares squares = {.df = model_get_term_size(fit->model, term)};
    if (fit->null_space->size1) {
        const Matrix *null =
            matrix_select(pool, fit->null_space, nullptr, fit->null_space->size1, columns, count);
        const SemidefiniteCholesky inestimable = semidefinite_factorize(
            pool, matrix_new_product(pool, "TN", null, null), GRAM_PIVOT_TOLERANCE);
        for (size_t i = count - squares.df; i < count; i++)
            squares.df -= inestimable.is_independent[i];
        if (squares.df) {
            const Matrix *functions = inestimable.null_space;
            estimates = matrix_new_product(pool, "NN", functions, estimates);
            covariance = matrix_new_product(
                pool, "NT", matrix_new_product(pool, "NN", functions, covariance), functions);
        }
    }
    const SemidefiniteCholesky factor = semidefinite_factorize(pool, covariance, 0);
    const double *whitened = semidefinite_whiten(pool, &factor, estimates->data);
    for (size_t i = estimates->size1 - squares.df; i < estimates->size1; i++)
        squares.sum += whitened[i] * whitened[i];
    return squares;
}

const SumOfSquares *compute_adjusted_squares(Pool *pool, const EffectPosterior *posterior,
                                             Monitor *monitor, Error *error)
{
    const LeastSquares *fit = posterior->fit;
    const LinearModel *model = fit->model;
    /* Orthogonal terms have the same sums of squares in any order. */
    if (fit->cholesky.rank == model->parameter_count && !has_partial_aliasing(model, fit->gram))
        return fit->terms;
    const LinearFit linear = build_linear_fit(pool, posterior);
    SumOfSquares *terms = NEW(pool, SumOfSquares, model->term_count);
    for (size_t t = 1; t < model->term_count; t++) {
        if (!monitor_report_progress(monitor, "testing", (double)t / (double)model->term_count,
                                     error))
            return nullptr;
        if (linear.representatives[t] == t)
            terms[t] = compute_term_squares(&linear, t);
    }
    return terms;
}

bool compute_adjusted_block_squares(const LeastSquares *fit, Observations observations,
                                    Monitor *monitor, SumOfSquares *blocks, Error *error)
{
    *blocks = (SumOfSquares){};
    if (!fit->blocks.df)
        return true;
    SCOPED_POOL(pool);
    const LinearModel *model = fit->model;
    ModelTerm *terms = NEW(pool, ModelTerm, model->term_count);
    size_t count = 0;
    for (size_t t = 1; t < model->term_count; t++)
        if (fit->terms[t].df)
            terms[count++] = model->terms[t];
    observations.blocks = nullptr;
    const LeastSquares *unblocked = least_squares_fit(
        pool, model_replace_terms(pool, model, terms, count, error), observations, monitor, error);
    if (unblocked)
        *blocks = (SumOfSquares){unblocked->residual.df - fit->residual.df,
                                 fmax(unblocked->residual.sum - fit->residual.sum, 0)};
    return unblocked;
}

SumOfSquares compute_blending_squares(const LeastSquares *fit)
{
    SCOPED_POOL(pool);
    const LinearModel *model = fit->model;
    double *sort_keys = NEW(pool, double, model->term_count);
    for (size_t t = 0; t < model->term_count; t++)
        sort_keys[t] =
            (double)(t + (model_count_term_factors(model, &model->terms[t], FACTOR_COMPONENT)
                              ? model->term_count
                              : 0));
    const SumOfSquares *terms = compute_reordered_squares(pool, fit, sort_keys);
    SumOfSquares total = {};
    for (size_t t = 1; t < model->term_count; t++)
        if (model_is_blending_term(model, &model->terms[t])) {
            total.df += terms[t].df;
            total.sum += terms[t].sum;
        }
    return total;
}
