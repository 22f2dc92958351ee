/* Exhaustive search. A node fixes every group but the last, whose schedules are all scored with one
 * ScheduleObjective. New subjects are exchangeable, so their groups are in ascending rank order. */
#include "gp/design/searches.h"

#include <math.h>
#include <string.h>

constexpr int CHAIN_COUNT = 8;
constexpr int PLANNED_ROUNDS = 100;
constexpr int MAX_PREFIX_LENGTH = 3;

#define DEFAULT_MAX_SECONDS 60.0     /* single-core time; `seconds=` raises it */
constexpr double MAX_SLICE_NS = 4e6; /* estimated work per slice */

typedef struct {
    Batch node;             /* enrolled subjects first; the last group is free */
    double *schedule_ranks; /* lexicographic rank of each fixed group's schedule */
    uint64_t partition, task_index;
    bool done, has_objective;
    double base_gain, work, slice_end, current_gain;
    CriterionState *criterion_state;
    ScheduleObjective *objective;
    size_t *load;
    bool *has_capacity;
    GpIncumbent best;
} ExactChain;

typedef struct {
    GpSearch base;
    ExactChain *chains[CHAIN_COUNT];
    CostModel costs;
    bool rescore_batch; /* with dropout, the objective is exact only for a single subject */
    size_t enrolled_count, prefix_length;
    uint64_t partition_count; /* per node: one for each prefix of the free group's schedule */
    double work;
} ExactSearch;

static const ScheduleSpace *get_schedule_space(const GpProblem *problem, const ScheduleGroup *group)
{
    return &problem->schedules[group->class_index];
}

static void set_schedule_rank(const GpProblem *problem, ExactChain *chain, size_t g, double rank)
{
    chain->schedule_ranks[g] = rank;
    schedules_unrank(get_schedule_space(problem, &chain->node.groups[g]), rank,
                     chain->node.groups[g].grid_indices);
}

/* Advances depth-first to the next assignment of fixed new-subject groups. Returns false after the
 * last. */
static bool advance_new_groups(const ExactSearch *exact, ExactChain *chain)
{
    const GpProblem *problem = exact->base.problem;
    Batch *node = &chain->node;
    const double count = problem->schedules[SUBJECT_CLASS_NEW].count;
    ScheduleGroup *last = &node->groups[node->count - 1];
    const size_t fixed = node->count - 1 - exact->enrolled_count;
    const double next_rank = fixed ? chain->schedule_ranks[node->count - 2] + 1 : 0;
    if (last->size > 1 && fixed + 1 < problem->new_group_count && next_rank < count) {
        last[1] = (ScheduleGroup){SUBJECT_CLASS_NEW, last->size - 1, last->visit_count, {}};
        last->size = 1;
        set_schedule_rank(problem, chain, node->count++ - 1, next_rank);
        return true;
    }
    for (; node->count - 1 > exact->enrolled_count; node->count--, last--) {
        if (last->size > 1) {
            last[-1].size++;
            last->size--;
            return true;
        }
        const size_t merged_size = last[-1].size + 1;
        if (chain->schedule_ranks[node->count - 2] + 1 < count) {
            last[-1].size = 1;
            last->size = merged_size - 1;
            set_schedule_rank(problem, chain, node->count - 2,
                              chain->schedule_ranks[node->count - 2] + 1);
            return true;
        }
        last[-1].size = merged_size;
    }
    return false;
}

static bool advance_node(const ExactSearch *exact, ExactChain *chain)
{
    const GpProblem *problem = exact->base.problem;
    if (problem->new_group_count && advance_new_groups(exact, chain))
        return true;
    for (size_t g = chain->node.count - 1; g--;) {
        const bool carries = chain->schedule_ranks[g] + 1 >=
                             get_schedule_space(problem, &chain->node.groups[g])->count;
        set_schedule_rank(problem, chain, g, carries ? 0 : chain->schedule_ranks[g] + 1);
        if (!carries)
            return true;
    }
    return false;
}

/* Builds the objective of the free group. Returns false if the fixed groups exceed capacity. */
static bool build_node_objective(const ExactSearch *exact, ExactChain *chain)
{
    const GpProblem *problem = exact->base.problem;
    const Batch fixed = {chain->node.count - 1, chain->node.groups};
    const ScheduleGroup *last = &chain->node.groups[fixed.count];
    const size_t points = problem->rules->grid.count;
    memset(chain->load, 0, points * sizeof *chain->load);
    for (size_t g = 0; g < fixed.count; g++)
        group_update_load(&fixed.groups[g], true, chain->load);
    for (size_t t = 0; t < points; t++) {
        if (chain->load[t] > problem->rules->capacity)
            return false;
        chain->has_capacity[t] = chain->load[t] + last->size <= problem->rules->capacity;
    }
    criterion_set_batch(chain->criterion_state, fixed);
    chain->base_gain = criterion_get_gain(chain->criterion_state, problem->criterion);
    criterion_build_objective(chain->criterion_state, problem->criterion, last, chain->objective);
    return true;
}

