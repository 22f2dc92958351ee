/* Heuristics that infer a column's role and unit from its name. */
#pragma once

#include "base/pool.h"

typedef enum {
    ROLE_SUBJECT,
    ROLE_TIME,
    ROLE_VALUE,
    ROLE_COUNT,
} ColumnRole;

typedef enum {
    MATCH_NONE,
    MATCH_WEAK,       /* age, weight: often a covariate */
    MATCH_STRONG,     /* such as day or patient_id */
    MATCH_CONVENTION, /* has the role in a standard such as CDISC */
    MATCH_EXACT,      /* the role's own name: subject, time or value */
    MATCH_SOURCE,     /* the column name in the study's first file */
} NameMatch;

extern const char *const role_names[ROLE_COUNT];

NameMatch match_role_name(const char *name, ColumnRole role);

/* True if `name` is a strong match for the subject or time role. */
bool is_key_column_name(const char *name);

/* True if `stem` is a time unit such as "week" or "min". */
bool is_time_unit(const char *stem);

/* A name containing a number, such as week4, 0.5h or 12. The last number is used. */
typedef struct {
    /* the other text in lower case, without punctuation; nullptr if there is no number */
    const char *stem;
    double number;   /* absolute value */
    bool has_hyphen; /* a hyphen or minus sign precedes the number */
} NumberedName;

NumberedName parse_numbered_name(Pool *pool, const char *name);

typedef enum {
    TIME_UNIT_UNKNOWN,
    TIME_UNIT_SECOND,
    TIME_UNIT_MINUTE,
    TIME_UNIT_HOUR,
    TIME_UNIT_DAY,
    TIME_UNIT_WEEK,
    TIME_UNIT_MONTH,
    TIME_UNIT_YEAR,
} TimeUnit;

#define TIME_UNIT_NAMES "second|minute|hour|day|week|month|year"

/* From a text such as "week", "Time (h)", "age_days" or "30min". */
TimeUnit parse_time_unit(Pool *pool, const char *text);

/* In the singular; nullptr if the unit is unknown. */
const char *get_time_unit_name(TimeUnit unit);

/* NaN for a unit without a fixed length. */
double get_time_unit_seconds(TimeUnit unit);

/* From a header such as "weight (kg)" or "weight_kg", in lower case; nullptr if it names none. */
const char *parse_value_unit(Pool *pool, const char *header);

/* Whether the headers name different scales of time, as do an age, a visit number and a week. */
bool time_headers_conflict(Pool *pool, const char *left, const char *right);

/* Whether the headers name different quantities, as do a weight and a height. */
bool value_headers_conflict(Pool *pool, const char *left, const char *right);
