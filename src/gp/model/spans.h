/* Times and closed time intervals given by the user. */
#pragma once

#include "gp/model/data.h"

typedef struct {
    double from, to; /* equal for a single time */
} TimeSpan;

typedef struct {
    size_t count;
    const TimeSpan *items;
} TimeSpans;

/* The half-open range of grid indices [first, end). */
typedef struct {
    size_t first, end;
} PointRange;

PointRange span_to_point_range(Times grid, TimeSpan span);

/* Formats `span` as "5" or "5..7". */
const char *span_format(Pool *pool, TimeSpan span);
