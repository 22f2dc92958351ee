/* A permutation of runs, factors and levels. Optimal designs are often invariant under one, and the
 * invariant designs form a much smaller search space. */
#pragma once

#include "factorial/model/linear_model.h"

#include <gsl/gsl_rng.h>

constexpr int MAX_SYMMETRIC_RUNS = 256;

typedef struct {
    const LinearModel *model;
    size_t run_count;
    uint8_t factor_classes[MAX_FACTORS]; /* per factor: the first factor exchangeable with it */

    size_t order; /* this power of the permutation is the identity */
    uint8_t runs[MAX_SYMMETRIC_RUNS], factors[MAX_FACTORS]; /* image of each run and factor */
    uint8_t levels[MAX_FACTORS][MAX_LEVELS]; /* image of each level, by source factor */
} Symmetry;

/* One entry of a design matrix, with its position. */
typedef struct {
    uint8_t run, factor, level;
} DesignEntry;

Symmetry *symmetry_new(Pool *pool, const LinearModel *model, size_t run_count);

void symmetry_draw(Symmetry *symmetry, const gsl_rng *rng);

/* Draws a design invariant under `symmetry` into `runs`. Returns false if none exists. */
bool symmetry_draw_design(const Symmetry *symmetry, const gsl_rng *rng, uint8_t *runs);

static inline DesignEntry symmetry_map_entry(const Symmetry *symmetry, DesignEntry entry)
{
    return (DesignEntry){symmetry->runs[entry.run], symmetry->factors[entry.factor],
                         symmetry->levels[entry.factor][entry.level]};
}

static inline bool is_same_position(DesignEntry a, DesignEntry b)
{
    return a.run == b.run && a.factor == b.factor;
}
