#include "workflow/gp/power.h"

#include "gp/design/target.h"
#include "gp/design/trial_visits.h"
#include "gp/fit/calibration.h"
#include "gp/model/grid.h"
#include "workflow/gp/missingness.h"
#include "workflow/gp/target_df.h"
#include "workflow/gp/units.h"

#include <math.h>
#include <stdlib.h>

constexpr double DEFAULT_POWER = 0.8;
constexpr size_t MAX_SEARCHED_VISITS = 40;

/* On a grid of more than this many times, the cheapest plan's search stops after MAX_STALL_COUNT
 * visit counts without improvement. */
constexpr size_t MAX_EXHAUSTIVE_POINTS = 12;
constexpr size_t MAX_STALL_COUNT = 3;

/* The cheapest plan for an area must have at most this trial_compute_area_error. */
constexpr double MAX_AREA_ERROR = 0.05;

bool gp_has_costs(const GpSettings *settings)
{
    return settings->cost_subject > 0 || settings->cost_visit != 1;
}

static bool resolve_request(PowerAnalysis *analysis, const GpSettings *settings, Error *error)
{
    PowerRequest *request = &analysis->request;
    const bool has_difference = !isnan(request->difference),
               has_size = !isnan(request->subject_count);
    if ((!has_difference && !has_size) || (has_difference && has_size && !isnan(request->power)))
        return FAIL(error, "give two of difference=, subjects= and power=, as in `power "
                           "difference=5 power=0.9`; the third is computed");
    if (request->times.row_count && !isnan(request->visit_count))
        return FAIL(error, "give times= or visits=, not both");
    analysis->unknown = !has_difference ? SOLVE_FOR_DIFFERENCE
                        : has_size      ? SOLVE_FOR_POWER
                                        : SOLVE_FOR_SIZE;
    if (analysis->unknown != SOLVE_FOR_POWER && isnan(request->power))
        request->power = DEFAULT_POWER;
    if (request->power == 1)
        return FAIL(error, "power=1 cannot be reached: every finite trial has some chance of "
                           "missing the difference");
    if (request->power <= request->alpha)
        return FAIL(error, "power must exceed alpha=%g, the power at a difference of 0",
                    request->alpha);
    if (request->difference == 0 && !has_size)
        return FAIL(error,
                    "power=%g cannot be reached: at difference=0 the power is alpha=%g for any "
                    "number of subjects",
                    request->power, request->alpha);

    analysis->visit_choice = request->times.row_count              ? VISITS_GIVEN
                             : !isnan(request->visit_count)        ? VISITS_BEST
                             : gp_has_costs(settings) && !has_size ? VISITS_CHEAPEST
                                                                   : VISITS_ALL;
    return true;
}

/* Settings with one value per grid time refer to `times` if their length fits only that. */
static bool should_replace_grid(const GpSettings *settings, Times grid, Times times)
{
    const size_t length =
        MAX(settings->retention.column_count, settings->fit.supplied.matrix.row_count);
    return times.count && (!grid.count || (length == times.count && length != grid.count));
}

/* Adds `times` to *grid. */
static bool extend_grid(Pool *pool, const GpSettings *settings, Times times, Times *grid,
                        Error *error)
{
    size_t count = grid->count;
    double *items =
        RESIZE(pool, double, COPY(pool, double, grid->items, count), count + times.count);
    for (size_t j = 0; j < times.count; j++) {
        const double time = times.items[j];
        if (grid_find_index(*grid, time) != SIZE_MAX)
            continue;
        if (settings->fit.supplied.matrix.row_count)
            return FAIL(error, "covariance has no row for time %.15g, which is not on the grid",
                        time);
        if (settings->retention.row_count && (time < items[0] || time > items[grid->count - 1]))
            return FAIL(error, "retention has no value for time %.15g, which is outside the grid",
                        time);
        items[count++] = time;
    }
    *grid = times_sort_unique(pool, items, count);
    return true;
}

static int compare_spans(const void *left, const void *right)
{
    const double a = ((const TimeSpan *)left)->from, b = ((const TimeSpan *)right)->from;
    return (a > b) - (a < b);
}

