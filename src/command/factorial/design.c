/* The factorial design and foldover commands, which construct the next runs. */
#include "command/common/commands.h"
#include "command/factorial/design_options.h"
#include "command/factorial/power.h"
#include "factorial/design/aliasing.h"
#include "factorial/design/classical.h"
#include "factorial/design/folding.h"
#include "report/factorial/design_report.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/power.h"
#include "report/factorial/split_plot_design.h"
#include "session/design_cycle.h"
#include "session/dispatch.h"
#include "session/search_job.h"
#include "study/factorial_plots.h"
#include "workflow/factorial/forbid.h"

#include <math.h>
#include <string.h>

typedef struct {
    FactorialProblem problem;
    bool replace, has_default_size;
    PowerGoal power_goal; /* its effect is NaN unless it determines the run count */
    const char *settings; /* the call's setting options, for the script */
} FactorialDesignJob;

static bool finish_design(Call *call, const SearchJob *job, SearchStopReason end)
{
    const FactorialDesignJob *design = job->context;
    const FactorialProblem *problem = &design->problem;
    const FactorialSearchResult found = factorial_search_get_best(call->scratch, job->search);
    const uint16_t *groups = problem_assign_groups(call->scratch, problem);
    const FactorialDesign plan = {{DESIGN_SEARCHED, .outcome = get_search_outcome(job, end)},
                                  found.runs,
                                  .blocks = problem->block_count ? groups : nullptr,
                                  .plots = problem->plot_count ? groups : nullptr};
    FactorialStudy *study = &call_edit_study(call)->factorial;
    study->settings.criterion = problem->criterion;
    if (!commit_design(call, &plan, plan.provenance, design->replace, job->reproducible))
        return false;
    if (!job->reproducible)
        call->script_line = pool_format(call->scratch, "%s%s", call->script_line, design->settings);
    result_add_heading(call->result, "Stage %zu: %zu run%s, from %s", study->stage_count + 1,
                       found.runs.count, get_plural_suffix(found.runs.count), found.origin);
    result_add_string(call->result, "origin", nullptr, found.origin);
    report_runs(call, &plan, MAX_SHOWN_RUNS);
    report_design_quality(call, problem, &plan,
                          isfinite(found.bound.bound) ? &found.bound : nullptr);
    if (problem->plot_count && end != SEARCH_CANCELLED)
        report_split_plot_comparison(call, problem, &plan);
    if (!isnan(design->power_goal.effect)) {
        const PowerBasis basis =
            build_power_basis(call->scratch, study, &plan, problem->variance_ratio);
        result_add_heading(call->result,
                           "%zu runs are the fewest found to give every term a power of %g",
                           found.runs.count, design->power_goal.power);
        report_term_power(call, &basis, design->power_goal);
    } else if (design->has_default_size)
        result_add_note(call->result,
                        "Without runs=, the size leaves a few runs to judge the noise by.");
    if (end == SEARCH_CANCELLED)
        result_warn(call->result, "The search was stopped; this is its best design so far.");
    if (found.is_improving && end == SEARCH_FINISHED)
        result_add_note(call->result,
                        "The search was still gaining; seconds=30 would let it go on.");
    result_add_hint(call->result, "Next: export design runs.csv, compare, or plot variance.");
    return true;
}

static bool check_estimability(Call *call, const FactorialStudy *study,
                               const FactorialProblem *problem)
{
    if (!study->forbidden_count || study->prior.kind != PRIOR_FLAT || study->prior.override_count ||
        problem->observed.count)
        return true;
    bool all_forbidden;
    const char *inestimable = describe_forbidden_terms(call->scratch, study, &all_forbidden);
    return !inestimable ||
           FAIL(call->error,
                "with the forbidden combinations no design can estimate every term: %s; "
                "drop those terms, or use a proper prior such as `prior auto`",
                inestimable);
}

static const char *format_setting_options(const Call *call, Pool *pool)
{
    StringBuffer text = {.pool = pool};
    for (size_t i = 0; i < call->option_count; i++)
        if (settings_find(factorial_setting_table, call->options[i].name, nullptr))
            buffer_append_format(&text, " %s=%s", call->options[i].name, call->options[i].value);
    return buffer_get_string(&text);
}

static bool read_power_options(Call *call, FactorialDesignJob *design)
{
    design->power_goal.effect = NAN;
    if (!option_get_text(call, "effect", nullptr))
        return !(option_get_text(call, "power", nullptr) || option_get_text(call, "sd", nullptr)) ||
               FAIL(call->error, "power= and sd= need effect=, the size of the effect to detect");
    if (!design->has_default_size)
        return FAIL(call->error, "effect= determines the number of runs; leave out runs= and the "
                                 "sizes of blocks, or use `power` afterwards");
    /* A longer search would find another design than the one whose power was checked. */
    if (option_get_text(call, "seconds", nullptr) || option_get_text(call, "goal", nullptr))
        return FAIL(call->error, "effect= does not go with seconds= or goal=; find the size first, "
                                 "then give it as runs=");
    return read_power_goal(call, &design->power_goal);
}

