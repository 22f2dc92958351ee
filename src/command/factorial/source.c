/* Records how a factorial study's first file was read, and reads later files to match. */
#include "command/factorial/observe.h"

#include "io/import/curve_names.h"
#include "io/import/factorial_columns.h"
#include "io/import/factorial_responses.h"
#include "io/import/plot_column.h"
#include "io/table/conventions.h"
#include "io/table/table_filter.h"
#include "session/inherited_options.h"
#include "session/input.h"
#include "study/factorial_responses.h"

#include <math.h>

void factorial_remember_source(Call *call, const Table *table, size_t block_column,
                               size_t plot_column)
{
    FactorialSource source = {};
    const char **options =
        record_options(call, table, table_options, (Argument){}, &source.option_count);
    if (block_column != NOT_FOUND || has_column(table, "block"))
        options[source.option_count++] =
            pool_format(call->study_pool, "block=%s",
                        block_column == NOT_FOUND ? "none" : table->names[block_column]);
    options = RESIZE(call->study_pool, const char *, options, source.option_count + 1);
    if (plot_column != NOT_FOUND || find_plot_header(table) != NOT_FOUND)
        options[source.option_count++] =
            pool_format(call->study_pool, "plot=%s",
                        plot_column == NOT_FOUND ? "none" : table->names[plot_column]);
    source.options = options;
    source.column_count = table->has_header ? table->column_count : 0;
    const char **units = NEW(call->study_pool, const char *, source.column_count);
    for (size_t c = 0; c < source.column_count; c++)
        units[c] = pool_copy_string(call->study_pool, table_get_unit(table, c));
    source.column_units = units;
    source.column_names = copy_texts(call->study_pool, table->names, source.column_count);
    call_edit_study(call)->factorial.data.source = source;
}

static bool matches_first_layout(const Study *study, const Table *table, bool had_header)
{
    const Factors factors = study->factorial.factors;
    if (table->has_header)
        return has_column(table, factors.items[0].name);
    for (size_t c = 0; table->row_count && c < table->column_count; c++)
        if (strcasecmp(table_get_text(table, 0, c), factors.items[0].name) == 0)
            return false;
    return !had_header && table->row_count && table->column_count > factors.count;
}

/* From a row of units, or a header such as "yield (g)" or "yield_g". Without
 * blanks or brackets; nullptr if there is none. */
static const char *parse_unit(Pool *pool, const char *header, const char *unit_cell)
{
    const bool has_cell = *unit_cell && strcmp(unit_cell, "-") != 0;
    const char *text = has_cell ? unit_cell : strpbrk(header, "([");
    if (!text)
        return parse_value_unit(pool, header);
    StringBuffer unit = {.pool = pool};
    for (; *text; text++)
        if (!strchr(" ()[]", *text))
            buffer_append_bytes(&unit, text, 1);
    return unit.bytes;
}

static bool check_unit(Call *call, const Table *table, size_t column, const char *study_name)
{
    const FactorialSource *source = &call->study->factorial.data.source;
    const size_t index = find_name(source->column_names, source->column_count, study_name);
    const char *unit =
        parse_unit(call->scratch, table->names[column], table_get_unit(table, column));
    const char *expected = parse_unit(call->scratch, study_name,
                                      index == NOT_FOUND ? "" : source->column_units[index]);
    return !unit || !expected || strcasecmp(unit, expected) == 0 ||
           FAIL(call->error,
                "%s has '%s' in %s, but the study's is in %s; convert the values, and change the "
                "header",
                table->name, table->names[column], unit, expected);
}

/* True for "Yield (%)" and "yield_2": the names agree up to the first delimiter or digit. */
static bool have_same_stem(const char *left, const char *right)
{
    static const char delimiters[] = " _.-([%0123456789";
    const size_t length = strcspn(left, delimiters);
    return length == strcspn(right, delimiters) && strncasecmp(left, right, length) == 0;
}

static bool is_generic_name(const char *name)
{
    static const char *const names[] = {"y", "response", "value", "result"};
    return find_name(names, COUNT_OF(names), name) != NOT_FOUND;
}

/* Fails if `response_column` is another quantity than the study's response, unless response= named
 * it, or if it or a factor's column has another unit than the study's. */
static bool check_sheet_columns(Call *call, const Table *table, const size_t *factor_columns,
                                size_t response_column)
{
    const FactorialStudy *study = &call->study->factorial;
    const FactorialSource *source = &study->data.source;
    if (!study->data.runs.count || !table->has_header)
        return true;
    for (size_t f = 0; f < study->factors.count; f++)
        if (!check_unit(call, table, factor_columns[f], study->factors.items[f].name))
            return false;
    if (response_column == NOT_FOUND) /* several responses are found by name */
        return true;
    const char *name = table->names[response_column],
               *expected = factorial_get_response_name(call->scratch, study);
    const bool was_other_column =
        find_name(source->column_names, source->column_count, name) != NOT_FOUND;
    const bool is_compatible =
        is_generic_name(name) || is_generic_name(expected) || have_same_stem(name, expected);
    if (!option_get_text(call, "response", nullptr) && strcasecmp(name, expected) != 0 &&
        (was_other_column || !is_compatible))
        return FAIL(call->error,
                    "%s has '%s' for the response, but the study has '%s'; if they are the same, "
                    "add response=%s",
                    table->name, name, expected, command_quote(call->scratch, name));

    return check_unit(call, table, response_column, expected);
}

