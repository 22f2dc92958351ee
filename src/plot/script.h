/* Builds gnuplot script fragments for all output formats, and runs scripts. */
#pragma once

#include "base/monitor.h"
#include "plot/scale.h"

/* Returns `text` as a gnuplot string literal that is safe from command and macro substitution. */
const char *script_quote_string(Pool *pool, const char *text);

/* Appends each layer N as the data block $layerN. Columns are x y; x y low high for an interval; x
 * low high for a band; x y left right bottom top for bars; and those plus z for a heat map. */
void script_append_data(StringBuffer *script, const Figure *figure, const FigureExtent *extent);

void script_append_range(StringBuffer *script, const char *name, const AxisScale *scale);

constexpr int GNUPLOT_TIMEOUT_SECONDS = 30;

/* Runs `script` and appends gnuplot's stdout to `output`. Sends SIGKILL to its process group after
 * `timeout_seconds`, or when `monitor` is cancelled. */
[[nodiscard]] bool gnuplot_run_script(const char *script, double timeout_seconds, Monitor *monitor,
                                      StringBuffer *output, Error *error);
