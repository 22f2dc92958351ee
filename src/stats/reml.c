#include "stats/reml.h"

#include <gsl/gsl_eigen.h>
#include <math.h>
#include <string.h>

static constexpr int MAX_ITERATIONS = 100;
static constexpr double MAX_STEP = 2;
static constexpr double STEP_TOLERANCE = 1e-7;
static constexpr double DIFFERENCE_STEP = 1e-4;
/* A variance is on its bound if its parameter is this far below the logarithm of the variance of a
 * mean in the stratum below. */
static constexpr double BOUND_LOG_RATIO = 12;

/* The parameters are the logarithms of s_run, of s_plot + s_run / max_plot_size and of s_block, so
 * that V is positive definite everywhere. */
typedef struct {
    const Strata *strata;
    double max_plot_size;
    bool is_free[STRATUM_COUNT]; /* otherwise s_run is at its start, and another variance is 0 */
} Likelihood;

typedef struct {
    double parameters[STRATUM_COUNT], variances[STRATUM_COUNT];
    double jacobian[STRATUM_COUNT][STRATUM_COUNT]; /* d variances[i] / d parameters[j] */
    double deviance, gradient[STRATUM_COUNT];
} Iterate;

static void decode_variances(const Likelihood *likelihood, Iterate *point)
{
    for (size_t s = 0; s < STRATUM_COUNT; s++) {
        const double value = exp(point->parameters[s]);
        point->variances[s] = likelihood->is_free[s] || s == STRATUM_RUN ? value : 0;
        point->jacobian[s][s] = likelihood->is_free[s] ? value : 0;
    }
    if (!likelihood->is_free[STRATUM_PLOT])
        return;
    point->variances[STRATUM_PLOT] -= point->variances[STRATUM_RUN] / likelihood->max_plot_size;
    point->jacobian[STRATUM_PLOT][STRATUM_RUN] =
        -point->jacobian[STRATUM_RUN][STRATUM_RUN] / likelihood->max_plot_size;
}

/* Evaluates log det V + log det X'V^-1 X + y'Py at origin + scale * direction. Its differential is
 * d log det V + <K, d gram>, where K = (X'V^-1 X)^-1 + (b, -1)(b, -1)'. */
static Iterate evaluate_deviance(const Likelihood *likelihood, const double *origin, double scale,
                                 const double *direction)
{
    SCOPED_POOL(pool);
    Iterate point = {.deviance = INFINITY};
    for (size_t s = 0; s < STRATUM_COUNT; s++)
        point.parameters[s] = origin[s] + scale * direction[s];
    decode_variances(likelihood, &point);
    const WeightedGram weighted =
        strata_compute_gram(pool, likelihood->strata, point.variances, true);
    const size_t p = weighted.gram->size1 - 1;
    Matrix *factor = matrix_select(pool, weighted.gram, nullptr, p, nullptr, p);
    if (!cholesky_factorize(factor))
        return point;
    Matrix *direction_vector = matrix_new(pool, p + 1, 1), *kernel = matrix_new(pool, p + 1, p + 1);
    Matrix estimates = matrix_wrap_array(direction_vector->data, p, 1);
    memcpy(estimates.data, &AT(weighted.gram, p, 0), p * sizeof(double));
    cholesky_solve(factor, &estimates);
    AT(direction_vector, p, 0) = -1;
    matrix_multiply("NT", 1, direction_vector, direction_vector, 0, kernel);
    point.deviance = weighted.log_det + cholesky_get_log_det(factor) +
                     matrix_compute_inner_product(kernel, weighted.gram);
    gsl_matrix_view corner = gsl_matrix_submatrix(kernel, 0, 0, p, p);
    matrix_add(&corner.matrix, 1, cholesky_invert(pool, factor));
    for (size_t i = 0; i < STRATUM_COUNT; i++) {
        const double slope = weighted.log_det_gradient[i] +
                             matrix_compute_inner_product(kernel, weighted.gram_gradient[i]);
        for (size_t j = 0; j < STRATUM_COUNT; j++)
            point.gradient[j] += slope * point.jacobian[i][j];
    }
    return point;
}

