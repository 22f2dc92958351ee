/* Reads a factor's levels from a table column. */
#include "io/import/factorial_columns.h"

#include <string.h>

constexpr int UNKNOWN_LEVEL = ANY_LEVEL - 1;

/* Interns a column's labels. A direct-mapped cache on the first two bytes avoids hashing when there
 * are few labels. */
typedef struct {
    InternTable index;
    struct {
        const char *text;
        size_t number;
    } recent[256];
} LabelTable;

static size_t intern_label(LabelTable *seen, const char *text)
{
    const size_t slot = (uint8_t)(text[0] + (text[0] ? 37 * text[1] : 0));
    if (!seen->recent[slot].text || strcmp(seen->recent[slot].text, text) != 0) {
        seen->recent[slot].text = text;
        seen->recent[slot].number = intern_add_string(&seen->index, text);
    }
    return seen->recent[slot].number;
}

/* Stores in *rows the first row of each distinct non-missing label, and returns their count. */
static size_t find_first_occurrences(Pool *pool, const Table *table, size_t column,
                                     const bool *ignored, const size_t **rows)
{
    LabelTable seen = {.index.pool = pool};
    size_t *first = NEW(pool, size_t, table->row_count), count = 0;
    for (size_t r = 0; r < table->row_count; r++) {
        if (ignored && ignored[r])
            continue;
        const char *label = table_get_label(table, r, column);
        const size_t old_count = seen.index.count;
        if (intern_label(&seen, label) == old_count && !table_is_missing(table, r, column))
            first[count++] = r;
    }
    *rows = first;
    return count;
}

size_t count_distinct_values(const Table *table, size_t column)
{
    SCOPED_POOL(pool);
    const size_t *rows, count = find_first_occurrences(pool, table, column, nullptr, &rows);
    return count;
}

/* True if all `rows` parse as C-syntax numbers. A point could be a thousands separator, so it is
 * rejected unless `allow_points` is set. */
static bool parse_plain_numbers(const Table *table, size_t column, const size_t *rows, size_t count,
                                bool allow_points, double *values)
{
    for (size_t i = 0; i < count; i++) {
        const char *text = table_get_text(table, rows[i], column);
        if ((!allow_points && strchr(text, '.')) || !text_parse_number(text, &values[i]))
            return false;
    }
    return true;
}

/* Returns the file's label, or `value` reformatted if the label is locale-specific, such as 0,5. */
static const char *get_numeric_label(Pool *pool, const Table *table, size_t row, size_t column,
                                     double value)
{
    const char *label = table_get_label(table, row, column);
    double parsed;
    const bool keep_label = strcmp(label, table_get_text(table, row, column)) != 0 ||
                            (text_parse_number(label, &parsed) && parsed == value);
    return pool_copy_string(pool, keep_label ? label : format_number_exact(value).text);
}

static size_t sort_levels(double *values, const char **labels, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const double value = values[i];
        const char *label = labels[i];
        size_t index = 0;
        while (index < kept && values[index] < value)
            index++;
        if (index < kept && values[index] == value)
            continue;
        memmove(values + index + 1, values + index, (kept - index) * sizeof *values);
        memmove(labels + index + 1, labels + index, (kept++ - index) * sizeof *labels);
        values[index] = value;
        labels[index] = label;
    }
    return kept;
}

#define LEVELS_HINT "correct the file, or name the levels with `factors` and load it again"

static size_t get_length_without_period(const char *label)
{
    const size_t length = strlen(label);
    return length - (length && label[length - 1] == '.');
}

/* Fails on labels that differ only in case or a final period: Zinc and ZINC are one level, but AA
 * and Aa are two. */
static bool check_similar_labels(const Table *table, const Factor *factor, const size_t *rows,
                                 Error *error)
{
    for (size_t l = 1; l < factor->level_count; l++)
        for (size_t previous = 0; previous < l; previous++) {
            const char *a = factor->labels[previous], *b = factor->labels[l];
            const size_t length = get_length_without_period(a);
            if (length != get_length_without_period(b) || strncasecmp(a, b, length) != 0)
                continue;
            return FAIL_AT_ROW(
                table, rows[l], error,
                "'%.60s' and '%.60s' may be one level of '%.60s' or two; " LEVELS_HINT, a, b,
                factor->name);
        }
    return true;
}

/* Among numeric levels, a text level such as "control" is accepted only if it is replicated or no
 * level is. */
