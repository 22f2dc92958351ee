/* Evaluates new runs conditional on the prior, the data and the pending runs. */
#pragma once

#include "context/call.h"
#include "factorial/design/design.h"
#include "study/factorial_pending.h"
#include "workflow/factorial/model.h"

/* Builds the problem of adding runs to `study`, ignoring its current design. If `blocks` is set or
 * earlier runs have blocks, the new runs form new blocks, so the general mean is marginalised.
 * `pool` owns the result; the caller sets the counts. */
[[nodiscard]] bool build_factorial_problem(Pool *pool, Workspace *workspace,
                                           const FactorialStudy *study, bool blocks,
                                           FactorialProblem *problem, Error *error);

FactorialScores score_factorial_design(const FactorialProblem *problem,
                                       const FactorialDesign *design);

/* Returns false for a singular design, or for block sizes that a search would not produce. */
bool compute_design_bound(const FactorialProblem *problem, const FactorialDesign *design,
                          FactorialBound *bound);

/* Concatenates the runs of the data, the pending designs and `design` (which may be nullptr),
 * without responses. */
Observations collect_all_runs(Pool *pool, const FactorialStudy *study,
                              const FactorialDesign *design);

/* The posterior covariance after observing the pending runs and the design; nullptr if there are
 * none. */
const EffectPosterior *compute_preposterior(Pool *pool, const FactorialStudy *study,
                                            const EffectPosterior *posterior);

/* The SD of each effect except the general mean, currently and after observing the pending runs and
 * the design. NaN if inestimable. */
typedef struct {
    Effects effects;
    const char *const *names;
    const double *current, *after; /* `after` is nullptr without pending runs or a design */
} EffectSds;

EffectSds compute_effect_sds(Pool *pool, const FactorialStudy *study,
                             const EffectPosterior *posterior);

bool has_consecutive_blocks(const FactorialDesign *design);

/* Runs a design search to completion, without progress display. */
[[nodiscard]] bool run_search_to_completion(Pool *pool, const FactorialProblem *problem,
                                            FactorialEffort effort, Monitor *monitor, Runs *runs,
                                            Error *error);

/* The minimum run count plus 3, rounded up to a multiple of the largest level count, or of 4. */
size_t get_default_run_count(Pool *pool, const FactorialStudy *study, size_t block_count);

[[nodiscard]] bool check_design_size(size_t run_count, size_t block_count, Error *error);

constexpr size_t MAX_COMPARED_FILES = 8;
constexpr size_t MAX_COMPARED_DESIGNS = MAX_PREVIOUS_DESIGNS + MAX_COMPARED_FILES + 4;

typedef struct {
    size_t run_size, count;
    FactorialDesign designs[MAX_COMPARED_DESIGNS];
    const char *names[MAX_COMPARED_DESIGNS]; /* file names, or nullptr */
} ComparedDesigns;

/* Adds `design` unless it is nullptr, or is unnamed and duplicates a design of the same kind. */
void add_compared_design(ComparedDesigns *compared, const FactorialDesign *design,
                         const char *name);

/* Adds an orthogonal and a searched design if `compared` lacks that kind and one is found. */
[[nodiscard]] bool add_missing_kinds(Call *call, ComparedDesigns *compared);
