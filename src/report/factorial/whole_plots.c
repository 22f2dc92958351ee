#include "report/factorial/whole_plots.h"

#include "factorial/analysis/term_power.h"
#include "factorial/model/coefficients.h"
#include "study/factorial_corrections.h"
#include "workflow/factorial/reported_effects.h"
#include "workflow/factorial/whole_plots.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

static constexpr size_t MAX_SHOWN_COEFFICIENTS = 70;
static constexpr size_t MAX_NAMED_TERMS = 6;

static Grouping group_data(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    return factorial_group_observations(call->scratch, study, study->data.runs.count);
}

bool check_hard_factors(Call *call, const char *names)
{
    const FactorialStudy *study = &call->study->factorial;
    if (!names)
        return true;
    if (!study->data.plots)
        return FAIL(call->error, "hard= needs whole plots; name their column with plot=");
    const Grouping grouping = group_data(call);
    size_t count;
    char **words = text_split(call->scratch, names, ",", &count);
    for (size_t i = 0; i < count; i++) {
        const size_t f = factor_find(study->factors, words[i], call->error);
        if (f == NOT_FOUND)
            return false;
        const PlotVariation variation =
            measure_plot_variation(study->factors, study->data.runs, grouping, f);
        if (variation.varying_count)
            return FAIL(call->error,
                        "the hard factor %s varies within whole plot %.40s; correct the entry or, "
                        "if the factor was reset there, start a new whole plot",
                        study->factors.items[f].name, study->data.plots[variation.first_run]);
    }
    return true;
}

static void warn_about_varying_factors(Call *call, Grouping grouping)
{
    const FactorialStudy *study = &call->study->factorial;
    for (size_t f = 0; f < study->factors.count; f++) {
        const PlotVariation variation =
            measure_plot_variation(study->factors, study->data.runs, grouping, f);
        if (!variation.is_nearly_hard)
            continue;
        const char *name = study->factors.items[f].name;
        result_warn(
            call->result,
            "%s varies within whole plot %s%s, but is constant in the others. If it is hard "
            "to change, an entry is wrong: `correct %s` with %s=LEVEL or plot=NAME. The "
            "analysis takes the runs as recorded.",
            name, study->data.plots[variation.first_run],
            variation.varying_count > 1
                ? pool_format(call->scratch, " and %zu more", variation.varying_count - 1)
                : "",
            format_run_selector(call->scratch, study, variation.first_run), name);
    }
}

void report_loaded_plots(Call *call, const char *column_name)
{
    const FactorialStudy *study = &call->study->factorial;
    const Grouping grouping = group_data(call);
    StringBuffer hard = {.pool = call->scratch};
    json_t *names = json_array();
    for (size_t f = 0; f < study->factors.count; f++)
        if (measure_plot_variation(study->factors, study->data.runs, grouping, f).is_hard) {
            buffer_append_item(&hard, ", ", study->factors.items[f].name);
            json_add_item(names, text_to_json(study->factors.items[f].name));
        }
    result_add_count(call->result, "whole_plots", nullptr, grouping.plot_count);
    result_add_json(call->result, "hard", names);
    result_add_string(
        call->result, nullptr, "whole plots",
        pool_format(call->scratch, "%zu, from column '%s'", grouping.plot_count, column_name));
    result_add_string(call->result, nullptr, "hard factors",
                      hard.length ? hard.bytes : "none is constant within every whole plot");
    if (grouping.plot_count == study->data.runs.count)
        result_add_note(call->result, "Every whole plot has one run, so the runs are independent.");
    warn_about_varying_factors(call, grouping);
}

void warn_about_observed_plots(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    const FactorialData *data = &study->data;
    if (!data->plots)
        return;
    size_t count = 0;
    for (size_t r = data->runs.count - study->stages[study->stage_count - 1].observation_count;
         r < data->runs.count; r++)
        count += !data->plots[r];
    if (count)
        result_warn(call->result,
                    "%zu of these runs came without a whole plot. Each counts as its own, with "
                    "every factor reset; `correct` with plot=NAME groups them.",
                    count);
    warn_about_varying_factors(call, group_data(call));
}

static const char *list_plot_terms(Call *call, const LinearModel *model,
                                   const StratumAnalysis *analysis)
{
    StringBuffer text = {.pool = call->scratch};
    size_t count = 0;
    for (size_t t = 1; t < model->term_count; t++)
        if (get_term_stratum(model, analysis, t) == STRATUM_PLOT && count++ < MAX_NAMED_TERMS)
            buffer_append_item(
                &text, ", ",
                format_term(call->scratch, call->study->factorial.factors, &model->terms[t]));
    if (count > MAX_NAMED_TERMS)
        buffer_append_format(&text, " and %zu more", count - MAX_NAMED_TERMS);
    return count ? text.bytes : "the mean";
}

