/* Reads curve data for `load`, `observe` and `predict`. */
#pragma once

#include "io/import/curve_arms.h"
#include "session/command.h"

typedef enum {
    CURVES_LOAD,    /* a new study: the file defines the time scale */
    CURVES_OBSERVE, /* additional data, read to match the study's source */
    CURVES_PREDICT, /* external subjects: same time scale, independent ids */
    CURVES_PLAN,    /* visits only, as in a sheet: values are optional, and set to 0 */
} CurvesPurpose;

typedef struct {
    GpRows rows; /* in call->scratch; at least one */
    /* the rows that have a subject and a time but no value; `values` is nullptr */
    GpRows missing_rows;
    size_t missing_count; /* measurements skipped for a missing value or time */
    GpSource source;      /* in call->study_pool: the study's source after adding the rows */
    /* In call->study_pool: the file's own arms for CURVES_LOAD, and otherwise the study's with the
     * file's subjects. For CURVES_PREDICT, only the file's subjects, in call->scratch. */
    GpArms arms;
} CurveInput;

/* subject=, time=, value=, dates= and all of table_options, for a command's `shared_options`. */
extern const Option curve_options[];

/* Reads the file or bundled data set `name`. Reports the column assignment and the number of
 * missing cells (JSON "columns" and "missing"). Does not edit the study. */
[[nodiscard]] bool call_read_curves(Call *call, const char *name, CurvesPurpose purpose,
                                    CurveInput *curves);

/* Records the call's options, and the table's columns and units, in `source`. */
void remember_first_file(Call *call, const Table *table, const CurveColumns *columns,
                         const CurveCells *cells, GpSource *source);

/* Reads file `name` as the study's first file was read, unless the call's options say otherwise,
 * and converts its times to the study's unit. The table is allocated in `pool`. */
[[nodiscard]] const Table *read_later_file(Call *call, Pool *pool, const char *name,
                                           CurveHints hints, CurveColumns *columns,
                                           CurveCells *cells);

/* detect_curve_columns, but an interactive user is shown the first rows and asked to settle an
 * ambiguity. The answers join `hints` and the call's options. Returns the table that remains. */
[[nodiscard]] const Table *resolve_curve_columns(Call *call, Pool *pool, const Table *table,
                                                 CurveHints *hints, CurveColumns *columns);
