/* Fits the responses that an optimisation needs, and optimises them over the study's region. */
#pragma once

#include "factorial/analysis/region_optimum.h"
#include "workflow/factorial/model.h"

/* The surfaces to optimise. Each call is a read-only copy in which that response is current. */
typedef struct {
    size_t count;
    Surface surfaces[MAX_RESPONSES];
    Call calls[MAX_RESPONSES];
} SurfaceSet;

/* Whether the call has goals: that of the response that response= names, or else any. */
bool has_goals(const Call *call);

/* Fits every response with a goal or, unless `uses_goals`, the current one. Fails unless each has
 * observations and a proper posterior. The result is in call->scratch. */
[[nodiscard]] const SurfaceSet *fit_surfaces(Call *call, bool uses_goals, bool minimise);

[[nodiscard]] bool optimise_surfaces(Call *call, const SurfaceSet *set, bool needs_draws,
                                     RegionOptimum *optimum);

/* The posterior of x'u at `point`. */
PosteriorEstimate estimate_point_response(const EffectPosterior *posterior, const double *point);

/* The half-width of the 95% interval of `estimate`. */
double compute_default_margin(const EffectPosterior *posterior, PosteriorEstimate estimate);

typedef struct {
    double of_mean, of_run; /* for the true mean responses, and for one more run */
} GoalProbability;

/* Writes each response's probability of meeting its specification at `point`, and returns the
 * probability that all do. Errors are correlated as the residuals are. */
GoalProbability compute_goal_probabilities(Call *call, const SurfaceSet *set, const double *point,
                                           GoalProbability *marginals);

/* Searches from `start` for the point at which one more run is likeliest to meet every goal. */
const double *find_most_probable_point(Call *call, const SurfaceSet *set, const double *start);

/* The setting at `coordinate`, rounded to about a thousandth of the factor's range. */
double get_display_setting(const LinearModel *model, size_t factor, double coordinate);

/* Returns text such as "time=86.95" or "catalyst=B". */
const char *format_coordinate(Pool *pool, const FactorialStudy *study, size_t factor,
                              double coordinate);
