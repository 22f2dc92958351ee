/* Helpers shared by the factorial overview and editor. All copy their input. */
#pragma once

#include "workflow/common/view.h"

/* A numeric factor has the labels of model_get_cell, and then one for each of `runs`. */
DesignLegend build_factor_legend(Pool *pool, Factors factors, Runs runs);
uint16_t *runs_to_cells(Pool *pool, Factors factors, Runs runs);

/* Returns each run's number, with its block if any. study->design must be non-null. */
const char *const *format_run_labels(Pool *pool, const FactorialStudy *study);
