#include "workflow/gp/design_context.h"

#include "gp/design/setup.h"
#include "gp/design/target.h"
#include "gp/model/grid.h"
#include "gp/model/row_buffer.h"
#include "gp/model/stack.h"
#include "study/gp_pending.h"
#include "workflow/gp/missingness.h"
#include "workflow/gp/trial_design.h"

#include <math.h>
#include <string.h>

constexpr double UNCONSTRAINED_EFFORT = 0.25;
constexpr double MAX_ENROLLED_CELLS = 8e6; /* enrolled subjects x knots x grid points */
constexpr size_t MAX_STACKED_KNOTS = 2000; /* mean curves x knots, with arms or covariates */

/* A target may pass the observed times by this fraction of their range, as a round grid does. */
static constexpr double EXTRAPOLATION_TOLERANCE = 0.1;

bool gp_init_context(Pool *pool, Workspace *workspace, const GpStudy *study,
                     GpDesignContext *context, Error *error)
{
    *context = (GpDesignContext){study, .input.past = study->data, .pool = pool};
    if (!gp_require_grid(pool, study, &context->targets, error))
        return false;
    context->input.grid = context->targets;
    if (study->pending) {
        const GpRows rows = gp_data_get_rows(pool, study->pending);
        context->input.past = gp_data_add_rows(pool, study->data, &rows);
    }
    context->input.past =
        gp_attach_regressors(pool, &study->arms, context->input.past, study->data);
    context->fit = gp_get_cached_fit(workspace, study, error);
    return context->fit;
}

/* The target weight matrix W on the context's grid; non-target times have weight 0. */
static const Matrix *build_target_weights(Pool *pool, const GpDesignContext *context, Error *error)
{
    const GpSettings *settings = &context->study->settings;
    const Times targets = context->targets, grid = context->input.grid;
    const Matrix *weights =
        target_build_weights(pool, targets, settings->target, settings->target_span, error);
    if (!weights || grid.count == targets.count)
        return weights;
    const size_t *grid_indices = map_grid_to_knots(pool, targets, grid);
    Matrix *expanded = matrix_new(pool, grid.count, grid.count);
    for (size_t t = 0; t < targets.count; t++)
        for (size_t u = 0; u < targets.count; u++)
            AT(expanded, grid_indices[t], grid_indices[u]) = AT(weights, t, u);
    return expanded;
}

static bool set_missingness(Pool *pool, const GpStudy *study, DesignPosteriorInput *input,
                            Error *error)
{
    const size_t arm_count = MAX(study->arms.count, 1);
    const double **survival = NEW(pool, const double *, arm_count);
    double *no_dropout = NEW(pool, double, input->grid.count);
    for (size_t t = 0; t < input->grid.count; t++)
        no_dropout[t] = 1;
    for (size_t arm = 0; arm < arm_count; arm++) {
        const MissingnessModel *missingness;
        if (!gp_build_missingness(pool, study, input->grid, arm, &missingness, error))
            return false;
        survival[arm] = missingness ? missingness->survival : no_dropout;
        input->missingness = missingness ? missingness : input->missingness;
    }
    input->arm_survival = survival;
    return true;
}

static const DesignPosterior *build_posterior(Pool *pool, const GpDesignContext *context,
                                              bool averaged, Monitor *monitor, Error *error)
{
    const GpStudy *study = context->study;
    DesignPosteriorInput input = context->input;
    input.grid.items = COPY(pool, double, input.grid.items, input.grid.count);
    input.with_kl = input.grid.count == context->targets.count;
    if (!set_missingness(pool, study, &input, error))
        return nullptr;
    SCOPED_POOL(scratch);
    input.target = build_target_weights(scratch, context, error);
    set_priors_from_fit(scratch, &input, context->fit, averaged);
    const size_t curve_count = gp_count_mean_curves(&input.past->regressors),
                 knot_count = input.priors->knots.count;
    if (curve_count > 1 && curve_count * knot_count > MAX_STACKED_KNOTS) {
        error_set(error,
                  "the %zu mean curves of the arms and covariates have %zu times each, and a "
                  "design takes at most %zu in all; set a coarser `grid`",
                  curve_count, knot_count, MAX_STACKED_KNOTS);
        return nullptr;
    }
    const double cells = (double)(curve_count * knot_count * input.grid.count);
    const bool within_limit = (double)input.enrolled_count * cells <= MAX_ENROLLED_CELLS;
    if (!within_limit)
        error_set(error, "on a grid of %zu times, a batch may have at most %.0f enrolled subjects",
                  input.grid.count, floor(MAX_ENROLLED_CELLS / cells));
    return input.target && within_limit ? design_posterior_new(pool, &input, monitor, error)
                                        : nullptr;
}

