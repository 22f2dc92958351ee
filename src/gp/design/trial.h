/* The variance of an arm's estimated target in a trial with one schedule for all subjects. The
 * analysis is generalised least squares with a flat prior: a free mean for each arm and visit
 * (MMRM) or, for TARGET_SLOPE, a line for each arm. */
#pragma once

#include "gp/design/batch.h"
#include "gp/design/missingness.h"
#include "gp/design/options.h"
#include "gp/model/prior.h"
#include "gp/model/spans.h"

typedef struct {
    GpPrior prior;     /* its knots are the grid; its mean is unused */
    TargetKind target; /* not TARGET_CURVE */
    TimeSpans over;    /* nonempty; every endpoint is a grid time */
    size_t arm_count;
    double ratios[MAX_ARMS];                       /* the allocation ratio, with minimum 1 */
    const MissingnessModel *missingness[MAX_ARMS]; /* on the grid; nullptr if nothing is missing */
    /* An internal pilot, or nullptr. Its measurements at the scheduled times are analysed too. */
    const GpData *pilot;
    const uint8_t *pilot_arms;
} TrialModel;

typedef struct {
    const Matrix *subject_information; /* expected from one new subject */
    double subject_variance;         /* of the target, times the subject count, without the pilot */
    const Matrix *pilot_information; /* nullptr without a pilot */
    size_t pilot_count;
} ArmInformation;

typedef struct {
    const double *weights;    /* the target, as a combination of an arm's parameters */
    double complete_variance; /* subject_variance if no visit is missing */
    ArmInformation arms[MAX_ARMS];
} TrialInformation;

Times trial_get_times(Pool *pool, const TrialModel *model, const ScheduleGroup *schedule);

/* Fails if `schedule` cannot estimate the target. `visit_prior`, whose knots are the times of
 * `schedule`, replaces model->prior unless it is nullptr. */
[[nodiscard]] bool trial_compute_information(Pool *pool, const TrialModel *model,
                                             const ScheduleGroup *schedule,
                                             const GpPrior *visit_prior,
                                             TrialInformation *information, Error *error);

/* Returns the variance of the target of `arm` with `subject_count` subjects, who include its pilot.
 */
double trial_compute_arm_variance(const TrialInformation *information, size_t arm,
                                  size_t subject_count);

/* Returns the largest variance of a difference from control, with model->ratios[a] subjects in arm
 * a and no pilot. */
double trial_compute_unit_variance(const TrialModel *model, const TrialInformation *information);
