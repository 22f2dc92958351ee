/* Predictions at given levels, and the ranking of level combinations. */
#include "factorial/analysis/optimum.h"
#include "report/factorial/analysis.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/runs.h"
#include "study/factorial_region.h"
#include "workflow/factorial/forbid.h"

#include <string.h>

#define MEAN_NAMES "mean sd lower upper"
#define PREDICTION_NAMES MEAN_NAMES " run_lower run_upper"

bool check_prediction_runs(Call *call, Runs runs)
{
    const FactorialStudy *study = &call->study->factorial;
    const Factors factors = study->factors;
    size_t outside_count = 0;
    for (size_t r = 0; study->layout->region && r < runs.count; r++) {
        uint8_t run[MAX_RUN_SIZE];
        memcpy(run, model_get_run(study->layout, runs, r), study->layout->run_size);
        for (size_t f = 0; f < factors.count; f++) {
            const FactorRange range = factors.items[f].range;
            if (run[f] != ANY_LEVEL)
                continue;
            if (range.kind == FACTOR_COMPONENT)
                return FAIL(call->error,
                            "a prediction needs the amount of every component, but '%s' has none",
                            factors.items[f].name);
            run_set_setting(run, factors.count, f, (range.low + range.high) / 2);
        }
        if (!factors_check_mixture_sum(factors, run, call->error))
            return false;
        outside_count += !factors_check_run(factors, run, false, nullptr);
    }
    if (outside_count)
        result_warn(call->result,
                    "%zu prediction%s outside the region, where the polynomial may not hold.",
                    outside_count, outside_count == 1 ? " is" : "s are");
    return true;
}

const Prediction *predict_runs(Call *call, const FactorialAnalysis *analysis, Runs runs)
{
    const FactorialStudy *study = &call->study->factorial;
    Prediction *predictions = NEW(call->scratch, Prediction, runs.count);
    for (size_t r = 0; r < runs.count; r++) {
        if (!monitor_report_progress(call->monitor, "predicting", (double)r / (double)runs.count,
                                     call->error))
            return nullptr;
        predictions[r] = predict_run(study, analysis, model_get_run(study->layout, runs, r));
    }
    return predictions;
}

void write_predictions_csv(Call *call, Runs runs, const Prediction *predictions, CsvWriter *csv)
{
    const FactorialStudy *study = &call->study->factorial;
    size_t count;
    const char **names = get_run_column_names(call->scratch, study, "", PREDICTION_NAMES, &count);
    csv_add_row(csv, names, count);
    for (size_t r = 0; r < runs.count; r++) {
        const uint8_t *run = model_get_run(study->layout, runs, r);
        for (size_t f = 0; f < study->factors.count; f++)
            csv_add_setting(csv, study->factors, run, f);
        for (size_t i = 0; i < COUNT_OF(predictions->values); i++)
            csv_add_rounded(csv, predictions[r].values[i]);
        csv_end_row(csv);
    }
}

void report_predictions(Call *call, Runs runs, const Prediction *predictions, double level)
{
    const FactorialStudy *study = &call->study->factorial;

    const bool averaged = has_incomplete_run(study->factors, runs);
    const bool with_run_interval = !averaged || runs.count > 1;
    ResultTable *table = add_runs_table(call, "predictions", "",
                                        with_run_interval ? PREDICTION_NAMES : MEAN_NAMES, 64);
    for (size_t r = 0; r < runs.count; r++) {
        cell_add_run(table, study->factors, model_get_run(study->layout, runs, r));
        for (size_t i = 0; i < COUNT_OF(predictions->values) - (with_run_interval ? 0 : 2); i++)
            cell_add_number(table, predictions[r].values[i]);
    }
    result_add_note(
        call->result, "Intervals are %g%%, for the mean of %s%s%s.%s", 100 * level,
        factorial_get_response_name(call->scratch, study),
        with_run_interval ? " and for one more run" : "",
        study->data.blocks ? ", in an average block" : "",
        !averaged ? ""
        : study->layout->region
            ? " Factors without a setting are at their centres, or averaged over if categorical."
            : " Factors without a level are averaged over.");
}

static void report_prediction_warnings(Call *call, const FactorialAnalysis *analysis)
{
    report_omitted_aliases(call, analysis->aliases);
    warn_of_alias_mixture(call, &analysis->mixture);
    if (call->study->factorial.settings.logarithmic)
        result_add_note(call->result,
                        "The model is of logarithms, so a mean here is a geometric mean, "
                        "and an sd is that of its logarithm.");
    report_fit_warnings(call, analysis->posterior);
    report_lack_of_fit(call, analysis->posterior->fit, false);
}

void explain_predictions(Call *call, const FactorialAnalysis *analysis)
{
    report_prediction_warnings(call, analysis);
    result_explain(call->result,
                   "mean = x' m_N and sd^2 = x' S_N x; a run adds the noise s = %s. "
                   "Intervals are +- %.3f sd.",
                   format_number_brief(analysis->posterior->noise.variance).text,
                   analysis->quantile);
    result_add_hint(call->result, "Next: best, or plot interactions.");
}

