/* Arm and covariate effects: their prior, and their removal from the data that K is fitted to. */
#include "gp/fit/fit_internal.h"
#include "gp/model/stack.h"

#include <math.h>

constexpr size_t MAX_EXACT_KNOTS = 64;
constexpr size_t SPACED_KNOT_COUNT = 32;
constexpr size_t PASS_COUNT = 3;
constexpr size_t MAX_WIDENING_STEPS = 16;

/* The narrowest prior of an effect, in units of the total sd of the values, which includes the
 * effects. The data can only widen it. */
static constexpr double LINE_VARIANCE = 25;
static constexpr double MIN_SMOOTH_VARIANCE = 0.5;
static constexpr double MAX_SMOOTH_LENGTH = 0.5;

/* At a time where enough subjects are measured, each effect has a free value: its prior variance is
 * at least this multiple of its sampling variance. */
static constexpr double MIN_VISIT_VARIANCE_FACTOR = 2000;
static constexpr double MIN_SUBJECT_FRACTION = 0.15;
static constexpr double MIN_SUBJECTS_PER_ARM = 2;

/* A widening step multiplies a variance by this, and must gain this much log likelihood. */
static constexpr double WIDENING_FACTOR = 4;
static constexpr double MIN_LIKELIHOOD_GAIN = 1;

/* Moments of the residuals, in standard units. They define a working covariance for generalised
 * least squares: an exponential kernel plus noise. */
typedef struct {
    double variance;
    double step_variance; /* half the mean squared change between successive visits */
    double step;          /* the mean time between them */
} ResidualMoments;

static GpPrior build_working_prior(Pool *pool, const EffectKernel *effects, Times knots,
                                   ResidualMoments moments)
{
    const double unit = pow(effects->scaling.scale, 2);
    const double noise = fmin(moments.step_variance, moments.variance) / 2;
    const double variance = moments.variance - noise;
    const double rate = noise / (variance * moments.step * effects->scaling.span);
    Matrix *covariance = matrix_new(pool, knots.count, knots.count);
    double *noises = NEW(pool, double, knots.count), *mean = NEW(pool, double, knots.count);
    for (size_t i = 0; i < knots.count; i++) {
        for (size_t j = 0; j < knots.count; j++)
            AT(covariance, i, j) =
                unit * variance * exp(-rate * fabs(knots.items[i] - knots.items[j]));
        noises[i] = unit * noise;
        mean[i] = effects->scaling.centre;
    }
    return (GpPrior){1, knots, {mean, nullptr, 1}, covariance, noises, nullptr};
}

/* Returns times x nodes weights that interpolate linearly, and are constant beyond the ends. */
static Matrix *build_linear_weights(Pool *pool, Times nodes, Times times)
{
    Matrix *weights = matrix_new(pool, times.count, nodes.count);
    for (size_t t = 0; t < times.count; t++) {
        const size_t next = times_find_lower_bound(nodes, times.items[t]);
        if (!next || next == nodes.count) {
            AT(weights, t, next ? next - 1 : 0) = 1;
            continue;
        }
        AT(weights, t, next) =
            (times.items[t] - nodes.items[next - 1]) / (nodes.items[next] - nodes.items[next - 1]);
        AT(weights, t, next - 1) = 1 - AT(weights, t, next);
    }
    return weights;
}

Matrix *effects_build_covariance(Pool *pool, const EffectKernel *effects, Times times)
{
    const Times standard = standardize_times(pool, &effects->scaling, times);
    Parameters smooth = effects->kernel;
    smooth.values[MEAN_ROUGH] = -INFINITY;
    Matrix *covariance =
        kernel_build_mean_covariance(pool, &effects->scaling, &smooth, standard, standard);
    if (effects->visit_times.count) {
        const Matrix *weights = build_linear_weights(pool, effects->visit_times, times);
        matrix_multiply("NT", exp(effects->kernel.values[MEAN_ROUGH]), weights, weights, 1,
                        covariance);
    }
    gsl_matrix_scale(covariance, pow(effects->scaling.scale, 2));
    return covariance;
}

