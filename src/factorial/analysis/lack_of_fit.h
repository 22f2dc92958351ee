/* Lack-of-fit tests, each by one refit. `fit` must be the fit of `observations`. */
#pragma once

#include "factorial/model/least_squares.h"

typedef struct {
    size_t observation;
    double t;  /* externally studentised residual */
    double p;  /* two-sided, Bonferroni-adjusted; NaN if untestable */
    bool tied; /* another residual is equally large, so the outlier is not identifiable */
} OutlierTest;

OutlierTest outlier_test_largest_residual(const LeastSquares *fit, Observations observations,
                                          Monitor *monitor);

typedef struct {
    double f, p;       /* F statistic and p-value for adding them all; NaN if untestable */
    bool is_estimable; /* all interactions are separately estimable, so `largest` is meaningful */
    ModelTerm largest;
} OmittedInteractionTest;

/* F test of the omitted two-factor interactions; untestable if they exceed `max_parameters`. */
OmittedInteractionTest test_omitted_interactions(const LeastSquares *fit, Observations observations,
                                                 size_t max_parameters, Monitor *monitor);

typedef struct {
    SumOfSquares squares, residual; /* of the added terms, and after them */
    double f, p;                    /* NaN if untestable */
} CurvatureTest;

/* F test of the omitted squares of continuous factors and products of two components. With centre
 * points in a two-level design, it has one degree of freedom. */
CurvatureTest test_curvature(const LeastSquares *fit, Observations observations, Monitor *monitor);

/* The sum of the squared leave-one-out residuals; NaN if some run has leverage 1. */
double compute_press(const LeastSquares *fit, Observations observations);

/* Box-Cox test: compares `fit` with that of its log responses, scaled by their geometric mean. */
bool is_log_fit_better(const LeastSquares *fit, Observations logs, Monitor *monitor);

/* Returns the index of the term of `order` with the largest mean square; 0 if there is none. */
size_t find_strongest_term(const LeastSquares *fit, size_t order);

/* Converts the root of a sum of squares to a two-level effect: 2 / sqrt(runs), without centre
 * points. */
double fit_get_effect_scale(const LeastSquares *fit);
