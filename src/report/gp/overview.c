/* Builds the dashboard overview of a GP study. */
#include "workflow/gp/editor.h"

#include "gp/model/grid.h"
#include "workflow/gp/design_context.h"
#include "workflow/gp/units.h"

#include <math.h>

/* Maps each visit of `design` to its nearest grid index. */
static DesignCells build_design_cells(Pool *pool, const GpDesign *design, Times grid)
{
    const size_t columns = design->max_visit_count;
    uint16_t *cells = NEW(pool, uint16_t, design->subject_count * columns);
    for (size_t i = 0; i < design->subject_count; i++)
        for (size_t j = 0; j < columns; j++)
            cells[i * columns + j] =
                j < gp_count_visits(design, i)
                    ? (uint16_t)grid_find_nearest(grid, design->times[design->row_offsets[i] + j])
                    : NO_CELL;
    return (DesignCells){design->subject_count, columns, cells};
}

static void add_overview_fields(Pool *pool, Overview *overview, const GpStudy *study, Times grid)
{
    const GpData *data = study->data;
    const GpSettings *settings = &study->settings;
    const char *source = study->source.name ? study->source.name : "observed";
    overview_add_field(pool, overview, "data",
                       data->count ? pool_format(pool, "%s: %zu subject%s, %zu value%s", source,
                                                 data->subject_count,
                                                 get_plural_suffix(data->subject_count),
                                                 data->count, get_plural_suffix(data->count))
                                   : "none");
    overview_add_field(pool, overview, "grid", format_grid(pool, grid, false));
    const char *kernel = is_covariance_supplied(&settings->fit.supplied)
                             ? "supplied"
                             : setting_format(pool, &gp_setting_table[0], settings);
    const char *target_settings = gp_format_changed_settings(pool, study, "transform target over");
    overview_add_field(pool, overview, "method",
                       pool_format(pool, "%s kernel, %s%s%s", kernel,
                                   criterion_get_name(gp_get_criterion(study)),
                                   *target_settings ? ", " : "", target_settings));
    const char *constraints = gp_format_changed_settings(
        pool, study,
        "require forbid windows gap capacity schedules dropout arm_dropout retention missed");
    if (*constraints)
        overview_add_field(pool, overview, "limits", constraints);
    if (study->design)
        overview_add_field(
            pool, overview, "design",
            pool_format(pool, "%zu subject%s, %zu visit%s%s", study->design->subject_count,
                        get_plural_suffix(study->design->subject_count), study->design->count,
                        get_plural_suffix(study->design->count),
                        study->is_issued ? ", handed out" : ""));
    if (study->pending)
        overview_add_field(pool, overview, "planned",
                           pool_format(pool, "%zu earlier visit%s", study->pending->count,
                                       get_plural_suffix(study->pending->count)));
}

/* Converts `variance` to SDs on the study's grid, omitting extra times of a manual batch. */
static const double *compute_grid_sds(Pool *pool, const GpDesignContext *context,
                                      const double *variance)
{
    double *sds = NEW(pool, double, context->targets.count);
    for (size_t t = 0; t < context->targets.count; t++)
        sds[t] = get_curve_sd(
            context->study,
            variance[grid_find_nearest(context->input.grid, context->targets.items[t])]);
    return sds;
}

static void add_posterior_sds(Pool *pool, Pool *scratch, Overview *overview,
                              const ScoredDesign *scored)
{
    const GpDesignContext *context = &scored->context;
    const GpCriterion criterion = gp_get_criterion(context->study);
    const bool of_difference = criterion == CRITERION_DIFFERENCE && context->study->arms.count,
               of_mean = criterion == CRITERION_MEAN;
    PointwiseVariances before, after;
    compute_design_variances(scratch, scored, &before, &after);
    overview->sd_name = of_difference ? "sd of the difference"
                        : of_mean     ? "sd of the mean"
                                      : "sd of a curve";
    overview->sd_count = context->targets.count;
    overview->sd_before = compute_grid_sds(pool, context,
                                           of_difference ? before.difference
                                           : of_mean     ? before.mean
                                                         : before.curve);
    if (scored->plan)
        overview->sd_after = compute_grid_sds(pool, context,
                                              of_difference ? after.difference
                                              : of_mean     ? after.mean
                                                            : after.curve);
}

Overview gp_build_overview(Pool *pool, Workspace *workspace, const Study *whole_study)
{
    const GpStudy *study = &whole_study->gp;
    SCOPED_POOL(scratch);
    const Times grid = gp_get_grid(scratch, study);
    Overview overview = {study->stage_count + 1, .legend = gp_build_legend(pool, study, grid)};
    add_overview_fields(pool, &overview, study, grid);
    if (study->design && grid.count) {
        overview.design = build_design_cells(pool, study->design, grid);
        overview.row_names = gp_build_row_names(pool, study, study->design);
    }
    ScoredDesign scored;
    if (prepare_scoring(scratch, workspace, study, study->design, &scored, nullptr))
        add_posterior_sds(pool, scratch, &overview, &scored);
    return overview;
}
