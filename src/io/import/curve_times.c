/* Parses a time column, and aligns the dates of planned subjects with their schedules. */
#include "io/import/curve_rows.h"

#include "io/table/number_format.h"
#include "study/gp_pending.h"

#include <math.h>
#include <string.h>

/* The first cell that is not missing, or "". */
static const char *get_first_cell(const Table *table, size_t column)
{
    for (size_t row = 0; row < table->row_count; row++)
        if (!table_is_missing(table, row, column))
            return table_get_label(table, row, column);
    return "";
}

/* A number such as 20240131 is a date only if the column name contains "dat". */
static bool is_date_column(const Table *table, size_t column)
{
    const char *text = get_first_cell(table, column);
    return is_date(text) && (!is_number(text) || strcasestr(table->names[column], "dat"));
}

/* Parses times of day, adding the dates if the table has exactly one date column. */
static double *read_clock_times(Pool *pool, const Table *table, size_t column, CurveCells *cells,
                                Error *error)
{
    size_t date_column = NOT_FOUND;
    for (size_t other = 0; other < table->column_count; other++) {
        if (!is_date_column(table, other))
            continue;
        if (date_column != NOT_FOUND) {
            error_set(error,
                      "%s: the times of day could go with the dates in %s or %s; put date "
                      "and time in one column",
                      table->name, table->names[date_column], table->names[other]);
            return nullptr;
        }
        date_column = other;
    }
    const bool has_dates = date_column != NOT_FOUND;
    cells->time_format = has_dates ? TIMES_DATES : TIMES_CLOCK;
    if (has_dates && cells->clock == CLOCK_UNKNOWN)
        cells->clock = CLOCK_HOURS;
    SCOPED_POOL(scratch);
    const char **texts = NEW(scratch, const char *, table->row_count);
    for (size_t row = 0; row < table->row_count; row++)
        texts[row] =
            table_is_missing(table, row, column) ? nullptr : table_get_label(table, row, column);
    const char *header =
        pool_format(scratch, "%s (%s)", table->names[column], table_get_unit(table, column));
    double *times = NEW(pool, double, table->row_count);
    size_t invalid_index;
    if (!parse_clock_times(texts, table->row_count, header, &cells->clock, times, &invalid_index,
                           error)) {
        table_locate_error(table, invalid_index, error);
        return nullptr;
    }
    const double *dates =
        has_dates ? table_read_dates(scratch, table, date_column, &cells->order, error) : nullptr;
    if (has_dates && !dates)
        return nullptr;
    for (size_t row = 0; row < table->row_count; row++)
        times[row] = has_dates ? dates[row] + times[row] : times[row] / SECONDS_PER_HOUR;
    return times;
}

double *read_time_column(Pool *pool, const Table *table, const CurveColumns *columns,
                         CurveCells *cells, Error *error)
{
    const size_t column = columns->by_role[ROLE_TIME];
    const bool is_listed = columns->visits.labels;
    cells->time_format = !is_listed && is_date_column(table, column) ? TIMES_DATES : TIMES_NUMBERS;
    if (cells->time_format == TIMES_DATES)
        return table_read_dates(pool, table, column, &cells->order, error);
    if (!is_listed && is_clock_text(get_first_cell(table, column)))
        return read_clock_times(pool, table, column, cells, error);
    return is_listed || has_visit_labels(table, column)
               ? read_visit_labels(pool, table, column, &columns->visits, error)
               : table_read_numbers(pool, table, column, error);
}

/* Another alignment is ruled out only if its total deviation is greater by this many days. */
constexpr double MIN_DEVIATION_MARGIN = 3;

typedef struct {
    Times planned;
    size_t row_count, leading_undated_count, date_count;
    double *dates; /* in days */
} SubjectDates;

