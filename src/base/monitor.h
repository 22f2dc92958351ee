/* Progress reporting and cancellation between long-running operations and the front end. */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

/* Shared progress state; thread-safe and async-signal-safe. Functions accept a null monitor. */
typedef struct {
    atomic_bool cancel;               /* cancellation request; a search keeps its best design */
    atomic_bool pause;                /* request to suspend a search */
    _Atomic(const char *) phase_name; /* a string literal, such as "fitting"; nullptr when idle */
    _Atomic double fraction;          /* completed fraction of the phase, in [0, 1] */
} Monitor;

static inline bool monitor_is_cancelled(const Monitor *monitor)
{
    return monitor && atomic_load(&monitor->cancel);
}

/* Stores `phase_name` and `fraction`. Fails with "cancelled" if cancellation was requested. */
bool monitor_report_progress(Monitor *monitor, const char *phase_name, double fraction,
                             Error *error);

/* Returns the CLOCK_MONOTONIC time in seconds. */
double get_monotonic_seconds(void);