static void record_gain(ExactChain *chain, double gain)
{
    if (gain > chain->best.gain + get_gain_tolerance(chain->best.gain)) {
        batch_assign(&chain->best.batch, chain->node);
        chain->best.gain = gain;
    }
    chain->current_gain = gain;
}

static void score_with_missingness(const ExactSearch *exact, ExactChain *chain)
{
    const GpProblem *problem = exact->base.problem;
    ScheduleGroup *last = &chain->node.groups[chain->node.count - 1];
    schedules_unrank(get_schedule_space(problem, last), (double)chain->partition,
                     last->grid_indices);
    for (size_t i = 0; i < last->visit_count; i++)
        if (!chain->has_capacity[last->grid_indices[i]])
            return;
    chain->best.evaluations++;
    if (!exact->rescore_batch) {
        record_gain(chain, objective_score_schedule(chain->objective, last->grid_indices,
                                                    last->visit_count));
        return;
    }
    criterion_set_batch(chain->criterion_state, chain->node);
    record_gain(chain, criterion_compute_expected_gain(chain->criterion_state, chain->node,
                                                       problem->criterion));
}

static void score_partition(const ExactSearch *exact, ExactChain *chain)
{
    const GpProblem *problem = exact->base.problem;
    ScheduleGroup *last = &chain->node.groups[chain->node.count - 1];
    uint16_t grid_indices[MAX_VISITS];
    uint64_t digits = chain->partition;
    for (size_t j = exact->prefix_length; j--; digits /= problem->rules->grid.count)
        grid_indices[j] = (uint16_t)(digits % problem->rules->grid.count);
    ScheduleEnumeration enumeration = {
        get_schedule_space(problem, last),    chain->has_capacity, -INFINITY,
        get_gain_tolerance(chain->best.gain), last->grid_indices,  0};
    objective_enumerate_schedules(chain->objective, &enumeration, grid_indices,
                                  exact->prefix_length);
    chain->best.evaluations += enumeration.evaluations;
    chain->work += (double)enumeration.evaluations * exact->costs.leaf_ns;
    if (enumeration.evaluations)
        record_gain(chain, chain->base_gain + enumeration.gain);
}

/* Every chain iterates over all partitions of all nodes, and scores those assigned to it
 * round-robin. */
static void advance_chain(Search *search, size_t index)
{
    const ExactSearch *exact = (const ExactSearch *)search;
    ExactChain *chain = exact->chains[index];
    const bool has_missingness = exact->base.problem->scorer->posterior->missingness;
    chain->slice_end += fmin(exact->work / (CHAIN_COUNT * PLANNED_ROUNDS), MAX_SLICE_NS);
    while (!chain->done && chain->work < chain->slice_end) {
        if (chain->task_index++ % CHAIN_COUNT == index) {
            chain->work += 100 + (has_missingness ? exact->costs.leaf_ns : 0);
            if (!chain->has_objective) {
                chain->work += exact->costs.objective_ns;
                chain->has_objective = build_node_objective(exact, chain);
            }
            if (chain->has_objective)
                (has_missingness ? score_with_missingness : score_partition)(exact, chain);
        }
        if (++chain->partition == exact->partition_count) {
            chain->partition = 0;
            chain->has_objective = false;
            chain->done = !advance_node(exact, chain);
        }
    }
}

static bool finish_round(Search *search, SearchStatus *status)
{
    ExactSearch *exact = (ExactSearch *)search;
    bool has_work = false;
    double work = 0;
    for (size_t i = 0; i < CHAIN_COUNT; i++) {
        gp_search_merge_incumbent(&exact->base, &exact->chains[i]->best);
        has_work = has_work || !exact->chains[i]->done;
        work += exact->chains[i]->work;
    }
    gp_search_update_status(&exact->base, exact->chains[0]->current_gain, status);
    status->phase = "enumerating";
    status->temperature = status->acceptance = NAN;
    status->fraction = fmin(work / exact->work, 0.99);
    status->is_proved_optimal = !has_work;
    return has_work;
}

static double count_combinations(double n, size_t k)
{
    double combinations = 1;
    for (size_t i = 0; i < k && isfinite(combinations); i++)
        combinations *= fmax(n - (double)i, 0) / (double)(i + 1);
    return combinations;
}

/* Returns the node count; *batches is the number of distinct batches, ignoring capacity. */
static double count_nodes(const GpProblem *problem, double *batches)
{
    const double subjects = (double)problem->scorer->new_count;
    const double schedules = problem->schedules[SUBJECT_CLASS_NEW].count;
    double nodes = !problem->new_group_count;
    *batches = nodes;
    for (size_t fixed = 0; fixed < problem->new_group_count && (double)fixed <= schedules;
         fixed++) {
        nodes += count_combinations(schedules, fixed) * count_combinations(subjects - 1, fixed);
        if ((double)fixed < schedules)
            *batches +=
                count_combinations(schedules, fixed + 1) * count_combinations(subjects - 1, fixed);
    }
    for (size_t g = problem->new_group_count; g < problem->start.count; g++) {
        const double schedule_count = get_schedule_space(problem, &problem->start.groups[g])->count;
        nodes *= problem->new_group_count || g + 1 < problem->start.count ? schedule_count : 1;
        *batches *= schedule_count;
    }
    return nodes;
}

