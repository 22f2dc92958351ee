#include "factorial/design/chain.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

constexpr double MAX_PERTURBED_FRACTION = 0.1; /* of the slots, per proposal */
constexpr double TEMPERATURE_RATIO = 0.3;      /* temperature / typical loss of a proposal */
constexpr double MAX_DETERMINANT_RATIO = 1e3;  /* a move with a larger ratio loses precision */

/* A regularised move with a larger determinant ratio increases the rank. */
constexpr double RANK_GAIN_RATIO = 2;

constexpr size_t MAX_SLOTS = 256;
constexpr size_t MIN_REGULARIZED_SIZE = 100;  /* below this, a rebuild per rank increase is cheap */
constexpr size_t MAX_TABLE_ENTRIES = 1 << 19; /* limit for the point exchange table */
constexpr size_t REBUILD_INTERVAL = 2000;     /* in moves */
constexpr size_t RESTART_STALL_LIMIT = 12;    /* proposals without improvement */

CandidateDesign candidate_new(Pool *pool, const ScaledProblem *scaled)
{
    return (CandidateDesign){NEW(pool, uint8_t, scaled->run_count * scaled->model->factor_count),
                             .utility = -INFINITY};
}

void candidate_copy(const ScaledProblem *scaled, CandidateDesign *to, const CandidateDesign *from)
{
    memcpy(to->runs, from->runs, scaled->run_count * scaled->model->factor_count);
    to->utility = from->utility;
    to->origin = from->origin;
    to->source = from->source;
}

static bool can_be_symmetric(const ScaledProblem *scaled)
{
    const FactorialProblem *problem = scaled->problem;
    return scaled->run_count <= MAX_SYMMETRIC_RUNS && scaled->block_count == 1 &&
           problem->allow_replicates && !problem->forbidden_count && !problem->observed.count;
}

TabuChain *tabu_chain_new(Pool *pool, const TabuSharedState *shared, size_t index,
                          size_t first_source, gsl_rng *rng)
{
    const ScaledProblem *scaled = shared->scaled;
    TabuChain *chain = NEW(pool, TabuChain, 1);
    const size_t slots = MIN(scaled->run_count, MAX_SLOTS);
    *chain = (TabuChain){
        .shared = shared,
        .index = index,
        .first_source = first_source,
        .rng = rng,
        .state = exchange_state_new(pool, scaled, slots),
        .symmetry = can_be_symmetric(scaled) ? symmetry_new(pool, scaled->model, scaled->run_count)
                                             : nullptr,
        .symmetric_best = -INFINITY,
        .run_best = candidate_new(pool, scaled),
        .current = candidate_new(pool, scaled),
        .best = candidate_new(pool, scaled),
    };
    const bool cells =
        scaled->cell_count <=
        MAX_TABLE_ENTRIES / (slots > scaled->block_count ? slots : scaled->block_count);
    chain->move_sets[chain->move_set_count++] = coordinate_moves_new(pool, chain->state, rng);
    if (cells)
        chain->move_sets[chain->move_set_count++] = cell_moves_new(pool, chain->state, rng);
    if (scaled->block_count > 1)
        chain->move_sets[chain->move_set_count++] = block_moves_new(pool, chain->state, rng);
    return chain;
}

/* Updates chain->run_best and chain->best if the current design improves on them. */
static void record_design(TabuChain *chain, const char *origin)
{
    const ScaledProblem *scaled = chain->shared->scaled;
    const CandidateDesign candidate = {chain->state->runs, chain->state->utility, origin,
                                       chain->current.source};
    chain->stalled_moves++;
    if (chain->state->is_regularized ||
        !is_utility_greater(candidate.utility, chain->run_best.utility))
        return;
    chain->stalled_moves = 0;
    candidate_copy(scaled, &chain->run_best, &candidate);
    if (!is_utility_greater(candidate.utility, chain->best.utility))
        return;
    candidate_copy(scaled, &chain->best, &candidate);
    chain->hit_count = 0;
    chain->reached_target |= candidate.utility >= chain->shared->target_utility;
}

