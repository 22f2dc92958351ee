#include "io/import/curve_rows.h"

#include "base/text.h"
#include "io/file/file.h"

#include <math.h>
#include <string.h>

constexpr size_t BYTES_PER_CELL = 2 * sizeof(double) + sizeof(uint32_t);
constexpr size_t BYTES_PER_SUBJECT = 200; /* estimated index and array memory per new subject */

/* Assigns subject indices in order of first appearance. */
typedef struct {
    InternTable index;
    StringBuffer ids; /* NUL-terminated ids */
    StringBuffer nested_id;
    const char *last_id;
    uint32_t last_index;
} SubjectTable;

static bool intern_subject(SubjectTable *subjects, const char *id, uint32_t *number, Error *error)
{
    if (!subjects->last_id || strcmp(id, subjects->last_id) != 0) {
        const size_t old_count = subjects->index.count;
        subjects->last_id = id;
        subjects->last_index = (uint32_t)intern_add_string(&subjects->index, id);
        if (subjects->last_index == old_count) {
            buffer_append_bytes(&subjects->ids, id, strlen(id) + 1);
            const bool is_power_of_two = (old_count & (old_count - 1)) == 0;
            if (is_power_of_two &&
                !check_available_memory(old_count * BYTES_PER_SUBJECT + subjects->ids.capacity,
                                        "a table of so many subjects", error))
                return false;
        }
    }
    *number = subjects->last_index;
    return true;
}

/* Returns "group/id" for a subject id nested in a group. */
static const char *format_nested_id(SubjectTable *subjects, const char *group, const char *id)
{
    StringBuffer *buffer = &subjects->nested_id;
    buffer->length = 0;
    buffer_append_format(buffer, "%s/%s", group, id);
    if (subjects->last_id && strcmp(subjects->last_id, buffer->bytes) == 0)
        return subjects->last_id;
    return pool_copy_string(buffer->pool, buffer->bytes);
}

static bool is_subject_missing(const Table *table, size_t row, size_t column)
{
    const char *id = table_get_text(table, row, column);
    static const char *const missing_tokens[] = {"", ".", "NA", "NaN", "N/A", "n/a", "#N/A"};
    for (size_t i = 0; i < COUNT_OF(missing_tokens); i++)
        if (*id == *missing_tokens[i] && strcmp(id, missing_tokens[i]) == 0)
            return true;
    return false;
}

/* Each row yields `width` cells. Fails on a row with a value but no subject id. */
static bool assign_row_subjects(const Table *table, const CurveColumns *columns, size_t width,
                                SubjectTable *subjects, CurveCells *cells, Error *error)
{
    const size_t column = columns->by_role[ROLE_SUBJECT];
    for (size_t row = 0; row < cells->count / width; row++) {
        const bool id_missing = column != NOT_FOUND && is_subject_missing(table, row, column);
        const char *id = column != NOT_FOUND ? table_get_label(table, row, column)
                                             : pool_format(subjects->index.pool, "%zu", row + 1);
        if (columns->group_column != NOT_FOUND)
            id = format_nested_id(subjects, table_get_label(table, row, columns->group_column), id);
        uint32_t number;
        if (!intern_subject(subjects, id, &number, error))
            return false;
        for (size_t cell = row * width; cell < (row + 1) * width; cell++) {
            cells->subject[cell] = number;
            if (id_missing && !isnan(cells->values[cell]) && !isnan(cells->times[cell]))
                return FAIL_AT_ROW(table, row, error,
                                   "a value without a subject; give every row its id in column %s",
                                   table->names[column]);
            cells->times[cell] = id_missing ? NAN : cells->times[cell];
        }
    }
    return true;
}

static bool read_long_format(Pool *pool, const Table *table, const CurveColumns *columns,
                             CurveCells *cells, Error *error)
{
    const size_t *by_role = columns->by_role;
    cells->times = read_time_column(pool, table, columns, cells, error);
    if (cells->times)
        cells->values = by_role[ROLE_VALUE] == NOT_FOUND
                            ? NEW(pool, double, cells->count)
                            : table_read_measurements(pool, table, by_role[ROLE_VALUE], error);
    return cells->values;
}

