/* Diagnostic plots of a GP fit: covariance, principal components and residuals. */
#include "gp/fit/components.h"
#include "report/gp/analysis.h"
#include "workflow/gp/units.h"

#include <math.h>

constexpr int HEAT_MAP_TIMES = 50;
constexpr int COMPONENT_TIMES = 101;
constexpr int MAX_COMPONENTS = 4;
constexpr int MAX_RESIDUALS = 3000;

bool draw_covariance(Call *call, Figure *figure, bool as_correlation)
{
    FitContext fitted;
    if (!call_get_fit(call, &fitted))
        return false;
    const Times times = make_plot_times(figure->pool, &fitted, HEAT_MAP_TIMES, false);
    const Matrix *k = gp_fit_average_priors(figure->pool, fitted.fit, times).covariance;
    const size_t cells = times.count * times.count;
    double *x = NEW(figure->pool, double, cells), *y = NEW(figure->pool, double, cells);
    double *z = NEW(figure->pool, double, cells);
    for (size_t cell = 0; cell < cells; cell++) {
        const size_t t = cell % times.count, u = cell / times.count;
        x[cell] = times.items[t];
        y[cell] = times.items[u];
        z[cell] = AT(k, t, u) / (as_correlation ? sqrt(AT(k, t, t) * AT(k, u, u)) : 1);
    }
    figure_add_layer(figure, (Layer){LAYER_HEAT, .count = cells, .x = x, .y = y, .z = z});
    figure->z.label = as_correlation ? "correlation" : "covariance";
    figure->title = pool_format(figure->pool, "%s of %s within a subject",
                                as_correlation ? "Correlation" : "Covariance",
                                get_transformed_name(figure->pool, fitted.study));
    figure->x.label = figure->y.label = fitted.study->source.time_name;
    figure->caption = "Where it is far from zero, a visit at one time tells of the other.";
    result_add_hint(call->result, as_correlation
                                      ? "`plot components` shows the main shapes in it."
                                      : "as=correlation takes out the size of the variance.");
    return true;
}

bool draw_components(Call *call, Figure *figure)
{
    FitContext fitted;
    if (!call_get_fit(call, &fitted))
        return false;
    const Times times = make_plot_times(figure->pool, &fitted, COMPONENT_TIMES, false);
    const PrincipalComponents components = compute_principal_components(
        figure->pool, gp_fit_average_priors(figure->pool, fitted.fit, times).covariance);
    size_t count = 0;
    for (; count < MAX_COMPONENTS && count < times.count &&
           components.variance_fractions[count] > 0.001;
         count++) {
        const char *label = pool_format(figure->pool, "%zu: %.1f%%", count + 1,
                                        100 * components.variance_fractions[count]);
        figure_add_layer(figure,
                         (Layer){LAYER_LINE, label, (int)count, .count = times.count,
                                 .x = times.items, .y = &AT(components.loadings, count, 0)});
    }
    result_add_numbers(call->result, "shares", components.variance_fractions, count);
    figure->title = "Principal components, with their shares of the variance";
    figure->x.label = fitted.study->source.time_name;
    figure->y.label = pool_format(figure->pool, "%s, from the mean",
                                  get_transformed_name(figure->pool, fitted.study));
    figure->caption = "Each line is one way in which subjects differ, at one sd of its size.";
    result_add_hint(call->result,
                    "A subject needs about one visit for each component that matters.");
    return true;
}

static void report_residuals(Call *call, const GpData *data, const double *residuals)
{
    size_t covered_count = 0, worst = 0, subject = 0;
    for (size_t row = 0; row < data->count; row++) {
        covered_count += fabs(residuals[row]) <= BAND_95;
        worst = fabs(residuals[row]) > fabs(residuals[worst]) ? row : worst;
    }
    while (data->row_offsets[subject + 1] <= worst)
        subject++;
    const double coverage = (double)covered_count / (double)data->count;
    result_add_number(call->result, "coverage", nullptr, coverage, nullptr);
    result_add_note(call->result,
                    "%.0f%% of these %zu lie between the lines. The farthest is subject "
                    "%s at %s, by %.1f sd.",
                    100 * coverage, data->count, data->ids[subject],
                    format_number_exact(data->times[worst]).text, fabs(residuals[worst]));
    result_add_hint(call->result, "`plot trajectories %s` shows that subject.",
                    command_quote(call->scratch, data->ids[subject]));
}

bool draw_gp_residuals(Call *call, Figure *figure, bool against_value)
{
    if (!call->study->gp.data->count)
        return FAIL(call->error, "there are no measurements yet; `load` some");
    FitContext fitted;
    if (!call_get_fit(call, &fitted))
        return false;
    Pool *pool = figure->pool;
    /* A fixed stride leaves about MAX_RESIDUALS measurements or fewer. */
    const GpData *all = fitted.study->data;
    size_t *subjects = NEW(pool, size_t, all->subject_count), count = 0;
    for (size_t i = 0; i < all->subject_count; i += 1 + all->count / MAX_RESIDUALS)
        subjects[count++] = i;
    const GpData *data =
        gp_data_select_subjects(pool, gp_fit_get_data(fitted.fit), subjects, count);
    const GpPosterior *posterior =
        gp_posterior_new(pool, fitted.fit, fitted.grid, nullptr, call->error);
    const Forecast *forecasts =
        posterior ? gp_predict_leave_one_out(pool, posterior, data, call->monitor, call->error)
                  : nullptr;
    if (!forecasts)
        return false;
    double *residuals = NEW(pool, double, data->count);
    for (size_t row = 0; row < data->count; row++)
        residuals[row] = (data->values[row] - forecasts[row].mean) / sqrt(forecasts[row].variance);

    double *x = COPY(pool, double, data->times, data->count), from = INFINITY, to = -INFINITY;
    for (size_t row = 0; row < data->count; row++) {
        x[row] = against_value ? forecasts[row].mean : x[row];
        from = fmin(from, x[row]);
        to = fmax(to, x[row]);
    }
    static const double limits[] = {BAND_95, BAND_95, NAN, -BAND_95, -BAND_95};
    const double ends[] = {from, to, to, from, to};
    figure_add_layer(figure, (Layer){LAYER_POINTS, .count = data->count, .x = x, .y = residuals});
    figure_add_layer(figure,
                     (Layer){LAYER_LINE, "95% limits", 1, .dashed = true, .count = COUNT_OF(ends),
                             .x = COPY(pool, double, ends, COUNT_OF(ends)), .y = limits});
    figure->title = "Each measurement against its subject's other visits";
    figure->x.label =
        against_value ? pool_format(pool, "expected %s", get_transformed_name(pool, fitted.study))
                      : fitted.study->source.time_name;
    figure->y.label = "residual, in sd";
    figure->caption = "A good fit leaves an even cloud, with one point in twenty past the lines.";
    report_residuals(call, data, residuals);
    return true;
}
