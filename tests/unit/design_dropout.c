/* Tests dropout and missed visits against enumeration of all missingness patterns and against
 * simulation. */
#include "unit/design_oracle.h"

#include "base/random.h"
#include "gp/design/scorer.h"
#include "gp/model/grid.h"

#include <gsl/gsl_randist.h>
#include <math.h>

/* Returns `study` with only the batch visits in `attended_mask`. */
static GpTestCase select_attended_visits(const GpTestCase *study, unsigned attended_mask)
{
    GpTestCase reduced_case = *study;
    reduced_case.visit_count = study->observed_visit_count;
    for (size_t v = study->observed_visit_count; v < study->visit_count; v++)
        if (attended_mask >> (v - study->observed_visit_count) & 1)
            reduced_case.visits[reduced_case.visit_count++] = study->visits[v];
    return reduced_case;
}

static double compute_survival(const GpTestCase *study, double dropout, size_t visit)
{
    return pow(1 - dropout, study->visits[visit].time / (double)(study->point_count - 1));
}

/* Returns the probability of `attended_mask`, summing over each subject's dropout index. */
static double compute_pattern_probability(const GpTestCase *study, unsigned attended_mask,
                                          double dropout, double missed)
{
    double probability = 1;
    for (size_t first = study->observed_visit_count, end; first < study->visit_count; first = end) {
        for (end = first; end < study->visit_count &&
                          study->visits[end].subject == study->visits[first].subject;)
            end++;
        double subject_probability = 0;
        for (size_t dropout_index = first; dropout_index <= end; dropout_index++) {
            double path_probability =
                (dropout_index > first ? compute_survival(study, dropout, dropout_index - 1) : 1) -
                (dropout_index < end ? compute_survival(study, dropout, dropout_index) : 0);
            for (size_t v = first; v < end; v++) {
                const bool is_attended = attended_mask >> (v - study->observed_visit_count) & 1;
                path_probability *= v >= dropout_index ? !is_attended
                                    : is_attended      ? 1 - missed
                                                       : missed;
            }
            subject_probability += path_probability;
        }
        probability *= subject_probability;
    }
    return probability;
}

static double compute_expected_criterion(const GpTestCase *study, GpCriterion criterion,
                                         double dropout, double missed)
{
    double sum = 0;
    for (unsigned attended_mask = 0;
         attended_mask < 1U << (study->visit_count - study->observed_visit_count);
         attended_mask++) {
        const GpTestCase reduced_case = select_attended_visits(study, attended_mask);
        sum += compute_pattern_probability(study, attended_mask, dropout, missed) *
               compute_dense_criterion(&reduced_case, criterion, 0);
    }
    return sum;
}

TEST(dropout, is_exact_for_one_subject_and_close_for_several)
{
    for (uint64_t seed = 0; seed < 6; seed++) {
        const gsl_rng *rng = random_new_stream(pool, seed, 0, 0);
        GpTestCase study = draw_test_case(rng, 6, 3, false);
        const size_t subjects = 1 + seed % 3;
        for (size_t s = 0; s < subjects; s++)
            add_case_visits(&study, study.subject_count,
                            draw_point_mask(rng, 6, subjects == 3 ? 2 : 3));
        const double dropout = seed == 3 ? 0 : 0.4, missed = seed % 2 ? 0.2 : 0;
        const json_t *reply = run_test_command(create_case_session(&study, 1),
                                               "set dropout=%g missed=%g; evaluate %s", dropout,
                                               missed, format_batch_arguments(&study, false));
        for (GpCriterion c = 0; c < CRITERION_DIFFERENCE; c++)
            assert_close(get_json_number(reply, criterion_get_name(c)),
                         compute_expected_criterion(&study, c, dropout, missed),
                         subjects == 1 ? 1e-7 : 0.005, criterion_get_name(c));
    }
}

/* With one subject the search must equal the dense optimum; with two, the expected-information
 * approximation may cost 0.5%. */
