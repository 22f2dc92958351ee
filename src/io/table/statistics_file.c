/* Reads Stata, SPSS and SAS files with ReadStat. */
#include "io/table/cells.h"

#include "io/file/file.h"
#include "io/table/number_format.h"
#include "io/table/statistics_dates.h"

#include <math.h>
#include <readstat.h>
#include <stdlib.h>
#include <string.h>

constexpr int ROWS_PER_REPORT = 1 << 12;

/* The layout of a SAS transport file, from SAS technical paper TS-140. */
constexpr size_t RECORD_SIZE = 80;
constexpr size_t LIBRARY_HEADER_SIZE = 3 * RECORD_SIZE;
constexpr size_t MEMBER_NAME_OFFSET = 2 * RECORD_SIZE + 8;
constexpr size_t MAX_MEMBERS = 1000;

typedef struct {
    const char *package;
    readstat_error_t (*parse)(readstat_parser_t *parser, const char *path, void *context);
    StatisticsPackageId id;
} StatisticsFormat;

static bool has_magic(const char *bytes, size_t size, size_t offset, const char *magic)
{
    return size >= offset + strlen(magic) && memcmp(bytes + offset, magic, strlen(magic)) == 0;
}

static const StatisticsFormat *detect_format(const char *bytes, size_t size)
{
    static const StatisticsFormat stata = {"Stata", readstat_parse_dta, PACKAGE_STATA},
                                  spss = {"SPSS", readstat_parse_sav, PACKAGE_SPSS},
                                  sas = {"SAS", readstat_parse_sas7bdat, PACKAGE_SAS},
                                  transport = {"SAS", readstat_parse_xport, PACKAGE_SAS};
    /* Before Stata 13: a release number, the byte order, and a 1. */
    const bool old_stata = size > 3 && bytes[0] >= 104 && bytes[0] <= 115 &&
                           (bytes[1] == 1 || bytes[1] == 2) && bytes[2] == 1;
    if (old_stata || has_magic(bytes, size, 0, "<stata_dta>"))
        return &stata;
    if (has_magic(bytes, size, 0, "$FL2") || has_magic(bytes, size, 0, "$FL3"))
        return &spss;
    if (has_magic(bytes, size, 12, "\xc2\xea\x81\x60\xb3\x14\x11\xcf"))
        return &sas;
    return has_magic(bytes, size, 0, "HEADER RECORD*******LIB") ? &transport : nullptr;
}

bool is_statistics_file(const char *bytes, size_t size)
{
    return detect_format(bytes, size);
}

/* In-memory input stream for ReadStat's I/O handlers. */
typedef struct {
    const char *bytes;
    size_t size, offset;
} MemoryStream;

static int open_stream(const char *path, void *context)
{
    (void)path;
    ((MemoryStream *)context)->offset = 0;
    return 0;
}

static int close_stream(void *context)
{
    (void)context;
    return 0;
}

static readstat_off_t seek_stream(readstat_off_t offset, readstat_io_flags_t whence, void *context)
{
    MemoryStream *stream = context;
    const size_t from = whence == READSTAT_SEEK_SET   ? 0
                        : whence == READSTAT_SEEK_CUR ? stream->offset
                                                      : stream->size;
    const size_t to = from + (size_t)offset;
    return to <= stream->size ? (readstat_off_t)(stream->offset = to) : -1;
}

static ssize_t read_stream(void *buffer, size_t size, void *context)
{
    MemoryStream *stream = context;
    size = size < stream->size - stream->offset ? size : stream->size - stream->offset;
    if (size)
        memcpy(buffer, stream->bytes + stream->offset, size);
    stream->offset += size;
    return (ssize_t)size;
}

static readstat_error_t ignore_progress(long size, readstat_progress_handler handler, void *user,
                                        void *context)
{
    (void)size, (void)handler, (void)user, (void)context;
    return READSTAT_OK;
}

