/* With a Gaussian prior the optimal runs do not depend on the responses, so each strategy's runs
 * are found once. Repetitions differ in the noise and in the order of shuffled runs. */
#include "factorial/simulate/strategies.h"

#include "base/random.h"
#include "factorial/design/design.h"
#include "factorial/design/orthogonal.h"
#include "factorial/model/point_space.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <string.h>

constexpr size_t MAX_STRATEGIES = 5;
constexpr size_t GIBBS_SWEEP_COUNT = 10;

typedef struct {
    const char *name;
    Runs runs;     /* if empty, runs are sampled at random */
    bool shuffled; /* the runs are also repeated if there are too few */
} RunStrategy;

typedef struct {
    const FactorialSimulation *simulation;
    const PointSpace *space; /* nullptr if all factors are categorical */
    size_t run_count, count;
    RunStrategy items[MAX_STRATEGIES];
} RunStrategies;

/* Adds a strategy that searches for `step` runs at a time, conditional on the earlier ones. */
static bool add_searched_strategy(Pool *pool, RunStrategies *strategies, const char *name,
                                  size_t step, Monitor *monitor, Error *error)
{
    FactorialProblem problem = strategies->simulation->problem;
    const size_t total = strategies->run_count, run_size = problem.model->run_size;
    Matrix *precision = matrix_copy(pool, problem.precision);
    problem.precision = precision;
    problem.run_count = step;
    uint8_t *levels = NEW(pool, uint8_t, total * run_size);
    for (size_t run_index = 0; run_index < total; run_index += step) {
        const FactorialEffort effort = {strategies->simulation->seed, .stage = run_index};
        if (!monitor_report_progress(monitor, "designing", (double)run_index / (double)total,
                                     error))
            return false;
        SCOPED_POOL(scratch);
        Search *search = factorial_search_new(scratch, &problem, effort, error);
        if (!search || !(search_run_to_completion(search, monitor) || FAIL(error, "cancelled")))
            return false;
        const Runs runs = factorial_search_get_best(scratch, search).runs;
        memcpy(levels + run_index * run_size, runs.levels, step * run_size);
        const Matrix *x = model_compute_matrix(scratch, problem.model, runs);
        matrix_multiply("TN", 1 / problem.noise, x, x, 1, precision);
    }
    strategies->items[strategies->count++] = (RunStrategy){name, {total, levels}, step == total};
    return true;
}

static void sample_feasible_run(const RunStrategies *strategies, const gsl_rng *rng, uint8_t *run)
{
    const FactorialProblem *problem = &strategies->simulation->problem;
    for (size_t attempt = 0; attempt < 10000; attempt++) {
        if (strategies->space) {
            double point[MAX_FACTORS];
            memcpy(point, strategies->space->interior, sizeof point);
            space_randomize_point(strategies->space, rng, (bool[MAX_FACTORS]){}, GIBBS_SWEEP_COUNT,
                                  point);
            model_encode_point(problem->model, point, run);
        } else {
            model_draw_run(problem->model, rng, run);
        }
        if (factorial_is_run_allowed(problem, run))
            return;
    }
    memcpy(run, strategies->items[0].runs.levels, problem->model->run_size);
}

static Runs generate_runs(Pool *pool, const RunStrategies *strategies, const RunStrategy *strategy,
                          const gsl_rng *rng)
{
    const size_t total = strategies->run_count, base_count = strategy->runs.count;
    const size_t run_size = strategies->simulation->problem.model->run_size;
    uint8_t *levels = NEW(pool, uint8_t, (total + base_count) * run_size);
    for (size_t run_index = 0; run_index < total; run_index += base_count ? base_count : 1) {
        uint8_t *next = levels + run_index * run_size;
        if (base_count)
            memcpy(next, strategy->runs.levels, base_count * run_size);
        else
            sample_feasible_run(strategies, rng, next);
        if (strategy->shuffled)
            gsl_ran_shuffle(rng, next, base_count, run_size);
    }
    return (Runs){total, levels};
}

/* Run n of every strategy gets the same noise (common random numbers). */
static bool simulate_repetition(const void *context, Repetition *repetition)
{
    const RunStrategies *strategies = context;
    const FactorialSimulation *simulation = strategies->simulation;
    const FactorialSimulator *simulator = simulation->simulator;
    const LinearModel *model = simulation->problem.model;
    for (size_t k = 0; k < strategies->count; k++) {
        if (!repetition_report_progress(repetition))
            return false;
        SCOPED_POOL(pool);
        const gsl_rng *rng =
            random_new_stream(pool, simulation->seed, repetition->index, simulation->stream);
        double *values = NEW(pool, double, strategies->run_count);
        for (size_t r = 0; r < strategies->run_count; r++)
            values[r] = gsl_ran_gaussian_ziggurat(rng, sqrt(simulator->noise));
        Observations sample = {generate_runs(pool, strategies, &strategies->items[k], rng), nullptr,
                               values};
        for (size_t r = 0; r < strategies->run_count; r++)
            values[r] += simulator_get_mean(simulator, sample.runs.levels + r * model->run_size);
        for (size_t stage = 1; stage <= simulation->stages; stage++) {
            SCOPED_POOL(scratch);
            sample.runs.count = stage * simulation->batch_size;
            const LeastSquares *fit = least_squares_fit(scratch, model, sample, nullptr, nullptr);
            const EffectPosterior *posterior =
                posterior_new(scratch, fit, &simulation->prior, simulation->assumed_noise);
            repetition_add_rmse(repetition, simulator_compute_rmse(simulator, posterior));
        }
    }
    return true;
}

bool factorial_compare_strategies(Pool *pool, const FactorialSimulation *simulation,
                                  StrategyComparison *comparison, Monitor *monitor, Error *error)
{
    const size_t stages = simulation->stages, batch_size = simulation->batch_size;
    const LinearModel *model = simulation->problem.model;
    RunStrategies strategies = {simulation, model->region ? point_space_new(pool, model) : nullptr,
                                .run_count = stages * batch_size};
    /* One run cannot identify the linear terms of a mixture, whose prior is flat. */
    if (!add_searched_strategy(pool, &strategies, "sequential", batch_size, monitor, error) ||
        (!model_has_mixture(model) &&
         !add_searched_strategy(pool, &strategies, "one at a time", 1, monitor, error)) ||
        !add_searched_strategy(pool, &strategies, "static", strategies.run_count, monitor, error))
        return false;
    OrthogonalDesign design;
    if (!model->region &&
        orthogonal_find_design(pool, model, (OrthogonalRequest){}, monitor, &design, error) &&
        !count_infeasible_runs(&simulation->problem, design.runs))
        strategies.items[strategies.count++] = (RunStrategy){"orthogonal", design.runs, true};
    strategies.items[strategies.count++] = (RunStrategy){.name = "random"};

    double *costs = NEW(pool, double, strategies.count * stages);
    const char **names = NEW(pool, const char *, strategies.count);
    for (size_t k = 0; k < strategies.count; k++) {
        names[k] = strategies.items[k].name;
        for (size_t s = 0; s < stages; s++)
            costs[k * stages + s] = (double)((s + 1) * batch_size);
    }
    *comparison = (StrategyComparison){
        strategies.count, simulation->repeats, stages, names, costs, .cost_name = "runs"};
    return run_repetitions(pool, comparison, simulate_repetition, &strategies, monitor, error);
}
