#include "report/factorial/split_plot_design.h"

#include "base/text.h"
#include "workflow/factorial/split_plot_design.h"

#include <math.h>

static void report_restriction_cost(Call *call, const FactorialProblem *problem,
                                    const SplitPlotComparison *comparison)
{
    Result *result = call->result;
    const double efficiency = comparison->rows[comparison->nominal_index].randomized_efficiency;
    result_add_number(result, "ratio", nullptr, problem->variance_ratio, nullptr);
    result_add_number(result, "randomized_efficiency", nullptr, efficiency, nullptr);
    result_add_number(result, "hard_sd_ratio", nullptr, comparison->hard_sd_ratio, nullptr);
    result_add_number(result, "easy_sd_ratio", nullptr, comparison->easy_sd_ratio, nullptr);
    result_add_note(
        result,
        "Against full randomisation, which sets the hard factors %zu times and not %zu, "
        "its %c-efficiency is %.0f%% at ratio=%.3g.",
        problem->run_count, problem->plot_count, "DAI"[problem->criterion], 100 * efficiency,
        problem->variance_ratio);
    StringBuffer text = {.pool = call->scratch};
    if (isfinite(comparison->hard_sd_ratio))
        buffer_append_format(&text, "%.2f for the hard factors", comparison->hard_sd_ratio);
    if (isfinite(comparison->easy_sd_ratio))
        buffer_append_format(&text, "%s%.2f for the easy factors", text.length ? ", and by " : "",
                             comparison->easy_sd_ratio);
    if (text.length)
        result_add_note(result, "The restriction multiplies the sd of main effects by %s.",
                        text.bytes);
}

void report_split_plot_comparison(Call *call, const FactorialProblem *problem,
                                  const FactorialDesign *design)
{
    const SplitPlotComparison comparison =
        compare_split_plot(problem, design, call->study->seed, call->monitor);
    report_restriction_cost(call, problem, &comparison);
    static const char *const columns[] = {"ratio", "criterion", "efficiency", "vs_randomized"};
    ResultTable *table =
        result_add_table(call->result, "sensitivity", columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < COMPARED_RATIO_COUNT; i++) {
        cell_add_number(table, comparison.rows[i].ratio);
        cell_add_number(table, comparison.rows[i].criterion);
        cell_add_number(table, comparison.rows[i].efficiency);
        cell_add_number(table, comparison.rows[i].randomized_efficiency);
    }
    result_add_note(
        call->result,
        "If the true ratio differs, `efficiency` compares this design with a split plot "
        "made for that ratio.");
    result_explain(call->result, "V = noise (I + ratio ZZ'). Fully randomised, each run is its own "
                                 "whole plot, so V = noise (1 + ratio) I.");
}
