/* kernel=auto: Bayesian model averaging over kernel families and their parameters, plus an
 * unstructured covariance part. */
#include "base/parallel.h"
#include "base/random.h"
#include "gp/fit/families.h"
#include "gp/fit/slice_sampler.h"

#include <math.h>

constexpr int MAX_SAMPLE_VISITS = 48;
constexpr int MAX_EXACT_KNOTS = 64;
constexpr int DEFAULT_KNOT_COUNT = 32;
constexpr int MAX_MEAN_KNOTS = 400;
constexpr int LARGE_SAMPLE_SIZE =
    4000; /* measurement count from which parameter uncertainty is negligible */

/* Limits in units of sample_estimate_work: one pass over the sample, and over the mean's sample;
 * all MCMC steps; and one pass over the data by all components. */
static const double MAX_WORK = 4e6, MAX_MEAN_WORK = 1e8;
static const double MAX_SAMPLING_WORK = 6e7, MAX_COMPONENT_WORK = 2e8;

/* Weights use evidence^TEMPERING_EXPONENT, as it is overconfident under misspecification. */
static const double TEMPERING_EXPONENT = 0.25;

static void compute_family_weights(const GpFitContext *context, KernelFamilies families)
{
    FitCandidate *candidates = NEW(context->pool, FitCandidate, families.count);
    double total = 0;
    for (size_t f = 0; f < families.count; f++) {
        const MapEstimate *estimate = &families.items[f].estimate;
        const double log_ratio = estimate->log_evidence - families.items[0].estimate.log_evidence;
        candidates[f] =
            (FitCandidate){families.items[f].name, estimate->effective_dof, log_ratio,
                           families.items[f].prior_weight * exp(TEMPERING_EXPONENT * log_ratio)};
        total += candidates[f].weight;
    }
    for (size_t f = 0; f < families.count; f++)
        candidates[f].weight /= total;
    context->fit->report.candidates = candidates;
    context->fit->report.candidate_count = families.count;
}

/* A range of consecutive draws from one family. */
typedef struct {
    const MapEstimate *estimate;
    size_t first, count;
} DrawRange;

typedef struct {
    const FitSample *sample;
    const Monitor *monitor;
    size_t steps;
    DrawRange *ranges;
    Parameters *draws;
} SamplingJob;

static void sample_range(void *context, size_t index)
{
    const SamplingJob *job = context;
    const DrawRange *range = &job->ranges[index];
    SCOPED_POOL(pool);
    draw_parameters(job->sample, range->estimate, random_new_stream(pool, 0, 0, index),
                    job->monitor, job->steps, job->draws + range->first, range->count);
}

/* Allocates `count` draws to the families by weight, in ranges of at most count / 2. */
static Parameters *sample_families(const GpFitContext *context, const FitSample *sample,
                                   KernelFamilies families, size_t count, size_t steps)
{
    SamplingJob job = {sample, context->monitor, steps, NEW(context->scratch, DrawRange, count),
                       NEW(context->pool, Parameters, count)};
    size_t range_count = 0, drawn = 0;
    double weight = 0;
    for (size_t f = 0; f < families.count; f++) {
        weight += context->fit->report.candidates[f].weight;
        for (const size_t end = (size_t)lround(weight * (double)count); drawn < end;) {
            const size_t length = end - drawn < count / 2 ? end - drawn : count / 2;
            job.ranges[range_count++] = (DrawRange){&families.items[f].estimate, drawn, length};
            drawn += length;
        }
    }
    parallel_for(range_count, sample_range, &job);
    return job.draws;
}

/* Small samples get the most draws: their posterior is widest and each pass is cheapest. */
static void build_components(const GpFitContext *context, const FitSample *sample,
                             KernelFamilies families)
{
    GpFit *fit = context->fit;
    const double pass_work =
        sample_estimate_work(sample->data) + pow((double)sample->knots.count, 3);
    const double max_passes = MAX_SAMPLING_WORK / pass_work;
    const bool use_mcmc = sample->data->count < LARGE_SAMPLE_SIZE;
    const size_t count = !use_mcmc ? 8 : max_passes > 600 ? 96 : max_passes > 48 ? 48 : 24;
    const size_t steps = use_mcmc ? (size_t)fmax(1, fmin(6, max_passes / (double)count)) : 0;
    const Parameters *draws = sample_families(context, sample, families, count, steps);
    fit->component_count = use_mcmc ? MAX_FIT_COMPONENTS : 1;
    while (fit->component_count > 1 &&
           (double)fit->component_count * sample_estimate_work(fit->data) > MAX_COMPONENT_WORK)
        fit->component_count /= 2;
    const size_t draw_count = count / fit->component_count;
    for (size_t m = 0; m < fit->component_count; m++)
        fit->components[m] = (MixtureComponent){.weight = 1 / (double)fit->component_count,
                                                .draw_count = draw_count,
                                                .draws = draws + m * draw_count};
    fit->components[fit->component_count] = (MixtureComponent){
        .weight = 1,
        .draw_count = 1,
        .draws = COPY(context->pool, Parameters, &families.items[0].estimate.mode, 1)};
}

/* A mu0 that is treated as known needs a larger subsample than the covariance. */
static bool fit_mean(const GpFitContext *context, FitSample sample, const Parameters *mode)
{
    const GpFit *fit = context->fit;
    Pool *scratch = context->scratch;
    if (sample.data != fit->data && !isnan(context->settings->c)) {
        const GpData *data = subsample_data(scratch, fit->data, MAX_MEAN_KNOTS, MAX_MEAN_WORK);
        sample = sample_new(
            scratch, &fit->scaling, data,
            sample_choose_knots(scratch, &fit->scaling, data, MAX_MEAN_KNOTS, MAX_EXACT_KNOTS));
    }
    return mean_set_kernel(context, &sample, mode);
}

bool fit_model_average(const GpFitContext *context)
{
    GpFit *fit = context->fit;
    Pool *scratch = context->scratch;
    const Standardization *scaling = &fit->scaling;
    const GpData *data = subsample_data(scratch, fit->data, MAX_SAMPLE_VISITS, MAX_WORK);
    const FitSample sample = sample_new(
        scratch, scaling, data,
        sample_choose_knots(scratch, scaling, data, MAX_EXACT_KNOTS, DEFAULT_KNOT_COUNT));
    fit->report.subject_count = data->subject_count;
    fit->report.observation_count = data->count;

    KernelFamilies families;
    if (!families_estimate(context, &sample, &families))
        return false;
    compute_family_weights(context, families);
    build_components(context, &sample, families);
    if (!monitor_report_progress(context->monitor, "fitting", 0.8, context->error))
        return false;

    const Parameters *mode = &families.items[0].estimate.mode;
    fit->spacing = fmin(compute_knot_spacing(scaling, mode), 1.0 / DEFAULT_KNOT_COUNT);
    add_unstructured_covariance(
        context, &sample,
        kernel_build_mean_covariance(scratch, scaling, mode, sample.knots, sample.knots));
    return monitor_report_progress(context->monitor, "fitting", 0.95, context->error) &&
           (mode->is_tied || fit_mean(context, sample, mode));
}
