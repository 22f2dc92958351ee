#include "support/suite.h"

#include "base/random.h"
#include "io/import/curve_rows.h"
#include "io/table/csv_writer.h"
#include "io/table/number_format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const Table *parse_test_table(const char *text, TableOptions options)
{
    options.is_column_name = is_key_column_name;
    return table_parse(pool, "f", text, strlen(text), &options, &error);
}

/* Parses `text` and returns the measurements as "id time value|...", or the error message. */
static const char *read_curves_with_options(const char *text, TableOptions options,
                                            CurveHints hints)
{
    const Table *table = parse_test_table(text, options);
    CurveColumns columns;
    CurveCells cells;
    GpSource source = {.dates = DATES_FIRST_VISIT};
    if (!table || !detect_curve_columns(pool, table, &hints, &columns, &error) ||
        !curve_cells_read(pool, table, &columns, hints.order, &cells, &error) ||
        (cells.time_format == TIMES_DATES &&
         !curve_cells_convert_dates(pool, &cells, &source, nullptr, &error)))
        return error.message;
    const GpRows rows = curve_cells_get_observed(pool, &cells);
    const GpData *data = gp_data_add_rows(pool, &gp_empty_data, &rows);
    StringBuffer out = {.pool = pool};
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++)
            buffer_append_format(&out, "%s %g %g|", data->ids[i], data->times[row],
                                 data->values[row]);
    return buffer_get_string(&out);
}

static const char *read_curves(const char *text)
{
    return read_curves_with_options(text, (TableOptions){}, (CurveHints){});
}

static void assert_parsed_curves(const char *text, const char *expected)
{
    const char *actual = read_curves(text);
    ck_assert_msg(strcmp(actual, expected) == 0, "%s\ngave %s", text, actual);
}

