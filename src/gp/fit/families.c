/* Hyperpriors are in standard units and relative to the residual variance, so they are independent
 * of the data set; they only favour smooth curves. */
#include "gp/fit/families.h"

#include "base/parallel.h"

#include <math.h>
#include <stdlib.h>

typedef enum {
    TERM_CURVE = 1, /* the stationary kernel */
    TERM_LEVEL = 2, /* a random intercept */
    TERM_SLOPE = 4, /* a random slope */
    TERM_LINE = TERM_LEVEL | TERM_SLOPE,
    TERM_NONSTATIONARY = 8, /* time-varying and mean-dependent terms */
    ALL_TERMS = TERM_CURVE | TERM_LINE | TERM_NONSTATIONARY,
} KernelTermFlags;

typedef struct {
    const char *name;
    Kernel shape;
    KernelTermFlags terms;
    double prior_weight;
} FamilySpec;

/* Ordered by descending cost, for load balancing. Stationary families have low prior weight:
 * dropout after high values masks increasing variance, and biases the mean. */
static const FamilySpec family_specs[] = {
    {"nonstationary, smooth", KERNEL_SE, ALL_TERMS, 3},
    {"nonstationary, flexible", KERNEL_MATERN52, ALL_TERMS, 3},
    {"stationary se", KERNEL_SE, TERM_CURVE, 0.05},
    {"stationary matern52", KERNEL_MATERN52, TERM_CURVE, 0.05},
    {"stationary matern32", KERNEL_MATERN32, TERM_CURVE, 0.05},
    {"stationary exponential", KERNEL_EXPONENTIAL, TERM_CURVE, 0.05},
    {"intercept and slope", KERNEL_SE, TERM_LINE, 1},
    {"intercept", KERNEL_SE, TERM_LEVEL, 1},
    {"intercept, slope and serial", KERNEL_EXPONENTIAL, TERM_LINE | TERM_CURVE, 1},
};

static const double TOLERANCE = 0.02; /* in log evidence */

/* Minimum log likelihood gain for selecting a periodic kernel. */
static constexpr double MIN_CYCLIC_GAIN = 1;

/* Lower bound of the noise variance, as a fraction of its stationary estimate. Otherwise a time at
 * which all values tie, such as zero counts, would dominate the likelihood. */
static const double MIN_NOISE_FRACTION = 0.1;

/* Frees a linear coefficient, and cosine coefficients with decreasing prior sd. */
static void add_basis_parameters(MapEstimate *estimate, Parameter curve, double trend_sd,
                                 double cosine_sd)
{
    for (size_t j = 0; j < COSINE_TERMS; j++)
        add_free_parameter(estimate, curve + j, 0, j ? cosine_sd / (double)j : trend_sd);
}

/* Initial values for all families: mean kernel, noise and log residual variance. */
typedef struct {
    MapEstimate estimate;
    double log_variance;
    double period; /* 0 unless the curves are periodic */
} SharedEstimate;

/* The two kernel shapes get different mean-dependent terms, to diversify the mixture. */
static void add_mean_dependent_terms(MapEstimate *estimate, double log_variance)
{
    add_free_parameter(estimate, SIZE, log_variance - 2.5, 2);
    add_free_parameter(estimate, TIMING, log_variance - 3, 2);
    add_free_parameter(estimate, TIMING_LENGTH, log(0.5), 1);
    if (estimate->mode.shape == KERNEL_SE) {
        add_free_parameter(estimate, BASE, 0, 1);
        add_free_parameter(estimate, GROWTH, log_variance - 3, 2);
        add_free_parameter(estimate, GROWTH_LENGTH, log(0.3), 0.8);
    } else {
        for (size_t j = COSINE_TERMS; j < CURVE_TERMS; j++)
            add_free_parameter(estimate, AMPLITUDE + j, 0, 0.3);
    }
}

static MapEstimate build_initial_estimate(Kernel shape, KernelTermFlags terms,
                                          const SharedEstimate *shared)
{
    MapEstimate estimate = shared->estimate;
    const double log_variance = shared->log_variance;
    estimate.mode.shape = shape;
    if (terms & TERM_NONSTATIONARY || shape == KERNEL_MATERN52)
        estimate.mode.period = shared->period;
    if (terms & TERM_CURVE) {
        add_free_parameter(&estimate, VARIANCE,
                           log_variance - (terms == TERM_CURVE          ? 0
                                           : terms & TERM_NONSTATIONARY ? 1
                                                                        : 2),
                           1.5);
        add_free_parameter(&estimate, LENGTH, log(0.25), 0.8);
    }
    if (terms & TERM_LEVEL)
        add_free_parameter(&estimate, LEVEL, log_variance - 1, 1.5);
    if (terms & TERM_SLOPE) {
        add_free_parameter(&estimate, SLOPE, log_variance, 1.5);
        add_free_parameter(&estimate, PIVOT, 0.1, 0.5);
    }
    if (terms & TERM_NONSTATIONARY) {
        add_free_parameter(&estimate, ROUGH, log_variance - 3, 2);
        add_free_parameter(&estimate, ROUGH_LENGTH, log(0.25), 1);
        add_basis_parameters(&estimate, AMPLITUDE, 0.6, 0.12);
        add_basis_parameters(&estimate, WARP, 0.6, 0.2);
        if (!estimate.mode.has_constant_noise)
            add_basis_parameters(&estimate, NOISE_CURVE, 0.8, 0.15);
    }
    if (terms & TERM_NONSTATIONARY && !estimate.mode.is_tied)
        add_mean_dependent_terms(&estimate, log_variance);
    return estimate;
}