/* Reads file `name` with the first file's options. A table without a header that has as many
 * columns as the first file gets that file's column names. */
static LaterTable read_later_sheet(Call *call, const Call *first_call, const char *name)
{
    const FactorialSource *source = &call->study->factorial.data.source;
    const FirstFile first = {first_call, source->column_count || !source->options,
                             .matches_layout = matches_first_layout};
    LaterTable later = read_later_table(call, call->scratch, &first, name);
    if (later.table && !later.table->has_header &&
        later.table->column_count == source->column_count) {
        Table *named = COPY(call->scratch, Table, later.table, 1);
        named->names = source->column_names;
        named->has_header = true;
        later.table = named;
    }
    return later;
}

/* The first file's block= if it applies to `table`: a column name or "none"; otherwise nullptr. */
static const char *get_inherited_block_option(const Call *first_call, const Table *table)
{
    const char *name = option_get_text(first_call, "block", nullptr);
    if (name && strcmp(name, "none") == 0)
        return first_call->study->factorial.data.blocks ? nullptr : name;
    return name && find_column_by_name(table, name) != NOT_FOUND ? name : nullptr;
}

/* Sets *column to that of plot=, else to the first file's column of whole plots, else to one headed
 * as such, and marks it as used. */
static bool find_plot_column(Call *call, const Call *first_call, const Table *table, bool *used,
                             size_t *column)
{
    const char *name = option_get_text(call, "plot", nullptr),
               *inherited = option_get_text(first_call, "plot", "");
    const bool is_disabled =
        name ? strcmp(name, "none") == 0
             : strcmp(inherited, "none") == 0 && !call->study->factorial.data.plots;
    const bool is_named = name && !is_disabled;
    *column = is_named     ? table_find_column(table, name, call->error)
              : *inherited ? find_column_by_name(table, inherited)
                           : NOT_FOUND;
    if (is_named && *column == NOT_FOUND)
        return false;
    if (is_named && used[*column])
        return FAIL(call->error, "column '%.60s' cannot be the whole plots as well", name);
    *column = *column == NOT_FOUND ? find_plot_header(table) : *column;
    if (*column == NOT_FOUND)
        return true;
    const bool was_used = used[*column];
    used[*column] = true;
    *column = was_used || is_disabled ? NOT_FOUND : *column;
    return true;
}

/* The response= column, else the one with the study's response name, else the only unused
 * column. */
static size_t find_response_column(Call *call, const Table *table, const bool *used)
{
    const char *name = option_get_text(call, "response", nullptr);
    if (name)
        return table_find_column(table, name, call->error);
    name = factorial_get_response_name(call->scratch, &call->study->factorial);
    size_t column = find_column_by_name(table, name), unused_count = 0;
    if (column != NOT_FOUND)
        return table_find_column(table, name, call->error);
    for (size_t c = 0; c < table->column_count; c++)
        if (!used[c] && table_get_convention(table, c)->kind != CONVENTION_BOOKKEEPING &&
            !unused_count++)
            column = c;
    if (unused_count == 1)
        return column;
    error_set(call->error, "%s has no column '%s'; name the one with the results, as response=NAME",
              table->name, name);
    return NOT_FOUND;
}

/* Adds the columns that response= lists to the study's responses. */
static bool add_listed_responses(Call *call, const Table *table, ResponseColumns listed)
{
    const FactorialStudy *study = &call->study->factorial;
    const size_t old_count =
        study->response || study->data.runs.count ? factorial_count_responses(study) : 0;
    const char **names =
        pool_extend(call->scratch, factorial_list_response_names(call->scratch, study), old_count,
                    listed.count, sizeof *names);
    size_t count = old_count;
    for (size_t i = 0; i < listed.count; i++)
        if (!old_count ||
            factorial_find_response(study, table->names[listed.items[i]], nullptr) == NOT_FOUND)
            names[count++] = table->names[listed.items[i]];
    return count == old_count ||
           factorial_set_responses(call->study_pool, &call_edit_study(call)->factorial, names,
                                   count, call->error);
}

/* Finds each response's column by name, among those that response= lists; NOT_FOUND if absent. */
static bool find_several_responses(Call *call, const Table *table, ResponseColumns listed,
                                   ResponseColumns *columns)
{
    if (!add_listed_responses(call, table, listed))
        return false;
    const FactorialStudy *study = &call->study->factorial;
    const char **names = factorial_list_response_names(call->scratch, study);
    size_t found_count = 0;
    for (columns->count = 0; columns->count < study->response_count; columns->count++) {
        const char *name = names[columns->count];
        const size_t column = find_column_by_name(table, name);
        bool is_listed = !listed.count;
        for (size_t i = 0; i < listed.count; i++)
            is_listed |= listed.items[i] == column;
        columns->items[columns->count] = is_listed ? column : NOT_FOUND;
        if (column == NOT_FOUND)
            result_add_note(call->result, "%s has no column '%s'.", table->name, name);
        else if (is_listed && !check_unit(call, table, column, name))
            return false;
        found_count += is_listed && column != NOT_FOUND;
    }
    return found_count ||
           FAIL(call->error, "%s has no column of a response, such as '%s'", table->name, names[0]);
}

