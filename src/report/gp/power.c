#include "report/gp/power.h"

#include "report/gp/outliers.h"
#include "workflow/gp/sample_size.h"
#include "workflow/gp/units.h"

#include <gsl/gsl_cdf.h>
#include <math.h>
#include <string.h>

constexpr size_t PLOTTED_SIZE_COUNT = 40;
constexpr size_t MAX_LISTED_VISITS = 24;
constexpr double FEW_DF = 10; /* below this, large-sample power under dropout is optimistic */

static const char *format_percentage(Pool *pool, double probability)
{
    return probability > 0.9995 ? "over 99.9%" : pool_format(pool, "%.3g%%", 100 * probability);
}

static const char *format_visits(Pool *pool, const TrialModel *model, const ScheduleGroup *schedule)
{
    const Times times = trial_get_times(pool, model, schedule);
    if (times.count > MAX_LISTED_VISITS && times.count == model->prior.knots.count)
        return format_grid(pool, times, false);
    StringBuffer text = {.pool = pool};
    for (size_t j = 0; j < times.count; j++)
        buffer_append_item(&text, ", ", format_number_exact(times.items[j]).text);
    return text.bytes;
}

static const char *get_arm_name(const PowerAnalysis *analysis, size_t arm)
{
    const GpArms *arms = &analysis->context.study->arms;
    return arms->count ? arms->names[arm] : arm ? "treatment" : "control";
}

/* Returns "40 per arm", or "20 in placebo, 40 in drug". */
static const char *format_arm_sizes(Pool *pool, const PowerAnalysis *analysis, const size_t *sizes)
{
    StringBuffer text = {.pool = pool};
    bool is_equal = true;
    for (size_t a = 0; a < analysis->model->arm_count; a++) {
        is_equal &= sizes[a] == sizes[0];
        buffer_append_item(&text, ", ",
                           pool_format(pool, "%zu in %s", sizes[a], get_arm_name(analysis, a)));
    }
    return is_equal ? pool_format(pool, "%zu per arm", sizes[0]) : text.bytes;
}

/* Returns "change in weight from day 0 to 133". */
static const char *describe_target(Pool *pool, const PowerAnalysis *analysis)
{
    const GpStudy *study = analysis->context.study;
    const TimeSpans over = analysis->model->over;
    const char *name = get_transformed_name(pool, study), *time_name = study->source.time_name;
    const TargetKind target = analysis->model->target;
    if (target == TARGET_VALUE)
        return pool_format(pool, "%s at %s %.15g", name, time_name, over.items[0].to);
    StringBuffer spans = {.pool = pool};
    for (size_t s = 0; s < (target == TARGET_AREA ? over.count : 1); s++)
        buffer_append_item(&spans, " and ",
                           pool_format(pool, "%.15g to %.15g", over.items[s].from,
                                       over.items[target == TARGET_AREA ? s : over.count - 1].to));
    return pool_format(pool, "%s %s from %s %s",
                       target == TARGET_CHANGE  ? "change in"
                       : target == TARGET_SLOPE ? "slope of"
                                                : "area under",
                       name, time_name, spans.bytes);
}

static const char *describe_test(Pool *pool, const PowerAnalysis *analysis)
{
    const Trial *trial = &analysis->plan.trial;
    return pool_format(
        pool, "%s-sided %s test at alpha %g%s", trial->test.sides == 1 ? "one" : "two",
        trial->is_z_test ? "z" : "t", trial->test.alpha,
        trial->is_z_test ? ""
                         : pool_format(pool, " on %.*f degrees of freedom",
                                       analysis->plan.size.df != round(analysis->plan.size.df),
                                       analysis->plan.size.df));
}

