/* The designs that users supply. */
#pragma once

#include "context/call.h"

/* The file has one column per factor, and optional columns of blocks and whole plots. */
[[nodiscard]] bool read_factorial_design(Call *call, const char *name, FactorialDesign *design);

/* The design last passed to `evaluate` for these factors and this stage, or nullptr. */
const FactorialDesign *get_last_evaluated(const Call *call);
