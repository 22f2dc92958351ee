/* The table and figure of a backtest. A `visit_count` of 0 selects the default. */
#pragma once

#include "context/call.h"
#include "plot/figure.h"

[[nodiscard]] bool report_backtest(Call *call, size_t visit_count);
[[nodiscard]] bool draw_backtest_errors(Call *call, size_t visit_count, Figure *figure);
