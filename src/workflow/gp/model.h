/* Access to the fit and grid of the current GP study. */
#pragma once

#include "context/call.h"
#include "gp/fit/prediction.h"

typedef struct {
    const GpStudy *study;
    const GpFit *fit;
    Transform transform;
    Times grid;
} FitContext;

/* Fills `fitted` with the study's fit and grid. */
[[nodiscard]] bool call_get_fit(Call *call, FitContext *fitted);

/* Returns the settings to pass to gp_fit_model: those of `study`, completed from its grid. */
FitSettings gp_get_fit_settings(Pool *pool, const GpStudy *study);

/* A hash of the data and the settings that a fit depends on. */
uint64_t gp_hash_fit_inputs(const GpStudy *study);

/* Fits `study`, or reuses the session's cached fit if the data and settings are unchanged. Valid
 * until the next call. */
[[nodiscard]] const GpFit *gp_get_cached_fit(Workspace *workspace, const GpStudy *study,
                                             Error *error);

/* Sets *grid, or fails with advice if the study has none. */
[[nodiscard]] bool gp_require_grid(Pool *pool, const GpStudy *study, Times *grid, Error *error);

/* Formats `grid` as "22 times, 0 to 21 by 1". With `list_times`, a short uneven grid is listed in
 * full. */
const char *format_grid(Pool *pool, Times grid, bool list_times);

/* Fail if there is no design, and if `visits` exceeds the per-subject limit, respectively. */
[[nodiscard]] bool gp_require_design(const GpStudy *study, Error *error);
[[nodiscard]] bool check_visit_count(const GpStudy *study, size_t visits, Error *error);

/* Adds `rows` as the next stage and reports it, as `observe` does. */
[[nodiscard]] bool gp_observe_rows(Call *call, const GpRows *rows, const char *source);

/* Returns the outliers that a fit of `study` would report, without fitting. */
Outliers find_study_outliers(Pool *pool, const GpStudy *study);
