/* Reports of sample-size searches. */
#pragma once

#include "plot/figure.h"
#include "workflow/gp/sample_size.h"

#define SWEEP_PLOT_NAMES "utility|subject|mean|net|difference"

/* Calls find_best_size and reports its candidates. */
[[nodiscard]] bool choose_sample_size(const SampleSizeSearch *size_search, size_t visits,
                                      double budget, SampleSizeResult *best);

/* Also caches `sizes` for draw_sweep, whose `selection` is an index into SWEEP_PLOT_NAMES. */
void report_sweep(const SampleSizeSearch *size_search, SampleSizeList sizes,
                  size_t infeasible_count);
[[nodiscard]] bool draw_sweep(Call *call, Figure *figure, int selection);

void report_precision(const SampleSizeSearch *size_search, const PrecisionResult *found);
