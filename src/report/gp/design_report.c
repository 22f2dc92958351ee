#include "report/gp/design_report.h"

#include "gp/design/setup.h"
#include "gp/model/grid.h"
#include "report/gp/diagnostics.h"
#include "report/gp/outliers.h"
#include "report/gp/trial_design.h"
#include "study/gp_pending.h"
#include "workflow/gp/trial_design.h"
#include "workflow/gp/units.h"

#include <math.h>

void report_schedules(Call *call, const GpStudy *study, const GpDesign *design, size_t max_rows)
{
    Pool *scratch = call->scratch;
    json_t *schedules = json_array(), *ids = json_array();
    for (size_t i = 0; i < design->subject_count; i++) {
        json_array_append_new(schedules, numbers_to_json(design->times + design->row_offsets[i],
                                                         gp_count_visits(design, i)));
        json_array_append_new(ids, text_to_json(design->ids[i]));
    }
    result_add_json(call->result, "schedules", schedules);
    result_add_json(call->result, "ids", ids);
    if (study->arms.count) {
        report_arm_schedules(call, study, design, max_rows);
        return;
    }
    const char *const columns[] = {"subject",
                                   pool_format(scratch, "visits (%s)", study->source.time_name)};
    ResultTable *table =
        result_add_table(call->result, nullptr, columns, COUNT_OF(columns), max_rows);
    for (size_t i = 0, run_length; i < design->subject_count; i += run_length) {
        run_length = count_same_schedules(design, i);
        const char *first = design->ids[i], *last = design->ids[i + run_length - 1];
        cell_add_string(table, run_length == 1   ? first
                               : run_length == 2 ? pool_format(scratch, "%s, %s", first, last)
                                                 : pool_format(scratch, "%s .. %s (%zu)", first,
                                                               last, run_length));
        cell_add_string(table, format_schedule(scratch, design, i, ", "));
    }
}

const char *format_batch_size(Pool *pool, const ScoredDesign *scored)
{
    const size_t new_count = scored->scorer->new_count, enrolled = scored->batch.count - new_count;
    const size_t visits = batch_count_visits(scored->batch);
    StringBuffer text = {.pool = pool};
    if (new_count)
        buffer_append_format(&text, "%zu new subject%s%s", new_count, get_plural_suffix(new_count),
                             enrolled ? " and " : "");
    if (enrolled)
        buffer_append_format(&text, "%zu enrolled", enrolled);
    buffer_append_format(&text, ", %zu visit%s", visits, get_plural_suffix(visits));
    return buffer_get_string(&text);
}

enum {
    COLUMN_DESIGN,
    COLUMN_EVEN,
    COLUMN_RANDOM,
    COLUMN_UNCONSTRAINED,
    SCORE_COLUMN_COUNT
};

static const GpCriterion reported_criteria[] = {
    CRITERION_DIFFERENCE, CRITERION_RECOVERY, CRITERION_MEAN, CRITERION_KL, CRITERION_INFORMATION};

/* Adds a row with the values of `criterion` or, if `is_sd`, the corresponding SDs. */
static void add_score_row(ResultTable *table, const ScoredDesign *scored, const BatchScores *scores,
                          size_t count, const char *label, GpCriterion criterion, bool is_sd)
{
    if (!scorer_defines_criterion(scored->scorer, criterion))
        return;
    cell_add_string(table, label);
    for (size_t column = 0; column <= count; column++) {
        const double value =
            column ? scores[column - 1].value[criterion] : scored->scorer->baseline[criterion];
        cell_add_number(table, is_sd ? get_target_sd(scored->context.study, value) : value);
    }
}

static void report_score_table(Call *call, const ScoredDesign *scored, const BatchScores *scores,
                               size_t count)
{
    const GpStudy *study = scored->context.study;
    static const char *const columns[] = {"",       "now",          "this design", "evenly spaced",
                                          "random", "unconstrained"};
    ResultTable *table = result_add_table(call->result, nullptr, columns, 2 + count, 0);
    const char *name = get_target_name(study);
    add_score_row(table, scored, scores, count, "error of difference", CRITERION_DIFFERENCE, true);
    add_score_row(table, scored, scores, count,
                  pool_format(call->scratch, "error of %s %s",
                              study->settings.target == TARGET_AREA ? "an" : "a", name),
                  CRITERION_BATCH, true);
    add_score_row(table, scored, scores, count,
                  pool_format(call->scratch, "error of mean %s", name), CRITERION_MEAN, true);
    for (size_t i = 0; i < COUNT_OF(reported_criteria); i++) {
        const GpCriterion c = reported_criteria[i];
        add_score_row(table, scored, scores, count,
                      pool_format(call->scratch, "%s (%s)", criterion_get_name(c),
                                  criterion_is_variance(c) ? "variance" : "nats"),
                      c, false);
    }
}

