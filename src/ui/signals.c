#include "ui/signals.h"

#include "base/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    int number;
    Event event;
} signal_events[] = {
    {SIGINT, EVENT_INTERRUPT},  {SIGWINCH, EVENT_RESIZE},  {SIGTSTP, EVENT_SUSPEND},
    {SIGTERM, EVENT_TERMINATE}, {SIGHUP, EVENT_TERMINATE}, {SIGQUIT, EVENT_TERMINATE},
};

static _Atomic(Monitor *) cancelled_monitor;
static atomic_uint pending;
static atomic_int fatal_signal;
static int wake_pipe[2] = {-1, -1};

static void post_event(Event event)
{
    atomic_fetch_or(&pending, event);
    /* failure is harmless: a full pipe is already readable */
    const ssize_t written = write(wake_pipe[1], "", 1);
    (void)written;
}

static void handle_signal(int number)
{
    const int saved_errno = errno;
    for (size_t i = 0; i < COUNT_OF(signal_events); i++) {
        if (signal_events[i].number != number)
            continue;
        Monitor *monitor = atomic_load(&cancelled_monitor);
        if (monitor && signal_events[i].event & (EVENT_INTERRUPT | EVENT_TERMINATE))
            atomic_store(&monitor->cancel, true);
        if (signal_events[i].event == EVENT_TERMINATE)
            atomic_store(&fatal_signal, number);
        post_event(signal_events[i].event);
    }
    errno = saved_errno;
}

/* Omits SA_RESTART, so that a signal interrupts a blocking read. */
static void set_handler(int number, void (*handler)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = handler}, nullptr);
}

void signals_install_handlers(unsigned events)
{
    if (wake_pipe[0] < 0 && pipe2(wake_pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        return;
    set_handler(SIGPIPE, SIG_IGN);
    set_handler(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(signal_events); i++)
        if (signal_events[i].event & events)
            set_handler(signal_events[i].number, handle_signal);
}

void signals_set_monitor(Monitor *monitor)
{
    atomic_store(&cancelled_monitor, monitor);
}

void signals_post_wakeup(void)
{
    post_event(EVENT_WAKEUP);
}

unsigned signals_wait_for_events(int timeout_ms)
{
    struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {wake_pipe[0], POLLIN, 0}};
    poll(fds, COUNT_OF(fds), timeout_ms);
    char drained[256];
    while (read(wake_pipe[0], drained, sizeof drained) > 0)
        continue;
    if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
        handle_signal(SIGHUP);
    return atomic_exchange(&pending, 0) | (fds[0].revents == POLLIN ? EVENT_KEY : 0);
}

void signals_suspend_process(void)
{
    set_handler(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    set_handler(SIGTSTP, handle_signal);
}

int signals_get_fatal_signal(void)
{
    return atomic_load(&fatal_signal);
}

void signals_reraise(int number)
{
    set_handler(number, SIG_DFL);
    raise(number);
    _Exit(128 + number);
}
