/* From the dropout, arm_dropout, retention and missed settings to a MissingnessModel. */
#pragma once

#include "gp/design/missingness.h"
#include "study/gp_study.h"

/* Builds the model of `arm` (0 without arms) at `times`, which must include the study's grid. Sets
 * *missingness to nullptr if no visit can be missing. */
[[nodiscard]] bool gp_build_missingness(Pool *pool, const GpStudy *study, Times times, size_t arm,
                                        const MissingnessModel **missingness, Error *error);

/* Whether a setting makes subjects drop out. */
bool gp_has_dropout(const GpSettings *settings);

/* Whether the arms may differ in dropout; otherwise they all have the model of arm 0. */
bool gp_has_dropout_by_arm(const GpStudy *study);

uint64_t gp_hash_missingness(uint64_t hash, const GpSettings *settings);
