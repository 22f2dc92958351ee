/* The conjugate posterior: S_N^-1 = X'X / s + S_0^-1 and m_N = S_N (X't / s + S_0^-1 m_0).
 * Where s is estimated, intervals are Student's t with the estimate's degrees of freedom. */
#pragma once

#include "factorial/analysis/prior.h"
#include "factorial/model/least_squares.h"
#include "stats/reml.h"

typedef enum {
    NOISE_GIVEN,
    NOISE_RESIDUALS,
    NOISE_LENTH,    /* the model is saturated */
    NOISE_EXACT,    /* zero residuals: a small fraction of the response variance is used */
    NOISE_CONSTANT, /* constant response: variance 1 */
    NOISE_ASSUMED,  /* too few observations: variance 1 */
} NoiseSource;

typedef struct {
    NoiseSource source;
    double variance;
    double df; /* degrees of freedom; infinite if the variance is treated as known */
} NoiseEstimate;

/* Returns `known_variance` or, if that is NaN, an estimate from `fit`. */
NoiseEstimate noise_estimate_variance(const LeastSquares *fit, double known_variance);

/* Whether the chi-squared test of RSS / variance rejects that variance: as too small at p < 0.025,
 * or as too large, which does less harm, at p < 0.001. An exact or saturated fit rejects none. */
bool residuals_contradict_noise(const LeastSquares *fit, double variance);

/* Returns the half-width, in standard deviations, of the central interval with `probability`. */
double noise_compute_quantile(NoiseEstimate noise, double probability);

/* If the precision is singular, `mean` and `covariance` come from a generalised inverse and are
 * valid only for estimable functions: use posterior_estimate_contrast. */
typedef struct {
    const LinearModel *model;
    const LeastSquares *fit;
    NoiseEstimate noise;
    double prior_scale; /* of the automatic prior */
    PriorMoments prior;
    SemidefiniteCholesky cholesky; /* of s S_N^-1 */
    const double *mean;
    const Matrix *covariance;
    const CoefficientCovariance
        *coefficients; /* for degrees of freedom; nullptr unless fit->mixed */
} EffectPosterior;

/* `noise` is the noise variance, or NaN to estimate it. A mixed fit brings its own. */
const EffectPosterior *posterior_new(Pool *pool, const LeastSquares *fit, const EffectPrior *prior,
                                     double noise) NEVER_NULL;

/* Returns `posterior` with the covariance implied by a total `information` X'X; the mean is
 * unchanged. */
const EffectPosterior *posterior_update_information(Pool *pool, const EffectPosterior *posterior,
                                                    const Matrix *information) NEVER_NULL;

/* X'X / s + S_0^-1 */
Matrix *posterior_compute_precision(Pool *pool, const EffectPosterior *posterior,
                                    const Matrix *information);

static inline bool posterior_is_proper(const EffectPosterior *posterior)
{
    return posterior->cholesky.rank == posterior->model->parameter_count;
}

typedef struct {
    double mean, sd; /* NaN if not estimable from the data and prior */
    double df;       /* Satterthwaite's in a mixed model; otherwise 0, and the noise's apply */
} PosteriorEstimate;

/* Returns the posterior mean and SD of the sum of weights[i] u[first + i]. */
PosteriorEstimate posterior_estimate_contrast(const EffectPosterior *posterior, size_t first,
                                              const double *weights, size_t count);

/* Returns the root mean square prediction SD over all level combinations: sqrt(I). */
double posterior_compute_rms_sd(const EffectPosterior *posterior);

/* Return m_N and S_N, with NaN for each inestimable parameter. */
double *posterior_get_estimable_mean(Pool *pool, const EffectPosterior *posterior);
Matrix *posterior_get_estimable_covariance(Pool *pool, const EffectPosterior *posterior);
