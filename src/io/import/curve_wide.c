/* Detection of wide (one column per time) and transposed (one column per subject) tables. */
#include "io/import/curve_columns.h"

#include "io/table/conventions.h"
#include "io/table/number_format.h"

#include <string.h>

constexpr size_t MIN_UNNUMBERED_SUBJECTS =
    4; /* a table with fewer columns could be in long format */

/* Sentinel stems for columns named by dates or clock times; no parsed name produces them. */
static const char date_stem[] = "(dates)", clock_stem[] = "(clock times)";

typedef struct {
    Pool *pool;
    const Table *table;
    NumberedName *names;
    const char *stem, *other_stem; /* the most frequent stem, and another repeated stem */
    size_t count;                  /* number of columns with `stem` */
} WideHeader;

static bool has_stem(const WideHeader *header, size_t column, const char *stem)
{
    return stem && header->names[column].stem && strcmp(header->names[column].stem, stem) == 0;
}

static WideHeader read_header(Pool *pool, const Table *table, size_t subject,
                              const char *required_stem)
{
    WideHeader header = {pool,    table,   NEW(pool, NumberedName, table->column_count),
                         nullptr, nullptr, 0};
    const bool has_baseline = has_column(table, "baseline"); /* then one more visit is enough */
    InternTable stems = {.pool = pool};
    size_t *counts = NEW(pool, size_t, table->column_count);
    for (size_t column = 0; column < table->column_count; column++) {
        const char *name = table->names[column];
        if (column == subject || strcmp(name, pool_format(pool, "column %zu", column + 1)) == 0)
            continue;
        header.names[column] = is_date(name) && !is_number(name) ? (NumberedName){.stem = date_stem}
                               : is_clock_text(name) ? (NumberedName){.stem = clock_stem}
                                                     : parse_numbered_name(pool, name);
        const char *stem = header.names[column].stem;
        if (!stem || (required_stem && strcmp(stem, required_stem) != 0))
            continue;
        const size_t count = ++counts[intern_add_string(&stems, stem)];
        if (count > 1 && header.count > 1 && strcmp(stem, header.stem) != 0)
            header.other_stem = count > header.count ? header.stem : stem;
        if (count > header.count && (count > 1 || (has_baseline && is_time_unit(stem)))) {
            header.stem = stem;
            header.count = count;
        }
    }
    return header;
}

static bool is_time_stem(const char *stem)
{
    return is_time_unit(stem) || match_role_name(stem, ROLE_TIME) >= MATCH_STRONG;
}

static bool is_instrument_column(const Table *table, size_t column)
{
    return table_get_convention(table, column)->kind == CONVENTION_INSTRUMENT;
}

/* The column that time= names, else the first if it has a time's name, else any that has one. */
static size_t find_transposed_time_column(const WideHeader *header, const CurveColumns *columns,
                                          bool *is_leading)
{
    const Table *table = header->table;
    *is_leading = true;
    for (size_t column = 0; column < table->column_count; column++) {
        const NameMatch match = match_role_name(table->names[column], ROLE_TIME);
        if (columns->by_role[ROLE_TIME] != NOT_FOUND
                ? column == columns->by_role[ROLE_TIME]
                : !header->names[column].stem && match >= (*is_leading ? MATCH_WEAK : MATCH_STRONG))
            return column;
        *is_leading &= is_instrument_column(table, column);
    }
    return NOT_FOUND;
}

