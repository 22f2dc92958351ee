/* Figures of posterior curves, and of the true curves of a simulated study. */
#include "base/hash.h"
#include "report/gp/analysis.h"
#include "workflow/gp/estimates.h"

#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr int PLOT_TIME_COUNT = 101;
constexpr int EXAMPLE_COUNT = 3;
constexpr int MAX_SAMPLED_SUBJECTS = 2000; /* subjects used for the quantile band */

Times make_plot_times(Pool *pool, const FitContext *fitted, size_t count, bool with_data)
{
    const GpData *data = fitted->study->data;
    double from = fitted->grid.items[0], to = fitted->grid.items[fitted->grid.count - 1];
    if (with_data && data->count) {
        from = fmin(from, data->distinct_times[0]);
        to = fmax(to, data->distinct_times[data->distinct_count - 1]);
    }
    double *times = NEW(pool, double, count);
    for (size_t t = 0; t < count; t++)
        times[t] = t + 1 < count ? from + (to - from) * (double)t / (double)(count - 1) : to;
    return times_sort_unique(pool, times, count);
}

/* Draws the predicted `curve` with its 95% band. `band_label` may be nullptr. */
static void draw_forecast(Figure *figure, Times times, const Forecast *curve, Transform transform,
                          Layer line, const char *band_label)
{
    double *mean = NEW(figure->pool, double, times.count);
    double *low = NEW(figure->pool, double, times.count);
    double *high = NEW(figure->pool, double, times.count);
    for (size_t t = 0; t < times.count; t++) {
        const CurvePoint point = back_transform_forecast(curve[t], transform);
        mean[t] = point.mean;
        low[t] = point.low;
        high[t] = point.high;
    }
    figure_add_layer(figure, (Layer){LAYER_BAND, band_label, line.colour, .count = times.count,
                                     .x = times.items, .low = low, .high = high});
    line.count = times.count;
    line.x = times.items;
    line.y = mean;
    figure_add_layer(figure, line);
}

static void label_axes(Figure *figure, const GpStudy *study)
{
    figure->x.label = study->source.time_name;
    figure->y.label = study->source.value_name;
    figure->y.logarithmic = study->settings.fit.transform == TRANSFORM_LOG;
}

/* The posterior curves of selected subjects, and the population mean. */
typedef struct {
    Times times;
    size_t count;
    const size_t *subjects;
    const Forecast *curves, *mean;
    const GpPosterior *posterior;
} CurveSelection;

static bool compute_curves(Call *call, const FitContext *fitted, CurveSelection *selection)
{
    Pool *pool = call->scratch;
    const GpPosterior *posterior =
        gp_posterior_new(pool, fitted->fit, selection->times, nullptr, call->error);
    if (!posterior)
        return false;
    selection->posterior = posterior;
    selection->mean = gp_predict_mean(pool, posterior);
    if (!selection->count)
        return true;
    const GpData *selected = gp_data_select_subjects(pool, gp_fit_get_data(fitted->fit),
                                                     selection->subjects, selection->count);
    selection->curves = gp_predict_curves(pool, posterior, selected, call->monitor, call->error);
    return selection->curves;
}

static void draw_subject(Figure *figure, const FitContext *fitted, const CurveSelection *selection,
                         size_t index, int colour)
{
    const GpData *data = fitted->study->data;
    const size_t subject = selection->subjects[index];
    const char *label =
        pool_format(figure->pool, "%s %s", fitted->study->source.subject_name, data->ids[subject]);
    draw_forecast(figure, selection->times, selection->curves + index * selection->times.count,
                  fitted->transform, (Layer){LAYER_LINE, label, .colour = colour}, nullptr);
    const size_t first = data->row_offsets[subject];
    figure_add_layer(figure, (Layer){LAYER_POINTS, .colour = colour,
                                     .count = gp_count_visits(data, subject),
                                     .x = data->times + first, .y = data->values + first});
}

