/* The optimisation problem of a GP design search. */
#pragma once

#include "gp/design/scorer.h"

typedef struct {
    const Scorer *scorer;
    GpCriterion criterion;
    const GridConstraints *rules;
    size_t visit_count;
    const ScheduleSpace *schedules; /* per subject class */
    /* A feasible batch. New subjects come first, in `new_group_count` groups: one per subject,
     * unless the number of distinct schedules is limited. */
    Batch start;
    size_t new_group_count;
    bool is_grouped; /* a group may have several subjects */
    /* If the arms share a limited number of schedules, each schedule has a row of arm_count
     * consecutive groups, which may be empty. Otherwise 1. */
    size_t row_length;
    bool is_allocation_free; /* subjects may move between arms */
} GpProblem;

/* True if `group_index` shares its schedule with the other groups of a row. */
static inline bool gp_problem_is_in_row(const GpProblem *problem, size_t group_index)
{
    return problem->row_length > 1 && group_index < problem->new_group_count;
}

/* Returns nullptr, with the conflict in `error`, if `rules` are infeasible. A free
 * scorer->allocation is only the start of the search. */
[[nodiscard]] const GpProblem *gp_problem_new(Pool *pool, const Scorer *scorer,
                                              GpCriterion criterion, const GridConstraints *rules,
                                              size_t visits, Error *error);

/* Sets `batch` to problem->start with random feasible schedules. */
void gp_problem_draw_batch(const GpProblem *problem, const gsl_rng *rng, Batch *batch);

/* Estimated operation times. Work budgets use these, so that results are independent of the
 * clock. */
typedef struct {
    double update_ns, objective_ns, scan_ns, score_ns;
    double leaf_ns;         /* scoring one schedule during enumeration */
    double select_group_ns; /* removing a group, building its objective and reinserting it */
    double joint_move_ns;   /* applying a two-group move */
    /* criterion_compute_expected_gain is within budget, and included in the two costs above */
    bool corrects_dropout;
} CostModel;

CostModel gp_problem_estimate_costs(const GpProblem *problem);
