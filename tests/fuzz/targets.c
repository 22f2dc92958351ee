#include "fuzz/targets.h"

#include "io/import/curve_rows.h"
#include "io/study_file/study_file.h"
#include "io/table/csv_writer.h"
#include "session/dispatch.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

static void assert_invariant(bool condition, const char *description)
{
    if (condition)
        return;
    fprintf(stderr, "violated invariant: %s\n", description);
    abort();
}

static void check_quoting(Pool *pool, const char *word)
{
    const char *line = command_quote(pool, word);
    Statement reparsed;
    Error error;
    assert_invariant(parse_statement(pool, &line, &reparsed, &error) && reparsed.word_count == 1 &&
                         !reparsed.option_count && strcmp(reparsed.words[0], word) == 0,
                     "a quoted word reads back");
}

static void check_statement(Pool *pool, const Statement *statement, Model model)
{
    Study study = study_create(1);
    study.model = model;
    Error error = {""};
    Call call = {.study = &study, .scratch = pool, .study_pool = pool, .error = &error};
    if (!call_bind(&call, statement))
        assert_invariant(*error.message, "a refusal has a message");
    else if (call.command->takes_settings)
        assert_invariant(call_assign_settings(&call) || *error.message, "a refusal has a message");
}

void fuzz_command(const char *bytes, size_t size)
{
    Pool *pool = pool_new();
    StringBuffer text = {.pool = pool};
    buffer_append_bytes(&text, bytes, size);
    Statement statement;
    Error error;
    for (const char *line = text.bytes, *previous_position = line;
         *line && parse_statement(pool, &line, &statement, &error); previous_position = line) {
        assert_invariant(line > previous_position, "parsing moves on");
        for (size_t i = 0; i < statement.word_count; i++)
            check_quoting(pool, statement.words[i]);
        for (Model model = 0; model < MODEL_COUNT; model++)
            check_statement(pool, &statement, model);
    }
    pool_free(pool);
}

static void check_round_trip(Pool *pool, const GpRows *rows)
{
    static const char *const header[] = {"subject", "time", "value"};
    CsvWriter csv = {.text.pool = pool};
    csv_add_row(&csv, header, COUNT_OF(header));
    for (size_t i = 0; i < rows->count; i++) {
        assert_invariant(isfinite(rows->times[i]) && isfinite(rows->values[i]),
                         "measurements are finite");
        csv_add_text(&csv, rows->ids[rows->subject_indices[i]]);
        csv_add_number(&csv, rows->times[i]);
        csv_add_number(&csv, rows->values[i]);
        csv_end_row(&csv);
    }
    Error error;
    const Table *table = table_parse(pool, "again", csv.text.bytes, csv.text.length,
                                     &(TableOptions){.decimal = '.'}, &error);
    /* a last subject named Total is parsed as a summary row, with a warning */
    if (table && table->summary_line)
        return;
    assert_invariant(table && table->row_count == rows->count &&
                         table->column_count == COUNT_OF(header),
                     "written rows read back");
    const double *values = table_read_numbers(pool, table, 2, &error);
    for (size_t i = 0; i < rows->count; i++)
        assert_invariant(
            values && values[i] == rows->values[i] &&
                strcmp(table_get_text(table, i, 0), rows->ids[rows->subject_indices[i]]) == 0,
            "ids and values read back");
}

static void check_curves(Pool *pool, const Table *table)
{
    const CurveHints hints = {};
    CurveColumns columns;
    CurveCells cells;
    GpSource source = {.dates = table->row_count % 2 ? DATES_CALENDAR : DATES_FIRST_VISIT};
    Error error;
    if (!detect_curve_columns(pool, table, &hints, &columns, &error) ||
        !curve_cells_read(pool, table, &columns, ORDER_UNKNOWN, &cells, &error) ||
        (cells.time_format == TIMES_DATES &&
         !curve_cells_convert_dates(pool, &cells, &source, nullptr, &error)))
        return;
    const GpRows missing_rows = curve_cells_get_missing(pool, &cells),
                 rows = curve_cells_get_observed(pool, &cells);
    assert_invariant(missing_rows.count + rows.count <= cells.count, "no cell counts twice");
    if (!rows.count)
        return;
    assert_invariant(gp_data_add_rows(pool, &gp_empty_data, &rows)->count == rows.count,
                     "every row is kept");
    check_round_trip(pool, &rows);
}