void report_residual_df(Call *call, const FactorialDesign *design, const LeastSquares *fit)
{
    const FactorialStudy *study = &call->study->factorial;
    if (!has_whole_plots(study, design)) {

        result_add_count(call->result, "residual_df", "residual df",
                         power_basis_from_fit(fit).residual_df[STRATUM_RUN]);
        return;
    }
    const Strata strata = summarize_all_runs(call->scratch, study, design);
    const StratumAnalysis analysis = strata_analyze(call->scratch, &strata);
    const size_t *df = analysis.residual_df;
    result_add_count(call->result, "residual_df", nullptr, df[STRATUM_RUN]);
    result_add_count(call->result, "whole_plot_df", nullptr, df[STRATUM_PLOT]);
    result_add_string(call->result, nullptr, "residual df",
                      pool_format(call->scratch, "%zu within whole plots, %zu between them",
                                  df[STRATUM_RUN], df[STRATUM_PLOT]));
    if (!df[STRATUM_PLOT])
        result_warn(call->result,
                    "%zu whole plot%s too few to estimate their variance as well, so there will be "
                    "no test of %s. Use more whole plots, or fewer terms.",
                    strata.plot_count, strata.plot_count == 1 ? " is" : "s are",
                    list_plot_terms(call, study->layout, &analysis));
}

static const char *get_plot_label(const MixedFit *mixed)
{
    return mixed->plots_are_blocks ? "block" : "whole plot";
}

void explain_degenerate_variances(Call *call, const LeastSquares *fit)
{
    const MixedFit *mixed = fit->mixed;
    const char *label = get_plot_label(mixed);
    const double *variances = mixed->components.variances;
    const FactorialStudy *study = &call->study->factorial;
    if (!mixed->analysis.residual_df[STRATUM_PLOT])
        result_warn(call->result,
                    "There are too few %ss (%zu) to estimate their variance as well, so %s cannot "
                    "be tested. Intervals for them are rough, and assume that most such effects "
                    "are nil. Add %ss, or drop terms.",
                    label, mixed->strata.plot_count,
                    list_plot_terms(call, fit->model, &mixed->analysis), label);
    else if (variances[STRATUM_PLOT] <= 0)
        result_add_note(call->result,
                        "The variance between %ss is estimated at zero: they differ no more than "
                        "their runs do, as often happens when they are few.%s",
                        label,
                        variances[STRATUM_PLOT] < 0
                            ? pool_format(call->scratch,
                                          " Tests use the unbounded estimate, %s, as the classical "
                                          "analysis of variance does; pooling the errors would "
                                          "distort their level.",
                                          format_number_brief(variances[STRATUM_PLOT]).text)
                            : "");
    if (mixed->strata.has_random_blocks && variances[STRATUM_BLOCK] == 0)
        result_add_note(call->result, "The variance between blocks is estimated at zero: they "
                                      "differ no more than their whole plots do.");
    if (study->settings.random_blocks && !mixed->strata.has_random_blocks &&
        mixed->strata.block_count > 1)
        result_warn(call->result, "The data cannot separate the variance of the blocks from the "
                                  "others, so the blocks are taken as fixed.");
}

void report_variance_components(Call *call, const LeastSquares *fit)
{
    const MixedFit *mixed = fit->mixed;
    const char *const keys[] = {"residual", mixed->plots_are_blocks ? "block" : PLOT_COLUMN_NAME,
                                "block"};
    const char *const labels[] = {"run", get_plot_label(mixed), "block"};
    static const char *const columns[] = {"between", "variance", "sd", "residual df"};
    ResultTable *table = result_add_table(call->result, nullptr, columns, COUNT_OF(columns), 0);
    json_t *components = json_object();
    for (size_t s = mixed->strata.has_random_blocks ? STRATUM_COUNT : STRATUM_BLOCK; s-- > 0;) {
        const bool is_unknown = s == STRATUM_PLOT && !mixed->analysis.residual_df[s];
        const double variance = is_unknown ? NAN : fmax(mixed->components.variances[s], 0);
        cell_add_string(table, pool_format(call->scratch, "%ss", labels[s]));
        cell_add_number(table, variance);
        cell_add_number(table, sqrt(variance));
        cell_add_exact(table, (double)mixed->analysis.residual_df[s]);
        json_set_field(components, keys[s], number_to_json(variance));
    }
    result_add_json(call->result, "variance_components", components);
    result_explain(call->result,
                   "Runs in one %s share an error, so X'X and X't stand for X'V^-1 X and X'V^-1 t. "
                   "The variances are by REML, and each estimate has Satterthwaite's degrees of "
                   "freedom.",
                   get_plot_label(mixed));
    explain_degenerate_variances(call, fit);
}

