/* A progress line on stderr for long operations, if stderr is a terminal. */
#pragma once

#include "base/monitor.h"

/* Sets the monitor whose progress is displayed; nullptr disables the display. */
void progress_set_monitor(Monitor *monitor);

/* progress_suspend erases the line and holds the mutex until progress_resume. */
void progress_suspend(void);
void progress_resume(void);
