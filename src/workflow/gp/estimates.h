/* Posterior estimates of the study's target, on the transformed scale. */
#pragma once

#include "gp/fit/calibration.h"
#include "workflow/gp/model.h"

/* The target as weights on the grid times that it depends on. */
typedef struct {
    TargetKind kind; /* TARGET_CHANGE if the study's is TARGET_CURVE, which is not one number */
    Times times;
    const double *weights;
} ScalarTarget;

typedef struct {
    double estimate, sd;
    double lower, upper; /* the 95% interval */
} IntervalEstimate;

typedef struct {
    ScalarTarget target;
    Calibration calibration;
    size_t count; /* of arms (1 for one population), or of subjects */
    const IntervalEstimate *estimates;
    const IntervalEstimate *differences; /* from arm 0, for arms 1 to count - 1; or nullptr */
} TargetEstimates;

/* Fills `fitted`. Fails if the study has no data, or an arm has none. */
[[nodiscard]] bool get_fit_for_estimates(Call *call, FitContext *fitted);

[[nodiscard]] bool estimate_target(Call *call, const FitContext *fitted, bool is_by_subject,
                                   TargetEstimates *result);

/* Returns (arms - 1) x times differences from the control: of the value, or with `is_from_baseline`
 * of its change since the first time. Returns nullptr on failure. */
[[nodiscard]] const IntervalEstimate *estimate_difference_curves(Pool *pool,
                                                                 const FitContext *fitted,
                                                                 Times times, bool is_from_baseline,
                                                                 Error *error);

/* Returns the mean of `arm` at the times of `posterior`. */
Forecast *predict_arm_mean(Pool *pool, const GpPosterior *posterior, size_t arm);