/* Fills `columns` if the table has a row per time and a column per subject. */
static bool assign_transposed_columns(const WideHeader *header, CurveColumns *columns)
{
    const Table *table = header->table;
    const size_t subject = columns->by_role[ROLE_SUBJECT];
    if (subject != NOT_FOUND &&
        match_role_name(table->names[subject], ROLE_SUBJECT) >= MATCH_STRONG &&
        !parse_numbered_name(header->pool, table->names[subject]).stem)
        return false;
    bool is_leading;
    const size_t time = find_transposed_time_column(header, columns, &is_leading);
    if (time == NOT_FOUND || column_has_duplicates(header->pool, table, time) ||
        (header->stem && (!*header->stem || header->stem == clock_stem) &&
         !is_majority_match(table, time, is_time_text)))
        return false;
    size_t *series = NEW(header->pool, size_t, table->column_count), count = 0, numbered_count = 0;
    for (size_t column = 0; column < table->column_count; column++) {
        if (column == time || is_instrument_column(table, column))
            continue;
        if (match_role_name(table->names[column], ROLE_VALUE) >= MATCH_STRONG)
            return false;
        numbered_count += parse_numbered_name(header->pool, table->names[column]).stem != nullptr;
        series[count++] = column;
    }
    if (count < 2 || (numbered_count < count && (!is_leading || count < MIN_UNNUMBERED_SUBJECTS)) ||
        (!is_leading && header->stem && is_time_stem(header->stem)))
        return false;
    columns->format = FORMAT_TRANSPOSED;
    columns->by_role[ROLE_SUBJECT] = NOT_FOUND;
    columns->by_role[ROLE_TIME] = time;
    columns->names[ROLE_TIME] = table->names[time];
    columns->series = series;
    columns->series_count = count;
    return true;
}

/* Lists the columns outside `is_series` that could hold ids, of the best kind that occurs: text
 * without duplicates, integers without duplicates, and then any that is not a group. */
static size_t list_id_columns(Pool *pool, const Table *table, const bool *is_series,
                              size_t *candidates)
{
    size_t count = 0;
    for (int pass = 0; pass < 3 && !count; pass++)
        for (size_t column = 0; column < table->column_count && count <= MAX_ANSWERS; column++) {
            const char *name = table->names[column];
            if (is_series[column] || table_is_missing(table, 0, column) ||
                !is_majority_match(table, column, may_be_id))
                continue;
            const bool is_numeric = is_majority_match(table, column, is_number);
            if ((is_numeric &&
                 (match_role_name(name, ROLE_TIME) || match_role_name(name, ROLE_VALUE))) ||
                (pass == 2 ? is_group_name(name)
                           : is_numeric != pass || column_has_duplicates(pool, table, column)))
                continue;
            candidates[count++] = column;
            if (pass < 2 && table->has_header && match_role_name(name, ROLE_SUBJECT)) {
                candidates[0] = column;
                return 1;
            }
        }
    return count;
}

/* Finds the ids of a wide table whose series are assigned. Without any, rows are numbered. */
static bool assign_wide_subject(Pool *pool, const Table *table, const CurveHints *hints,
                                CurveColumns *columns, Error *error)
{
    size_t *subject = &columns->by_role[ROLE_SUBJECT], candidates[MAX_ANSWERS + 1];
    if (*subject == NOT_FOUND && !hints->specified[ROLE_SUBJECT]) {
        const size_t count =
            list_id_columns(pool, table, mark_used_columns(pool, table, columns), candidates);
        const bool is_unique = count && !column_has_duplicates(pool, table, candidates[0]);
        if (count == 1 && is_unique)
            *subject = candidates[0];
        else if (table->has_row_names && !is_unique)
            *subject = table->column_count;
        else if (count &&
                 !fail_ambiguous_role(pool, table, ROLE_SUBJECT, candidates, count, columns, error))
            return error && FAIL(error, "%s, or number the rows with subject=" NO_SUBJECT_COLUMN,
                                 error->message);
    }
    if (*subject >= table->column_count)
        return true;
    if (columns->group_column == NOT_FOUND && column_has_duplicates(pool, table, *subject))
        columns->warning = "Several rows have the same subject, and were joined. If they are "
                           "different subjects, give each its own id, or say subject=GROUP,ID.";
    /* A plate reader puts "Time [s]" above the wells, to label the row of times. */
    if (table->has_header)
        columns->names[find_label_convention(CONVENTION_TIME_ROW, table->names[*subject])
                           ? ROLE_TIME
                           : ROLE_SUBJECT] = table->names[*subject];
    return true;
}