bool exact_check_work(double batch_count, double work_ns, double timeout_seconds, Error *error)
{
    if (work_ns <= 1e9 * fmax(DEFAULT_MAX_SECONDS, timeout_seconds) && work_ns < 0x1p53)
        return true;
    SCOPED_POOL(pool);
    const double seconds = 1e-9 * work_ns;
    const double year = 365.25 * 86400;
    const char *duration = seconds < 7200        ? pool_format(pool, "%.0f seconds", seconds)
                           : seconds < 4 * 86400 ? pool_format(pool, "%.0f hours", seconds / 3600)
                           : seconds < 2 * year  ? pool_format(pool, "%.0f days", seconds / 86400)
                                                 : pool_format(pool, "%.2g years", seconds / year);
    if (!isfinite(seconds))
        return FAIL(error,
                    "an exact search would score more than 1e300 batches; use method=anneal");
    return FAIL(error,
                "an exact search would score %.3g batches, about %s of one core; use "
                "method=anneal, ask for less, or allow the time with seconds=",
                batch_count, duration);
}

static bool plan_work(ExactSearch *exact, const GpProblem *problem, double seconds, Error *error)
{
    const Batch start = problem->start;
    const bool has_missingness = problem->scorer->posterior->missingness;
    const ScheduleSpace *last =
        get_schedule_space(problem, &start.groups[problem->new_group_count ? 0 : start.count - 1]);
    exact->enrolled_count = start.count - problem->new_group_count;
    exact->rescore_batch = batch_count_subjects(start) > 1;
    CostModel *costs = &exact->costs;
    *costs = gp_problem_estimate_costs(problem);
    if (has_missingness)
        costs->leaf_ns = costs->score_ns +
                         (exact->rescore_batch ? 4 * (double)start.count * costs->update_ns : 0);
    costs->objective_ns += (double)start.count * costs->update_ns;
    double batches;
    const double nodes = count_nodes(problem, &batches);
    exact->work = nodes * (costs->objective_ns + last->count * costs->leaf_ns);
    if (!exact_check_work(batches, exact->work, seconds, error))
        return false;

    exact->partition_count = has_missingness ? (uint64_t)last->count : 1;
    for (double max_partition_work = last->count * costs->leaf_ns;
         !has_missingness && max_partition_work > MAX_SLICE_NS / 8 &&
         exact->prefix_length < MAX_PREFIX_LENGTH && exact->prefix_length + 1 < last->visit_count;
         exact->prefix_length++) {
        max_partition_work *=
            (double)(last->visit_count - exact->prefix_length) / (double)problem->rules->grid.count;
        exact->partition_count *= problem->rules->grid.count;
    }
    return true;
}

static ExactChain *chain_new(Pool *pool, const ExactSearch *exact)
{
    const GpProblem *problem = exact->base.problem;
    const Batch start = problem->start;
    const size_t points = problem->rules->grid.count;
    ExactChain *chain = NEW(pool, ExactChain, 1);
    *chain = (ExactChain){{exact->enrolled_count, NEW(pool, ScheduleGroup, start.count)},
                          NEW(pool, double, start.count),
                          .current_gain = NAN,
                          .criterion_state = criterion_state_new(pool, problem->scorer,
                                                                 problem->criterion == CRITERION_KL,
                                                                 problem->visit_count),
                          .load = NEW(pool, size_t, points),
                          .has_capacity = NEW(pool, bool, points),
                          .best = {batch_copy(pool, start), -INFINITY, 0}};
    chain->objective =
        criterion_allocate_objective(pool, chain->criterion_state, problem->criterion, false);
    for (size_t g = 0; g < exact->enrolled_count; g++) {
        chain->node.groups[g] = start.groups[problem->new_group_count + g];
        set_schedule_rank(problem, chain, g, 0);
    }
    if (problem->new_group_count)
        chain->node.groups[chain->node.count++] = (ScheduleGroup){
            SUBJECT_CLASS_NEW, problem->scorer->new_count, problem->visit_count, {}};
    return chain;
}

GpSearch *exact_search_new(Pool *pool, const GpProblem *problem, GpEffort effort, Error *error)
{
    static const SearchMethod method = {advance_chain, finish_round, nullptr};
    if (problem->scorer->posterior->arm_count > 1)
        return exact_arms_search_new(pool, problem, effort, error);
    ExactSearch *exact = NEW(pool, ExactSearch, 1);
    if (!plan_work(exact, problem, effort.timeout_seconds, error))
        return nullptr;
    exact->base = gp_search_init(pool, problem, &method, CHAIN_COUNT);
    for (size_t i = 0; i < CHAIN_COUNT; i++)
        exact->chains[i] = chain_new(pool_new_child(pool), exact);
    return &exact->base;
}
