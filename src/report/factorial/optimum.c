/* The reply of `best` for a region, or for goals. */
#include "report/factorial/optimum.h"

#include "context/result_items.h"
#include "factorial/model/region.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/responses.h"
#include "report/factorial/runs.h"
#include "study/factorial_responses.h"
#include "workflow/factorial/optimisation.h"

#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr double LEVEL = 0.95;

/* The central interval of `count` values, `stride` apart. */
static void compute_interval(Pool *pool, const double *values, size_t stride, size_t count,
                             double limits[2])
{
    double *sorted = NEW(pool, double, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = values[i * stride];
    gsl_sort(sorted, 1, count);
    limits[0] = gsl_stats_quantile_from_sorted_data(sorted, 1, count, (1 - LEVEL) / 2);
    limits[1] = gsl_stats_quantile_from_sorted_data(sorted, 1, count, (1 + LEVEL) / 2);
}

static bool is_inert(const SurfaceSet *set, size_t factor)
{
    for (size_t k = 0; k < set->count; k++) {
        const LinearModel *model = set->surfaces[k].posterior->model;
        if (model_get_factor_kind(model, factor) == FACTOR_COMPONENT)
            return false;
        for (size_t t = 0; t < model->term_count; t++)
            if (term_get_degree(&model->terms[t], factor))
                return false;
    }
    return true;
}

static void report_location(Call *call, const SurfaceSet *set, const RegionOptimum *optimum)
{
    static const char *const columns[] = {"factor", "best", "lower", "upper", "probability"};
    const FactorialStudy *study = &call->study->factorial;
    const bool has_levels = factors_count_kind(study->factors, FACTOR_CATEGORICAL);
    const Matrix *draws = optimum->draw_points;
    ResultTable *table =
        result_add_table(call->result, "location", columns, COUNT_OF(columns) - !has_levels, 0);
    StringBuffer inert = {.pool = call->scratch};
    for (size_t f = 0; f < study->factors.count; f++) {
        const Factor *factor = &study->factors.items[f];
        if (is_inert(set, f)) {
            buffer_append_item(&inert, ", ", factor->name);
            continue;
        }
        cell_add_string(table, factor->name);
        double limits[2], agreement = 0;
        compute_interval(call->scratch, &AT(draws, 0, f), draws->tda, optimum->draw_count, limits);
        for (size_t d = 0; d < optimum->draw_count; d++)
            agreement += AT(draws, d, f) == optimum->point[f];
        const bool is_numeric = factor_is_numeric(factor);
        if (is_numeric)
            cell_add_exact(table, get_display_setting(study->layout, f, optimum->point[f]));
        else
            cell_add_string(table, factor->labels[(size_t)optimum->point[f]]);
        for (size_t i = 0; i < 2; i++)
            cell_add_exact(table,
                           is_numeric ? get_display_setting(study->layout, f, limits[i]) : NAN);
        if (has_levels)
            cell_add_number(table, is_numeric ? NAN : agreement / (double)optimum->draw_count);
    }
    if (inert.length)
        result_add_note(call->result, "In no term, so that any setting will do: %s.", inert.bytes);
}

static Prediction predict_point(Call *view, const EffectPosterior *posterior, const double *point)
{
    uint8_t run[MAX_RUN_SIZE];
    model_encode_point(posterior->model, point, run);
    const FactorialAnalysis analysis = prepare_predictions(view, posterior, LEVEL);

    return predict_run(&view->study->factorial, &analysis, run);
}

static void add_estimate(Call *call, const char *key, const char *label, double value,
                         const double limits[2], const char *prefix)
{
    result_add_number(call->result, key, label, value,
                      pool_format(call->scratch, "%s to %s", format_number_brief(limits[0]).text,
                                  format_number_brief(limits[1]).text));
    result_add_number(call->result, pool_format(call->scratch, "%slower", prefix), nullptr,
                      limits[0], nullptr);
    result_add_number(call->result, pool_format(call->scratch, "%supper", prefix), nullptr,
                      limits[1], nullptr);
}

static void report_value(Call *call, const Surface *surface, const RegionOptimum *optimum)
{
    const FactorialStudy *study = &call->study->factorial;
    const Prediction prediction = predict_point(call, surface->posterior, optimum->point);
    double limits[2];
    compute_interval(call->scratch, optimum->draw_values, 1, optimum->draw_count, limits);
    add_estimate(call, "mean", "mean here", prediction.mean, &prediction.values[2], "");
    add_estimate(call, nullptr, "one more run", prediction.mean, &prediction.values[4], "run_");
    add_estimate(
        call, "optimum", "true optimum",
        back_transform(study, gsl_stats_median(COPY(call->scratch, double, optimum->draw_values,
                                                    optimum->draw_count),
                                               1, optimum->draw_count)),
        (const double[]){back_transform(study, limits[0]), back_transform(study, limits[1])},
        "optimum_");
    const FactorialAnalysis analysis = prepare_predictions(call, surface->posterior, LEVEL);
    warn_of_alias_mixture(call, &analysis.mixture);
    report_fit_warnings(call, surface->posterior);
    report_lack_of_fit(call, surface->posterior->fit, false);
}

/* Returns text such as " time=86.95 temp=176.5", without the factors that are in no term. */
static const char *format_point(Call *call, const SurfaceSet *set, const double *point)
{
    StringBuffer settings = {.pool = call->scratch};
    for (size_t f = 0; f < call->study->factorial.factors.count; f++)
        if (!is_inert(set, f))
            buffer_append_format(
                &settings, " %s",
                format_coordinate(call->scratch, &call->study->factorial, f, point[f]));
    return buffer_get_string(&settings);
}

static void add_point_json(Call *call, const char *key, const double *point)
{
    const LinearModel *model = call->study->factorial.layout;
    uint8_t run[MAX_RUN_SIZE];
    model_encode_point(model, point, run);
    json_t *runs = runs_to_json((Runs){1, run}, model);
    result_add_json(call->result, key, json_incref(json_array_get(runs, 0)));
    json_decref(runs);
}

/* Repeats the warnings about each response's fit, under its name. */
static void report_response_warnings(Call *call, const SurfaceSet *set)
{
    for (size_t k = 0; k < set->count; k++) {
        Call view = set->calls[k];
        const EffectPosterior *posterior = set->surfaces[k].posterior;
        view.result = result_create(call->scratch);
        const FactorialAnalysis analysis = prepare_predictions(&view, posterior, LEVEL);
        warn_of_alias_mixture(&view, &analysis.mixture);
        report_fit_warnings(&view, posterior);
        report_lack_of_fit(&view, posterior->fit, false);
        for (size_t i = 0; i < view.result->count; i++)
            if (view.result->items[i].kind == ITEM_WARNING)
                result_warn(call->result, "For %s: %s",
                            factorial_get_response_name(call->scratch, &view.study->factorial),
                            view.result->items[i].text);
    }
}

/* Points out settings that are clearly likelier to meet every goal than the most desirable ones. */
static void report_most_probable_point(Call *call, const SurfaceSet *set, const double *optimum,
                                       double probability)
{
    constexpr double MIN_GAIN = 0.05;
    if (probability > 1 - MIN_GAIN)
        return;
    GoalProbability marginals[MAX_RESPONSES];
    const double *point = find_most_probable_point(call, set, optimum);
    const double best = compute_goal_probabilities(call, set, point, marginals).of_run;
    if (!(best > probability + MIN_GAIN))
        return;
    add_point_json(call, "most_probable", point);
    result_add_number(call->result, "max_probability", nullptr, best, nullptr);
    result_add_note(call->result,
                    "A run is likelier to meet every specification, with probability %.2f, at%s.",
                    best, format_point(call, set, point));
}

static void report_goals(Call *call, const SurfaceSet *set, const RegionOptimum *optimum)
{
    static const char *const columns[] = {"response", "goal",         "mean",       "lower",
                                          "upper",    "desirability", "probability"};
    GoalProbability marginals[MAX_RESPONSES];
    const GoalProbability joint = compute_goal_probabilities(call, set, optimum->point, marginals);
    ResultTable *table = result_add_table(call->result, "responses", columns, COUNT_OF(columns), 0);
    for (size_t k = 0; k < set->count; k++) {
        Call view = set->calls[k];
        const Surface *surface = &set->surfaces[k];
        const Prediction prediction = predict_point(&view, surface->posterior, optimum->point);
        cell_add_string(table, factorial_get_response_name(call->scratch, &view.study->factorial));
        cell_add_string(table, format_goal(call->scratch, surface->goal));
        cell_add_number(table, prediction.mean);
        cell_add_number(table, prediction.lower);
        cell_add_number(table, prediction.upper);
        cell_add_number(table, goal_compute_desirability(surface->goal, prediction.mean));
        cell_add_number(table, marginals[k].of_run);
    }
    result_add_number(call->result, "desirability", "desirability", optimum->value, nullptr);
    result_add_number(call->result, "probability", "all specifications met", joint.of_run,
                      "probability for one more run");
    result_add_number(call->result, "mean_probability", "by the true means", joint.of_mean,
                      nullptr);
    report_most_probable_point(call, set, optimum->point, joint.of_run);
    report_response_warnings(call, set);
    if (optimum->value == 0)
        result_warn(call->result,
                    "No setting is expected to meet every specification. This one comes "
                    "nearest; widen a goal's limits, or the region.");
    else if (optimum->value == 1)
        result_add_note(call->result,
                        "Every goal is fully met, so other settings may be as desirable.");
    result_explain(call->result,
                   "The desirability is the weighted geometric mean of the responses' "
                   "linear ramps. The errors are taken to be correlated as the residuals are.");
}

static void note_boundary(Call *call, const SurfaceSet *set, const RegionOptimum *optimum)
{
    const FactorialStudy *study = &call->study->factorial;
    StringBuffer names = {.pool = call->scratch};
    for (size_t f = 0; f < study->factors.count; f++)
        if (study->factors.items[f].range.kind == FACTOR_CONTINUOUS && !is_inert(set, f) &&
            fabs(optimum->point[f]) > 1 - 1e-6)
            buffer_append_item(&names, ", ", study->factors.items[f].name);
    if (names.length)
        result_add_note(
            call->result,
            "At a limit of the region: %s. Better settings may lie beyond; `ascent` shows the way.",
            names.bytes);
    if (optimum->ignores_steps)
        result_warn(call->result,
                    "No feasible setting nearby is on the factors' steps, so they are ignored.");
}

bool report_region_optimum(Call *call, bool uses_goals, bool minimise)
{
    const FactorialStudy *study = &call->study->factorial;
    const SurfaceSet *set = require_observations(study, call->error)
                                ? fit_surfaces(call, uses_goals, minimise)
                                : nullptr;
    RegionOptimum optimum;
    if (!set || !optimise_surfaces(call, set, true, &optimum))
        return false;
    result_add_heading(call->result, "%s %s:%s",
                       uses_goals ? "Most"
                       : minimise ? "Lowest"
                                  : "Highest",
                       uses_goals ? "desirable" : factorial_get_response_name(call->scratch, study),
                       format_point(call, set, optimum.point));
    add_point_json(call, "best", optimum.point);
    report_location(call, set, &optimum);
    if (uses_goals)
        report_goals(call, set, &optimum);
    else
        report_value(call, set->surfaces, &optimum);
    result_add_note(
        call->result,
        "Intervals are 95%%%s. Those of the factors are for the true optimum in the region.",
        study->data.blocks ? ", in an average block" : "");
    note_boundary(call, set, &optimum);
    result_explain(
        call->result,
        "The location's uncertainty is that of the optima of %zu draws of u from the posterior.",
        optimum.draw_count);
    if (study->layout->region)
        result_add_hint(call->result,
                        "Next: plot contour, plot profile, or design runs=N to be surer.");
    return true;
}
