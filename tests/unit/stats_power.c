#include "stats/power.h"
#include "support/suite.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_randist.h>
#include <math.h>

/* P(T > t) = E Phi(noncentrality - t S) with df S^2 chi-squared, by the midpoint rule in S. */
static double integrate_t_tail(double t, double noncentrality, double df)
{
    constexpr int STEP_COUNT = 20000;
    const double step = 9.0 / STEP_COUNT;
    double sum = 0;
    for (int i = 0; i < STEP_COUNT; i++) {
        const double s = (i + 0.5) * step;
        sum += gsl_cdf_ugaussian_P(noncentrality - t * s) * gsl_ran_chisq_pdf(df * s * s, df) * 2 *
               df * s * step;
    }
    return sum;
}

TEST(stats_power, t_power_matches_quadrature)
{
    const double dfs[] = {1, 2.5, 18, 400, 3e5}, noncentralities[] = {-1, 0, 2.8, 12};
    for (size_t i = 0; i < COUNT_OF(dfs); i++)
        for (size_t j = 0; j < COUNT_OF(noncentralities); j++) {
            const double df = dfs[i], noncentrality = noncentralities[j];
            const double one = gsl_cdf_tdist_Qinv(0.05, df), two = gsl_cdf_tdist_Qinv(0.025, df);
            const double expected = integrate_t_tail(two, noncentrality, df) +
                                    integrate_t_tail(two, -noncentrality, df);
            ck_assert_double_eq_tol(power_compute_t((PowerTest){0.05, 1}, noncentrality, df),
                                    integrate_t_tail(one, noncentrality, df), 1e-7);
            ck_assert_double_eq_tol(power_compute_t((PowerTest){0.05, 2}, noncentrality, df),
                                    expected, 1e-7);
            ck_assert_double_eq_tol(power_compute_f(0.05, noncentrality * noncentrality, 1, df),
                                    expected, 1e-7);
        }
}

/* The example of R's power.anova.test: 4 groups of 5, with variances 1 between and 3 within. */
TEST(stats_power, f_power_matches_r)
{
    ck_assert_double_eq_tol(power_compute_f(0.05, 5, 3, 16), 0.3535594, 1e-7);
}

TEST(stats_power, noncentrality_inverts_power)
{
    const PowerTest test = {0.01, 2};
    const double dfs[] = {1, 7.5, INFINITY};
    for (size_t i = 0; i < COUNT_OF(dfs); i++) {
        ck_assert_double_eq_tol(
            power_compute_t(test, power_find_t_noncentrality(test, 0.9, dfs[i]), dfs[i]), 0.9,
            1e-9);
        ck_assert_double_eq_tol(
            power_compute_f(0.05, power_find_f_noncentrality(0.05, 0.8, 4, dfs[i]), 4, dfs[i]), 0.8,
            1e-9);
    }
    ck_assert_double_eq(power_find_t_noncentrality(test, 0.01, 5), 0);
    ck_assert_double_infinite(power_find_t_noncentrality(test, 1, 5));
    ck_assert_double_nan(power_compute_t(test, 1, 0));
}

static double compute_two_sample_power(size_t size, const void *)
{
    return power_compute_t((PowerTest){0.05, 2}, 0.5 * sqrt((double)size / 2),
                           2 * (double)size - 2);
}

/* Cohen (1988), table 2.4.1: d = 0.5 requires 64 per group. */
TEST(stats_power, sample_size_is_the_least_sufficient)
{
    ck_assert_uint_eq(power_find_sample_size(compute_two_sample_power, nullptr, 0.8, 1, 1000), 64);
    ck_assert_uint_eq(power_find_sample_size(compute_two_sample_power, nullptr, 0.8, 1, 63), 0);
}
