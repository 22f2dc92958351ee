/* Times that are not plain numbers or dates: times=, visit labels and clock times. */
#include "io/import/curve_rows.h"

#include "io/table/conventions.h"
#include "io/table/number_format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t SAMPLE_ROWS = 200;

static const char qualifiers[] = "<>+~?";

/* Appends TIME, FROM:TO or FROM:TO:STEP. */
static bool append_time_range(Pool *pool, const char *text, VisitTimes *visits)
{
    size_t count;
    char **parts = text_split(pool, text, ":", &count);
    double numbers[] = {0, 0, 1};
    for (size_t i = 0; i < count; i++)
        if (i == COUNT_OF(numbers) || !text_parse_number(parts[i], &numbers[i]))
            return false;
    const double steps = count > 1 ? floor((numbers[1] - numbers[0]) / numbers[2] + 1e-9) : 0;
    if (!(steps >= 0 && steps < (double)(MAX_TABLE_COLUMNS - visits->count)))
        return false;
    for (size_t i = 0; i <= (size_t)steps; i++) {
        const double time = numbers[0] + (double)i * numbers[2];
        visits->times[visits->count++] = i ? round(time * 1e9) / 1e9 : time;
    }
    return true;
}

bool parse_visit_times(Pool *pool, const char *text, VisitTimes *visits, Error *error)
{
    *visits = (VisitTimes){};
    if (!text || strcmp(text, "none") == 0)
        return true;
    size_t count;
    char **items = text_split(pool, text_normalize(pool, text), ",", &count);
    visits->times = NEW(pool, double, MAX_TABLE_COLUMNS);
    visits->labels = strchr(text, '=') ? (const char **)items : nullptr;
    for (size_t i = 0; i < count; i++) {
        char *separator = strrchr(items[i], '=');
        const bool ok = visits->labels
                            ? separator && i < MAX_TABLE_COLUMNS &&
                                  text_parse_number(separator + 1, &visits->times[visits->count++])
                            : append_time_range(pool, items[i], visits);
        if (!ok)
            return FAIL(error,
                        "times= cannot take '%.60s'; write times=0,4,8, times=0:60:5 or "
                        "times=pre=0,post=4",
                        items[i]);
        if (separator)
            *separator = '\0';
    }
    return true;
}

static const char *strip_visit_suffix(Pool *pool, const char *label)
{
    for (const char *cursor = label; (cursor = strpbrk(cursor, "_ ")); cursor++)
        if (find_label_convention(CONVENTION_VISIT_SUFFIX, cursor))
            return pool_format(pool, "%.*s", (int)(cursor - label), label);
    return label;
}

bool is_baseline_label(Pool *pool, const char *label)
{
    return find_label_convention(CONVENTION_BASELINE, strip_visit_suffix(pool, label));
}

/* The stem is nullptr unless `label` is a number or has a word for a time, as "week 4" does. */
static NumberedName parse_visit_label(Pool *pool, const char *label)
{
    const NumberedName name = parse_numbered_name(pool, strip_visit_suffix(pool, label));
    const bool is_time =
        name.stem && !strpbrk(label, qualifiers) &&
        (*name.stem ? is_time_unit(name.stem) || match_role_name(name.stem, ROLE_TIME)
                    : is_number(label));
    return is_time ? name : (NumberedName){};
}

bool is_time_text(const char *text)
{
    if (is_number(text) || is_date(text) || parse_clock_time(text, &(double){}))
        return true;
    SCOPED_POOL(pool);
    return parse_visit_label(pool, text).stem || is_baseline_label(pool, text);
}

bool has_visit_labels(const Table *table, size_t column)
{
    size_t present_count = 0, label_count = 0;
    for (size_t row = 0; row < table->row_count; row++) {
        const char *label = table_get_label(table, row, column);
        const bool is_value_label = label != table_get_text(table, row, column);
        if ((!is_value_label && present_count >= SAMPLE_ROWS) ||
            table_is_missing(table, row, column))
            continue;
        present_count++;
        if (is_number(label) || strchr(qualifiers, *label))
            continue;
        if (is_value_label || find_label_convention(CONVENTION_BASELINE, label))
            return true;
        label_count++;
    }
    return 2 * label_count > present_count;
}

typedef struct {
    Pool *pool;
    const VisitTimes *visits;
    const char *stem, *example; /* of the first numbered label */
    bool has_baseline, has_zero;
} LabelParser;

static bool parse_label_time(LabelParser *parser, const char *label, const char *code, double *time,
                             bool *has_hyphen, Error *error)
{
    const VisitTimes *visits = parser->visits;
    size_t index = find_name(visits->labels, visits->count, label);
    index = index == NOT_FOUND ? find_name(visits->labels, visits->count, code) : index;
    if (index != NOT_FOUND) {
        *time = visits->times[index];
        return true;
    }
    const char *remedy =
        command_quote(parser->pool, pool_format(parser->pool, "%.60s=TIME", label));
    const NumberedName name = parse_visit_label(parser->pool, label);
    const bool is_baseline = is_baseline_label(parser->pool, label);
    /* Beside listed visits, an unlisted number or "visit 3" is a code, not a time. */
    if (!is_baseline && (!name.stem || (visits->count && !is_time_unit(name.stem))))
        return FAIL(error, "'%.60s' is not a time; give each visit its time, as in times=%s,...",
                    label, remedy);
    if (name.stem && parser->stem && strcmp(name.stem, parser->stem) != 0)
        return FAIL(error,
                    "'%.60s' is not a time like '%.60s'; give the times in one unit, as in "
                    "times=%s,...",
                    label, parser->example, remedy);
    if (name.stem && !parser->stem) {
        parser->stem = name.stem;
        parser->example = label;
    }
    *time = name.number;
    *has_hyphen = name.has_hyphen;
    parser->has_baseline |= is_baseline;
    parser->has_zero |= name.stem && name.number == 0;
    return !(parser->has_baseline && parser->has_zero) ||
           FAIL(error, "the baseline and another visit would both be time 0; give the baseline "
                       "its time, as in times=Baseline=-1");
}

