#include "workflow/factorial/power.h"

#include "stats/power.h"
#include "workflow/factorial/whole_plots.h"

#include <math.h>

PowerBasis build_power_basis(Pool *pool, const FactorialStudy *study, const FactorialDesign *design,
                             double variance_ratio)
{
    if (has_whole_plots(study, design)) {
        const Strata strata = summarize_all_runs(pool, study, design);
        if (strata.plot_count < strata.row_count)
            return power_basis_from_strata(pool, study->layout, strata, variance_ratio);
    }
    return power_basis_from_fit(least_squares_fit(
        pool, study->layout, collect_all_runs(pool, study, design), nullptr, nullptr));
}

bool complete_power_goal(Call *call, PowerGoal *goal)
{
    const EffectPosterior *posterior = call_get_posterior(call);
    if (!posterior)
        return false;
    if (posterior->model->term_count < 2)
        return FAIL(call->error, "the model has no terms to test");
    if (goal->alpha < 1e-12 || goal->alpha > 0.5)
        return FAIL(call->error, "alpha must be from 1e-12 to 0.5, not %g", goal->alpha);
    if (!(goal->power > goal->alpha && goal->power < 1))
        return FAIL(call->error, "power must be between alpha=%g and 1, not %g", goal->alpha,
                    goal->power);
    if (isnan(goal->sd))
        goal->sd = sqrt(posterior->noise.variance);
    return !(goal->effect > 1e6 * goal->sd) ||
           FAIL(call->error, "effect=%g is more than a million times the sd, %g", goal->effect,
                goal->sd);
}

/* Sizes are counted in steps of `step` runs. */
typedef struct {
    PowerBasis basis;
    PowerGoal goal;
    size_t step, earlier_count;
} Extrapolation;

static TermSensitivity extrapolate_weakest_term(const Extrapolation *from, size_t size)
{
    return find_weakest_term(&from->basis, from->earlier_count + size * from->step, from->goal);
}

static double extrapolate_power(size_t size, const void *context)
{
    const Extrapolation *from = context;
    return compute_term_power(extrapolate_weakest_term(from, size), from->goal);
}

static bool fail_unreachable(Call *call, const FactorialStudy *study, const Extrapolation *from,
                             size_t max_size)
{
    const TermSensitivity weakest = extrapolate_weakest_term(from, max_size);
    const char *name =
        format_term(call->scratch, study->factors, &study->layout->terms[weakest.term]);
    if (isnan(weakest.precision))
        return FAIL(call->error, "the designs found cannot estimate %s, so it has no power", name);
    return FAIL(call->error, "%s cannot reach power=%g at effect=%g %s", name, from->goal.power,
                from->goal.effect,
                weakest.stratum == STRATUM_PLOT
                    ? "with these whole plots, however many runs they have; raise plots="
                    : pool_format(call->scratch, "within %d runs", MAX_DESIGN_RUNS));
}

/* Each design found predicts the size to try next, within the interval that is still open. */
bool find_powered_run_count(Call *call, const FactorialStudy *study, PowerGoal goal,
                            FactorialEffort effort, FactorialProblem *problem)
{
    const size_t step = MAX(problem->plot_count, 1), max_size = MAX_DESIGN_RUNS / step,
                 parameter_count = study->layout->parameter_count;
    Extrapolation from = {.goal = goal,
                          .step = step,
                          .earlier_count =
                              study->data.runs.count + designs_count_runs(study->pending)};
    size_t size = problem->run_count / step, sufficient = max_size + 1;
    size_t insufficient =
        MAX(MAX(problem->block_count, problem->center_count + 1) - 1, problem->plot_count) / step;
    while (insufficient + 1 < sufficient) {
        SCOPED_POOL(pool);
        size = MIN(MAX(size, insufficient + 1), sufficient - 1);
        problem->run_count = size * step;
        const uint16_t *groups = problem_assign_groups(pool, problem);
        FactorialDesign design = {.blocks = problem->block_count ? groups : nullptr,
                                  .plots = problem->plot_count ? groups : nullptr};
        if (!run_search_to_completion(pool, problem, effort, call->monitor, &design.runs,
                                      call->error)) {
            /* Below a sufficient size, the runs may be too few for the search. */
            if (sufficient > max_size ||
                !monitor_report_progress(call->monitor, "searching", 0, call->error))
                return false;
            insufficient = size;
            continue;
        }
        from.basis = build_power_basis(pool, study, &design, problem->variance_ratio);
        if (extrapolate_power(size, &from) >= goal.power)
            sufficient = size;
        else
            insufficient = size;
        const size_t predicted = power_find_sample_size(extrapolate_power, &from, goal.power,
                                                        insufficient + 1, max_size);
        const bool may_be_too_small = size * step < 3 * parameter_count + problem->block_count &&
                                      size < max_size &&
                                      isnan(extrapolate_weakest_term(&from, size).precision);
        if (!predicted && sufficient > max_size && !may_be_too_small)
            return fail_unreachable(call, study, &from, max_size);
        size = predicted;
    }
    problem->run_count = sufficient * step;
    return sufficient <= max_size ||
           FAIL(call->error, "a design takes at most %d runs", MAX_DESIGN_RUNS);
}
