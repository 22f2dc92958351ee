/* Decodes a FactorialStudy from a study file. */
#include "io/study_file/json_codec.h"

#include "base/hash.h"
#include "io/table/table.h"
#include "study/factorial_corrections.h"
#include "study/factorial_region.h"
#include "study/factorial_responses.h"

#include <math.h>
#include <string.h>

static Pool *get_pool(JsonCursor value)
{
    return value.decoder->pool;
}

/* Records `cause` as a decoding error at `value` unless `passed`. */
static bool propagate_error(JsonCursor value, bool passed, const Error *cause)
{
    return passed || json_set_error(value, "%s", cause->message);
}

static Factors decode_factors(JsonCursor list)
{
    const size_t count = json_get_length(list, MAX_FACTORS);
    Factor *factors = NEW(get_pool(list), Factor, count);
    for (size_t f = 0; f < count; f++) {
        const JsonCursor item = json_get_item(list, f);
        factors[f].name = json_decode_text(json_get_field(item, "name"));
        const JsonCursor kind = json_get_field(item, "kind");
        FactorRange range = {.kind = json_is_absent(kind)
                                         ? FACTOR_CATEGORICAL
                                         : json_decode_choice(kind, FACTOR_KIND_NAMES)};
        if (range.kind == FACTOR_CATEGORICAL) {
            factors[f].labels = json_decode_texts(json_get_field(item, "levels"), MAX_LEVELS,
                                                  &factors[f].level_count);
            continue;
        }
        range.low = json_decode_number(json_get_field(item, "low"));
        range.high = json_decode_number(json_get_field(item, "high"));
        range.step = json_decode_number(json_get_field(item, "step"));
        factors[f] = make_numeric_factor(get_pool(list), factors[f].name, range);
    }
    const Factors all = {count, .items = factors};
    Error cause;
    return json_is_ok(list) && propagate_error(list, factors_check(all, &cause), &cause)
               ? all
               : (Factors){};
}

static ModelTerm decode_term(JsonCursor list, size_t factor_count)
{
    ModelTerm term = {};
    const size_t order = json_get_length(list, factor_count ? MAX_TERM_ORDER : 0);
    for (size_t i = 0; i < order; i++)
        if (!term_multiply(&term, json_decode_count(json_get_item(list, i), factor_count - 1)))
            json_set_error(list, "a term takes a factor at most %d times", MAX_DEGREE);
    return term;
}

static const LinearModel *decode_model(JsonCursor list, Factors factors, TermSet term_set)
{
    const size_t count = term_set == TERMS_LIST ? json_get_length(list, MAX_PARAMETERS) : 0;
    ModelTerm *terms = NEW(get_pool(list), ModelTerm, count);
    for (size_t t = 0; t < count; t++)
        terms[t] = decode_term(json_get_item(list, t), factors.count);
    Error cause;
    const LinearModel *model =
        factors_build_model(get_pool(list), factors, term_set, terms, count, &cause);
    return propagate_error(list, model != nullptr, &cause) ? model : nullptr;
}

static double decode_in_range(JsonCursor value, double min, double max)
{
    const double number = json_decode_number(value);
    if (number < min || number > max)
        json_set_error(value, "it must be from %g to %g", min, max);
    return number;
}

static void decode_constraint(JsonCursor object, Factors factors, LinearConstraint *constraint)
{
    const JsonCursor list = json_get_field(object, "coefficients"),
                     lower = json_get_field(object, "lower"),
                     upper = json_get_field(object, "upper");
    constraint->lower = json_is_absent(lower) ? -INFINITY : json_decode_number(lower);
    constraint->upper = json_is_absent(upper) ? INFINITY : json_decode_number(upper);
    bool is_valid = json_get_length(list, factors.count) == factors.count, is_zero = true;
    for (size_t f = 0; is_valid && f < factors.count; f++) {
        constraint->coefficients[f] =
            decode_in_range(json_get_item(list, f), -MAX_MAGNITUDE, MAX_MAGNITUDE);
        is_valid = constraint->coefficients[f] == 0 || factor_is_numeric(&factors.items[f]);
        is_zero &= constraint->coefficients[f] == 0;
    }
    if (!is_valid || is_zero)
        json_set_error(list, "it needs a number for each factor: 0 if categorical, and not all 0");
}

