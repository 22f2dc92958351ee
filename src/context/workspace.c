#include "context/workspace.h"

const void *cache_get(const Cache *cache, uint64_t key)
{
    return cache->key == key ? cache->value : nullptr;
}

void cache_put(Cache *cache, uint64_t key, Pool *pool, const void *value)
{
    pool_free(cache->pool);
    *cache = (Cache){key, pool, value};
}
