/* Command-level tests of a factorial study: stages, the study file, script replay, the editor and
 * the overview. */
#include "workflow/common/view.h"

#include "analysis_session.h"

#include <math.h>

static const char *const studies[] = {
    "load npk; terms 2fi; prior N mean=-1 sd=0.5; prior order=2 sd=1; forbid N=1 K=1; design "
    "runs=6 blocks=2",
    "factors \"a b:=1,x;y\" t:150,175,200 C:2; terms main t:C; set criterion=I transform=log; "
    "simulate; orthogonal; plan; observe simulated; design runs=4; plan; design runs=3",
    "factors 2^5; prior rho=0.8; orthogonal blocks=2; export design runs.csv overwrite=yes; "
    "observe 3 1 4 NA 5 9 2 6; foldover A; plan; design runs=5 seconds=0.01",
    "load wool; prior flat; set noise=2e4; evaluate 000 111 222; design runs=3; compare use=2",
};

static const json_t *collect_results(Session *session)
{
    static const char *const commands[] = {"posterior", "best",    "show design", "show stages",
                                           "show SN",   "predict", "show prior"};
    json_t *all = json_array();
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        json_array_append_new(all, json_deep_copy(run_test_command(session, "%s", commands[i])));
    return defer_json_release(all);
}

TEST(analysis, the_study_file_the_script_and_redo_give_the_same_results)
{
    for (size_t i = 0; i < COUNT_OF(studies); i++) {
        Session *first = create_factorial_session(i + 1);
        run_test_command(first, "%s", studies[i]);
        const json_t *expected = collect_results(first);
        run_test_command(first, "save s.json overwrite=yes; export script s.nr overwrite=yes");
        static const char *const restore_commands[] = {"open s.json", "source s.nr"};
        for (size_t command_index = 0; command_index < COUNT_OF(restore_commands);
             command_index++) {
            Session *second = create_factorial_session(99);
            run_test_command(second, "%s", restore_commands[command_index]);
            ck_assert_msg(json_equal(collect_results(second), expected), "%s: %s", studies[i],
                          restore_commands[command_index]);
        }
        run_test_command(first, "factors other:2; undo; undo; undo; redo; redo");
        ck_assert(json_equal(collect_results(first), expected));
    }
}

static double run_and_get_log_det(Session *session, const char *line)
{
    return get_json_number(run_test_command(session, "%s", line), "D");
}

TEST(analysis, stage_posterior_is_the_prior_of_the_next_stage)
{
    static const char *const setup_commands =
        "factors 2^2 3^1; terms 2fi; prior sd=2; set noise=0.5";
    Session *single_stage = create_factorial_session(1), *staged = create_factorial_session(1),
            *planned = create_factorial_session(1);
    run_test_command(single_stage, "%s", setup_commands);
    run_test_command(staged, "%s", setup_commands);
    run_test_command(planned, "%s", setup_commands);
    const double expected =
        run_and_get_log_det(single_stage, "evaluate 000 011 102 110 012 101 002");
    run_test_command(staged, "observe 000:1 011:5 102:2 110:7 111:NA");
    ck_assert_double_eq_tol(run_and_get_log_det(staged, "evaluate 012 101 002"), expected, 1e-10);
    run_test_command(planned, "evaluate 000 011 102 110 keep=yes; plan");
    ck_assert_double_eq_tol(run_and_get_log_det(planned, "evaluate 012 101 002 keep=yes"), expected,
                            1e-10);
}

TEST(analysis, editor_scores_match_its_evaluate_command)
{
    Session *session = create_factorial_session(1);
    const double best =
        run_and_get_log_det(session, "factors 2^2 3^1; forbid A=1 C=2; design runs=8 blocks=2");
    Editor *editor =
        factorial_create_editor(pool, &session->workspace, session_get_study(session), &error);
    SUCCEEDS(editor != nullptr);
    ck_assert_double_eq_tol(editor->scores[0].reference, best, 1e-10);
    bool forbidden = false;
    for (size_t step = 0; step < 6; step++) { /* iterates over every combination of A and C */
        editor->move_cell(editor, 0, 0, 1);
        editor->move_cell(editor, 0, 2, -1);
        const uint16_t *run = editor->design.cells;
        ck_assert((editor->violation != nullptr) == (run[0] == 1 && run[2] == 2));
        forbidden |= editor->violation != nullptr;
    }
    ck_assert(forbidden);
    ck_assert_double_eq_tol(editor->scores[0].value, best, 1e-10);
    editor->move_cell(editor, 3, 1, 1);
    const EditorScore *scores = COPY(pool, EditorScore, editor->scores, 3);
    const json_t *reply = run_test_command(session, "%s", editor->format_command(pool, editor));
    for (size_t c = 0; c < 3; c++)
        ck_assert_double_eq_tol(get_json_number(reply, scores[c].name), scores[c].value, 1e-10);
    ck_assert_int_eq(session_get_study(session)->factorial.design->provenance.kind, DESIGN_MANUAL);
}

