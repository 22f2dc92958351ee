#include "gp/simulate/quick_design.h"

#include "gp/design/searches.h"
#include "gp/design/setup.h"
#include "gp/design/target.h"

static const GpProblem *build_problem(Pool *pool, const GpFit *fit,
                                      const QuickDesignRequest *request, bool use_average,
                                      Error *error)
{
    if (request->visit_count > MAX_VISITS) {
        error_set(error, "a subject may have at most %d visits", MAX_VISITS);
        return nullptr;
    }
    DesignPosteriorInput input = {
        .grid = request->grid,
        .target = target_build_weights(pool, request->grid, TARGET_CURVE, (TimeSpans){}, error),
        .past = gp_fit_get_inliers(fit),
        .with_kl = request->criterion == CRITERION_KL};
    set_priors_from_fit(pool, &input, fit, use_average);
    const DesignPosterior *posterior = design_posterior_new(pool, &input, nullptr, error);
    Allocation allocation = {};
    for (size_t s = 0; posterior && s < request->subject_count; s++)
        allocation.sizes[(request->first_index + s) % posterior->arm_count]++;
    return posterior
               ? gp_problem_new(pool, scorer_new(pool, posterior, allocation), request->criterion,
                                constraints_compile(pool, request->grid, &(Constraints){}, error),
                                request->visit_count, error)
               : nullptr;
}

const uint16_t *gp_find_quick_design(Pool *pool, const GpFit *fit,
                                     const QuickDesignRequest *request, Error *error)
{
    SCOPED_POOL(scratch);
    const GpProblem *problem = build_problem(
        scratch, fit, request, should_average_for_report(fit, request->grid.count, 0), error);
    if (problem && should_average_for_search(problem))
        problem = build_problem(scratch, fit, request, true, error);
    if (!problem)
        return nullptr;
    const GpEffort effort = {request->seed, request->stage, request->effort, 0};
    uint16_t *cells = NEW(pool, uint16_t, request->subject_count * request->visit_count);
    const Batch best = anneal_run_to_completion(scratch, problem, effort, nullptr).batch;
    size_t next_groups[MAX_ARMS] = {}; /* the batch has a group per subject, ordered by arm */
    for (size_t arm = 1; arm < MAX_ARMS; arm++)
        next_groups[arm] = next_groups[arm - 1] + problem->scorer->allocation.sizes[arm - 1];
    for (size_t s = 0; s < request->subject_count; s++) {
        const size_t arm = (request->first_index + s) % problem->scorer->posterior->arm_count;
        batch_write_cells((Batch){1, &best.groups[next_groups[arm]++]}, request->visit_count,
                          cells + s * request->visit_count);
    }
    return cells;
}
