#include "ui/workbench/panes.h"

#include "plot/chart.h"
#include "ui/workbench/design_chart.h"

#include <math.h>

static CanvasRegion get_content_region(CanvasRegion region)
{
    return region_get_subregion(region, 0, 1, region.width, region.height);
}

int pane_draw_title(CanvasRegion region, const char *title)
{
    region_draw_repeated(region, 0, 0, THEME_DIM, select_glyph("─", "-"), region.width);
    const int x = region_draw_text(region, 1, 0, THEME_PLAIN, " ");
    return region_draw_text(
        region, region_draw_truncated(region, x, 0, THEME_BOLD, title, region.width - 3), 0,
        THEME_PLAIN, " ");
}

/* Draws `note` in the title row at column `x`, if it fits. */
static int draw_title_note(CanvasRegion region, int x, TextStyle style, const char *note)
{
    return x + count_columns(note) < region.width
               ? region_draw_format(region, x, 0, style, "%s ", note)
               : x;
}

int draw_progress_bar(CanvasRegion region, int x, int y, TextStyle style, int width,
                      double fraction)
{
    const int filled = (int)lround(fmin(fmax(fraction, 0), 1) * width);
    x = region_draw_repeated(region, x, y, style, select_glyph("━", "#"), filled);
    return region_draw_repeated(region, x, y, style.reverse ? style : THEME_DIM,
                                select_glyph("┄", "."), width - filled);
}

static void draw_study_pane(CanvasRegion region, const Overview *overview)
{
    pane_draw_title(region, "Study");
    int label_width = 0;
    for (size_t i = 0; i < overview->field_count; i++)
        label_width = MAX(label_width, count_columns(overview->fields[i].label) + 1);
    for (size_t i = 0; i < overview->field_count; i++) {
        region_draw_text(region, 1, (int)i + 1, THEME_DIM, overview->fields[i].label);
        region_draw_truncated(region, label_width + 1, (int)i + 1, THEME_PLAIN,
                              overview->fields[i].value, region.width - label_width - 1);
    }
}

static void draw_design_pane(Pool *pool, CanvasRegion region, const DashboardSnapshot *snapshot)
{
    const Overview *overview = &snapshot->overview;
    const DesignLegend *legend = &overview->legend;
    const bool searching = snapshot->search != SEARCH_STATE_NONE;
    const DesignCells design = searching ? snapshot->status.design : overview->design;
    const char *const *row_names = searching ? nullptr : overview->row_names;
    const int x = pane_draw_title(region, searching ? "Best so far" : "Design");
    if (!design.rows) {
        region_draw_text(region, 1, 1, THEME_DIM, "none yet");
    } else if (legend->time_count) {
        draw_title_note(region, x, THEME_DIM,
                        pool_format(pool, "by %s", legend->axis_name ? legend->axis_name : "time"));
        draw_schedule_chart(pool, get_content_region(region), legend, design, row_names, nullptr);
    } else {
        draw_title_note(
            region, x, THEME_DIM,
            pool_format(pool, "%zu run%s", design.rows, get_plural_suffix(design.rows)));
        draw_run_chart(pool, get_content_region(region), legend, design, row_names, nullptr);
    }
}

static AxisScale make_data_scale(Axis axis, const double *first, const double *second, size_t count)
{
    AxisScale scale = scale_new(axis);
    for (size_t i = 0; i < count; i++) {
        scale_include_value(&scale, first[i]);
        scale_include_value(&scale, second ? second[i] : NAN);
    }
    scale_finalize_range(&scale, 0);
    return scale;
}

/* Draws one bar per effect, in several columns if necessary: solid up to its SD after the design,
 * faint up to its SD before. */
