/* The part of the reply of `design hard=` that compares the design with its alternatives. */
#pragma once

#include "workflow/factorial/design_context.h"

void report_split_plot_comparison(Call *call, const FactorialProblem *problem,
                                  const FactorialDesign *design);
