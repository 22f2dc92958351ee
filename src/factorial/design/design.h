/* Search for an optimal factorial design, and its efficiency bound. */
#pragma once

#include "factorial/model/problem.h"
#include "search/search.h"

constexpr int MAX_SEARCHED_BLOCKS = 512;

typedef struct {
    uint64_t seed, stage;
    bool run_until_timeout; /* continue until stopped or proved optimal */
    bool has_goal;
    double goal; /* stop once the criterion reaches this value */
    /* These two apply only to the search over points. */
    double work_fraction; /* of the default budget; 0 for all of it */
    Runs start;           /* a feasible design to start from; may be empty */
} FactorialEffort;

/* The fewest further runs, in `block_count` new blocks, that make `precision` nonsingular. */
size_t count_required_runs(const Matrix *precision, size_t block_count);

/* Returns nullptr if `problem` is infeasible. `problem` must outlive the search. */
[[nodiscard]] Search *factorial_search_new(Pool *pool, const FactorialProblem *problem,
                                           FactorialEffort effort, Error *error);

typedef struct {
    double bound;      /* no design of this size has a better criterion value */
    double efficiency; /* lower bound on the design's efficiency, in [0, 1] */
    bool proved;
    const char *source; /* derivation of the bound; a string literal */
} FactorialBound;

typedef struct {
    Runs runs;
    /* construction or move name, such as "a Hadamard matrix"; a string literal */
    const char *origin;
    FactorialBound bound;
    bool is_improving; /* the search stopped before the utility converged */
} FactorialSearchResult;

/* Returns the best design so far, copied to `pool`. */
FactorialSearchResult factorial_search_get_best(Pool *pool, Search *search);

/* Returns the efficiency bound of arbitrary `runs`, relative to designs with the same run count. */
FactorialBound factorial_compute_bound(const FactorialProblem *problem, Runs runs);
