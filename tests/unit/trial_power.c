/* `power` against published values, dense oracles and brute force. */
#include "base/random.h"
#include "support/test_session.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_randist.h>
#include <math.h>
#include <stdio.h>

static double get_item(const json_t *reply, const char *key, size_t index)
{
    const json_t *item = json_array_get(json_object_get(reply, key), index);
    ck_assert_msg(json_is_number(item), "%s has no item %zu", key, index);
    return json_number_value(item);
}

/* Diggle, Liang and Zeger (1994), page 29. */
TEST(trial_power, matches_diggle_liang_zeger)
{
    const double correlations[] = {0.2, 0.5, 0.8};
    const double expected[3][3] = {{313, 625, 938}, {196, 391, 586}, {79, 157, 235}};
    Session *session = create_test_session(1);
    for (size_t i = 0; i < 3; i++)
        for (size_t j = 0; j < 3; j++) {
            const json_t *reply =
                run_test_command(session,
                                 "set sd=%.17g icc=%g target=slope; power difference=0.5 power=0.8 "
                                 "sides=1 test=z times=0,2,5",
                                 sqrt(100 * (double)(j + 1)), correlations[i]);
            ck_assert_double_eq(get_item(reply, "subjects_per_arm", 0), expected[i][j]);
            ck_assert_double_eq(get_item(reply, "subjects_per_arm", 1), expected[i][j]);
        }
}

/* The example of the R package longpower. */
TEST(trial_power, matches_random_intercept_and_slope)
{
    const json_t *reply = run_test_command(
        create_test_session(1),
        "grid 0:1.5:0.25; set intercept_variance=55 slope_variance=24 slope_correlation=0.8 "
        "noise=10 target=slope; power difference=1.5 power=0.8 test=z");
    ck_assert_double_eq(get_item(reply, "subjects_per_arm", 0), 208);
    ck_assert_double_eq_tol(get_json_number(reply, "unrounded_size"), 207.31, 0.005);
}

/* Lu, Luo and Chen (2008), table 2. */
TEST(trial_power, matches_lu_luo_chen)
{
    const double losses[] = {0.1, 0.3}, correlations[] = {0.1, 0.5, 0.9};
    const double expected[2][3] = {{1.100502, 1.062830, 1.014086}, {1.382542, 1.233183, 1.051426}};
    Session *session = create_test_session(1);
    for (size_t i = 0; i < 2; i++)
        for (size_t j = 0; j < 3; j++) {
            const json_t *reply = run_test_command(
                session,
                "grid 0:3:1; set sd=1 ar1=%.17g target=value over=3 retention=1,%.17g,%.17g,%.17g; "
                "power difference=1 subjects=100 test=z",
                cbrt(correlations[j]), 1 - losses[i] / 3, 1 - 2 * losses[i] / 3, 1 - losses[i]);
            ck_assert_double_eq_tol(get_item(reply, "dropout_factors", 0), expected[i][j], 5e-7);
            ck_assert_double_eq_tol(pow(get_json_number(reply, "sd"), 2) * 25, expected[i][j],
                                    5e-7);
        }
}

constexpr size_t VISIT_COUNT = 4;
static const double visit_times[VISIT_COUNT] = {0, 1, 3, 6};
static const char covariance_settings[] =
    "grid 0,1,3,6; set intercept_sd=3 slope_sd=0.7 slope_correlation=-0.3 noise_sd=2";

static Matrix *build_covariance(void)
{
    Matrix *covariance = matrix_new(pool, VISIT_COUNT, VISIT_COUNT);
    for (size_t i = 0; i < VISIT_COUNT; i++)
        for (size_t j = 0; j < VISIT_COUNT; j++)
            AT(covariance, i, j) = 9 - 0.63 * (visit_times[i] + visit_times[j]) +
                                   0.49 * visit_times[i] * visit_times[j] + 4 * (i == j);
    return covariance;
}