static void decode_region(JsonCursor object, Factors *factors)
{
    if (!factors_have_region(*factors))
        return;
    const JsonCursor list = json_get_field(object, "constraints");
    const double total = json_decode_number(json_get_field(object, "mixture_total"));
    factors->mixture_total = factors_count_kind(*factors, FACTOR_COMPONENT) ? total : 0;
    factors->constraint_count = json_get_length(list, MAX_CONSTRAINTS);
    LinearConstraint *constraints =
        NEW(get_pool(list), LinearConstraint, factors->constraint_count);
    for (size_t c = 0; c < factors->constraint_count; c++)
        decode_constraint(json_get_item(list, c), *factors, &constraints[c]);
    factors->constraints = constraints;
    Error cause;
    if (!json_is_ok(object) ||
        !propagate_error(object, factors_check_region(*factors, &cause), &cause))
        *factors = (Factors){};
}

static const double *decode_effects(JsonCursor list, size_t *count)
{
    const double *values = json_decode_numbers(list, MAX_PARAMETERS, count);
    for (size_t i = 0; i < *count; i++)
        decode_in_range(json_get_item(list, i), -MAX_MAGNITUDE, MAX_MAGNITUDE);
    return values;
}

static TermPriorOverride decode_prior_override(JsonCursor item, size_t factor_count)
{
    const JsonCursor order = json_get_field(item, "order"), sd = json_get_field(item, "sd");
    TermPriorOverride term_prior = {.applies_to_order = !json_is_absent(order)};
    if (term_prior.applies_to_order)
        term_prior.term.order = (uint8_t)json_decode_count(order, MAX_TERM_ORDER);
    else
        term_prior.term = decode_term(json_get_field(item, "term"), factor_count);
    term_prior.sd = json_decode_bool(json_get_field(item, "flat")) ? INFINITY
                    : json_is_absent(sd) ? NAN
                                         : decode_in_range(sd, 1 / MAX_MAGNITUDE, MAX_MAGNITUDE);
    term_prior.means = decode_effects(json_get_field(item, "means"), &term_prior.mean_count);
    return term_prior;
}

static EffectPrior decode_prior(JsonCursor object, const FactorialStudy *study)
{
    EffectPrior prior = {.kind = json_decode_choice(json_get_field(object, "kind"), PRIOR_KINDS)};
    const JsonCursor rho = json_get_field(object, "rho"),
                     overrides = json_get_field(object, "beliefs");
    if (prior.kind == PRIOR_SD)
        prior.sd = decode_in_range(json_get_field(object, "sd"), 1 / MAX_MAGNITUDE, MAX_MAGNITUDE);
    if (!json_is_absent(rho))
        prior.rho = decode_in_range(rho, 0, MAX_RHO);
    if (prior.kind == PRIOR_COVARIANCE) {
        const JsonCursor rows = json_get_field(object, "covariance");
        const size_t size = study->layout ? study->layout->parameter_count : 0;
        Error cause;
        if (!size)
            json_set_error(rows, "a covariance needs factors");
        else if ((prior.covariance = json_decode_matrix(rows, size, size)))
            propagate_error(rows, prior_check_covariance(prior.covariance, size, &cause), &cause);
    }
    prior.override_count = json_get_length(overrides, MAX_PRIOR_OVERRIDES);
    TermPriorOverride *list = NEW(get_pool(object), TermPriorOverride, prior.override_count);
    for (size_t b = 0; b < prior.override_count; b++)
        list[b] = decode_prior_override(json_get_item(overrides, b), study->factors.count);
    prior.overrides = list;
    return prior;
}

