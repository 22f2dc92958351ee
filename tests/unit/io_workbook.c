#include "support/suite.h"

#include "fuzz/targets.h"
#include "io/table/table.h"
#include "io/table/workbook.h"
#include "io/table/xml_archive.h"

#include <string.h>

static const char one_sheet[] = "<sheet name='data' r:id='1'/>";

/* The styles 1 to 6 are a date, a datetime, a duration, 000, a number with a unit, and h:mm. */
static const Table *parse_parts(const char *book, const char *first_sheet, const char *second_sheet,
                                TableOptions options)
{
    const char *parts = pool_format(
        pool,
        "<x:workbook>%s</x:workbook>\f<s><numFmts><numFmt numFmtId='164' formatCode='000'/>"
        "<numFmt numFmtId='165' formatCode='[Red]0.0\\h \"days\"'/></numFmts>"
        "<cellStyleXfs><xf numFmtId='14'/></cellStyleXfs><cellXfs><xf/><xf numFmtId='14'/>"
        "<xf numFmtId='22'/><xf numFmtId='46'/><xf numFmtId='164'/><xf numFmtId='165'/>"
        "<xf numFmtId='20'/></cellXfs></s>\f<sst><si><t>007</t></si><si><r><t>a_x000D_</t></r>"
        "<r><t>b</t></r><rPh><t>c</t></rPh></si></sst>\f<w>%s</w>\f<w>%s</w>",
        book, first_sheet, second_sheet);
    const StringBuffer file = build_workbook(pool, parts, strlen(parts));
    return table_parse(pool, "f", file.bytes, file.length, &options, &error);
}

static const char *read_cell(const char *properties, const char *cell)
{
    const Table *table = parse_parts(pool_format(pool, "%s%s", properties, one_sheet),
                                     pool_format(pool, "<row><c><v>1</v></c>%s</row>", cell), "",
                                     (TableOptions){.header = HEADER_NO});
    return table ? table_get_text(table, 0, table->column_count - 1) : error.message;
}