static void draw_quantile_band(Figure *figure, const FitContext *fitted,
                               const CurveSelection *selection)
{
    const size_t times = selection->times.count, count = selection->count;
    double *low = NEW(figure->pool, double, times), *high = NEW(figure->pool, double, times);
    double *column = NEW(figure->pool, double, count);
    for (size_t t = 0; t < times; t++) {
        for (size_t s = 0; s < count; s++)
            column[s] =
                back_transform_forecast(selection->curves[s * times + t], fitted->transform).mean;
        gsl_sort(column, 1, count);
        low[t] = gsl_stats_quantile_from_sorted_data(column, 1, count, 0.05);
        high[t] = gsl_stats_quantile_from_sorted_data(column, 1, count, 0.95);
    }
    figure_add_layer(figure,
                     (Layer){LAYER_BAND, "middle 90% of curves", COLOUR_FAINT, .count = times,
                             .x = selection->times.items, .low = low, .high = high});
}

/* Draws the subjects at the 0.9, 0.5 and 0.1 quantiles of mean level, among those with at least the
 * average visit count. */
static void draw_examples(Figure *figure, const FitContext *fitted, const CurveSelection *selection)
{
    static const double quantiles[EXAMPLE_COUNT] = {0.9, 0.5, 0.1};
    const GpData *data = fitted->study->data;
    const size_t times = selection->times.count;
    double *levels = NEW(figure->pool, double, selection->count);
    size_t *order = NEW(figure->pool, size_t, selection->count), eligible = 0;
    for (size_t s = 0; s < selection->count; s++)
        for (size_t t = 0; t < times; t++)
            levels[s] += selection->curves[s * times + t].mean;
    gsl_sort_index(order, levels, 1, selection->count);
    size_t *candidates = NEW(figure->pool, size_t, selection->count);
    for (size_t s = 0; s < selection->count; s++)
        if (gp_count_visits(data, selection->subjects[order[s]]) >=
            data->count / data->subject_count)
            candidates[eligible++] = order[s];
    const bool has_enough = eligible >= EXAMPLE_COUNT;
    for (size_t e = 0; e < EXAMPLE_COUNT; e++) {
        const size_t rank =
            (size_t)(quantiles[e] * (double)(has_enough ? eligible : selection->count));
        draw_subject(figure, fitted, selection, (has_enough ? candidates : order)[rank],
                     (int)e + 1);
    }
}

static void draw_prior(const Call *call, Figure *figure, const FitContext *fitted, Times times)
{
    GpPrior prior = gp_fit_average_priors(figure->pool, fitted->fit, times);
    Matrix *covariance = matrix_copy(figure->pool, prior.covariance);
    const double c = fitted->study->settings.fit.c;
    if (!isnan(c))
        gsl_matrix_scale(covariance, 1 + 1 / c);
    prior.covariance = covariance;
    Forecast *curve = NEW(figure->pool, Forecast, times.count);
    for (size_t t = 0; t < times.count; t++)
        curve[t] = (Forecast){prior.mu.mean[t], AT(covariance, t, t), 0};
    draw_forecast(figure, times, curve, fitted->transform,
                  (Layer){LAYER_LINE, "prior mean", .dashed = true}, "95% of curves");
    const Population population =
        population_build_from_prior(figure->pool, &prior, fitted->transform, call->study->seed);
    for (size_t e = 0; e < EXAMPLE_COUNT; e++)
        figure_add_layer(figure,
                         (Layer){LAYER_LINE, .colour = (int)e + 1, .count = times.count,
                                 .x = times.items,
                                 .y = population_generate_curve(figure->pool, &population, e, 0)});
    figure->title = "Curves that the prior expects";
    figure->caption =
        isnan(c) ? "No data yet: random subjects about the prior mean, which is itself unknown."
                 : "There are no data yet: the solid lines are drawn at random from the prior.";
}

