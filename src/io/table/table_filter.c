#include "io/table/table_filter.h"

#include "io/table/cells.h"
#include "io/table/conventions.h"
#include "io/table/dates.h"
#include "io/table/number_format.h"

#include <math.h>
#include <string.h>

RowCondition parse_row_condition(Pool *pool, const Table *table, const char *text)
{
    text = text_normalize(pool, text);
    /* A column's name may contain an operator, as in age>60=yes. */
    size_t length = strcspn(text, "=");
    if (!text[length] || !has_column(table, pool_format(pool, "%.*s", (int)length, text))) {
        length = strcspn(text, "=<>");
        length -= length && text[length] == '=' && text[length - 1] == '!';
    }
    const char *comparison = text + length;
    RowCondition condition = {pool_format(pool, "%.*s", (int)length, text),
                              .comparison = comparison};
    if (*comparison)
        condition.value = comparison + 1 + (*comparison != '=' && comparison[1] == '=');
    condition.column = table_find_column(table, condition.column_name, nullptr);
    return condition;
}

bool is_column_filtered(const Table *table, RowConditions conditions, size_t column)
{
    SCOPED_POOL(pool);
    for (size_t i = 0; i < conditions.count; i++)
        if (parse_row_condition(pool, table, conditions.items[i]).column == column)
            return true;
    return false;
}

/* 4.0 equals 4, but the id 007 does not equal 7. */
static bool is_equal_cell(const char *text, const char *value)
{
    if (strcmp(text, value) == 0)
        return true;
    const size_t text_length = strlen(text), value_length = strlen(value),
                 length = MIN(text_length, value_length);
    const char *rest = (text_length > length ? text : value) + length;
    return length && strchr(".,", *rest) && *rest && rest[1] && !rest[1 + strspn(rest + 1, "0")] &&
           strlen(rest) != 4 && strncmp(text, value, length) == 0 && is_number(text);
}

/* Matches all of `value`, or else its comma-separated items. An empty one matches missing cells. */
static void match_values(Pool *pool, const Table *table, size_t column, const char *value,
                         bool *is_match)
{
    size_t count;
    char **items = text_split(pool, value, ",", &count);
    for (size_t row = 0; count > 1 && row < table->row_count; row++)
        if (strcmp(table_get_label(table, row, column), value) == 0) {
            items[0] = pool_copy_string(pool, value);
            count = 1;
        }
    for (size_t row = 0; row < table->row_count; row++) {
        const char *text = table_get_text(table, row, column),
                   *label = table_get_label(table, row, column);
        for (size_t i = 0; i < count && !is_match[row]; i++)
            is_match[row] = *items[i]
                                ? is_equal_cell(text, items[i]) || strcmp(label, items[i]) == 0
                                : table_is_missing(table, row, column);
    }
}

/* Parses a number, or a date as its day number. An empty `text` leaves *bound as it is. */
static bool parse_bound(const char *text, double *bound, bool *has_dates)
{
    if (!*text || text_parse_number(text, bound))
        return true;
    if (!parse_dates(&text, 1, &(DateOrder){}, bound, &(size_t){}, nullptr))
        return false;
    *bound = floor(*bound / SECONDS_PER_DAY);
    return *has_dates = true;
}

/* Parses the closed interval of a condition such as <5 or =1..5. */
static bool parse_interval(Pool *pool, RowCondition condition, double bounds[2], bool *has_dates)
{
    const char symbol = *condition.comparison, *dots = strstr(condition.value, "..");
    if (symbol != '<' && symbol != '>')
        return dots && condition.value[strspn(condition.value, ".")] &&
               parse_bound(
                   pool_format(pool, "%.*s", (int)(dots - condition.value), condition.value),
                   &bounds[0], has_dates) &&
               parse_bound(dots + 2, &bounds[1], has_dates);
    double *bound = &bounds[symbol == '<'];
    if (!*condition.value || !parse_bound(condition.value, bound, has_dates))
        return false;
    if (condition.comparison[1] != '=')
        *bound = nextafter(*bound, symbol == '<' ? -INFINITY : INFINITY);
    return true;
}

static bool match_condition(Pool *pool, const Table *table, RowCondition condition, bool *is_match,
                            Error *error)
{
    double bounds[2] = {-INFINITY, INFINITY};
    bool has_dates = false;
    if (!parse_interval(pool, condition, bounds, &has_dates)) {
        match_values(pool, table, condition.column, condition.value, is_match);
        return !strchr("<>", *condition.comparison) ||
               FAIL(error,
                    "where= compares with a number or a date such as 2024-03-31, not '%.60s'",
                    condition.value);
    }
    const double *numbers =
        has_dates ? table_read_dates(pool, table, condition.column, &(DateOrder){}, error)
                  : table_read_numbers(pool, table, condition.column, error);
    for (size_t row = 0; numbers && row < table->row_count; row++) {
        const double number = has_dates ? floor(numbers[row] / SECONDS_PER_DAY) : numbers[row];
        is_match[row] = number >= bounds[0] && number <= bounds[1];
    }
    return numbers;
}

/* Keeps the rows whose flag equals `kept_flag`, and returns the number removed. */
static size_t keep_rows(Table *table, Cells *cells, const bool *flags, bool kept_flag)
{
    const size_t old_count = table->row_count;
    size_t kept = 0;
    for (size_t row = 0; row < old_count; row++)
        if (flags[row] == kept_flag)
            cells->rows[kept++] = cells->rows[row];
    table->row_count = cells->row_count = kept;
    return old_count - kept;
}

