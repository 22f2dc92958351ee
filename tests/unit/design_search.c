/* Tests the GP design searches against brute force on small cases. */
#include "unit/design_oracle.h"

#include "base/parallel.h"
#include "base/random.h"
#include "gp/design/scorer.h"

#include <math.h>
#include <string.h>

enum {
    MAX_TEST_SUBJECTS = 3
};

/* Design constraints, with sets of grid points as bitmasks. 0 disables a constraint. */
typedef struct {
    unsigned required_mask, forbidden_mask, window_mask;
    size_t min_gap, capacity, max_schedule_count;
} TestConstraints;

typedef struct {
    GpTestCase study;
    GpCriterion criterion;
    TestConstraints constraints;
    size_t subject_count, visit_count;
} SearchTestCase;

static bool is_schedule_feasible(const SearchTestCase *test_case, unsigned point_mask)
{
    const TestConstraints *constraints = &test_case->constraints;
    for (size_t distance = 1; distance < constraints->min_gap; distance++)
        if (point_mask & point_mask >> distance)
            return false;
    return (size_t)__builtin_popcount(point_mask) == test_case->visit_count &&
           !(point_mask & constraints->forbidden_mask) &&
           (point_mask & constraints->required_mask) == constraints->required_mask &&
           (!constraints->window_mask || point_mask & constraints->window_mask);
}

static bool is_batch_feasible(const SearchTestCase *test_case, const unsigned *batch)
{
    size_t distinct = 0, load[MAX_CASE_POINTS] = {};
    for (size_t s = 0; s < test_case->subject_count; s++) {
        bool repeated = false;
        for (size_t previous_index = 0; previous_index < s; previous_index++)
            repeated = repeated || batch[previous_index] == batch[s];
        distinct += !repeated;
        for (size_t t = 0; t < MAX_CASE_POINTS; t++)
            if ((load[t] += batch[s] >> t & 1) > test_case->constraints.capacity &&
                test_case->constraints.capacity)
                return false;
        if (!is_schedule_feasible(test_case, batch[s]))
            return false;
    }
    return !test_case->constraints.max_schedule_count ||
           distinct <= test_case->constraints.max_schedule_count;
}

/* Returns the best criterion value over all completions of `batch`, or NaN if none is feasible. */
static double find_brute_force_optimum(const SearchTestCase *test_case, unsigned *batch,
                                       size_t assigned_count)
{
    if (assigned_count == test_case->subject_count) {
        GpTestCase study = test_case->study;
        for (size_t s = 0; s < assigned_count; s++)
            add_case_visits(&study, study.subject_count, batch[s]);
        return is_batch_feasible(test_case, batch)
                   ? compute_dense_criterion(&study, test_case->criterion, 0)
                   : NAN;
    }
    double best = NAN;
    for (batch[assigned_count] = assigned_count ? batch[assigned_count - 1] : 1;
         batch[assigned_count] < 1U << test_case->study.point_count; batch[assigned_count]++)
        if (is_schedule_feasible(test_case, batch[assigned_count]))
            best = (criterion_is_variance(test_case->criterion) ? fmin : fmax)(
                best, find_brute_force_optimum(test_case, batch, assigned_count + 1));
    return best;
}

static TestConstraints draw_constraints(const gsl_rng *rng, size_t point_count,
                                        StringBuffer *settings)
{
    TestConstraints constraints = {};
    const size_t grid_indices[] = {random_draw_index(rng, point_count),
                                   random_draw_index(rng, point_count),
                                   random_draw_index(rng, point_count - 1)};
    const unsigned constraint_mask = draw_point_mask(rng, 6, 1 + random_draw_index(rng, 3));
    if (constraint_mask & 1)
        buffer_append_format(settings, " require=%zu", grid_indices[0]),
            constraints.required_mask = 1U << grid_indices[0];
    if (constraint_mask & 2)
        buffer_append_format(settings, " forbid=%zu", grid_indices[1]),
            constraints.forbidden_mask = 1U << grid_indices[1];
    if (constraint_mask & 4)
        buffer_append_format(settings, " windows=%zu..%zu", grid_indices[2], grid_indices[2] + 1),
            constraints.window_mask = 3U << grid_indices[2];
    if (constraint_mask & 8)
        buffer_append_format(settings, " gap=%zu",
                             constraints.min_gap = 2 + random_draw_index(rng, 2));
    if (constraint_mask & 16)
        buffer_append_format(settings, " capacity=%zu",
                             constraints.capacity = 1 + random_draw_index(rng, 2));
    if (constraint_mask & 32)
        buffer_append_format(settings, " schedules=%zu",
                             constraints.max_schedule_count = 1 + random_draw_index(rng, 2));
    return constraints;
}

static void read_batch(const json_t *reply, unsigned *batch)
{
    const json_t *schedules = json_object_get(reply, "schedules");
    for (size_t s = 0; s < json_array_size(schedules); s++) {
        const json_t *times = json_array_get(schedules, s);
        batch[s] = 0;
        for (size_t j = 0; j < json_array_size(times); j++)
            batch[s] |= 1U << (unsigned)json_number_value(json_array_get(times, j));
    }
}

