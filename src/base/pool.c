#include "base/pool.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Precedes each allocation; links it into the circular list headed by Pool.sentinel. */
typedef struct AllocationHeader {
    alignas(max_align_t) struct AllocationHeader *previous;
    struct AllocationHeader *next;
} AllocationHeader;

typedef struct DeferredRelease {
    void (*release)(void *);
    void *object;
    const struct DeferredRelease *previous;
} DeferredRelease;

struct Pool {
    AllocationHeader sentinel;
    const DeferredRelease *deferred;
};

[[noreturn]] void exit_out_of_memory(void)
{
    fputs("nextrun: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

static void *require_allocation(void *memory)
{
    if (!memory)
        exit_out_of_memory();
    return memory;
}

size_t size_add(size_t a, size_t b)
{
    ptrdiff_t sum; /* no object is larger than PTRDIFF_MAX */
    if (ckd_add(&sum, a, b))
        exit_out_of_memory();
    return (size_t)sum;
}

size_t size_multiply(size_t a, size_t b)
{
    ptrdiff_t product;
    if (ckd_mul(&product, a, b))
        exit_out_of_memory();
    return (size_t)product;
}

static size_t get_block_size(size_t count, size_t size)
{
    return size_add(sizeof(AllocationHeader), size_multiply(count, size));
}

static void *link_block(Pool *pool, AllocationHeader *block)
{
    block->previous = &pool->sentinel;
    block->next = pool->sentinel.next;
    block->next->previous = block;
    pool->sentinel.next = block;
    return block + 1;
}

Pool *pool_new(void)
{
    Pool *pool = require_allocation(calloc(1, sizeof *pool));
    pool->sentinel.previous = pool->sentinel.next = &pool->sentinel;
    return pool;
}

void pool_free(Pool *pool)
{
    if (!pool)
        return;
    for (const DeferredRelease *deferred = pool->deferred; deferred; deferred = deferred->previous)
        deferred->release(deferred->object);
    for (AllocationHeader *block = pool->sentinel.next, *next; block != &pool->sentinel;
         block = next) {
        next = block->next;
        free(block);
    }
    free(pool);
}

static void release_pool(void *pool)
{
    pool_free(pool);
}

Pool *pool_new_child(Pool *parent)
{
    Pool *child = pool_new();
    pool_defer(parent, release_pool, child);
    return child;
}

void pool_defer(Pool *pool, void (*release)(void *), void *object)
{
    DeferredRelease *deferred = NEW(pool, DeferredRelease, 1);
    *deferred = (DeferredRelease){release, object, pool->deferred};
    pool->deferred = deferred;
}

void *pool_alloc(Pool *pool, size_t count, size_t size)
{
    return link_block(pool, require_allocation(calloc(1, get_block_size(count, size))));
}

void *pool_resize(Pool *pool, void *old, size_t count, size_t size)
{
    AllocationHeader *block = old ? (AllocationHeader *)old - 1 : nullptr;
    if (block) {
        block->previous->next = block->next;
        block->next->previous = block->previous;
    }
    return link_block(pool, require_allocation(realloc(block, get_block_size(count, size))));
}

void *pool_copy(Pool *pool, const void *source, size_t count, size_t size)
{
    void *copy = pool_resize(pool, nullptr, count, size);
    if (count)
        memcpy(copy, source, count * size);
    return copy;
}

void *pool_extend(Pool *pool, const void *source, size_t count, size_t extra_count, size_t size)
{
    void *copy = pool_alloc(pool, size_add(count, extra_count), size);
    return count ? memcpy(copy, source, count * size) : copy;
}

char *pool_copy_string(Pool *pool, const char *text)
{
    return COPY(pool, char, text, strlen(text) + 1);
}

char *pool_format(Pool *pool, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        exit_out_of_memory();
    va_end(arguments);
    pool_defer(pool, free, text);
    return text;
}
