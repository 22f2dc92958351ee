/* Sample-size optimisation, with a short search for each batch size. */
#pragma once

#include "workflow/gp/design_context.h"

typedef struct {
    size_t subjects, visits;
    double cost;
    double utility; /* the criterion's gain; for recovery, summed over all curves */
    double subject_sd, mean_sd, difference_sd; /* as returned by get_target_sd */
    double net_benefit; /* benefit minus cost; NaN unless the `worth` setting is given */
} SampleSizeResult;

/* The context has its posterior, and the request its criterion, rules and seed. */
typedef struct {
    Call *call;
    GpDesignContext *context;
    BatchRequest request;
} SampleSizeSearch;

typedef struct {
    size_t count;
    SampleSizeResult *items;
} SampleSizeList;

typedef struct {
    size_t count;
    const size_t *items;
} CountList;

/* The fewest subjects that reach a target SD or, unless `is_reached`, the most that are feasible.
 */
typedef struct {
    size_t subjects;
    double cost, sd;
    bool is_reached;
} RequiredSize;

/* The cautious size takes the variances at their upper confidence limit of this level. */
constexpr double CAUTIOUS_LEVEL = 0.8;

typedef struct {
    size_t visits;
    double current_sd;
    RequiredSize estimated, cautious;
    size_t pilot_count, pending_count; /* subjects that the sizes above build on */
    RequiredSize without_pilot; /* if there are any: the size that has only their covariance */
    double df;                  /* 0 if there is no cautious size */
    double variance_factor;     /* df / chi-squared(1 - CAUTIOUS_LEVEL, df) */
} PrecisionResult;

/* Prepares a search for new subjects, conditional on the pending visits. With `uses_mode`, the
 * covariance is the posterior mode instead of the posterior mixture. */
[[nodiscard]] bool init_size_search(Call *call, GpCriterion criterion, bool uses_mode,
                                    SampleSizeSearch *size_search);

/* Maximises the net benefit if `worth` is set, otherwise the utility within `budget`. `visits` may
 * be 0 (optimised too) and `budget` infinite. `candidates` has the best size per visit count. */
[[nodiscard]] bool find_best_size(const SampleSizeSearch *size_search, size_t visits, double budget,
                                  SampleSizeList *candidates, SampleSizeResult *best);

/* Evaluates every combination, ordered by visits and then by subjects. The call's error holds the
 * last constraint violation. */
[[nodiscard]] bool sweep_sizes(const SampleSizeSearch *size_search, CountList subjects,
                               CountList visits, SampleSizeList *feasible);

/* `target_sd` refers to the criterion if that is about means, and otherwise to a new subject. */
[[nodiscard]] bool find_precision_size(const SampleSizeSearch *size_search, size_t visits,
                                       double target_sd, PrecisionResult *found);

#define CRITERION_OPTION                                                                           \
    {"criterion", VALUE_CHOICE, "in the place of the setting", GP_CRITERION_NAMES}
