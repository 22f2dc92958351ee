#include "report/factorial/diagnostics.h"

#include "factorial/analysis/aliases.h"
#include "factorial/analysis/correlations.h"
#include "factorial/analysis/lack_of_fit.h"
#include "factorial/analysis/lenth.h"
#include "factorial/analysis/mixed_model.h"
#include "report/factorial/surface.h"
#include "report/factorial/whole_plots.h"
#include "study/factorial_corrections.h"
#include "workflow/factorial/forbid.h"

#include <math.h>
#include <string.h>

static constexpr size_t MAX_BRIEF_LENGTH = 80;
static constexpr size_t MAX_TERMS_TO_DROP = 4;
static constexpr double MIN_NOTED_CORRELATION = 0.3;
static constexpr size_t MAX_NAMED_SETS = 4;
static constexpr size_t MAX_NAMED_ALIASES = 3;
static constexpr double SIGNIFICANCE_LEVEL = 0.005;
static constexpr double MAX_REFIT_COST = 1e9; /* runs x parameters^2 of a diagnostic refit */

const char *describe_noise(Pool *pool, NoiseEstimate noise)
{
    const char *const sources[] = {
        [NOISE_GIVEN] = "as set",
        [NOISE_RESIDUALS] = pool_format(pool, "from %.0f residual degree%s of freedom", noise.df,
                                        noise.df == 1 ? "" : "s"),
        [NOISE_LENTH] = "by Lenth's method",
        [NOISE_EXACT] = "a token value",
        [NOISE_CONSTANT] = "assumed",
        [NOISE_ASSUMED] = "assumed",
    };
    return pool_format(pool, "sd %s, %s", format_number_brief(sqrt(noise.variance)).text,
                       sources[noise.source]);
}

void report_noise_conflict(Call *call, const EffectPosterior *posterior)
{
    const double set_variance = call->study->factorial.settings.noise;
    const SumOfSquares residual = posterior->fit->residual;
    if (!residuals_contradict_noise(posterior->fit, set_variance))
        return;
    result_add_bool(call->result, "noise_contradicted", true);
    result_warn(call->result,
                "The residual variance, %s on %zu degree%s of freedom, contradicts noise=%s. %s",
                format_number_brief(residual.sum / (double)residual.df).text, residual.df,
                get_plural_suffix(residual.df), format_number_brief(set_variance).text,
                posterior->noise.source == NOISE_GIVEN
                    ? "Sds and intervals use the set value, as noise_known=yes."
                    : "Sds and intervals follow the residuals; `set noise_known=yes` insists on "
                      "the set value.");
}

void report_noise(Call *call, const EffectPosterior *posterior)
{
    const NoiseEstimate noise = posterior->noise;
    Result *result = call->result;
    result_add_number(result, "noise", nullptr, noise.variance, nullptr);
    result_add_number(result, "noise_df", nullptr, noise.df, nullptr);
    if (posterior->fit->mixed)
        report_variance_components(call, posterior->fit);
    else
        result_add_string(result, "noise_source", "noise", describe_noise(call->scratch, noise));
    report_noise_conflict(call, posterior);
    if (noise.source == NOISE_LENTH)
        result_warn(result,
                    "The model is saturated: no degrees of freedom are left to estimate "
                    "the noise. Lenth's method stands in, and assumes that most effects "
                    "are nil. See plot halfnormal; or drop terms, add runs, or set noise=.");
    if (noise.source == NOISE_EXACT)
        result_warn(result, "The data leave no variation to estimate the noise from, so the "
                            "intervals mean little; set noise= if you know it.");
    if (noise.source == NOISE_CONSTANT)
        result_warn(result, "All responses are equal, so the noise cannot be estimated; set noise= "
                            "if you know it.");
    if (noise.source == NOISE_ASSUMED && posterior->fit->count)
        result_warn(result,
                    "The data are too few to estimate the noise; set noise= if you know it.");
}

