#include "gp/design/setup.h"

#include <math.h>

constexpr double MAX_SWEEP_COST = 3e7;       /* nanoseconds for one sweep over all subjects */
constexpr double MAX_TRIAL_SWEEP_COST = 5e6; /* with arms, where the search has less work */

void set_priors_from_fit(Pool *pool, DesignPosteriorInput *input, const GpFit *fit,
                         bool use_average)
{
    const Times observed_times = {input->past->distinct_count, input->past->distinct_times};
    const Times knots = knots_choose(pool, input->grid, observed_times, gp_fit_get_spacing(fit));
    input->prior_count = use_average ? 1 : gp_fit_count_components(fit);
    GpPrior *priors = NEW(pool, GpPrior, input->prior_count);
    for (size_t m = 0; m < input->prior_count; m++)
        priors[m] = use_average ? gp_fit_average_priors(pool, fit, knots)
                                : gp_fit_build_prior(pool, fit, m, knots);
    input->priors = priors;
}

bool should_average_for_search(const GpProblem *problem)
{
    const CostModel costs = gp_problem_estimate_costs(problem);
    const double sweep = (double)problem->start.count *
                         (costs.select_group_ns + (double)problem->visit_count * costs.scan_ns);
    return problem->scorer->posterior->component_count > 1 &&
           sweep >
               (problem->scorer->posterior->arm_count > 1 ? MAX_TRIAL_SWEEP_COST : MAX_SWEEP_COST);
}

bool should_average_for_report(const GpFit *fit, size_t points, size_t enrolled)
{
    const double components = (double)gp_fit_count_components(fit),
                 size = (double)(gp_count_mean_curves(&gp_fit_get_data(fit)->regressors) * points) +
                        20;
    return components > 1 && components * size * size * (1 + (double)enrolled) > 3e6;
}

InformationGain compute_fit_information_gain(Pool *pool, const GpFit *fit, Times grid,
                                             const GpData *past, const GpData *added)
{
    if (gp_count_mean_curves(&past->regressors) > 1)
        return (InformationGain){NAN, NAN};
    const GpRows rows = gp_data_get_rows(pool, added);
    DesignPosteriorInput input = {.grid = grid, .past = gp_data_add_rows(pool, past, &rows)};
    set_priors_from_fit(pool, &input, fit, should_average_for_report(fit, grid.count, 0));
    return gp_compute_information_gain(input.priors, input.prior_count, grid, past, added);
}
