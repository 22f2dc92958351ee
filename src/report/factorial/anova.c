/* The analysis of variance. */
#include "factorial/analysis/adjusted_squares.h"
#include "factorial/analysis/lack_of_fit.h"
#include "factorial/analysis/lenth.h"
#include "report/factorial/analysis.h"
#include "report/factorial/describe.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/optimum.h"
#include "report/factorial/surface.h"
#include "report/factorial/whole_plots.h"
#include "workflow/factorial/reported_effects.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

/* Adds the row for `squares`, with an F test against `error` if that has degrees of freedom. */
static void add_anova_row(ResultTable *table, const char *name, SumOfSquares squares,
                          SumOfSquares error)
{
    const double mean = squares.df ? squares.sum / (double)squares.df : NAN;
    const double f = error.df && error.sum > 0 ? mean / (error.sum / (double)error.df) : NAN;
    cell_add_string(table, name);
    cell_add_exact(table, (double)squares.df);
    cell_add_number(table, squares.sum);
    cell_add_number(table, mean);
    cell_add_number(table, f);
    cell_add_number(table,
                    isfinite(f) ? gsl_cdf_fdist_Q(f, (double)squares.df, (double)error.df) : NAN);
}

static SumOfSquares zero_if_negligible(SumOfSquares squares, const LeastSquares *fit)
{
    return (SumOfSquares){squares.df,
                          squares.sum > ROUNDING_FRACTION * fit->total.sum ? squares.sum : 0};
}

/* Without residual degrees of freedom there are no tests, and the sums are sequential. */
static bool add_anova_table(Call *call, const EffectPosterior *posterior)
{
    const FactorialStudy *study = &call->study->factorial;
    const LeastSquares *fit = posterior->fit;
    const SumOfSquares *terms = fit->terms;
    SumOfSquares blocks = fit->blocks;
    Observations observations;
    if (fit->residual.df &&
        !(get_transformed_data(call->scratch, study, &observations, call->error) &&
          compute_adjusted_block_squares(fit, observations, call->monitor, &blocks, call->error) &&
          (terms = compute_adjusted_squares(call->scratch, posterior, call->monitor, call->error))))
        return false;
    static const char *const columns[] = {"source", "df", "squares", "mean square", "F", "p"};
    ResultTable *table = result_add_table(call->result, "anova", columns, COUNT_OF(columns), 0);
    const SumOfSquares none = {}, residual = zero_if_negligible(fit->residual, fit);
    if (fit->blocks.df)
        add_anova_row(table, "blocks", zero_if_negligible(blocks, fit), residual);
    if (model_has_mixture(fit->model))
        add_anova_row(table, "linear blending",
                      zero_if_negligible(compute_blending_squares(fit), fit), residual);
    for (size_t t = 1; t < fit->model->term_count; t++)
        if (fit->terms[t].df && !model_is_blending_term(fit->model, &fit->model->terms[t]))
            add_anova_row(table, format_term_sum(call->scratch, study, posterior, t),
                          zero_if_negligible(terms[t], fit), residual);
    if (residual.df)
        add_anova_row(table, "residual", residual, none);
    if (!fit->pure_error.df || fit->pure_error.df >= residual.df)
        return true;
    const SumOfSquares pure = zero_if_negligible(fit->pure_error, fit);
    const SumOfSquares lack_of_fit = {residual.df - pure.df, fmax(residual.sum - pure.sum, 0)};
    add_anova_row(table, "  lack of fit", lack_of_fit, pure);
    add_anova_row(table, "  replicates", pure, none);
    return true;
}

