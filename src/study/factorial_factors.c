#include "study/factorial_factors.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

size_t factors_count_kind(Factors factors, FactorKind kind)
{
    size_t count = 0;
    for (size_t f = 0; f < factors.count; f++)
        count += factors.items[f].range.kind == kind;
    return count;
}

Factor make_numeric_factor(Pool *pool, const char *name, FactorRange range)
{
    const char **labels = NEW(pool, const char *, 2);
    labels[0] = pool_copy_string(pool, format_number_exact(range.low).text);
    labels[1] = pool_copy_string(pool, format_number_exact(range.high).text);
    return (Factor){name, 2, labels, range};
}

static bool check_range(const Factor *factor, Error *error)
{
    const FactorRange range = factor->range;
    const double width = range.high - range.low, scale = fmax(fabs(range.low), fabs(range.high));
    if (!(width > 0))
        return FAIL(
            error,
            "factor '%s' has the empty range %s..%s; its low limit must be below its high limit",
            factor->name, factor->labels[0], factor->labels[1]);
    if (scale > MAX_SETTING || width < 1 / MAX_SETTING || width < 1e-7 * scale)
        return FAIL(error,
                    "factor '%s' has the range %s..%s, which is too large or too narrow to compute "
                    "with; change its units or its origin",
                    factor->name, factor->labels[0], factor->labels[1]);
    if (range.kind == FACTOR_COMPONENT && range.low < 0)
        return FAIL(error, "component '%s' has the negative low limit %s", factor->name,
                    factor->labels[0]);
    const double step_count = range.step > 0 ? width / range.step : 1;
    return (range.step >= 0 && step_count > 0.5 && step_count < 1e7 &&
            fabs(step_count - round(step_count)) < 1e-6) ||
           FAIL(error,
                "factor '%s' has the step %g, which must divide its range %s..%s into 1 to 10^7 "
                "equal parts",
                factor->name, range.step, factor->labels[0], factor->labels[1]);
}

static bool check_levels(const Factor *factor, Error *error)
{
    if (factor->level_count < 2)
        return FAIL(error, "factor '%s' has only one level, so it has no effect to estimate",
                    factor->name);
    if (factor->level_count > MAX_LEVELS)
        return FAIL(error, "factor '%s' has %zu levels; the limit is %d", factor->name,
                    factor->level_count, MAX_LEVELS);
    for (size_t l = 0; l < factor->level_count; l++) {
        const char *label = factor->labels[l];
        if (!*label)
            return FAIL(error, "factor '%s' has a level with no label", factor->name);
        for (size_t previous = 0; previous < l; previous++)
            if (strcmp(factor->labels[previous], label) == 0)
                return FAIL(error, "factor '%s' has the level '%s' twice", factor->name, label);
    }
    return true;
}

bool factors_check(Factors factors, Error *error)
{
    if (factors.count > MAX_FACTORS)
        return FAIL(error, "%zu factors are too many; the limit is %d", factors.count, MAX_FACTORS);
    for (size_t f = 0; f < factors.count; f++) {
        const Factor *factor = &factors.items[f];
        if (!*factor->name)
            return FAIL(error, "a factor needs a name");
        if (factor_find((Factors){f, .items = factors.items}, factor->name, nullptr) != NOT_FOUND)
            return FAIL(error, "two factors are named '%s'", factor->name);
        if (!(factor_is_numeric(factor) ? check_range : check_levels)(factor, error))
            return false;
    }
    return true;
}

size_t factor_find(Factors factors, const char *name, Error *error)
{
    for (size_t f = 0; f < factors.count; f++)
        if (strcasecmp(factors.items[f].name, name) == 0)
            return f;
    if (error) {
        SCOPED_POOL(pool);
        StringBuffer names = {.pool = pool};
        for (size_t f = 0; f < factors.count; f++)
            buffer_append_item(&names, ", ", factors.items[f].name);
        error_set(error, "there is no factor '%s'; the factors are %s", name,
                  buffer_get_string(&names));
    }
    return NOT_FOUND;
}

static bool are_labels_equivalent(const char *a, const char *b)
{
    double x, y;
    return strcasecmp(a, b) == 0 ||
           (text_parse_number(a, &x) && text_parse_number(b, &y) && x == y);
}

