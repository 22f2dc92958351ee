#include "study/settings.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

bool spans_parse(Pool *pool, const char *text, TimeSpans *spans, Error *error)
{
    size_t count = 0;
    char **tokens = strcmp(text, "none") == 0 ? nullptr : text_split(pool, text, ",", &count);
    TimeSpan *items = count ? NEW(pool, TimeSpan, count) : nullptr;
    for (size_t i = 0; i < count; i++) {
        char *dots = strstr(tokens[i], "..");
        if (dots)
            *dots = '\0';
        if (!text_parse_number(tokens[i], &items[i].from) ||
            !text_parse_number(dots ? dots + 2 : tokens[i], &items[i].to))
            return FAIL(error, "'%.60s' is not a list of times and ranges, such as 0,5..7", text);
        if (items[i].from > items[i].to)
            return FAIL(error, "the range %s..%s runs backwards",
                        format_number_exact(items[i].from).text,
                        format_number_exact(items[i].to).text);
    }
    *spans = (TimeSpans){count, items};
    return true;
}

const Setting *settings_find(const Setting *table, const char *name, Error *error)
{
    for (const Setting *setting = table; setting->name; setting++)
        if (strcmp(setting->name, name) == 0 ||
            (setting->alias && strcmp(setting->alias, name) == 0))
            return setting;
    error_set(error, "there is no setting '%.60s'; `show settings` lists them", name);
    return nullptr;
}

static bool assign_number(const Setting *setting, double *value, const char *text, Error *error)
{
    double number = NAN;
    const bool is_integer = setting->kind == SETTING_INTEGER;
    if ((setting->nan_keyword && strcmp(text, setting->nan_keyword) == 0) ||
        (text_parse_number(text, &number) && (!is_integer || number == floor(number)) &&
         (setting->excludes_min ? number > setting->min : number >= setting->min) &&
         (setting->excludes_max ? number < setting->max : number <= setting->max))) {
        *value = number;
        return true;
    }
    SCOPED_POOL(pool);
    StringBuffer range = {.pool = pool};
    if (isfinite(setting->min))
        buffer_append_format(&range, " %s %g", setting->excludes_min ? "above" : "from",
                             setting->min);
    if (isfinite(setting->max))
        buffer_append_format(&range, " %s %g", setting->excludes_max ? "and below" : "up to",
                             setting->max);
    if (setting->nan_keyword)
        buffer_append_format(&range, ", or %s", setting->nan_keyword);
    error_set(error, "%s must be a %snumber%s, not '%.60s'", setting->name,
              is_integer ? "whole " : "", buffer_get_string(&range), text);
    return false;
}

static bool assign_table(Pool *pool, const Setting *setting, NumberTable *value, const char *text,
                         Error *error)
{
    NumberTable table;
    if (!number_table_parse(pool, text, &table, error) ||
        (table.row_count && !setting->check_table(table, error))) {
        error_add_prefix(error, "%s", setting->name);
        return false;
    }
    *value = table;
    return true;
}

bool setting_assign(Pool *pool, const Setting *setting, void *settings, const char *text,
                    Error *error)
{
    void *value = (char *)settings + setting->offset;
    if (strcmp(text, "auto") == 0 &&
        !(setting->nan_keyword && strcmp(setting->nan_keyword, text) == 0) &&
        !(setting->kind == SETTING_CHOICE && choice_find(setting->choices, text) >= 0))
        text = setting->default_text;
    if (setting->kind == SETTING_TABLE)
        return assign_table(pool, setting, value, text, error);
    if (setting->kind == SETTING_SPANS)
        return spans_parse(pool, text, value, error);
    if (setting->kind != SETTING_CHOICE)
        return assign_number(setting, value, text, error);
    if (!choice_check(setting->name, setting->choices, text, error))
        return false;
    *(int *)value = choice_find(setting->choices, text);
    return true;
}

void settings_reset(const Setting *table, void *settings)
{
    for (const Setting *setting = table; setting->name; setting++)
        setting_assign(nullptr, setting, settings, setting->default_text, nullptr);
}

const char *setting_format(Pool *pool, const Setting *setting, const void *settings)
{
    const void *value = (const char *)settings + setting->offset;
    if (setting->kind == SETTING_CHOICE)
        return choice_get_name(pool, setting->choices, *(const int *)value);
    if (setting->kind == SETTING_TABLE)
        return number_table_format(pool, *(const NumberTable *)value);
    if (setting->kind != SETTING_SPANS) {
        const double number = *(const double *)value;
        return isnan(number) ? setting->nan_keyword
                             : pool_copy_string(pool, format_number_exact(number).text);
    }
    const TimeSpans *spans = value;
    StringBuffer text = {.pool = pool};
    for (size_t i = 0; i < spans->count; i++)
        buffer_append_format(&text, "%s%s", i ? "," : "", span_format(pool, spans->items[i]));
    return spans->count ? text.bytes : "none";
}