TEST(dropout, exact_search_matches_brute_force)
{
    constexpr unsigned POINT_COUNT = 5;
    for (uint64_t seed = 0; seed < 8; seed++) {
        const GpTestCase study =
            draw_test_case(random_new_stream(pool, seed, 0, 0), POINT_COUNT, 2, false);
        const GpCriterion criterion = (GpCriterion)(seed % 4);
        const size_t subject_count = 1 + seed / 4;
        const double dropout = 0.6, missed = seed % 2 ? 0.2 : 0;
        const char *name = criterion_get_name(criterion);
        const json_t *reply = run_test_command(
            create_case_session(&study, seed),
            "set criterion=%s dropout=%g missed=%g; design subjects=%zu visits=2 method=exact",
            name, dropout, missed, subject_count);
        ck_assert(json_is_true(json_object_get(reply, "proved")));

        GpTestCase found = study;
        const json_t *schedules = json_object_get(reply, "schedules");
        for (size_t s = 0; s < subject_count; s++) {
            unsigned point_mask = 0;
            for (size_t v = 0; v < 2; v++)
                point_mask |= 1U << (unsigned)json_number_value(
                                  json_array_get(json_array_get(schedules, s), v));
            add_case_visits(&found, found.subject_count, point_mask);
        }

        double optimum = NAN;
        for (unsigned masks = 0; masks < 1U << (POINT_COUNT * subject_count); masks++) {
            const unsigned first = masks % (1U << POINT_COUNT), second = masks >> POINT_COUNT;
            if (__builtin_popcount(first) != 2 ||
                (subject_count == 2 && (__builtin_popcount(second) != 2 || second < first)))
                continue;
            GpTestCase candidate = study;
            add_case_visits(&candidate, candidate.subject_count, first);
            if (second)
                add_case_visits(&candidate, candidate.subject_count, second);
            optimum = (criterion_is_variance(criterion) ? fmin : fmax)(
                optimum, compute_expected_criterion(&candidate, criterion, dropout, missed));
        }
        assert_close(compute_expected_criterion(&found, criterion, dropout, missed), optimum,
                     subject_count == 1 ? 1e-7 : 0.005, name);
    }
}

/* Returns the mean squared error of a subject's curve over simulated curves and dropout times. The
 * mean curve is effectively known because c is very large. */
static double simulate_mean_squared_error(const GpTestCase *model, const json_t *schedule,
                                          double dropout)
{
    enum {
        SUBJECT_COUNT = 20000
    };
    const size_t points = model->point_count;
    const gsl_rng *rng = random_new_stream(pool, 9, 0, 0);
    Matrix *kernel = matrix_new(pool, points, points),
           *draws = matrix_new(pool, points, SUBJECT_COUNT);
    for (size_t t = 0; t < points; t++)
        for (size_t u = 0; u < points; u++)
            AT(kernel, t, u) = evaluate_case_kernel(model, (double)t, (double)u);
    for (size_t i = 0; i < points * SUBJECT_COUNT; i++)
        draws->data[i] = gsl_ran_gaussian(rng, 1);
    Matrix *root = matrix_copy(pool, kernel);
    ck_assert(cholesky_factorize(root));
    const Matrix *curves = matrix_new_product(pool, "NN", root, draws);
    double sum = 0;
    for (size_t i = 0; i < SUBJECT_COUNT; i++) {
        const double dropout_time =
            (double)(points - 1) * log(gsl_rng_uniform_pos(rng)) / log(1 - dropout);
        Pool *scratch = pool_new();
        size_t grid_indices[MAX_CASE_POINTS], n = 0;
        Matrix *values = matrix_new(scratch, json_array_size(schedule), 1);
        for (size_t j = 0; j < json_array_size(schedule); j++) {
            grid_indices[j] = (size_t)json_number_value(json_array_get(schedule, j));
            AT(values, j, 0) =
                AT(curves, grid_indices[j], i) + gsl_ran_gaussian(rng, sqrt(model->noise));
            n += (double)grid_indices[j] <= dropout_time;
        }
        Matrix *factor = matrix_select(scratch, kernel, grid_indices, n, grid_indices, n);
        gsl_matrix_add_diagonal(factor, model->noise);
        values->size1 = n;
        sum += cholesky_factorize(factor) ? 0 : NAN;
        cholesky_solve(factor, values);
        Matrix *residual = matrix_select(scratch, curves, nullptr, points, &i, 1);
        matrix_multiply("NN", -1, matrix_select(scratch, kernel, nullptr, points, grid_indices, n),
                        values, 1, residual);
        sum += matrix_compute_inner_product(residual, residual);
        pool_free(scratch);
    }
    return sum / (double)(points * SUBJECT_COUNT);
}

