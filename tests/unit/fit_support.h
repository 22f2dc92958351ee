/* Simulated data and dense reference computations for the GP fitting tests. */
#pragma once

#include "gp/fit/prediction.h"
#include "support/suite.h"

extern const FitSettings auto_fit_settings;

/* Evaluates the kernel of `settings` at (t, u) in closed form, including the nugget. */
double evaluate_reference_kernel(const FitSettings *settings, double t, double u);

/* Each simulated subject has `visit_count` times in [0, `span`]: distinct integers if
 * `has_integer_times`, otherwise uniform. `seed` also determines the mean curve. */
typedef struct {
    size_t subject_count, visit_count;
    double span;
    bool has_integer_times;
    uint64_t seed;
} SamplingScheme;

const GpData *simulate_gp_data(const FitSettings *true_settings, SamplingScheme sampling);

/* Builds a data set from `count` rows of zero-based subject index, time and value. */
const GpData *build_gp_data(const double (*rows)[3], size_t count);

/* Maps each time t to time_offset + time_scale * t and each value y to value_offset + value_scale *
 * y. */
const GpData *rescale_gp_data(const GpData *data, double time_offset, double time_scale,
                              double value_offset, double value_scale);

const GpData *select_subject_range(const GpData *data, size_t first, size_t count);

const GpFit *fit_or_fail(const GpData *data, FitSettings settings);

/* Computes the posterior at `time` from the joint covariance of all measurements. A `subject` >=
 * subject_count selects the population mean. */
Forecast compute_dense_forecast(const FitSettings *settings, const GpData *data, size_t subject,
                                double time);
double compute_dense_log_likelihood(const FitSettings *settings, const GpData *data);
