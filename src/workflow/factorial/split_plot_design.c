#include "workflow/factorial/split_plot_design.h"

#include "factorial/design/point_search.h"

#include <math.h>

constexpr double COMPARISON_WORK_FRACTION = 0.06;

static Runs improve_runs(Pool *pool, const FactorialProblem *problem, Runs start, uint64_t seed,
                         Monitor *monitor)
{
    SCOPED_POOL(scratch);
    const FactorialEffort effort = {seed, .work_fraction = COMPARISON_WORK_FRACTION,
                                    .start = start};
    Search *search = point_search_new(scratch, problem, effort, nullptr);
    return search && search_run_to_completion(search, monitor) ? point_search_get_runs(pool, search)
                                                               : start;
}

static double score_runs(const FactorialProblem *problem, Runs runs)
{
    return factorial_select_score(factorial_compute_scores(problem, runs), problem->criterion);
}

static FactorialProblem remove_plots(FactorialProblem problem)
{
    problem.plot_count = 0;
    problem.noise *= 1 + problem.variance_ratio;
    return problem;
}

static const Matrix *compute_covariance(Pool *pool, const FactorialProblem *problem, Runs runs)
{
    Matrix *factor = factorial_compute_precision(pool, problem, runs);
    return factorize_precision(factor) ? cholesky_invert(pool, factor) : nullptr;
}

static double compute_sd_ratio(const FactorialProblem *problem, const Matrix *restricted,
                               const Matrix *randomized, bool is_hard)
{
    const LinearModel *model = problem->model;
    double sum = 0, count = 0;
    for (size_t t = 1; restricted && randomized && t < model->term_count; t++) {
        const ModelTerm *term = &model->terms[t];
        if (term->order > 1 || model_is_blending_term(model, term) ||
            problem->is_hard[term->factors[0]] != is_hard)
            continue;
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++, count++)
            sum += AT(restricted, j, j) / AT(randomized, j, j);
    }
    return count > 0 ? sqrt(sum / count) : NAN;
}

SplitPlotComparison compare_split_plot(const FactorialProblem *problem,
                                       const FactorialDesign *design, uint64_t seed,
                                       Monitor *monitor)
{
    SCOPED_POOL(pool);
    const double ratio = problem->variance_ratio;
    const double ratios[] = {ratio / 10, ratio > 0 ? ratio : 1, ratio > 0 ? 10 * ratio : 10};
    SplitPlotComparison comparison = {.nominal_index = ratio > 0};
    const FactorialProblem randomized = remove_plots(*problem);
    const Runs randomized_runs = improve_runs(pool, &randomized, design->runs, seed, monitor);
    for (size_t i = 0; i < COMPARED_RATIO_COUNT; i++) {
        FactorialProblem varied = *problem;
        varied.variance_ratio = ratios[i];
        const FactorialProblem unrestricted = remove_plots(varied);
        const double criterion = score_runs(&varied, design->runs);
        const Runs best = i == comparison.nominal_index
                              ? design->runs
                              : improve_runs(pool, &varied, design->runs, seed, monitor);
        comparison.rows[i] = (RatioComparison){
            ratios[i], criterion,
            fmin(compute_relative_efficiency(problem, criterion, score_runs(&varied, best)), 1),
            compute_relative_efficiency(problem, criterion,
                                        score_runs(&unrestricted, randomized_runs))};
    }
    const Matrix *covariance = compute_covariance(pool, problem, design->runs);
    const Matrix *randomized_covariance = compute_covariance(pool, &randomized, randomized_runs);
    comparison.hard_sd_ratio = compute_sd_ratio(problem, covariance, randomized_covariance, true);
    comparison.easy_sd_ratio = compute_sd_ratio(problem, covariance, randomized_covariance, false);
    return comparison;
}
