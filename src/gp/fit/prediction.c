#include "gp/fit/prediction.h"

#include <math.h>
#include <string.h>

/* Effective number of independent draws averaged in one mixture component. */
static constexpr double DRAWS_PER_COMPONENT = 6;

/* Computes the mean and sd of a normal variable after the inverse of `transform`. */
static void back_transform_moments(Transform transform, double mean, double variance,
                                   double *original_mean, double *sd)
{
    if (transform == TRANSFORM_LOG) {
        *original_mean = exp(mean + variance / 2);
        *sd = *original_mean * sqrt(expm1(variance));
    } else if (transform == TRANSFORM_SQRT) {
        *original_mean = mean * mean + variance;
        *sd = sqrt(variance * (4 * mean * mean + 2 * variance));
    } else {
        *original_mean = mean;
        *sd = sqrt(variance);
    }
}

CurvePoint back_transform_forecast(Forecast forecast, Transform transform)
{
    const double observed = forecast.variance + forecast.noise_variance;
    const double half = BAND_95 * sqrt(forecast.variance), half_observed = BAND_95 * sqrt(observed);
    CurvePoint point = {.low = transform_invert(transform, forecast.mean - half),
                        .high = transform_invert(transform, forecast.mean + half),
                        .low_observed = transform_invert(transform, forecast.mean - half_observed),
                        .high_observed =
                            transform_invert(transform, forecast.mean + half_observed)};
    double observed_mean;
    back_transform_moments(transform, forecast.mean, forecast.variance, &point.mean, &point.sd);
    back_transform_moments(transform, forecast.mean, observed, &observed_mean, &point.sd_observed);
    point.sd_observed = hypot(point.sd_observed, observed_mean - point.mean);
    return point;
}

/* A mixture component conditioned on the study's data. */
typedef struct {
    GpPrior prior;
    GpPopulation population;
    const Matrix *predictive_covariance; /* K + P, for a held-out subject */
} ConditionedComponent;

struct GpPosterior {
    Times knots;
    size_t time_count;
    const size_t *time_knots;
    size_t component_count;
    const ConditionedComponent *components;
    const GpData *data;   /* the inliers; their regressors give the layout of the stacked mean */
    size_t curve_count;   /* of the stacked mean in `components` */
    const double *target; /* weights on the knots; nullptr to predict at the times */
};

static const Matrix *sum_covariances(Pool *pool, const Matrix *left, const Matrix *right)
{
    Matrix *sum = matrix_copy(pool, left);
    matrix_add(sum, 1, right);
    return sum;
}

static Times choose_posterior_knots(Pool *pool, const GpFit *fit, Times times,
                                    const GpData *held_out)
{
    const GpData *data = gp_fit_get_data(fit);
    Times distinct = {data->distinct_count, data->distinct_times};
    if (held_out) {
        double *all = NEW(pool, double, distinct.count + held_out->distinct_count);
        for (size_t i = 0; i < distinct.count; i++)
            all[i] = distinct.items[i];
        memcpy(all + distinct.count, held_out->distinct_times,
               held_out->distinct_count * sizeof *all);
        distinct = times_sort_unique(pool, all, distinct.count + held_out->distinct_count);
    }
    return knots_choose(pool, times, distinct, gp_fit_get_spacing(fit));
}