static void decode_rule(JsonCursor list, Factors factors, ForbiddenCombination *rule)
{
    memset(rule, 0xff, sizeof *rule);
    if (json_get_length(list, factors.count) != factors.count || !factors.count)
        json_set_error(list, "it needs an entry for each factor");
    for (size_t f = 0; json_is_ok(list) && f < factors.count; f++) {
        const JsonCursor levels = json_get_item(list, f);
        if (json_is_absent(levels))
            continue;
        unsigned mask = 0;
        for (size_t i = json_get_length(levels, MAX_LEVELS); i-- > 0;)
            mask |=
                1U << json_decode_count(json_get_item(levels, i), factors.items[f].level_count - 1);
        rule->levels[f] = (uint16_t)mask;
    }
}

/* One number per factor and run: a level index, or a setting. */
static Runs decode_numeric_runs(JsonCursor text, Factors factors, size_t max_count)
{
    size_t total;
    const double *numbers = json_decode_packed(text, max_count * factors.count, &total);
    const size_t count = total / factors.count, run_size = factors_get_run_size(factors);
    if (!count || total % factors.count)
        json_set_error(text, "it must hold 1 to %zu runs, each a number for each factor",
                       max_count);
    if (!json_check_memory(text, count * run_size))
        return (Runs){};
    uint8_t *levels = NEW(get_pool(text), uint8_t, count * run_size);
    for (size_t i = 0; i < total; i++) {
        const size_t f = i % factors.count;
        uint8_t *run = levels + i / factors.count * run_size;
        const bool is_numeric = factor_is_numeric(&factors.items[f]);
        if (is_numeric && fabs(numbers[i]) <= MAX_SETTING)
            run_set_setting(run, factors.count, f, numbers[i]);
        else if (!is_numeric && numbers[i] >= 0 &&
                 numbers[i] < (double)factors.items[f].level_count && fmod(numbers[i], 1) == 0)
            run[f] = (uint8_t)numbers[i];
        else
            json_set_error(text, "run %zu has a level or setting that its factor lacks",
                           i / factors.count + 1);
    }
    return (Runs){count, levels};
}

static Runs decode_runs(JsonCursor text, Factors factors, size_t max_count)
{
    if (factors_have_region(factors))
        return decode_numeric_runs(text, factors, max_count);
    const char *digits = json_decode_text(text);
    const size_t factor_count = factors.count, count = (strlen(digits) + 1) / (factor_count + 1);
    if (!factor_count || !count || count > max_count ||
        strlen(digits) + 1 != count * (factor_count + 1)) {
        json_set_error(text, "it must hold 1 to %zu runs, each a digit for each factor", max_count);
        return (Runs){};
    }
    uint8_t *levels = NEW(get_pool(text), uint8_t, count * factor_count);
    for (size_t r = 0; json_is_ok(text) && r < count; r++, digits += factor_count + 1)
        if (strcspn(digits, " ") != factor_count ||
            !run_decode_hex(factors, digits, levels + r * factor_count))
            json_set_error(text, "run %zu has a level that its factor lacks", r + 1);
    return (Runs){count, levels};
}

/* Decodes `count` integers below `limit`, one per run. */
static uint32_t *decode_run_labels(JsonCursor text, size_t count, size_t limit)
{
    size_t value_count;
    const double *values = json_decode_packed(text, count, &value_count);
    uint32_t *labels = NEW(get_pool(text), uint32_t, count);
    for (size_t i = 0; json_is_ok(text) && i < count; i++)
        if (i < value_count && values[i] >= 0 && values[i] < (double)limit &&
            fmod(values[i], 1) == 0)
            labels[i] = (uint32_t)values[i];
        else
            json_set_error(text, "each run needs a whole number below %zu", limit);
    return labels;
}

static const uint16_t *decode_blocks(JsonCursor text, size_t count, size_t limit)
{
    if (json_is_absent(text))
        return nullptr;
    const uint32_t *labels = decode_run_labels(text, count, limit);
    uint16_t *blocks = NEW(get_pool(text), uint16_t, count);
    for (size_t i = 0; i < count; i++)
        blocks[i] = (uint16_t)labels[i];
    return blocks;
}

static const char *const *decode_plot_names(JsonCursor list, size_t count)
{
    if (json_is_absent(list))
        return nullptr;
    if (json_get_length(list, count) != count) {
        json_set_error(list, "each run needs a name or null");
        return nullptr;
    }
    const char **names = NEW(get_pool(list), const char *, count);
    for (size_t r = 0; r < count; r++)
        names[r] = json_decode_text_or_null(json_get_item(list, r));
    return names;
}

