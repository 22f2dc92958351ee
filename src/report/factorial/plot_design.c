/* Plots of a factorial design: the SD of each term, and the levels of each run. */
#include "report/factorial/describe.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/plot_effects.h"
#include "workflow/factorial/design_context.h"

#include <math.h>

static constexpr int MAX_ROWS = 40;
static constexpr size_t MAX_DRAWN_RUNS = 256;

/* Returns, for each term, the root mean square of its effects' SDs. */
static double *aggregate_sds_by_term(Pool *pool, Effects effects, const double *sds, size_t count)
{
    double *sums = NEW(pool, double, count), *sizes = NEW(pool, double, count);
    for (size_t e = 0; e < effects.count && effects.items[e].term <= count; e++) {
        sums[effects.items[e].term - 1] += sds[e] * sds[e];
        sizes[effects.items[e].term - 1]++;
    }
    for (size_t t = 0; t < count; t++)
        sums[t] = isfinite(sums[t]) ? sqrt(sums[t] / sizes[t]) : NAN;
    return sums;
}

static void add_sd_layer(Figure *figure, const char *label, int colour, Effects effects,
                         const double *sds)
{
    const size_t count = figure->y.category_count;
    const double *x = aggregate_sds_by_term(figure->pool, effects, sds, count);
    for (size_t t = 0; t < count; t++)
        if (!isnan(x[t])) {
            figure_add_layer(figure, (Layer){LAYER_POINTS, label, colour, .count = count, .x = x,
                                             .y = make_positions(figure->pool, count, 0)});
            return;
        }
}

bool draw_term_sds(Call *call, Figure *figure)
{
    const FactorialStudy *study = &call->study->factorial;
    const EffectPosterior *posterior = call_get_posterior(call);
    if (!posterior)
        return false;
    Pool *pool = figure->pool;
    const EffectSds effect_sds = compute_effect_sds(pool, study, posterior);
    const Matrix *covariance = prior_compute_covariance(pool, posterior->prior);
    double *prior = NEW(pool, double, effect_sds.effects.count);
    for (size_t e = 0; e < effect_sds.effects.count; e++)
        prior[e] = effect_compute_sd(study->layout, &effect_sds.effects.items[e], covariance);
    const size_t terms = study->layout->term_count - 1;
    figure->title = terms > MAX_ROWS ? pool_format(pool, "Uncertainty of the first %d of %zu terms",
                                                   MAX_ROWS, terms)
                                     : "Uncertainty of each term";
    figure->caption = "Further left is better known. A flat prior is not drawn.";
    figure->x = (Axis){pool_format(pool, "sd of the effect on %s", get_response_label(pool, study)),
                       .logarithmic = true};
    figure->y = (Axis){.reversed = true,
                       .category_count = MIN(terms, MAX_ROWS),
                       .categories = get_term_names(pool, study->factors, study->layout) + 1};
    /* Omit a vague prior, whose scale would hide the reduction from further runs. */
    if (study->data.runs.count && effect_sds.after && study->prior.kind == PRIOR_AUTO) {
        figure->x = (Axis){figure->x.label, .from_zero = true};
        figure->caption = "Further left is better known. The posterior is the next stage's prior.";
    } else {
        add_sd_layer(figure, "prior", 2, effect_sds.effects, prior);
    }
    if (study->data.runs.count)
        add_sd_layer(figure, "posterior", 0, effect_sds.effects, effect_sds.current);
    if (effect_sds.after)
        add_sd_layer(figure, "after the design", 1, effect_sds.effects, effect_sds.after);
    report_noise_conflict(call, posterior);
    return figure->layer_count ||
           FAIL(call->error, "under a flat prior no effect has a variance until there are runs "
                             "enough; make a design, or load data");
}

bool draw_run_levels(Call *call, Figure *figure)
{
    const FactorialStudy *study = &call->study->factorial;
    const Runs runs = study->design ? study->design->runs : study->data.runs;
    if (!runs.count)
        return FAIL(call->error, "there are no runs yet; make a design, or load data");
    Pool *pool = figure->pool;
    const size_t factor_count = study->factors.count;
    const size_t count = MIN(runs.count, MAX_DRAWN_RUNS);
    double *x = NEW(pool, double, count * factor_count),
           *y = NEW(pool, double, count * factor_count);
    double *z = NEW(pool, double, count * factor_count);
    const char **numbers = NEW(pool, const char *, count);
    for (size_t r = 0; r < count; r++) {
        const bool numbered = study->design && study->design->numbers;
        numbers[r] = pool_format(pool, "%zu", numbered ? study->design->numbers[r] : r + 1);
        for (size_t f = 0; f < factor_count; f++) {
            x[f * count + r] = (double)r;
            y[f * count + r] = (double)f;
            const uint8_t *run = model_get_run(study->layout, runs, r);
            const FactorRange range = study->factors.items[f].range;
            z[f * count + r] = range.kind == FACTOR_CATEGORICAL
                                   ? run[f] / (study->layout->levels[f] - 1.0)
                                   : (run_get_setting(run, factor_count, f) - range.low) /
                                         (range.high - range.low);
        }
    }
    figure->title =
        pool_format(pool, "The %s%zu runs of the %s", count < runs.count ? "first " : "", count,
                    study->design ? "design" : "data");
    figure->caption =
        "A column is a run. Each factor goes from 0, its first level, to 1, its last.";
    figure->x = (Axis){"run", .category_count = count, .categories = numbers};
    figure->y = (Axis){.reversed = true,
                       .category_count = factor_count,
                       .categories = get_factor_names(pool, study->factors)};
    figure->z = (Axis){"level", .from_zero = !study->layout->region};
    figure_add_layer(figure,
                     (Layer){LAYER_HEAT, .count = count * factor_count, .x = x, .y = y, .z = z});
    return true;
}