static void describe_inestimable_term(StringBuffer *text, const char *const *names,
                                      const LinearModel *model, const InestimableTerm *entry)
{
    const bool is_partial = entry->lost_df < model_get_term_size(model, entry->term);
    buffer_append_format(text, "%s%s%s", text->length ? "; " : "", is_partial ? "part of " : "",
                         names[entry->term]);
    if (!entry->partner_count && !entry->aliased_with_blocks) {
        buffer_append_format(text, " needs levels that no run has");
        return;
    }
    if (entry->partner_count == 1 && !entry->partners[0] && !entry->aliased_with_blocks &&
        model->terms[entry->term].order == 1 && !is_partial) {
        buffer_append_format(text, " never varies");
        return;
    }
    buffer_append_format(text, " is confounded with ");
    const size_t shown = entry->partner_count > 4 ? 3 : entry->partner_count;
    for (size_t i = 0; i < shown; i++)
        buffer_append_format(text, "%s%s%s", i ? ", " : "", entry->partners[i] ? "" : "the ",
                             names[entry->partners[i]]);
    if (shown < entry->partner_count)
        buffer_append_format(text, " and %zu more", entry->partner_count - shown);
    if (entry->aliased_with_blocks)
        buffer_append_format(text, "%sthe blocks", shown ? " and " : "");
}

/* Stops after the clause that exceeds `max_length` bytes. */
static const char *describe_inestimable_terms(Pool *pool, Factors factors, const LeastSquares *fit,
                                              size_t max_length)
{
    const InestimableTerm *entries;
    const size_t count = aliases_find_inestimable(pool, fit, &entries);
    const char **names = get_term_names(pool, factors, fit->model);
    StringBuffer text = {.pool = pool};
    size_t i = 0;
    for (; i < count && (text.length < max_length || i + 1 == count); i++)
        describe_inestimable_term(&text, names, fit->model, &entries[i]);
    if (i < count)
        buffer_append_format(&text, "; and %zu more", count - i);
    return count ? text.bytes : nullptr;
}

const char *describe_inestimable(Pool *pool, Factors factors, const LeastSquares *fit)
{
    return describe_inestimable_terms(pool, factors, fit, MAX_BRIEF_LENGTH);
}

static size_t list_inestimable(Call *call, const LeastSquares *fit)
{
    const Factors factors = call->study->factorial.factors;
    const InestimableTerm *entries;
    const size_t count = aliases_find_inestimable(call->scratch, fit, &entries);
    const char **names = get_term_names(call->scratch, factors, fit->model);
    json_t *list = json_array();
    for (const InestimableTerm *entry = entries; entry < entries + count; entry++) {
        json_t *partners = json_array();
        for (size_t i = 0; i < entry->partner_count; i++)
            json_array_append_new(partners, text_to_json(names[entry->partners[i]]));
        json_array_append_new(list, json_pack("{so so sb}", "term",
                                              text_to_json(names[entry->term]), "confounded_with",
                                              partners, "blocks", entry->aliased_with_blocks));
    }
    result_add_json(call->result, "inestimable", list);
    return count;
}

void report_inestimable(Call *call, const LeastSquares *fit, const char *subject, bool proper)
{
    if (!list_inestimable(call, fit))
        return;
    const Factors factors = call->study->factorial.factors;
    const char *brief = describe_inestimable(call->scratch, factors, fit);
    const bool is_truncated =
        strcmp(brief, describe_inestimable_terms(call->scratch, factors, fit, SIZE_MAX)) != 0;
    result_warn(call->result, "%s cannot estimate every term: %s%s.%s", subject, brief,
                is_truncated ? " (`show aliases`)" : "",
                proper ? " There, only the prior speaks." : "");
}

void report_all_inestimable(Call *call, const LeastSquares *fit)
{
    if (list_inestimable(call, fit))
        result_warn(call->result, "These runs cannot estimate every term: %s.",
                    describe_inestimable_terms(call->scratch, call->study->factorial.factors, fit,
                                               SIZE_MAX));
}

