/* Generates subjects with known true curves. Each is a function of the seed and the subject index,
 * so none is stored. */
#pragma once

#include "gp/fit/fit.h"

typedef struct {
    uint64_t seed;
    Times times;
    /* A synthetic subject is `mean` plus each row times a standard normal; a visit adds noise and
     * inverts the transform. An empirical subject is one unmodified row. */
    bool is_empirical;
    Transform transform;
    size_t row_count;
    const double *rows; /* row_count x times.count */
    const double *mean, *noise;
    size_t arm_count; /* 0 for one population */
    const char *const *arm_names;
    /* arm_count x times.count: what an arm adds to a curve, before the transform is inverted */
    const double *arm_effects;
} Population;

/* Returns a synthetic population with mean prior->mu.mean, at the prior's knots. */
Population population_build_from_prior(Pool *pool, const GpPrior *prior, Transform transform,
                                       uint64_t seed);

/* Adds a draw from N(0, K / c) to population->mean. */
void population_draw_mean(Pool *pool, Population *population, double c);

/* Builds an empirical population from the balanced panel of `data`. If `data` has arms, each row is
 * shifted from its arm's mean to the control's, so that it can enter any arm; the caller sets
 * arm_names. */
[[nodiscard]] bool population_build_from_data(Pool *pool, const GpData *data, uint64_t seed,
                                              Population *population, Error *error);

/* Return a subject's curve, and the mean curve, in original units at population->times. Empirical
 * subjects, and arms by `arm_weights`, are averaged on the scale of `transform`. Without arms,
 * `arm` and `arm_weights` are unused. */
double *population_generate_curve(Pool *pool, const Population *population, size_t subject,
                                  size_t arm);
double *population_compute_mean(Pool *pool, const Population *population, Transform transform,
                                const double *arm_weights);

/* Whether a subject can be measured at `time`. */
bool population_has_time(const Population *population, double time);

/* Simulates `values` at ascending `times` valid for `population`. `occasion` seeds the noise. */
void population_measure(const Population *population, size_t subject, size_t arm, uint64_t occasion,
                        const double *times, size_t count, double *values);