static bool init_shared_estimate(const GpFitContext *context, const FitSample *sample,
                                 SharedEstimate *shared)
{
    const FitSettings *settings = context->settings;
    MapEstimate *estimate = &shared->estimate;
    *shared = (SharedEstimate){.estimate.mode = init_kernel_parameters(KERNEL_SE)};
    if (isnan(settings->mean) || isnan(settings->c)) {
        if (!mean_fit_smoother(context, sample, estimate))
            return false;
        shared->log_variance = estimate->mode.values[NOISE];
        add_free_parameter(estimate, MEAN_ROUGH, shared->log_variance - 5, 3);
    } else {
        estimate->mode.is_tied = true;
        estimate->mode.values[PRIOR_COUNT] = log(settings->c);
    }
    if (isnan(settings->noise)) {
        add_free_parameter(estimate, NOISE, shared->log_variance - 2, 2);
        /* With noise closer to the nugget, rounding error would rank the families. */
        context->fit->scaling.min_noise += 1e-6 * exp(shared->log_variance);
    } else {
        estimate->mode.values[NOISE] = standardize_log_variance(context, settings->noise);
        estimate->mode.has_constant_noise = true;
        estimate->prior.sd[NOISE] = 0;
    }
    return true;
}

typedef struct {
    const FitSample *sample;
    Monitor *monitor;
    KernelFamily *families;
} FamilyJob;

static void estimate_family(void *context, size_t index)
{
    const FamilyJob *job = context;
    MapEstimate *estimate = &job->families[index].estimate;
    Error ignored;
    if (!maximize_posterior(job->sample, estimate, TOLERANCE, job->monitor, &ignored))
        estimate->log_evidence = NAN;
}

static int compare_log_evidence(const void *a, const void *b)
{
    const double left = ((const KernelFamily *)a)->estimate.log_evidence;
    const double right = ((const KernelFamily *)b)->estimate.log_evidence;
    return (left < right) - (left > right);
}

/* Sorts `families` by descending log evidence, and removes those whose estimation fails. */
static bool estimate_in_parallel(const GpFitContext *context, const FitSample *sample,
                                 KernelFamilies *families)
{
    FamilyJob job = {sample, context->monitor, families->items};
    const size_t count = families->count;
    parallel_for(count, estimate_family, &job);
    families->count = 0;
    for (size_t f = 0; f < count; f++)
        if (isfinite(families->items[f].estimate.log_evidence))
            families->items[families->count++] = families->items[f];
    qsort(families->items, families->count, sizeof *families->items, compare_log_evidence);
    return monitor_report_progress(context->monitor, "fitting", 0.6, context->error) &&
           (families->count ||
            FAIL(context->error, "no covariance fits these data; try a larger `set noise=`"));
}

static bool set_mean_shape(const GpFitContext *context, const FitSample *sample,
                           const Parameters *p)
{
    Standardization *scaling = &context->fit->scaling;
    MeanCurve mean;
    if (!mean_curve_fit(context, sample, p, build_covariances(context->scratch, sample, p), &mean))
        return false;
    mean.parameters.values[MEAN_ROUGH] = -INFINITY;
    double times[PROFILE_NODES];
    for (size_t n = 0; n < PROFILE_NODES; n++)
        times[n] = get_node_time(n);
    init_mean_basis(scaling, mean_curve_evaluate(context->scratch, scaling, &mean,
                                                 (Times){PROFILE_NODES, times}));
    return true;
}

/* Fits a stationary kernel to set the mean shape, the minimum noise and the period. */
static bool run_preliminary_fit(const GpFitContext *context, const FitSample *sample,
                                SharedEstimate *shared)
{
    MapEstimate stationary = build_initial_estimate(KERNEL_MATERN52, TERM_CURVE, shared);
    if (!maximize_posterior(sample, &stationary, TOLERANCE, context->monitor, context->error))
        return false;
    const Parameters *mode = &stationary.mode;
    Parameters cyclic = *mode;
    cyclic.period = 1 + 1 / (double)(sample->data->distinct_count - 1);
    if (compute_log_posterior(sample, &stationary.prior, &cyclic, nullptr) >
        compute_log_posterior(sample, &stationary.prior, mode, nullptr) + MIN_CYCLIC_GAIN)
        shared->period = cyclic.period;
    for (size_t j = MEAN_VARIANCE; j < PARAMETER_COUNT; j++)
        shared->estimate.mode.values[j] = mode->values[j];
    if (!mode->has_constant_noise)
        context->fit->scaling.min_noise += MIN_NOISE_FRACTION * exp(mode->values[NOISE]);
    if (!mode->is_tied && !set_mean_shape(context, sample, mode))
        return false;
    mean_limit_smoothing(context, mode);
    return true;
}

bool families_estimate(const GpFitContext *context, const FitSample *sample,
                       KernelFamilies *families)
{
    SharedEstimate shared;
    if (!init_shared_estimate(context, sample, &shared) ||
        !run_preliminary_fit(context, sample, &shared) ||
        !monitor_report_progress(context->monitor, "fitting", 0.2, context->error))
        return false;
    *families = (KernelFamilies){COUNT_OF(family_specs),
                                 NEW(context->scratch, KernelFamily, COUNT_OF(family_specs))};
    for (size_t r = 0; r < COUNT_OF(family_specs); r++)
        families->items[r] = (KernelFamily){
            family_specs[r].name, family_specs[r].prior_weight,
            build_initial_estimate(family_specs[r].shape, family_specs[r].terms, &shared)};
    return estimate_in_parallel(context, sample, families);
}