/* Returns a command such as "terms -A:B -C:D"; nullptr unless dropping a few small terms gives full
 * rank. */
static const char *format_drop_command(Pool *pool, Factors factors, const LeastSquares *fit)
{
    const InestimableTerm *entries;
    if (aliases_find_inestimable(pool, fit, &entries) > MAX_TERMS_TO_DROP)
        return nullptr;
    const LinearModel *model = fit->model;
    const bool *droppable = select_terms_to_drop(pool, fit);
    StringBuffer command = {.pool = pool};
    if (!droppable || !memchr(droppable + 1, false, model->term_count - 1))
        return nullptr;
    const char **names = get_term_names(pool, factors, model);
    buffer_append_format(&command, "terms");
    for (size_t t = 1; t < model->term_count; t++)
        if (droppable[t])
            buffer_append_item(&command, " ",
                               command_quote(pool, pool_format(pool, "-%s", names[t])));
    return command.bytes;
}

static void suggest_rank_remedies(Call *call, const LeastSquares *fit)
{
    const FactorialStudy *study = &call->study->factorial;
    const size_t rank_deficit = fit->model->parameter_count - fit->cholesky.rank;
    /* a new block uses one degree of freedom */
    const size_t runs = rank_deficit + (study->data.blocks != nullptr);
    size_t missing_runs = 0;
    for (size_t s = 0; s < study->stage_count; s++)
        missing_runs += study->stages[s].missing_count;
    const char *add_advice =
        pool_format(call->scratch, "%s run%s (`design runs=%zu`)",
                    missing_runs >= rank_deficit ? "make up for the lost"
                    : runs == 1                  ? "add a"
                                                 : "add",
                    get_plural_suffix(missing_runs >= rank_deficit ? missing_runs : runs), runs);
    const char *drop_command = format_drop_command(call->scratch, study->factors, fit);
    if (drop_command)
        result_add_note(call->result, "To go on, %s, or drop what looks smallest ('%s').",
                        add_advice, drop_command);
    else
        result_add_note(call->result,
                        "To go on, %s, or keep only the terms that stand out in `plot halfnormal`.",
                        add_advice);
}

void report_rank_deficiency(Call *call, const LeastSquares *fit, bool proper)
{
    report_inestimable(call, fit, "The data", proper);
    const FactorialStudy *study = &call->study->factorial;
    const bool finished = fit->count && !study->design && !study->pending.count;
    if (finished && fit->cholesky.rank < fit->model->parameter_count &&
        has_partial_aliasing(fit->model, fit->gram))
        suggest_rank_remedies(call, fit);
}

void report_fit_warnings(Call *call, const EffectPosterior *posterior)
{
    if (posterior->noise.source > NOISE_RESIDUALS) {
        report_noise(call, posterior);
    } else {
        report_noise_conflict(call, posterior);
        if (posterior->fit->mixed)
            explain_degenerate_variances(call, posterior->fit);
    }
    report_rank_deficiency(call, posterior->fit, posterior_is_proper(posterior));
}

static void report_outlier(Call *call, const LeastSquares *fit, Observations observations)
{
    const FactorialStudy *study = &call->study->factorial;
    const OutlierTest outlier = outlier_test_largest_residual(fit, observations, call->monitor);
    if (!(outlier.p < SIGNIFICANCE_LEVEL))
        return;
    const size_t r = outlier.observation;
    const uint32_t number = study->data.numbers[r];
    const char *selector = format_run_selector(call->scratch, study, r);
    result_add_json(call->result, "outlier",
                    json_pack("{sI so so}", "observation", (json_int_t)r + 1, "t",
                              number_to_json(outlier.t), "p", number_to_json(outlier.p)));
    result_warn(
        call->result,
        "Run %u (%s) is %s, far from what the other runs predict. Check it%s; if it is wrong, use "
        "`correct %s y=VALUE` or `exclude %s`.",
        number ? number : study->data.ids[r],
        format_run(call->scratch, study->factors,
                   model_get_run(study->layout, observations.runs, r)),
        format_number_exact(study->data.values[r]).text,
        outlier.tied ? ", and any with as large a residual" : "", selector, selector);
}

