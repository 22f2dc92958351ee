/* Detection of a table's subject, time and value columns. */
#pragma once

#include "io/import/curve_names.h"
#include "io/table/dates.h"
#include "io/table/table.h"

typedef enum {
    FORMAT_LONG,       /* a row per measurement */
    FORMAT_WIDE,       /* a row per subject, a column per time */
    FORMAT_TRANSPOSED, /* a row per time, a column per subject */
} CurveFormat;

/* The unit of the first field of a time such as 15:30. */
typedef enum {
    CLOCK_UNKNOWN,
    CLOCK_HOURS,
    CLOCK_MINUTES,
} ClockFormat;

#define CLOCK_FORMAT_NAMES "h:mm|mm:ss"

/* The value of subject= that makes each row of a wide table a subject. */
#define NO_SUBJECT_COLUMN "none"

/* The value of times=: the times of the columns in order or, with `labels`, of named visits. */
typedef struct {
    size_t count;
    const char **labels;
    double *times;
} VisitTimes;

/* `text` may be nullptr or "none", for no times. */
[[nodiscard]] bool parse_visit_times(Pool *pool, const char *text, VisitTimes *visits,
                                     Error *error);

constexpr size_t MAX_ANSWERS = 8;

/* The values of an option, any of which resolves an ambiguity. */
typedef struct {
    const char *option;
    size_t count;
    const char *answers[MAX_ANSWERS];
} ColumnQuestion;

typedef struct {
    const char *specified[ROLE_COUNT]; /* user-specified column names; nullptr if absent */
    const char *expected[ROLE_COUNT];  /* column names of an earlier file; nullptr if absent */
    DateOrder order;
    ClockFormat clock;
    const char *times; /* the value of times=, or nullptr */
    bool values_optional;
    bool header_specified; /* the user gave header= */
} CurveHints;

typedef struct {
    CurveFormat format;
    size_t by_role[ROLE_COUNT]; /* column index; NOT_FOUND if no single column has the role */
    size_t group_column;        /* column of the group in which ids are nested, or NOT_FOUND */
    const char *names[ROLE_COUNT];
    const char *warning; /* describes an uncertain assignment, or nullptr */

    size_t series_count; /* number of value columns; unused in long format */
    size_t *series;
    double *times;        /* time of each value column in wide format */
    bool has_dates;       /* `times` are dates, in seconds */
    bool has_clock_times; /* `times` were clock times, and are in hours */
    ClockFormat clock;
    VisitTimes visits;
    ColumnQuestion question; /* set on some failures of detect_curve_columns */
} CurveColumns;

[[nodiscard]] bool detect_curve_columns(Pool *pool, const Table *table, const CurveHints *hints,
                                        CurveColumns *columns, Error *error);

/* Whether they are named subject, time and value, as in an exported sheet. */
bool curve_columns_are_plain(const CurveColumns *columns);

/* Flags the columns that have a role or hold a series. */
bool *mark_used_columns(Pool *pool, const Table *table, const CurveColumns *columns);

/* Internal to the format detection files. */

/* True if the non-empty cells in the first rows of `column` contain a duplicate. */
bool column_has_duplicates(Pool *pool, const Table *table, size_t column);

/* True if most non-missing cells in the first rows of `column` satisfy `predicate`. */
bool is_majority_match(const Table *table, size_t column, bool (*predicate)(const char *text));

/* False for a fraction or a date. */
bool may_be_id(const char *text);

/* True for a number, a date, a clock time or a label such as "week 4". */
bool is_time_text(const char *text);
bool is_clock_text(const char *text);

/* True for a header such as sex or treatment. */
bool is_group_name(const char *name);

/* Fails with a question on which of the `count` columns in `candidates` has `role`. */
[[nodiscard]] bool fail_ambiguous_role(Pool *pool, const Table *table, ColumnRole role,
                                       const size_t *candidates, size_t count,
                                       CurveColumns *columns, Error *error);

/* Fails if a column without a role distinguishes kinds of rows, such as two analytes. */
[[nodiscard]] bool check_row_kinds(Pool *pool, const Table *table, CurveColumns *columns,
                                   Error *error);

/* Parses `texts`, of which nullptr gives NaN, to seconds. Sets *format from them and `header` if it
 * is CLOCK_UNKNOWN. On failure, `invalid_index` is the text at fault. */
[[nodiscard]] bool parse_clock_times(const char *const *texts, size_t count, const char *header,
                                     ClockFormat *format, double *seconds, size_t *invalid_index,
                                     Error *error);

/* Fills `columns` if the table is in wide or transposed format. Returns false on error. */
[[nodiscard]] bool detect_wide_format(Pool *pool, const Table *table, const CurveHints *hints,
                                      CurveColumns *columns, Error *error);
