#include "report/factorial/data.h"

#include "report/common/counts.h"
#include "report/factorial/describe.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/whole_plots.h"
#include "study/factorial_corrections.h"
#include "study/factorial_pending.h"
#include "study/factorial_responses.h"
#include "workflow/factorial/model.h"

#include <math.h>

void report_factorial_import(Call *call, const Table *table, const FactorialImport *import)
{
    const FactorialStudy *study = &call->study->factorial;
    Result *result = call->result;
    const size_t missing_count = study->stages[0].missing_count;
    result_add_count(result, "observations", "observations", study->data.runs.count);
    result_add_count(result, "missing", missing_count ? "missing" : nullptr, missing_count);
    result_add_string(result, "response", "response", study->response);
    if (study->response_count) {
        const char **names = factorial_list_response_names(call->scratch, study);
        StringBuffer list = {.pool = call->scratch};
        for (size_t k = 0; k < study->response_count; k++)
            buffer_append_item(&list, ", ", names[k]);
        result_add_string(result, nullptr, "all responses", list.bytes);
        result_add_json(result, "responses", json_encode_texts(names, study->response_count));
    }
    report_factors(call);
    if (study->data.blocks)
        result_add_string(result, nullptr, "blocks",
                          pool_format(call->scratch, "%zu, from column '%s'",
                                      study->data.block_count, table->names[import->block_column]));
    if (study->data.plots)
        report_loaded_plots(call, table->names[import->plot_column]);
    if (*import->unused_names)
        result_add_string(result, "unused", "not used", import->unused_names);
    report_model(call);
    result_add_hint(result, "Next: %sposterior, plot effects, or design runs=N.",
                    study->terms == TERMS_MAIN ? "terms 2fi, " : "");
}

/* A block's only run is confounded with the block effect. */
static void warn_about_single_run_block(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    const FactorialData *data = &study->data;
    const size_t last = data->runs.count - 1;
    if (!data->blocks || study->stages[study->stage_count - 1].observation_count > 1 ||
        study->design || study->pending.count)
        return;
    for (size_t r = 0; r < last; r++)
        if (data->blocks[r] == data->blocks[last])
            return;
    result_warn(call->result,
                "This run is alone in block %s, so it informs no effect. If it belongs to another "
                "block, `correct %s block=NAME` moves it.",
                data->block_names[data->blocks[last]],
                format_run_selector(call->scratch, study, last));
}

void factorial_report_last_stage(Call *call, const EffectPosterior *posterior, double sd_before,
                                 size_t missing_count)
{
    const FactorialStudy *study = &call->study->factorial;
    const FactorialStage *stage = &study->stages[study->stage_count - 1];
    const double sd_after = posterior_compute_rms_sd(posterior);
    Result *result = call->result;
    result_add_heading(result, "Stage %zu: %zu run%s observed", study->stage_count,
                       stage->observation_count, get_plural_suffix(stage->observation_count));
    for (size_t k = 0; k < study->response_count; k++) {
        const Response response = factorial_get_response(study, k);
        result_add_string(result, nullptr, response.name,
                          pool_format(call->scratch, "%zu added, %zu in all",
                                      response.stages[study->stage_count - 1].observation_count,
                                      response.data.runs.count));
    }
    result_add_count(result, "stage", nullptr, study->stage_count);
    result_add_count(result, "added", nullptr, stage->observation_count);
    result_add_count(result, "observations", "observations", study->data.runs.count);
    result_add_count(result, "lost", stage->missing_count ? "lost" : nullptr, stage->missing_count);
    result_add_number(result, "prediction_sd", "prediction sd", sd_after,
                      isnan(sd_before) ? nullptr
                                       : pool_format(call->scratch, "was %s",
                                                     format_number_brief(sd_before).text));
    report_noise(call, posterior);
    if (missing_count)
        result_add_note(result,
                        "%zu of the planned runs did not come back: lost, unless observed later.",
                        missing_count);
    const size_t pending_count =
        designs_count_runs(study->pending) + (study->design ? study->design->runs.count : 0);
    report_count(result, "Still to be observed:", pending_count, "run", "");
    report_rank_deficiency(call, posterior->fit, posterior_is_proper(posterior));
    result_explain(result,
                   "The old posterior is the new prior: S_N^-1 grows by X'X / s, with "
                   "s = %s.",
                   format_number_brief(posterior->noise.variance).text);
    result_explain(result, "The prediction sd is the root of the mean of x' S_N x over all level "
                           "combinations.");
    result_add_hint(result, "Next: posterior, plot effects, best, or design runs=N.");
    warn_about_observed_plots(call);
    warn_about_single_run_block(call);
}

