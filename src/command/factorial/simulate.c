/* The factorial simulate, observe simulated, simulate strategies and truth commands. */
#include "command/common/commands.h"
#include "command/factorial/observe.h"
#include "report/common/strategy_comparison.h"
#include "report/factorial/describe.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/plot_effects.h"
#include "session/choice_reset.h"
#include "study/factorial_responses.h"
#include "workflow/factorial/simulator.h"
#include "workflow/factorial/stages.h"

#include <gsl/gsl_randist.h>
#include <math.h>

constexpr int MAX_STAGES = 50;
constexpr int MAX_SIMULATED_RUNS = 1000;
constexpr int MAX_REPEATS = 1000;

static const Option simulator_options[] = {
    {"noise", VALUE_POSITIVE, "the true variance of a run's error", nullptr},
    {"noise_sd", VALUE_POSITIVE, "the square root of noise", nullptr},
    {"size", VALUE_POSITIVE, "sd of a real main effect u, in noise sds (2)", nullptr},
    {"active", VALUE_POSITIVE, "the share of factors that matter (0.6)", nullptr},
    {},
};

/* Creates a simulator from the call's argument and options. May load data or declare factors. */
static const FactorialSimulator *read_simulator(Call *call)
{
    const SimulatorOptions options = {option_get_variance(call, "noise", "noise_sd", NAN),
                                      option_get_number(call, "size", NAN),
                                      option_get_number(call, "active", NAN)};
    if (options.noise > 1e30 || options.noise < 1e-30 || options.effect_size > 1e6 ||
        options.effect_size < 1e-6 || options.active_fraction > 1) {
        error_set(call->error, "noise= goes from 1e-30 to 1e30, size= from 1e-6 to 1e6, and "
                               "active= up to 1");
        return nullptr;
    }
    const char *setup_command =
        call->word_count
            ? pool_format(call->scratch, "load %s", command_quote(call->scratch, call->words[0]))
        : call->study->factorial.layout ? nullptr
                                        : "factors 2^5";
    const Study previous = *call->study;
    if (setup_command && !call_run_nested(call, setup_command, nullptr))
        return nullptr;
    if (setup_command && previous.factorial.data.runs.count)
        report_choice_changes(call, &previous);
    return simulator_create(call, options);
}

static bool run_simulate(Call *call)
{
    const FactorialStudy *old_study = &call->study->factorial;
    const size_t discarded_count = old_study->simulator ? 0 : old_study->data.runs.count;
    const FactorialSimulator *simulator = read_simulator(call);
    if (!simulator)
        return false;
    FactorialStudy *study = &call_edit_study(call)->factorial;
    study->simulator = simulator;
    factorial_clear_observations(call->study_pool, study);
    study->pending = (DesignList){};
    result_add_string(call->result, nullptr, "factors",
                      describe_levels(call->scratch, study->factors));
    result_add_number(call->result, "noise", nullptr, simulator->noise, nullptr);
    result_add_number(call->result, nullptr, "noise sd", sqrt(simulator->noise), nullptr);
    if (discarded_count)
        result_warn(call->result,
                    "The simulation starts without data; `undo` brings back the %zu "
                    "observations.",
                    discarded_count);
    result_explain(call->result, "A simulated run gives x'u plus normal noise of variance %s.",
                   format_number_brief(simulator->noise).text);
    result_add_hint(call->result, "Next: design runs=N, observe simulated, plot truth.");
    return true;
}

const Command factorial_simulate_command = {
    .name = "simulate",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .syntax = {"[DATA]", 0, 1, .kind = VALUE_DATA},
    .summary = "start on a made-up process whose truth is known",
    .details =
        "With a data set, named or loaded, the truth is its least squares fit. Otherwise the "
        "effects of the current terms are drawn from your prior, if you gave sd= or covariance=, "
        "or else so that only some factors matter. The study starts again without observations.",
    .example = "model factorial; simulate; design runs=8; observe simulated; show truth",
    .options = simulator_options,
    .run = run_simulate,
};

static const FactorialSimulator *require_simulator(Call *call)
{
    const FactorialSimulator *simulator = call->study->factorial.simulator;
    if (!simulator)
        error_set(call->error, "nothing is being simulated; start with `simulate`");
    return simulator;
}

