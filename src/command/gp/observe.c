/* The GP observe and show stages commands. */
#include "command/common/commands.h"
#include "command/gp/corrections.h"
#include "command/gp/curve_input.h"
#include "command/gp/inline_rows.h"
#include "gp/design/setup.h"
#include "gp/model/row_buffer.h"
#include "report/common/counts.h"
#include "report/gp/data.h"
#include "report/gp/diagnostics.h"
#include "report/gp/outliers.h"
#include "session/design_cycle.h"
#include "study/gp_pending.h"
#include "study/gp_reconcile.h"
#include "workflow/gp/arms.h"
#include "workflow/gp/model.h"

#include <math.h>

/* Computes the expected and realised KL divergence of `added` under the current fit. */
static bool compute_information_gain(Call *call, const GpData *added, InformationGain *gain)
{
    const GpStudy *study = &call->study->gp;
    const GpData *transformed =
        transform_data(call->scratch, study->settings.fit.transform, added, call->error);
    if (!transformed)
        return false;
    const Times grid = gp_get_grid(call->scratch, study);
    const GpFit *fit =
        grid.count ? gp_get_cached_fit(call->workspace, study, call->error) : nullptr;
    *gain = fit ? compute_fit_information_gain(call->scratch, fit, grid, gp_fit_get_inliers(fit),
                                               transformed)
                : (InformationGain){NAN, NAN};
    if (fit)
        warn_about_new_values(call, fit, grid, added);
    return monitor_report_progress(call->monitor, "observing", 0, call->error);
}

/* `missed` are visits that were due and gave no value; `repeated_batch` is as for
 * mark_visits_observed. */
static bool add_stage(Call *call, const GpRows *rows, const GpRows *missed, const char *source,
                      size_t repeated_batch)
{
    InformationGain gain;
    if (!compute_information_gain(call, gp_data_add_rows(call->scratch, &gp_empty_data, rows),
                                  &gain))
        return false;
    GpStudy *study = &call_edit_study(call)->gp;
    const GpData *old_data = study->data;
    const GpDesign *const old_pending = study->pending;
    study->data = gp_data_add_rows(call->study_pool, old_data, rows);
    GpStage *stages =
        pool_extend(call->study_pool, study->stages, study->stage_count, 1, sizeof *stages);
    stages[study->stage_count++] =
        (GpStage){study->data->subject_count - old_data->subject_count, rows->count,
                  gain.expected_kl, gain.realized_kl, pool_copy_string(call->study_pool, source)};
    study->stages = stages;
    mark_visits_observed(call->study_pool, study, rows, repeated_batch);
    mark_visits_observed(call->study_pool, study, missed, repeated_batch);
    /* Discard a design that was neither issued nor conditioned on these visits. */
    if (!study->is_issued && study->pending == old_pending)
        study->design = nullptr;
    gp_report_totals(call);
    gp_report_last_stage(call);

    Error fit_error;
    const GpFit *fit = gp_get_cached_fit(call->workspace, study, &fit_error);
    if (fit)
        warn_about_outliers(call, gp_fit_get_report(fit)->outliers);
    else if (!monitor_is_cancelled(call->monitor))
        result_warn(call->result, "The model cannot be fitted yet: %s.", fit_error.message);
    const GpDesign *pending = gp_get_pending_visits(call->scratch, study);
    const size_t pending_count = pending ? pending->count : 0;
    result_add_count(call->result, "planned", nullptr, pending_count);
    report_count(call->result, "Still to be observed:", pending_count, "planned visit", "");
    result_add_hint(call->result, "Next: plot trajectories, or design for stage %zu.",
                    study->stage_count + 1);
    return true;
}

bool gp_observe_rows(Call *call, const GpRows *rows, const char *source)
{
    return add_stage(call, rows, &(GpRows){}, source, 0);
}

