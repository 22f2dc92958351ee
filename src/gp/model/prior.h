/* One Gaussian process prior, discretised at the knots. Its users are independent of the kernel. */
#pragma once

#include "gp/model/stack.h"

/* mu ~ N(mean, covariance / c), for a vector mu of any size: one curve, or a stack of curves. The
 * paper's model has covariance = K; a prior that is independent of K has c = 1. */
typedef struct {
    const double *mean;
    const Matrix *covariance;
    double c;
} MeanPrior;

/* Y_i = X_i + noise, and X_i | mu ~ N(mu, K). */
typedef struct {
    double weight; /* mixture weight */
    Times knots;
    MeanPrior mu;
    const Matrix *covariance; /* K, positive definite; includes the nugget */
    const double *noise;      /* noise variance per knot */
    /* The prior covariance of an arm's deviation from mu, and of a covariate's curve; nullptr for
     * one population without covariates. */
    const Matrix *effect_covariance;
} GpPrior;

/* Returns the prior of the stacked mean: each arm is mu plus an independent deviation, so no
 * estimate depends on which arm is the control. It is prior->mu if the stack has one curve. */
MeanPrior prior_stack_mean(Pool *pool, const GpPrior *prior, const GpRegressors *regressors);

/* Returns the noise variance at `stencil` plus the curve variance lost by interpolation. */
double prior_compute_noise_variance(const GpPrior *prior, const Stencil *stencil);

/* Writes B = A K A' + noise, the covariance of one subject's n visits given mu, n x n. */
void prior_compute_visit_covariance(const GpPrior *prior, const Stencil *stencils, size_t n,
                                    double *out);

/* One visit pattern, with its precision matrix under a prior. */
typedef struct {
    size_t visit_count, subject_count;
    const size_t *subjects;
    const Stencil *stencils;
    const double *precision; /* B^-1, visit_count x visit_count */
    double log_det;          /* log det B */
} GpPattern;

/* Calls `callback` for each visit pattern of `data`. Returns false if some B is not positive
 * definite. */
[[nodiscard]] bool prior_iterate_patterns(const GpPrior *prior, const GpData *data,
                                          void (*callback)(void *context, const GpPattern *pattern),
                                          void *context);

/* Sums over subjects, with r = y - A mean. They have the size of mu, which need not be the knot
 * count. Only the two gp_sums_add functions map visits to elements of mu, so a stack of mean curves
 * needs its loading z (A becomes z' (x) A) only in GpPattern and in them. */
typedef struct {
    Matrix *information;   /* A' B^-1 A */
    double *score;         /* A' B^-1 r */
    double log_det;        /* log det B */
    double quadratic_form; /* r' B^-1 r */
} GpSums;

GpSums gp_sums_new(Pool *pool, size_t mean_size);

/* Adds A' B^-1 A for every subject of `pattern`. */
static inline void gp_sums_add_information(GpSums *sums, const GpPattern *pattern)
{
    stencils_scatter(pattern->stencils, pattern->visit_count, pattern->precision,
                     (double)pattern->subject_count, sums->information);
}

/* Adds `weight` times the score and quadratic form of `residual`, one value per visit. */
static inline void gp_sums_add_residual(GpSums *sums, const GpPattern *pattern,
                                        const double *residual, double weight)
{
    const size_t n = pattern->visit_count;
    for (size_t i = 0; i < n; i++) {
        double solved = 0;
#pragma omp simd reduction(+ : solved)
        for (size_t j = 0; j < n; j++)
            solved += pattern->precision[i * n + j] * residual[j];
        solved *= weight;
        sums->quadratic_form += residual[i] * solved;
        stencil_add_transpose(&pattern->stencils[i], solved, sums->score);
    }
}

/* Computes the sums of `data`, stacked according to its regressors. Returns false if some B is not
 * positive definite. */
[[nodiscard]] bool gp_compute_sums(Pool *pool, const GpPrior *prior, const GpData *data,
                                   GpSums *sums);

/* Returns R with R'R = (Omega^-1 + information)^-1, where Omega is the prior covariance of mu, or
 * nullptr on failure. Stores log det(I + Omega information) in *log_det. */
[[nodiscard]] Matrix *compute_posterior_root(Pool *pool, MeanPrior prior, const Matrix *information,
                                             double *log_det);

/* Posterior of the population mean mu, or of the stacked mean if the data have regressors. */
typedef struct {
    const double *mean;
    const Matrix *covariance; /* P = root' root */
    const Matrix *root;
    double log_likelihood; /* marginal log likelihood, with mu integrated out */
} GpPopulation;

/* Computes `population`. Returns false if a covariance is not positive definite. */
[[nodiscard]] bool gp_solve_population(Pool *pool, MeanPrior prior, const GpSums *sums,
                                       size_t count, GpPopulation *population);
[[nodiscard]] bool gp_compute_population(Pool *pool, const GpPrior *prior, const GpData *data,
                                         GpPopulation *population);