static uint64_t hash_posterior_inputs(const Workspace *workspace, const GpDesignContext *context)
{
    const GpSettings *settings = &context->study->settings;
    const DesignPosteriorInput *input = &context->input;
    const double numbers[] = {settings->target, (double)gp_fit_count_components(context->fit)};
    uint64_t key = hash_word(workspace->fits[MODEL_GP].key, input->past->fingerprint);
    key = gp_hash_missingness(hash_bytes(key, numbers, sizeof numbers), settings);
    key = hash_bytes(key, settings->target_span.items,
                     settings->target_span.count * sizeof(TimeSpan));
    key = hash_bytes(key, context->targets.items, context->targets.count * sizeof(double));
    key = hash_bytes(key, input->grid.items, input->grid.count * sizeof(double));
    return hash_bytes(key, input->enrolled, input->enrolled_count * sizeof *input->enrolled);
}

bool compute_design_posterior(Workspace *workspace, GpDesignContext *context, Error *error)
{
    Cache *cache = &workspace->scorer;
    const uint64_t key = hash_posterior_inputs(workspace, context);
    context->posterior = cache_get(cache, key);
    if (context->posterior)
        return true;
    /* A paused search points into the cache, so leave the cache unchanged. */
    Pool *owner = workspace->paused_job ? pool_new_child(context->pool) : pool_new();
    const bool is_averaged = should_average_for_report(context->fit, context->input.grid.count,
                                                       context->input.enrolled_count);
    context->posterior = build_posterior(owner, context, is_averaged, &workspace->monitor, error);
    if (!workspace->paused_job && context->posterior)
        cache_put(cache, key, owner, context->posterior);
    else if (!workspace->paused_job)
        pool_free(owner);
    return context->posterior;
}

static const GpProblem *create_problem(Pool *pool, const GpStudy *study,
                                       const DesignPosterior *posterior,
                                       const BatchRequest *request, Error *error)
{
    const Allocation allocation =
        request->allocation
            ? *request->allocation
            : choose_allocation(study, posterior, request->criterion, request->subjects);
    return gp_problem_new(pool, scorer_new(pool, posterior, allocation), request->criterion,
                          request->rules, request->visits, error);
}

/* Builds the problem on context->posterior or, for a large search that is not `exact`, on the
 * cheaper averaged posterior. */
static const GpProblem *build_batch_problem(Pool *pool, GpDesignContext *context,
                                            const BatchRequest *request, bool exact,
                                            Monitor *monitor, Error *error)
{
    const GpProblem *problem =
        create_problem(pool, context->study, context->posterior, request, error);
    if (!problem || exact || !should_average_for_search(problem))
        return problem;
    if (!context->averaged_posterior)
        context->averaged_posterior = build_posterior(context->pool, context, true, monitor, error);
    return context->averaged_posterior
               ? create_problem(pool, context->study, context->averaged_posterior, request, error)
               : nullptr;
}

bool search_batch(Pool *pool, GpDesignContext *context, const BatchRequest *request,
                  Monitor *monitor, Batch *best, Error *error)
{
    const GpProblem *problem = build_batch_problem(pool, context, request, false, monitor, error);
    if (problem)
        *best = anneal_run_to_completion(pool, problem, request->effort, monitor).batch;
    return problem;
}

