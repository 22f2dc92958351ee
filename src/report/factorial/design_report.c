#include "report/factorial/design_report.h"

#include "factorial/design/aliasing.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/generator_report.h"
#include "report/factorial/runs.h"
#include "report/factorial/whole_plots.h"
#include "study/factorial_plots.h"
#include "workflow/factorial/forbid.h"
#include "workflow/factorial/whole_plots.h"

#include <math.h>

void report_runs(Call *call, const FactorialDesign *design, size_t max_rows)
{
    const FactorialStudy *study = &call->study->factorial;
    const size_t factor_count = study->factors.count,
                 first_block = design_get_first_block(study, design);
    const size_t first_plot = design_get_first_plot(study, design);
    const char *leading =
        format_leading_columns(call->scratch, "run", design->blocks, design->plots);
    const bool is_compact = max_rows && is_runs_table_too_wide(call);
    ResultTable *table = is_compact ? add_digits_table(call, leading, max_rows)
                                    : add_runs_table(call, nullptr, leading, "", max_rows);
    json_t *blocks = json_array(), *plots = design->plots ? json_array() : nullptr;
    for (size_t r = 0; r < design->runs.count; r++) {
        cell_add_exact(table, design->numbers ? design->numbers[r] : (double)(r + 1));
        if (design->blocks) {
            cell_add_exact(table, (double)(first_block + design->blocks[r]));
            json_array_append_new(blocks, json_integer(design->blocks[r]));
        }
        if (plots) {
            cell_add_exact(table, (double)(first_plot + design->plots[r]));
            json_array_append_new(plots, json_integer(design->plots[r]));
        }
        if (is_compact)
            cell_add_digits(call->scratch, table, model_get_run(study->layout, design->runs, r),
                            factor_count);
        else
            cell_add_run(table, study->factors, model_get_run(study->layout, design->runs, r));
    }
    result_add_json(call->result, "runs", runs_to_json(design->runs, study->layout));
    result_add_json(call->result, "blocks", blocks);
    if (plots)
        result_add_json(call->result, "plots", plots);
}

static const char *describe_bound(Pool *pool, FactorialBound bound)
{
    return bound.proved ? "proved optimal"
                        : pool_format(pool, "at least %.1f%% efficient",
                                      fmin(floor(1000 * bound.efficiency) / 10, 99.9));
}

static void report_criteria(Call *call, const FactorialProblem *problem, FactorialScores scores)
{
    Result *result = call->result;
    result_add_number(result, "D", "D", scores.d, "log det of the precision; higher is better");
    result_add_number(result, "A", "A", scores.a,
                      has_multilevel_factor(problem->model)
                          ? "sum of variances of u; depends on which level is last"
                          : "sum of the variances of u; lower is better");
    result_add_number(result, "I", "I", scores.i, "mean variance of a prediction; lower is better");
    result_explain(result, "S_N^-1 = X'X / s + S_0^-1, with noise s = %s and %zu parameters.",
                   format_number_brief(problem->noise).text, problem->model->parameter_count);
    if (problem->observed.count)
        result_explain(result, "S_0 here is the covariance after the %zu earlier runs.",
                       problem->observed.count);
    result_explain(result, "D = log det S_N^-1 = %s; A = trace S_N = %s.",
                   format_number_brief(scores.d).text, format_number_brief(scores.a).text);
    result_explain(result, "I = the mean of x' S_N x over all level combinations = %s.",
                   format_number_brief(scores.i).text);
}

static void report_bound(Call *call, const FactorialProblem *problem, size_t run_count,
                         const FactorialBound *bound)
{
    Result *result = call->result;
    const char letter = "DAI"[problem->criterion];
    result_add_string(result, "criterion", nullptr, (const char[]){letter, '\0'});
    result_add_number(result, "bound", nullptr, bound ? bound->bound : NAN, nullptr);
    result_add_number(result, "efficiency", nullptr, bound ? bound->efficiency : NAN, nullptr);
    result_add_bool(result, "proved", bound && bound->proved);
    if (!bound)
        return;
    const char *verdict = describe_bound(call->scratch, *bound);
    if (bound->proved)
        result_add_note(result, "For %c it is %s among designs of %zu run%s.", letter, verdict,
                        run_count, get_plural_suffix(run_count));
    else
        result_add_note(result, "For %c it is %s: no design of %zu run%s can beat %s.", letter,
                        verdict, run_count, get_plural_suffix(run_count),
                        format_number_brief(bound->bound).text);
    result_explain(result, "The bound %s comes from %s.", format_number_brief(bound->bound).text,
                   bound->source);
    result_explain(result, "Efficiency = %s = %.4f.",
                   problem->criterion == CRITERION_D ? "exp((D - bound) / parameters)"
                                                     : "bound / criterion",
                   bound->efficiency);
}

