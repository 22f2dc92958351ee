/* Small random GP studies, and reference values of their criteria from the joint Gaussian
 * distribution of all curves. */
#pragma once

#include "gp/design/options.h"
#include "support/test_session.h"

#include <gsl/gsl_rng.h>

enum {
    MAX_CASE_POINTS = 12,
    MAX_CASE_VISITS = 64,
};

typedef struct {
    size_t subject;
    double time, value;
} CaseVisit;

/* A GP study on the grid 0, 1, 2 ... The first `observed_visit_count` visits are observed; the
 * remaining visits form the batch. */
typedef struct {
    bool is_matern32; /* true: Matern 3/2 kernel; false: exponential kernel */
    double variance, length, noise, c;
    /* if positive, the prior covariance of mu is evaluate_case_mean_kernel's instead of K / c */
    double mean_variance;
    double noise_slope; /* the noise variance at time t is noise * (1 + noise_slope * t) */
    size_t point_count;
    double target[MAX_CASE_POINTS][MAX_CASE_POINTS]; /* target weight matrix W */
    size_t observed_subject_count, subject_count, observed_visit_count, visit_count;
    CaseVisit visits[MAX_CASE_VISITS];
} GpTestCase;

/* Draws hyperparameters and observed visits, with an empty batch. If `is_irregular`, times are off
 * the grid or repeated. */
GpTestCase draw_test_case(const gsl_rng *rng, size_t point_count, size_t observed_subject_count,
                          bool is_irregular);

/* Adds visits of `subject` (existing or new) at the grid points in `point_mask`. */
void add_case_visits(GpTestCase *study, size_t subject, unsigned point_mask);
unsigned draw_point_mask(const gsl_rng *rng, size_t point_count, size_t visit_count);

double evaluate_case_kernel(const GpTestCase *study, double t, double u);
double evaluate_case_mean_kernel(const GpTestCase *study, double t, double u);

/* Creates a session with the case's hyperparameters and observed visits. Subject i has the id i +
 * 1. */
Session *create_case_session(const GpTestCase *study, uint64_t seed);

/* Formats the batch as arguments of `evaluate` or, if `with_values`, of `observe`. */
const char *format_batch_arguments(const GpTestCase *study, bool with_values);

/* Computes `criterion` from the joint Gaussian. CRITERION_BATCH averages over the subjects in
 * `subject_mask`. */
double compute_dense_criterion(const GpTestCase *study, GpCriterion criterion,
                               unsigned subject_mask);

/* Returns the KL divergence of the posterior of X^c given the batch's values from the posterior
 * without them. */
double compute_dense_realized_kl(const GpTestCase *study);

void assert_close(double actual, double expected, double tolerance, const char *label);
