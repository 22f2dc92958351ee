#include "report/gp/backtest.h"

#include "base/hash.h"
#include "gp/design/scorer.h"
#include "gp/simulate/backtest.h"
#include "report/common/strategy_comparison.h"
#include "report/gp/outliers.h"
#include "workflow/gp/arms.h"
#include "workflow/gp/model.h"

constexpr int DEFAULT_VISITS = 3;

/* The last backtest and its visit count. */
typedef struct {
    size_t visits;
    const Backtest *backtest;
} CachedBacktest;

/* A backtest scores single subjects' curves, which say nothing of a difference between arms. */
static GpCriterion get_backtest_criterion(const GpStudy *study)
{
    return gp_get_criterion(study) == CRITERION_DIFFERENCE ? CRITERION_RECOVERY
                                                           : gp_get_criterion(study);
}

static uint64_t hash_backtest_inputs(const Study *study)
{
    const uint64_t key = hash_word(hash_word(gp_hash_fit_inputs(&study->gp), study->seed),
                                   gp_get_criterion(&study->gp));
    return hash_bytes(key, study->gp.grid.items, study->gp.grid.count * sizeof(double));
}

/* Returns the cached backtest or runs one. If `visits` is 0 and `prefer_cached` is set, any cached
 * visit count is accepted. */
static const CachedBacktest *get_backtest(Call *call, size_t visits, bool prefer_cached)
{
    const GpStudy *study = &call->study->gp;
    const uint64_t key = hash_backtest_inputs(call->study);
    const CachedBacktest *cached = cache_get(&call->workspace->backtest, key);
    const size_t default_visits = study->design ? study->design->max_visit_count : DEFAULT_VISITS;
    if (!visits)
        visits = cached && prefer_cached ? cached->visits : default_visits;
    if (cached && cached->visits == visits)
        return cached;
    const Outliers outliers = find_study_outliers(call->scratch, study);
    const GpData *data = gp_get_data_with_regressors(call->scratch, study);
    if (is_screening_outliers(&study->settings.fit))
        data = remove_outliers(call->scratch, data, outliers, true);
    warn_about_outliers(call, outliers);
    const BacktestRequest request = {data,
                                     gp_get_fit_settings(call->scratch, study),
                                     study->grid,
                                     visits,
                                     get_backtest_criterion(study),
                                     call->study->seed};
    Pool *pool = pool_new();
    const CachedBacktest entry = {visits,
                                  gp_run_backtest(pool, &request, call->monitor, call->error)};
    if (!entry.backtest) {
        pool_free(pool);
        return nullptr;
    }
    cached = COPY(pool, CachedBacktest, &entry, 1);
    cache_put(&call->workspace->backtest, key, pool, cached);
    return cached;
}

static void report_methods(Call *call, const Backtest *backtest)
{
    static const char *const columns[] = {"method", "error", "coverage", "verdict"};
    const BacktestScore *reference = &backtest->methods[0];
    ResultTable *table = result_add_table(call->result, "methods", columns, COUNT_OF(columns), 0);
    for (size_t m = 0; m < backtest->method_count; m++) {
        const BacktestScore *method = &backtest->methods[m];
        cell_add_string(table, method->name);
        cell_add_number(table, method->error);
        cell_add_number(table, method->coverage);
        cell_add_string(table, m ? format_error_comparison(call->scratch, method->error,
                                                           reference->error, method->difference_se)
                                 : "");
    }
}

bool report_backtest(Call *call, size_t visit_count)
{
    const CachedBacktest *cached = get_backtest(call, visit_count, false);
    if (!cached)
        return false;
    const Backtest *backtest = cached->backtest;
    const GpSource *source = &call->study->gp.source;
    Result *result = call->result;
    result_add_bool(result, "replayed", backtest->is_replayed);
    result_add_count(result, "subjects", nullptr, backtest->subject_count);
    result_add_count(result, "folds", nullptr, backtest->fold_count);
    result_add_heading(result, "Backtest on %zu held-out subjects", backtest->subject_count);
    if (backtest->is_replayed) {
        result_add_count(result, "visits", nullptr, cached->visits);
        result_add_note(result,
                        "The model was fitted without them, saw each at %zu of %zu times, and "
                        "predicted the rest.",
                        cached->visits, backtest->times.count);
    } else {
        result_add_note(result,
                        "Too few subjects share their visit times to replay a schedule, so this "
                        "tests the model and not a design: each visit was predicted from that "
                        "subject's others.");
    }
    report_methods(call, backtest);
    if (gp_has_regressors(&call->study->gp.arms))
        result_add_note(result,
                        "Predictions use each subject's arm and covariates, except the paper's, "
                        "which pool all subjects. The schedule is designed for %s.",
                        criterion_get_name(get_backtest_criterion(&call->study->gp)));
    result_add_note(result,
                    "The error is the root mean square, in units of %s. Coverage is the share "
                    "of measurements inside their 95%% bands.",
                    source->value_name);
    result_explain(result,
                   "The subjects were dealt at random into %zu fold%s, and the fit and the design "
                   "made afresh without each. error = sqrt(mean (measured - predicted)^2) = %s.",
                   backtest->fold_count, get_plural_suffix(backtest->fold_count),
                   format_number_brief(backtest->methods[0].error).text);
    result_explain(result,
                   "A difference is clear if it exceeds two standard errors, taken over "
                   "subjects; against \"%s\" that is %s.",
                   backtest->methods[1].name,
                   format_number_brief(2 * backtest->methods[1].difference_se).text);
    result_add_hint(result, "`plot backtest` shows where in time the errors fall.");
    return true;
}

bool draw_backtest_errors(Call *call, size_t visit_count, Figure *figure)
{
    const CachedBacktest *cached = get_backtest(call, visit_count, true);
    if (!cached)
        return false;
    const Backtest *backtest = cached->backtest;
    const GpSource *source = &call->study->gp.source;
    for (size_t m = 0; m < backtest->method_count; m++) {
        const BacktestScore *method = &backtest->methods[m];
        const char *label = pool_format(figure->pool, "%s: %s", method->name,
                                        format_number_brief(method->error).text);
        figure_add_layer(figure, (Layer){LAYER_LINE, label, (int)m,
                                         .has_markers = backtest->times.count < 40,
                                         .count = backtest->times.count, .x = backtest->times.items,
                                         .y = method->by_time});
    }
    figure->title = backtest->is_replayed
                        ? pool_format(figure->pool, "Held-out error with %zu visit%s a subject",
                                      cached->visits, get_plural_suffix(cached->visits))
                        : "Held-out error of single visits";
    figure->x.label = source->time_name;
    figure->y = (Axis){.label = pool_format(figure->pool, "error in %s", source->value_name),
                       .from_zero = true};
    figure->caption = backtest->is_replayed
                          ? "Lower is better; a line dips at the times that its schedules visit."
                          : "Lower is better; the legend gives each error over all times.";
    return true;
}
