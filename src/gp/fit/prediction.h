/* Posterior predictions of the population mean and of in-sample and held-out curves. */
#pragma once

#include "gp/fit/fit.h"

/* Half the width of a 95% band, in standard deviations. */
#define BAND_95 1.959963984540054

/* Mean and variance of the posterior mixture, on the transformed scale. */
typedef struct {
    double mean, variance;
    double noise_variance;
} Forecast;

/* A Forecast in the original units. */
typedef struct {
    double mean, sd, sd_observed;
    double low, high;                   /* 95% interval of the curve */
    double low_observed, high_observed; /* 95% prediction interval */
} CurvePoint;

CurvePoint back_transform_forecast(Forecast forecast, Transform transform);

typedef struct GpPosterior GpPosterior;

/* Builds the posterior at `times`. `held_out` lists the out-of-sample subjects to be predicted, or
 * is nullptr; only their times are read. */
const GpPosterior *gp_posterior_new(Pool *pool, const GpFit *fit, Times times,
                                    const GpData *held_out, Error *error);

/* Returns a posterior whose one "time" is the sum of `weights` times the curve at its times. */
const GpPosterior *gp_posterior_select_target(Pool *pool, const GpPosterior *posterior,
                                              const double *weights);

/* Returns the posterior at each time of the stacked mean weighted by `z`: an arm or a contrast. */
Forecast *gp_predict_combination(Pool *pool, const GpPosterior *posterior, const double *z);

/* The same for the population mean, in which each arm has its share of the subjects. */
Forecast *gp_predict_mean(Pool *pool, const GpPosterior *posterior);

/* Returns subjects x times forecasts for a subset of gp_fit_get_data; nullptr on failure. */
Forecast *gp_predict_curves(Pool *pool, const GpPosterior *posterior, const GpData *subjects,
                            Monitor *monitor, Error *error);

/* As gp_predict_curves, for each `held_out` subject independently, with transformed values. A
 * subject's visits also update the mixture weights. If the fit has regressors and `held_out` has
 * none, the variance between arms and covariates is added to that between subjects. */
Forecast *gp_predict_held_out(Pool *pool, const GpPosterior *posterior, const GpData *held_out,
                              Monitor *monitor, Error *error);

/* Predicts each measurement of `held_out` from its subject's other visits. The variance includes
 * noise. */
Forecast *gp_predict_leave_one_out(Pool *pool, const GpPosterior *posterior, const GpData *held_out,
                                   Monitor *monitor, Error *error);
