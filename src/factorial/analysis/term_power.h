/* The power of each term's F test, by least squares and without a prior.
 *
 * An effect of size e is a coded coefficient of e / 2. In a factor with more than two levels, the
 * first two levels differ by e and the others lie midway. A mixture's linear term is the difference
 * between its component and the last. */
#pragma once

#include "factorial/analysis/mixed_model.h"

/* What the tests need from a set of runs. */
typedef struct {
    const LinearModel *model;
    size_t run_count;
    size_t residual_df[STRATUM_BLOCK];
    const Matrix *information; /* X'X; nullptr with whole plots, which use the rest */
    Strata strata;
    StratumAnalysis analysis;
    double variance_ratio;
} PowerBasis;

PowerBasis power_basis_from_fit(const LeastSquares *fit);
PowerBasis power_basis_from_strata(Pool *pool, const LinearModel *model, Strata strata,
                                   double variance_ratio);

typedef struct {
    size_t term, df;
    Stratum stratum;
    double denominator_df; /* the residual df of the stratum */
    double precision;      /* the noncentrality for effect = sd; NaN if the term is inestimable */
} TermSensitivity;

/* One entry per term but the mean. If `run_count` is not the basis's, extrapolates as if its runs
 * were replicated to that number within their whole plots. */
const TermSensitivity *compute_term_sensitivities(Pool *pool, const PowerBasis *basis,
                                                  size_t run_count);

typedef struct {
    double effect, sd, alpha, power; /* sd is that of one run within a whole plot */
} PowerGoal;

/* These are NaN if the term has no test. The first ignores goal.power, the second goal.effect. */
double compute_term_power(TermSensitivity term, PowerGoal goal);
double compute_detectable_effect(TermSensitivity term, PowerGoal goal);

/* The entry with the least power, or one without a test. */
TermSensitivity find_weakest_term(const PowerBasis *basis, size_t run_count, PowerGoal goal);