TEST(dropout, dropout_aware_design_has_lower_simulated_error)
{
    const GpTestCase model = {true,          .variance = 1, .length = 12,
                              .noise = 0.05, .c = 1e9,      .point_count = 12};
    Session *session = create_case_session(&model, 1);
    const json_t *naive = run_test_command(session, "design subjects=1 visits=3");
    const json_t *dropout_aware =
        run_test_command(session, "set dropout=0.3; design subjects=1 visits=3");
    const double naive_error = simulate_mean_squared_error(
        &model, json_array_get(json_object_get(naive, "schedules"), 0), 0.3);
    const double dropout_aware_error = simulate_mean_squared_error(
        &model, json_array_get(json_object_get(dropout_aware, "schedules"), 0), 0.3);
    ck_assert_double_lt(dropout_aware_error, 0.95 * naive_error);
    assert_close(dropout_aware_error, get_json_number(dropout_aware, "recovery"), 0.05,
                 "the error that the design expects");
}

TEST(dropout, is_estimated_from_the_data)
{
    /* Two of five subjects drop out; one of seven intermediate visits is missed. */
    const json_t *reply =
        run_test_command(create_test_session(1),
                         "observe 0:1,1:2,2:3,3:5 0:2,1:2,2:4,3:4 0:1,2:2,3:3 0:1,1:3,2:3 0:2,1:1;"
                         "set kernel=se dropout=auto missed=auto; evaluate 0,2");
    assert_close(get_json_number(reply, "dropout"), 2.0 / 5, 1e-12, "dropout");
    assert_close(get_json_number(reply, "missed"), 1.0 / 7, 1e-12, "missed");
}

static void fill_random_covariance(Matrix *matrix, const gsl_rng *rng)
{
    Matrix *root = matrix_new(pool, matrix->size1, 2 * matrix->size1);
    for (size_t i = 0; i < root->size1 * root->size2; i++)
        root->data[i] = gsl_ran_ugaussian(rng);
    matrix_multiply("NT", 1, root, root, 0, matrix);
}

TEST(dropout, a_scan_agrees_with_scoring_each_schedule)
{
    enum {
        POINT_COUNT = 11,
        VISIT_COUNT = 4
    };
    for (uint64_t seed = 0; seed < 8; seed++) {
        const gsl_rng *rng = random_new_stream(pool, seed, 0, 0);
        ScheduleObjective *objective = objective_new(pool, 2, POINT_COUNT, VISIT_COUNT);
        objective_reset(objective, POINT_COUNT, seed & 1);
        SUCCEEDS(missingness_new(pool, grid_build_uniform(pool, 0, 1, POINT_COUNT),
                                 seed & 2 ? 0.6 : 0, seed & 4 ? 0.2 : 0, nullptr, 0,
                                 &objective->missingness, &error));
        for (size_t t = 0; t < POINT_COUNT; t++)
            objective->survival[t] =
                objective->missingness ? objective->missingness->survival[t] : 1;
        for (size_t i = 0; i < 2; i++) {
            ObjectiveTerm *term = objective_add_term(objective, i ? 0.3 : 0.7);
            fill_random_covariance(&term->g, rng);
            fill_random_covariance(&term->r, rng);
        }
        const ScheduleGroup group = {SUBJECT_CLASS_NEW, 1, VISIT_COUNT, {1, 4, 5, 9}};
        const double score = objective_score_schedule(objective, group.grid_indices, VISIT_COUNT);
        for (size_t visit = 0; visit < VISIT_COUNT; visit++) {
            const double *gains = objective_scan_visit(objective, &group, visit);
            for (size_t t = 0; t < POINT_COUNT; t++) {
                if (group_has_point(&group, t))
                    continue;
                ScheduleGroup moved = group;
                group_move_visit(&moved, visit, t);
                assert_close(score + gains[t] - gains[group.grid_indices[visit]],
                             objective_score_schedule(objective, moved.grid_indices, VISIT_COUNT),
                             1e-10, "scan");
            }
        }
    }
}