static void report_omitted_interactions(Call *call, const LeastSquares *fit,
                                        Observations observations, size_t max_parameters)
{
    const OmittedInteractionTest omitted =
        test_omitted_interactions(fit, observations, max_parameters, call->monitor);
    if (!(omitted.p < SIGNIFICANCE_LEVEL))
        return;
    Pool *pool = call->scratch;
    const char *largest = format_term(pool, call->study->factorial.factors, &omitted.largest);
    result_add_json(
        call->result, "omitted",
        json_pack("{so so}", "F", number_to_json(omitted.f), "p", number_to_json(omitted.p)));
    result_warn(call->result,
                "The data show interactions that the terms leave out%s, so this may mislead. "
                "Try `terms %s`.",
                omitted.is_estimable ? pool_format(pool, ", above all %s", largest) : "",
                model_is_polynomial(fit->model) ? "quadratic" : "2fi");
}

/* The diagnostics assume independent errors, so a mixed fit is replaced by that within its whole
 * plots, which become the blocks of `observations`. nullptr if they are too many, or on cancelling.
 */
static const LeastSquares *fit_within_plots(Call *call, const LeastSquares *fit,
                                            Observations *observations)
{
    if (!fit->mixed)
        return fit;
    if (fit->mixed->grouping.plot_count > UINT16_MAX)
        return nullptr;
    uint16_t *blocks = NEW(call->scratch, uint16_t, fit->count);
    for (size_t r = 0; r < fit->count; r++)
        blocks[r] = (uint16_t)fit->mixed->grouping.plots[r];
    observations->blocks = blocks;
    return least_squares_fit(call->scratch, fit->model, *observations, call->monitor, nullptr);
}

void report_lack_of_fit(Call *call, const LeastSquares *fit, bool thorough)
{
    Observations observations;
    if (!get_transformed_data(call->scratch, &call->study->factorial, &observations, nullptr))
        return;
    const bool is_mixed = fit->mixed;
    if (!(fit = fit_within_plots(call, fit, &observations)))
        return;
    const size_t max_parameters = (size_t)sqrt(MAX_REFIT_COST / (double)fit->count);
    if (thorough || fit->model->parameter_count <= max_parameters)
        report_outlier(call, fit, observations);
    if (factors_count_kind(call->study->factorial.factors, FACTOR_COMPONENT) <
        fit->model->factor_count) /* else they are the curvature */
        report_omitted_interactions(call, fit, observations, max_parameters);
    if (!is_mixed)
        report_curvature(call, fit, thorough);
}

void suggest_log_transform(Call *call, const LeastSquares *fit)
{
    FactorialStudy study = call->study->factorial;
    if (study.settings.logarithmic || fit->residual.df < 3 || fit->mixed)
        return;
    study.settings.logarithmic = true;
    Observations logs;
    if (get_transformed_data(call->scratch, &study, &logs, nullptr) &&
        is_log_fit_better(fit, logs, call->monitor))
        result_add_note(call->result,
                        "The logarithm of %s fits these terms clearly better; try "
                        "`set transform=log`.",
                        factorial_get_response_name(call->scratch, &study));
}

const char *format_term_aliases(Pool *pool, Factors factors, OmittedAliases aliases, size_t term,
                                size_t max_bytes)
{
    const OmittedAliases term_aliases = select_term_aliases(aliases, term);
    StringBuffer text = {.pool = pool};
    for (size_t i = 0; i < term_aliases.count; i++) {
        const char *alias = pool_format(pool, " %c %s", "-~+"[term_aliases.items[i].sign + 1],
                                        format_term(pool, factors, &term_aliases.items[i].omitted));
        if (i && text.length + strlen(alias) > max_bytes) {
            buffer_append_format(&text, " ...");
            break;
        }
        buffer_append_format(&text, "%s", alias);
    }
    return buffer_get_string(&text);
}

