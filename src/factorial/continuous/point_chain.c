#include "factorial/continuous/point_chain.h"

#include "base/random.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* Temperatures as fractions of the median loss of a move from a local optimum. */
constexpr double INITIAL_TEMPERATURE = 0.2;
constexpr double FINAL_TEMPERATURE = 0.11;

constexpr double MAX_CYCLE_FRACTION = 0.15; /* of the planned work */
constexpr double MAX_ANNEALING_SWEEPS = 300;
constexpr size_t RELOCATION_INTERVAL = 8;     /* sweeps */
constexpr size_t MAX_SMALL_ENTRY_COUNT = 400; /* runs times factors */
constexpr double MAX_POLISH_GAIN = 0.008;     /* per parameter */
constexpr size_t REFRESH_INTERVAL = 8;        /* sweeps */
constexpr size_t MAX_POLISH_SWEEPS = 200;
constexpr size_t MAX_SINGULAR_SWEEPS = 8;

static size_t get_design_size(const PointProblem *problem)
{
    return problem->run_count * problem->factor_count * sizeof(double);
}

void point_chain_record_current(PointChain *chain)
{
    const PointState *state = chain->state;
    if (state->is_regularized || !(state->utility > chain->best_utility))
        return;
    if (state->utility >
        chain->best_utility + UTILITY_TOLERANCE * (double)state->problem->parameter_count) {
        chain->work_at_best = state->work;
        chain->hit_count = 0;
    }
    chain->best_utility = state->utility;
    memcpy(chain->best_points, state->points, get_design_size(state->problem));
}

static void begin_sweep(PointChain *chain)
{
    RunMover *mover = chain->mover;
    const double fraction = (double)chain->sweep / (double)MAX(chain->sweep_count, 1);
    mover->temperature =
        chain->sweep < chain->sweep_count
            ? chain->temperature_scale *
                  (INITIAL_TEMPERATURE + fraction * (FINAL_TEMPERATURE - INITIAL_TEMPERATURE))
            : 0;
    if (chain->is_grid_cycle && mover->temperature > 0 && chain->sweep + 2 >= chain->sweep_count)
        mover->temperature *= 1e-6; /* descend on the grid before is_dominated is checked */
    mover->min_gain = mover->temperature > 0 ? .05 * mover->temperature : 1e-10;
    mover->uses_grid =
        chain->is_grid_cycle && mover->temperature > 0 && !chain->state->is_regularized;
    chain->position = 0;
    chain->sweep_start_utility = chain->state->utility;
}

PointChain *point_chain_new(Pool *pool, const PointProblem *problem, const double *points,
                            const gsl_rng *rng, double planned_work)
{
    PointChain *chain = NEW(pool, PointChain, 1);
    chain->state = point_state_new(pool, problem);
    chain->mover = run_mover_new(pool, chain->state, rng);
    chain->group_mover = group_mover_new(pool, chain->mover);
    chain->planned_work = planned_work;
    chain->best_points = pool_copy(pool, points, 1, get_design_size(problem));
    chain->best_utility = -INFINITY;
    memcpy(chain->state->points, points, get_design_size(problem));
    state_refresh(chain->state);
    point_chain_record_current(chain);
    begin_sweep(chain);
    return chain;
}

static void calibrate_temperature(PointChain *chain)
{
    RunMover *mover = chain->mover;
    const size_t count = MIN(mover->loss_count, MAX_RECORDED_LOSSES);
    const double median =
        count ? state_convert_score(chain->state, gsl_stats_median(mover->losses, 1, count)) : 0.1;
    chain->loss_scale += (median - chain->loss_scale) / (double)++chain->calibration_count;
    mover->loss_count = 0;
}

static bool are_all_factors_on_grid(const PointProblem *problem)
{
    for (size_t f = 0; f < problem->factor_count; f++)
        if (!problem->is_on_grid[f] && problem->space->kinds[f] != FACTOR_CATEGORICAL)
            return false;
    return true;
}

