/* Corrections to observed runs, and the history that they leave. */
#pragma once

#include "study/factorial_study.h"

typedef enum {
    RUN_OBSERVED,
    RUN_EXCLUDED,
    RUN_LOST,
} RunStatus;

#define RUN_STATUSES "observed|excluded|lost"

/* A run in its current version. An excluded run keeps its last value. */
typedef struct {
    RunRecord record;
    RunStatus status;
    bool is_corrected;
} RunEntry;

typedef struct {
    size_t count;
    const RunEntry *items;
} RunEntries;

typedef struct {
    size_t corrected, excluded;
} RunCorrectionCounts;

/* Every run of the study: the observed ones in the order of the data, the excluded, the lost. */
RunEntries factorial_list_runs(Pool *pool, const FactorialStudy *study);

/* Counts runs, not corrections. An excluded run is counted only as excluded. */
RunCorrectionCounts factorial_count_corrections(const FactorialStudy *study);

/* Applies the corrections, at most one for each run, and appends copies to the study's log.
 * A change to an excluded run restores it, and is logged as both. */
[[nodiscard]] bool factorial_apply_corrections(Pool *pool, FactorialStudy *study,
                                               const RunCorrection *corrections, size_t count,
                                               Error *error);

/* The value of run= for `record`: its run number or, if it has none, its id. */
uint32_t get_run_label(const RunRecord *record);
const char *get_run_block_name(const RunRecord *record);

/* Returns the number of runs with `label`, preferring numbered runs, and stores the last in *found.
 * `stage` is 1-based; 0 matches any stage. */
size_t find_runs(RunEntries runs, uint32_t label, size_t stage, const RunEntry **found);

/* The options that select the observation at `index` of the data, such as "run=7". */
const char *format_run_selector(Pool *pool, const FactorialStudy *study, size_t index);
