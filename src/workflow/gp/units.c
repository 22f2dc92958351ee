#include "workflow/gp/units.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* Without data there is no mean at which to linearise the back-transform. */
static bool is_reported_on_sqrt_scale(const GpStudy *study)
{
    return study->settings.fit.transform == TRANSFORM_SQRT && !study->data->count;
}

double get_curve_sd(const GpStudy *study, double variance)
{
    const Transform transform = study->settings.fit.transform;
    if (transform == TRANSFORM_NONE || is_reported_on_sqrt_scale(study))
        return sqrt(variance);
    return transform == TRANSFORM_LOG
               ? 100 * sqrt(expm1(variance))
               : 2 * sqrt(variance * gsl_stats_mean(study->data->values, 1, study->data->count));
}

const char *get_transformed_name(Pool *pool, const GpStudy *study)
{
    static const char *const prefixes[] = {"", "log ", "square root of "};
    return pool_format(pool, "%s%s", prefixes[study->settings.fit.transform],
                       study->source.value_name);
}

const char *get_curve_sd_unit(Pool *pool, const GpStudy *study)
{
    if (is_reported_on_sqrt_scale(study))
        return get_transformed_name(pool, study);
    return pool_format(pool, "%s%s", study->settings.fit.transform == TRANSFORM_LOG ? "% of " : "",
                       study->source.value_name);
}

double get_target_sd(const GpStudy *study, double variance)
{
    return study->settings.target == TARGET_CURVE ? get_curve_sd(study, variance) : sqrt(variance);
}

const char *get_target_sd_unit(Pool *pool, const GpStudy *study)
{
    if (study->settings.target == TARGET_AREA || study->settings.target == TARGET_SLOPE)
        return pool_format(pool, "%s %s %s", get_transformed_name(pool, study),
                           study->settings.target == TARGET_AREA ? "x" : "per",
                           study->source.time_name);
    return (study->settings.target == TARGET_CURVE ? get_curve_sd_unit
                                                   : get_transformed_name)(pool, study);
}

const char *get_target_name(const GpStudy *study)
{
    static const char *const names[] = {"curve", "area", "change", "value", "slope"};
    return names[study->settings.target];
}

double get_stage_cost(const GpStudy *study, size_t new_subjects, size_t visits)
{
    const GpSettings *settings = &study->settings;
    return settings->cost_stage + settings->cost_subject * (double)new_subjects +
           settings->cost_visit * (double)visits;
}

double get_stage_benefit(const GpStudy *study, double before, double after)
{
    return study->settings.halving_value * log2(before / after) / 2;
}
