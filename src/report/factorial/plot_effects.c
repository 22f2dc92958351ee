#include "report/factorial/plot_effects.h"

#include "factorial/analysis/lack_of_fit.h"
#include "factorial/analysis/lenth.h"
#include "factorial/analysis/mixed_model.h"
#include "report/factorial/describe.h"
#include "report/factorial/diagnostics.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sort_double.h>
#include <math.h>

static constexpr int MAX_ROWS = 32;
static constexpr size_t MAX_NAMED_POINTS = 10;

double *make_positions(Pool *pool, size_t count, double shift)
{
    double *values = NEW(pool, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (double)i + shift;
    return values;
}

void add_reference_line(Figure *figure, const char *label, double x0, double y0, double x1,
                        double y1)
{
    const double ends[] = {x0, x1, y0, y1}, *copy = COPY(figure->pool, double, ends, 4);
    figure_add_layer(
        figure, (Layer){LAYER_LINE, label, COLOUR_FAINT, .count = 2, .x = copy, .y = copy + 2});
}

ReportedEffects select_effects_to_draw(Pool *pool, ReportedEffects all)
{
    const size_t count = all.count - 1, shown = MIN(count, MAX_ROWS);
    double *z_scores = NEW(pool, double, count);
    for (size_t e = 0; e < count; e++) {
        const PosteriorEstimate estimate = all.items[e + 1].estimate;
        z_scores[e] = estimate.sd > 0 ? fabs(estimate.mean) / estimate.sd : -1;
    }
    size_t largest[MAX_ROWS];
    gsl_sort_largest_index(largest, shown, z_scores, 1, count);
    for (size_t i = 0; i < shown; i++)
        z_scores[largest[i]] = INFINITY;
    ReportedEffect *chosen = NEW(pool, ReportedEffect, shown), *end = chosen;
    for (size_t e = 0; e < count && end < chosen + shown; e++)
        if (isinf(z_scores[e]))
            *end++ = all.items[e + 1];
    return (ReportedEffects){shown, chosen, all.has_sums};
}

/* Adds the effects whose significance equals `significant`; all of them unless `filtered`. */
static void add_intervals(Figure *figure, const char *label, ReportedEffects effects,
                          const FactorialAnalysis *analysis, bool filtered, bool significant)
{
    double *x = NEW(figure->pool, double, 4 * effects.count), *y = x + effects.count;
    double *low = y + effects.count, *high = low + effects.count;
    size_t count = 0;
    for (size_t e = 0; e < effects.count; e++) {
        const PosteriorEstimate estimate = effects.items[e].estimate;
        if (isnan(estimate.sd) ||
            (filtered && is_effect_significant(&effects.items[e], analysis) != significant))
            continue;
        x[count] = estimate.mean;
        y[count] = (double)e;
        low[count] = estimate.mean - compute_margin(analysis, estimate);
        high[count++] = estimate.mean + compute_margin(analysis, estimate);
    }
    if (count)
        figure_add_layer(figure, (Layer){LAYER_INTERVAL, label, significant, .horizontal = true,
                                         .count = count, .x = x, .y = y, .low = low, .high = high});
}

void draw_effect_rows(Call *call, Figure *figure, const EffectPosterior *posterior,
                      ReportedEffects effects, bool mark_significant)
{
    Pool *pool = figure->pool;
    const FactorialAnalysis analysis = prepare_analysis(call, posterior, 0.95);
    const char **names = NEW(pool, const char *, effects.count);
    const OmittedAliases aliases = analysis.aliases;
    for (size_t e = 0; e < effects.count; e++)
        names[e] =
            pool_format(pool, "%s%s", effects.items[e].name,
                        format_term_aliases(pool, call->study->factorial.factors, aliases,
                                            effects.items[e].effect.term, MAX_ALIAS_LABEL_BYTES));
    explain_alias_notation(call, aliases);
    report_omitted_aliases(call, aliases);
    figure->x.label =
        pool_format(pool, "effect on %s", get_response_label(pool, &call->study->factorial));
    figure->y = (Axis){.reversed = true, .category_count = effects.count, .categories = names};
    add_reference_line(figure, nullptr, 0, -0.5, 0, (double)effects.count - 0.5);
    add_intervals(figure, mark_significant ? "may be nil" : "estimate, 95% interval", effects,
                  &analysis, mark_significant, false);
    if (mark_significant)
        add_intervals(figure, "clear of zero", effects, &analysis, true, true);
}

bool draw_effects(Call *call, Figure *figure)
{
    const FactorialStudy *study = &call->study->factorial;
    const EffectPosterior *posterior = call_get_data_posterior(call);
    if (!posterior)
        return false;
    const ReportedEffects all = get_reported_effects(figure->pool, study, posterior, false);
    const ReportedEffects effects = select_effects_to_draw(figure->pool, all);
    bool any_estimable = false, two_levels = false;
    for (size_t e = 0; e < effects.count; e++) {
        any_estimable |= !isnan(effects.items[e].estimate.sd);
        two_levels |= effects.items[e].effect.high_minus_low;
    }
    if (!any_estimable)
        return FAIL(call->error, "the data estimate no effect on its own; see `show aliases`");
    figure->title =
        effects.count + 1 < all.count
            ? pool_format(figure->pool, "The %zu clearest of %zu effects, with 95%% intervals",
                          effects.count, all.count - 1)
            : "Effects, with 95% intervals";
    figure->caption = two_levels ? describe_sign_convention(study->factors)
                      : model_is_polynomial(posterior->model)
                          ? "These are the coefficients in coded units."
                          : "An effect at a [level] is what it adds to the simpler terms.";
    draw_effect_rows(call, figure, posterior, effects, true);
    report_fit_warnings(call, posterior);
    return true;
}

/* The legend entries of one set of contrasts, and the first of its two colours. */
typedef struct {
    const char *line, *inactive, *active;
    int colour;
} HalfNormalStyle;

/* Adds the terms that `lenth` has a magnitude for, and returns their count; adds nothing and
 * returns 0 if there are fewer than three. */
static size_t add_half_normal_layers(Call *call, Figure *figure, const FactorialAnalysis *analysis,
                                     LenthEstimate lenth, HalfNormalStyle style)
{
    Pool *pool = figure->pool;
    const LeastSquares *fit = analysis->posterior->fit;
    const FactorialStudy *study = &call->study->factorial;
    const char **names = NEW(pool, const char *, fit->model->term_count);
    const double scale = 2 / sqrt((double)fit->count), error = scale * lenth.pseudo_standard_error;
    double *sizes = NEW(pool, double, fit->model->term_count);
    size_t count = 0;
    for (size_t t = 1; t < fit->model->term_count; t++)
        if (!isnan(lenth.magnitudes[t])) {
            names[count] =
                pool_format(pool, "%s%s", format_term_sum(pool, study, analysis->posterior, t),
                            format_term_aliases(pool, study->factors, analysis->aliases, t,
                                                MAX_ALIAS_LABEL_BYTES));
            sizes[count++] = scale * lenth.magnitudes[t];
        }
    if (count < 3)
        return 0;
    size_t *order = NEW(pool, size_t, count);
    gsl_sort_index(order, sizes, 1, count);
    double *x = NEW(pool, double, count), *y = NEW(pool, double, count);
    const char **texts = NEW(pool, const char *, count);
    const double margin = scale * lenth_compute_margin(lenth, 0.95);
    size_t inactive_count = 0;
    for (size_t i = 0; i < count; i++) {
        x[i] = gsl_cdf_ugaussian_Pinv(0.5 + 0.5 * ((double)i + 0.5) / (double)count);
        y[i] = sizes[order[i]];
        texts[i] = i + MAX_NAMED_POINTS >= count ? names[order[i]] : "";
        inactive_count += y[i] <= margin;
    }
    add_reference_line(figure, style.line, 0, 0, x[count - 1], error * x[count - 1]);
    figure->layers[figure->layer_count - 1].dashed = style.colour;
    figure_add_layer(figure, (Layer){LAYER_POINTS, style.inactive, style.colour,
                                     .count = inactive_count, .x = x, .y = y,
                                     .point_labels = count <= MAX_NAMED_POINTS ? texts : nullptr});
    if (inactive_count < count)
        figure_add_layer(figure,
                         (Layer){LAYER_POINTS, style.active, style.colour + 1,
                                 .count = count - inactive_count, .x = x + inactive_count,
                                 .y = y + inactive_count, .point_labels = texts + inactive_count});
    return count;
}

/* Each stratum has its own error, so its terms get their own scores and line. */
static size_t add_stratum_layers(Call *call, Figure *figure, const FactorialAnalysis *analysis,
                                 Stratum selected)
{
    const LeastSquares *fit = analysis->posterior->fit;
    const char *const labels[] = {"within", "between"};
    const char *groups = fit->mixed->plots_are_blocks ? "blocks" : "whole plots";
    size_t total = 0;
    for (Stratum s = STRATUM_RUN; s <= STRATUM_PLOT; s++) {
        if (selected != STRATUM_COUNT && selected != s)
            continue;
        Pool *pool = figure->pool;
        const HalfNormalStyle style = {
            pool_format(pool, "noise %s", labels[s]), pool_format(pool, "%s %s", labels[s], groups),
            pool_format(pool, "%s, past the margin", labels[s]), 2 * (int)s};
        const size_t count = add_half_normal_layers(
            call, figure, analysis,
            estimate_stratum_noise(call->scratch, fit->model, &fit->mixed->analysis, s), style);
        if (!count)
            result_add_note(call->result, "The terms %s %s are too few to draw.", labels[s],
                            groups);
        total += count;
    }
    figure->caption = "Each stratum has its own noise: compare a term only with its own line.";
    return total;
}

bool draw_half_normal(Call *call, Figure *figure, Stratum stratum)
{
    const EffectPosterior *posterior = call_get_data_posterior(call);
    if (!posterior)
        return false;
    if (model_has_mixture(posterior->model))
        return FAIL(call->error, "a mixture's terms are not independent contrasts, which a "
                                 "half-normal plot needs; see `fit`");
    Pool *pool = figure->pool;
    const LeastSquares *fit = posterior->fit;
    if (!fit->mixed && stratum != STRATUM_COUNT)
        return FAIL(call->error, "stratum= needs whole plots or random blocks");
    const FactorialAnalysis analysis = prepare_analysis(call, posterior, 0.95);
    figure->title = "Half-normal plot of the effects";
    figure->caption = "Terms that are only noise lie near the line; real ones stand above it.";
    figure->x = (Axis){"half-normal score", .from_zero = true};
    figure->y = (Axis){pool_format(pool, "size of effect on %s",
                                   get_response_label(pool, &call->study->factorial)),
                       .from_zero = true};
    const size_t count =
        fit->mixed ? add_stratum_layers(call, figure, &analysis, stratum)
                   : add_half_normal_layers(
                         call, figure, &analysis, lenth_estimate_noise(call->scratch, fit),
                         (HalfNormalStyle){"noise, by Lenth", .active = "past Lenth's margin"});
    if (!count)
        return FAIL(call->error, "a half-normal plot needs at least three terms that can be "
                                 "estimated; try `terms full`");
    explain_alias_notation(call, analysis.aliases);
    report_omitted_aliases(call, analysis.aliases);
    if (fit->residual.df > count)
        result_add_hint(call->result, "The plot is at its best with many terms: try terms full.");
    return true;
}
