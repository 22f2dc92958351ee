/* Matches observed rows with the planned and lost runs of a factorial study. */
#pragma once

#include "context/call.h"

/* Fills `rows` with the runs that ordered or simulated responses belong to: those of the design,
 * else of the oldest pending design. rows->values is left nullptr. */
[[nodiscard]] bool get_pending_rows(Call *call, FactorialRows *rows);

/* Gives `rows` the numbers and blocks of their planned runs, marks those as observed, and appends
 * the *absent_count planned runs without a row as lost. With blocks, other rows form a new block.
 */
[[nodiscard]] bool resolve_observed_rows(Call *call, FactorialRows *rows, bool uses_planned_blocks,
                                         size_t *absent_count);