/* Makes the target scalar, with ascending spans that end at grid times. Its default span is that of
 * `visits`. */
static bool resolve_target(Pool *pool, GpSettings *settings, Times grid, Times visits, Error *error)
{
    const double last = visits.items[visits.count - 1];
    const TimeSpan default_span = {settings->target == TARGET_VALUE ? last : visits.items[0], last};
    const TimeSpans over =
        settings->target_span.count ? settings->target_span : (TimeSpans){1, &default_span};
    if (settings->target == TARGET_CURVE)
        settings->target = over.count == 1 && over.items[0].from == over.items[0].to
                               ? TARGET_VALUE
                               : TARGET_CHANGE;
    if (!target_build_vector(pool, grid, settings->target, over, error))
        return false;
    TimeSpan *spans = NEW(pool, TimeSpan, over.count);
    for (size_t s = 0; s < over.count; s++) {
        const PointRange range = span_to_point_range(grid, over.items[s]);
        spans[s] = (TimeSpan){grid.items[range.first], grid.items[range.end - 1]};
    }
    qsort(spans, over.count, sizeof *spans, compare_spans);
    settings->target_span = (TimeSpans){over.count, spans};
    return true;
}

static bool init_context(Call *call, PowerAnalysis *analysis)
{
    Pool *pool = call->scratch;
    GpDesignContext *context = &analysis->context;
    GpStudy *study = COPY(pool, GpStudy, &call->study->gp, 1);
    GpSettings *settings = &study->settings;
    const Times times = {analysis->request.times.column_count, analysis->request.times.values};
    if (!study->data->count && !is_covariance_fixed(&settings->fit))
        return FAIL(call->error,
                    "power requires a covariance: `load` a pilot, or use `set sd=S icc=R` (or "
                    "ar1=R, intercept_sd= with slope_sd= and noise=, or covariance=FILE)");
    const Times grid = gp_get_grid(pool, study);
    if (!grid.count && !times.count)
        return FAIL(call->error, "power requires the visit times: give times=0,2,5, or a `grid`");
    if (should_replace_grid(settings, grid, times))
        study->grid = times;
    if (!gp_init_context(pool, call->workspace, study, context, call->error) ||
        !extend_grid(pool, settings, times, &context->targets, call->error) ||
        !resolve_target(pool, settings, context->targets, times.count ? times : context->targets,
                        call->error))
        return false;
    Error reason;
    return check_target_is_observed(context, &reason) ||
           FAIL(call->error, "%s. " UNOBSERVED_TARGET_ADVICE, reason.message);
}

static bool build_model(Call *call, PowerAnalysis *analysis)
{
    Pool *pool = call->scratch;
    const GpDesignContext *context = &analysis->context;
    GpStudy study = *context->study;
    const GpArms *arms = &context->study->arms;
    study.arms.count = MAX(arms->count, 2);
    TrialModel *model = NEW(pool, TrialModel, 1);
    *model = (TrialModel){
        gp_fit_build_prior(pool, gp_fit_select_mode(pool, context->fit), 0, context->targets),
        study.settings.target, study.settings.target_span, .arm_count = study.arms.count};
    analysis->model = model;
    double min_ratio = INFINITY;
    for (size_t a = 0; arms->ratios && a < arms->count; a++)
        min_ratio = fmin(min_ratio, arms->ratios[a]);
    for (size_t a = 0; a < model->arm_count; a++) {
        model->ratios[a] = arms->ratios ? arms->ratios[a] / min_ratio : 1;
        if (a && !gp_has_dropout_by_arm(context->study))
            model->missingness[a] = model->missingness[0];
        else if (!gp_build_missingness(pool, &study, context->targets, a, &model->missingness[a],
                                       call->error))
            return false;
    }
    if (analysis->request.pilot == PILOT_EXTERNAL)
        return true;
    if (!study.data->count || !arms->count)
        return FAIL(call->error, "pilot=internal requires data with arms: `load FILE arm=COLUMN`");
    model->pilot = study.data;
    model->pilot_arms = gp_lookup_arms(pool, arms, study.data);
    return true;
}

