/* The evaluate, show design and show tolerance commands. */
#include "command/common/commands.h"
#include "command/gp/curve_input.h"
#include "command/gp/inline_rows.h"
#include "report/gp/design_report.h"
#include "report/gp/trial_design.h"
#include "session/design_cycle.h"
#include "session/search_job.h"
#include "study/gp_pending.h"
#include "workflow/gp/trial_design.h"

#include <math.h>

constexpr int MAX_SHOWN_SCHEDULES = 12;
constexpr int MAX_SHOWN_TOLERANCES = 60;

static void report_batch(Call *call, const ScoredDesign *scored, size_t max_rows)
{
    report_schedules(call, scored->context.study, scored->plan, max_rows);
    report_scores(call, scored, nullptr);
    const Constraints constraints = gp_get_constraints(scored->context.study);
    Error rules_error;
    const GridConstraints *rules =
        constraints_compile(call->scratch, scored->context.input.grid, &constraints, &rules_error);
    const char *violation = rules ? constraints_find_violation(call->scratch, rules, scored->batch,
                                                               scored->context.posterior->arm_count)
                                  : rules_error.message;
    if (violation)
        result_warn(call->result, "This batch breaks the constraints: %s.", violation);
}

static const GpDesign *read_design_file(Call *call, GpStudy *study, Pool *pool)
{
    CurveInput curves;
    if (!call_read_curves(call, call->words[0], CURVES_PLAN, &curves) ||
        !gp_check_batch_size(curves.rows.subject_count, curves.rows.count, call->error))
        return nullptr;
    const GpDesign *design = gp_data_add_rows(pool, &gp_empty_data, &curves.rows);
    return assign_design_arms(pool, study, design,
                              gp_lookup_arms(call->scratch, &curves.arms, design), call->error)
               ? design
               : nullptr;
}

static bool run_evaluate(Call *call)
{
    const bool keep = option_get_bool(call, "keep", false);
    GpStudy study = call->study->gp;
    Pool *pool = keep ? call->study_pool : call->scratch;
    const bool replace = option_get_bool(call, "replace", false);
    gp_archive_design(call->scratch, &study, !keep || replace);
    Provenance provenance = {.kind = DESIGN_MANUAL};
    if (!read_origin_option(call, gp_provenance_names, &provenance))
        return false;
    bool names_new_subjects = true;
    const GpDesign *design = has_file_argument(call)
                                 ? read_design_file(call, &study, pool)
                                 : parse_inline_design(call, &study, pool, &names_new_subjects);
    ScoredDesign scored;
    if (!design ||
        !prepare_scoring(call->scratch, call->workspace, &study, design, &scored, call->error))
        return false;
    const bool randomizes = keep && study.arms.count && !names_new_subjects;
    if (randomizes) {
        design = build_randomized_design(pool, &scored.context, scored.batch, call->study->seed,
                                         &study.arms);
        if (!prepare_scoring(call->scratch, call->workspace, &study, design, &scored, call->error))
            return false;
    }
    result_add_heading(call->result, "%s: %s", keep ? "The design" : "By hand",
                       format_batch_size(call->scratch, &scored));
    report_batch(call, &scored, MAX_SHOWN_SCHEDULES);
    if (randomizes)
        report_randomization(call, &scored);
    if (keep)
        call_edit_study(call)->gp.arms = study.arms;
    result_add_hint(call->result, keep ? "Next: plot variance, or export design batch.csv."
                                       : "Add keep=yes to make it the design.");
    return !keep || commit_design(call, design, provenance, replace, true);
}

const Command gp_evaluate_command = {
    .name = "evaluate",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .syntax = {"SCHEDULE... | FILE", 1, UNLIMITED, .kind = VALUE_FILE},
    .summary = "score a batch typed by hand, or in a file",
    .details = "A word for each subject: 0,4,10 is a new subject's times, 0,4,10x5 is five such "
               "subjects, and ID@12,14 is further visits of an enrolled one. With arms, "
               "drug:0,4,10x5 puts the subjects in the arm drug; subjects without an arm go to the "
               "arms in rotation. Times need not be on "
               "the grid. The batch is scored as an alternative to the current design, and the "
               "study stays as it is unless keep=yes.",
    .example = "load chickweight; evaluate 0,4,10 2,6,21",
    .options =
        (const Option[]){
            {"keep", VALUE_BOOL, "make it the design", nullptr}, REPLACE_OPTION, ORIGIN_OPTION, {}},
    .shared_options = curve_options,
    .run = run_evaluate,
};

