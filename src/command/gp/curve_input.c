#include "command/gp/curve_input.h"

#include "io/file/file.h"
#include "report/gp/arms.h"
#include "report/gp/data.h"
#include "session/input.h"
#include "session/parse.h"
#include "study/gp_pending.h"
#include "workflow/gp/arms.h"

#include <math.h>
#include <string.h>

constexpr size_t MAX_INLINE_CELLS = 50000;
constexpr size_t BYTES_PER_ROW = 32; /* memory to sort and store one measurement */
constexpr size_t BYTES_PER_SUBJECT = 120;

const Option curve_options[] = {
    {"subject", VALUE_COLUMN, "the column of ids, by name or position; or GROUP,ID", nullptr},
    {"time", VALUE_COLUMN, "the column of times or dates", nullptr},
    {"value", VALUE_COLUMN, "the column of values; in wide form, their prefix", nullptr},
    {"arm", VALUE_COLUMN, "the column of treatment arms, or none", nullptr},
    {"dates", VALUE_CHOICE, "count days from each subject's first visit, or from the earliest",
     "first|calendar"},
    {"order", VALUE_CHOICE, "of day, month and year in dates such as 01/02/24", DATE_ORDER_NAMES},
    {"time_unit", VALUE_CHOICE, "of the times, where the file names none", TIME_UNIT_NAMES},
    {"times", VALUE_TEXT, "of columns, as 0,4,8 or 0:60:5, or of visits, as pre=0,post=4", nullptr},
    {"clock", VALUE_CHOICE, "the fields of a time such as 15:30", CLOCK_FORMAT_NAMES},
    TABLE_OPTIONS,
    {},
};

static CurveHints get_curve_hints(const Call *call, CurvesPurpose purpose)
{
    const GpSource *source = &call->study->gp.source;
    CurveHints hints = {.order = (DateOrder)(option_get_choice(call, "order", -1) + 1),
                        .clock = (ClockFormat)(option_get_choice(call, "clock", -1) + 1),
                        .times = option_get_text(call, "times", nullptr),
                        .values_optional = purpose == CURVES_PLAN,
                        .header_specified = option_get_text(call, "header", nullptr)};
    for (ColumnRole role = 0; role < ROLE_COUNT; role++)
        hints.specified[role] = option_get_text(call, role_names[role], nullptr);
    if (purpose != CURVES_LOAD && source->name) {
        hints.expected[ROLE_SUBJECT] = source->subject_name;
        hints.expected[ROLE_TIME] = source->time_name;
        hints.expected[ROLE_VALUE] = source->value_name;
    }
    return hints;
}

static GpSource create_source(Call *call, const char *name, const CurveColumns *columns,
                              bool has_dates)
{
    Pool *study_pool = call->study_pool;
    return (GpSource){
        .name = pool_copy_string(study_pool, name),
        .subject_name = pool_copy_string(study_pool, columns->names[ROLE_SUBJECT]),
        .time_name = pool_copy_string(study_pool, has_dates ? "day" : columns->names[ROLE_TIME]),
        .value_name = pool_copy_string(study_pool, columns->names[ROLE_VALUE]),
        .dates = has_dates ? (DateScale)(DATES_FIRST_VISIT + option_get_choice(call, "dates", 0))
                           : DATES_NONE};
}

/* All planned visits, pending or observed; nullptr if there are none. */
static const GpDesign *get_schedule(Pool *pool, const GpStudy *study)
{
    const GpDesign *pending = gp_study_get_pending_visits(pool, study);
    if (!pending || !study->reported)
        return pending ? pending : study->reported;
    const GpRows reported = gp_data_get_rows(pool, study->reported);
    return gp_data_add_rows(pool, pending, &reported);
}

