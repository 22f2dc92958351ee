#include "stats/power.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sf_gamma.h>
#include <math.h>

/* Above this, GSL's incomplete beta function is asymptotic. Power is then interpolated in 1 / df
 * between this value and the known-variance limit. */
constexpr double MAX_EXACT_DF = 1e5;

/* Above this Poisson mean, a mixture is replaced by its central term. */
constexpr double MAX_SUMMED_MEAN = 1e8;

typedef double IncreasingFunction(double x, const void *context);

/* Returns the x >= 0 with function(x) = value, by doubling and bisection. */
static double solve_increasing(IncreasingFunction *function, const void *context, double value)
{
    double lower = 0, upper = 1;
    while (function(upper, context) < value) {
        lower = upper;
        upper *= 2;
        if (upper > 1e150)
            return INFINITY;
    }
    for (int i = 0; i < 200 && upper - lower > 1e-13 * upper; i++) {
        double middle = (lower + upper) / 2;
        *(function(middle, context) < value ? &lower : &upper) = middle;
    }
    return upper;
}

/* Returns P(X / Y > ratio) for X ~ Gamma(a) and Y ~ Gamma(b), or P(X > ratio) if b is infinite. */
static double compute_ratio_tail(double ratio, double a, double b)
{
    return isinf(b) ? gsl_cdf_gamma_Q(ratio, a, 1) : gsl_cdf_beta_P(1 / (1 + ratio), b, a);
}

typedef struct {
    double a, b;
} GammaRatio;

static double compute_negative_tail(double ratio, const void *context)
{
    const GammaRatio *shapes = context;
    return -compute_ratio_tail(ratio, shapes->a, shapes->b);
}

/* GSL's own F and beta quantiles do not converge for large degrees of freedom. */
static double find_critical_ratio(double alpha, double a, double b)
{
    return solve_increasing(compute_negative_tail, &(GammaRatio){a, b}, -alpha);
}

/* Returns the sum over k = offset, offset + 1, ... of
 * exp(-mean) mean^k / Gamma(k + 1) * compute_ratio_tail(ratio, a + k, b). */
static double sum_poisson_mixture(double mean, double offset, double ratio, double a, double b)
{
    if (mean == 0)
        return offset == 0 ? compute_ratio_tail(ratio, a, b) : 0;
    if (mean > MAX_SUMMED_MEAN)
        return isinf(b) || isinf(mean) ? 1 : gsl_cdf_gamma_P((a + mean) / ratio, b, 1);
    double radius = 8 * sqrt(mean) + 16, first = offset + floor(fmax(0, mean - radius));
    double shape = a + first, tail = compute_ratio_tail(ratio, shape, b), sum = 0;
    double weight = exp(first * log(mean) - mean - gsl_sf_lngamma(first + 1));
    /* The tail increases by exp(log_increment) from `shape` to shape + 1. */
    double log_x = log(ratio) - (isinf(b) ? 0 : log1p(ratio));
    double log_increment =
        shape * log_x - (isinf(b) ? ratio + gsl_sf_lngamma(shape + 1)
                                  : b * log1p(ratio) + log(shape) + gsl_sf_lnbeta(shape, b));
    for (size_t i = 1, count = (size_t)(mean + radius - first); i <= count; i++) {
        sum += weight * tail;
        weight *= mean / (first + (double)i);
        tail += exp(log_increment);
        log_increment += log_x + log((isinf(b) ? 1 : shape + b) / (shape + 1));
        shape++;
    }
    return sum;
}

static double clamp_probability(double value)
{
    return value < 0 ? 0 : value > 1 ? 1 : value;
}

