#include "report/gp/data.h"

#include "io/table/number_format.h"
#include "report/common/counts.h"

#include <ctype.h>
#include <math.h>

constexpr size_t MAX_LISTED_UNUSED_COLUMNS = 8;
constexpr size_t MAX_IDS_COMPARED = 50000;

const char *format_curves_summary(Pool *pool, const GpData *data, const GpSource *source)
{
    size_t min_visits = data->max_visit_count;
    for (size_t i = 0; i < data->subject_count; i++)
        min_visits = MIN(min_visits, gp_count_visits(data, i));
    return pool_format(
        pool, "%zu subject%s, %zu observation%s (%s%zu each), %s %s to %s", data->subject_count,
        get_plural_suffix(data->subject_count), data->count, get_plural_suffix(data->count),
        min_visits < data->max_visit_count ? pool_format(pool, "%zu to ", min_visits) : "",
        data->max_visit_count, source->time_name, format_number_exact(data->distinct_times[0]).text,
        format_number_exact(data->distinct_times[data->distinct_count - 1]).text);
}

void report_curve_columns(Call *call, const Table *table, const CurveColumns *columns,
                          bool *is_used)
{
    json_t *assigned = json_object();
    StringBuffer message = {.pool = call->scratch};
    for (ColumnRole role = 0; role < ROLE_COUNT; role++) {
        const size_t column = columns->by_role[role];
        const bool nested = role == ROLE_SUBJECT && columns->group_column != NOT_FOUND;
        const char *name = column == NOT_FOUND ? nullptr
                           : nested            ? columns->names[role]
                                               : table->names[column];
        json_object_set_new(assigned, role_names[role], name ? text_to_json(name) : json_null());
        if (name)
            buffer_append_format(&message, "%s%s as the %s", message.length ? ", " : "", name,
                                 role_names[role]);
    }
    if (columns->format != FORMAT_LONG)
        buffer_append_format(&message, "%s%zu columns (%s to %s) as one %s each",
                             message.length ? " and " : "", columns->series_count,
                             table->names[columns->series[0]],
                             table->names[columns->series[columns->series_count - 1]],
                             columns->format == FORMAT_WIDE ? "time" : "subject");
    result_add_json(call->result, "columns", assigned);

    if (columns->group_column != NOT_FOUND)
        is_used[columns->group_column] = true;
    const char *unused =
        table_list_columns(call->scratch, table, is_used, MAX_LISTED_UNUSED_COLUMNS);
    result_add_note(call->result, "Took %s%s%s.", buffer_get_string(&message),
                    *unused ? ". Not used: " : "", unused);
    if (columns->warning)
        result_warn(call->result, "%s", columns->warning);
}

void report_missing_cells(Result *result, size_t missing_count, size_t missing_value_count,
                          TimeFormat time_format)
{
    const size_t missing_time_count = missing_count - missing_value_count;
    result_add_count(result, "missing", nullptr, missing_count);
    report_count(result, "Skipped", missing_value_count, "missing value", "");
    if (missing_time_count)
        result_warn(result, "Skipped %zu row%s without a time.", missing_time_count,
                    get_plural_suffix(missing_time_count));
    if (time_format == TIMES_CLOCK)
        result_warn(result, "Times such as 8:30 became hours. After midnight, count on from "
                            "24:00, or add a column of dates.");
}

/* Returns a key that is equal for 007, 7 and 7.0, and for M1 and m1. */
static const char *normalize_id(Pool *pool, const char *id)
{
    double number;
    char *key = pool_copy_string(
        pool, parse_number(id, '.', &number) ? format_number_exact(number).text : id);
    for (char *cursor = key; *cursor; cursor++)
        *cursor = (char)tolower((unsigned char)*cursor);
    return key;
}

