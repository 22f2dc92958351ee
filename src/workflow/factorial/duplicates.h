/* Compares incoming rows with the runs recorded in a study. */
#pragma once

#include "study/factorial_corrections.h"

typedef enum {
    REPEATS_AUTO,      /* decide from the rows, and fail if they are ambiguous */
    REPEATS_NEW,       /* again=yes: no row corrects or repeats an observation */
    REPEATS_CORRECTED, /* corrections=yes: ambiguous rows are corrections */
} RepeatPolicy;

typedef struct {
    FactorialRows added; /* new runs, and late results with the id and block of their lost run */
    size_t correction_count, late_count;
    RunCorrection *corrections;
    size_t unchanged_count;  /* rows identical to a recorded run */
    size_t superseded_count; /* rows that have since been corrected or excluded */
    size_t blank_count;      /* rows without a value, of runs that have one */
} SheetComparison;

/* Matches rows with runs by number, or else by levels and value; docs/factorial.md has the rules.
 * `file_name` is nullptr for typed rows. Fails if the rows repeat others and change nothing. */
[[nodiscard]] bool compare_sheet(Pool *pool, const FactorialStudy *study, const FactorialRows *rows,
                                 const char *file_name, RepeatPolicy policy,
                                 SheetComparison *comparison, Error *error);

/* compare_sheet in two steps, so that several responses share one matching. The first returns the
 * id of each row's run, or 0; nullptr on failure. The second leaves `added` empty. */
[[nodiscard]] const uint32_t *match_sheet_rows(Pool *pool, const FactorialStudy *study,
                                               const FactorialRows *rows, const char *file_name,
                                               RepeatPolicy policy, Error *error);
SheetComparison compare_matched_rows(Pool *pool, const FactorialStudy *study,
                                     const FactorialRows *rows, const uint32_t *ids,
                                     const char *file_name);
