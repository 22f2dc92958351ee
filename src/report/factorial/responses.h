/* Reports of a study's responses and their goals. */
#pragma once

#include "context/call.h"

/* As `goal` takes it, such as "120..170:highest". */
const char *format_goal(Pool *pool, Goal goal);

/* A table with a row for each response. */
void report_responses(Call *call);