const GpPosterior *gp_posterior_new(Pool *pool, const GpFit *fit, Times times,
                                    const GpData *held_out, Error *error)
{
    const Times knots = choose_posterior_knots(pool, fit, times, held_out);
    size_t *time_knots = NEW(pool, size_t, times.count);
    for (size_t t = 0; t < times.count; t++)
        time_knots[t] = times_find_lower_bound(knots, times.items[t]);
    const size_t count = gp_fit_count_components(fit);
    const size_t curve_count = gp_count_mean_curves(&gp_fit_get_data(fit)->regressors);
    ConditionedComponent *components = NEW(pool, ConditionedComponent, count);
    for (size_t m = 0; m < count; m++) {
        components[m].prior = gp_fit_build_prior(pool, fit, m, knots);
        if (!gp_compute_population(pool, &components[m].prior, gp_fit_get_inliers(fit),
                                   &components[m].population)) {
            error_set(error, SINGULAR_VISITS);
            return nullptr;
        }
        if (curve_count == 1)
            components[m].predictive_covariance = sum_covariances(
                pool, components[m].prior.covariance, components[m].population.covariance);
    }
    const GpPosterior posterior = {knots,       times.count, time_knots,
                                   count,       components,  gp_fit_get_inliers(fit),
                                   curve_count, nullptr};
    return COPY(pool, GpPosterior, &posterior, 1);
}

const GpPosterior *gp_posterior_select_target(Pool *pool, const GpPosterior *posterior,
                                              const double *weights)
{
    double *target = NEW(pool, double, posterior->knots.count);
    for (size_t t = 0; t < posterior->time_count; t++)
        target[posterior->time_knots[t]] += weights[t];
    GpPosterior *copy = COPY(pool, GpPosterior, posterior, 1);
    copy->time_count = 1;
    copy->time_knots = COPY(pool, size_t, &posterior->knots.count, 1);
    copy->target = target;
    return copy;
}

/* Appends the target to the knots of `component` as one more variable, which has no noise. */
static void append_target(Pool *pool, const double *target, ConditionedComponent *component)
{
    const size_t n = component->prior.knots.count;
    const Matrix **covariances[] = {&component->prior.covariance,
                                    &component->population.covariance};
    for (size_t c = 0; c < COUNT_OF(covariances); c++) {
        Matrix *extended = matrix_new(pool, n + 1, n + 1);
        for (size_t i = 0; i < n; i++) {
            const double *row = &AT(*covariances[c], i, 0);
            memcpy(&AT(extended, i, 0), row, n * sizeof *row);
            AT(extended, i, n) = AT(extended, n, i) = cblas_ddot((int)n, row, 1, target, 1);
            AT(extended, n, n) += target[i] * AT(extended, i, n);
        }
        *covariances[c] = extended;
    }
    double *mean = pool_extend(pool, component->population.mean, n, 1, sizeof *mean);
    mean[n] = cblas_ddot((int)n, mean, 1, target, 1);
    component->population.mean = mean;
    component->prior.noise = pool_extend(pool, component->prior.noise, n, 1, sizeof(double));
}

/* Adds the variance of the mean curve over arms with the shares `z`, and over the covariates. */
static void add_effect_variance(const GpPosterior *posterior, const double *z, const double *stack,
                                const double *average, Matrix *covariance)
{
    SCOPED_POOL(pool);
    const size_t n = posterior->knots.count;
    const size_t arm_count = gp_count_arm_curves(&posterior->data->regressors);
    for (size_t j = 0; j < posterior->curve_count; j++) {
        const Matrix effect = matrix_wrap_array(COPY(pool, double, stack + j * n, n), n, 1);
        if (j < arm_count)
            cblas_daxpy((int)n, -1, average, 1, effect.data, 1);
        matrix_multiply("NT", j < arm_count ? z[j] : 1, &effect, &effect, 1, covariance);
    }
}

/* Returns the posterior of one population, whose mean is the stack weighted by `z`. With
 * `is_mixed`, its subjects are of unknown arm and covariates. */
