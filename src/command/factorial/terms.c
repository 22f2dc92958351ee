/* The terms command, which selects the model's effects and interactions. */
#include "command/common/commands.h"
#include "report/factorial/describe.h"
#include "report/factorial/diagnostics.h"
#include "workflow/factorial/forbid.h"

#include <string.h>

typedef struct {
    size_t count;
    ModelTerm items[2 * MAX_PARAMETERS];
} TermList;

static bool add_term(TermList *list, ModelTerm term, Error *error)
{
    if (list->count == COUNT_OF(list->items))
        return FAIL(error, "these terms have more than %d parameters", MAX_PARAMETERS);
    list->items[list->count++] = term;
    return true;
}

static bool add_model_terms(TermList *list, const LinearModel *model, Error *error)
{
    for (size_t t = 1; model && t < model->term_count; t++)
        if (!add_term(list, model->terms[t], error))
            return false;
    return model;
}

static bool is_removal(Factors factors, const char *word)
{
    ModelTerm term;
    return word[0] == '-' && word[1] && !term_parse(factors, word, &term, nullptr);
}

static bool remove_term(Call *call, const char *name, TermList *list)
{
    ModelTerm term;
    if (!term_parse(call->study->factorial.factors, name, &term, call->error))
        return false;
    if (model_is_blending_term(call->study->factorial.layout, &term))
        return FAIL(call->error,
                    "the linear term of the component '%.60s' cannot be dropped, as the components "
                    "have a fixed sum",
                    name);
    const size_t old_count = list->count;
    list->count = 0;
    for (size_t i = 0; i < old_count; i++)
        if (memcmp(&list->items[i], &term, sizeof term) != 0)
            list->items[list->count++] = list->items[i];
    if (list->count == old_count)
        return FAIL(call->error, "'%.60s' is not among the terms, so it cannot be dropped", name);
    return list->count || FAIL(call->error, "dropping '%.60s' would leave no terms", name);
}

/* Adds the term `word`, expanding A*B to A, B and A:B. */
static bool add_crossed_terms(Call *call, const char *word, TermList *list)
{
    const Factors factors = call->study->factorial.factors;
    char *joined = pool_copy_string(call->scratch, word);
    const bool crossed = strchr(word, '*') && factor_find(factors, word, nullptr) == NOT_FOUND;
    if (crossed && strchr(word, ':'))
        return FAIL(call->error, "write '%.60s' with either * or :, not both", word);
    for (char *star = joined; crossed && (star = strchr(star, '*'));)
        *star = ':';
    ModelTerm interaction;
    if (!term_parse(factors, joined, &interaction, call->error))
        return false;
    const unsigned all = (1U << interaction.order) - 1;
    for (unsigned subset = crossed ? 1 : all; subset <= all; subset++) {
        ModelTerm subterm = {};
        for (size_t i = 0; i < interaction.order; i++)
            if (subset >> i & 1)
                term_multiply(&subterm, interaction.factors[i]);
        if (!add_term(list, subterm, call->error))
            return false;
    }
    return true;
}

static int find_term_set(Factors factors, const char *word)
{
    const int term_set = choice_find(TERM_SET_NAMES, word);
    return term_set == TERMS_LIST || factor_find(factors, word, nullptr) != NOT_FOUND ? -1
                                                                                      : term_set;
}

static bool apply_term_argument(Call *call, const char *word, TermList *list)
{
    const Factors factors = call->study->factorial.factors;
    if (is_removal(factors, word))
        return remove_term(call, word + 1, list);
    const int term_set = find_term_set(factors, word);
    if (term_set < 0)
        return add_crossed_terms(call, word, list);
    return add_model_terms(
        list,
        factors_build_model(call->scratch, factors, (TermSet)term_set, nullptr, 0, call->error),
        call->error);
}

static bool set_terms(Call *call, FactorialStudy *study)
{
    const int term_set = call->word_count == 1 ? find_term_set(study->factors, call->words[0]) : -1;
    study->has_chosen_terms = true;
    study->terms = term_set < 0 ? TERMS_LIST : (TermSet)term_set;
    if (!study->layout)
        return term_set >= 0 || require_factors(study, call->error);
    TermList *list = NEW(call->scratch, TermList, 1);
    if (is_removal(study->factors, call->words[0]) &&
        !add_model_terms(list, study->layout, call->error))
        return false;
    for (size_t i = 0; term_set < 0 && i < call->word_count; i++)
        if (!apply_term_argument(call, call->words[i], list))
            return false;
    study->layout = factors_build_model(call->study_pool, study->factors, study->terms, list->items,
                                        list->count, call->error);
    return study->layout;
}

static bool run_terms(Call *call)
{
    const LinearModel *old_model = call->study->factorial.layout;
    if (!call->word_count) {
        if (old_model)
            report_model(call);
        return require_factors(&call->study->factorial, call->error);
    }
    FactorialStudy *study = &call_edit_study(call)->factorial;
    if (!set_terms(call, study))
        return false;
    if (!old_model) {
        result_add_string(call->result, nullptr, "terms", describe_terms(call->scratch, study));
        return true;
    }
    report_model(call);
    if (study->terms > TERMS_LIST && !study->layout->region)
        result_warn(call->result, "All factors are categorical, so there are no powers; a range in "
                                  "`factors`, or continuous= in `load`, makes one continuous.");
    if (study->prior.kind == PRIOR_COVARIANCE &&
        (old_model->term_count != study->layout->term_count ||
         memcmp(old_model->terms, study->layout->terms,
                old_model->term_count * sizeof(ModelTerm)) != 0)) {
        study->prior = (EffectPrior){};
        result_warn(call->result,
                    "The prior covariance was for other terms; the prior is automatic again.");
    }
    bool all_forbidden;
    if (study->forbidden_count)
        warn_about_forbidden_terms(call,
                                   describe_forbidden_terms(call->scratch, study, &all_forbidden));
    result_add_hint(call->result, "Next: %s.",
                    study->data.runs.count  ? "posterior, or fit"
                    : study->layout->region ? "design runs=N"
                                            : "orthogonal, or design runs=N");
    return true;
}

const Command terms_command = {
    .name = "terms",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .syntax = {"[main|2fi|3fi|full|quadratic|cubic|TERM...]", 0, UNLIMITED, .kind = VALUE_FACTOR},
    .summary = "choose the effects and interactions of the model",
    .details =
        "A list may mix those words with terms: A:B is an interaction, as is AB where factors have "
        "one-letter names, and A*B is A B A:B. -A:B drops a term from those before it, or if it "
        "comes first, from the present model. time^2 is a power of a continuous factor; quadratic "
        "and cubic are whole polynomials, and special-cubic adds the products of three components "
        "to quadratic. The general mean, or with a mixture every linear term, is always in the "
        "model.",
    .example = "model factorial; factors A:2 B:2 C:3; terms main A:B",
    .run = run_terms,
};
