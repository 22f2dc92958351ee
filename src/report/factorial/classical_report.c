#include "report/factorial/classical_report.h"

#include "report/factorial/design_report.h"

bool report_classical_design(Call *call, const FactorialDesign *design,
                             const ClassicalDesign *classical)
{
    Result *result = call->result;
    result_add_heading(result, "Stage %zu: %zu runs, from %s with %zu centre run%s",
                       call->study->factorial.stage_count + 1, design->runs.count, classical->name,
                       classical->center_count, get_plural_suffix(classical->center_count));
    result_add_string(result, "origin", nullptr, classical->name);
    result_add_number(result, "alpha", nullptr, classical->axial_distance, nullptr);
    report_runs(call, design, MAX_SHOWN_RUNS);
    if (classical->axial_distance == 1)
        result_add_note(result, "The axial runs are at the limits of the ranges; alpha=rotatable "
                                "moves them beyond.");
    if (classical->axial_distance > 1)
        result_warn(result, "At alpha = %.4g the axial runs lie outside the ranges.",
                    classical->axial_distance);
    if (classical->is_rounded)
        result_warn(result, "Some settings are rounded to their factor's step, so the design is "
                            "not exactly the classical one.");
    result_add_hint(result, "Next: export design runs.csv, compare, or plot variance.");
    return report_design(call, design);
}
