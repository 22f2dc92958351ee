/* Plots of a factorial fit: marginal means and residuals. */
#include "factorial/analysis/lack_of_fit.h"
#include "report/factorial/describe.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/plot_effects.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

static constexpr size_t MAX_RESIDUALS = 5000;

/* Selects the x-axis factor, and the trace factor (one line per level) or NOT_FOUND. */
static bool select_plot_factors(Call *call, const LeastSquares *fit, const char *const *names,
                                size_t name_count, size_t *x_factor, size_t *trace_factor)
{
    const Factors factors = call->study->factorial.factors;
    ModelTerm term = {};
    if (name_count == 2) {
        *x_factor = factor_find(factors, names[0], call->error);
        *trace_factor = factor_find(factors, names[1], call->error);
        return *x_factor != NOT_FOUND && *trace_factor != NOT_FOUND &&
               (*x_factor != *trace_factor ||
                FAIL(call->error, "plot interactions needs two different factors"));
    }
    if (name_count && !term_parse(factors, names[0], &term, call->error))
        return false;
    if (!name_count) {
        const size_t pair = find_strongest_term(fit, 2);
        term = fit->model->terms[pair ? pair : find_strongest_term(fit, 1)];
    }
    term.order -= term_count_repeats(&term) == 1 && term.order == 2;
    *x_factor = term.factors[0];
    *trace_factor = term.order > 1 ? term.factors[1] : NOT_FOUND;
    if (term.order == 2 &&
        factors.items[*trace_factor].level_count > factors.items[*x_factor].level_count) {
        *x_factor = term.factors[1];
        *trace_factor = term.factors[0];
    }
    return (term.order && term.order < 3) ||
           FAIL(call->error, "plot interactions takes one or two factors");
}

static bool has_power(const LinearModel *model, size_t factor)
{
    for (size_t t = 1; t < model->term_count; t++)
        if (term_get_degree(&model->terms[t], factor) > 1)
            return true;
    return false;
}

/* The levels of a continuous factor are its limits. */
static void set_level(Factors factors, uint8_t *run, size_t factor, size_t level)
{
    const FactorRange range = factors.items[factor].range;
    run[factor] = (uint8_t)level;
    if (range.kind != FACTOR_CATEGORICAL)
        run_set_setting(run, factors.count, factor, level ? range.high : range.low);
}

static void add_profile(Call *call, Figure *figure, const FactorialAnalysis *analysis, uint8_t *run,
                        size_t x_factor, Layer style, double shift)
{
    const FactorialStudy *study = &call->study->factorial;
    const size_t count = study->factors.items[x_factor].level_count;
    double *y = NEW(figure->pool, double, 3 * count), *low = y + count, *high = low + count;
    for (size_t l = 0; l < count; l++) {
        set_level(study->factors, run, x_factor, l);
        const Prediction prediction = predict_run(study, analysis, run);
        y[l] = prediction.mean;
        low[l] = prediction.lower;
        high[l] = prediction.upper;
    }
    const double *x = make_positions(figure->pool, count, shift);
    figure_add_layer(figure,
                     (Layer){LAYER_LINE, nullptr, style.colour, .count = count, .x = x, .y = y});
    figure_add_layer(figure, (Layer){LAYER_INTERVAL, style.label, style.colour, .count = count,
                                     .x = x, .y = y, .low = low, .high = high});
}

