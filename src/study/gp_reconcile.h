/* Matches the rows of a sheet with the measurements recorded in a study. */
#pragma once

#include "study/gp_study.h"

typedef struct {
    GpRows added;              /* new measurements, in the sheet's order */
    GpCorrections corrections; /* changed values and times; their source is not set */
    size_t unchanged_count;    /* rows identical to a recorded measurement */
    size_t superseded_count;   /* rows that were since corrected or excluded */
    bool repeats_earlier_rows; /* some row is not new */
    size_t batch;              /* the planned batch that the sheet repeats rows of, or 0 */
} GpReconciliation;

/* Classifies each of `rows`; docs/gp.md gives the rules. A row that could be a correction or a new
 * measurement is an error, unless `is_sheet` is false and the rows repeat none: typed times are
 * taken literally. Does not change `study`. */
[[nodiscard]] bool gp_reconcile_rows(Pool *pool, const GpStudy *study, const GpRows *rows,
                                     bool is_sheet, GpReconciliation *result, Error *error);
