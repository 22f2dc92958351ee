#include "session/output.h"

#include "io/study_file/study_file.h"
#include "io/table/conventions.h"
#include "io/table/workbook.h"
#include "session/storage.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

constexpr size_t MAX_TRAILER_LENGTH = 80;

static const char checksum_prefix[] = "written by nextrun, checksum ";

static const char png_end_chunk[] = "\0\0\0\0IEND\xae\x42\x60\x82";
static constexpr size_t PNG_END_SIZE = sizeof png_end_chunk - 1;

const Option output_options[] = {OVERWRITE_OPTION, {}};

typedef struct {
    const char *data;
    size_t size;
} ByteSpan;

static size_t get_line_length(const char *line, const char *end)
{
    const char *newline = memchr(line, '\n', (size_t)(end - line));
    return (size_t)((newline ? newline : end) - line);
}

static bool has_same_header(ByteSpan old, ByteSpan new)
{
    const size_t length = get_line_length(new.data, new.data + new.size);
    return get_line_length(old.data, old.data + old.size) == length &&
           memcmp(old.data, new.data, length) == 0;
}

/* True if `new` contains every line of `old`, counting multiplicity. */
static bool contains_all_lines(Pool *pool, ByteSpan old, ByteSpan new)
{
    InternTable lines = {.pool = pool};
    size_t capacity = 64, *counts = NEW(pool, size_t, capacity);
    for (size_t offset = 0, length; offset < new.size; offset += length + 1) {
        length = get_line_length(new.data + offset, new.data + new.size);
        const size_t old_count = lines.count, line = intern_add(&lines, new.data + offset, length);
        if (line == capacity)
            counts = RESIZE(pool, size_t, counts, capacity *= 2);
        counts[line] = line == old_count ? 1 : counts[line] + 1;
    }
    for (size_t offset = 0, length; offset < old.size; offset += length + 1) {
        length = get_line_length(old.data + offset, old.data + old.size);
        const size_t line = intern_find(&lines, old.data + offset, length);
        if (line == NOT_FOUND || !counts[line]--)
            return false;
    }
    return true;
}

/* Describes the values, columns or notes lost by overwriting the sheet `old`; nullptr if none. */
static const char *describe_sheet_loss(Pool *pool, ByteSpan old, ByteSpan new)
{
    static const TableOptions options = {.header = HEADER_YES};
    const Table *old_table = table_parse(pool, "", old.data, old.size, &options, nullptr);
    const Table *new_table = table_parse(
        pool, "", new.data, get_line_length(new.data, new.data + new.size), &options, nullptr);
    const char *mismatch = "is not an empty sheet for this study";
    if (!old_table || !new_table)
        return mismatch;
    const size_t response =
        table_find_column(old_table, new_table->names[new_table->column_count - 1], nullptr);
    if (response == NOT_FOUND)
        return mismatch;
    size_t filled = 0;
    for (size_t row = 0; row < old_table->row_count; row++)
        filled += *table_get_text(old_table, row, response) != '\0';
    if (filled)
        return pool_format(pool, "has %zu value%s filled in", filled, get_plural_suffix(filled));
    for (size_t column = 0; column < old_table->column_count; column++)
        if (table_find_column(new_table, old_table->names[column], nullptr) == NOT_FOUND)
            return mismatch;
    size_t lines = 0;
    for (size_t offset = 0, length; offset < old.size; offset += length + 1) {
        length = get_line_length(old.data + offset, old.data + old.size);
        lines += strspn(old.data + offset, ",; \t\r") < length;
    }
    const bool annotated = lines > old_table->row_count + 1;
    return annotated ? mismatch : nullptr;
}

void append_checksum_comment(StringBuffer *text, const char *opening, const char *closing)
{
    buffer_append_format(text, "%s", opening);
    buffer_append_format(text, "%s%016" PRIx64 "%s\n", checksum_prefix,
                         hash_bytes(0, text->bytes, text->length), closing);
}

static void append_big_endian(StringBuffer *text, uint32_t word)
{
    const uint32_t bytes = htobe32(word);
    buffer_append_bytes(text, (const char *)&bytes, sizeof bytes);
}

static uint32_t compute_png_crc(const char *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= (unsigned char)bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
}

static bool has_png_end(const char *bytes, size_t size)
{
    return size >= PNG_END_SIZE &&
           memcmp(bytes + size - PNG_END_SIZE, png_end_chunk, PNG_END_SIZE) == 0;
}