bool draw_interactions(Call *call, Figure *figure, const char *const *names, size_t name_count)
{
    const FactorialStudy *study = &call->study->factorial;
    const EffectPosterior *posterior = call_get_data_posterior(call);
    size_t x_factor, trace_factor;
    if (!posterior ||
        !select_plot_factors(call, posterior->fit, names, name_count, &x_factor, &trace_factor))
        return false;
    if (model_has_mixture(study->layout) || has_power(study->layout, x_factor))
        return FAIL(call->error, "`plot interactions` draws straight lines between levels, but the "
                                 "model is curved; see `help plot`");
    const Factor *axis = &study->factors.items[x_factor];
    const bool paired = trace_factor != NOT_FOUND;
    const Factor *other = paired ? &study->factors.items[trace_factor] : axis;
    const char *response = factorial_get_response_name(figure->pool, study);
    const FactorialAnalysis analysis = prepare_predictions(call, posterior, 0.95);
    uint8_t run[MAX_RUN_SIZE] = {};
    memset(run, ANY_LEVEL, study->factors.count);
    const size_t count = paired ? other->level_count : 1;
    for (size_t l = 0; l < count; l++) {
        if (paired)
            set_level(study->factors, run, trace_factor, l);
        const Layer style = {
            .label = paired ? pool_format(figure->pool, "%s=%s", other->name, other->labels[l])
                            : nullptr,
            .colour = (int)l};
        add_profile(call, figure, &analysis, run, x_factor, style,
                    0.16 * (((double)l + 0.5) / (double)count - 0.5));
    }
    figure->title = pool_format(figure->pool, "Mean %s by %s%s%s", response, axis->name,
                                paired ? " and " : "", paired ? other->name : "");
    figure->caption = paired ? "Lines that are not parallel show an interaction. Bars are 95%."
                             : "Other factors are averaged over. Bars are 95% intervals.";
    figure->x = (Axis){axis->name, .category_count = axis->level_count, .categories = axis->labels};
    figure->y = (Axis){response, .logarithmic = study->settings.logarithmic};
    ModelTerm pair = {};
    term_add_factor(&pair, x_factor);
    if (paired)
        term_add_factor(&pair, trace_factor);
    const size_t term = model_find_term(study->layout, &pair);
    if (term < study->layout->term_count) {
        const char *sum =
            pool_format(figure->pool, "%s%s", format_term_sum(figure->pool, study, posterior, term),
                        format_term_aliases(figure->pool, study->factors, analysis.aliases, term,
                                            MAX_ALIAS_LABEL_BYTES));
        if (strcmp(sum, format_term(figure->pool, study->factors, &pair)) != 0)
            figure->title = pool_format(figure->pool, "%s (aliased: %s)", figure->title, sum);
    }
    if (paired && term == study->layout->term_count)
        result_warn(call->result,
                    "%s is not in the model, which makes the lines parallel; add it "
                    "with `terms`.",
                    format_term(figure->pool, study->factors, &pair));
    else if (!paired && !name_count)
        result_add_note(call->result,
                        "The model has no two-factor interaction; `terms 2fi` adds them.");
    report_omitted_aliases(call, analysis.aliases);
    warn_of_alias_mixture(call, &analysis.mixture);
    report_fit_warnings(call, posterior);
    return true;
}

bool draw_factorial_residuals(Call *call, Figure *figure, ResidualAxis axis)
{
    const EffectPosterior *posterior = call_get_data_posterior(call);
    Observations observations;
    if (!posterior ||
        !get_transformed_data(call->scratch, &call->study->factorial, &observations, call->error))
        return false;
    const LeastSquares *fit = posterior->fit;
    if (!fit->residual.df)
        return FAIL(call->error, "the model is saturated, so every residual is zero; drop terms, "
                                 "or see `plot halfnormal`");
    const size_t stride = (fit->count - 1) / MAX_RESIDUALS + 1,
                 count = (fit->count + stride - 1) / stride;
    double *x = NEW(figure->pool, double, count), *y = NEW(figure->pool, double, count);
    for (size_t i = 0; i < count; i++) {
        y[i] = fit->residuals[i * stride];
        x[i] = axis == RESIDUALS_BY_ORDER ? (double)(i * stride + 1)
                                          : observations.values[i * stride] - y[i];
    }
    const bool normal = axis == RESIDUALS_BY_NORMAL_SCORE;
    size_t *order = NEW(call->scratch, size_t, count);
    gsl_sort_index(order, y, 1, count);
    for (size_t i = 0; normal && i < count; i++)
        x[order[i]] = gsl_cdf_ugaussian_Pinv(((double)i + 0.5) / (double)count);
    const char *response = get_response_label(call->scratch, &call->study->factorial);
    figure->x.label = normal ? "normal score"
                      : axis == RESIDUALS_BY_ORDER
                          ? "observation"
                          : pool_format(call->scratch, "fitted %s", response);
    figure->y.label = "residual";
    figure->title = stride == 1
                        ? "Residuals of least squares"
                        : pool_format(figure->pool, "Residuals of least squares, 1 in %zu", stride);
    figure->caption = normal ? "Normal noise follows the line."
                             : "A funnel or a curve calls for another scale, or for more terms.";
    const double slope = normal ? sqrt(fit->residual.sum / (double)fit->count) : 0;
    double x_min, x_max;
    gsl_stats_minmax(&x_min, &x_max, x, 1, count);
    add_reference_line(figure, nullptr, x_min, slope * x_min, x_max, slope * x_max);
    figure_add_layer(figure, (Layer){LAYER_POINTS, .count = count, .x = x, .y = y});
    return true;
}
