/* Search for the columns of a generator matrix of given size that is orthogonal for the terms and
 * has minimum aberration. Tabu search finds candidates; branch and bound tries to prove
 * optimality. */
#pragma once

#include "base/monitor.h"
#include "factorial/regular/vector_space.h"

typedef struct {
    const LinearModel *model; /* all factors have the same prime-power level count */
    size_t row_count;         /* 1 .. factor_count */
    size_t min_resolution;
    double effort; /* work budget, in estimated nanoseconds */
    const Monitor *monitor;
} ColumnRequest;

typedef struct {
    bool found;
    bool proved; /* minimum aberration if `found`, otherwise non-existence */
    FieldVector columns[MAX_FACTORS];
} ColumnSearchResult;

ColumnSearchResult find_generator_columns(const ColumnRequest *request);