void append_png_checksum(StringBuffer *png)
{
    static const char header[] = "tEXtComment"; /* chunk type, then keyword with its NUL */
    if (!has_png_end(png->bytes, png->length))
        return;
    png->length -= PNG_END_SIZE;
    append_big_endian(png, sizeof "Comment" + sizeof checksum_prefix - 1 +
                               sizeof "0123456789abcdef\n" - 1);
    const size_t chunk_start = png->length;
    buffer_append_bytes(png, header, sizeof header);
    append_checksum_comment(png, "", "");
    append_big_endian(png, compute_png_crc(png->bytes + chunk_start, png->length - chunk_start));
    buffer_append_bytes(png, png_end_chunk, PNG_END_SIZE);
}

static bool has_valid_checksum(Pool *pool, ByteSpan old)
{
    if (has_png_end(old.data, old.size) && old.size > MAX_TRAILER_LENGTH)
        old.size -=
            sizeof(uint32_t) + PNG_END_SIZE; /* the checksum chunk's CRC, and the last chunk */
    const size_t tail = MIN(old.size, MAX_TRAILER_LENGTH);
    const char *end = old.data + old.size,
               *trailer = memmem(end - tail, tail, checksum_prefix, strlen(checksum_prefix));
    if (!trailer || trailer + get_line_length(trailer, end) + 1 != end)
        return false;
    const char *expected = pool_format(pool, "%s%016" PRIx64, checksum_prefix,
                                       hash_bytes(0, old.data, (size_t)(trailer - old.data)));
    return strncmp(trailer, expected, strlen(expected)) == 0;
}

static bool is_study_input(const Call *call, ByteSpan old)
{
    const char *checksum =
        format_checksum(call->scratch, table_compute_checksum(old.data, old.size));
    for (const ScriptLine *line = call->study->script; line; line = line->previous)
        if (strstr(line->command, checksum))
            return true;
    return false;
}

/* Leaves other files as they are. Returns false if the CSV would not show all of the content. */
static bool convert_workbook_to_csv(Pool *pool, ByteSpan *file)
{
    if (!is_workbook(file->data, file->size))
        return true;
    StringBuffer csv = {.pool = pool};
    const bool ok = workbook_decode_csv(file->data, file->size, &csv);
    *file = (ByteSpan){buffer_get_string(&csv), csv.length};
    return ok;
}

/* Describes what overwriting `path` would lose; nullptr if nothing. */
static const char *describe_overwrite_loss(Call *call, const char *path, OutputKind kind,
                                           ByteSpan new)
{
    Pool *pool = call->scratch;
    ByteSpan old;
    if (!(old.data = file_read(pool, path, MAX_TABLE_BYTES, &old.size, nullptr)))
        return "exists, and cannot be checked for data";
    if ((old.size == new.size && memcmp(old.data, new.data, new.size) == 0) ||
        storage_has_output(call->session, hash_bytes(0, old.data, old.size)))
        return nullptr;
    const ByteSpan old_file = old;
    if (kind != OUTPUT_CHECKSUMMED &&
        !(convert_workbook_to_csv(pool, &old) && convert_workbook_to_csv(pool, &new)))
        return "has further worksheets, comments or drawings, or cannot be checked for data";
    if (kind == OUTPUT_DERIVED && has_same_header(old, new))
        return is_study_input(call, old_file) ? "is a data file of this study" : nullptr;
    if (kind == OUTPUT_SHEET)
        return describe_sheet_loss(pool, old, new);
    if (kind == OUTPUT_DATA)
        return check_available_memory(8 * new.size, "", nullptr) &&
                       contains_all_lines(pool, old, new)
                   ? nullptr
                   : "has lines that the new file lacks";
    return kind == OUTPUT_CHECKSUMMED && has_valid_checksum(pool, old)
               ? nullptr
               : "holds something other than an earlier output of this kind";
}

/* The length of the common prefix of the scripts of `a` and `b`. */
static size_t count_common_commands(Pool *pool, const Study *a, const Study *b, size_t *a_count)
{
    size_t b_count, common_count = 0;
    const char **first = study_get_commands(pool, a, a_count),
               **second = study_get_commands(pool, b, &b_count);
    while (common_count < *a_count && common_count < b_count &&
           strcmp(first[common_count], second[common_count]) == 0)
        common_count++;
    return common_count;
}

