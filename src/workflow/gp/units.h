/* Converts posterior variances to standard deviations in the data's units. */
#pragma once

#include "study/gp_study.h"

/* The SD for `variance` in the original units: a percentage under a log transform, and linearised
 * at the data mean under a square root. Scalar targets stay on the transformed scale. */
double get_target_sd(const GpStudy *study, double variance);

/* The unit of get_target_sd, such as "weight" or "% of weight". */
const char *get_target_sd_unit(Pool *pool, const GpStudy *study);

/* The SD and its unit for the curve at one time, regardless of the target. */
double get_curve_sd(const GpStudy *study, double variance);
const char *get_curve_sd_unit(Pool *pool, const GpStudy *study);

/* The name of the transformed response, such as "log weight". */
const char *get_transformed_name(Pool *pool, const GpStudy *study);

/* Returns "curve", "area", "change", "value" or "slope". */
const char *get_target_name(const GpStudy *study);

/* The cost of a stage, and the benefit of reducing the mean's variance from `before` to `after`
 * (NaN unless `worth` is set). */
double get_stage_cost(const GpStudy *study, size_t new_subjects, size_t visits);
double get_stage_benefit(const GpStudy *study, double before, double after);
