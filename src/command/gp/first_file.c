/* Records how a GP study's first file was read, and reads later files to match. */
#include "command/gp/curve_input.h"

#include "session/inherited_options.h"
#include "session/input.h"

#include <math.h>
#include <string.h>

/* From time_unit=, the catalogue, the header, a row of units, or labels such as "week 4". */
static TimeUnit detect_time_unit(const Call *call, const Table *table, const CurveColumns *columns,
                                 const CurveCells *cells)
{
    if (cells->time_format != TIMES_NUMBERS)
        return cells->time_format == TIMES_DATES ? TIME_UNIT_DAY : TIME_UNIT_HOUR;
    Pool *pool = call->scratch;
    const DataSet *set = call_find_data_set(call, table->name);
    const TimeUnit stated =
        parse_time_unit(pool, option_get_text(call, "time_unit", set ? set->options : ""));
    if (stated != TIME_UNIT_UNKNOWN)
        return stated;
    if (columns->visits.count)
        return TIME_UNIT_UNKNOWN;
    if (columns->format == FORMAT_WIDE) {
        const TimeUnit unit = parse_time_unit(pool, table->names[columns->series[0]]);
        return unit == TIME_UNIT_UNKNOWN ? parse_time_unit(pool, columns->names[ROLE_TIME]) : unit;
    }
    const size_t column = columns->by_role[ROLE_TIME];
    size_t row = 0;
    while (row + 1 < table->row_count &&
           (table_is_missing(table, row, column) ||
            is_baseline_label(pool, table_get_label(table, row, column))))
        row++;
    const char *const texts[] = {table_get_label(table, row, column),
                                 pool_format(pool, "(%s)", table_get_unit(table, column)),
                                 table->names[column]};
    TimeUnit unit = TIME_UNIT_UNKNOWN;
    for (size_t i = 0; unit == TIME_UNIT_UNKNOWN && i < COUNT_OF(texts); i++)
        unit = parse_time_unit(pool, texts[i]);
    return unit;
}

static const char *detect_value_unit(Pool *pool, const Table *table, const CurveColumns *columns)
{
    const size_t column = columns->by_role[ROLE_VALUE];
    const char *unit = column == NOT_FOUND ? "" : table_get_unit(table, column);
    return parse_value_unit(pool,
                            *unit ? pool_format(pool, "(%s)", unit) : columns->names[ROLE_VALUE]);
}

void remember_first_file(Call *call, const Table *table, const CurveColumns *columns,
                         const CurveCells *cells, GpSource *source)
{
    Pool *scratch = call->scratch;
    const char *order = cells->order == ORDER_UNKNOWN
                            ? nullptr
                            : choice_get_name(scratch, DATE_ORDER_NAMES, (int)cells->order - 1);
    const Argument inferred =
        cells->time_format == TIMES_CLOCK
            ? (Argument){"clock", cells->clock == CLOCK_MINUTES ? "mm:ss" : nullptr}
            : (Argument){"order", order};
    source->options = record_options(call, table, curve_options, inferred, &source->option_count);
    source->column_count = table->has_header ? table->column_count : 0;
    source->column_names = copy_texts(call->study_pool, table->names, source->column_count);
    source->time_unit = get_time_unit_name(detect_time_unit(call, table, columns, cells));
    const char *value_unit = detect_value_unit(scratch, table, columns);
    source->value_unit = value_unit ? pool_copy_string(call->study_pool, value_unit) : nullptr;
}

/* Whether `table`, read with the first file's layout options, looks like the first file. */
static bool matches_first_layout(const Study *study, const Table *table, bool had_header)
{
    const GpSource *source = &study->gp.source;
    if (table->has_header)
        return has_column(table, source->subject_name) || has_column(table, source->time_name) ||
               (table->column_count > 1 && source->column_count &&
                has_column(table, source->column_names[0]));
    for (size_t column = 0; table->row_count && column < table->column_count; column++)
        if (match_role_name(table_get_text(table, 0, column), ROLE_TIME) == MATCH_EXACT)
            return false;
    return !had_header && table->row_count && table->column_count >= ROLE_COUNT;
}

