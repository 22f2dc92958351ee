#include "ui/progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define PROGRESS_DELAY_SECONDS 0.5

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static Monitor *current_monitor;
static double last_output_time;
static int line_width; /* width of the displayed line, in columns */

static void *run_progress_thread(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, nullptr);
        pthread_mutex_lock(&lock);
        while (!current_monitor)
            pthread_cond_wait(&changed, &lock);
        const char *phase_name = atomic_load(&current_monitor->phase_name);
        const double elapsed = get_monotonic_seconds() - last_output_time;
        if (phase_name && elapsed > PROGRESS_DELAY_SECONDS)
            line_width = fprintf(stderr, "\r%-20s %4.0f s, Ctrl-C stops", phase_name, elapsed);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void progress_suspend(void)
{
    pthread_mutex_lock(&lock);
    if (line_width > 0)
        fprintf(stderr, "\r%*s\r", line_width, "");
    line_width = 0;
}

void progress_resume(void)
{
    last_output_time = get_monotonic_seconds();
    pthread_mutex_unlock(&lock);
}

void progress_set_monitor(Monitor *monitor)
{
    static bool started;
    progress_suspend();
    current_monitor = monitor;
    pthread_cond_signal(&changed);
    progress_resume();
    pthread_t thread;
    if (!started && isatty(STDERR_FILENO) &&
        pthread_create(&thread, nullptr, run_progress_thread, nullptr) == 0)
        started = pthread_detach(thread) == 0;
}
