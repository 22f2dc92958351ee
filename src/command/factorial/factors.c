/* The factors, mixture and constraint commands, which declare the factors and their region. */
#include "command/common/commands.h"
#include "report/factorial/describe.h"
#include "report/factorial/surface.h"
#include "session/choice_reset.h"
#include "study/factorial_region.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool report_factors_and_model(Call *call)
{
    report_factors(call);
    report_model(call);
    result_add_hint(call->result, "Next: %s, or design runs=N.",
                    call->study->factorial.layout->region ? "terms quadratic"
                                                          : "terms 2fi, orthogonal");
    return true;
}

static bool check_distinct_numeric_levels(const Factor *factor, Error *error)
{
    for (size_t l = 1; l < factor->level_count && factor->level_count <= MAX_LEVELS; l++)
        for (size_t previous = 0; previous < l; previous++) {
            double a, b;
            if (text_parse_number(factor->labels[l], &a) &&
                text_parse_number(factor->labels[previous], &b) && a == b)
                return FAIL(error, "factor '%s' has the level '%s' twice", factor->name,
                            factor->labels[l]);
        }
    return true;
}

static char *trim_whitespace(char *text)
{
    text += strspn(text, " \t");
    for (size_t end = strlen(text); end && strchr(" \t", text[end - 1]);)
        text[--end] = '\0';
    return text;
}

/* Parses `text` as LOW..HIGH or LOW..HIGH:STEP. */
static bool parse_range(Pool *pool, const char *name, const char *text, FactorKind kind,
                        Factor *factor, Error *error)
{
    FactorRange range = {.kind = kind};
    char *limits = pool_copy_string(pool, text), *step = limits;
    strsep(&step, ":");
    char *dots = strstr(limits, "..");
    if (dots)
        *dots = '\0';
    if (!dots || !text_parse_number(trim_whitespace(limits), &range.low) ||
        !text_parse_number(trim_whitespace(dots + 2), &range.high) ||
        (step && !(text_parse_number(trim_whitespace(step), &range.step) && range.step > 0)))
        return FAIL(error,
                    "'%.60s' is not a range for '%.60s'; write LOW..HIGH, or LOW..HIGH:STEP with a "
                    "positive step",
                    text, name);
    *factor = make_numeric_factor(pool, name, range);
    return true;
}

static bool parse_factor(Pool *pool, const char *word, Factor *factor, Error *error)
{
    char *levels = pool_copy_string(pool, word);
    factor->name = trim_whitespace(strsep(&levels, ":"));
    if (!levels || !*levels)
        return FAIL(error,
                    "'%.60s' needs its levels: a count as in %.60s:2, or labels as in "
                    "%.60s:low,high",
                    word, factor->name, factor->name);
    if (strstr(levels, "..") && !strchr(levels, ','))
        return parse_range(pool, factor->name, levels, FACTOR_CONTINUOUS, factor, error);
    char **labels = text_split(pool, levels, ",", &factor->level_count);
    for (size_t l = 0; l < factor->level_count; l++)
        labels[l] = trim_whitespace(labels[l]);
    factor->labels = (const char *const *)labels;
    double count;
    if (factor->level_count > 1 || levels[strspn(levels, "0123456789")] ||
        !text_parse_number(levels, &count))
        return check_distinct_numeric_levels(factor, error);
    static const char *const numbers[MAX_LEVELS] = {"0", "1", "2",  "3",  "4",  "5",  "6",  "7",
                                                    "8", "9", "10", "11", "12", "13", "14", "15"};
    factor->labels = numbers;
    factor->level_count = (size_t)MIN(count, 1e9);
    return count > 0 || FAIL(error, "factor '%s' needs at least two levels", factor->name);
}

/* Parses `word` as LEVELS^COUNT: "3^4" is four factors of three levels. */
static bool parse_power_notation(const char *word, size_t *levels, size_t *count)
{
    char *caret, *end;
    *levels = strtoul(word, &caret, 10);
    if (!isdigit((unsigned char)*word) || *caret != '^' || !isdigit((unsigned char)caret[1]))
        return false;
    *count = strtoul(caret + 1, &end, 10);
    return !*end && *count;
}

/* The letter for `position`, skipping I (the identity); x1, x2 ... if `total` exceeds the
 * letters. */
static const char *get_default_factor_name(Pool *pool, size_t position, size_t total)
{
    static const char letters[] = "ABCDEFGHJKLMNOPQRSTUVWXYZ";
    return total < sizeof letters ? pool_format(pool, "%c", letters[position])
                                  : pool_format(pool, "x%zu", position + 1);
}

