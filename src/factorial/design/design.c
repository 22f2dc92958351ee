#include "factorial/design/design.h"

#include "base/parallel.h"
#include "base/random.h"
#include "base/text.h"
#include "factorial/design/aliasing.h"
#include "factorial/design/bound.h"
#include "factorial/design/chain.h"
#include "factorial/design/point_search.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Work is measured in estimated single-core nanoseconds. */
constexpr double DEFAULT_WORK = 4e8;
constexpr double INITIAL_SLICE_WORK = 2e4;
constexpr double MAX_SLICE_WORK = 1.2e6;

/* Per factor and run, before convergence: early restarts may all reach the same local optimum. */
constexpr double MIN_WORK_PER_ENTRY = 4e5;

/* Beyond DEFAULT_WORK, the budget doubles while each doubling gains this much efficiency. */
constexpr double MIN_EFFICIENCY_GAIN = 0.01;

constexpr size_t CONVERGENCE_HIT_COUNT = 6;
constexpr size_t MAX_RESTARTS = 200;
constexpr int MAX_WORK_FACTOR = 3; /* multiple of DEFAULT_WORK */
constexpr int MAX_HUGE_WORK_FACTOR = 8;
constexpr int MAX_SETUP_WORK_FACTOR = 64;
constexpr size_t START_DESIGNS_ROUND = 8; /* late enough not to delay a search that ends quickly */

typedef struct {
    Search search;
    FactorialEffort effort;
    TabuSharedState shared;
    Pool *pools[MAX_TABU_CHAINS];
    TabuChain *chains[MAX_TABU_CHAINS]; /* created lazily */
    bool is_pruned[MAX_TABU_CHAINS], has_pruned;
    Construction start_designs[START_KIND_COUNT];
    bool first_is_random; /* chain 0 was created before any start design existed */
    size_t round;
    double slice_work, work, work_at_best;
    /* utility_halfway is NaN until half of planned_work is done */
    double planned_work, utility_halfway;

    CandidateDesign best;
    double criterion; /* of `best`; valid if `scored` */
    bool scored;
    CriterionBound bound;
    bool refined; /* `bound` has been tightened at `best` */
    bool converged, finished;
    bool is_improving; /* utility was still rising when planned_work last ran out */
    uint16_t *cells;
} FactorialSearch;

static Runs get_best_runs(const FactorialSearch *design)
{
    return (Runs){design->shared.scaled->run_count, design->best.runs};
}

static void add_start(TabuSharedState *shared, Construction start)
{
    if (start.origin)
        shared->starts[shared->start_count++] = start;
}

static void add_orthogonal_start(FactorialSearch *design)
{
    const ScaledProblem *scaled = design->shared.scaled;
    Pool *pool = design->pools[0];
    add_start(&design->shared, construct_orthogonal_design(pool, scaled->model, scaled->run_count,
                                                           scaled->block_count));
    if (!design->shared.start_count && scaled->block_count > 1)
        add_start(&design->shared,
                  construct_orthogonal_design(pool, scaled->model, scaled->run_count, 1));
}

static void run_start_task(void *context, size_t kind)
{
    FactorialSearch *design = context;
    const ScaledProblem *scaled = design->shared.scaled;
    design->start_designs[kind] = construct_start_design(design->pools[kind], scaled->model,
                                                         scaled->run_count, (StartKind)kind);
}

static void add_related_starts(FactorialSearch *design)
{
    parallel_for(START_KIND_COUNT, run_start_task, design);
    for (size_t kind = 0; kind < START_KIND_COUNT; kind++)
        add_start(&design->shared, design->start_designs[kind]);
}

/* True if the budget allows few restarts; the worst chains are then pruned. */
static bool is_large(const ScaledProblem *scaled)
{
    return scaled->dimension > 100 || scaled->run_count > 400;
}

/* True if time and memory allow only two chains, which need their start designs immediately. */
static bool is_huge(const ScaledProblem *scaled)
{
    return scaled->dimension > 400;
}