static const GpPosterior *select_population(Pool *pool, const GpPosterior *posterior,
                                            const double *z, bool is_mixed)
{
    if (posterior->curve_count == 1 && !posterior->target)
        return posterior;
    ConditionedComponent *components =
        COPY(pool, ConditionedComponent, posterior->components, posterior->component_count);
    for (size_t m = 0; m < posterior->component_count; m++) {
        const GpPopulation stacked = components[m].population;
        const double *mean = stack_combine_curves(pool, stacked.mean, z, posterior->curve_count,
                                                  posterior->knots.count);
        Matrix *covariance =
            stack_combine_covariance(pool, stacked.covariance, z, posterior->curve_count);
        if (is_mixed)
            add_effect_variance(posterior, z, stacked.mean, mean, covariance);
        components[m].population = (GpPopulation){.mean = mean, .covariance = covariance};
        if (posterior->target)
            append_target(pool, posterior->target, &components[m]);
        components[m].predictive_covariance = sum_covariances(pool, components[m].prior.covariance,
                                                              components[m].population.covariance);
    }
    GpPosterior *selected = COPY(pool, GpPosterior, posterior, 1);
    selected->components = components;
    selected->curve_count = 1;
    selected->target = nullptr;
    return selected;
}

/* Adds `component` to `mixture` by West's incremental weighted variance update. */
static void add_to_mixture(Forecast *mixture, Forecast component, double fraction)
{
    const double deviation = component.mean - mixture->mean;
    mixture->mean += fraction * deviation;
    mixture->variance = (1 - fraction) * (mixture->variance + fraction * deviation * deviation) +
                        fraction * component.variance;
    mixture->noise_variance += fraction * (component.noise_variance - mixture->noise_variance);
}

/* Adds a log weight to *log_total by log-sum-exp; returns its fraction of the new total. */
static double accumulate_log_weight(double log_increment, double *log_total, bool is_first)
{
    if (is_first) {
        *log_total = log_increment;
        return 1;
    }
    *log_total = fmax(*log_total, log_increment) + log1p(exp(-fabs(*log_total - log_increment)));
    return exp(log_increment - *log_total);
}

Forecast *gp_predict_mean(Pool *pool, const GpPosterior *posterior)
{
    double z[MAX_MEAN_CURVES];
    gp_get_average_row(posterior->data, z);
    return gp_predict_combination(pool, posterior, z);
}

Forecast *gp_predict_combination(Pool *pool, const GpPosterior *posterior, const double *z)
{
    SCOPED_POOL(scratch);
    posterior = select_population(scratch, posterior, z, false);
    Forecast *forecasts = NEW(pool, Forecast, posterior->time_count);
    double total = 0;
    for (size_t m = 0; m < posterior->component_count; m++) {
        const ConditionedComponent *component = &posterior->components[m];
        total += component->prior.weight;
        for (size_t t = 0; t < posterior->time_count; t++) {
            const size_t knot = posterior->time_knots[t];
            const Forecast forecast = {component->population.mean[knot],
                                       AT(component->population.covariance, knot, knot), 0};
            add_to_mixture(&forecasts[t], forecast, component->prior.weight / total);
        }
    }
    /* Averaging draws within a component omits part of the between-draw variance. */
    for (size_t m = 0; m < posterior->component_count; m++)
        for (size_t t = 0; t < posterior->time_count; t++) {
            const ConditionedComponent *component = &posterior->components[m];
            const double mean = component->population.mean[posterior->time_knots[t]];
            forecasts[t].variance += (DRAWS_PER_COMPONENT - 1) * component->prior.weight *
                                     pow(mean - forecasts[t].mean, 2);
        }
    return forecasts;
}

/* The subjects of one visit pattern under one mixture component. */
typedef struct {
    Pool *pool;
    const GpPosterior *posterior;
    const ConditionedComponent *component;
    bool is_first, is_held_out;
    const GpData *data;
    size_t visit_count, subject_count;
    const size_t *subjects;
    Stencil *stencils;
    Matrix *factor;   /* Cholesky factor of B, plus P for held-out subjects */
    Matrix *whitened; /* factor^-1 (y - A mu): visits x subjects */
    Forecast *forecasts;
    double *log_totals; /* log weight sums, per subject or per measurement */
} PatternContext;

