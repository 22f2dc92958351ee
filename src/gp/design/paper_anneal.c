/* The paper's simulated annealing: one chain, uniform proposals, and cooling after `stall_limit`
 * proposals without improvement. */
#include "gp/design/searches.h"

#include "base/random.h"

#include <math.h>

constexpr int CALIBRATION_MOVE_COUNT = 30;
constexpr int MAX_DRAWS = 200; /* attempts to draw a feasible move */
constexpr int PROPOSALS_PER_SLICE = 10;

/* of the initial temperature; terminates a search with no worsening moves */
constexpr double MIN_TEMPERATURE_RATIO = 1e-12;

typedef struct {
    GpSearch base;
    PaperOptions options;
    bool run_until_timeout, started, done;
    GpChainState state;
    double temperature, initial_temperature;
    size_t stall_count;
    bool *acceptances; /* ring buffer: outcomes of the latest worsening moves */
    size_t worse_count, accepted_count;
} PaperSearch;

static bool draw_move(PaperSearch *paper, GpMove *move)
{
    GpChainState *state = &paper->state;
    const GpProblem *problem = state->problem;
    /* Single-subject moves cannot cross a time at capacity or change a group's size or arm. */
    const bool coupled =
        problem->rules->capacity != SIZE_MAX || problem->is_grouped || problem->is_allocation_free;
    for (size_t draw = 0; draw < MAX_DRAWS; draw++) {
        const size_t group_index = random_draw_index(state->rng, state->batch.count);
        if (coupled && !random_draw_index(state->rng, 4)
                ? gp_move_draw_joint(state, group_index, move)
            : paper->options.neighbourhood == NEIGHBOUR_SCHEDULE
                ? gp_move_draw_schedule(state, group_index, move)
                : gp_move_draw_visit(state, group_index, move))
            return true;
    }
    return false;
}

/* Restarts with T0 = -e / log(start_acceptance), where e is the mean loss of sampled worsening
 * moves. */
static void start_annealing(PaperSearch *paper)
{
    GpChainState *state = &paper->state;
    gp_chain_restart(state);
    gp_chain_update_incumbent(state);
    const double gain = state->gain;
    double total_loss = 0, worse_count = 0, mean_change = 0;
    GpMove move;
    for (size_t i = 0; i < CALIBRATION_MOVE_COUNT && draw_move(paper, &move); i++) {
        gp_chain_apply_move(state, &move);
        total_loss += fmax(gain - state->gain, 0);
        worse_count += state->gain < gain;
        mean_change += fabs(gain - state->gain) / CALIBRATION_MOVE_COUNT;
        gp_chain_undo_move(state, &move, gain);
    }
    paper->temperature = paper->initial_temperature =
        -(worse_count > 0 ? total_loss / worse_count : mean_change) /
        log(paper->options.start_acceptance);
    paper->stall_count = paper->worse_count = paper->accepted_count = 0;
    paper->started = true;
}

static double get_acceptance_rate(const PaperSearch *paper)
{
    return (double)paper->accepted_count /
           fmin((double)paper->worse_count, paper->options.stop_window);
}

static void record_worsening_move(PaperSearch *paper, bool accepted)
{
    const size_t window = (size_t)paper->options.stop_window;
    bool *slot = &paper->acceptances[paper->worse_count % window];
    paper->accepted_count -= paper->worse_count++ >= window && *slot;
    paper->accepted_count += *slot = accepted;
    paper->done =
        paper->worse_count >= window && get_acceptance_rate(paper) < paper->options.stop_acceptance;
}

static bool run_anneal_step(PaperSearch *paper, Proposal *proposal, bool describe)
{
    GpChainState *state = &paper->state;
    if (!paper->started || (paper->done && paper->run_until_timeout)) {
        start_annealing(paper);
        paper->done = false;
    }
    GpMove move;
    paper->done = paper->done || !draw_move(paper, &move);
    if (paper->done)
        return false;
    if (describe)
        gp_move_describe(state, &move, proposal);
    const double previous_gain = state->gain;
    gp_chain_apply_move(state, &move);
    const double change = fabs(state->gain - previous_gain) <= get_gain_tolerance(previous_gain)
                              ? 0
                              : state->gain - previous_gain;
    if (!apply_metropolis_rule(proposal, state->rng, change, paper->temperature))
        gp_chain_undo_move(state, &move, previous_gain);
    if (change < 0)
        record_worsening_move(paper, proposal->accepted);
    paper->stall_count = gp_chain_update_incumbent(state) ? 0 : paper->stall_count + 1;
    proposal->ends_temperature = (double)paper->stall_count >= paper->options.stall_limit;
    if (proposal->ends_temperature) {
        paper->temperature *= paper->options.cooling;
        paper->stall_count = 0;
        paper->done = paper->done ||
                      !(paper->temperature > MIN_TEMPERATURE_RATIO * paper->initial_temperature);
    }
    return true;
}

static void advance_chain(Search *search, size_t chain)
{
    (void)chain;
    Proposal proposal;
    for (size_t i = 0; i < PROPOSALS_PER_SLICE; i++)
        run_anneal_step((PaperSearch *)search, &proposal, false);
}

static bool finish_round(Search *search, SearchStatus *status)
{
    PaperSearch *paper = (PaperSearch *)search;
    const PaperOptions *options = &paper->options;
    gp_search_merge_incumbent(&paper->base, &paper->state.best);
    gp_search_update_status(&paper->base, paper->state.gain, status);
    status->phase = "annealing";
    status->temperature = paper->temperature;
    status->acceptance = get_acceptance_rate(paper);
    /* Progress heuristic: assume the acceptance rate falls to stop_acceptance halfway through the
     * search. */
    const double midpoint_ratio = log(options->start_acceptance) / log(options->stop_acceptance);
    const double log_cooling = log(paper->temperature / paper->initial_temperature);
    status->fraction = fmin(log_cooling / fmin(2 * log(midpoint_ratio), -1), 0.99);
    return !paper->done || paper->run_until_timeout;
}

static bool propose_move(Search *search, Proposal *proposal, SearchStatus *status)
{
    const bool proposed = run_anneal_step((PaperSearch *)search, proposal, true);
    finish_round(search, status);
    return proposed;
}

GpSearch *paper_search_new(Pool *pool, const GpProblem *problem, const PaperOptions *options,
                           GpEffort effort)
{
    static const SearchMethod method = {advance_chain, finish_round, propose_move};
    PaperSearch *paper = NEW(pool, PaperSearch, 1);
    paper->base = gp_search_init(pool, problem, &method, 1);
    paper->options = *options;
    paper->run_until_timeout = effort.timeout_seconds > 0;
    paper->state =
        gp_chain_new(pool, problem, random_new_stream(pool, effort.seed, effort.stage, 0));
    paper->acceptances = NEW(pool, bool, (size_t)options->stop_window);
    return &paper->base;
}