static bool prepare_job(Call *call, SearchJob *job)
{
    FactorialDesignJob *design = job->context = NEW(job->pool, FactorialDesignJob, 1);
    FactorialProblem *problem = &design->problem;
    FactorialStudy study = call->study->factorial;
    BlockOption blocks;
    design->replace = option_get_bool(call, "replace", false);
    design->settings = format_setting_options(call, job->pool);
    if (!read_block_option(call, job->pool, &blocks) ||
        !factorial_archive_design(call->scratch, &study, design->replace, call->error) ||
        !build_factorial_problem(job->pool, call->workspace, &study, blocks.count > 0, problem,
                                 call->error))
        return false;
    problem->allow_replicates = option_get_bool(call, "replicates", true);
    design->has_default_size = !option_get_count(call, "runs", blocks.run_count);
    if (!read_design_structure(call, &study, blocks, problem) ||
        !check_estimability(call, &study, problem))
        return false;
    const double goal = option_get_number(call, "goal", NAN);
    const FactorialEffort effort = {call->study->seed, study.stage_count + study.pending.count,
                                    job->seconds > 0, !isnan(goal), .goal = goal};
    if (!read_power_options(call, design) ||
        (!isnan(design->power_goal.effect) &&
         !find_powered_run_count(call, &study, design->power_goal, effort, problem)))
        return false;
    job->finish = finish_design;
    job->pace_seconds = study.settings.pace_seconds;
    job->search = factorial_search_new(job->pool, problem, effort, call->error);
    return job->search;
}

static bool run_design(Call *call)
{
    const int type = option_get_choice(call, "type", -1);
    if (type != CLASSICAL_CENTRAL_COMPOSITE && option_get_text(call, "alpha", nullptr) &&
        !option_get_text(call, "effect", nullptr))
        return FAIL(
            call->error,
            "alpha= is the axial distance of type=ccd, or the significance level for effect=");
    return call_assign_settings(call) &&
           (type < 0 ? search_job_start(call, prepare_job) : run_classical_design(call));
}

static const Option design_options[] = {
    {"runs", VALUE_COUNT, "how many further runs", nullptr},
    {"blocks", VALUE_TEXT, "how many new blocks, or their sizes, as in 6,6,4", nullptr},
    {"center", VALUE_NUMBER, "how many of the runs are centre points", nullptr},
    {"hard", VALUE_TEXT, "the factors that are hard to change, between commas", nullptr},
    {"plots", VALUE_COUNT, "how many whole plots, each with one setting of those", nullptr},
    {"type", VALUE_CHOICE, "a classical design, in place of a search", CLASSICAL_KIND_NAMES},
    {"alpha", VALUE_TEXT,
     "axial distance of a ccd (face, rotatable or a number), or level of the tests", nullptr},
    {"effect", VALUE_POSITIVE, "take the fewest runs that detect this effect in every term",
     nullptr},
    {"power", VALUE_POSITIVE, "with this probability (0.8)", nullptr},
    {"sd", VALUE_POSITIVE, "at this sd of one run (from the noise)", nullptr},
    {"replicates", VALUE_BOOL, "allow a level combination more than once (yes)", nullptr},
    {"goal", VALUE_NUMBER, "stop once the criterion is this good", nullptr},
    REPLACE_OPTION,
    {},
};

const Command factorial_design_command = {
    .name = "design",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .summary = "find the best next runs",
    .details = "Finds the runs that add most to the prior, the data and any runs that are handed "
               "out, by the criterion D, A or I, and says how far from optimal they can be. Under "
               "a proper prior there may be fewer runs than parameters. Each block gets an effect "
               "of its own, which the design keeps apart from the factors' effects; blocks=1 sets "
               "the new runs apart from earlier ones. Continuous factors and mixtures are searched "
               "within their ranges and constraints. hard= and plots= make a split plot, for the "
               "variance ratio in the setting ratio.",
    .example = "model factorial; factors A:2 B:2 C:3; terms 2fi; design runs=14",
    .options = design_options,
    .shared_options = search_options,
    .takes_settings = true,
    .run = run_design,
};

static bool select_folded_factors(Call *call, bool *folded)
{
    const Factors factors = call->study->factorial.factors;
    for (size_t i = 0; i < call->word_count; i++) {
        const size_t f = factor_find(factors, call->words[i], call->error);
        if (f == NOT_FOUND)
            return false;
        folded[f] = true;
    }
    return true;
}

/* Returns the foldover of `source` without forbidden runs, preceded by `source` if `join` is
 * set. */
