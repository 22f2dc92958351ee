#include "stats/strategy_simulation.h"

#include "base/parallel.h"

#include <gsl/gsl_statistics_double.h>

typedef struct RepetitionJob {
    RepetitionFunction *simulate;
    const void *context;
    Monitor *monitor;
    Repetition *repetitions;
    size_t total_stage_count;
    atomic_size_t finished_stage_count;
    atomic_bool failed;
} RepetitionJob;

void repetition_add_rmse(Repetition *repetition, double rmse)
{
    *repetition->next_rmse++ = rmse;
    repetition->job->finished_stage_count++;
}

bool repetition_report_progress(Repetition *repetition)
{
    const RepetitionJob *job = repetition->job;
    const double fraction = (double)job->finished_stage_count / (double)job->total_stage_count;
    return monitor_report_progress(job->monitor, "simulating", fraction, &repetition->error);
}

static void run_repetition(void *context, size_t index)
{
    RepetitionJob *job = context;
    if (!job->failed && !job->simulate(job->context, &job->repetitions[index]))
        job->failed = true;
}

/* `rmse` is repeats x strategies x stages. */
static void summarize_errors(Pool *pool, StrategyComparison *comparison, const double *rmse)
{
    const size_t repeats = comparison->repeats, stages = comparison->stages;
    const size_t stride = comparison->strategy_count * stages;
    double *means = NEW(pool, double, stride), *differences = NEW(pool, double, repeats);
    double *standard_errors = NEW(pool, double, comparison->strategy_count);
    for (size_t i = 0; i < stride; i++)
        means[i] = gsl_stats_mean(rmse + i, stride, repeats);
    const double *final_rmse = rmse + stages - 1;
    for (size_t s = 0; s < comparison->strategy_count; s++) {
        for (size_t r = 0; r < repeats; r++)
            differences[r] = final_rmse[r * stride + s * stages] - final_rmse[r * stride];
        standard_errors[s] =
            repeats > 1 ? gsl_stats_sd(differences, 1, repeats) / sqrt((double)repeats) : INFINITY;
    }
    comparison->mean_errors = means;
    comparison->standard_errors = standard_errors;
}

bool run_repetitions(Pool *pool, StrategyComparison *comparison, RepetitionFunction *simulate,
                     const void *context, Monitor *monitor, Error *error)
{
    const size_t repeats = comparison->repeats;
    const size_t stride = size_multiply(comparison->strategy_count, comparison->stages);
    RepetitionJob job = {simulate, context, monitor, NEW(pool, Repetition, repeats),
                         .total_stage_count = size_multiply(repeats, stride)};
    double *rmse = NEW(pool, double, job.total_stage_count);
    for (size_t r = 0; r < repeats; r++)
        job.repetitions[r] = (Repetition){r, rmse + r * stride, .job = &job};
    parallel_for(repeats, run_repetition, &job);
    for (size_t r = 0; r < repeats; r++)
        if (job.repetitions[r].error.message[0])
            return FAIL(error, "%s", job.repetitions[r].error.message);
    summarize_errors(pool, comparison, rmse);
    return true;
}
