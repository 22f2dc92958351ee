#include "support/suite.h"

#include "base/text.h"
#include "io/file/file.h"
#include "io/table/statistics_dates.h"
#include "io/table/table.h"

#include <math.h>
#include <readstat.h>
#include <string.h>

typedef struct {
    readstat_error_t (*begin_writing)(readstat_writer_t *writer, void *context, long rows);
    const char *date_format;
    double leap_day; /* 29 February 2024 in the package's date encoding */
    bool has_value_labels;
} StatisticsPackage;

static ssize_t append_written_bytes(const void *bytes, size_t size, void *text)
{
    buffer_append_bytes(text, bytes, size);
    return (ssize_t)size;
}

static StringBuffer write_sample(const StatisticsPackage *package, uint8_t version,
                                 const char *set_name)
{
    StringBuffer file = {.pool = pool};
    readstat_writer_t *writer = readstat_writer_init();
    readstat_set_data_writer(writer, append_written_bytes);
    if (version)
        readstat_writer_set_file_format_version(writer, version);
    const readstat_variable_t *id = readstat_add_variable(writer, "id", READSTAT_TYPE_STRING, 8);
    readstat_variable_t *date = readstat_add_variable(writer, "date", READSTAT_TYPE_DOUBLE, 8);
    const readstat_variable_t *y = readstat_add_variable(writer, "y", READSTAT_TYPE_DOUBLE, 8);
    readstat_variable_t *dose = readstat_add_variable(writer, "dose", READSTAT_TYPE_INT32, 8);
    readstat_variable_set_format(date, package->date_format);
    if (package->has_value_labels) {
        readstat_label_set_t *set = readstat_add_label_set(writer, READSTAT_TYPE_INT32, set_name);
        readstat_label_int32_value(set, 1, "low");
        readstat_variable_set_label_set(dose, set);
    }
    ck_assert(package->begin_writing(writer, &file, 2) == READSTAT_OK);
    for (int row = 0; row < 2; row++) {
        ck_assert(readstat_begin_row(writer) == READSTAT_OK);
        readstat_insert_string_value(writer, id, "007");
        readstat_insert_double_value(writer, date, package->leap_day);
        if (row)
            readstat_insert_missing_value(writer, y);
        else
            readstat_insert_double_value(writer, y, 1.125);
        readstat_insert_int32_value(writer, dose, 1 + row);
        ck_assert(readstat_end_row(writer) == READSTAT_OK);
    }
    ck_assert(readstat_end_writing(writer) == READSTAT_OK);
    readstat_writer_free(writer);
    return file;
}

TEST(table, statistics_package_files_are_parsed)
{
    static const StatisticsPackage packages[] = {
        {readstat_begin_writing_dta, "%td", 23435, true},
        {readstat_begin_writing_sav, "DATE11", 13928544000, true},
        {readstat_begin_writing_sas7bdat, "DATE9", 23435, false},
        {readstat_begin_writing_xport, "DATE9", 23435, false},
    };
    for (size_t i = 0; i < COUNT_OF(packages); i++) {
        const StringBuffer file = write_sample(&packages[i], 0, "doses");
        const Table *table = table_parse(pool, "f", file.bytes, file.length, nullptr, &error);
        SUCCEEDS(table);
        ck_assert(table->row_count == 2 && table->column_count == 4);
        ck_assert(table_find_column(table, "y", &error) == 2);
        ck_assert(strcmp(table_get_text(table, 1, 0), "007") == 0);
        ck_assert(strcmp(table_get_text(table, 0, 1), "2024-02-29") == 0);
        const double *y = table_read_numbers(pool, table, 2, &error);
        ck_assert(y && y[0] == 1.125 && isnan(y[1]));
        ck_assert(
            strcmp(table_get_label(table, 0, 3), packages[i].has_value_labels ? "low" : "1") == 0);
        ck_assert(strcmp(table_get_label(table, 1, 3), "2") == 0);
        ck_assert(!table_parse(pool, "f", file.bytes, file.length / 3, nullptr, &error));
        ck_assert_msg(strstr(error.message, "cannot read f as a S"), "%s", error.message);
    }
}

/* The last variable's field ends the label name table, so reading past the field would be out of
 * bounds. */
