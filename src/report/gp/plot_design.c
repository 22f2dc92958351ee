/* Figures of a GP design: its visits, and the posterior SD before and after it. */
#include "report/gp/analysis.h"
#include "workflow/gp/design_context.h"
#include "workflow/gp/editor.h"
#include "workflow/gp/units.h"

#include <math.h>

constexpr int MAX_NAMED_ROWS = 30;

static void draw_sd_curve(Figure *figure, const GpDesignContext *context, const double *variance,
                          Layer line)
{
    const Times grid = context->input.grid;
    double *sds = NEW(figure->pool, double, grid.count);
    for (size_t t = 0; t < grid.count; t++)
        sds[t] = get_curve_sd(context->study, variance[t]);
    line.kind = grid.count > 1 ? LAYER_LINE : LAYER_POINTS;
    line.count = grid.count;
    line.x = grid.items;
    line.y = sds;
    figure_add_layer(figure, line);
}

bool draw_gp_variance(Call *call, Figure *figure, bool with_subject, bool with_mean)
{
    const GpStudy *study = &call->study->gp;
    ScoredDesign scored;
    if (!prepare_scoring(figure->pool, call->workspace, study, study->design, &scored, call->error))
        return false;
    PointwiseVariances before, after;
    compute_design_variances(figure->pool, &scored, &before, &after);
    const GpDesignContext *context = &scored.context;
    const char *const names[] = {"a subject's curve",
                                 study->arms.count ? "an arm's mean" : "mean curve", "difference"};
    const double *const variances[][2] = {{before.curve, after.curve},
                                          {before.mean, after.mean},
                                          {before.difference, after.difference}};
    const int curve_count = !with_mean ? 1 : study->arms.count ? 3 : 2;
    for (int curve = !with_subject; curve < curve_count; curve++) {
        draw_sd_curve(figure, context, variances[curve][0],
                      (Layer){.label = pool_format(figure->pool, "%s, now", names[curve]),
                              .colour = curve,
                              .dashed = study->design != nullptr});
        if (study->design)
            draw_sd_curve(figure, context, variances[curve][1],
                          (Layer){.label = pool_format(figure->pool, "%s, after", names[curve]),
                                  .colour = curve});
    }
    if (study->design)
        figure_add_layer(figure,
                         (Layer){LAYER_POINTS, "visits", MAX(curve_count, 2),
                                 .count = study->design->distinct_count,
                                 .x = study->design->distinct_times,
                                 .y = NEW(figure->pool, double, study->design->distinct_count)});
    figure->title = study->design ? "Uncertainty before and after the batch" : "Uncertainty now";
    figure->caption =
        study->design
            ? "The root of the posterior variance; for subjects, averaged over the batch."
            : "The root of the posterior variance, for a subject not yet seen and for the mean.";
    figure->x = (Axis){.label = study->source.time_name};
    figure->y = (Axis){pool_format(figure->pool, "sd (%s)", get_curve_sd_unit(figure->pool, study)),
                       .from_zero = true};
    return true;
}

static void draw_subject_rows(Figure *figure, const GpStudy *study, Times grid)
{
    const GpDesign *design = study->design;
    Pool *pool = figure->pool;
    const size_t subjects = design->subject_count;
    double *x = NEW(pool, double, 3 * subjects), *y = NEW(pool, double, 3 * subjects);
    double *rows = NEW(pool, double, design->count);
    for (size_t i = 0; i < subjects; i++) {
        x[3 * i] = grid.items[0];
        x[3 * i + 1] = x[3 * i + 2] = grid.items[grid.count - 1];
        y[3 * i] = y[3 * i + 1] = (double)i;
        y[3 * i + 2] = NAN;
        for (size_t row = design->row_offsets[i]; row < design->row_offsets[i + 1]; row++)
            rows[row] = (double)i;
    }
    figure_add_layer(
        figure, (Layer){LAYER_LINE, nullptr, COLOUR_FAINT, .count = 3 * subjects, .x = x, .y = y});
    figure_add_layer(figure,
                     (Layer){LAYER_POINTS, .count = design->count, .x = design->times, .y = rows});
    figure->caption = "A line for each subject, across the grid; a point is a visit.";
    figure->y = (Axis){"subject", .reversed = true, .category_count = subjects,
                       .categories = gp_build_row_names(pool, study, design)};
}

static void draw_visit_counts(Figure *figure, const GpStudy *study, Times grid)
{
    const GpDesign *design = study->design;
    double *x = NEW(figure->pool, double, grid.count + design->distinct_count);
    for (size_t t = 0; t < grid.count + design->distinct_count; t++)
        x[t] = t < grid.count ? grid.items[t] : design->distinct_times[t - grid.count];
    const Times times = times_sort_unique(figure->pool, x, grid.count + design->distinct_count);
    double *counts = NEW(figure->pool, double, times.count);
    for (size_t row = 0; row < design->count; row++)
        counts[times_find_lower_bound(times, design->times[row])]++;
    figure_add_layer(figure,
                     (Layer){LAYER_BARS, .count = times.count, .x = times.items, .y = counts});
    figure->caption = "The batch is too large for a line each; `show design` lists the schedules.";
    figure->y = (Axis){"subjects visited", .from_zero = true};
}

bool draw_gp_design(Call *call, Figure *figure)
{
    const GpStudy *study = &call->study->gp;
    Times grid;
    if (!gp_require_design(study, call->error) ||
        !gp_require_grid(figure->pool, study, &grid, call->error))
        return false;
    (study->design->subject_count <= MAX_NAMED_ROWS ? draw_subject_rows
                                                    : draw_visit_counts)(figure, study, grid);
    figure->title = pool_format(figure->pool, "The visits of stage %zu", study->stage_count + 1);
    figure->x = (Axis){.label = study->source.time_name};
    return true;
}