static const char *describe_analysis(Pool *pool, const PowerAnalysis *analysis)
{
    const GpArms *arms = &analysis->context.study->arms;
    const TargetKind target = analysis->model->target;
    StringBuffer text = {.pool = pool};
    buffer_append_format(&text, "The analysis is a mixed model with %s",
                         target == TARGET_SLOPE ? "a line for each arm"
                                                : "a mean for each arm and visit (MMRM)");
    for (size_t c = 0; c < arms->covariate_count; c++)
        buffer_append_format(&text, "%s%s", c ? ", " : ", adjusted for ", arms->covariates[c].name);
    buffer_append_format(&text, ", and a %s.", describe_test(pool, analysis));
    if (target == TARGET_AREA)
        buffer_append_format(&text, " The area is that of the trapezoid rule on the visits.");
    if (analysis->model->arm_count > 2)
        buffer_append_format(&text,
                             " Each of %zu arms is compared with %s, without adjustment for "
                             "multiplicity; the power is that of the least precise comparison.",
                             analysis->model->arm_count - 1, arms->names[0]);
    return text.bytes;
}

static const char *describe_covariance(Pool *pool, const PowerAnalysis *analysis)
{
    const GpStudy *study = analysis->context.study;
    const FitSettings *values = &gp_fit_get_report(analysis->context.fit)->values;
    if (is_covariance_supplied(&values->supplied))
        return pool_format(pool, "The covariance is assumed to be %s.",
                           supplied_describe(pool, &values->supplied));
    if (isinf(analysis->pilot_df))
        return pool_format(pool, "The covariance is assumed to be that of %s.",
                           gp_format_changed_settings(pool, study, "kernel variance length noise"));
    return pool_format(pool, "The covariance is estimated%s from a %spilot of %zu subjects%s.",
                       study->arms.count ? " within arms" : "",
                       study->simulator ? "simulated " : "",
                       gp_fit_get_inliers(analysis->context.fit)->subject_count,
                       analysis->model->pilot ? "" : ", who are not part of the trial");
}

static double compute_dropout_factor(const Trial *trial, size_t arm)
{
    return trial->information.arms[arm].subject_variance / trial->information.complete_variance;
}

static const char *describe_missingness(Pool *pool, const PowerAnalysis *analysis)
{
    const TrialModel *model = analysis->model;
    const ScheduleGroup *schedule = &analysis->plan.schedule;
    StringBuffer retention = {.pool = pool}, factors = {.pool = pool};
    double miss_probability = 0;
    bool is_shared = true;
    for (size_t a = 1; a < model->arm_count; a++)
        is_shared &= model->missingness[a] == model->missingness[0];
    if (is_shared && !model->missingness[0])
        return "No dropout or missed visits are assumed.";
    for (size_t a = 0; a < (is_shared ? 1 : model->arm_count); a++) {
        const MissingnessModel *missingness = model->missingness[a];
        const char *suffix =
            is_shared ? "" : pool_format(pool, " in %s", get_arm_name(analysis, a));
        const double survival =
            missingness ? missingness->survival[schedule->grid_indices[schedule->visit_count - 1]]
                        : 1;
        buffer_append_item(&retention, ", ", pool_format(pool, "%.3g%%%s", 100 * survival, suffix));
        buffer_append_item(
            &factors, ", ",
            pool_format(pool, "%.4g%s", compute_dropout_factor(&analysis->plan.trial, a), suffix));
        miss_probability = missingness ? missingness->miss_probability : miss_probability;
    }
    return pool_format(pool,
                       "Retention at the last visit is %s%s. With data missing at random, that "
                       "multiplies the variance by %s.",
                       retention.bytes,
                       miss_probability > 0 ? pool_format(pool, ", and %.3g%% of visits are missed",
                                                          100 * miss_probability)
                                            : "",
                       factors.bytes);
}

static void get_new_sizes(const PowerAnalysis *analysis, size_t *new_sizes)
{
    for (size_t a = 0; a < analysis->model->arm_count; a++)
        new_sizes[a] =
            analysis->plan.size.arm_sizes[a] - analysis->plan.trial.information.arms[a].pilot_count;
}

static void add_pilot_note(Call *call, const PowerAnalysis *analysis)
{
    const TrialSize *size = &analysis->plan.size;
    size_t new_sizes[MAX_ARMS] = {};
    get_new_sizes(analysis, new_sizes);
    if (analysis->model->pilot)
        result_add_note(
            call->result,
            "The size includes an internal pilot of %zu, counted with the measurements that they "
            "have at these visits, so %s. The pilot's observed difference is not used.",
            size->subject_count - size->new_count,
            size->new_count
                ? pool_format(call->scratch, "%zu more are required (%s)", size->new_count,
                              format_arm_sizes(call->scratch, analysis, new_sizes))
                : "no more are required");
}

