/* Generator matrices for mixed levels: the product of one design per level count. */
#pragma once

#include "base/monitor.h"
#include "factorial/regular/generator.h"

typedef struct {
    size_t run_count; /* exact count; 0 to minimise */
    size_t min_resolution;
    double effort; /* work budget per size; see ColumnRequest */
    const Monitor *monitor;
} ProductRequest;

typedef struct {
    const Generator *generator; /* in echelon form; nullptr if none was found */
    bool is_smallest;           /* proved minimal or, without a generator, proved not to exist */
    bool has_min_aberration;
} ProductDesign;

/* Finds a product design for `model`. Factors whose level count is not a prime power are fully
 * crossed. */
ProductDesign product_find_design(Pool *pool, const LinearModel *model, ProductRequest request);
