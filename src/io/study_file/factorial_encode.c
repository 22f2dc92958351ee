/* Encodes a FactorialStudy for a study file. */
#include "io/study_file/json_codec.h"
#include "study/factorial_responses.h"

#include <math.h>

static json_t *encode_factors(Factors factors)
{
    json_t *list = json_array();
    for (const Factor *factor = factors.items; factor < factors.items + factors.count; factor++) {
        const FactorRange range = factor->range;
        json_add_item(
            list, factor_is_numeric(factor)
                      ? json_pack("{so so so so so}", "name", text_to_json(factor->name), "kind",
                                  json_encode_choice(FACTOR_KIND_NAMES, range.kind), "low",
                                  number_to_json(range.low), "high", number_to_json(range.high),
                                  "step", number_to_json(range.step))
                      : json_pack("{so so}", "name", text_to_json(factor->name), "levels",
                                  json_encode_texts(factor->labels, factor->level_count)));
    }
    return list;
}

static json_t *encode_region(Factors factors)
{
    json_t *list = json_array();
    for (size_t c = 0; c < factors.constraint_count; c++) {
        const LinearConstraint *constraint = &factors.constraints[c];
        json_add_item(
            list,
            json_pack("{so so so}", "coefficients",
                      numbers_to_json(constraint->coefficients, factors.count), "lower",
                      number_to_json(isinf(constraint->lower) ? NAN : constraint->lower), "upper",
                      number_to_json(isinf(constraint->upper) ? NAN : constraint->upper)));
    }
    return json_pack("{so so}", "mixture_total", number_to_json(factors.mixture_total),
                     "constraints", list);
}

static json_t *encode_term(const ModelTerm *term)
{
    json_t *list = json_array();
    for (size_t i = 0; i < term->order; i++)
        json_add_item(list, json_encode_count(term->factors[i]));
    return list;
}

static json_t *encode_terms(const LinearModel *model)
{
    json_t *list = json_array();
    for (size_t t = 1; t < model->term_count; t++)
        json_add_item(list, encode_term(&model->terms[t]));
    return list;
}

static json_t *encode_prior_override(const TermPriorOverride *term_prior)
{
    return json_pack("{so so sb so}", term_prior->applies_to_order ? "order" : "term",
                     term_prior->applies_to_order ? json_encode_count(term_prior->term.order)
                                                  : encode_term(&term_prior->term),
                     "sd", number_to_json(isinf(term_prior->sd) ? NAN : term_prior->sd), "flat",
                     isinf(term_prior->sd), "means",
                     numbers_to_json(term_prior->means, term_prior->mean_count));
}

static json_t *encode_prior(const EffectPrior *prior)
{
    json_t *overrides = json_array();
    for (size_t b = 0; b < prior->override_count; b++)
        json_add_item(overrides, encode_prior_override(&prior->overrides[b]));
    return json_pack("{so so so so so}", "kind", json_encode_choice(PRIOR_KINDS, prior->kind), "sd",
                     number_to_json(prior->kind == PRIOR_SD ? prior->sd : NAN), "rho",
                     number_to_json(prior->rho > 0 ? prior->rho : NAN), "covariance",
                     json_encode_matrix(prior->covariance), "beliefs", overrides);
}

static json_t *encode_rule(Factors factors, const ForbiddenCombination *rule)
{
    json_t *list = json_array();
    for (size_t f = 0; f < factors.count; f++) {
        json_t *levels = rule->levels[f] == UINT16_MAX ? json_null() : json_array();
        for (size_t l = 0; json_is_array(levels) && l < factors.items[f].level_count; l++)
            if (rule->levels[f] >> l & 1)
                json_add_item(levels, json_encode_count(l));
        json_add_item(list, levels);
    }
    return list;
}

static json_t *encode_runs(Pool *pool, Runs runs, Factors factors)
{
    if (!factors_have_region(factors))
        return text_to_json(runs_encode_hex(pool, runs, factors.count));
    const size_t run_size = factors_get_run_size(factors);
    double *numbers = NEW(pool, double, runs.count * factors.count);
    for (size_t r = 0; r < runs.count; r++)
        for (size_t f = 0; f < factors.count; f++) {
            const uint8_t *run = runs.levels + r * run_size;
            numbers[r * factors.count + f] = factor_is_numeric(&factors.items[f])
                                                 ? run_get_setting(run, factors.count, f)
                                                 : run[f];
        }
    return json_encode_packed(numbers, runs.count * factors.count);
}