void report_omitted_aliases(Call *call, OmittedAliases aliases)
{
    const FactorialStudy *study = &call->study->factorial;
    const char **names = get_term_names(call->scratch, study->factors, study->layout);
    json_t *list = json_array();
    for (size_t i = 0; i < aliases.count; i++) {
        const OmittedAlias *alias = &aliases.items[i];
        const char *omitted = format_term(call->scratch, study->factors, &alias->omitted);
        json_add_item(list, json_pack("{so so so?}", "term", text_to_json(names[alias->term]),
                                      "with", text_to_json(omitted), "sign",
                                      alias->sign ? json_integer(alias->sign) : nullptr));
    }
    result_add_json(call->result, "aliases", list);
    if (aliases.partial.correlation >= MIN_NOTED_CORRELATION)
        result_add_note(call->result,
                        "The runs partly alias the model with omitted terms, such as %s with %s "
                        "(correlation %.2f); see `show aliases`.",
                        names[aliases.partial.term],
                        format_term(call->scratch, study->factors, &aliases.partial.omitted),
                        aliases.partial.correlation);
    if (aliases.truncated)
        result_add_note(call->result,
                        "The model is too large to check every omitted term for aliases.");
}

void explain_alias_notation(Call *call, OmittedAliases aliases)
{
    bool unsigned_alias = false;
    for (size_t i = 0; i < aliases.count; i++)
        unsigned_alias |= !aliases.items[i].sign;
    if (aliases.count)
        result_add_note(call->result,
                        "An estimate includes its aliases: omitted terms that these runs cannot "
                        "separate from it.%s",
                        unsigned_alias ? " ~ marks one that shares some or all of its contrasts."
                                       : "");
}

void warn_of_alias_mixture(Call *call, const AliasMixture *mixture)
{
    const Factors factors = call->study->factorial.factors;
    Pool *pool = call->scratch;
    StringBuffer text = {.pool = pool};
    size_t set_count = 0;
    for (size_t first = 0, end = 0; first < mixture->count; first = end) {
        const size_t term = mixture->items[first].alias->term;
        while (end < mixture->count && mixture->items[end].alias->term == term)
            end++;
        if (set_count++ >= MAX_NAMED_SETS)
            continue;
        buffer_append_format(&text, "%s%s with ", first ? "; " : "",
                             format_term(pool, factors, &mixture->model->terms[term]));
        for (size_t i = first; i < end && i < first + MAX_NAMED_ALIASES; i++)
            buffer_append_format(&text, "%s%s", i > first ? ", " : "",
                                 format_term(pool, factors, &mixture->items[i].alias->omitted));
        if (end - first > MAX_NAMED_ALIASES)
            buffer_append_format(&text, " and %zu more", end - first - MAX_NAMED_ALIASES);
    }
    if (set_count > MAX_NAMED_SETS)
        buffer_append_format(&text, "; and %zu more terms", set_count - MAX_NAMED_SETS);
    if (!set_count)
        return;
    result_explain(call->result,
                   "Each interval is extended over the means that result when a clear effect is "
                   "moved to an alias that heredity makes plausible.");
    result_warn(call->result,
                "The runs confound clear effects with omitted terms: %s. The intervals allow "
                "for each plausible cause; `foldover` adds runs to separate them.",
                text.bytes);
}

const char *describe_forbidden_terms(Pool *pool, const FactorialStudy *study, bool *all_forbidden)
{
    const LeastSquares *fit = fit_allowed_runs(pool, study, all_forbidden);
    return fit ? describe_inestimable(pool, study->factors, fit) : nullptr;
}

void warn_about_forbidden_terms(Call *call, const char *description)
{
    if (description)
        result_warn(call->result,
                    "With these combinations forbidden, no design can estimate every term: %s.",
                    description);
}