/* By central differences of the gradient; a fixed parameter has a row of the identity. */
static Matrix *compute_hessian(Pool *pool, const Likelihood *likelihood, const Iterate *point)
{
    Matrix *hessian = matrix_new(pool, STRATUM_COUNT, STRATUM_COUNT);
    for (size_t i = 0; i < STRATUM_COUNT; i++) {
        if (!likelihood->is_free[i]) {
            AT(hessian, i, i) = 1;
            continue;
        }
        double axis[STRATUM_COUNT] = {};
        axis[i] = DIFFERENCE_STEP;
        const Iterate upper = evaluate_deviance(likelihood, point->parameters, 1, axis),
                      lower = evaluate_deviance(likelihood, point->parameters, -1, axis);
        for (size_t j = 0; j < STRATUM_COUNT; j++) {
            const double half = (upper.gradient[j] - lower.gradient[j]) / (4 * DIFFERENCE_STEP);
            AT(hessian, i, j) += half;
            AT(hessian, j, i) += half;
        }
    }
    return hessian;
}

/* Overwrites symmetric `matrix`. Returns the eigenvectors as columns. */
static Matrix *decompose_symmetric(Pool *pool, Matrix *matrix, double *eigenvalues)
{
    Matrix *vectors = matrix_new(pool, matrix->size1, matrix->size1);
    gsl_vector_view values = gsl_vector_view_array(eigenvalues, matrix->size1);
    gsl_eigen_symmv_workspace *workspace = gsl_eigen_symmv_alloc(matrix->size1);
    if (!workspace)
        exit_out_of_memory();
    gsl_eigen_symmv(matrix, &values.vector, vectors, workspace);
    gsl_eigen_symmv_free(workspace);
    return vectors;
}

/* Inverts the Hessian with its eigenvalues replaced by their magnitudes, so that a Newton step
 * descends. */
static void invert_hessian(const Likelihood *likelihood, const Iterate *point,
                           double inverse[STRATUM_COUNT][STRATUM_COUNT])
{
    SCOPED_POOL(pool);
    double values[STRATUM_COUNT];
    const Matrix *vectors =
        decompose_symmetric(pool, compute_hessian(pool, likelihood, point), values);
    for (size_t i = 0; i < STRATUM_COUNT; i++)
        for (size_t j = 0; j < STRATUM_COUNT; j++) {
            inverse[i][j] = 0;
            for (size_t k = 0; k < STRATUM_COUNT; k++)
                inverse[i][j] +=
                    AT(vectors, i, k) * AT(vectors, j, k) / fmax(fabs(values[k]), 1e-12);
        }
}

/* Returns the stratum whose parameter diverges to -infinity, or STRATUM_COUNT. */
static Stratum find_bounded_stratum(const Likelihood *likelihood, const Iterate *point)
{
    const double run_part = point->variances[STRATUM_RUN] / likelihood->max_plot_size;
    if (likelihood->is_free[STRATUM_PLOT] &&
        point->parameters[STRATUM_PLOT] < log(run_part) - BOUND_LOG_RATIO)
        return STRATUM_PLOT;
    const double block_mean_variance = (run_part + point->variances[STRATUM_PLOT]) *
                                       (double)likelihood->strata->block_count /
                                       (double)likelihood->strata->plot_count;
    return likelihood->is_free[STRATUM_BLOCK] &&
                   point->parameters[STRATUM_BLOCK] < log(block_mean_variance) - BOUND_LOG_RATIO
               ? STRATUM_BLOCK
               : STRATUM_COUNT;
}

/* Takes one damped Newton step. Returns false if *point has converged. */
static bool take_newton_step(const Likelihood *likelihood, Iterate *point,
                             double inverse[STRATUM_COUNT][STRATUM_COUNT])
{
    invert_hessian(likelihood, point, inverse);
    double step[STRATUM_COUNT] = {}, length = 0;
    for (size_t i = 0; i < STRATUM_COUNT; i++) {
        for (size_t j = 0; likelihood->is_free[i] && j < STRATUM_COUNT; j++)
            step[i] -= inverse[i][j] * point->gradient[j];
        length = fmax(length, fabs(step[i]));
    }
    const double rounding = 1e-12 * (fabs(point->deviance) + (double)likelihood->strata->row_count);
    for (double scale = fmin(1, MAX_STEP / length); length > 0; scale /= 2) {
        const Iterate next = evaluate_deviance(likelihood, point->parameters, scale, step);
        const bool is_accepted = next.deviance <= point->deviance + rounding;
        if (is_accepted)
            *point = next;
        if (scale * length < STEP_TOLERANCE)
            return false;
        if (is_accepted)
            return true;
    }
    return false;
}

