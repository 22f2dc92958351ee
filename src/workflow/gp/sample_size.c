#include "workflow/gp/sample_size.h"

#include "study/gp_pending.h"
#include "workflow/gp/target_df.h"
#include "workflow/gp/trial_design.h"
#include "workflow/gp/units.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

constexpr int MAX_GROUPS = 24; /* more distinct schedules give negligible gain */
constexpr int MAX_VISIT_CHOICES = 24;
constexpr int MAX_SWEEP_SIZES = 400;
constexpr double SIZE_SEARCH_EFFORT = 0.03;

bool init_size_search(Call *call, GpCriterion criterion, bool uses_mode,
                      SampleSizeSearch *size_search)
{
    Pool *scratch = call->scratch;
    GpStudy *study = COPY(scratch, GpStudy, &call->study->gp, 1);
    gp_archive_design(scratch, study, false);
    *size_search =
        (SampleSizeSearch){call,
                           NEW(scratch, GpDesignContext, 1),
                           {criterion, .effort = {call->study->seed, study->stage_count, 1, 0}}};
    const Constraints constraints = gp_get_constraints(study);
    if (!gp_init_context(scratch, call->workspace, study, size_search->context, call->error))
        return false;
    if (uses_mode)
        size_search->context->fit = gp_fit_select_mode(scratch, size_search->context->fit);
    size_search->request.rules =
        constraints_compile(scratch, size_search->context->targets, &constraints, call->error);
    return size_search->request.rules &&
           compute_design_posterior(call->workspace, size_search->context, call->error);
}

static SampleSizeResult score_size(Pool *pool, const SampleSizeSearch *size_search,
                                   const BatchRequest *request, Batch batch)
{
    const GpStudy *study = size_search->context->study;
    const Scorer *scorer = scorer_new_for_batch(pool, size_search->context->posterior, batch);
    const GpCriterion criterion = request->criterion, estimand = get_estimand_criterion(study);
    const BatchScores scores = batch_evaluate(
        criterion_state_new(pool, scorer, criterion == CRITERION_KL, request->visits), scorer,
        batch);
    const double cost = get_stage_cost(study, request->subjects, batch_count_visits(batch));
    return (SampleSizeResult){
        request->subjects,
        request->visits,
        cost,
        scores.gain[criterion] * scorer_count_curves(scorer, criterion),
        get_target_sd(study, scores.value[CRITERION_BATCH]),
        get_target_sd(study, scores.value[CRITERION_MEAN]),
        get_target_sd(study, scores.value[CRITERION_DIFFERENCE]),
        get_stage_benefit(study, scorer->baseline[estimand], scores.value[estimand]) - cost};
}

/* Fails if the size is infeasible under the constraints, or on cancellation. */
static bool evaluate_size(const SampleSizeSearch *size_search, size_t subjects, size_t visits,
                          SampleSizeResult *size)
{
    Call *call = size_search->call;
    GridConstraints rules = *size_search->request.rules;
    Constraints *constraints = &rules.constraints;
    if (!constraints->capacity &&
        (!constraints->max_schedules || constraints->max_schedules > MAX_GROUPS)) {
        constraints->max_schedules = MAX_GROUPS / size_search->context->posterior->arm_count;
        rules.is_schedule_limit_per_arm = true;
    }
    BatchRequest request = {size_search->request.criterion, &rules, subjects, visits,
                            .effort = size_search->request.effort};
    request.effort.effort = SIZE_SEARCH_EFFORT;
    SCOPED_POOL(scratch);
    Batch batch;
    const bool found =
        check_visit_count(size_search->context->study, visits, call->error) &&
        search_batch(scratch, size_search->context, &request, call->monitor, &batch, call->error) &&
        monitor_report_progress(call->monitor, "trying sizes", 0, call->error);
    if (found)
        *size = score_size(scratch, size_search, &request, batch);
    return found;
}

static double get_objective(const SampleSizeResult *size)
{
    return !size->subjects            ? -INFINITY
           : isnan(size->net_benefit) ? size->utility
                                      : size->net_benefit;
}

/* An infeasible size gives a result with 0 subjects. */
static SampleSizeResult evaluate_size_or_zero(const SampleSizeSearch *size_search, size_t subjects,
                                              size_t visits)
{
    SampleSizeResult size;
    return evaluate_size(size_search, subjects, visits, &size) ? size : (SampleSizeResult){};
}

