#include "workflow/gp/estimates.h"

#include "gp/design/target.h"
#include "workflow/gp/arms.h"

#include <math.h>

bool get_fit_for_estimates(Call *call, FitContext *fitted)
{
    const GpStudy *study = &call->study->gp;
    if (!study->data->count)
        return FAIL(call->error, "there are no measurements to estimate from; `load` some");
    return gp_check_arm_sizes(&study->arms, study->data, call->error) &&
           gp_check_covariate_rank(&study->arms, study->data, call->error) &&
           call_get_fit(call, fitted) &&
           gp_check_arm_sizes(&study->arms, gp_fit_get_inliers(fitted->fit), call->error);
}

static bool build_scalar_target(Pool *pool, const FitContext *fitted, ScalarTarget *target,
                                Error *error)
{
    const GpSettings *settings = &fitted->study->settings;
    const Times grid = fitted->grid;
    TimeSpans over = settings->target_span;
    TimeSpan span;
    target->kind = settings->target;
    if (target->kind == TARGET_CURVE) {
        target->kind = TARGET_CHANGE;
        if (over.count) {
            const size_t first = span_to_point_range(grid, over.items[0]).first;
            const size_t end = span_to_point_range(grid, over.items[over.count - 1]).end;
            span = first < end ? (TimeSpan){grid.items[first], grid.items[end - 1]} : over.items[0];
            over = (TimeSpans){1, &span};
            target->kind = first + 1 < end ? TARGET_CHANGE : TARGET_VALUE;
        }
    }
    double *weights = target_build_vector(pool, grid, target->kind, over, error);
    if (!weights)
        return false;
    double *times = NEW(pool, double, grid.count);
    size_t count = 0;
    for (size_t t = 0; t < grid.count; t++)
        if (weights[t] != 0) {
            times[count] = grid.items[t];
            weights[count++] = weights[t];
        }
    target->times = (Times){count, times};
    target->weights = weights;
    return true;
}

Forecast *predict_arm_mean(Pool *pool, const GpPosterior *posterior, size_t arm)
{
    double z[MAX_MEAN_CURVES] = {};
    z[arm] = 1;
    return gp_predict_combination(pool, posterior, z);
}

static IntervalEstimate build_interval(Forecast forecast, Calibration calibration)
{
    const double sd = sqrt(calibration.variance_factor * fmax(forecast.variance, 0));
    const double half = calibration.interval_factor * sd;
    return (IntervalEstimate){forecast.mean, sd, forecast.mean - half, forecast.mean + half};
}

/* `posterior` comes from gp_posterior_select_target. */
static IntervalEstimate estimate_difference(const GpPosterior *posterior, size_t arm,
                                            Calibration calibration)
{
    SCOPED_POOL(pool);
    double z[MAX_MEAN_CURVES] = {-1};
    z[arm] = 1;
    return build_interval(*gp_predict_combination(pool, posterior, z), calibration);
}

bool estimate_target(Call *call, const FitContext *fitted, bool is_by_subject,
                     TargetEstimates *result)
{
    Pool *pool = call->scratch;
    *result = (TargetEstimates){.calibration = {1, BAND_95}};
    if (!build_scalar_target(pool, fitted, &result->target, call->error))
        return false;
    const Times times = result->target.times;
    const GpPosterior *posterior = gp_posterior_new(pool, fitted->fit, times, nullptr, call->error);
    if (!posterior)
        return false;
    posterior = gp_posterior_select_target(pool, posterior, result->target.weights);
    const GpData *data = gp_fit_get_data(fitted->fit);
    result->count = is_by_subject ? data->subject_count : gp_count_arm_curves(&data->regressors);
    IntervalEstimate *estimates = NEW(pool, IntervalEstimate, result->count);
    result->estimates = estimates;
    if (is_by_subject) {
        const Forecast *forecasts =
            gp_predict_curves(pool, posterior, data, call->monitor, call->error);
        for (size_t i = 0; forecasts && i < result->count; i++)
            estimates[i] = build_interval(forecasts[i], result->calibration);
        return forecasts;
    }
    const Matrix weights =
        matrix_wrap_array(COPY(pool, double, result->target.weights, times.count), 1, times.count);
    const Calibration *calibration =
        gp_calibrate_targets(pool, fitted->fit, times, &weights, call->error);
    if (!calibration)
        return false;
    IntervalEstimate *differences = NEW(pool, IntervalEstimate, result->count - 1);
    for (size_t a = 0; a < result->count; a++) {
        estimates[a] = build_interval(*predict_arm_mean(pool, posterior, a), *calibration);
        if (a)
            differences[a - 1] = estimate_difference(posterior, a, *calibration);
    }
    result->calibration = *calibration;
    result->differences = differences;
    return true;
}

const IntervalEstimate *estimate_difference_curves(Pool *pool, const FitContext *fitted,
                                                   Times times, bool is_from_baseline, Error *error)
{
    SCOPED_POOL(scratch);
    Matrix *targets = matrix_new_identity(scratch, times.count);
    for (size_t t = 0; is_from_baseline && t < times.count; t++)
        AT(targets, t, 0) -= 1;
    const GpPosterior *posterior = gp_posterior_new(scratch, fitted->fit, times, nullptr, error);
    const Calibration *calibrations =
        posterior ? gp_calibrate_targets(scratch, fitted->fit, times, targets, error) : nullptr;
    if (!calibrations)
        return nullptr;
    const size_t arm_count = fitted->study->arms.count;
    IntervalEstimate *curves = NEW(pool, IntervalEstimate, (arm_count - 1) * times.count);
    for (size_t t = 0; t < times.count; t++) {
        const GpPosterior *target =
            gp_posterior_select_target(scratch, posterior, &AT(targets, t, 0));
        for (size_t a = 1; a < arm_count; a++)
            curves[(a - 1) * times.count + t] = estimate_difference(target, a, calibrations[t]);
    }
    return curves;
}
