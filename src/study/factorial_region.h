/* The region of a study's numeric factors: constraints as text, and checks that name their cause.
 */
#pragma once

#include "study/factorial_factors.h"

/* The relative error in a mixture's sum that rounded proportions may have, as in 0.33 0.33 0.33. */
constexpr double MIXTURE_SUM_TOLERANCE = 0.0101;

/* Parses an inequality between linear expressions, such as "time + 2*temp <= 435", or a chain of
 * two, such as "0.2 <= x1 + x2 <= 0.7". */
[[nodiscard]] bool constraint_parse(Factors factors, const char *text, LinearConstraint *constraint,
                                    Error *error);
const char *format_constraint(Pool *pool, Factors factors, const LinearConstraint *constraint);

/* Fails if the mixture is invalid, or if the region has no interior. Requires factors_check. */
[[nodiscard]] bool factors_check_region(Factors factors, Error *error);

/* Fails if the components of `run` do not sum to the total, or one is negative. Passes a run that
 * lacks some setting. */
[[nodiscard]] bool factors_check_mixture_sum(Factors factors, const uint8_t *run, Error *error);

/* Also fails if `run` is outside a range or a constraint, unless it is the axial run of a central
 * composite design. If `is_measured`, settings may deviate by a twentieth of their ranges. */
[[nodiscard]] bool factors_check_run(Factors factors, const uint8_t *run, bool is_measured,
                                     Error *error);

/* Whether a setting of `run` is beyond its range by more than that deviation. */
bool is_run_beyond_ranges(Factors factors, const uint8_t *run, bool is_measured);

/* Whether the runs have the same levels, and settings within a tenth of each range. */
bool are_runs_close(Factors factors, const uint8_t *left, const uint8_t *right);

/* Whether some run has a factor at ANY_LEVEL. */
bool has_incomplete_run(Factors factors, Runs runs);