/* The roles that the first file's options chose or, for a table without a header, that its columns
 * had. Positions carry over only to such a table, since names do otherwise. */
static CurveHints inherit_roles(Pool *pool, const Call *first, const Table *table, CurveHints hints)
{
    const GpSource *source = &first->study->gp.source;
    for (ColumnRole role = 0; role < ROLE_COUNT; role++) {
        const char *chosen = option_get_text(first, role_names[role], nullptr);
        const size_t column =
            find_name(source->column_names, source->column_count, hints.expected[role]);
        if (hints.specified[role])
            continue;
        if (!table->has_header && table->column_count == source->column_count &&
            column != NOT_FOUND)
            hints.specified[role] = pool_format(pool, "%zu", column + 1);
        else if (chosen && table->has_header && text_parse_number(chosen, &(double){}))
            hints.specified[role] = hints.expected[role];
        else
            hints.specified[role] = chosen;
    }
    return hints;
}

static bool check_roles(Call *call, const Table *table, const CurveColumns *columns,
                        const CurveHints *hints, bool is_dated)
{
    const GpSource *source = &call->study->gp.source;
    for (ColumnRole role = 0; role < ROLE_COUNT; role++) {
        const char *name = columns->names[role], *expected = hints->expected[role];
        if (hints->specified[role] || strcasecmp(name, expected) == 0 ||
            strcmp(name, role_names[role]) == 0 ||
            (role == ROLE_TIME && (is_dated || source->dates != DATES_NONE)) ||
            (role == ROLE_VALUE && hints->values_optional))
            continue;
        if (find_name(source->column_names, source->column_count, name) != NOT_FOUND ||
            (role == ROLE_TIME && time_headers_conflict(call->scratch, name, expected)) ||
            (role == ROLE_VALUE && value_headers_conflict(call->scratch, name, expected)))
            return FAIL(call->error,
                        "%s has '%s' for the %s, but the study has '%s'; if they are the same, "
                        "add %s=%s",
                        table->name, name, role_names[role], expected, role_names[role],
                        command_quote(call->scratch, name));
    }
    if (strchr(source->subject_name, ',') && columns->group_column == NOT_FOUND &&
        !hints->specified[ROLE_SUBJECT] && !has_column(table, source->subject_name) &&
        !curve_columns_are_plain(columns))
        return FAIL(call->error,
                    "the study's subjects are named by the columns %s, which %s lacks; say which "
                    "to use with subject=",
                    source->subject_name, table->name);
    const char *unit =
        hints->values_optional ? nullptr : detect_value_unit(call->scratch, table, columns);
    const char *study_unit = source->value_unit
                                 ? source->value_unit
                                 : parse_value_unit(call->scratch, source->value_name);
    return !unit || !study_unit || strcmp(unit, study_unit) == 0 ||
           FAIL(call->error,
                "%s has values in %s, but the study's are in %s; convert them, and change the "
                "header",
                table->name, unit, study_unit);
}

static bool convert_times(Call *call, const Table *table, const CurveColumns *columns,
                          CurveCells *cells)
{
    const GpSource *source = &call->study->gp.source;
    const TimeUnit from = detect_time_unit(call, table, columns, cells);
    const TimeUnit to =
        parse_time_unit(call->scratch, source->time_unit ? source->time_unit : source->time_name);
    if (cells->time_format == TIMES_DATES || from == TIME_UNIT_UNKNOWN || from == to)
        return true;
    if (to == TIME_UNIT_UNKNOWN) {
        result_add_note(call->result,
                        "The first file names no unit of time, so these %ss are taken as they are.",
                        get_time_unit_name(from));
        return true;
    }
    const double from_seconds = get_time_unit_seconds(from), to_seconds = get_time_unit_seconds(to);
    if (isnan(from_seconds / to_seconds) || cells->time_format == TIMES_CLOCK)
        return FAIL(
            call->error,
            "%s has %s, but the study counts %ss; give the times in %ss, and change the header",
            table->name,
            cells->time_format == TIMES_CLOCK
                ? "times of day"
                : pool_format(call->scratch, "times in %ss", get_time_unit_name(from)),
            get_time_unit_name(to), get_time_unit_name(to));
    for (size_t i = 0; i < cells->count; i++) {
        /* Rounding makes 0.1 h equal to 6 min, and 6 min to 0.1 h. */
        const double time = cells->times[i] * from_seconds / to_seconds;
        cells->times[i] = round(time * 1e9) / 1e9;
    }
    result_add_note(call->result, "Converted the times from %ss to the study's %ss.",
                    get_time_unit_name(from), get_time_unit_name(to));
    return true;
}

