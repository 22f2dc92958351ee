/* Resets the data-specific settings, grid, terms and prior when `load` replaces the data. */
#pragma once

#include "session/command.h"

#define KEEP_CHOICES_OPTION                                                                        \
    {"keep", VALUE_BOOL, "keep the choices made for the previous data", nullptr}

/* Resets the data-specific choices, unless keep=yes, or there are no previous data, or the new data
 * are a corrected or extended copy. `retained_fraction` is the fraction of the previous
 * observations that are among the new ones, and 1 if there are none. */
void reset_choices_for_load(Call *call, double retained_fraction);

/* Reports which of the choices in `previous` the call's study has reset, and which it has kept. */
void report_choice_changes(Call *call, const Study *previous);
