/* Exhaustive search with arms. A new subject's code is schedule rank x arm_count + arm, and a batch
 * is a nondecreasing sequence of codes. Every chain iterates over all batches, and scores those
 * assigned to it round-robin. */
#include "gp/design/searches.h"

#include <math.h>
#include <string.h>

constexpr int CHAIN_COUNT = 8;
constexpr int PLANNED_ROUNDS = 100;
constexpr double MAX_SLICE_NS = 4e6;
constexpr double ITERATION_NS = 40; /* per subject, to step all chains to the next batch */

typedef struct {
    uint64_t *codes;         /* per new subject */
    size_t *schedule_counts; /* per new subject: distinct schedules up to and including it */
    size_t arm_sizes[MAX_ARMS];
    double *enrolled_ranks;
    uint64_t batch_index;
    bool done;
    double current_gain;
    Batch batch;
    size_t *load;
    CriterionState *criterion_state;
    GpIncumbent best;
} ExactArmsChain;

typedef struct {
    GpSearch base;
    ExactArmsChain *chains[CHAIN_COUNT];
    size_t max_schedules;
    double batch_count; /* an upper bound */
    uint64_t slice_length;
} ExactArmsSearch;

/* Gives subject `index` the least code from `code` on with which the batch can be completed.
 * Returns false if there is none. */
static bool assign_code(const ExactArmsSearch *exact, ExactArmsChain *chain, size_t index,
                        uint64_t code)
{
    const GpProblem *problem = exact->base.problem;
    const size_t arms = problem->scorer->posterior->arm_count,
                 *sizes = problem->scorer->allocation.sizes;
    const uint64_t rank_count = (uint64_t)problem->schedules[SUBJECT_CLASS_NEW].count;
    for (; code < rank_count * arms; code++) {
        const size_t arm = code % arms;
        const size_t schedule_count = index ? chain->schedule_counts[index - 1] +
                                                  (code / arms != chain->codes[index - 1] / arms)
                                            : 1;
        if (schedule_count > exact->max_schedules)
            return false;
        const bool is_last_schedule =
            schedule_count == exact->max_schedules || code / arms + 1 == rank_count;
        bool fits = chain->arm_sizes[arm] < sizes[arm];
        for (size_t earlier = 0; is_last_schedule && earlier < arm; earlier++)
            fits = fits && chain->arm_sizes[earlier] == sizes[earlier];
        if (fits || problem->is_allocation_free) {
            chain->codes[index] = code;
            chain->schedule_counts[index] = schedule_count;
            chain->arm_sizes[arm]++;
            return true;
        }
    }
    return false;
}

/* Gives the subjects from `first` on their least codes. */
static void complete_codes(const ExactArmsSearch *exact, ExactArmsChain *chain, size_t first)
{
    for (size_t i = first; i < exact->base.problem->scorer->new_count; i++)
        assign_code(exact, chain, i, i ? chain->codes[i - 1] : 0);
}

/* Returns false after the last batch. */
static bool advance_batch(const ExactArmsSearch *exact, ExactArmsChain *chain)
{
    const GpProblem *problem = exact->base.problem;
    const DesignPosterior *posterior = problem->scorer->posterior;
    for (size_t i = problem->scorer->new_count; i--;) {
        chain->arm_sizes[chain->codes[i] % posterior->arm_count]--;
        if (assign_code(exact, chain, i, chain->codes[i] + 1)) {
            complete_codes(exact, chain, i + 1);
            return true;
        }
    }
    complete_codes(exact, chain, 0);
    for (size_t e = 0; posterior->arm_count + e < posterior->class_count; e++) {
        if (++chain->enrolled_ranks[e] < problem->schedules[posterior->arm_count + e].count)
            return true;
        chain->enrolled_ranks[e] = 0;
    }
    return false;
}

static void append_group(const GpProblem *problem, Batch *batch, size_t class_index, double rank)
{
    ScheduleGroup *group = &batch->groups[batch->count++];
    group->class_index = class_index;
    group->size = 1;
    group->visit_count = problem->schedules[class_index].visit_count;
    schedules_unrank(&problem->schedules[class_index], rank, group->grid_indices);
}

static void score_batch(const GpProblem *problem, ExactArmsChain *chain)
{
    const DesignPosterior *posterior = problem->scorer->posterior;
    const size_t arms = posterior->arm_count;
    for (size_t arm = 0; arm < arms; arm++)
        if (chain->arm_sizes[arm] < problem->scorer->allocation.min_size)
            return;
    Batch *batch = &chain->batch;
    batch->count = 0;
    for (size_t i = 0; i < problem->scorer->new_count; i++) {
        /* NOLINTNEXTLINE(*.DivideZero): this search runs only with arms */
        const uint64_t code = chain->codes[i], rank = code / arms;
        if (i && code == chain->codes[i - 1])
            batch->groups[batch->count - 1].size++;
        else
            append_group(problem, batch, code % arms, (double)rank);
    }
    for (size_t class_index = arms; class_index < posterior->class_count; class_index++)
        append_group(problem, batch, class_index, chain->enrolled_ranks[class_index - arms]);
    memset(chain->load, 0, posterior->grid.count * sizeof *chain->load);
    for (size_t g = 0; g < batch->count; g++)
        group_update_load(&batch->groups[g], true, chain->load);
    for (size_t t = 0; t < posterior->grid.count; t++)
        if (chain->load[t] > problem->rules->capacity)
            return;
    criterion_set_batch(chain->criterion_state, *batch);
    chain->current_gain =
        criterion_compute_expected_gain(chain->criterion_state, *batch, problem->criterion);
    chain->best.evaluations++;
    if (chain->current_gain > chain->best.gain + get_gain_tolerance(chain->best.gain)) {
        batch_assign(&chain->best.batch, *batch);
        chain->best.gain = chain->current_gain;
    }
}

