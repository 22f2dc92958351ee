/* The life cycle of a design, for both models: committed, issued, then observed or discarded. */
#pragma once

#include "report/common/pending.h"
#include "session/command.h"

#define REPLACE_OPTION                                                                             \
    {"replace", VALUE_BOOL, "take the place of a design that was handed out", nullptr}

typedef struct DesignOps DesignOps;
extern const DesignOps gp_design_ops, factorial_design_ops;

/* Archives the current design, which stays pending if issued unless `replace` is set, and stores
 * `design`: a GpDesign owned by the study pool, or a FactorialDesign. Unless `is_reproducible`, the
 * script gets an `evaluate` command instead of the call's line. */
[[nodiscard]] bool commit_design(Call *call, const void *design, Provenance provenance,
                                 bool replace, bool is_reproducible);

/* Marks the current design as issued, and records `plan` in the script. */
[[nodiscard]] bool issue_design(Call *call);

/* Reports the earlier pending units and the next step, after the sheet is written to `path`. */
void report_exported_sheet(Call *call, const char *path);

/* Removes all issued designs, or else the current one. */
[[nodiscard]] bool run_discard(Call *call);
