/* The default search: simulated annealing from random batches, then local refinement.
 *
 * A proposal scores every grid point for one visit and samples one by Boltzmann weight, which keeps
 * the acceptance rate high. Swaps between groups reach states that single-visit moves cannot. */
#include "gp/design/local_search.h"
#include "gp/design/searches.h"

#include "base/random.h"

#include <math.h>

constexpr int MAX_CHAINS = 8;
constexpr int GREEDY_CHAIN_INDEX = 1; /* chain 0 is the displayed chain */
constexpr int PLANNED_ROUNDS = 120;
constexpr int SWEEPS_PER_CYCLE = 30; /* temperature steps per cooling cycle */
constexpr int PLANNED_CYCLES = 2;
constexpr int MAX_REFINE_SWEEPS = 12;
/* up to this many groups, the incumbent is updated after every group */
constexpr int MAX_EAGER_COPY_GROUPS = 64;
/* up to this many groups, refinement tries a subject in every arm, not in a random one */
constexpr int MAX_EXHAUSTIVE_ARM_GROUPS = 16;

/* Work limits, in estimated single-core nanoseconds. */
constexpr double MIN_WORK_NS = 3e7;
constexpr double MAX_WORK_NS = 8e8;
constexpr double MAX_TRIAL_WORK_NS =
    2e8; /* with arms, where batches are large and many are near the optimum */
constexpr double MAX_SLICE_NS = 4e6;

/* Temperatures, relative to the mean loss from moving a visit to a random grid point. */
constexpr double MAX_TEMPERATURE = 0.3;
constexpr double MIN_TEMPERATURE = 0.001;

typedef enum {
    PHASE_START,
    PHASE_GREEDY, /* greedy ascent, to have a good incumbent before annealing */
    PHASE_ANNEAL,
    PHASE_REFINE,
    PHASE_DONE,
} AnnealPhase;

typedef struct {
    GpLocalSearch local_search;
    AnnealPhase phase;
    bool is_initialized;
    size_t cycle, sweep, group_index, step;
    bool improved;            /* during the current sweep */
    double best_refined_gain; /* highest gain at the end of a refinement */
    double temperature_scale, temperature;
    double proposed, accepted; /* exponentially decayed counts */
    double slice_end;
    double *cumulative_weights;
} AnnealChain;

typedef struct {
    GpSearch base;
    AnnealChain *chains[MAX_CHAINS];
    bool run_until_timeout;
    bool skip_annealing; /* the work budget covers only the greedy phase and one refinement */
    size_t cycle_count, sweep_count, max_refine_sweeps;
    size_t scan_count, swap_count; /* proposals per group and sweep */
    double chain_work, exact_work;
} AnnealSearch;

static void set_temperature(const AnnealSearch *anneal, AnnealChain *chain)
{
    /* A short cycle cannot recover from a high start temperature, so scale it down. */
    const double start_temperature =
        MAX_TEMPERATURE * fmin((double)anneal->sweep_count / SWEEPS_PER_CYCLE, 1);
    const double progress = ((double)chain->sweep + 0.5) / (double)anneal->sweep_count;
    chain->temperature = chain->temperature_scale * start_temperature *
                         pow(MIN_TEMPERATURE / start_temperature, progress);
}

static void enter_phase(const AnnealSearch *anneal, AnnealChain *chain, AnnealPhase phase)
{
    chain->phase = phase;
    chain->sweep = chain->group_index = chain->step = 0;
    chain->improved = false;
    set_temperature(anneal, chain);
}

