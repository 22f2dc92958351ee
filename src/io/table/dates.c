#include "io/table/dates.h"

#include "base/hash.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

constexpr int MAX_DATE_LENGTH = 60;
constexpr int MAX_HOURS = 99999;
constexpr int MAX_CACHED_DAYS = 100000;
constexpr int PIVOT_YEAR = 1950; /* two-digit years run from here to 2049 */
constexpr double MAX_TWO_DIGIT_SPAN = 50 * 365.25 * SECONDS_PER_DAY;

/* strptime formats; %Y accepts two or four digits. Field separators have been replaced by spaces. A
 * month name or a leading year is unambiguous. */
static const struct {
    const char *format;
    DateOrder order;
} formats[] = {
    {"%Y %m %d", ORDER_UNKNOWN}, {"%d %m %Y", ORDER_DMY},     {"%m %d %Y", ORDER_MDY},
    {"%d %b %Y", ORDER_UNKNOWN}, {"%b %d %Y", ORDER_UNKNOWN}, {"%Y %b %d", ORDER_UNKNOWN},
    {"%d %b %y", ORDER_UNKNOWN}, {"%d %m %y", ORDER_DMY},     {"%m %d %y", ORDER_MDY},
    {"%y %m %d", ORDER_YMD},
};

bool parse_clock_time(const char *text, double *seconds)
{
    struct tm clock = {};
    char *colon;
    const long hours = strtol(text, &colon, 10); /* may exceed 23 in an elapsed time */
    const char *rest = isdigit((unsigned char)*text) ? strptime(colon, ":%M", &clock) : nullptr;
    if (!rest || hours > MAX_HOURS)
        return false;
    clock.tm_hour = (int)hours;
    *seconds = 0;
    if (rest[0] == ':' && isdigit((unsigned char)rest[1])) {
        char *end;
        const double within_minute = strtod(rest + 1, &end);
        if (within_minute >= 61)
            return false;
        *seconds += within_minute;
        rest = end;
    }
    rest += *rest == ' ';
    if (strcasecmp(rest, "AM") == 0 || strcasecmp(rest, "PM") == 0) {
        clock.tm_hour = clock.tm_hour % 12 + (toupper((unsigned char)*rest) == 'P' ? 12 : 0);
    } else if (*rest && strcmp(rest, "UTC") != 0) {
        rest = strptime(rest, "%z", &clock);
        if (!rest || *rest)
            return false;
    }
    *seconds +=
        (double)((long)SECONDS_PER_HOUR * clock.tm_hour + 60L * clock.tm_min - clock.tm_gmtoff);
    return true;
}

/* Returns the length of the date prefix of `text` and stores the time of day, if any, in *seconds.
 * Returns 0 if the time is invalid. */
static size_t split_date_time(const char *text, double *seconds)
{
    const char *colon = strchr(text, ':'), *clock = colon;
    *seconds = 0;
    if (!colon)
        return strlen(text);
    /* In SAS's 01JAN2024:10:00:00 the first colon follows the date. */
    const size_t prefix_length = (size_t)(colon - text);
    if (prefix_length >= 6 && prefix_length <= 9 && isalpha((unsigned char)text[2]) &&
        strcspn(text, " ") > prefix_length && parse_clock_time(colon + 1, seconds))
        return prefix_length;
    while (clock > text && isdigit((unsigned char)clock[-1]))
        clock--;
    const bool is_separated = clock > text && (clock[-1] == 'T' || clock[-1] == ' ');
    return is_separated && parse_clock_time(clock, seconds) ? (size_t)(clock - 1 - text) : 0;
}

static bool parse_date_format(const char *text, size_t length, size_t format, double *seconds)
{
    char spaced[MAX_DATE_LENGTH + 1] = "";
    size_t separator_count = 0;
    for (size_t i = 0; i < length && length <= MAX_DATE_LENGTH; i++) {
        const bool is_separator = i && strchr("-/., ", text[i]);
        spaced[i] = (char)(is_separator ? ' ' : text[i]);
        separator_count += is_separator || isalpha((unsigned char)text[i]);
    }
    char *september = strcasestr(spaced, "sept"); /* strptime knows only Sep and September */
    if (september && !isalpha((unsigned char)september[4]))
        september[3] = ' ';
    const bool compact = format == 0 && strspn(spaced, "0123456789") == 8;
    struct tm date = {};
    const char *rest =
        separator_count > 1 || compact ? strptime(spaced, formats[format].format, &date) : nullptr;
    if (!rest || rest[strspn(rest, " ")] || date.tm_year < 1000 - 1900)
        return false;
    if (strstr(formats[format].format, "%y") && date.tm_year + 1900 >= PIVOT_YEAR + 100)
        date.tm_year -= 100;
    const int day = date.tm_mday;
    *seconds = (double)timegm(&date); /* normalises 30 February to March */
    return date.tm_mday == day;
}

/* With ORDER_UNKNOWN, accepts only unambiguous formats. */
static bool parse_date(const char *text, size_t length, DateOrder order, double *seconds)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const bool allowed = formats[i].order == ORDER_UNKNOWN || formats[i].order == order;
        if (allowed && parse_date_format(text, length, i, seconds))
            return true;
    }
    return false;
}

bool is_date(const char *text)
{
    double seconds;
    const size_t length = split_date_time(text, &seconds);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (parse_date_format(text, length, i, &seconds))
            return true;
    return false;
}