/* Bisection on a unimodal objective, where sizes above some limit may be infeasible: the maximum is
 * the first size whose successor is no better. The step grows with the size, to exceed the noise of
 * short searches. */
static SampleSizeResult find_best_subject_count(const SampleSizeSearch *size_search, size_t visits,
                                                size_t high)
{
    SampleSizeResult best = evaluate_size_or_zero(size_search, high, visits);
    if (best.subjects && isnan(best.net_benefit))
        return best;
    for (size_t low = 1; low < high && !monitor_is_cancelled(size_search->call->monitor);) {
        const size_t middle = (size_t)sqrt((double)low * (double)high);
        const size_t step = middle / 16 + 1, next = MIN(middle + step, high);
        const SampleSizeResult pair[] = {evaluate_size_or_zero(size_search, middle, visits),
                                         evaluate_size_or_zero(size_search, next, visits)};
        const bool rising = get_objective(&pair[1]) > get_objective(&pair[0]);
        if (get_objective(&pair[rising]) > get_objective(&best))
            best = pair[rising];
        low = rising ? middle + 1 : low;
        high = rising ? high : middle;
    }
    return best;
}

static size_t get_max_subjects_for_budget(const GpStudy *study, size_t visits, double budget)
{
    const double fixed_cost = get_stage_cost(study, 0, 0),
                 subject_cost = get_stage_cost(study, 1, visits) - fixed_cost;
    return (size_t)fmax(0,
                        fmin(budget < fixed_cost ? 0 : (budget - fixed_cost) / subject_cost + 1e-9,
                             MAX_BATCH_SUBJECTS));
}

bool find_best_size(const SampleSizeSearch *size_search, size_t visits, double budget,
                    SampleSizeList *candidates, SampleSizeResult *best)
{
    Call *call = size_search->call;
    const GpStudy *study = size_search->context->study;
    const size_t first = visits ? visits : 1,
                 last = visits ? visits : size_search->context->targets.count;
    if (!get_max_subjects_for_budget(study, first, budget))
        return FAIL(call->error, "a budget of %.6g does not pay for one subject, who costs %.6g",
                    budget, get_stage_cost(study, 1, first));
    SampleSizeResult *sizes = NEW(call->scratch, SampleSizeResult, MAX_VISIT_CHOICES);
    size_t count = 0, stall_count = 0;
    *best = (SampleSizeResult){};
    for (size_t k = first; k <= last && count < MAX_VISIT_CHOICES && stall_count < 3 &&
                           get_max_subjects_for_budget(study, k, budget);
         k += k / 8 + 1) {
        sizes[count] =
            find_best_subject_count(size_search, k, get_max_subjects_for_budget(study, k, budget));
        if (monitor_is_cancelled(call->monitor))
            return FAIL(call->error, "cancelled");
        if (!sizes[count].subjects)
            continue;
        stall_count = get_objective(&sizes[count]) > get_objective(best) ? 0 : stall_count + 1;
        if (!stall_count)
            *best = sizes[count];
        count++;
    }
    *candidates = (SampleSizeList){count, sizes};
    return count > 0; /* otherwise call->error holds the last constraint violation */
}

bool sweep_sizes(const SampleSizeSearch *size_search, CountList subjects, CountList visits,
                 SampleSizeList *feasible)
{
    Call *call = size_search->call;
    const size_t count = size_multiply(subjects.count, visits.count);
    if (count > MAX_SWEEP_SIZES)
        return FAIL(call->error, "a sweep may try at most %d sizes, not %zu", MAX_SWEEP_SIZES,
                    count);
    *feasible = (SampleSizeList){0, NEW(call->scratch, SampleSizeResult, count)};
    for (size_t i = 0; i < count; i++) {
        if (!monitor_report_progress(call->monitor, "trying sizes", (double)i / (double)count,
                                     call->error))
            return false;
        feasible->count +=
            evaluate_size(size_search, subjects.items[i % subjects.count],
                          visits.items[i / subjects.count], &feasible->items[feasible->count]);
    }
    return feasible->count && !monitor_is_cancelled(call->monitor);
}