static double estimate_temperature_scale(AnnealChain *chain)
{
    GpLocalSearch *local_search = &chain->local_search;
    size_t group_index = 0;
    while (!local_search->state.batch.groups[group_index].size)
        group_index++;
    const ScheduleGroup *group = local_search_select_group(local_search, group_index);
    double scale = 0;
    for (size_t visit = 0; visit < group->visit_count; visit++) {
        const double *gains = local_search_scan_visit(local_search, visit);
        double max_gain = gains[group->grid_indices[visit]], sum = max_gain, count = 1;
        for (size_t t = 0; t < local_search->objective->point_count; t++)
            if (local_search->allowed[t]) {
                max_gain = fmax(max_gain, gains[t]);
                sum += gains[t];
                count++;
            }
        scale += (max_gain - sum / count) / (double)group->visit_count;
    }
    local_search_release_group(local_search);
    const double per_visit =
        local_search->state.gain / (double)batch_count_visits(local_search->state.batch);
    return scale > 1e-6 * per_visit ? scale : 0.05 * per_visit;
}

static void start_cycle(const AnnealSearch *anneal, AnnealChain *chain)
{
    GpLocalSearch *local_search = &chain->local_search;
    gp_chain_restart(&local_search->state);
    local_search->work += (double)local_search->state.batch.count * local_search->costs.update_ns;
    gp_chain_update_incumbent(&local_search->state);
    chain->temperature_scale = estimate_temperature_scale(chain);
    const bool is_displayed = chain == anneal->chains[0] && anneal->sweep_count > 4;
    enter_phase(anneal, chain, chain->cycle || is_displayed ? PHASE_ANNEAL : PHASE_GREEDY);
}

/* Samples an allowed grid index by Boltzmann weight of `gains`; SIZE_MAX if none is allowed. */
static size_t sample_grid_point(AnnealChain *chain, const double *gains)
{
    const bool *allowed = chain->local_search.allowed;
    const size_t points = chain->local_search.objective->point_count;
    double max_gain = -INFINITY, total = 0;
    for (size_t t = 0; t < points; t++)
        max_gain = allowed[t] && gains[t] > max_gain ? gains[t] : max_gain;
    const double min_gain = max_gain - 8 * chain->temperature;
    for (size_t t = 0; t < points; t++) {
        if (allowed[t] && gains[t] >= min_gain)
            total += exp((gains[t] - max_gain) / chain->temperature);
        chain->cumulative_weights[t] = total;
    }
    const double draw = total * gsl_rng_uniform(chain->local_search.state.rng);
    for (size_t t = 0; t < points; t++)
        if (chain->cumulative_weights[t] > draw)
            return t;
    return SIZE_MAX;
}

static bool propose_visit(AnnealChain *chain, Proposal *proposal, bool describe)
{
    GpChainState *state = &chain->local_search.state;
    ScheduleGroup *group = &state->batch.groups[chain->group_index];
    const size_t visit = chain->step % group->visit_count;
    const double *gains = local_search_scan_visit(&chain->local_search, visit);
    const size_t point = sample_grid_point(chain, gains);
    if (point == SIZE_MAX)
        return false;
    if (describe) {
        GpMove move = {.count = 1, .group_indices = {chain->group_index}, .groups = {*group}};
        group_move_visit(move.groups, visit, point);
        gp_move_describe(state, &move, proposal);
    }
    if (apply_metropolis_rule(proposal, state->rng,
                              gains[point] - gains[group->grid_indices[visit]],
                              chain->temperature)) {
        state->gain += proposal->utility_change;
        group_move_visit(group, visit, point);
    }
    return true;
}

/* Draws a two-group move or, under constraints that can block single-visit moves, sometimes a new
 * schedule. */
static bool draw_compound_move(GpChainState *state, size_t group_index, GpMove *move)
{
    const bool is_constrained = has_constraints(&state->problem->rules->constraints);
    if (state->problem->row_length > 1 && random_draw_index(state->rng, 2))
        return gp_move_draw_visit(state, group_index, move); /* rows have no scans */
    for (size_t draw = 0; draw < 4; draw++)
        if (is_constrained && !random_draw_index(state->rng, 4)
                ? gp_move_draw_schedule(state, group_index, move)
                : gp_move_draw_joint(state, group_index, move))
            return true;
    return false;
}