bool add_stage_rows(Call *call, ResultTable *table, Observations sample)
{
    constexpr size_t MAX_REFITS = 50;
    const FactorialStudy *study = &call->study->factorial;
    sample.runs.count = 0;
    for (size_t s = 0; s < study->stage_count; s++) {
        const FactorialStage *stage = &study->stages[s];
        sample.runs.count += stage->observation_count;
        double noise = NAN, prediction_sd = NAN;
        if (s + MAX_REFITS >= study->stage_count) {
            SCOPED_POOL(pool);
            const EffectPosterior *fit =
                fit_study_posterior(pool, study, sample, call->monitor, call->error);
            if (!fit)
                return false;
            noise = sqrt(fit->noise.variance);
            prediction_sd = posterior_compute_rms_sd(fit);
            if (s + 1 == study->stage_count)
                report_noise_conflict(call, fit);
        }
        cell_add_exact(table, (double)(s + 1));
        cell_add_exact(table, (double)stage->observation_count);
        cell_add_exact(table, (double)stage->missing_count);
        cell_add_number(table, noise);
        cell_add_number(table, prediction_sd);
        cell_add_string(table, stage->source);
    }
    return true;
}

const char *format_run_difference(Call *call, const RunRecord *version, const RunRecord *other)
{
    const FactorialStudy *study = &call->study->factorial;
    if (isnan(version->value))
        return "excluded";
    StringBuffer text = {.pool = call->scratch};
    for (size_t f = 0; f < study->factors.count; f++)
        if (version->levels[f] != other->levels[f] ||
            (factor_is_numeric(&study->factors.items[f]) &&
             run_get_setting(version->levels, study->factors.count, f) !=
                 run_get_setting(other->levels, study->factors.count, f)))
            buffer_append_format(&text, " %s=%s", study->factors.items[f].name,
                                 format_setting(call->scratch, study->factors, version->levels, f));
    if (strcmp(get_run_block_name(version), get_run_block_name(other)) != 0)
        buffer_append_format(&text, " block=%s", get_run_block_name(version));
    if (strcmp(version->plot ? version->plot : "", other->plot ? other->plot : "") != 0)
        buffer_append_format(&text, " plot=%s", version->plot ? version->plot : "none");
    if (version->value != other->value)
        buffer_append_format(&text, " %s=%s", factorial_get_response_name(call->scratch, study),
                             format_number_exact(version->value).text);
    return text.length ? text.bytes + 1 : "";
}

static void list_corrections(Call *call, size_t first_index, size_t shown_count, json_t *list)
{
    const FactorialData *data = &call->study->factorial.data;
    static const char *const columns[] = {"stage", "run", "old", "new", "reason"};
    bool has_reason = false;
    for (size_t c = first_index; c < data->correction_count; c++)
        has_reason |= data->corrections[c].reason != nullptr;
    ResultTable *table =
        result_add_table(call->result, nullptr, columns,
                         data->correction_count ? COUNT_OF(columns) - !has_reason : 0, shown_count);
    for (size_t c = first_index; c < data->correction_count; c++) {
        const RunCorrection *correction = &data->corrections[c];
        const RunRecord *before = &correction->before, *after = &correction->after;
        const char *old_text = format_run_difference(call, before, after),
                   *new_text = format_run_difference(call, after, before);
        cell_add_exact(table, (double)(before->stage + 1));
        cell_add_exact(table, get_run_label(before));
        cell_add_string(table, old_text);
        cell_add_string(table, new_text);
        if (has_reason)
            cell_add_string(table, correction->reason ? correction->reason : "");
        json_array_append_new(
            list, json_pack("{sI sI ss so so so so so}", "stage", (json_int_t)before->stage + 1,
                            "run", (json_int_t)get_run_label(before), "change",
                            isnan(after->value)    ? "excluded"
                            : isnan(before->value) ? "restored"
                                                   : "corrected",
                            "old", text_to_json(old_text), "new", text_to_json(new_text), "value",
                            number_to_json(before->value), "new_value",
                            number_to_json(after->value), "reason",
                            correction->reason ? text_to_json(correction->reason) : json_null()));
        if (call->study->factorial.response_count)
            json_object_set_new(json_array_get(list, json_array_size(list) - 1), "response",
                                text_to_json(call->study->factorial.response));
    }
}

void factorial_report_corrections(Call *call, size_t first_index, size_t shown_count)
{
    json_t *list = json_array();
    list_corrections(call, first_index, shown_count, list);
    result_add_json(call->result, "corrections", list);
}

size_t factorial_report_all_corrections(Call *call)
{
    json_t *list = json_array();
    Study study = *call->study;
    Call view = *call;
    view.study = &study;
    for (size_t k = 0; k < factorial_count_responses(&study.factorial); k++) {
        factorial_select_response(call->scratch, &study.factorial, k);
        if (study.factorial.response_count && study.factorial.data.correction_count)
            result_add_heading(call->result, "Changes to %s", study.factorial.response);
        list_corrections(&view, 0, 0, list);
    }
    const size_t count = json_array_size(list);
    result_add_json(call->result, "corrections", list);
    return count;
}

void factorial_report_correction_counts(Call *call)
{
    const RunCorrectionCounts counts = factorial_count_corrections(&call->study->factorial);
    report_correction_counts(call->result, counts.corrected, counts.excluded, "run");
}
