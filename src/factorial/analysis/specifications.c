#include "factorial/analysis/specifications.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_randist.h>
#include <math.h>

constexpr size_t SIMULATION_COUNT = 40000;

/* P(response <= limit) */
static double compute_cumulative_probability(Forecast forecast, double limit)
{
    const double z =
        ((forecast.is_logarithmic ? log(fmax(limit, 0)) : limit) - forecast.mean) / forecast.sd;
    return !isfinite(z)            ? z > 0
           : isfinite(forecast.df) ? gsl_cdf_tdist_P(z, forecast.df)
                                   : gsl_cdf_ugaussian_P(z);
}

static void get_probability_limits(Forecast forecast, double *lower, double *upper)
{
    const Goal goal = forecast.goal;
    *lower = goal.kind == GOAL_LOWEST ? 0 : compute_cumulative_probability(forecast, goal.low);
    *upper = goal.kind == GOAL_HIGHEST ? 1 : compute_cumulative_probability(forecast, goal.high);
}

double compute_goal_probability(Forecast forecast)
{
    double lower, upper;
    get_probability_limits(forecast, &lower, &upper);
    return upper - lower;
}

/* Genz's (1992) separation of variables: each response is drawn within its limits, given the
 * earlier ones, and the conditional probabilities are multiplied. */
double compute_joint_goal_probability(const Forecast *forecasts, size_t count,
                                      const Matrix *correlation, const gsl_rng *rng)
{
    SCOPED_POOL(pool);
    Matrix *factor = matrix_copy(pool, correlation);
    if (!cholesky_factorize(factor))
        return NAN;
    double *lows = NEW(pool, double, 3 * count), *highs = lows + count, *draws = highs + count;
    for (size_t k = 0; k < count; k++) {
        get_probability_limits(forecasts[k], &lows[k], &highs[k]);
        lows[k] = gsl_cdf_ugaussian_Pinv(lows[k]);
        highs[k] = gsl_cdf_ugaussian_Pinv(highs[k]);
    }
    /* NOLINTNEXTLINE(*.DivideZero): there is at least one goal */
    const size_t simulation_count = SIMULATION_COUNT / count;
    double sum = 0;
    for (size_t s = 0; s < simulation_count; s++) {
        double product = 1;
        for (size_t k = 0; k < count && product > 0; k++) {
            double mean = 0;
            for (size_t j = 0; j < k; j++)
                mean += AT(factor, k, j) * draws[j];
            const double lower = erfc((mean - lows[k]) / AT(factor, k, k) / M_SQRT2) / 2,
                         upper = erfc((mean - highs[k]) / AT(factor, k, k) / M_SQRT2) / 2;
            product *= upper - lower;
            draws[k] = gsl_cdf_ugaussian_Pinv(
                fmin(fmax(gsl_ran_flat(rng, lower, upper), 1e-15), 1 - 1e-15));
        }
        sum += product;
    }
    return sum / (double)simulation_count;
}
