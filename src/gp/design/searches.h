/* The three GP design search methods. The GpProblem must outlive its search. */
#pragma once

#include "gp/design/chain_state.h"

typedef struct {
    uint64_t seed, stage;
    double effort; /* multiplier of the default work budget */
    /* if nonzero, annealing runs until this timeout, and `exact` may take this long */
    double timeout_seconds;
} GpEffort;

/* Base struct of each method's state. */
typedef struct {
    Search search;
    const GpProblem *problem;
    GpIncumbent best; /* groups are ordered as in problem->start, except for `exact` */
    uint16_t *cells;
} GpSearch;

GpSearch *anneal_search_new(Pool *pool, const GpProblem *problem, GpEffort effort);
GpSearch *paper_search_new(Pool *pool, const GpProblem *problem, const PaperOptions *options,
                           GpEffort effort);

/* Returns nullptr, with the size of the search space in `error`, if enumeration would take too
 * long. */
[[nodiscard]] GpSearch *exact_search_new(Pool *pool, const GpProblem *problem, GpEffort effort,
                                         Error *error);

/* The part of exact_search_new for a problem with arms. */
[[nodiscard]] GpSearch *exact_arms_search_new(Pool *pool, const GpProblem *problem, GpEffort effort,
                                              Error *error);

/* Fails if scoring `batch_count` batches in `work_ns` exceeds the time allowed by
 * `timeout_seconds`. */
[[nodiscard]] bool exact_check_work(double batch_count, double work_ns, double timeout_seconds,
                                    Error *error);

/* Anneals without a progress callback. Returns the best batch, allocated in `pool`. */
GpIncumbent anneal_run_to_completion(Pool *pool, const GpProblem *problem, GpEffort effort,
                                     Monitor *monitor);

/* Helpers for the methods: initialise the base struct, merge a chain's incumbent, and fill
 * `status`. */
GpSearch gp_search_init(Pool *pool, const GpProblem *problem, const SearchMethod *method,
                        size_t chain_count);
void gp_search_merge_incumbent(GpSearch *search, const GpIncumbent *incumbent);
void gp_search_update_status(GpSearch *search, double current_gain, SearchStatus *status);

/* Writes one row per subject of `batch` to `cells`, which must hold subjects x `columns`. */
DesignCells batch_write_cells(Batch batch, size_t columns, uint16_t *cells);
