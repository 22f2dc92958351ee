#include "io/import/plot_column.h"

#include "base/hash.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>

/* A prime above any row count. Visiting the rows with this stride refutes a grouping early even in
 * a sorted table. */
static constexpr uint64_t ROW_STRIDE = 2654435761;

/* Compares the letters and digits of `name`, in lower case, with `choices`. */
static bool matches_header(const char *name, const char *choices)
{
    char letters[32] = {};
    for (size_t length = 0; *name && length + 1 < sizeof letters; name++)
        if (!strchr(" _.-#", *name))
            letters[length++] = (char)tolower((unsigned char)*name);
    return choice_find(choices, letters) >= 0;
}

size_t find_plot_header(const Table *table)
{
    for (size_t c = 0; table->has_header && c < table->column_count; c++)
        if (matches_header(table->names[c],
                           "wholeplot|wholeplots|wholeplotid|wholeplotno|wholeplotnumber"))
            return c;
    return NOT_FOUND;
}

bool is_ambiguous_plot_header(const char *name)
{
    return matches_header(name, "plot|plots|wp|wplot|mainplot|mainplots");
}

static uint64_t hash_cell(uint64_t hash, const Table *table, size_t row, size_t column)
{
    const char *label = table_get_label(table, row, column);
    return hash_bytes(hash, label, strlen(label) + 1);
}

/* The number of distinct combinations of labels in `columns`, other than `skipped`. */
static size_t count_combinations(const Table *table, const size_t *columns, size_t count,
                                 size_t skipped)
{
    SCOPED_POOL(pool);
    InternTable distinct = {.pool = pool};
    uint64_t *keys = NEW(pool, uint64_t, table->row_count);
    for (size_t r = 0; r < table->row_count; r++) {
        for (size_t i = 0; i < count; i++)
            keys[r] = columns[i] == skipped ? keys[r] : hash_cell(keys[r], table, r, columns[i]);
        intern_add(&distinct, &keys[r], sizeof *keys);
    }
    return distinct.count;
}

size_t find_constant_factor(const Table *table, size_t column, size_t block_column,
                            const size_t *factor_columns, size_t factor_count, size_t *group_count)
{
    SCOPED_POOL(pool);
    const size_t row_count = table->row_count;
    size_t *constant = NEW(pool, size_t, factor_count), count = 0;
    for (size_t f = 0; f < factor_count; f++)
        if (factor_columns[f] != column)
            constant[count++] = factor_columns[f];
    const size_t other_count = count;
    InternTable groups = {.pool = pool};
    uint64_t *keys = NEW(pool, uint64_t, row_count / 2 + 2);
    size_t *first_rows = NEW(pool, size_t, row_count / 2 + 2), filled_count = 0;
    for (size_t i = 0; i < row_count && count && 2 * groups.count <= row_count; i++) {
        const size_t row = (size_t)(i * ROW_STRIDE % row_count), next = groups.count;
        if (table_is_missing(table, row, column))
            continue;
        filled_count++;
        keys[next] =
            hash_cell(block_column == NOT_FOUND ? 0 : hash_cell(0, table, row, block_column), table,
                      row, column);
        const size_t group = intern_add(&groups, &keys[next], sizeof *keys);
        first_rows[next] = row;
        size_t kept_count = 0;
        for (size_t f = 0; f < count; f++)
            if (strcmp(table_get_label(table, row, constant[f]),
                       table_get_label(table, first_rows[group], constant[f])) == 0)
                constant[kept_count++] = constant[f];
        count = kept_count;
    }
    *group_count = groups.count;
    if (2 * groups.count > row_count || 10 * filled_count < 9 * row_count)
        return NOT_FOUND;
    /* A label of the treatments, or another coding of a factor, is not a grouping. */
    if (count == other_count && count_combinations(table, constant, count, column) == groups.count)
        return NOT_FOUND;
    const size_t label_count = count ? count_combinations(table, &column, 1, NOT_FOUND) : 0;
    for (size_t f = 0; f < count; f++) {
        const size_t level_count = count_combinations(table, &constant[f], 1, NOT_FOUND);
        if (level_count > 1 && level_count < groups.count && label_count > 1 &&
            (is_ambiguous_plot_header(table->names[column]) ||
             count_combinations(table, (size_t[]){column, constant[f]}, 2, NOT_FOUND) >
                 level_count))
            return constant[f];
    }
    return NOT_FOUND;
}

const char *const *read_plot_column(Pool *pool, const Table *table, size_t column,
                                    const double *values, Error *error)
{
    const char **names = NEW(pool, const char *, table->row_count);
    for (size_t r = 0; r < table->row_count; r++)
        if (!table_is_missing(table, r, column)) {
            names[r] = table_get_label(table, r, column);
        } else if (!values || !isnan(values[r])) {
            error_set(error, "the whole plot is missing in column '%.60s'", table->names[column]);
            table_locate_error(table, r, error);
            return nullptr;
        }
    return names;
}
