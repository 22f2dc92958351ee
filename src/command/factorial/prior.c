/* The prior command. */
#include "command/common/commands.h"
#include "report/factorial/describe.h"
#include "session/input.h"

#include <math.h>
#include <string.h>

static bool read_covariance(Call *call, EffectPrior *prior)
{
    const FactorialStudy *study = &call->study->factorial;
    if (!require_factors(study, call->error))
        return false;
    const char *name = option_get_text(call, "covariance", "");
    const Table *table = call_read_table(call, call->scratch, name, nullptr);
    const Matrix *matrix =
        table ? table_read_matrix(call->study_pool, table, call->error) : nullptr;
    if (!matrix)
        return false;
    if (!prior_check_covariance(matrix, study->layout->parameter_count, call->error)) {
        error_add_prefix(call->error, "%s", name);
        return false;
    }
    *prior = (EffectPrior){PRIOR_COVARIANCE, .covariance = matrix};
    return true;
}

/* Reads sd= and mean= into `term_prior`, leaving its term unset. */
static bool read_prior_override(Call *call, TermPriorOverride *term_prior)
{
    const char *sd = option_get_text(call, "sd", nullptr),
               *mean = option_get_text(call, "mean", nullptr);
    *term_prior = (TermPriorOverride){.sd = sd && strcmp(sd, "flat") == 0 ? INFINITY : NAN};
    if (sd && isnan(term_prior->sd) &&
        !(text_parse_number(sd, &term_prior->sd) && term_prior->sd >= 1 / MAX_MAGNITUDE &&
          term_prior->sd <= MAX_MAGNITUDE))
        return FAIL(call->error, "sd must be flat or a number from %g to %g, not '%.60s'",
                    1 / MAX_MAGNITUDE, MAX_MAGNITUDE, sd);
    if (!mean)
        return true;
    char **tokens = text_split(call->scratch, mean, ",", &term_prior->mean_count);
    double *means = NEW(call->study_pool, double, term_prior->mean_count);
    term_prior->means = means;
    for (size_t j = 0; j < term_prior->mean_count; j++)
        if (!text_parse_number(tokens[j], &means[j]) || fabs(means[j]) > MAX_MAGNITUDE)
            return FAIL(call->error, "mean must be numbers between commas, not '%.60s'", tokens[j]);
    return true;
}

/* With scale=effect, converts mean= and sd= from high minus low to u, for terms of `order`.
 * Requires `two_level`. */
static bool convert_scale(Call *call, TermPriorOverride *term_prior, size_t order, bool two_level)
{
    if (!option_get_choice(call, "scale", 0) || !order)
        return true;
    if (factors_have_region(call->study->factorial.factors))
        return FAIL(
            call->error,
            "scale=effect is for categorical factors; state the prior of the coded coefficients");
    if (!two_level)
        return FAIL(call->error, "scale=effect is for terms whose factors have two levels; name "
                                 "those, or state the prior of u");
    term_prior->sd /= 2;
    if (term_prior->mean_count)
        term_prior->means =
            COPY(call->study_pool, double, &(double){term_prior->means[0] / (order % 2 ? -2 : 2)}, 1);
    return true;
}

static bool has_only_two_level_factors(const FactorialStudy *study)
{
    return study->layout && !has_multilevel_factor(study->layout);
}

static bool add_prior_override(Call *call, EffectPrior *prior, TermPriorOverride term_prior)
{
    prior_add_override(call->study_pool, prior, term_prior);
    return prior->override_count <= MAX_PRIOR_OVERRIDES ||
           FAIL(call->error, "a prior takes at most %d exceptions", MAX_PRIOR_OVERRIDES);
}

