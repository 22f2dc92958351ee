/* The GP simulate, observe simulated, simulate strategies and backtest commands. */
#include "base/hash.h"
#include "command/common/commands.h"
#include "command/gp/curve_input.h"
#include "gp/simulate/strategies.h"
#include "report/common/strategy_comparison.h"
#include "report/gp/backtest.h"
#include "workflow/gp/model.h"
#include "workflow/gp/population.h"

#include <math.h>

constexpr int MAX_PILOT_VISITS = 2000000;
constexpr int MAX_STAGES = 100;
constexpr int MAX_REPEATS = 10000;
constexpr int MAX_ENROLLED = 1000;

static const Option population_options[] = {
    {"difference", VALUE_NUMBER, "the true difference from control at the last time", nullptr},
    /* the others describe a Gaussian process */
    {"kernel", VALUE_CHOICE, "the true kernel (se)", POPULATION_KERNELS},
    {"variance", VALUE_POSITIVE, "the true variance between subjects (1)", nullptr},
    {"length", VALUE_POSITIVE, "the true length scale (a quarter of the grid)", nullptr},
    {"noise", VALUE_POSITIVE, "the true noise variance (a twentieth of that)", nullptr},
    {"subject_sd", VALUE_POSITIVE, "the square root of variance", nullptr},
    {"noise_sd", VALUE_POSITIVE, "the square root of noise", nullptr},
    {"mean", VALUE_NUMBER, "the level that the true mean varies about (0)", nullptr},
    {},
};

/* Builds the population from the first available of: the data set argument, kernel options, the
 * study's simulator or data, a default Gaussian process. */
static bool build_population(Call *call, Pool *pool, Population *population, GpSource *source)
{
    const GpStudy *study = &call->study->gp;
    const bool has_options = has_any_option(call, population_options + 1);
    if (call->word_count) {
        CurveInput curves;
        if (has_options)
            return FAIL(call->error, "real subjects have no kernel to set; name data or describe a "
                                     "population, but not both");
        if (!call_read_curves(call, call->words[0], CURVES_LOAD, &curves))
            return false;
        *source = curves.source;
        return build_data_population(call, pool, call->words[0], &curves.rows, &curves.arms,
                                     population);
    }
    *source = study->source;
    if (!has_options && (study->simulator || study->data->count))
        return build_study_population(call, pool, population);
    FitSettings process = gp_get_fit_settings(call->scratch, study);
    if (!has_options && is_covariance_supplied(&process.supplied))
        return build_kernel_population(call, pool, process, population);
    process.supplied = (SuppliedCovariance){};
    const int default_kernel =
        process.kernel == KERNEL_AUTO ? 0 : (int)(process.kernel - KERNEL_SE);
    process.kernel = KERNEL_SE + option_get_choice(call, "kernel", default_kernel);
    process.variance = option_get_variance(call, "variance", "subject_sd", process.variance);
    process.length = option_get_number(call, "length", process.length);
    process.noise = option_get_variance(call, "noise", "noise_sd", process.noise);
    process.mean = option_get_number(call, "mean", process.mean);
    return build_kernel_population(call, pool, process, population);
}

static bool read_population(Call *call, Pool *pool, Population *population, GpSource *source)
{
    const double difference = option_get_number(call, "difference", NAN);
    if (!build_population(call, pool, population, source))
        return false;
    if (!isnan(difference))
        return set_population_difference(call, pool, difference, population);
    bool has_effect = false;
    for (size_t i = 0; i < population->arm_count * population->times.count; i++)
        has_effect |= population->arm_effects[i] != 0;
    if (population->arm_count && !has_effect)
        result_add_note(call->result, "The arms do not differ; difference= gives them an effect.");
    return true;
}

/* Reads option `name` as an integer from 0 to `max_count`. */
static bool read_subject_option(Call *call, const char *name, size_t default_value,
                                size_t max_count, size_t *count)
{
    const double number = option_get_number(call, name, (double)default_value);
    if (!(number >= 0 && number <= (double)max_count && number == floor(number)))
        return FAIL(call->error, "%s must be a whole number from 0 to %zu", name, max_count);
    *count = (size_t)number;
    return true;
}