/* Starts a tabu run with `moves` from chain->state. A null `origin` defaults to moves->name. */
static void start_tabu_run(TabuChain *chain, MoveSet *moves, size_t orbit_size, const char *origin)
{
    exchange_recompute(chain->state);
    chain->moves = moves;
    moves->orbit_size = orbit_size;
    chain->run_best.utility = -INFINITY;
    chain->steps = 0;
    chain->moves_since_rebuild = SIZE_MAX;
    record_design(chain, origin ? origin : moves->name);
}

/* Draws a symmetry and starts a tabu run from a design invariant under it, if one exists. */
static void start_symmetric_run(TabuChain *chain)
{
    ExchangeState *state = chain->state;
    const ScaledProblem *scaled = state->scaled;
    state->work += 20 * (double)(scaled->run_count * scaled->model->factor_count);
    symmetry_draw(chain->symmetry, chain->rng);
    if (!symmetry_draw_design(chain->symmetry, chain->rng, state->runs))
        return;
    for (size_t slot = 0; slot < state->slot_count; slot++)
        state->rows[slot] = slot;
    chain->is_initial_descent = false;
    chain->symmetric = true;
    chain->current.source = FROM_SYMMETRY;
    start_tabu_run(chain, chain->move_sets[0], chain->symmetry->order, nullptr);
}

/* If the tabu run found the best symmetric design so far, starts a short unconstrained descent from
 * it. */
static void finish_symmetric_run(TabuChain *chain)
{
    chain->symmetric = false;
    chain->moves = nullptr;
    if (!is_utility_greater(chain->run_best.utility, chain->symmetric_best))
        return;
    chain->symmetric_best = chain->run_best.utility;
    candidate_copy(chain->shared->scaled, &chain->current, &chain->run_best);
    chain->current.utility = chain->restart_best = -INFINITY;
    chain->tabu_run_count = 0;
    chain->stall_count = 0;
    chain->is_initial_descent = true;
}

/* Returns the source of the next restart. If a start design leads, half of the later restarts reuse
 * it. */
static size_t choose_restart_source(TabuChain *chain)
{
    const TabuSharedState *shared = chain->shared;
    if (!chain->restart_count && chain->first_source != FROM_RANDOM)
        return chain->first_source;
    if (chain->symmetry && chain->index + shared->symmetric_chain_count >= MAX_TABU_CHAINS)
        return FROM_SYMMETRY;
    if (!chain->restart_count || !shared->start_count)
        return FROM_RANDOM;
    if (shared->best_source < shared->start_count && random_draw_index(chain->rng, 2))
        return shared->best_source;
    const size_t start_index = random_draw_index(chain->rng, 2 * shared->start_count);
    return start_index < shared->start_count ? start_index : FROM_RANDOM;
}

static void restart_chain(TabuChain *chain, size_t source)
{
    const TabuSharedState *shared = chain->shared;
    const Construction start = source == FROM_RANDOM ? (Construction){} : shared->starts[source];
    chain->restart_count++;
    if (!scaled_fill_design(shared->scaled, chain->rng, start.runs, chain->current.runs) &&
        chain->best.origin)
        candidate_copy(shared->scaled, &chain->current, &chain->best);
    const size_t size = shared->scaled->run_count * shared->scaled->model->factor_count;
    const bool intact = start.runs.levels && start.runs.count == shared->scaled->run_count &&
                        memcmp(start.runs.levels, chain->current.runs, size) == 0;
    chain->current.origin = intact ? start.origin : chain->move_sets[0]->name;
    chain->current.utility = chain->restart_best = -INFINITY;
    chain->current.source = source;
    chain->stall_count = chain->tabu_run_count = 0;
    chain->is_initial_descent = true;
}

/* Redraws a few runs at random; with blocks, or if no other run is feasible, swaps two runs
 * instead. */
static void perturb_design(TabuChain *chain)
{
    ExchangeState *state = chain->state;
    const ScaledProblem *scaled = state->scaled;
    const size_t n = scaled->model->factor_count;
    chain->perturbed_count =
        1 + random_draw_index(chain->rng,
                              2 + (size_t)(MAX_PERTURBED_FRACTION * (double)state->slot_count));
    for (size_t i = 0; i < chain->perturbed_count; i++) {
        uint8_t run[MAX_FACTORS];
        uint8_t *slot_run =
            exchange_get_run(state, random_draw_index(chain->rng, state->slot_count));
        if ((scaled->block_count > 1 && i % 2) ||
            !scaled_draw_run(scaled, chain->rng, state->runs, scaled->run_count, run)) {
            uint8_t *other =
                exchange_get_run(state, random_draw_index(chain->rng, state->slot_count));
            memcpy(run, other, n);
            memmove(other, slot_run, n);
        }
        memcpy(slot_run, run, n);
    }
}

