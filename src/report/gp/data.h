/* Reports on the data of a GP study: imports, stages and corrections. */
#pragma once

#include "context/call.h"
#include "io/import/curve_rows.h"

/* Returns text such as "50 subjects, 578 observations (2 to 12 each), day 0 to 21". `data` must be
 * non-empty. */
const char *format_curves_summary(Pool *pool, const GpData *data, const GpSource *source);

void report_curve_columns(Call *call, const Table *table, const CurveColumns *columns,
                          bool *is_used);

/* `missing_count` includes `missing_value_count`; the other cells have no time. */
void report_missing_cells(Result *result, size_t missing_count, size_t missing_value_count,
                          TimeFormat time_format);

/* Warns about ids that differ only in case or number format, such as 007 and 7. */
void warn_about_similar_ids(Call *call, const GpData *existing, const GpRows *rows);

void gp_report_last_stage(Call *call);
void gp_report_corrections(Call *call, size_t first_index, size_t shown_count);
void gp_report_correction_counts(Call *call, bool has_note);

/* Adds JSON "stage", "subjects", "observations", "corrected" and "excluded". */
void gp_report_totals(Call *call);
