/* Least squares with blocks: the information that runs and responses give on the effects, without a
 * prior.
 *
 * Blocks have sum-to-zero effects under a flat prior. Integrating them out leaves the within-block
 * scatter plus one row: the mean of the B block means, with weight B^2 / sum of 1 / size. */
#pragma once

#include "base/monitor.h"
#include "factorial/model/linear_model.h"
#include "stats/semidefinite.h"

constexpr int MAX_BLOCKS = 2000;
constexpr int MAX_OBSERVATIONS = 2000000;

/* Limit on a response, prior mean or prior SD, so that sums of squares cannot overflow. */
#define MAX_MAGNITUDE 1e60

/* A sum of squares below this fraction of the total is rounding error. */
#define ROUNDING_FRACTION 1e-22

typedef struct {
    Runs runs;
    const uint16_t *blocks; /* indices below MAX_BLOCKS; nullptr for a single block */
    const double *values;   /* nullptr for planned runs */
} Observations;

/* Returns X'X with the blocks integrated out. */
Matrix *compute_information_matrix(Pool *pool, const LinearModel *model, Observations observations);

typedef struct {
    size_t df;
    double sum;
} SumOfSquares;

typedef struct {
    const LinearModel *model;
    size_t count;
    double response_mean;          /* subtracted from all responses before fitting */
    const Matrix *gram;            /* X'X, with the blocks integrated out */
    const double *moment;          /* X'(t - response_mean), with the blocks integrated out */
    SemidefiniteCholesky cholesky; /* of `gram` */
    const Matrix *block_means;     /* mean row of X per non-empty block */
    const double *residuals;
    const SumOfSquares *terms; /* sequential, after blocks and earlier terms; zero for the mean */
    SumOfSquares total, blocks, residual;
    SumOfSquares pure_error;      /* between replicates; included in `residual` */
    const struct MixedFit *mixed; /* nullptr unless from mixed_model_fit */
} LeastSquares;

/* Returns nullptr only if cancelled. `observations` may be empty; without values, only the matrices
 * are valid. */
[[nodiscard]] const LeastSquares *least_squares_fit(Pool *pool, const LinearModel *model,
                                                    Observations observations, Monitor *monitor,
                                                    Error *error);

/* Returns sequential sums of squares with the terms in ascending order of `sort_keys`; the mean's
 * key must be the smallest. */
SumOfSquares *compute_reordered_squares(Pool *pool, const LeastSquares *fit,
                                        const double *sort_keys);

/* True if some block mean is not orthogonal to `null_vector`, so that blocks are part of that
 * aliasing. */
bool is_aliased_with_blocks(const LeastSquares *fit, const double *null_vector);