static void draw_effect_bars(CanvasRegion region, const Overview *overview, double largest)
{
    const int count = (int)overview->sd_count;
    int name_width = 0;
    for (int i = 0; i < count; i++)
        name_width =
            MAX(name_width, MIN(count_columns(overview->sd_labels[i]), region.width * 2 / 5));
    const int columns =
        MIN((count - 1) / MAX(region.height, 1) + 1, MAX(region.width / (name_width + 7), 1));
    const int width = region.width / columns, shown = MIN(count, columns * region.height);
    const int bar = width - name_width - (width >= name_width + 14 ? 9 : 2);
    for (int i = 0; i < shown; i++) {
        const CanvasRegion line =
            region_get_subregion(region, i / region.height * width, i % region.height, width, 1);
        if (i + 1 == shown && shown < count) {
            region_draw_format(line, 0, 0, THEME_DIM, "+%d more", count - i);
            break;
        }
        const double before = overview->sd_before[i],
                     after = overview->sd_after ? overview->sd_after[i] : before;
        const int before_width = (int)ceil(fmin(before / largest, 1) * bar);
        const int after_width = isfinite(after) ? (int)ceil(fmin(after / largest, 1) * bar) : 0;
        region_draw_truncated(line, 0, 0, THEME_PLAIN, overview->sd_labels[i], name_width);
        region_draw_repeated(line, name_width + 1, 0, THEME_DIM, select_glyph("┄", "."),
                             before_width);
        region_draw_repeated(line, name_width + 1, 0, THEME_PRIMARY, select_glyph("━", "#"),
                             after_width);
        if (width >= name_width + 14)
            region_draw_text(line, name_width + bar + 2, 0, THEME_PLAIN,
                             isfinite(after) ? format_number_brief(after).text : "-");
    }
}

static void draw_sd_pane(Pool *pool, CanvasRegion region, const Overview *overview)
{
    const size_t count = overview->sd_count;
    const char *name = overview->sd_name ? overview->sd_name : "Uncertainty";
    const bool has_after = count && overview->sd_after;
    const bool title_fits = !has_after || region.width >= count_columns(name) + 17;
    int x = pane_draw_title(region, title_fits ? name : "sd");
    if (!count) {
        region_draw_text(region, 1, 1, THEME_DIM, "no model yet");
        return;
    }
    if (has_after) {
        x = draw_title_note(region, x, overview->sd_labels ? THEME_DIM : THEME_SECONDARY,
                            "before,");
        draw_title_note(region, x, THEME_PRIMARY, "after");
    }
    AxisScale y =
        make_data_scale((Axis){.from_zero = true}, overview->sd_before, overview->sd_after, count);
    if (overview->sd_labels) {
        draw_effect_bars(get_content_region(region), overview, y.high);
        return;
    }
    const double *times = overview->legend.times;
    scale_fit_rows(&y, region.height - 2);
    const Chart chart = chart_new(pool, get_content_region(region),
                                  make_data_scale((Axis){}, times, nullptr, count), y, 1);
    chart_draw_curve(&chart, times, overview->sd_before, count, THEME_SECONDARY);
    if (has_after)
        chart_draw_curve(&chart, times, overview->sd_after, count, THEME_PRIMARY);
}

/* Draws "label value" unless `value` is NaN or the text does not fit. */
static int draw_metric(CanvasRegion region, int x, int y, TextStyle style, const char *label,
                       double value, const char *unit)
{
    const NumberText number = format_number_brief(value);
    if (isnan(value) || x + count_columns(label) + 1 + count_columns(number.text) > region.width)
        return x;
    x = region_draw_format(region, x, y, THEME_DIM, "%s ", label);
    return region_draw_format(region, x, y, style, "%s%s  ", number.text, unit);
}

static void draw_search_metrics(CanvasRegion region, const DashboardSnapshot *snapshot)
{
    const SearchStatus *status = &snapshot->status;
    const char *phase = snapshot->search == SEARCH_STATE_PAUSED ? "paused" : status->phase;
    int x = region_draw_format(region, 0, 0, THEME_BOLD, "%-10s", phase ? phase : "");
    x = draw_progress_bar(region, x + 1, 0, THEME_PRIMARY, MAX(region.width - 36, 4),
                          status->fraction);
    const double count = (double)status->evaluations;
    region_draw_format(region, x, 0, THEME_PLAIN,
                       count < 1e6 ? "%4.0f%%  %.0f proposals" : "%4.0f%%  %.1fM proposals",
                       floor(100 * status->fraction) + 0.0, count < 1e6 ? count : count / 1e6);
    if (!status->evaluations)
        return;
    x = draw_metric(region, 0, 1, THEME_PLAIN, "temperature", status->temperature, "");
    draw_metric(region, x, 1, THEME_PLAIN, "accepted", round(100 * status->acceptance), "%");
}

