#include "gp/fit/components.h"
#include "gp/model/grid.h"
#include "gp/simulate/panel.h"
#include "gp/simulate/population.h"
#include "unit/fit_support.h"

#include <math.h>

static const FitSettings true_settings = {KERNEL_MATERN52,          TRANSFORM_NONE, 2, 3, 0.5, 1, 4,
                                          .outliers = OUTLIERS_AUTO};

static GpPrior build_true_prior(void)
{
    return gp_fit_average_priors(pool, fit_or_fail(&gp_empty_data, true_settings),
                                 grid_build_uniform(pool, 0, 1, 8));
}

TEST(fit_population, components_add_up_to_the_covariance)
{
    const GpPrior prior = build_true_prior();
    const PrincipalComponents components = compute_principal_components(pool, prior.covariance);
    Matrix *difference = matrix_new_product(pool, "TN", components.loadings, components.loadings);
    matrix_add(difference, -1, prior.covariance);
    ck_assert_double_lt(matrix_compute_inner_product(difference, difference), 1e-20);
    ck_assert_double_eq_tol(cblas_dasum(8, components.variance_fractions, 1), 1, 1e-12);
    ck_assert_double_gt(components.variance_fractions[0], components.variance_fractions[1]);
}

TEST(fit_population, simulated_subjects_have_the_prior_moments)
{
    const GpPrior prior = build_true_prior();
    const Population population = population_build_from_prior(pool, &prior, TRANSFORM_NONE, 1);
    const double times[] = {1, 3}, subject_count = 4000;
    double mean = 0, covariance = 0, noise = 0;
    for (size_t i = 0; i < (size_t)subject_count; i++) {
        double values[2];
        population_measure(&population, i, 0, 0, times, 2, values);
        mean += values[0] / subject_count;
        covariance += (values[0] - 4) * (values[1] - 4) / subject_count;
        noise += pow(values[1] - population_generate_curve(pool, &population, i, 0)[3], 2) /
                 subject_count;
    }
    ck_assert_double_eq_tol(mean, 4, 0.1);
    ck_assert_double_eq_tol(covariance, evaluate_reference_kernel(&true_settings, 1, 3), 0.15);
    ck_assert_double_eq_tol(noise, 0.5, 0.05);
    ck_assert(population_has_time(&population, 2.5) && !population_has_time(&population, 7.5));
}

TEST(fit_population, real_subjects_are_sampled_without_replacement)
{
    const GpData *data = simulate_gp_data(&true_settings, (SamplingScheme){5, 4, 3, true, 2});
    Population population;
    SUCCEEDS(population_build_from_data(pool, data, 3, &population, &error));
    double sampled_sum = 0, total_sum = 0;
    for (size_t i = 0; i < 5; i++) {
        double value;
        population_measure(&population, i, 0, 0, (double[]){2}, 1, &value);
        sampled_sum += value;
        total_sum += data->values[4 * i + 2];
    }
    ck_assert_double_eq_tol(sampled_sum, total_sum, 1e-12);
    ck_assert(!population_has_time(&population, 2.5));
    ck_assert(!population_build_from_data(
        pool, simulate_gp_data(&true_settings, (SamplingScheme){9, 3, 10, false, 2}), 3,
        &population, &error));
}

TEST(fit_population, panel_excludes_rare_times_and_incomplete_subjects)
{
    static const double rows[][3] = {{0, 0, 1}, {0, 1, 2}, {0, 5, 9}, {1, 0, 3},
                                     {2, 0, 4}, {2, 1, 5}, {2, 1, 5}};
    const Panel panel = panel_build(pool, build_gp_data(rows, COUNT_OF(rows)));
    ck_assert_uint_eq(panel.times.count, 2);
    ck_assert_uint_eq(panel.subject_count, 2);
    ck_assert_uint_eq(panel.subjects[1], 2);
    const double expected[] = {1, 2, 4, 5};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        ck_assert_double_eq(panel.values[i], expected[i]);
}