static void add_even_comparison(Call *call, const PowerAnalysis *analysis)
{
    const TrialPlan *even = analysis->even_plan, *plan = &analysis->plan;
    const size_t count = plan->size.subject_count, even_count = analysis->even_subject_count;
    if (!even_count)
        return;
    if (memcmp(even->schedule.grid_indices, plan->schedule.grid_indices,
               plan->schedule.visit_count * sizeof(uint16_t)) == 0) {
        if (analysis->visit_choice == VISITS_BEST || analysis->visit_choice == VISITS_CHEAPEST)
            result_add_note(
                call->result, "These visits are evenly spaced, and save no subjects: %s.",
                analysis->model->target != TARGET_SLOPE && analysis->model->target != TARGET_AREA &&
                        compute_dropout_factor(&plan->trial, 0) < 1 + 1e-9 &&
                        compute_dropout_factor(&plan->trial, 1) < 1 + 1e-9
                    ? "without missing data, only the target's own times matter"
                    : "no other schedule was found to be better");
        return;
    }
    result_add_note(call->result,
                    "Evenly spaced visits (%s) require %zu subjects for this power: %s.",
                    format_visits(call->scratch, analysis->model, &even->schedule), even_count,
                    even_count == count ? "the same number"
                    : even_count > count
                        ? pool_format(call->scratch, "these visits save %zu", even_count - count)
                        : pool_format(call->scratch, "%zu fewer", count - even_count));
}

static void add_warnings(Call *call, const PowerAnalysis *analysis)
{
    const TrialSize *size = &analysis->plan.size;
    warn_about_outliers(call, gp_fit_get_report(analysis->context.fit)->outliers);
    if (size->df < FEW_DF && compute_dropout_factor(&analysis->plan.trial, 0) > 1 + 1e-6)
        result_warn(
            call->result,
            "With missing data and fewer than %g degrees of freedom, the power is approximate.",
            FEW_DF);
}

static double get_signed_difference(const PowerAnalysis *analysis)
{
    return analysis->request.difference < 0 ? analysis->request.difference
                                            : analysis->plan.trial.difference;
}

static const char *describe_difference_unit(Pool *pool, const PowerAnalysis *analysis)
{
    const GpStudy *study = analysis->context.study;
    const TargetKind target = analysis->model->target;
    const bool is_ratio = study->settings.fit.transform == TRANSFORM_LOG &&
                          (target == TARGET_VALUE || target == TARGET_CHANGE);
    return pool_format(
        pool, "in %s%s", get_target_sd_unit(pool, study),
        is_ratio ? pool_format(pool, ", a ratio of %.4g", exp(get_signed_difference(analysis)))
                 : "");
}

static const char *describe_assurance(Pool *pool, const PowerAnalysis *analysis)
{
    const double sd = analysis->request.difference_sd;
    if (isinf(analysis->pilot_df) && sd == 0)
        return "the power, as no assumption is uncertain";
    return pool_format(pool, "power averaged over %s%s%s",
                       isinf(analysis->pilot_df) ? "" : "the covariance's posterior",
                       sd > 0 && isfinite(analysis->pilot_df) ? " and " : "",
                       sd > 0 ? pool_format(pool, "a normal prior on the difference with sd %g", sd)
                              : "");
}

static json_t *encode_sizes(const size_t *sizes, size_t count)
{
    json_t *list = json_array();
    for (size_t a = 0; a < count; a++)
        json_array_append_new(list, json_encode_count(sizes[a]));
    return list;
}

/* The smallest arm's size before rounding, as papers quote it; NaN unless it has a closed form. */
static double compute_unrounded_size(const PowerAnalysis *analysis)
{
    const Trial *trial = &analysis->plan.trial;
    const TrialModel *model = analysis->model;
    if (analysis->unknown != SOLVE_FOR_SIZE || !trial->is_z_test || model->pilot)
        return NAN;
    return trial_compute_unit_variance(model, &trial->information) *
           pow(power_find_t_noncentrality(trial->test, analysis->request.power, INFINITY) /
                   trial->difference * trial->sd_factor,
               2);
}