/* Reports Lenth's individual and simultaneous margins of error. */
static void report_lenth(Call *call, const LeastSquares *fit)
{
    const LenthEstimate lenth = lenth_estimate_noise(call->scratch, fit);
    const double contrasts = (double)lenth.contrast_count, error = lenth.pseudo_standard_error;
    if (contrasts < 3 || !(error > 0))
        return;
    const double scale = fit_get_effect_scale(fit), margin = lenth_compute_margin(lenth, 0.95);
    const double joint = lenth_compute_margin(lenth, pow(0.95, 1 / contrasts));
    StringBuffer active = {.pool = call->scratch};
    for (size_t t = 1; t < fit->model->term_count; t++)
        if (lenth.magnitudes[t] > margin)
            buffer_append_format(
                &active, "%s%s", active.length ? " " : "",
                format_term(call->scratch, call->study->factorial.factors, &fit->model->terms[t]));
    Result *result = call->result;
    result_add_number(result, "lenth_pse", "Lenth's error", scale * error, "of a two-level effect");
    result_add_number(result, "lenth_margin", "margin", scale * margin, "95%, for one effect");
    result_add_number(result, "lenth_joint_margin", "joint margin", scale * joint, "95%, for all");
    result_add_string(result, "active", "past the margin", active.length ? active.bytes : "none");
    result_explain(result,
                   "Lenth: s0 = 1.5 median |effect|; the error is 1.5 times the median of "
                   "those under 2.5 s0, on %.0f / 3 degrees of freedom.",
                   contrasts);
    if (lenth.active_terms_first)
        result_add_note(result,
                        "Terms are partly aliased, so the table's sums depend on their order. "
                        "Lenth's method takes the large terms first.");
}

static void report_anova_aliases(Call *call, const EffectPosterior *posterior)
{
    const FactorialStudy *study = &call->study->factorial;
    const OmittedAliases aliases = prepare_analysis(call, posterior, 0.95).aliases;
    if (aliases.count)
        result_add_note(
            call->result,
            "The tests include omitted aliases, as in %s%s; `export effects` lists them all.",
            format_term(call->scratch, study->factors,
                        &study->layout->terms[aliases.items[0].term]),
            format_term_aliases(call->scratch, study->factors, aliases, aliases.items[0].term,
                                MAX_ALIAS_LABEL_BYTES));
    report_omitted_aliases(call, aliases);
}

static bool report_least_squares_tests(Call *call, const EffectPosterior *posterior)
{
    const LeastSquares *fit = posterior->fit;
    if (!add_anova_table(call, posterior))
        return false;
    result_explain(
        call->result, "Each sum of squares is what the term adds to %s.",
        fit->residual.df
            ? "all terms that do not contain it (type II); F is its mean square over the residual's"
            : "those above it");
    result_add_number(call->result, "r_squared", "R squared",
                      1 - fit->residual.sum / fit->total.sum, nullptr);
    if (fit->model->region)
        report_least_squares_coefficients(call, fit);
    if (!fit->residual.df && !model_has_mixture(fit->model))
        report_lenth(call, fit);
    return true;
}

bool report_anova(Call *call)
{
    const EffectPosterior *posterior = call_get_data_posterior(call);
    if (!posterior)
        return false;
    const LeastSquares *fit = posterior->fit;
    result_add_heading(call->result, "Analysis of variance of %s, by %s",
                       get_response_label(call->scratch, &call->study->factorial),
                       fit->mixed ? "REML and generalised least squares" : "least squares");
    if (fit->mixed)
        report_mixed_tests(call, fit);
    else if (!report_least_squares_tests(call, posterior))
        return false;
    if (fit->model->region)
        report_stationary_point(
            call, posterior_new(call->scratch, fit, &(EffectPrior){.kind = PRIOR_FLAT},
                                fit->residual.df ? NAN : posterior->noise.variance));
    report_noise(call, posterior);
    report_anova_aliases(call, posterior);
    report_rank_deficiency(call, fit, false);
    report_lack_of_fit(call, fit, true);
    suggest_log_transform(call, fit);
    result_add_hint(call->result, "Next: posterior, or plot %s.",
                    fit->residual.df ? "residuals" : "halfnormal");
    return true;
}
