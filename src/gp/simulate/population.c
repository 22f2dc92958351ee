#include "gp/simulate/population.h"

#include "base/hash.h"
#include "base/random.h"
#include "gp/fit/components.h"
#include "gp/simulate/panel.h"

#include <gsl/gsl_randist.h>
#include <math.h>

/* Random stream identifiers. */
enum {
    STREAM_ORDER = 1 << 20,
    STREAM_CURVE,
    STREAM_NOISE,
};

Population population_build_from_prior(Pool *pool, const GpPrior *prior, Transform transform,
                                       uint64_t seed)
{
    const size_t count = prior->knots.count;
    const PrincipalComponents components = compute_principal_components(pool, prior->covariance);
    size_t rows = 0; /* truncation omits the nugget and keeps the study file small */
    while (rows < count && components.variance_fractions[rows] > 1e-7)
        rows++;
    return (Population){.seed = seed,
                        .times = {count, COPY(pool, double, prior->knots.items, count)},
                        .transform = transform,
                        .row_count = rows,
                        .rows = components.loadings->data,
                        .mean = COPY(pool, double, prior->mu.mean, count),
                        .noise = COPY(pool, double, prior->noise, count)};
}

/* Sets the arms' effects to their mean differences from the control, and removes them from the
 * rows. */
static bool separate_arm_effects(Pool *pool, const GpRegressors *regressors, Panel panel,
                                 Population *population, Error *error)
{
    const size_t count = panel.times.count;
    double *effects = NEW(pool, double, regressors->arm_count * count), sizes[MAX_ARMS] = {};
    double *rows = COPY(pool, double, panel.values, panel.subject_count * count);
    for (size_t r = 0; r < panel.subject_count; r++) {
        const size_t arm = regressors->arms[panel.subjects[r]];
        sizes[arm]++;
        cblas_daxpy((int)count, 1, rows + r * count, 1, effects + arm * count, 1);
    }
    for (size_t arm = regressors->arm_count; arm--;) {
        if (sizes[arm] == 0)
            return FAIL(error,
                        "an arm has no subject measured at all %zu common times; `load` the data, "
                        "and `simulate` will make subjects like them",
                        count);
        for (size_t t = 0; t < count; t++)
            effects[arm * count + t] =
                effects[arm * count + t] / sizes[arm] - effects[t] / sizes[0];
    }
    for (size_t r = 0; r < panel.subject_count; r++)
        cblas_daxpy((int)count, -1, effects + regressors->arms[panel.subjects[r]] * count, 1,
                    rows + r * count, 1);
    population->arm_count = regressors->arm_count;
    population->arm_effects = effects;
    population->rows = rows;
    return true;
}

bool population_build_from_data(Pool *pool, const GpData *data, uint64_t seed,
                                Population *population, Error *error)
{
    const Panel panel = panel_build(pool, data);
    if (panel.times.count < 3 || panel.subject_count < 3)
        return FAIL(error, "these data are too sparse to stand in for a population, which takes "
                           "three subjects or more measured at the same three times or more; "
                           "`load` them, and `simulate` will make subjects like them");
    *population = (Population){.seed = seed,
                               .times = panel.times,
                               .is_empirical = true,
                               .row_count = panel.subject_count,
                               .rows = panel.values};
    return !data->regressors.arm_count ||
           separate_arm_effects(pool, &data->regressors, panel, population, error);
}

/* Returns the row of `subject` in a random permutation, repeated cyclically. */
static const double *get_empirical_row(const Population *population, size_t subject)
{
    SCOPED_POOL(pool);
    const size_t count = population->row_count;
    const gsl_rng *rng = random_new_stream(pool, population->seed, STREAM_ORDER, 0);
    size_t *order = NEW(pool, size_t, count);
    const size_t position = subject % count;
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    gsl_ran_shuffle(rng, order, count, sizeof *order);
    const size_t row = order[position];
    return population->rows + row * population->times.count;
}

