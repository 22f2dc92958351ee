/* Optimised, equispaced and random schedules for backtests and simulations. */
#pragma once

#include "gp/simulate/quick_design.h"

typedef enum {
    TIMING_DESIGNED,
    TIMING_EQUISPACED,
    TIMING_RANDOM,
} ScheduleMethod;

/* Returns grid indices as gp_find_quick_design does. Only TIMING_DESIGNED reads `fit` or can
 * fail. */
[[nodiscard]] const uint16_t *schedules_choose(Pool *pool, ScheduleMethod timing, const GpFit *fit,
                                               const QuickDesignRequest *request, Error *error);
