/* Tests the criteria of a given batch against reference values and the joint Gaussian
 * distribution. */
#include "unit/design_oracle.h"

#include "base/random.h"
#include "gp/design/evaluation.h"
#include "gp/design/information_gain.h"
#include "gp/design/target.h"
#include "gp/model/grid.h"

#include <gsl/gsl_randist.h>
#include <math.h>

static void release_json(void *json)
{
    json_decref(json);
}

static const json_t *load_reference(const char *key)
{
    json_t *all = json_load_file(TEST_DATA "/gp.json", 0, nullptr);
    pool_defer(pool, release_json, all);
    return json_object_get(all, key);
}

static void append_number_list(StringBuffer *line, const json_t *numbers, const json_t *values)
{
    for (size_t j = 0; j < json_array_size(numbers); j++) {
        buffer_append_format(line, "%s%.17g", j ? "," : " ",
                             json_number_value(json_array_get(numbers, j)));
        if (values)
            buffer_append_format(line, ":%.17g", json_number_value(json_array_get(values, j)));
    }
}

static Session *create_reference_session(const json_t *study)
{
    StringBuffer line = {.pool = pool};
    buffer_append_format(&line, "set kernel=%s",
                         json_string_value(json_object_get(study, "kernel")));
    static const char *const numbers[] = {"variance", "length", "noise", "c", "mean"};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_append_format(&line, " %s=%.17g", numbers[i], get_json_number(study, numbers[i]));
    buffer_append_format(&line, "; grid");
    append_number_list(&line, json_object_get(study, "grid"), nullptr);
    const json_t *subjects = json_object_get(study, "subjects");
    for (size_t i = 0; i < json_array_size(subjects); i++) {
        buffer_append_format(&line, "%s", i ? "" : "; observe");
        append_number_list(&line, json_object_get(json_array_get(subjects, i), "times"),
                           json_object_get(json_array_get(subjects, i), "values"));
    }
    Session *session = create_test_session(1);
    run_test_command(session, "%s", line.bytes);
    return session;
}

TEST(criteria, match_the_reference)
{
    const json_t *cases = load_reference("cases");
    ck_assert_uint_gt(json_array_size(cases), 0);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *study = json_array_get(cases, i), *batch = json_object_get(study, "batch");
        StringBuffer arguments = {.pool = pool};
        for (size_t s = 0; s < json_array_size(batch); s++)
            append_number_list(&arguments, json_array_get(batch, s), nullptr);
        const json_t *reply =
            run_test_command(create_reference_session(study), "evaluate %s", arguments.bytes);
        for (GpCriterion c = 0; c < CRITERION_DIFFERENCE; c++) {
            const char *name = criterion_get_name(c);
            ck_assert_double_eq_tol(get_json_number(reply, name),
                                    get_json_number(json_object_get(study, "expected"), name),
                                    1e-7);
        }
    }
}

TEST(criteria, searches_find_the_reference_optima)
{
    const json_t *study = load_reference("search");
    const json_t *optima = json_object_get(study, "optimum_for_2_subjects_2_visits");
    Session *session = create_reference_session(study);
    for (GpCriterion c = 0; c < CRITERION_DIFFERENCE; c++)
        for (int exact = 0; exact < 2; exact++) {
            const char *name = criterion_get_name(c);
            const json_t *reply =
                run_test_command(session, "design subjects=2 visits=2 criterion=%s method=%s", name,
                                 exact ? "exact" : "anneal");
            ck_assert_double_eq_tol(get_json_number(reply, name),
                                    get_json_number(json_object_get(optima, name), "value"), 1e-7);
        }
}

/* Adds three new subjects, two with the same schedule, and one enrolled subject if `with_enrolled`.
 * Returns the bitmask of the batch's subjects. */
static unsigned add_random_batch(const gsl_rng *rng, GpTestCase *study, bool with_enrolled)
{
    unsigned batch = 0, points = 0;
    if (with_enrolled) {
        add_case_visits(study, 0, (3U << study->point_count) >> 2);
        batch = 1;
    }
    for (size_t s = 0; s < 3; s++) {
        points = s == 1 ? points
                        : draw_point_mask(rng, study->point_count, 1 + gsl_rng_uniform_int(rng, 4));
        batch |= 1U << study->subject_count;
        add_case_visits(study, study->subject_count, points);
    }
    return batch;
}

static void check_reply(const json_t *reply, const GpTestCase *study, unsigned batch,
                        double kl_tolerance)
{
    for (GpCriterion c = 0; c < CRITERION_DIFFERENCE; c++)
        assert_close(get_json_number(reply, criterion_get_name(c)),
                     compute_dense_criterion(study, c, 0), c == CRITERION_KL ? kl_tolerance : 1e-7,
                     criterion_get_name(c));
    assert_close(get_json_number(reply, "subject_error"),
                 sqrt(compute_dense_criterion(study, CRITERION_BATCH, batch)), 1e-7,
                 "subject_error");
}

