#include "base/random.h"

#include "base/hash.h"

gsl_rng *random_new_stream(Pool *pool, uint64_t seed, uint64_t stage, uint64_t chain)
{
    gsl_rng *rng = NEW(pool, gsl_rng, 1);
    rng->type = gsl_rng_taus2;
    /* One cache line of padding prevents false sharing between RNG states. */
    rng->state = pool_alloc(pool, 1, gsl_rng_taus2->size + 64);
    gsl_rng_set(rng, hash_word(hash_word(hash_word(0, seed), stage), chain) & UINT32_MAX);
    return rng;
}
