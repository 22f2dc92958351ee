/* Parses dates as seconds since 1970. An ambiguous day and month order is an error. */
#pragma once

#include "base/error.h"

#include <stddef.h>

constexpr int SECONDS_PER_HOUR = 3600;
constexpr int SECONDS_PER_DAY = 86400;

typedef enum {
    ORDER_UNKNOWN,
    ORDER_DMY,
    ORDER_MDY,
    ORDER_YMD,
} DateOrder;

#define DATE_ORDER_NAMES "dmy|mdy|ymd"

/* True if `text` is a date in any field order, with an optional time of day. */
bool is_date(const char *text);

/* Parses a time such as 8:30 or 08:30:15, with an optional AM, PM or time zone. */
[[nodiscard]] bool parse_clock_time(const char *text, double *seconds);

/* Reads texts that share one order, which they must show unless *order gives it; it is then set. A
 * nullptr text gives NaN. On failure, `invalid_index` is the text at fault. */
[[nodiscard]] bool parse_dates(const char *const *texts, size_t count, DateOrder *order,
                               double *seconds, size_t *invalid_index, Error *error);

typedef struct {
    char text[48];
} DateText;

/* Formats `seconds` as ISO 8601, with the time of day unless it is midnight. */
DateText format_date(double seconds);

/* Formats a time of day or a duration as H:MM:SS; the hours may exceed 23. */
DateText format_clock_time(double seconds);