void warn_about_similar_ids(Call *call, const GpData *existing, const GpRows *rows)
{
    Pool *pool = call->scratch;
    const size_t count = existing->subject_count + rows->subject_count;
    if (count > MAX_IDS_COMPARED)
        return;
    const InternTable ids = gp_data_build_id_table(pool, existing);
    InternTable keys = {.pool = pool};
    const char **ids_by_key = NEW(pool, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const bool is_existing = i < existing->subject_count;
        const char *id = is_existing ? existing->ids[i] : rows->ids[i - existing->subject_count];
        const char *key = normalize_id(pool, id),
                   **similar_id = &ids_by_key[intern_add_string(&keys, key)];
        if (*similar_id && !is_existing && gp_find_subject(&ids, id) == NOT_FOUND) {
            result_warn(call->result,
                        "%s and %s count as two subjects. If they are one, undo and correct the "
                        "file.",
                        *similar_id, id);
            return;
        }
        *similar_id = id;
    }
}

void gp_report_last_stage(Call *call)
{
    const GpStudy *study = &call->study->gp;
    const GpStage *stage = &study->stages[study->stage_count - 1];
    Result *result = call->result;
    result_add_number(result, "expected_kl", nullptr, stage->expected_kl, nullptr);
    result_add_number(result, "gained_kl", nullptr, stage->realized_kl, nullptr);
    result_add_note(
        result, "Stage %zu adds %zu measurement%s and %zu subject%s, making %zu and %zu.",
        study->stage_count, stage->observation_count, get_plural_suffix(stage->observation_count),
        stage->subject_count, get_plural_suffix(stage->subject_count), study->data->count,
        study->data->subject_count);
    if (isnan(stage->realized_kl))
        return;
    result_add_note(result, "It gained %.4g nats of KL divergence, where %.4g were expected.",
                    stage->realized_kl, stage->expected_kl);
    result_explain(result, "X^c: every curve at the grid times where it was not observed.");
    result_explain(result, "gained = KL(p(X^c | Y0, Y1) || p(X^c | Y0))");
    result_explain(result, "  = expected + (surprise of the values - its expectation) / 2");
    result_explain(result, "  = %.4g + %.4g = %.4g nats", stage->expected_kl,
                   stage->realized_kl - stage->expected_kl, stage->realized_kl);
    result_explain(result, "expected = log(det Cov(X^c | Y0) / det Cov(X^c | Y0, Y1)) / 2");
    result_explain(result, "Both use the fit from before. Much more than expected means that the");
    result_explain(result, "values surprised the model: check them, and see plot residuals.");
}

void gp_report_corrections(Call *call, size_t first_index, size_t shown_count)
{
    const GpCorrections corrections = call->study->gp.corrections;
    static const char *const columns[] = {"stage",    "change",    "subject", "time",  "value",
                                          "new_time", "new_value", "source",  "reason"};
    bool has_reason = false;
    for (size_t i = first_index; i < corrections.count; i++)
        has_reason |= corrections.items[i].reason != nullptr;
    const size_t column_count = COUNT_OF(columns) - !has_reason;
    ResultTable *table = result_add_table(call->result, "corrections", columns,
                                          corrections.count ? column_count : 0, shown_count);
    for (size_t i = first_index; i < corrections.count; i++) {
        const GpCorrection *item = &corrections.items[i];
        const bool is_excluded = gp_is_exclusion(item->kind);
        cell_add_exact(table, (double)item->stage_count);
        cell_add_string(
            table, is_excluded
                       ? "excluded"
                       : choice_get_name(call->scratch, GP_CORRECTION_KIND_NAMES, (int)item->kind));
        cell_add_string(table, item->id);
        cell_add_exact(table, item->before.time);
        cell_add_exact(table, item->before.value);
        cell_add_exact(table, is_excluded ? NAN : item->after.time);
        cell_add_exact(table, is_excluded ? NAN : item->after.value);
        cell_add_string(table, item->source);
        if (has_reason)
            cell_add_string(table, item->reason ? item->reason : "");
    }
}

void gp_report_correction_counts(Call *call, bool has_note)
{
    const GpCorrectionCounts counts = gp_count_corrections(call->study->gp.corrections);
    report_correction_counts(call->result, counts.corrected, counts.excluded,
                             has_note ? "measurement" : nullptr);
}

void gp_report_totals(Call *call)
{
    const GpStudy *study = &call->study->gp;
    result_add_count(call->result, "stage", nullptr, study->stage_count);
    result_add_count(call->result, "subjects", nullptr, study->data->subject_count);
    result_add_count(call->result, "observations", nullptr, study->data->count);
    gp_report_correction_counts(call, false);
}
