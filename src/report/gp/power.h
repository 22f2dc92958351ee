/* The reply of `power`, the sample-size justification and the power plot. */
#pragma once

#include "plot/figure.h"
#include "workflow/gp/power.h"

void report_power(Call *call, const PowerAnalysis *analysis);

/* Writes the assumptions, analysis, result and sensitivity, as for a protocol. */
void report_power_justification(Call *call, const PowerAnalysis *analysis);

void draw_power(const PowerAnalysis *analysis, Figure *figure);
