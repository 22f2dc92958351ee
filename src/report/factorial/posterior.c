/* The table of effects, in results and CSV files. */
#include "report/factorial/analysis.h"
#include "report/factorial/describe.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/surface.h"
#include "workflow/factorial/reported_effects.h"

#include <math.h>
#include <string.h>

static constexpr size_t MAX_SHOWN_EFFECTS = 64;
static constexpr size_t EFFECT_VALUE_COUNT = 4;

#define EFFECT_COLUMNS "effect", "estimate", "sd", "lower", "upper"

static double get_effect_value(PosteriorEstimate estimate, const FactorialAnalysis *analysis,
                               size_t column)
{
    const double mean = estimate.mean, margin = compute_margin(analysis, estimate);
    return (double[]){mean, estimate.sd, mean - margin, mean + margin}[column];
}

static void report_effects(Call *call, const FactorialAnalysis *analysis)
{
    const EffectPosterior *posterior = analysis->posterior;
    const FactorialStudy *study = &call->study->factorial;
    const bool ratios = study->settings.logarithmic;
    const ReportedEffects effects = get_reported_effects(call->scratch, study, posterior, false);
    const double quantile = analysis->quantile;
    const OmittedAliases aliases = analysis->aliases;
    const char *const columns[] = {EFFECT_COLUMNS, "clear", ratios ? "ratio" : "aliases",
                                   "aliases"};
    ResultTable *table =
        result_add_table(call->result, "effects", columns,
                         COUNT_OF(columns) - !ratios - !aliases.count, MAX_SHOWN_EFFECTS);
    bool two_levels = false, more_levels = false;
    for (const ReportedEffect *row = effects.items; row < effects.items + effects.count; row++) {
        cell_add_string(table, row->name);
        for (size_t i = 0; i < EFFECT_VALUE_COUNT; i++)
            cell_add_number(table, get_effect_value(row->estimate, analysis, i));
        cell_add_string(table, is_effect_significant(row, analysis) ? "*" : "");
        if (ratios)
            cell_add_number(table, exp(row->estimate.mean));
        if (aliases.count) {
            const char *list = format_term_aliases(call->scratch, study->factors, aliases,
                                                   row->effect.term, MAX_ALIAS_LABEL_BYTES);
            cell_add_string(table, list + strspn(list, " "));
        }
        two_levels |= row->effect.high_minus_low;
        more_levels |= row->effect.term && !row->effect.high_minus_low;
    }
    result_add_note(
        call->result, "%s%s%s%sIntervals are %g%%; * marks one that leaves out zero.%s",
        two_levels ? describe_sign_convention(study->factors) : "", two_levels ? " " : "",
        more_levels ? "An effect at a [level] is what it adds to the simpler terms. " : "",
        effects.has_sums ? "Of confounded effects the data tell only the sum. " : "",
        100 * analysis->level,
        effects.count > MAX_SHOWN_EFFECTS + 1 ? " `export effects` writes them all." : "");
    explain_alias_notation(call, aliases);
    report_omitted_aliases(call, aliases);
    if (!posterior->fit->mixed)
        result_explain(call->result, "Intervals are the estimate +- %.3f sd, from %s.", quantile,
                       isinf(posterior->noise.df)
                           ? "the normal, as the noise is taken as known"
                           : pool_format(call->scratch, "Student's t on %.3g degrees of freedom",
                                         posterior->noise.df));
}

static void report_parameter_moments(Call *call, const EffectPosterior *posterior)
{
    const size_t p = posterior->model->parameter_count;
    const char **names =
        get_parameter_names(call->scratch, call->study->factorial.factors, posterior->model);
    result_add_json(call->result, "names", json_encode_texts(names, p));
    result_add_numbers(call->result, "mean", posterior_get_estimable_mean(call->scratch, posterior),
                       p);
    result_add_matrix(call->result, "covariance", nullptr,
                      posterior_get_estimable_covariance(call->scratch, posterior), nullptr,
                      nullptr);
}

void report_posterior(Call *call, const FactorialAnalysis *analysis)
{
    const FactorialStudy *study = &call->study->factorial;
    const EffectPosterior *posterior = analysis->posterior;
    const size_t count = posterior->fit->count;
    if (model_has_mixture(posterior->model))
        report_scheffe_moments(call, posterior);
    else
        report_parameter_moments(call, posterior);
    result_add_heading(call->result, "Effects on %s, from %zu run%s",
                       get_response_label(call->scratch, study), count, get_plural_suffix(count));
    result_explain(call->result,
                   "S_N^-1 = X'X / s + S_0^-1 and m_N = S_N (X't / s + S_0^-1 m_0), "
                   "with s = %s.",
                   format_number_brief(posterior->noise.variance).text);
    if (model_is_polynomial(posterior->model))
        report_omitted_aliases(call, analysis->aliases);
    else
        report_effects(call, analysis);
    if (posterior->model->region) {
        report_coefficients(call, analysis);
        report_curvature(call, posterior->fit, true);
    }
    result_add_string(call->result, "prior", "prior", describe_prior(call->scratch, &study->prior));
    report_noise(call, posterior);
    if (posterior->noise.source == NOISE_RESIDUALS && posterior->noise.df < 3)
        result_add_note(call->result,
                        "So few degrees of freedom make the intervals very wide. Drop "
                        "terms, add runs, set noise=, or see plot halfnormal.");
    if (count)
        report_rank_deficiency(call, posterior->fit, posterior_is_proper(posterior));
    else
        result_add_note(call->result, "With no observations, this is the prior.");
    result_add_hint(call->result, "Next: %s.",
                    count ? "plot effects, best, or fit" : "design runs=N");
}

size_t write_effects_csv(Call *call, const FactorialAnalysis *analysis, CsvWriter *csv)
{
    if (model_is_polynomial(analysis->posterior->model))
        return write_coefficients_csv(call, analysis, csv);
    const FactorialStudy *study = &call->study->factorial;
    const OmittedAliases aliases = analysis->aliases;
    const ReportedEffects effects =
        get_reported_effects(call->scratch, study, analysis->posterior, false);
    static const char *const columns[] = {EFFECT_COLUMNS, "aliases"};
    csv_add_row(csv, columns, COUNT_OF(columns) - !aliases.count);
    for (const ReportedEffect *row = effects.items; row < effects.items + effects.count; row++) {
        csv_add_text(csv, row->name);
        for (size_t i = 0; i < EFFECT_VALUE_COUNT; i++)
            csv_add_rounded(csv, get_effect_value(row->estimate, analysis, i));
        if (aliases.count) {
            const char *list = format_term_aliases(call->scratch, study->factors, aliases,
                                                   row->effect.term, SIZE_MAX);
            csv_add_text(csv, *list ? pool_format(call->scratch, "%s%s", row->name, list) : "");
        }
        csv_end_row(csv);
    }
    report_omitted_aliases(call, aliases);
    report_noise_conflict(call, analysis->posterior);
    return effects.count;
}
