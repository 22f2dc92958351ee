/* The parts of a design's report that concern arms. */
#pragma once

#include "workflow/gp/design_context.h"

/* Adds the JSON key `arms`, and a table: with `max_rows` 0, of every subject in order of enrolment;
 * otherwise of the distinct schedules in each arm. */
void report_arm_schedules(Call *call, const GpStudy *study, const GpDesign *design,
                          size_t max_rows);

/* Reports the numbers of new subjects in the arms. */
void report_allocation(Call *call, const ScoredDesign *scored);

/* Describes the order that build_randomized_design gave the new subjects. */
void report_randomization(Call *call, const ScoredDesign *scored);

/* Returns the share lost by the last grid time, as "20%" or, if arms differ, "10% (a), 30% (b)".
 * Adds the JSON keys `dropout` and, with arms, `arm_dropout`. The posterior must have missingness.
 */
const char *report_dropout(Call *call, const ScoredDesign *scored);
