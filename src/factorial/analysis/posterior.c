#include "factorial/analysis/posterior.h"

#include "factorial/analysis/lenth.h"
#include "factorial/analysis/mixed_model.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_math.h>
#include <math.h>

/* Noise variance / response variance, if the residuals are only rounding error. */
static constexpr double EXACT_FIT_VARIANCE_RATIO = 1e-8;
static constexpr double UPPER_TAIL_LEVEL = 0.025;
static constexpr double LOWER_TAIL_LEVEL = 0.001;
/* Smaller than GRAM_PIVOT_TOLERANCE, so that a weak prior is not treated as flat. */
static constexpr double POSTERIOR_PIVOT_TOLERANCE = 1e-12;

NoiseEstimate noise_estimate_variance(const LeastSquares *fit, double known_variance)
{
    if (!isnan(known_variance))
        return (NoiseEstimate){NOISE_GIVEN, known_variance, INFINITY};
    const size_t contrasts = fit->count ? fit->cholesky.rank - 1 : 0;
    if (!fit->residual.df && !contrasts)
        return (NoiseEstimate){NOISE_ASSUMED, 1, INFINITY};
    const double response_variance = fit->total.sum / (double)fit->total.df;
    if (response_variance == 0)
        return (NoiseEstimate){NOISE_CONSTANT, 1, INFINITY};
    const double df = (double)fit->residual.df;
    NoiseEstimate noise = {NOISE_RESIDUALS, fit->residual.sum / fmax(df, 1), df};
    if (!fit->residual.df) {
        SCOPED_POOL(pool);
        const LenthEstimate lenth = lenth_estimate_noise(pool, fit);
        noise = (NoiseEstimate){NOISE_LENTH, gsl_pow_2(lenth.pseudo_standard_error), lenth.df};
    }
    return noise.variance > ROUNDING_FRACTION * response_variance
               ? noise
               : (NoiseEstimate){NOISE_EXACT, EXACT_FIT_VARIANCE_RATIO * response_variance,
                                 INFINITY};
}

bool residuals_contradict_noise(const LeastSquares *fit, double variance)
{
    const SumOfSquares residual = fit->residual;
    if (isnan(variance) || !residual.df ||
        noise_estimate_variance(fit, NAN).source != NOISE_RESIDUALS)
        return false;
    const double upper_tail = gsl_cdf_chisq_Q(residual.sum / variance, (double)residual.df);
    return upper_tail < UPPER_TAIL_LEVEL || upper_tail > 1 - LOWER_TAIL_LEVEL;
}

double noise_compute_quantile(NoiseEstimate noise, double probability)
{
    const double tail = (1 - probability) / 2;
    return isfinite(noise.df) ? gsl_cdf_tdist_Qinv(tail, noise.df) : gsl_cdf_ugaussian_Qinv(tail);
}

Matrix *posterior_compute_precision(Pool *pool, const EffectPosterior *posterior,
                                    const Matrix *information)
{
    Matrix *precision = matrix_copy(pool, posterior->prior.precision);
    matrix_add(precision, 1 / posterior->noise.variance, information);
    return precision;
}

/* Factorises the precision scaled by the noise variance, so that the pivot tolerance is independent
 * of the response's units. */
static void compute_covariance(Pool *pool, EffectPosterior *posterior, const Matrix *information)
{
    SCOPED_POOL(scratch);
    Matrix *precision = matrix_copy(scratch, information);
    matrix_add(precision, posterior->noise.variance, posterior->prior.precision);
    posterior->cholesky = semidefinite_factorize(pool, precision, POSTERIOR_PIVOT_TOLERANCE);
    Matrix *covariance = semidefinite_invert(pool, &posterior->cholesky);
    gsl_matrix_scale(covariance, posterior->noise.variance);
    posterior->covariance = covariance;
}

