/* The caches of one session, and the monitor of the work that fills them. */
#pragma once

#include "base/monitor.h"
#include "study/study.h"

/* A value derived from the study, valid while `key` matches. */
typedef struct {
    uint64_t key;
    Pool *pool;
    const void *value;
} Cache;

/* cache_get returns nullptr on a miss. cache_put takes ownership of `pool` and frees the previous
 * entry. */
const void *cache_get(const Cache *cache, uint64_t key);
void cache_put(Cache *cache, uint64_t key, Pool *pool, const void *value);

typedef struct {
    Monitor monitor;
    Cache fits[MODEL_COUNT];
    Cache scorer;                   /* design posterior for GP batches */
    Cache evaluated;                /* the factorial runs last passed to `evaluate` */
    Cache comparisons[MODEL_COUNT]; /* for `plot strategies` */
    Cache backtest, sweep;          /* for `plot backtest` and `plot sweep` */
    struct SearchJob *paused_job;   /* points into the caches; nullptr unless a search is paused */
} Workspace;