/* For each factor, the level that sorts first, so that tests do not depend on the rows' order. */
static const uint8_t *find_baseline_levels(Pool *pool, Factors factors)
{
    uint8_t *baselines = NEW(pool, uint8_t, factors.count);
    for (size_t f = 0; f < factors.count; f++) {
        const char *const *labels = factors.items[f].labels;
        for (size_t l = 1; l < factors.items[f].level_count; l++) {
            double number, baseline_number;
            if (text_parse_number(labels[l], &number) &&
                        text_parse_number(labels[baselines[f]], &baseline_number)
                    ? number < baseline_number
                    : strcasecmp(labels[l], labels[baselines[f]]) < 0)
                baselines[f] = (uint8_t)l;
        }
    }
    return baselines;
}

static void add_test_row(ResultTable *table, const char *name, const char *stratum, TermTest test)
{
    if (!test.df)
        return;
    cell_add_string(table, name);
    cell_add_string(table, stratum);
    cell_add_exact(table, (double)test.df);
    cell_add_number(table, test.denominator_df);
    cell_add_number(table, test.f);
    cell_add_number(table, test.p);
}

static void report_coefficient_tests(Call *call, const EffectPosterior *flat)
{
    const LinearModel *model = flat->model;
    const MixedFit *mixed = flat->fit->mixed;
    const Coefficients coded = model_list_coded_coefficients(call->scratch, model);
    static const char *const columns[] = {"term", "estimate", "se", "df", "t", "p"};
    ResultTable *table = result_add_table(call->result, "coefficients", columns, COUNT_OF(columns),
                                          MAX_SHOWN_COEFFICIENTS);
    for (size_t c = 0; c < coded.count; c++) {
        const Coefficient *coefficient = &coded.items[c];
        const PosteriorEstimate estimate =
            posterior_estimate_contrast(flat, 0, &AT(coded.weights, c, 0), model->parameter_count);
        const size_t term = model_find_term(model, &coefficient->term);
        const bool is_within = term < model->term_count &&
                               !model_is_blending_term(model, &coefficient->term) &&
                               get_term_stratum(model, &mixed->analysis, term) == STRATUM_RUN;
        const double se =
            has_error_estimate(mixed, is_within ? STRATUM_RUN : STRATUM_PLOT) ? estimate.sd : NAN;
        const double mean = fabs(estimate.mean) < 1e-11 * estimate.sd ? 0 : estimate.mean,
                     t = mean / se;
        cell_add_string(table, coefficient->term.order
                                   ? format_coefficient(call->scratch,
                                                        call->study->factorial.factors, coefficient)
                                   : "intercept");
        cell_add_number(table, mean);
        cell_add_number(table, se);
        cell_add_number(table, isnan(se) ? NAN : estimate.df);
        cell_add_number(table, t);
        cell_add_number(table, !isfinite(t)         ? NAN
                               : isinf(estimate.df) ? 2 * gsl_cdf_ugaussian_Q(fabs(t))
                                                    : 2 * gsl_cdf_tdist_Q(fabs(t), estimate.df));
    }
}

void report_mixed_tests(Call *call, const LeastSquares *fit)
{
    const FactorialStudy *study = &call->study->factorial;
    const LinearModel *model = fit->model;
    const EffectPosterior *flat =
        posterior_new(call->scratch, fit, &(EffectPrior){.kind = PRIOR_FLAT}, NAN);
    const uint8_t *baselines = find_baseline_levels(call->scratch, study->factors);
    const char *const labels[] = {"run", get_plot_label(fit->mixed)};
    static const char *const columns[] = {"source", "stratum", "df", "denominator_df", "F", "p"};
    ResultTable *table = result_add_table(call->result, "anova", columns, COUNT_OF(columns), 0);
    add_test_row(table, "blocks", labels[STRATUM_PLOT], mixed_test_blocks(fit));
    bool has_blending_row = false;
    for (size_t t = 1; t < model->term_count; t++) {
        const char *stratum = labels[get_term_stratum(model, &fit->mixed->analysis, t)];
        if (!model_is_blending_term(model, &model->terms[t])) {
            add_test_row(table, format_term_sum(call->scratch, study, flat, t), stratum,
                         mixed_test_term(flat, t, baselines));
        } else if (!has_blending_row) {
            add_test_row(table, "linear blending", stratum, mixed_test_blending(flat));
            has_blending_row = true;
        }
    }
    result_add_note(call->result, "Each term is adjusted for all others (type III), on "
                                  "Satterthwaite's degrees of freedom.");
    report_coefficient_tests(call, flat);
    warn_about_varying_factors(call, group_data(call));
}