/* Finds the smallest subject count that reaches `target_sd` or, if none does, the largest feasible
 * one. The count is 0 if `current_sd` already reaches it. */
static bool find_min_subjects(const SampleSizeSearch *size_search, size_t visits, double current_sd,
                              double target_sd, RequiredSize *required)
{
    const GpCriterion criterion = size_search->request.criterion;
    *required = (RequiredSize){.sd = current_sd, .is_reached = current_sd <= target_sd};
    /* Invariant: `low` misses the target; `high` meets it or is infeasible. */
    for (size_t low = 0, high = required->is_reached ? 0 : MAX_BATCH_SUBJECTS + 1;
         low + 1 < high;) {
        const size_t middle = !low ? 1 : 4 * low < high ? 2 * low : (low + high) / 2;
        SampleSizeResult size = {};
        const bool feasible = evaluate_size(size_search, middle, visits, &size);
        if ((!feasible && !low) || monitor_is_cancelled(size_search->call->monitor))
            return false;
        const double sd = criterion == CRITERION_DIFFERENCE ? size.difference_sd
                          : criterion == CRITERION_MEAN     ? size.mean_sd
                                                            : size.subject_sd;
        const bool meets_target = feasible && sd <= target_sd;
        if (meets_target || (feasible && !required->is_reached))
            *required = (RequiredSize){size.subjects, size.cost, sd, meets_target};
        *(meets_target || !feasible ? &high : &low) = middle;
    }
    return true;
}

static double compute_current_sd(const SampleSizeSearch *size_search)
{
    const GpCriterion criterion = size_search->request.criterion;
    const Scorer *scorer = scorer_new(size_search->call->scratch, size_search->context->posterior,
                                      (Allocation){.sizes = {1}});
    return get_target_sd(
        size_search->context->study,
        scorer->baseline[criterion_is_about_means(criterion) ? criterion : CRITERION_BATCH]);
}

/* Repeats the search with the same covariance and no earlier subjects. This replaces the cached
 * posterior, which invalidates that of `size_search`. */
static bool find_size_without_pilot(const SampleSizeSearch *size_search, double target_sd,
                                    PrecisionResult *found)
{
    Call *call = size_search->call;
    GpDesignContext context = *size_search->context;
    const GpStudy *study = context.study;
    found->pilot_count = study->data->subject_count;
    found->pending_count = context.input.past->subject_count - found->pilot_count;
    if (!context.input.past->subject_count)
        return true;
    context.input.past =
        gp_attach_regressors(call->scratch, &study->arms, &gp_empty_data, study->data);
    context.averaged_posterior = nullptr;
    const SampleSizeSearch new_search = {call, &context, size_search->request};
    return compute_design_posterior(call->workspace, &context, call->error) &&
           find_min_subjects(&new_search, found->visits, compute_current_sd(&new_search), target_sd,
                             &found->without_pilot);
}

bool find_precision_size(const SampleSizeSearch *size_search, size_t visits, double target_sd,
                         PrecisionResult *found)
{
    Call *call = size_search->call;
    const GpDesignContext *context = size_search->context;
    Error reason;
    if (!check_target_is_observed(context, &reason))
        return FAIL(call->error, "%s. " UNOBSERVED_TARGET_ADVICE, reason.message);
    if (!scorer_check_criterion(scorer_new(call->scratch, context->posterior, (Allocation){}),
                                size_search->request.criterion, call->error))
        return false;
    const double current_sd = compute_current_sd(size_search);
    *found = (PrecisionResult){.visits = visits, .current_sd = current_sd};
    if (!find_min_subjects(size_search, visits, current_sd, target_sd, &found->estimated))
        return false;
    const FitSettings *settings = &context->study->settings.fit;
    if (!found->estimated.is_reached || is_covariance_fixed(settings))
        return find_size_without_pilot(size_search, target_sd, found);
    /* Multiplying the variances by a factor is equivalent to dividing target_sd by its root. */
    found->df = compute_target_df(context);
    found->variance_factor = found->df / gsl_cdf_chisq_Pinv(1 - CAUTIOUS_LEVEL, found->df);
    return find_min_subjects(size_search, visits, current_sd,
                             target_sd / sqrt(found->variance_factor), &found->cautious) &&
           find_size_without_pilot(size_search, target_sd, found);
}
