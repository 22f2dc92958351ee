/* The factorial fit, posterior, export effects, predict and best commands. */
#include "report/factorial/analysis.h"

#include "command/common/commands.h"
#include "command/factorial/arguments.h"
#include "io/import/factorial_columns.h"
#include "report/factorial/optimum.h"
#include "session/input.h"
#include "session/output.h"
#include "workflow/factorial/optimisation.h"

#include <string.h>

static constexpr int MAX_PREDICTIONS = 100000;

static const Option interval_options[] = {
    {"level", VALUE_POSITIVE, "probability of the intervals (0.95)", nullptr},
    {},
};

static bool read_interval_level(const Call *call, double *level)
{
    *level = option_get_number(call, "level", 0.95);
    return (*level >= 0.01 && *level <= 0.999999) ||
           FAIL(call->error, "level is a probability from 0.01 to 0.999999, such as 0.9");
}

const Command factorial_fit_command = {
    .name = "fit",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .summary = "the analysis of variance, and the noise it leaves",
    .details =
        "Each term is adjusted for all that do not contain it (type II), so the F tests depend on "
        "neither the order of the terms nor the prior. "
        "Replicates give a test for lack of fit. A saturated model gets Lenth's margins in "
        "place of F tests. It also points out a run that lies far from the rest, "
        "interactions that the terms leave out, and a response that is better on a log scale.",
    .example = "model factorial; load warpbreaks; terms 2fi; fit",
    .run = report_anova,
};

static bool run_posterior(Call *call)
{
    double level;
    const EffectPosterior *posterior =
        read_interval_level(call, &level) ? call_get_posterior(call) : nullptr;
    if (!posterior)
        return false;
    const FactorialAnalysis analysis = prepare_analysis(call, posterior, level);
    report_posterior(call, &analysis);
    return true;
}

const Command posterior_command = {
    .name = "posterior",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .summary = "the effects, with their intervals",
    .details =
        "Under a flat prior these are the least squares estimates and confidence intervals. JSON "
        "has the mean and covariance of u itself, with null for what cannot be estimated.",
    .example = "model factorial; load reactor; terms 2fi; posterior",
    .options = interval_options,
    .run = run_posterior,
};

static bool run_export_effects(Call *call)
{
    double level;
    const EffectPosterior *posterior =
        read_interval_level(call, &level) ? call_get_data_posterior(call) : nullptr;
    if (!posterior)
        return false;
    const FactorialAnalysis analysis = prepare_analysis(call, posterior, level);
    CsvWriter csv = {.text.pool = call->scratch};
    const size_t row_count = write_effects_csv(call, &analysis, &csv);
    return call_write_table(call, call->words[0], OUTPUT_DERIVED, &csv, row_count, "effect");
}

const Command export_effects_command = {
    .name = "export effects",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DATA,
    .syntax = {"FILE", 1, 1, .kind = VALUE_FILE},
    .summary = "write the effects and their intervals",
    .example = "model factorial; load reactor; export effects effects.csv",
    .options = interval_options,
    .shared_options = output_options,
    .run = run_export_effects,
};

static bool list_all_combinations(Call *call, Runs *runs)
{
    const LinearModel *model = call->study->factorial.layout;
    if (model->region)
        return FAIL(call->error,
                    "name the settings to predict at, as FACTOR=VALUE, or give a file of runs");
    const size_t count = model_count_cells(model);
    if (count > MAX_PREDICTIONS)
        return FAIL(call->error,
                    "there are more than %d level combinations; name the levels, or "
                    "give a file of runs",
                    MAX_PREDICTIONS);
    *runs = build_full_factorial(call->scratch, model);
    return true;
}

static bool read_prediction_runs(Call *call, Runs *runs)
{
    if (!call->word_count) {
        uint8_t *run = NEW(call->scratch, uint8_t, MAX_RUN_SIZE);
        size_t named;
        *runs = (Runs){1, run};
        return parse_run_options(call, nullptr, run, &named) &&
               (named || list_all_combinations(call, runs));
    }
    if (!reject_factor_options(call))
        return false;
    if (!is_run_file_argument(call))
        return parse_run_arguments(call, runs);
    const Table *table = call_read_table(call, call->scratch, call->words[0], nullptr);
    if (table && table->row_count > MAX_PREDICTIONS)
        return FAIL(call->error, "%s has more than %d runs to predict", table->name,
                    MAX_PREDICTIONS);
    return table && read_runs_from_table(call, table, runs);
}

static bool run_predict(Call *call)
{
    double level;
    Runs runs;
    const EffectPosterior *posterior = call_get_data_posterior(call);
    if (!posterior || !read_prediction_runs(call, &runs) || !read_interval_level(call, &level) ||
        !check_prediction_runs(call, runs))
        return false;
    const FactorialAnalysis analysis = prepare_predictions(call, posterior, level);
    const Prediction *predictions = predict_runs(call, &analysis, runs);
    if (!predictions)
        return false;
    const char *path = option_get_text(call, "to", nullptr);
    if (path) {
        CsvWriter csv = {.text.pool = call->scratch};
        write_predictions_csv(call, runs, predictions, &csv);
        if (!call_write_table(call, path, OUTPUT_DERIVED, &csv, runs.count, "prediction"))
            return false;
    } else {
        report_predictions(call, runs, predictions, level);
    }
    explain_predictions(call, &analysis);
    return true;
}

static const Option predict_options[] = {
    {"to", VALUE_FILE, "write the predictions to this CSV file", nullptr},
    {"level", VALUE_POSITIVE, "probability of the intervals (0.95)", nullptr},
    OVERWRITE_OPTION,
    {},
};

const Command factorial_predict_command = {
    .name = "predict",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .syntax = {"[FILE|RUN...|FACTOR=LEVEL...]", 0, MAX_PREDICTIONS, .kind = VALUE_FILE},
    .summary = "the response at given levels, with intervals",
    .details = "Alone, it predicts every level combination. Factors that are not given a level are "
               "averaged over. Runs are typed as for evaluate.",
    .example = "model factorial; load wool transform=log; predict len=350 amp=8 load=40",
    .options = predict_options,
    .shared_options = table_options,
    .any_options = true,
    .run = run_predict,
};

static bool run_best(Call *call)
{
    if (!require_factors(&call->study->factorial, call->error))
        return false;
    const bool minimise = call->word_count ? strcmp(call->words[0], "lowest") == 0
                                           : call->study->factorial.settings.minimise;
    const bool uses_goals = !call->word_count && has_goals(call);
    if (uses_goals || call->study->factorial.layout->region)
        return report_region_optimum(call, uses_goals, minimise);
    return report_best(call, minimise, option_get_count(call, "top", 5));
}

static const Option best_options[] = {
    {"top", VALUE_COUNT, "how many combinations to list (5)", nullptr},
    {},
};

const Command best_command = {
    .name = "best",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .syntax = {"[highest|lowest]", 0, 1, VALUE_CHOICE, "highest|lowest"},
    .summary = "the best settings, and how sure they are",
    .details = "Ranks the combinations that are not forbidden by their posterior mean, and gives "
               "each one's probability of being the best of all. Where a clear effect is aliased "
               "with an omitted term, either may be its cause, and a factor whose best level "
               "depends on which is undecided. With continuous factors or a mixture it searches "
               "the region, and gives intervals for the optimum's location and value. After `goal` "
               "it finds the most desirable compromise, and the probability of meeting every "
               "specification; highest or lowest ignores the goals.",
    .example = "model factorial; load reactor; terms 2fi; best",
    .options = best_options,
    .run = run_best,
};
