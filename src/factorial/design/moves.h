/* Move sets (neighbourhoods) of the tabu search. Each keeps a single-precision table that scores
 * all its moves, updated after every move. Exact values are in the ExchangeState. */
#pragma once

#include "factorial/design/exchange_state.h"

typedef struct MoveSet MoveSet;

struct MoveSet {
    const char *name; /* a string literal, reported as the design's origin */
    ExchangeState *state;
    gsl_rng *rng;
    size_t count; /* moves scored per call of find_best_move */
    /* a tabu run ends after this many moves per slot without improvement */
    size_t stall_moves_per_slot;
    size_t orbit_size;              /* moves applied per move chosen */
    double work_weight, work_spent; /* relative allocation of work, and work used so far */
    double aspiration_gain;         /* a tabu move is allowed if its gain exceeds this */
    int32_t clock;                  /* moves made; tabu expiry times refer to it */
    /* Rebuilds the tables after exchange_recompute; `clear_tabu` also empties the tabu list. */
    void (*rebuild_tables)(MoveSet *moves, bool clear_tabu);
    /* Finds the best non-tabu move; returns false if there is none. */
    bool (*find_best_move)(MoveSet *moves, ExchangeMove *move);
    /* Updates the tables after exchange_commit_move of the move from find_best_move. */
    void (*update_tables)(MoveSet *moves, const ExchangeMove *move);
};

/* Point exchange: replaces a run by any level combination, scored by fast transforms. */
MoveSet *cell_moves_new(Pool *pool, ExchangeState *state, gsl_rng *rng);

/* Coordinate exchange: changes the level of one factor in one run. */
MoveSet *coordinate_moves_new(Pool *pool, ExchangeState *state, gsl_rng *rng);

/* Block exchange: swaps two runs between blocks. */
MoveSet *block_moves_new(Pool *pool, ExchangeState *state, gsl_rng *rng);

/* Tabu expiry time of an infeasible move. */
#define TABU_FOREVER INT32_MAX

/* Sentinel below the gain of every valid move. */
#define NO_GAIN (-1e15F)

/* The gain formulas of exchange_state.h, with one_minus_ysy = 1 - y'Sy. */
static inline float compute_determinant_gain(float xsx, float xsy, float ysy, float one_minus_ysy)
{
    return xsx * one_minus_ysy - ysy + xsy * xsy;
}

static inline float compute_trace_gain(float xsx, float xsy, float one_minus_ysy, float xqx,
                                       float xqy, float yqy)
{
    const float ratio = (1 + xsx) * one_minus_ysy + xsy * xsy;
    return (one_minus_ysy * xqx + 2 * xsy * xqy - (1 + xsx) * yqy) /
           (ratio > 1e-4F ? ratio : 1e-4F);
}