static TabuChain *get_or_create_chain(FactorialSearch *design, size_t index)
{
    if (design->chains[index])
        return design->chains[index];
    TabuSharedState *shared = &design->shared;
    if (index == 0) {
        add_orthogonal_start(design);
        if (is_huge(shared->scaled) && !shared->start_count)
            add_related_starts(design);
        design->first_is_random = !shared->start_count;
    }
    const size_t start_index = index - design->first_is_random;
    Pool *pool = design->pools[index];
    gsl_rng *rng = random_new_stream(pool, design->effort.seed, design->effort.stage, index);
    design->chains[index] = tabu_chain_new(
        pool, shared, index, start_index < shared->start_count ? start_index : FROM_RANDOM, rng);
    return design->chains[index];
}

/* Chains are activated as the rounds advance, so that an easy problem runs only one. */
static size_t count_active_chains(const FactorialSearch *design)
{
    const size_t count = design->round < START_DESIGNS_ROUND       ? 1
                         : design->round < 2 * START_DESIGNS_ROUND ? 2
                                                                   : MAX_TABU_CHAINS;
    return MIN(count, design->search.chain_count);
}

static void advance_chain(Search *search, size_t index)
{
    FactorialSearch *design = (FactorialSearch *)search;
    if (index >= count_active_chains(design) || design->is_pruned[index] || design->finished)
        return;
    TabuChain *chain = get_or_create_chain(design, index);
    const double deadline = chain->state->work + design->slice_work;
    chain->reached_target = false;
    do
        tabu_chain_advance(chain);
    while (chain->state->work < deadline && !chain->reached_target);
}

static double get_exact_criterion(FactorialSearch *design)
{
    const FactorialProblem *problem = design->shared.scaled->problem;
    if (!design->scored)
        design->criterion = factorial_select_score(
            factorial_compute_scores(problem, get_best_runs(design)), problem->criterion);
    design->scored = true;
    return design->criterion;
}

static void set_incumbent(FactorialSearch *design, const CandidateDesign *candidate)
{
    const ScaledProblem *scaled = design->shared.scaled;
    candidate_copy(scaled, &design->best, candidate);
    design->scored = design->refined = false;
    design->work_at_best = design->work;
    for (size_t i = 0; i < scaled->run_count * scaled->model->factor_count; i++)
        design->cells[i] = candidate->runs[i];
}

/* Sets the utility that triggers an exact check: slightly below the bound or goal, to allow for
 * rounding error. */
static void set_target_utility(FactorialSearch *design)
{
    const ScaledProblem *scaled = design->shared.scaled;
    design->shared.target_utility = scaled_criterion_to_utility(scaled, design->bound.value) - 1e-7;
    if (design->effort.has_goal)
        design->shared.target_utility =
            fmin(design->shared.target_utility,
                 scaled_criterion_to_utility(scaled, design->effort.goal) - 1e-7);
}

static void refine_bound(FactorialSearch *design)
{
    const ScaledProblem *scaled = design->shared.scaled;
    if (design->refined ||
        bound_compute_efficiency(scaled, design->bound, get_exact_criterion(design)).proved)
        return;
    SCOPED_POOL(pool);
    CandidateDesign optimum = candidate_new(pool, scaled);
    if (bound_refine(scaled, get_best_runs(design), &design->bound, optimum.runs) &&
        !bound_compute_efficiency(scaled, design->bound, get_exact_criterion(design)).proved) {
        optimum.utility = scaled_criterion_to_utility(scaled, design->bound.value);
        optimum.source = FROM_RANDOM;
        optimum.origin = "trying every design";
        set_incumbent(design, &optimum);
    }
    design->refined = true;
    set_target_utility(design);
}