static bool apply_condition(Table *table, Cells *cells, const char *text, Error *error)
{
    SCOPED_POOL(pool);
    const RowCondition condition = parse_row_condition(pool, table, text);
    if (!condition.value)
        return FAIL(error, "where= takes a column and a value, as in where=group=control, "
                           "where=group!=control or where=week=0..12");
    bool *is_match = NEW(pool, bool, table->row_count);
    if (table_find_column(table, condition.column_name, error) == NOT_FOUND ||
        !match_condition(pool, table, condition, is_match, error))
        return false;
    if (*condition.comparison == '=') { /* the kinds of rows to keep have now been stated */
        static const Convention stated = {};
        cells->conventions =
            COPY(cells->pool, const Convention *, cells->conventions, table->column_count + 1);
        if (cells->conventions[condition.column]->kind == CONVENTION_ROW_KIND)
            cells->conventions[condition.column] = &stated;
    }
    const bool is_negated = *condition.comparison == '!';
    if (!keep_rows(table, cells, is_match, !is_negated) && is_negated)
        cells_add_note(cells, pool_format(pool, "where=%s left out no row.", text));
    if (table->row_count)
        return true;
    return *condition.comparison == '='
               ? FAIL(error, "%s has no row whose %s is '%.60s'", table->name,
                      condition.column_name, condition.value)
               : FAIL(error, "%s has no row with %.100s", table->name, text);
}

static bool apply_convention(Table *table, Cells *cells, size_t column, Error *error)
{
    SCOPED_POOL(pool);
    const Convention *convention = table_get_convention(table, column);
    const char *name = table->names[column], *example = nullptr;
    bool *is_measurement = NEW(pool, bool, table->row_count);
    for (size_t row = 0; row < table->row_count; row++) {
        const char *text = table_get_text(table, row, column);
        is_measurement[row] =
            is_equal_cell(text, convention->argument) || table_is_missing(table, row, column);
        example = example || is_measurement[row] ? example : text;
    }
    const size_t count = keep_rows(table, cells, is_measurement, true);
    if (!count)
        return true;
    cells_add_note(cells,
                   pool_format(pool,
                               "%s convention: left out %zu row%s that %s marks as not "
                               "measured (a where= on %s replaces this rule).",
                               convention->source, count, get_plural_suffix(count), name, name));
    return table->row_count ||
           FAIL(error, "%s: column %s marks every row as not measured; where=%s keeps such rows",
                table->name, name, command_quote(pool, pool_format(pool, "%s=%s", name, example)));
}

bool table_apply_filters(Table *table, Cells *cells, const TableOptions *options, Error *error)
{
    for (size_t column = 0; column < table->column_count; column++)
        if (table_get_convention(table, column)->kind == CONVENTION_ROW_FILTER &&
            !is_column_filtered(table, options->where, column) &&
            !is_column_filtered(table, options->inherited_where, column) &&
            !apply_convention(table, cells, column, error))
            return false;
    for (size_t i = 0; i < options->where.count; i++)
        if (!apply_condition(table, cells, options->where.items[i], error))
            return false;
    return true;
}

const Table *table_filter_rows(Pool *pool, const Table *table, const char *condition, Error *error)
{
    Table *filtered = COPY(pool, Table, table, 1);
    Cells *cells = COPY(pool, Cells, table->cells, 1);
    cells->rows = COPY(pool, CellRow, cells->rows, table->row_count);
    filtered->cells = cells;
    return apply_condition(filtered, cells, condition, error) ? filtered : nullptr;
}

bool check_kind_columns(const Table *table, const bool *is_used, Error *error)
{
    for (size_t column = 0; column < table->column_count; column++) {
        if (is_used[column] || table_get_convention(table, column)->kind != CONVENTION_ROW_KIND)
            continue;
        for (size_t row = 1; row < table->row_count; row++)
            if (strcmp(table_get_label(table, row, column), table_get_label(table, 0, column)) != 0)
                return FAIL(
                    error,
                    "%s: column %s distinguishes kinds of rows, and cannot be left out; say "
                    "which to keep, as in where=\"%s=%s\"",
                    table->name, table->names[column], table->names[column],
                    table_get_label(table, 0, column));
    }
    return true;
}

static bool mark_dropped_columns(const Table *table, const char *names, bool *is_kept, Error *error)
{
    SCOPED_POOL(pool);
    size_t count;
    char **items = text_split(
        pool, names, table_find_column(table, names, nullptr) == NOT_FOUND ? "," : "", &count);
    for (size_t i = 0; i < count; i++) {
        const size_t column = table_find_column(table, items[i], error);
        if (column == NOT_FOUND)
            return false;
        is_kept[column] = false;
    }
    return true;
}

const Table *table_drop_columns(Pool *pool, const Table *table, const char *names, Error *error)
{
    const size_t old_count = table->column_count;
    bool *is_kept = memset(NEW(pool, bool, old_count + 1), true, old_count + 1);
    if (!mark_dropped_columns(table, names, is_kept, error) ||
        !check_kind_columns(table, is_kept, error))
        return nullptr;
    const char **kept_names = NEW(pool, const char *, old_count + 1);
    size_t *field_indices = NEW(pool, size_t, old_count + 1), count = 0;
    const Convention **conventions = NEW(pool, const Convention *, old_count + 1);
    for (size_t column = 0; column <= old_count; column++) { /* the last is for row names */
        kept_names[count] = table->names[column];
        field_indices[count] = table->cells->field_indices[column];
        conventions[count] = table_get_convention(table, column);
        count += is_kept[column];
    }
    if (count == 1) {
        error_set(error, "drop= leaves %s no column", table->name);
        return nullptr;
    }
    Cells *cells = COPY(pool, Cells, table->cells, 1);
    cells->field_indices = field_indices;
    cells->conventions = conventions;
    Table *narrowed = COPY(pool, Table, table, 1);
    narrowed->names = kept_names;
    narrowed->column_count = count - 1;
    narrowed->cells = cells;
    return narrowed;
}