static bool run_simulate(Call *call)
{
    GpSimulator *simulator = NEW(call->study_pool, GpSimulator, 1);
    GpSource source;
    if (!read_population(call, call->study_pool, &simulator->population, &source))
        return false;
    const GpStudy *old_study = &call->study->gp;
    const bool replaces_real = old_study->data->count && !old_study->simulator;
    QuickDesignRequest pilot = {.grid = select_population_grid(&simulator->population, old_study),
                                .visit_count = option_get_count(call, "visits", 3),
                                .seed = simulator->population.seed};
    if (!check_visits_fit_grid(pilot.visit_count, pilot.grid, call->error) ||
        !read_subject_option(call, "subjects", MAX(10, 5 * simulator->population.arm_count),
                             MAX_PILOT_VISITS / pilot.visit_count, &pilot.subject_count))
        return false;
    const GpData *data = population_enrol_batch(
        call->study_pool, &simulator->population, &gp_empty_data, &pilot,
        schedules_choose(call->scratch, TIMING_RANDOM, nullptr, &pilot, call->error));
    simulator->id_count = data->subject_count;
    simulator->ids = data->ids;

    GpStudy *study = &call_edit_study(call)->gp;
    source.name = "simulated";
    const GpArms arms =
        build_population_arms(call->study_pool, &simulator->population, &study->arms, data);
    gp_study_load(call->study_pool, study, data, source);
    study->arms = arms;
    study->simulator = simulator;
    if (pilot.grid.items != study->grid.items)
        study->grid = (Times){};
    if (!data->count)
        study->stage_count = 0;

    Result *result = call->result;
    result_add_count(result, "subjects", nullptr, data->subject_count);
    result_add_count(result, "observations", nullptr, data->count);
    if (data->count)
        result_add_note(result,
                        "A new study starts with a pilot of %zu subject%s, each seen at %zu "
                        "random time%s. The model is not told the truth.",
                        pilot.subject_count, get_plural_suffix(pilot.subject_count),
                        pilot.visit_count, get_plural_suffix(pilot.visit_count));
    else
        result_add_note(result, "A new study starts, with no subjects yet.");
    if (replaces_real)
        result_add_note(result,
                        "It takes the place of your data, so that the two never mix; `undo` "
                        "brings them back.");
    result_add_hint(result,
                    "`design subjects=5 visits=3`, then `observe simulated` and `plot truth`.");
    return true;
}

const Command simulate_command = {
    .name = "simulate",
    .models = FOR_GP,
    .topic = TOPIC_TEACHING,
    .syntax = {"[DATA]", 0, 1, .kind = VALUE_DATA},
    .summary = "start a study on a population with a known truth",
    .details =
        "Name a dense data set, and its real subjects stand in for the population. Otherwise "
        "subjects are made up: like the fit if data are loaded, or else from a Gaussian "
        "process on the grid (0:20:1 if there is none). The options describe that process "
        "and leave the settings alone, so the model has to learn it; where an option is "
        "missing, a value given with `set` is used. The study starts again from a pilot with "
        "random visits.",
    .example = "simulate length=4 noise=0.1; design subjects=5 visits=3; observe simulated",
    .options = (const Option[]){{"subjects", VALUE_NUMBER,
                                 "subjects in the pilot (10, or 5 an arm); may be 0", nullptr},
                                {"visits", VALUE_COUNT, "random visits for each (3)", nullptr},
                                {}},
    .shared_options = population_options,
    .run = run_simulate,
};

/* Returns the simulator with the new subjects of `plan` added; nullptr if `plan` has a subject or
 * time that it cannot simulate. */
static const GpSimulator *extend_simulator(Call *call, const GpDesign *plan)
{
    const GpStudy *study = &call->study->gp;
    const GpSimulator *simulator =
        gp_simulator_add_subjects(call->study_pool, study->simulator, plan);
    const size_t *indices = gp_simulator_find_subjects(call->scratch, simulator, study->data);
    for (size_t i = 0; i < study->data->subject_count; i++)
        if (indices[i] != NOT_FOUND && indices[i] >= study->simulator->id_count) {
            error_set(call->error, "subject %s was not simulated, so it has no true curve to visit",
                      study->data->ids[i]);
            return nullptr;
        }
    for (size_t t = 0; t < plan->distinct_count; t++)
        if (!population_has_time(&simulator->population, plan->distinct_times[t])) {
            error_set(call->error,
                      "the population has no values at time %s; design on the grid "
                      "that it was made for, or `simulate` again",
                      format_number_exact(plan->distinct_times[t]).text);
            return nullptr;
        }
    return simulator;
}