/* Adds `weight` times the inverse covariance of the visits in `mask` to `information`. */
static void add_pattern(const Matrix *covariance, unsigned mask, double weight, Matrix *information)
{
    size_t visits[VISIT_COUNT], count = 0;
    for (size_t j = 0; j < VISIT_COUNT; j++)
        if (mask >> j & 1)
            visits[count++] = j;
    if (!count)
        return;
    SCOPED_POOL(scratch);
    Matrix *factor = matrix_select(scratch, covariance, visits, count, visits, count);
    ck_assert(cholesky_factorize(factor));
    const Matrix *inverse = cholesky_invert(scratch, factor);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            AT(information, visits[i], visits[j]) += weight * AT(inverse, i, j);
}

/* Returns the variance of weights' mean or, if `weights` is nullptr, of the slope of a line. */
static double compute_variance(const Matrix *information, const double *weights)
{
    SCOPED_POOL(scratch);
    double sum = 0, moments[3] = {};
    Matrix *factor = matrix_copy(scratch, information);
    ck_assert(cholesky_factorize(factor));
    const Matrix *inverse = cholesky_invert(scratch, factor);
    for (size_t i = 0; i < VISIT_COUNT; i++)
        for (size_t j = 0; j < VISIT_COUNT; j++) {
            sum += weights ? weights[i] * weights[j] * AT(inverse, i, j) : 0;
            moments[0] += AT(information, i, j);
            moments[1] += AT(information, i, j) * visit_times[i];
            moments[2] += AT(information, i, j) * visit_times[i] * visit_times[j];
        }
    return weights ? sum : 1 / (moments[2] - moments[1] * moments[1] / moments[0]);
}

static const double change_weights[] = {-1, 0, 0, 1};

TEST(trial_power, sd_matches_sum_over_attendance_patterns)
{
    const double retention[2][VISIT_COUNT + 1] = {{1, 0.9, 0.8, 0.7, 0}, {0.95, 0.7, 0.7, 0.4, 0}};
    const struct {
        const char *settings;
        const double *weights;
    } targets[] = {{"change", change_weights},
                   {"value over=3", (const double[]){0, 0, 1, 0}},
                   {"area", (const double[]){0.5, 1.5, 2.5, 1.5}},
                   {"slope", nullptr}};
    for (size_t k = 0; k < COUNT_OF(targets); k++) {
        double expected = 0;
        for (size_t a = 0; a < 2; a++) {
            Matrix *information = matrix_new(pool, VISIT_COUNT, VISIT_COUNT);
            for (size_t last = 0; last < VISIT_COUNT; last++)
                for (unsigned mask = 0; mask < 2u << last; mask++) {
                    const double count = __builtin_popcount(mask);
                    add_pattern(build_covariance(), mask,
                                (a ? 40 : 20) * (retention[a][last] - retention[a][last + 1]) *
                                    pow(0.85, count) * pow(0.15, (double)last + 1 - count),
                                information);
                }
            expected += compute_variance(information, targets[k].weights);
        }
        const json_t *reply = run_test_command(
            create_test_session(1),
            "arms placebo:1 drug:2; %s missed=0.15 retention=1,0.9,0.8,0.7/0.95,0.7,0.7,0.4 "
            "target=%s; power difference=1 subjects=60",
            covariance_settings, targets[k].settings);
        ck_assert_double_eq_tol(get_json_number(reply, "sd") / sqrt(expected), 1, 1e-7);
    }
}

