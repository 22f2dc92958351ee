/* Power, sample size and assurance for the comparison of each arm with the control, arm 0. With
 * several comparisons, they are those of the least precise one. */
#pragma once

#include "gp/design/trial.h"
#include "gp/fit/fit.h"
#include "stats/power.h"

constexpr size_t MIN_ARM_SUBJECTS = 2;
constexpr size_t MAX_TRIAL_SUBJECTS = 1'000'000;

typedef struct {
    const TrialModel *model;
    TrialInformation information;
    PowerTest test;
    bool is_z_test;
    size_t covariate_count; /* regression coefficients beyond the arms' */
    double difference;      /* positive */
    double sd_factor;       /* multiplies every sd of the model */
} Trial;

typedef struct {
    size_t arm_sizes[MAX_ARMS], subject_count; /* with the internal pilot */
    size_t new_count;                          /* without it */
    double sd;                                 /* of the estimated difference */
    /* Each arm counts the complete subjects that would give its variance (Lu, Luo and Chen 2008).
     * INFINITY for a z test. */
    double df;
    double power; /* NaN if df < 1, or if the internal pilot alone cannot estimate the target */
} TrialSize;

/* Completes `size`, given its arm_sizes. */
TrialSize trial_evaluate_size(const Trial *trial, TrialSize size);

/* Evaluates the allocation whose smallest arm has `unit` subjects; no arm is below its pilot. */
TrialSize trial_evaluate_unit(const Trial *trial, size_t unit);

/* Evaluates the allocation of `subject_count` subjects, at least the pilot's, that is nearest to
 * the ratio. */
TrialSize trial_evaluate_total(const Trial *trial, size_t subject_count);

/* Finds the smallest size with `power`. If there is none up to MAX_TRIAL_SUBJECTS, returns false
 * and stores the largest. */
[[nodiscard]] bool trial_find_size(const Trial *trial, double power, TrialSize *size);

/* The posterior of the sd of the difference, as weighted multiples of its point estimate. */
typedef struct {
    size_t count;
    const double *factors, *weights;
} SdPosterior;

/* Mixes over the components of `fit`, centred on the point estimate. Each component averages
 * several draws, so the mixture is widened, if necessary, to the spread of a variance estimated on
 * `pilot_df` degrees of freedom, which is INFINITY for a fixed covariance. */
SdPosterior trial_compute_sd_posterior(Pool *pool, const Trial *trial,
                                       const ScheduleGroup *schedule, const TrialSize *size,
                                       const GpFit *fit, double pilot_df);

/* Returns the power averaged over `posterior`. A positive `difference_sd` also averages over a
 * normal prior on the difference, and counts only rejections in its expected direction. */
double trial_compute_assurance(const Trial *trial, const TrialSize *size, SdPosterior posterior,
                               double difference_sd);
