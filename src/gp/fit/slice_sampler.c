/* Elliptical slice sampling (Murray, Adams and MacKay 2010) around the Laplace approximation. It
 * needs no tuning, and captures the posterior skewness of small samples. */
#include "gp/fit/slice_sampler.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <stdlib.h>

constexpr int MAX_SHRINK_STEPS = 8;
constexpr int BURN_IN_FACTOR = 3; /* burn-in length, in multiples of `steps` */

/* Positions are whitened: under the approximation they are standard normal. */
typedef struct {
    const FitSample *sample;
    const MapEstimate *estimate;
    size_t count;
    const Matrix *factor;       /* of the precision */
    const Matrix *mean_inverse; /* inverse mean kernel; nullptr if it is tied to K */
    double position[PARAMETER_COUNT];
    Parameters parameters;
    double log_ratio; /* log(posterior / approximation) at `position` */
} SliceChain;

/* Moves the chain to `position` if its log ratio exceeds `level`. */
static bool try_position(SliceChain *chain, const double *position, double level)
{
    double shift[PARAMETER_COUNT];
    const int count = (int)chain->count;
    cblas_dcopy(count, position, 1, shift, 1);
    cblas_dtrsv(CblasRowMajor, CblasLower, CblasTrans, CblasNonUnit, count, chain->factor->data,
                count, shift, 1);
    Parameters p = chain->estimate->mode;
    for (size_t f = 0; f < chain->count; f++)
        p.values[chain->estimate->free[f]] += shift[f];
    const double log_ratio =
        compute_log_posterior(chain->sample, &chain->estimate->prior, &p, chain->mean_inverse) +
        cblas_ddot(count, position, 1, position, 1) / 2;
    if (!(log_ratio > level))
        return false;
    cblas_dcopy(count, position, 1, chain->position, 1);
    chain->parameters = p;
    chain->log_ratio = log_ratio;
    return true;
}

static void run_slice_step(SliceChain *chain, const gsl_rng *rng)
{
    double axis[PARAMETER_COUNT], position[PARAMETER_COUNT];
    for (size_t f = 0; f < chain->count; f++)
        axis[f] = gsl_ran_ugaussian(rng);
    const double level = chain->log_ratio + log(gsl_rng_uniform_pos(rng));
    double angle = gsl_ran_flat(rng, 0, 2 * M_PI), low = angle - 2 * M_PI, high = angle;
    for (size_t attempt = 0; attempt < MAX_SHRINK_STEPS; attempt++) {
        for (size_t f = 0; f < chain->count; f++)
            position[f] = chain->position[f] * cos(angle) + axis[f] * sin(angle);
        if (try_position(chain, position, level))
            return;
        *(angle < 0 ? &low : &high) = angle;
        angle = gsl_ran_flat(rng, low, high);
    }
}

void draw_parameters(const FitSample *sample, const MapEstimate *estimate, const gsl_rng *rng,
                     const Monitor *monitor, size_t steps, Parameters *draws, size_t count)
{
    SCOPED_POOL(pool);
    SliceChain chain = {.sample = sample, .estimate = estimate, .parameters = estimate->mode};
    while (chain.count < estimate->free_count && estimate->free[chain.count] < PRIOR_COUNT)
        chain.count++;
    Matrix *factor = matrix_new(pool, chain.count, chain.count);
    for (size_t f = 0; f < chain.count; f++)
        for (size_t g = 0; g < chain.count; g++)
            AT(factor, f, g) = estimate->precision[f * estimate->free_count + g];
    chain.factor = factor;
    Matrix *mean = kernel_build_mean_covariance(pool, sample->scaling, &estimate->mode,
                                                sample->knots, sample->knots);
    if (steps && !estimate->mode.is_tied && cholesky_factorize(mean))
        chain.mean_inverse = cholesky_invert(pool, mean);
    const double origin[PARAMETER_COUNT] = {};
    const bool is_sampling =
        steps && cholesky_factorize(factor) && try_position(&chain, origin, -INFINITY);
    for (size_t d = 0; d < count; d++) {
        for (size_t step = 0; is_sampling && step < (d ? steps : BURN_IN_FACTOR * steps) &&
                              !monitor_is_cancelled(monitor);
             step++)
            run_slice_step(&chain, rng);
        draws[d] = chain.parameters;
    }
}
