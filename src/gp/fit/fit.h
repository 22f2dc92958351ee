/* Fits a mixture of Gaussian process priors that can be evaluated at any times. */
#pragma once

#include "base/monitor.h"
#include "gp/fit/outliers.h"
#include "gp/fit/supplied_covariance.h"
#include "gp/model/prior.h"

typedef enum {
    KERNEL_AUTO,
    KERNEL_SE,
    KERNEL_EXPONENTIAL,
    KERNEL_MATERN32,
    KERNEL_MATERN52,
} Kernel;

typedef enum {
    TRANSFORM_NONE,
    TRANSFORM_LOG,
    TRANSFORM_SQRT,
} Transform;

#define TRANSFORM_NAMES "none|log|sqrt"

typedef enum {
    OUTLIERS_AUTO, /* gross outliers are excluded from the fit, except in the paper's model */
    OUTLIERS_KEEP,
} OutlierPolicy;

/* NaN requests an estimate. A NaN `c` gives the mean a prior that is independent of K; any other
 * gives it the paper's K / c. All values are on the transformed scale. */
typedef struct {
    Kernel kernel;
    Transform transform;
    double variance, length, noise, c, mean;
    OutlierPolicy outliers;
    /* The time scale of the mean's prior unless can_estimate_mean_prior; with a span of 0, that of
     * the data or else the kernel's length. */
    double time_origin, time_span;
    SuppliedCovariance supplied; /* if set, replaces the kernel */
} FitSettings;

typedef struct GpFit GpFit;

#define SINGULAR_VISITS "the visits' covariance is singular; try a larger `set noise=`"

/* Fits `data`, in original units. With no data, `settings` must fix variance, length and noise. The
 * result is deterministic, and points into `data`. If `data` has regressors, the covariance is that
 * within arms and given the covariates. */
const GpFit *gp_fit_model(Pool *pool, const GpData *data, const FitSettings *settings,
                          Monitor *monitor, Error *error);

/* Whether `settings` leave no covariance parameter to estimate. */
bool is_covariance_fixed(const FitSettings *settings);

bool can_estimate_mean_prior(const GpData *data);

/* Whether a fit with `settings` excludes the outliers that find_outliers reports. */
bool is_screening_outliers(const FitSettings *settings);

/* Returns all subjects in study order, transformed and without outlying values. */
const GpData *gp_fit_get_data(const GpFit *fit);

/* gp_fit_get_data without outlying subjects: the data that determine the covariance and the
 * mean. */
const GpData *gp_fit_get_inliers(const GpFit *fit);

/* Returns the knot spacing at which interpolation error is negligible. */
double gp_fit_get_spacing(const GpFit *fit);

/* At most 8 mixture components, whose weights sum to 1. A named kernel has one. */
size_t gp_fit_count_components(const GpFit *fit);
GpPrior gp_fit_build_prior(Pool *pool, const GpFit *fit, size_t component, Times knots);

/* Returns the weighted mean of the components, with weight 1: a cheaper approximation. */
GpPrior gp_fit_average_priors(Pool *pool, const GpFit *fit, Times knots);

/* Returns a fit whose only component is the posterior mode. The component average has larger
 * variances, as the posterior is skewed. */
const GpFit *gp_fit_select_mode(Pool *pool, const GpFit *fit);

/* Convert between the original units and the transformed scale. */
double transform_apply(Transform transform, double value);
double transform_invert(Transform transform, double value);

/* Returns transformed `data`; nullptr, naming the visit, if a value is outside the domain. */
const GpData *transform_data(Pool *pool, Transform transform, const GpData *data, Error *error);

/* A covariance family evaluated by kernel=auto. */
typedef struct {
    const char *name;
    double effective_dof; /* effective number of parameters */
    double log_evidence;  /* relative to the maximum */
    double weight;
} FitCandidate;

/* Fitted values and model selection results, on the transformed scale. */
typedef struct {
    FitSettings values; /* as used; a learned covariance has no variance, length or noise */
    const char *remark; /* a sentence, if the data or the settings forced a simpler model */
    size_t subject_count, observation_count; /* used for estimation */
    Outliers outliers;                       /* indices refer to the input of gp_fit_model */
    size_t candidate_count;
    const FitCandidate *candidates;
    double unstructured_weight; /* weight of the empirical covariance */
    double unstructured_gain;   /* in held-out log likelihood per subject; NaN if not tried */
} FitReport;

const FitReport *gp_fit_get_report(const GpFit *fit);