/* Finds the columns of the responses, and marks them as used. */
static bool find_response_columns(Call *call, const Table *table, bool *used,
                                  ResponseColumns *columns)
{
    const char *list = option_get_text(call, "response", nullptr);
    ResponseColumns listed = {};
    if (list && !find_listed_columns(call, table, list, &listed))
        return false;
    if (listed.count > 1 || call->study->factorial.response_count) {
        if (!find_several_responses(call, table, listed, columns))
            return false;
    } else {
        *columns = (ResponseColumns){1, {find_response_column(call, table, used)}};
        if (columns->items[0] == NOT_FOUND)
            return false;
    }
    for (const size_t *column = columns->items; column < columns->items + columns->count;
         column++) {
        if (*column == NOT_FOUND)
            continue;
        if (used[*column])
            return FAIL(call->error, "column '%.60s' cannot be the response as well",
                        table->names[*column]);
        used[*column] = true;
    }
    return true;
}

bool factorial_read_sheet(Call *call, const char *name, FactorialRows *rows)
{
    const FactorialStudy *study = &call->study->factorial;
    const FactorialSource *source = &study->data.source;
    const Call first_call =
        recall_first_call(call, source->options, source->option_count,
                          study->stage_count ? study->stages[0].source : nullptr);
    const bool is_first_file = !source->options && !first_call.option_count;
    const LaterTable later = read_later_sheet(call, &first_call, name);
    const Table *table = later.table;
    if (!table)
        return false;
    bool *used = NEW(call->scratch, bool, table->column_count + 1);
    *rows = (FactorialRows){};
    const size_t *columns = find_factor_columns(call, table), factor_count = study->factors.count;
    if (!columns)
        return false;
    for (size_t f = 0; f < factor_count; f++)
        used[columns[f]] = true;
    const char *block_name =
        option_get_text(call, "block", get_inherited_block_option(&first_call, table));
    const bool has_block_option = block_name && strcmp(block_name, "none") != 0;
    const size_t run =
        find_column_by_name(table, factorial_get_column_name(call->scratch, study, "run"));
    const size_t block =
        has_block_option
            ? table_find_column(table, block_name, call->error)
            : find_column_by_name(table, factorial_get_column_name(call->scratch, study, "block"));
    if (has_block_option && block == NOT_FOUND)
        return false;
    used[run == NOT_FOUND ? table->column_count : run] = true;
    used[block == NOT_FOUND ? table->column_count : block] = true;
    size_t plot;
    if (!find_plot_column(call, &first_call, table, used, &plot))
        return false;
    ResponseColumns responses;
    if (!find_response_columns(call, table, used, &responses))
        return false;
    const size_t response = responses.count == 1 ? responses.items[0] : NOT_FOUND;
    const char *filter = later.unapplied_filter;
    if (!check_kind_columns(table, used, call->error) ||
        !check_sheet_columns(call, table, columns, response) ||
        (filter &&
         !check_unfiltered(call, table, filter, used, !memchr(used, false, table->column_count))))
        return false;
    const bool *comment_rows =
        find_comment_rows(call->scratch, table, responses, columns, factor_count);
    if (!read_runs_from_columns(call, table, study->factors, columns, comment_rows, &rows->runs) ||
        !(rows->values = read_response_values(call, table, responses, rows)))
        return false;
    for (size_t r = 0; r < table->row_count; r++)
        if (!isnan(rows->values[r]) &&
            !require_complete_run(table, study->factors, rows->runs, r, call->error))
            return false;
    rows->numbers = read_run_numbers(call->scratch, table, run, comment_rows);
    if (response != NOT_FOUND &&
        strcasecmp(table->names[response], factorial_get_response_name(call->scratch, study)) !=
            0) {
        result_add_note(call->result, "The results are from column '%s'.", table->names[response]);
        if (!study->response && !study->data.runs.count && table->has_header)
            call_edit_study(call)->factorial.response =
                pool_copy_string(call->study_pool, table->names[response]);
    }
    const bool has_blocks = block != NOT_FOUND && (!block_name || has_block_option);
    /* A plain sheet has nothing to remember. */
    if (is_first_file && (has_any_option(call, table_options) || table->units_line || block_name ||
                          option_get_text(call, "plot", nullptr)))
        factorial_remember_source(call, table, has_blocks ? block : NOT_FOUND, plot);
    if (has_blocks &&
        !(rows->blocks = read_block_column(call->scratch, table, block, rows->values, call->error)))
        return false;
    if (plot != NOT_FOUND &&
        !(rows->plots = read_plot_column(call->scratch, table, plot, rows->values, call->error)))
        return false;
    factorial_drop_rows(call->scratch, rows, study->layout->run_size, comment_rows);
    return true;
}
