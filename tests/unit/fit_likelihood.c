#include "gp/fit/likelihood.h"
#include "unit/fit_support.h"

#include <math.h>

static const FitSettings true_settings = {
    KERNEL_MATERN32, TRANSFORM_NONE, 1.5, 4, 0.2, 2, 0, .outliers = OUTLIERS_AUTO};

/* Builds the sample with unscaled values and with time divided by 10. */
static FitSample build_test_sample(const GpData *data, size_t max_knot_count)
{
    Standardization *frame = NEW(pool, Standardization, 1);
    *frame = (Standardization){.span = 10, .scale = 1};
    init_time_basis(frame, data);
    return sample_new(pool, frame, data,
                      sample_choose_knots(pool, frame, data, max_knot_count, max_knot_count));
}

static Parameters get_true_parameters(void)
{
    Parameters p = init_kernel_parameters(true_settings.kernel);
    p.is_tied = true;
    p.values[VARIANCE] = log(true_settings.variance);
    p.values[LENGTH] = log(true_settings.length / 10);
    p.values[NOISE] = log(true_settings.noise);
    p.values[PRIOR_COUNT] = log(true_settings.c);
    return p;
}

static Likelihood evaluate_likelihood_or_fail(const FitSample *sample, Covariances covariances)
{
    Likelihood likelihood;
    ck_assert(likelihood_evaluate(pool, sample, covariances, &likelihood));
    return likelihood;
}

TEST(fit_likelihood, matches_the_dense_model_where_subjects_share_patterns)
{
    const GpData *data = simulate_gp_data(&true_settings, (SamplingScheme){60, 2, 10, true, 1});
    ck_assert_uint_lt(data->pattern_count, 50);
    const FitSample sample = build_test_sample(data, 11);
    const Parameters p = get_true_parameters();
    const Likelihood likelihood =
        evaluate_likelihood_or_fail(&sample, build_covariances(pool, &sample, &p));
    ck_assert_double_eq_tol(likelihood.population.log_likelihood,
                            compute_dense_log_likelihood(&true_settings, data), 1e-8);
}

TEST(fit_likelihood, the_value_alone_differs_by_the_log_det_of_the_mean)
{
    const GpData *data = simulate_gp_data(&true_settings, (SamplingScheme){40, 3, 10, false, 5});
    const FitSample sample = build_test_sample(data, 11);
    Parameters p = get_true_parameters();
    p.is_tied = false;
    const Covariances base_covariances = build_covariances(pool, &sample, &p);
    Matrix *factor = matrix_copy(pool, base_covariances.mean);
    ck_assert(cholesky_factorize(factor));
    const double constant = cholesky_get_log_det(factor) + (double)data->count * log(2 * M_PI);
    ck_assert_double_eq_tol(
        likelihood_compute_value(pool, &sample, &p, cholesky_invert(pool, factor)) - constant / 2,
        evaluate_likelihood_or_fail(&sample, base_covariances).population.log_likelihood, 1e-8);
}

/* Returns `base_covariances` + `step` * `direction`. */
static Covariances perturb_covariances(Covariances base_covariances, Covariances direction,
                                       double step)
{
    const size_t count = base_covariances.curves->size1;
    Matrix *curves = matrix_copy(pool, base_covariances.curves),
           *mean = matrix_copy(pool, base_covariances.mean);
    double *log_noise = COPY(pool, double, base_covariances.log_noise, count);
    matrix_add(curves, step, direction.curves);
    matrix_add(mean, step, direction.mean);
    cblas_daxpy((int)count, step, direction.log_noise, 1, log_noise, 1);
    return (Covariances){curves, mean, log_noise};
}

TEST(fit_likelihood, gradient_matches_finite_differences_on_and_off_the_knots)
{
    Parameters p = get_true_parameters(), other = p;
    other.values[LENGTH] -= 1;
    other.values[AMPLITUDE] = other.values[WARP + 1] = 0.5;
    for (int has_integer_times = 0; has_integer_times < 2; has_integer_times++) {
        const FitSample sample = build_test_sample(
            simulate_gp_data(&true_settings, (SamplingScheme){50, 3, 10, has_integer_times, 2}),
            11);
        const Covariances base_covariances = build_covariances(pool, &sample, &p);
        const Covariances direction = build_covariances(pool, &sample, &other);
        const Likelihood likelihood = evaluate_likelihood_or_fail(&sample, base_covariances);
        const Covariances gradient = likelihood_compute_gradient(pool, &sample, &likelihood);
        const double step = 1e-6;
        const double central_difference =
            evaluate_likelihood_or_fail(&sample,
                                        perturb_covariances(base_covariances, direction, step))
                .population.log_likelihood -
            evaluate_likelihood_or_fail(&sample,
                                        perturb_covariances(base_covariances, direction, -step))
                .population.log_likelihood;
        ck_assert_double_eq_tol(
            matrix_compute_inner_product(gradient.curves, direction.curves) +
                matrix_compute_inner_product(gradient.mean, direction.mean) +
                cblas_ddot((int)sample.knots.count, gradient.log_noise, 1, direction.log_noise, 1),
            central_difference / (2 * step), 1e-5);
    }
}

/* The Fisher information for x, where e^x scales a Gaussian covariance, is 1/2 per dimension. */
TEST(fit_likelihood, information_about_a_common_scale_is_half_the_measurements)
{
    const GpData *data = simulate_gp_data(&true_settings, (SamplingScheme){40, 4, 10, false, 3});
    const FitSample sample = build_test_sample(data, 15);
    const Parameters p = get_true_parameters();
    const Covariances base_covariances = build_covariances(pool, &sample, &p);
    double ones[15];
    for (size_t i = 0; i < COUNT_OF(ones); i++)
        ones[i] = 1;
    const Likelihood likelihood = evaluate_likelihood_or_fail(&sample, base_covariances);
    const Covariances directions[] = {{.curves = base_covariances.curves}, {.log_noise = ones}};
    const Matrix *information =
        likelihood_compute_information(pool, &sample, &likelihood, directions, 2);
    ck_assert_double_eq_tol(AT(information, 0, 0) + 2 * AT(information, 0, 1) +
                                AT(information, 1, 1),
                            (double)data->count / 2, 1e-8);
}

TEST(fit_likelihood, thinning_bounds_the_work_and_keeps_shared_patterns)
{
    const GpData *dense = simulate_gp_data(&true_settings, (SamplingScheme){6, 101, 100, true, 4});
    const GpData *thinned = subsample_data(pool, dense, 30, 1e9);
    ck_assert_uint_eq(thinned->pattern_count, 1);
    ck_assert_uint_eq(thinned->count, 6 * (size_t)30);
    const GpData *large_data =
        simulate_gp_data(&true_settings, (SamplingScheme){2000, 20, 100, false, 4});
    thinned = subsample_data(pool, large_data, 30, 1e6);
    ck_assert_double_eq_tol(sample_estimate_work(thinned), 1e6, 1e5);
    ck_assert_ptr_eq(subsample_data(pool, dense, 101, 1e9), dense);
}
