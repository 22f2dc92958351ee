/* Detects gross outliers from medians and robust scales, without a fitted model, so that an outlier
 * cannot mask itself by distorting the fit. */
#pragma once

#include "gp/model/data.h"

typedef struct {
    size_t subject;
    size_t row;   /* NOT_FOUND if the whole subject is the outlier */
    double score; /* the deviation, in robust standard deviations */
} GpOutlier;

typedef struct {
    size_t count;
    size_t subject_count; /* the first items are whole subjects, and the others single values */
    const GpOutlier *items;
} Outliers;

/* Returns the few subjects and values that deviate far more than all the others do. The tail of a
 * heavy-tailed or skewed distribution has no such gap, and is not reported. */
Outliers find_outliers(Pool *pool, const GpData *data);

/* Returns `data` without the outlying values and, if `with_subjects`, the outlying subjects.
 * Without `with_subjects`, every subject keeps its index. */
const GpData *remove_outliers(Pool *pool, const GpData *data, Outliers outliers,
                              bool with_subjects);