/* For off-grid times, the KL criterion approximates the variation of mu between grid points as
 * independent noise per subject. */
#define OFF_GRID_KL_TOLERANCE 0.01

TEST(criteria, match_the_joint_gaussian)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        const gsl_rng *rng = random_new_stream(pool, seed, 0, 0);
        const bool is_irregular = seed % 2;
        GpTestCase study = draw_test_case(rng, 6 + seed % 5, seed % 7, is_irregular);
        const unsigned batch =
            add_random_batch(rng, &study, seed % 3 == 0 && study.observed_subject_count);
        check_reply(run_test_command(create_case_session(&study, 1), "evaluate %s",
                                     format_batch_arguments(&study, false)),
                    &study, batch, is_irregular ? OFF_GRID_KL_TOLERANCE : 1e-7);
    }
}

TEST(criteria, use_the_target_weights)
{
    static const char *const targets[] = {"over=2..4", "target=area over=1..4",
                                          "target=change over=1..6"};
    static const double rows[][MAX_CASE_POINTS] = {
        {0}, {0, 0.5, 1, 1, 0.5}, {0, -1, 0, 0, 0, 0, 1}};
    for (size_t kind = 0; kind < COUNT_OF(targets); kind++) {
        const gsl_rng *rng = random_new_stream(pool, kind, 1, 0);
        GpTestCase study = draw_test_case(rng, 8, 4, false);
        for (size_t t = 0; t < study.point_count; t++)
            for (size_t u = 0; u < study.point_count; u++)
                study.target[t][u] =
                    kind ? rows[kind][t] * rows[kind][u] : (t == u && t >= 2 && t <= 4) / 3.0;
        const unsigned batch = add_random_batch(rng, &study, true);
        check_reply(run_test_command(create_case_session(&study, 1), "set %s; evaluate %s",
                                     targets[kind], format_batch_arguments(&study, false)),
                    &study, batch, 1e-7);
    }
}

TEST(criteria, condition_on_a_planned_batch)
{
    const gsl_rng *rng = random_new_stream(pool, 0, 2, 0);
    GpTestCase study = draw_test_case(rng, 8, 3, false);
    Session *session = create_case_session(&study, 1);
    add_random_batch(rng, &study, true);
    run_test_command(session, "evaluate %s keep=yes; plan", format_batch_arguments(&study, false));
    study.observed_visit_count = study.visit_count;
    const unsigned batch = add_random_batch(rng, &study, false);
    check_reply(
        run_test_command(session, "evaluate %s keep=yes", format_batch_arguments(&study, false)),
        &study, batch, 1e-7);
}

TEST(criteria, accept_off_grid_batch_times)
{
    const gsl_rng *rng = random_new_stream(pool, 0, 3, 0);
    GpTestCase study = draw_test_case(rng, 9, 6, false);
    study.is_matern32 = true;
    const unsigned batch = add_random_batch(rng, &study, false);
    study.visits[study.observed_visit_count].time -= 0.3;
    const json_t *reply = run_test_command(create_case_session(&study, 1), "evaluate %s",
                                           format_batch_arguments(&study, false));
    assert_close(get_json_number(reply, "recovery"),
                 compute_dense_criterion(&study, CRITERION_RECOVERY, batch), 1e-7, "recovery");
    assert_close(get_json_number(reply, "mean"),
                 compute_dense_criterion(&study, CRITERION_MEAN, batch), 1e-7, "mean");
    assert_close(get_json_number(reply, "kl"), compute_dense_criterion(&study, CRITERION_KL, batch),
                 2 * OFF_GRID_KL_TOLERANCE, "kl");
}

TEST(criteria, observing_reports_the_divergence)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        const gsl_rng *rng = random_new_stream(pool, seed, 4, 0);
        const bool is_irregular = seed % 4 == 3;
        GpTestCase study = draw_test_case(rng, 6 + seed % 4, seed % 6, is_irregular);
        add_random_batch(rng, &study, seed % 2 && study.observed_subject_count);
        for (size_t v = study.observed_visit_count; v < study.visit_count; v++)
            study.visits[v].value = gsl_ran_gaussian(rng, 2);
        const json_t *reply = run_test_command(create_case_session(&study, 1), "observe %s",
                                               format_batch_arguments(&study, true));
        const double tolerance = is_irregular ? 3 * OFF_GRID_KL_TOLERANCE : 1e-7;
        assert_close(get_json_number(reply, "expected_kl"),
                     compute_dense_criterion(&study, CRITERION_KL, 0), tolerance, "expected");
        assert_close(get_json_number(reply, "gained_kl"), compute_dense_realized_kl(&study),
                     tolerance, "gained");
    }
}