static bool parse_factors(Call *call, Factors *factors)
{
    size_t total = 0, levels, count;
    for (size_t i = 0; i < call->word_count; i++) {
        count = parse_power_notation(call->words[i], &levels, &count) ? count : 1;
        total += MIN(count, UINT32_MAX);
    }
    *factors = (Factors){.count = total};
    if (total > MAX_FACTORS)
        return factors_check(*factors, call->error);
    Factor *list = NEW(call->study_pool, Factor, total);
    factors->items = list;
    for (size_t i = 0, f = 0; f < total; i++) {
        const bool power = parse_power_notation(call->words[i], &levels, &count);
        for (const size_t end = f + (power ? count : 1); f < end; f++) {
            const char *word =
                power ? pool_format(call->scratch, "%s:%zu",
                                    get_default_factor_name(call->scratch, f, total), levels)
                      : call->words[i];
            if (!parse_factor(call->study_pool, word, &list[f], call->error))
                return false;
        }
    }
    return factors_check(*factors, call->error);
}

/* Adds to `declared` the study's factors of the other group: its components if `is_mixture` is
 * false, otherwise the rest. They stay if they were declared too, or if `declared` revises some
 * factor. */
static Factors merge_factor_groups(Pool *pool, const FactorialStudy *study, Factors declared,
                                   bool is_mixture)
{
    const Factors old = study->factors;
    bool is_kept = study->declared || !declared.count;
    for (size_t f = 0; f < declared.count; f++)
        is_kept |= factor_find(old, declared.items[f].name, nullptr) != NOT_FOUND;
    Factor *list = NEW(pool, Factor, old.count + declared.count);
    Factors merged = {.items = list};
    size_t position = NOT_FOUND; /* of the first factor that is replaced */
    for (const Factor *factor = old.items; is_kept && factor < old.items + old.count; factor++)
        if ((factor->range.kind == FACTOR_COMPONENT) != is_mixture &&
            factor_find(declared, factor->name, nullptr) == NOT_FOUND)
            list[merged.count++] = *factor;
        else
            position = MIN(position, merged.count);
    position = MIN(position, merged.count);
    memmove(list + position + declared.count, list + position,
            (merged.count - position) * sizeof *list);
    for (size_t f = 0; f < declared.count; f++)
        list[position + f] = declared.items[f];
    merged.count += declared.count;
    if (factors_count_kind(merged, FACTOR_COMPONENT))
        merged.mixture_total = is_mixture ? declared.mixture_total : old.mixture_total;
    return merged;
}

static bool check_observed_mixtures(const FactorialStudy *study, Error *error)
{
    for (size_t r = 0; model_has_mixture(study->layout) && r < study->data.runs.count; r++)
        if (!factors_check_mixture_sum(study->factors,
                                       model_get_run(study->layout, study->data.runs, r), error)) {
            error_add_prefix(error, "observation %zu", r + 1);
            return false;
        }
    return true;
}

static bool declare_factors(Call *call, Factors declared, bool is_mixture)
{
    const Study previous = *call->study;
    const Factors factors =
        merge_factor_groups(call->study_pool, &previous.factorial, declared, is_mixture);
    if (!factors.count)
        return FAIL(call->error, "that would leave no factors; name others with `factors` first");
    if (!factors_check(factors, call->error) || !factors_check_region(factors, call->error))
        return false;
    FactorialStudy *study = &call_edit_study(call)->factorial;
    const char *dropped = factorial_set_factors(call->study_pool, study, factors, true);
    if (!factors_check_region(study->factors, call->error) ||
        !check_observed_mixtures(study, call->error))
        return false;
    study->declared = true;
    report_factors_and_model(call);
    warn_about_runs_outside_region(call);
    if (previous.factorial.data.runs.count && !study->data.runs.count)
        report_choice_changes(call, &previous);
    if (*dropped)
        result_warn(call->result,
                    "These did not fit the new factors, and are gone unless you `undo`: %s.",
                    dropped);
    return true;
}

static bool run_factors(Call *call)
{
    if (!call->word_count)
        return require_factors(&call->study->factorial, call->error) &&
               report_factors_and_model(call);
    Factors factors;
    return parse_factors(call, &factors) && declare_factors(call, factors, false);
}

const Command factors_command = {
    .name = "factors",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .syntax = {"[NAME:LEVELS...]", 0, .max_count = UNLIMITED},
    .summary = "name the factors and their levels, or list them",
    .details = "LEVELS is a count from 2 to 16, which labels them from 0, or labels between "
               "commas; or a range for a continuous factor, as time:80..90, or time:80..90:0.5 "
               "with a step. With two levels the first is the low one. 2^5 stands for A:2 to E:2. "
               "Naming the same factors again, with more levels or in another order, keeps the "
               "observations; other factors start a new experiment.",
    .example = "model factorial; factors A:2 B:3 temp:150,175,200",
    .run = run_factors,
};