/* Chooses round-robin during the initial descent, then in proportion to each move set's
 * work_weight. */
static MoveSet *choose_move_set(TabuChain *chain)
{
    if (chain->is_initial_descent)
        return chain->move_sets[chain->tabu_run_count++ % chain->move_set_count];
    MoveSet *next = chain->move_sets[0];
    for (size_t k = 1; k < chain->move_set_count; k++)
        if (chain->move_sets[k]->work_spent * next->work_weight <
            next->work_spent * chain->move_sets[k]->work_weight)
            next = chain->move_sets[k];
    return next;
}

static void start_proposal(TabuChain *chain)
{
    ExchangeState *state = chain->state;
    const ScaledProblem *scaled = state->scaled;
    if (!chain->current.origin) {
        const size_t source = choose_restart_source(chain);
        if (source == FROM_SYMMETRY) {
            start_symmetric_run(chain);
            return;
        }
        restart_chain(chain, source);
    }
    memcpy(state->runs, chain->current.runs, scaled->run_count * scaled->model->factor_count);
    for (size_t slot = 0; slot < state->slot_count; slot++) {
        const size_t other = slot + random_draw_index(chain->rng, scaled->run_count - slot);
        const size_t row = state->rows[other];
        state->rows[other] = state->rows[slot];
        state->rows[slot] = row;
    }
    chain->perturbed_count = 0;
    if (!chain->is_initial_descent)
        perturb_design(chain);
    start_tabu_run(chain, choose_move_set(chain), 1,
                   chain->perturbed_count ? nullptr : chain->current.origin);
    chain->moves->work_spent -= state->work;
    if (state->singular && scaled->dimension >= MIN_REGULARIZED_SIZE) {
        state->is_regularized = true;
        exchange_recompute(state);
    }
}

static void decide_proposal(TabuChain *chain)
{
    Proposal *proposal = &chain->proposal;
    const bool first = !isfinite(chain->current.utility);
    const double change = first ? 0 : chain->run_best.utility - chain->current.utility;
    const bool worse = is_utility_greater(0, change);
    if (worse) /* cap the loss, so that a singular design cannot dominate the average */
        chain->typical_loss =
            chain->typical_loss > 0
                ? 0.9 * chain->typical_loss + 0.1 * fmin(-change, 5 * chain->typical_loss)
                : fmin(-change, 1);
    apply_metropolis_rule(proposal, chain->rng, worse || is_utility_greater(change, 0) ? change : 0,
                          TEMPERATURE_RATIO * chain->typical_loss);
    chain->proposals++;
    chain->accepted += proposal->accepted;
    if (proposal->accepted)
        candidate_copy(chain->shared->scaled, &chain->current, &chain->run_best);
}

/* True if one tabu run cannot try every move, because there are several move sets or more runs than
 * slots. */
static bool needs_multiple_runs(const TabuChain *chain)
{
    return chain->move_set_count > 1 || chain->state->slot_count < chain->shared->scaled->run_count;
}

static void finish_tabu_run(TabuChain *chain)
{
    if (chain->symmetric) {
        finish_symmetric_run(chain);
        return;
    }
    decide_proposal(chain);
    chain->moves->work_spent += chain->state->work;
    chain->moves = nullptr;
    const bool improved = is_utility_greater(chain->current.utility, chain->restart_best);
    chain->restart_best = fmax(chain->restart_best, chain->current.utility);
    chain->stall_count = improved ? 0 : chain->stall_count + 1;
    chain->is_initial_descent &=
        needs_multiple_runs(chain) && chain->stall_count < chain->move_set_count;
    if (chain->stall_count <
        (chain->current.source == FROM_SYMMETRY ? chain->move_set_count : RESTART_STALL_LIMIT))
        return;
    chain->hit_count += chain->current.source == FROM_RANDOM &&
                        !is_utility_greater(chain->best.utility, chain->restart_best);
    chain->current.origin = nullptr;
}

