#include "report/factorial/describe.h"
#include "report/factorial/surface.h"

#include <math.h>
#include <string.h>

static constexpr size_t MAX_NAMED_TERMS = 16;

const char *get_response_label(Pool *pool, const FactorialStudy *study)
{
    return pool_format(pool, "%s%s", study->settings.logarithmic ? "log " : "",
                       factorial_get_response_name(pool, study));
}

static const char *describe_kinds(Pool *pool, Factors factors)
{
    static const char *const names[] = {"categorical", "continuous", "components"};
    StringBuffer text = {.pool = pool};
    for (FactorKind kind = FACTOR_CATEGORICAL; kind <= FACTOR_COMPONENT; kind++) {
        const size_t count = factors_count_kind(factors, kind);
        if (count)
            buffer_append_item(&text, ", ", pool_format(pool, "%zu %s", count, names[kind]));
    }
    return buffer_get_string(&text);
}

const char *describe_levels(Pool *pool, Factors factors)
{
    if (factors_have_region(factors))
        return describe_kinds(pool, factors);
    StringBuffer text = {.pool = pool};
    for (size_t q = 2; q <= MAX_LEVELS; q++) {
        size_t count = 0;
        for (size_t f = 0; f < factors.count; f++)
            count += factors.items[f].level_count == q;
        if (count)
            buffer_append_format(&text, "%s%zu", text.length ? " x " : "", q);
        if (count > 1)
            buffer_append_format(&text, "^%zu", count);
    }
    return buffer_get_string(&text);
}

static const char *describe_settings(Pool *pool, const Factor *factor)
{
    if (!factor_is_numeric(factor))
        return format_levels(pool, factor, UINT16_MAX);
    return pool_format(
        pool, "%s..%s%s", factor->labels[0], factor->labels[1],
        factor->range.step > 0 ? pool_format(pool, " in steps of %g", factor->range.step) : "");
}

static const char *describe_factors(Pool *pool, Factors factors)
{
    StringBuffer text = {.pool = pool};
    for (size_t from = 0, to; from < factors.count; from = to) {
        const char *levels = describe_settings(pool, &factors.items[from]);
        buffer_append_format(&text, "%s%s", from ? "; " : "", factors.items[from].name);
        for (to = from + 1;
             to < factors.count && strcmp(describe_settings(pool, &factors.items[to]), levels) == 0;
             to++)
            buffer_append_format(&text, ", %s", factors.items[to].name);
        buffer_append_format(&text, " (%s)", levels);
    }
    return buffer_get_string(&text);
}

void report_factors(Call *call)
{
    const Factors factors = call->study->factorial.factors;
    json_t *list = json_array();
    for (const Factor *f = factors.items; f < factors.items + factors.count; f++)
        json_add_item(list,
                      factor_is_numeric(f)
                          ? json_pack("{so so so so so}", "name", text_to_json(f->name), "kind",
                                      json_encode_choice(FACTOR_KIND_NAMES, f->range.kind), "low",
                                      number_to_json(f->range.low), "high",
                                      number_to_json(f->range.high), "step",
                                      number_to_json(f->range.step > 0 ? f->range.step : NAN))
                          : json_pack("{so so}", "name", text_to_json(f->name), "levels",
                                      json_encode_texts(f->labels, f->level_count)));
    result_add_json(call->result, "factors", list);
    result_add_string(call->result, nullptr, "factors", describe_factors(call->scratch, factors));
    report_region(call);
}

/* Without the general mean, and with the linear term of a mixture's last component. */
static const char **list_term_names(Pool *pool, const FactorialStudy *study, size_t *count)
{
    const LinearModel *model = study->layout;
    const char **names = get_term_names(pool, study->factors, model);
    *count = model->term_count - !model_has_mixture(model);
    if (!model_has_mixture(model))
        return names + 1;
    const size_t last = model_get_last_component(model);
    size_t t = 1;
    for (; t < model->term_count && model->terms[t].order == 1 && model->terms[t].factors[0] < last;
         t++)
        names[t - 1] = names[t];
    names[t - 1] = study->factors.items[last].name;
    return names;
}

const char *describe_terms(Pool *pool, const FactorialStudy *study)
{
    static const char *const names[] = {"main effects",
                                        "main effects and two-factor interactions",
                                        "interactions of up to three factors",
                                        "all interactions",
                                        [TERMS_QUADRATIC] = "quadratic",
                                        "special cubic",
                                        "cubic"};
    if (study->terms != TERMS_LIST)
        return names[study->terms];
    StringBuffer text = {.pool = pool};
    size_t count;
    const char **terms = list_term_names(pool, study, &count);
    for (size_t t = 0; t < count && t < MAX_NAMED_TERMS; t++)
        buffer_append_item(&text, " ", terms[t]);
    if (count > MAX_NAMED_TERMS)
        buffer_append_format(&text, " and %zu more", count - MAX_NAMED_TERMS);
    return buffer_get_string(&text);
}

const char *describe_prior(Pool *pool, const EffectPrior *prior)
{
    StringBuffer text = {.pool = pool};
    if (prior->kind == PRIOR_SD)
        buffer_append_format(&text, "sd %s", format_number_brief(prior->sd).text);
    else
        buffer_append_format(&text, "%s",
                             prior->kind == PRIOR_AUTO   ? "automatic"
                             : prior->kind == PRIOR_FLAT ? "flat"
                                                         : "a full covariance");
    if (prior->override_count)
        buffer_append_format(&text, ", with %zu exception%s", prior->override_count,
                             get_plural_suffix(prior->override_count));
    return buffer_get_string(&text);
}

