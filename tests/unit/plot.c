#include "support/suite.h"

#include "io/file/file.h"
#include "plot/canvas.h"
#include "plot/gnuplot.h"
#include "plot/script.h"
#include "plot/text_plot.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static Ticks compute_range_ticks(Axis axis, double low, double high, size_t max_tick_count)
{
    AxisScale scale = scale_new(axis);
    scale_include_value(&scale, low);
    scale_include_value(&scale, high);
    scale_finalize_range(&scale, 0);
    return scale_choose_ticks(pool, &scale, max_tick_count);
}

static const char *join_tick_labels(Ticks ticks)
{
    StringBuffer text = {.pool = pool};
    for (size_t i = 0; i < ticks.count; i++)
        buffer_append_format(&text, "%s%s", i ? " " : "", ticks.items[i].label);
    return buffer_get_string(&text);
}

TEST(plot, ticks_are_round_and_distinct)
{
    ck_assert_str_eq(join_tick_labels(compute_range_ticks((Axis){}, 0, 21, 6)), "0 5 10 15 20");
    ck_assert_str_eq(join_tick_labels(compute_range_ticks((Axis){}, 1, 3, 9)), "1 2 3");
    ck_assert_str_eq(join_tick_labels(compute_range_ticks((Axis){}, -0.11, 0.3, 5)),
                     "-0.1 0 0.1 0.2 0.3");
    ck_assert_str_eq(join_tick_labels(compute_range_ticks((Axis){}, 1e-9, 3e-9, 3)),
                     "1e-09 2e-09 3e-09");
    ck_assert_str_eq(join_tick_labels(compute_range_ticks((Axis){}, 1e13, 1e13 + 100, 2)),
                     "10000000000000 10000000000100");
    ck_assert_str_eq(join_tick_labels(compute_range_ticks((Axis){}, 7, 7, 5)), "6 7 8");
    ck_assert_str_eq(join_tick_labels(compute_range_ticks((Axis){.min_relative_range = 1e-4},
                                                          3.7285, 3.7285 + 1e-12, 3)),
                     "3.5 4");
    ck_assert_str_eq(
        join_tick_labels(compute_range_ticks((Axis){.logarithmic = true}, 0.5, 200, 4)),
        "1 10 100");
}

TEST(plot, canvas_counts_columns_and_sanitizes_text)
{
    const CanvasRegion canvas = canvas_new(pool, 6, 3);
    ck_assert_int_eq(region_draw_text(canvas, 0, 0, (TextStyle){}, "体重e\u0301重"), 7);
    region_draw_text(canvas, 1, 0, (TextStyle){}, "x");
    region_draw_text(canvas, 0, 1, (TextStyle){}, "\033[2J\xff");
    region_draw_truncated(canvas, 0, 2, (TextStyle){}, "abcdefgh", 4);
    ck_assert_str_eq(region_render_string(pool, canvas, false), " x重e\u0301\n?[2J?\nabc…");
}

TEST(plot, colours_round_trip_through_ansi_text)
{
    const CanvasRegion first = canvas_new(pool, 8, 1), second = canvas_new(pool, 8, 1);
    region_draw_text(first, 0, 0, (TextStyle){.colour = 166, .bold = true}, "ab");
    region_draw_text(first, 3, 0, (TextStyle){.colour = 32}, "cd");
    region_draw_ansi_line(second, 0, 0, region_render_string(pool, first, true));
    ck_assert(region_get_cell(second, 1, 0)->style.bold &&
              !region_get_cell(second, 3, 0)->style.bold);
    ck_assert_int_eq(region_get_cell(second, 1, 0)->style.colour, 166);
    ck_assert_int_eq(region_get_cell(second, 4, 0)->style.colour, 32);
    ck_assert_str_eq(region_render_string(pool, second, false), "ab cd");
}

static Figure create_single_layer_figure(Layer layer)
{
    Figure figure = {.pool = pool};
    figure_add_layer(&figure, layer);
    return figure;
}

/* Renders `figure` as text and returns the first row that contains `text`. */
static const char *find_rendered_row(const Figure *figure, const char *text)
{
    const char *rendered_text = text_plot_render(pool, figure, 60, 14, false, nullptr, &error);
    SUCCEEDS(rendered_text);
    size_t count;
    char **rows = text_split(pool, rendered_text, "\n", &count);
    for (size_t i = 0; i < count; i++)
        if (strstr(rows[i], text))
            return rows[i];
    ck_abort_msg("no %s in\n%s", text, rendered_text);
    return "";
}

static size_t find_text_column(const char *row, const char *text)
{
    return text_get_width(row) - text_get_width(strstr(row, text));
}

TEST(plot, point_is_aligned_with_its_ticks)
{
    const double x[] = {0, 40, 100}, y[] = {0, 6, 10};
    Figure figure =
        create_single_layer_figure((Layer){.kind = LAYER_POINTS, .count = 3, .x = x, .y = y});
    for (int reversed = 0; reversed < 2; reversed++) {
        figure.y.reversed = reversed;
        ck_assert_uint_eq(find_text_column(find_rendered_row(&figure, " 6┤"), "●"),
                          find_text_column(find_rendered_row(&figure, " 40 "), "40"));
    }
}

