/* The steps that the factorial commands share to add or change data. */
#pragma once

#include "context/call.h"
#include "io/table/table.h"
#include "workflow/factorial/duplicates.h"

/* Records the call's table options, and the columns and units of `table`. `block_column` is
 * NOT_FOUND without blocks. */
void factorial_remember_source(Call *call, const Table *table, size_t block_column,
                               size_t plot_column);

/* Reads the rows of file `name` as the study's first file was read. */
[[nodiscard]] bool factorial_read_sheet(Call *call, const char *name, FactorialRows *rows);

/* Adds `rows` as the next stage, marks their runs as observed, and reports the stage. */
[[nodiscard]] bool factorial_observe_rows(Call *call, const FactorialRows *rows,
                                          const char *source);

/* Applies `corrections` to the study, and lists them in the result. */
[[nodiscard]] bool factorial_commit_corrections(Call *call, const RunCorrection *corrections,
                                                size_t count);

/* For a study with several responses: matches `rows` with its runs, applies the corrections, and
 * adds the new and late values as a stage. *total gets the counts over all responses. */
[[nodiscard]] bool factorial_observe_responses(Call *call, const FactorialRows *rows,
                                               const char *file_name, RepeatPolicy policy,
                                               SheetComparison *total);

/* Returns a copy of `call` without its RESPONSE=VALUE options. texts[k] is the value given for
 * response k, or nullptr. */
Call split_response_options(const Call *call, const char **texts);