static void merge_chain_results(FactorialSearch *design, SearchStatus *status)
{
    size_t proposals = 0, accepted = 0;
    design->work = 0;
    status->evaluations = 0;
    for (size_t c = 0; c < MAX_TABU_CHAINS && design->chains[c]; c++) {
        design->work += design->chains[c]->state->work;
        status->evaluations += design->chains[c]->evaluations + design->chains[c]->restart_count;
        proposals += design->chains[c]->proposals;
        accepted += design->chains[c]->accepted;
    }
    status->acceptance = proposals ? (double)accepted / (double)proposals : NAN;
    for (size_t c = 0; c < MAX_TABU_CHAINS && design->chains[c]; c++)
        if (!design->best.origin ||
            is_utility_greater(design->chains[c]->best.utility, design->best.utility))
            set_incumbent(design, &design->chains[c]->best);
}

/* True once CONVERGENCE_HIT_COUNT random restarts have reached the best design, or after
 * MAX_RESTARTS, given the minimum work. */
static bool has_converged(const FactorialSearch *design)
{
    const ScaledProblem *scaled = design->shared.scaled;
    const double entries = (double)(scaled->run_count * scaled->model->factor_count);
    size_t hits = 0, restarts = 0;
    for (size_t c = 0; c < MAX_TABU_CHAINS && design->chains[c]; c++) {
        const TabuChain *chain = design->chains[c];
        hits +=
            is_utility_greater(design->best.utility, chain->best.utility) ? 0 : chain->hit_count;
        restarts += chain->restart_count;
    }
    return (hits >= CONVERGENCE_HIT_COUNT || restarts >= MAX_RESTARTS) &&
           design->work >= fmax(3 * design->work_at_best, MIN_WORK_PER_ENTRY * entries);
}

static const TabuChain *get_first_active_chain(const FactorialSearch *design)
{
    size_t index = 0;
    while (design->is_pruned[index])
        index++;
    return design->chains[index];
}

/* Prunes all but the two best chains, which receive the remaining budget. */
static void prune_chains(FactorialSearch *design)
{
    for (size_t c = 0; c < MAX_TABU_CHAINS; c++) {
        size_t better_count = 0;
        for (size_t other = 0; other < MAX_TABU_CHAINS; other++)
            better_count += design->chains[other]->best.utility > design->chains[c]->best.utility;
        design->is_pruned[c] = better_count >= 2;
    }
    design->has_pruned = true;
    design->planned_work += DEFAULT_WORK / 2;
    design->utility_halfway = NAN;
}

/* True once planned_work is spent. Doubles planned_work instead if the utility is still rising
 * fast, or if setup left no time to move each run. */
static bool is_budget_exhausted(FactorialSearch *design)
{
    const ScaledProblem *scaled = design->shared.scaled;
    if (isnan(design->utility_halfway) && 2 * design->work >= design->planned_work)
        design->utility_halfway = design->best.utility;
    if (design->work < design->planned_work)
        return false;
    const double p = (double)scaled->model->parameter_count;
    const double gain = (design->best.utility - design->utility_halfway) / p;
    const double gap = (design->shared.target_utility - design->best.utility) / p;
    const TabuChain *first = get_first_active_chain(design);
    const bool has_swept = first->evaluations >= scaled->run_count * first->move_sets[0]->count;
    design->is_improving =
        gap >= MIN_EFFICIENCY_GAIN && (!has_swept || gain >= MIN_EFFICIENCY_GAIN);
    const double max_work_factor = !has_swept        ? MAX_SETUP_WORK_FACTOR
                                   : is_huge(scaled) ? MAX_HUGE_WORK_FACTOR
                                                     : MAX_WORK_FACTOR;
    if (!design->is_improving || design->planned_work >= max_work_factor * DEFAULT_WORK)
        return true;
    design->planned_work *= 2;
    design->utility_halfway = design->best.utility;
    return false;
}

