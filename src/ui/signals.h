/* Converts signals to events for an event loop. */
#pragma once

#include "base/monitor.h"

typedef enum {
    EVENT_INTERRUPT = 1 << 0,
    EVENT_RESIZE = 1 << 1,
    EVENT_SUSPEND = 1 << 2,
    EVENT_TERMINATE = 1 << 3, /* SIGTERM, SIGHUP, SIGQUIT or terminal hang-up */
    EVENT_KEY = 1 << 4,       /* standard input can be read */
    EVENT_WAKEUP = 1 << 5,
} Event;

/* Installs handlers for the signals of `events`. Ignores SIGPIPE and SIGXFSZ, so that they become
 * write errors. */
void signals_install_handlers(unsigned events);

/* Sets the monitor that an interrupt or termination signal cancels; nullptr for none. */
void signals_set_monitor(Monitor *monitor);

/* Posts EVENT_WAKEUP; thread-safe. */
void signals_post_wakeup(void);

/* Returns the events since the last call, waiting up to `timeout_ms` for one (indefinitely if
 * negative). */
unsigned signals_wait_for_events(int timeout_ms);

/* Stops the process with SIGTSTP until it is continued. */
void signals_suspend_process(void);

/* The signal that caused EVENT_TERMINATE, or 0. */
int signals_get_fatal_signal(void);

/* Terminates the process with signal `number`, so that the parent sees it in the wait status. */
_Noreturn void signals_reraise(int number);
