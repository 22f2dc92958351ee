/* Effects as reported in results, files and plots.
 *
 * If two-level terms are confounded and the prior is too vague to separate them, only their sum is
 * estimable. It is reported under the first term, as "A:B + C:D", and the others are omitted. */
#pragma once

#include "workflow/factorial/model.h"

typedef struct {
    Effect effect; /* for a sum, its first effect */
    const char *name;
    PosteriorEstimate estimate;
} ReportedEffect;

typedef struct {
    size_t count;
    const ReportedEffect *items; /* in the order of the terms, the general mean first */
    bool has_sums;               /* some items are alias sums */
} ReportedEffects;

/* With `keep_separate`, confounded effects are not combined into sums. */
ReportedEffects get_reported_effects(Pool *pool, const FactorialStudy *study,
                                     const EffectPosterior *posterior, bool keep_separate);

/* The term's name, with the model's terms that are completely confounded with it: "A:B + C:D". */
const char *format_term_sum(Pool *pool, const FactorialStudy *study,
                            const EffectPosterior *posterior, size_t term);

/* True if its interval excludes 0. Always false for the general
 * mean. */
bool is_effect_significant(const ReportedEffect *reported, const FactorialAnalysis *analysis);

/* Returns a sentence stating the sign convention of two-level effects. */
const char *describe_sign_convention(Factors factors);
