/* Power, sample size and least detectable effect of z, t and F tests. Degrees of freedom (`df`)
 * may be fractional; INFINITY means that the variance is known. */
#pragma once

#include <stddef.h>

typedef struct {
    double alpha; /* significance level, in (0, 1) */
    int sides;    /* 1 or 2 */
} PowerTest;

/* Returns the power of a t test, or with df = INFINITY a z test, where `noncentrality` is the
 * effect over its standard error. A one-sided test rejects in the upper tail; a two-sided test
 * counts both tails. Returns NaN unless df > 0. */
double power_compute_t(PowerTest test, double noncentrality, double df);

/* Returns the power of an F test, where noncentrality = b' Var(b)^-1 b for the tested
 * coefficients b. Returns NaN unless both degrees of freedom are positive. */
double power_compute_f(double alpha, double noncentrality, double numerator_df,
                       double denominator_df);

/* Return the noncentrality at which the test has `power`: 0 if power <= alpha, INFINITY if
 * power >= 1. The least detectable effect is the standard error times the result for t, and times
 * its square root for F. */
double power_find_t_noncentrality(PowerTest test, double power, double df);
double power_find_f_noncentrality(double alpha, double power, double numerator_df,
                                  double denominator_df);

/* Returns the value that |T|, or T for a one-sided test, must exceed. */
double power_compute_critical_t(PowerTest test, double df);

/* Returns the power at sample size `size`; NaN counts as insufficient. */
typedef double PowerFunction(size_t size, const void *context);

/* Returns the least size in [minimum, maximum] with compute_power(size) >= power, or 0 if there is
 * none. `compute_power` must be nondecreasing, and minimum >= 1. */
size_t power_find_sample_size(PowerFunction *compute_power, const void *context, double power,
                              size_t minimum, size_t maximum);
