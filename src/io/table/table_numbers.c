/* Numeric parsing of table columns. */
#include "io/table/cells.h"

#include "io/file/file.h"
#include "io/table/number_format.h"

#include <math.h>
#include <string.h>

constexpr size_t SAMPLE_ROWS = 1000;
constexpr size_t MIN_REFERENCE_VALUES = 3;
constexpr int OUTLIER_RATIO = 5; /* relative to the extreme of the other values */

bool table_is_numeric(const Table *table, size_t column)
{
    bool any = false;
    for (size_t row = 0; row < table->row_count; row++) {
        if (table_is_missing(table, row, column))
            continue;
        if (!is_number(table_get_text(table, row, column)))
            return false;
        any = true;
    }
    return any;
}

/* Returns the decimal separator of the first unambiguous cell, or 0. *ambiguous_row is the first
 * earlier row that parses with both. */
static char infer_column_decimal(const Table *table, size_t column, size_t row_count,
                                 size_t *ambiguous_row)
{
    *ambiguous_row = NOT_FOUND;
    for (size_t row = 0; row < row_count; row++) {
        const char *text = table_get_text(table, row, column);
        double number;
        if (!strpbrk(text, ".,") || table_is_missing(table, row, column))
            continue;
        const bool point = parse_number(text, '.', &number);
        if (point != parse_number(text, ',', &number))
            return point ? '.' : ',';
        if (point && *ambiguous_row == NOT_FOUND)
            *ambiguous_row = row;
    }
    return 0;
}

/* The decimal separator inferred from all columns, or 0 if none or both occur. */
static char infer_table_decimal(const Table *table)
{
    const size_t rows = MIN(table->row_count, SAMPLE_ROWS);
    bool point = false, comma = false;
    for (size_t column = 0, ambiguous_row; column < table->column_count; column++) {
        const char decimal = infer_column_decimal(table, column, rows, &ambiguous_row);
        point |= decimal == '.';
        comma |= decimal == ',';
    }
    return (char)(point == comma ? 0 : point ? '.' : ',');
}

/* True if points may be thousands separators, as in 980, 1.020, 1.150: every value with a point is
 * far below every value without. */
static bool may_use_thousands_points(const Table *table, size_t column)
{
    double min_without_point = INFINITY, max_with_point = 0, number;
    for (size_t row = 0; row < table->row_count; row++) {
        const char *text = table_get_text(table, row, column);
        if (!parse_number(text, '.', &number) || number == 0)
            continue;
        if (strchr(text, '.'))
            max_with_point = fmax(max_with_point, fabs(number));
        else
            min_without_point = fmin(min_without_point, fabs(number));
    }
    return isfinite(min_without_point) && min_without_point > 10 * max_with_point;
}

/* Returns a title such as "column weight". */
static const char *format_column_title(const Table *table, size_t column)
{
    const char *name = table->names[column];
    return strncmp(name, "column ", strlen("column ")) == 0
               ? name
               : pool_format(table->cells->pool, "column %s", name);
}

static bool has_stored_decimals(const Table *table, size_t column)
{
    const Cells *cells = table->cells;
    return cells->has_stored_decimals && cells->has_stored_decimals[cells->field_indices[column]];
}