/* `is_first_data`: the study has no existing time scale to match. */
static bool convert_dates_to_days(Call *call, const char *name, CurvesPurpose purpose,
                                  bool is_first_data, CurveCells *cells, GpSource *source)
{
    if (source->dates == DATES_NONE)
        return FAIL(call->error,
                    "%s has dates, but the study's times are numbers; give them as "
                    "numbers on the same scale",
                    name);
    const int requested = option_get_choice(call, "dates", -1);
    if (requested >= 0 && DATES_FIRST_VISIT + requested != (int)source->dates)
        return FAIL(call->error, "the study counts its days the other way; leave out dates=");
    const GpData *existing = is_first_data ? nullptr : call->study->gp.data;
    GpSource temporary_source = {.dates = source->dates, .origin = source->origin};
    if (purpose == CURVES_PREDICT) {
        source = &temporary_source;
        existing = is_first_data ? nullptr : &gp_empty_data;
    }
    const GpStudy *study = &call->study->gp;
    const bool may_be_planned = purpose == CURVES_OBSERVE || purpose == CURVES_PLAN;
    if (may_be_planned && (is_first_data || source->dates == DATES_FIRST_VISIT) &&
        !curve_cells_anchor_dates(call->scratch, cells, source, study->data,
                                  get_schedule(call->scratch, study), call->error))
        return false;
    if (!curve_cells_convert_dates(call->study_pool, cells, source, existing, call->error))
        return false;
    if (source->dates == DATES_CALENDAR)
        result_add_note(call->result, "Dates became days since %s.",
                        format_date(source->origin).text);
    else if (cells->first_times)
        result_add_note(
            call->result,
            "Dates became days. A new subject's first date is taken as the day planned for "
            "that visit; if it slipped, give the times as days.");
    else
        result_add_note(call->result, "Dates became days since each subject's first visit%s.",
                        purpose == CURVES_LOAD ? " (dates=calendar counts from one day for all)"
                                               : "");
    return true;
}

static const Table *read_first_file(Call *call, Pool *pool, const char *name, CurveHints hints,
                                    CurveColumns *columns, CurveCells *cells)
{
    const Table *table = call_read_table(call, pool, name, is_key_column_name);
    if (!table || !table_require_rows(table, call->error) ||
        !(table = resolve_curve_columns(call, pool, table, &hints, columns)))
        return nullptr;
    if (hints.values_optional && columns->format == FORMAT_LONG)
        columns->by_role[ROLE_VALUE] = NOT_FOUND;
    return curve_cells_read(call->scratch, table, columns, hints.order, cells, call->error)
               ? table
               : nullptr;
}

static bool read_arms(Call *call, const CurveFile *file, CurvesPurpose purpose, GpArms *arms)
{
    const GpStudy *study = &call->study->gp;
    const ArmOptions options = {option_get_text(call, "arm", nullptr),
                                option_get_text(call, "control", nullptr),
                                option_get_text(call, "covariates", nullptr)};
    GpArms rows;
    if (purpose == CURVES_PREDICT)
        return read_known_arms(call->scratch, file, options.arm, &study->arms, arms, call->error);
    const bool is_first_data = purpose == CURVES_OBSERVE && !study->stage_count && !study->design &&
                               !study->pending && !gp_has_regressors(&study->arms);
    if (purpose != CURVES_LOAD && !is_first_data)
        return read_known_arms(call->scratch, file, options.arm, &study->arms, &rows,
                               call->error) &&
               gp_merge_subject_rows(call->study_pool, study, &rows, arms, call->error);
    if (!read_new_arms(call->study_pool, file, options, &rows, call->error))
        return false;

    GpArms definition = rows;
    definition.subject_count = 0;
    *arms = gp_has_regressors(&rows)
                ? gp_assign_subjects(call->study_pool, &definition, rows.ids, rows.arm_indices,
                                     rows.covariate_values, rows.subject_count)
                : (GpArms){};
    return true;
}

/* Cells are in Unicode form C. An id that the study holds in another form keeps that form. */
static void adopt_known_ids(Call *call, CurvesPurpose purpose, CurveCells *cells)
{
    const GpData *data = call->study->gp.data;
    for (size_t i = 0; purpose != CURVES_LOAD && i < data->subject_count; i++) {
        const char *composed = text_normalize(call->scratch, data->ids[i]);
        if (strcmp(composed, data->ids[i]) == 0)
            continue;
        for (size_t subject = 0; subject < cells->subject_count; subject++)
            if (strcmp(cells->ids[subject], composed) == 0)
                cells->ids[subject] = data->ids[i];
    }
}

