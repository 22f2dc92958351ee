/* Design reports shared by the factorial commands. */
#pragma once

#include "report/factorial/describe.h"
#include "workflow/factorial/design_context.h"

constexpr size_t MAX_SHOWN_RUNS = 32; /* in results that also report other things */

/* Report the runs (as a table and JSON "runs"), and the criteria with inestimable terms. If `bound`
 * is nullptr, one is computed. */
void report_runs(Call *call, const FactorialDesign *design, size_t max_rows);
void report_design_quality(Call *call, const FactorialProblem *problem,
                           const FactorialDesign *design, const FactorialBound *bound);

/* Calls report_design_quality with the problem of the current study. */
[[nodiscard]] bool report_design(Call *call, const FactorialDesign *design);

[[nodiscard]] bool report_design_comparison(Call *call, const ComparedDesigns *compared);
