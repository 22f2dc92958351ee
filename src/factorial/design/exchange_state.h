/* State of the exchange algorithm: a design and its inverse information matrix.
 *
 * S is the inverse information and Q = S W S, for the criterion weights W. Replacing the vector y
 * by x multiplies the determinant by (1 + x'Sx)(1 - y'Sy) + (x'Sy)^2, and lowers trace(W S) by ((1
 * - y'Sy) x'Qx + 2 x'Sy x'Qy - (1 + x'Sx) y'Qy) over that ratio. Only the runs in a window of slots
 * can move, so the cost of a step is independent of the run count. */
#pragma once

#include "factorial/design/scaled_problem.h"

static inline size_t round_up_to_lanes(size_t count)
{
    return (count + FLOAT_LANES - 1) / FLOAT_LANES * FLOAT_LANES;
}

typedef struct {
    size_t slot;
    size_t partner; /* slot to swap runs with, or NOT_FOUND to substitute `run` */
    uint8_t run[MAX_FACTORS];
    size_t factor; /* the changed factor, in a coordinate exchange */
    double gain;   /* determinant ratio - 1 for D, otherwise the decrease in the trace */
} ExchangeMove;

enum {
    SX,
    SY,
    QX,
    QY,
    PRODUCT_COUNT
};

/* With U = [Sx Sy] and V = [Qx Qy], a move adds U B U' to S and V B U' + U B V' + U E U' to Q. */
typedef struct {
    double *x, *y, *products[PRODUCT_COUNT];
    double xsx, xqx, ratio, gain;
    double b[3], e[3]; /* symmetric: the entries 11, 12 and 22 */
} RankTwoUpdate;

typedef struct {
    const ScaledProblem *scaled;
    size_t product_count; /* 2 for D, which does not use Q */
    uint8_t *runs;
    size_t slot_count, *rows; /* rows[slot] is the index of the slot's run */
    Matrix *vectors;          /* z per slot */
    Matrix *s, *q;
    double *zsz, *zqz; /* per slot */
    double utility, trace;
    bool singular; /* as of the last exchange_recompute */
    /* a large ridge bounds the determinant ratios; `utility` is then invalid */
    bool is_regularized;
    RankTwoUpdate update;
    double *projections[PRODUCT_COUNT]; /* each slot's z times the last update's products */
    double *alpha[2], *beta[2]; /* per slot: compute_update_coefficients for the last exchange */
    Matrix *information;        /* of `accumulated_runs`; lower triangle */
    uint8_t *accumulated_runs;
    bool has_accumulated;
    double work; /* in estimated nanoseconds */
} ExchangeState;

ExchangeState *exchange_state_new(Pool *pool, const ScaledProblem *scaled, size_t slot_count);

static inline uint8_t *exchange_get_run(const ExchangeState *state, size_t slot)
{
    return state->runs + state->rows[slot] * state->scaled->model->factor_count;
}

/* Recomputes all derived members of `state` from its `runs` and `rows`. */
void exchange_recompute(ExchangeState *state);

/* Returns the move gain that would raise state->utility to `utility`. */
double exchange_utility_to_gain(const ExchangeState *state, double utility);

/* Compute state->update exactly for `move`; then apply it. */
void exchange_prepare_move(ExchangeState *state, const ExchangeMove *move);
void exchange_commit_move(ExchangeState *state, const ExchangeMove *move);

/* For a vector z with `projections` on [Sx Sy Qx Qy], computes the coefficients of `update`: Sz
 * gains alpha'U, and Qz gains beta'U + alpha'V. */
static inline void compute_update_coefficients(const RankTwoUpdate *update,
                                               const double projections[PRODUCT_COUNT],
                                               double alpha[2], double beta[2])
{
    const double *b = update->b, *e = update->e;
    for (size_t i = 0; i < 2; i++) {
        alpha[i] = b[i] * projections[SX] + b[i + 1] * projections[SY];
        beta[i] = b[i] * projections[QX] + b[i + 1] * projections[QY] + e[i] * projections[SX] +
                  e[i + 1] * projections[SY];
    }
}

/* Computes `matrix` x and `matrix` y in one pass, about twice as fast as two BLAS calls. */
void multiply_vector_pair(const Matrix *matrix, const double *x, const double *y, double *x_product,
                          double *y_product);

/* Apply `update` to a table of products z'Sz or z'Qz over any set of vectors, given their
 * `projections` on its products. */
void exchange_update_s(const RankTwoUpdate *update, double *const projections[PRODUCT_COUNT],
                       Matrix *s);
void exchange_update_q(const RankTwoUpdate *update, double *const projections[PRODUCT_COUNT],
                       Matrix *q);

/* Applies `update` to x'Sx and x'Qx for `count` candidates, given their `projections` on its
 * products. */
void update_quadratic_forms(const RankTwoUpdate *update, float *const projections[PRODUCT_COUNT],
                            size_t count, float *xsx, float *xqx);
