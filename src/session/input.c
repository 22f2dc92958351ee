#include "session/input.h"

#include "io/table/table_filter.h"
#include "session/model_ops.h"

#include <string.h>
#include <sys/stat.h>

const Option table_options[] = {TABLE_OPTIONS, {}};

static bool is_existing_file(const char *name)
{
    struct stat status;
    return stat(name, &status) == 0 && !S_ISDIR(status.st_mode);
}

const DataSet *call_find_data_set(const Call *call, const char *name)
{
    return is_existing_file(name) ? nullptr
                                  : catalogue_find(call->scratch, call->study->model, name);
}

bool is_other_model_data_set(const Call *call, const char *name)
{
    return !is_existing_file(name) && !call_find_data_set(call, name) &&
           catalogue_find(call->scratch, get_other_model(call->study->model), name);
}

static RowConditions get_row_conditions(const Call *call)
{
    const char **items = NEW(call->scratch, const char *, call->option_count);
    size_t count = 0;
    for (size_t i = 0; i < call->option_count; i++)
        if (strcmp(call->options[i].name, "where") == 0 &&
            strcmp(call->options[i].value, NO_ROW_FILTER) != 0)
            items[count++] = call->options[i].value;
    return (RowConditions){count, items};
}

TableOptions call_get_table_options(const Call *call, bool (*is_column_name)(const char *text))
{
    const int separator = option_get_choice(call, "separator", -1);
    const int decimal = option_get_choice(call, "decimal", -1);
    TableOptions options = {.encoding = option_get_text(call, "encoding", nullptr),
                            .separator = (char)(separator < 0 ? 0 : ",;\t |"[separator]),
                            .decimal = (char)(decimal < 0 ? 0 : ".,"[decimal]),
                            .skip = option_get_count(call, "skip", 0),
                            .missing = option_get_text(call, "missing", nullptr),
                            .end = option_get_count(call, "end", 0),
                            .sheet = option_get_text(call, "sheet", nullptr),
                            .where = get_row_conditions(call),
                            .is_column_name = is_column_name};
    if (option_get_text(call, "header", nullptr))
        options.header = option_get_bool(call, "header", true) ? HEADER_YES : HEADER_NO;
    return options;
}

/* Appends the nearest existing name to a file-not-found error. */
static void suggest_file_name(Call *call, const char *name)
{
    size_t count;
    const DataSet *sets = catalogue_list(call->scratch, call->study->model, &count);
    const char **names = NEW(call->scratch, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = sets[i].name;
    const char *suggestion = pool_format(call->scratch, "%s.csv", name);
    if (!is_existing_file(suggestion))
        suggestion = text_find_closest_match(name, names, count);
    if (is_other_model_data_set(call, name))
        error_set(call->error, "%s is a data set of the other model; say `model %s` first", name,
                  model_ops[get_other_model(call->study->model)].name);
    else if (suggestion)
        error_set(call->error, "%s; did you mean %s?", call->error->message, suggestion);
}

/* Verifies checksum= if given, else records it, so that a script fails if its input has changed. */
static bool record_or_verify_checksum(Call *call, const Table *table)
{
    const char *checksum = format_checksum(call->scratch, table->checksum);
    const char *expected = option_get_text(call, "checksum", nullptr);
    if (!expected && call->script_line)
        call->script_line =
            pool_format(call->study_pool, "%s checksum=%s", call->script_line, checksum);
    return !expected || strcmp(expected, checksum) == 0 ||
           FAIL(call->error,
                "%s has changed since this command was recorded; to read it as it is "
                "now, leave out checksum=",
                table->name);
}

const Table *call_read_table(Call *call, Pool *pool, const char *name,
                             bool (*is_column_name)(const char *text))
{
    const TableOptions options = call_get_table_options(call, is_column_name);
    const Table *table = call_read_table_with(call, pool, name, &options);
    const char *dropped = option_get_text(call, "drop", nullptr);
    return table && dropped ? table_drop_columns(pool, table, dropped, call->error) : table;
}

const Table *call_read_table_with(Call *call, Pool *pool, const char *name,
                                  const TableOptions *options)
{
    const DataSet *set = call_find_data_set(call, name);
    const Table *table =
        table_read(pool, set ? set->path : name, options, call->monitor, call->error);
    if (!table && !set && !is_existing_file(name))
        suggest_file_name(call, name);
    size_t note_count = 0;
    const char *const *notes = table ? table_get_notes(table, &note_count) : nullptr;
    for (size_t i = 0; i < note_count; i++)
        result_add_note(call->result, "%s", notes[i]);
    if (table && table->units_line)
        result_warn(call->result, "Left out line %zu, which holds units.", table->units_line);
    if (table && table->summary_line)
        result_warn(call->result, "Left out the summary at the foot, from line %zu on.",
                    table->summary_line);
    if (!table || !set)
        return table && record_or_verify_checksum(call, table) ? table : nullptr;
    Table *bundled = COPY(pool, Table, table, 1);
    bundled->name = pool_copy_string(pool, set->name);
    return bundled;
}

bool call_list_data_sets(Call *call)
{
    size_t count;
    const DataSet *sets = catalogue_list(call->scratch, call->study->model, &count);
    if (!count)
        return FAIL(call->error, "the bundled data sets are not installed; name a file to load");
    static const char *const columns[] = {"name", "description"};
    ResultTable *table = result_add_table(call->result, "data_sets", columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < count; i++) {
        cell_add_string(table, sets[i].name);
        cell_add_string(table, sets[i].description);
    }
    result_add_hint(call->result, "Try `load %s`, or load a file of your own.", sets[0].name);
    return true;
}

void call_report_credit(Call *call, const DataSet *set)
{
    result_add_note(call->result, "%s", catalogue_format_credit(call->scratch, set));
}
