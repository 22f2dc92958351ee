/* Posterior summary of past data for design, in matrices whose size is independent of the sample
 * size.
 *
 * Subjects are independent given mu. The shared coordinates z are mu on the grid or, if enrolled
 * subjects are revisited, mu on all knots. With arms or covariates, mu is the stack of their curves
 * (gp/model/stack.h). A new subject has average covariates, so z omits the covariates' curves
 * unless subjects are revisited. */
#pragma once

#include "base/monitor.h"
#include "gp/design/missingness.h"
#include "gp/model/prior.h"

typedef struct {
    size_t prior_count;
    const GpPrior *priors; /* all on the same knots, which include the grid */
    Times grid;
    const Matrix *target; /* W, on the grid */
    const GpData *past;   /* only the times and regressors are used */
    size_t enrolled_count;
    const size_t *enrolled;              /* indices in `past` of the subjects in the batch */
    const MissingnessModel *missingness; /* nullptr if no visit can be missing */
    bool with_kl;
    /* per arm, a replacement for missingness->survival; nullptr if the arms are alike */
    const double *const *arm_survival;
} DesignPosteriorInput;

/* A subject's values on the grid: x = A z + e, with e ~ N(0, C). */
typedef struct {
    const Matrix *loading;                /* A; nullptr if A selects consecutive elements of z */
    const Matrix *conditional_covariance; /* C */
    size_t offset; /* without `loading`: the index of the first selected element */
} LinearGaussianMap;

/* A new subject of one arm, or one enrolled subject conditioned on its past visits. */
typedef struct {
    LinearGaussianMap curve;
    const Matrix *cwa, *cwc;         /* C W A and C W C */
    double conditional_variance;     /* trace(W C) */
    LinearGaussianMap precision_map; /* for `kl`: the same map with K^-1 substituted for K */
} SubjectClass;

/* The posterior under one mixture component. */
typedef struct {
    double weight;
    const double *noise;             /* noise variance per grid point */
    const Matrix *shared_covariance; /* P, the covariance of z */
    const SubjectClass *classes;
    /* Summed target variance is v + trace(P H), with H these weights and v the variances below: for
     * mu (v = 0), for the enrolled subjects of the batch, and for all other past subjects. */
    const Matrix *mean_weights, *enrolled_weights, *other_weights;
    double enrolled_variance, other_variance;
    const Matrix *difference_weights; /* H for CRITERION_DIFFERENCE; nullptr without arms */
    const Matrix *target;             /* W */
    const size_t
        *mean_indices; /* arm_count x points: the index in z of an arm's mean at a grid point */
    /* For `kl`: L^-1, and kl_sum_whiten of the past subjects. nullptr if `kl` was not requested, or
     * after a numerical failure. */
    const Matrix *whitener, *whitened_sum;
} ComponentPosterior;

typedef struct {
    Times grid;
    size_t past_count, class_count, component_count;
    const ComponentPosterior *components;
    const double *last_visit_times; /* per class; -INFINITY for new subjects */
    const MissingnessModel *missingness;
    /* class_count x points: the probability of not having dropped out, given attendance at the last
     * visit; nullptr without `missingness` */
    const double *survival;
    size_t arm_count; /* the number of classes of new subjects; 1 for one population */
    size_t past_arm_sizes[MAX_ARMS];
    bool has_regressors;
} DesignPosterior;

/* Adds `scale` A' W B to `weights`, where A and B select the means of `arm` and `other_arm`. */
void component_add_arm_weights(const ComponentPosterior *component, size_t arm, size_t other_arm,
                               double scale, Matrix *weights);

[[nodiscard]] const DesignPosterior *
design_posterior_new(Pool *pool, const DesignPosteriorInput *input, Monitor *monitor, Error *error);

/* Returns the knot index of each point of `grid`. */
size_t *map_grid_to_knots(Pool *pool, Times grid, Times knots);
