/* The stationary point and the path of steepest ascent. */
#include "factorial/analysis/canonical.h"

#include "factorial/analysis/polynomial.h"
#include "factorial/model/region.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/optimum.h"
#include "workflow/factorial/optimisation.h"

#include <math.h>

static bool has_categorical_interaction(const LinearModel *model)
{
    for (const ModelTerm *term = model->terms; term < model->terms + model->term_count; term++) {
        const size_t count = model_count_term_factors(model, term, FACTOR_CATEGORICAL);
        if (count && count < term->order)
            return true;
    }
    return false;
}

static void note_averaging(Call *call, const LinearModel *model)
{
    if (has_categorical_interaction(model))
        result_add_note(call->result, "This is for the surface averaged over the categorical "
                                      "factors; `best` chooses their levels too.");
}

/* Returns whether some eigenvalue's 95% interval contains 0. */
static bool report_eigenvalues(Call *call, const CanonicalForm *form)
{
    const LinearModel *model = form->posterior->model;
    StringBuffer text = {.pool = call->scratch};
    double *sds = NEW(call->scratch, double, form->dimension);
    bool has_flat_axis = false;
    for (size_t i = 0; i < form->dimension; i++) {
        const PosteriorEstimate estimate = canonical_estimate_eigenvalue(form, i);
        sds[i] = estimate.sd;
        has_flat_axis |= fabs(estimate.mean) < compute_default_margin(form->posterior, estimate);
        buffer_append_item(&text, ", ",
                           pool_format(call->scratch, "%s (se %s)",
                                       format_number_brief(form->eigenvalues[i]).text,
                                       format_number_brief(sds[i]).text));
    }
    result_add_string(call->result, nullptr, "eigenvalues", text.bytes);
    result_add_numbers(call->result, "eigenvalues", form->eigenvalues, form->dimension);
    result_add_numbers(call->result, "eigenvalue_se", sds, form->dimension);
    json_t *axes = json_array();
    for (size_t i = 0; i < form->dimension; i++)
        json_array_append_new(axes, numbers_to_json(&AT(form->axes, i, 0), model->factor_count));
    result_add_json(call->result, "eigenvectors", axes);
    return has_flat_axis;
}

void report_stationary_point(Call *call, const EffectPosterior *posterior)
{
    const FactorialStudy *study = &call->study->factorial;
    const LinearModel *model = posterior->model;
    if (!model->region || !model_is_polynomial(model) || polynomial_get_degree(model) != 2 ||
        !posterior_is_proper(posterior))
        return;
    const CanonicalForm form = compute_canonical_form(call->scratch, posterior);
    double point[MAX_FACTORS], sds[MAX_FACTORS], settings[MAX_FACTORS];
    if (!find_stationary_point(&form, point, sds)) {
        result_add_json(call->result, "stationary_point", json_null());
        result_add_note(
            call->result,
            "The surface has no single stationary point: it is not curved in every direction.");
        return;
    }
    StringBuffer text = {.pool = call->scratch};
    for (size_t f = 0; f < model->factor_count; f++) {
        const bool is_numeric = model_get_factor_kind(model, f) != FACTOR_CATEGORICAL;
        settings[f] = is_numeric ? model_decode_setting(model, f, point[f]) : NAN;
        sds[f] = is_numeric ? model_decode_setting(model, f, point[f] + sds[f]) - settings[f] : NAN;
        if (is_numeric)
            buffer_append_item(&text, " ", format_coordinate(call->scratch, study, f, point[f]));
    }
    const char *kind = form.eigenvalues[0] < 0                    ? "maximum"
                       : form.eigenvalues[form.dimension - 1] > 0 ? "minimum"
                                                                  : "saddle";
    const bool is_inside = region_contains_point(model, point, 1e-9);
    result_add_string(call->result, nullptr, "stationary point",
                      pool_format(call->scratch, "%s, a %s %s the region", text.bytes, kind,
                                  is_inside ? "inside" : "outside"));
    result_add_numbers(call->result, "stationary_point", settings, model->factor_count);
    result_add_numbers(call->result, "stationary_point_se", sds, model->factor_count);
    result_add_string(call->result, "stationary_kind", nullptr, kind);
    result_add_bool(call->result, "stationary_in_region", is_inside);
    result_add_number(call->result, "stationary_value", "value there",
                      back_transform(study, canonical_estimate_response(&form, point).mean),
                      nullptr);
    if (report_eigenvalues(call, &form))
        result_add_note(
            call->result,
            "An eigenvalue may be 0, so the surface may be a ridge, and the point is uncertain.");
    note_averaging(call, model);
}