static void fill_status(FactorialSearch *design, SearchStatus *status)
{
    const ScaledProblem *scaled = design->shared.scaled;
    const TabuChain *first = get_first_active_chain(design);
    const double current =
        isfinite(first->current.utility) ? first->current.utility : first->run_best.utility;
    status->phase = "tabu search";
    status->fraction = design->work / design->planned_work;
    status->temperature = first->proposal.temperature > 0 ? first->proposal.temperature : NAN;
    status->best = design->scored ? design->criterion
                                  : scaled_utility_to_criterion(scaled, design->best.utility);
    status->current = scaled_utility_to_criterion(scaled, current);
    status->design = (DesignCells){scaled->run_count, scaled->model->factor_count, design->cells};
}

static bool is_goal_met(FactorialSearch *design)
{
    const double excess = get_exact_criterion(design) - design->effort.goal;
    return design->effort.has_goal && (design->shared.scaled->weights ? excess <= 0 : excess >= 0);
}

static void update_search_status(FactorialSearch *design, SearchStatus *status)
{
    merge_chain_results(design, status);
    if (!design->converged && (has_converged(design) || is_budget_exhausted(design))) {
        design->converged = true;
        design->finished = !design->effort.run_until_timeout;
        memset(design->is_pruned, 0, sizeof design->is_pruned);
        refine_bound(design);
    }
    if (design->best.utility >= design->shared.target_utility || design->scored) {
        status->is_proved_optimal = bound_compute_efficiency(design->shared.scaled, design->bound,
                                                             get_exact_criterion(design))
                                        .proved;
        design->finished |= status->is_proved_optimal || is_goal_met(design);
    }
    fill_status(design, status);
}

/* Symmetric search gets more chains for main-effects models, and most while it holds the best
 * design. */
static size_t count_symmetric_chains(const FactorialSearch *design)
{
    const LinearModel *model = design->shared.scaled->model;
    if (design->best.source == FROM_SYMMETRY)
        return MAX_TABU_CHAINS - 2;
    return model->terms[model->term_count - 1].order == 1 ? MAX_TABU_CHAINS / 2 : 1;
}

static bool finish_round(Search *search, SearchStatus *status)
{
    FactorialSearch *design = (FactorialSearch *)search;
    update_search_status(design, status);
    if (!design->has_pruned && !design->converged && is_large(design->shared.scaled) &&
        design->chains[MAX_TABU_CHAINS - 1] && 2 * design->work >= DEFAULT_WORK)
        prune_chains(design);
    design->shared.best_source = design->best.source;
    design->shared.symmetric_chain_count = count_symmetric_chains(design);
    design->slice_work = fmin(design->slice_work * 1.5, MAX_SLICE_WORK);
    if (++design->round == START_DESIGNS_ROUND && !design->finished &&
        !is_huge(design->shared.scaled))
        add_related_starts(design);
    return !design->finished;
}

static bool propose_move(Search *search, Proposal *proposal, SearchStatus *status)
{
    FactorialSearch *design = (FactorialSearch *)search;
    if (design->finished)
        return false;
    TabuChain *chain = get_or_create_chain(design, 0);
    for (const size_t before = chain->proposals; chain->proposals == before;)
        tabu_chain_advance(chain);
    *proposal = chain->proposal;
    proposal->ends_temperature = false;
    char start[40] = "from the current design";
    if (chain->perturbed_count)
        snprintf(start, sizeof start, "after redrawing %zu run%s", chain->perturbed_count,
                 get_plural_suffix(chain->perturbed_count));
    snprintf(proposal->move, sizeof proposal->move, "the best of %zu tabu step%s %s", chain->steps,
             get_plural_suffix(chain->steps), start);
    update_search_status(design, status);
    return true;
}

