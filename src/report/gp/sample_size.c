#include "report/gp/sample_size.h"

#include "report/gp/diagnostics.h"
#include "report/gp/outliers.h"
#include "workflow/gp/trial_design.h"
#include "workflow/gp/units.h"

#include <math.h>

typedef struct {
    const char *criterion, *unit, *target;
    size_t count;
    const SampleSizeResult *sizes; /* ordered by visits, then by subjects */
} Sweep;

static const char *describe_utility(Pool *pool, GpCriterion criterion)
{
    return criterion == CRITERION_RECOVERY     ? "variance removed from all curves"
           : criterion == CRITERION_DIFFERENCE ? "variance removed from the difference"
           : criterion == CRITERION_MEAN
               ? "variance removed from the mean"
               : pool_format(pool, "%s, in nats", criterion_get_name(criterion));
}

static void report_sizes(Call *call, const SampleSizeResult *sizes, size_t count)
{
    const bool has_arms = call->study->gp.arms.count;
    const char *const columns[] = {"subjects",
                                   "visits",
                                   "cost",
                                   "utility",
                                   "subject_error",
                                   "mean_error",
                                   has_arms ? "difference_error" : "net",
                                   "net"};
    const bool with_net = !isnan(call->study->gp.settings.halving_value);
    ResultTable *table = result_add_table(call->result, "sizes", columns,
                                          COUNT_OF(columns) - !with_net - !has_arms, 0);
    for (const SampleSizeResult *size = sizes; size < sizes + count; size++) {
        cell_add_exact(table, (double)size->subjects);
        cell_add_exact(table, (double)size->visits);
        cell_add_number(table, size->cost);
        cell_add_number(table, size->utility);
        cell_add_number(table, size->subject_sd);
        cell_add_number(table, size->mean_sd);
        if (has_arms)
            cell_add_number(table, size->difference_sd);
        if (with_net)
            cell_add_number(table, size->net_benefit);
    }
}

bool choose_sample_size(const SampleSizeSearch *size_search, size_t visits, double budget,
                        SampleSizeResult *best)
{
    SampleSizeList candidates;
    if (!find_best_size(size_search, visits, budget, &candidates, best))
        return false;
    Call *call = size_search->call;
    report_sizes(call, candidates.items, candidates.count);
    if (candidates.count > 1 && isnan(best->net_benefit))
        result_add_note(
            call->result,
            "The size with the most utility is taken: that is the %s. For fewer subjects, "
            "each better known, give visits=.",
            describe_utility(call->scratch, size_search->request.criterion));
    return true;
}

void report_sweep(const SampleSizeSearch *size_search, SampleSizeList sizes,
                  size_t infeasible_count)
{
    Call *call = size_search->call;
    const GpStudy *study = size_search->context->study;
    warn_about_extrapolation(call, size_search->context);
    warn_about_outliers(call, gp_fit_get_report(size_search->context->fit)->outliers);
    if (infeasible_count)
        result_warn(call->result, "Left out %zu size%s: %s.", infeasible_count,
                    get_plural_suffix(infeasible_count), call->error->message);
    const char *estimand = criterion_get_name(get_estimand_criterion(study));
    Pool *pool = pool_new();
    Sweep *sweep = NEW(pool, Sweep, 1);
    *sweep = (Sweep){describe_utility(pool, size_search->request.criterion),
                     get_target_sd_unit(pool, study), get_target_name(study), sizes.count,
                     COPY(pool, SampleSizeResult, sizes.items, sizes.count)};
    cache_put(&call->workspace->sweep, 0, pool, sweep);
    report_sizes(call, sizes.items, sizes.count);
    result_add_note(call->result, "Utility is the %s. Errors are sd, in %s.", sweep->criterion,
                    sweep->unit);
    result_explain(call->result, "Each line is a short search for a batch of that size.");
    result_explain(call->result, "cost = %.6g + %.6g x subjects + %.6g x subjects x visits",
                   study->settings.cost_stage, study->settings.cost_subject,
                   study->settings.cost_visit);
    result_explain(call->result, "net = worth x log2(%s error now / %s error after) - cost",
                   estimand, estimand);
    result_add_hint(call->result, "Next: plot sweep, or plot sweep %s.", estimand);
}

bool draw_sweep(Call *call, Figure *figure, int selection)
{
    const Sweep *sweep = cache_get(&call->workspace->sweep, 0);
    if (!sweep)
        return FAIL(call->error,
                    "there is no sweep to plot; run `sweep subjects=1..10 visits=2..4`");
    Pool *pool = figure->pool;
    double *x = NEW(pool, double, sweep->count), *y = NEW(pool, double, sweep->count);
    for (size_t i = 0, first = 0; i < sweep->count; i++) {
        const SampleSizeResult *size = &sweep->sizes[i];
        const double values[] = {size->utility, size->subject_sd, size->mean_sd, size->net_benefit,
                                 size->difference_sd};
        x[i] = (double)size->subjects;
        y[i] = values[selection];
        if (isnan(y[i]))
            return FAIL(call->error, "%s before the sweep",
                        selection == choice_find(SWEEP_PLOT_NAMES, "net")
                            ? "net needs `set worth=`"
                            : "difference needs arms");
        if (i + 1 < sweep->count && size[1].visits == size->visits)
            continue;
        figure_add_layer(figure, (Layer){LAYER_LINE,
                                         pool_format(pool, "%zu visit%s", size->visits,
                                                     get_plural_suffix(size->visits)),
                                         (int)figure->layer_count, .has_markers = true,
                                         .count = i + 1 - first, .x = x + first, .y = y + first});
        first = i + 1;
    }
    const char *const labels[] = {
        sweep->criterion,
        pool_format(pool, "sd of a subject's %s (%s)", sweep->target, sweep->unit),
        pool_format(pool, "sd of the mean %s (%s)", sweep->target, sweep->unit), "worth less cost",
        pool_format(pool, "sd of the difference in %s (%s)", sweep->target, sweep->unit)};
    figure->title = "What a larger batch buys";
    figure->caption = "Each point is the best batch found of its size.";
    figure->x = (Axis){"new subjects", .from_zero = true};
    figure->y = (Axis){labels[selection], .from_zero = selection == 0};
    return true;
}