/* Advances chain->group_index. Returns true at the end of a sweep. */
static bool advance_group(AnnealChain *chain)
{
    GpChainState *state = &chain->local_search.state;
    chain->step = 0;
    chain->group_index = (chain->group_index + 1) % state->batch.count;
    if (!chain->group_index || state->batch.count <= MAX_EAGER_COPY_GROUPS)
        gp_chain_update_incumbent(state);
    chain->sweep += !chain->group_index;
    return !chain->group_index;
}

/* Runs one annealing step. Returns false if no move could be proposed. */
static bool run_anneal_step(const AnnealSearch *anneal, AnnealChain *chain, Proposal *proposal,
                            bool describe)
{
    GpLocalSearch *local_search = &chain->local_search;
    bool proposed;
    GpMove move;
    if (chain->step < anneal->scan_count) {
        if (!chain->step)
            local_search_select_group(local_search, chain->group_index);
        proposed = propose_visit(chain, proposal, describe);
        if (chain->step + 1 == anneal->scan_count)
            local_search_release_group(local_search);
    } else if ((proposed = draw_compound_move(&local_search->state, chain->group_index, &move))) {
        if (describe)
            gp_move_describe(&local_search->state, &move, proposal);
        local_search_try_move(local_search, &move, chain->temperature, proposal);
    }
    if (proposed) {
        chain->proposed = 0.99 * chain->proposed + 1;
        chain->accepted = 0.99 * chain->accepted + proposal->accepted;
    }
    if (++chain->step == anneal->scan_count + anneal->swap_count && advance_group(chain)) {
        proposal->ends_temperature = true;
        set_temperature(anneal, chain);
        if (chain->sweep == anneal->sweep_count)
            enter_phase(anneal, chain, PHASE_REFINE);
    }
    return proposed;
}

static void finish_refinement(const AnnealSearch *anneal, AnnealChain *chain)
{
    GpChainState *state = &chain->local_search.state;
    chain->best_refined_gain = fmax(chain->best_refined_gain, state->gain);
    if (state->best.gain > chain->best_refined_gain + 2 * get_gain_tolerance(state->best.gain)) {
        /* the incumbent predates this refinement: refine it too */
        chain->best_refined_gain = state->best.gain;
        gp_chain_set_batch(state, state->best.batch);
        enter_phase(anneal, chain, PHASE_REFINE);
    } else {
        enter_phase(anneal, chain,
                    ++chain->cycle < anneal->cycle_count || anneal->run_until_timeout ? PHASE_START
                                                                                      : PHASE_DONE);
    }
}

/* Tries the current subject in other arms. Returns true if the gain increased. */
static bool refine_allocation(const AnnealSearch *anneal, AnnealChain *chain)
{
    GpChainState *state = &chain->local_search.state;
    const GpProblem *problem = state->problem;
    if (!problem->is_allocation_free || problem->is_grouped ||
        chain->group_index >= problem->new_group_count)
        return false;
    const size_t arms = problem->scorer->posterior->arm_count,
                 arm = state->batch.groups[chain->group_index].class_index;
    if (state->arm_sizes[arm] <= problem->scorer->allocation.min_size)
        return false;
    const bool tries_all = state->batch.count <= MAX_EXHAUSTIVE_ARM_GROUPS;
    const size_t first = tries_all ? 1 : 1 + random_draw_index(state->rng, arms - 1);
    bool improved = false;
    for (size_t shift = first; shift < (tries_all ? arms : first + 1); shift++)
        improved |= local_search_reassign_group(&chain->local_search, chain->group_index,
                                                (arm + shift) % arms, anneal->exact_work);
    return improved;
}

