/* The information in a study's observed and planned runs, allowing for their whole plots. `design`
 * is added to the data and the pending designs, and may be nullptr. */
#pragma once

#include "factorial/analysis/mixed_model.h"
#include "study/factorial_plots.h"

bool has_whole_plots(const FactorialStudy *study, const FactorialDesign *design);

/* The whole-plot over the run variance, for planning: the setting, else a positive REML estimate,
 * else 1. */
double get_variance_ratio(const FactorialStudy *study, const EffectPosterior *posterior);

/* Summarises the runs of collect_all_runs, of which there must be some. Blocks are fixed, and a run
 * without a whole plot forms its own. */
Strata summarize_all_runs(Pool *pool, const FactorialStudy *study, const FactorialDesign *design);

/* X'V^-1 X, with V = I + ratio Z Z' if there are whole plots and otherwise I. */
Matrix *compute_total_information(Pool *pool, const FactorialStudy *study,
                                  const FactorialDesign *design, double ratio);