static json_t *encode_run_labels(Pool *pool, const uint16_t *blocks, const uint32_t *numbers,
                                 size_t count)
{
    if (!blocks && !numbers)
        return json_null();
    double *values = NEW(pool, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = blocks ? blocks[i] : numbers[i];
    return json_encode_packed(values, count);
}

static json_t *encode_run_record(Pool *pool, const RunRecord *record, Factors factors)
{
    json_t *object =
        json_pack("{so so so so so so}", "id", json_encode_count(record->id), "number",
                  json_encode_count(record->number), "stage", json_encode_count(record->stage),
                  "run", encode_runs(pool, (Runs){1, record->levels}, factors), "value",
                  number_to_json(record->value), "block", text_to_json(record->block));
    if (record->plot)
        json_set_field(object, "plot", text_to_json(record->plot));
    return object;
}

static json_t *encode_data(Pool *pool, const FactorialData *data, Factors factors)
{
    const size_t count = data->runs.count;
    if (!count)
        return json_null();
    json_t *object = json_pack("{so so so so so}", "runs", encode_runs(pool, data->runs, factors),
                               "values", json_encode_packed(data->values, count), "numbers",
                               encode_run_labels(pool, nullptr, data->numbers, count), "blocks",
                               encode_run_labels(pool, data->blocks, nullptr, count), "block_names",
                               json_encode_texts(data->block_names, data->block_count));
    json_t *lost_runs = json_array(), *corrections = json_array();
    for (size_t i = 0; i < data->lost_run_count; i++)
        json_add_item(lost_runs, encode_run_record(pool, &data->lost_runs[i], factors));
    for (size_t c = 0; c < data->correction_count; c++) {
        const RunCorrection *correction = &data->corrections[c];
        json_add_item(corrections,
                      json_pack("{so so so}", "before",
                                encode_run_record(pool, &correction->before, factors), "after",
                                encode_run_record(pool, &correction->after, factors), "reason",
                                text_to_json(correction->reason)));
    }
    json_t *plots = data->plots ? json_array() : nullptr;
    for (size_t r = 0; plots && r < count; r++)
        json_add_item(plots, text_to_json(data->plots[r]));
    if (plots)
        json_set_field(object, "plots", plots);
    json_set_field(object, "ids", encode_run_labels(pool, nullptr, data->ids, count));
    json_set_field(object, "last_id", json_encode_count(data->last_id));
    json_set_field(object, "lost_runs", lost_runs);
    json_set_field(object, "corrections", corrections);
    return object;
}

static json_t *encode_stage(const FactorialStage *stage)
{
    return json_pack(
        "{so so so so sb}", "observations", json_encode_count(stage->observation_count), "lost",
        json_encode_count(stage->missing_count), "source", text_to_json(stage->source), "last_id",
        json_encode_count(stage->last_id), "own_numbers", stage->has_own_numbers);
}

static json_t *encode_source(const FactorialSource *source)
{
    if (!source->options)
        return json_null();
    return json_pack("{so so so}", "options",
                     json_encode_texts(source->options, source->option_count), "columns",
                     json_encode_texts(source->column_names, source->column_count), "units",
                     json_encode_texts(source->column_units, source->column_count));
}

static json_t *encode_design(Pool *pool, const FactorialDesign *design, Factors factors)
{
    if (!design)
        return json_null();
    const Generator *h = design->generator;
    json_t *object =
        json_pack("{so so so so so so so}", "kind",
                  json_encode_choice(DESIGN_KIND_NAMES, design->provenance.kind), "origin",
                  json_encode_provenance(design->provenance, factorial_provenance_names), "runs",
                  encode_runs(pool, design->runs, factors), "blocks",
                  encode_run_labels(pool, design->blocks, nullptr, design->runs.count), "generator",
                  h ? encode_runs(pool, (Runs){h->row_count, h->cells}, factors) : json_null(),
                  "numbers", encode_run_labels(pool, nullptr, design->numbers, design->runs.count),
                  "first_block", json_encode_count(design->first_block));
    if (design->plots) {
        json_set_field(object, "plots",
                       encode_run_labels(pool, design->plots, nullptr, design->runs.count));
        json_set_field(object, "first_plot", json_encode_count(design->first_plot));
    }
    return object;
}

static json_t *encode_designs(Pool *pool, DesignList designs, Factors factors)
{
    json_t *list = json_array();
    for (size_t i = 0; i < designs.count; i++)
        json_add_item(list, encode_design(pool, &designs.items[i], factors));
    return list;
}

static json_t *encode_simulator(const FactorialSimulator *simulator)
{
    if (!simulator)
        return json_null();
    return json_pack("{so so so sb}", "terms", encode_terms(simulator->layout), "effects",
                     numbers_to_json(simulator->effects, simulator->layout->parameter_count),
                     "noise", number_to_json(simulator->noise), "log", simulator->logarithmic);
}

static json_t *encode_goal(Goal goal)
{
    if (goal.kind == GOAL_NONE)
        return json_null();
    return json_pack("{so so so so so}", "kind", json_encode_choice(GOAL_KINDS, goal.kind), "low",
                     number_to_json(isfinite(goal.low) ? goal.low : NAN), "high",
                     number_to_json(isfinite(goal.high) ? goal.high : NAN), "target",
                     number_to_json(goal.kind == GOAL_TARGET ? goal.target : NAN), "weight",
                     number_to_json(goal.weight));
}

/* Sets the fields that each response has. One without observations has no stages. */
static void encode_response(Pool *pool, const FactorialStudy *study, json_t *object)
{
    json_t *stages = json_array();
    for (size_t s = 0; study->data.runs.count && s < study->stage_count; s++)
        json_add_item(stages, encode_stage(&study->stages[s]));
    json_set_field(object, "settings",
                   json_encode_settings(factorial_setting_table, &study->settings));
    json_set_field(object, "terms", json_encode_choice(TERM_SET_NAMES, study->terms));
    json_set_field(object, "term_list",
                   study->terms == TERMS_LIST ? encode_terms(study->layout) : json_null());
    json_set_field(object, "prior", encode_prior(&study->prior));
    json_set_field(object, "response", text_to_json(study->response));
    json_set_field(object, "data", encode_data(pool, &study->data, study->factors));
    json_set_field(object, "stages", stages);
    json_set_field(object, "goal", encode_goal(study->goal));
}

/* The current response's item is null: its fields are those of the study. */
static json_t *encode_other_responses(Pool *pool, const FactorialStudy *study)
{
    json_t *list = json_array();
    for (size_t k = 0; k < study->response_count; k++) {
        json_t *object = k == study->current_response ? json_null() : json_object();
        if (k != study->current_response)
            encode_response(pool, factorial_view_response(pool, study, k), object);
        json_add_item(list, object);
    }
    return list;
}

json_t *factorial_encode_study(const FactorialStudy *study)
{
    SCOPED_POOL(pool);
    const Factors factors = study->factors;
    json_t *forbidden = json_array(), *object = json_object();
    for (size_t i = 0; i < study->forbidden_count; i++)
        json_add_item(forbidden, encode_rule(study->factors, &study->forbidden[i]));

    json_set_field(object, "factors", encode_factors(study->factors));
    if (factors_have_region(factors))
        json_set_field(object, "region", encode_region(factors));
    if (study->has_chosen_terms && study->terms == TERMS_MAIN)
        json_set_field(object, "terms_chosen", json_true());
    json_set_field(object, "declared", json_boolean(study->declared));
    encode_response(pool, study, object);
    json_set_field(object, "responses", encode_other_responses(pool, study));
    json_set_field(object, "forbidden", forbidden);
    json_set_field(object, "source", encode_source(&study->data.source));
    json_set_field(object, "design", encode_design(pool, study->design, factors));
    json_set_field(object, "rivals", encode_designs(pool, study->previous_designs, factors));
    json_set_field(object, "planned", encode_designs(pool, study->pending, factors));
    json_set_field(object, "numbers_issued", json_encode_count(study->last_run_number));
    if (study->last_plot_number)
        json_set_field(object, "plots_issued", json_encode_count(study->last_plot_number));
    json_set_field(object, "truth", encode_simulator(study->simulator));
    return object;
}