/* The first column that would hold ids if the numbered columns were the series, or NOT_FOUND. */
static size_t find_subject_column(const WideHeader *header)
{
    const Table *table = header->table;
    size_t candidates[MAX_ANSWERS + 1];
    bool *is_series = NEW(header->pool, bool, table->column_count);
    for (size_t column = 0; column < table->column_count; column++)
        is_series[column] = has_stem(header, column, header->stem);
    return list_id_columns(header->pool, table, is_series, candidates) ? candidates[0] : NOT_FOUND;
}

/* Rejects numbered columns that are covariates in long format, or R's default names V1, V2, V3. */
static bool is_wide_format(const WideHeader *header, const CurveHints *hints, size_t subject)
{
    const Table *table = header->table;
    if (header->count == table->column_count && header->count == ROLE_COUNT &&
        !match_role_name(header->stem, ROLE_TIME))
        return false;
    const size_t other_count = table->column_count - header->count;
    const bool has_repeated_ids = subject != NOT_FOUND && other_count > 1 &&
                                  column_has_duplicates(header->pool, table, subject);
    if (has_repeated_ids && !is_time_stem(header->stem))
        return false;
    for (size_t column = 0; column < table->column_count; column++) {
        const char *name = table->names[column], *expected = hints->expected[ROLE_TIME];
        if (column != subject && !has_stem(header, column, header->stem) &&
            (match_role_name(name, ROLE_TIME) >= (has_repeated_ids ? MATCH_WEAK : MATCH_EXACT) ||
             (expected && strcmp(name, expected) == 0)))
            return false;
    }
    return true;
}

/* Fails if column names mix time units, such as 30min with 1h, or day1 with week2. */
static bool check_time_units(const WideHeader *header, Error *error)
{
    const Table *table = header->table;
    const char *unit = header->stem, *example = nullptr;
    for (size_t column = 0; column < table->column_count; column++) {
        const char *stem = header->names[column].stem;
        if (!stem || !is_time_unit(stem))
            continue;
        if (unit && strcmp(stem, unit) != 0)
            return FAIL(error,
                        "%s: column %s counts time in another unit than %s; give all the "
                        "times in one",
                        table->name, table->names[column], example ? example : "the others");
        unit = stem;
        example = table->names[column];
    }
    return true;
}

static bool read_header_times(const WideHeader *header, const CurveHints *hints,
                              CurveColumns *columns, Error *error)
{
    const Table *table = header->table;
    const char **texts = NEW(header->pool, const char *, columns->series_count);
    bool all_hyphenated = *header->stem;
    for (size_t i = 0; i < columns->series_count; i++) {
        texts[i] = table->names[columns->series[i]];
        all_hyphenated &= header->names[columns->series[i]].has_hyphen;
    }
    columns->has_dates = header->stem == date_stem;
    size_t invalid_index;
    columns->has_clock_times = header->stem == clock_stem;
    if (columns->has_dates || columns->has_clock_times) {
        const size_t count = columns->series_count;
        const bool ok = columns->has_dates
                            ? parse_dates(texts, count, &(DateOrder){hints->order}, columns->times,
                                          &invalid_index, error)
                            : parse_clock_times(texts, count, table->names[0], &columns->clock,
                                                columns->times, &invalid_index, error);
        for (size_t i = 0; columns->has_clock_times && i < count; i++)
            columns->times[i] /= SECONDS_PER_HOUR;
        if (ok)
            return true;
        error_add_prefix(error, "%s, header", table->name);
        return false;
    }
    /* In day-1, day-2 the hyphens are separators; in day-1, day0 the hyphen is a minus sign. */
    for (size_t i = 0; i < columns->series_count; i++) {
        const NumberedName *name = &header->names[columns->series[i]];
        columns->times[i] = name->has_hyphen && !all_hyphenated ? 0 - name->number : name->number;
    }
    return true;
}

