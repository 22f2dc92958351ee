#include "io/import/factorial_responses.h"
#include "study/factorial_responses.h"

#include <math.h>

constexpr size_t MIN_MEASURED_VALUES = 6;

bool find_listed_columns(Call *call, const Table *table, const char *list, ResponseColumns *columns)
{
    const bool is_one_name = find_column_by_name(table, list) != NOT_FOUND;
    char **names = text_split(call->scratch, list, is_one_name ? "" : ",", &columns->count);
    if (!check_limit(columns->count, MAX_RESPONSES, "a study holds", "responses", call->error))
        return false;
    for (size_t k = 0; k < columns->count; k++)
        if ((columns->items[k] = table_find_column(table, names[k], call->error)) == NOT_FOUND)
            return false;
    return true;
}

/* Most values differ. A designed factor repeats both of its limits, and an index rises throughout.
 */
static bool is_measured(Pool *pool, const Table *table, size_t column)
{
    const double *values = table_is_numeric(table, column)
                               ? table_read_measurements(pool, table, column, &(Error){})
                               : nullptr;
    double min = INFINITY, max = -INFINITY;
    size_t count = 0, min_count = 0, max_count = 0, rise_count = 0;
    for (size_t r = 0; values && r < table->row_count; r++) {
        count += !isnan(values[r]);
        rise_count += r && values[r] == values[r - 1] + 1;
        min = fmin(min, values[r]);
        max = fmax(max, values[r]);
    }
    for (size_t r = 0; values && r < table->row_count; r++) {
        min_count += values[r] == min;
        max_count += values[r] == max;
    }
    const size_t distinct_count = count_distinct_values(table, column);
    return values && distinct_count >= MIN_MEASURED_VALUES && 2 * distinct_count > count &&
           (min_count < 2 || max_count < 2) && rise_count + 1 < count;
}

ResponseColumns infer_response_columns(Call *call, const Table *table, const bool *is_assigned)
{
    const FactorialStudy *study = &call->study->factorial;
    ResponseColumns columns = {};
    for (size_t k = 0; k < study->response_count; k++) {
        const size_t column = find_column_by_name(table, factorial_get_response(study, k).name);
        if (column != NOT_FOUND && !is_assigned[column])
            columns.items[columns.count++] = column;
    }
    if (columns.count > 1)
        return columns;
    SCOPED_POOL(scratch);
    size_t first = table->column_count, design_count = 0;
    while (first && !is_assigned[first - 1] && table->column_count - first < MAX_RESPONSES &&
           is_measured(scratch, table, first - 1))
        first--;
    for (size_t c = 0; first + 1 < table->column_count && c < first; c++) {
        if (!is_assigned[c] && is_measured(scratch, table, c))
            return (ResponseColumns){};
        design_count += count_distinct_values(table, c) < table->row_count;
    }
    for (columns.count = 0; design_count > 1 && first < table->column_count; first++)
        columns.items[columns.count++] = first;
    return columns;
}

double *read_response_values(Call *call, const Table *table, ResponseColumns columns,
                             FactorialRows *rows)
{
    Pool *pool = call->scratch;
    if (columns.count == 1)
        return table_read_measurements(pool, table, columns.items[0], call->error);
    double *all = NEW(pool, double, size_multiply(table->row_count, columns.count));
    double *first_values = NEW(pool, double, table->row_count);
    const double **row_values = NEW(pool, const double *, table->row_count);
    for (size_t k = 0; k < columns.count; k++) {
        const bool is_present = columns.items[k] != NOT_FOUND;
        const double *values =
            is_present ? table_read_measurements(pool, table, columns.items[k], call->error)
                       : nullptr;
        if (is_present && !values)
            return nullptr;
        for (size_t r = 0; r < table->row_count; r++) {
            const double value = all[r * columns.count + k] = values ? values[r] : NAN;
            row_values[r] = all + r * columns.count;
            if (!k || isnan(first_values[r]))
                first_values[r] = value;
        }
    }
    rows->response_values = row_values;
    return first_values;
}
