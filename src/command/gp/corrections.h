/* The step that the GP commands `correct`, `exclude` and `observe` share. */
#pragma once

#include "context/call.h"

/* Applies `corrections` to the study, and lists them in the result. */
[[nodiscard]] bool gp_commit_corrections(Call *call, GpCorrections corrections, const char *source);