static void begin_cycle(PointChain *chain)
{
    PointState *state = chain->state;
    const gsl_rng *rng = chain->mover->rng;
    const double remaining_work = chain->planned_work - state->work;
    double max_work = MAX_CYCLE_FRACTION * chain->planned_work;
    if (remaining_work > 0)
        max_work = fmin(max_work, 0.8 * remaining_work);
    const PointProblem *problem = state->problem;
    const size_t entry_count = problem->run_count * problem->factor_count;
    const size_t full_interval = entry_count > MAX_SMALL_ENTRY_COUNT ? 2 : 64;
    chain->is_grid_cycle = !problem->weights && are_all_factors_on_grid(problem) &&
                           (chain->cycle_count + 1) % full_interval;
    /* On the grid, many short cycles find a small problem's optimum sooner than a few long ones. */
    const double max_sweeps =
        chain->is_grid_cycle ? fmax(25, (double)entry_count / 6) : MAX_ANNEALING_SWEEPS;
    chain->sweep = 0;
    chain->sweep_count =
        (size_t)fmin(fmin(4 * pow(1.5, (double)MIN(chain->cycle_count, 20)), max_sweeps),
                     max_work / chain->sweep_work);
    chain->is_reheated =
        !chain->is_grid_cycle && chain->cycle_count % 4 < 2 && isfinite(chain->best_utility);
    chain->temperature_scale =
        chain->loss_scale * (chain->is_grid_cycle ? 0.7 + 0.25 * gsl_rng_uniform(rng)
                                                  : 0.6 + 0.8 * gsl_rng_uniform(rng));
    if (chain->is_reheated || !problem_draw_design(state->problem, rng, state->points))
        memcpy(state->points, chain->best_points, get_design_size(state->problem));
    state->work += 100 * (double)(state->problem->run_count * state->problem->factor_count);
    chain->cycle_start_work = state->work;
    state_refresh(state);
}

/* Polishing stops once the gains vanish, or cannot be expected to reach the best utility. */
static bool is_polished(const PointChain *chain)
{
    const PointState *state = chain->state;
    const size_t polish_count = chain->sweep - chain->sweep_count;
    if (state->is_regularized)
        return polish_count >= MAX_SINGULAR_SWEEPS;
    const double gain = fabs(state->utility - chain->sweep_start_utility);
    const double tolerance = 1e-7 * (double)state->problem->parameter_count;
    const double deficit = chain->best_utility - state->utility;
    return polish_count >= MAX_POLISH_SWEEPS ||
           (polish_count > 1 && gain < fmax(tolerance, deficit / 30)) ||
           (state->work > 0.1 * chain->planned_work && !chain->cycle_count);
}

/* True at the end of annealing on the grid, if polishing cannot be expected to reach the best
 * utility. */
static bool is_dominated(const PointChain *chain)
{
    const PointState *state = chain->state;
    return chain->is_grid_cycle && chain->sweep == chain->sweep_count && !state->is_regularized &&
           chain->best_utility - state->utility >
               MAX_POLISH_GAIN * (double)state->problem->parameter_count;
}

static void end_sweep(PointChain *chain)
{
    PointState *state = chain->state;
    chain->sweep++;
    if (is_dominated(chain)) {
        chain->cycle_count++;
        begin_cycle(chain);
        begin_sweep(chain);
        return;
    }
    const bool is_finished = chain->sweep > chain->sweep_count && is_polished(chain);
    /* The first sweep leaves a nearly singular design, which costs the updates their accuracy. */
    if (chain->sweep % REFRESH_INTERVAL == 1 || state->is_regularized || is_finished ||
        state->utility > chain->best_utility + 1e-3) {
        state_refresh(state);
        point_chain_record_current(chain);
    }
    if (is_finished) {
        const double tolerance = UTILITY_TOLERANCE * (double)state->problem->parameter_count;
        chain->hit_count += !chain->is_reheated && !state->is_regularized &&
                            state->utility > chain->best_utility - tolerance;
        chain->sweep_work = (state->work - chain->cycle_start_work) / (double)chain->sweep;
        chain->cycle_count++;
        calibrate_temperature(chain);
        begin_cycle(chain);
    }
    begin_sweep(chain);
}

void point_chain_advance(PointChain *chain, double work_limit)
{
    const PointProblem *problem = chain->state->problem;
    const size_t run_count = problem->run_count;
    while (chain->state->work < work_limit) {
        const size_t position = chain->position++;
        if (position < run_count) {
            mover_update_run(chain->mover, position);
            if (!chain->is_grid_cycle && (position + chain->sweep) % RELOCATION_INTERVAL == 0)
                mover_relocate_run(chain->mover, position);
            if (problem->group_count > 1 && (position + chain->sweep) % 2)
                mover_swap_runs(chain->group_mover, position);
        } else if (position < run_count + problem->problem->plot_count) {
            mover_update_plot(chain->group_mover, position - run_count);
        } else {
            end_sweep(chain);
        }
    }
}
