/* Internal definition of GpFit. All values are in standard units. */
#pragma once

#include "gp/fit/estimate.h"

constexpr int MAX_FIT_COMPONENTS = 8;

/* A smoothed mean, M(t, knots) weights, where M is the mean's kernel under `parameters`. It is
 * zero if there are no knots. */
typedef struct {
    Parameters parameters;
    Times knots;
    const double *weights;
} MeanCurve;

/* K, the kernel averaged over `draws`. With an unstructured part it is K + C' correction C, where C
 * = factor^-1 K(anchors, t) and `factor` is the Cholesky factor of K at the anchors. */
typedef struct {
    double weight;
    size_t draw_count;
    const Parameters *draws;
    const Matrix *factor, *correction; /* nullptr without an unstructured part */
} MixtureComponent;

/* The prior of an arm's or a covariate's effect: a mean kernel in its own standard units, those of
 * the data with their effects. */
typedef struct {
    Standardization scaling;
    Parameters kernel;
    /* The kernel's MEAN_ROUGH is the variance of independent values at these times, which are
     * interpolated linearly. */
    Times visit_times;
} EffectKernel;

struct GpFit {
    const GpData *all_subjects, *data; /* gp_fit_get_data and gp_fit_get_inliers */
    Standardization scaling;
    MeanCurve mean;                /* mu0 of the paper's model */
    const Parameters *mean_kernel; /* of the mean's own prior; nullptr unless it was estimated */
    double mean_variation;         /* the variance of the mean curve over the observed times */
    double change_variance;      /* the largest variance of a subject's change within those times */
    const EffectKernel *effects; /* nullptr unless there are effects and data to estimate them */
    bool is_covariance_fixed;
    Times anchors;
    size_t component_count;
    MixtureComponent components[MAX_FIT_COMPONENTS + 1]; /* if several, followed by the mode */
    double spacing;
    FitReport report;
};

/* State of a fit in progress. */
typedef struct {
    Pool *pool; /* owns `fit` */
    Pool *scratch;
    GpFit *fit;
    const FitSettings *settings;
    Monitor *monitor;
    Error *error;
} GpFitContext;

bool fit_single_kernel(const GpFitContext *context, Kernel kernel);
bool fit_model_average(const GpFitContext *context);

/* Returns the logarithm of `variance` in standard units. */
double standardize_log_variance(const GpFitContext *context, double variance);

/* Fits a smoother to all values, treated as independent. Its NOISE parameter is the residual
 * variance. */
bool mean_fit_smoother(const GpFitContext *context, const FitSample *sample, MapEstimate *smooth);

/* The posterior mean of mu, where `covariances` hold the mean's kernel under `p`. */
bool mean_curve_fit(const GpFitContext *context, const FitSample *sample, const Parameters *p,
                    Covariances covariances, MeanCurve *curve);
double *mean_curve_evaluate(Pool *pool, const Standardization *scaling, const MeanCurve *curve,
                            Times times);

/* Sets the frame's min_mean_roughness from the noise under `p`. */
void mean_limit_smoothing(const GpFitContext *context, const Parameters *p);

/* Makes the mean's kernel under `p` the prior of mu, or, if `c` is set, smooths mu0 with it. */
bool mean_set_kernel(const GpFitContext *context, const FitSample *sample, const Parameters *p);

/* The prior of mu at `times`, in the units of the data. `curves` is K there, in those units too. */
MeanPrior mean_build_prior(Pool *pool, const GpFit *fit, Times times, const Matrix *curves);

/* Returns GpPrior.effect_covariance at `times`, in the units of the data. */
const Matrix *mean_build_effect_covariance(Pool *pool, const GpFit *fit, Times times);
Matrix *effects_build_covariance(Pool *pool, const EffectKernel *effects, Times times);

/* Sets fit->effects, given the standardisation of fit->data. Returns those data as one population
 * in context->scratch: the population mean plus each subject's residual about its own mean. */
const GpData *remove_effects(const GpFitContext *context);

/* Adds extrapolation variance for `times` outside 0..1: with d the distance from that range,
 * `variance` d d' (1 + min(d, d')) for two times on the same side. */
void add_extrapolation_variance(Times times, double variance, Matrix *covariance);

/* Return covariances at `times`, with .mean = nullptr. */
Covariances evaluate_fit_component(Pool *pool, const GpFit *fit, const MixtureComponent *component,
                                   Times times);
Covariances average_fit_components(Pool *pool, const GpFit *fit, Times times);

/* Returns the largest Var(X(t) - X(u)) over a few times t and u in 0..1. */
double compute_change_variance(const GpFit *fit);

/* Returns a knot spacing with interpolation error below 1% of the kernel's sd. */
double compute_knot_spacing(const Standardization *scaling, const Parameters *p);

/* Adds an unstructured part to each component if it raises the held-out likelihood. `mean` is the
 * mean kernel at sample->knots. */
void add_unstructured_covariance(const GpFitContext *context, const FitSample *sample,
                                 const Matrix *mean);