static bool calibrate_target(Call *call, PowerAnalysis *analysis)
{
    const TrialModel *model = analysis->model;
    const Times grid = model->prior.knots;
    const Matrix weights = matrix_wrap_array(
        target_build_vector(call->scratch, grid, model->target, model->over, nullptr), 1,
        grid.count);
    const Calibration *calibration = gp_calibrate_targets(
        call->scratch, gp_fit_select_mode(call->scratch, analysis->context.fit), grid, &weights,
        call->error);
    if (calibration)
        analysis->sd_factor = sqrt(calibration->variance_factor);
    return calibration;
}

static bool check_given_size(const TrialPlan *plan, size_t subject_count, Error *error)
{
    const TrialSize *size = &plan->size;
    if (size->subject_count > subject_count)
        return FAIL(error, "subjects=%zu is below the %zu of the internal pilot, which it includes",
                    subject_count, size->subject_count);
    for (size_t a = 0; a < plan->trial.model->arm_count; a++)
        if (size->arm_sizes[a] < MIN_ARM_SUBJECTS)
            return FAIL(
                error,
                "subjects=%zu is the total, and leaves an arm with %zu; each requires at least %zu",
                subject_count, size->arm_sizes[a], MIN_ARM_SUBJECTS);
    if (isnan(size->sd))
        return FAIL(error, "with subjects=%zu, an arm has no measurement at one of the visits",
                    subject_count);
    return size->df >= 1 ||
           FAIL(error, "subjects=%zu leaves the t test less than one degree of freedom",
                subject_count);
}

/* Completes `plan` for `schedule`, by solving for the analysis's unknown. */
static bool solve_plan(Pool *pool, const PowerAnalysis *analysis, const ScheduleGroup *schedule,
                       TrialPlan *plan, Error *error)
{
    const PowerRequest *request = &analysis->request;
    *plan = (TrialPlan){
        *schedule,
        .trial = {analysis->model, .test = {request->alpha, (int)request->side_count},
                  .is_z_test = request->test == POWER_TEST_Z,
                  .covariate_count =
                      gp_fit_get_data(analysis->context.fit)->regressors.covariate_count,
                  .difference = fabs(request->difference), .sd_factor = analysis->sd_factor}};
    Trial *trial = &plan->trial;
    if (!trial_compute_information(pool, analysis->model, schedule, nullptr, &trial->information,
                                   error))
        return false;
    if (analysis->unknown != SOLVE_FOR_SIZE) {
        plan->size = trial_evaluate_total(trial, (size_t)request->subject_count);
        if (!check_given_size(plan, (size_t)request->subject_count, error))
            return false;
    } else if (!trial_find_size(trial, request->power, &plan->size)) {
        return FAIL(error,
                    "power=%g cannot be reached: difference=%g is so small that %zu subjects, the "
                    "limit, give a power of %.3g; they detect a difference of %.3g",
                    request->power, request->difference, plan->size.subject_count, plan->size.power,
                    plan->size.sd *
                        power_find_t_noncentrality(trial->test, request->power, plan->size.df));
    }
    if (analysis->unknown == SOLVE_FOR_DIFFERENCE) {
        trial->difference =
            plan->size.sd * power_find_t_noncentrality(trial->test, request->power, plan->size.df);
        plan->size.power = request->power;
    }
    const size_t new_count = plan->size.new_count;
    if (analysis->model->pilot && new_count == plan->size.subject_count)
        return FAIL(error,
                    "pilot=internal adds nothing: no subject was measured at the time of a visit");
    plan->cost = new_count ? get_stage_cost(analysis->context.study, new_count,
                                            new_count * schedule->visit_count)
                           : 0;
    return true;
}