static void rebuild_move_tables(TabuChain *chain)
{
    const bool first = chain->moves_since_rebuild == SIZE_MAX;
    if (!first)
        exchange_recompute(chain->state);
    chain->moves->rebuild_tables(chain->moves, first);
    chain->moves_since_rebuild = 0;
}

static void remove_regularization(TabuChain *chain)
{
    chain->state->is_regularized = false;
    rebuild_move_tables(chain);
    record_design(chain, chain->moves->name);
}

/* True if the single-precision gain of `move` disagrees with the exact gain. */
static bool has_gain_drifted(const ExchangeState *state, const ExchangeMove *move)
{
    const double gain = state->update.gain;
    const double scale = (state->q ? state->trace : 1) / (double)state->scaled->run_count;
    return !(fabs(gain - move->gain) <= 1e-3 * (fabs(gain) + scale));
}

/* Returns the allowed moves without improvement: 0 during an initial descent that needs multiple
 * tabu runs. */
static size_t get_stall_limit(const TabuChain *chain)
{
    return chain->is_initial_descent && needs_multiple_runs(chain)
               ? 0
               : chain->moves->stall_moves_per_slot * chain->state->slot_count;
}

static void apply_move(TabuChain *chain, const ExchangeMove *move)
{
    ExchangeState *state = chain->state;
    exchange_commit_move(state, move);
    chain->moves->update_tables(chain->moves, move);
    chain->moves_since_rebuild++;
    chain->steps++;
    if (state->update.ratio > MAX_DETERMINANT_RATIO)
        rebuild_move_tables(chain);
    record_design(chain, chain->moves->name);
}

/* Applies the images of `move` under the symmetry. Returns false if an intermediate design is
 * singular. The tables score only the first move, as a proxy for the orbit. */
static bool apply_move_orbit(TabuChain *chain, ExchangeMove move)
{
    ExchangeState *state = chain->state;
    const DesignEntry first = {(uint8_t)move.slot, (uint8_t)move.factor, move.run[move.factor]};
    for (DesignEntry entry = symmetry_map_entry(chain->symmetry, first);
         !is_same_position(entry, first); entry = symmetry_map_entry(chain->symmetry, entry)) {
        move.slot = entry.run;
        move.factor = entry.factor;
        memcpy(move.run, exchange_get_run(state, entry.run), state->scaled->model->factor_count);
        move.run[entry.factor] = entry.level;
        exchange_prepare_move(state, &move);
        if (!(state->update.ratio > 1 / MAX_DETERMINANT_RATIO))
            return false;
        apply_move(chain, &move);
    }
    return true;
}

void tabu_chain_advance(TabuChain *chain)
{
    if (!chain->moves) {
        start_proposal(chain);
        return;
    }
    ExchangeState *state = chain->state;
    if (chain->moves_since_rebuild >= REBUILD_INTERVAL) {
        rebuild_move_tables(chain);
        return;
    }
    ExchangeMove move;
    chain->moves->aspiration_gain =
        chain->symmetric ? INFINITY
                         : exchange_utility_to_gain(state, chain->run_best.utility + 1e-4);
    const bool found = (state->is_regularized || chain->stalled_moves <= get_stall_limit(chain)) &&
                       chain->moves->find_best_move(chain->moves, &move);
    if (found) {
        chain->evaluations += chain->moves->count;
        exchange_prepare_move(state, &move);
    }
    if (state->is_regularized && !(found && state->update.ratio > RANK_GAIN_RATIO)) {
        remove_regularization(chain);
        return;
    }
    if (!found) {
        finish_tabu_run(chain);
        return;
    }
    if (chain->moves_since_rebuild && has_gain_drifted(state, &move)) {
        chain->moves_since_rebuild = REBUILD_INTERVAL;
        return;
    }
    const bool is_nonsingular = state->update.ratio > 1 / MAX_DETERMINANT_RATIO;
    if (is_nonsingular)
        apply_move(chain, &move);
    if (!is_nonsingular || (chain->symmetric && !apply_move_orbit(chain, move)))
        finish_tabu_run(chain);
}
