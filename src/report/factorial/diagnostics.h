/* Warnings about a fit's noise estimate, inestimable terms, lack of fit and aliases. */
#pragma once

#include "workflow/factorial/model.h"

/* Returns text such as "sd 3.2, as set". */
const char *describe_noise(Pool *pool, NoiseEstimate noise);

/* Warns if the residuals contradict the noise setting. */
void report_noise_conflict(Call *call, const EffectPosterior *posterior);

/* Reports the noise and its source, and warns if it is a fallback estimate. */
void report_noise(Call *call, const EffectPosterior *posterior);

/* Returns text such as "A:B is confounded with C; D never varies", truncated if long; nullptr if
 * all terms are estimable. */
const char *describe_inestimable(Pool *pool, Factors factors, const LeastSquares *fit);

/* Warns about the terms that `subject` ("The data") cannot estimate, and lists them in JSON. */
void report_inestimable(Call *call, const LeastSquares *fit, const char *subject, bool proper);

/* Like report_inestimable, without truncating the list. */
void report_all_inestimable(Call *call, const LeastSquares *fit);

/* Calls report_inestimable for the data, and suggests how to reach full rank. */
void report_rank_deficiency(Call *call, const LeastSquares *fit, bool proper);

/* Warns about a fallback noise estimate and inestimable terms, if any. */
void report_fit_warnings(Call *call, const EffectPosterior *posterior);

/* Tests for an outlier and for omitted interactions. Each needs a refit, so very large studies get
 * only the outlier test, and only if `thorough` is set. */
void report_lack_of_fit(Call *call, const LeastSquares *fit, bool thorough);

void suggest_log_transform(Call *call, const LeastSquares *fit);

constexpr size_t MAX_ALIAS_LABEL_BYTES = 18; /* in a table cell or a plot */

/* " + B:G - C:F ~ D:E" for a model term, or "" if it has no aliases. After the first alias, " ..."
 * replaces those that would exceed `max_bytes`. */
const char *format_term_aliases(Pool *pool, Factors factors, OmittedAliases aliases, size_t term,
                                size_t max_bytes);

/* Lists the aliases in JSON, and notes a strong partial alias. */
void report_omitted_aliases(Call *call, OmittedAliases aliases);

/* Explains the notation of format_term_aliases, if there are any aliases. */
void explain_alias_notation(Call *call, OmittedAliases aliases);

/* Warns of the significant terms whose effect may belong to an omitted term. */
void warn_of_alias_mixture(Call *call, const AliasMixture *mixture);

/* Describes the terms that the forbidden combinations make inestimable, as describe_inestimable
 * does. Sets *all_forbidden if no run is feasible. */
const char *describe_forbidden_terms(Pool *pool, const FactorialStudy *study, bool *all_forbidden);

/* Warns with `description` from describe_forbidden_terms, unless it is nullptr. */
void warn_about_forbidden_terms(Call *call, const char *description);