TEST(search, constrained_optima_equal_brute_force)
{
    static const char *const methods[] = {"exact", "anneal", "paper"};
    size_t rejected_count = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        const gsl_rng *rng = random_new_stream(pool, seed, 0, 0);
        StringBuffer settings = {.pool = pool};
        SearchTestCase test_case = {
            draw_test_case(rng, 6, 2, false), (GpCriterion)(seed % 4), {0}, 2 + seed / 4 % 2, 2};
        test_case.constraints = draw_constraints(rng, 6, &settings);
        unsigned batch[MAX_TEST_SUBJECTS] = {};
        const double best = find_brute_force_optimum(&test_case, batch, 0);
        const char *name = criterion_get_name(test_case.criterion);
        Session *session = create_case_session(&test_case.study, seed);
        run_test_command(session, "set criterion=%s%s", name, settings.bytes);
        rejected_count += isnan(best) != 0;
        for (size_t m = 0; m < COUNT_OF(methods); m++) {
            const json_t *reply =
                try_test_command(session, "design subjects=%zu visits=2 method=%s",
                                 test_case.subject_count, methods[m]);
            ck_assert_msg(!reply == (isnan(best) != 0), "%s: %s", settings.bytes,
                          reply ? "not refused" : error.message);
            if (!reply)
                continue;
            read_batch(reply, batch);
            ck_assert_msg(is_batch_feasible(&test_case, batch), "%s breaks%s", methods[m],
                          settings.bytes);
            if (strcmp(methods[m], "paper") != 0)
                assert_close(
                    get_json_number(reply, name), best, 1e-7,
                    pool_format(pool, "%s by %s with%s", name, methods[m], settings.bytes));
        }
    }
    ck_assert(rejected_count > 0 && rejected_count < 20);
}

TEST(search, enrolled_subjects_get_their_best_later_visits)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        const GpCriterion criterion = (GpCriterion)(seed % 4);
        SearchTestCase test_case = {
            draw_test_case(random_new_stream(pool, seed, 1, 0), 7, 2, false), criterion, {0}, 1, 1};
        Session *session = create_case_session(&test_case.study, seed);
        const GpTestCase observed_case = test_case.study;
        double best = NAN;
        for (size_t t = (size_t)observed_case.visits[observed_case.visit_count - 1].time + 1;
             t < observed_case.point_count; t++) {
            unsigned batch[MAX_TEST_SUBJECTS];
            test_case.study = observed_case;
            add_case_visits(&test_case.study, 1, 1U << t);
            best = (criterion_is_variance(criterion) ? fmin : fmax)(
                best, find_brute_force_optimum(&test_case, batch, 0));
        }
        const char *name = criterion_get_name(criterion);
        for (int exact = 0; exact < 2; exact++)
            assert_close(
                get_json_number(
                    run_test_command(session,
                                     "design subjects=1 enrolled=2 visits=1 criterion=%s method=%s",
                                     name, exact ? "exact" : "anneal"),
                    name),
                best, 1e-7, name);
    }
}

TEST(search, annealing_finds_the_exact_optimum)
{
    size_t optimum_count = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        const GpTestCase study =
            draw_test_case(random_new_stream(pool, seed, 2, 0), 8 + seed % 3, seed % 5, seed % 2);
        const char *name = criterion_get_name((GpCriterion)(seed % 4));
        Session *session = create_case_session(&study, seed);
        run_test_command(session, "set criterion=%s", name);
        const double best =
            get_json_number(run_test_command(session, "design subjects=%d visits=%d method=exact",
                                             seed % 3 ? 2 : 3, seed % 3 ? 3 : 2),
                            name);
        optimum_count +=
            fabs(get_json_number(run_test_command(session, "design"), name) - best) <= 1e-9 * best;
    }
    ck_assert_uint_ge(optimum_count, 98);
}

static const json_t *run_and_get_schedules(const char *line)
{
    return json_object_get(run_test_command(create_test_session(3), "%s", line), "schedules");
}

TEST(search, does_not_depend_on_threads)
{
    static const char line[] =
        "load sleepstudy; grid 0:9:0.5; design subjects=7 visits=3 criterion=mean";
    parallel_init(1);
    const json_t *single_threaded = run_and_get_schedules(line);
    parallel_init(3);
    ck_assert(json_equal(single_threaded, run_and_get_schedules(line)));
}

TEST(search, does_not_depend_on_units_or_a_shift_of_time)
{
    const GpTestCase study = draw_test_case(random_new_stream(pool, 0, 3, 0), 12, 12, true);
    static const double transformations[][3] = {{0, 1, 1}, {1e13, 100, 1e9}, {-0.5, 0.125, 1e-9}};
    double first[MAX_TEST_SUBJECTS * 2];
    for (size_t i = 0; i < COUNT_OF(transformations); i++) {
        const double shift = transformations[i][0], time_scale = transformations[i][1];
        GpTestCase transformed = study;
        transformed.observed_visit_count = 0;
        for (CaseVisit *visit = transformed.visits;
             visit < transformed.visits + transformed.visit_count; visit++)
            *visit = (CaseVisit){visit->subject, shift + time_scale * round(4 * visit->time) / 4,
                                 transformations[i][2] * (visit->value + visit->time)};
        const json_t *schedules = run_and_get_schedules(pool_format(
            pool, "grid %.17g:%.17g:%g; observe %s; design subjects=3 visits=2", shift,
            shift + 11 * time_scale, time_scale, format_batch_arguments(&transformed, true)));
        for (size_t v = 0; v < COUNT_OF(first); v++) {
            const double point =
                (json_number_value(json_array_get(json_array_get(schedules, v / 2), v % 2)) -
                 shift) /
                time_scale;
            first[v] = i ? first[v] : point;
            ck_assert_double_eq(point, first[v]);
        }
    }
}
