/* Reads a command's input table. */
#pragma once

#include "io/import/catalogue.h"
#include "io/table/table.h"
#include "session/command.h"

/* The value of where= that keeps all rows. */
#define NO_ROW_FILTER "none"

/* encoding=, separator=, decimal= and the rest, for a command's `shared_options`. */
extern const Option table_options[];

/* Reads the file `name`, or else a bundled data set of the current model, with the call's table
 * options. Appends a file's checksum to call->script_line, so that a script detects changes. For
 * `is_column_name`, see TableOptions. */
[[nodiscard]] const Table *call_read_table(Call *call, Pool *pool, const char *name,
                                           bool (*is_column_name)(const char *text));

/* The same in two steps, except that drop= is not applied. */
TableOptions call_get_table_options(const Call *call, bool (*is_column_name)(const char *text));
[[nodiscard]] const Table *call_read_table_with(Call *call, Pool *pool, const char *name,
                                                const TableOptions *options);

/* The bundled data set that call_read_table resolves `name` to, or nullptr. */
const DataSet *call_find_data_set(const Call *call, const char *name);

/* True if `name` matches only a bundled data set of the other model. */
bool is_other_model_data_set(const Call *call, const char *name);

/* Lists the current model's bundled data sets, for `load` without arguments. */
[[nodiscard]] bool call_list_data_sets(Call *call);

/* Adds the description, credit and licence of `set` to the result. */
void call_report_credit(Call *call, const DataSet *set);

/* The entries of table_options, for inclusion in longer option arrays. */
// clang-format off
#define TABLE_OPTIONS \
    {"encoding", VALUE_TEXT, "of the file if not UTF-8, such as windows-1252", nullptr}, \
    {"separator", VALUE_CHOICE, "between cells", "comma|semicolon|tab|space|bar"}, \
    {"decimal", VALUE_CHOICE, "the decimal mark", "point|comma"}, \
    {"header", VALUE_BOOL, "whether the first row names the columns", nullptr}, \
    {"skip", VALUE_COUNT, "lines above the table", nullptr}, \
    {"end", VALUE_COUNT, "the last line of the table", nullptr}, \
    {"sheet", VALUE_TEXT, "the worksheet, or the member of a SAS transport file", nullptr}, \
    {"missing", VALUE_TEXT, "further spellings of a missing cell, such as -999,ND", nullptr}, \
    {"where", VALUE_TEXT, "rows to keep: diet=A, diet!=A, day=0..9, day<9; may repeat", nullptr}, \
    {"drop", VALUE_TEXT, "columns to leave out, as in drop=notes,operator", nullptr}, \
    {"checksum", VALUE_TEXT, "refuse the file if it has changed (for scripts)", nullptr}
// clang-format on
