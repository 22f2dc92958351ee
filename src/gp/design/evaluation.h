/* Evaluation of a given batch: all criteria, baseline designs, pointwise variances and visit
 * sensitivity. */
#pragma once

#include "gp/design/scorer.h"

/* Gain and value per criterion; NaN for `kl` if the scorer does not support it. */
typedef struct {
    double gain[GP_CRITERION_COUNT], value[GP_CRITERION_COUNT];
} BatchScores;

/* Scores `batch` by every criterion. `state` must have capacity for its visits, and holds `batch`
 * on return. */
BatchScores batch_evaluate(CriterionState *state, const Scorer *scorer, Batch batch);

/* Baselines with the subjects and visit counts of `batch`, on the `allowed` grid points: equispaced
 * schedules, and the mean over random schedules. */
BatchScores batch_evaluate_equispaced(CriterionState *state, const Scorer *scorer, Batch batch,
                                      const bool *allowed);
BatchScores batch_evaluate_random(CriterionState *state, const Scorer *scorer, Batch batch,
                                  const bool *allowed);

/* Posterior variances per grid point: of a batch subject's curve, of an arm's mean, and of its
 * difference from the control's (0 without arms). Each is an average. */
typedef struct {
    double *curve, *mean, *difference;
} PointwiseVariances;

/* Returns the variances after `batch`; groups with no visits give the variances before it. */
PointwiseVariances batch_compute_variances(Pool *pool, const Scorer *scorer, Batch batch);

/* One visit's contribution to a subject's gain, and its sensitivity to timing. */
typedef struct {
    double gain_fraction; /* fraction of the subject's gain lost if the visit is missed */
    double loss_if_earlier,
        /* fraction of the visit's gain lost one grid point away; NaN outside the grid */
        loss_if_later;
    PointRange tolerated_range; /* grid points that retain MIN_RETAINED_GAIN */
} VisitSensitivity;

#define MIN_RETAINED_GAIN 0.9

/* Returns one entry per visit of a subject in `group`, which must be in the batch held by
 * `state`. */
VisitSensitivity *compute_visit_sensitivities(Pool *pool, CriterionState *state,
                                              GpCriterion criterion, const ScheduleGroup *group);