GpSearch *create_batch_search(Call *call, GpDesignContext *context, const BatchRequest *request,
                              GpMethod method)
{
    Pool *pool = context->pool;
    const GpProblem *problem = build_batch_problem(pool, context, request, method == METHOD_EXACT,
                                                   call->monitor, call->error);
    if (!problem)
        return nullptr;
    if (method == METHOD_PAPER)
        return paper_search_new(pool, problem, &context->study->settings.paper, request->effort);
    return method == METHOD_EXACT ? exact_search_new(pool, problem, request->effort, call->error)
                                  : anneal_search_new(pool, problem, request->effort);
}

const Batch *search_unconstrained(Call *call, GpDesignContext *context, BatchRequest request,
                                  Batch found)
{
    if (!has_constraints(&request.rules->constraints))
        return nullptr;
    Pool *pool = context->pool;
    request.rules = constraints_compile(pool, context->targets, &(Constraints){}, call->error);
    request.effort.effort = UNCONSTRAINED_EFFORT;
    request.effort.timeout_seconds = 0;
    Batch *best = NEW(pool, Batch, 1);
    if (!search_batch(pool, context, &request, call->monitor, best, call->error))
        return nullptr;
    const Scorer *scorer = scorer_new_for_batch(pool, context->posterior, found);
    CriterionState *state =
        criterion_state_new(pool, scorer, request.criterion == CRITERION_KL, request.visits);
    const double gain = batch_evaluate(state, scorer, found).gain[request.criterion];
    if (batch_evaluate(state, scorer, *best).gain[request.criterion] <=
        gain + get_gain_tolerance(gain))
        *best = found;
    return best;
}

TimeSpan get_target_span(const GpDesignContext *context)
{
    const Times grid = context->targets;
    const TimeSpans over = context->study->settings.target_span;
    const bool is_value = context->study->settings.target == TARGET_VALUE;
    TimeSpan span = {over.count ? INFINITY : grid.items[is_value ? grid.count - 1 : 0],
                     over.count ? -INFINITY : grid.items[grid.count - 1]};
    for (size_t s = 0; s < over.count; s++) {
        const PointRange range = span_to_point_range(grid, over.items[s]);
        if (range.first < range.end)
            span = (TimeSpan){fmin(span.from, grid.items[range.first]),
                              fmax(span.to, grid.items[range.end - 1])};
    }
    return span;
}

bool check_target_is_observed(const GpDesignContext *context, Error *error)
{
    const GpSettings *settings = &context->study->settings;
    if (is_covariance_fixed(&settings->fit))
        return true;
    const GpData *data = gp_fit_get_inliers(context->fit);
    const TimeSpan target = get_target_span(context);
    const double first = data->distinct_times[0],
                 last = data->distinct_times[data->distinct_count - 1];
    const double tolerance = EXTRAPOLATION_TOLERANCE * (last - first);
    if (target.from < first - tolerance || target.to > last + tolerance)
        return FAIL(error, "the target spans times %s to %s, but the data only %s to %s",
                    format_number_exact(target.from).text, format_number_exact(target.to).text,
                    format_number_exact(first).text, format_number_exact(last).text);
    double follow_up = 0;
    for (size_t i = 0; i < data->subject_count; i++)
        follow_up = fmax(follow_up, data->times[data->row_offsets[i + 1] - 1] -
                                        data->times[data->row_offsets[i]]);
    return settings->target == TARGET_CURVE || 2 * follow_up >= target.to - target.from ||
           FAIL(error,
                "the target spans times %s to %s, but no subject was followed for more than %s",
                format_number_exact(target.from).text, format_number_exact(target.to).text,
                format_number_brief(follow_up).text);
}

Constraints gp_get_constraints(const GpStudy *study)
{
    const GpSettings *settings = &study->settings;
    return (Constraints){settings->require,
                         settings->forbid,
                         settings->windows,
                         settings->min_gap,
                         isnan(settings->capacity) ? 0 : (size_t)settings->capacity,
                         isnan(settings->max_schedules) ? 0 : (size_t)settings->max_schedules};
}

