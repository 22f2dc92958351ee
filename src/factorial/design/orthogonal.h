/* Search for the smallest design that is orthogonal for a model's terms. */
#pragma once

#include "base/monitor.h"
#include "factorial/model/problem.h"
#include "factorial/regular/words.h"

typedef struct {
    size_t run_count;      /* exact count; 0 to minimise */
    size_t min_resolution; /* 0 for the resolution that the terms imply */
} OrthogonalRequest;

typedef enum {
    ORTHOGONAL_REGULAR, /* a generator matrix over one GF(q) */
    ORTHOGONAL_PRODUCT, /* mixed levels: a product of such designs */
    ORTHOGONAL_ARRAY,   /* an orthogonal array with no generator matrix */
} OrthogonalKind;

typedef struct {
    OrthogonalKind kind;
    const Generator *generator; /* nullptr for an array */
    const char *origin; /* construction name, a string literal such as "a Hadamard matrix" */
    Runs runs;
    /* proved: no design of this kind has fewer runs; false if run_count was given */
    bool is_smallest;
    bool has_min_aberration; /* proved, among generator matrices of this size for these terms */
    Frequencies block_words; /* the interactions confounded with blocks, shortest first */
} OrthogonalDesign;

/* Deterministic: the budget is an operation count, and no seed is used. Returns false if no design
 * exists, none was found, or `monitor` was cancelled. */
[[nodiscard]] bool orthogonal_find_design(Pool *pool, const LinearModel *model,
                                          OrthogonalRequest request, Monitor *monitor,
                                          OrthogonalDesign *design, Error *error);

/* Like orthogonal_find_design, with the runs ordered by block if `block_count` is at least 2. */
[[nodiscard]] bool orthogonal_find_blocked_design(Pool *pool, const LinearModel *model,
                                                  OrthogonalRequest request, size_t block_count,
                                                  Monitor *monitor, OrthogonalDesign *design,
                                                  Error *error);

/* Moves `design` to the fraction of its family, x + shift, that has no forbidden run and is least
 * aliased together with the earlier runs. An array, or a product with a fully aliased main effect
 * or avoidable replicates, is then replaced by any less aliased array of its size and `resolution`.
 * Reads the problem's model, block_count, earlier runs and rules, and writes a level for each
 * factor to `shift`. False if every fraction that it tried has a forbidden run. */
[[nodiscard]] bool orthogonal_reduce_aliasing(Pool *pool, const FactorialProblem *problem,
                                              size_t resolution, OrthogonalDesign *design,
                                              uint8_t *shift);