static bool check_non_numeric_levels(const Table *table, size_t column, const Factor *factor,
                                     const size_t *rows, Error *error)
{
    size_t text_level = NOT_FOUND, numbers = 0, occurrences = 0;
    for (size_t l = 0; l < factor->level_count; l++) {
        const char *label = factor->labels[l];
        if (strpbrk(label, "0123456789") && !label[strspn(label, "0123456789+-.,")])
            numbers++;
        else
            text_level = l;
    }
    if (text_level == NOT_FOUND || numbers < 2)
        return true;
    for (size_t r = 0; r < table->row_count; r++)
        occurrences += strcmp(table_get_label(table, r, column), factor->labels[text_level]) == 0;
    if (*factor->labels[text_level] != '#' &&
        (occurrences > 1 || table->row_count <= factor->level_count))
        return true;
    return FAIL_AT_ROW(table, rows[text_level], error,
                       "'%.60s' is not a number, as the other levels of '%.60s' are; " LEVELS_HINT,
                       factor->labels[text_level], factor->name);
}

bool read_factor_column(Pool *study_pool, const Table *table, size_t column, const bool *ignored,
                        Factor *factor, Error *error)
{
    constexpr size_t MAX_DISTINCT_LABELS = 4 * MAX_LEVELS; /* 1 and 1.0 are the same level */
    SCOPED_POOL(scratch);
    const size_t *rows, count = find_first_occurrences(scratch, table, column, ignored, &rows);
    const char **labels = NEW(study_pool, const char *, MAX_DISTINCT_LABELS);
    *factor = (Factor){pool_copy_string(study_pool, table->names[column]), count, .labels = labels};
    double values[MAX_DISTINCT_LABELS];
    if (count > MAX_DISTINCT_LABELS)
        return true;
    const bool plain = parse_plain_numbers(table, column, rows, count, false, values);
    if (!plain && table_is_numeric(table, column)) {
        const double *all = table_read_numbers(scratch, table, column, error);
        if (!all)
            return false;
        for (size_t i = 0; i < count; i++)
            values[i] = all[rows[i]];
    } else if (!plain && !parse_plain_numbers(table, column, rows, count, true, values)) {
        for (size_t i = 0; i < count; i++)
            labels[i] = pool_copy_string(study_pool, table_get_label(table, rows[i], column));
        return check_similar_labels(table, factor, rows, error) &&
               check_non_numeric_levels(table, column, factor, rows, error);
    }
    for (size_t i = 0; i < count; i++)
        labels[i] = get_numeric_label(study_pool, table, rows[i], column, values[i]);
    factor->level_count = sort_levels(values, labels, count);
    return true;
}

/* *numbers caches the column parsed as numbers, on first use. */
static uint8_t find_cell_level(Pool *pool, const Table *table, size_t row, size_t column,
                               const Factor *factor, const double **numbers)
{
    size_t level = level_find(factor, table_get_label(table, row, column), nullptr);
    if (level != NOT_FOUND)
        return (uint8_t)level;
    if (table_is_missing(table, row, column))
        return ANY_LEVEL;
    if (!*numbers && table_is_numeric(table, column))
        *numbers = table_read_numbers(pool, table, column, nullptr);
    if (*numbers)
        level = level_find(factor, format_number_exact((*numbers)[row]).text, nullptr);
    return level == NOT_FOUND ? UNKNOWN_LEVEL : (uint8_t)level;
}

bool read_level_column(const Table *table, size_t column, const bool *ignored, const Factor *factor,
                       uint8_t *levels, size_t stride, Error *error)
{
    SCOPED_POOL(pool);
    LabelTable seen = {.index.pool = pool};
    uint8_t *cached_levels = NEW(pool, uint8_t, table->row_count);
    const double *numbers = nullptr;
    for (size_t r = 0; r < table->row_count; r++) {
        levels[r * stride] = ANY_LEVEL;
        if (ignored && ignored[r])
            continue;
        const size_t old_count = seen.index.count;
        const size_t key = intern_label(&seen, table_get_label(table, r, column));
        if (key == old_count)
            cached_levels[key] = find_cell_level(pool, table, r, column, factor, &numbers);
        if ((levels[r * stride] = cached_levels[key]) == UNKNOWN_LEVEL) {
            level_find(factor, table_get_label(table, r, column), error);
            return table_locate_error(table, r, error);
        }
    }
    return true;
}