static bool override_term_prior(Call *call, FactorialStudy *study, const char *word,
                                TermPriorOverride term_prior)
{
    if (!require_factors(study, call->error))
        return false;
    const bool is_general_mean =
        strcmp(word, "mean") == 0 && factor_find(study->factors, word, nullptr) == NOT_FOUND;
    if (!is_general_mean && !term_parse(study->factors, word, &term_prior.term, call->error))
        return false;
    const size_t t = model_find_term(study->layout, &term_prior.term);
    if (model_has_mixture(study->layout) &&
        (is_general_mean || model_is_blending_term(study->layout, &term_prior.term)))
        return FAIL(call->error,
                    "a mixture's linear terms include the general mean, so only covariance= gives "
                    "'%.60s' a prior",
                    word);
    if (t == study->layout->term_count)
        return FAIL(call->error, "%.60s is not in the model; add it with `terms`", word);
    const size_t size = model_get_term_size(study->layout, t);
    if (term_prior.mean_count != size && term_prior.mean_count > 1)
        return FAIL(call->error, "%.60s has %zu parameter%s, but mean= gives %zu", word, size,
                    get_plural_suffix(size), term_prior.mean_count);
    return convert_scale(call, &term_prior, term_prior.term.order, size == 1) &&
           add_prior_override(call, &study->prior, term_prior);
}

static void warn_about_ignored_means(Call *call)
{
    const EffectPosterior *posterior =
        call->study->factorial.layout ? call_get_posterior(call) : nullptr;
    for (size_t j = 0; posterior && j < posterior->model->parameter_count; j++)
        if (posterior->prior.mean[j] != 0 && isinf(posterior->prior.sds[j])) {
            result_warn(call->result,
                        "A mean counts for nothing where the prior is flat; give sd=.");
            break;
        }
}

static bool set_prior_overrides(Call *call, FactorialStudy *study, TermPriorOverride term_prior)
{
    if (isnan(term_prior.sd) && !term_prior.mean_count)
        return FAIL(call->error, "the prior of a term or of order= requires sd= or mean=");
    if (!isnan(term_prior.sd) && study->prior.kind == PRIOR_COVARIANCE)
        return FAIL(call->error, "the prior covariance fixes every sd; only mean= can be added");
    for (size_t i = 0; i < call->word_count; i++)
        if (!override_term_prior(call, study, call->words[i], term_prior))
            return false;
    const size_t order = option_get_count(call, "order", 0);
    if (order > MAX_TERM_ORDER)
        return FAIL(call->error, "an interaction takes at most %d factors", MAX_TERM_ORDER);
    if (order && term_prior.mean_count > 1)
        return FAIL(call->error, "with order=, mean= takes one value; name a term to give several");
    term_prior.applies_to_order = true;
    term_prior.term.order = (uint8_t)order;
    if (!convert_scale(call, &term_prior, order, has_only_two_level_factors(study)) ||
        (order && !add_prior_override(call, &study->prior, term_prior)))
        return false;
    warn_about_ignored_means(call);
    return true;
}

/* Handles mean= without a term: one value per entry of u. */
static bool set_prior_means(Call *call, FactorialStudy *study, TermPriorOverride all)
{
    const LinearModel *model = study->layout;
    if (!require_factors(study, call->error))
        return false;
    if (all.mean_count != model->parameter_count)
        return FAIL(call->error,
                    "mean= needs a term, as in `prior A mean=1`, or order=, or a number for each "
                    "of the %zu parameters",
                    model->parameter_count);
    all.means = model_solve_parameters(call->study_pool, model, all.means);
    TermPriorOverride *overrides = NEW(call->study_pool, TermPriorOverride, model->term_count);
    for (size_t t = 0; t < model->term_count; t++)
        overrides[t] =
            (TermPriorOverride){false, model->terms[t], NAN, model_get_term_size(model, t),
                                all.means + model->term_offsets[t]};
    study->prior.overrides = overrides;
    study->prior.override_count = model->term_count;
    warn_about_ignored_means(call);
    return true;
}