TEST(table, format_variants_parse_to_the_same_data)
{
    static const char *const files[] = {
        "subject,time,value\n007,0,1.5\n007,4,1200.25\nZoë,0,-3\n",
        "007,0,1.5\n007,4,1200.25\nZoë,0,-3",
        "\ufeffsubject,time,value\r\n007,0,1.5\r\n007,4,1200.25\r\nZoë,0,-3\r\n",
        "subject,time,value\r007,0,1.5\r007,4,1200.25\rZoë,0,-3\r",
        "Tier;Tag;Gewicht, g\n007;0;1,5\n007;4;1.200,25\nZoë;0;-3\n",
        "sep=;\nid;day;y\n007;0;1,5\n007;4;1\u202f200,25\nZoë;0;\u22123\n",
        "id\tday\ty\n007\t0\t1.5\n007\t4\t1,200.25\nZoë\t0\t-3\n",
        "Growth of birds\n  id  day       y\n 007    0     1,5\n 007 4\t 1200,25\n Zoë 0 -3 \n",
        "id|day|y\n007|0|1.5\n007|4|1'200.25\nZoë|0|-3\n",
        "id, day, y\n007, 0, 1.5\n007, 4, 1.20025E+03\nZoë , 0, -3\n",
        "\"id\",\"t\",\"y\"\n\"007\",\"0\",\"1,5\"\n\"007\",\"4\",\"1200,25\"\n\"Zoë\",0,-3\n",
        "Pilot,,,,\n,,,,\nid,day,y,,\n007,0,1.5,,\n,,,,\n007,4,1200.25,,\n\nZoë,0,-3,,\n,,,,\n",
        "Pilot, A, final\nSaved:,2024-01-31\n\nid,t,y\n007,0,1.5\n007,4,1200.25\nZoë,0,-3",
        "\"\",a,t,c\n\"1\",007,0,1.5\n\"2\",007,4,1200.25\n\"3\",Zoë,0,-3\n",
        "\"a\" \"t\" \"c\"\n\"1\" \"007\" 0 1.5\n\"2\" \"007\" 4 1200.25\n\"3\" \"Zoë\" 0 -3\n",
        "VALUE,Note,Time (days),PatientID\n1200.25,5\" pipe,4,007\n-3,\"a\nb\",0,Zoë\n1.5,,0,007\n",
        "obs,Chick,Diet,Time,mass\n1,007,1,0,1.5\n2,007,1,4,1200.25\n3,Zoë,2,0,-3\n",
        "id,age,week,bili\n007,61,0,1.5\n007,61,4,1200.25\nZoë,45,0,-3\n",
        "id,day,time\n007,0,1.5\n007,4,1200.25\nZoë,0,-3\n",
        "id,t,y\n007,0,1.5\n007,1,NA\n007,2,NaN\n007,3,.\n007,4,1200.25\nZoë,0,-3\nZoë,1,\nX,1\n",
        "# one\nid,t,y\n007,0,1.5\n007,4,1200.25\n# two\nid,t,y\nZoë,0,-3\nTotal,4,1198.75\n",
        "id,sex,week0,week4\n007,m,1.5,1200.25\nZoë,f,-3,NA\n",
        "bird,0,4\n007,1.5,1200.25\nZoë,-3,\n",
        ",4 days,0 days\n007,1200.25,1.5\nZoë,,-3\n",
        "id,Baseline,wk_4\t,wk_8\n007,1.5,1200.25,\nZoë,-3,,\n",
        "id,date,y\n007,2024-02-28,1.5\n007,2024-03-03,1200.25\nZoë,2023-01-01,-3\n",
        "id,date,y\n007,28/02/2024,1.5\n007,03/03/2024,1200.25\nZoë,01/01/2023,-3\n",
        "id,date,y\n007,2/28/2024 1:30 PM,1.5\n007,3/3/2024 13:30,1200.25\nZoë,1/1/2023,-3\n",
        "id,date,y\n007,28FEB2024,1.5\n007,\"Mar 3, 2024\",1200.25\nZoë,1-Jan-23,-3\n",
        "id,date,y\n007,20240228,1.5\n007,20240303,1200.25\nZoë,20230101,-3\n",
        "id,t,y\n007,2024-02-28T12:00Z,1.5\n007,2024-03-03T14:00+02:00,1200.25\nZoë,2023-01-01,-3",
        "id,t,y\n-,days,10^9/L\n007,0,1.5\n007,4,1200.25\nZoë,0,-3\n",
        "id,0,4\n007,1.5,1200.25\nZoë,-3,\nMean,-0.75,1200.25\nSD,3.2,\n",
        "```\n| id | t | y |\n|:--|--:|---|\n|007|0|1.5|\n|007|4|1200.25|\n|Zoë|0|-3|\n```\n",
        "\ufeffid,t,y\n=\"007\",0,1.5\n=\"007\",4,1200.25\n\ufeffid,t,y\nZoë,0,-3\n\x1a",
        "id,name,value\n007,week0,1.5\n007,Week 4,1200.25\nZoë,week0,-3\nZoë,,\n",
        "id,t,y\n007,0:00,1.5\n007,04:00:00,1200.25\nZoë,12:00 AM,-3\n",
        "id,date,time,y\n007,20240228,8:00,1.5\n007,20240303,8:00,1200.25\nZoë,20230101,9:30,-3",
        "Tier;Gewicht;Woche\n007;1,5;0\n007;1200,25;4\nZoë;-3;0\n",
        "id,2024-02-28,2024-03-03\n007,1.5,1200.25\nZoë,-3,\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_parsed_curves(files[i], "007 0 1.5|007 4 1200.25|Zoë 0 -3|");
}

TEST(table, times_are_parsed_from_headers)
{
    assert_parsed_curves("id,day-2,day0,day0.5\nA,1,2,3\n", "A -2 1|A 0 2|A 0.5 3|");
    assert_parsed_curves("id,day-1,day-2\nA,1,2\n", "A 1 1|A 2 2|");
    assert_parsed_curves("id,t,y\nA,day-1,1\nA,day-2,2\n", "A 1 1|A 2 2|");
    assert_parsed_curves("id,t,y\nA,day-1,1\nA,day2,2\n", "A -1 1|A 2 2|");
    assert_parsed_curves("id,cd4_0,cd4_12\nA,1,2\n", "A 0 1|A 12 2|");
    assert_parsed_curves("time,s1,s2\n0,1,2\n5,3,4\n", "s1 0 1|s1 5 3|s2 0 2|s2 5 4|");
    assert_parsed_curves("week0,week4\n1,2\n3,4\n", "1 0 1|1 4 2|2 0 3|2 4 4|");
}

TEST(table, ambiguous_and_malformed_input_is_reported)
{
    static const char *const cases[][2] = {
        {"id,t,y\n1,0,2\n1,1,<0.5\n", "f, line 3: '<0.5' in column y is not a number"},
        {"1,0,<0.5\n1,1,2\n", "f, line 1: '<0.5'"},
        {"A,0,BLQ\nA,1,2\n", "f, line 1: 'BLQ'"},
        {"id,t,y,note\n1,0,2,\"a\nb\"\n\n1,1,inf,\n", "f, line 5: 'inf'"},
        {"id;t;y\n1;0;1,234\n", "could be 1234 (say decimal=point) or 1.234 (say decimal=comma)"},
        {"id;t;y\n1;0;1.234\n", "decimal=comma"},
        {"id\tt\ty\n1\t0\t980\n1\t1\t1.020\n", "decimal=comma"},
        {"id;t;y\n1;0;1,5\n1;1;2.5\n", "line 3: '2.5' does not fit the decimal comma"},
        {"id,t,y\n1,0,1,5\n1,1,2,5\n", "line 2: 4 cells, but the table has 3"},
        {"id t y\n1 0 1\n1 2\n1 3 3\n", "line 3: 2 cells"},
        {"id,t,y\n1,0,1\n\"2,0,1\n3,0,1\n\"4,0,1\n", "line 3: a quote is opened"},
        {"id,t,y\n1,0,1\n\"2,0,1\n", "line 3: a quote is opened"},
        {"id,t,y\n1,01/02/2024,1\n1,03/02/2024,1\n", "line 2: the date '01/02/2024' could be"},
        {"id,t,y\n1,2023-02-28,1\n1,2023-02-29,1\n", "line 3: '2023-02-29' is not a date"},
        {"id,t,y\n1,13/01/2024,1\n1,01/13/2024,1\n", "line 3: '01/13/2024' is not a date in"},
        {"id,t,y\n1,0,1\n,1,2\n", "line 3: a value without a subject"},
        {"id,t,y\n\"0,5\",0,1.007\n", "could be 1.007 (say decimal=point)"},
        {"id,t,y\n1,0,5 kg\n", "without their unit"},
        {"id,0,4\nA,BLQ,BLQ\nB,1,2\n", "line 2: 'BLQ'"},
        {"id,t,y\nA,week 1,1\nA,day 2,2\n", "line 3: 'day 2' is not a time like 'week 1'"},
        {"id,y_1,day_1,y_2,day_2\nA,9,0,8,30\nB,7,0,6,45\n", "each visit a time of its own"},
        {"id,day1,y1,day2,y2\nA,0,9,30,8\nB,0,7,45,6\n", "each visit a time of its own"},
        {"id,t,y\n1,0,40\n1,1,-99\n2,0,60\n2,1,370\n", "line 3: -99 in column y lies far"},
        {"id,0,4\nA,1,2\nB,3,999\nC,2,4\nD,2,3\n", "say missing=999"},
        {"id,t,Body weight,Tumour volume\n1,0,1,2\n1,1,3,4\n", "value=\"Body weight\""},
        {"a,t,c\n1,S1,1\n1,S2,2\n", "line 2: 'S1'"},
        {"a,b,c\n1,0,1.5\n1,4,2.5\n2,0,3.5\n", "the subject could be in column a or b"},
        {"id,b,c\n1,0,1.5\n1,4,2.5\n2,0,3.5\n", "the time could be in column b or c"},
        {"0,1,1.5\n4,1,2.5\n0,2,3.5\n4,2,4.5\n", "the subject could be in column 1 or 2"},
        {"id,pre,post\nA,1,2\nB,3,4\n", "times=pre=0,post=4"},
        {"id,t,y\nA,Screening,1\nA,Week 4,2\n", "times=\"Screening=TIME\""},
        {"id,t,y\nA,Baseline,1\nA,Week 0,2\n", "would both be time 0"},
        {"id,t,y\nA,0:00,1\nA,15:00,2\n", "clock=mm:ss"},
        {"id,t,y\nA,8:30,1\nA,9:15:30,2\n", "clock=h:mm"},
        {"id,t,y\nA,13/02/48,1\nA,21/02/52,2\n", "write four-digit years"},
        {"id,test,week0,week4\nA,x,1,2\nA,y,3,4\nB,x,5,6\n", "differ in test"},
        {"ID,TIME,DV,CMT\n1,0,5,1\n1,1,3,2\n", "by column CMT"},
        {"id,t,y,exclude\n1,0,5,\n1,1,3,x\n", "where=\"exclude=\""},
        {"time,A1,A2\n0,1,2\n1,3,4\n\nGFP\ntime,A1,A2\n0,5,6\n1,7,8\n", "end=3"},
        {"PAR1\x15", "Parquet"},
        {"id,t,y\nA,8:00,1\nA,noon,2\n", "line 3: 'noon' is not a time of day"},
        {"id,t,ion,y\n1,0,Na,140\n1,0,K,4\n1,1,Na,141\n1,1,K,4\n", "where=\"ion=Na\""},
        {"arm,id,t,y\na,1,0,1\na,1,1,2\nb,1,0,5\nb,1,1,6\n", "subject=\"arm,id\""},
        {"id,t,y\nZo\xeb,0,1\n", "line 2: these bytes are not UTF-8"},
        {"id,day,week,y\n1,0,0,1\n1,7,1,2\n", "the time could be in column day or week"},
        {"id,30min,1h,2h\nA,1,2,3\n", "another unit"},
        {"id,day1,week2\nA,1,2\nB,1,2\n", "another unit"},
        {"id,a0,a4,b0,b4\nA,1,2,3,4\n", "both 'a' and 'b'"},
        {"bird,0,4\nA,1,2\nB,3,4\n", "header=yes"},
        {"t,y\n0,1\n", "needs columns for the subject"},
        {"PK\3\4", "damaged or truncated"},
        {"\n\n", "f is empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *actual = read_curves(cases[i][0]);
        ck_assert_msg(strstr(actual, cases[i][1]), "%s\ngave %s", cases[i][0], actual);
    }
}

TEST(table, options_resolve_ambiguity)
{
    const struct {
        const char *file, *expected;
        TableOptions options;
        CurveHints hints;
    } cases[] = {
        {"id;t;y\n1;0;1,234\n", "1 0 1.234|", .options.decimal = ','},
        {"id;t;y\n1;0;1,234\n", "1 0 1234|", .options.decimal = '.'},
        {"id,t,y\nZo\xeb,0,1\n", "Zoë 0 1|", .options.encoding = "windows-1252"},
        {"id,t,y\n1,0,-999\n1,1,ND\n1,2,3\n", "1 2 3|", .options.missing = "-999,ND"},
        {"id,t,y\n1,0,1\n1,1,2\n1,2,3\n1,3,99\n", "1 0 1|1 1 2|1 2 3|1 3 99|",
         .options.missing = "none"},
        {"id,t,y\n1,0,1\n1,1,2\n1,2,30\n1,3,99\n", "1 0 1|1 1 2|1 2 30|1 3 99|", .options = {}},
        {"9,9,9\n1,0,2\n", "1 0 2|", .options.skip = 1},
        {"1,0,4\n7,1,2\n", "7 0 1|7 4 2|", .options.header = HEADER_YES, .hints.specified = {"1"}},
        {"id,t,y\n1,01/02/24,1\n1,02/02/24,2\n", "1 0 1|1 1 2|", .hints.order = ORDER_DMY},
        {"id,t,y\n1,01/02/24,1\n1,02/02/24,2\n", "1 0 1|1 31 2|", .hints.order = ORDER_MDY},
        {"id,a0,a4,b0,b4\nA,1,2,3,4\n", "A 0 3|A 4 4|", .hints.specified = {nullptr, nullptr, "B"}},
        {"a,ÉTÉ,c\n1,2,3\n", "3 2 1|", .hints.specified = {"3", "été", "A"}},
        {"id,t,ion,y\n1,0,Na,9\n1,0,K,4\n", "1 0 4|",
         .options.where = {1, (const char *const[]){"Ion=K"}}},
        {"id,t,y\n1,0,9\n", "f has no row whose id is '2'",
         .options.where = {1, (const char *const[]){"id=2"}}},
        {"arm,id,t,y\na,1,0,1\nb,1,0,5\na,1,1,2\n", "a/1 0 1|a/1 1 2|b/1 0 5|",
         .hints.specified = {"arm,id"}},
        {"arm,id,t0,t1\na,1,1,2\nb,1,5,\n", "a/1 0 1|a/1 1 2|b/1 0 5|",
         .hints.expected = {"arm,id"}},
        {"id,t,lab,y\n1,0,a,1\n1,0,b,2\n1,1,a,3\n1,1,b,4\n",
         "f has several rows for one subject and time, which differ in lab; keep one kind with "
         "where=\"lab=a\", make each kind a subject with subject=\"lab,id\", or take them for "
         "replicates with drop=\"lab\"",
         .hints.specified = {"id"}},
        {"id,t,y\nA,0:00,1\nA,15:00,2\n", "A 0 1|A 0.25 2|", .hints.clock = CLOCK_MINUTES},
        {"id,t,y\nA,0:00,1\nA,15:00,2\n", "A 0 1|A 15 2|", .hints.clock = CLOCK_HOURS},
        {"id,t,y\nA,23:00,1\nA,25:00:00,2\n", "A 23 1|A 25 2|", .options = {}},
        {"id,pre,age,post\nA,1,50,2\n", "A 0 1|A 4 2|", .hints.times = "pre=0,post=4"},
        {"id,scr,week0,week4\nA,1,2,3\n", "A -2 1|A 0 2|A 4 3|", .hints.times = "scr=-2"},
        {"id,visit,y\nA,1,5\nA,2,6\n", "A 0 5|A 52 6|", .hints.times = "1=0,2=52"},
        {"7,1.5,2,3\n8,4.5,5,6\n", "7 0 1.5|7 5 2|7 10 3|8 0 4.5|8 5 5|8 10 6|",
         .hints.times = "0:10:5"},
        {"litter,pig,week,y\n1,7,0,1\n1,7,1,2\n1,8,0,3\n1,8,1,4\n", "7 0 1|7 1 2|8 0 3|8 1 4|",
         .options = {}},
        {"Well,0:00:00,0:30:00\nA1,1,2\n", "A1 0 1|A1 0.5 2|", .options = {}},
        {"sex,week0,week4\nm,1,2\nm,3,4\n", "1 0 1|1 4 2|2 0 3|2 4 4|", .options = {}},
        {"id,drug,bdi.pre,bdi.2m,bdi.4m\n1,No,9,8,7\n", "1 0 9|1 2 8|1 4 7|", .options = {}},
        {"id,t,rep,y\n1,0,a,1\n1,0,b,2\n1,1,a,3\n1,1,b,4\n", "1 0 1|1 0 2|1 1 3|1 1 4|",
         .options = {}},
        {"c,b,a\n1,2,3\n", "3 2 1|", .hints.expected = {"a", "b", "c"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *actual =
            read_curves_with_options(cases[i].file, cases[i].options, cases[i].hints);
        ck_assert_msg(strcmp(actual, cases[i].expected) == 0, "%s\ngave %s", cases[i].file, actual);
    }
}

TEST(table, matrices_parse_with_or_without_headers)
{
    static const char *const files[] = {"2,0.5\n0.5,1\n", "2 0.5\n0.5 1\n", "2;0,5\n0,5;1\n",
                                        ",a,b\na,2,0.5\nb,0.5,1\n", "V1,V2\n2,0.5\n0.5,1\n"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const Table *table = parse_test_table(files[i], (TableOptions){});
        SUCCEEDS(table);
        const Matrix *matrix = table_read_matrix(pool, table, &error);
        SUCCEEDS(matrix);
        ck_assert(matrix->size1 == 2 && matrix->size2 == 2);
        ck_assert(AT(matrix, 0, 0) == 2 && AT(matrix, 1, 0) == 0.5 && AT(matrix, 1, 1) == 1);
    }
    ck_assert(
        !table_read_matrix(pool, parse_test_table("x,2\n3,4\n5,6\n", (TableOptions){}), &error));
    ck_assert(!table_read_matrix(pool, parse_test_table("1,2\n3,\n", (TableOptions){}), &error));
}

TEST(table, formula_escaping_round_trips)
{
    static const char *const texts[][2] = {
        {"=1+1", "\"'=1+1\""},  {"@x", "\"'@x\""}, {"-2+3", "\"'-2+3\""},
        {"'=x", "\"''=x\""},    {"-1", "-1"},      {"+", "+"},
        {"'a", "'a"},           {"007", "007"},    {"a;=b", "\"a;=b\""},
        {"a\"b", "\"a\"\"b\""}, {"#1", "#1"}};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        CsvWriter csv = {.text.pool = pool};
        csv_add_text(&csv, texts[i][0]);
        ck_assert_msg(strcmp(csv.text.bytes, texts[i][1]) == 0, "%s", csv.text.bytes);
        assert_parsed_curves(pool_format(pool, "subject,time,value\n%s,0,1\n", csv.text.bytes),
                             pool_format(pool, "%s 0 1|", texts[i][0]));
    }
}

TEST(table, number_parsing_matches_strtod)
{
    gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    StringBuffer text = {.pool = pool};
    for (int i = 0; i < 20000; i++) {
        const double size = pow(10, 40 * gsl_rng_uniform(rng) - 20) * (i % 2 ? -1 : 1);
        const char *formatted = pool_format(pool, "%.*g", 1 + i % 17, size);
        double number;
        ck_assert(parse_number(formatted, '.', &number) && number == strtod(formatted, nullptr));
        text.length = 0;
        append_exact_number(&text, number);
        ck_assert_msg(strtod(text.bytes, nullptr) == number, "%s became %s", formatted, text.bytes);
        text.length = 0;
        append_rounded_number(&text, number);
        ck_assert(fabs(strtod(text.bytes, nullptr) / number - 1) < 6e-12);
    }
    static const char *const invalid_inputs[] = {"",       "-",   ".",     "1,23", "0,123",
                                                 "1,2345", "1 2", "--1",   "0x1",  "1e",
                                                 "1e999",  "5%",  "1.2.3", "-+1"};
    for (size_t i = 0; i < COUNT_OF(invalid_inputs); i++) {
        double number;
        ck_assert_msg(!parse_number(invalid_inputs[i], '.', &number), "%s", invalid_inputs[i]);
    }
}
