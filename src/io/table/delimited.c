/* Decodes and splits delimited text. */
#include "io/table/cells.h"

#include "io/file/file.h"
#include "io/table/number_format.h"

#include <csv.h>
#include <iconv.h>
#include <string.h>

constexpr size_t SAMPLE_LINES = 200;
constexpr int LINES_PER_REPORT = 1 << 14;
constexpr int MAX_EXTRA_LINES = 100000; /* titles and blank lines allowed beyond MAX_TABLE_ROWS */

static size_t count_bytes(const char *text, size_t size, char byte)
{
    size_t count = 0;
    for (const char *cursor = text; (cursor = memchr(cursor, byte, (size_t)(text + size - cursor)));
         cursor++)
        count++;
    return count;
}

/* Returns the valid prefix, converted, and sets *valid if that is all of `bytes`. nullptr if
 * `encoding` is unknown. */
static char *convert_to_utf8(Pool *pool, const char *bytes, size_t *size, const char *encoding,
                             size_t capacity, bool *valid)
{
    /* Strip suffixes such as //IGNORE, which make iconv drop or replace invalid input. */
    iconv_t converter =
        iconv_open("UTF-8", pool_format(pool, "%.*s", (int)strcspn(encoding, "/"), encoding));
    if ((intptr_t)converter == -1)
        return nullptr;
    char *text = RESIZE(pool, char, nullptr, capacity + 1), *from = (char *)bytes, *to = text;
    *valid = iconv(converter, &from, size, &to, &capacity) != (size_t)-1 &&
             iconv(converter, nullptr, nullptr, &to, &capacity) != (size_t)-1;
    iconv_close(converter);
    *to = '\0';
    *size = (size_t)(to - text);
    return text;
}

bool is_valid_utf8(const char *bytes, size_t size)
{
    SCOPED_POOL(pool);
    bool valid = false;
    convert_to_utf8(pool, bytes, &size, "UTF-8", size, &valid);
    return valid;
}

char *delimited_decode(Pool *pool, const char *name, const char *bytes, size_t *size,
                       const char *encoding, Error *error)
{
    const size_t capacity = encoding ? 3 * *size : *size;
    if (!check_available_memory(capacity, name, error))
        return nullptr;
    encoding = encoding ? encoding : "UTF-8";
    bool valid;
    char *text = convert_to_utf8(pool, bytes, size, encoding, capacity, &valid);
    if (!text) {
        error_set(error, "unknown encoding '%s'; try windows-1252, latin1 or utf-16", encoding);
        return nullptr;
    }
    if (!valid || strlen(text) != *size) {
        error_set(error,
                  "%s, line %zu: these bytes are not %s text; name the file's encoding, as in "
                  "encoding=windows-1252 or encoding=utf-16",
                  name, count_bytes(text, strlen(text), '\n') + 1, encoding);
        return nullptr;
    }
    const size_t bom_length = (size_t)(skip_byte_order_mark(text) - text);
    *size -= bom_length;
    return text + bom_length;
}

/* A line-by-line cursor over text. */
typedef struct {
    const char *start, *cursor, *end;
    char newline;
    size_t line_count; /* lines consumed */
} LineReader;

static size_t read_line(LineReader *lines, const char **line)
{
    const char *newline =
        memchr(lines->cursor, lines->newline, (size_t)(lines->end - lines->cursor));
    *line = lines->cursor;
    lines->cursor = newline ? newline + 1 : lines->end;
    lines->line_count++;
    return (size_t)(lines->cursor - *line);
}

typedef struct {
    Cells *cells;
    Error *error;
    size_t line; /* first line of the current row */
    bool in_row, ok;
} CsvSplitter;

static void handle_cell(void *bytes, size_t size, void *context)
{
    CsvSplitter *splitter = context;
    const bool padding = !bytes && splitter->cells->separator == ' ';
    splitter->in_row = true;
    if (splitter->ok && !padding)
        splitter->ok = cells_append(splitter->cells, bytes ? bytes : "", size, splitter->error);
}

static void handle_row_end(int terminator, void *context)
{
    (void)terminator;
    CsvSplitter *splitter = context;
    splitter->in_row = false;
    splitter->ok = splitter->ok && cells_end_row(splitter->cells, splitter->line, splitter->error);
}

static bool fail_unclosed_quote(Error *error)
{
    return FAIL(error, "a quote is opened and not closed; inside quotes, write a quote twice");
}

/* A stray quote, as in 5" pipe, is accepted within a line. Multi-line rows are parsed strictly, so
 * that an unclosed quote cannot merge rows. */
