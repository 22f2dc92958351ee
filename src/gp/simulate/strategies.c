#include "gp/simulate/strategies.h"

#include "base/hash.h"
#include "gp/fit/prediction.h"
#include "gp/model/row_buffer.h"

#include <math.h>

static size_t get_subject_arm(const Population *population, size_t subject)
{
    return subject % MAX(population->arm_count, 1);
}

uint8_t *population_list_arms(Pool *pool, const Population *population, size_t subject_count)
{
    uint8_t *arms = NEW(pool, uint8_t, subject_count);
    for (size_t i = 0; i < subject_count; i++)
        arms[i] = (uint8_t)get_subject_arm(population, i);
    return arms;
}

const GpData *population_enrol_batch(Pool *pool, const Population *population, const GpData *data,
                                     const QuickDesignRequest *batch, const uint16_t *schedules)
{
    if (!batch->subject_count)
        return data;
    SCOPED_POOL(scratch);
    const size_t visits = batch->visit_count;
    GpRowBuffer rows = gp_create_row_buffer(scratch);
    for (size_t s = 0; s < batch->subject_count; s++) {
        const size_t number = data->subject_count + s;
        gp_register_subject(&rows, pool_format(scratch, "%zu", number + 1));
        for (size_t v = 0; v < visits; v++)
            gp_append_indexed_row(&rows, s, batch->grid.items[schedules[s * visits + v]], NAN);
        population_measure(population, number, get_subject_arm(population, number), 0,
                           rows.times + s * visits, visits, rows.values + s * visits);
    }
    return gp_add_buffered_rows(pool, data, &rows);
}

/* Current state of one strategy's simulated study. */
typedef struct {
    const StrategySimulation *tournament;
    Repetition *repetition;
    const Population *population;
    Pool *pool;
    const GpData *data;
    const GpFit *fit;
} SimulatedStudy;

static const uint16_t *choose_schedules(const SimulatedStudy *run, ScheduleMethod timing,
                                        size_t subjects)
{
    QuickDesignRequest batch = run->tournament->batch;
    batch.subject_count = subjects;
    batch.seed = run->population->seed;
    batch.stage = batch.first_index = run->data->subject_count;
    return schedules_choose(run->pool, timing, run->fit, &batch, &run->repetition->error);
}

static bool enrol_subjects(SimulatedStudy *run, const uint16_t *schedules, size_t subjects)
{
    QuickDesignRequest batch = run->tournament->batch;
    batch.subject_count = subjects;
    if (!schedules)
        return false;
    run->data = population_enrol_batch(run->pool, run->population, run->data, &batch, schedules);
    if (run->population->arm_count)
        run->data = gp_data_set_regressors(
            run->pool, run->data,
            (GpRegressors){.arm_count = run->population->arm_count,
                           .arms = population_list_arms(run->pool, run->population,
                                                        run->data->subject_count)});
    if (!repetition_report_progress(run->repetition))
        return false;
    run->fit = gp_fit_model(run->pool, run->data, &run->tournament->settings, nullptr,
                            &run->repetition->error);
    return run->fit;
}

static double compute_mse(const Forecast *forecasts, Transform transform, const double *truth,
                          size_t count)
{
    double sum = 0;
    for (size_t t = 0; t < count; t++)
        sum += pow(back_transform_forecast(forecasts[t], transform).mean - truth[t], 2);
    return sum / (double)count;
}

static double compute_difference_mse(Pool *pool, const SimulatedStudy *run,
                                     const GpPosterior *posterior)
{
    const Population *population = run->population;
    const Transform transform = run->tournament->settings.transform;
    const double *control_mean =
        population_compute_mean(pool, population, transform, (double[MAX_ARMS]){1});
    double sum = 0;
    for (size_t arm = 1; arm < population->arm_count; arm++) {
        double weights[MAX_ARMS] = {};
        weights[arm] = 1;
        double *truth = population_compute_mean(pool, population, transform, weights);
        for (size_t t = 0; t < population->times.count; t++)
            truth[t] =
                transform_apply(transform, truth[t]) - transform_apply(transform, control_mean[t]);
        weights[0] = -1;
        sum += compute_mse(gp_predict_combination(pool, posterior, weights), TRANSFORM_NONE, truth,
                           population->times.count);
    }
    return sum / (double)(population->arm_count - 1);
}

