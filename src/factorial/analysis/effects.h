/* Effects in the conventional reporting scale. A term of two-level factors has one effect, high
 * minus low, equal to 2 (-1)^order u. Any other term has one per level combination, including the
 * last: the deviation from the lower-order terms, with its two-level factors at the high level.
 * A continuous factor is a two-level one, but in a polynomial model no effect is high minus low:
 * each is a coefficient in coded units. */
#pragma once

#include "factorial/analysis/posterior.h"

typedef struct {
    size_t term;
    bool high_minus_low;
    uint8_t levels[MAX_TERM_ORDER]; /* one per factor of the term */
} Effect;

typedef struct {
    size_t count;
    const Effect *items; /* in term order, the general mean first */
} Effects;

/* True if some term of `model` has a factor with three or more levels. */
static inline bool has_multilevel_factor(const LinearModel *model)
{
    return model->parameter_count > model->term_count;
}

/* Returns the ratio of the reported effect to u, for a `term` with one parameter. */
static inline double get_two_level_scale(const LinearModel *model, size_t term)
{
    const double scale = !term || model_is_polynomial(model) ? 1 : 2;
    return model_count_term_factors(model, &model->terms[term], FACTOR_CATEGORICAL) % 2 ? -scale
                                                                                        : scale;
}

/* Writes the entries of `term` in the row of X for `run`. Returns their count. */
size_t compute_term_row(const LinearModel *model, size_t term, const uint8_t *run, double *row);

Effects effects_list(Pool *pool, const LinearModel *model);

PosteriorEstimate effect_estimate(const EffectPosterior *posterior, const Effect *effect);

/* Returns the value of `effect` for the parameters `u`. */
double effect_compute_value(const LinearModel *model, const Effect *effect, const double *u);

/* Returns the SD of `effect` under `covariance` of u, whose diagonal may be infinite. */
double effect_compute_sd(const LinearModel *model, const Effect *effect, const Matrix *covariance);

/* The row of X at `run`, averaged over the factors that are at ANY_LEVEL; a continuous one is at
 * its centre. */
void compute_marginal_row(const LinearModel *model, const uint8_t *run, double *row);

/* Estimates the mean response at the levels in `run`, averaged over the factors set to
 * ANY_LEVEL. */
PosteriorEstimate estimate_marginal_mean(const EffectPosterior *posterior, const uint8_t *run);
