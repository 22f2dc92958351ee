/* Random streams determined by (seed, stage, chain), independent of threads and call order. */
#pragma once

#include "base/pool.h"

#include <gsl/gsl_rng.h>
#include <stdint.h>

gsl_rng *random_new_stream(Pool *pool, uint64_t seed, uint64_t stage, uint64_t chain) NEVER_NULL;

/* Draws uniformly from 0 .. count - 1, avoiding the division in gsl_rng_uniform_int. */
static inline size_t random_draw_index(const gsl_rng *rng, size_t count)
{
    return (size_t)(((uint64_t)gsl_rng_get(rng) * count) >> 32);
}