/* Reports the range of the main effects' posterior SDs after the design. */
static void report_effect_sds(Call *call, const Matrix *information)
{
    const EffectPosterior *current = call_get_posterior(call);
    if (!current || model_has_mixture(current->model))
        return;
    const EffectPosterior *after =
        posterior_update_information(call->scratch, current, information);
    const Effects effects = effects_list(call->scratch, current->model);
    double range[] = {NAN, NAN};
    for (const Effect *effect = effects.items; effect < effects.items + effects.count; effect++)
        if (current->model->terms[effect->term].order == 1) {
            const double sd = effect_estimate(after, effect).sd;
            range[0] = fmin(range[0], sd);
            range[1] = fmax(range[1], sd);
        }
    if (isnan(range[0]))
        return;
    result_add_numbers(call->result, "effect_sd", range, COUNT_OF(range));
    const bool nearly_equal = range[1] < 1.01 * range[0];
    result_add_note(call->result, "%s will have an sd of %.3g%s, at a noise sd of %.3g.",
                    model_is_polynomial(current->model) ? "First-order coefficients"
                                                        : "Main effects",
                    range[0], nearly_equal ? "" : pool_format(call->scratch, " to %.3g", range[1]),
                    sqrt(current->noise.variance));
    report_noise_conflict(call, current);
}

/* Names the main effects that are fully aliased with terms that the model omits. */
static void report_full_aliases(Call *call, Runs runs)
{
    constexpr size_t MAX_NAMED_ALIASES = 3;
    const FactorialStudy *study = &call->study->factorial;
    const LinearModel *model = study->layout;
    StringBuffer text = {.pool = call->scratch};
    json_t *list = json_array();
    for (size_t t = 1; t < model->term_count && model->terms[t].order == 1; t++) {
        const size_t factor = model->terms[t].factors[0];
        ModelTerm alias;
        if (!find_full_alias(model, runs, factor, &alias))
            continue;
        const char *name = study->factors.items[factor].name;
        const char *partner = format_term(call->scratch, study->factors, &alias);
        if (json_array_size(list) < MAX_NAMED_ALIASES)
            buffer_append_format(&text, "%s%s with %s", text.length ? ", " : "", name, partner);
        json_array_append_new(
            list, json_pack("{so so}", "term", text_to_json(name), "with", text_to_json(partner)));
    }
    const size_t count = json_array_size(list);
    result_add_json(call->result, "fully_aliased", list);
    if (count)
        result_add_note(call->result, "%zu main effect%s fully aliased with an omitted term: %s%s.",
                        count, count == 1 ? " is" : "s are", text.bytes,
                        count > MAX_NAMED_ALIASES ? " and more (`show aliases`)" : "");
}

void report_design_quality(Call *call, const FactorialProblem *problem,
                           const FactorialDesign *design, const FactorialBound *bound)
{
    const FactorialStudy *study = &call->study->factorial;
    const FactorialScores scores = score_factorial_design(problem, design);
    FactorialBound computed;
    /* A fold is chosen for its aliases, which the criterion does not measure. */
    if (!bound && design->provenance.kind != DESIGN_FOLDOVER && !isnan(scores.d) &&
        compute_design_bound(problem, design, &computed))
        bound = &computed;
    const Observations sample = collect_all_runs(call->scratch, study, design);
    const LeastSquares *fit =
        least_squares_fit(call->scratch, study->layout, sample, nullptr, nullptr);
    report_criteria(call, problem, scores);
    report_residual_df(call, design, fit);
    report_bound(call, problem, design->runs.count, bound);
    if (!isnan(scores.d))
        report_effect_sds(call, has_whole_plots(study, design)
                                    ? compute_total_information(call->scratch, study, design,
                                                                problem->variance_ratio)
                                    : fit->gram);

    const size_t pending_count = designs_count_runs(study->pending);
    result_add_count(call->result, "planned", nullptr, pending_count);
    if (pending_count)
        result_add_note(
            call->result,
            "This counts on %zu run%s handed out and not yet observed; `discard` forgets "
            "%s.",
            pending_count, get_plural_suffix(pending_count), pending_count == 1 ? "it" : "them");
    if (study->data.blocks && !design->blocks)
        result_add_note(call->result, "As earlier runs have blocks, these count as one new block.");
    const size_t forbidden = count_infeasible_runs(problem, design->runs);
    if (forbidden)
        result_warn(call->result, "%zu of these runs %s forbidden.", forbidden,
                    forbidden == 1 ? "is" : "are");
    report_inestimable(call, fit,
                       problem->observed.count ? "These runs and the earlier ones" : "These runs",
                       !isnan(scores.d));
    if (!study->layout->region)
        report_full_aliases(call, sample.runs);
}

