/* Non-interactive design search, for backtests and simulations. Thread-safe. */
#pragma once

#include "gp/design/options.h"
#include "gp/fit/fit.h"

typedef struct {
    Times grid;
    size_t subject_count, visit_count;
    GpCriterion criterion;
    double effort; /* work relative to a default `design`; 0.02 usually suffices */
    uint64_t seed, stage;
    size_t first_index; /* with arms, subject s is in arm (first_index + s) % arm_count */
} QuickDesignRequest;

/* Returns subject_count x visit_count grid indices, ascending per subject; nullptr on failure. */
[[nodiscard]] const uint16_t *gp_find_quick_design(Pool *pool, const GpFit *fit,
                                                   const QuickDesignRequest *request, Error *error);
