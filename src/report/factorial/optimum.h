/* Reports of the optimum in a region, the stationary point, and the path of steepest ascent. */
#pragma once

#include "workflow/factorial/model.h"

/* Optimises the desirability of the goals or, unless `uses_goals`, the current response. */
[[nodiscard]] bool report_region_optimum(Call *call, bool uses_goals, bool minimise);

/* Adds the canonical analysis of `posterior`, if it is proper and its model of second degree. */
void report_stationary_point(Call *call, const EffectPosterior *posterior);

/* Lists `count` points after the centre, `step` coded units apart. */
[[nodiscard]] bool report_ascent_path(Call *call, bool minimise, double step, size_t count);