typedef struct {
    Cells *cells;
    const StatisticsFormat *format;
    const MemoryStream *stream;
    Monitor *monitor;
    Error *error;
    size_t column_count;
    const TemporalFormat **temporal_formats; /* by column; nullptr for plain numbers */
    size_t row_size;                         /* bytes in a stored row */
    InternTable set_names;
    ValueLabels **sets;
    StringBuffer buffer;
    int row; /* current row index; -1 is the header */
} ReadStatContext;

static int get_handler_status(bool ok)
{
    return ok ? READSTAT_HANDLER_OK : READSTAT_HANDLER_ABORT;
}

/* The width of Stata's label-set name field depends on the release. ReadStat passes the field
 * unchanged, and in a corrupt file it has no NUL terminator. */
static size_t get_max_set_name_length(const ReadStatContext *reader)
{
    const char *bytes = reader->stream->bytes;
    const size_t size = reader->stream->size,
                 release_offset = strlen("<stata_dta><header><release>");
    if (reader->format->parse != readstat_parse_dta)
        return 128;
    if (bytes[0] != '<')
        return bytes[0] < 110 ? 8 : 32;
    if (has_magic(bytes, size, release_offset, "117"))
        return 32;
    return has_magic(bytes, size, release_offset, "118") ||
                   has_magic(bytes, size, release_offset, "119")
               ? 128
               : 8;
}

static ValueLabels *get_label_set(ReadStatContext *reader, const char *name)
{
    Pool *pool = reader->cells->pool;
    const size_t length = strnlen(name, get_max_set_name_length(reader));
    size_t set = intern_find(&reader->set_names, name, length);
    if (set == NOT_FOUND) {
        set = intern_add(&reader->set_names, COPY(pool, char, name, length), length);
        reader->sets = RESIZE(pool, ValueLabels *, reader->sets, set + 1);
        reader->sets[set] = NEW(pool, ValueLabels, 1);
        reader->sets[set]->values.pool = pool;
    }
    return reader->sets[set];
}

/* Converts `number` through its shortest round-trip decimal: 0.1, not 0.100000001490116. */
static double widen_float(float number)
{
    char digits[32];
    for (int count = 6; count <= 9; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, number);
        if (strtof(digits, nullptr) == number)
            break;
    }
    return strtod(digits, nullptr);
}

static const char *format_value(ReadStatContext *reader, readstat_value_t value,
                                const TemporalFormat *temporal_format)
{
    if (readstat_value_type_class(value) == READSTAT_TYPE_CLASS_STRING)
        return readstat_string_value(value) ? readstat_string_value(value) : "";
    double number = readstat_double_value(value);
    if (readstat_value_type(value) == READSTAT_TYPE_FLOAT && number != floor(number))
        number = widen_float(readstat_float_value(value));
    reader->buffer.length = 0;
    if (temporal_format)
        append_temporal_value(&reader->buffer, temporal_format, number);
    else
        append_exact_number(&reader->buffer, number);
    return buffer_get_string(&reader->buffer);
}

static int handle_variable(int index, readstat_variable_t *variable, const char *labels,
                           void *context)
{
    (void)index;
    ReadStatContext *reader = context;
    Cells *cells = reader->cells;
    const char *name = readstat_variable_get_name(variable);
    const char *format = readstat_variable_get_format(variable);
    if (reader->row >= 0 || !name || !cells_append(cells, name, strlen(name), reader->error))
        return get_handler_status(false);
    reader->temporal_formats[reader->column_count] =
        find_temporal_format(reader->format->id, format);
    reader->row_size += readstat_variable_get_storage_width(variable);
    cells->labels[reader->column_count++] = labels ? get_label_set(reader, labels) : nullptr;
    return get_handler_status(true);
}

