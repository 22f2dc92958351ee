/* Tests the factorial editor on designs with whole plots. */
#include "workflow/common/view.h"

#include "support/test_session.h"

static Editor *create_editor(Session *session)
{
    Editor *editor =
        factorial_create_editor(pool, &session->workspace, session_get_study(session), &error);
    ck_assert_ptr_nonnull(editor);
    return editor;
}

static void assert_command_contains(const Editor *editor, const char *expected)
{
    const char *command = editor->format_command(pool, editor);
    ck_assert_msg(strstr(command, expected), "'%s' lacks '%s'", command, expected);
}

TEST(editor_whole_plots, hard_factor_moves_in_all_runs_of_its_plot)
{
    Session *session = create_test_session(1);
    run_test_command(session, "model factorial; factors A:2 B:2; terms main; "
                              "evaluate 00 10 01 11 00 01 plot=1,2,1,2,3,3 keep=yes");
    Editor *editor = create_editor(session);
    ck_assert_str_eq(editor->row_names[2], "3 p1");
    editor->move_cell(editor, 2, 0, 1);
    editor->move_cell(editor, 4, 1, 1);
    static const uint8_t expected_levels[] = {1, 0, 1, 0, 1, 1, 1, 1, 0, 1, 0, 1};
    static const uint16_t expected_plots[] = {0, 1, 0, 1, 2, 2};
    run_test_command(session, "%s", editor->format_command(pool, editor));
    const FactorialDesign *design = session_get_study(session)->factorial.design;
    ck_assert_mem_eq(design->runs.levels, expected_levels, sizeof expected_levels);
    ck_assert_mem_eq(design->plots, expected_plots, sizeof expected_plots);
}

/* With plots of 2 runs, V = I + ratio Z Z' divides the information on the mean and on A by
 * 1 + 2 ratio. B is balanced within each plot, so its information does not change. */
TEST(editor_whole_plots, scores_use_the_variance_ratio)
{
    double scores[2];
    for (size_t i = 0; i < 2; i++) {
        Session *session = create_test_session(1);
        run_test_command(session,
                         "model factorial; factors A:2 B:2; terms main; prior flat; set ratio=%d; "
                         "evaluate 00 01 00 01 00 01 10 11 plots=4 keep=yes",
                         i ? 4 : 1);
        Editor *editor = create_editor(session);
        editor->move_cell(editor, 0, 0, 1);
        scores[i] = editor->scores[2].value;
    }
    /* I is proportional to the sum of the three variances, 2 (1 + 2 ratio) + 1. */
    ck_assert_double_eq_tol(scores[1] / scores[0], 19.0 / 7, 1e-9);
}

TEST(editor_whole_plots, hard_setting_stays_constant_in_its_plot)
{
    Session *session = create_test_session(1);
    run_test_command(session, "model factorial; factors x:0..20 y:0..20; terms main; "
                              "evaluate 0,0 0,20 20,0 20,20 plots=2 keep=yes");
    Editor *editor = create_editor(session);
    editor->move_cell(editor, 1, 0, 1);
    editor->move_cell(editor, 2, 1, 1);
    assert_command_contains(editor, "evaluate 1,0 1,20 20,1 20,20 plot=1,1,2,2 ");
}

TEST(editor_whole_plots, components_keep_their_sum_and_hard_ones_stay_constant)
{
    Session *session = create_test_session(1);
    run_test_command(session, "model factorial; mixture a b c; evaluate 0.2,0.3,0.5 0.2,0.5,0.3 "
                              "0.6,0.1,0.3 0.6,0.3,0.1 plots=2 keep=yes");
    Editor *editor = create_editor(session);
    editor->move_cell(editor, 0, 0, 1);
    editor->move_cell(editor, 2, 2, 1);
    assert_command_contains(editor, " 0.25,0.25,0.5 0.25,0.45,0.3 0.6,0.05,0.35 0.6,0.3,0.1 ");
}
