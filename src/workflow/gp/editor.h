/* Helpers shared by the GP overview and editor. Both copy their input. */
#pragma once

#include "workflow/common/view.h"

DesignLegend gp_build_legend(Pool *pool, const GpStudy *study, Times grid);

/* Returns the id of each subject of `design`, followed by its arm if it has one. */
const char *const *gp_build_row_names(Pool *pool, const GpStudy *study, const GpDesign *design);