void report_model(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    const LinearModel *model = study->layout;
    size_t count;
    const char **names = list_term_names(call->scratch, study, &count);
    result_add_json(call->result, "terms", json_encode_texts(names, count));
    result_add_count(call->result, "parameters", nullptr, model->parameter_count);
    result_add_string(call->result, nullptr, "terms",
                      pool_format(call->scratch, "%s; %zu parameters",
                                  describe_terms(call->scratch, study), model->parameter_count));
}

static void explain_prior(Call *call, const EffectPosterior *posterior)
{
    const EffectPrior *prior = &call->study->factorial.prior;
    if (prior->kind != PRIOR_AUTO) {
        result_explain(call->result, "u ~ N(m_0, S_0). A two-level effect, high minus low, is "
                                     "2 (-1)^order u.");
        return;
    }
    if (posterior->model->region)
        result_explain(call->result, "Each degree of a numeric factor counts as a two-level "
                                     "factor, on orthonormal Legendre polynomials.");
    const double rho = prior->rho > 0 ? prior->rho : DEFAULT_RHO;
    result_explain(call->result, "Two runs correlate as rho^(factors that differ), rho = %g.", rho);
    result_explain(call->result, "So a factor of q levels multiplies Var f_a by "
                                 "(1 - rho) / (1 + (q - 1) rho).");
    result_explain(call->result,
                   "A two-level main effect has sd sqrt(variance of the responses + 25 s) = %s.",
                   format_number_brief(posterior->prior_scale).text);
}

static bool has_same_prior(const LinearModel *model, PriorMoments prior, size_t a, size_t b)
{
    bool same = model_get_term_size(model, a) == model_get_term_size(model, b) &&
                model->terms[a].order == model->terms[b].order;
    for (size_t j = 0; same && j < model_get_term_size(model, a); j++) {
        const size_t left = model->term_offsets[a] + j, right = model->term_offsets[b] + j;
        same = prior.mean[left] == prior.mean[right] && prior.sds[left] == prior.sds[right];
    }
    return same;
}

/* Formats `values` as one number if all are equal, else as a list of at most four items. */
static const char *format_brief_list(Pool *pool, const double *values, size_t count)
{
    size_t equal = 1;
    while (equal < count && values[equal] == values[0])
        equal++;
    StringBuffer text = {.pool = pool};
    for (size_t j = 0; j < (equal == count ? 1 : count) && j < 4; j++)
        buffer_append_format(&text, "%s%s", j ? "," : "",
                             j == 3 && count > 4 ? "..."
                             : isinf(values[j])  ? "flat"
                                                 : format_number_brief(values[j]).text);
    return text.bytes;
}

static void add_prior_row(Call *call, ResultTable *table, PriorMoments prior, size_t from,
                          size_t to)
{
    Pool *pool = call->scratch;
    const FactorialStudy *study = &call->study->factorial;
    const LinearModel *model = study->layout;
    const size_t j = model->term_offsets[from], size = model_get_term_size(model, from);
    const bool flat = isinf(prior.sds[j]);
    cell_add_string(table, format_term_range(pool, study->factors, model, from, to));
    cell_add_string(table, flat ? nullptr : format_brief_list(pool, prior.mean + j, size));
    cell_add_string(table, format_brief_list(pool, prior.sds + j, size));
    const double effect = get_two_level_scale(model, from) * prior.mean[j];
    cell_add_string(table, from && size == 1 && !flat && !model_is_polynomial(model)
                               ? pool_format(pool, "%s +- %s", format_number_brief(effect).text,
                                             format_number_brief(2 * prior.sds[j]).text)
                               : "");
}

bool report_prior(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    result_add_string(call->result, "prior", "prior", describe_prior(call->scratch, &study->prior));
    if (!study->layout)
        return true;
    const EffectPosterior *posterior = call_get_posterior(call);
    if (!posterior)
        return false;
    const LinearModel *model = study->layout;
    const PriorMoments prior = posterior->prior;
    result_add_numbers(call->result, "mean", prior.mean, model->parameter_count);
    result_add_numbers(call->result, "sd", prior.sds, model->parameter_count);
    explain_prior(call, posterior);
    result_add_hint(call->result, "Next: %s.",
                    study->data.runs.count ? "posterior, or plot variance" : "design runs=N");
    if (study->prior.kind == PRIOR_FLAT && !study->prior.override_count)
        return true;
    bool two_levels = false;
    for (size_t t = 1; t < model->term_count; t++)
        two_levels |= !model_is_polynomial(model) && model_get_term_size(model, t) == 1 &&
                      isfinite(prior.sds[model->term_offsets[t]]);
    const char *const columns[] = {"terms", "mean of u", "sd of u",
                                   two_levels ? "high minus low" : ""};
    ResultTable *table = result_add_table(call->result, nullptr, columns, COUNT_OF(columns), 20);
    for (size_t from = 0, to; from < model->term_count; from = to + 1) {
        for (to = from; to + 1 < model->term_count && has_same_prior(model, prior, from, to + 1);)
            to++;
        add_prior_row(call, table, prior, from, to);
    }
    if (study->prior.kind == PRIOR_AUTO)
        result_add_note(call->result,
                        "The automatic prior is wide beside the noise and the spread of "
                        "the responses, and follows them as data come.");
    return true;
}