static bool factorize_pattern(PatternContext *group)
{
    const size_t n = group->visit_count;
    const GpPopulation *population = &group->component->population;
    group->factor = matrix_new(group->pool, n, n);
    prior_compute_visit_covariance(&group->component->prior, group->stencils, n,
                                   group->factor->data);
    if (group->is_held_out) {
        Matrix *shared = matrix_new(group->pool, n, n);
        stencils_gather(group->stencils, n, population->covariance, shared->data);
        matrix_add(group->factor, 1, shared);
    }
    if (!cholesky_factorize(group->factor))
        return false;
    group->whitened = matrix_new(group->pool, n, group->subject_count);
    for (size_t v = 0; v < n; v++) {
        const double mean = stencil_interpolate(&group->stencils[v], population->mean);
        for (size_t s = 0; s < group->subject_count; s++)
            AT(group->whitened, v, s) =
                group->data->values[group->data->row_offsets[group->subjects[s]] + v] - mean;
    }
    cholesky_whiten(group->factor, group->whitened);
    return true;
}

static double dot_columns(const Matrix *a, const Matrix *b, size_t column)
{
    return cblas_ddot((int)a->size1, &AT(a, 0, column), (int)a->tda, &AT(b, 0, column),
                      (int)b->tda);
}

/* Returns the component's log weight for subject `s`; only held-out data update it. */
static double compute_log_weight(const PatternContext *group, size_t s)
{
    const double log_prior = log(group->component->prior.weight);
    if (!group->is_held_out || group->posterior->component_count == 1)
        return log_prior;
    return log_prior - (cholesky_get_log_det(group->factor) +
                        dot_columns(group->whitened, group->whitened, s)) /
                           2;
}

/* Returns A m at the prediction times: visits x times. */
static Matrix *interpolate_cross_covariance(const PatternContext *group, const Matrix *m)
{
    const GpPosterior *posterior = group->posterior;
    Matrix *cross = matrix_new(group->pool, group->visit_count, posterior->time_count);
    for (size_t t = 0; t < posterior->time_count; t++)
        for (size_t v = 0; v < group->visit_count; v++)
            AT(cross, v, t) =
                stencil_interpolate(&group->stencils[v], &AT(m, posterior->time_knots[t], 0));
    return cross;
}

/* Adds the posterior variance due to mu in-sample: H P H' with H = I - W' A, W = B^-1 A K. */
static void add_mean_posterior_variance(const PatternContext *group, double *variances)
{
    const Matrix *p = group->component->population.covariance;
    Matrix *gain = interpolate_cross_covariance(group, group->component->prior.covariance);
    cholesky_solve(group->factor, gain);
    Matrix *block = matrix_new(group->pool, group->visit_count, group->visit_count);
    stencils_gather(group->stencils, group->visit_count, p, block->data);
    Matrix *terms = interpolate_cross_covariance(group, p);
    matrix_multiply("NN", 1, block, gain, -2, terms);
    for (size_t t = 0; t < group->posterior->time_count; t++) {
        const size_t knot = group->posterior->time_knots[t];
        variances[t] += AT(p, knot, knot) + dot_columns(gain, terms, t);
    }
}

static void accumulate_curves(const PatternContext *group)
{
    const GpPosterior *posterior = group->posterior;
    const ConditionedComponent *component = group->component;
    const size_t count = posterior->time_count, *knots = posterior->time_knots;
    const Matrix *covariance =
        group->is_held_out ? component->predictive_covariance : component->prior.covariance;
    Matrix *cross = interpolate_cross_covariance(group, covariance);
    cholesky_whiten(group->factor, cross);
    double *variances = NEW(group->pool, double, count);
    for (size_t t = 0; t < count; t++)
        variances[t] = AT(covariance, knots[t], knots[t]) - dot_columns(cross, cross, t);
    if (!group->is_held_out)
        add_mean_posterior_variance(group, variances);
    const Matrix *shifts = matrix_new_product(group->pool, "TN", group->whitened, cross);
    for (size_t s = 0; s < group->subject_count; s++) {
        const size_t subject = group->subjects[s];
        const double fraction = accumulate_log_weight(compute_log_weight(group, s),
                                                      &group->log_totals[subject], group->is_first);
        for (size_t t = 0; t < count; t++) {
            const Forecast forecast = {component->population.mean[knots[t]] + AT(shifts, s, t),
                                       fmax(variances[t], 0), component->prior.noise[knots[t]]};
            add_to_mixture(&group->forecasts[subject * count + t], forecast, fraction);
        }
    }
}