TEST(analysis, the_overview_has_each_effects_sd_before_and_after)
{
    Session *session = create_factorial_session(1);
    ck_assert_uint_eq(
        factorial_build_overview(pool, &session->workspace, session_get_study(session)).sd_count,
        0);
    run_test_command(session,
                     "load reactor; prior flat; set noise=8 noise_known=yes; design runs=32");
    const Overview overview =
        factorial_build_overview(pool, &session->workspace, session_get_study(session));
    ck_assert_uint_eq(overview.design.rows, 32);
    ck_assert_uint_eq(overview.sd_count, 5);
    for (size_t e = 0; e < overview.sd_count; e++) { /* sd = 2 sqrt(s / N) */
        ck_assert_double_eq_tol(overview.sd_before[e], 1, 1e-10);
        ck_assert_double_eq_tol(overview.sd_after[e], sqrt(0.5), 1e-10);
    }
}

/* Counts by order the interactions that are confounded with blocks; returns one digit per order. */
static const char *compute_block_word_pattern(const json_t *reply, size_t factor_count)
{
    const json_t *runs = get_json_field(reply, "runs"), *blocks = get_json_field(reply, "blocks");
    char *counts = pool_format(pool, "%0*d", (int)factor_count, 0);
    for (unsigned word = 1; word >> factor_count == 0; word++) {
        bool is_constant = true;
        for (size_t r = 0, last = 0; r < json_array_size(runs); r++) {
            size_t sum = 0;
            for (size_t f = 0; f < factor_count; f++)
                sum += (word >> f & 1) * (size_t)get_json_array_number(json_array_get(runs, r), f);
            is_constant &=
                !r || get_json_array_number(blocks, r) != get_json_array_number(blocks, r - 1) ||
                sum % 2 == last;
            last = sum % 2;
        }
        if (is_constant)
            counts[__builtin_popcount(word) - 1]++;
    }
    return counts;
}

/* A block of a full factorial is a regular fraction, so optimal blocking has the minimum-aberration
 * word length pattern. */
TEST(analysis, blocks_are_confounded_with_highest_order_interactions)
{
    static const struct {
        size_t factors, blocks;
        const char *pattern;
    } cases[] = {
        {4, 2, "0001"}, {5, 4, "00210"}, {6, 4, "000300"}, {6, 8, "004300"}, {7, 8, "0007000"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const json_t *reply = run_test_command(
            create_factorial_session(1), "factors 2^%zu; orthogonal runs=%d blocks=%zu",
            cases[i].factors, 1 << cases[i].factors, cases[i].blocks);
        ck_assert_str_eq(compute_block_word_pattern(reply, cases[i].factors), cases[i].pattern);
    }
}

TEST(analysis, simulated_errors_match_the_posterior_variance)
{
    enum {
        SEED_COUNT = 60
    };
    double squared_error_sum = 0, expected = 0;
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        Session *session = create_factorial_session(seed);
        run_test_command(session, "factors 2^2 3^1; terms 2fi; prior sd=1; set noise=2; simulate");
        expected += get_json_number(
            run_test_command(session, "evaluate 000 011 102 110 012 101 002 keep=yes"), "I");
        squared_error_sum += pow(
            get_json_number(run_test_command(session, "observe simulated; show truth"), "error"),
            2);
    }
    ck_assert_double_eq_tol(squared_error_sum / expected, 1, 0.2);
}

TEST(analysis, comparing_strategies_does_not_modify_the_study)
{
    Session *session = create_factorial_session(1);
    run_test_command(session, "load npk");
    const Study *before = session_get_study(session);
    run_test_command(session, "simulate strategies wool stages=2 runs=4 repeats=2");
    ck_assert_ptr_eq(session_get_study(session), before);
}
