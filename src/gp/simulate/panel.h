/* The balanced subset of a data set, on which any schedule can be replayed. */
#pragma once

#include "gp/model/data.h"

typedef struct {
    Times times;
    size_t subject_count;
    const size_t *subjects; /* indices of subjects with all `times`, ascending */
    const double *values;   /* subjects x times; one replicate each */
} Panel;

Panel panel_build_at_times(Pool *pool, const GpData *data, Times times);

/* Builds the panel of the times at which over half of the subjects were measured. */
Panel panel_build(Pool *pool, const GpData *data);