static FactorialDesign build_foldover(Call *call, const FactorialDesign *source, const bool *folded,
                                      bool join)
{
    const FactorialStudy *study = &call->study->factorial;
    const size_t run_size = study->layout->run_size, n = source->runs.count;
    const size_t block_count = design_count_blocks(source);
    const bool is_blocked = block_count || option_get_bool(call, "block", false);
    const size_t shift = !join ? 0 : block_count ? block_count : 1;
    uint8_t *levels = NEW(call->scratch, uint8_t, 2 * n * run_size);
    uint16_t *blocks = NEW(call->scratch, uint16_t, 2 * n);
    uint16_t *plots = source->plots ? NEW(call->scratch, uint16_t, 2 * n) : nullptr;
    const Grouping grouping = plots ? design_group_runs(call->scratch, source) : (Grouping){};
    size_t count = 0;
    for (size_t i = join ? 0 : n; i < 2 * n; i++) {
        const bool mirror = i >= n;
        const size_t r = mirror ? i - n : i;
        uint8_t *run =
            memcpy(levels + count * run_size, source->runs.levels + r * run_size, run_size);
        if (mirror)
            fold_run(study->layout, folded, run, run);
        blocks[count] = (uint16_t)((block_count ? source->blocks[r] : 0) + (mirror ? shift : 0));
        if (plots) /* the mirror image of a whole plot is a new one */
            plots[count] =
                (uint16_t)(grouping.plots[r] + (mirror && join ? grouping.plot_count : 0));
        count += !mirror || !count_forbidden_runs(study, (Runs){1, run});
    }
    if (count < (join ? 2 * n : n))
        result_warn(call->result, "Left out %zu mirrored runs that are forbidden.",
                    (join ? 2 * n : n) - count);
    return (FactorialDesign){{.kind = DESIGN_FOLDOVER},
                             {count, levels},
                             .blocks = is_blocked ? blocks : nullptr,
                             .plots = plots};
}

static void warn_about_replicates(Call *call, size_t distinct_count_before)
{
    const FactorialStudy *study = &call->study->factorial;
    const Runs runs = collect_all_runs(call->scratch, study, study->design).runs;
    if (count_distinct_runs(runs, study->layout->run_size) == distinct_count_before)
        result_warn(call->result, "Every mirrored run replicates an earlier run%s.",
                    call->word_count ? "; `foldover` without factors chooses the least aliased fold"
                                     : "; `design` finds any new runs that would help");
}

static bool run_foldover(Call *call)
{
    const FactorialStudy *old_study = &call->study->factorial;
    bool folded[MAX_FACTORS] = {};
    if (!require_factors(old_study, call->error) || !select_folded_factors(call, folded))
        return false;
    if (model_has_mixture(old_study->layout) || old_study->factors.constraint_count)
        return FAIL(call->error,
                    "mirrored runs may leave a mixture or a constrained region; use `design`");
    const FactorialDesign observed = {.runs = old_study->data.runs,
                                      .blocks = old_study->data.blocks,
                                      .plots = index_observed_plots(call->scratch, old_study)};
    const FactorialDesign *source = old_study->design ? old_study->design : &observed;
    const bool join = old_study->design && !old_study->design->numbers;
    if (!source->runs.count)
        return FAIL(call->error, "there are no runs to fold over; make a design, or load data");
    if (!check_design_size(source->runs.count * (1 + join), design_count_blocks(source) * 2,
                           call->error))
        return false;
    FactorialProblem problem = get_constraint_problem(old_study);
    problem.observed = collect_all_runs(call->scratch, old_study, old_study->design).runs;
    if (!call->word_count)
        choose_folded_factors(&problem, source->runs, folded);
    const char *names[MAX_FACTORS];
    size_t folded_count = 0;
    StringBuffer name_list = {.pool = call->scratch};
    for (size_t f = 0; f < old_study->factors.count; f++)
        if (folded[f]) {
            names[folded_count] = old_study->factors.items[f].name;
            buffer_append_item(&name_list, ", ", names[folded_count++]);
        }
    result_add_heading(call->result, "%s, with the levels of %s reversed",
                       join                ? "The design, and then its runs again"
                       : old_study->design ? "The runs handed out"
                                           : "The observed runs",
                       folded_count == old_study->factors.count ? "every factor" : name_list.bytes);
    const FactorialDesign design = build_foldover(call, source, folded, join);
    if (!design.runs.count)
        return FAIL(call->error, "every mirrored run is forbidden");
    if (!commit_design(call, &design, design.provenance, false, true))
        return false;
    report_runs(call, &design, MAX_SHOWN_RUNS);
    result_add_json(call->result, "folded", json_encode_texts(names, folded_count));
    warn_about_replicates(call, count_distinct_runs(problem.observed, old_study->layout->run_size));
    result_add_hint(call->result, "Next: show aliases, compare, or export design runs.csv.");
    return report_design(call, &design);
}

static const Option foldover_options[] = {
    {"block", VALUE_BOOL, "make the mirrored runs a block of their own", nullptr},
    {},
};

const Command foldover_command = {
    .name = "foldover",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .syntax = {"[FACTOR...]", 0, UNLIMITED, .kind = VALUE_FACTOR},
    .summary = "add the mirror image of the runs, to break aliases",
    .details =
        "Reverses the levels of the named factors, or else of those that leave the least aliasing. "
        "With two levels, reversing all frees the main effects from two-factor interactions; "
        "reversing one frees that factor and its interactions. A design that is not handed out is "
        "doubled. Otherwise the mirror of the runs handed out, or else of the observed runs, "
        "becomes the design.",
    .example = "model factorial; load cast-fatigue; foldover",
    .options = foldover_options,
    .run = run_foldover,
};