/* The first file's times=, if `table` has its layout. An exported sheet holds the times themselves.
 */
static const char *inherit_times(const Call *first, const Table *table)
{
    const GpSource *source = &first->study->gp.source;
    const char *times = option_get_text(first, "times", nullptr);
    if (!times || (has_column(table, "subject") && has_column(table, "time") &&
                   table_is_numeric(table, find_column_by_name(table, "time"))))
        return nullptr;
    if (strchr(times, '=')) {
        const size_t time = find_column_by_name(table, source->time_name);
        for (size_t column = 0; time == NOT_FOUND && column < table->column_count; column++)
            if (match_role_name(table->names[column], ROLE_TIME) >= MATCH_STRONG &&
                table_is_numeric(table, column))
                return nullptr;
        return times;
    }
    bool is_same = table->has_header ? table->column_count == source->column_count
                                     : !source->column_count && table->column_count > ROLE_COUNT;
    for (size_t column = 0; is_same && column < source->column_count; column++)
        is_same = strcasecmp(table->names[column], source->column_names[column]) == 0;
    return is_same ? times : nullptr;
}

/* If the first file had visit codes under a sheet's own headers, a later one may hold either. */
static bool check_visit_codes(Call *call, const Call *first, const Table *table)
{
    const GpSource *source = &first->study->gp.source;
    const char *times = option_get_text(first, "times", "");
    if (!strchr(times, '=') || !strchr("0123456789", *times) || inherit_times(first, table) ||
        strcasecmp(source->subject_name, "subject") != 0 ||
        strcasecmp(source->time_name, "time") != 0)
        return true;
    return FAIL(call->error,
                "the first file was read with times=%s; repeat that if %s has visit codes too, or "
                "say times=none",
                times, table->name);
}

const Table *read_later_file(Call *call, Pool *pool, const char *name, CurveHints hints,
                             CurveColumns *columns, CurveCells *cells)
{
    const GpSource *source = &call->study->gp.source;
    const Call first = recall_first_call(call, source->options, source->option_count, source->name);
    const FirstFile first_file = {&first, source->column_count || !source->options,
                                  is_key_column_name, matches_first_layout};
    const LaterTable later = read_later_table(call, pool, &first_file, name);
    const Table *table = later.table;
    if (!table)
        return nullptr;
    hints.header_specified |= later.is_header_stated;
    if (hints.order == ORDER_UNKNOWN)
        hints.order = (DateOrder)(option_get_choice(&first, "order", -1) + 1);
    if (hints.clock == CLOCK_UNKNOWN)
        hints.clock = (ClockFormat)(option_get_choice(&first, "clock", -1) + 1);
    if (!hints.times && !check_visit_codes(call, &first, table))
        return nullptr;
    if (!hints.times)
        hints.times = inherit_times(&first, table);
    const CurveHints inherited = inherit_roles(pool, &first, table, hints);
    if (!detect_curve_columns(pool, table, &inherited, columns, nullptr) &&
        !(table = resolve_curve_columns(call, pool, table, &hints, columns)))
        return nullptr;
    if (later.unapplied_filter && !check_unfiltered(call, table, later.unapplied_filter,
                                                    mark_used_columns(pool, table, columns),
                                                    curve_columns_are_plain(columns)))
        return nullptr;
    if (hints.values_optional && columns->format == FORMAT_LONG)
        columns->by_role[ROLE_VALUE] = NOT_FOUND;
    return curve_cells_read(call->scratch, table, columns, hints.order, cells, call->error) &&
                   check_roles(call, table, columns, &hints, cells->time_format == TIMES_DATES) &&
                   convert_times(call, table, columns, cells)
               ? table
               : nullptr;
}