static bool read_series_columns(Pool *pool, const Table *table, const CurveColumns *columns,
                                CurveCells *cells, Error *error)
{
    const size_t width = columns->series_count;
    const double *by_row = nullptr;
    cells->time_format = columns->has_dates         ? TIMES_DATES
                         : columns->has_clock_times ? TIMES_CLOCK
                                                    : TIMES_NUMBERS;
    if (columns->format == FORMAT_TRANSPOSED &&
        !(by_row = read_time_column(pool, table, columns, cells, error)))
        return false;
    cells->times = NEW(pool, double, cells->count);
    cells->values = NEW(pool, double, cells->count);
    for (size_t i = 0; i < width; i++) {
        SCOPED_POOL(scratch);
        const double *values = table_read_measurements(scratch, table, columns->series[i], error);
        if (!values)
            return false;
        for (size_t row = 0; row < table->row_count; row++) {
            cells->times[row * width + i] = by_row ? by_row[row] : columns->times[i];
            cells->values[row * width + i] = values[row];
        }
    }
    return true;
}

static bool assign_column_subjects(const Table *table, const CurveColumns *columns,
                                   SubjectTable *subjects, CurveCells *cells, Error *error)
{
    for (size_t cell = 0; cell < cells->count; cell++)
        if (cell >= columns->series_count)
            cells->subject[cell] = cells->subject[cell - columns->series_count];
        else if (!intern_subject(subjects, table->names[columns->series[cell]],
                                 &cells->subject[cell], error))
            return false;
    return true;
}

bool curve_cells_read(Pool *pool, const Table *table, const CurveColumns *columns, DateOrder order,
                      CurveCells *cells, Error *error)
{
    *cells = (CurveCells){.order = order, .clock = columns->clock};
    const size_t width = columns->format == FORMAT_LONG ? 1 : columns->series_count;
    cells->count = size_multiply(table->row_count, width);
    if (cells->count > MAX_TABLE_ROWS)
        return FAIL(error, "%s: more measurements than the limit of %d", table->name,
                    MAX_TABLE_ROWS);
    if (!check_available_memory(cells->count * (BYTES_PER_CELL + sizeof(char *)), table->name,
                                error) ||
        !(columns->format == FORMAT_LONG ? read_long_format
                                         : read_series_columns)(pool, table, columns, cells, error))
        return false;

    SCOPED_POOL(scratch);
    SubjectTable subjects = {.index.pool = scratch, .ids.pool = pool, .nested_id.pool = scratch};
    cells->subject = NEW(pool, uint32_t, cells->count);
    const bool ok = columns->format == FORMAT_TRANSPOSED
                        ? assign_column_subjects(table, columns, &subjects, cells, error)
                        : assign_row_subjects(table, columns, width, &subjects, cells, error);
    cells->subject_count = subjects.index.count;
    cells->ids = NEW(pool, const char *, cells->subject_count);
    const char *id = buffer_get_string(&subjects.ids);
    for (size_t i = 0; i < cells->subject_count; i++, id += strlen(id) + 1)
        cells->ids[i] = id;
    return ok;
}

/* The date of each subject's day 0. */
static double *get_first_visit_times(Pool *pool, const CurveCells *cells)
{
    double *first = NEW(pool, double, cells->subject_count);
    for (size_t i = 0; i < cells->subject_count; i++)
        first[i] = NAN;
    for (size_t cell = 0; cell < cells->count; cell++)
        first[cells->subject[cell]] = fmin(first[cells->subject[cell]], cells->times[cell]);
    for (size_t i = 0; cells->first_times && i < cells->subject_count; i++)
        first[i] -= SECONDS_PER_DAY * cells->first_times[i];
    return first;
}

/* Takes first[i] from `source` for known subjects, and adds the start dates of new subjects to
 * `source`. */