static bool solve_best_plan(Call *call, const PowerAnalysis *analysis, const GridConstraints *rules,
                            size_t visit_count, TrialPlan *plan)
{
    const TargetKind target = analysis->model->target;
    if (visit_count > rules->grid.count)
        return FAIL(call->error, "visits=%zu exceeds the %zu times of the grid", visit_count,
                    rules->grid.count);
    if (visit_count < 2 && target != TARGET_VALUE)
        return FAIL(call->error, "target=%s requires at least 2 visits",
                    get_target_name(analysis->context.study));
    ScheduleGroup schedule;
    return check_visit_count(analysis->context.study, visit_count, call->error) &&
           trial_search_schedule(analysis->model, rules, visit_count, call->monitor, &schedule,
                                 call->error) &&
           solve_plan(call->scratch, analysis, &schedule, plan, call->error);
}

static bool find_cheapest_plan(Call *call, PowerAnalysis *analysis, const GridConstraints *rules)
{
    const size_t point_count = rules->grid.count,
                 max_visits = MIN(point_count, MAX_SEARCHED_VISITS);
    TrialPlan *plans = NEW(call->scratch, TrialPlan, max_visits);
    analysis->candidates = plans;
    for (size_t k = 1, stall_count = 0;
         k <= max_visits && (stall_count < MAX_STALL_COUNT || point_count <= MAX_EXHAUSTIVE_POINTS);
         k++) {
        TrialPlan *plan = &plans[analysis->candidate_count];
        const bool is_solved = solve_best_plan(call, analysis, rules, k, plan);
        if (monitor_is_cancelled(call->monitor))
            return FAIL(call->error, "cancelled");
        if (!is_solved)
            continue;
        if (analysis->model->target == TARGET_AREA &&
            trial_compute_area_error(analysis->model, &plan->schedule, false) > MAX_AREA_ERROR) {
            error_set(
                call->error,
                "no schedule of up to %zu visits approximates the area; give visits= or times=", k);
            continue;
        }
        stall_count++;
        if (!analysis->candidate_count++ || plan->cost < analysis->plan.cost) {
            analysis->plan = *plan;
            stall_count = 0;
        }
    }
    return analysis->candidate_count > 0;
}

static bool find_plan(Call *call, PowerAnalysis *analysis)
{
    const GpStudy *study = analysis->context.study;
    const Times grid = analysis->context.targets;
    Constraints constraints = gp_get_constraints(study);
    constraints.capacity = constraints.max_schedules = 0; /* these limit a batch, not a trial */
    const NumberTable times = analysis->request.times;
    if (times.row_count ||
        (analysis->visit_choice == VISITS_ALL && !has_constraints(&constraints))) {
        ScheduleGroup schedule = {.visit_count = times.row_count ? times.column_count : grid.count};
        if (!check_visit_count(study, schedule.visit_count, call->error)) {
            error_add_prefix(call->error, "give fewer times=, or visits=");
            return false;
        }
        for (size_t j = 0; j < schedule.visit_count; j++)
            schedule.grid_indices[j] =
                (uint16_t)(times.row_count ? grid_find_nearest(grid, times.values[j]) : j);
        return solve_plan(call->scratch, analysis, &schedule, &analysis->plan, call->error);
    }
    const GridConstraints *rules =
        trial_compile_constraints(call->scratch, analysis->model, constraints, call->error);
    if (!rules) {
        error_add_prefix(call->error, "with the visits that the target requires");
        return false;
    }
    if (analysis->visit_choice == VISITS_CHEAPEST)
        return find_cheapest_plan(call, analysis, rules);
    size_t visit_count = analysis->visit_choice == VISITS_BEST
                             ? (size_t)analysis->request.visit_count
                             : MIN(grid.count, MAX_SEARCHED_VISITS);
    while (analysis->visit_choice == VISITS_ALL && visit_count > 2 &&
           schedules_new(call->scratch, rules, visit_count).count == 0)
        visit_count--;
    return solve_best_plan(call, analysis, rules, visit_count, &analysis->plan);
}

/* The power that a changed plan must restore. */
static double get_required_power(const PowerAnalysis *analysis)
{
    return analysis->unknown == SOLVE_FOR_SIZE ? analysis->request.power
                                               : analysis->plan.size.power * (1 - 1e-9);
}