static int handle_value(int row, readstat_variable_t *variable, readstat_value_t value,
                        void *context)
{
    ReadStatContext *reader = context;
    Cells *cells = reader->cells;
    if (row != reader->row) {
        const double progress = (double)reader->stream->offset / (double)reader->stream->size;
        if (!cells_end_row(cells, (size_t)reader->row + 1, reader->error) ||
            (row % ROWS_PER_REPORT == 0 &&
             !monitor_report_progress(reader->monitor, "reading", progress, reader->error)))
            return get_handler_status(false);
        reader->row = row;
    }
    const size_t column = cells->cell_count - cells->row_start;
    if (column >= reader->column_count)
        return get_handler_status(false);
    const char *text = readstat_value_is_missing(value, variable)
                           ? ""
                           : format_value(reader, value, reader->temporal_formats[column]);
    return get_handler_status(cells_append(cells, text, strlen(text), reader->error));
}

static int handle_label(const char *name, readstat_value_t value, const char *label, void *context)
{
    ReadStatContext *reader = context;
    Pool *pool = reader->cells->pool;
    if (!name || !label || !*label || readstat_value_is_tagged_missing(value))
        return get_handler_status(true);
    ValueLabels *set = get_label_set(reader, name);
    const char *key = pool_copy_string(pool, format_value(reader, value, nullptr));
    const size_t index = intern_add_string(&set->values, key);
    set->labels = RESIZE(pool, const char *, set->labels, set->values.count);
    set->labels[index] = text_normalize(pool, pool_copy_string(pool, label));
    return get_handler_status(true);
}

static readstat_error_t run_parser(ReadStatContext *reader, MemoryStream *stream,
                                   const char *encoding)
{
    readstat_parser_t *parser = readstat_parser_init();
    if (!parser)
        exit_out_of_memory();
    readstat_set_open_handler(parser, open_stream);
    readstat_set_close_handler(parser, close_stream);
    readstat_set_seek_handler(parser, seek_stream);
    readstat_set_read_handler(parser, read_stream);
    readstat_set_update_handler(parser, ignore_progress);
    readstat_set_io_ctx(parser, stream);
    readstat_set_variable_handler(parser, handle_variable);
    readstat_set_value_handler(parser, handle_value);
    readstat_set_value_label_handler(parser, handle_label);
    if (encoding)
        readstat_set_file_character_encoding(parser, encoding);
    const readstat_error_t status = reader->format->parse(parser, "", reader);
    readstat_parser_free(parser);
    return status;
}

/* ReadStat does not validate text from a file that declares no encoding. */
static bool check_utf8(const Cells *cells, Error *error)
{
    return check_available_memory(cells->text.length, "the table", error) &&
           (is_valid_utf8(buffer_get_string(&cells->text), cells->text.length) ||
            FAIL(error, "its text is not UTF-8; name its encoding, as in encoding=windows-1252"));
}

/* The offset of the first record from `offset` on that starts with `magic`, or the stream's size.
 */
static size_t find_record(const MemoryStream *stream, size_t offset, const char *magic)
{
    while (offset < stream->size && !has_magic(stream->bytes, stream->size, offset, magic))
        offset += RECORD_SIZE;
    return MIN(offset, stream->size);
}