static void run_refine_step(const AnnealSearch *anneal, AnnealChain *chain)
{
    GpLocalSearch *local_search = &chain->local_search;
    const bool is_refining = chain->phase == PHASE_REFINE;
    if (local_search_optimize_group(local_search, chain->group_index,
                                    is_refining ? anneal->exact_work : 0))
        chain->improved = true;
    if (is_refining && refine_allocation(anneal, chain))
        chain->improved = true;
    GpMove move;
    for (size_t i = 0; is_refining && i < 4 * anneal->swap_count; i++)
        if (gp_move_draw_joint(&local_search->state, chain->group_index, &move) &&
            local_search_try_move(local_search, &move, 0, nullptr))
            chain->improved = true;
    if (!advance_group(chain))
        return;
    if (!is_refining)
        enter_phase(anneal, chain, anneal->skip_annealing ? PHASE_REFINE : PHASE_ANNEAL);
    else if (!chain->improved || chain->sweep == anneal->max_refine_sweeps)
        finish_refinement(anneal, chain);
    chain->improved = false;
}

/* Round one runs only greedy ascent, in one chain, so that even the shortest search returns a good
 * design. */
static void run_initial_round(const AnnealSearch *anneal, AnnealChain *chain, size_t index)
{
    if (index <= GREEDY_CHAIN_INDEX && chain->phase == PHASE_START)
        start_cycle(anneal, chain);
    while (index == GREEDY_CHAIN_INDEX && chain->phase == PHASE_GREEDY &&
           chain->local_search.work < MAX_SLICE_NS)
        run_refine_step(anneal, chain);
}

static void advance_chain(Search *search, size_t index)
{
    const AnnealSearch *anneal = (const AnnealSearch *)search;
    AnnealChain *chain = anneal->chains[index];
    Proposal proposal;
    if (!chain->is_initialized) {
        chain->is_initialized = true;
        run_initial_round(anneal, chain, index);
        return;
    }
    chain->slice_end += fmin(anneal->chain_work / PLANNED_ROUNDS, MAX_SLICE_NS);
    while (chain->phase != PHASE_DONE && chain->local_search.work < chain->slice_end)
        if (chain->phase == PHASE_START)
            start_cycle(anneal, chain);
        else if (chain->phase == PHASE_ANNEAL)
            run_anneal_step(anneal, chain, &proposal, false);
        else
            run_refine_step(anneal, chain);
    chain->slice_end = fmax(chain->slice_end, chain->local_search.work);
}

static bool finish_round(Search *search, SearchStatus *status)
{
    AnnealSearch *anneal = (AnnealSearch *)search;
    const AnnealChain *displayed = anneal->chains[0];
    bool has_work = false;
    for (size_t i = 0; i < search->chain_count; i++) {
        gp_search_merge_incumbent(&anneal->base, &anneal->chains[i]->local_search.state.best);
        has_work = has_work || anneal->chains[i]->phase != PHASE_DONE;
    }
    gp_search_update_status(&anneal->base, displayed->local_search.state.gain, status);
    const bool is_annealing = displayed->phase == PHASE_ANNEAL || displayed->phase == PHASE_START;
    status->phase = is_annealing ? "annealing" : "polishing";
    status->temperature = is_annealing ? displayed->temperature : 0;
    status->acceptance = displayed->accepted / displayed->proposed;
    status->fraction = fmin(displayed->slice_end / anneal->chain_work, 0.99);
    return has_work;
}

static bool propose_move(Search *search, Proposal *proposal, SearchStatus *status)
{
    const AnnealSearch *anneal = (const AnnealSearch *)search;
    AnnealChain *chain = anneal->chains[0];
    bool proposed = false;
    proposal->ends_temperature = false;
    while (!proposed && chain->phase != PHASE_DONE && chain->cycle <= anneal->cycle_count)
        if (chain->phase == PHASE_START)
            start_cycle(anneal, chain);
        else if (chain->phase == PHASE_ANNEAL)
            proposed = run_anneal_step(anneal, chain, proposal, true);
        else
            run_refine_step(anneal, chain);
    finish_round(search, status);
    return proposed;
}

