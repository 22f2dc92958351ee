/* Forbidden level combinations. */
#pragma once

#include "context/call.h"

/* Returns a FactorialProblem with only the study's model and forbidden combinations set. */
FactorialProblem get_constraint_problem(const FactorialStudy *study);
size_t count_forbidden_runs(const FactorialStudy *study, Runs runs);

/* Fits the model to the runs that are not forbidden, to show which terms they can estimate. Returns
 * nullptr if too few are found, and sets *all_forbidden if there is none. */
const LeastSquares *fit_allowed_runs(Pool *pool, const FactorialStudy *study, bool *all_forbidden);
