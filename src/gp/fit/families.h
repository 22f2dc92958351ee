/* The covariance families that kernel=auto averages, and their hyperpriors. */
#pragma once

#include "gp/fit/fit_internal.h"

typedef struct {
    const char *name;
    double prior_weight;
    MapEstimate estimate;
} KernelFamily;

typedef struct {
    size_t count;
    KernelFamily *items;
} KernelFamilies;

/* Estimates every family, sorts by descending log evidence, and completes the standardization.
 * Fails if cancelled, or if none can be estimated. */
bool families_estimate(const GpFitContext *context, const FitSample *sample,
                       KernelFamilies *families);
