/* Checked changes to a study's arms and covariates. */
#pragma once

#include "study/gp_study.h"

/* Returns study->data with the regressors of the study's arms and covariates. */
const GpData *gp_get_data_with_regressors(Pool *pool, const GpStudy *study);

/* Returns the least number of subjects in an arm, or 0 without arms or subjects. Arms with no
 * subjects count only if `with_empty_arms`. */
size_t gp_get_min_arm_size(const GpStudy *study, bool with_empty_arms);

/* Fails, naming the arm, unless each arm has a subject in `data`. */
[[nodiscard]] bool gp_check_arm_sizes(const GpArms *arms, const GpData *data, Error *error);

/* Sets `merged` to the study's table plus the rows of `added`, which has the same arms and
 * covariates. It is study->arms itself if they add nothing. Fails if they contradict the arm of an
 * observed or issued subject, or a covariate of an observed one. */
[[nodiscard]] bool gp_merge_subject_rows(Pool *pool, const GpStudy *study, const GpArms *added,
                                         GpArms *merged, Error *error);

/* Returns the arms for newly loaded `data`. Arms that `previous` declared before it had data remain
 * if they include those of `loaded`; without any, `data` are controls. Otherwise it is `loaded`. */
GpArms gp_inherit_arms(Pool *pool, const GpStudy *previous, const GpArms *loaded,
                       const GpData *data, bool has_control_option);

/* Gives `study` the arms `names`, with `ratios` unless that is nullptr. Subjects that were observed
 * without an arm become controls. With count 0 the arms are pooled. Fails if an arm with observed
 * or issued subjects is left out. */
[[nodiscard]] bool gp_declare_arms(Pool *pool, GpStudy *study, const char *const *names,
                                   const double *ratios, size_t count, Error *error);