/* Whether `name` is baseline, or has the prefix of `series_name` and then a word such as pre. */
static bool is_baseline_name(const char *name, const char *series_name)
{
    const size_t length = strcspn(series_name, "0123456789._ ");
    if (!length || strncasecmp(name, series_name, length) != 0)
        return strcasecmp(name, "baseline") == 0;
    const char *rest = name + length;
    return strcasecmp(name, "baseline") == 0 ||
           find_label_convention(CONVENTION_BASELINE, rest + strspn(rest, "._ "));
}

static void add_baseline_column(const WideHeader *header, CurveColumns *columns)
{
    for (size_t i = 0; i < columns->series_count; i++)
        if (columns->has_dates || columns->times[i] == 0)
            return;
    for (size_t column = 0; column < header->table->column_count; column++)
        if (is_baseline_name(header->table->names[column],
                             header->table->names[columns->series[0]])) {
            columns->series[columns->series_count++] = column;
            columns->warning = pool_format(header->pool, "The %s column was taken for time 0.",
                                           strcasecmp(header->table->names[column], "baseline")
                                               ? header->table->names[column]
                                               : "baseline");
            return;
        }
}

static bool assign_wide_columns(const WideHeader *header, const CurveHints *hints,
                                CurveColumns *columns, Error *error)
{
    const Table *table = header->table;
    columns->format = FORMAT_WIDE;
    if (match_role_name(header->stem, ROLE_TIME) >= MATCH_WEAK && !strchr(header->stem, ' '))
        columns->names[ROLE_TIME] = header->stem;
    else if (strlen(header->stem) > 1 && *header->stem != '(')
        columns->names[ROLE_VALUE] = header->stem;
    columns->series = NEW(header->pool, size_t, header->count + 1);
    columns->times = NEW(header->pool, double, header->count + 1);
    for (size_t column = 0; column < table->column_count; column++)
        if (has_stem(header, column, header->stem))
            columns->series[columns->series_count++] = column;
    if (!read_header_times(header, hints, columns, error))
        return false;
    add_baseline_column(header, columns);
    return assign_wide_subject(header->pool, table, hints, columns, error);
}

/* Gives the times that times= lists without labels to the numeric columns, in order. */
static bool assign_listed_times(Pool *pool, const Table *table, const CurveHints *hints,
                                CurveColumns *columns, Error *error)
{
    size_t *series = NEW(pool, size_t, table->column_count), count = 0;
    for (size_t column = 0; column < table->column_count; column++)
        if (column != columns->by_role[ROLE_SUBJECT] && column != columns->group_column &&
            (is_majority_match(table, column, is_number) ||
             !is_majority_match(table, column, may_be_id)))
            series[count++] = column;
    const bool starts_with_ids = count == table->column_count &&
                                 count == columns->visits.count + 1 &&
                                 is_majority_match(table, 0, may_be_id);
    if (count != columns->visits.count + starts_with_ids)
        return FAIL(error,
                    "%s has %zu columns of numbers, but times= lists %zu times; leave out others "
                    "with drop=",
                    table->name, count, columns->visits.count);
    columns->format = FORMAT_WIDE;
    columns->series = series + starts_with_ids;
    columns->series_count = columns->visits.count;
    columns->times = columns->visits.times;
    return assign_wide_subject(pool, table, hints, columns, error);
}

/* Takes the columns that times= names, if there are any. Columns such as week4 keep their own times
 * unless it names one of them. */