static bool feed_parser(struct csv_parser *parser, CsvSplitter *splitter, LineReader *lines,
                        size_t max_lines, Monitor *monitor)
{
    const int lenient = CSV_EMPTY_IS_NULL | CSV_REPALL_NL;
    size_t row_bytes = 0;
    for (size_t fed = 0; lines->cursor < lines->end && fed < max_lines && splitter->ok; fed++) {
        const char *line;
        const size_t length = read_line(lines, &line);
        const bool continued = splitter->in_row;
        csv_set_opts(parser, continued ? lenient | CSV_STRICT | CSV_STRICT_FINI : lenient);
        splitter->line = continued ? splitter->line : lines->line_count;
        row_bytes = continued ? row_bytes + length : length;
        if (row_bytes > MAX_TABLE_LINE_LENGTH)
            return continued ? fail_unclosed_quote(splitter->error)
                             : FAIL(splitter->error, "longer than the limit of %d bytes",
                                    MAX_TABLE_LINE_LENGTH);
        splitter->in_row = true;
        if (csv_parse(parser, line, length, handle_cell, handle_row_end, splitter) != length)
            return csv_error(parser) == CSV_EPARSE
                       ? fail_unclosed_quote(splitter->error)
                       : FAIL(splitter->error, "%s", csv_strerror(csv_error(parser)));
        const double progress =
            (double)(lines->cursor - lines->start) / (double)(lines->end - lines->start);
        if (fed % LINES_PER_REPORT == 0 &&
            !monitor_report_progress(monitor, "reading", progress, splitter->error))
            return false;
    }
    csv_set_opts(parser, lenient | CSV_STRICT | CSV_STRICT_FINI);
    if (splitter->ok && csv_fini(parser, handle_cell, handle_row_end, splitter) != 0)
        return fail_unclosed_quote(splitter->error);
    return splitter->ok;
}

static bool split_lines(Cells *cells, const char *name, LineReader lines, size_t max_lines,
                        Monitor *monitor, Error *error)
{
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)cells->separator);
    csv_set_blk_size(&parser, 1 << 16);
    CsvSplitter splitter = {.cells = cells, .error = error, .ok = true};
    const bool ok = feed_parser(&parser, &splitter, &lines, max_lines, monitor);
    csv_free(&parser);
    if (!ok && !monitor_is_cancelled(monitor))
        error_add_prefix(error, "%s, line %zu", name, splitter.line);
    return ok;
}

/* Statistics of a separator on the lower half of the sampled lines, which excludes titles. */
typedef struct {
    size_t rows, split_rows, number_count;
    bool is_rectangular; /* all rows have the same cell count */
} SeparatorScore;

static SeparatorScore score_separator(LineReader lines, char separator)
{
    SCOPED_POOL(pool);
    Cells cells = {.pool = pool, .separator = separator};
    split_lines(&cells, "", lines, SAMPLE_LINES, nullptr, nullptr);
    SeparatorScore score = {.is_rectangular = true};
    for (size_t i = 0; i < cells.row_count; i++) {
        const CellRow *row = &cells.rows[i];
        if (i < (cells.row_count - 1) / 2)
            continue;
        score.is_rectangular &= row->count == cells.rows[cells.row_count - 1].count;
        score.rows++;
        score.split_rows += row->count > 1;
        for (size_t j = 0; j < row->count; j++)
            score.number_count += is_number(cells_get(&cells, row, j));
    }
    return score;
}

/* Among separators that split most rows, selects the one that yields most numeric cells. Ties go to
 * the one that is rarer within cells. */
static char detect_separator(LineReader lines)
{
    char best = 0;
    size_t max_numbers = 0;
    for (const char *separator = "\t;|,"; *separator; separator++) {
        const SeparatorScore score = score_separator(lines, *separator);
        if (2 * score.split_rows > score.rows && (!best || score.number_count > max_numbers)) {
            best = *separator;
            max_numbers = score.number_count;
        }
    }
    if (best && best != ',')
        return best;
    /* In "1 0 42,5" the comma is a decimal separator. */
    const SeparatorScore space_score = score_separator(lines, ' ');
    const bool use_space =
        best ? space_score.is_rectangular && space_score.number_count > max_numbers
             : 2 * space_score.split_rows > space_score.rows;
    return use_space ? ' ' : ',';
}

bool delimited_split(Cells *cells, const char *name, char *text, size_t size,
                     const TableOptions *options, Monitor *monitor, Error *error)
{
    LineReader lines = {text, text, text + size, memchr(text, '\n', size) ? '\n' : '\r', 0};
    if (count_bytes(text, size, lines.newline) > MAX_TABLE_ROWS + MAX_EXTRA_LINES)
        return FAIL(error, "%s: more rows than the limit of %d", name, MAX_TABLE_ROWS);
    if (options->end) {
        LineReader prefix = lines;
        for (const char *line; prefix.line_count < options->end && prefix.cursor < prefix.end;)
            read_line(&prefix, &line);
        lines.end = prefix.cursor;
    }
    for (const char *line; lines.line_count < options->skip && lines.cursor < lines.end;)
        read_line(&lines, &line);
    cells->separator = options->separator;
    if (!cells->separator)
        cells->separator = detect_separator(lines);
    if (cells->separator == ' ')
        for (char *tab = text; (tab = strchr(tab, '\t'));)
            *tab = ' ';
    if (!check_available_memory(size, name, error))
        return false;
    unsigned char max_byte = 0;
#pragma omp simd reduction(max : max_byte)
    for (size_t i = 0; i < size; i++)
        max_byte = MAX(max_byte, (unsigned char)text[i]);
    cells->is_normalized = max_byte < MIN_COMBINING_BYTE;
    cells->text.capacity = size + 2;
    cells->text.bytes = RESIZE(cells->pool, char, nullptr, cells->text.capacity);
    return split_lines(cells, name, lines, SIZE_MAX, monitor, error);
}
