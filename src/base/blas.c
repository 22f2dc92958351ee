/* OpenBLAS setup: disables its own threads and its unbounded retries of failed buffer
 * allocations. */
#include "base/parallel.h"
#include "base/pool.h"

#include <gsl/gsl_cblas.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>

#ifdef HAVE_OPENBLAS

void openblas_set_num_threads(int thread_count); /* OpenBLAS's header conflicts with GSL's */

enum {
    BUFFER_BYTES = 130 << 20, /* mapped by OpenBLAS per calling thread */
    ADDRESS_SPACE_PER_THREAD = 1000000000,
};

/* OpenBLAS's constructor starts a spinning thread and maps a buffer for each CPU in the affinity
 * mask, before main can set its thread count. The mask is therefore restricted to one CPU while
 * the constructors of shared libraries run; OPENBLAS_NUM_THREADS cannot exceed that count. */
static cpu_set_t original_affinity;

static void restrict_affinity(void)
{
    cpu_set_t current_cpu = {};
    CPU_SET(sched_getcpu(), &current_cpu);
    if (sched_getaffinity(0, sizeof original_affinity, &original_affinity) == 0)
        sched_setaffinity(0, sizeof current_cpu, &current_cpu);
}

[[gnu::section(".preinit_array"), gnu::used]]
static void (*const preinit_hook)(void) = restrict_affinity;

[[gnu::constructor]] static void restore_affinity(void)
{
    sched_setaffinity(0, sizeof original_affinity, &original_affinity);
}

/* Allocates OpenBLAS's buffer or exits: OpenBLAS retries a failed mmap indefinitely, but caches a
 * successful one. */
static void preallocate_blas_buffer(void)
{
    void *volatile probe = malloc(BUFFER_BYTES);
    if (!probe)
        exit_out_of_memory();
    free(probe);
    double one = 1, solved = 1;
    cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, 1, 1, 1, &one, 1,
                &solved, 1);
}

size_t blas_init(size_t thread_count)
{
    openblas_set_num_threads(1);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return thread_count;
    preallocate_blas_buffer();
    const size_t max_threads =
        limit.rlim_cur < ADDRESS_SPACE_PER_THREAD ? 1 : limit.rlim_cur / ADDRESS_SPACE_PER_THREAD;
    return thread_count < max_threads ? thread_count : max_threads;
}

#else

size_t blas_init(size_t threads)
{
    return threads;
}

#endif