static void add_json_details(Call *call, const PowerAnalysis *analysis)
{
    Result *result = call->result;
    const TrialPlan *plan = &analysis->plan;
    const size_t arm_count = analysis->model->arm_count, even_count = analysis->even_subject_count;
    size_t new_sizes[MAX_ARMS] = {};
    double factors[MAX_ARMS] = {};
    json_t *names = json_array();
    get_new_sizes(analysis, new_sizes);
    for (size_t a = 0; a < arm_count; a++) {
        factors[a] = compute_dropout_factor(&plan->trial, a);
        json_array_append_new(names, text_to_json(get_arm_name(analysis, a)));
    }
    const Times times = trial_get_times(call->scratch, analysis->model, &plan->schedule);
    result_add_json(result, "arms", names);
    result_add_count(result, "subjects", nullptr, plan->size.subject_count);
    result_add_json(result, "subjects_per_arm", encode_sizes(plan->size.arm_sizes, arm_count));
    result_add_json(result, "new_subjects_per_arm", encode_sizes(new_sizes, arm_count));
    result_add_number(result, "unrounded_size", nullptr, compute_unrounded_size(analysis), nullptr);
    result_add_numbers(result, "times", times.items, times.count);
    result_add_numbers(result, "dropout_factors", factors, arm_count);
    result_add_number(result, "df", nullptr, isinf(plan->size.df) ? NAN : plan->size.df, nullptr);
    result_add_number(result, "alpha", nullptr, plan->trial.test.alpha, nullptr);
    result_add_count(result, "sides", nullptr, (size_t)plan->trial.test.sides);
    result_add_json(result, "even_subjects",
                    even_count ? json_encode_count(even_count) : json_null());
    result_add_json(
        result, "subjects_saved",
        even_count ? json_integer((json_int_t)even_count - (json_int_t)plan->size.subject_count)
                   : json_null());
}

static void add_candidates(Call *call, const PowerAnalysis *analysis)
{
    static const char *const columns[] = {"visits", "subjects", "cost", "power", "times"};
    result_add_note(call->result, "It is the cheapest of these plans:");
    ResultTable *table = result_add_table(call->result, "plans", columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < analysis->candidate_count; i++) {
        const TrialPlan *plan = &analysis->candidates[i];
        cell_add_exact(table, (double)plan->schedule.visit_count);
        cell_add_exact(table, (double)plan->size.subject_count);
        cell_add_number(table, plan->cost);
        cell_add_number(table, plan->size.power);
        cell_add_string(table, format_visits(call->scratch, analysis->model, &plan->schedule));
    }
}

void report_power(Call *call, const PowerAnalysis *analysis)
{
    static const char *const headings[] = {"Power", "Sample size", "Least detectable difference"};
    Pool *pool = call->scratch;
    Result *result = call->result;
    const TrialPlan *plan = &analysis->plan;
    const TrialSize *size = &plan->size;
    const double unrounded = compute_unrounded_size(analysis);
    result_add_heading(result, "%s for the %s", headings[analysis->unknown],
                       describe_target(pool, analysis));
    result_add_string(result, nullptr, "subjects",
                      pool_format(pool, "%zu: %s%s", size->subject_count,
                                  format_arm_sizes(pool, analysis, size->arm_sizes),
                                  isnan(unrounded)
                                      ? ""
                                      : pool_format(pool, " (%.2f before rounding)", unrounded)));
    result_add_string(result, nullptr, "visits",
                      format_visits(pool, analysis->model, &plan->schedule));
    result_add_number(result, "difference", "difference", get_signed_difference(analysis),
                      describe_difference_unit(pool, analysis));
    result_add_number(result, "sd", "sd", size->sd, "of the estimated difference");
    result_add_number(result, "power", "power", size->power, nullptr);
    result_add_number(result, "assurance", "assurance", analysis->assurance,
                      describe_assurance(pool, analysis));
    result_add_number(result, "cost",
                      gp_has_costs(&analysis->context.study->settings) ? "cost" : nullptr,
                      plan->cost, nullptr);
    add_json_details(call, analysis);
    if (analysis->candidate_count > 1)
        add_candidates(call, analysis);
    add_even_comparison(call, analysis);
    add_pilot_note(call, analysis);
    result_add_note(result, "%s %s %s", describe_analysis(pool, analysis),
                    describe_covariance(pool, analysis), describe_missingness(pool, analysis));
    if (call->study->gp.settings.target == TARGET_CURVE)
        result_add_note(result, "No target is set, so the %s is tested; see `set target=`.",
                        get_target_name(analysis->context.study));
    add_warnings(call, analysis);
    result_explain(
        result,
        "An arm's variance is w' (n sum_p P(p) X_p' B_p^-1 X_p)^-1 w, over the patterns p of "
        "attended visits, with w the target's weights and B the covariance of those visits.");
    result_explain(
        result, "The noncentrality is difference / sd = %.4g / %.4g, and the critical value %.4g.",
        plan->trial.difference, size->sd, power_compute_critical_t(plan->trial.test, size->df));
    result_add_hint(result, "Next: plot power, or show power for the protocol's text.");
}