TEST(plot, band_covers_only_its_range)
{
    const double x[] = {0, 1}, low[] = {3, 3}, high[] = {7, 7}, y[] = {0, 10};
    Figure figure = create_single_layer_figure(
        (Layer){.kind = LAYER_BAND, .count = 2, .x = x, .low = low, .high = high});
    figure_add_layer(&figure, (Layer){.kind = LAYER_POINTS, .count = 2, .x = x, .y = y});
    ck_assert(strstr(find_rendered_row(&figure, " 4┤"), "░░░░") &&
              strstr(find_rendered_row(&figure, " 6┤"), "░░░░"));
    ck_assert(!strstr(find_rendered_row(&figure, " 2┤"), "░") &&
              !strstr(find_rendered_row(&figure, " 8┤"), "░"));
}

TEST(plot, a_heat_map_is_darkest_at_its_peak)
{
    const double x[] = {0, 1, 0, 1}, y[] = {0, 0, 1, 1}, z[] = {0, 5, 10, 0};
    Figure figure =
        create_single_layer_figure((Layer){.kind = LAYER_HEAT, .count = 4, .x = x, .y = y, .z = z});
    ck_assert(strstr(find_rendered_row(&figure, "1┤"), "██··") &&
              strstr(find_rendered_row(&figure, "0┤"), "··▒▒"));
    setlocale(LC_CTYPE, "C");
    ck_assert(strstr(find_rendered_row(&figure, "1+"), "##.."));
}

TEST(plot, every_layer_kind_handles_nonfinite_and_constant_values)
{
    const double x[] = {1, 2, 3}, cases[][3] = {{NAN, NAN, NAN}, {5, 5, 5}, {0, INFINITY, -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Figure figure = {.pool = pool, .y.logarithmic = i == 2};
        for (LayerKind kind = LAYER_LINE; kind < LAYER_HEAT; kind++)
            for (size_t count = 0; count <= 3; count += 3)
                figure_add_layer(&figure,
                                 (Layer){kind, "label", .count = count, .x = x, .y = cases[i],
                                         .low = cases[i], .high = cases[i]});
        figure_add_layer(&figure,
                         (Layer){LAYER_HEAT, .count = 3, .x = x, .y = cases[1], .z = cases[i]});
        StringBuffer image = {.pool = pool};
        SUCCEEDS(gnuplot_render_image(&figure, (ImageOptions){.format = IMAGE_SVG}, nullptr, &image,
                                      &error));
        SUCCEEDS(text_plot_render(pool, &figure, 80, 20, true, nullptr, &error));
    }
}

TEST(plot, gnuplot_takes_text_literally)
{
    static const char *const texts[] = {"`touch ran`", "\".system(\"touch ran\").\"",
                                        "'' @x $1 \\n 1", "|touch ran", "50% a_b^2 #é"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        StringBuffer printed = {.pool = pool};
        SUCCEEDS(gnuplot_run_script(
            pool_format(pool, "set print '-'\nprint %s\n", script_quote_string(pool, texts[i])),
            GNUPLOT_TIMEOUT_SECONDS, nullptr, &printed, &error));
        ck_assert_str_eq(printed.bytes, pool_format(pool, "%s\n", texts[i]));
    }
    const char *name = "50% a_b`touch ran`\n<i>&#x";
    Figure figure = {.pool = pool, .title = name, .x = {.category_count = 1, .categories = &name}};
    StringBuffer svg = {.pool = pool};
    SUCCEEDS(
        gnuplot_render_image(&figure, (ImageOptions){.format = IMAGE_SVG}, nullptr, &svg, &error));
    const char *escaped = "50% a_b`touch ran` &lt;i>&amp;", *first = strstr(svg.bytes, escaped);
    ck_assert(first && strstr(first + 1, escaped));
    ck_assert_int_ne(access("ran", F_OK), 0);
}

TEST(plot, unicode_escape_in_a_label_is_not_expanded)
{
    const Figure figure = {.pool = pool, .title = "a\\U+0041"};
    StringBuffer svg = {.pool = pool};
    SUCCEEDS(
        gnuplot_render_image(&figure, (ImageOptions){.format = IMAGE_SVG}, nullptr, &svg, &error));
    ck_assert_ptr_nonnull(strstr(svg.bytes, "a\\\u200bU+0041"));
}

static const char *get_mock_gnuplot_error(const char *program, double timeout_seconds,
                                          Monitor *monitor)
{
    const char *script = pool_format(pool, "#!/bin/sh\nPATH=/bin:/usr/bin\n%s\n", program);
    SUCCEEDS(file_write("gnuplot", script, strlen(script), &error));
    chmod("gnuplot", 0700);
    setenv("PATH", ".", 1);
    ck_assert(!gnuplot_run_script("plot x\n", timeout_seconds, monitor,
                                  &(StringBuffer){.pool = pool}, &error));
    return error.message;
}

TEST(plot, gnuplot_error_signal_and_timeout_are_reported)
{
    ck_assert(!gnuplot_run_script("plot nothing(x)\n", GNUPLOT_TIMEOUT_SECONDS, nullptr,
                                  &(StringBuffer){.pool = pool}, &error));
    ck_assert_str_eq(error.message, "gnuplot failed: undefined function: nothing");
    ck_assert_str_eq(get_mock_gnuplot_error("kill -KILL $$", GNUPLOT_TIMEOUT_SECONDS, nullptr),
                     "gnuplot died: Killed");
    ck_assert_str_eq(get_mock_gnuplot_error("sleep 900", 0.05, nullptr),
                     "gnuplot timed out after 0.05 s and was killed");
    ck_assert_str_eq(get_mock_gnuplot_error("sleep 900", 900, &(Monitor){.cancel = true}),
                     "cancelled while plotting");
}