static void decode_design_plots(JsonCursor object, FactorialDesign *design)
{
    const JsonCursor plots = json_get_field(object, "plots");
    design->plots = decode_blocks(plots, design->runs.count, MAX_DESIGN_RUNS);
    if (!design->plots)
        return;
    design->first_plot = json_decode_count(json_get_field(object, "first_plot"), UINT32_MAX);
    SCOPED_POOL(pool);
    size_t *blocks = NEW(pool, size_t, MAX_DESIGN_RUNS); /* block index + 1 per whole plot */
    for (size_t r = 0; design->blocks && r < design->runs.count; r++) {
        size_t *block = &blocks[design->plots[r]];
        if (*block && *block != design->blocks[r] + 1U)
            json_set_error(plots, "a whole plot must lie within one block");
        *block = design->blocks[r] + 1U;
    }
}

static FactorialData decode_data(JsonCursor object, Factors factors)
{
    FactorialData data = {};
    if (json_is_absent(object))
        return data;
    const JsonCursor values = json_get_field(object, "values");
    const JsonCursor names = json_get_field(object, "block_names");
    data.runs = decode_runs(json_get_field(object, "runs"), factors, MAX_OBSERVATIONS);
    const size_t count = data.runs.count;
    size_t value_count;
    data.values = json_decode_packed(values, count, &value_count);
    for (size_t r = 0; json_is_ok(values) && r < count; r++)
        if (r >= value_count || fabs(data.values[r]) > MAX_MAGNITUDE)
            json_set_error(values, "each run needs a value, of size at most %g", MAX_MAGNITUDE);
    data.numbers = decode_run_labels(json_get_field(object, "numbers"), count, UINT32_MAX);
    data.block_names = json_decode_texts(names, MAX_BLOCKS, &data.block_count);
    data.blocks = decode_blocks(json_get_field(object, "blocks"), count, data.block_count);
    data.plots = decode_plot_names(json_get_field(object, "plots"), count);
    InternTable distinct = {.pool = get_pool(object)};
    for (size_t b = 0; json_is_ok(names) && b < data.block_count; b++)
        if (!data.blocks || intern_add_string(&distinct, data.block_names[b]) != b)
            json_set_error(names, "they must differ, and go with the runs' blocks");
    return data;
}

static void decode_stages(JsonCursor list, FactorialStudy *study)
{
    study->stage_count = json_get_length(list, MAX_OBSERVATIONS);
    FactorialStage *stages = NEW(get_pool(list), FactorialStage, study->stage_count);
    size_t total = 0;
    for (size_t s = 0; s < study->stage_count; s++) {
        const JsonCursor item = json_get_item(list, s);
        total += stages[s].observation_count =
            json_decode_count(json_get_field(item, "observations"), MAX_OBSERVATIONS);
        stages[s].missing_count = json_decode_count(json_get_field(item, "lost"), MAX_RUN_NUMBER);
        stages[s].source = json_decode_text(json_get_field(item, "source"));
        const JsonCursor last_id = json_get_field(item, "last_id"),
                         own_numbers = json_get_field(item, "own_numbers");
        stages[s].last_id =
            json_is_absent(last_id) ? total : json_decode_count(last_id, MAX_RUN_NUMBER);
        stages[s].has_own_numbers = !json_is_absent(own_numbers) && json_decode_bool(own_numbers);
    }
    if (total != study->data.runs.count || (!total && study->stage_count))
        json_set_error(list, "their observations must add up to those of the data");
    study->stages = stages;
}