static void add_scenario(ResultTable *table, const PowerAnalysis *analysis, const char *label,
                         PowerScenario scenario)
{
    scenario = evaluate_power_scenario(analysis, scenario);
    cell_add_string(table, label);
    cell_add_number(table, scenario.power);
    cell_add_exact(table, scenario.subject_count ? (double)scenario.subject_count : NAN);
}

static void add_sensitivity(Call *call, const PowerAnalysis *analysis)
{
    static const char *const columns[] = {"assumption", "power", "subjects_required"};
    static const struct {
        const char *label;
        PowerScenario scenario;
    } rows[] = {
        {"as planned", {.sd_factor = 1, .difference_factor = 1}},
        {"difference 20% smaller", {.sd_factor = 1, .difference_factor = 0.8}},
        {"difference 20% larger", {.sd_factor = 1, .difference_factor = 1.2}},
        {"sd 10% smaller", {.sd_factor = 0.9, .difference_factor = 1}},
        {"sd 10% larger", {.sd_factor = 1.1, .difference_factor = 1}},
        {"a further 10% drop out", {.sd_factor = 1, .difference_factor = 1, .extra_dropout = 0.1}},
    };
    result_add_note(call->result,
                    "Each row changes one assumption, and gives the power at the planned size and "
                    "the total size that restores the planned power.");
    ResultTable *table =
        result_add_table(call->result, "sensitivity", columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        add_scenario(table, analysis, rows[i].label, rows[i].scenario);
    if (isfinite(analysis->pilot_df))
        add_scenario(table, analysis,
                     pool_format(call->scratch, "sd at its upper %.0f%% confidence limit",
                                 100 * CAUTIOUS_LEVEL),
                     (PowerScenario){.sd_factor = sqrt(analysis->pilot_df /
                                                       gsl_cdf_chisq_Pinv(1 - CAUTIOUS_LEVEL,
                                                                          analysis->pilot_df)),
                                     .difference_factor = 1});
}

void report_power_justification(Call *call, const PowerAnalysis *analysis)
{
    Pool *pool = call->scratch;
    Result *result = call->result;
    const TrialPlan *plan = &analysis->plan;
    const TrialSize *size = &plan->size;
    const GpStudy *study = analysis->context.study;
    const char *difference = pool_format(pool, "%.4g (%s)", get_signed_difference(analysis),
                                         describe_difference_unit(pool, analysis));
    result_add_heading(result, "Assumptions");
    result_add_note(
        result,
        "The endpoint is the %s. The trial has %zu parallel arms, and every subject has the same "
        "%zu visit%s (%s %s). %s It gives one subject's endpoint an sd of %.4g. %s",
        describe_target(pool, analysis), analysis->model->arm_count, plan->schedule.visit_count,
        get_plural_suffix(plan->schedule.visit_count), study->source.time_name,
        format_visits(pool, analysis->model, &plan->schedule), describe_covariance(pool, analysis),
        analysis->sd_factor * sqrt(plan->trial.information.complete_variance),
        describe_missingness(pool, analysis));
    result_add_heading(result, "Analysis");
    result_add_note(result, "%s", describe_analysis(pool, analysis));
    result_add_heading(result, "Result");
    result_add_note(
        result,
        "A total of %zu subjects (%s) gives a power of %s to detect a difference from %s of %s, "
        "which is estimated with a standard error of %.4g.%s",
        size->subject_count, format_arm_sizes(pool, analysis, size->arm_sizes),
        format_percentage(pool, size->power), get_arm_name(analysis, 0), difference, size->sd,
        analysis->unknown == SOLVE_FOR_SIZE && size->new_count
            ? pool_format(pool, " It is the smallest size with a power of at least %g%%.",
                          100 * analysis->request.power)
            : "");
    if (isfinite(analysis->pilot_df) || analysis->request.difference_sd > 0)
        result_add_note(result, "The assurance (%s) is %s.", describe_assurance(pool, analysis),
                        format_percentage(pool, analysis->assurance));
    add_pilot_note(call, analysis);
    add_even_comparison(call, analysis);
    if (gp_has_costs(&study->settings))
        result_add_note(result, "The cost is %.6g%s.", plan->cost,
                        analysis->candidate_count > 1 ? ", the least among the visit counts tried"
                                                      : "");
    result_add_heading(result, "Sensitivity");
    add_sensitivity(call, analysis);
    add_warnings(call, analysis);
}

/* Adds the power of `trial` or, with `is_assurance`, its assurance, against the total size. */
static void add_power_curve(Figure *figure, const PowerAnalysis *analysis, const Trial *trial,
                            bool is_assurance, Layer layer)
{
    double *x = NEW(figure->pool, double, PLOTTED_SIZE_COUNT),
           *y = NEW(figure->pool, double, PLOTTED_SIZE_COUNT);
    double max_unit = 0;
    for (size_t a = 0; a < analysis->model->arm_count; a++)
        max_unit = fmax(max_unit,
                        2 * (double)analysis->plan.size.arm_sizes[a] / analysis->model->ratios[a]);
    for (size_t i = 1; i <= PLOTTED_SIZE_COUNT; i++) {
        const TrialSize size = trial_evaluate_unit(
            trial, MAX((size_t)ceil(max_unit * (double)i / PLOTTED_SIZE_COUNT), MIN_ARM_SUBJECTS));
        if (isnan(size.power) || (layer.count && x[layer.count - 1] == (double)size.subject_count))
            continue;
        x[layer.count] = (double)size.subject_count;
        y[layer.count++] = is_assurance
                               ? trial_compute_assurance(trial, &size, analysis->sd_posterior,
                                                         analysis->request.difference_sd)
                               : size.power;
    }
    layer.x = x;
    layer.y = y;
    figure_add_layer(figure, layer);
}

void draw_power(const PowerAnalysis *analysis, Figure *figure)
{
    Pool *pool = figure->pool;
    const TrialPlan *plan = &analysis->plan, *even = analysis->even_plan;
    add_power_curve(figure, analysis, &plan->trial, false,
                    (Layer){LAYER_LINE, "power", .colour = 0});
    if (isfinite(analysis->pilot_df) || analysis->request.difference_sd > 0)
        add_power_curve(figure, analysis, &plan->trial, true,
                        (Layer){LAYER_LINE, "assurance", .colour = 1});
    if (even && analysis->even_subject_count != plan->size.subject_count)
        add_power_curve(
            figure, analysis, &even->trial, false,
            (Layer){LAYER_LINE, "power with evenly spaced visits", .colour = 2, .dashed = true});
    const double point[] = {(double)plan->size.subject_count, plan->size.power};
    const double *stored = COPY(pool, double, point, 2);
    figure_add_layer(figure, (Layer){LAYER_POINTS,
                                     pool_format(pool, "%zu subjects", plan->size.subject_count),
                                     .colour = 0, .count = 1, .x = stored, .y = stored + 1});
    figure->title =
        pool_format(pool, "Power to detect a difference of %.4g", get_signed_difference(analysis));
    figure->caption =
        pool_format(pool, "The %s, with visits at %s.", describe_target(pool, analysis),
                    format_visits(pool, analysis->model, &plan->schedule));
    figure->x = (Axis){"subjects in all arms", .from_zero = true};
    figure->y = (Axis){"probability of significance", .from_zero = true};
}