static json_t *encode_scores(const GpStudy *study, const BatchScores *scores)
{
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(reported_criteria); i++)
        if (study->arms.count || reported_criteria[i] != CRITERION_DIFFERENCE)
            json_object_set_new(object, criterion_get_name(reported_criteria[i]),
                                number_to_json(scores->value[reported_criteria[i]]));
    json_object_set_new(object, "subject_error",
                        number_to_json(get_target_sd(study, scores->value[CRITERION_BATCH])));
    json_object_set_new(object, "mean_error",
                        number_to_json(get_target_sd(study, scores->value[CRITERION_MEAN])));
    if (study->arms.count)
        json_object_set_new(
            object, "difference_error",
            number_to_json(get_target_sd(study, scores->value[CRITERION_DIFFERENCE])));
    return object;
}

static void report_json(Call *call, const ScoredDesign *scored, const BatchScores *scores,
                        size_t count)
{
    const GpStudy *study = scored->context.study;
    json_t *object = encode_scores(study, scores), *value;
    const char *key;
    json_object_foreach(object, key, value) result_add_json(call->result, key, json_incref(value));
    json_decref(object);
    static const char *const keys[] = {"even", "random", "unconstrained"};
    for (size_t column = 1; column < count; column++)
        result_add_json(call->result, keys[column - 1], encode_scores(study, &scores[column]));
    BatchScores before = {};
    for (GpCriterion c = 0; c < GP_CRITERION_COUNT; c++)
        before.value[c] = scored->scorer->baseline[c];
    result_add_json(call->result, "before", encode_scores(study, &before));
}

/* Compares `value` with `reference`: "12% less error than", "the same error as". */
static const char *format_comparison(Pool *pool, double value, double reference,
                                     const char *quantity)
{
    const double percent = 100 * (value / reference - 1);
    if (!(fabs(percent) >= 0.05))
        return pool_format(pool, "the same%s as", quantity);
    if (percent > 1e8) /* `reference` is zero but for rounding */
        return pool_format(pool, "more%s than", quantity);
    if (percent >= 200)
        return pool_format(pool, "%.3g times as much%s as", value / reference, quantity);
    return pool_format(pool, "%.*f%% %s%s than", fabs(percent) < 9.95, fabs(percent),
                       percent < 0 ? "less" : "more", quantity);
}

/* Compares the SD of `criterion` under the design with that in `column` of `scores`. */
static const char *compare_sds(Call *call, const GpStudy *study, const BatchScores *scores,
                               GpCriterion criterion, size_t column)
{
    return format_comparison(call->scratch, get_target_sd(study, scores->value[criterion]),
                             get_target_sd(study, scores[column].value[criterion]),
                             column == COLUMN_RANDOM ? "" : " error");
}

static void report_difference(Call *call, const ScoredDesign *scored, const BatchScores *scores)
{
    const GpStudy *study = scored->context.study;
    const GpArms *arms = &study->arms;
    result_add_note(call->result,
                    "The difference in %s between %s and %s will be known to within %.3g (sd, in "
                    "%s): %s with evenly spaced visits, %s with random ones.",
                    get_target_name(study), arms->count > 2 ? "an arm" : arms->names[1],
                    arms->names[0], get_target_sd(study, scores->value[CRITERION_DIFFERENCE]),
                    get_target_sd_unit(call->scratch, study),
                    compare_sds(call, study, scores, CRITERION_DIFFERENCE, COLUMN_EVEN),
                    compare_sds(call, study, scores, CRITERION_DIFFERENCE, COLUMN_RANDOM));
}

static void report_summary(Call *call, const ScoredDesign *scored, const BatchScores *scores)
{
    const GpStudy *study = scored->context.study;
    result_add_note(call->result,
                    "Each subject's %s will be known to within %.3g (sd, in %s): %s "
                    "with evenly spaced visits, %s with random ones.",
                    get_target_name(study), get_target_sd(study, scores->value[CRITERION_BATCH]),
                    get_target_sd_unit(call->scratch, study),
                    compare_sds(call, study, scores, CRITERION_BATCH, COLUMN_EVEN),
                    compare_sds(call, study, scores, CRITERION_BATCH, COLUMN_RANDOM));
    result_add_note(call->result,
                    "The sd of the mean %s goes from %.3g to %.3g: %s with evenly spaced visits, "
                    "%s with random ones.",
                    get_target_name(study),
                    get_target_sd(study, scored->scorer->baseline[CRITERION_MEAN]),
                    get_target_sd(study, scores->value[CRITERION_MEAN]),
                    compare_sds(call, study, scores, CRITERION_MEAN, COLUMN_EVEN),
                    compare_sds(call, study, scores, CRITERION_MEAN, COLUMN_RANDOM));
}