static RunRecord decode_run_record(JsonCursor object, const FactorialStudy *study)
{
    const JsonCursor value = json_get_field(object, "value");
    RunRecord record = {};
    record.id = (uint32_t)json_decode_count(json_get_field(object, "id"), study->data.last_id);
    record.number = (uint32_t)json_decode_count(json_get_field(object, "number"), UINT32_MAX);
    record.stage = json_decode_count(json_get_field(object, "stage"), study->stage_count - 1);
    record.levels = decode_runs(json_get_field(object, "run"), study->factors, 1).levels;
    record.value =
        json_is_absent(value) ? NAN : decode_in_range(value, -MAX_MAGNITUDE, MAX_MAGNITUDE);
    record.block = json_decode_text_or_null(json_get_field(object, "block"));
    record.plot = json_decode_text_or_null(json_get_field(object, "plot"));
    return record;
}

static void decode_lost_runs(JsonCursor list, FactorialStudy *study)
{
    const size_t count = json_is_absent(list) ? 0 : json_get_length(list, MAX_RUN_NUMBER);
    RunRecord *records = NEW(get_pool(list), RunRecord, count);
    size_t *stage_counts = NEW(get_pool(list), size_t, study->stage_count);
    for (size_t i = 0; i < count; i++) {
        records[i] = decode_run_record(json_get_item(list, i), study);
        const size_t stage = records[i].stage;
        if (!isnan(records[i].value) || ++stage_counts[stage] > study->stages[stage].missing_count)
            json_set_error(list, "a lost run must have no value, and be counted in its stage");
    }
    study->data.lost_runs = records;
    study->data.lost_run_count = count;
}

static void decode_corrections(JsonCursor list, FactorialStudy *study)
{
    const size_t count = json_is_absent(list) ? 0 : json_get_length(list, MAX_RUN_NUMBER);
    RunCorrection *corrections = NEW(get_pool(list), RunCorrection, count);
    for (size_t c = 0; c < count; c++) {
        const JsonCursor item = json_get_item(list, c);
        RunCorrection *correction = &corrections[c];
        correction->before = decode_run_record(json_get_field(item, "before"), study);
        correction->after = decode_run_record(json_get_field(item, "after"), study);
        correction->reason = json_decode_text_or_null(json_get_field(item, "reason"));
        if (correction->before.id != correction->after.id ||
            (isnan(correction->before.value) && isnan(correction->after.value)))
            json_set_error(item, "before and after must have the same id, and one of them a value");
    }
    study->data.corrections = corrections;
    study->data.correction_count = count;
}

/* Needs the observations and the stages. Without `ids`, observations are numbered in order. */
static void decode_run_history(JsonCursor object, FactorialStudy *study)
{
    FactorialData *data = &study->data;
    if (!json_is_ok(object) || !data->runs.count)
        return;
    const JsonCursor stored_ids = json_get_field(object, "ids");
    if (json_is_absent(stored_ids)) {
        uint32_t *ids = NEW(get_pool(object), uint32_t, data->runs.count);
        for (size_t r = 0; r < data->runs.count; r++)
            ids[r] = (uint32_t)++data->last_id;
        data->ids = ids;
        return;
    }
    data->last_id = json_decode_count(json_get_field(object, "last_id"), MAX_RUN_NUMBER);
    data->ids = decode_run_labels(stored_ids, data->runs.count, data->last_id + 1);
    decode_lost_runs(json_get_field(object, "lost_runs"), study);
    decode_corrections(json_get_field(object, "corrections"), study);
    if (!json_is_ok(object))
        return;
    SCOPED_POOL(scratch);
    const RunEntries runs = factorial_list_runs(scratch, study);
    InternTable distinct = {.pool = scratch};
    for (size_t i = 0; json_is_ok(object) && i < runs.count; i++) {
        const uint32_t *id = &runs.items[i].record.id;
        if (!*id || intern_add(&distinct, id, sizeof *id) != i)
            json_set_error(stored_ids,
                           "each observed, excluded or lost run needs a unique id from 1");
    }
}

static FactorialSource decode_source(JsonCursor object)
{
    FactorialSource source = {};
    if (json_is_absent(object))
        return source;
    const JsonCursor options = json_get_field(object, "options"),
                     units = json_get_field(object, "units");
    source.options = json_decode_texts(options, MAX_TABLE_COLUMNS, &source.option_count);
    for (size_t i = 0; json_is_ok(options) && i < source.option_count; i++)
        if (!strchr(source.options[i], '='))
            json_set_error(json_get_item(options, i), "expected name=value");
    source.column_names = json_decode_texts(json_get_field(object, "columns"), MAX_TABLE_COLUMNS,
                                            &source.column_count);
    size_t unit_count;
    source.column_units = json_decode_texts(units, MAX_TABLE_COLUMNS, &unit_count);
    if (unit_count != source.column_count)
        json_set_error(units, "each column needs one");
    return source;
}