size_t level_find(const Factor *factor, const char *label, Error *error)
{
    for (size_t l = 0; l < factor->level_count; l++)
        if (strcmp(factor->labels[l], label) == 0)
            return l;
    size_t found = NOT_FOUND, matches = 0;
    for (size_t l = 0; l < factor->level_count; l++)
        if (are_labels_equivalent(factor->labels[l], label)) {
            found = l;
            matches++;
        }
    if (matches == 1)
        return found;
    if (error) {
        SCOPED_POOL(pool);
        error_set(error, "factor '%s' has no level '%s'; its levels are %s", factor->name, label,
                  format_levels(pool, factor, UINT16_MAX));
    }
    return NOT_FOUND;
}

/* Adds the products of three different components to `quadratic`, which may be nullptr. */
static const LinearModel *add_ternary_blending(Pool *pool, const LinearModel *quadratic,
                                               Error *error)
{
    if (!quadratic)
        return nullptr;
    SCOPED_POOL(scratch);
    size_t count = quadratic->term_count;
    ModelTerm *terms = pool_extend(scratch, quadratic->terms, count,
                                   count * quadratic->factor_count, sizeof *terms);
    for (size_t t = 0; t < quadratic->term_count; t++)
        for (size_t f = 0; f < quadratic->factor_count; f++) {
            terms[count] = terms[t];
            count += term_add_factor(&terms[count], f) &&
                     model_count_term_factors(quadratic, &terms[count], FACTOR_COMPONENT) == 3;
        }
    return model_replace_terms(pool, quadratic, terms, count, error);
}

const LinearModel *factors_build_model(Pool *pool, Factors factors, TermSet term_set,
                                       const ModelTerm *list, size_t list_count, Error *error)
{
    uint8_t levels[MAX_FACTORS];
    FactorRange ranges[MAX_FACTORS];
    for (size_t f = 0; f < factors.count; f++) {
        levels[f] = (uint8_t)factors.items[f].level_count;
        ranges[f] = factors.items[f].range;
    }
    const Region region = {ranges, factors_count_kind(factors, FACTOR_COMPONENT),
                           factors.mixture_total, factors.constraint_count, factors.constraints};
    const LinearModel base = {.factor_count = factors.count,
                              .levels = levels,
                              .region = factors_have_region(factors) ? &region : nullptr};
    switch (term_set) {
    case TERMS_LIST:
        return model_replace_terms(pool, &base, list, list_count, error);
    case TERMS_QUADRATIC:
        return model_extend_to_degree(pool, &base, 2, error);
    case TERMS_SPECIAL_CUBIC:
        return add_ternary_blending(pool, model_extend_to_degree(pool, &base, 2, error), error);
    case TERMS_CUBIC:
        return model_extend_to_degree(pool, &base, 3, error);
    default:
        return model_extend_to_order(
            pool, &base, term_set == TERMS_FULL ? MAX_TERM_ORDER : (size_t)term_set + 1, error);
    }
}

static bool parse_term_letters(Factors factors, const char *text, ModelTerm *term)
{
    *term = (ModelTerm){};
    for (const char *cursor = text; *cursor; cursor++) {
        const size_t factor = factor_find(factors, (const char[]){*cursor, '\0'}, nullptr);
        if (factor == NOT_FOUND || *factors.items[factor].name != *cursor ||
            !term_add_factor(term, factor))
            return false;
    }
    return term->order > 0;
}

/* Multiplies `term` by `word`, a factor or a power such as "time^2", from the term `text`. */
static bool parse_power(Factors factors, const char *text, char *word, ModelTerm *term,
                        Error *error)
{
    char *caret = factor_find(factors, word, nullptr) == NOT_FOUND ? strrchr(word, '^') : nullptr;
    if (caret && (caret[1] < '1' || caret[1] > '0' + MAX_DEGREE || caret[2]))
        return FAIL(error, "the exponent in the term '%s' must be from 1 to %d", text, MAX_DEGREE);
    const int degree = caret ? caret[1] - '0' : 1;
    if (caret)
        *caret = '\0';
    const size_t factor = factor_find(factors, word, error);
    if (factor == NOT_FOUND)
        return false;
    if (degree > 1 && !factor_is_numeric(&factors.items[factor]))
        return FAIL(error,
                    "the term '%s' is a power of the categorical factor '%s'; make it continuous, "
                    "with a range in `factors` or with continuous= in `load`",
                    text, word);
    if (term_get_degree(term, factor))
        return FAIL(error, "the term '%s' names '%s' twice", text, word);
    for (int i = 0; i < degree; i++)
        if (!term_multiply(term, factor))
            return FAIL(error, "an interaction takes at most %d factors", MAX_TERM_ORDER);
    return true;
}