static bool has_issued_design(const Study *study)
{
    const FactorialStudy *factorial = &study->factorial;
    return study->gp.is_issued || study->gp.pending || factorial->pending.count ||
           (factorial->design && factorial->design->numbers);
}

/* Describes what overwriting `path` would lose, or returns nullptr. A rerun script has the same
 * prefix and data, and a design that was not issued can be recomputed. */
static const char *describe_save_loss(Call *call, const char *path, FileVersion version)
{
    SCOPED_POOL(pool);
    const Study *study = call->study;
    Study old;
    if (!is_study_file(path) || !study_read(pool, path, &old, call->monitor, nullptr))
        return "exists, and is not a study that this version can read";
    if (!study_keeps_observations(study, &old))
        return pool_format(call->scratch, "holds observations that this study lacks (%s)",
                           format_study_summary(pool, &old));
    size_t count;
    const size_t common_count = count_common_commands(pool, &old, study, &count);
    if (common_count == count && old.seed == study->seed)
        return nullptr;
    if (storage_is_file_changed(call->session, path, version))
        return "has been changed by someone else since this session read or wrote it";
    if (storage_is_current_file(call->session, path))
        return nullptr;
    const bool has_data = old.gp.data->count || old.factorial.data.runs.count;
    if ((has_data && !has_issued_design(&old)) || common_count == count)
        return nullptr;
    return pool_format(call->scratch, "holds another study (%s)", format_study_summary(pool, &old));
}

/* `loss` completes a sentence that starts with the path. */
static bool confirm_overwrite(Call *call, const char *path, const char *loss)
{
    const FrontEnd *front_end = &call->session->front_end;
    if (!front_end->confirm)
        return FAIL(call->error, "%s %s; choose another name, or add overwrite=yes", path, loss);
    const char *question = pool_format(call->scratch, "%s %s. Replace it?", path, loss);
    return front_end->confirm(front_end->context, text_sanitize(call->scratch, question)) ||
           FAIL(call->error, "%s was left as it is", path);
}

bool call_replace_file(Call *call, const char *path, OutputKind kind, const char *bytes,
                       size_t size, FileVersion *version)
{
    *version =
        option_get_bool(call, "overwrite", false) ? ANY_FILE_VERSION : get_file_version(path);
    if (*version && *version != ANY_FILE_VERSION) {
        const char *loss = !option_get_bool(call, "overwrite", true) ? "exists"
                           : kind == OUTPUT_STUDY
                               ? describe_save_loss(call, path, *version)
                               : describe_overwrite_loss(call, path, kind, (ByteSpan){bytes, size});
        if (kind == OUTPUT_STUDY && monitor_is_cancelled(call->monitor))
            return FAIL(call->error, "cancelled");
        if (loss && !confirm_overwrite(call, path, loss))
            return false;
    }
    return write_file_if_unchanged(path, bytes, size, version, call->error);
}

bool call_write_file(Call *call, const char *path, OutputKind kind, const char *bytes, size_t size)
{
    const bool is_table = kind != OUTPUT_CHECKSUMMED && kind != OUTPUT_STUDY;
    if (is_table && matches_pattern("*.xls|*.xls[bm]|*.ods", path))
        return FAIL(call->error, "cannot write %s: tables are written as .xlsx or as CSV", path);
    if (is_table && matches_pattern("*.xlsx", path)) {
        StringBuffer workbook = {.pool = call->scratch};
        if (!workbook_encode_csv(bytes, size, kind == OUTPUT_SHEET, &workbook, call->error))
            return false;
        bytes = workbook.bytes;
        size = workbook.length;
    }
    if (!call_replace_file(call, path, kind, bytes, size, &(FileVersion){}))
        return false;
    if (kind != OUTPUT_DATA)
        storage_record_output(call->session, hash_bytes(0, bytes, size));
    return true;
}

bool call_write_table(Call *call, const char *path, OutputKind kind, const CsvWriter *csv,
                      size_t count, const char *unit)
{
    if (!call_write_file(call, path, kind, csv->text.bytes, csv->text.length))
        return false;
    result_add_string(call->result, "file", nullptr, path);
    result_add_note(call->result, "Wrote %zu %s%s to %s.", count, unit, get_plural_suffix(count),
                    path);
    return true;
}