static json_t *encode_required_size(const RequiredSize *size)
{
    return size->is_reached ? json_encode_count(size->subjects) : json_null();
}

static void report_cautious_size(Call *call, const PrecisionResult *found)
{
    const size_t subjects = found->cautious.subjects;
    result_add_json(call->result, "cautious_subjects", encode_required_size(&found->cautious));
    result_add_number(call->result, "cautious_factor", nullptr, found->variance_factor, nullptr);
    result_add_note(
        call->result,
        "That is at the best estimate of the covariance. At its upper %.0f%% confidence "
        "limit (%.3g times as large, on %.0f degree%s of freedom), the cautious size is %s.",
        100 * CAUTIOUS_LEVEL, found->variance_factor, found->df,
        get_plural_suffix((size_t)found->df),
        found->cautious.is_reached
            ? pool_format(call->scratch, "%zu new subject%s", subjects, get_plural_suffix(subjects))
            : "out of reach");
}

static void report_pilot_share(Call *call, const PrecisionResult *found)
{
    const size_t earlier_count = found->pilot_count + found->pending_count;
    const RequiredSize *size = earlier_count ? &found->without_pilot : &found->estimated;
    result_add_count(call->result, "pilot_subjects", nullptr, found->pilot_count);
    result_add_json(call->result, "subjects_without_pilot", encode_required_size(size));
    if (!earlier_count)
        return;
    StringBuffer text = {.pool = call->scratch};
    buffer_append_format(&text, "The estimate counts %zu subjects, of which %zu are the pilot's",
                         earlier_count + found->estimated.subjects, found->pilot_count);
    if (found->pending_count)
        buffer_append_format(&text, " and %zu are planned", found->pending_count);
    if (size->is_reached)
        result_add_note(call->result, "%s. A study analysed without them needs %zu subject%s.",
                        text.bytes, size->subjects, get_plural_suffix(size->subjects));
    else
        result_add_note(call->result, "%s. Without them, the target is out of reach.", text.bytes);
}

void report_precision(const SampleSizeSearch *size_search, const PrecisionResult *found)
{
    Call *call = size_search->call;
    const GpStudy *study = size_search->context->study;
    const GpCriterion criterion = size_search->request.criterion;
    const bool of_mean = criterion_is_about_means(criterion);
    const RequiredSize size = found->estimated;
    const size_t visits = found->visits;
    const char *description = pool_format(call->scratch, "%s %s",
                                          criterion == CRITERION_DIFFERENCE ? "the difference in"
                                          : of_mean                         ? "the mean"
                                                                            : "a new subject's",
                                          get_target_name(study));
    const char *unit = get_target_sd_unit(call->scratch, study);
    warn_about_outliers(call, gp_fit_get_report(size_search->context->fit)->outliers);
    result_add_number(call->result, "before", nullptr, found->current_sd, nullptr);
    result_add_number(call->result, "error", nullptr, size.sd, nullptr);
    result_add_json(call->result, "subjects", encode_required_size(&size));
    if (!size.subjects) {
        result_add_note(call->result, "The sd of %s is already %.4g (in %s).", description,
                        found->current_sd, unit);
    } else if (!size.is_reached) {
        result_add_note(
            call->result,
            "Out of reach with %zu visit%s each: %zu subjects, the most allowed, "
            "leave %s an sd of %.4g (in %s).%s",
            visits, get_plural_suffix(visits), size.subjects, description, size.sd, unit,
            of_mean ? "" : " Other subjects say little of one's own curve: it needs more visits.");
    } else {
        result_add_number(call->result, "cost", nullptr, size.cost, nullptr);
        result_add_note(call->result,
                        "%zu new subject%s with %zu visit%s each: the sd of %s goes from %.4g to "
                        "%.4g (in %s), at a cost of %.6g.",
                        size.subjects, get_plural_suffix(size.subjects), visits,
                        get_plural_suffix(visits), description, found->current_sd, size.sd, unit,
                        size.cost);
        result_add_hint(call->result, "Next: design subjects=%zu visits=%zu criterion=%s",
                        size.subjects, visits, criterion_get_name(size_search->request.criterion));
    }
    if (found->df > 0)
        report_cautious_size(call, found);
    report_pilot_share(call, found);
}
