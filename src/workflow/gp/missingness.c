#include "workflow/gp/missingness.h"

#include "gp/model/grid.h"

#include <math.h>

static bool interpolate_retention(Pool *pool, const GpStudy *study, Times times, size_t arm,
                                  double *survival, Error *error)
{
    const NumberTable retention = study->settings.retention;
    const Times grid = gp_get_grid(pool, study);
    if (retention.column_count != grid.count)
        return FAIL(error, "retention has %zu values, but the grid has %zu times",
                    retention.column_count, grid.count);
    const double *row = retention.values + (retention.row_count > 1 ? arm * grid.count : 0);
    for (size_t t = 0; t < times.count; t++) {
        const LinearWeights at = times_get_linear_weights(grid, times.items[t]);
        survival[t] = at.weights[0] * row[at.indices[0]] + at.weights[1] * row[at.indices[1]];
    }
    return true;
}

/* Uses the first stage's subjects in `arm` or, if it has none, all of them. */
static bool estimate_arm_survival(Pool *pool, const GpStudy *study, Times times, size_t arm,
                                  double *survival, Error *error)
{
    const size_t pilot_count = study->stages[0].subject_count;
    const uint8_t *arms = gp_lookup_arms(pool, &study->arms, study->data);
    size_t *subjects = NEW(pool, size_t, pilot_count), count = 0;
    for (size_t i = 0; i < pilot_count; i++)
        if (arms[i] == arm)
            subjects[count++] = i;
    const GpData *data =
        count ? gp_data_select_subjects(pool, study->data, subjects, count) : study->data;
    const MissingnessModel *model;
    if (!missingness_new(pool, times, NAN, 0, data, count ? count : pilot_count, &model, error))
        return false;
    for (size_t t = 0; t < times.count; t++)
        survival[t] = model ? model->survival[t] : 1;
    return true;
}

bool gp_build_missingness(Pool *pool, const GpStudy *study, Times times, size_t arm,
                          const MissingnessModel **missingness, Error *error)
{
    const GpSettings *settings = &study->settings;
    const size_t arm_count = MAX(study->arms.count, 1),
                 by_arm_count = settings->arm_dropout.column_count;
    if (by_arm_count && by_arm_count != arm_count)
        return FAIL(error, "arm_dropout has %zu values, but the number of arms is %zu",
                    by_arm_count, arm_count);
    if (settings->retention.row_count > 1 && settings->retention.row_count != arm_count)
        return FAIL(error, "retention has %zu rows, but the number of arms is %zu",
                    settings->retention.row_count, arm_count);
    const double dropout = by_arm_count ? settings->arm_dropout.values[arm] : settings->dropout;
    const size_t pilot_count = study->stage_count ? study->stages[0].subject_count : 0;
    if (!missingness_new(pool, times, dropout, settings->missed, study->data, pilot_count,
                         missingness, error))
        return false;
    const bool is_estimated_by_arm = isnan(dropout) && gp_has_dropout_by_arm(study);
    if (!settings->retention.row_count && !is_estimated_by_arm)
        return true;
    double *survival = NEW(pool, double, times.count);
    if (!(is_estimated_by_arm ? estimate_arm_survival
                              : interpolate_retention)(pool, study, times, arm, survival, error))
        return false;
    *missingness = missingness_from_survival(pool, survival, times.count,
                                             *missingness ? (*missingness)->miss_probability : 0);
    return true;
}

bool gp_has_dropout(const GpSettings *settings)
{
    return settings->dropout != 0 || settings->retention.row_count ||
           settings->arm_dropout.row_count;
}

bool gp_has_dropout_by_arm(const GpStudy *study)
{
    const GpSettings *settings = &study->settings;
    return settings->arm_dropout.row_count || settings->retention.row_count > 1 ||
           (isnan(settings->dropout) && study->arms.subject_count && study->arms.count);
}

uint64_t gp_hash_missingness(uint64_t hash, const GpSettings *settings)
{
    const double numbers[] = {settings->dropout, settings->missed};
    hash = number_table_hash(hash_bytes(hash, numbers, sizeof numbers), settings->retention);
    return number_table_hash(hash, settings->arm_dropout);
}
