
#include "base/random.h"
#include "factorial/design/aliasing.h"
#include "factorial/design/chain.h"

#include <math.h>
#include <string.h>

/* The work budget, in units of about a nanosecond. */
constexpr double WORK_PER_ENTRY = 1.5e5; /* for each factor of each run */
constexpr double MAX_WORK = 6e7;

/* Fractions of the budget. */
constexpr double RESTART_FRACTION = 0.6;    /* for all restarts */
constexpr double CHAIN_FRACTION = 0.05;     /* for the chain of one restart */
constexpr double SWITCHING_FRACTION = 0.02; /* for the switching of one restart */

constexpr double TEMPERATURE = 0.02;    /* the mean relative rise in bias that is accepted */
constexpr size_t MAX_FAILED_DRAWS = 60; /* consecutive draws that find no switch */

/* A restart begins with a construction of the next smaller or larger size, or with one of these. */
enum {
    SOURCE_MIRRORED_EARLIER_RUNS = 2 * CONSTRUCTION_KIND_COUNT,
    SOURCE_RANDOM,
    SOURCE_COUNT
};

typedef struct {
    const ScaledProblem *scaled;
    gsl_rng *rng;
    SwitchFinder *finder;
    Observations sample; /* the design under evaluation, and then the earlier runs */
    uint8_t *runs;       /* the sample's levels */
    size_t design_size;  /* in bytes */
    uint8_t *best_runs;
    const char *best_origin; /* nullptr before the first evaluation */
    AliasScore best_score;
    double best_utility;
    double work, budget;
} TieBreak;

/* The earlier runs form one block, which new runs without blocks share. */
static void create_sample(Pool *pool, TieBreak *state)
{
    const ScaledProblem *scaled = state->scaled;
    const Runs earlier =
        scaled->problem->observed.count <= MAX_DESIGN_RUNS ? scaled->problem->observed : (Runs){};
    const size_t count = scaled->run_count + earlier.count, n = scaled->model->factor_count;
    state->runs = NEW(pool, uint8_t, count * n);
    if (earlier.count)
        memcpy(state->runs + state->design_size, earlier.levels, earlier.count * n);
    uint16_t *blocks = NEW(pool, uint16_t, count);
    for (size_t r = 0; scaled->problem->block_count && r < scaled->run_count; r++)
        blocks[r] = (uint16_t)(1 + scaled_get_block(scaled, r));
    state->sample = (Observations){{count, state->runs}, blocks, nullptr};
}

static double compute_utility(TieBreak *state, Runs runs)
{
    const ScaledProblem *scaled = state->scaled;
    const double p = (double)scaled->dimension;
    state->work += 2e4 + p * ((double)runs.count + p) * (10 + 0.1 * p);
    return scaled_criterion_to_utility(
        scaled, factorial_select_score(factorial_compute_scores(scaled->problem, runs),
                                       scaled->problem->criterion));
}

static void record_if_best(TieBreak *state, AliasScore score, const char *origin)
{
    if (state->best_origin && !alias_score_is_lower(score, state->best_score, 0))
        return;
    memcpy(state->best_runs, state->runs, state->design_size);
    state->best_origin = origin;
    state->best_score = score;
}

/* Exchanges the switch's rows with those of the design, so that a second call undoes the first. */
static void apply_switch(TieBreak *state, AliasMatrix *matrix, Switch move)
{
    const size_t n = state->scaled->model->factor_count;
    alias_matrix_add_rows(matrix, move.rows, move.row_count, -1);
    for (size_t i = 0; i < move.row_count; i++) {
        uint8_t previous[MAX_FACTORS], *run = state->runs + move.rows[i] * n;
        memcpy(previous, run, n);
        memcpy(run, move.levels + move.rows[i] * n, n);
        memcpy(move.levels + move.rows[i] * n, previous, n);
    }
    alias_matrix_add_rows(matrix, move.rows, move.row_count, 1);
}

static bool is_switch_feasible(const TieBreak *state, Switch move)
{
    const ScaledProblem *scaled = state->scaled;
    const size_t n = scaled->model->factor_count;
    for (size_t i = 0; i < move.row_count; i++)
        if (!scaled_is_run_allowed(scaled, state->runs + move.rows[i] * n))
            return false;
    return scaled->problem->allow_replicates ||
           count_distinct_runs((Runs){scaled->run_count, state->runs}, n) == scaled->run_count;
}

/* Scores `design`, and then makes switches by the Metropolis rule for `work_limit` more work. */
static void improve_by_switching(TieBreak *state, Construction design, double work_limit)
{
    SCOPED_POOL(pool);
    memcpy(state->runs, design.runs.levels, state->design_size);
    AliasMatrix *matrix = alias_matrix_create(pool, state->scaled->model, state->sample);
    AliasScore current = alias_matrix_compute_score(matrix);
    record_if_best(state, current, design.origin);
    const double end = state->work + work_limit;
    for (size_t failed_draws = 0; failed_draws < MAX_FAILED_DRAWS &&
                                  state->work + alias_matrix_get_work(matrix) < end &&
                                  !alias_score_is_zero(state->best_score);) {
        const Switch move = switch_finder_draw(state->finder, state->runs);
        state->work += move.work;
        failed_draws = move.row_count ? 0 : failed_draws + 1;
        if (!move.row_count)
            continue;
        apply_switch(state, matrix, move);
        const AliasScore score = alias_matrix_compute_score(matrix);
        const double tolerance = -TEMPERATURE * log(gsl_rng_uniform_pos(state->rng)) *
                                 (end - state->work - alias_matrix_get_work(matrix)) / work_limit;
        if (alias_score_is_lower(score, current, fmax(tolerance, 0)) &&
            is_switch_feasible(state, move)) {
            current = score;
            record_if_best(state, score, "a search for the least aliasing");
        } else {
            apply_switch(state, matrix, move);
        }
    }
    state->work += alias_matrix_get_work(matrix);
}