static double *generate_transformed_curve(Pool *pool, const Population *population, size_t subject)
{
    const size_t count = population->times.count;
    if (population->is_empirical)
        return COPY(pool, double, get_empirical_row(population, subject), count);
    const gsl_rng *rng = random_new_stream(pool, population->seed, STREAM_CURVE, subject);
    double *curve = COPY(pool, double, population->mean, count);
    for (size_t r = 0; r < population->row_count; r++)
        cblas_daxpy((int)count, gsl_ran_ugaussian(rng), population->rows + r * count, 1, curve, 1);
    return curve;
}

void population_draw_mean(Pool *pool, Population *population, double c)
{
    double *mean = generate_transformed_curve(pool, population, SIZE_MAX);
    for (size_t t = 0; t < population->times.count; t++)
        mean[t] = population->mean[t] + (mean[t] - population->mean[t]) / sqrt(c);
    population->mean = mean;
}

static double get_arm_effect(const Population *population, size_t arm, size_t time_index)
{
    return population->arm_count
               ? population->arm_effects[arm * population->times.count + time_index]
               : 0;
}

static double *generate_curve_in_arm(Pool *pool, const Population *population, size_t subject,
                                     size_t arm)
{
    double *curve = generate_transformed_curve(pool, population, subject);
    for (size_t t = 0; t < population->times.count; t++)
        curve[t] += get_arm_effect(population, arm, t);
    return curve;
}

double *population_generate_curve(Pool *pool, const Population *population, size_t subject,
                                  size_t arm)
{
    double *curve = generate_curve_in_arm(pool, population, subject, arm);
    for (size_t t = 0; t < population->times.count; t++)
        curve[t] = transform_invert(population->transform, curve[t]);
    return curve;
}

/* Returns the mean of `arm` on the scale of `transform`. */
static double compute_arm_mean(const Population *population, Transform transform, size_t arm,
                               size_t time_index)
{
    const double effect = get_arm_effect(population, arm, time_index);
    if (!population->is_empirical)
        return transform_apply(transform, transform_invert(population->transform,
                                                           population->mean[time_index] + effect));
    double sum = 0;
    for (size_t r = 0; r < population->row_count; r++)
        sum += transform_apply(transform,
                               population->rows[r * population->times.count + time_index] + effect);
    return sum / (double)population->row_count;
}

double *population_compute_mean(Pool *pool, const Population *population, Transform transform,
                                const double *arm_weights)
{
    double *mean = NEW(pool, double, population->times.count);
    for (size_t t = 0; t < population->times.count; t++) {
        for (size_t arm = 0; arm < MAX(population->arm_count, 1); arm++)
            mean[t] += (population->arm_count ? arm_weights[arm] : 1) *
                       compute_arm_mean(population, transform, arm, t);
        mean[t] = transform_invert(transform, mean[t]);
    }
    return mean;
}

bool population_has_time(const Population *population, double time)
{
    const Times times = population->times;
    if (!(time >= times.items[0] && time <= times.items[times.count - 1]))
        return false;
    return !population->is_empirical || times.items[times_find_lower_bound(times, time)] == time;
}

void population_measure(const Population *population, size_t subject, size_t arm, uint64_t occasion,
                        const double *times, size_t count, double *values)
{
    SCOPED_POOL(pool);
    const double *curve = generate_curve_in_arm(pool, population, subject, arm);
    const gsl_rng *rng =
        random_new_stream(pool, population->seed, STREAM_NOISE, hash_word(subject, occasion));
    for (size_t v = 0; v < count; v++) {
        const Stencil stencil = stencil_build(population->times, times[v]);
        values[v] = stencil_interpolate(&stencil, curve);
        if (population->is_empirical)
            continue;
        const double noise = population->noise[times_find_lower_bound(population->times, times[v])];
        values[v] =
            transform_invert(population->transform, values[v] + gsl_ran_gaussian(rng, sqrt(noise)));
    }
}
