/* What a split-plot design costs against full randomisation, and how it depends on the ratio. */
#pragma once

#include "workflow/factorial/design_context.h"

constexpr size_t COMPARED_RATIO_COUNT = 3;

typedef struct {
    double ratio, criterion;
    double efficiency;            /* relative to a split plot that is optimised for `ratio` */
    double randomized_efficiency; /* relative to a fully randomised design */
} RatioComparison;

/* In a fully randomised design every run is its own whole plot, with variance noise (1 + ratio). */
typedef struct {
    RatioComparison rows[COMPARED_RATIO_COUNT]; /* the problem's ratio is in row `nominal_index` */
    size_t nominal_index;
    /* Root mean square over the main effects of the hard and the easy factors of their SD, relative
     * to the randomised design; NaN if there is none, or for a mixture's components. */
    double hard_sd_ratio, easy_sd_ratio;
} SplitPlotComparison;

/* The alternatives to `design` come from short searches that start at it. */
SplitPlotComparison compare_split_plot(const FactorialProblem *problem,
                                       const FactorialDesign *design, uint64_t seed,
                                       Monitor *monitor);
