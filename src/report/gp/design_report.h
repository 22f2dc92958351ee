/* The batch report shared by `design`, `evaluate` and `show design`. */
#pragma once

#include "workflow/gp/design_context.h"

/* Reports the schedules in JSON and as a table of at most `max_rows` rows (0 for all). */
void report_schedules(Call *call, const GpStudy *study, const GpDesign *design, size_t max_rows);

/* Reports every criterion for the batch, for evenly spaced and random schedules, and for
 * `unconstrained` if non-null. */
void report_scores(Call *call, const ScoredDesign *scored, const Batch *unconstrained);

/* Returns text such as "5 new subjects and 2 enrolled, 21 visits". */
const char *format_batch_size(Pool *pool, const ScoredDesign *scored);