void fuzz_table(const char *bytes, size_t size)
{
    Pool *pool = pool_new();
    const TableOptions options = {.is_column_name = is_key_column_name};
    Error error = {""};
    const Table *table = table_parse(pool, "input", bytes, size, &options, &error);
    assert_invariant(table || *error.message, "a refusal has a message");
    if (table && table->row_count) {
        for (size_t column = 0; column < table->column_count; column++)
            assert_invariant(table_get_label(table, table->row_count - 1, column),
                             "every cell has text");
        assert_invariant(table_read_matrix(pool, table, &error) || *error.message,
                         "a refusal has a message");
        check_curves(pool, table);
    }
    pool_free(pool);
}

static void add_zip_entry(zip_t *zip, const char *path, const char *bytes, size_t size)
{
    const zip_int64_t index = zip_file_add(zip, path, zip_source_buffer(zip, bytes, size, 0), 0);
    assert_invariant(index >= 0, "a zip entry is added");
    zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0);
}

StringBuffer build_workbook(Pool *pool, const char *parts, size_t size)
{
    static const char package[] =
        "<r><Relationship Id='1' Type='/officeDocument' Target='/xl/book.xml'/></r>";
    static const char relationships[] =
        "<r><Relationship Id='1' Type='/worksheet' Target='one.xml'/>"
        "<Relationship Id='2' Type='/worksheet' Target='two.xml'/>"
        "<Relationship Id='3' Type='/styles' Target='styles.xml'/>"
        "<Relationship Id='4' Type='/sharedStrings' Target='strings.xml'/></r>";
    static const char *const paths[] = {"xl/book.xml", "xl/styles.xml", "xl/strings.xml",
                                        "xl/one.xml", "xl/two.xml"};
    zip_source_t *source = zip_source_buffer_create(nullptr, 0, 0, nullptr);
    zip_t *zip = zip_open_from_source(source, ZIP_TRUNCATE, nullptr);
    zip_source_keep(source);
    add_zip_entry(zip, "_rels/.rels", package, strlen(package));
    add_zip_entry(zip, "xl/_rels/book.xml.rels", relationships, strlen(relationships));
    for (size_t i = 0, offset = 0; i < COUNT_OF(paths) && offset < size; i++) {
        const char *end = memchr(parts + offset, '\f', size - offset);
        const size_t length = end ? (size_t)(end - parts) - offset : size - offset;
        add_zip_entry(zip, paths[i], parts + offset, length);
        offset += length + 1;
    }
    assert_invariant(zip_close(zip) == 0 && zip_source_open(source) == 0, "the zip is written");
    StringBuffer file = {.pool = pool};
    char block[4096];
    for (zip_int64_t count; (count = zip_source_read(source, block, sizeof block)) > 0;)
        buffer_append_bytes(&file, block, (size_t)count);
    zip_source_free(source);
    return file;
}

void fuzz_workbook(const char *bytes, size_t size)
{
    SCOPED_POOL(pool);
    const StringBuffer file = build_workbook(pool, bytes, size);
    fuzz_table(file.bytes, file.length);
}

void fuzz_study(const char *bytes, size_t size)
{
    Pool *pool = pool_new();
    Study study, reparsed;
    Error error = {""};
    if (study_parse(pool, bytes, size, &study, &error)) {
        const StringBuffer serialized = study_serialize(pool, &study);
        assert_invariant(study_parse(pool, serialized.bytes, serialized.length, &reparsed, &error),
                         "a saved study opens");
        assert_invariant(strcmp(study_serialize(pool, &reparsed).bytes, serialized.bytes) == 0,
                         "saving what was opened changes nothing");
    } else {
        assert_invariant(*error.message, "a refusal has a message");
    }
    pool_free(pool);
}