double *read_visit_labels(Pool *pool, const Table *table, size_t column, const VisitTimes *visits,
                          Error *error)
{
    SCOPED_POOL(scratch);
    LabelParser parser = {scratch, .visits = visits};
    InternTable seen = {.pool = scratch};
    double *times = NEW(pool, double, table->row_count);
    double *label_times = NEW(scratch, double, MAX_TABLE_COLUMNS);
    bool *has_hyphen = NEW(scratch, bool, MAX_TABLE_COLUMNS);
    bool has_minus_signs = false; /* in day-1, day-2 the hyphens are separators */
    for (size_t row = 0; row < table->row_count; row++) {
        const char *label = table_get_label(table, row, column);
        const size_t old_count = seen.count, index = intern_add_string(&seen, label);
        times[row] = (double)index;
        if (index < old_count)
            continue;
        if (!check_limit(seen.count, MAX_TABLE_COLUMNS, "a column may have", "visit labels", error))
            return nullptr;
        label_times[index] = NAN;
        if (table_is_missing(table, row, column))
            continue;
        if (!parse_label_time(&parser, label, table_get_text(table, row, column),
                              &label_times[index], &has_hyphen[index], error)) {
            table_locate_error(table, row, error);
            return nullptr;
        }
        has_minus_signs |= has_hyphen[index] ? *label == '-' || strstr(label, " -")
                                             : parse_visit_label(scratch, label).stem != nullptr;
    }
    for (size_t row = 0; row < table->row_count; row++) {
        const size_t index = (size_t)times[row];
        times[row] =
            has_minus_signs && has_hyphen[index] ? 0 - label_times[index] : label_times[index];
    }
    return times;
}

/* True for 15:30 or 15:30.5, which lack a third field, AM, PM and a zone. */
static bool has_two_fields(const char *text)
{
    const char *colon = text + strspn(text, "0123456789");
    return colon > text && *colon == ':' && !colon[1 + strspn(colon + 1, "0123456789.")];
}

/* Infers the unit of two-field times; CLOCK_UNKNOWN if both hours and minutes are plausible. */
static ClockFormat infer_clock_format(const char *const *texts, size_t count, const char *header)
{
    SCOPED_POOL(pool);
    const TimeUnit unit = parse_time_unit(pool, header);
    if (strcasestr(header, "h:m") || unit == TIME_UNIT_HOUR)
        return CLOCK_HOURS;
    if (strcasestr(header, "m:s") || unit == TIME_UNIT_MINUTE || unit == TIME_UNIT_SECOND)
        return CLOCK_MINUTES;
    double min_short = INFINITY, max_short = 0, min_long = INFINITY, seconds; /* as hours */
    for (size_t i = 0; i < count; i++) {
        if (texts[i] && has_two_fields(texts[i]) && strchr(texts[i], '.'))
            return CLOCK_MINUTES;
        if (!texts[i] || !parse_clock_time(texts[i], &seconds))
            continue;
        if (has_two_fields(texts[i])) {
            min_short = fmin(min_short, seconds / SECONDS_PER_HOUR);
            max_short = fmax(max_short, seconds / SECONDS_PER_HOUR);
        } else if (strpbrk(texts[i], "AaPpUZ+-")) {
            return CLOCK_HOURS;
        } else {
            min_long = fmin(min_long, seconds / SECONDS_PER_HOUR);
        }
    }
    if (max_short == 0 || max_short >= 60)
        return max_short == 0 || isinf(min_long) ? CLOCK_HOURS : CLOCK_UNKNOWN;
    if (isinf(min_long))
        return min_short < 1 ? CLOCK_UNKNOWN : CLOCK_HOURS;
    /* A timer goes from 59:59 to 1:00:00, and a spreadsheet from 23:59 to 24:00:00. */
    if (max_short >= 24 && min_long >= 1 && min_long < 24)
        return CLOCK_MINUTES;
    return max_short < 24 && min_long >= 24 ? CLOCK_HOURS : CLOCK_UNKNOWN;
}

bool parse_clock_times(const char *const *texts, size_t count, const char *header,
                       ClockFormat *format, double *seconds, size_t *invalid_index, Error *error)
{
    if (*format == CLOCK_UNKNOWN)
        *format = infer_clock_format(texts, count, header);
    for (size_t i = 0; i < count; i++) {
        const char *text = texts[ *invalid_index = i];
        seconds[i] = NAN;
        if (!text)
            continue;
        char *colon;
        if (has_two_fields(text) && *format == CLOCK_MINUTES) {
            seconds[i] = 60 * strtod(text, &colon);
            seconds[i] += strtod(colon + 1, nullptr);
        } else if (!parse_clock_time(text, &seconds[i])) {
            return FAIL(error, "'%.60s' is not a time of day, as those above it are", text);
        } else if (*format == CLOCK_UNKNOWN && has_two_fields(text) && seconds[i] != 0) {
            return FAIL(error,
                        "'%.60s' could be hours and minutes (say clock=h:mm) or minutes and "
                        "seconds (say clock=mm:ss)",
                        text);
        }
    }
    return true;
}

bool is_clock_text(const char *text)
{
    return parse_clock_time(text, &(double){}) || has_two_fields(text);
}