/* Draws the mean of each arm that has subjects. */
static void draw_arm_means(Figure *figure, const FitContext *fitted,
                           const CurveSelection *selection)
{
    const GpArms *arms = &fitted->study->arms;
    size_t counts[MAX_ARMS];
    gp_count_arm_subjects(gp_fit_get_inliers(fitted->fit), counts);
    for (size_t a = 0; a < arms->count; a++)
        if (counts[a])
            draw_forecast(
                figure, selection->times, predict_arm_mean(figure->pool, selection->posterior, a),
                fitted->transform, (Layer){LAYER_LINE, arms->names[a], .colour = (int)a}, nullptr);
    figure->title =
        pool_format(figure->pool, "Mean %s in each arm", fitted->study->source.value_name);
    figure->caption = "Each mean has its 95% band.";
}

bool draw_trajectories(Call *call, Figure *figure, SubjectList named)
{
    FitContext fitted;
    const GpData *data = call->study->gp.data;
    if (!call_get_fit(call, &fitted))
        return false;
    label_axes(figure, fitted.study);
    CurveSelection selection = {make_plot_times(figure->pool, &fitted, PLOT_TIME_COUNT, true),
                                named.count, .subjects = named.items};
    if (!data->count) {
        draw_prior(call, figure, &fitted, selection.times);
        return true;
    }
    if (!named.count) {
        selection.count = MIN(data->subject_count, MAX_SAMPLED_SUBJECTS);
        size_t *subjects = NEW(figure->pool, size_t, selection.count);
        for (size_t s = 0; s < selection.count; s++)
            subjects[s] = s * data->subject_count / selection.count;
        selection.subjects = subjects;
    }
    if (!compute_curves(call, &fitted, &selection))
        return false;

    const bool use_band = !named.count && selection.count > EXAMPLE_COUNT + 1;
    if (use_band)
        draw_quantile_band(figure, &fitted, &selection);
    if (use_band && fitted.study->arms.count) {
        draw_arm_means(figure, &fitted, &selection);
        result_add_hint(call->result, "Name subjects to see their curves: `plot trajectories %s`.",
                        command_quote(call->scratch, data->ids[0]));
        return true;
    }
    draw_forecast(figure, selection.times, selection.mean, fitted.transform,
                  (Layer){LAYER_LINE, "population mean", .dashed = true}, nullptr);
    if (use_band)
        draw_examples(figure, &fitted, &selection);
    for (size_t s = 0; !use_band && s < selection.count; s++)
        draw_subject(figure, &fitted, &selection, s, (int)s + 1);
    figure->title =
        pool_format(figure->pool, "Curves of %s: %zu of %zu subject%s",
                    fitted.study->source.value_name, use_band ? EXAMPLE_COUNT : selection.count,
                    data->subject_count, get_plural_suffix(data->subject_count));
    figure->caption = "Each curve has its 95% band; the points are measurements.";
    if (use_band)
        result_add_hint(call->result, "Name subjects to see others: `plot trajectories %s %s`.",
                        command_quote(call->scratch, data->ids[0]),
                        command_quote(call->scratch, data->ids[data->subject_count - 1]));
    return true;
}

static void draw_true_curve(Figure *figure, Times times, const double *curve, int colour)
{
    figure_add_layer(figure, (Layer){LAYER_LINE, "its truth", colour, .dashed = true,
                                     .count = times.count, .x = times.items, .y = curve});
}

/* Reports RMSE and coverage against the true curves, for up to MAX_SAMPLED_SUBJECTS simulated
 * subjects. */
