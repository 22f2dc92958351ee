/* One family of covariances, of which every kernel that is fitted is a special case:
 *
 *   K(t, u) = a(t) a(u) [ variance shape(r / length) + rough exp(-r / rough_length)
 *                         + level + slope (w(t) - pivot) (w(u) - pivot) ]
 *             + m(t) m(u) [ size + growth shape(r / growth_length) ]
 *             + timing m'(t) m'(u) shape(r / timing_length),
 *
 * with a smooth amplitude a, a smooth warp of time w, and r = |w(t) - w(u)|; m is the mean's course
 * less a base. The last two terms are subjects who follow that course more strongly, or earlier or
 * later. The noise varies smoothly too, and is larger where the amplitude is. */
#pragma once

#include "gp/fit/fit.h"

enum {
    COSINE_TERMS = 6,
    /* Coefficient count of the amplitude, warp derivative and noise: a trend and cosines, then the
     * mean shape and its log slope. */
    CURVE_TERMS = COSINE_TERMS + 2,
    MEAN_TERMS = 2,
    PROFILE_NODES = 129,
};

/* The fraction of each variance that is added to it, to keep a kernel matrix positive definite. */
static constexpr double KERNEL_NUGGET = 1e-8;

/* A function of time, at evenly spaced nodes. */
typedef struct {
    double values[PROFILE_NODES];
} Profile;

/* Standard units: times span 0..1 and values have unit sd. */
typedef struct {
    double origin, span;  /* of time */
    double centre, scale; /* of the values */
    double min_noise;
    double min_mean_roughness; /* added to the variance MEAN_ROUGH */
    /* Mean of the time and the empirical CDF of visit times, so that amplitude, warp and noise have
     * most resolution where visits are densest; and their basis functions. */
    Profile warped_time, basis[CURVE_TERMS];
    Profile mean_shape, mean_derivative; /* centred mean and m', with unit RMS */
} Standardization;

double get_node_time(size_t node);

/* Sets `warped_time` and the cosine terms of `basis`; requires origin and span. */
void init_time_basis(Standardization *scaling, const GpData *data);

/* Sets the mean-dependent profiles from `mean`, given at the nodes. */
void init_mean_basis(Standardization *scaling, const double *mean);

Times standardize_times(Pool *pool, const Standardization *scaling, Times times);

/* Variances and lengths are logarithms, so -INFINITY disables a term. */
typedef enum {
    VARIANCE,
    LENGTH,
    LEVEL,
    SLOPE,
    PIVOT,
    ROUGH,
    ROUGH_LENGTH,
    BASE,
    SIZE,
    GROWTH,
    GROWTH_LENGTH,
    TIMING,
    TIMING_LENGTH,
    AMPLITUDE,
    WARP = AMPLITUDE + CURVE_TERMS,
    NOISE = WARP + CURVE_TERMS,
    NOISE_CURVE,
    PRIOR_COUNT = NOISE_CURVE + CURVE_TERMS, /* the paper's c; from here on, of the mean alone */
    MEAN_VARIANCE,
    MEAN_LENGTH,
    MEAN_ROUGH,
    MEAN_LINE, /* scales the variances of the mean's intercept and slope */
    MEAN_WARP,
    PARAMETER_COUNT = MEAN_WARP + MEAN_TERMS,
} Parameter;

typedef struct {
    Kernel shape;
    bool has_constant_noise; /* noise is independent of the amplitude */
    bool is_tied;            /* the mean's prior is the paper's K / c, not a kernel of its own */
    double period;           /* if positive, r is the chord on a circle of this circumference */
    double values[PARAMETER_COUNT];
} Parameters;

/* Returns parameters with every term disabled and c = 1. */
Parameters init_kernel_parameters(Kernel shape);

/* All in standard units. Where `rows` and `columns` are one array, the nugget is added. */
Matrix *kernel_build_covariance(Pool *pool, const Standardization *scaling, const Parameters *p,
                                Times rows, Times columns);
Matrix *kernel_build_mean_covariance(Pool *pool, const Standardization *scaling,
                                     const Parameters *p, Times rows, Times columns);
double *kernel_compute_log_noise(Pool *pool, const Standardization *scaling, const Parameters *p,
                                 Times times);

/* Returns the minimum local length scale under the time warp, in standard units. */
double kernel_get_min_length(const Standardization *scaling, const Parameters *p);
