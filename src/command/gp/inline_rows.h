/* Parses inline schedules and measurements, one argument per subject. */
#pragma once

#include "session/command.h"
#include "study/gp_pending.h"

/* Parses arguments of the form [ID@][ARM:]TIME,TIME...[xCOUNT], and records the arms in
 * study->arms. Subjects without an id are new to `study`. *names_new_subjects is true if an id is
 * given that is not in its data. */
[[nodiscard]] const GpDesign *parse_inline_design(Call *call, GpStudy *study, Pool *pool,
                                                  bool *names_new_subjects);

/* Parses arguments [ID@]VALUE,VALUE... for planned visits, or [ID@]TIME:VALUE,... for any. Visits
 * with the value NA go to `missed`. */
[[nodiscard]] bool parse_inline_measurements(Call *call, GpRows *measured, GpRows *missed);

/* True if the only argument is an existing file or cannot be an inline list. */
bool has_file_argument(const Call *call);
