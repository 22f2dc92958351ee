/* Factorial model builders and brute-force reference criteria for the search tests. */
#pragma once

#include "factorial/design/design.h"
#include "support/suite.h"

#include <gsl/gsl_rng.h>

/* `levels` has one character per factor for its level count: '2' to '9', then 'a' to 'g'. The model
 * has all terms of up to `order` factors, plus `extra_terms`, such as "AB CDE". */
const LinearModel *build_test_model(const char *levels, size_t order, const char *extra_terms);
const LinearModel *build_uniform_model(size_t levels, size_t factor_count, size_t order);

/* Draws a model with at most `max_cell_count` level combinations and a random subset of terms. */
const LinearModel *draw_random_model(const gsl_rng *rng, size_t max_cell_count);

/* Builds a problem with a flat prior, noise variance 1 and replicates allowed. */
FactorialProblem build_flat_prior_problem(const LinearModel *linear_model, size_t run_count,
                                          FactorialCriterion criterion);

/* Draws a problem with a random prior and criterion, and optionally blocks, observed runs and
 * forbidden combinations. */
FactorialProblem draw_random_problem(const gsl_rng *rng, const LinearModel *linear_model,
                                     size_t run_count);

Runs enumerate_all_cells(Pool *result_pool, const LinearModel *linear_model);

/* Builds the model matrix X with sum-to-zero contrasts; block columns follow the term columns. */
Matrix *oracle_build_model_matrix(Pool *result_pool, const LinearModel *linear_model, Runs runs,
                                  size_t block_count);

/* Computes the criterion by inverting the full precision matrix. Returns NaN if it is singular. */
double oracle_compute_criterion(const FactorialProblem *problem, Runs runs);

/* Returns true if no run is forbidden and, unless allow_replicates is set, none is replicated. */
bool oracle_is_feasible(const FactorialProblem *problem, Runs runs);

/* Returns the optimal criterion value by enumeration, or NaN if no design is feasible and
 * nonsingular. */
double oracle_find_optimum(const FactorialProblem *problem);

/* True if X'X / N is the same as for the full factorial. */
bool oracle_is_orthogonal(const LinearModel *linear_model, Runs runs);

/* Runs the search to completion. The result has no runs if `problem` is rejected. */
FactorialSearchResult run_test_search(const FactorialProblem *problem, FactorialEffort effort);

/* Reads the CSV file `name` in tests/data/search. Returns its rows without the header, terminated
 * by nullptr. */
char ***read_reference_rows(const char *name);
