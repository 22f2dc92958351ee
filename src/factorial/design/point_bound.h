/* Rigorous bounds on the criterion over a region, from the dual of the approximate design problem.
 *
 * For any positive definite S, with T = S for D and T = S W S otherwise, let t be trace(T P) plus N
 * times the maximum of x' T x over the region. Every design of N runs then has a log determinant of
 * at most p log(t / p) - log det S, and a trace of at least trace(W S)^2 / t. Blocks, steps and
 * centre runs are ignored, as they can only make a design worse. */
#pragma once

#include "factorial/design/bound.h"

/* `points` are candidates for the approximate design. The value is NaN if the maximum cannot be
 * bounded, and for whole plots, where the bound would be too loose to inform. */
CriterionBound compute_region_bound(const FactorialProblem *problem, const double *points,
                                    size_t point_count);

FactorialBound compare_with_bound(const FactorialProblem *problem, CriterionBound bound,
                                  double criterion);

/* factorial_compute_bound for the problems of point_search.h. */
FactorialBound assess_region_design(const FactorialProblem *problem, Runs runs);
