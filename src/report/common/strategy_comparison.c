#include "report/common/strategy_comparison.h"

#include <math.h>

/* The cache holds one comparison per model, so the key is constant. */
static const uint64_t CACHE_KEY = 1;

const char *format_error_comparison(Pool *pool, double error, double reference,
                                    double standard_error)
{
    const double percent = 100 * (error / reference - 1);
    if (!(fabs(percent) >= 0.5))
        return "the same";
    return pool_format(pool, "%.0f%% %s error%s", fmax(1, fabs(percent)),
                       percent > 0 ? "more" : "less",
                       fabs(error - reference) > 2 * standard_error ? "" : ", may be chance");
}

static void cache_comparison(Call *call, const StrategyComparison *comparison)
{
    Pool *pool = pool_new();
    StrategyComparison *copy = COPY(pool, StrategyComparison, comparison, 1);
    const size_t points = comparison->strategy_count * comparison->stages;
    const char **names = NEW(pool, const char *, comparison->strategy_count);
    for (size_t s = 0; s < comparison->strategy_count; s++)
        names[s] = pool_copy_string(pool, comparison->names[s]);
    copy->names = names;
    copy->mean_errors = COPY(pool, double, comparison->mean_errors, points);
    copy->standard_errors =
        COPY(pool, double, comparison->standard_errors, comparison->strategy_count);
    copy->costs = COPY(pool, double, comparison->costs, points);
    copy->error_name = pool_copy_string(pool, comparison->error_name);
    copy->cost_name = pool_copy_string(pool, comparison->cost_name);
    cache_put(&call->workspace->comparisons[call->study->model], CACHE_KEY, pool, copy);
}

void report_comparison(Call *call, const StrategyComparison *comparison)
{
    static const char *const columns[] = {"strategy", "cost", "error", "verdict"};
    const size_t stages = comparison->stages;
    ResultTable *table =
        result_add_table(call->result, "strategies", columns, COUNT_OF(columns), 0);
    json_t *by_stage = json_array();
    for (size_t s = 0; s < comparison->strategy_count; s++) {
        const double *costs = comparison->costs + s * stages;
        const double *errors = comparison->mean_errors + s * stages;
        cell_add_string(table, comparison->names[s]);
        cell_add_exact(table, costs[stages - 1]);
        cell_add_number(table, errors[stages - 1]);
        cell_add_string(table, s ? format_error_comparison(call->scratch, errors[stages - 1],
                                                           comparison->mean_errors[stages - 1],
                                                           comparison->standard_errors[s])
                                 : "");
        json_array_append_new(by_stage, json_pack("{ss so so}", "strategy", comparison->names[s],
                                                  "cost", numbers_to_json(costs, stages), "error",
                                                  numbers_to_json(errors, stages)));
    }
    result_add_json(call->result, "by_stage", by_stage);
    result_add_note(call->result,
                    "This is the %s after the last stage, averaged over %zu "
                    "repetition%s; each verdict is against %s.",
                    comparison->error_name, comparison->repeats,
                    get_plural_suffix(comparison->repeats), comparison->names[0]);
    result_explain(call->result,
                   "Within a repetition the strategies meet the same population. A difference may "
                   "be chance unless it exceeds 2 sd(differences) / sqrt(%zu).",
                   comparison->repeats);
    result_add_hint(call->result, "`plot strategies` draws error against cost.");
    cache_comparison(call, comparison);
}

bool draw_strategies(Call *call, Figure *figure)
{
    const StrategyComparison *comparison =
        cache_get(&call->workspace->comparisons[call->study->model], CACHE_KEY);
    if (!comparison)
        return FAIL(call->error, "no strategies have been compared yet; run `simulate strategies`");
    const size_t stages = comparison->stages;
    for (size_t s = 0; s < comparison->strategy_count; s++)
        figure_add_layer(
            figure,
            (Layer){LAYER_LINE, comparison->names[s], (int)s, .has_markers = true, .count = stages,
                    .x = comparison->costs + s * stages,
                    .y = COPY(figure->pool, double, comparison->mean_errors + s * stages, stages)});
    figure->title = pool_format(figure->pool, "Error against cost, over %zu simulated stud%s",
                                comparison->repeats, comparison->repeats == 1 ? "y" : "ies");
    figure->x.label = comparison->cost_name;
    figure->y.label = comparison->error_name;
    figure->caption = "Each point is the end of a stage; lower and further left is better.";
    return true;
}
