/* Reports on the data of a factorial study: imports, stages and corrections. */
#pragma once

#include "factorial/analysis/posterior.h"
#include "io/import/factorial_columns.h"

void report_factorial_import(Call *call, const Table *table, const FactorialImport *import);

/* `sd_before` is the previous prediction SD, or NaN. `missing_count` planned runs had no row. */
void factorial_report_last_stage(Call *call, const EffectPosterior *posterior, double sd_before,
                                 size_t missing_count);

/* Adds one row per stage to `table`, with the fit to `sample` up to that stage. */
[[nodiscard]] bool add_stage_rows(Call *call, ResultTable *table, Observations sample);

/* The fields of `version` that differ from `other`, as "A=1 y=5.2". */
const char *format_run_difference(Call *call, const RunRecord *version, const RunRecord *other);

void factorial_report_corrections(Call *call, size_t first_index, size_t shown_count);
void factorial_report_correction_counts(Call *call);

/* Lists the corrections of every response, and returns their number. */
size_t factorial_report_all_corrections(Call *call);