static bool report_recovery(Call *call, const FitContext *fitted, const size_t *indices)
{
    const Population *population = &fitted->study->simulator->population;
    const GpData *data = fitted->study->data;
    size_t *subjects = NEW(call->scratch, size_t, MAX_SAMPLED_SUBJECTS);
    CurveSelection all = {.times = population->times, .subjects = subjects};
    for (size_t i = 0; i < data->subject_count && all.count < MAX_SAMPLED_SUBJECTS; i++)
        if (indices[i] != NOT_FOUND)
            subjects[all.count++] = i;
    if (!all.count)
        return true;
    if (!compute_curves(call, fitted, &all))
        return false;
    double sum_of_squares = 0, covered = 0;
    const uint8_t *arms =
        gp_simulator_find_arms(call->scratch, fitted->study->simulator, &fitted->study->arms, data);
    for (size_t s = 0; s < all.count; s++) {
        const double *truth = population_generate_curve(call->scratch, population,
                                                        indices[subjects[s]], arms[subjects[s]]);
        for (size_t t = 0; t < all.times.count; t++) {
            const CurvePoint point =
                back_transform_forecast(all.curves[s * all.times.count + t], fitted->transform);
            sum_of_squares += pow(point.mean - truth[t], 2);
            covered += population->is_empirical
                           ? truth[t] >= point.low_observed && truth[t] <= point.high_observed
                           : truth[t] >= point.low && truth[t] <= point.high;
        }
    }
    const double cells = (double)(all.count * all.times.count),
                 error = sqrt(sum_of_squares / cells);
    result_add_number(call->result, "error", nullptr, error, nullptr);
    result_add_number(call->result, "coverage", nullptr, covered / cells, nullptr);
    result_add_note(call->result,
                    "Over %zu subject%s the curves miss the truth by %s (root mean "
                    "square), and their 95%% bands hold %.0f%% of it.",
                    all.count, get_plural_suffix(all.count), format_number_brief(error).text,
                    100 * covered / cells);
    return true;
}

bool draw_truth(Call *call, Figure *figure, SubjectList named)
{
    const GpStudy *study = &call->study->gp;
    const Population *population = &study->simulator->population;
    const GpData *data = study->data;
    const size_t *indices = gp_simulator_find_subjects(call->scratch, study->simulator, data);
    FitContext fitted;
    if (!call_get_fit(call, &fitted))
        return false;
    for (size_t w = 0; w < named.count; w++)
        if (indices[named.items[w]] == NOT_FOUND)
            return FAIL(call->error, "subject %s was not simulated", data->ids[named.items[w]]);
    CurveSelection selection = {population->times, named.count, .subjects = named.items};
    size_t newest = data->subject_count;
    if (!named.count) {
        selection.subjects = &newest;
        while (newest && !selection.count)
            selection.count = indices[--newest] != NOT_FOUND;
    }
    if (!compute_curves(call, &fitted, &selection))
        return false;

    label_axes(figure, study);
    const uint8_t *arms =
        gp_simulator_find_arms(call->scratch, study->simulator, &study->arms, data);
    if (!named.count) {
        double arm_weights[MAX_ARMS] = {data->subject_count == 0};
        for (size_t i = 0; i < data->subject_count; i++)
            arm_weights[arms[i]] += 1 / (double)data->subject_count;
        draw_forecast(figure, selection.times, selection.mean, fitted.transform,
                      (Layer){LAYER_LINE, .label = "population mean"}, nullptr);
        draw_true_curve(
            figure, selection.times,
            population_compute_mean(figure->pool, population, fitted.transform, arm_weights), 0);
    }
    for (size_t s = 0; s < selection.count; s++) {
        const size_t number = indices[selection.subjects[s]];
        draw_subject(figure, &fitted, &selection, s, (int)s + 1);
        draw_true_curve(figure, selection.times,
                        population_generate_curve(figure->pool, population, number,
                                                  arms[selection.subjects[s]]),
                        (int)s + 1);
    }
    figure->title = "The truth against the posterior";
    figure->caption = "Dashed lines are the truth; solid ones, with 95% bands, are the estimates.";
    result_add_hint(call->result, "`design` and `observe simulated` add a stage.");
    return report_recovery(call, &fitted, indices);
}