static Construction mirror_earlier_runs(Pool *pool, const ScaledProblem *scaled)
{
    const Runs earlier = scaled->problem->observed;
    if (!earlier.count || earlier.count > 2 * scaled->run_count)
        return (Construction){};
    const size_t n = scaled->model->factor_count;
    uint8_t *levels = NEW(pool, uint8_t, earlier.count * n);
    for (size_t i = 0; i < earlier.count * n; i++)
        levels[i] = (uint8_t)(scaled->model->levels[i % n] - 1 - earlier.levels[i]);
    return (Construction){{earlier.count, levels}, "the mirror image of the earlier runs"};
}

/* It has no origin if `source` gives no start for this problem. */
static Construction construct_restart(Pool *pool, TieBreak *state, size_t source)
{
    const ScaledProblem *scaled = state->scaled;
    if (source == SOURCE_MIRRORED_EARLIER_RUNS)
        return mirror_earlier_runs(pool, scaled);
    const size_t unit = compute_orthogonal_run_multiple(scaled->model),
                 remainder = scaled->run_count % unit;
    const size_t size = scaled->run_count - remainder + source % 2 * unit;
    if ((source % 2 && !remainder) || size > 2 * scaled->run_count ||
        2 * size <= scaled->run_count || size > MAX_DESIGN_RUNS)
        return (Construction){};
    const ConstructionKind kind = (ConstructionKind)(source / 2);
    const Construction start = construct_variant(
        pool, scaled->model, size, remainder ? 1 : scaled->block_count, kind, state->rng);
    state->work += estimate_construction_work(scaled->model, size, kind);
    return start;
}

/* Runs a chain from `start`, or from random runs if that is empty, until it ties with the best. */
static void restart_search(Pool *pool, TieBreak *state, Construction start)
{
    const ScaledProblem *scaled = state->scaled;
    const TabuSharedState shared = {scaled,
                                    start.origin != nullptr,
                                    {start},
                                    FROM_RANDOM,
                                    .target_utility = state->best_utility - 1e-7};
    TabuChain *chain = tabu_chain_new(pool, &shared, 0, start.origin ? 0 : FROM_RANDOM, state->rng);
    do
        tabu_chain_advance(chain);
    while (!chain->reached_target && chain->state->work < CHAIN_FRACTION * state->budget);
    state->work += 5e4 + chain->state->work;
    if (!chain->reached_target)
        return;
    const Construction design = {{scaled->run_count, chain->best.runs}, chain->best.origin};
    const double gain = compute_utility(state, design.runs) - state->best_utility;
    if (is_utility_greater(gain, 0)) {
        state->best_utility += gain;
        state->best_origin = nullptr;
    }
    if (gain > -1e-11 * (double)scaled->dimension)
        improve_by_switching(state, design, SWITCHING_FRACTION * state->budget);
}

/* Takes the sources in turn, and drops those that give no start. */
static void run_restarts(TieBreak *state, bool from_random)
{
    unsigned sources = (1U << (from_random ? SOURCE_COUNT : SOURCE_RANDOM)) - 1;
    for (size_t source = 0; sources && state->work < RESTART_FRACTION * state->budget &&
                            !alias_score_is_zero(state->best_score);
         source = (source + 1) % SOURCE_COUNT) {
        if (!(sources >> source & 1))
            continue;
        SCOPED_POOL(pool);
        const Construction start =
            source == SOURCE_RANDOM ? (Construction){} : construct_restart(pool, state, source);
        if (start.origin || source == SOURCE_RANDOM)
            restart_search(pool, state, start);
        else
            sources &= ~(1U << source);
    }
}

Construction break_ties(Pool *pool, const ScaledProblem *scaled, Construction design,
                        double search_work, gsl_rng *rng)
{
    SCOPED_POOL(scratch);
    const size_t design_size = scaled->run_count * scaled->model->factor_count;
    TieBreak state = {
        .scaled = scaled,
        .rng = rng,
        .finder = switch_finder_create(scratch, scaled, rng),
        .design_size = design_size,
        .best_runs = NEW(pool, uint8_t, design_size),
    };
    create_sample(scratch, &state);
    state.budget = fmin(
        WORK_PER_ENTRY * (double)(state.sample.runs.count * scaled->model->factor_count), MAX_WORK);
    improve_by_switching(&state, design, 0);
    if (!alias_score_is_zero(state.best_score)) {
        state.best_utility = compute_utility(&state, design.runs);
        if (isfinite(state.best_utility))
            run_restarts(&state, search_work < RESTART_FRACTION * state.budget);
        design = (Construction){{scaled->run_count, state.best_runs}, state.best_origin};
        if (state.work < state.budget)
            improve_by_switching(&state, design, state.budget - state.work);
        design.origin = state.best_origin;
    }
    return design;
}