TEST(trial_power, internal_pilot_adds_its_observed_visits)
{
    const unsigned masks[] = {15, 15, 7, 9, 3, 15, 13, 1};
    Matrix *information[2];
    FILE *file = fopen("pilot.csv", "w");
    fputs("subject,arm,time,value\n", file);
    for (size_t a = 0; a < 2; a++) {
        information[a] = matrix_new(pool, VISIT_COUNT, VISIT_COUNT);
        add_pattern(build_covariance(), 15, a ? 7 : 5, information[a]);
    }
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        add_pattern(build_covariance(), masks[i], 1, information[i > 4]);
        for (size_t j = 0; j < VISIT_COUNT; j++)
            if (masks[i] >> j & 1)
                fprintf(file, "s%zu,%s,%g,%g\n", i, i > 4 ? "drug" : "control", visit_times[j],
                        3 * sin((double)(7 * i + j)));
    }
    fclose(file);
    Session *session = create_test_session(1);
    const json_t *reply = run_test_command(
        session, "load pilot.csv; %s target=change; power difference=5 subjects=20 pilot=internal",
        covariance_settings);
    ck_assert_double_eq(get_item(reply, "new_subjects_per_arm", 0), 5);
    ck_assert_double_eq(get_item(reply, "new_subjects_per_arm", 1), 7);
    ck_assert_double_eq_tol(pow(get_json_number(reply, "sd"), 2),
                            compute_variance(information[0], change_weights) +
                                compute_variance(information[1], change_weights),
                            1e-6);
    reply = run_test_command(session, "power difference=500 pilot=internal");
    ck_assert_double_eq(get_json_number(reply, "subjects"), 8);
}

TEST(trial_power, size_power_and_difference_are_consistent)
{
    Session *session = create_test_session(1);
    const double count =
        get_json_number(run_test_command(session, "%s dropout=0.3; power difference=2 power=0.9",
                                         covariance_settings),
                        "subjects");
    ck_assert_double_lt(
        get_json_number(run_test_command(session, "power difference=2 subjects=%g", count - 2),
                        "power"),
        0.9);
    const double power = get_json_number(
        run_test_command(session, "power difference=-2 subjects=%g", count), "power");
    ck_assert_double_ge(power, 0.9);
    ck_assert_double_eq_tol(
        get_json_number(run_test_command(session, "power power=%.17g subjects=%g", power, count),
                        "difference"),
        2, 1e-8);
}

TEST(trial_power, best_visits_and_cheapest_plan_equal_brute_force)
{
    const gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    for (size_t trial = 0; trial < 4; trial++) {
        Session *session = create_test_session(1);
        run_test_command(
            session,
            "grid 0:6:1; set sd=5 icc=%g ar1=%g dropout=%g subject_cost=%g target=%s over=0..6",
            gsl_ran_flat(rng, 0, 0.6), gsl_ran_flat(rng, 0.2, 0.8), gsl_ran_flat(rng, 0.3, 0.7),
            gsl_ran_flat(rng, 10, 80), trial % 2 ? "slope" : "change");
        double min_sd = INFINITY, min_cost = INFINITY;
        for (unsigned mask = 3; mask < 128; mask++) {
            StringBuffer times = {.pool = pool};
            for (int t = 0; t < 7; t++)
                if (mask >> t & 1)
                    buffer_append_item(&times, ",", pool_format(pool, "%d", t));
            const json_t *reply =
                try_test_command(session, "power difference=0.5 times=%s", times.bytes);
            min_cost = reply ? fmin(min_cost, get_json_number(reply, "cost")) : min_cost;
            if (reply && __builtin_popcount(mask) == 4)
                min_sd = fmin(
                    min_sd, get_json_number(run_test_command(session, "power subjects=50 times=%s",
                                                             times.bytes),
                                            "sd"));
        }
        ck_assert_double_eq_tol(
            get_json_number(run_test_command(session, "power subjects=50 visits=4"), "sd"), min_sd,
            1e-7);
        ck_assert_double_eq(
            get_json_number(run_test_command(session, "power difference=0.5"), "cost"), min_cost);
    }
}

/* Under compound symmetry the slope's variance is noise / sum (t - mean)^2, which is least at the
 * ends. */
TEST(trial_power, local_search_saves_subjects_against_even_spacing)
{
    Session *session = create_test_session(1);
    const double even_count =
        get_json_number(run_test_command(session, "grid 0:50:1; set sd=10 icc=0.5 target=slope; "
                                                  "power difference=0.1 times=0,10,20,30,40,50"),
                        "subjects");
    const json_t *reply = run_test_command(session, "power difference=0.1 visits=6");
    const double expected[] = {0, 1, 2, 48, 49, 50};
    for (size_t j = 0; j < COUNT_OF(expected); j++)
        ck_assert_double_eq(get_item(reply, "times", j), expected[j]);
    ck_assert_double_eq(get_json_number(reply, "subjects_saved"),
                        even_count - get_json_number(reply, "subjects"));
    reply = run_test_command(session, "set gap=5 forbid=50; power difference=0.1 visits=4");
    ck_assert_double_eq(get_item(reply, "times", 1), 5);
    ck_assert_double_eq(get_item(reply, "times", 3), 49);
}

