/* Algebraic constructions of orthogonal designs. */
#pragma once

#include "factorial/model/linear_model.h"

#include <gsl/gsl_rng.h>

typedef struct {
    Runs runs;          /* empty if the construction failed */
    const char *origin; /* construction name; a string literal */
} Construction;

/* Constructs a design of `run_count` runs that is orthogonal for `model`. If `block_count` >= 2,
 * runs are ordered by block, and blocks are orthogonal to the terms. */
Construction construct_orthogonal_design(Pool *pool, const LinearModel *model, size_t run_count,
                                         size_t block_count);

typedef enum : uint8_t {
    CONSTRUCTION_FOLDOVER,
    CONSTRUCTION_FOLDED_COSETS,
    CONSTRUCTION_ARRAY,
    CONSTRUCTION_REGULAR,
    CONSTRUCTION_PSEUDO_FACTORS,
    CONSTRUCTION_COSETS,
    CONSTRUCTION_CODE,
    CONSTRUCTION_KIND_COUNT
} ConstructionKind;

/* Like construct_orthogonal_design, but of one kind. Unless `rng` is nullptr, the columns and the
 * level labels are drawn at random. A foldover is orthogonal to the blocks only if all its factors
 * have two levels and the blocks are of even size. */
Construction construct_variant(Pool *pool, const LinearModel *model, size_t run_count,
                               size_t block_count, ConstructionKind kind, const gsl_rng *rng);

/* Of one call of construct_variant, in units of about a nanosecond. */
double estimate_construction_work(const LinearModel *model, size_t run_count,
                                  ConstructionKind kind);

/* An array in which every pair of factors is balanced. Where it needs several copies of a smaller
 * array, `rng` relabels all but the first; with `randomise_first`, that one too. */
Construction construct_orthogonal_array(Pool *pool, const LinearModel *model, size_t run_count,
                                        const gsl_rng *rng, bool randomise_first);

/* Returns a divisor of the run count of every orthogonal design for a hierarchical `model`; may
 * exceed MAX_DESIGN_RUNS. */
size_t compute_orthogonal_run_multiple(const LinearModel *model);

/* Start designs are orthogonal for a related problem, and often lead to better optima than random
 * starts. How that problem differs, in decreasing order of expected benefit. */
typedef enum {
    START_FEWER_RUNS,
    START_FEWER_FACTORS,
    START_FEWER_TERMS,
    START_MORE_RUNS,
    START_MORE_LEVELS,
    START_KIND_COUNT
} StartKind;

/* Returns a design with the factors of `model`; its run count may differ from `run_count`, and
 * entries may be ANY_LEVEL. */
Construction construct_start_design(Pool *pool, const LinearModel *model, size_t run_count,
                                    StartKind kind);
