/* Rigorous bounds on the optimal criterion value of a ScaledProblem; none depends on a heuristic
 * search. */
#pragma once

#include "factorial/design/design.h"
#include "factorial/design/scaled_problem.h"

/* A bound in display units; `source` is a string literal that names its derivation. */
typedef struct {
    double value; /* NaN if there is no bound */
    const char *source;
} CriterionBound;

CriterionBound bound_select_tighter(const ScaledProblem *scaled, CriterionBound a,
                                    CriterionBound b);
FactorialBound bound_compute_efficiency(const ScaledProblem *scaled, CriterionBound bound,
                                        double criterion);

/* Closed-form bounds. bound_compute_analytic returns the tighter of the other two. */
CriterionBound bound_compute_by_terms(const ScaledProblem *scaled);
CriterionBound bound_compute_by_parity(const ScaledProblem *scaled);
CriterionBound bound_compute_analytic(const ScaledProblem *scaled);

/* Tightens `known` by concavity, at `runs` and near the optimal approximate design. */
CriterionBound bound_compute_by_concavity(const ScaledProblem *scaled, Runs runs,
                                          CriterionBound known);

/* Enumerates all designs and writes the optimum to `runs`; the bound is NaN if there are too
 * many. */
CriterionBound bound_compute_exhaustive(const ScaledProblem *scaled, uint8_t *runs);

/* Tightens *known by enumeration or concavity. Returns true if enumeration wrote an optimal design
 * to `optimum`. */
bool bound_refine(const ScaledProblem *scaled, Runs runs, CriterionBound *known, uint8_t *optimum);

/* For fewer runs than parameters. In noise units, D, -A or -I of any design is at most `constant`
 * plus the sum of x' form x over its runs. */
typedef struct {
    const Matrix *form; /* nullptr if the eigendecomposition of the prior is too expensive */
    double constant;
} RankDual;

/* `prior` and `weights` cover u only, without blocks; `weights` is nullptr for D. */
RankDual compute_rank_dual(Pool *pool, const ScaledProblem *scaled, const Matrix *prior,
                           const Matrix *weights);