static bool run_show_design(Call *call)
{
    const GpStudy *study = &call->study->gp;
    ScoredDesign scored;
    if (!study->design && study->pending) {
        result_add_heading(call->result, "Handed out and not yet observed");
        report_schedules(call, study, study->pending, 0);
        return true;
    }
    if (!prepare_design_scoring(call->scratch, call->workspace, study, &scored, call->error))
        return false;
    result_add_heading(call->result, "Stage %zu: %s%s", study->stage_count + 1,
                       format_batch_size(call->scratch, &scored),
                       study->is_issued ? ", handed out" : "");
    report_batch(call, &scored, 0);
    result_add_hint(call->result, "Next: %s.",
                    study->is_issued ? "observe FILE"
                                     : "show tolerance, or export design batch.csv");
    return true;
}

const Command gp_show_design_command = {
    .name = "show design",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .summary = "every schedule of the design, and its criteria",
    .example = "load chickweight; design subjects=5 visits=3; show design",
    .run = run_show_design,
};

static void add_sensitivity_rows(Call *call, ResultTable *table, const ScoredDesign *scored,
                                 size_t subject, GpCriterion criterion)
{
    const ScheduleGroup *group = &scored->batch.groups[subject];
    const VisitSensitivity *sensitivities =
        compute_visit_sensitivities(call->scratch, scored->state, criterion, group);
    const double *time = scored->context.input.grid.items;
    for (size_t j = 0; j < group->visit_count; j++) {
        const VisitSensitivity *visit = &sensitivities[j];
        cell_add_string(table, scored->plan->ids[subject]);
        cell_add_exact(table, time[group->grid_indices[j]]);
        cell_add_exact(table, time[visit->tolerated_range.first]);
        cell_add_exact(table, time[visit->tolerated_range.end - 1]);
        cell_add_number(table, round(1000 * visit->loss_if_earlier) / 10 + 0.0);
        cell_add_number(table, round(1000 * visit->loss_if_later) / 10 + 0.0);
        cell_add_number(table, round(1000 * visit->gain_fraction) / 10 + 0.0);
    }
}

static bool run_show_tolerance(Call *call)
{
    const GpStudy *study = &call->study->gp;
    const GpCriterion criterion = gp_get_criterion(study);
    ScoredDesign scored;
    if (!prepare_design_scoring(call->scratch, call->workspace, study, &scored, call->error) ||
        !scorer_check_criterion(scored.scorer, criterion, call->error))
        return false;
    criterion_set_batch(scored.state, scored.batch);
    static const char *const columns[] = {"subject", "visit", "from",  "to",
                                          "early",   "late",  "missed"};
    ResultTable *table = result_add_table(call->result, "tolerance", columns, COUNT_OF(columns),
                                          MAX_SHOWN_TOLERANCES);
    const size_t count = scored.batch.count;
    for (size_t i = 0; i < count; i += !study->arms.count && !scored.context.input.enrolled_count
                                           ? count_same_schedules(scored.plan, i)
                                           : 1) {
        if (!monitor_report_progress(call->monitor, "moving visits", (double)i / (double)count,
                                     call->error))
            return false;
        add_sensitivity_rows(call, table, &scored, i, criterion);
    }
    result_add_note(
        call->result,
        "Between from and to, a visit keeps %.0f%% of its worth for %s. Early and late are "
        "the %% of that worth lost one grid time away; missed is the %% of the subject's "
        "whole gain lost without it. Subjects in a row with one schedule are listed once.",
        100 * MIN_RETAINED_GAIN, criterion_get_name(criterion));
    result_explain(call->result, "worth = gain(schedule) - gain(schedule without the visit)");
    result_explain(call->result, "loss = (gain(schedule) - gain(schedule with it moved)) / worth");
    result_explain(call->result, "All other visits of the batch stay as they are.");
    return true;
}

const Command show_tolerance_command = {
    .name = "show tolerance",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .summary = "how much is lost if a visit slips or is missed",
    .example = "load chickweight; design subjects=2 visits=3; show tolerance",
    .run = run_show_tolerance,
};