/* Returns the sums of each curve of the stack about `mean`, with the other curves held there. For
 * an arm they are about the population mean instead. */
static GpSums *split_sums(Pool *pool, const GpSums *sums, const GpData *data, const double *mean,
                          double centre)
{
    const size_t curve_count = gp_count_mean_curves(&data->regressors);
    const size_t arm_count = gp_count_arm_curves(&data->regressors);
    const size_t size = sums->information->size1, n = size / curve_count;
    double z[MAX_MEAN_CURVES];
    gp_get_average_row(data, z);
    const double *average = stack_combine_curves(pool, mean, z, curve_count, n);
    GpSums *parts = NEW(pool, GpSums, curve_count);
    double *offset = NEW(pool, double, size);
    for (size_t j = 0; j < curve_count; j++) {
        for (size_t k = 0; k < size; k++)
            offset[k] = k / n < arm_count ? (k / n == j ? average[k % n] : mean[k]) - centre
                                          : (k / n == j ? 0 : mean[k]);
        parts[j] = gp_sums_new(pool, n);
        for (size_t k = 0; k < n; k++) {
            const double *row = &AT(sums->information, j * n + k, 0);
            memcpy(&AT(parts[j].information, k, 0), row + j * n, n * sizeof *row);
            parts[j].score[k] = sums->score[j * n + k] - cblas_ddot((int)size, row, 1, offset, 1);
        }
    }
    return parts;
}

/* The marginal log likelihood of the curves in `parts`, as if they were independent. */
static double score_effect_prior(const EffectKernel *effects, Times knots, const GpSums *parts,
                                 size_t count)
{
    SCOPED_POOL(pool);
    const MeanPrior prior = {NEW(pool, double, knots.count),
                             effects_build_covariance(pool, effects, knots), 1};
    double sum = 0;
    for (size_t j = 0; j < count; j++) {
        GpPopulation population;
        if (!gp_solve_population(pool, prior, &parts[j], 0, &population))
            return -INFINITY;
        sum += population.log_likelihood;
    }
    return sum;
}

/* Raises the variances and shortens the length while the likelihood gains. A variance that was
 * raised is raised once more, as the most likely one would still shrink the effects. */
static void widen_effect_prior(EffectKernel *effects, Times knots, const GpSums *parts,
                               size_t count)
{
    static const Parameter moves[] = {MEAN_VARIANCE, MEAN_ROUGH, MEAN_LENGTH};
    const double steps[] = {log(WIDENING_FACTOR), log(WIDENING_FACTOR), -log(2)};
    const Parameters start = effects->kernel;
    double *values = effects->kernel.values;
    double score = score_effect_prior(effects, knots, parts, count);
    for (size_t iteration = 0; iteration < MAX_WIDENING_STEPS; iteration++) {
        size_t best = NOT_FOUND;
        double best_score = score + MIN_LIKELIHOOD_GAIN;
        for (size_t m = 0; m < COUNT_OF(moves); m++) {
            const double value = values[moves[m]];
            values[moves[m]] += steps[m];
            const double trial = score_effect_prior(effects, knots, parts, count);
            values[moves[m]] = value;
            if (trial > best_score) {
                best = m;
                best_score = trial;
            }
        }
        if (best == NOT_FOUND)
            break;
        values[moves[best]] += steps[best];
        score = best_score;
    }
    if (score > score_effect_prior(&(EffectKernel){effects->scaling, start, effects->visit_times},
                                   knots, parts, count)) {
        values[MEAN_VARIANCE] += steps[0];
        values[MEAN_ROUGH] += steps[1];
    }
}