static double clamp_value(double value, double lower, double upper)
{
    return fmax(lower, fmin(value, upper));
}

/* Sets the work budget of `anneal` from `problem` and `effort` only. Returns the chain count. */
static size_t plan_work(AnnealSearch *anneal, const GpProblem *problem, double effort)
{
    const CostModel costs = gp_problem_estimate_costs(problem);
    const double visits = (double)problem->visit_count, groups = (double)problem->start.count;
    const bool is_constrained = has_constraints(&problem->rules->constraints);
    anneal->scan_count =
        problem->visit_count *
        (size_t)clamp_value(costs.select_group_ns / (visits * costs.scan_ns), 1, 4);
    anneal->swap_count = problem->rules->capacity != SIZE_MAX ? 4
                         : groups > 1 || is_constrained       ? 1
                                                              : 0;
    if (problem->row_length > 1) {
        anneal->scan_count = 0;
        anneal->swap_count = 2 + problem->visit_count;
    }
    const double sweep =
        groups * (costs.select_group_ns + (double)anneal->scan_count * costs.scan_ns +
                  (double)anneal->swap_count * costs.joint_move_ns);
    const double per_cycle = 8; /* initialisation and refinement cost, in sweeps */
    const double work =
        effort *
        clamp_value(PLANNED_CYCLES * (SWEEPS_PER_CYCLE + per_cycle) * sweep, MIN_WORK_NS,
                    problem->scorer->posterior->arm_count > 1 ? MAX_TRIAL_WORK_NS : MAX_WORK_NS);
    const double cycles = work / ((SWEEPS_PER_CYCLE + per_cycle) * sweep);
    const size_t chains = cycles >= MAX_CHAINS ? MAX_CHAINS : cycles >= 3.5 ? 4 : 2;
    const double sweeps = work / (double)chains / sweep;
    anneal->cycle_count = (size_t)clamp_value(cycles / (double)chains, 1, 16);
    anneal->sweep_count = (size_t)clamp_value(sweeps / (double)anneal->cycle_count - per_cycle, 1,
                                              4 * SWEEPS_PER_CYCLE);
    anneal->skip_annealing = sweeps < 2 && !anneal->run_until_timeout;
    anneal->max_refine_sweeps =
        anneal->skip_annealing ? 1 : (size_t)clamp_value(sweeps / 2, 2, MAX_REFINE_SWEEPS);
    if (anneal->skip_annealing && !is_constrained)
        anneal->swap_count = 0;
    anneal->chain_work =
        sweep * (anneal->skip_annealing
                     ? 3
                     : (double)anneal->cycle_count * ((double)anneal->sweep_count + per_cycle));
    anneal->exact_work = (double)anneal->sweep_count * sweep / groups / 8;
    return chains;
}

GpSearch *anneal_search_new(Pool *pool, const GpProblem *problem, GpEffort effort)
{
    static const SearchMethod method = {advance_chain, finish_round, propose_move};
    AnnealSearch *anneal = NEW(pool, AnnealSearch, 1);
    anneal->run_until_timeout = effort.timeout_seconds > 0;
    const size_t chains =
        plan_work(anneal, problem, effort.effort * clamp_value(effort.timeout_seconds, 1, 30));
    anneal->base = gp_search_init(pool, problem, &method, chains);
    for (size_t i = 0; i < chains; i++) {
        Pool *chain_pool = pool_new_child(pool);
        AnnealChain *chain = anneal->chains[i] = NEW(chain_pool, AnnealChain, 1);
        chain->local_search = local_search_new(
            chain_pool, problem, random_new_stream(chain_pool, effort.seed, effort.stage, i));
        chain->cumulative_weights = NEW(chain_pool, double, problem->rules->grid.count);
        chain->best_refined_gain = -INFINITY;
    }
    return &anneal->base;
}
