#include "factorial/analysis/desirability.h"

#include "factorial/model/least_squares.h"

#include <math.h>

bool goal_check(Goal goal, Error *error)
{
    if (goal.kind == GOAL_NONE)
        return true;
    const int limit_count = (fabs(goal.low) <= MAX_MAGNITUDE) + (fabs(goal.high) <= MAX_MAGNITUDE);
    if (limit_count < (goal.kind == GOAL_RANGE ? 1 : 2))
        return FAIL(error, "%s, of magnitude at most %g",
                    goal.kind == GOAL_RANGE ? "a range needs a limit" : "both limits are needed",
                    MAX_MAGNITUDE);
    if (!(goal.high - goal.low >= 1 / MAX_MAGNITUDE))
        return FAIL(error, "the lower limit %g must be below the upper limit %g", goal.low,
                    goal.high);
    if (goal.kind == GOAL_TARGET && !(goal.low < goal.target && goal.target < goal.high))
        return FAIL(error, "the target %g must lie between the limits %g and %g", goal.target,
                    goal.low, goal.high);
    return (goal.weight >= 0.01 && goal.weight <= 100) ||
           FAIL(error, "the weight must be from 0.01 to 100, not %g", goal.weight);
}

bool goal_is_met(Goal goal, double value)
{
    return (goal.kind == GOAL_LOWEST || value >= goal.low) &&
           (goal.kind == GOAL_HIGHEST || value <= goal.high);
}

/* The widths of the rising and the falling ramp; 0 for a side that has none. */
static void get_ramp_widths(Goal goal, double *rising, double *falling)
{
    const double peak = goal.kind == GOAL_HIGHEST  ? goal.high
                        : goal.kind == GOAL_LOWEST ? goal.low
                                                   : goal.target;
    *rising = peak - goal.low;
    *falling = goal.high - peak;
}

double goal_compute_desirability(Goal goal, double value)
{
    if (goal.kind == GOAL_RANGE || !goal_is_met(goal, value))
        return goal_is_met(goal, value);
    double rising, falling;
    get_ramp_widths(goal, &rising, &falling);
    return fmin(rising > 0 ? fmin((value - goal.low) / rising, 1) : 1,
                falling > 0 ? fmin((goal.high - value) / falling, 1) : 1);
}

/* log(min(r, 1)) for the ramp r = distance / width. Below r = smoothing, the logarithm is replaced
 * by its tangent; min(l, 0) is replaced by (l - sqrt(l^2 + 4 smoothing^2)) / 2. */
static Derivatives compute_ramp_log(double distance, double width, double smoothing)
{
    const double ramp = distance / width, knot = fmax(smoothing, 1e-5), at = fmax(ramp, knot);
    const double logarithm = log(at) + (ramp - at) / knot, slope = 1 / (at * width);
    const double root = hypot(logarithm, 2 * smoothing), share = (1 - logarithm / root) / 2;
    const double bend = 2 * smoothing * smoothing / (root * root * root);
    return (Derivatives){(logarithm - root) / 2, share * slope,
                         -slope * slope * (bend + (ramp > knot ? share : 0))};
}

/* A logarithmic barrier of weight `smoothing`, continued by a parabola beyond the limit. */
static Derivatives compute_limit_penalty(double distance, double scale, double smoothing)
{
    const double margin = distance / scale, knot = 1e-3 * smoothing, at = fmax(margin, knot);
    const double excess = (margin - at) / at;
    return (Derivatives){smoothing * (log(at) + excess - excess * excess / 2),
                         smoothing * (1 - excess) / (at * scale),
                         -smoothing / (at * scale * at * scale)};
}

Derivatives goal_compute_smooth_log(Goal goal, double value, double scale, double smoothing)
{
    Derivatives lower = {}, upper = {};
    if (goal.kind == GOAL_RANGE) {
        if (isfinite(goal.low))
            lower = compute_limit_penalty(value - goal.low, scale, smoothing);
        if (isfinite(goal.high))
            upper = compute_limit_penalty(goal.high - value, scale, smoothing);
    } else {
        double rising, falling;
        get_ramp_widths(goal, &rising, &falling);
        if (rising > 0)
            lower = compute_ramp_log(value - goal.low, rising, smoothing);
        if (falling > 0)
            upper = compute_ramp_log(goal.high - value, falling, smoothing);
    }
    return (Derivatives){lower.value + upper.value, lower.slope - upper.slope,
                         lower.curvature + upper.curvature};
}