static bool run_observe_simulated(Call *call)
{
    const GpStudy *study = &call->study->gp;
    const GpDesign *plan = study->design ? study->design : study->pending;
    if (!study->simulator)
        return FAIL(call->error, "there is no simulated population; start one with `simulate`");
    if (!plan)
        return FAIL(call->error, "there is no design to answer; make one with `design`");
    const GpSimulator *simulator = extend_simulator(call, plan);
    if (!simulator)
        return false;
    const size_t *indices = gp_simulator_find_subjects(call->scratch, simulator, plan);
    const uint8_t *arms = gp_simulator_find_arms(call->scratch, simulator, &study->arms, plan);
    double *values = NEW(call->scratch, double, plan->count);
    for (size_t i = 0; i < plan->subject_count; i++) {
        const size_t first = plan->row_offsets[i];
        population_measure(&simulator->population, indices[i], arms[i], study->stage_count + 1,
                           plan->times + first, gp_count_visits(plan, i), values + first);
    }
    GpRows rows = gp_data_get_rows(call->scratch, plan);
    rows.values = values;
    if (!gp_observe_rows(call, &rows, "simulated"))
        return false;
    call_edit_study(call)->gp.simulator = simulator;
    return true;
}

const Command observe_simulated_command = {
    .name = "observe simulated",
    .models = FOR_GP,
    .topic = TOPIC_TEACHING,
    .summary = "have the simulated population answer the design",
    .details = "Measures the current design's subjects at their visits, and adds the values as the "
               "next stage. Every visit is kept, whatever `dropout` and `missed` say.",
    .example = "simulate; design subjects=5 visits=3; observe simulated",
    .run = run_observe_simulated,
};

static bool read_simulation_options(Call *call, const Population *population,
                                    StrategySimulation *simulation)
{
    const GpSettings *settings = &call->study->gp.settings;
    const GpCriterion criterion = gp_resolve_criterion(settings, population->arm_count);
    const ScoredCurves scored_curves = criterion == CRITERION_DIFFERENCE ? SCORED_DIFFERENCE
                                       : criterion == CRITERION_MEAN     ? SCORED_MEAN
                                                                         : SCORED_CURVES;
    *simulation = (StrategySimulation){
        .population = population,
        .settings = gp_get_fit_settings(call->scratch, &call->study->gp),
        .batch = {.grid = select_population_grid(population, &call->study->gp),
                  .subject_count = option_get_count(call, "subjects", 4),
                  .visit_count = option_get_count(call, "visits", 3),
                  .criterion = criterion,
                  .effort = 0.02,
                  .seed = call->study->seed},
        .stage_count = option_get_count(call, "stages", 4),
        .replicate_count = option_get_count(call, "repeats", 10),
        .scored_curves = (ScoredCurves)option_get_choice(call, "error", (int)scored_curves)};
    if (simulation->scored_curves == SCORED_DIFFERENCE && !population->arm_count)
        return FAIL(call->error, "error=difference needs a population with arms");
    const QuickDesignRequest *batch = &simulation->batch;
    if (simulation->stage_count > MAX_STAGES || simulation->replicate_count > MAX_REPEATS ||
        batch->subject_count > MAX_ENROLLED / simulation->stage_count)
        return FAIL(call->error,
                    "a simulation takes at most %d stages, %d subjects over all "
                    "stages and %d repeats",
                    MAX_STAGES, MAX_ENROLLED, MAX_REPEATS);
    return check_visits_fit_grid(batch->visit_count, batch->grid, call->error) &&
           read_subject_option(call, "pilot", MAX(8, 4 * population->arm_count), MAX_ENROLLED,
                               &simulation->pilot_count);
}

/* Cumulative costs after the pilot. Non-adaptive strategies pay the stage cost once. */
static const double *compute_costs(Pool *pool, const StrategySimulation *simulation,
                                   const GpSettings *settings)
{
    const double subject_cost =
        settings->cost_subject + settings->cost_visit * (double)simulation->batch.visit_count;
    double *costs = NEW(pool, double, (STRATEGY_COUNT * simulation->stage_count));
    for (Strategy strategy = 0; strategy < STRATEGY_COUNT; strategy++)
        for (size_t stage = 1; stage <= simulation->stage_count; stage++) {
            const size_t subjects = stage * simulation->batch.subject_count;
            const size_t stage_count = strategy == STRATEGY_SEQUENTIAL ? stage
                                       : strategy == STRATEGY_SINGLE   ? subjects
                                                                       : 1;
            costs[strategy * simulation->stage_count + stage - 1] =
                subject_cost * (double)subjects + settings->cost_stage * (double)stage_count;
        }
    return costs;
}