static Parameters get_narrowest_kernel(const GpData *data, ResidualMoments moments)
{
    const double arm_size =
        (double)data->subject_count / (double)gp_count_arm_curves(&data->regressors);
    Parameters kernel = init_kernel_parameters(KERNEL_MATERN52);
    kernel.values[MEAN_LINE] = log(LINE_VARIANCE);
    kernel.values[MEAN_VARIANCE] = log(MIN_SMOOTH_VARIANCE);
    kernel.values[MEAN_LENGTH] = log(MAX_SMOOTH_LENGTH);
    kernel.values[MEAN_ROUGH] = log(MIN_VISIT_VARIANCE_FACTOR * moments.step_variance / arm_size);
    return kernel;
}

/* Returns the times at which enough subjects are measured; none if there are too many. */
static Times find_visit_times(Pool *pool, const GpData *data)
{
    SCOPED_POOL(scratch);
    const Times distinct = {data->distinct_count, data->distinct_times};
    double *counts = NEW(scratch, double, distinct.count);
    for (size_t p = 0; p < data->pattern_count; p++) {
        const size_t subject = data->subjects_by_pattern[data->pattern_offsets[p]];
        for (size_t row = data->row_offsets[subject]; row < data->row_offsets[subject + 1]; row++)
            counts[times_find_lower_bound(distinct, data->times[row])] +=
                (double)(data->pattern_offsets[p + 1] - data->pattern_offsets[p]);
    }
    const double min_count =
        fmax(MIN_SUBJECT_FRACTION * (double)data->subject_count,
             MIN_SUBJECTS_PER_ARM * (double)gp_count_arm_curves(&data->regressors));
    double *times = NEW(pool, double, MAX_EXACT_KNOTS);
    size_t count = 0;
    for (size_t t = 0; t < distinct.count; t++)
        if (counts[t] >= min_count) {
            if (count == MAX_EXACT_KNOTS)
                return (Times){};
            times[count++] = distinct.items[t];
        }
    return (Times){count, times};
}

/* Returns the distinct times if there are few, and otherwise spaced knots and `visit_times`. */
static Times choose_working_knots(Pool *pool, const GpData *data, const EffectKernel *effects)
{
    if (data->distinct_count <= MAX_EXACT_KNOTS)
        return (Times){data->distinct_count, data->distinct_times};
    const Standardization *scaling = &effects->scaling;
    const Times standard = sample_choose_knots(pool, scaling, data, 0, SPACED_KNOT_COUNT);
    double *times = NEW(pool, double, standard.count);
    for (size_t k = 0; k < standard.count; k++)
        times[k] = scaling->origin + scaling->span * standard.items[k];
    return knots_choose(pool, effects->visit_times, (Times){standard.count, times},
                        scaling->span / (2 * MAX_EXACT_KNOTS));
}

/* Writes each measurement's residual about its subject's mean, and the population mean there. */
static void compute_residuals(const GpData *data, Times knots, const double *stack,
                              double *residuals, double *averages)
{
    SCOPED_POOL(pool);
    const size_t curve_count = gp_count_mean_curves(&data->regressors);
    double z[MAX_MEAN_CURVES];
    gp_get_average_row(data, z);
    const double *average = stack_combine_curves(pool, stack, z, curve_count, knots.count);
    Stencil *stencils = NEW(pool, Stencil, data->max_visit_count);
    for (size_t p = 0; p < data->pattern_count; p++)
        for (size_t s = data->pattern_offsets[p]; s < data->pattern_offsets[p + 1]; s++) {
            const size_t subject = data->subjects_by_pattern[s];
            gp_get_regressor_row(&data->regressors, subject, z);
            for (size_t v = 0; v < gp_count_visits(data, subject); v++) {
                const size_t row = data->row_offsets[subject] + v;
                if (s == data->pattern_offsets[p])
                    stencils[v] = stencil_build(knots, data->times[row]);
                averages[row] = stencil_interpolate(&stencils[v], average);
                residuals[row] = data->values[row] - stack_interpolate(&stencils[v], stack, z,
                                                                       curve_count, knots.count);
            }
        }
}

