/* The units and quantities that headers and labels name. */
#include "io/import/curve_names.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* Word lists in this file are delimited by spaces at both ends. */
static const struct {
    const char *name, *words;
    double seconds;
} time_units[] = {
    [TIME_UNIT_UNKNOWN] = {nullptr, "", NAN},
    [TIME_UNIT_SECOND] = {"second", " s sec second ", 1},
    [TIME_UNIT_MINUTE] = {"minute", " min minute ", 60},
    [TIME_UNIT_HOUR] = {"hour", " h hr hour stunde stunden heure hora ", 3600},
    [TIME_UNIT_DAY] = {"day", " d day ady visitdy tag tage jour dia día ", 86400},
    [TIME_UNIT_WEEK] = {"week", " wk week woche wochen semaine semana ", 604800},
    [TIME_UNIT_MONTH] = {"month", " mo month monat monate mois ", NAN},
    [TIME_UNIT_YEAR] = {"year", " yr year jahr jahre ", NAN},
};

/* Splits `text` into lower-case words at non-letters and camel-case boundaries. */
static char **split_words(Pool *pool, const char *text, size_t *count)
{
    StringBuffer words = {.pool = pool};
    for (const unsigned char *cursor = (const unsigned char *)text; *cursor; cursor++) {
        if (isascii(*cursor) && !isalpha(*cursor))
            continue;
        const bool continues = cursor > (const unsigned char *)text &&
                               (!isascii(cursor[-1]) || isalpha(cursor[-1])) &&
                               !(islower(cursor[-1]) && isupper(*cursor));
        buffer_append_format(&words, "%s%c", continues || !words.length ? "" : " ",
                             tolower(*cursor));
    }
    return text_split(pool, buffer_get_string(&words), " ", count);
}

/* True if `list` contains `word` or its singular. */
static bool is_listed(Pool *pool, const char *list, const char *word)
{
    const size_t length = strlen(word);
    return strstr(list, pool_format(pool, " %s ", word)) ||
           (length > 2 && word[length - 1] == 's' &&
            strstr(list, pool_format(pool, " %.*s ", (int)length - 1, word)));
}

TimeUnit parse_time_unit(Pool *pool, const char *text)
{
    size_t count;
    char **words = split_words(pool, text, &count);
    for (size_t i = count; i--;) {
        /* A leading d or s is as likely to be a variable's name, but "(s)" is a unit. */
        if (!i && (strcmp(words[i], "d") == 0 || strcmp(words[i], "s") == 0) &&
            !strchr("([", *text))
            break;
        for (TimeUnit unit = TIME_UNIT_SECOND; unit <= TIME_UNIT_YEAR; unit++)
            if (is_listed(pool, time_units[unit].words, words[i]))
                return unit;
    }
    return TIME_UNIT_UNKNOWN;
}

const char *get_time_unit_name(TimeUnit unit)
{
    return time_units[unit].name;
}

double get_time_unit_seconds(TimeUnit unit)
{
    return time_units[unit].seconds;
}

const char *parse_value_unit(Pool *pool, const char *header)
{
    static const char units[] =
        " kg g mg ug µg mcg ng pg lb oz km m cm mm um µm nm inch ft l dl ml "
        "ul µl mol mmol umol µmol nmol pmol ms s sec min mmhg kpa "
        "c f iu ";
    const char *bracket = strpbrk(header, "([");
    size_t count;
    char **words = split_words(pool, bracket ? bracket : header, &count);
    size_t first = count;
    while (first > (bracket ? 0 : 1) && is_listed(pool, units, words[first - 1]))
        first--;
    StringBuffer unit = {.pool = pool};
    for (size_t i = first; i < count; i++) {
        const bool is_plural = !strstr(units, pool_format(pool, " %s ", words[i]));
        buffer_append_format(&unit, "%s%.*s", unit.length ? "/" : "",
                             (int)strlen(words[i]) - is_plural, words[i]);
    }
    if (strchr(header, '%'))
        return "%";
    return unit.length ? unit.bytes : nullptr;
}

/* The index of the first of `lists` with a word of `header`, or `list_count`. */
static size_t classify_header(Pool *pool, const char *header, const char *const *lists,
                              size_t list_count)
{
    size_t count;
    char **words = split_words(pool, header, &count);
    for (size_t list = 0; list < list_count; list++)
        for (size_t i = 0; i < count; i++)
            if (is_listed(pool, lists[list], words[i]))
                return list;
    return list_count;
}

typedef enum {
    TIME_SCALE_UNKNOWN,
    TIME_SCALE_ELAPSED,
    TIME_SCALE_AGE,
    TIME_SCALE_ORDINAL,
} TimeScale;

static TimeScale classify_time_header(Pool *pool, const char *header)
{
    static const char *const lists[] = {" age ", " visit visitnum wave occasion session period "};
    const size_t list = classify_header(pool, header, lists, COUNT_OF(lists));
    if (list == 0)
        return TIME_SCALE_AGE;
    if (parse_time_unit(pool, header) != TIME_UNIT_UNKNOWN)
        return TIME_SCALE_ELAPSED;
    return list == 1 ? TIME_SCALE_ORDINAL : TIME_SCALE_UNKNOWN;
}

bool time_headers_conflict(Pool *pool, const char *left, const char *right)
{
    const TimeScale a = classify_time_header(pool, left), b = classify_time_header(pool, right);
    return a != TIME_SCALE_UNKNOWN && b != TIME_SCALE_UNKNOWN && a != b;
}

bool value_headers_conflict(Pool *pool, const char *left, const char *right)
{
    static const char *const quantities[] = {" weight wt mass gewicht poids peso ",
                                             " height hgt length ",
                                             " conc concentration ",
                                             " volume ",
                                             " count ",
                                             " score ",
                                             " temperature ",
                                             " pressure ",
                                             " bmi "};
    constexpr size_t count = COUNT_OF(quantities);
    const size_t a = classify_header(pool, left, quantities, count);
    const size_t b = classify_header(pool, right, quantities, count);
    return a < count && b < count && a != b;
}
