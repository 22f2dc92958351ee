/* Tests the curves and bands of `plot difference` against `estimate`. */
#include "report/gp/arms.h"

#include "support/test_session.h"

/* `target_prefix` followed by a plotted time gives the settings for `estimate`. */
static void assert_plot_matches_estimates(bool is_from_baseline, const char *target_prefix)
{
    Session *session = create_test_session(1);
    run_test_command(session, "load cattle");
    Call call = {.study = session_get_study(session),
                 .scratch = pool,
                 .result = result_create(pool),
                 .workspace = &session->workspace,
                 .monitor = &session->workspace.monitor,
                 .error = &error};
    Figure figure = {.pool = pool};
    ck_assert(draw_differences(&call, &figure, is_from_baseline));
    const Layer band = figure.layers[0], line = figure.layers[1];
    ck_assert(band.kind == LAYER_BAND && line.kind == LAYER_LINE);
    ck_assert_uint_eq(line.count, 11);
    const double *times = COPY(pool, double, line.x, line.count);
    for (size_t t = is_from_baseline; t < line.count; t += 3) {
        const json_t *reply =
            run_test_command(session, "set %s%g; estimate", target_prefix, times[t]);
        const json_t *expected = json_array_get(json_object_get(reply, "differences"), 0);
        const double tolerance = 1e-4 * get_json_number(expected, "sd");
        ck_assert_double_eq_tol(line.y[t], get_json_number(expected, "estimate"), tolerance);
        ck_assert_double_eq_tol(band.low[t], get_json_number(expected, "lower"), tolerance);
        ck_assert_double_eq_tol(band.high[t], get_json_number(expected, "upper"), tolerance);
    }
}

TEST(plot_difference, values_match_estimate)
{
    assert_plot_matches_estimates(false, "target=value over=");
}

TEST(plot_difference, changes_match_estimate)
{
    assert_plot_matches_estimates(true, "target=change over=0..");
}
