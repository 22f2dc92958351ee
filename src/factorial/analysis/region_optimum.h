/* Maximises a fitted response, or the desirability of several, over the feasible region.
 *
 * From each start, Newton's method follows the central path of a logarithmic barrier in the numeric
 * factors, alternating with coordinate ascent in the categorical ones. */
#pragma once

#include "factorial/analysis/desirability.h"
#include "factorial/analysis/posterior.h"
#include "factorial/model/problem.h"

constexpr size_t MAX_SURFACES = 32;

/* One response. With GOAL_NONE, it is the only one, and sign * x'u is maximised. */
typedef struct {
    const EffectPosterior *posterior; /* must be proper */
    bool is_logarithmic;
    Goal goal;
    double sign;
} Surface;

typedef struct {
    const FactorialProblem *problem; /* supplies the region and the forbidden combinations */
    size_t surface_count;
    const Surface *surfaces;
    const gsl_rng *rng;
    bool needs_draws;
} OptimumRequest;

typedef struct {
    const double *point; /* the optimum of the posterior mean */
    double value;        /* x'u, or the overall desirability */
    bool ignores_steps;  /* no feasible point near the optimum is on the factors' steps */
    size_t draw_count;
    const Matrix *draw_points; /* one row per posterior draw: its optimum */
    const double *draw_values; /* each draw's value at its own optimum */
} RegionOptimum;

/* Fails if cancelled, or if no allowed point is found. */
[[nodiscard]] bool find_region_optimum(Pool *pool, OptimumRequest request, Monitor *monitor,
                                       RegionOptimum *optimum, Error *error);

/* The weighted geometric mean of the desirabilities, given each surface's x'u. */
double compute_overall_desirability(const Surface *surfaces, size_t count, const double *values);

/* Returns up to `count` rows: uniform points of the region that are not forbidden. */
Matrix *sample_allowed_points(Pool *pool, const FactorialProblem *problem, size_t count,
                              const gsl_rng *rng);

typedef double PointScore(const void *context, const double *point);

/* Moves the feasible `point` towards a maximum of `score`, which need not be smooth: to the best of
 * a uniform sample, and then by random moves of decreasing size. The factors' steps are honoured.
 */
void maximise_by_random_search(const FactorialProblem *problem, PointScore *score,
                               const void *context, const gsl_rng *rng, double *point);
