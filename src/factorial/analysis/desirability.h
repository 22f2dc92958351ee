/* Goals for responses, and Derringer and Suich's (1980) desirability with linear ramps. */
#pragma once

#include "base/error.h"

typedef enum {
    GOAL_NONE,
    GOAL_HIGHEST, /* desirability rises from 0 at `low` to 1 at `high` */
    GOAL_LOWEST,  /* falls from 1 at `low` to 0 at `high` */
    GOAL_TARGET,  /* 1 at `target`, and 0 at both limits */
    GOAL_RANGE,   /* 1 from `low` to `high`, else 0; one limit may be infinite */
} GoalKind;

#define GOAL_KINDS "none|highest|lowest|target|range"

/* In the response's units. `weight` is its exponent in the geometric mean. */
typedef struct {
    GoalKind kind;
    double low, high, target, weight;
} Goal;

[[nodiscard]] bool goal_check(Goal goal, Error *error);

double goal_compute_desirability(Goal goal, double value);

/* Whether `value` meets the specification: it is not beyond a limit of desirability 0. */
bool goal_is_met(Goal goal, double value);

/* A function's value, and its first and second derivatives. */
typedef struct {
    double value, slope, curvature;
} Derivatives;

/* A concave, differentiable function of `value` that tends to the log desirability as `smoothing`
 * tends to 0. It is finite beyond the limits, so that a search can start there. `scale` is the
 * spread of the response. */
Derivatives goal_compute_smooth_log(Goal goal, double value, double scale, double smoothing);
