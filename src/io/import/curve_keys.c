/* Refuses a table of curves in which an unused column distinguishes kinds of rows. */
#include "io/import/curve_columns.h"

#include "base/text.h"
#include "io/table/conventions.h"
#include "io/table/number_format.h"

#include <string.h>

constexpr size_t SAMPLE_ROWS = 20000;
constexpr size_t MIN_SAMPLED_SUBJECTS = 20;
constexpr size_t MAX_CATEGORIES = 50;
constexpr size_t MAX_CANDIDATE_COLUMNS = 200;

/* The rows with a value, of all subjects or of a sample from the whole table. */
typedef struct {
    const Table *table;
    size_t count;
    size_t *rows;
    uint64_t *keys; /* hashes of the subject and the time */
} KeySample;

static uint64_t hash_cell(uint64_t hash, const Table *table, size_t row, size_t column)
{
    const char *text = column == NOT_FOUND ? "" : table_get_text(table, row, column);
    return hash_bytes(hash, text, strlen(text) + 1);
}

static bool has_value(const Table *table, const CurveColumns *columns, size_t row)
{
    const size_t column = columns->by_role[ROLE_VALUE];
    return column == NOT_FOUND || !table_is_missing(table, row, column);
}

static bool has_many_subjects(const Table *table, size_t column, size_t stride)
{
    SCOPED_POOL(pool);
    InternTable ids = {.pool = pool};
    for (size_t row = 0; row < table->row_count; row += stride)
        intern_add_string(&ids, table_get_text(table, row, column));
    return ids.count >= MIN_SAMPLED_SUBJECTS * stride;
}

static KeySample sample_keys(Pool *pool, const Table *table, const CurveColumns *columns)
{
    const size_t stride = 1 + table->row_count / SAMPLE_ROWS, capacity = 2 * SAMPLE_ROWS;
    const size_t time = columns->by_role[ROLE_TIME];
    /* Whole subjects are cheaper to sample, if there are many. */
    const bool samples_subjects = has_many_subjects(table, columns->by_role[ROLE_SUBJECT], stride);
    KeySample sample = {table, 0, NEW(pool, size_t, capacity), NEW(pool, uint64_t, capacity)};
    const size_t subject = columns->by_role[ROLE_SUBJECT];
    uint64_t subject_hash = 0;
    const char *previous_id = nullptr;
    for (size_t row = 0; row < table->row_count && sample.count < capacity; row++) {
        const char *id = table_get_text(table, row, subject);
        if (!previous_id || strcmp(id, previous_id) != 0)
            subject_hash = hash_cell(0, table, row, subject);
        previous_id = id;
        if (samples_subjects && (subject_hash >> 16) % stride)
            continue;
        const uint64_t key = hash_cell(subject_hash, table, row, time);
        if ((!samples_subjects && (key >> 16) % stride) || !has_value(table, columns, row) ||
            (time != NOT_FOUND && table_is_missing(table, row, time)))
            continue;
        sample.rows[sample.count] = row;
        sample.keys[sample.count++] = hash_cell(key, table, row, columns->group_column);
    }
    return sample;
}

/* Counts the distinct cells of `column`, each with its row's key if `includes_key`. */
static size_t count_distinct(const KeySample *sample, size_t column, bool includes_key)
{
    SCOPED_POOL(pool);
    InternTable seen = {.pool = pool};
    uint64_t *hashes = NEW(pool, uint64_t, sample->count);
    for (size_t i = 0; i < sample->count; i++) {
        hashes[i] =
            hash_cell(includes_key ? sample->keys[i] : 0, sample->table, sample->rows[i], column);
        intern_add(&seen, &hashes[i], sizeof *hashes);
    }
    return seen.count;
}

/* Lists the first where= conditions that each keep one kind of the rows with a value. */
static ColumnQuestion list_row_kinds(Pool *pool, const Table *table, const CurveColumns *columns,
                                     size_t column)
{
    ColumnQuestion question = {.option = "where"};
    InternTable seen = {.pool = pool};
    for (size_t row = 0; row < table->row_count && question.count < MAX_ANSWERS; row++) {
        const char *label = table_get_label(table, row, column);
        if (has_value(table, columns, row) && intern_add_string(&seen, label) == question.count)
            question.answers[question.count++] =
                pool_format(pool, "%s=%s", table->names[column], label);
    }
    return question;
}

