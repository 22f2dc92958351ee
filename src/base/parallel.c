/* The calling thread runs loop items too, and waits only for items that workers have started.
 * OpenMP's barrier waits for every thread, which makes short loops many times slower under load. */
#include "base/parallel.h"

#include "base/monitor.h"

#include <gsl/gsl_errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#define SPIN_WAIT_SECONDS 1e-4 /* spin time before blocking: about the wake-up latency */

static size_t thread_count = 1, spawned_count;
static atomic_flag loop_in_use = ATOMIC_FLAG_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t loop_changed = PTHREAD_COND_INITIALIZER;

/* State of the current parallel_for; written only with `lock` held. */
static struct {
    void (*work)(void *context, size_t index);
    void *context;
    size_t count, next, unfinished;
    atomic_bool on_offer, finished;
} loop;

void parallel_init(size_t requested_threads)
{
    cpu_set_t cores;
    if (!requested_threads)
        requested_threads =
            sched_getaffinity(0, sizeof cores, &cores) ? 1 : (size_t)CPU_COUNT(&cores);
    thread_count = blas_init(requested_threads);
    gsl_set_error_handler_off();
}

/* Spins, then blocks, until *flag is set. Returns with `lock` held. */
static void wait_and_lock(const atomic_bool *flag)
{
    const double deadline = get_monotonic_seconds() + SPIN_WAIT_SECONDS;
    while (!*flag && get_monotonic_seconds() < deadline)
        continue;
    pthread_mutex_lock(&lock);
    while (!*flag)
        pthread_cond_wait(&loop_changed, &lock);
}

/* Runs loop items until none is unclaimed, then releases `lock`. */
static void run_items_and_unlock(void)
{
    while (loop.on_offer) {
        const size_t index = loop.next++;
        loop.on_offer = loop.next < loop.count;
        pthread_mutex_unlock(&lock);
        loop.work(loop.context, index);
        pthread_mutex_lock(&lock);
        if (!--loop.unfinished) {
            loop.finished = true;
            pthread_cond_broadcast(&loop_changed);
        }
    }
    pthread_mutex_unlock(&lock);
}

static void *run_worker(void *unused)
{
    for (;;) {
        wait_and_lock(&loop.on_offer);
        run_items_and_unlock();
    }
    return unused;
}

/* Starts threads up to `worker_count`, with all signals blocked. Ignores pthread_create
 * failures. */
static void spawn_workers(size_t worker_count)
{
    sigset_t all_signals, saved_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &saved_mask);
    for (pthread_t thread; spawned_count < worker_count; spawned_count++)
        if (!pthread_create(&thread, nullptr, run_worker, nullptr))
            pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
}

void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context)
{
    const size_t threads = count < thread_count ? count : thread_count;
    if (threads <= 1 || atomic_flag_test_and_set(&loop_in_use)) {
        for (size_t index = 0; index < count; index++)
            work(context, index);
        return;
    }
    if (spawned_count + 1 < threads)
        spawn_workers(threads - 1);
    pthread_mutex_lock(&lock);
    loop.work = work;
    loop.context = context;
    loop.count = loop.unfinished = count;
    loop.next = 0;
    loop.finished = false;
    loop.on_offer = true;
    pthread_cond_broadcast(&loop_changed);
    run_items_and_unlock();
    wait_and_lock(&loop.finished);
    pthread_mutex_unlock(&lock);
    atomic_flag_clear(&loop_in_use);
}