static bool is_none(const Call *call)
{
    return call->word_count == 1 && strcmp(call->words[0], "none") == 0;
}

static bool run_mixture(Call *call)
{
    if (!call->word_count && call->option_count)
        return FAIL(call->error,
                    "total= needs the components too, as in `mixture a b c total=100`");
    if (!call->word_count)
        return run_factors(call);
    Factor *list = NEW(call->scratch, Factor, call->word_count);
    const Factors components = {is_none(call) ? 0 : call->word_count, list,
                                .mixture_total = option_get_number(call, "total", 1)};
    for (size_t f = 0; f < components.count; f++) {
        char *range = pool_copy_string(call->study_pool, call->words[f]);
        const char *name = trim_whitespace(strsep(&range, ":"));
        if (!range)
            list[f] = make_numeric_factor(
                call->study_pool, name,
                (FactorRange){FACTOR_COMPONENT, .high = components.mixture_total});
        else if (!parse_range(call->study_pool, name, range, FACTOR_COMPONENT, &list[f],
                              call->error))
            return false;
    }
    return declare_factors(call, components, true);
}

const Command mixture_command = {
    .name = "mixture",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .syntax = {"[none|NAME[:LOW..HIGH]...]", 0, .max_count = MAX_FACTORS},
    .summary = "name the components of a mixture, and their bounds",
    .details = "The components sum to total=, and each is between its bounds, or between 0 and the "
               "total. The model is Scheffe's polynomial in their proportions. The factors that "
               "`factors` names stay beside them as process factors; none removes the mixture.",
    .example = "model factorial; mixture flour:0.4..0.6 sugar:0.1..0.5 butter; terms quadratic",
    .options =
        (const Option[]){{"total", VALUE_POSITIVE, "what the components sum to (1)", nullptr}, {}},
    .run = run_mixture,
};

static bool set_constraints(Call *call)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    Factors *factors = &study->factors;
    const size_t added_count = is_none(call) ? 0 : call->word_count,
                 kept_count = added_count ? factors->constraint_count : 0;
    LinearConstraint *list =
        pool_extend(call->study_pool, factors->constraints, kept_count, added_count, sizeof *list);
    factors->constraints = list;
    factors->constraint_count = kept_count;
    InternTable distinct = {.pool = call->scratch};
    for (size_t c = 0; c < kept_count; c++)
        intern_add_string(&distinct, format_constraint(call->scratch, *factors, &list[c]));
    for (size_t i = 0; i < added_count; i++) {
        LinearConstraint *added = &list[factors->constraint_count];
        const size_t old_count = distinct.count;
        if (!constraint_parse(*factors, call->words[i], added, call->error))
            return false;
        factors->constraint_count +=
            intern_add_string(&distinct, format_constraint(call->scratch, *factors, added)) ==
            old_count;
    }
    if (!check_limit(factors->constraint_count, MAX_CONSTRAINTS, "a region takes", "constraints",
                     call->error))
        return false;
    study->layout =
        factors_build_model(call->study_pool, *factors, TERMS_LIST, study->layout->terms,
                            study->layout->term_count, call->error);
    return factors_check_region(*factors, call->error);
}

static bool run_constraint(Call *call)
{
    if (call->option_count)
        return FAIL(call->error,
                    "put the inequality in double quotes, as in `constraint \"a + b <= 1\"`");
    if (!require_factors(&call->study->factorial, call->error) ||
        (call->word_count && !set_constraints(call)))
        return false;
    if (!call->study->factorial.factors.constraint_count)
        result_add_note(call->result, "There are no constraints.");
    report_region(call);
    warn_about_runs_outside_region(call);
    result_add_hint(call->result, "Next: design runs=N.");
    return true;
}

const Command constraint_command = {
    .name = "constraint",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .syntax = {"[none|\"INEQUALITY\"...]", 0, .max_count = UNLIMITED},
    .summary = "limit the region by linear inequalities, or list them",
    .details =
        "Write each in double quotes and natural units, with <= or >=, on continuous factors and "
        "components; two limits may be chained. Designs and best stay within them, and earlier "
        "observations are kept. Each command adds to the constraints; none clears them.",
    .example =
        "model factorial; factors time:80..90 temp:170..180; constraint \"time + 2*temp <= 435\"",
    .any_options = true,
    .run = run_constraint,
};
