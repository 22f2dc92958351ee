#include "io/table/workbook_parts.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

constexpr size_t MAX_RELATIONSHIPS = 10000;
constexpr size_t MAX_STYLES = 500000;
constexpr size_t MAX_FORMAT_ID = 65535;

typedef struct {
    const char *id, *type, *path; /* `type` is the last segment of its URI */
} Relationship;

typedef struct {
    Workbook *workbook;
    const char *directory; /* of the part whose relationships are read, with its slash */
    Relationship *relationships;
    size_t relationship_count, style_capacity, string_capacity;
    CellStyle *formats; /* by numFmtId */
    bool in_formats, in_cell_styles;
    RichText string;
} PartReader;

static bool read_relationship(void *context, const char *name, const char **attributes)
{
    PartReader *reader = context;
    Pool *pool = reader->workbook->pool;
    const char *type = strrchr(xml_get_attribute(attributes, "Type"), '/'),
               *target = xml_get_attribute(attributes, "Target");
    if (strcmp(name, "Relationship") != 0 || !type)
        return true;
    if (reader->relationship_count == MAX_RELATIONSHIPS)
        return FAIL(reader->workbook->error, "it has more than %zu parts", MAX_RELATIONSHIPS);
    reader->relationships[reader->relationship_count++] =
        (Relationship){pool_format(pool, "%.255s", xml_get_attribute(attributes, "Id")),
                       pool_format(pool, "%.255s", type + 1),
                       pool_format(pool, "%.255s%.255s", *target == '/' ? "" : reader->directory,
                                   target + (*target == '/'))};
    return true;
}

/* Reads the relationships of the part `path`, or of the package if it is "". */
static bool read_relationships(PartReader *reader, const char *path)
{
    Pool *pool = reader->workbook->pool;
    const char *slash = strrchr(path, '/'), *file_name = slash ? slash + 1 : path;
    reader->directory = pool_format(pool, "%.*s", (int)(file_name - path), path);
    reader->relationship_count = 0;
    return archive_parse_part(reader->workbook->archive,
                              pool_format(pool, "%s_rels/%s.rels", reader->directory, file_name),
                              &(XmlHandlers){read_relationship, nullptr}, reader);
}

/* The path of the first part of `type` and, unless it is nullptr, `id`; nullptr if none. */
static const char *find_part(const PartReader *reader, const char *type, const char *id)
{
    for (size_t i = 0; i < reader->relationship_count; i++) {
        const Relationship *relationship = &reader->relationships[i];
        if (strcmp(relationship->type, type) == 0 && (!id || strcmp(relationship->id, id) == 0))
            return relationship->path;
    }
    return nullptr;
}

static bool is_attribute_true(const char **attributes, const char *name)
{
    return choice_find("1|true", xml_get_attribute(attributes, name)) >= 0;
}

static bool read_workbook_element(void *context, const char *name, const char **attributes)
{
    const PartReader *reader = context;
    Workbook *workbook = reader->workbook;
    if (strcmp(name, "workbookPr") == 0)
        workbook->is_1904 |= is_attribute_true(attributes, "date1904");
    if (strcmp(name, "calcPr") == 0)
        workbook->needs_recalculation = is_attribute_true(attributes, "fullCalcOnLoad");
    const char *path = strcmp(name, "sheet") == 0
                           ? find_part(reader, "worksheet", xml_get_attribute(attributes, "id"))
                           : nullptr;
    if (!path)
        return true;
    if (workbook->sheet_count == reader->relationship_count)
        return FAIL(workbook->error, "it is damaged: it lists more worksheets than it has parts");
    const char *sheet_name = xml_get_attribute(attributes, "name");
    workbook->sheets[workbook->sheet_count++] =
        (Worksheet){pool_format(workbook->pool, "%.255s", sheet_name), path,
                    choice_find("hidden|veryHidden", xml_get_attribute(attributes, "state")) >= 0};
    return true;
}

