/* One chain of iterated tabu search.
 *
 * A proposal perturbs a few runs of the current design and starts a tabu run, which takes the best
 * non-tabu move until it stalls. The best design of that run replaces the current one by the
 * Metropolis rule. When proposals stall, the chain restarts. Some chains instead make single tabu
 * runs over the designs invariant under a random symmetry. */
#pragma once

#include "factorial/design/constructions.h"
#include "factorial/design/moves.h"
#include "factorial/design/symmetry.h"
#include "search/search.h"

enum {
    MAX_TABU_CHAINS = 8,
    MAX_START_DESIGNS = START_KIND_COUNT + 1,
    FROM_RANDOM = MAX_START_DESIGNS,
    FROM_SYMMETRY,
};

typedef struct {
    uint8_t *runs;
    double utility;     /* -INFINITY until `runs` is set */
    const char *origin; /* construction or move name; a string literal */
    size_t source;      /* index into TabuSharedState.starts, FROM_RANDOM or FROM_SYMMETRY */
} CandidateDesign;

/* State shared by all chains; modified only between rounds. */
typedef struct {
    const ScaledProblem *scaled;
    size_t start_count;
    Construction starts[MAX_START_DESIGNS];
    size_t best_source;           /* source of the best design */
    size_t symmetric_chain_count; /* this many of the last chains start from symmetric designs */
    double target_utility;        /* a chain ends its slice on reaching this utility */
} TabuSharedState;

typedef struct {
    const TabuSharedState *shared;
    size_t index;
    size_t first_source; /* source of the first restart */
    gsl_rng *rng;
    ExchangeState *state;
    size_t move_set_count;
    MoveSet *move_sets[3];

    MoveSet *moves; /* of the current tabu run; nullptr between runs */
    CandidateDesign run_best;
    size_t perturbed_count, steps, stalled_moves, moves_since_rebuild;

    Symmetry *symmetry;    /* nullptr if the problem admits no symmetry */
    bool symmetric;        /* the current tabu run preserves `symmetry` */
    double symmetric_best; /* best utility of any symmetric tabu run */

    CandidateDesign current;
    double restart_best, typical_loss;
    size_t tabu_run_count, stall_count, restart_count;
    bool is_initial_descent;
    Proposal proposal; /* the last Metropolis decision */
    size_t proposals, accepted;

    CandidateDesign best;
    size_t hit_count; /* random restarts that reached best.utility */
    bool reached_target;
    uint64_t evaluations;
} TabuChain;

TabuChain *tabu_chain_new(Pool *pool, const TabuSharedState *shared, size_t index,
                          size_t first_source, gsl_rng *rng);

/* Makes one move, or starts or ends a tabu run. Afterwards chain->best is set, unless no feasible
 * design could be drawn. */
void tabu_chain_advance(TabuChain *chain);

/* True if utility `a` exceeds `b` by more than rounding error. */
static inline bool is_utility_greater(double a, double b)
{
    return a > b + 1e-9;
}

void candidate_copy(const ScaledProblem *scaled, CandidateDesign *to, const CandidateDesign *from);
CandidateDesign candidate_new(Pool *pool, const ScaledProblem *scaled);