TEST(trial_power, assurance_averages_over_the_difference)
{
    Session *session = create_test_session(1);
    const json_t *reply =
        run_test_command(session, "%s; power difference=2 subjects=100 test=z difference_sd=1.5",
                         covariance_settings);
    const double sd = get_json_number(reply, "sd");
    ck_assert_double_eq_tol(
        get_json_number(reply, "assurance"),
        gsl_cdf_ugaussian_P((2 - gsl_cdf_ugaussian_Qinv(0.025) * sd) / hypot(sd, 1.5)), 1e-9);
    reply = run_test_command(session, "power difference=2 subjects=100");
    ck_assert_double_eq_tol(get_json_number(reply, "assurance"), get_json_number(reply, "power"),
                            1e-12);
}

/* Sums of (1, y) (1, y)' over the subjects of an arm with exactly j + 1 visits. */
typedef double PatternSums[VISIT_COUNT][VISIT_COUNT + 1][VISIT_COUNT + 1];

/* The REML estimate of an unstructured covariance under monotone dropout, by regressing each visit
 * on the earlier ones within arms. */
static Matrix *estimate_covariance(Pool *scratch, PatternSums sums[2])
{
    Matrix *covariance = matrix_new(scratch, VISIT_COUNT, VISIT_COUNT);
    for (size_t j = 0; j < VISIT_COUNT; j++) {
        Matrix *products = matrix_new(scratch, j + 1, j + 1);
        double df = -2;
        for (size_t a = 0; a < 2; a++) {
            double total[VISIT_COUNT + 1][VISIT_COUNT + 1] = {};
            for (size_t last = j; last < VISIT_COUNT; last++)
                for (size_t r = 0; r <= j + 1; r++)
                    for (size_t c = 0; c <= j + 1; c++)
                        total[r][c] += sums[a][last][r][c];
            df += total[0][0];
            for (size_t r = 0; r <= j; r++)
                for (size_t c = 0; c <= j; c++)
                    AT(products, r, c) +=
                        total[r + 1][c + 1] - total[0][r + 1] * total[0][c + 1] / total[0][0];
        }
        ck_assert(cholesky_factorize(products));
        double slopes[VISIT_COUNT];
        for (size_t r = j; r--;) {
            slopes[r] = AT(products, j, r);
            for (size_t c = r + 1; c < j; c++)
                slopes[r] -= AT(products, c, r) * slopes[c];
            slopes[r] /= AT(products, r, r);
        }
        AT(covariance, j, j) = pow(AT(products, j, j), 2) / df;
        for (size_t r = 0; r < j; r++) {
            for (size_t c = 0; c < j; c++)
                AT(covariance, j, r) += slopes[c] * AT(covariance, c, r);
            AT(covariance, r, j) = AT(covariance, j, r);
            AT(covariance, j, j) += slopes[r] * AT(covariance, j, r);
        }
    }
    return covariance;
}

/* Returns the Wald statistic of the difference in change, from an MMRM fitted to `sums`. */
static double compute_mmrm_statistic(PatternSums sums[2])
{
    SCOPED_POOL(scratch);
    const Matrix *covariance = estimate_covariance(scratch, sums);
    double difference = 0, variance = 0;
    for (size_t a = 0; a < 2; a++) {
        Matrix *information = matrix_new(scratch, VISIT_COUNT, VISIT_COUNT),
               *means = matrix_new(scratch, VISIT_COUNT, 1);
        for (size_t last = 0; last < VISIT_COUNT; last++) {
            Matrix *precision = matrix_new(scratch, VISIT_COUNT, VISIT_COUNT);
            add_pattern(covariance, (2u << last) - 1, 1, precision);
            matrix_add(information, sums[a][last][0][0], precision);
            const Matrix totals = matrix_wrap_array(&sums[a][last][0][1], VISIT_COUNT, 1);
            matrix_multiply("NN", 1, precision, &totals, 1, means);
        }
        variance += compute_variance(information, change_weights);
        ck_assert(cholesky_factorize(information));
        cholesky_solve(information, means);
        difference += (a ? 1 : -1) * (AT(means, VISIT_COUNT - 1, 0) - AT(means, 0, 0));
    }
    return difference / sqrt(variance);
}

