/* Reports on whole plots and random blocks: their structure, variances and tests. */
#pragma once

#include "workflow/factorial/model.h"

/* Fails if a factor in the comma-separated `names`, which may be nullptr, varies within a whole
 * plot of the data. */
[[nodiscard]] bool check_hard_factors(Call *call, const char *names);

/* The number of whole plots, and the factors that are constant in them. */
void report_loaded_plots(Call *call, const char *column_name);

/* Warns of runs without a whole plot in the last stage, and of hard factors that vary. */
void warn_about_observed_plots(Call *call);

/* The residual degrees of freedom that the study will have after `design`. `fit` is the least
 * squares fit of all its runs. */
void report_residual_df(Call *call, const FactorialDesign *design, const LeastSquares *fit);

/* These need fit->mixed. The first gives the variances, then calls the second, which explains
 * any that is zero or has no estimate. */
void report_variance_components(Call *call, const LeastSquares *fit);
void explain_degenerate_variances(Call *call, const LeastSquares *fit);

/* The F tests and the coefficients' t tests. */
void report_mixed_tests(Call *call, const LeastSquares *fit);