static bool extend_grid(Pool *pool, GpDesignContext *context, const GpDesign *design, Error *error)
{
    const Times targets = context->targets;
    double *times = NEW(pool, double, targets.count + design->distinct_count);
    memcpy(times, targets.items, targets.count * sizeof *times);
    size_t count = targets.count;
    for (size_t t = 0; t < design->distinct_count; t++)
        if (grid_find_index(targets, design->distinct_times[t]) == SIZE_MAX)
            times[count++] = design->distinct_times[t];
    context->input.grid = times_sort_unique(pool, times, count);
    return count <= MAX_GRID_POINTS ||
           FAIL(error, "the grid and the batch have %zu different times together; the limit is %d",
                count, MAX_GRID_POINTS);
}

static bool design_to_batch(Pool *pool, GpDesignContext *context, const GpDesign *design,
                            Batch *batch, Error *error)
{
    if (!check_visit_count(context->study, design->max_visit_count, error) ||
        !extend_grid(pool, context, design, error))
        return false;
    DesignPosteriorInput *input = &context->input;
    const InternTable ids = gp_data_build_id_table(pool, input->past);
    size_t *enrolled = NEW(pool, size_t, design->subject_count);
    input->enrolled = enrolled;
    const GpArms *arms = &context->study->arms;
    const uint8_t *arm_indices = gp_lookup_arms(pool, arms, design);
    *batch = (Batch){design->subject_count, NEW(pool, ScheduleGroup, design->subject_count)};
    for (size_t i = 0; i < design->subject_count; i++) {
        ScheduleGroup *group = &batch->groups[i];
        const size_t subject_index = gp_find_subject(&ids, design->ids[i]);
        size_t class_index = arms->count ? arm_indices[i] : SUBJECT_CLASS_NEW;
        if (class_index == NO_ARM)
            return FAIL(error, "subject %s of the design has no arm; run `design` again",
                        design->ids[i]);
        if (subject_index != NOT_FOUND) {
            class_index = MAX(arms->count, 1) + input->enrolled_count;
            enrolled[input->enrolled_count++] = subject_index;
        }
        *group = (ScheduleGroup){class_index, 1, gp_count_visits(design, i), {}};
        for (size_t j = 0; j < group->visit_count; j++)
            group->grid_indices[j] =
                (uint16_t)grid_find_nearest(input->grid, design->times[design->row_offsets[i] + j]);
        for (size_t j = 1; j < group->visit_count; j++)
            if (group->grid_indices[j] == group->grid_indices[j - 1])
                return FAIL(error, "subject %s has two visits at %s", design->ids[i],
                            format_number_exact(input->grid.items[group->grid_indices[j]]).text);
    }
    return true;
}

bool prepare_scoring(Pool *pool, Workspace *workspace, const GpStudy *study, const GpDesign *design,
                     ScoredDesign *scored, Error *error)
{
    *scored = (ScoredDesign){.plan = design, .batch = {1, NEW(pool, ScheduleGroup, 1)}};
    scored->batch.groups->size = 1;
    GpDesignContext *context = &scored->context;
    if (!gp_init_context(pool, workspace, study, context, error) ||
        (design && !design_to_batch(pool, context, design, &scored->batch, error)) ||
        !compute_design_posterior(workspace, context, error))
        return false;
    scored->scorer = scorer_new_for_batch(pool, context->posterior, scored->batch);
    scored->state =
        criterion_state_new(pool, scored->scorer, true, batch_get_max_visits(scored->batch));
    return true;
}

bool prepare_design_scoring(Pool *pool, Workspace *workspace, const GpStudy *study,
                            ScoredDesign *scored, Error *error)
{
    return gp_require_design(study, error) &&
           prepare_scoring(pool, workspace, study, study->design, scored, error);
}