/* Returns for each row the error that it shares with its whole plot; 0 without whole plots. */
static const double *draw_plot_errors(Call *call, const FactorialRows *rows, const gsl_rng *rng)
{
    const FactorialStudy *study = &call->study->factorial;
    const size_t count = rows->runs.count;
    double *errors = NEW(call->scratch, double, count), *drawn = NEW(call->scratch, double, count);
    if (!rows->plots)
        return errors;
    const double ratio = isnan(study->settings.ratio) ? 1 : study->settings.ratio;
    InternTable plots = {.pool = call->scratch};
    for (size_t r = 0; r < count; r++) {
        drawn[plots.count] = gsl_ran_gaussian_ziggurat(rng, sqrt(ratio * study->simulator->noise));
        errors[r] = drawn[intern_add_string(&plots, rows->plots[r])];
    }
    result_add_note(call->result, "Each whole plot has an error of its own, at ratio=%g.", ratio);
    return errors;
}

static bool run_observe_simulated(Call *call)
{
    const FactorialSimulator *simulator = require_simulator(call);
    FactorialRows rows;
    if (!simulator || !get_pending_rows(call, &rows))
        return false;
    const FactorialStudy *study = &call->study->factorial;
    const gsl_rng *rng =
        random_new_stream(call->scratch, call->study->seed, study->stage_count, STREAM_RESPONSES);
    const double *plot_errors = draw_plot_errors(call, &rows, rng);
    double *values = NEW(call->scratch, double, rows.runs.count);
    for (size_t r = 0; r < rows.runs.count; r++) {
        values[r] = simulator_get_mean(simulator, model_get_run(study->layout, rows.runs, r)) +
                    gsl_ran_gaussian_ziggurat(rng, sqrt(simulator->noise)) + plot_errors[r];
        values[r] = simulator->logarithmic ? exp(values[r]) : values[r];
    }
    rows.values = values;
    result_add_numbers(call->result, "values", values, rows.runs.count);
    return factorial_observe_rows(call, &rows, "simulated");
}

const Command factorial_observe_simulated_command = {
    .name = "observe simulated",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .summary = "have the simulated process answer the design",
    .example = "model factorial; simulate; orthogonal; observe simulated",
    .run = run_observe_simulated,
};

/* Returns the posterior and reports its RMSE against the true effects. Fails if the transforms
 * differ. */
static const EffectPosterior *compare_posterior_to_truth(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    const FactorialSimulator *simulator = require_simulator(call);
    if (simulator && simulator->logarithmic != (bool)study->settings.logarithmic) {
        error_set(call->error, "the truth's effects are on another scale; `set transform=%s`",
                  simulator->logarithmic ? "log" : "none");
        return nullptr;
    }
    const EffectPosterior *posterior = simulator ? call_get_posterior(call) : nullptr;
    if (posterior && posterior_is_proper(posterior)) {
        const double error = simulator_compute_rmse(simulator, posterior);
        result_add_number(call->result, "error", nullptr, error, nullptr);
        result_add_note(call->result,
                        "Predictions are off by %s (root mean square); the posterior "
                        "expects %s.",
                        format_number_brief(error).text,
                        format_number_brief(posterior_compute_rms_sd(posterior)).text);
    }
    if (posterior) {
        report_unmodelled_terms(call, simulator, study->layout);
        report_noise_conflict(call, posterior);
    }
    return posterior;
}

static bool run_show_truth(Call *call)
{
    const EffectPosterior *posterior = compare_posterior_to_truth(call);
    if (!posterior)
        return false;
    const FactorialStudy *study = &call->study->factorial;
    const double *u = simulator_get_effects(call->scratch, study->simulator, study->layout);
    const ReportedEffects effects = get_reported_effects(call->scratch, study, posterior, true);
    const FactorialAnalysis analysis = {posterior, .level = 0.95,
                                        .quantile = noise_compute_quantile(posterior->noise, 0.95)};
    static const char *const columns[] = {"effect", "truth", "estimate", "sd", "in 95% interval"};
    ResultTable *table = result_add_table(call->result, "effects", columns, COUNT_OF(columns), 64);
    for (const ReportedEffect *row = effects.items; row < effects.items + effects.count; row++) {
        const PosteriorEstimate estimate = row->estimate;
        const double value = effect_compute_value(study->layout, &row->effect, u);
        cell_add_string(table, row->name);
        cell_add_number(table, value);
        cell_add_number(table, estimate.mean);
        cell_add_number(table, estimate.sd);
        cell_add_string(table, isnan(estimate.sd) ? nullptr
                               : fabs(value - estimate.mean) <= compute_margin(&analysis, estimate)
                                   ? "yes"
                                   : "no");
    }
    result_add_numbers(call->result, "u", u, study->layout->parameter_count);
    return true;
}

