/* Thread pool for parallel loops, and SIMD function multiversioning. */
#pragma once

#include "config.h"

#include <math.h>
#include <stddef.h>

/* Adds an AVX2 clone of a hot function, selected at load time. Mark its loops `omp simd`. */
#if defined HAVE_TARGET_CLONES && !defined __clang__
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#ifdef __GLIBC__ /* glibc has a vector exp, but <math.h> declares it only under -ffast-math */
__attribute__((simd("notinbranch"))) double exp(double);
#endif
#else
#define VECTORISED
#endif

/* Call once before any numerical routine. `requested_threads` = 0 means one per core. */
void parallel_init(size_t requested_threads);

/* Calls work(context, i) for 0 <= i < count in any order; nested calls run serially. For
 * reproducible results, `count` must not depend on the thread count. */
void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context);

/* Call once before any BLAS call. Returns the maximum number of concurrent BLAS callers, at most
 * `thread_count`. */
size_t blas_init(size_t thread_count);