double power_compute_f(double alpha, double noncentrality, double numerator_df,
                       double denominator_df)
{
    if (!(numerator_df > 0 && denominator_df > 0 && noncentrality >= 0))
        return NAN;
    if (denominator_df > MAX_EXACT_DF && isfinite(denominator_df)) {
        double limit = power_compute_f(alpha, noncentrality, numerator_df, INFINITY);
        double exact = power_compute_f(alpha, noncentrality, numerator_df, MAX_EXACT_DF);
        return limit + (exact - limit) * MAX_EXACT_DF / denominator_df;
    }
    double a = numerator_df / 2, b = denominator_df / 2, ratio = find_critical_ratio(alpha, a, b);
    return isinf(ratio) ? alpha
                        : clamp_probability(sum_poisson_mixture(noncentrality / 2, 0, ratio, a, b));
}

double power_compute_critical_t(PowerTest test, double df)
{
    double tail = test.alpha / test.sides;
    return isinf(df) ? gsl_cdf_ugaussian_Qinv(tail) : gsl_cdf_tdist_Qinv(tail, df);
}

/* Returns P(T > t) for the noncentral t distribution (Lenth 1989, algorithm AS 243). */
static double compute_t_tail(double t, double noncentrality, double df)
{
    if (isinf(df) || t == 0)
        return gsl_cdf_ugaussian_Q(t - noncentrality);
    if (t < 0)
        return 1 - compute_t_tail(-t, -noncentrality, df);
    double mean = noncentrality * noncentrality / 2, ratio = t * t / df;
    double even = sum_poisson_mixture(mean, 0, ratio, 0.5, df / 2);
    double odd = sum_poisson_mixture(mean, 0.5, ratio, 0.5, df / 2);
    return (even + copysign(odd, noncentrality)) / 2;
}

double power_compute_t(PowerTest test, double noncentrality, double df)
{
    if (!(df > 0) || isnan(noncentrality))
        return NAN;
    if (df > MAX_EXACT_DF && isfinite(df)) {
        double limit = power_compute_t(test, noncentrality, INFINITY);
        double exact = power_compute_t(test, noncentrality, MAX_EXACT_DF);
        return limit + (exact - limit) * MAX_EXACT_DF / df;
    }
    double critical = power_compute_critical_t(test, df);
    return clamp_probability(compute_t_tail(critical, noncentrality, df) +
                             (test.sides == 2 ? compute_t_tail(critical, -noncentrality, df) : 0));
}

typedef struct {
    PowerTest test;
    double numerator_df, denominator_df;
} TestParameters;

static double evaluate_t_power(double noncentrality, const void *context)
{
    const TestParameters *parameters = context;
    return power_compute_t(parameters->test, noncentrality, parameters->denominator_df);
}

static double evaluate_f_power(double noncentrality, const void *context)
{
    const TestParameters *parameters = context;
    return power_compute_f(parameters->test.alpha, noncentrality, parameters->numerator_df,
                           parameters->denominator_df);
}

static double find_noncentrality(IncreasingFunction *evaluate_power, TestParameters parameters,
                                 double power)
{
    if (!(parameters.numerator_df > 0 && parameters.denominator_df > 0) || isnan(power))
        return NAN;
    if (power <= parameters.test.alpha)
        return 0;
    return power >= 1 ? INFINITY : solve_increasing(evaluate_power, &parameters, power);
}

double power_find_t_noncentrality(PowerTest test, double power, double df)
{
    return find_noncentrality(evaluate_t_power, (TestParameters){test, 1, df}, power);
}

double power_find_f_noncentrality(double alpha, double power, double numerator_df,
                                  double denominator_df)
{
    TestParameters parameters = {{.alpha = alpha}, numerator_df, denominator_df};
    return find_noncentrality(evaluate_f_power, parameters, power);
}

size_t power_find_sample_size(PowerFunction *compute_power, const void *context, double power,
                              size_t minimum, size_t maximum)
{
    if (minimum > maximum)
        return 0;
    size_t lower = minimum, upper = minimum;
    while (!(compute_power(upper, context) >= power)) {
        if (upper == maximum)
            return 0;
        lower = upper + 1;
        upper = upper > maximum / 2 ? maximum : 2 * upper;
    }
    while (lower < upper) {
        size_t middle = lower + (upper - lower) / 2;
        if (compute_power(middle, context) >= power)
            upper = middle;
        else
            lower = middle + 1;
    }
    return upper;
}
