/* The source of a GP study's data, and the column names and date scale for later files. */
#pragma once

#include <stddef.h>

typedef enum {
    DATES_NONE,        /* times were numbers */
    DATES_FIRST_VISIT, /* days since each subject's first visit */
    DATES_CALENDAR,    /* days since one date */
} DateScale;

#define DATE_SCALE_NAMES "none|first|calendar"

/* Dates are in seconds since 1970. */
typedef struct {
    const char *name; /* data set or file name; nullptr without data */
    const char *subject_name, *time_name, *value_name; /* never nullptr */
    DateScale dates;
    double origin;      /* date of time 0, for DATES_CALENDAR */
    size_t start_count; /* per-subject dates of time 0, for DATES_FIRST_VISIT */
    const char *const *start_ids;
    const double *starts;

    /* Of the first file. A format 1 study has none of these. */
    size_t option_count, column_count;
    const char *const *options;         /* "name=value"; nullptr if they were not recorded */
    const char *const *column_names;    /* none if it had no header */
    const char *time_unit, *value_unit; /* nullptr if unknown */
} GpSource;
