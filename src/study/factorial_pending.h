/* Life cycle of a factorial design: created, archived, issued, and marked as observed. */
#pragma once

#include "study/factorial_study.h"

size_t design_count_blocks(const FactorialDesign *design); /* 0 without blocks */

/* The run-sheet number of the first block of `design`, or the next free number if it is not
 * issued. */
size_t design_get_first_block(const FactorialStudy *study, const FactorialDesign *design);

/* True if `a` and `b` have the same runs in the same blocks, ignoring run order. */
bool are_designs_equal(const FactorialDesign *a, const FactorialDesign *b, size_t run_size);

size_t designs_count_runs(DesignList designs);

/* Moves the current design to previous_designs. If it was issued, also appends it to the pending
 * designs, unless `replace` is set. */
[[nodiscard]] bool factorial_archive_design(Pool *pool, FactorialStudy *study, bool replace,
                                            Error *error);

/* Sets study->design to a deep copy of `design`. */
void factorial_set_design(Pool *pool, FactorialStudy *study, const FactorialDesign *design);
const FactorialDesign *design_copy(Pool *pool, const FactorialDesign *design, size_t run_size);

/* Assigns run numbers to study->design, after shuffling whole plots within blocks, and runs within
 * both, if `shuffle` is set. */
void factorial_issue_design(Pool *pool, FactorialStudy *study, uint64_t seed, bool shuffle);

/* True if run `number` is issued and not yet observed. */
bool is_run_pending(const FactorialStudy *study, uint32_t number);

/* True if the current design or a pending one has a run with these levels. */
bool designs_contain_levels(const FactorialStudy *study, const uint8_t *levels);

/* The result of matching a stage's rows to the pending designs. */
typedef struct {
    uint32_t *numbers;         /* for each row: that of its planned run, or 0 */
    const char **blocks;       /* likewise, or nullptr */
    size_t ambiguous_row;      /* one without a block, planned in several blocks; else NOT_FOUND */
    const char **plots;        /* as `blocks` */
    size_t ambiguous_plot_row; /* as ambiguous_row */
    size_t absent_count;
    RunRecord *absent_runs; /* number, levels and block of complete designs' unmatched runs */
} RunMatches;

/* Removes the runs of `rows` from the current and pending designs, ignoring rows marked in
 * `is_late`. A design is complete if its run numbers or half its runs match. If the study has
 * blocks, the remaining runs of an unblocked design get block factorial_get_next_block. */
RunMatches mark_runs_observed(Pool *pool, Pool *scratch, FactorialStudy *study,
                              const FactorialRows *rows, const bool *is_late);

/* Formats `run` as one command argument: a digit per factor or, with one factor, its label. */
const char *format_run_word(Pool *pool, Factors factors, const uint8_t *run);

/* Formats the `evaluate` command that makes `design` the design. Its blocks must be
 * consecutive. */
const char *format_design_command(Pool *pool, Factors factors, const FactorialDesign *design,
                                  bool replace);
