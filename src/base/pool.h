/* Memory pools: all allocations are freed together. A function that returns memory takes the owning
 * pool. Pools are not thread-safe. Each allocation is a separate malloc block, so sanitizers detect
 * overruns: allocate arrays, not individual elements. */
#pragma once

#include "base/error.h"

#include <stddef.h>

typedef struct Pool Pool;

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define NEW(pool, type, count) ((type *)pool_alloc((pool), (count), sizeof(type)))
#define COPY(pool, type, source, count) ((type *)pool_copy((pool), (source), (count), sizeof(type)))
#define RESIZE(pool, type, old, count) ((type *)pool_resize((pool), (old), (count), sizeof(type)))
#define NEVER_NULL __attribute__((returns_nonnull))

Pool *pool_new(void) NEVER_NULL;
void pool_free(Pool *pool);

/* Declares `name` as a new pool that is freed when it goes out of scope. */
#define SCOPED_POOL(name) [[gnu::cleanup(pool_free_indirect)]] Pool *const name = pool_new()

static inline void pool_free_indirect(Pool *const *pool)
{
    pool_free(*pool);
}

/* Creates a pool that is freed only with `parent`; use one per parallel task. */
Pool *pool_new_child(Pool *parent) NEVER_NULL;

/* Registers `release(object)` to run when `pool` is freed, in LIFO order. */
void pool_defer(Pool *pool, void (*release)(void *), void *object);

/* Returns zeroed memory. Exits on allocation failure, so validate input sizes first. */
void *pool_alloc(Pool *pool, size_t count, size_t size) NEVER_NULL;
void *pool_copy(Pool *pool, const void *source, size_t count, size_t size) NEVER_NULL;

/* Copies `count` elements of `source` and appends `extra_count` zeroed ones. */
void *pool_extend(Pool *pool, const void *source, size_t count, size_t extra_count,
                  size_t size) NEVER_NULL;

/* Like realloc: `old` is nullptr or belongs to `pool`, and added bytes are uninitialised. */
void *pool_resize(Pool *pool, void *old, size_t count, size_t size) NEVER_NULL;

char *pool_copy_string(Pool *pool, const char *text) NEVER_NULL;
char *pool_format(Pool *pool, const char *format, ...) PRINTF_LIKE(2, 3) NEVER_NULL;

/* a + b and a * b for allocation sizes. A result above PTRDIFF_MAX calls exit_out_of_memory. */
[[nodiscard]] size_t size_add(size_t a, size_t b);
[[nodiscard]] size_t size_multiply(size_t a, size_t b);

/* Reports allocation failure and calls exit(), so that atexit handlers restore the terminal. */
[[noreturn]] void exit_out_of_memory(void);