static bool set_prior(Call *call, FactorialStudy *study)
{
    TermPriorOverride term_prior;
    if (!read_prior_override(call, &term_prior))
        return false;
    const int keyword =
        call->word_count == 1 ? choice_find("auto|flat|default", call->words[0]) : -1;
    const bool covariance = option_get_text(call, "covariance", nullptr),
               sd = !isnan(term_prior.sd);
    const bool has_overrides =
        (call->word_count && keyword < 0) || option_get_count(call, "order", 0);
    const double rho = option_get_number(call, "rho", 0);
    const bool automatic = rho > 0 || (keyword >= 0 && keyword != PRIOR_FLAT);
    if (automatic + (keyword == PRIOR_FLAT) + covariance + (has_overrides || sd) > 1)
        return FAIL(call->error,
                    "give one kind of prior at a time: auto, flat, sd= or covariance=");
    if (has_overrides)
        return set_prior_overrides(call, study, term_prior);
    if (option_get_choice(call, "scale", 0) && (!sd || term_prior.mean_count))
        return FAIL(call->error, "scale=effect goes with a term, with order=, or with sd= alone");
    if (!convert_scale(call, &term_prior, 1, has_only_two_level_factors(study)))
        return false;
    if (rho > MAX_RHO)
        return FAIL(call->error, "rho must be above 0 and at most %g", MAX_RHO);
    if (covariance && !read_covariance(call, &study->prior))
        return false;
    if (automatic)
        study->prior = (EffectPrior){PRIOR_AUTO, .rho = rho};
    else if (keyword == PRIOR_FLAT || isinf(term_prior.sd))
        study->prior = (EffectPrior){.kind = PRIOR_FLAT};
    else if (sd)
        study->prior = (EffectPrior){PRIOR_SD, .sd = term_prior.sd};
    else if (!covariance && study->prior.override_count && term_prior.mean_count)
        return FAIL(call->error, "give mean= together with sd= or covariance=, or name a term");
    return !term_prior.mean_count || set_prior_means(call, study, term_prior);
}

static bool run_prior(Call *call)
{
    if ((call->word_count || call->option_count) &&
        !set_prior(call, &call_edit_study(call)->factorial))
        return false;
    return report_prior(call);
}

static const Option prior_options[] = {
    {"sd", VALUE_TEXT, "of each level's effect u, or flat", nullptr},
    {"mean", VALUE_TEXT, "of u: one number, or one for each parameter", nullptr},
    {"order", VALUE_COUNT, "apply to all terms of this many factors", nullptr},
    {"scale", VALUE_CHOICE, "effect: mean= and sd= are of high minus low (u)", "u|effect"},
    {"covariance", VALUE_FILE, "a square table of numbers, on all of u", nullptr},
    {"rho", VALUE_POSITIVE, "automatic prior: nearer 1 shrinks interactions more (0.5)", nullptr},
    {},
};

const Command prior_command = {
    .name = "prior",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .syntax = {"[auto|flat|TERM...]", 0, UNLIMITED, .kind = VALUE_FACTOR},
    .summary = "say what is believed of the effects beforehand",
    .details =
        "auto, the default, is wide, treats all levels alike and does not depend on the response's "
        "units or origin. flat gives least squares. sd= gives every level's effect that sd about "
        "zero; the general mean stays flat. covariance= reads S_0. Each of these starts afresh. "
        "With terms, the word mean for the general mean, or order=, the options sd= and mean= make "
        "an exception. All are on u: for two levels, u is the low level's effect, and high minus "
        "low is 2 (-1)^order u, which scale=effect lets you state instead.",
    .example = "model factorial; factors A:2 B:3; terms 2fi; prior sd=2; prior order=2 sd=0.5; "
               "prior B mean=1,0 sd=0.3",
    .options = prior_options,
    .shared_options = table_options,
    .run = run_prior,
};

const Command factorial_show_prior_command = {
    .name = "show prior",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .summary = "the prior mean and sd of each term",
    .example = "model factorial; factors A:2 B:3; show prior",
    .run = report_prior,
};