static void advance_chain(Search *search, size_t index)
{
    const ExactArmsSearch *exact = (const ExactArmsSearch *)search;
    ExactArmsChain *chain = exact->chains[index];
    for (uint64_t i = 0; !chain->done && i < exact->slice_length * CHAIN_COUNT; i++) {
        if (chain->batch_index++ % CHAIN_COUNT == index)
            score_batch(exact->base.problem, chain);
        chain->done = !advance_batch(exact, chain);
    }
}

static bool finish_round(Search *search, SearchStatus *status)
{
    ExactArmsSearch *exact = (ExactArmsSearch *)search;
    const ExactArmsChain *first = exact->chains[0]; /* all chains are at the same batch */
    for (size_t i = 0; i < CHAIN_COUNT; i++)
        gp_search_merge_incumbent(&exact->base, &exact->chains[i]->best);
    gp_search_update_status(&exact->base, first->current_gain, status);
    status->phase = "enumerating";
    status->temperature = status->acceptance = NAN;
    status->fraction = fmin((double)first->batch_index / exact->batch_count, 0.99);
    status->is_proved_optimal = first->done;
    return !first->done;
}

static double count_multisets(double item_count, size_t size)
{
    double count = 1;
    for (size_t i = 0; i < size && isfinite(count); i++)
        count *= (item_count + (double)i) / (double)(i + 1);
    return count;
}

/* Returns the number of ways to give the new subjects arms and schedules, from `schedule_count`. */
static double count_assignments(const GpProblem *problem, double schedule_count)
{
    const Scorer *scorer = problem->scorer;
    if (problem->is_allocation_free)
        return count_multisets(schedule_count * (double)scorer->posterior->arm_count,
                               scorer->new_count);
    double count = 1;
    for (size_t arm = 0; arm < scorer->posterior->arm_count; arm++)
        count *= count_multisets(schedule_count, scorer->allocation.sizes[arm]);
    return count;
}

/* Returns an upper bound, which ignores the capacity and the minimum arm size. */
static double count_batches(const GpProblem *problem, size_t max_schedules)
{
    const DesignPosterior *posterior = problem->scorer->posterior;
    const double schedule_count = problem->schedules[SUBJECT_CLASS_NEW].count;
    double count = count_assignments(problem, schedule_count);
    if (problem->is_grouped && (double)max_schedules < schedule_count) {
        const double subset_count =
            count_multisets(schedule_count - (double)max_schedules + 1, max_schedules);
        count = fmin(count, subset_count * count_assignments(problem, (double)max_schedules));
    }
    for (size_t class_index = posterior->arm_count; class_index < posterior->class_count;
         class_index++)
        count *= problem->schedules[class_index].count;
    return count;
}

GpSearch *exact_arms_search_new(Pool *pool, const GpProblem *problem, GpEffort effort, Error *error)
{
    static const SearchMethod method = {advance_chain, finish_round, nullptr};
    const Scorer *scorer = problem->scorer;
    const size_t group_count = problem->start.count;
    ExactArmsSearch *exact = NEW(pool, ExactArmsSearch, 1);
    exact->max_schedules =
        problem->is_grouped ? problem->rules->constraints.max_schedules : SIZE_MAX;
    exact->batch_count = count_batches(problem, exact->max_schedules);
    const double batch_ns = (double)group_count * gp_problem_estimate_costs(problem).update_ns *
                                (scorer->posterior->missingness ? 4 : 1) +
                            ITERATION_NS * (double)scorer->new_count;
    if (!exact_check_work(exact->batch_count, exact->batch_count * batch_ns, effort.timeout_seconds,
                          error))
        return nullptr;
    exact->slice_length = 1 + (uint64_t)fmin(exact->batch_count / (CHAIN_COUNT * PLANNED_ROUNDS),
                                             MAX_SLICE_NS / batch_ns);
    exact->base = gp_search_init(pool, problem, &method, CHAIN_COUNT);
    for (size_t i = 0; i < CHAIN_COUNT; i++) {
        Pool *chain_pool = pool_new_child(pool);
        ExactArmsChain *chain = exact->chains[i] = NEW(chain_pool, ExactArmsChain, 1);
        *chain = (ExactArmsChain){
            .codes = NEW(chain_pool, uint64_t, scorer->new_count),
            .schedule_counts = NEW(chain_pool, size_t, scorer->new_count),
            .enrolled_ranks = NEW(chain_pool, double, group_count),
            .current_gain = NAN,
            .batch = batch_copy(chain_pool, problem->start),
            .load = NEW(chain_pool, size_t, problem->rules->grid.count),
            .criterion_state = criterion_state_new(chain_pool, scorer, false, problem->visit_count),
            .best = {batch_copy(chain_pool, problem->start), -INFINITY, 0}};
        complete_codes(exact, chain, 0);
    }
    return &exact->base;
}