/* Returns the total that gives `trial` the required power, or 0 if there is none. */
static size_t count_required_subjects(const PowerAnalysis *analysis, const Trial *trial)
{
    TrialSize size;
    const double power = get_required_power(analysis);
    if (!trial_find_size(trial, power, &size))
        return 0;
    /* A given total need not be a multiple of the allocation ratio. */
    size_t count = size.subject_count;
    while (analysis->unknown != SOLVE_FOR_SIZE && size.new_count + count > size.subject_count &&
           count + MAX_ARMS > size.subject_count &&
           trial_evaluate_total(trial, count - 1).power >= power)
        count--;
    return count;
}

static void compare_even_visits(Pool *pool, PowerAnalysis *analysis)
{
    const ScheduleGroup even =
        trial_build_even_schedule(analysis->model, analysis->plan.schedule.visit_count);
    TrialPlan *plan = NEW(pool, TrialPlan, 1);
    if (!even.visit_count || !solve_plan(pool, analysis, &even, plan, nullptr))
        return;
    plan->trial.difference = analysis->plan.trial.difference;
    analysis->even_plan = plan;
    const double power = analysis->plan.size.power;
    /* At either limit, the power no longer depends on the size. */
    if (analysis->unknown == SOLVE_FOR_SIZE || (power < 1 - 1e-6 && plan->trial.difference > 0))
        analysis->even_subject_count = count_required_subjects(analysis, &plan->trial);
}

bool analyse_power(Call *call, const PowerRequest *request, PowerAnalysis *analysis)
{
    *analysis = (PowerAnalysis){.request = *request};
    if (!resolve_request(analysis, &call->study->gp.settings, call->error) ||
        !init_context(call, analysis) || !build_model(call, analysis) ||
        !calibrate_target(call, analysis) || !find_plan(call, analysis))
        return false;
    compare_even_visits(call->scratch, analysis);
    const GpDesignContext *context = &analysis->context;
    const TrialPlan *plan = &analysis->plan;
    analysis->pilot_df =
        is_covariance_fixed(&context->study->settings.fit) ? INFINITY : compute_target_df(context);
    analysis->sd_posterior =
        trial_compute_sd_posterior(call->scratch, &plan->trial, &plan->schedule, &plan->size,
                                   context->fit, analysis->pilot_df);
    analysis->assurance = trial_compute_assurance(&plan->trial, &plan->size, analysis->sd_posterior,
                                                  request->difference_sd);
    return true;
}

static const MissingnessModel *add_dropout(Pool *pool, const MissingnessModel *missingness,
                                           Times grid, Times visits, double dropout)
{
    double *survival = NEW(pool, double, grid.count);
    const double first = visits.items[0], last = visits.items[visits.count - 1];
    for (size_t t = 0; t < grid.count; t++)
        survival[t] =
            (missingness ? missingness->survival[t] : 1) *
            pow(1 - dropout, last > first ? fmax(grid.items[t] - first, 0) / (last - first) : 1);
    return missingness_from_survival(pool, survival, grid.count,
                                     missingness ? missingness->miss_probability : 0);
}

PowerScenario evaluate_power_scenario(const PowerAnalysis *analysis, PowerScenario scenario)
{
    SCOPED_POOL(scratch);
    const TrialPlan *plan = &analysis->plan;
    TrialModel model = *analysis->model;
    Trial trial = plan->trial;
    trial.sd_factor *= scenario.sd_factor;
    trial.difference *= scenario.difference_factor;
    for (size_t a = 0; scenario.extra_dropout > 0 && a < model.arm_count; a++)
        model.missingness[a] =
            add_dropout(scratch, model.missingness[a], model.prior.knots,
                        trial_get_times(scratch, &model, &plan->schedule), scenario.extra_dropout);
    scenario.power = NAN;
    if (scenario.extra_dropout > 0 &&
        !trial_compute_information(scratch, &model, &plan->schedule, nullptr, &trial.information,
                                   nullptr))
        return scenario;
    scenario.power = trial_evaluate_size(&trial, plan->size).power;
    scenario.subject_count = count_required_subjects(analysis, &trial);
    return scenario;
}