TEST(table, a_stata_label_name_without_a_terminator_ends_with_its_field)
{
    static const StatisticsPackage stata = {readstat_begin_writing_dta, "%td", 23435, true};
    static const uint8_t releases[][2] = {{108, 8}, {114, 32}, {117, 32}, {118, 128}};
    for (size_t i = 0; i < COUNT_OF(releases); i++) {
        const size_t length = releases[i][1];
        const char *name = memset(NEW(pool, char, length + 1), 'n', length);
        const StringBuffer file = write_sample(&stata, releases[i][0], name);
        char *field = memmem(file.bytes, file.length, name, length);
        ck_assert(field && !field[length]);
        field[length] = 'x';
        const Table *table = table_parse(pool, "f", file.bytes, file.length, nullptr, &error);
        SUCCEEDS(table);
        ck_assert(strcmp(table_get_label(table, 0, 3), "low") == 0);
    }
}

/* The stored numbers follow from the epochs in each package's manual. */
TEST(table, temporal_formats_give_dates_and_clock_times)
{
    static const struct {
        StatisticsPackageId package;
        const char *formats;
        double number;
        const char *expected;
    } cases[] = {
        {PACKAGE_STATA, "%td %-td %d %-d %tdCCYY-NN-DD", 23435, "2024-02-29"},
        {PACKAGE_STATA, "%tc %-tcDDmonCCYY_HH:MM", 2024812800e3, "2024-02-29 08:00:00"},
        {PACKAGE_STATA, "%tC", 2024812827e3, "2024-02-29 08:00:00"},
        {PACKAGE_STATA, "%tcHH:MM", 28800e3, "8:00:00"},
        {PACKAGE_STATA, "%tw", 64 * 52 + 2, "2024-01-15"},
        {PACKAGE_STATA, "%tm", -1, "1959-12-01"},
        {PACKAGE_STATA, "%tq", 64 * 4 + 1, "2024-04-01"},
        {PACKAGE_STATA, "%th", 64 * 2 + 1, "2024-07-01"},
        {PACKAGE_STATA, "%tbnyse", 12, "12 (business calendar)"},
        {PACKAGE_STATA, "%ty %9.0g %-12.2f", 0, nullptr},
        {PACKAGE_SPSS, "DATE11 ADATE10 JDATE7 QYR8 MOYR8 WKYR10 DATETIME20 YMDHMS19.2", 13928544000,
         "2024-02-29"},
        {PACKAGE_SPSS, "TIME8 DTIME11.2 MTIME5", 90061.5, "25:01:01.500"},
        {PACKAGE_SPSS, "F8.2 WKDAY3 MONTH3", 0, nullptr},
        {PACKAGE_SAS, "DATE9. weekdate29 YYMMDDD10 MONYY7 E8601DA10 NLDATE20 YYQ6 EURDFDD8", 23435,
         "2024-02-29"},
        {PACKAGE_SAS, "DATETIME22.3 E8601DZ25 B8601DT DTDATE9 MDYAMPM NLDATM30 TOD8", 2024812800,
         "2024-02-29 08:00:00"},
        {PACKAGE_SAS, "TIME8 HHMM5 MMSS E8601TM8 TOD8 TIMEAMPM11", 28800, "8:00:00"},
        {PACKAGE_SAS, "BEST12 TIMEPT DAYF DATEGRP", 0, nullptr},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t count;
        char **names = text_split(pool, cases[i].formats, " ", &count);
        while (count--) {
            const TemporalFormat *format = find_temporal_format(cases[i].package, names[count]);
            ck_assert_msg(!format == !cases[i].expected, "%s", names[count]);
            if (!format)
                continue;
            StringBuffer text = {.pool = pool};
            append_temporal_value(&text, format, cases[i].number);
            ck_assert_str_eq(text.bytes, cases[i].expected);
        }
    }
}

TEST(table, a_transport_file_truncated_within_a_row_is_refused)
{
    size_t size;
    const char *bytes =
        file_read(pool, TEST_DATA "/cases/files/sas_WEEKDATE29.xpt", 1 << 16, &size, &error);
    SUCCEEDS(bytes);
    for (size_t removed = 1; removed <= 160; removed++)
        ck_assert(!table_parse(pool, "f", bytes, size - removed, nullptr, &error) ||
                  (removed % 80 == 0 && (size - removed - 1200) % 24 == 0));
}
