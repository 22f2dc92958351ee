/* The posterior probability that several responses meet their specifications at once. */
#pragma once

#include "base/matrix.h"
#include "base/random.h"
#include "factorial/analysis/desirability.h"

/* Student's t on the model's scale; normal if `df` is infinite. */
typedef struct {
    Goal goal;
    bool is_logarithmic;
    double mean, sd, df;
} Forecast;

double compute_goal_probability(Forecast forecast);

/* The probability that all `count` goals are met, by simulation from a normal copula with the
 * positive definite `correlation`. */
double compute_joint_goal_probability(const Forecast *forecasts, size_t count,
                                      const Matrix *correlation, const gsl_rng *rng);