static bool read_cells(Call *call, const char *name, CurvesPurpose purpose, CurveCells *cells,
                       GpSource *source, GpArms *arms)
{
    SCOPED_POOL(pool); /* frees the table early, since it may be large */
    const bool is_first_data = purpose == CURVES_LOAD || !call->study->gp.data->count;
    const bool is_later = purpose != CURVES_LOAD && call->study->gp.source.name;
    CurveColumns columns;
    const Table *table = (is_later ? read_later_file : read_first_file)(
        call, pool, name, get_curve_hints(call, purpose), &columns, cells);
    if (!table)
        return false;
    adopt_known_ids(call, purpose, cells);
    const CurveFile file = {table, &columns, cells, mark_used_columns(pool, table, &columns)};
    if (!read_arms(call, &file, purpose, arms))
        return false;
    report_curve_columns(call, table, &columns, file.is_used);
    if (purpose == CURVES_LOAD)
        warn_about_explanatory_columns(call, &file, arms);
    const bool has_dates = cells->time_format == TIMES_DATES;
    const bool defines_source =
        purpose == CURVES_LOAD || has_dates || !curve_columns_are_plain(&columns) ||
        option_get_text(call, "where", nullptr) || option_get_text(call, "missing", nullptr) ||
        columns.visits.count || cells->clock;
    *source = call->study->gp.source;
    if (is_first_data && defines_source && (has_dates || !is_later)) {
        *source = create_source(call, table->name, &columns, has_dates);
        remember_first_file(call, table, &columns, cells, source);
    }
    return !has_dates || convert_dates_to_days(call, name, purpose, is_first_data, cells, source);
}

/* Records the measurements inline in the script, because a sheet file is often overwritten in the
 * next stage. */
static void record_inline_observations(Call *call, const char *name, const CurveCells *cells)
{
    Pool *pool = call->scratch;
    StringBuffer line = {.pool = pool}, word = {.pool = pool};
    buffer_append_format(&line, "observe");
    for (size_t start = 0, end; start < cells->count; start = end) {
        const char *id = cells->ids[cells->subject[start]];
        if (strchr(id, '\n') || (cells->subject_count == 1 && strchr(id, '/')))
            return; /* a word cannot contain a newline, and an id with '/' would parse as a path */
        word.length = 0;
        for (end = start; end < cells->count && cells->subject[end] == cells->subject[start]; end++)
            if (!isnan(cells->times[end]))
                buffer_append_format(
                    &word, "%s%s%s:%s", word.length ? "" : id, word.length ? "," : "@",
                    format_number_exact(cells->times[end]).text,
                    isnan(cells->values[end]) ? "NA"
                                              : format_number_exact(cells->values[end]).text);
        if (word.length)
            buffer_append_format(&line, " %s", command_quote(pool, word.bytes));
    }
    buffer_append_format(&line, " from=%s%s", command_quote(pool, name),
                         option_get_bool(call, "again", false) ? " again=yes" : "");
    if (line.length < MAX_COMMAND_LENGTH)
        call->script_line = line.bytes;
}

bool call_read_curves(Call *call, const char *name, CurvesPurpose purpose, CurveInput *curves)
{
    CurveCells cells;
    if (!read_cells(call, name, purpose, &cells, &curves->source, &curves->arms) ||
        !check_available_memory(cells.count * BYTES_PER_ROW +
                                    cells.subject_count * BYTES_PER_SUBJECT,
                                name, call->error))
        return false;
    const bool same_source =
        cells.time_format != TIMES_DATES && curves->source.name == call->study->gp.source.name;
    if (purpose == CURVES_OBSERVE && same_source && curves->arms.ids == call->study->gp.arms.ids &&
        cells.count <= MAX_INLINE_CELLS)
        record_inline_observations(call, name, &cells);
    curves->missing_rows = curve_cells_get_missing(call->scratch, &cells);
    curves->rows = curve_cells_get_observed(call->scratch, &cells);
    curves->missing_count = cells.count - curves->rows.count;
    if (!curves->rows.count)
        return FAIL(call->error, "%s has no measurements: %s", name,
                    curves->missing_rows.count ? "its values are not filled in"
                                               : "no row has a time");
    report_missing_cells(call->result, curves->missing_count, curves->missing_rows.count,
                         cells.time_format);
    if (purpose == CURVES_LOAD || purpose == CURVES_OBSERVE)
        warn_about_similar_ids(call, purpose == CURVES_LOAD ? &gp_empty_data : call->study->gp.data,
                               &curves->rows);
    return true;
}