static bool assign_named_times(const WideHeader *header, const CurveHints *hints,
                               CurveColumns *columns, Error *error)
{
    const Table *table = header->table;
    const VisitTimes *visits = &columns->visits;
    size_t *indices = NEW(header->pool, size_t, table->column_count), named_count = 0;
    bool keeps_numbered = header->stem && is_time_unit(header->stem);
    for (size_t column = 0; column < table->column_count; column++) {
        indices[column] = find_name(visits->labels, visits->count, table->names[column]);
        named_count += indices[column] != NOT_FOUND;
        keeps_numbered &= indices[column] == NOT_FOUND || !has_stem(header, column, header->stem);
    }
    if (!named_count)
        return true;
    if (named_count < visits->count && !hints->expected[ROLE_TIME])
        for (size_t i = 0; i < visits->count; i++)
            if (table_find_column(table, visits->labels[i], error) == NOT_FOUND)
                return false;
    columns->format = FORMAT_WIDE;
    columns->series = NEW(header->pool, size_t, table->column_count);
    columns->times = NEW(header->pool, double, table->column_count);
    for (size_t column = 0; column < table->column_count; column++) {
        const NumberedName *name = &header->names[column];
        if (indices[column] == NOT_FOUND &&
            !(keeps_numbered && has_stem(header, column, header->stem) && !name->has_hyphen))
            continue;
        columns->times[columns->series_count] =
            indices[column] == NOT_FOUND ? name->number : visits->times[indices[column]];
        columns->series[columns->series_count++] = column;
    }
    return assign_wide_subject(header->pool, table, hints, columns, error);
}

/* True if the first row could be a wide header, such as bird,0,4, that was parsed as data. */
static bool is_header_ambiguous(Pool *pool, const Table *table)
{
    return table->row_count > 1 && table->column_count >= ROLE_COUNT &&
           !is_number(table_get_text(table, 0, 0)) && !column_has_duplicates(pool, table, 0);
}

bool detect_wide_format(Pool *pool, const Table *table, const CurveHints *hints,
                        CurveColumns *columns, Error *error)
{
    size_t subject = columns->by_role[ROLE_SUBJECT];
    const bool has_time_column = columns->by_role[ROLE_TIME] != NOT_FOUND;
    if (columns->visits.count && !columns->visits.labels && !has_time_column)
        return assign_listed_times(pool, table, hints, columns, error);
    if (!table->has_header)
        return has_time_column || hints->header_specified || !is_header_ambiguous(pool, table) ||
               FAIL(error,
                    "%s seems to have no header; say header=yes if its first line holds "
                    "the times, or else header=no, with times=0,4,8 if its columns are visits",
                    table->name);
    const char *value = hints->specified[ROLE_VALUE];
    const char *required_stem =
        value ? parse_numbered_name(pool, pool_format(pool, "%s 0", value)).stem : nullptr;
    const WideHeader header = read_header(pool, table, subject, required_stem);
    if (columns->visits.labels && !has_time_column &&
        !assign_named_times(&header, hints, columns, error))
        return false;
    if (columns->format == FORMAT_WIDE ||
        (!value && !hints->specified[ROLE_SUBJECT] && columns->group_column == NOT_FOUND &&
         assign_transposed_columns(&header, columns)) ||
        has_time_column)
        return true;
    subject = subject == NOT_FOUND && header.stem ? find_subject_column(&header) : subject;
    const bool wide =
        header.stem &&
        is_wide_format(&header, hints, columns->group_column == NOT_FOUND ? subject : NOT_FOUND);
    if (wide && header.other_stem && is_time_stem(header.stem) != is_time_stem(header.other_stem))
        return FAIL(error,
                    "%s seems to give each visit a time of its own, in numbered columns for '%s' "
                    "and '%s'; save it with a row per measurement",
                    table->name, header.stem, header.other_stem);
    if (!value &&
        (wide || !column_has_duplicates(pool, table, subject == NOT_FOUND ? 0 : subject)) &&
        !check_time_units(&header, error))
        return false;
    if (wide && header.other_stem)
        return FAIL(error,
                    "%s has columns by time for both '%s' and '%s'; say which, as in "
                    "value=\"%s\"",
                    table->name, header.stem, header.other_stem, header.stem);
    return !wide || assign_wide_columns(&header, hints, columns, error);
}