static void report_assumptions(Call *call, const ScoredDesign *scored)
{
    const GpStudy *study = scored->context.study;
    const MissingnessModel *missingness = scored->context.posterior->missingness;
    if (missingness) {
        const char *dropout = report_dropout(call, scored);
        result_add_number(call->result, "missed", nullptr, missingness->miss_probability, nullptr);
        result_add_note(call->result,
                        "This allows for %s of subjects leaving by the end, and %.0f%% "
                        "of visits being missed.",
                        dropout, 100 * missingness->miss_probability);
    }
    if (study->arms.covariate_count && scored->scorer->new_count)
        result_add_note(call->result, "New subjects are taken to have average covariates.");
    if (study->pending)
        result_add_note(call->result,
                        "It builds on %zu visit%s handed out and not yet observed; "
                        "`discard` forgets them.",
                        study->pending->count, get_plural_suffix(study->pending->count));
}

static void report_cost(Call *call, const ScoredDesign *scored, const BatchScores *scores)
{
    const GpStudy *study = scored->context.study;
    const double cost =
        get_stage_cost(study, scored->scorer->new_count, batch_count_visits(scored->batch));
    const GpCriterion estimand = get_estimand_criterion(study);
    const double benefit =
        get_stage_benefit(study, scored->scorer->baseline[estimand], scores->value[estimand]);
    result_add_number(call->result, "cost", nullptr, cost, nullptr);
    result_add_number(call->result, "worth", nullptr, benefit, nullptr);
    if (!isnan(benefit))
        result_add_note(call->result,
                        "The stage costs %.6g and its precision is worth %.4g: it is %sworth "
                        "running.",
                        cost, benefit, benefit > cost ? "" : "not ");
    else if (cost != (double)batch_count_visits(scored->batch))
        result_add_note(call->result, "The stage costs %.6g.", cost);
}

/* The times available to evenly spaced and random schedules: those of the study's grid that are not
 * forbidden. */
static const bool *get_baseline_mask(Call *call, const GpDesignContext *context)
{
    const Times grid = context->input.grid;
    const Constraints forbid_only = {.forbid = context->study->settings.forbid};
    bool *allowed = COPY(
        call->scratch, bool,
        constraints_compile(call->scratch, grid, &forbid_only, call->error)->allowed, grid.count);
    for (size_t t = 0; t < grid.count; t++)
        allowed[t] = allowed[t] && grid_find_index(context->targets, grid.items[t]) != SIZE_MAX;
    return allowed;
}

