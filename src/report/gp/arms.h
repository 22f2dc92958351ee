/* Reports on arms and covariates, and on the estimates of the target. */
#pragma once

#include "io/import/curve_arms.h"
#include "plot/figure.h"
#include "workflow/gp/model.h"

/* For `arms`: a table of the arms, and the covariates. */
void report_arms(Call *call);

/* For `load`: one sentence on the arms and one on the covariates, if there are any. */
void report_loaded_arms(Call *call);

/* Names the unused columns of `file` that explain much of the variation between subjects. */
void warn_about_explanatory_columns(Call *call, const CurveFile *file, const GpArms *arms);

[[nodiscard]] bool report_estimates(Call *call, bool is_by_subject);
[[nodiscard]] bool draw_differences(Call *call, Figure *figure, bool is_from_baseline);
