/* The options that `power`, `plot power` and `design` share. */
#pragma once

#include "workflow/factorial/power.h"

/* Reads effect=, sd=, alpha= and power=. The effect is NaN if absent. */
[[nodiscard]] bool read_power_goal(Call *call, PowerGoal *goal);
