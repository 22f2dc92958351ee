#include "factorial/analysis/term_power.h"

#include "stats/power.h"

#include <gsl/gsl_math.h>
#include <math.h>

PowerBasis power_basis_from_fit(const LeastSquares *fit)
{
    const size_t used = fit->cholesky.rank + fit->block_means->size1 - 1;
    return (PowerBasis){fit->model,
                        fit->count,
                        {fit->count > used ? fit->count - used : 0},
                        .information = fit->gram};
}

PowerBasis power_basis_from_strata(Pool *pool, const LinearModel *model, Strata strata,
                                   double variance_ratio)
{
    const StratumAnalysis analysis = strata_analyze(pool, &strata);
    return (PowerBasis){model,
                        strata.row_count,
                        {analysis.residual_df[STRATUM_RUN], analysis.residual_df[STRATUM_PLOT]},
                        nullptr,
                        strata,
                        analysis,
                        variance_ratio};
}

/* The coefficients of `term` for an effect of 1. */
static Matrix *build_unit_effect(Pool *pool, const LinearModel *model, size_t term)
{
    const ModelTerm *factors = &model->terms[term];
    Matrix *coefficients = matrix_new(pool, model_get_term_size(model, term), 1);
    for (size_t c = 0; c < coefficients->size1; c++) {
        double value = model_is_blending_term(model, factors) ? 1 : 0.5;
        for (size_t i = factors->order, quotient = c; i-- > 0;) {
            const size_t size = model->levels[factors->factors[i]] - 1U, level = quotient % size;
            value *= level == 0 ? 1 : level == 1 ? -1 : 0;
            quotient /= size;
        }
        AT(coefficients, c, 0) = value;
    }
    return coefficients;
}

/* b' C^-1 b, where C is the term's block of `covariance`. */
static double compute_precision(const LinearModel *model, size_t term,
                                const SemidefiniteCholesky *cholesky, const Matrix *covariance)
{
    SCOPED_POOL(pool);
    const size_t first = model->term_offsets[term], size = model_get_term_size(model, term);
    for (size_t c = first; c < first + size; c++)
        if (!semidefinite_is_estimable(cholesky, c, &(double){1}, 1))
            return NAN;
    const gsl_matrix_const_view block =
        gsl_matrix_const_submatrix(covariance, first, first, size, size);
    Matrix *factor = matrix_copy(pool, &block.matrix),
           *effect = build_unit_effect(pool, model, term);
    if (!cholesky_factorize(factor))
        return NAN;
    cholesky_whiten(factor, effect);
    return matrix_compute_inner_product(effect, effect);
}

const TermSensitivity *compute_term_sensitivities(Pool *pool, const PowerBasis *basis,
                                                  size_t run_count)
{
    SCOPED_POOL(scratch);
    const LinearModel *model = basis->model;
    const double scale = (double)run_count / (double)basis->run_count,
                 added_df = (double)run_count - (double)basis->run_count;
    const SemidefiniteCholesky cholesky = semidefinite_factorize(
        scratch,
        basis->information
            ? basis->information
            : compute_plot_information(scratch, &basis->strata, scale * basis->variance_ratio),
        GRAM_PIVOT_TOLERANCE);
    const Matrix *covariance = semidefinite_invert(scratch, &cholesky);
    TermSensitivity *terms = NEW(pool, TermSensitivity, model->term_count - 1);
    for (size_t t = 1; t < model->term_count; t++) {
        const Stratum stratum =
            basis->information ? STRATUM_RUN : get_term_stratum(model, &basis->analysis, t);
        terms[t - 1] = (TermSensitivity){
            t, model_get_term_size(model, t), stratum,
            (double)basis->residual_df[stratum] + (stratum == STRATUM_RUN ? added_df : 0),
            scale * compute_precision(model, t, &cholesky, covariance)};
    }
    return terms;
}

static bool has_test(TermSensitivity term)
{
    return term.denominator_df > 0 && !isnan(term.precision);
}

double compute_term_power(TermSensitivity term, PowerGoal goal)
{
    return has_test(term)
               ? power_compute_f(goal.alpha, term.precision * gsl_pow_2(goal.effect / goal.sd),
                                 (double)term.df, term.denominator_df)
               : NAN;
}

double compute_detectable_effect(TermSensitivity term, PowerGoal goal)
{
    return has_test(term)
               ? goal.sd * sqrt(power_find_f_noncentrality(goal.alpha, goal.power, (double)term.df,
                                                           term.denominator_df) /
                                term.precision)
               : NAN;
}

TermSensitivity find_weakest_term(const PowerBasis *basis, size_t run_count, PowerGoal goal)
{
    SCOPED_POOL(pool);
    const TermSensitivity *terms = compute_term_sensitivities(pool, basis, run_count);
    size_t weakest = 0;
    double min_power = INFINITY;
    for (size_t i = 0; i + 1 < basis->model->term_count; i++) {
        const double power = isnan(terms[i].precision) ? -2
                             : has_test(terms[i])      ? compute_term_power(terms[i], goal)
                                                       : -1;
        if (power < min_power - 1e-12) {
            min_power = power;
            weakest = i;
        }
    }
    return terms[weakest];
}