/* The subjects and times of `rows` that are also in `visits`, which may be nullptr. */
static GpRows select_rows_in(Pool *pool, const GpRows *rows, const GpDesign *visits)
{
    const GpDesignIndex index = gp_index_design(pool, visits);
    GpRowBuffer selected = gp_create_row_buffer(pool);
    for (size_t row = 0; row < rows->count; row++) {
        const char *id = rows->ids[rows->subject_indices[row]];
        if (times_contain(gp_get_visit_times(&index, id), rows->times[row]))
            gp_append_row(&selected, id, rows->times[row], NAN);
    }
    return gp_get_buffered_rows(&selected);
}

/* Skips recorded rows, applies changed rows as corrections, and adds new rows as a stage. */
static bool reconcile_and_observe(Call *call, const CurveInput *curves, const char *source,
                                  bool is_sheet)
{
    GpReconciliation match;
    if (!gp_reconcile_rows(call->scratch, &call->study->gp, &curves->rows, is_sheet, &match,
                           call->error)) {
        error_add_prefix(call->error, "%s", source);
        return false;
    }
    const GpCorrection *first = match.corrections.items;
    if (first && !is_sheet)
        return FAIL(call->error,
                    "subject %s already has the value %s at time %s. To change it, use `correct`; "
                    "for a second measurement, add again=yes",
                    first->id, format_number_exact(first->before.value).text,
                    format_number_exact(first->before.time).text);
    const GpRows emptied =
        select_rows_in(call->scratch, &curves->missing_rows, call->study->gp.data);
    const char *emptied_text =
        !emptied.count ? nullptr
                       : pool_format(call->scratch,
                                     "subject %s has an empty cell at time %s, where the study "
                                     "keeps its value; `exclude` sets a value aside",
                                     emptied.ids[0], format_number_exact(emptied.times[0]).text);
    if (!first && !match.added.count && emptied_text)
        return FAIL(call->error, "%s has nothing new; %s", source, emptied_text);
    if (!first && !match.added.count)
        return FAIL(call->error, "%s: these measurements have already been observed%s", source,
                    match.superseded_count
                        ? ", and some were since corrected or excluded; see `show corrections`"
                        : "; if they are new ones that came out the same, add again=yes");
    report_count(call->result, "Skipped", match.unchanged_count, "measurement", " observed before");
    report_count(call->result, "Skipped", match.superseded_count, "measurement",
                 " since corrected or excluded; see `show corrections`");
    if (emptied_text && match.repeats_earlier_rows)
        result_add_note(call->result, "In %s, %s.", source, emptied_text);
    if (first && !gp_commit_corrections(call, match.corrections, source))
        return false;
    if (!match.added.count) {
        gp_report_totals(call);
        return true;
    }
    /* A re-imported empty row must not mark a second visit as observed. */
    const GpRows missed =
        match.repeats_earlier_rows
            ? select_rows_in(call->scratch, &curves->missing_rows,
                             gp_study_get_pending_visits(call->scratch, &call->study->gp))
            : curves->missing_rows;
    return add_stage(call, &match.added, &missed, source, match.batch);
}

static bool check_none_excluded(Call *call, const GpRows *rows)
{
    const GpStudy *study = &call->study->gp;
    const GpRecordIndex *index = gp_index_records(call->scratch, study->data, study->corrections);
    for (size_t i = 0; i < rows->subject_count; i++)
        if (gp_get_records(call->scratch, index, rows->ids[i]).is_subject_excluded)
            return FAIL(call->error, "subject %s is excluded; `exclude ID restore=yes` ends that",
                        rows->ids[i]);
    return true;
}

/* Sets curves->arms for typed measurements, whose subjects are in the arm that arm= names. */
static bool read_typed_arms(Call *call, CurveInput *curves)
{
    const GpStudy *study = &call->study->gp;
    const char *name = option_get_text(call, "arm", nullptr);
    const size_t arm = name ? gp_find_arm(&study->arms, name) : NO_ARM;
    if (arm == NOT_FOUND)
        return FAIL(call->error, "the study has no arm %s; `arms` lists and adds arms", name);
    const size_t count = curves->rows.subject_count;
    GpArms typed = study->arms;
    typed.subject_count = 0;
    typed = gp_assign_arms(call->scratch, &typed, curves->rows.ids,
                           memset(NEW(call->scratch, uint8_t, count), (int)arm, count), count);
    if (!gp_merge_subject_rows(call->study_pool, study, &typed, &curves->arms, call->error))
        return false;
    const size_t *rows = gp_lookup_rows(call->scratch, &curves->arms, typed.ids, count);
    for (size_t i = 0; study->arms.count && i < count; i++)
        if (curves->arms.arm_indices[rows[i]] == NO_ARM)
            return FAIL(call->error, "subject %s has no arm; add arm=NAME, with one of %s",
                        typed.ids[i], gp_format_arm_names(call->scratch, &study->arms));
    return true;
}

