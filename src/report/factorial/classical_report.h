/* The reply of `design type=`. */
#pragma once

#include "context/call.h"
#include "factorial/design/classical.h"

/* `design` must be the study's design, with the runs of `classical`. */
[[nodiscard]] bool report_classical_design(Call *call, const FactorialDesign *design,
                                           const ClassicalDesign *classical);