static ResultTable *add_path_table(Call *call)
{
    static const char *const trailing[] = {"mean", "lower", "upper", "region"};
    const FactorialStudy *study = &call->study->factorial;
    const char **columns =
        NEW(call->scratch, const char *, 1 + study->factors.count + COUNT_OF(trailing));
    size_t count = 0;
    columns[count++] = factorial_get_column_name(call->scratch, study, "distance");
    for (size_t f = 0; f < study->factors.count; f++)
        if (factor_is_numeric(&study->factors.items[f]))
            columns[count++] = study->factors.items[f].name;
    for (size_t i = 0; i < COUNT_OF(trailing); i++)
        columns[count++] = factorial_get_column_name(call->scratch, study, trailing[i]);
    return result_add_table(call->result, "path", columns, count, 0);
}

static bool has_negative_proportion(const LinearModel *model, const double *point)
{
    for (size_t f = 0; f < model->factor_count; f++)
        if (model_get_factor_kind(model, f) == FACTOR_COMPONENT && point[f] < 0)
            return true;
    return false;
}

bool report_ascent_path(Call *call, bool minimise, double step, size_t count)
{
    const FactorialStudy *study = &call->study->factorial;
    const SurfaceSet *set = fit_surfaces(call, false, minimise);
    if (!set)
        return false;
    const EffectPosterior *posterior = set->surfaces->posterior;
    const LinearModel *model = posterior->model;
    if (polynomial_get_degree(model) > 2)
        return FAIL(call->error,
                    "the path needs terms of at most second degree; use `terms quadratic`");
    const CanonicalForm form = compute_canonical_form(call->scratch, posterior);
    double norm = 0;
    for (size_t i = 0; i < form.dimension; i++)
        norm += fabs(form.slopes[i]) + fabs(form.eigenvalues[i]);
    if (!(norm > 0))
        return FAIL(call->error, "the fitted surface is flat in every numeric factor");
    result_add_heading(call->result, "Path of steepest %s in %s", minimise ? "descent" : "ascent",
                       factorial_get_response_name(call->scratch, study));
    ResultTable *table = add_path_table(call);
    for (size_t i = 0; i <= count; i++) {
        double point[MAX_FACTORS];
        const double distance = range_round_setting(
            (FactorRange){.high = step * (double)(count + 1)}, step * (double)i);
        find_ridge_point(&form, minimise ? -1 : 1, distance, point);
        if (has_negative_proportion(model, point))
            break;
        cell_add_exact(table, distance);
        for (size_t f = 0; f < model->factor_count; f++)
            if (model_get_factor_kind(model, f) != FACTOR_CATEGORICAL)
                cell_add_exact(table, get_display_setting(model, f, point[f]));
        const PosteriorEstimate estimate = canonical_estimate_response(&form, point);
        const double margin = compute_default_margin(posterior, estimate);
        cell_add_number(table, back_transform(study, estimate.mean));
        cell_add_number(table, back_transform(study, estimate.mean - margin));
        cell_add_number(table, back_transform(study, estimate.mean + margin));
        cell_add_string(table, region_contains_point(model, point, 1e-9) ? "inside" : "outside");
    }
    result_add_note(
        call->result,
        "Each row is the best point at its distance from the centre, in coded units. Outside the "
        "region, the means and their 95%% intervals are extrapolations: make runs along the path "
        "until the response stops improving.");
    note_averaging(call, model);
    report_fit_warnings(call, posterior);
    return true;
}