static const double *compute_mean(Pool *pool, const EffectPosterior *posterior)
{
    const LeastSquares *fit = posterior->fit;
    const Matrix *precision = posterior->prior.precision;
    const size_t p = precision->size1;
    double *prior_mean = COPY(pool, double, posterior->prior.mean, p);
    prior_mean[0] -= fit->response_mean;
    double *rhs = COPY(pool, double, fit->moment, p);
    cblas_dsymv(CblasRowMajor, CblasLower, (int)p, posterior->noise.variance, precision->data,
                (int)precision->tda, prior_mean, 1, 1, rhs, 1);
    double *mean = semidefinite_solve(pool, &posterior->cholesky, rhs);
    mean[0] += fit->response_mean;
    return mean;
}

const EffectPosterior *posterior_new(Pool *pool, const LeastSquares *fit, const EffectPrior *prior,
                                     double noise)
{
    EffectPosterior *posterior = NEW(pool, EffectPosterior, 1);
    const SumOfSquares total = fit->total;
    posterior->model = fit->model;
    posterior->fit = fit;
    posterior->noise = fit->mixed ? fit->mixed->noise : noise_estimate_variance(fit, noise);
    posterior->prior_scale =
        prior_compute_scale(total.df ? total.sum / (double)total.df : 0, posterior->noise.variance);
    posterior->prior = prior_compute_moments(pool, fit->model, prior, posterior->prior_scale);
    compute_covariance(pool, posterior, fit->gram);
    posterior->mean = compute_mean(pool, posterior);
    if (fit->mixed) {
        const CoefficientCovariance coefficients =
            differentiate_covariance(pool, fit->mixed, posterior->covariance);
        posterior->coefficients = COPY(pool, CoefficientCovariance, &coefficients, 1);
    }
    return posterior;
}

const EffectPosterior *posterior_update_information(Pool *pool, const EffectPosterior *posterior,
                                                    const Matrix *information)
{
    EffectPosterior *updated = COPY(pool, EffectPosterior, posterior, 1);
    compute_covariance(pool, updated, information);
    updated->coefficients = nullptr;
    return updated;
}

PosteriorEstimate posterior_estimate_contrast(const EffectPosterior *posterior, size_t first,
                                              const double *weights, size_t count)
{
    if (!semidefinite_is_estimable(&posterior->cholesky, first, weights, count))
        return (PosteriorEstimate){.mean = NAN, .sd = NAN};
    double variance = 0;
    for (size_t i = 0; i < count; i++)
        if (weights[i] != 0)
            variance += weights[i] * cblas_ddot((int)count, weights, 1,
                                                &AT(posterior->covariance, first + i, first), 1);
    return (PosteriorEstimate){
        cblas_ddot((int)count, weights, 1, posterior->mean + first, 1), sqrt(fmax(variance, 0)),
        posterior->coefficients
            ? satterthwaite_compute_df(posterior->coefficients, first, weights, count)
            : 0};
}

double posterior_compute_rms_sd(const EffectPosterior *posterior)
{
    if (!posterior_is_proper(posterior))
        return NAN;
    SCOPED_POOL(pool);
    const Matrix *moments = model_compute_moments(pool, posterior->model);
    return sqrt(matrix_compute_inner_product(posterior->covariance, moments));
}

double *posterior_get_estimable_mean(Pool *pool, const EffectPosterior *posterior)
{
    double *mean = NEW(pool, double, posterior->model->parameter_count);
    for (size_t j = 0; j < posterior->model->parameter_count; j++)
        mean[j] = posterior_estimate_contrast(posterior, j, &(double){1}, 1).mean;
    return mean;
}

Matrix *posterior_get_estimable_covariance(Pool *pool, const EffectPosterior *posterior)
{
    const double *mean = posterior_get_estimable_mean(pool, posterior);
    Matrix *covariance = matrix_copy(pool, posterior->covariance);
    for (size_t i = 0; i < covariance->size1; i++)
        for (size_t j = 0; j < covariance->size2; j++)
            if (isnan(mean[i]) || isnan(mean[j]))
                AT(covariance, i, j) = NAN;
    return covariance;
}