bool reml_estimate(const Strata *strata, RemlOptions options, Monitor *monitor,
                   VarianceComponents *estimate, Error *error)
{
    Likelihood likelihood = {
        strata, .is_free = {!options.is_run_variance_known, true, strata->has_random_blocks}};
    for (size_t j = 0; j < strata->plot_count; j++)
        likelihood.max_plot_size = fmax(likelihood.max_plot_size, strata->plot_sizes[j]);
    const double *given = options.start;
    const double start[] = {
        log(given[STRATUM_RUN]),
        log(given[STRATUM_PLOT] + given[STRATUM_RUN] / likelihood.max_plot_size),
        log(given[STRATUM_BLOCK])};
    Iterate point;
    double inverse[STRATUM_COUNT][STRATUM_COUNT] = {};
    for (;;) {
        point = evaluate_deviance(&likelihood, start, 0, start);
        Stratum bounded = STRATUM_COUNT;
        for (int i = 0; i < MAX_ITERATIONS && bounded == STRATUM_COUNT &&
                        take_newton_step(&likelihood, &point, inverse);
             i++) {
            if (!monitor_report_progress(monitor, "fitting", (double)i / MAX_ITERATIONS, error))
                return false;
            bounded = find_bounded_stratum(&likelihood, &point);
        }
        if (bounded == STRATUM_COUNT && point.variances[STRATUM_PLOT] < 0 &&
            !options.allows_negative_plot_variance)
            bounded = STRATUM_PLOT;
        if (bounded == STRATUM_COUNT)
            break;
        likelihood.is_free[bounded] = false;
        if (bounded == STRATUM_PLOT) /* the block variance may now be positive */
            likelihood.is_free[STRATUM_BLOCK] = strata->has_random_blocks;
    }
    *estimate = (VarianceComponents){};
    memcpy(estimate->variances, point.variances, sizeof point.variances);
    for (size_t i = 0; i < STRATUM_COUNT; i++)
        for (size_t j = 0; j < STRATUM_COUNT; j++)
            for (size_t k = 0; k < STRATUM_COUNT; k++)
                for (size_t l = 0; l < STRATUM_COUNT; l++)
                    estimate->covariance[i][j] +=
                        2 * point.jacobian[i][k] * inverse[k][l] * point.jacobian[j][l];
    return true;
}

static double compute_quadratic_form(const Matrix *matrix, size_t first, const double *weights,
                                     size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        if (weights[i] != 0)
            sum +=
                weights[i] * cblas_ddot((int)count, weights, 1, &AT(matrix, first + i, first), 1);
    return sum;
}

double satterthwaite_compute_df(const CoefficientCovariance *coefficients, size_t first,
                                const double *weights, size_t count)
{
    const double variance = compute_quadratic_form(coefficients->covariance, first, weights, count);
    double gradient[STRATUM_COUNT], relative_variance = 0;
    for (size_t s = 0; s < STRATUM_COUNT; s++)
        gradient[s] =
            compute_quadratic_form(coefficients->covariance_gradient[s], first, weights, count) /
            variance;
    for (size_t i = 0; i < STRATUM_COUNT; i++)
        for (size_t j = 0; j < STRATUM_COUNT; j++)
            relative_variance +=
                gradient[i] * coefficients->components.covariance[i][j] * gradient[j];
    return relative_variance > 1e-12 ? fmax(2 / relative_variance, 1) : INFINITY;
}

WaldTest satterthwaite_test_contrasts(const CoefficientCovariance *coefficients,
                                      const double *estimates, const Matrix *contrasts)
{
    SCOPED_POOL(pool);
    const size_t count = contrasts->size1, p = contrasts->size2;
    double *variances = NEW(pool, double, count);
    Matrix *covariance = matrix_new_product(
        pool, "NT", matrix_new_product(pool, "NN", contrasts, coefficients->covariance), contrasts);
    const Matrix *principal =
        matrix_new_product(pool, "TN", decompose_symmetric(pool, covariance, variances), contrasts);
    double f = 0, excess = 0, min_df = INFINITY;
    for (size_t i = 0; i < count; i++) {
        const double value = cblas_ddot((int)p, &AT(principal, i, 0), 1, estimates, 1);
        const double df = satterthwaite_compute_df(coefficients, 0, &AT(principal, i, 0), p);
        f += value * value / variances[i] / (double)count;
        excess += 2 / (df - 2) / (double)count; /* E(F) - 1, which exists for df > 2 */
        min_df = fmin(min_df, df);
    }
    return (WaldTest){f, min_df > 2 ? 2 + 2 / excess : min_df};
}