static bool run_observe(Call *call)
{
    const bool from_file = has_file_argument(call);
    const char *source = from_file ? call->words[0] : option_get_text(call, "from", "typed");
    CurveInput curves;
    if (from_file ? !call_read_curves(call, source, CURVES_OBSERVE, &curves)
                  : !parse_inline_measurements(call, &curves.rows, &curves.missing_rows))
        return false;
    if ((!from_file && !read_typed_arms(call, &curves)) ||
        !gp_check_subject_rows(&curves.arms, curves.rows.ids, curves.rows.subject_count,
                               call->error))
        return false;
    call_edit_study(call)->gp.arms = curves.arms;
    if (from_file)
        call_edit_study(call)->gp.source = curves.source;
    if (option_get_bool(call, "again", false))
        return check_none_excluded(call, &curves.rows) &&
               add_stage(call, &curves.rows, &curves.missing_rows, source, 0);
    return reconcile_and_observe(call, &curves, source,
                                 from_file || option_get_text(call, "from", nullptr));
}

const Command gp_observe_command = {
    .name = "observe",
    .models = FOR_GP,
    .topic = TOPIC_DATA,
    .syntax = {"FILE | VALUES...", 1, UNLIMITED, .kind = VALUE_FILE},
    .summary = "add the results of a batch, as the next stage",
    .details =
        "Takes a filled-in sheet, any other file of measurements, or a word for each "
        "subject: 41,60,NA for the design's subjects in turn, ID@41,60,108 for a subject by "
        "name, and ID@0:41,5:63 with the times spelled out. Measurements that the study "
        "already has are skipped, so a sheet may come back as it fills, and a changed value or "
        "time in it is a correction. A file is read as the study's first file was. It reports the "
        "KL "
        "divergence gained beside the one expected, and refits.",
    .example = "load chickweight; design subjects=2 visits=3; observe 95,160,215 80,NA,190",
    .options =
        (const Option[]){
            {"again", VALUE_BOOL, "take every row, even at times already measured", nullptr},
            {"from", VALUE_TEXT, "where typed values came from, for show stages", nullptr},
            {}},
    .shared_options = curve_options,
    .run = run_observe,
};

static bool run_show_stages(Call *call)
{
    const GpStudy *study = &call->study->gp;
    static const char *const columns[] = {"stage",       "subjects",  "observations",
                                          "expected_kl", "gained_kl", "source"};
    ResultTable *table = result_add_table(call->result, "stages", columns,
                                          study->stage_count ? COUNT_OF(columns) : 0, 0);
    for (size_t s = 0; s < study->stage_count; s++) {
        const GpStage *stage = &study->stages[s];
        cell_add_exact(table, (double)(s + 1));
        cell_add_exact(table,
                       (double)(stage->subject_count + (s ? 0 : study->excluded_initial_count)));
        cell_add_exact(table, (double)stage->observation_count);
        cell_add_number(table, stage->expected_kl);
        cell_add_number(table, stage->realized_kl);
        cell_add_string(table, stage->source);
    }
    const GpDesign *pending = gp_get_pending_visits(call->scratch, study);
    gp_report_correction_counts(call, true);
    report_pending(call, study->stage_count, pending ? pending->count : 0, "visit");
    return true;
}

const Command gp_show_stages_command = {
    .name = "show stages",
    .models = FOR_GP,
    .topic = TOPIC_STUDY,
    .summary = "what each stage added, and what it taught",
    .example = "load chickweight; show stages",
    .run = run_show_stages,
};