/* Narrows `stream` to one member of a transport file: ReadStat would read the next as data. */
static bool select_member(Pool *pool, Cells *cells, MemoryStream *stream,
                          const TableOptions *options, Error *error)
{
    static const char magic[] = "HEADER RECORD*******MEMB";
    const char *names[MAX_MEMBERS];
    bool is_candidate[MAX_MEMBERS];
    size_t offsets[MAX_MEMBERS + 1] = {find_record(stream, LIBRARY_HEADER_SIZE, magic)}, count = 0;
    for (; offsets[count] < stream->size; count++) {
        if (count == MAX_MEMBERS)
            return FAIL(error, "it has more than %zu members", MAX_MEMBERS);
        if (offsets[count] + MEMBER_NAME_OFFSET + RECORD_SIZE > stream->size)
            break;
        const char *member = stream->bytes + offsets[count];
        const int name_size = member[strlen(magic)] == 'V' ? 32 : 8; /* MEMBV8, or MEMBER */
        char *name = pool_format(pool, "%.*s", name_size, member + MEMBER_NAME_OFFSET);
        name[strcspn(name, " ")] = '\0';
        names[count] = text_sanitize(pool, name);
        is_candidate[count] = true;
        offsets[count + 1] = find_record(stream, offsets[count] + RECORD_SIZE, magic);
    }
    if (!count || offsets[count] < stream->size || stream->size % RECORD_SIZE)
        return FAIL(error, "it is damaged: it is truncated within a record or a header");
    const size_t index =
        cells_select_sheet(cells, "member", names, is_candidate, count, options, error);
    if (index == NOT_FOUND)
        return false;
    stream->size = LIBRARY_HEADER_SIZE + offsets[index + 1] - offsets[index];
    if (offsets[index] == LIBRARY_HEADER_SIZE)
        return true;
    if (!check_available_memory(stream->size, "the member", error))
        return false;
    char *bytes = NEW(pool, char, stream->size);
    memcpy(mempcpy(bytes, stream->bytes, LIBRARY_HEADER_SIZE), stream->bytes + offsets[index],
           stream->size - LIBRARY_HEADER_SIZE);
    stream->bytes = bytes;
    return true;
}

/* Only blanks may follow the last complete row of a transport file. */
static bool check_last_row(const MemoryStream *stream, size_t row_size, Error *error)
{
    const size_t start = find_record(stream, 0, "HEADER RECORD*******OBS") + RECORD_SIZE;
    bool is_complete = start <= stream->size && row_size;
    const size_t padding = is_complete ? (stream->size - start) % row_size : 0;
    for (size_t i = stream->size - padding; i < stream->size; i++)
        is_complete &= padding < RECORD_SIZE && (stream->bytes[i] == ' ' || !stream->bytes[i]);
    return is_complete || FAIL(error, "it is damaged: it is truncated within a row");
}

bool statistics_file_split(Cells *cells, const char *name, const char *bytes, size_t size,
                           const TableOptions *options, Monitor *monitor, Error *error)
{
    Pool *pool = cells->pool;
    MemoryStream stream = {bytes, size, 0};
    ReadStatContext reader = {.cells = cells,
                              .format = detect_format(bytes, size),
                              .stream = &stream,
                              .monitor = monitor,
                              .error = error,
                              .temporal_formats =
                                  NEW(pool, const TemporalFormat *, MAX_TABLE_COLUMNS),
                              .set_names.pool = pool,
                              .buffer.pool = pool,
                              .row = -1};
    if (!reader.format)
        return FAIL(error, "%s is not from Stata, SPSS or SAS", name);
    cells->labels = NEW(pool, const ValueLabels *, MAX_TABLE_COLUMNS);
    cells->decimal = '.';
    cells->has_variable_names = true;
    SCOPED_POOL(scratch);
    const bool is_transport = reader.format->parse == readstat_parse_xport;
    readstat_error_t status = READSTAT_ERROR_USER_ABORT;
    if (is_transport ? select_member(scratch, cells, &stream, options, error)
                     : !options->sheet || FAIL(error, "it has no sheets; leave out sheet=")) {
        error_set(error, "its columns do not match its rows");
        status = run_parser(&reader, &stream, options->encoding);
    }
    if (status == READSTAT_OK && cells_end_row(cells, (size_t)reader.row + 1, error) &&
        (!is_transport || check_last_row(&stream, reader.row_size, error)) &&
        check_utf8(cells, error))
        return true;
    if (status != READSTAT_OK && status != READSTAT_ERROR_USER_ABORT)
        error_set(error, "%s", readstat_error_message(status));
    if (!monitor_is_cancelled(monitor))
        error_add_prefix(error, "cannot read %s as a %s file", name, reader.format->package);
    return false;
}
