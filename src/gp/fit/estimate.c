#include "gp/fit/estimate.h"

#include <math.h>
#include <string.h>

constexpr int MAX_STEPS = 50;
constexpr int MAX_HALVINGS = 12;

void add_free_parameter(MapEstimate *estimate, Parameter parameter, double mean, double sd)
{
    estimate->mode.values[parameter] = estimate->prior.mean[parameter] = mean;
    estimate->prior.sd[parameter] = sd;
}

static double compute_log_prior(const Hyperprior *prior, const Parameters *p)
{
    double sum = 0;
    for (size_t j = 0; j < PARAMETER_COUNT; j++)
        if (prior->sd[j] > 0)
            sum -= pow((p->values[j] - prior->mean[j]) / prior->sd[j], 2) / 2;
    return sum;
}

double compute_log_posterior(const FitSample *sample, const Hyperprior *prior, const Parameters *p,
                             const Matrix *mean_inverse)
{
    SCOPED_POOL(pool);
    Likelihood likelihood;
    double value = -INFINITY;
    if (mean_inverse)
        value = likelihood_compute_value(pool, sample, p, mean_inverse);
    else if (likelihood_evaluate(pool, sample, build_covariances(pool, sample, p), &likelihood))
        value = likelihood.population.log_likelihood;
    return value + compute_log_prior(prior, p);
}

static const Matrix *compute_finite_difference(Matrix *perturbed, const Matrix *base, double step)
{
    matrix_add(perturbed, -1, base);
    gsl_matrix_scale(perturbed, 1 / step);
    return perturbed;
}

/* Differentiates the kernel by finite differences; the likelihood gradient is analytic. */
static Covariances differentiate_covariances(Pool *pool, const FitSample *sample, Parameters p,
                                             Parameter parameter, const Covariances *base)
{
    const double step = 1e-6;
    const Times knots = sample->knots;
    Covariances direction = {};
    p.values[parameter] += step;
    if (parameter < NOISE)
        direction.curves = compute_finite_difference(
            kernel_build_covariance(pool, sample->scaling, &p, knots, knots), base->curves, step);
    if (parameter >= PRIOR_COUNT || (parameter < NOISE && p.is_tied))
        direction.mean = compute_finite_difference(
            kernel_build_mean_covariance(pool, sample->scaling, &p, knots, knots), base->mean,
            step);
    if ((parameter >= AMPLITUDE && parameter < WARP) ||
        (parameter >= NOISE && parameter < PRIOR_COUNT)) {
        double *log_noise = kernel_compute_log_noise(pool, sample->scaling, &p, knots);
        for (size_t i = 0; i < knots.count; i++)
            log_noise[i] = (log_noise[i] - base->log_noise[i]) / step;
        direction.log_noise = log_noise;
    }
    return direction;
}

static double project_gradient(const Covariances *gradient, const Covariances *direction,
                               size_t knots)
{
    double sum = 0;
    if (direction->curves)
        sum += matrix_compute_inner_product(gradient->curves, direction->curves);
    if (direction->mean)
        sum += matrix_compute_inner_product(gradient->mean, direction->mean);
    if (direction->log_noise)
        sum += cblas_ddot((int)knots, gradient->log_noise, 1, direction->log_noise, 1);
    return sum;
}

/* Second-order expansion of the log likelihood in the free parameters. */
typedef struct {
    double gradient[PARAMETER_COUNT];
    const Matrix *information;
} QuadraticModel;

static QuadraticModel build_quadratic_model(Pool *pool, const FitSample *sample,
                                            const MapEstimate *estimate,
                                            const Likelihood *likelihood)
{
    const Covariances gradient = likelihood_compute_gradient(pool, sample, likelihood);
    Covariances directions[PARAMETER_COUNT];
    QuadraticModel quadratic = {};
    for (size_t f = 0; f < estimate->free_count; f++) {
        directions[f] = differentiate_covariances(pool, sample, estimate->mode, estimate->free[f],
                                                  &likelihood->covariances);
        quadratic.gradient[f] = project_gradient(&gradient, &directions[f], sample->knots.count);
    }
    quadratic.information =
        likelihood_compute_information(pool, sample, likelihood, directions, estimate->free_count);
    return quadratic;
}

/* A Newton step on the log posterior, and its predicted gain. */
typedef struct {
    double step[PARAMETER_COUNT];
    double gain;
} NewtonStep;

