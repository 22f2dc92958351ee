/* Tests which settings and model choices persist when the data, the factors or the session
 * change. */
#include "analysis_session.h"

#include <stdio.h>

#define LOAD_FILTRATION "load \"" TEST_DATA "/cases/filtration.csv\""

static void assert_same_field(const json_t *actual, const json_t *expected, const char *key)
{
    ck_assert_msg(json_equal(get_json_field(actual, key), get_json_field(expected, key)),
                  "'%s' differs", key);
}

static void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

TEST(choices, factorial_load_starts_from_the_defaults)
{
    Session *session = create_factorial_session(1), *new_session = create_factorial_session(1);
    const json_t *loaded = run_test_command(
        session,
        "%s; terms A*C A*D; prior A mean=9 sd=1; forbid B=1; "
        "set noise=9 noise_known=yes transform=log best=lowest criterion=I; load reactor",
        LOAD_FILTRATION);
    ck_assert_uint_eq(json_array_size(get_json_field(loaded, "reset")), 7);
    ck_assert(json_equal(get_json_field(loaded, "kept"),
                         defer_json_release(json_pack("[s]", "criterion"))));
    const json_t *best = run_test_command(session, "best");
    assert_same_field(best, run_test_command(new_session, "load reactor; best"), "contenders");
    ck_assert_double_eq(get_json_array_number(get_json_field(best, "best"), 1), 1);
}

TEST(choices, gp_load_starts_from_the_defaults)
{
    Session *session = create_test_session(1), *new_session = create_test_session(1);
    run_test_command(
        session,
        "load chickweight; grid 0:20:2; set variance=4 length=5 noise=1 mean=9 transform=log "
        "target=change over=0..20 require=0 forbid=10 windows=2..8 gap=2 dropout=0.1 missed=0.1 "
        "visit_cost=3; load orthodont");
    run_test_command(new_session, "set visit_cost=3; load orthodont");
    assert_same_field(run_test_command(session, "show settings"),
                      run_test_command(new_session, "show settings"), "settings");
    assert_same_field(run_test_command(session, "grid"), run_test_command(new_session, "grid"),
                      "grid");
}

TEST(choices, choices_set_before_load_apply_to_the_new_data)
{
    Session *session = create_factorial_session(1);
    const json_t *reply =
        run_test_command(session, "terms 2fi; set noise=9; load reactor; posterior");
    ck_assert_uint_eq(json_array_size(get_json_field(reply, "names")), 16);
    ck_assert_double_eq(get_json_number(reply, "noise"), 9);
    reply = run_test_command(session, "%s keep=yes noise=20; posterior", LOAD_FILTRATION);
    ck_assert_uint_eq(json_array_size(get_json_field(reply, "names")), 11);
    ck_assert_double_eq(get_json_number(reply, "noise"), 20);
    reply = run_test_command(session, "load reactor noise=100; posterior");
    ck_assert_uint_eq(json_array_size(get_json_field(reply, "names")), 6);
    ck_assert_double_eq(get_json_number(reply, "noise"), 100);
    ck_assert_uint_eq(
        json_array_size(get_json_field(
            run_test_command(create_test_session(1), "grid 0,7,14; load chickweight; grid"),
            "grid")),
        3);
}

TEST(choices, loading_a_corrected_file_preserves_choices)
{
    write_text("first.csv", "A,B,y\n0,0,1\n0,1,2\n1,0,4\n1,1,70\n");
    write_text("corrected.csv", "A,B,y\n1,1,7\n0,0,1\n0,1,2\n1,0,4\n");
    write_text("other.csv", "A,B,y\n0,0,1\n0,1,3\n1,0,5\n1,1,8\n");
    Session *session = create_factorial_session(1);
    ck_assert_double_eq(
        get_json_number(run_test_command(session, "load first.csv; terms full; load corrected.csv"),
                        "parameters"),
        4);
    ck_assert_double_eq(
        get_json_number(run_test_command(session, "load corrected.csv keep=no"), "parameters"), 3);
    ck_assert_double_eq(
        get_json_number(run_test_command(session, "terms full; load other.csv"), "parameters"), 3);

    write_text("curves.csv", "subject,time,value\na,0,10\na,2,2\nb,0,2\nb,2,4\n");
    write_text("extended.csv", "subject,time,value\na,0,1\na,2,2\nb,0,2\nb,2,4\nc,0,3\n");
    const json_t *reply =
        run_test_command(create_test_session(1), "load curves.csv; grid 0,1,2; load extended.csv");
    ck_assert(
        json_equal(get_json_field(reply, "kept"), defer_json_release(json_pack("[s]", "grid"))));
}

TEST(choices, runs_are_remapped_by_label_when_factors_are_reordered)
{
    Session *session = create_factorial_session(1);
    run_test_command(
        session, "factors A:lo,hi B:1,2,3; prior flat; forbid A=hi B=3; "
                 "observe lo,1:1 hi,1:5 lo,2:2 hi,2:8 lo,3:4 lo,1:2; evaluate hi,1 lo,3 keep=yes");
    const json_t *before = json_array_get(
        get_json_field(run_test_command(session, "predict A=hi B=2"), "predictions"), 0);
    run_test_command(session, "factors B:3,1,2 A:hi,lo");
    const json_t *after = json_array_get(
        get_json_field(run_test_command(session, "predict A=hi B=2"), "predictions"), 0);
    ck_assert_double_eq_tol(get_json_number(after, "mean"), get_json_number(before, "mean"), 1e-9);
    ck_assert_double_eq_tol(get_json_number(after, "sd"), get_json_number(before, "sd"), 1e-9);
    ck_assert(json_equal(get_json_field(run_test_command(session, "show design"), "runs"),
                         defer_json_release(json_pack("[[ii][ii]]", 1, 0, 0, 1))));
    ck_assert(json_equal(get_json_field(run_test_command(session, "best"), "best"),
                         defer_json_release(json_pack("[ii]", 2, 0))));
}

/* With S_0 = [[4, 1], [1, 2]] and X'X = 2 I, S_N = [[18, 1], [1, 16]] / 41, and X't = (4, -2). */
TEST(choices, a_covariance_prior_is_reopened)
{
    write_text("S0.csv", "4,1\n1,2\n");
    run_test_command(
        create_factorial_session(1),
        "factors A:2; set noise=1; prior covariance=S0.csv; observe 0:1 1:3; save study.json");
    ck_assert_int_eq(remove("S0.csv"), 0);
    const json_t *reply = run_test_command(create_test_session(1), "open study.json; posterior");
    const json_t *first_row = json_array_get(get_json_field(reply, "covariance"), 0);
    ck_assert_double_eq_tol(get_json_array_number(first_row, 0), 18.0 / 41, 1e-12);
    ck_assert_double_eq_tol(get_json_array_number(first_row, 1), 1.0 / 41, 1e-12);
    ck_assert_double_eq_tol(get_json_array_number(get_json_field(reply, "mean"), 0), 70.0 / 41,
                            1e-12);
    ck_assert_double_eq_tol(get_json_array_number(get_json_field(reply, "mean"), 1), -28.0 / 41,
                            1e-12);
}
