/* Sufficient statistics for estimation: the moments of each visit pattern, in standard units. */
#pragma once

#include "gp/fit/kernel.h"

typedef struct {
    size_t visit_count, subject_count;
    const Stencil *stencils;
    const double *mean;    /* of the subjects' values, per visit */
    const double *scatter; /* scatter matrix, visits x visits; nullptr for one subject */
} PatternMoments;

typedef struct {
    const Standardization *scaling;
    const GpData *data;
    Times knots;
    bool on_knots; /* every visit is at a knot */
    size_t pattern_count;
    const PatternMoments *patterns;
    size_t cell_count; /* the sum over patterns of visits squared */
} FitSample;

/* Returns the approximate operation count of one pass over `data`. */
double sample_estimate_work(const GpData *data);

/* Returns `data`, or a subsample with at most `visits` per subject and a cost near `work`. */
const GpData *subsample_data(Pool *pool, const GpData *data, size_t visits, double work);

/* Returns the standardised distinct times, or `count` spaced knots if over `max_count`. */
Times sample_choose_knots(Pool *pool, const Standardization *scaling, const GpData *data,
                          size_t max_count, size_t count);

FitSample sample_new(Pool *pool, const Standardization *scaling, const GpData *data, Times knots);