bool report_design(Call *call, const FactorialDesign *design)
{
    FactorialProblem problem;
    if (!build_factorial_problem(call->scratch, call->workspace, &call->study->factorial,
                                 design->blocks != nullptr, &problem, call->error))
        return false;
    report_design_quality(call, &problem, design, nullptr);
    return true;
}

static const char *format_design_kind(Pool *pool, const FactorialDesign *design)
{
    const char *kind = choice_get_name(pool, DESIGN_KIND_NAMES, (int)design->provenance.kind);
    const size_t resolution =
        design->generator ? generator_count_words(pool, design->generator).resolution : 0;
    return resolution ? pool_format(pool, "%s %s", kind, format_roman(pool, resolution)) : kind;
}

/* True if some of the designs have whole plots and others do not. */
static bool has_mixed_randomisation(const ComparedDesigns *compared)
{
    for (size_t i = 1; i < compared->count; i++)
        if (!compared->designs[i].plots != !compared->designs[0].plots)
            return true;
    return false;
}

static bool add_comparison_row(Call *call, ResultTable *table, const ComparedDesigns *compared,
                               size_t i)
{
    const FactorialDesign *design = &compared->designs[i];
    FactorialStudy study = call->study->factorial;
    const DesignList planned = study.pending;
    FactorialDesign *others = NEW(call->scratch, FactorialDesign, planned.count);
    study.pending = (DesignList){0, others};
    for (size_t j = 0; j < planned.count; j++) /* exclude `design` from its own pending runs */
        if (!are_designs_equal(&planned.items[j], design, study.layout->run_size))
            others[study.pending.count++] = planned.items[j];
    FactorialProblem problem;
    if (!build_factorial_problem(call->scratch, call->workspace, &study, design->blocks != nullptr,
                                 &problem, call->error))
        return false;
    if (!design->plots && has_mixed_randomisation(compared))
        problem.noise *= 1 + problem.variance_ratio;
    const FactorialScores scores = score_factorial_design(&problem, design);
    FactorialBound bound;
    const bool bounded = !isnan(scores.d) && compute_design_bound(&problem, design, &bound);
    cell_add_exact(table, (double)(i + 1));
    cell_add_string(table, compared->names[i] ? compared->names[i]
                                              : format_design_kind(call->scratch, design));
    cell_add_exact(table, (double)design->runs.count);
    cell_add_number(table, scores.d);
    cell_add_number(table, scores.a);
    cell_add_number(table, scores.i);
    cell_add_string(table, bounded           ? describe_bound(call->scratch, bound)
                           : isnan(scores.d) ? "singular"
                                             : nullptr);
    return true;
}

bool report_design_comparison(Call *call, const ComparedDesigns *compared)
{
    const FactorialStudy *study = &call->study->factorial;
    static const char *const columns[] = {"number", "design", "runs", "D", "A", "I", "verdict"};
    ResultTable *table = result_add_table(call->result, "designs", columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < compared->count; i++)
        if (!add_comparison_row(call, table, compared, i))
            return false;
    result_add_note(call->result,
                    "Higher D and lower A and I are better%s. The verdict is for %c, against all "
                    "designs of the same size.",
                    has_multilevel_factor(study->layout) ? "; A depends on which level is last"
                                                         : "",
                    "DAI"[study->settings.criterion]);
    if (has_mixed_randomisation(compared))
        result_add_note(call->result, "A design without whole plots resets every factor for each "
                                      "run, so each run has both variances.");
    const EffectPosterior *posterior = call_get_posterior(call);
    if (!posterior)
        return false;
    report_noise_conflict(call, posterior);
    result_explain(call->result, "D = log det S_N^-1, A = trace S_N, I = the mean of x' S_N x, "
                                 "each with the same prior, noise and earlier runs.");
    return true;
}
