/* Tests the population mean under an independent prior: estimates, sample sizes and
 * extrapolation. */
#include "base/random.h"
#include "gp/model/grid.h"
#include "support/test_session.h"
#include "unit/fit_support.h"

#include <gsl/gsl_randist.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

#define CASES_DIRECTORY TEST_DATA "/cases/"
#define PARALLEL_SUBJECTS "grid 0,4,8,12; set variance=60 noise=40 mean=25 target=change over=0..12"

static const GpStudy *get_gp_study(const Session *session)
{
    return &session_get_study(session)->gp;
}

static const Forecast *estimate_mean(const GpData *data, FitSettings settings)
{
    const Times times = {data->distinct_count, data->distinct_times};
    const GpPosterior *posterior =
        gp_posterior_new(pool, fit_or_fail(data, settings), times, nullptr, &error);
    SUCCEEDS(posterior);
    return gp_predict_mean(pool, posterior);
}

/* n = Var(change) / sd^2, with Var(change) = 2 variance (1 - correlation) + 2 noise. */
TEST(fit_mean, sample_sizes_without_data_match_the_textbook)
{
    const double cases[][2] = {{40, 2}, {1000, 1}, {3, 1.5}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const double length = cases[i][0], sd = cases[i][1];
        const double variance = 120 * (1 - exp(-pow(12 / length, 2) / 2)) + 80;
        const json_t *reply = run_test_command(
            create_test_session(1), PARALLEL_SUBJECTS " length=%g; precision %g of=mean visits=2",
            length, sd);
        ck_assert_double_eq(get_json_number(reply, "subjects"), ceil(variance / (sd * sd)));
    }
}

TEST(fit_mean, mean_change_is_estimated_for_parallel_subjects)
{
    Session *session = create_test_session(1);
    run_test_command(session, PARALLEL_SUBJECTS " length=1000; observe \"" CASES_DIRECTORY
                                                "icc_trial.csv\"");
    const GpStudy *study = get_gp_study(session);
    const Forecast *mean = estimate_mean(study->data, study->settings.fit);
    ck_assert_double_eq_tol(mean[3].mean - mean[0].mean, -9.0, 0.3);
    const json_t *reply = run_test_command(session, "precision 1 of=mean visits=2");
    ck_assert_double_eq_tol(get_json_number(reply, "before"), sqrt(80.0 / 30), 0.06);
}

/* MMRM gives 15.09 and lmer 15.18; the complete-case mean is 13.33. */
TEST(fit_mean, agrees_with_mixed_models_under_dropout)
{
    Session *session = create_test_session(1);
    run_test_command(session, "load \"" CASES_DIRECTORY "mar_dropout.csv\"");
    ck_assert_double_eq_tol(estimate_mean(get_gp_study(session)->data, auto_fit_settings)[6].mean,
                            15.1, 0.15);
}

static constexpr size_t VISIT_COUNT = 7;
static constexpr double INTERCEPT_SD = 4;
static constexpr double SLOPE_SD = 0.35;
static constexpr double NOISE_SD = 2.5;

static double compute_true_mean(double time)
{
    return 15 + 10 * exp(-time / 4);
}

/* Simulates random intercepts and slopes at times 0, 2 .. 12. From the second visit on, a subject
 * drops out after a value more than `threshold` above the mean. Stores in *complete_mean the last
 * visit's sample mean without dropout. */
static const GpData *simulate_trial(const gsl_rng *rng, size_t subject_count, double threshold,
                                    double *complete_mean)
{
    double (*rows)[3] = pool_alloc(pool, subject_count * VISIT_COUNT, sizeof *rows);
    size_t row_count = 0;
    *complete_mean = 0;
    for (size_t i = 0; i < subject_count; i++) {
        const double intercept = gsl_ran_gaussian(rng, INTERCEPT_SD);
        const double slope = gsl_ran_gaussian(rng, SLOPE_SD);
        bool is_present = true;
        double value = 0;
        for (size_t visit = 0; visit < VISIT_COUNT; visit++) {
            const double time = 2 * (double)visit;
            const double deviation = intercept + slope * time + gsl_ran_gaussian(rng, NOISE_SD);
            value = compute_true_mean(time) + deviation;
            if (is_present)
                memcpy(rows[row_count++], (double[]){(double)i, time, value}, sizeof *rows);
            is_present = is_present && (!visit || deviation <= threshold);
        }
        *complete_mean += value / (double)subject_count;
    }
    return build_gp_data(rows, row_count);
}

/* The complete data's mean is an unbiased control variate, which removes most of the Monte Carlo
 * error of the bias. */
TEST(fit_dropout_bias, is_small_and_intervals_cover_under_mar_dropout)
{
    constexpr size_t study_count = 200;
    const gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    double bias = 0, standard_error = 0, coverage = 0;
    for (size_t study = 0; study < study_count; study++) {
        double complete_mean;
        const GpData *data = simulate_trial(rng, 60, 5.5, &complete_mean);
        const Forecast last = estimate_mean(data, auto_fit_settings)[VISIT_COUNT - 1];
        bias += (last.mean - complete_mean) / study_count;
        standard_error += sqrt(last.variance) / study_count;
        coverage += fabs(last.mean - compute_true_mean(12)) < BAND_95 * sqrt(last.variance);
    }
    ck_assert_double_lt(fabs(bias), 0.25 * standard_error);
    ck_assert_double_ge(coverage / study_count, 0.91);
}

