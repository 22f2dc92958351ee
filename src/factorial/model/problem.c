#include "factorial/model/problem.h"

#include "factorial/model/coefficients.h"
#include "factorial/model/least_squares.h"
#include "stats/strata.h"

#include <math.h>

/* A pivot below this fraction of its diagonal element is treated as zero. */
constexpr double SINGULAR_TOLERANCE = 1e-10;

bool factorize_precision(Matrix *precision)
{
    if (!cholesky_factorize(precision))
        return false;
    for (size_t i = 0; i < precision->size1; i++) {
        const double *row = &AT(precision, i, 0);
        if (fabs(row[i]) <= sqrt(SINGULAR_TOLERANCE) * cblas_dnrm2((int)i + 1, row, 1))
            return false;
    }
    return true;
}

const uint16_t *assign_consecutive_blocks(Pool *pool, size_t run_count, size_t block_count)
{
    uint16_t *blocks = block_count ? NEW(pool, uint16_t, run_count) : nullptr;
    for (size_t r = 0; blocks && r < run_count; r++)
        blocks[r] = (uint16_t)(r * block_count / run_count);
    return blocks;
}

const uint16_t *problem_assign_groups(Pool *pool, const FactorialProblem *problem)
{
    if (!problem->block_sizes)
        return assign_consecutive_blocks(
            pool, problem->run_count,
            MIN(MAX(problem->block_count, problem->plot_count), problem->run_count));
    uint16_t *blocks = NEW(pool, uint16_t, problem->run_count);
    for (size_t b = 0, r = 0; b < problem->block_count; b++)
        for (size_t i = 0; i < problem->block_sizes[b] && r < problem->run_count; i++)
            blocks[r++] = (uint16_t)b;
    return blocks;
}

Matrix *model_compute_criterion_weights(Pool *pool, const LinearModel *model,
                                        FactorialCriterion criterion)
{
    if (criterion == CRITERION_I)
        return model_compute_moments(pool, model);
    if (!model_has_mixture(model))
        return matrix_new_identity(pool, model->parameter_count);
    const Matrix *map = model_compute_coefficient_map(pool, model);
    return matrix_new_product(pool, "TN", map, map);
}

/* Returns X' V^-1 X for the whole plots of `problem`. */
static Matrix *compute_split_plot_information(Pool *pool, const FactorialProblem *problem,
                                              Runs runs, const uint16_t *groups)
{
    uint32_t *plots = NEW(pool, uint32_t, runs.count);
    for (size_t r = 0; r < runs.count; r++)
        plots[r] = groups[r];
    const Strata strata =
        strata_summarize(pool, model_compute_matrix(pool, problem->model, runs),
                         (Grouping){plots, .plot_count = plots[runs.count - 1] + 1});
    const double variances[STRATUM_COUNT] = {1, problem->variance_ratio};
    return strata_compute_gram(pool, &strata, variances, false).gram;
}

Matrix *factorial_compute_precision(Pool *pool, const FactorialProblem *problem, Runs runs)
{
    Matrix *precision = matrix_copy(pool, problem->precision);
    if (!runs.count)
        return precision;
    SCOPED_POOL(scratch);
    FactorialProblem sized = *problem;
    sized.run_count = runs.count;
    const uint16_t *groups = problem_assign_groups(scratch, &sized);
    matrix_add(precision, 1 / problem->noise,
               problem->plot_count
                   ? compute_split_plot_information(scratch, problem, runs, groups)
                   : compute_information_matrix(scratch, problem->model,
                                                (Observations){runs, groups, nullptr}));
    return precision;
}

FactorialScores factorial_compute_scores(const FactorialProblem *problem, Runs runs)
{
    FactorialScores scores = {NAN, NAN, NAN};
    SCOPED_POOL(pool);
    Matrix *factor = factorial_compute_precision(pool, problem, runs);
    if (factorize_precision(factor)) {
        const Matrix *covariance = cholesky_invert(pool, factor);
        scores.d = cholesky_get_log_det(factor);
        scores.a =
            model_has_mixture(problem->model)
                ? matrix_compute_inner_product(covariance, model_compute_criterion_weights(
                                                               pool, problem->model, CRITERION_A))
                : cblas_dasum((int)covariance->size1, covariance->data, (int)covariance->tda + 1);
        scores.i =
            matrix_compute_inner_product(covariance, model_compute_moments(pool, problem->model));
    }
    return scores;
}

double compute_relative_efficiency(const FactorialProblem *problem, double value, double reference)
{
    return problem->criterion == CRITERION_D
               ? exp((value - reference) / (double)problem->model->parameter_count)
               : reference / value;
}

bool factorial_is_run_allowed(const FactorialProblem *problem, const uint8_t *run)
{
    const size_t factor_count = problem->model->factor_count;
    for (size_t rule = 0; rule < problem->forbidden_count; rule++) {
        size_t f = 0;
        while (f < factor_count && (problem->forbidden[rule].levels[f] >> run[f] & 1))
            f++;
        if (f == factor_count)
            return false;
    }
    return true;
}

size_t count_infeasible_runs(const FactorialProblem *problem, Runs runs)
{
    size_t count = 0;
    for (size_t r = 0; r < runs.count; r++)
        count += !factorial_is_run_allowed(problem, model_get_run(problem->model, runs, r));
    return count;
}
