#include "session/inherited_options.h"

#include "io/file/file.h"
#include "io/study_file/study_file.h"
#include "io/table/table_filter.h"
#include "session/input.h"
#include "session/parse.h"

#include <string.h>

const char **copy_texts(Pool *pool, const char *const *texts, size_t count)
{
    const char **copies = NEW(pool, const char *, count);
    for (size_t i = 0; i < count; i++)
        copies[i] = pool_copy_string(pool, texts[i]);
    return copies;
}

/* Replaces a column's position in a where= condition by its name. */
static const char *name_condition_column(Call *call, const Table *table, const char *text)
{
    const RowCondition condition = parse_row_condition(call->scratch, table, text);
    /* After drop=, positions no longer refer to the file's columns. */
    if (!table->has_header || !condition.value || condition.column == NOT_FOUND ||
        option_get_text(call, "drop", nullptr))
        return text;
    return pool_format(call->scratch, "%s%s", table->names[condition.column], condition.comparison);
}

const char **record_options(Call *call, const Table *table, const Option *definitions,
                            Argument inferred, size_t *count)
{
    const char **options = NEW(call->study_pool, const char *, call->option_count + 1);
    *count = 0;
    for (const Option *option = definitions; option->name; option++) {
        const char *name = option->name;
        const size_t old_count = *count;
        for (size_t i = 0; strcmp(name, "checksum") != 0 && i < call->option_count; i++) {
            const char *value = call->options[i].value;
            if (strcmp(call->options[i].name, name) == 0)
                options[(*count)++] = pool_format(
                    call->study_pool, "%s=%s", name,
                    strcmp(name, "where") == 0 ? name_condition_column(call, table, value) : value);
        }
        if (*count == old_count && inferred.value && strcmp(name, inferred.name) == 0)
            options[(*count)++] = pool_format(call->study_pool, "%s=%s", name, inferred.value);
    }
    return options;
}

/* A format 1 study has the options only in its script. */
static Statement find_loading_statement(Pool *pool, const Study *study, const char *file_name)
{
    size_t count;
    const char **commands = study_get_commands(pool, study, &count);
    Statement found = {}, statement;
    bool is_own_model = study->model == MODEL_GP;
    for (size_t i = 0; i < count; i++) {
        if (!parse_statement(pool, &commands[i], &statement, nullptr) || statement.word_count != 2)
            continue;
        const char *verb = statement.words[0];
        if (strcmp(verb, "model") == 0)
            is_own_model = choice_find(MODEL_NAMES, statement.words[1]) == (int)study->model;
        else if (is_own_model &&
                 choice_find(found.word_count ? "load|simulate" : "load|simulate|observe", verb) >=
                     0 &&
                 strcasecmp(expand_home_path(pool, statement.words[1]), file_name) == 0)
            found = statement;
    }
    return found;
}

Call recall_first_call(const Call *call, const char *const *options, size_t option_count,
                       const char *file_name)
{
    Call first = *call;
    if (!options) {
        const Statement statement =
            file_name ? find_loading_statement(call->scratch, call->study, file_name)
                      : (Statement){};
        first.options = statement.options;
        first.option_count = statement.option_count;
        return first;
    }
    Argument *arguments = NEW(call->scratch, Argument, option_count);
    for (size_t i = 0; i < option_count; i++) {
        char *name = pool_copy_string(call->scratch, options[i]), *separator = strchr(name, '=');
        *separator = '\0';
        arguments[i] = (Argument){name, separator + 1};
    }
    first.options = arguments;
    first.option_count = option_count;
    return first;
}

static bool keeps_all_rows(const Call *call)
{
    for (size_t i = 0; i < call->option_count; i++)
        if (strcmp(call->options[i].name, "where") == 0 &&
            strcmp(call->options[i].value, NO_ROW_FILTER) == 0)
            return true;
    return false;
}

/* An exported sheet has the default layout whatever the first file had, and UTF-8 must not be
 * decoded as anything else. So each of the two is inherited only if the file calls for it. */
