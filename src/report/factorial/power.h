/* The power of each term, as a table and as curves. */
#pragma once

#include "plot/figure.h"
#include "workflow/factorial/power.h"

/* If goal.effect is NaN, gives only the least detectable effects. */
void report_term_power(Call *call, const PowerBasis *basis, PowerGoal goal);

/* Power against the size of the effect. */
[[nodiscard]] bool draw_term_power(Call *call, Figure *figure, const PowerBasis *basis,
                                   PowerGoal goal);
