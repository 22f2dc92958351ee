#include "io/table/statistics_dates.h"

#include "io/table/conventions.h"
#include "io/table/dates.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

constexpr double EPOCH_1960 = -315619200;    /* of Stata and SAS, in seconds since 1970 */
constexpr double EPOCH_1582 = -12219379200;  /* of SPSS */
constexpr double MAX_DURATION_SECONDS = 3e8; /* a greater value in a clock format is a datetime */
constexpr double MAX_DATE_SECONDS = 1e11;

typedef enum {
    TEMPORAL_DATE,         /* `unit` is in seconds */
    TEMPORAL_CLOCK,        /* the same, for a time of day or a duration */
    TEMPORAL_LEAP_SECONDS, /* as TEMPORAL_DATE, but counting leap seconds */
    TEMPORAL_MONTHS,       /* `unit` is in months */
    TEMPORAL_WEEKS,        /* 52 in every year */
    TEMPORAL_BUSINESS,     /* days of a calendar that is not in the file */
} TemporalKind;

struct TemporalFormat {
    StatisticsPackageId package;
    TemporalKind kind;
    double unit;
    const char *pattern; /* of the name without width or alignment; the first match applies */
};

static const TemporalFormat formats[] = {
    {PACKAGE_STATA, TEMPORAL_DATE, SECONDS_PER_DAY, "td*|d*"},
    {PACKAGE_STATA, TEMPORAL_CLOCK, 1e-3, "tcHH*|tcMM*|tc_HH*"},
    {PACKAGE_STATA, TEMPORAL_DATE, 1e-3, "tc*"},
    {PACKAGE_STATA, TEMPORAL_LEAP_SECONDS, 1e-3, "leap"},
    {PACKAGE_STATA, TEMPORAL_WEEKS, 1, "tw*"},
    {PACKAGE_STATA, TEMPORAL_MONTHS, 1, "tm*"},
    {PACKAGE_STATA, TEMPORAL_MONTHS, 3, "tq*"},
    {PACKAGE_STATA, TEMPORAL_MONTHS, 6, "th*"},
    {PACKAGE_STATA, TEMPORAL_BUSINESS, 1, "tb*"},
    {PACKAGE_SPSS, TEMPORAL_DATE, 1, "DATE|[AEJS]DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR"},
    {PACKAGE_SPSS, TEMPORAL_CLOCK, 1, "TIME|[DM]TIME"},
    {PACKAGE_SAS, TEMPORAL_DATE, 1,
     "DATETIME|DATEAMPM|MDYAMPM|DTDATE|DTMONYY|DTWKDATX|DTYEAR|DTYYQC|DTWEEKV|[BE]8601D[NTXZ]|"
     "[BE]8601LX|IS8601D[NTZ]|NLDATM*|???DFDT"},
    {PACKAGE_SAS, TEMPORAL_CLOCK, 1,
     "TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|[BE]8601T[MXZ]|[BE]8601LZ|IS8601T[MZ]|IS8601LZ|NLTIME|"
     "NLTIMAP"},
    {PACKAGE_SAS, TEMPORAL_DATE, SECONDS_PER_DAY,
     "DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|DDMMYY|DDMMYY?|MMDDYY|MMDDYY?|YYMMDD|YYMMDD?|MMYY|"
     "MMYY?|YYMM|YYMM?|YYMON|MONNAME|MONTH|MONYY|QTR|QTRR|YYQ|YYQ?|YYQR?|YEAR|WEEKDAT[EX]|WEEKDAY|"
     "WEEK[UVW]|YYWEEK[UVW]|WORDDAT[EX]|NENGO|MINGUO|HDATE|HEBDATE|NLDATE*|[BE]8601DA|IS8601DA|"
     "???DFD[DEN]|???DFDWN|???DFM[NY]|???DFWDX|???DFWKX"},
};

const TemporalFormat *find_temporal_format(StatisticsPackageId package, const char *display_format)
{
    if (!display_format)
        return nullptr;
    const char *start = display_format + strspn(display_format, "%-");
    size_t length = strlen(start);
    while (length && strchr("0123456789. ", start[length - 1]))
        length--;
    /* Patterns ignore case, which alone distinguishes Stata's %tC from %tc. */
    char name[64] = "leap";
    if (package != PACKAGE_STATA || strncmp(start, "tC", 2) != 0)
        snprintf(name, sizeof name, "%.*s", (int)length, start);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].package == package && matches_pattern(formats[i].pattern, name))
            return &formats[i];
    return nullptr;
}

/* The start of a day, in seconds since 1970. `month` and `day` count from 0, and may overflow. */
static double compute_midnight(double year, double month, double day)
{
    return (double)timegm(
        &(struct tm){.tm_year = (int)year - 1900, .tm_mon = (int)month, .tm_mday = (int)day + 1});
}

static double remove_leap_seconds(double seconds)
{
    /* The year and month that each leap second preceded. */
    static const int months[] = {197207, 197301, 197401, 197501, 197601, 197701, 197801,
                                 197901, 198001, 198107, 198207, 198307, 198507, 198801,
                                 199001, 199101, 199207, 199307, 199407, 199601, 199707,
                                 199901, 200601, 200901, 201207, 201507, 201701};
    for (size_t i = 0; i < COUNT_OF(months); i++)
        seconds -= seconds > compute_midnight(floor(months[i] / 100.0), months[i] % 100 - 1, 0);
    return seconds;
}

void append_temporal_value(StringBuffer *text, const TemporalFormat *format, double number)
{
    const double scaled = number * format->unit;
    const bool counts_periods = format->kind == TEMPORAL_MONTHS || format->kind == TEMPORAL_WEEKS;
    double seconds = scaled + (format->package == PACKAGE_SPSS ? EPOCH_1582 : EPOCH_1960);
    if (format->kind == TEMPORAL_BUSINESS ||
        !(counts_periods ? fabs(scaled) < 1e5 : fabs(seconds) < MAX_DATE_SECONDS)) {
        buffer_append_format(text, "%.15g (%s)", number,
                             format->kind == TEMPORAL_BUSINESS ? "business calendar"
                                                               : "out of range");
        return;
    }
    if (format->kind == TEMPORAL_LEAP_SECONDS)
        seconds = remove_leap_seconds(seconds);
    if (format->kind == TEMPORAL_MONTHS)
        seconds = compute_midnight(1960, floor(number) * format->unit, 0);
    if (format->kind == TEMPORAL_WEEKS) {
        const double years = floor(number / 52);
        seconds = compute_midnight(1960 + years, 0, 7 * floor(number - 52 * years));
    }
    const bool is_clock = format->kind == TEMPORAL_CLOCK && fabs(scaled) < MAX_DURATION_SECONDS;
    buffer_append_format(text, "%s",
                         (is_clock ? format_clock_time(scaled) : format_date(seconds)).text);
}