/* Returns the RMSE of run->fit against the true curves; NaN on failure. */
static double compute_rmse(Pool *pool, const SimulatedStudy *run)
{
    const StrategySimulation *simulation = run->tournament;
    const Transform transform = simulation->settings.transform;
    const Times times = run->population->times;
    const GpPosterior *posterior =
        gp_posterior_new(pool, run->fit, times, nullptr, &run->repetition->error);
    if (!posterior)
        return NAN;
    if (simulation->scored_curves == SCORED_DIFFERENCE)
        return sqrt(compute_difference_mse(pool, run, posterior));
    double arm_weights[MAX_ARMS] = {};
    for (size_t i = 0; i < run->data->subject_count; i++)
        arm_weights[get_subject_arm(run->population, i)] += 1 / (double)run->data->subject_count;
    if (simulation->scored_curves == SCORED_MEAN)
        return sqrt(compute_mse(
            gp_predict_mean(pool, posterior), transform,
            population_compute_mean(pool, run->population, transform, arm_weights), times.count));
    const Forecast *curves = gp_predict_curves(pool, posterior, gp_fit_get_data(run->fit), nullptr,
                                               &run->repetition->error);
    double sum = curves ? 0 : NAN;
    for (size_t i = simulation->pilot_count; curves && i < run->data->subject_count; i++)
        sum += compute_mse(curves + i * times.count, transform,
                           population_generate_curve(pool, run->population, i,
                                                     get_subject_arm(run->population, i)),
                           times.count);
    return sqrt(sum / (double)(run->data->subject_count - simulation->pilot_count));
}

static bool simulate_stage(SimulatedStudy *run, Strategy strategy, const uint16_t *planned)
{
    const size_t subjects = run->tournament->batch.subject_count;
    switch (strategy) {
    case STRATEGY_SINGLE:
        for (size_t s = 0; s < subjects; s++)
            if (!enrol_subjects(run, choose_schedules(run, TIMING_DESIGNED, 1), 1))
                return false;
        return true;
    case STRATEGY_STATIC:
        return enrol_subjects(run, planned, subjects);
    case STRATEGY_EQUISPACED:
        return enrol_subjects(run, choose_schedules(run, TIMING_EQUISPACED, subjects), subjects);
    case STRATEGY_RANDOM:
        return enrol_subjects(run, choose_schedules(run, TIMING_RANDOM, subjects), subjects);
    default:
        return enrol_subjects(run, choose_schedules(run, TIMING_DESIGNED, subjects), subjects);
    }
}

static bool simulate_strategy(SimulatedStudy *run, Strategy strategy)
{
    const StrategySimulation *simulation = run->tournament;
    const QuickDesignRequest *batch = &simulation->batch;
    const uint16_t *plan = nullptr;
    if (strategy == STRATEGY_STATIC) {
        plan =
            choose_schedules(run, TIMING_DESIGNED, batch->subject_count * simulation->stage_count);
        if (!plan)
            return false;
    }
    for (size_t stage = 0; stage < simulation->stage_count; stage++) {
        /* Similar schedules may be adjacent in `plan`, so each stage takes a strided subset. With
         * arms, it takes consecutive subjects, which keeps each in its arm. */
        uint16_t *planned = NEW(run->pool, uint16_t, (batch->subject_count * batch->visit_count));
        for (size_t s = 0; plan && s < batch->subject_count; s++)
            for (size_t v = 0; v < batch->visit_count; v++)
                planned[s * batch->visit_count + v] =
                    plan[(run->population->arm_count ? stage * batch->subject_count + s
                                                     : s * simulation->stage_count + stage) *
                             batch->visit_count +
                         v];
        if (!simulate_stage(run, strategy, planned))
            return false;
        SCOPED_POOL(scratch);
        const double rmse = compute_rmse(scratch, run);
        if (isnan(rmse))
            return false;
        repetition_add_rmse(run->repetition, rmse);
    }
    return true;
}

bool gp_simulate_repetition(const void *context, Repetition *repetition)
{
    const StrategySimulation *simulation = context;
    Population population = *simulation->population;
    population.seed =
        hash_word(hash_word(population.seed, simulation->batch.seed), repetition->index);
    SCOPED_POOL(pilot_pool);
    SimulatedStudy pilot = {simulation, repetition,     &population,
                            pilot_pool, &gp_empty_data, nullptr};
    bool ok =
        enrol_subjects(&pilot, choose_schedules(&pilot, TIMING_RANDOM, simulation->pilot_count),
                       simulation->pilot_count);
    for (Strategy strategy = 0; ok && strategy < STRATEGY_COUNT; strategy++) {
        SCOPED_POOL(pool);
        SimulatedStudy run = pilot;
        run.pool = pool;
        ok = simulate_strategy(&run, strategy);
    }
    return ok;
}