static TableOptions select_table_options(Call *call, const FirstFile *first, const char *path)
{
    TableOptions given = call_get_table_options(call, first->is_column_name);
    const TableOptions earlier = call_get_table_options(first->call, first->is_column_name);
    given.inherited_missing = earlier.missing;
    given.inherited_sheet = earlier.sheet;
    if (!keeps_all_rows(call))
        given.inherited_where = earlier.where;
    TableOptions inherited = given;
    inherited.separator = given.separator ? given.separator : earlier.separator;
    inherited.decimal = given.decimal ? given.decimal : earlier.decimal;
    inherited.header = given.header != HEADER_AUTO ? given.header : earlier.header;
    /* Without a header, nothing shows whether the skipped lines are data. */
    const bool had_header = earlier.header != HEADER_NO && first->had_header;
    inherited.skip = given.skip || !had_header ? given.skip : earlier.skip;
    const bool has_layout = inherited.separator != given.separator ||
                            inherited.decimal != given.decimal ||
                            inherited.header != given.header || inherited.skip != given.skip;
    const bool has_encoding = earlier.encoding && !given.encoding;
    if (!(has_layout || has_encoding) || !is_nonempty_file(path))
        return given;
    for (int attempt = has_layout ? 0 : 2; attempt < 4; attempt += has_encoding ? 1 : 2) {
        TableOptions options = attempt < 2 ? inherited : given;
        options.encoding = attempt % 2 ? earlier.encoding : given.encoding;
        SCOPED_POOL(pool);
        const Table *table = table_read(pool, path, &options, call->monitor, nullptr);
        if (table &&
            (attempt >= 2 || ((!earlier.decimal || earlier.decimal != table_get_separator(table)) &&
                              first->matches_layout(call->study, table, had_header))))
            return options;
    }
    return given;
}

/* The column that `name` from the first file's options refers to, or NOT_FOUND. A position applies
 * only to a table without a header. */
static size_t find_inherited_column(const Table *table, const char *name)
{
    return table->has_header && !has_column(table, name) ? NOT_FOUND
                                                         : table_find_column(table, name, nullptr);
}

/* Sets *unapplied_filter if the table lacks the column. */
static const Table *apply_first_filter(Call *call, Pool *pool, const char *where,
                                       RowConditions given, const Table *table,
                                       const char **unapplied_filter)
{
    const size_t column =
        find_inherited_column(table, parse_row_condition(pool, table, where).column_name);
    if (column == NOT_FOUND && !given.count && !*unapplied_filter)
        *unapplied_filter = where;
    if (column == NOT_FOUND || is_column_filtered(table, given, column))
        return table;
    const Table *kept = table_filter_rows(pool, table, where, call->error);
    if (kept)
        result_add_note(call->result, "Kept %zu of %zu row%s by where=%s, as in the first file.",
                        kept->row_count, table->row_count, get_plural_suffix(table->row_count),
                        where);
    else
        error_set(call->error,
                  "%s, which the study's first file was filtered by; where=none keeps all rows",
                  call->error->message);
    return kept;
}

/* Applies drop=, or else the first file's drop= to those of its columns that `table` has. */
static const Table *drop_later_columns(Call *call, Pool *pool, const Call *first,
                                       const Table *table)
{
    const char *names = option_get_text(call, "drop", nullptr);
    if (names)
        return table_drop_columns(pool, table, names, call->error);
    size_t count;
    char **items = text_split(pool, option_get_text(first, "drop", ""), ",", &count);
    StringBuffer present = {.pool = pool};
    for (size_t i = 0; i < count; i++)
        if (*items[i] && find_inherited_column(table, items[i]) != NOT_FOUND)
            buffer_append_item(&present, ",", items[i]);
    return present.length ? table_drop_columns(pool, table, present.bytes, call->error) : table;
}

LaterTable read_later_table(Call *call, Pool *pool, const FirstFile *first, const char *name)
{
    const TableOptions options = select_table_options(call, first, name);
    const Table *table = call_read_table_with(call, pool, name, &options);
    LaterTable later = {.is_header_stated = options.header != HEADER_AUTO};
    if (!table || !table_require_rows(table, call->error))
        return later;
    for (size_t i = 0; table && i < options.inherited_where.count; i++)
        table = apply_first_filter(call, pool, options.inherited_where.items[i], options.where,
                                   table, &later.unapplied_filter);
    later.table = table ? drop_later_columns(call, pool, first->call, table) : nullptr;
    return later;
}

bool check_unfiltered(Call *call, const Table *table, const char *where, const bool *is_used,
                      bool is_plain_sheet)
{
    const RowCondition condition = parse_row_condition(call->scratch, table, where);
    const char *value = condition.value;
    for (size_t column = 0; value && *value && column < table->column_count; column++)
        for (size_t row = 0; !is_used[column] && row < table->row_count; row++)
            if (strcmp(table_get_label(table, row, column), value) == 0)
                return FAIL(call->error,
                            "the study's first file was read with where=%s, and %s has no such "
                            "column; say where=%s, or where=none to keep all rows",
                            where, table->name,
                            command_quote(call->scratch,
                                          pool_format(call->scratch, "%s%s", table->names[column],
                                                      condition.comparison)));
    if (!is_plain_sheet)
        result_warn(call->result,
                    "The first file was read with where=%s, but this one has no such column, so "
                    "all rows are kept.",
                    where);
    return true;
}