/* Returns the index of the first text invalid in `order`, or `count`. Caches parsed days, since
 * strptime is slow and days repeat. */
static size_t parse_until_invalid(const char *const *texts, size_t count, DateOrder order,
                                  double *seconds)
{
    InternTable days = {.pool = pool_new()};
    double *midnights = NEW(days.pool, double, MIN(count, MAX_CACHED_DAYS));
    size_t i = 0;
    for (; i < count; i++) {
        seconds[i] = NAN;
        if (!texts[i])
            continue;
        double midnight;
        const size_t length = split_date_time(texts[i], &seconds[i]);
        const size_t day = intern_find(&days, texts[i], length);
        if (day != NOT_FOUND)
            midnight = midnights[day];
        else if (!parse_date(texts[i], length, order, &midnight))
            break;
        else if (days.count < MAX_CACHED_DAYS)
            midnights[intern_add(&days, texts[i], length)] = midnight;
        seconds[i] += midnight;
    }
    pool_free(days.pool);
    return i;
}

/* Returns the only order in which all `texts` parse, or ORDER_UNKNOWN. */
static DateOrder infer_date_order(const char *const *texts, size_t count, double *seconds,
                                  size_t *max_parsed)
{
    DateOrder inferred = ORDER_UNKNOWN;
    size_t valid_count = 0;
    *max_parsed = 0;
    for (DateOrder order = ORDER_DMY; order <= ORDER_YMD; order++) {
        const size_t parsed_count = parse_until_invalid(texts, count, order, seconds);
        *max_parsed = parsed_count > *max_parsed ? parsed_count : *max_parsed;
        if (parsed_count == count) {
            inferred = order;
            valid_count++;
        }
    }
    return valid_count == 1 ? inferred : ORDER_UNKNOWN;
}

static bool has_four_digit_year(const char *text)
{
    for (const char *end = text + split_date_time(text, &(double){}); text + 4 <= end; text++)
        if (strspn(text, "0123456789") >= 4)
            return true;
    return false;
}

/* Two-digit years on both sides of the pivot would put consecutive dates a century apart. */
static bool check_century(const char *const *texts, size_t count, const double *seconds,
                          size_t *invalid_index, Error *error)
{
    size_t first = NOT_FOUND, last = NOT_FOUND;
    for (size_t i = 0; i < count; i++) {
        first = texts[i] && (first == NOT_FOUND || seconds[i] < seconds[first]) ? i : first;
        last = texts[i] && (last == NOT_FOUND || seconds[i] > seconds[last]) ? i : last;
    }
    if (first == NOT_FOUND || seconds[last] - seconds[first] <= MAX_TWO_DIGIT_SPAN ||
        (has_four_digit_year(texts[first]) && has_four_digit_year(texts[last])))
        return true;
    *invalid_index = has_four_digit_year(texts[last]) ? first : last;
    return FAIL(error, "the centuries of '%.60s' and '%.60s' are ambiguous; write four-digit years",
                texts[first], texts[last]);
}

bool parse_dates(const char *const *texts, size_t count, DateOrder *order, double *seconds,
                 size_t *invalid_index, Error *error)
{
    *invalid_index = parse_until_invalid(texts, count, *order, seconds);
    if (*invalid_index < count && *order == ORDER_UNKNOWN) {
        size_t max_parsed;
        *order = infer_date_order(texts, count, seconds, &max_parsed);
        if (*order == ORDER_UNKNOWN && max_parsed == count)
            return FAIL(error,
                        "the date '%.60s' could be read in more than one order; say order=dmy "
                        "(day first), order=mdy (month first) or order=ymd",
                        texts[*invalid_index]);
        *invalid_index = *order == ORDER_UNKNOWN
                             ? max_parsed
                             : parse_until_invalid(texts, count, *order, seconds);
    }
    if (*invalid_index == count)
        return check_century(texts, count, seconds, invalid_index, error);
    return FAIL(error, "'%.60s' is not a date%s; write dates as 2024-03-31", texts[*invalid_index],
                is_date(texts[*invalid_index]) ? " in the order of the others" : "");
}

DateText format_date(double seconds)
{
    DateText formatted = {""};
    const double milliseconds = round(1000 * seconds), whole_seconds = floor(milliseconds / 1000);
    const time_t timestamp = (time_t)fmax(-1e11, fmin(whole_seconds, 1e11));
    struct tm date;
    gmtime_r(&timestamp, &date);
    const size_t length = strftime(formatted.text, sizeof formatted.text,
                                   fmod(seconds, SECONDS_PER_DAY) != 0 ? "%F %T" : "%F", &date);
    if (milliseconds != 1000 * whole_seconds)
        snprintf(formatted.text + length, sizeof formatted.text - length, ".%03.0f",
                 milliseconds - 1000 * whole_seconds);
    return formatted;
}

DateText format_clock_time(double seconds)
{
    DateText formatted;
    const long long total = llround(1000 * fmin(fabs(seconds), 1e12)), whole = total / 1000;
    const int length =
        snprintf(formatted.text, sizeof formatted.text, "%s%lld:%02lld:%02lld.%03lld",
                 seconds < 0 ? "-" : "", whole / SECONDS_PER_HOUR, whole / 60 % 60, whole % 60,
                 total % 1000);
    if (total % 1000 == 0)
        formatted.text[length - 4] = '\0';
    return formatted;
}