static bool check_size(const FactorialProblem *problem, Error *error)
{
    if (!problem->run_count)
        return FAIL(error, "a design takes at least 1 run");
    if (problem->run_count > MAX_DESIGN_RUNS)
        return FAIL(error, "a design takes at most %d runs", MAX_DESIGN_RUNS);
    if (problem->block_count > MAX_SEARCHED_BLOCKS)
        return FAIL(error, "a design takes at most %d blocks", MAX_SEARCHED_BLOCKS);
    if (problem->plot_count > MAX_SEARCHED_BLOCKS)
        return FAIL(error, "a design takes at most %d whole plots", MAX_SEARCHED_BLOCKS);
    if (problem->plot_count >= problem->run_count)
        return FAIL(error, "plots=%zu needs more than %zu runs, so that a whole plot has several",
                    problem->plot_count, problem->run_count);
    if (problem->block_count > 1 && problem->block_count >= problem->run_count)
        return FAIL(error,
                    "%zu blocks need more than %zu runs: effects are only seen "
                    "between the runs of one block",
                    problem->block_count, problem->run_count);
    return true;
}

Search *factorial_search_new(Pool *pool, const FactorialProblem *problem, FactorialEffort effort,
                             Error *error)
{
    static const SearchMethod method = {advance_chain, finish_round, propose_move};
    static const char *const names[] = {"D", "A", "I"};
    if (!check_size(problem, error))
        return nullptr;
    if (problem_needs_point_search(problem))
        return point_search_new(pool, problem, effort, error);
    const ScaledProblem *scaled = scaled_problem_new(pool, problem);
    if (!scaled_check_feasibility(scaled, error))
        return nullptr;
    FactorialSearch *design = NEW(pool, FactorialSearch, 1);
    design->search.method = &method;
    design->search.chain_count = is_huge(scaled) ? 2 : MAX_TABU_CHAINS;
    design->search.status = (SearchStatus){.phase = "constructions",
                                           .criterion = names[problem->criterion],
                                           .temperature = NAN,
                                           .acceptance = NAN,
                                           .current = NAN,
                                           .best = NAN};
    design->effort = effort;
    design->shared.scaled = scaled;
    for (size_t c = 0; c < MAX_TABU_CHAINS; c++)
        design->pools[c] = pool_new_child(pool);
    design->slice_work = INITIAL_SLICE_WORK;
    design->planned_work = DEFAULT_WORK;
    design->utility_halfway = NAN;
    design->best = candidate_new(pool, scaled);
    design->cells = NEW(pool, uint16_t, scaled->run_count * scaled->model->factor_count);
    design->bound = bound_compute_analytic(scaled);
    set_target_utility(design);
    return &design->search;
}

static int compare_runs(const void *a, const void *b, void *size)
{
    return memcmp(a, b, *(const size_t *)size);
}

FactorialSearchResult factorial_search_get_best(Pool *pool, Search *search)
{
    if (is_point_search(search))
        return point_search_get_best(pool, search);
    FactorialSearch *design = (FactorialSearch *)search;
    const ScaledProblem *scaled = design->shared.scaled;
    if (!design->best.origin) {
        advance_chain(search, 0);
        update_search_status(design, &search->status);
    }
    refine_bound(design);
    const Construction best = break_ties(
        pool, scaled, (Construction){get_best_runs(design), design->best.origin},
        design->work_at_best,
        random_new_stream(pool, design->effort.seed, design->effort.stage, MAX_TABU_CHAINS));
    const FactorialProblem *problem = scaled->problem;
    const double criterion =
        best.runs.levels == design->best.runs
            ? get_exact_criterion(design)
            : factorial_select_score(factorial_compute_scores(problem, best.runs),
                                     problem->criterion);
    size_t n = scaled->model->factor_count;
    uint8_t *runs = COPY(pool, uint8_t, best.runs.levels, scaled->run_count * n);
    for (size_t first = 0, r = 1; r <= scaled->run_count; r++)
        if (scaled_get_block(scaled, r) != scaled_get_block(scaled, first)) {
            qsort_r(runs + first * n, r - first, n, compare_runs, &n);
            first = r;
        }
    return (FactorialSearchResult){{scaled->run_count, runs},
                                   best.origin,
                                   bound_compute_efficiency(scaled, design->bound, criterion),
                                   design->is_improving && !design->effort.run_until_timeout};
}