static FactorialDesign decode_design(JsonCursor object, const FactorialStudy *study)
{
    const JsonCursor numbers = json_get_field(object, "numbers"),
                     h = json_get_field(object, "generator");
    const DesignKind kind = json_decode_choice(json_get_field(object, "kind"), DESIGN_KIND_NAMES);
    FactorialDesign design = {.provenance =
                                  json_decode_provenance(json_get_field(object, "origin"),
                                                         factorial_provenance_names, kind)};
    design.runs = decode_runs(json_get_field(object, "runs"), study->factors, MAX_DESIGN_RUNS);
    design.blocks = decode_blocks(json_get_field(object, "blocks"), design.runs.count, MAX_BLOCKS);
    design.first_block = json_decode_count(json_get_field(object, "first_block"), UINT32_MAX);
    decode_design_plots(object, &design);
    if (!json_is_absent(numbers))
        design.numbers = decode_run_labels(numbers, design.runs.count, UINT32_MAX);
    if (json_is_absent(h) || factors_have_region(study->factors))
        return design;
    const Runs rows = decode_runs(h, study->factors, MAX_FACTORS);
    Error cause;
    if (json_is_ok(h)) {
        design.generator =
            generator_new(get_pool(h), study->layout, rows.levels, rows.count, &cause);
        propagate_error(h, design.generator != nullptr, &cause);
    }
    return design;
}

static DesignList decode_designs(JsonCursor list, const FactorialStudy *study, size_t max_count)
{
    const size_t count = json_get_length(list, max_count);
    FactorialDesign *designs = NEW(get_pool(list), FactorialDesign, count);
    for (size_t i = 0; i < count; i++)
        designs[i] = decode_design(json_get_item(list, i), study);
    return (DesignList){count, designs};
}

static const FactorialSimulator *decode_simulator(JsonCursor object, Factors factors)
{
    if (json_is_absent(object))
        return nullptr;
    const JsonCursor effects = json_get_field(object, "effects");
    FactorialSimulator *simulator = NEW(get_pool(object), FactorialSimulator, 1);
    size_t count;
    simulator->layout = decode_model(json_get_field(object, "terms"), factors, TERMS_LIST);
    simulator->effects = decode_effects(effects, &count);
    simulator->noise =
        decode_in_range(json_get_field(object, "noise"), 0, MAX_MAGNITUDE * MAX_MAGNITUDE);
    simulator->logarithmic = json_decode_bool(json_get_field(object, "log"));
    if (simulator->layout && count != simulator->layout->parameter_count)
        json_set_error(effects, "each parameter of the terms needs one");
    return simulator;
}

static Goal decode_goal(JsonCursor object)
{
    if (json_is_absent(object))
        return (Goal){};
    Goal goal = {.kind = json_decode_choice(json_get_field(object, "kind"), GOAL_KINDS)};
    goal.low = fmax(json_decode_number_or_nan(json_get_field(object, "low")), -INFINITY);
    goal.high = fmin(json_decode_number_or_nan(json_get_field(object, "high")), INFINITY);
    goal.target = json_decode_number_or_nan(json_get_field(object, "target"));
    goal.weight = json_decode_number(json_get_field(object, "weight"));
    Error cause;
    propagate_error(object, goal_check(goal, &cause), &cause);
    return goal;
}

