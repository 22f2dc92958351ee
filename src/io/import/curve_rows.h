/* Extracts measurements from a table whose column roles are known. */
#pragma once

#include "gp/model/data.h"
#include "io/import/curve_columns.h"
#include "study/gp_source.h"

typedef enum {
    TIMES_NUMBERS, /* plain, or all with one unit word such as "week" */
    TIMES_CLOCK,   /* clock times such as 8:30, converted to hours */
    TIMES_DATES,   /* dates, converted to seconds since 1970 */
} TimeFormat;

/* All measurement cells, in table order. NaN marks a missing value. */
typedef struct {
    size_t subject_count, count;
    const char **ids;
    uint32_t *subject;
    double *times, *values;
    TimeFormat time_format;
    DateOrder order;     /* of the dates, if they needed one */
    ClockFormat clock;   /* of the clock times, if there are any */
    double *first_times; /* for each subject, the day of its earliest date; nullptr for all 0 */
} CurveCells;

/* Reads the column with the role of time, and sets the format, order and clock of `cells`. NaN
 * where a cell is missing. Dates and times of day in two columns are read together. */
[[nodiscard]] double *read_time_column(Pool *pool, const Table *table, const CurveColumns *columns,
                                       CurveCells *cells, Error *error);

/* True if `column` has labels such as "Baseline" or "week 4" in place of numbers. */
bool has_visit_labels(const Table *table, size_t column);

bool is_baseline_label(Pool *pool, const char *label);

/* The labels that `visits` does not list must share one unit. */
[[nodiscard]] double *read_visit_labels(Pool *pool, const Table *table, size_t column,
                                        const VisitTimes *visits, Error *error);

/* `cells` does not point into `table`. Values are 0 if there is no value column. */
[[nodiscard]] bool curve_cells_read(Pool *pool, const Table *table, const CurveColumns *columns,
                                    DateOrder order, CurveCells *cells, Error *error);

/* Converts dates to days on the scale of `source`. If `existing` is nullptr (a new study), the
 * origin comes from `cells`. Adds new subjects' start dates to `source`, allocated in
 * `study_pool`. */
[[nodiscard]] bool curve_cells_convert_dates(Pool *study_pool, CurveCells *cells, GpSource *source,
                                             const GpData *existing, Error *error);

/* Return the cells with a time but no value, and (compacted in place) those with both. */
GpRows curve_cells_get_missing(Pool *pool, const CurveCells *cells);
GpRows curve_cells_get_observed(Pool *pool, CurveCells *cells);

/* Sets cells->first_times from `schedule`, for the subjects that have neither a start in `source`
 * nor measurements in `known`. Fails if a subject's dates fit its schedule in several ways. */
[[nodiscard]] bool curve_cells_anchor_dates(Pool *pool, CurveCells *cells, const GpSource *source,
                                            const GpData *known, const GpData *schedule,
                                            Error *error);