static bool resolve_start_dates(Pool *study_pool, Pool *scratch, const CurveCells *cells,
                                GpSource *source, const GpData *existing, double *first,
                                Error *error)
{
    InternTable started = {.pool = scratch};
    for (size_t i = 0; i < source->start_count; i++)
        intern_add_string(&started, source->start_ids[i]);
    const InternTable enrolled = gp_data_build_id_table(scratch, existing);
    size_t count = source->start_count;
    const char **ids =
        pool_extend(study_pool, source->start_ids, count, cells->subject_count, sizeof *ids);
    double *starts =
        pool_extend(study_pool, source->starts, count, cells->subject_count, sizeof *starts);
    for (size_t i = 0; i < cells->subject_count; i++) {
        const char *id = cells->ids[i];
        const size_t index = intern_find_string(&started, id);
        if (index != NOT_FOUND) {
            first[i] = starts[index];
        } else if (gp_find_subject(&enrolled, id) != NOT_FOUND) {
            return FAIL(error,
                        "the date of subject %s's first visit is not known; give its times "
                        "as days",
                        id);
        } else if (!isnan(first[i])) {
            ids[count] = pool_copy_string(study_pool, id);
            starts[count++] = first[i];
        }
    }
    source->start_count = count;
    source->start_ids = ids;
    source->starts = starts;
    return true;
}

bool curve_cells_convert_dates(Pool *study_pool, CurveCells *cells, GpSource *source,
                               const GpData *existing, Error *error)
{
    SCOPED_POOL(scratch);
    double *first = get_first_visit_times(scratch, cells);
    const bool calendar = source->dates == DATES_CALENDAR;
    if (calendar && !existing) {
        double earliest = NAN;
        for (size_t i = 0; i < cells->subject_count; i++)
            earliest = fmin(earliest, first[i]);
        source->origin = SECONDS_PER_DAY * floor(earliest / SECONDS_PER_DAY);
    }
    const bool ok =
        calendar || resolve_start_dates(study_pool, scratch, cells, source,
                                        existing ? existing : &gp_empty_data, first, error);
    for (size_t cell = 0; cell < cells->count; cell++)
        cells->times[cell] =
            (cells->times[cell] - (calendar ? source->origin : first[cells->subject[cell]])) /
            SECONDS_PER_DAY;
    return ok;
}

/* Copies the cells that have a time and a value (no value, if `values` is nullptr) to the output
 * arrays, which may alias those of `cells`. Drops subjects with no remaining cell. */
static GpRows filter_cells(Pool *pool, const CurveCells *cells, uint32_t *subject, double *times,
                           double *values)
{
    const char **ids = NEW(pool, const char *, cells->subject_count);
    uint32_t *number = NEW(pool, uint32_t, cells->subject_count); /* 1-based new indices */
    GpRows rows = {.ids = ids, .subject_indices = subject, .times = times, .values = values};
    for (size_t cell = 0; cell < cells->count; cell++) {
        if (isnan(cells->times[cell]) || !isnan(cells->values[cell]) != (values != nullptr))
            continue;
        const uint32_t old = cells->subject[cell];
        if (!number[old]) {
            ids[rows.subject_count++] = cells->ids[old];
            number[old] = (uint32_t)rows.subject_count;
        }
        subject[rows.count] = number[old] - 1;
        times[rows.count] = cells->times[cell];
        if (values)
            values[rows.count] = cells->values[cell];
        rows.count++;
    }
    return rows;
}

GpRows curve_cells_get_missing(Pool *pool, const CurveCells *cells)
{
    size_t count = 0;
    for (size_t cell = 0; cell < cells->count; cell++)
        count += isnan(cells->values[cell]) != 0;
    return filter_cells(pool, cells, NEW(pool, uint32_t, count), NEW(pool, double, count), nullptr);
}

GpRows curve_cells_get_observed(Pool *pool, CurveCells *cells)
{
    return filter_cells(pool, cells, cells->subject, cells->times, cells->values);
}