void compute_design_variances(Pool *pool, const ScoredDesign *scored, PointwiseVariances *before,
                              PointwiseVariances *after)
{
    const Batch empty_batch = batch_copy(pool, scored->batch);
    for (size_t g = 0; g < empty_batch.count; g++)
        empty_batch.groups[g].visit_count = 0;
    *before = batch_compute_variances(pool, scored->scorer, empty_batch);
    *after = batch_compute_variances(pool, scored->scorer, scored->batch);
}

const GpDesign *batch_to_design(Pool *pool, const GpDesignContext *context, Batch batch)
{
    SCOPED_POOL(scratch);
    const DesignPosteriorInput *input = &context->input;
    const char **new_ids = gp_generate_ids(scratch, context->study, batch_count_subjects(batch));
    const size_t arm_count = gp_count_arm_curves(&input->past->regressors);
    GpRowBuffer rows = gp_create_row_buffer(scratch);
    for (const ScheduleGroup *group = batch.groups; group < batch.groups + batch.count; group++)
        for (size_t s = 0; s < group->size; s++) {
            const char *id =
                group->class_index < arm_count
                    ? *new_ids++
                    : input->past->ids[input->enrolled[group->class_index - arm_count]];
            for (size_t j = 0; j < group->visit_count; j++)
                gp_append_row(&rows, id, input->grid.items[group->grid_indices[j]], 0);
        }
    return gp_add_buffered_rows(pool, &gp_empty_data, &rows);
}

static bool has_later_time(const GridConstraints *rules, const GpData *past, size_t subject)
{
    return constraints_allow_visit_after(rules, past->times[past->row_offsets[subject + 1] - 1]);
}

static bool list_named_subjects(Call *call, const GpData *past, const GridConstraints *rules,
                                const char *requested, size_t *subjects, size_t *count)
{
    const InternTable ids = gp_data_build_id_table(call->scratch, past);
    bool *named = NEW(call->scratch, bool, past->subject_count);
    size_t name_count;
    char **names = text_split(call->scratch, requested, ",", &name_count);
    for (size_t i = 0; i < name_count; i++) {
        const size_t subject = gp_find_subject(&ids, names[i]);
        if (subject == NOT_FOUND)
            return FAIL(call->error,
                        "the study has no subject '%.60s'; enrolled= takes ids with "
                        "commas between them, or all",
                        names[i]);
        if (!has_later_time(rules, past, subject))
            return FAIL(call->error,
                        "subject %s was last seen at %s, and the grid and constraints "
                        "leave no later time",
                        names[i],
                        format_number_exact(past->times[past->row_offsets[subject + 1] - 1]).text);
        if (!named[subject])
            subjects[(*count)++] = subject;
        named[subject] = true;
    }
    return true;
}

bool select_enrolled_subjects(Call *call, GpDesignContext *context, const GridConstraints *rules,
                              const char *requested)
{
    if (!requested)
        return true;
    DesignPosteriorInput *input = &context->input;
    const GpData *past = input->past;
    size_t *subjects = NEW(context->pool, size_t, past->subject_count);
    input->enrolled = subjects;
    if (strcmp(requested, "all") != 0)
        return list_named_subjects(call, past, rules, requested, subjects, &input->enrolled_count);
    for (size_t i = 0; i < past->subject_count; i++)
        if (has_later_time(rules, past, i))
            subjects[input->enrolled_count++] = i;
    const size_t skipped_count = past->subject_count - input->enrolled_count;
    if (!input->enrolled_count)
        return FAIL(call->error, "no enrolled subject has a later time left on the grid; extend it "
                                 "with `grid`");
    if (skipped_count)
        result_add_note(call->result, "Left out %zu subject%s with no later time on the grid.",
                        skipped_count, get_plural_suffix(skipped_count));
    return true;
}

bool gp_check_batch_size(size_t subject_count, size_t visit_count, Error *error)
{
    constexpr size_t MAX_BATCH_VISITS = 1000000;
    return check_limit(subject_count, MAX_BATCH_SUBJECTS, "a batch may have", "subjects", error) &&
           check_limit(visit_count, MAX_BATCH_VISITS, "a batch may have", "visits", error);
}