/* Decodes the fields that each response has. Needs study->factors. */
static void decode_response(JsonCursor object, FactorialStudy *study)
{
    json_decode_settings(json_get_field(object, "settings"), factorial_setting_table,
                         &study->settings);
    study->terms = json_decode_choice(json_get_field(object, "terms"), TERM_SET_NAMES);
    if (study->factors.count || study->terms == TERMS_LIST)
        study->layout =
            decode_model(json_get_field(object, "term_list"), study->factors, study->terms);
    if (!json_is_ok(object))
        return;
    study->prior = decode_prior(json_get_field(object, "prior"), study);
    study->response = json_decode_text_or_null(json_get_field(object, "response"));
    study->data = decode_data(json_get_field(object, "data"), study->factors);
    study->data.source = decode_source(json_get_field(object, "source"));
    decode_stages(json_get_field(object, "stages"), study);
    decode_run_history(json_get_field(object, "data"), study);
    study->goal = decode_goal(json_get_field(object, "goal"));
}

/* The null item stands for the current response, which `study` holds already. */
static void decode_other_responses(JsonCursor list, FactorialStudy *study)
{
    const size_t count = json_is_absent(list) ? 0 : json_get_length(list, MAX_RESPONSES);
    const Response current = factorial_get_response(study, 0);
    Response *responses = NEW(get_pool(list), Response, count);
    const char *names[MAX_RESPONSES];
    size_t null_count = 0;
    for (size_t k = 0; json_is_ok(list) && k < count; k++) {
        const JsonCursor item = json_get_item(list, k);
        FactorialStudy other = {.factors = study->factors};
        if (json_is_absent(item)) {
            null_count++;
            study->current_response = k;
        } else {
            decode_response(item, &other);
            if (json_is_ok(list) && !other.data.runs.count)
                factorial_copy_runs_as_lost(get_pool(list), &other, &current);
        }
        responses[k] = json_is_absent(item) ? current : factorial_get_response(&other, 0);
        names[k] = responses[k].name ? responses[k].name : "";
        if (responses[k].stage_count != current.stage_count ||
            responses[k].data.last_id != current.data.last_id)
            json_set_error(item, "every response needs the same stages and last_id");
    }
    if (!count || !json_is_ok(list))
        return;
    Error cause;
    if (null_count != 1 || count < 2 || !study->layout)
        json_set_error(list, "it needs factors, and two or more items of which one is null");
    propagate_error(list, check_response_names(study->factors, names, count, &cause), &cause);
    study->response_count = count;
    study->responses = responses;
}

void factorial_decode_study(JsonCursor object, FactorialStudy *study)
{
    *study = (FactorialStudy){};
    study->factors = decode_factors(json_get_field(object, "factors"));
    decode_region(json_get_field(object, "region"), &study->factors);
    const JsonCursor terms_chosen = json_get_field(object, "terms_chosen");
    study->has_chosen_terms = !json_is_absent(terms_chosen) && json_decode_bool(terms_chosen);
    study->declared = json_decode_bool(json_get_field(object, "declared"));

    decode_response(object, study);
    if (!json_is_ok(object))
        return;
    decode_other_responses(json_get_field(object, "responses"), study);

    const JsonCursor forbidden = json_get_field(object, "forbidden");
    study->forbidden_count = json_get_length(forbidden, MAX_FORBIDDEN);
    ForbiddenCombination *rules =
        NEW(get_pool(object), ForbiddenCombination, study->forbidden_count);
    for (size_t i = 0; i < study->forbidden_count; i++)
        decode_rule(json_get_item(forbidden, i), study->factors, &rules[i]);
    study->forbidden = rules;

    const JsonCursor current = json_get_field(object, "design");
    if (!json_is_absent(current)) {
        const FactorialDesign design = decode_design(current, study);
        study->design = COPY(get_pool(object), FactorialDesign, &design, 1);
    }
    study->previous_designs =
        decode_designs(json_get_field(object, "rivals"), study, MAX_PREVIOUS_DESIGNS);
    study->pending = decode_designs(json_get_field(object, "planned"), study, MAX_PENDING_DESIGNS);
    study->last_run_number =
        json_decode_count(json_get_field(object, "numbers_issued"), UINT32_MAX);
    const JsonCursor plots_issued = json_get_field(object, "plots_issued");
    study->last_plot_number =
        json_is_absent(plots_issued) ? 0 : json_decode_count(plots_issued, UINT32_MAX);
    study->simulator = decode_simulator(json_get_field(object, "truth"), study->factors);
}
