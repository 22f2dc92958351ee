/* The power of a study's runs, and the number of runs that a power needs. */
#pragma once

#include "factorial/analysis/term_power.h"
#include "workflow/factorial/design_context.h"

/* For the data, the pending designs and `design`, which may be nullptr. There must be some runs. */
PowerBasis build_power_basis(Pool *pool, const FactorialStudy *study, const FactorialDesign *design,
                             double variance_ratio);

/* Checks `goal`, and replaces a NaN sd with the study's noise. */
[[nodiscard]] bool complete_power_goal(Call *call, PowerGoal *goal);

/* Sets problem->run_count to a size at which the searched design gives every term goal.power, and
 * the next smaller does not. With whole plots, sizes are multiples of their number. */
[[nodiscard]] bool find_powered_run_count(Call *call, const FactorialStudy *study, PowerGoal goal,
                                          FactorialEffort effort, FactorialProblem *problem);