static double simulate_rejection_rate(const double *retention, size_t arm_size, double difference,
                                      double df)
{
    constexpr int TRIAL_COUNT = 3000;
    const gsl_rng *rng = random_new_stream(pool, 7, 0, arm_size);
    Matrix *factor = build_covariance();
    ck_assert(cholesky_factorize(factor));
    const double critical = gsl_cdf_tdist_Qinv(0.025, df);
    double rejection_count = 0;
    for (int trial = 0; trial < TRIAL_COUNT; trial++) {
        PatternSums sums[2] = {};
        for (size_t i = 0; i < 2 * arm_size; i++) {
            double normals[VISIT_COUNT], row[VISIT_COUNT + 1] = {1};
            const double uniform = gsl_rng_uniform(rng);
            size_t count = 0;
            for (; count < VISIT_COUNT && uniform < retention[count]; count++) {
                normals[count] = gsl_ran_gaussian_ziggurat(rng, 1);
                row[count + 1] = (double)(i % 2) * difference * visit_times[count] / 6;
                for (size_t c = 0; c <= count; c++)
                    row[count + 1] += AT(factor, count, c) * normals[c];
            }
            for (size_t r = 0; r <= count; r++)
                for (size_t c = 0; c <= count; c++)
                    sums[i % 2][count - 1][r][c] += row[r] * row[c];
        }
        rejection_count += fabs(compute_mmrm_statistic(sums)) > critical;
    }
    return rejection_count / TRIAL_COUNT;
}

/* Each simulated trial estimates its own covariance. The Monte Carlo standard error is 0.007. */
TEST(trial_power, stated_power_is_within_three_points_of_rejection_rate)
{
    const double retention[2][VISIT_COUNT] = {{1, 1, 1, 1}, {1, 0.9, 0.75, 0.6}},
                 differences[] = {5, 3};
    for (size_t r = 0; r < 2; r++)
        for (size_t d = 0; d < COUNT_OF(differences); d++) {
            const json_t *reply = run_test_command(
                create_test_session(1),
                "%s target=change retention=1,%g,%g,%g; power difference=%g power=0.8",
                covariance_settings, retention[r][1], retention[r][2], retention[r][3],
                differences[d]);
            const double power = get_json_number(reply, "power"),
                         arm_size = get_item(reply, "subjects_per_arm", 0);
            const double rate = simulate_rejection_rate(
                retention[r], (size_t)arm_size, differences[d], get_json_number(reply, "df"));
            printf("retention %g, %g per arm: power %.3f, rejection rate %.3f\n", retention[r][3],
                   arm_size, power, rate);
            fflush(stdout);
            ck_assert_double_eq_tol(rate, power, 0.03);
        }
}

/* The standard errors of the two-sample t test on Kenward's cattle, from R. */
TEST(trial_power, pilot_gives_the_standard_error_of_its_t_test)
{
    const double days[] = {56, 98, 133}, expected[] = {2.973, 3.585, 5.248};
    Session *session = create_test_session(1);
    run_test_command(session, "load cattle; set target=change");
    for (size_t i = 0; i < COUNT_OF(days); i++) {
        const json_t *reply = run_test_command(session, "power subjects=60 times=0,%g", days[i]);
        ck_assert_double_eq_tol(get_json_number(reply, "sd") / expected[i], 1, 0.02);
        ck_assert_double_lt(get_json_number(reply, "assurance"), 0.8);
    }
}
