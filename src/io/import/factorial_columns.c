#include "io/import/factorial_columns.h"

#include <math.h>
#include <string.h>

const bool *find_comment_rows(Pool *pool, const Table *table, ResponseColumns responses,
                              const size_t *columns, size_t count)
{
    bool *is_comment = NEW(pool, bool, table->row_count);
    for (size_t r = 0; r < table->row_count; r++) {
        bool has_value = false;
        for (size_t k = 0; k < responses.count; k++)
            has_value |=
                responses.items[k] != NOT_FOUND && !table_is_missing(table, r, responses.items[k]);
        if (has_value)
            continue;
        size_t filled = 0;
        for (size_t f = 0; f < count; f++)
            filled += !table_is_missing(table, r, columns[f]);
        is_comment[r] = filled < count && filled < 2;
    }
    return is_comment;
}

const size_t *find_factor_columns(Call *call, const Table *table)
{
    const Factors factors = call->study->factorial.factors;
    if (!table->row_count || table->row_count > MAX_OBSERVATIONS) {
        error_set(call->error, "%s has %zu rows; it must have 1 to %d", table->name,
                  table->row_count, MAX_OBSERVATIONS);
        return nullptr;
    }
    /* Factors from a file without a header are named after their columns. */
    const bool in_order =
        !table->has_header && find_column_by_name(table, factors.items[0].name) == NOT_FOUND &&
        table->column_count >= factors.count && table->column_count <= factors.count + 1;
    size_t *columns = NEW(call->scratch, size_t, factors.count);
    for (size_t f = 0; f < factors.count; f++) {
        columns[f] = in_order ? f : table_find_column(table, factors.items[f].name, call->error);
        if (columns[f] == NOT_FOUND)
            return nullptr;
    }
    return columns;
}

bool read_runs_from_columns(Call *call, const Table *table, Factors factors, const size_t *columns,
                            const bool *ignored, Runs *runs)
{
    const size_t run_size = factors_get_run_size(factors);
    uint8_t *levels = NEW(call->scratch, uint8_t, size_multiply(table->row_count, run_size));
    *runs = (Runs){table->row_count, levels};
    for (size_t f = 0; f < factors.count; f++) {
        if (!factor_is_numeric(&factors.items[f])) {
            if (!read_level_column(table, columns[f], ignored, &factors.items[f], levels + f,
                                   run_size, call->error))
                return false;
            continue;
        }
        SCOPED_POOL(pool);
        const double *settings = read_setting_column(pool, table, columns[f], ignored, call->error);
        if (!settings)
            return false;
        for (size_t r = 0; r < table->row_count; r++)
            if (isnan(settings[r]))
                levels[r * run_size + f] = ANY_LEVEL;
            else
                run_set_setting(levels + r * run_size, factors.count, f, settings[r]);
    }
    return true;
}

bool read_runs_from_table(Call *call, const Table *table, Runs *runs)
{
    const size_t *columns = find_factor_columns(call, table);
    return columns && read_runs_from_columns(call, table, call->study->factorial.factors, columns,
                                             nullptr, runs);
}

bool require_complete_run(const Table *table, Factors factors, Runs runs, size_t row, Error *error)
{
    const uint8_t *run = runs.levels + row * factors_get_run_size(factors);
    const uint8_t *missing = memchr(run, ANY_LEVEL, factors.count);
    if (!missing)
        return true;
    return FAIL_AT_ROW(table, row, error, "the level of '%s' is missing",
                       factors.items[missing - run].name);
}

const char *const *read_block_column(Pool *pool, const Table *table, size_t column,
                                     const double *values, Error *error)
{
    const char **names = NEW(pool, const char *, table->row_count);
    for (size_t r = 0; r < table->row_count; r++) {
        if (table_is_missing(table, r, column) && !(values && isnan(values[r]))) {
            error_set(error, "the block is missing");
            table_locate_error(table, r, error);
            return nullptr;
        }
        names[r] = table_get_label(table, r, column);
    }
    return names;
}

const uint32_t *read_run_numbers(Pool *pool, const Table *table, size_t column, const bool *ignored)
{
    uint32_t *numbers = column == NOT_FOUND ? nullptr : NEW(pool, uint32_t, table->row_count);
    for (size_t r = 0; numbers && r < table->row_count; r++)
        if (!ignored[r] && !table_is_missing(table, r, column) &&
            !parse_run_number(table_get_text(table, r, column), &numbers[r]))
            return nullptr;
    return numbers;
}

bool parse_run_number(const char *text, uint32_t *number)
{
    double value;
    if (!text_parse_number(text, &value) || value < 0 || value > MAX_RUN_NUMBER ||
        value != floor(value))
        return false;
    *number = (uint32_t)value;
    return true;
}
