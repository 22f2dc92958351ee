/* The prior of the effects u: the user's specification, and its mean and precision.
 *
 * Unless a full covariance is given, all Fourier coefficients of a term share one variance. All
 * levels, including the omitted one, are then exchangeable, and the term's precision is a multiple
 * of its block of model_compute_moments. A numeric factor has Legendre polynomials in the place of
 * characters. A mixture's linear terms include the general mean, and are flat like it; a full
 * covariance is that of Scheffe's coefficients. */
#pragma once

#include "factorial/model/linear_model.h"

typedef enum {
    PRIOR_AUTO,
    PRIOR_FLAT,
    PRIOR_SD,
    PRIOR_COVARIANCE,
} EffectPriorKind;

/* Overrides the prior of one term, or of all terms of one order. Later entries take precedence, and
 * term entries take precedence over order entries. */
typedef struct {
    bool applies_to_order; /* only term.order is used */
    ModelTerm term;
    double sd;           /* of each level's effect; NaN for no override, infinity for flat */
    size_t mean_count;   /* 0 for no override, 1 for a common mean, otherwise one per parameter */
    const double *means; /* in the coding of u */
} TermPriorOverride;

typedef struct {
    EffectPriorKind kind;
    double sd;                /* PRIOR_SD */
    double rho;               /* PRIOR_AUTO; 0 for DEFAULT_RHO */
    const Matrix *covariance; /* PRIOR_COVARIANCE: positive definite, on all of u */
    size_t override_count;
    const TermPriorOverride *overrides; /* with PRIOR_COVARIANCE, only their means are used */
} EffectPrior;

#define PRIOR_KINDS "auto|flat|sd|covariance"
constexpr double DEFAULT_RHO = 0.5;
constexpr double MAX_RHO = 0.99;

typedef struct {
    const double *mean;
    const Matrix *precision; /* zero where the prior is flat */
    const double *sds;       /* per parameter; infinite where the prior is flat */
} PriorMoments;

/* Returns the automatic prior's SD for a two-level main effect: it covers any effect consistent
 * with `response_variance` and, without data, several noise SDs. */
double prior_compute_scale(double response_variance, double noise);

/* The automatic prior is the process with correlation rho^(factors that differ), in which a factor
 * of q levels multiplies Var f_a by (1 - rho) / (1 + (q - 1) rho). The general mean is flat. */
PriorMoments prior_compute_moments(Pool *pool, const LinearModel *model, const EffectPrior *prior,
                                   double scale);

/* Returns S_0. Rows and columns of flat parameters are zero, with an infinite diagonal. */
Matrix *prior_compute_covariance(Pool *pool, PriorMoments moments);

/* Updates the override for the same term or order, or appends one, in a copy of the list. */
void prior_add_override(Pool *pool, EffectPrior *prior, TermPriorOverride override);

/* Fails unless `covariance` is a symmetric positive definite `size` x `size` matrix. */
[[nodiscard]] bool prior_check_covariance(const Matrix *covariance, size_t size, Error *error);
