/* The search for problems with numeric factors, blocks of given sizes, centre runs or whole plots.
 * Callers use it through factorial/design/design.h. */
#pragma once

#include "factorial/design/design.h"

bool problem_needs_point_search(const FactorialProblem *problem);

[[nodiscard]] Search *point_search_new(Pool *pool, const FactorialProblem *problem,
                                       FactorialEffort effort, Error *error);

/* True if point_search_new created `search`. */
bool is_point_search(const Search *search);

/* Return the best design so far, with rounded settings: its runs only, or with its bound. */
Runs point_search_get_runs(Pool *pool, Search *search);
FactorialSearchResult point_search_get_best(Pool *pool, Search *search);
