/* Warnings about valid but suspicious measurements and designs. */
#pragma once

#include "workflow/gp/design_context.h"

/* Warns if values in `added` are far from the predictions of the earlier `fit`, which suggests an
 * entry error. */
void warn_about_new_values(Call *call, const GpFit *fit, Times grid, const GpData *added);

/* Warns about visits outside the grid, or at times by which most past subjects had dropped out. */
void warn_about_visit_times(Call *call, const ScoredDesign *scored);

/* Warns if check_target_is_observed fails. */
void warn_about_extrapolation(Call *call, const GpDesignContext *context);