TEST(fit_mean, small_pilots_estimate_the_variance_of_a_change)
{
    const gsl_rng *rng = random_new_stream(pool, 2, 0, 0);
    const double true_variance = pow(12 * SLOPE_SD, 2) + 2 * pow(NOISE_SD, 2);
    double ratios[31], complete_mean;
    for (size_t pilot = 0; pilot < COUNT_OF(ratios); pilot++) {
        const GpFit *fit =
            fit_or_fail(simulate_trial(rng, 12, INFINITY, &complete_mean), auto_fit_settings);
        const GpPrior prior = gp_fit_average_priors(pool, gp_fit_select_mode(pool, fit),
                                                    grid_build_uniform(pool, 0, 12, 2));
        const Matrix *k = prior.covariance;
        ratios[pilot] =
            (AT(k, 0, 0) + AT(k, 1, 1) - 2 * AT(k, 0, 1) + prior.noise[0] + prior.noise[1]) /
            true_variance;
    }
    ck_assert_double_eq_tol(gsl_stats_median(ratios, 1, COUNT_OF(ratios)), 1, 0.25);
}

/* For the 45 chicks observed on day 21, the sample variance of the change is 5,150. */
TEST(fit_mean, real_pilot_gives_closed_form_and_conservative_sample_sizes)
{
    const json_t *reply =
        run_test_command(create_test_session(1),
                         "load chickweight; set target=change; precision 5 of=mean visits=2");
    const double total = get_json_number(reply, "subjects") + 45;
    ck_assert_double_eq_tol(total / (5150.0 / 25), 1, 0.15);
    ck_assert_double_eq_tol((get_json_number(reply, "cautious_subjects") + 45) / total,
                            get_json_number(reply, "cautious_factor"), 0.03);
}

TEST(fit_mean, bands_widen_beyond_the_data_and_precision_refuses)
{
    Session *session = create_test_session(1);
    run_test_command(session, "load chickweight");
    const GpData *complete = get_gp_study(session)->data;
    run_test_command(session, "load \"" CASES_DIRECTORY "chick_to12.csv\"; grid 0:20:2,21");
    const GpData *truncated = get_gp_study(session)->data;
    const GpPosterior *posterior =
        gp_posterior_new(pool, fit_or_fail(truncated, auto_fit_settings),
                         grid_build_uniform(pool, 21, 1, 1), nullptr, &error);
    const Forecast *curves = gp_predict_curves(pool, posterior, truncated, nullptr, &error);
    double count = 0, covered_count = 0, variance = 0, squared_error_sum = 0;
    for (size_t i = 0; i < complete->subject_count; i++) {
        const size_t last = complete->row_offsets[i + 1] - 1;
        ck_assert_str_eq(complete->ids[i], truncated->ids[i]);
        if (complete->times[last] != 21)
            continue;
        const double square = pow(complete->values[last] - curves[i].mean, 2);
        count++;
        covered_count += square < BAND_95 * BAND_95 * curves[i].variance;
        variance += curves[i].variance;
        squared_error_sum += square;
    }
    ck_assert_double_ge(covered_count / count, 0.85);
    ck_assert_double_lt(sqrt(variance / squared_error_sum), 2);

    ck_assert_ptr_null(
        try_test_command(session, "set target=change over=0..21; precision 5 of=mean"));
    ck_assert_ptr_nonnull(strstr(error.message, "but the data only 0 to 12"));
    ck_assert_ptr_nonnull(strstr(error.message, "supply the covariance with `set "));
    run_test_command(session, "set over=0..12; precision 5 of=mean");
    run_test_command(session,
                     "set over=0..21 variance=3000 length=15 noise=20; precision 5 of=mean");
}

TEST(fit_mean, the_default_grid_starts_no_earlier_than_the_data)
{
    const FitSettings true_settings = {KERNEL_SE, TRANSFORM_NONE,           2, 5, 0.1, 1,
                                       10,        .outliers = OUTLIERS_AUTO};
    const GpData *data = simulate_gp_data(&true_settings, (SamplingScheme){40, 4, 20, false, 1});
    for (int step = -10; step < 10; step++) {
        const GpData *shifted = rescale_gp_data(data, 0.07 * step, 1, 0, 1);
        const Times grid = grid_build_default(pool, shifted);
        ck_assert_double_ge(grid.items[0], shifted->distinct_times[0]);
        ck_assert_double_lt(2 * grid.items[0] - grid.items[1], shifted->distinct_times[0]);
    }
}

TEST(fit_mean, output_omits_ratios_to_a_zero_gain)
{
    const json_t *reply = run_test_command(
        create_test_session(1),
        "load sleepstudy; set kernel=se length=0.1 target=change c=1; design subjects=3 visits=1");
    const json_t *notes = json_object_get(reply, "notes");
    ck_assert_uint_gt(json_array_size(notes), 1);
    for (size_t i = 0; i < json_array_size(notes); i++)
        ck_assert_ptr_null(strstr(json_string_value(json_array_get(notes, i)), "times as much"));
}
