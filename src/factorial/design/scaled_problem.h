/* A FactorialProblem in noise units, with the block effects as extra parameters after u. A run's
 * vector z is its row of X followed by its block's contrasts. */
#pragma once

#include "base/hash.h"
#include "factorial/model/problem.h"

#include <gsl/gsl_rng.h>

constexpr int MAX_LISTED_CELLS = 1 << 20;

typedef struct {
    const FactorialProblem *problem;
    const LinearModel *model;
    size_t run_count, block_count;
    size_t dimension;      /* length of z */
    const Matrix *prior;   /* prior precision times the noise variance */
    const Matrix *weights; /* A and I are trace(weights S); nullptr for D */
    size_t cell_count;     /* SIZE_MAX if above MAX_LISTED_CELLS */
    /* The cells available to a new run; nullptr if all are, or if there are too many to list. */
    const uint32_t *feasible_cells;
    size_t feasible_count;
    InternTable observed; /* empty if replicates are allowed */
} ScaledProblem;

const ScaledProblem *scaled_problem_new(Pool *pool, const FactorialProblem *problem);

static inline size_t scaled_get_block(const ScaledProblem *scaled, size_t row)
{
    return row * scaled->block_count / scaled->run_count;
}

static inline size_t scaled_get_block_size(const ScaledProblem *scaled, size_t block)
{
    const size_t runs = scaled->run_count, blocks = scaled->block_count;
    return ((block + 1) * runs + blocks - 1) / blocks - (block * runs + blocks - 1) / blocks;
}

static inline size_t scaled_get_feasible_cell(const ScaledProblem *scaled, size_t index)
{
    return scaled->feasible_cells ? scaled->feasible_cells[index] : index;
}

/* Writes `z`; the run part is zero if `run` is nullptr, and the block part if `block` is
 * NOT_FOUND. */
void scaled_compute_vector(const ScaledProblem *scaled, const uint8_t *run, size_t block,
                           double *z);

/* False if `run` is forbidden, or already observed while replicates are disallowed. */
bool scaled_is_run_allowed(const ScaledProblem *scaled, const uint8_t *run);

/* Like scaled_is_run_allowed, but also false if `run` is a disallowed replicate of one of the
 * `count` `runs`. */
bool scaled_is_run_feasible(const ScaledProblem *scaled, const uint8_t *run, const uint8_t *runs,
                            size_t count);

/* Draws a feasible `run` by rejection sampling. Returns false if every attempt fails. */
[[nodiscard]] bool scaled_draw_run(const ScaledProblem *scaled, gsl_rng *rng, const uint8_t *runs,
                                   size_t count, uint8_t *run);

/* Fills `runs` with the feasible runs of `start`, then with random ones. ANY_LEVEL entries are
 * drawn at random. */
[[nodiscard]] bool scaled_fill_design(const ScaledProblem *scaled, gsl_rng *rng, Runs start,
                                      uint8_t *runs);

/* Convert between criterion values and utility, which is maximised: log det of the information on
 * z's parameters for D, otherwise -p log trace(weights S). */
double scaled_criterion_to_utility(const ScaledProblem *scaled, double criterion);
double scaled_utility_to_criterion(const ScaledProblem *scaled, double utility);

/* Fails if no feasible design can be drawn, or none makes the model estimable. */
[[nodiscard]] bool scaled_check_feasibility(const ScaledProblem *scaled, Error *error);
