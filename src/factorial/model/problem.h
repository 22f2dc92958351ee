/* The factorial design problem, and the D, A and I scores of a design. */
#pragma once

#include "factorial/model/linear_model.h"

typedef enum {
    CRITERION_D,
    CRITERION_A,
    CRITERION_I,
} FactorialCriterion;

/* Forbids each run in which, for every factor f, the bit of its level is set in levels[f]. */
typedef struct {
    uint16_t levels[MAX_FACTORS];
} ForbiddenCombination;

typedef struct {
    const LinearModel *model;
    const Matrix *precision; /* of u, from the prior and past data; may be singular or 0 */
    double noise;            /* noise variance */
    FactorialCriterion criterion;
    size_t run_count;
    /* With 2 or more, run r is in block r * block_count / run_count, and the blocks' sum-to-zero
     * effects, under a flat prior, are integrated out of every criterion. */
    size_t block_count;
    const size_t *block_sizes; /* of consecutive blocks, in place of that rule; may be nullptr */
    size_t center_count;       /* runs, among run_count, with the numeric factors at the centre */
    size_t plot_count;         /* whole plots, assigned as blocks are; not together with blocks */
    bool is_hard[MAX_FACTORS]; /* factors that are constant within each whole plot */
    bool allow_replicates;     /* if false, new runs differ from each other and from `observed` */
    Runs observed;
    size_t forbidden_count;
    const ForbiddenCombination *forbidden;
    double variance_ratio; /* of whole plots: V = noise (I + variance_ratio Z Z') */
} FactorialProblem;

typedef struct {
    double d, a, i; /* NaN if the posterior precision is singular */
} FactorialScores;

/* Returns block indices with run r in block r * block_count / run_count; nullptr if `block_count`
 * is 0. */
const uint16_t *assign_consecutive_blocks(Pool *pool, size_t run_count, size_t block_count);

/* Returns the block or the whole plot of each run of `problem`; nullptr if it has neither. */
const uint16_t *problem_assign_groups(Pool *pool, const FactorialProblem *problem);

/* Returns the efficiency of the criterion `value` relative to `reference`. */
double compute_relative_efficiency(const FactorialProblem *problem, double value, double reference);

/* Returns the W for which the criterion A or I is trace(W S). */
Matrix *model_compute_criterion_weights(Pool *pool, const LinearModel *model,
                                        FactorialCriterion criterion);

/* Scores `runs`, whose count may differ from problem->run_count. */
FactorialScores factorial_compute_scores(const FactorialProblem *problem, Runs runs);

/* Returns the posterior precision of u after `runs`. */
Matrix *factorial_compute_precision(Pool *pool, const FactorialProblem *problem, Runs runs);

/* Like cholesky_factorize, but also returns false if `precision` is numerically singular. */
[[nodiscard]] bool factorize_precision(Matrix *precision);

/* True unless `run` matches an entry of problem->forbidden. */
bool factorial_is_run_allowed(const FactorialProblem *problem, const uint8_t *run);
size_t count_infeasible_runs(const FactorialProblem *problem, Runs runs);

static inline double factorial_select_score(FactorialScores scores, FactorialCriterion criterion)
{
    return criterion == CRITERION_D ? scores.d : criterion == CRITERION_A ? scores.a : scores.i;
}