static bool run_simulate_strategies(Call *call)
{
    static const char *const names[STRATEGY_COUNT] = {"sequential batch", "one at a time", "static",
                                                      "evenly spaced", "random"};
    const GpSettings *settings = &call->study->gp.settings;
    Population population;
    GpSource source;
    StrategySimulation simulation;
    if (!read_population(call, call->scratch, &population, &source) ||
        !read_simulation_options(call, &population, &simulation))
        return false;
    const bool cost_is_visits =
        settings->cost_visit == 1 && settings->cost_subject + settings->cost_stage == 0;
    StrategyComparison comparison = {
        STRATEGY_COUNT,
        simulation.replicate_count,
        simulation.stage_count,
        names,
        compute_costs(call->scratch, &simulation, settings),
        .error_name = pool_format(
            call->scratch, "error of the %s (%s)",
            choice_get_name(call->scratch, SCORED_CURVE_NAMES, (int)simulation.scored_curves),
            source.value_name),
        .cost_name = cost_is_visits ? "visits after the pilot" : "cost after the pilot"};
    if (!run_repetitions(call->scratch, &comparison, gp_simulate_repetition, &simulation,
                         call->monitor, call->error))
        return false;
    const QuickDesignRequest *batch = &simulation.batch;
    result_add_note(call->result,
                    "Each study has a random pilot of %zu, then %zu stage%s of %zu "
                    "subject%s with %zu visit%s.",
                    simulation.pilot_count, simulation.stage_count,
                    get_plural_suffix(simulation.stage_count), batch->subject_count,
                    get_plural_suffix(batch->subject_count), batch->visit_count,
                    get_plural_suffix(batch->visit_count));
    report_comparison(call, &comparison);
    result_explain(
        call->result,
        "error = sqrt(mean (estimate - truth)^2) over %zu times%s, with the model "
        "refitted after each stage. Only the covariance decides a design, so stages gain "
        "on a static plan only by learning it.",
        population.times.count,
        simulation.scored_curves != SCORED_CURVES ? "" : " and every subject after the pilot");
    return true;
}

const Command simulate_strategies_command = {
    .name = "simulate strategies",
    .models = FOR_GP,
    .topic = TOPIC_TEACHING,
    .syntax = {"[DATA]", 0, 1, .kind = VALUE_DATA},
    .summary = "compare ways of designing over many simulated studies",
    .details =
        "Plays out whole studies from the same pilot in five ways: refitting before each "
        "batch, refitting before each subject, designing everyone from the pilot, evenly "
        "spaced visits, and random ones. The population is found as `simulate` finds it. The "
        "fit, the criterion and the costs follow the settings; designs are for whole curves, "
        "without constraints, and subjects enter the arms in rotation. The study does not change.",
    .example = "simulate strategies chickweight stages=3 repeats=2",
    .options =
        (const Option[]){{"stages", VALUE_COUNT, "stages after the pilot (4)", nullptr},
                         {"subjects", VALUE_COUNT, "subjects in each stage (4)", nullptr},
                         {"visits", VALUE_COUNT, "visits per subject (3)", nullptr},
                         {"pilot", VALUE_NUMBER,
                          "subjects with random visits to start from (8, or 4 an arm)", nullptr},
                         {"repeats", VALUE_COUNT, "studies to average over (10)", nullptr},
                         {"error", VALUE_CHOICE, "what is judged (as the criterion suggests)",
                          SCORED_CURVE_NAMES},
                         {}},
    .shared_options = population_options,
    .run = run_simulate_strategies,
};

static bool run_backtest(Call *call)
{
    return report_backtest(call, option_get_count(call, "visits", 0));
}

static bool draw_backtest(Call *call, Figure *figure)
{
    return draw_backtest_errors(call, option_get_count(call, "visits", 0), figure);
}

static const Option backtest_options[] = {
    {"visits", VALUE_COUNT, "visits per subject (as in the design, or 3)", nullptr}, {}};

const Command backtest_command = {
    .name = "backtest",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .summary = "test designs on subjects held out of your own data",
    .details =
        "Fits without some subjects, chooses one schedule, reveals those subjects at its "
        "times and predicts their other measurements; then does so for the next subjects. "
        "Evenly spaced and random visits use the same fit. The paper's method is the se "
        "kernel with the kl criterion. Schedules are chosen for whole curves among the times "
        "that the subjects share, without constraints. Where subjects share too few times, "
        "it predicts each visit from the subject's others instead, and says so.",
    .example = "load chickweight; backtest visits=3",
    .options = backtest_options,
    .run = run_backtest,
};

const Command plot_backtest_command = {
    .name = "plot backtest",
    .models = FOR_GP,
    .topic = TOPIC_PLOT,
    .summary = "draw the backtest's errors over time",
    .details = "Draws the last backtest, or runs one if the study has changed since.",
    .example = "load chickweight; plot backtest",
    .options = backtest_options,
    .draw = draw_backtest,
};