/* Adds the formulas of the criteria, with the values of the batch, for `explain`. */
static void explain_scores(Result *result, const ScoredDesign *scored, const BatchScores *scores)
{
    const Scorer *scorer = scored->scorer;
    const DesignPosterior *posterior = scorer->posterior;
    const size_t points = scored->context.targets.count;
    const size_t past_count = posterior->past_count, new_count = scorer->new_count,
                 batch = scored->batch.count;
    const double curves = scorer_count_curves(scorer, CRITERION_RECOVERY);
    const double batch_variance = scores->value[CRITERION_BATCH],
                 recovery = scores->value[CRITERION_RECOVERY];
    result_explain(result, "Y0: the N = %zu subjects so far. Y1: the batch, with M = %zu new ones.",
                   past_count, new_count);
    if (scored->context.study->settings.target == TARGET_CURVE &&
        !scored->context.study->settings.target_span.count)
        result_explain(result, "Var is the posterior variance, averaged over the %zu grid times.",
                       points);
    else
        result_explain(result, "Var is the posterior variance of the target that was set.");
    result_explain(result, "%s", "");
    result_explain(result, "recovery = sum over subjects of Var(X_i | Y0, Y1) / (N + M)");
    if (past_count + new_count > batch)
        result_explain(result, "  = (%zu x %.4g in the batch + %zu x %.4g others) / %.0f = %.4g",
                       batch, batch_variance, past_count + new_count - batch,
                       (recovery * curves - batch_variance * (double)batch) /
                           (curves - (double)batch),
                       curves, recovery);
    else
        result_explain(result, "  = %zu x %.4g / %.0f = %.4g", batch, batch_variance, curves,
                       recovery);
    result_explain(result, "mean = Var(mu | Y0, Y1) = %.4g before - %.4g removed = %.4g",
                   scorer->baseline[CRITERION_MEAN], scores->gain[CRITERION_MEAN],
                   scores->value[CRITERION_MEAN]);
    if (posterior->arm_count > 1) {
        result_explain(result, "  averaged over the %zu arms", posterior->arm_count);
        result_explain(
            result,
            "difference = Var(mu_arm - mu_control | Y0, Y1) = %.4g before - %.4g removed = %.4g",
            scorer->baseline[CRITERION_DIFFERENCE], scores->gain[CRITERION_DIFFERENCE],
            scores->value[CRITERION_DIFFERENCE]);
        result_explain(result, "  averaged over the arms other than the control");
    }
    result_explain(result, "information = log(det Cov(Y1 | Y0) / det Cov(noise)) / 2 = %.4g nats",
                   scores->value[CRITERION_INFORMATION]);
    if (scorer_defines_criterion(scorer, CRITERION_KL)) {
        result_explain(result, "kl = information - what Y1 says of the observed points alone");
        result_explain(result, "  = %.4g - %.4g = %.4g nats", scores->value[CRITERION_INFORMATION],
                       scores->value[CRITERION_INFORMATION] - scores->value[CRITERION_KL],
                       scores->value[CRITERION_KL]);
    }
    result_explain(result, "%s", "");
    result_explain(result, "The errors are the square roots of %.4g and %.4g.", batch_variance,
                   scores->value[CRITERION_MEAN]);
    result_explain(result, "No criterion depends on Y1's values.");
    if (posterior->component_count > 1)
        result_explain(result, "Each is a weighted average over %zu plausible covariances.",
                       posterior->component_count);
    if (posterior->missingness)
        result_explain(result, "Each is averaged over the visits that may be lost.");
}

void report_scores(Call *call, const ScoredDesign *scored, const Batch *unconstrained)
{
    const GpDesignContext *context = &scored->context;
    const bool *allowed = get_baseline_mask(call, context);
    BatchScores scores[SCORE_COLUMN_COUNT];
    scores[COLUMN_EVEN] =
        batch_evaluate_equispaced(scored->state, scored->scorer, scored->batch, allowed);
    scores[COLUMN_RANDOM] =
        batch_evaluate_random(scored->state, scored->scorer, scored->batch, allowed);
    if (unconstrained) {
        const Scorer *scorer =
            scorer_new_for_batch(call->scratch, context->posterior, *unconstrained);
        scores[COLUMN_UNCONSTRAINED] = batch_evaluate(
            criterion_state_new(call->scratch, scorer, true, batch_get_max_visits(*unconstrained)),
            scorer, *unconstrained);
    }
    scores[COLUMN_DESIGN] = batch_evaluate(scored->state, scored->scorer, scored->batch);
    /* The scorer cannot give the expected KL of a batch with times off the grid. */
    if (context->input.grid.count > context->targets.count && !context->posterior->missingness)
        scores->gain[CRITERION_KL] = scores->value[CRITERION_KL] =
            compute_fit_information_gain(call->scratch, context->fit, context->targets,
                                         context->input.past, scored->plan)
                .expected_kl;

    const size_t count = unconstrained ? SCORE_COLUMN_COUNT : COLUMN_UNCONSTRAINED;
    report_json(call, scored, scores, count);
    report_score_table(call, scored, scores, count);
    (context->study->arms.count ? report_difference : report_summary)(call, scored, scores);
    report_allocation(call, scored);
    if (unconstrained && context->study->arms.count)
        result_add_note(
            call->result,
            "The constraints leave the difference %s without them. Evenly spaced and random visits "
            "heed none but forbid.",
            compare_sds(call, context->study, scores, CRITERION_DIFFERENCE, COLUMN_UNCONSTRAINED));
    else if (unconstrained)
        result_add_note(
            call->result,
            "The constraints leave each %s %s without them, and the mean %s that. Evenly "
            "spaced and random visits heed none but forbid.",
            get_target_name(context->study),
            compare_sds(call, context->study, scores, CRITERION_BATCH, COLUMN_UNCONSTRAINED),
            compare_sds(call, context->study, scores, CRITERION_MEAN, COLUMN_UNCONSTRAINED));
    report_assumptions(call, scored);
    warn_about_visit_times(call, scored);
    warn_about_extrapolation(call, context);
    warn_about_outliers(call, gp_fit_get_report(context->fit)->outliers);
    report_cost(call, scored, scores);
    explain_scores(call->result, scored, scores);
}