/* Returns 0 and sets `error` if the decimal separator of `column` is ambiguous. */
static char resolve_decimal_separator(const Table *table, size_t column, Error *error)
{
    size_t ambiguous_row = NOT_FOUND;
    char decimal = has_stored_decimals(table, column) ? '.' : table->cells->decimal;
    if (decimal ||
        (decimal = infer_column_decimal(table, column, table->row_count, &ambiguous_row)))
        return decimal;
    if (ambiguous_row == NOT_FOUND)
        return '.';
    /* In a comma-separated file, "0,5" in another column may be a label, so 1.234 may still be a
     * decimal. */
    const char *text = table_get_text(table, ambiguous_row, column),
               separator = table->cells->separator;
    decimal = infer_table_decimal(table);
    if (decimal && !(decimal == ',' && separator == ',' && strchr(text, '.')))
        return decimal;
    /* Parse 1.234 as a decimal unless the file suggests a decimal-comma locale. */
    if (!decimal && strchr(text, '.') && separator != ';' &&
        !may_use_thousands_points(table, column))
        return '.';
    double with_point, with_comma;
    if (!parse_number(text, '.', &with_point) || !parse_number(text, ',', &with_comma))
        unreachable(); /* the cell at ambiguous_row parses with both separators */
    error_set(error, "'%s' in %s could be %s (say decimal=point) or %s (say decimal=comma)", text,
              format_column_title(table, column), format_number_exact(with_point).text,
              format_number_exact(with_comma).text);
    table_locate_error(table, ambiguous_row, error);
    return 0;
}

static bool has_unit(const char *text)
{
    const size_t digits = strspn(text, "-0123456789.,");
    const char *unit = text + digits + strspn(text + digits, " ");
    return strcspn(text, "0123456789") < digits && *unit && !strpbrk(unit, "0123456789");
}

static void set_non_numeric_error(const Table *table, size_t row, size_t column, char decimal,
                                  Error *error)
{
    const char *text = table_get_text(table, row, column),
               *title = format_column_title(table, column);
    if (is_number(text))
        error_set(error, "'%.60s' does not fit the decimal %s of %s; use one mark throughout", text,
                  decimal == '.' ? "point" : "comma", title);
    else if (has_unit(text))
        error_set(error, "'%.60s' in %s is not a number; save the numbers without their unit", text,
                  title);
    else
        error_set(error,
                  "'%.60s' in %s is not a number; put one in its place, or leave such cells out "
                  "with missing=\"%.60s\"",
                  text, title, text);
    table_locate_error(table, row, error);
}

double *table_read_numbers(Pool *pool, const Table *table, size_t column, Error *error)
{
    const char decimal = resolve_decimal_separator(table, column, error);
    if (!decimal || !check_available_memory(table->row_count * sizeof(double), table->name, error))
        return nullptr;
    double *numbers = NEW(pool, double, table->row_count);
    /* Among a worksheet's binary numbers, the text 1,234 is of unknown locale. */
    const bool rejects_commas = has_stored_decimals(table, column),
               has_labels = table->cells->labels;
    for (size_t row = 0; row < table->row_count; row++) {
        const char *text = table_get_text(table, row, column);
        if (has_labels && is_number(table_get_label(table, row, column)))
            text = table_get_label(table, row, column);
        if (has_labels ? table_is_missing(table, row, column)
                       : is_cell_missing(table->cells, text)) {
            numbers[row] = NAN;
        } else if ((rejects_commas && strchr(text, ',')) ||
                   !parse_number(text, decimal, &numbers[row])) {
            set_non_numeric_error(table, row, column, decimal, error);
            return nullptr;
        }
    }
    return numbers;
}

static bool is_missing_code(double number)
{
    const double magnitude = fabs(number);
    return magnitude == 99 || magnitude == 999 || magnitude == 9999 || magnitude == 99999;
}

/* Among unlabelled measurements, a labelled value such as -9 "refused" may be a code. */
static bool check_labelled_values(const Table *table, size_t column, const double *numbers,
                                  Error *error)
{
    size_t labelled_row = NOT_FOUND;
    bool has_unlabelled = false;
    for (size_t row = table->row_count; row--;) {
        const bool is_plain = is_number(table_get_label(table, row, column));
        has_unlabelled |= !isnan(numbers[row]) && is_plain;
        labelled_row = isnan(numbers[row]) || is_plain ? labelled_row : row;
    }
    if (!has_unlabelled || labelled_row == NOT_FOUND)
        return true;
    const char *code = table_get_text(table, labelled_row, column);
    return FAIL_AT_ROW(table, labelled_row, error,
                       "%.60s in %s is labelled '%.60s'; say missing=%.60s if it marks a missing "
                       "value, or else missing=none",
                       code, format_column_title(table, column),
                       table_get_label(table, labelled_row, column), code);
}

