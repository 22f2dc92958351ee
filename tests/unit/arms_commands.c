/* Tests estimates of real differences against R, and that arms persist through a study's life. */
#include "support/test_session.h"

#include <math.h>

#define ORTHODONT "\"" TEST_DATA "/cases/orthodont_sex.csv\""

static const json_t *get_first(const json_t *reply, const char *key)
{
    return json_array_get(json_object_get(reply, key), 0);
}

static void assert_difference(const json_t *reply, double expected, double standard_error)
{
    const json_t *difference = get_first(reply, "differences");
    ck_assert_double_eq_tol(get_json_number(difference, "estimate"), expected,
                            0.05 * standard_error);
    ck_assert_double_eq_tol(get_json_number(difference, "sd"), standard_error,
                            0.05 * standard_error);
}

/* The references are R's two-sample t tests for the calves, and nlme's gls for the children. */
TEST(arms_commands, real_differences_match_r)
{
    Session *session = create_test_session(1);
    assert_difference(
        run_test_command(session, "load cattle; set target=change over=0..56; estimate"), -3.133,
        2.973);
    assert_difference(run_test_command(session, "set over=0..98; estimate"), 6.400, 3.585);
    assert_difference(run_test_command(session, "set over=0..133; estimate"), -3.400, 5.248);
    assert_difference(run_test_command(session, "arms B A; estimate"), 3.400, 5.248);
    assert_difference(
        run_test_command(session, "load " ORTHODONT " arm=Sex control=Female; estimate"), 1.685,
        0.874);
}

/* The 12 subjects' trapezoid areas average 103.8, which overstates a convex decay by about 3. */
TEST(arms_commands, area_of_one_population_is_near_the_mean_of_its_subjects)
{
    Session *session = create_test_session(1);
    const json_t *all = get_first(
        run_test_command(session, "load theoph; grid 0:24:0.25; set target=area; estimate"),
        "estimates");
    ck_assert_double_eq_tol(get_json_number(all, "estimate"), 101, get_json_number(all, "sd"));
    const json_t *subjects =
        json_object_get(run_test_command(session, "estimate by=subject"), "estimates");
    ck_assert_uint_eq(json_array_size(subjects), 12);
    double mean = 0;
    for (size_t i = 0; i < 12; i++)
        mean += get_json_number(json_array_get(subjects, i), "estimate") / 12;
    ck_assert_double_eq_tol(mean, get_json_number(all, "estimate"),
                            0.5 * get_json_number(all, "sd"));
}

static void assert_same_estimates(const json_t *actual, const json_t *expected)
{
    ck_assert(json_equal(get_first(actual, "differences"), get_first(expected, "differences")));
}

TEST(arms_commands, arms_survive_saving_scripts_exclusion_and_undo)
{
    Session *session = create_test_session(1);
    const json_t *expected = run_test_command(
        session, "load " ORTHODONT " arm=Sex; set kernel=se; observe N1@8:20,14:26 arm=Female; "
                 "save a.json; export script a.txt; export data a.csv; estimate");
    static const char *const lines[] = {"open a.json", "source a.txt", "load a.csv; set kernel=se",
                                        "open a.json; exclude F03; exclude F03 restore=yes",
                                        "open a.json; arms none; undo"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const json_t *actual = run_test_command(create_test_session(1), "%s; estimate", lines[i]);
        ck_assert_double_eq_tol(get_json_number(get_first(actual, "differences"), "estimate"),
                                get_json_number(get_first(expected, "differences"), "estimate"),
                                1e-4);
    }
    assert_same_estimates(run_test_command(session, "open a.json; estimate"), expected);
}
