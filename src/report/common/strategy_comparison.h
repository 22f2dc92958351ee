/* The table and figure of a strategy comparison, for either model. */
#pragma once

#include "context/call.h"
#include "plot/figure.h"
#include "stats/strategy_simulation.h"

/* Reports `comparison` as a table with verdicts, and caches a copy for `plot strategies`. */
void report_comparison(Call *call, const StrategyComparison *comparison);

[[nodiscard]] bool draw_strategies(Call *call, Figure *figure);

/* Describes `error` relative to `reference`, given the `standard_error` of their difference. */
const char *format_error_comparison(Pool *pool, double error, double reference,
                                    double standard_error);
