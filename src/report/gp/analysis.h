/* Reports and figures of a GP fit, its posterior curves and the current design. */
#pragma once

#include "io/table/csv_writer.h"
#include "plot/figure.h"
#include "workflow/gp/model.h"

/* Indices of subjects in the study's data. With `count` 0 the figure selects its own. */
typedef struct {
    size_t count;
    const size_t *items;
} SubjectList;

[[nodiscard]] bool report_gp_fit(Call *call);

/* Each fills `csv`, which the caller writes to `path`. If `path` is nullptr, report_gp_predictions
 * adds a table to the result instead. */
[[nodiscard]] bool report_trajectories(Call *call, const char *path, CsvWriter *csv);
[[nodiscard]] bool report_mean_curve(Call *call, const char *path, CsvWriter *csv);
[[nodiscard]] bool report_gp_predictions(Call *call, const GpRows *rows, const GpArms *arms,
                                         const char *path, CsvWriter *csv);

[[nodiscard]] bool draw_trajectories(Call *call, Figure *figure, SubjectList named);
[[nodiscard]] bool draw_truth(Call *call, Figure *figure, SubjectList named);
[[nodiscard]] bool draw_covariance(Call *call, Figure *figure, bool as_correlation);
[[nodiscard]] bool draw_components(Call *call, Figure *figure);
[[nodiscard]] bool draw_gp_residuals(Call *call, Figure *figure, bool against_value);
[[nodiscard]] bool draw_gp_variance(Call *call, Figure *figure, bool with_subject, bool with_mean);
[[nodiscard]] bool draw_gp_design(Call *call, Figure *figure);

/* The prior covariance of the mean, as a term of a formula. */
const char *describe_mean_covariance(Pool *pool, const FitSettings *settings);

/* Returns `count` evenly spaced times spanning the grid, and the data if `with_data`. */
Times make_plot_times(Pool *pool, const FitContext *fitted, size_t count, bool with_data);
