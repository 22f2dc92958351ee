/* The date and time display formats of Stata, SPSS and SAS. Private to the table reader. */
#pragma once

#include "base/text.h"

typedef enum {
    PACKAGE_STATA,
    PACKAGE_SPSS,
    PACKAGE_SAS,
} StatisticsPackageId;

typedef struct TemporalFormat TemporalFormat;

/* nullptr unless `display_format`, which may be nullptr, is that of a date or a time. */
const TemporalFormat *find_temporal_format(StatisticsPackageId package, const char *display_format);

/* Appends the stored `number` as an ISO 8601 date, or as hours, minutes and seconds. */
void append_temporal_value(StringBuffer *text, const TemporalFormat *format, double number);
