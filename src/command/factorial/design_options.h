/* Options that give a factorial design its structure. */
#pragma once

#include "session/command.h"

typedef struct {
    size_t count;
    const size_t *sizes; /* nullptr if only the count is given */
    size_t run_count;    /* the sum of the sizes, or 0 */
} BlockOption;

/* Reads blocks=N or blocks=SIZE,SIZE,... */
[[nodiscard]] bool read_block_option(Call *call, Pool *pool, BlockOption *blocks);

/* Reads center=, which may be 0; *count is unchanged if the option is absent. */
[[nodiscard]] bool read_center_option(Call *call, size_t *count);

/* Sets the runs, blocks, centre runs and whole plots of `problem`, which was built from `study`. */
[[nodiscard]] bool read_design_structure(Call *call, const FactorialStudy *study,
                                         BlockOption blocks, FactorialProblem *problem);

/* Fails, naming the run, if a run violates a constraint or is forbidden. `design_name` has its
 * article. */
[[nodiscard]] bool check_constructed_runs(Call *call, Runs runs, const char *design_name);

/* The handler of `design type=`. */
[[nodiscard]] bool run_classical_design(Call *call);