static GpPrior build_case_prior(const GpTestCase *study, Times grid, double weight)
{
    Matrix *covariance = matrix_new(pool, grid.count, grid.count);
    Matrix *mean_covariance = matrix_new(pool, grid.count, grid.count);
    double *noise = NEW(pool, double, grid.count);
    for (size_t t = 0; t < grid.count; t++) {
        noise[t] = study->noise * (1 + study->noise_slope * grid.items[t]);
        for (size_t u = 0; u < grid.count; u++) {
            AT(covariance, t, u) = evaluate_case_kernel(study, grid.items[t], grid.items[u]);
            AT(mean_covariance, t, u) =
                evaluate_case_mean_kernel(study, grid.items[t], grid.items[u]);
        }
    }
    const MeanPrior mu = {NEW(pool, double, grid.count), mean_covariance, 1};
    return (GpPrior){weight, grid, mu, covariance, noise, nullptr};
}

TEST(criteria, realized_kl_matches_the_dense_model_with_an_independent_mean_prior)
{
    GpTestCase study = draw_test_case(random_new_stream(pool, 0, 6, 0), 7, 4, false);
    study.mean_variance = 5;
    const GpStudy *observed_study = &session_get_study(create_case_session(&study, 1))->gp;
    add_case_visits(&study, 4, 1U << 1 | 1U << 5);
    const GpRows rows = {
        1, 2, (const char *[]){"5"}, (uint32_t[]){0, 0}, (double[]){1, 5}, (double[]){0, 0}};
    const GpPrior prior = build_case_prior(&study, observed_study->grid, 1);
    const InformationGain actual =
        gp_compute_information_gain(&prior, 1, observed_study->grid, observed_study->data,
                                    gp_data_add_rows(pool, &gp_empty_data, &rows));
    assert_close(actual.expected_kl, compute_dense_criterion(&study, CRITERION_KL, 0), 1e-7,
                 "expected");
    assert_close(actual.realized_kl, compute_dense_realized_kl(&study), 1e-7, "gained");
}

TEST(criteria, average_over_covariances_with_a_noise_per_time_and_an_independent_mean_prior)
{
    const gsl_rng *rng = random_new_stream(pool, 0, 5, 0);
    GpTestCase studies[] = {draw_test_case(rng, 7, 4, false), {}};
    const GpStudy *observed_study = &session_get_study(create_case_session(studies, 1))->gp;
    add_case_visits(studies, 4, 1U << 1 | 1U << 5);
    add_case_visits(studies, 5, 1U << 1 | 1U << 5);
    studies[1] = studies[0];
    studies[0].noise_slope = 0.7;
    studies[1].length *= 3;
    studies[1].mean_variance = 5;
    const GpPrior priors[] = {build_case_prior(&studies[0], observed_study->grid, 0.3),
                              build_case_prior(&studies[1], observed_study->grid, 0.7)};
    Matrix *target = matrix_new_identity(pool, 7);
    gsl_matrix_scale(target, 1.0 / 7);
    const DesignPosteriorInput input = {
        2, priors, observed_study->grid, target, observed_study->data, .with_kl = true};
    const Scorer *scorer = scorer_new(pool, design_posterior_new(pool, &input, nullptr, &error),
                                      (Allocation){.sizes = {2}});
    const Batch batch = {1, &(ScheduleGroup){SUBJECT_CLASS_NEW, 2, 2, {1, 5}}};
    const BatchScores scores =
        batch_evaluate(criterion_state_new(pool, scorer, true, 2), scorer, batch);
    for (GpCriterion c = 0; c < GP_CRITERION_COUNT; c++)
        if (c != CRITERION_DIFFERENCE)
            assert_close(scores.value[c],
                         0.3 * compute_dense_criterion(&studies[0], c, 3U << 4) +
                             0.7 * compute_dense_criterion(&studies[1], c, 3U << 4),
                         1e-7, criterion_get_name(c));
    const PointwiseVariances variances = batch_compute_variances(pool, scorer, batch);
    double curve = 0, mean = 0;
    for (size_t t = 0; t < 7; t++) {
        curve += variances.curve[t] / 7;
        mean += variances.mean[t] / 7;
    }
    assert_close(curve, scores.value[CRITERION_BATCH], 1e-9, "the curves' variances");
    assert_close(mean, scores.value[CRITERION_MEAN], 1e-9, "the mean's variances");
}

TEST(criteria, auc_covers_the_union_of_ranges_in_any_order)
{
    const Times grid = grid_build_uniform(pool, 0, 1, 11);
    const struct {
        TimeSpans over;
        double length;
    } cases[] = {
        {{2, (TimeSpan[]){{5, 10}, {0, 5}}}, 10},
        {{3, (TimeSpan[]){{0, 4}, {6, 10}, {3, 7}}}, 10},
        {{2, (TimeSpan[]){{0, 4}, {5, 10}}}, 9},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Matrix *weights =
            target_build_weights(pool, grid, TARGET_AREA, cases[i].over, &error);
        const double total = cblas_dasum((int)(grid.count * grid.count), weights->data, 1);
        assert_close(sqrt(total), cases[i].length, 1e-12, "the area under a curve of ones");
    }
}