/* The implicit formats of ECMA-376 part 1, 18.8.30, including the East Asian and Thai ones. */
static CellStyle classify_builtin_format(size_t id)
{
    static const struct {
        size_t first, last;
        StyleKind kind;
    } ranges[] = {{18, 21, STYLE_CLOCK}, {32, 33, STYLE_CLOCK}, {45, 47, STYLE_CLOCK},
                  {75, 76, STYLE_CLOCK}, {78, 80, STYLE_CLOCK}, {14, 22, STYLE_DATE},
                  {27, 36, STYLE_DATE},  {50, 58, STYLE_DATE},  {71, 81, STYLE_DATE}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (id >= ranges[i].first && id <= ranges[i].last)
            return (CellStyle){ranges[i].kind, .has_milliseconds = id == 47};
    return (CellStyle){};
}

/* Skips quoted and escaped text, and brackets other than the elapsed times [h], [m] and [s]. */
static CellStyle classify_format_code(const char *code)
{
    if (!code[strspn(code, "0")])
        return (CellStyle){.min_digit_count = (uint8_t)MIN(strlen(code), 30)};
    bool has_date = false, has_clock = false, has_month = false;
    for (const char *cursor = code; *cursor && *cursor != ';'; cursor++) {
        const int letter = tolower((unsigned char)*cursor);
        if (letter == '"' || letter == '[') {
            has_clock |= letter == '[' && cursor[1 + strspn(cursor + 1, "hHmMsS")] == ']';
            if (!(cursor = strchr(cursor + 1, letter == '"' ? '"' : ']')))
                break;
        } else if (strchr("\\_*", letter) && cursor[1]) {
            cursor++;
        }
        has_date |= letter == 'y' || letter == 'd';
        has_clock |= letter == 'h' || letter == 's';
        has_month |= letter == 'm';
    }
    return (CellStyle){has_date || (has_month && !has_clock) ? STYLE_DATE
                       : has_clock                           ? STYLE_CLOCK
                                                             : STYLE_NUMBER,
                       .has_milliseconds = strcasestr(code, "s.0")};
}

static bool start_style_element(void *context, const char *name, const char **attributes)
{
    PartReader *reader = context;
    Workbook *workbook = reader->workbook;
    reader->in_formats |= strcmp(name, "numFmts") == 0;
    reader->in_cell_styles |= strcmp(name, "cellXfs") == 0;
    const size_t id = strtoul(xml_get_attribute(attributes, "numFmtId"), nullptr, 10);
    if (reader->in_formats && strcmp(name, "numFmt") == 0 && id <= MAX_FORMAT_ID)
        reader->formats[id] = classify_format_code(xml_get_attribute(attributes, "formatCode"));
    if (!reader->in_cell_styles || strcmp(name, "xf") != 0)
        return true;
    if (workbook->style_count == MAX_STYLES || id > MAX_FORMAT_ID)
        return FAIL(workbook->error, "it has more than %zu cell styles or %zu number formats",
                    MAX_STYLES, MAX_FORMAT_ID);
    if (workbook->style_count == reader->style_capacity &&
        !(workbook->styles = grow_array(workbook->pool, workbook->styles, &reader->style_capacity,
                                        workbook->style_count, sizeof(CellStyle), workbook->error)))
        return false;
    workbook->styles[workbook->style_count++] = reader->formats[id];
    return true;
}

static bool end_style_element(void *context, const char *name, const char *, size_t)
{
    PartReader *reader = context;
    reader->in_formats &= strcmp(name, "numFmts") != 0;
    reader->in_cell_styles &= strcmp(name, "cellXfs") != 0;
    return true;
}

bool rich_text_end_element(RichText *string, const char *name, const char *text, Error *error)
{
    if (strcmp(name, "rPh") == 0)
        string->is_phonetic = false;
    if (strcmp(name, "t") != 0 || string->is_phonetic)
        return true;
    for (const char *escape; (escape = strstr(text, "_x"));) {
        const bool is_escape =
            strspn(escape + 2, "0123456789abcdefABCDEF") == 4 && escape[6] == '_';
        const int32_t code = is_escape ? (int32_t)strtol(escape + 2, nullptr, 16) : 0;
        const bool is_valid = code && utf8proc_codepoint_valid(code);
        uint8_t character[4];
        buffer_append_bytes(&string->text, text, (size_t)(escape - text));
        buffer_append_bytes(&string->text, (const char *)character,
                            (size_t)utf8proc_encode_char(is_valid ? code : '_', character));
        text = escape + (is_valid ? strlen("_x000D_") : 1);
    }
    buffer_append_bytes(&string->text, text, strlen(text));
    return string->text.length <= MAX_TABLE_LINE_LENGTH ||
           FAIL(error, "a cell is longer than the limit of %d bytes", MAX_TABLE_LINE_LENGTH);
}

static bool start_string_element(void *context, const char *name, const char **)
{
    ((PartReader *)context)->string.is_phonetic |= strcmp(name, "rPh") == 0;
    return true;
}

static bool end_string_element(void *context, const char *name, const char *text, size_t)
{
    PartReader *reader = context;
    Workbook *workbook = reader->workbook;
    StringBuffer *strings = &workbook->strings, *string = &reader->string.text;
    if (strcmp(name, "si") != 0)
        return rich_text_end_element(&reader->string, name, text, workbook->error);
    const size_t end = strings->length + string->length + 1;
    if (workbook->string_count == reader->string_capacity &&
        !(workbook->string_offsets =
              grow_array(workbook->pool, workbook->string_offsets, &reader->string_capacity,
                         workbook->string_count, sizeof(uint32_t), workbook->error)))
        return false;
    if (end > strings->capacity &&
        !(strings->bytes = grow_array(workbook->pool, strings->bytes, &strings->capacity, end, 1,
                                      workbook->error)))
        return false;
    workbook->string_offsets[workbook->string_count++] = (uint32_t)strings->length;
    memcpy(strings->bytes + strings->length, buffer_get_string(string), string->length);
    strings->bytes[end - 1] = '\0';
    strings->length = end;
    string->length = 0;
    return true;
}

static bool check_archive_type(const XmlArchive *archive, Error *error)
{
    static const struct {
        const char *part, *description;
    } types[] = {{"content.xml", "an OpenDocument file (.ods)"},
                 {"xl/workbook.bin", "a binary workbook (.xlsb)"},
                 {"Index/Document.iwa", "an Apple Numbers file"},
                 {"word/document.xml", "a Word document"}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (archive_has_part(archive, types[i].part))
            return FAIL(error, "it is %s, which is not read; save the table as .xlsx or CSV",
                        types[i].description);
    return archive_has_part(archive, "_rels/.rels") ||
           FAIL(error, "it is a zip archive but no .xlsx workbook; unpack it first");
}

bool workbook_open(Pool *pool, const char *bytes, size_t size, Monitor *monitor, Workbook *workbook,
                   Error *error)
{
    XmlArchive *archive = archive_open(pool, bytes, size, MAX_TABLE_BYTES, monitor, error);
    *workbook = (Workbook){pool, error, archive, .strings.pool = pool};
    SCOPED_POOL(scratch);
    PartReader reader = {workbook, .relationships = NEW(scratch, Relationship, MAX_RELATIONSHIPS),
                         .formats = NEW(scratch, CellStyle, MAX_FORMAT_ID + 1),
                         .string.text.pool = scratch};
    if (!archive || !check_archive_type(archive, error) || !read_relationships(&reader, ""))
        return false;
    const char *path = find_part(&reader, "officeDocument", nullptr);
    if (!path)
        return FAIL(error, "it is a zip archive but no .xlsx workbook");
    if (!read_relationships(&reader, path))
        return false;
    workbook->sheets = NEW(pool, Worksheet, reader.relationship_count);
    for (size_t id = 0; id < 100; id++)
        reader.formats[id] = classify_builtin_format(id);
    const char *styles = find_part(&reader, "styles", nullptr),
               *strings = find_part(&reader, "sharedStrings", nullptr);
    static const XmlHandlers workbook_handlers = {read_workbook_element, nullptr},
                             style_handlers = {start_style_element, end_style_element},
                             string_handlers = {start_string_element, end_string_element};
    return archive_parse_part(archive, path, &workbook_handlers, &reader) &&
           (workbook->sheet_count || FAIL(error, "it has no worksheet")) &&
           (!styles || archive_parse_part(archive, styles, &style_handlers, &reader)) &&
           (!strings || archive_parse_part(archive, strings, &string_handlers, &reader));
}