/* The sum, over `from` + `shift`, of the distance to the nearest of `to`. */
static double compute_deviation(Times from, double shift, Times to)
{
    double sum = 0;
    for (size_t i = 0; i < from.count; i++) {
        const double time = from.items[i] + shift;
        const size_t next = times_find_lower_bound(to, time);
        sum += fmin(next < to.count ? to.items[next] - time : INFINITY,
                    next ? time - to.items[next - 1] : INFINITY);
    }
    return sum;
}

/* The study time of the subject's earliest date, or NaN if that is ambiguous. */
static double find_first_time(Pool *pool, const SubjectDates *subject)
{
    const Times planned = times_sort_unique(pool, subject->planned.items, subject->planned.count);
    const Times dates = times_sort_unique(pool, subject->dates, subject->date_count);
    if (dates.count == planned.count)
        return planned.items[0];
    if (dates.count > planned.count) { /* one of the further rows may be day 0 */
        const bool starts_at_zero =
            compute_deviation(planned, dates.items[0], dates) <
            compute_deviation(planned, dates.items[0] - planned.items[0], dates);
        return starts_at_zero ? 0 : planned.items[0];
    }
    if (subject->row_count == planned.count)
        return planned.items[subject->leading_undated_count];
    size_t best = 0;
    double *deviations = NEW(pool, double, planned.count);
    for (size_t v = 0; v + dates.count <= planned.count; v++) {
        deviations[v] = compute_deviation(dates, planned.items[v] - dates.items[0], planned);
        best = deviations[v] < deviations[best] ? v : best;
    }
    if (planned.items[0] == 0 && deviations[0] < deviations[best] + MIN_DEVIATION_MARGIN)
        return 0; /* the first visit, as in the first file */
    for (size_t v = 0; v + dates.count <= planned.count; v++)
        if (v != best && deviations[v] < deviations[best] + MIN_DEVIATION_MARGIN)
            return NAN;
    return planned.items[best];
}

static SubjectDates *collect_dates(Pool *pool, const CurveCells *cells, const GpSource *source,
                                   const GpData *known, const GpData *schedule)
{
    InternTable started = gp_data_build_id_table(pool, known);
    for (size_t i = 0; i < source->start_count; i++)
        intern_add_string(&started, source->start_ids[i]);
    const GpDesignIndex index = gp_index_design(pool, schedule);
    SubjectDates *subjects = NEW(pool, SubjectDates, cells->subject_count);
    for (size_t i = 0; i < cells->subject_count; i++)
        if (gp_find_subject(&started, cells->ids[i]) == NOT_FOUND)
            subjects[i].planned = gp_get_visit_times(&index, cells->ids[i]);
    for (size_t i = 0; i < cells->count; i++)
        subjects[cells->subject[i]].row_count++;
    for (size_t i = 0; i < cells->count; i++) {
        SubjectDates *subject = &subjects[cells->subject[i]];
        if (!subject->planned.count)
            continue;
        if (!subject->dates)
            subject->dates = NEW(pool, double, subject->row_count);
        if (isnan(cells->times[i]))
            subject->leading_undated_count += !subject->date_count;
        else
            subject->dates[subject->date_count++] = cells->times[i] / SECONDS_PER_DAY;
    }
    return subjects;
}

bool curve_cells_anchor_dates(Pool *pool, CurveCells *cells, const GpSource *source,
                              const GpData *known, const GpData *schedule, Error *error)
{
    const SubjectDates *subjects = collect_dates(pool, cells, source, known, schedule);
    for (size_t i = 0; i < cells->subject_count; i++) {
        if (!subjects[i].date_count)
            continue;
        if (!cells->first_times)
            cells->first_times = NEW(pool, double, cells->subject_count);
        cells->first_times[i] = find_first_time(pool, &subjects[i]);
        if (isnan(cells->first_times[i]))
            return FAIL(error,
                        "subject %s has %zu planned visits, and its dates do not show which of "
                        "them took place; keep a row for each visit, empty if it has no date, or "
                        "give the times as days",
                        cells->ids[i], subjects[i].planned.count);
    }
    return true;
}
