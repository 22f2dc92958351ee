#include "workflow/factorial/surface_slice.h"

#include "factorial/model/region_moments.h"
#include "workflow/factorial/design_context.h"

#include <math.h>

static const SurfaceSet *fit_variance_surface(Call *call)
{
    const EffectPosterior *posterior = call_get_posterior(call);
    if (!posterior)
        return nullptr;
    const EffectPosterior *after =
        compute_preposterior(call->scratch, &call->study->factorial, posterior);
    if (!after && !call->study->factorial.data.runs.count) {
        error_set(call->error, "there are no runs yet; make a design, or load data");
        return nullptr;
    }
    SurfaceSet *set = NEW(call->scratch, SurfaceSet, 1);
    set->surfaces[set->count++].posterior = after ? after : posterior;
    if (posterior_is_proper(set->surfaces->posterior))
        return set;
    error_set(call->error,
              "the runs cannot estimate every term, so the prediction variance is infinite");
    return nullptr;
}

/* Sets the fixed factors. The components that are not fixed are rescaled to restore the sum. */
static bool apply_fixed_settings(const LinearModel *model, const uint8_t *fixed, double *point,
                                 Error *error)
{
    double remainder = 1, free_sum = 0, free_count = 0;
    for (size_t f = 0; f < model->factor_count; f++) {
        const FactorKind kind = model_get_factor_kind(model, f);
        if (fixed[f] != ANY_LEVEL)
            point[f] =
                kind == FACTOR_CATEGORICAL
                    ? fixed[f]
                    : model_code_setting(model, f, run_get_setting(fixed, model->factor_count, f));
        if (kind == FACTOR_COMPONENT && fixed[f] != ANY_LEVEL)
            remainder -= point[f];
        else if (kind == FACTOR_COMPONENT) {
            free_sum += point[f];
            free_count++;
        }
    }
    for (size_t f = 0; f < model->factor_count; f++)
        if (model_get_factor_kind(model, f) == FACTOR_COMPONENT && fixed[f] == ANY_LEVEL)
            point[f] = remainder * (free_sum > 0 ? point[f] / free_sum : 1 / free_count);
    return !model_has_mixture(model) ||
           (free_count > 0 ? remainder >= 0 : fabs(remainder) < 1e-6) ||
           FAIL(error, "the fixed components cannot sum to the mixture's total of %g",
                model->region->mixture_total);
}

bool prepare_slice(Call *call, SurfaceQuantity quantity, const uint8_t *fixed, SurfaceSlice *slice)
{
    const FactorialStudy *study = &call->study->factorial;
    *slice = (SurfaceSlice){.quantity = quantity};
    if (quantity == QUANTITY_VARIANCE) {
        if (!(slice->set = fit_variance_surface(call)))
            return false;
        if (study->layout->region)
            region_compute_centroid(study->layout, slice->point);
    } else {
        const bool uses_goals = has_goals(call);
        if (quantity == QUANTITY_DESIRABILITY && !uses_goals)
            return FAIL(call->error, "there are no goals yet; set them with `goal`");
        RegionOptimum optimum;
        if (!(slice->set = fit_surfaces(call, uses_goals, study->settings.minimise)) ||
            !optimise_surfaces(call, slice->set, false, &optimum) ||
            (uses_goals && quantity == QUANTITY_MEAN &&
             !(slice->set = fit_surfaces(call, false, false))))
            return false;
        slice->optimum = optimum.point;
        memcpy(slice->point, optimum.point, study->factors.count * sizeof *slice->point);
    }
    return !fixed || apply_fixed_settings(study->layout, fixed, slice->point, call->error);
}

double slice_evaluate(const SurfaceSlice *slice, const double *point)
{
    const SurfaceSet *set = slice->set;
    if (slice->quantity == QUANTITY_VARIANCE) {
        const double sd = estimate_point_response(set->surfaces->posterior, point).sd;
        return sd * sd / set->surfaces->posterior->noise.variance;
    }
    double values[MAX_RESPONSES] = {}, row[MAX_PARAMETERS];
    for (size_t k = 0; k < set->count; k++) {
        const EffectPosterior *posterior = set->surfaces[k].posterior;
        model_compute_point_row(posterior->model, point, row);
        for (size_t p = 0; p < posterior->model->parameter_count; p++)
            values[k] += row[p] * posterior->mean[p];
    }
    return slice->quantity == QUANTITY_DESIRABILITY
               ? compute_overall_desirability(set->surfaces, set->count, values)
           : set->surfaces->is_logarithmic ? exp(fmin(values[0], 300))
                                           : values[0];
}

void compute_factor_direction(const LinearModel *model, const double *point, size_t factor,
                              double *direction)
{
    double sum = 0;
    for (size_t f = 0; f < model->factor_count; f++) {
        const bool compensates = f != factor &&
                                 model_get_factor_kind(model, f) == FACTOR_COMPONENT &&
                                 model_get_factor_kind(model, factor) == FACTOR_COMPONENT;
        direction[f] =
            compensates ? point[f] - model_code_setting(model, f, model->region->ranges[f].low) : 0;
        sum += direction[f] = compensates ? fmax(direction[f], 1e-12) : 0;
    }
    for (size_t f = 0; sum > 0 && f < model->factor_count; f++)
        direction[f] /= -sum;
    direction[factor] = 1;
}
