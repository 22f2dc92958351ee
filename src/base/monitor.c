#include "base/monitor.h"

#include <time.h>

bool monitor_report_progress(Monitor *monitor, const char *phase_name, double fraction,
                             Error *error)
{
    if (!monitor)
        return true;
    atomic_store(&monitor->phase_name, phase_name);
    atomic_store(&monitor->fraction, fraction);
    return !monitor_is_cancelled(monitor) || FAIL(error, "cancelled while %s", phase_name);
}

double get_monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