const Command factorial_show_truth_command = {
    .name = "show truth",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .summary = "reveal the simulated effects, beside their estimates",
    .example = "model factorial; simulate; orthogonal; observe simulated; show truth",
    .run = run_show_truth,
};

static bool draw_truth(Call *call, Figure *figure)
{
    const EffectPosterior *posterior = compare_posterior_to_truth(call);
    if (!posterior)
        return false;
    const FactorialStudy *study = &call->study->factorial;
    const ReportedEffects effects = select_effects_to_draw(
        figure->pool, get_reported_effects(figure->pool, study, posterior, true));
    const double *u = simulator_get_effects(figure->pool, study->simulator, study->layout);
    double *x = NEW(figure->pool, double, effects.count);
    for (size_t e = 0; e < effects.count; e++)
        x[e] = effect_compute_value(study->layout, &effects.items[e].effect, u);
    figure->title = "The truth against the posterior";
    figure->caption = "About 19 intervals in 20 should hold the truth.";
    draw_effect_rows(call, figure, posterior, effects, false);
    figure_add_layer(figure, (Layer){LAYER_POINTS, "truth", 1, .count = effects.count, .x = x,
                                     .y = make_positions(figure->pool, effects.count, 0)});
    return true;
}

const Command factorial_plot_truth_command = {
    .name = "plot truth",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .summary = "reveal the simulated effects against the posterior",
    .example = "model factorial; simulate; design runs=12; observe simulated; plot truth",
    .draw = draw_truth,
};

static bool run_strategies(Call *original)
{
    /* a copy, so that creating a simulator does not edit the study */
    Call isolated = *original, *call = &isolated;
    isolated.study_pool = isolated.scratch;
    const FactorialSimulator *simulator = call->study->factorial.simulator;
    if ((!simulator || call->word_count || has_any_option(call, simulator_options)) &&
        !(simulator = read_simulator(call)))
        return false;
    const FactorialStudy *study = &call->study->factorial;
    const bool use_true_terms = !original->study->factorial.layout && study->terms == TERMS_MAIN;
    const LinearModel *model = use_true_terms ? simulator->layout : study->layout;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a study with a simulator has a model */
    const size_t default_run_count = (model->parameter_count + 7) / 8 * 4;
    FactorialSimulation simulation = {simulator,
                                      call->study->seed,
                                      STREAM_STRATEGIES,
                                      .stages = option_get_count(call, "stages", 4),
                                      .batch_size =
                                          option_get_count(call, "runs", default_run_count),
                                      .repeats = option_get_count(call, "repeats", 40)};
    if (simulation.stages > MAX_STAGES ||
        simulation.batch_size > MAX_SIMULATED_RUNS / simulation.stages ||
        simulation.repeats > MAX_REPEATS)
        return FAIL(call->error,
                    "a comparison takes at most %d stages, %d runs in all, and %d repeats",
                    MAX_STAGES, MAX_SIMULATED_RUNS, MAX_REPEATS);
    StrategyComparison comparison;
    if (!prepare_strategy_simulation(call, model, &simulation) ||
        !factorial_compare_strategies(call->scratch, &simulation, &comparison, call->monitor,
                                      call->error))
        return false;
    FactorialStudy labelled = *study;
    labelled.settings.logarithmic = simulator->logarithmic;
    comparison.error_name = pool_format(call->scratch, "error of predicted %s",
                                        get_response_label(call->scratch, &labelled));
    report_comparison(call, &comparison);
    result_explain(call->result,
                   "The error is the root mean square, over all feasible runs, "
                   "of the posterior mean less the truth; the noise is taken as known.");
    return true;
}

static const Option strategy_options[] = {
    {"stages", VALUE_COUNT, "in each experiment (4)", nullptr},
    {"runs", VALUE_COUNT, "in each stage (about half the parameters)", nullptr},
    {"repeats", VALUE_COUNT, "of each experiment (40)", nullptr},
    {},
};

const Command factorial_strategies_command = {
    .name = "simulate strategies",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_TEACHING,
    .syntax = {"[DATA]", 0, 1, .kind = VALUE_DATA},
    .summary = "compare ways to choose runs, by simulation",
    .details = "Sequential finds each batch given those before, and one at a time each run. Static "
               "finds all runs at once and makes them in random order; orthogonal repeats the "
               "smallest orthogonal design. It uses the simulated truth, or makes one as simulate "
               "would; a study without factors takes the truth's terms. The study does not change.",
    .example = "model factorial; factors A:2 B:2 C:3; terms 2fi; simulate strategies stages=3",
    .options = strategy_options,
    .shared_options = simulator_options,
    .run = run_strategies,
};
