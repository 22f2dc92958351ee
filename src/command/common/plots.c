/* Plot commands shared by both models. */
#include "command/common/commands.h"
#include "plot/gnuplot.h"
#include "session/output.h"

#include <math.h>

static bool draw_utility(Call *call, Figure *figure)
{
    const SearchTrace *trace = &call->session->traces[call->study->model];
    if (!trace->count)
        return FAIL(call->error, "there is no search to show yet; run `design` first");
    const double total = trace->points[trace->count - 1].evaluations;
    const double unit = total >= 5e6 ? 1e6 : total >= 5e4 ? 1e3 : 1;
    double *x = NEW(figure->pool, double, trace->count);
    double *current = NEW(figure->pool, double, trace->count);
    double *best = NEW(figure->pool, double, trace->count);
    bool differs_from_best = false;
    for (size_t i = 0; i < trace->count; i++) {
        x[i] = trace->points[i].evaluations / unit;
        current[i] = trace->points[i].current;
        best[i] = trace->points[i].best;
        differs_from_best |= fabs(current[i] - best[i]) > 1e-7 * fabs(best[i]);
    }
    figure->title = "Utility during the last search";
    figure->x.label = unit == 1e6   ? "proposals scored (millions)"
                      : unit == 1e3 ? "proposals scored (thousands)"
                                    : "proposals scored";
    figure->y = (Axis){trace->criterion, .min_relative_range = 1e-4};
    Layer line = {
        .kind = LAYER_LINE, .count = trace->count, .x = x, .has_markers = trace->count < 8};
    if (differs_from_best) {
        figure->caption = "The search accepts some worse designs, to escape local optima.";
        line.label = "current design", line.colour = 1, line.y = current;
        figure_add_layer(figure, line);
    }
    line.label = "best so far", line.colour = 0, line.y = best;
    figure_add_layer(figure, line);
    return true;
}

const Command plot_utility_command = {
    .name = "plot utility",
    .models = FOR_BOTH,
    .topic = TOPIC_PLOT,
    .summary = "the criterion during the last search",
    .details = "Draws the criterion of the current design and of the best one so far against the "
               "number of proposals scored. A best curve that is still rising at the end says "
               "that a longer search may pay.",
    .example = "load chickweight; design subjects=5 visits=3; plot utility",
    .draw = draw_utility,
};

static bool run_export_plot(Call *call)
{
    StringBuffer line = {.pool = call->scratch};
    if (call->word_count == 1 && !call->session->last_plot.value)
        return FAIL(call->error, "nothing has been plotted yet; plot first, or name the plot "
                                 "after the file: export plot FILE WHAT");
    buffer_append_format(
        &line, "%s", call->word_count == 1 ? (const char *)call->session->last_plot.value : "plot");
    for (size_t i = 1; i < call->word_count; i++)
        buffer_append_format(&line, " %s", command_quote(call->scratch, call->words[i]));
    Figure figure = {.pool = call->scratch};
    if (!call_run_nested(call, buffer_get_string(&line), &figure))
        return false;

    const char *path = call->words[0];
    StringBuffer script = {.pool = call->scratch};
    buffer_append_format(&script,
                         "# A plot from nextrun, with its data. To see it: gnuplot -p FILE\n%s",
                         gnuplot_build_script(call->scratch, &figure));
    append_checksum_comment(&script, "# ", "");
    if (!call_write_file(call, path, OUTPUT_CHECKSUMMED, script.bytes, script.length))
        return false;
    result_add_note(call->result, "Wrote %s, a gnuplot script with its data.", path);
    result_add_string(call->result, "file", nullptr, path);
    return true;
}

const Command export_plot_command = {
    .name = "export plot",
    .models = FOR_BOTH,
    .topic = TOPIC_PLOT,
    .syntax = {"FILE [WHAT...]", 1, UNLIMITED, .kind = VALUE_FILE},
    .summary = "write a plot as a gnuplot script with its data",
    .details = "Writes the last plot, or the one named after the file, as a script that needs "
               "nothing else. Edit it to suit a journal, and run it with gnuplot. Writing it does "
               "not need gnuplot.",
    .example = "load chickweight; export plot curves.gp trajectories",
    .shared_options = output_options,
    .run = run_export_plot,
};