static ResidualMoments compute_moments(const GpData *data, const double *residuals,
                                       const Standardization *scaling)
{
    constexpr double min_variance = 1e-8;
    double squares = 0, step_squares = 0, steps = 0;
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++) {
            squares += pow(residuals[row] / scaling->scale, 2);
            if (row > data->row_offsets[i]) {
                step_squares += pow((residuals[row] - residuals[row - 1]) / scaling->scale, 2);
                steps += (data->times[row] - data->times[row - 1]) / scaling->span;
            }
        }
    const double variance = fmax(squares / (double)data->count, min_variance);
    const double step_count = (double)(data->count - data->subject_count);
    return steps > 0
               ? (ResidualMoments){variance, fmax(step_squares / step_count / 2, min_variance),
                                   steps / step_count}
               : (ResidualMoments){variance, variance, 1};
}

/* Sets effects->kernel, and returns the posterior mean of the stack; nullptr on failure. */
static const double *estimate_effects(Pool *pool, const GpData *data, Times knots,
                                      ResidualMoments moments, EffectKernel *effects)
{
    GpPrior prior = build_working_prior(pool, effects, knots, moments);
    GpSums sums;
    if (!gp_compute_sums(pool, &prior, data, &sums))
        return nullptr;
    effects->kernel = get_narrowest_kernel(data, moments);
    EffectKernel common = *effects; /* wide enough for any population mean */
    common.kernel.values[MEAN_VARIANCE] = log(LINE_VARIANCE);
    common.kernel.values[MEAN_LENGTH] = log(2.0 / SPACED_KNOT_COUNT);
    prior.mu.covariance = effects_build_covariance(pool, &common, knots);
    GpPopulation population;
    for (bool is_widened = false;; is_widened = true) {
        prior.effect_covariance = effects_build_covariance(pool, effects, knots);
        if (!gp_solve_population(pool, prior_stack_mean(pool, &prior, &data->regressors), &sums,
                                 data->count, &population))
            return nullptr;
        if (is_widened)
            return population.mean;
        widen_effect_prior(effects, knots,
                           split_sums(pool, &sums, data, population.mean, effects->scaling.centre),
                           gp_count_mean_curves(&data->regressors));
    }
}

const GpData *remove_effects(const GpFitContext *context)
{
    GpFit *fit = context->fit;
    const GpData *data = fit->data;
    Pool *scratch = context->scratch;
    EffectKernel *effects = NEW(context->pool, EffectKernel, 1);
    effects->scaling = fit->scaling;
    effects->visit_times = find_visit_times(context->pool, data);
    const Times knots = choose_working_knots(scratch, data, effects);
    double *residuals = NEW(scratch, double, data->count);
    double *values = NEW(scratch, double, data->count);
    const double df = gp_count_residual_df(data);
    /* Residuals have df degrees of freedom, where the fit of one mean expects subjects - 1. */
    const double inflation = df < 1 ? 1 : sqrt((double)(data->subject_count - 1) / df);
    ResidualMoments moments = {0.5, 0.1, 0.25};
    for (size_t pass = 0; pass < PASS_COUNT; pass++) {
        if (!monitor_report_progress(context->monitor, "fitting", 0, context->error))
            return nullptr;
        SCOPED_POOL(pool);
        const double *stack = estimate_effects(pool, data, knots, moments, effects);
        if (!stack) {
            error_set(context->error, SINGULAR_VISITS);
            return nullptr;
        }
        compute_residuals(data, knots, stack, residuals, values);
        moments = compute_moments(data, residuals, &fit->scaling);
    }
    for (size_t row = 0; row < data->count; row++)
        values[row] += inflation * residuals[row];
    fit->effects = effects;
    return gp_data_set_regressors(scratch, gp_data_replace_values(scratch, data, values),
                                  (GpRegressors){});
}
