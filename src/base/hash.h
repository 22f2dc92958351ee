/* Hash functions, and a hash table that interns byte strings. */
#pragma once

#include "base/pool.h"

#include <stdint.h>
#include <string.h>

/* Mixes `size` bytes into `hash`. Not cryptographic; unsuitable for structs with padding. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
uint64_t hash_word(uint64_t hash, uint64_t word);

/* Hash table that assigns ids 0, 1, 2 ... to byte strings in insertion order. Keys are not copied.
 * Initialise as `InternTable table = {.pool = pool}`. */
typedef struct {
    Pool *pool;
    size_t count, capacity;
    struct InternSlot *slots;
} InternTable;

#define NOT_FOUND SIZE_MAX

size_t intern_add(InternTable *table, const void *key, size_t size);
size_t intern_find(const InternTable *table, const void *key, size_t size);

static inline size_t intern_add_string(InternTable *table, const char *key)
{
    return intern_add(table, key, strlen(key));
}

static inline size_t intern_find_string(const InternTable *table, const char *key)
{
    return intern_find(table, key, strlen(key));
}