TEST(workbook, cells_become_the_text_of_their_csv)
{
    static const char *const cases[][2] = {
        {"<c t='s'><v>0</v></c>", "007"},
        {"<c t='s'><v>1</v></c>", "a\rb"},
        {"<c r='F1' t='inlineStr'><is><t>1e5</t></is></c>", "1e5"},
        {"<c t='str'><f>A1</f><v>e\u0301</v></c>", "\u00e9"},
        {"<c t='e'><v>#DIV/0!</v></c>", "#DIV/0!"},
        {"<c t='b'><v>1</v></c>", "TRUE"},
        {"<c><v>0.30000000000000004</v></c>", "0.3"},
        {"<c><v>1.2345678901234567</v></c>", "1.2345678901234567"},
        {"<c><v>1.5E-3</v></c>", "0.0015"},
        {"<c s='1'><v>45351</v></c>", "2024-02-29"},
        {"<c s='1'><v>59</v></c>", "1900-02-28"},
        {"<c s='2'><v>45351.333333333328</v></c>", "2024-02-29 08:00:00"},
        {"<c s='3'><v>1.0625</v></c>", "25:30:00"},
        {"<c s='4'><v>7</v></c>", "007"},
        {"<c s='5'><v>7</v></c>", "7"},
        {"<c s='6'><v>45351.5</v></c>", "2024-02-29 12:00:00"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_str_eq(read_cell("", cases[i][0]), cases[i][1]);
    ck_assert_str_eq(read_cell("<workbookPr date1904='true'/>", "<c s='1'><v>43889</v></c>"),
                     "2024-02-29");
}

TEST(workbook, invalid_content_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"<c><f>A1</f></c>", "row 1, column 2 has no saved result"},
        {"<c t='s'><v>2</v></c>", "missing string"},
        {"<c r='A1'><v>2</v></c>", "invalid cell reference"},
        {"<c r='ZZZZZZZZZZZZZZZZ1'><v>2</v></c>", "invalid cell reference"},
        {"<c><v>nan</v></c>", "invalid number"},
        {"<c>", "is damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg(strstr(read_cell("", cases[i][0]), cases[i][1]), "%s", error.message);
    ck_assert(strstr(read_cell("<calcPr fullCalcOnLoad='1'/>", "<c><f>A1</f><v>0</v></c>"),
                     "no saved result"));
    ck_assert(strstr(read_cell("", pool_format(pool, "<c><v>%02000000d</v></c>", 1)),
                     "longer than the limit"));
}

TEST(workbook, only_a_unique_candidate_is_selected)
{
    static const char book[] = "<sheet name='a' r:id='1'/><sheet name='b c' r:id='2'/>",
                      note[] = "<row><c t='s'><v>0</v></c></row>",
                      rows[] = "<row><c><v>1</v></c><c><v>2</v></c></row>"
                               "<row><c><v>3</v></c><c><v>4</v></c></row>";
    const Table *table = parse_parts(book, note, rows, (TableOptions){});
    ck_assert(table && table->row_count == 2);
    ck_assert(!parse_parts(book, rows, rows, (TableOptions){}));
    ck_assert(strstr(error.message, "worksheets a, b c; say which, as in sheet=a"));
    SUCCEEDS(parse_parts(book, rows, rows, (TableOptions){.sheet = "B C"}));
    SUCCEEDS(parse_parts(book, rows, rows, (TableOptions){.sheet = "2"}));
    SUCCEEDS(parse_parts(book, rows, rows, (TableOptions){.inherited_sheet = "a"}));
    ck_assert(!parse_parts(book, rows, rows, (TableOptions){.sheet = "d"}));
    SUCCEEDS(parse_parts("<sheet name='a' state='hidden' r:id='1'/><sheet name='b' r:id='2'/>",
                         rows, rows, (TableOptions){}));
}

TEST(workbook, text_with_a_comma_among_binary_numbers_is_refused)
{
    const Table *table = parse_parts(
        one_sheet, "<row><c><v>1.234</v></c></row><row><c t='str'><v>1,234</v></c></row>", "",
        (TableOptions){});
    ck_assert(table && !table_read_numbers(pool, table, 0, &error));
}

TEST(workbook, written_cells_read_back_and_truncation_is_detected)
{
    static const char csv[] = "subject,label,time,value\n007,1.10,0.5,\n12,1e5,-3,\n"
                              "\"'=1+1\",_x000D_,1e-20,\n1234567890123456789,\"a,b\",4,\n";
    StringBuffer file = {.pool = pool}, again = {.pool = pool}, decoded = {.pool = pool};
    SUCCEEDS(workbook_encode_csv(csv, strlen(csv), true, &file, &error));
    SUCCEEDS(workbook_encode_csv(csv, strlen(csv), true, &again, &error));
    ck_assert(file.length == again.length && memcmp(file.bytes, again.bytes, file.length) == 0);
    ck_assert(workbook_decode_csv(file.bytes, file.length, &decoded));
    ck_assert_str_eq(decoded.bytes, csv);
    for (size_t size = 4; size < file.length; size += 97)
        ck_assert(!table_parse(pool, "f", file.bytes, size, nullptr, &error));
}

TEST(workbook, a_part_beyond_the_table_limit_is_refused_unread)
{
    StringBuffer file = {.pool = pool};
    SUCCEEDS(workbook_encode_csv("a,b\n1,2\n", 8, false, &file, &error));
    /* The second occurrence of the path is in the central directory, 22 bytes after the size. */
    static const char path[] = "xl/worksheets/sheet1.xml";
    char *entry = (char *)memmem(file.bytes, file.length, path, strlen(path)) + 1;
    entry = memmem(entry, (size_t)(file.bytes + file.length - entry), path, strlen(path));
    memcpy(entry - 22, (uint8_t[]){0, 0, 0, 0x40}, 4);
    ck_assert(!table_parse(pool, "f", file.bytes, file.length, nullptr, &error));
    ck_assert_msg(strstr(error.message, "unpacks to more than the limit"), "%s", error.message);
    memcpy(entry - 22, (uint8_t[]){0x10, 0, 0, 0}, 4);
    ck_assert(!table_parse(pool, "f", file.bytes, file.length, nullptr, &error));
    ck_assert_msg(strstr(error.message, "damaged"), "%s", error.message);
}

static bool record_sheet_element(void *text, const char *name, const char **attributes)
{
    if (strcmp(name, "pane") == 0)
        buffer_append_format(text, "%s %s;", xml_get_attribute(attributes, "state"),
                             xml_get_attribute(attributes, "topLeftCell"));
    if (strcmp(name, "c") == 0 && *xml_get_attribute(attributes, "s"))
        buffer_append_format(text, " %s", xml_get_attribute(attributes, "r"));
    return true;
}

TEST(workbook, a_sheet_has_a_frozen_header_and_styled_cells_to_fill_in)
{
    StringBuffer file = {.pool = pool}, styled = {.pool = pool};
    SUCCEEDS(workbook_encode_csv("run,y\n1,\n2,\n", 12, true, &file, &error));
    XmlArchive *archive = archive_open(pool, file.bytes, file.length, 1 << 20, nullptr, &error);
    SUCCEEDS(archive && archive_parse_part(archive, "xl/worksheets/sheet1.xml",
                                           &(XmlHandlers){record_sheet_element, nullptr}, &styled));
    ck_assert_str_eq(styled.bytes, "frozen A2; A1 B1 B2 B3");
}