/* With Q = B^-1, visit v has leave-one-out variance 1 / Q_vv and residual (Q r)_v / Q_vv. */
static void accumulate_leave_one_out(const PatternContext *group)
{
    Matrix *whitener = matrix_new_identity(group->pool, group->visit_count);
    cholesky_whiten(group->factor, whitener);
    const Matrix *weighted = matrix_new_product(group->pool, "TN", whitener, group->whitened);
    double *variances = NEW(group->pool, double, group->visit_count);
    for (size_t v = 0; v < group->visit_count; v++)
        variances[v] = 1 / dot_columns(whitener, whitener, v);
    for (size_t s = 0; s < group->subject_count; s++) {
        const double log_joint = compute_log_weight(group, s);
        for (size_t v = 0; v < group->visit_count; v++) {
            const size_t row = group->data->row_offsets[group->subjects[s]] + v;
            const double residual = AT(weighted, v, s) * variances[v];
            const double log_partial =
                log_joint + (log(variances[v]) + residual * residual / variances[v]) / 2;
            add_to_mixture(
                &group->forecasts[row],
                (Forecast){group->data->values[row] - residual, variances[v], 0},
                accumulate_log_weight(log_partial, &group->log_totals[row], group->is_first));
        }
    }
}

static bool predict_pattern(PatternContext group, size_t pattern,
                            void (*accumulate)(const PatternContext *))
{
    const GpData *data = group.data;
    group.subjects = data->subjects_by_pattern + data->pattern_offsets[pattern];
    group.subject_count = data->pattern_offsets[pattern + 1] - data->pattern_offsets[pattern];
    group.visit_count = gp_count_visits(data, group.subjects[0]);
    for (size_t v = 0; v < group.visit_count; v++)
        group.stencils[v] = stencil_build(group.posterior->knots,
                                          data->times[data->row_offsets[group.subjects[0]] + v]);
    bool ok = true;
    for (size_t m = 0; ok && m < group.posterior->component_count; m++) {
        group.pool = pool_new();
        group.component = &group.posterior->components[m];
        group.is_first = m == 0;
        ok = factorize_pattern(&group);
        if (ok)
            accumulate(&group);
        pool_free(group.pool);
    }
    return ok;
}

static Forecast *predict_population(PatternContext group,
                                    void (*accumulate)(const PatternContext *), Monitor *monitor,
                                    Error *error)
{
    SCOPED_POOL(scratch);
    const size_t count = group.data->pattern_count;
    group.stencils = NEW(scratch, Stencil, group.data->max_visit_count);
    group.log_totals = NEW(scratch, double, group.data->count);
    bool ok = true;
    for (size_t p = 0; ok && p < count; p++)
        ok = monitor_report_progress(monitor, "working out curves", (double)p / (double)count,
                                     error) &&
             (predict_pattern(group, p, accumulate) || FAIL(error, SINGULAR_VISITS));
    return ok ? group.forecasts : nullptr;
}