double *table_read_dates(Pool *pool, const Table *table, size_t column, DateOrder *order,
                         Error *error)
{
    SCOPED_POOL(scratch);
    const char **texts = NEW(scratch, const char *, table->row_count);
    for (size_t row = 0; row < table->row_count; row++)
        texts[row] =
            table_is_missing(table, row, column) ? nullptr : table_get_label(table, row, column);
    double *seconds = NEW(pool, double, table->row_count);
    size_t invalid_index;
    const bool ok = parse_dates(texts, table->row_count, order, seconds, &invalid_index, error) ||
                    table_locate_error(table, invalid_index, error);
    return ok ? seconds : nullptr;
}

double *table_read_measurements(Pool *pool, const Table *table, size_t column, Error *error)
{
    double *numbers = table_read_numbers(pool, table, column, error);
    if (!numbers || table->cells->accepts_codes)
        return numbers;
    if (table->cells->labels && !check_labelled_values(table, column, numbers, error))
        return nullptr;
    double min = INFINITY, max = -INFINITY;
    size_t other_count = 0;
    for (size_t row = 0; row < table->row_count; row++)
        if (!isnan(numbers[row]) && !is_missing_code(numbers[row])) {
            min = MIN(numbers[row], min);
            max = MAX(numbers[row], max);
            other_count++;
        }
    for (size_t row = 0; other_count >= MIN_REFERENCE_VALUES && row < table->row_count; row++) {
        const double code = numbers[row];
        if (!is_missing_code(code) ||
            (code < 0 ? code >= OUTLIER_RATIO * min : code <= OUTLIER_RATIO * max))
            continue;
        error_set(error,
                  "%.60s in %s lies far from the other values; say missing=%.60s if it marks a "
                  "missing one, or else missing=none",
                  table_get_text(table, row, column), format_column_title(table, column),
                  table_get_text(table, row, column));
        table_locate_error(table, row, error);
        return nullptr;
    }
    return numbers;
}

static bool is_text_column(const Table *table, size_t column)
{
    for (size_t row = 0; row < table->row_count; row++)
        if (is_number(table_get_text(table, row, column)))
            return false;
    return true;
}

static bool fill_column(Matrix *matrix, size_t matrix_column, const Table *table, size_t column,
                        Error *error)
{
    SCOPED_POOL(pool);
    const double *numbers = table_read_numbers(pool, table, column, error);
    for (size_t row = 0; numbers && row < table->row_count; row++)
        if (isnan(AT(matrix, row, matrix_column) = numbers[row]))
            return FAIL_AT_ROW(table, row, error, "%s is empty; a matrix needs every number",
                               format_column_title(table, column));
    return numbers;
}

static size_t count_numeric_names(const Table *table)
{
    size_t count = 0;
    for (size_t column = 0; column < table->column_count; column++)
        count += is_number(table->names[column]);
    return count;
}

Matrix *table_read_matrix(Pool *pool, const Table *table, Error *error)
{
    const size_t first = is_text_column(table, 0), columns = table->column_count - first;
    if (!table->row_count || !columns) {
        error_set(error, "%s holds no numbers", table->name);
        return nullptr;
    }
    const size_t numeric_count = count_numeric_names(table);
    if (2 * numeric_count >= table->column_count && numeric_count < table->column_count && !first) {
        error_set(error, "%s: its first row is neither all numbers nor all names", table->name);
        return nullptr;
    }
    if (!check_available_memory(table->row_count * columns * sizeof(double), table->name, error))
        return nullptr;
    Matrix *matrix = matrix_new(pool, table->row_count, columns);
    for (size_t column = 0; column < columns; column++)
        if (!fill_column(matrix, column, table, first + column, error))
            return nullptr;
    return matrix;
}