static bool check_conventional_kinds(Pool *pool, const Table *table, CurveColumns *columns,
                                     const bool *is_used, Error *error)
{
    for (size_t column = 0; column < table->column_count; column++) {
        if (is_used[column] || table_get_convention(table, column)->kind != CONVENTION_ROW_KIND)
            continue;
        const ColumnQuestion question = list_row_kinds(pool, table, columns, column);
        if (question.count < 2)
            continue;
        columns->question = question;
        const size_t prefix_length = strlen(table->names[column]) + 1;
        StringBuffer kinds = {.pool = pool};
        for (size_t i = 0; i < question.count; i++)
            buffer_append_item(&kinds, ", ",
                               pool_format(pool, "'%.30s'", question.answers[i] + prefix_length));
        return FAIL(error,
                    "%s has several kinds of rows, by column %s: %s%s; say which to keep, as in "
                    "where=\"%s\"",
                    table->name, table->names[column], kinds.bytes,
                    question.count == MAX_ANSWERS ? " ..." : "", question.answers[0]);
    }
    return true;
}

/* The number of duplicate keys that `column` resolves, if it is categorical and that is too many to
 * be chance; otherwise 0. A second measurement differs between replicates, but a label does not. */
static size_t count_resolved_keys(const KeySample *sample, size_t column, size_t key_count)
{
    const Table *table = sample->table;
    if (matches_pattern("rep|rep[ ._0-9]*|repl*|repe*|*[ ._]rep|dup*|trial*|well*|aliquot*|*date*",
                        table->names[column]) ||
        is_date(table_get_text(table, sample->rows[0], column)))
        return 0;
    const size_t category_count = count_distinct(sample, column, false);
    if (category_count < 2 || category_count > MAX_CATEGORIES)
        return 0;
    const size_t duplicate_count = sample->count - key_count,
                 resolved_count = count_distinct(sample, column, true) - key_count;
    if (!is_number(table_get_label(table, sample->rows[0], column)) || category_count == 2)
        return (category_count == 2 || category_count < sample->count) &&
                       4 * resolved_count >= duplicate_count
                   ? resolved_count
                   : 0;
    return 2 * category_count <= sample->count && 4 * duplicate_count >= sample->count &&
                   10 * resolved_count >= 9 * duplicate_count
               ? resolved_count
               : 0;
}

bool check_row_kinds(Pool *pool, const Table *table, CurveColumns *columns, Error *error)
{
    bool *is_used = mark_used_columns(pool, table, columns);
    if (columns->group_column != NOT_FOUND)
        is_used[columns->group_column] = true;
    const size_t subject = columns->by_role[ROLE_SUBJECT];
    if (!check_conventional_kinds(pool, table, columns, is_used, error))
        return false;
    if (subject == NOT_FOUND || !memchr(is_used, false, table->column_count))
        return true;
    SCOPED_POOL(scratch);
    const KeySample sample = sample_keys(scratch, table, columns);
    const size_t key_count = count_distinct(&sample, NOT_FOUND, true);
    size_t best = NOT_FOUND, max_resolved = 0;
    for (size_t column = 0;
         key_count < sample.count && column < MIN(table->column_count, MAX_CANDIDATE_COLUMNS);
         column++) {
        const size_t resolved =
            is_used[column] ? 0 : count_resolved_keys(&sample, column, key_count);
        best = resolved > max_resolved ? column : best;
        max_resolved = MAX(resolved, max_resolved);
    }
    if (best == NOT_FOUND)
        return true;
    columns->question = list_row_kinds(pool, table, columns, best);
    const char *name = table->names[best];
    return FAIL(error,
                "%s has several rows for one subject and time, which differ in %s; keep one kind "
                "with where=\"%s\", make each kind a subject with subject=\"%s,%s\", or take them "
                "for replicates with drop=\"%s\"",
                table->name, name, columns->question.answers[0], name, table->names[subject], name);
}