static bool check_component_powers(Factors factors, const char *text, const ModelTerm *term,
                                   Error *error)
{
    size_t degree = 0, factor = 0;
    for (size_t i = 0; i < term->order; i++)
        if (factors.items[term->factors[i]].range.kind == FACTOR_COMPONENT) {
            factor = term->factors[i];
            degree++;
        }
    return degree < 2 || term_get_degree(term, factor) < degree ||
           FAIL(error,
                "the term '%s' is a power of the component '%s'; a mixture's curvature is in the "
                "products of its components, as in `terms quadratic`",
                text, factors.items[factor].name);
}

bool term_parse(Factors factors, const char *text, ModelTerm *term, Error *error)
{
    const bool is_factor_name = factor_find(factors, text, nullptr) != NOT_FOUND;
    if (!is_factor_name && parse_term_letters(factors, text, term))
        return true;
    SCOPED_POOL(pool);
    size_t count;
    char **names = text_split(pool, text, is_factor_name ? "" : ":", &count);
    *term = (ModelTerm){};
    if (count > MAX_TERM_ORDER)
        return FAIL(error, "an interaction takes at most %d factors", MAX_TERM_ORDER);
    for (size_t i = 0; i < count; i++)
        if (!parse_power(factors, text, names[i], term, error))
            return false;
    return check_component_powers(factors, text, term, error);
}

static const char *format_term_levels(Pool *pool, Factors factors, const ModelTerm *term,
                                      const uint8_t *levels)
{
    StringBuffer name = {.pool = pool};
    for (size_t i = 0; i < term->order; i++) {
        const Factor *factor = &factors.items[term->factors[i]];
        buffer_append_format(&name, "%s%s", i ? ":" : "", factor->name);
        const size_t degree = term_get_degree(term, term->factors[i]);
        if (degree > 1)
            buffer_append_format(&name, "^%zu", degree);
        i += degree - 1;
        if (levels && !factor_is_numeric(factor))
            buffer_append_format(&name, "[%s]", factor->labels[levels[i]]);
    }
    return term->order ? buffer_get_string(&name) : "mean";
}

const char *format_term(Pool *pool, Factors factors, const ModelTerm *term)
{
    return format_term_levels(pool, factors, term, nullptr);
}

const char *format_effect(Pool *pool, Factors factors, const LinearModel *model,
                          const Effect *effect)
{
    const ModelTerm *term = &model->terms[effect->term];
    const char *name =
        format_term_levels(pool, factors, term, effect->high_minus_low ? nullptr : effect->levels);
    if (!model_has_mixture(model) || (term->order && !model_is_blending_term(model, term)))
        return name;
    const char *last = factors.items[model_get_last_component(model)].name;
    return term->order ? pool_format(pool, "%s - %s", name, last) : last;
}

const char *format_coefficient(Pool *pool, Factors factors, const Coefficient *coefficient)
{
    if (!coefficient->is_difference)
        return format_term_levels(pool, factors, &coefficient->term, coefficient->levels);
    const char *left = factors.items[coefficient->term.factors[0]].name,
               *right = factors.items[coefficient->term.factors[2]].name;
    return pool_format(pool, "%s:%s:(%s-%s)", left, right, left, right);
}

const char *format_setting(Pool *pool, Factors factors, const uint8_t *run, size_t factor)
{
    if (run[factor] == ANY_LEVEL)
        return "";
    if (!factor_is_numeric(&factors.items[factor]))
        return factors.items[factor].labels[run[factor]];
    return pool_copy_string(pool,
                            format_number_exact(run_get_setting(run, factors.count, factor)).text);
}