/* Adds the heading, and the levels in JSON, with null for an inert or undecided factor. */
static void report_best_levels(Call *call, const OptimumRanking *ranking, bool minimise)
{
    const FactorialStudy *study = &call->study->factorial;
    StringBuffer decided = {.pool = call->scratch}, undecided = {.pool = call->scratch};
    json_t *levels = json_array(), *undecided_names = json_array();
    for (size_t f = 0; f < study->factors.count; f++) {
        const Factor *factor = &study->factors.items[f];
        const uint8_t level = ranking->items[0].run[f];
        const bool has_level = level != ANY_LEVEL && !ranking->undecided[f];
        json_array_append_new(levels, has_level ? json_integer(level) : json_null());
        if (has_level) {
            buffer_append_format(&decided, " %s=%s", factor->name, factor->labels[level]);
        } else if (level != ANY_LEVEL) {
            buffer_append_format(&undecided, "%s%s", undecided.length ? ", " : " undecided in ",
                                 factor->name);
            json_array_append_new(undecided_names, text_to_json(factor->name));
        }
    }
    result_add_heading(call->result, "%s %s:%s%s%s", minimise ? "Lowest" : "Highest",
                       factorial_get_response_name(call->scratch, study),
                       buffer_get_string(&decided), decided.length && undecided.length ? ";" : "",
                       buffer_get_string(&undecided));
    result_add_json(call->result, "best", levels);
    result_add_json(call->result, "undecided", undecided_names);
}

static void report_ranking(Call *call, const FactorialAnalysis *analysis, OptimumRanking ranking,
                           bool minimise)
{
    const FactorialStudy *study = &call->study->factorial;
    const RankedCombination *best = &ranking.items[0];
    Result *result = call->result;
    report_best_levels(call, &ranking, minimise);
    ResultTable *table = add_runs_table(call, "contenders", "", "mean lower upper probability", 0);
    for (const RankedCombination *candidate = best; candidate < best + ranking.count; candidate++) {
        const Prediction prediction = predict_run(study, analysis, candidate->run);
        cell_add_run(table, study->factors, candidate->run);
        cell_add_number(table, prediction.mean);
        cell_add_number(table, prediction.lower);
        cell_add_number(table, prediction.upper);
        cell_add_number(table, candidate->probability);
    }
    result_add_number(result, "mean", nullptr, back_transform(study, best->value), nullptr);
    result_add_number(result, "probability", nullptr, best->probability, nullptr);
    const double percent = 100 * best->probability;
    result_add_note(
        result,
        "The probability that %s is really the best%s is %s. Intervals are 95%%, for the mean.",
        memchr(ranking.undecided, true, study->factors.count) ? "the first row" : "it",
        study->forbidden_count ? " allowed" : "",
        percent > 99.5  ? "over 99%"
        : percent < 0.5 ? "under 1%"
                        : pool_format(call->scratch, "%.0f%%", percent));
    if (!ranking.is_exact)
        result_add_note(result, "The combinations are too many to try all in every draw, so the "
                                "probabilities may be too high.");
    result_explain(result,
                   "The probability is the share of %zu draws of u from the posterior in "
                   "which the combination has the %s x'u.",
                   ranking.draw_count, minimise ? "lowest" : "highest");
}

bool report_best(Call *call, bool minimise, size_t count)
{
    const FactorialStudy *study = &call->study->factorial;
    const EffectPosterior *posterior = call_get_data_posterior(call);
    if (!posterior)
        return false;
    if (!posterior_is_proper(posterior))
        return FAIL(call->error,
                    "the combinations cannot all be compared, since %s; drop those terms, add "
                    "runs, or use a proper prior such as `prior auto`",
                    describe_inestimable(call->scratch, study->factors, posterior->fit));
    const FactorialProblem constraints = get_constraint_problem(study);
    const FactorialAnalysis analysis = prepare_predictions(call, posterior, 0.95);
    const RankingRequest request = {
        minimise, count, &constraints,
        random_new_stream(call->scratch, call->study->seed, study->stage_count, STREAM_BEST),
        analysis.mixture};
    if (count > MAX_RANKED_COMBINATIONS)
        return FAIL(call->error, "top=%zu exceeds the maximum of %d", count,
                    MAX_RANKED_COMBINATIONS);
    OptimumRanking ranking;
    if (!rank_best_combinations(call->scratch, posterior, request, call->monitor, &ranking,
                                call->error))
        return false;
    if (!ranking.count)
        return FAIL(call->error, "no combination was found that is not forbidden");
    report_ranking(call, &analysis, ranking, minimise);
    report_prediction_warnings(call, &analysis);
    result_add_hint(call->result, "Next: design runs=N to be surer; best %s for the other end.",
                    minimise ? "highest" : "lowest");
    return true;
}
