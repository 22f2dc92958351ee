#include "workflow/gp/model.h"

#include "gp/design/batch.h"
#include "gp/design/missingness.h"
#include "gp/model/grid.h"
#include "workflow/gp/arms.h"

#include <math.h>

constexpr int MAX_LISTED_TIMES = 40;

FitSettings gp_get_fit_settings(Pool *pool, const GpStudy *study)
{
    FitSettings settings = study->settings.fit;
    if (settings.supplied.matrix.row_count)
        settings.supplied.matrix_times = gp_get_grid(pool, study);
    const Times grid = study->grid;
    if (grid.count && !can_estimate_mean_prior(study->data)) {
        settings.time_origin = grid.items[0];
        settings.time_span = grid.items[grid.count - 1] - grid.items[0];
    }
    return settings;
}

uint64_t gp_hash_fit_inputs(const GpStudy *study)
{
    SCOPED_POOL(pool);
    const FitSettings fit = gp_get_fit_settings(pool, study);
    const double numbers[] = {fit.kernel,      fit.transform, fit.variance, fit.length,
                              fit.noise,       fit.c,         fit.mean,     fit.outliers,
                              fit.time_origin, fit.time_span};
    const SuppliedCovariance *supplied = &fit.supplied;
    uint64_t hash =
        hash_bytes(gp_get_data_with_regressors(pool, study)->fingerprint, numbers, sizeof numbers);
    if (!is_covariance_supplied(supplied))
        return hash;
    const double parameters[] = {supplied->sd,       supplied->icc,
                                 supplied->ar1,      supplied->intercept_sd,
                                 supplied->slope_sd, supplied->slope_correlation};
    hash = number_table_hash(hash_bytes(hash, parameters, sizeof parameters), supplied->matrix);
    return hash_bytes(hash, supplied->matrix_times.items,
                      supplied->matrix_times.count * sizeof(double));
}

const GpFit *gp_get_cached_fit(Workspace *workspace, const GpStudy *study, Error *error)
{
    const uint64_t key = hash_word(gp_hash_fit_inputs(study), (uintptr_t)study->data);
    const GpFit *fit = cache_get(&workspace->fits[MODEL_GP], key);
    if (fit)
        return fit;
    Pool *pool = pool_new();
    const FitSettings settings = gp_get_fit_settings(pool, study);
    fit = gp_fit_model(pool, gp_get_data_with_regressors(pool, study), &settings,
                       &workspace->monitor, error);
    if (fit)
        cache_put(&workspace->fits[MODEL_GP], key, pool, fit);
    else
        pool_free(pool);
    return fit;
}

bool gp_require_grid(Pool *pool, const GpStudy *study, Times *grid, Error *error)
{
    *grid = gp_get_grid(pool, study);
    return grid->count ||
           FAIL(error, "there are no data and no grid yet; `load` a study, or start from nothing "
                       "with `grid 0:20:1` and `set kernel=se variance=1 length=5 noise=0.1`");
}

bool call_get_fit(Call *call, FitContext *fitted)
{
    const GpStudy *study = &call->study->gp;
    *fitted = (FitContext){study,
                           gp_get_cached_fit(call->workspace, study, call->error),
                           study->settings.fit.transform,
                           {}};
    return fitted->fit && gp_require_grid(call->scratch, study, &fitted->grid, call->error);
}

const char *format_grid(Pool *pool, Times grid, bool list_times)
{
    if (!grid.count)
        return "none yet";
    const double first = grid.items[0], last = grid.items[grid.count - 1];
    const double step = (last - first) / (double)(grid.count - 1);
    bool is_uniform = grid.count > 2;
    for (size_t t = 1; is_uniform && t < grid.count; t++)
        is_uniform = fabs(grid.items[t] - grid.items[t - 1] - step) <=
                     1e-6 * step + grid_get_tolerance(grid);
    StringBuffer text = {.pool = pool};
    buffer_append_format(&text, "%zu time%s, %s", grid.count, get_plural_suffix(grid.count),
                         format_number_exact(first).text);
    if (list_times && !is_uniform && grid.count <= MAX_LISTED_TIMES)
        for (size_t t = 1; t < grid.count; t++)
            buffer_append_format(&text, ", %s", format_number_exact(grid.items[t]).text);
    else if (grid.count > 1)
        buffer_append_format(&text, " to %s", format_number_exact(last).text);
    if (is_uniform)
        buffer_append_format(&text, " by %.6g", step);
    return buffer_get_string(&text);
}

bool gp_require_design(const GpStudy *study, Error *error)
{
    return study->design ||
           FAIL(error, "there is no design yet; make one with `design subjects=5 visits=3`");
}

bool check_visit_count(const GpStudy *study, size_t visits, Error *error)
{
    if (visits > MAX_VISITS)
        return FAIL(error, "a subject may have at most %d visits in a batch", MAX_VISITS);
    return visits <= MAX_MISSABLE_VISITS || study->settings.missed == 0 ||
           FAIL(error, "with missed visits, a subject may have at most %d in a batch",
                MAX_MISSABLE_VISITS);
}

Outliers find_study_outliers(Pool *pool, const GpStudy *study)
{
    const GpData *data = transform_data(pool, study->settings.fit.transform,
                                        gp_get_data_with_regressors(pool, study), nullptr);
    return data ? find_outliers(pool, data) : (Outliers){};
}