static NewtonStep compute_newton_step(Pool *pool, const QuadraticModel *quadratic,
                                      MapEstimate *estimate)
{
    const size_t count = estimate->free_count;
    const Hyperprior *prior = &estimate->prior;
    Matrix *precision = matrix_copy(pool, quadratic->information);
    double gradient[PARAMETER_COUNT];
    estimate->log_evidence = estimate->log_likelihood + compute_log_prior(prior, &estimate->mode);
    for (size_t f = 0; f < count; f++) {
        const Parameter j = estimate->free[f];
        const double weight = pow(prior->sd[j], -2);
        AT(precision, f, f) += weight;
        gradient[f] = quadratic->gradient[f] - weight * (estimate->mode.values[j] - prior->mean[j]);
        estimate->log_evidence -= log(prior->sd[j]);
    }
    /* With near-zero noise, rounding can make the precision indefinite: use its diagonal. */
    Matrix *factor = matrix_copy(pool, precision);
    if (!cholesky_factorize(factor))
        for (size_t f = 0; f < count; f++)
            for (size_t g = 0; g < count; g++) {
                AT(precision, f, g) = f == g ? fabs(AT(precision, f, f)) : 0;
                AT(factor, f, g) = sqrt(AT(precision, f, g));
            }
    memcpy(estimate->precision, precision->data, count * count * sizeof(double));
    estimate->log_evidence -= cholesky_get_log_det(factor) / 2;

    const Matrix *covariance = cholesky_invert(pool, factor);
    NewtonStep newton = {};
    estimate->effective_dof = 0;
    for (size_t f = 0; f < count; f++) {
        const Parameter j = estimate->free[f];
        newton.step[j] = cblas_ddot((int)count, &AT(covariance, f, 0), 1, gradient, 1);
        newton.gain += newton.step[j] * gradient[f] / 2;
        estimate->effective_dof += 1 - AT(covariance, f, f) / pow(prior->sd[j], 2);
    }
    return newton;
}

/* Backtracks along `newton`. Returns a new pool that owns *likelihood, or nullptr. */
static Pool *run_line_search(const FitSample *sample, MapEstimate *estimate,
                             const NewtonStep *newton, Likelihood *likelihood)
{
    const double score =
        estimate->log_likelihood + compute_log_prior(&estimate->prior, &estimate->mode);
    double step_size = 1;
    for (size_t j = 0; j < PARAMETER_COUNT; j++)
        step_size = fmin(step_size, 2 / fabs(newton->step[j]));
    for (size_t halving = 0; halving < MAX_HALVINGS; halving++, step_size /= 2) {
        Parameters p = estimate->mode;
        for (size_t j = 0; j < PARAMETER_COUNT; j++)
            p.values[j] += step_size * newton->step[j];
        Pool *pool = pool_new();
        if (likelihood_evaluate(pool, sample, build_covariances(pool, sample, &p), likelihood) &&
            likelihood->population.log_likelihood + compute_log_prior(&estimate->prior, &p) >
                score + step_size * newton->gain / 2) {
            estimate->mode = p;
            return pool;
        }
        pool_free(pool);
    }
    return nullptr;
}

bool maximize_posterior(const FitSample *sample, MapEstimate *estimate, double tolerance,
                        const Monitor *monitor, Error *error)
{
    estimate->free_count = 0;
    for (Parameter j = 0; j < PARAMETER_COUNT; j++)
        if (estimate->prior.sd[j] > 0)
            estimate->free[estimate->free_count++] = j;

    Pool *pool = pool_new();
    Likelihood likelihood;
    if (!likelihood_evaluate(pool, sample, build_covariances(pool, sample, &estimate->mode),
                             &likelihood)) {
        pool_free(pool);
        return FAIL(error, SINGULAR_VISITS);
    }
    for (size_t step = 0; pool; step++) {
        estimate->log_likelihood = likelihood.population.log_likelihood;
        const QuadraticModel quadratic = build_quadratic_model(pool, sample, estimate, &likelihood);
        const NewtonStep newton = compute_newton_step(pool, &quadratic, estimate);
        pool_free(pool);
        const bool should_continue = newton.gain > tolerance && step < MAX_STEPS;
        pool = should_continue && !monitor_is_cancelled(monitor)
                   ? run_line_search(sample, estimate, &newton, &likelihood)
                   : nullptr;
    }
    return !monitor_is_cancelled(monitor) || FAIL(error, "cancelled");
}
