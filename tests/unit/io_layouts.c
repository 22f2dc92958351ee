/* Tables in other spellings, separators and layouts, as CSV and as workbooks, give the data of the
 * clean file. */
#include "support/test_session.h"

#include "io/file/file.h"
#include "io/table/workbook.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *setup, *command;
    const char *headers[4]; /* the first is the clean one */
    const char *rows;
} TableKind;

static const TableKind kinds[] = {
    {"model gp",
     "load",
     {"subject,time,value", "Patient ID,Day,Weight (kg)", "USUBJID,ADY,AVAL", "ID,TIME,DV"},
     "007,0,1.5\n007,4,2.25\nZoë,0,-3\nZoë,4,10.5\n"},
    {"model gp",
     "load",
     {"id,week0,week4", "Name,0,4", "Mouse,Baseline,Week 4", ",0 days,4 days"},
     "007,1.5,2.25\nZoë,-3,10.5\n"},
    {"grid 0,4; set kernel=se variance=1 length=2 noise=1; evaluate 0,4x2 keep=yes",
     "observe",
     {"subject,time,value", "Subject,Time,Value", "id,t,y", "SUBJECT,TIME,Result"},
     "1,0,1.5\n1,4,2.25\n2,0,\n2,4,10.5\n"},
    {"model factorial; factors A:2 B:2",
     "observe",
     {"run,A,B,y", "Run,a,b,Y", "RUN,A,B,response", "run,A,B,Result"},
     "1,0,0,1.5\n2,0,1,2.25\n3,1,0,-3\n4,1,1,10.5\n"},
};

typedef struct {
    const char *title, *line_start, *line_end, *footer;
    char separator, decimal;
} TextLayout;

static const TextLayout layouts[] = {
    {"", "", "\n", "", ',', '.'},
    {"Pilot study\n\n", "", "\n", "", ',', '.'},
    {"", "", ",,\r\n", ",,,\r\n", ',', '.'},
    {"\n\n", ",", "\n\n", "", ',', '.'},
    {"# exported\n", "", "\n", "", ',', '.'},
    {"\ufeff", "", "\r\n", "", ';', ','},
    {"", "", "\n", "", '\t', ','},
    {"", "", "\r", "", '|', '.'},
};

static StringBuffer apply_layout(const TextLayout *layout, const char *text)
{
    StringBuffer file = {.pool = pool};
    buffer_append_format(&file, "%s%s", layout->title, layout->line_start);
    for (; *text; text++)
        if (*text == '\n')
            buffer_append_format(&file, "%s%s", layout->line_end,
                                 text[1] ? layout->line_start : "");
        else
            buffer_append_bytes(&file,
                                *text == ','   ? &layout->separator
                                : *text == '.' ? &layout->decimal
                                               : text,
                                1);
    buffer_append_format(&file, "%s", layout->footer);
    return file;
}

/* Returns the exported rows, without their header. */
static const char *read_and_export(const TableKind *kind, const char *directory, StringBuffer file)
{
    const char *input = pool_format(pool, "%s/in", directory),
               *output = pool_format(pool, "%s/out", directory);
    SUCCEEDS(file_write(input, file.bytes, file.length, &error));
    const bool ok = try_test_command(create_test_session(1), "%s; %s %s; export data %s",
                                     kind->setup, kind->command, input, output);
    ck_assert_msg(ok, "%s\ngave %s", file.bytes, error.message);
    const char *rows = strchr(file_read(pool, output, 1 << 16, nullptr, &error), '\n');
    ck_assert(unlink(input) == 0 && unlink(output) == 0);
    return rows;
}

TEST(layouts, variants_equal_the_clean_file)
{
    char directory[] = "/tmp/nextrun-layouts-XXXXXX";
    ck_assert(mkdtemp(directory));
    for (const TableKind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        const char *expected = nullptr;
        for (size_t i = 0; i < COUNT_OF(kind->headers) * COUNT_OF(layouts); i++) {
            const TextLayout *layout = &layouts[i % COUNT_OF(layouts)];
            const StringBuffer text =
                apply_layout(layout, pool_format(pool, "%s\n%s",
                                                 kind->headers[i / COUNT_OF(layouts)], kind->rows));
            const char *actual = read_and_export(kind, directory, text);
            expected = expected ? expected : actual;
            ck_assert_msg(strcmp(actual, expected) == 0, "%s\ngave %s", text.bytes, actual);
            if (layout->separator != ',')
                continue;
            StringBuffer workbook = {.pool = pool};
            SUCCEEDS(workbook_encode_csv(text.bytes, text.length, false, &workbook, &error));
            actual = read_and_export(kind, directory, workbook);
            ck_assert_msg(strcmp(actual, expected) == 0, "%s\nas a workbook gave %s", text.bytes,
                          actual);
        }
    }
    ck_assert(rmdir(directory) == 0);
}
