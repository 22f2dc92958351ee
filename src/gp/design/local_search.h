/* Local search that optimises one selected group with the others fixed, so that schedules are cheap
 * to score. */
#pragma once

#include "gp/design/chain_state.h"

typedef struct {
    GpChainState state;
    CostModel costs;
    double work; /* accumulated cost, in CostModel nanoseconds */
    ScheduleObjective *objective;
    size_t group_index;        /* of the selected group */
    ScheduleGroup saved_group; /* the group and state.gain at the time of selection */
    double saved_gain;
    bool *allowed;
} GpLocalSearch;

GpLocalSearch local_search_new(Pool *pool, const GpProblem *problem, const gsl_rng *rng);

/* Between select and release, the group is removed from `state`, and state.gain tracks the moves
 * made. */
ScheduleGroup *local_search_select_group(GpLocalSearch *search, size_t group_index);
void local_search_release_group(GpLocalSearch *search);

/* Returns the gain per grid point for `visit` of the selected group; marks feasible points in
 * search->allowed. */
const double *local_search_scan_visit(GpLocalSearch *search, size_t visit);

/* Optimises the schedule of `group_index`: by enumeration if that costs at most `max_work`,
 * otherwise by multi-start coordinate ascent. Returns true if the gain increased. */
bool local_search_optimize_group(GpLocalSearch *search, size_t group_index, double max_work);

/* Moves the new subjects of `group_index` to `arm`, with a schedule optimised as above, if that
 * increases the gain. */
bool local_search_reassign_group(GpLocalSearch *search, size_t group_index, size_t arm,
                                 double max_work);

/* Applies feasible `move` by the Metropolis rule; at `temperature` 0, only if it improves the
 * gain. */
bool local_search_try_move(GpLocalSearch *search, GpMove *move, double temperature,
                           Proposal *proposal);