/* Lists the subjects of `data` in runs of equal regressors; run r starts at offsets[r]. */
static size_t *group_by_regressors(Pool *pool, const GpData *data, size_t **offsets,
                                   size_t *run_count)
{
    const size_t count = data->subject_count, width = gp_count_mean_curves(&data->regressors);
    InternTable runs = {.pool = pool};
    double *rows = NEW(pool, double, (count * width));
    size_t *run_indices = NEW(pool, size_t, count), *subjects = NEW(pool, size_t, count);
    size_t *starts = NEW(pool, size_t, count + 2);
    for (size_t i = 0; i < count; i++) {
        gp_get_regressor_row(&data->regressors, i, rows + i * width);
        run_indices[i] = intern_add(&runs, rows + i * width, width * sizeof *rows);
        starts[run_indices[i] + 2]++;
    }
    for (size_t r = 0; r < runs.count; r++)
        starts[r + 2] += starts[r + 1];
    for (size_t i = 0; i < count; i++)
        subjects[starts[run_indices[i] + 1]++] = i;
    *offsets = starts;
    *run_count = runs.count;
    return subjects;
}

/* Predicts each set of subjects with equal regressors as one population. */
static Forecast *predict_patterns(PatternContext group, void (*accumulate)(const PatternContext *),
                                  Monitor *monitor, Error *error)
{
    SCOPED_POOL(scratch);
    const GpData *data = group.data;
    double z[MAX_MEAN_CURVES];
    if (gp_count_mean_curves(&data->regressors) == 1) {
        gp_get_average_row(group.posterior->data, z);
        group.posterior = select_population(scratch, group.posterior, z, true);
        return predict_population(group, accumulate, monitor, error);
    }
    const bool is_per_row = accumulate == accumulate_leave_one_out;
    const size_t time_count = group.posterior->time_count;
    size_t *offsets, run_count;
    const size_t *subjects = group_by_regressors(scratch, data, &offsets, &run_count);
    for (size_t r = 0; r < run_count; r++) {
        SCOPED_POOL(pool);
        const size_t *run = subjects + offsets[r], count = offsets[r + 1] - offsets[r];
        gp_get_regressor_row(&data->regressors, run[0], z);
        PatternContext part = group;
        part.posterior = select_population(pool, group.posterior, z, false);
        part.data = gp_data_select_subjects(pool, data, run, count);
        part.forecasts = NEW(pool, Forecast, is_per_row ? part.data->count : count * time_count);
        const Forecast *next = predict_population(part, accumulate, monitor, error);
        if (!next)
            return nullptr;
        for (size_t s = 0; s < count; s++) {
            const size_t length = is_per_row ? gp_count_visits(data, run[s]) : time_count;
            memcpy(group.forecasts + (is_per_row ? data->row_offsets[run[s]] : run[s] * time_count),
                   next, length * sizeof *next);
            next += length;
        }
    }
    return group.forecasts;
}

Forecast *gp_predict_curves(Pool *pool, const GpPosterior *posterior, const GpData *subjects,
                            Monitor *monitor, Error *error)
{
    Forecast *forecasts = NEW(pool, Forecast, (subjects->subject_count * posterior->time_count));
    const PatternContext group = {.posterior = posterior, .data = subjects, .forecasts = forecasts};
    return predict_patterns(group, accumulate_curves, monitor, error);
}

Forecast *gp_predict_held_out(Pool *pool, const GpPosterior *posterior, const GpData *held_out,
                              Monitor *monitor, Error *error)
{
    Forecast *forecasts = NEW(pool, Forecast, (held_out->subject_count * posterior->time_count));
    const PatternContext group = {
        .posterior = posterior, .is_held_out = true, .data = held_out, .forecasts = forecasts};
    return predict_patterns(group, accumulate_curves, monitor, error);
}

Forecast *gp_predict_leave_one_out(Pool *pool, const GpPosterior *posterior, const GpData *held_out,
                                   Monitor *monitor, Error *error)
{
    Forecast *forecasts = NEW(pool, Forecast, held_out->count);
    const PatternContext group = {
        .posterior = posterior, .is_held_out = true, .data = held_out, .forecasts = forecasts};
    return predict_patterns(group, accumulate_leave_one_out, monitor, error);
}
