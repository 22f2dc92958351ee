/* The gain of assigning schedule d to one group, with the rest of the batch fixed: a weighted sum
 * of terms, either all trace(G_dd^-1 R_dd) or all log det G_dd. Scoring cost is independent of the
 * study size and of how G and R were built. */
#pragma once

#include "base/matrix.h"
#include "gp/design/constraints.h"
#include "gp/design/missingness.h"

typedef struct {
    double weight;
    Matrix g, r; /* point_count x point_count, with padded rows */
} ObjectiveTerm;

typedef struct {
    size_t term_count, point_count;
    bool uses_trace;
    ObjectiveTerm *terms;
    const MissingnessModel *missingness;
    double *survival; /* per point: probability that the group's subjects have not dropped out */

    /* Partial Cholesky factor of G, extended one visit at a time, with the residuals at all
     * points. */
    size_t stride, max_visits, depth;
    uint16_t pivot_points[MAX_VISITS];
    double *levels, *gains, *blocks;
} ScheduleObjective;

/* Allocates an objective with capacity for `max_terms`, `max_points` and `max_visits`. */
ScheduleObjective *objective_new(Pool *pool, size_t max_terms, size_t max_points,
                                 size_t max_visits);

/* Remove all terms; append a term whose matrices the caller fills. */
void objective_reset(ScheduleObjective *objective, size_t points, bool uses_trace);
ObjectiveTerm *objective_add_term(ScheduleObjective *objective, double weight);

/* Returns the expected gain of the schedule `grid_indices`; NaN if some G_dd is not positive
 * definite. */
double objective_score_schedule(ScheduleObjective *objective, const uint16_t *grid_indices,
                                size_t visits);

/* Returns the gain, up to a constant, of moving `visit` to each point not used by the other visits
 * of `group`. Valid until the next call. */
const double *objective_scan_visit(ScheduleObjective *objective, const ScheduleGroup *group,
                                   size_t visit);

typedef struct {
    const ScheduleSpace *schedules;
    const bool *has_capacity; /* per point: the group fits within capacity */
    double gain, tolerance;   /* incumbent gain; updated when exceeded by more than `tolerance` */
    uint16_t *best;           /* receives the incumbent schedule */
    uint64_t evaluations;
} ScheduleEnumeration;

/* Scores every schedule that extends the first `prefix_length` entries of `grid_indices`, which is
 * also scratch. Requires objective->missingness to be nullptr. */
void objective_enumerate_schedules(ScheduleObjective *objective, ScheduleEnumeration *enumeration,
                                   uint16_t *grid_indices, size_t prefix_length);