bool parse_setting(Factors factors, size_t factor, const char *text, uint8_t *run, Error *error)
{
    const Factor *item = &factors.items[factor];
    if (!factor_is_numeric(item)) {
        const size_t level = level_find(item, text, error);
        run[factor] = (uint8_t)level;
        return level != NOT_FOUND;
    }
    double setting;
    if (!text_parse_number(text, &setting) || fabs(setting) > MAX_SETTING)
        return FAIL(error,
                    "the setting of '%s' must be a number of magnitude at most %g, not '%.60s'",
                    item->name, MAX_SETTING, text);
    run_set_setting(run, factors.count, factor, setting);
    return true;
}

const char *format_levels(Pool *pool, const Factor *factor, unsigned mask)
{
    StringBuffer list = {.pool = pool};
    for (size_t l = 0; l < factor->level_count; l++)
        if (mask >> l & 1)
            buffer_append_item(&list, ", ", factor->labels[l]);
    return buffer_get_string(&list);
}

const char *format_run(Pool *pool, Factors factors, const uint8_t *run)
{
    StringBuffer name = {.pool = pool};
    for (size_t f = 0; f < factors.count; f++)
        if (run[f] != ANY_LEVEL)
            buffer_append_format(&name, "%s%s=%s", name.length ? " " : "", factors.items[f].name,
                                 format_setting(pool, factors, run, f));
    return buffer_get_string(&name);
}

const char *format_forbidden(Pool *pool, Factors factors, const ForbiddenCombination *rule)
{
    StringBuffer name = {.pool = pool};
    for (size_t f = 0; f < factors.count; f++)
        if (rule->levels[f] != UINT16_MAX)
            buffer_append_format(&name, "%s%s = %s", name.length ? " with " : "",
                                 factors.items[f].name,
                                 format_levels(pool, &factors.items[f], rule->levels[f]));
    return buffer_get_string(&name);
}

const char **get_parameter_names(Pool *pool, Factors factors, const LinearModel *model)
{
    const char **names = NEW(pool, const char *, model->parameter_count);
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            uint8_t levels[MAX_TERM_ORDER] = {};
            model_decode_parameter(model, t, j, levels);
            names[j] =
                model_has_mixture(model) && (!t || model_is_blending_term(model, &model->terms[t]))
                    ? format_effect(pool, factors, model, &(Effect){.term = t})
                    : format_term_levels(pool, factors, &model->terms[t], levels);
        }
    return names;
}

const char **get_term_names(Pool *pool, Factors factors, const LinearModel *model)
{
    const char **names = NEW(pool, const char *, model->term_count);
    for (size_t t = 0; t < model->term_count; t++)
        names[t] = format_term(pool, factors, &model->terms[t]);
    return names;
}

const char **get_factor_names(Pool *pool, Factors factors)
{
    const char **names = NEW(pool, const char *, factors.count);
    for (size_t f = 0; f < factors.count; f++)
        names[f] = factors.items[f].name;
    return names;
}

static const char DIGITS[] = "0123456789abcdef";

const char *runs_encode_hex(Pool *pool, Runs runs, size_t factor_count)
{
    char *text = NEW(pool, char, runs.count * (factor_count + 1) + 1), *end = text;
    for (size_t r = 0; r < runs.count; r++) {
        if (r)
            *end++ = ' ';
        for (size_t f = 0; f < factor_count; f++)
            *end++ = DIGITS[runs.levels[r * factor_count + f]];
    }
    return text;
}

bool run_decode_hex(Factors factors, const char *digits, uint8_t *run)
{
    for (size_t f = 0; f < factors.count; f++) {
        const char *digit = memchr(DIGITS, digits[f], factors.items[f].level_count);
        if (!digit)
            return false;
        run[f] = (uint8_t)(digit - DIGITS);
    }
    return true;
}

const char *format_term_range(Pool *pool, Factors factors, const LinearModel *model, size_t from,
                              size_t to)
{
    const char *first = format_term(pool, factors, &model->terms[from]);
    if (from == to)
        return first;
    return pool_format(pool, "%s%s%s", first, to == from + 1 ? ", " : " to ",
                       format_term(pool, factors, &model->terms[to]));
}