static void draw_trace(Pool *pool, CanvasRegion region, const DashboardSnapshot *snapshot)
{
    const SearchTrace *trace = &snapshot->trace;
    double *percent = NEW(pool, double, trace->count), *best = NEW(pool, double, trace->count);
    double *current = NEW(pool, double, trace->count);
    const double progress =
        snapshot->search == SEARCH_STATE_NONE ? 1 : fmax(snapshot->status.fraction, 0.05);
    const double total = fmax(trace->points[trace->count - 1].evaluations, 1) / progress;
    for (size_t i = 0; i < trace->count; i++) {
        percent[i] = 100 * trace->points[i].evaluations / total;
        best[i] = trace->points[i].best;
        current[i] = trace->points[i].current;
    }
    const AxisScale x = {.low = 0, .high = 100};
    AxisScale y = make_data_scale((Axis){.min_relative_range = 1e-4}, best, current, trace->count);
    y.fractional = true;
    scale_fit_rows(&y, region.height);
    const Chart chart = chart_new(pool, region, x, y, 0);
    chart_draw_curve(&chart, percent, current, trace->count, THEME_SECONDARY);
    chart_draw_curve(&chart, percent, best, trace->count, THEME_PRIMARY);
}

static void draw_search_pane(Pool *pool, CanvasRegion region, const DashboardSnapshot *snapshot)
{
    const SearchTrace *trace = &snapshot->trace;
    const bool live = snapshot->search != SEARCH_STATE_NONE;
    const char *criterion = pane_has_content(PANE_SEARCH, snapshot) ? trace->criterion : nullptr;
    int x = pane_draw_title(region, criterion ? criterion : "Search");
    if (live)
        draw_search_metrics(get_content_region(region), snapshot);
    if (!trace->count || !pane_has_content(PANE_SEARCH, snapshot)) {
        if (!live)
            region_draw_text(region, 1, 1, THEME_DIM,
                             trace->count && snapshot->overview.design.rows ? "over at once"
                                                                            : "none yet");
        return;
    }
    const TracePoint *last = &trace->points[trace->count - 1];
    x = draw_title_note(
        region, x, THEME_PRIMARY,
        pool_format(pool, "best %s",
                    format_number_brief(live ? snapshot->status.best : last->best).text));
    if (live && !isnan(snapshot->status.current))
        draw_title_note(
            region, x, THEME_SECONDARY,
            pool_format(pool, "current %s", format_number_brief(snapshot->status.current).text));
    draw_trace(pool, region_get_subregion(region, 0, live ? 3 : 1, region.width, region.height),
               snapshot);
}

bool pane_has_content(Pane pane, const DashboardSnapshot *snapshot)
{
    const bool searching = snapshot->search != SEARCH_STATE_NONE;
    return pane == PANE_DESIGN ? searching || snapshot->overview.design.rows
           : pane == PANE_SD   ? snapshot->overview.sd_count > 0
           : pane == PANE_SEARCH
               ? searching || (snapshot->trace.count > 1 && snapshot->overview.design.rows)
               : true;
}

void pane_draw(Pool *pool, CanvasRegion region, Pane pane, const DashboardSnapshot *snapshot)
{
    if (pane == PANE_DESIGN)
        draw_design_pane(pool, region, snapshot);
    else if (pane == PANE_SD)
        draw_sd_pane(pool, region, &snapshot->overview);
    else if (pane == PANE_SEARCH)
        draw_search_pane(pool, region, snapshot);
    else
        draw_study_pane(region, &snapshot->overview);
}
