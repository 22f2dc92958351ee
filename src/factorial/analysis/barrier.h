/* Local maximisation in the numeric factors, by Newton's method with a logarithmic barrier. */
#pragma once

#include "factorial/analysis/region_optimum.h"
#include "factorial/model/point_space.h"

typedef struct BarrierSolver BarrierSolver;

/* Starts with each surface's posterior mean as its effects. */
BarrierSolver *barrier_new(Pool *pool, const PointSpace *space, const Surface *surfaces,
                           size_t surface_count) NEVER_NULL;

/* `effects` is not copied. */
void barrier_set_effects(BarrierSolver *solver, size_t surface, const double *effects);

/* Fixes the categorical levels at those of `point`. Call it before any function below. */
void barrier_set_levels(BarrierSolver *solver, const double *point);

/* Measures each response's spread over the rows of `points`, to make the objective unit-free. */
void barrier_set_scales(BarrierSolver *solver, const Matrix *points);

/* Writes x'u for each surface. */
void barrier_compute_responses(const BarrierSolver *solver, const double *point, double *values);

/* The scaled response, or the smoothed log desirability, without the barrier. */
double barrier_compute_objective(const BarrierSolver *solver, const double *point,
                                 double smoothing);

/* Moves the interior `point` to a local maximum, reducing the barrier's weight to `final_weight`.
 */
void barrier_maximise(BarrierSolver *solver, double *point, double final_weight);
