/* Assigns the options of a command to the settings of the current model. */
#include "io/file/file.h"
#include "io/table/table.h"
#include "session/command_table.h"
#include "session/dispatch.h"
#include "session/model_ops.h"
#include "session/parse.h"

#include <math.h>
#include <string.h>

/* Returns the contents of the file `path` in the syntax of a table setting. */
static const char *read_table_file(Call *call, const char *path)
{
    const Table *table = table_read(call->scratch, expand_home_path(call->scratch, path), nullptr,
                                    call->monitor, call->error);
    const Matrix *matrix = table ? table_read_matrix(call->scratch, table, call->error) : nullptr;
    return matrix ? number_table_format(call->scratch,
                                        (NumberTable){matrix->size1, matrix->size2, matrix->data})
                  : nullptr;
}

/* Returns the value of `argument` in the syntax of `setting`, or nullptr on failure. */
static const char *convert_value(Call *call, const Setting *setting, const Argument *argument)
{
    const char *text = argument->value;
    if (choice_find("auto|none", text) >= 0)
        return text;
    if (setting->accepts_file && text[strspn(text, "0123456789+-.eE,/")])
        return read_table_file(call, text);
    if (strcmp(argument->name, setting->name) == 0)
        return text;
    double number;
    if (text_parse_number(text, &number) && number >= 0)
        return pool_copy_string(call->scratch,
                                format_number_exact(pow(number, setting->alias_exponent)).text);
    error_set(call->error, "%s must be a nonnegative number, not '%.60s'", argument->name, text);
    return nullptr;
}

static bool has_default_value(const Call *call, const Setting *setting)
{
    return strcmp(study_format_setting(call->scratch, call->study, setting),
                  setting->default_text) == 0;
}

/* Resets the settings in `names` ("a|b", or nullptr) that the call does not assign, and appends the
 * names of those that change to `reset_names`. */
static void reset_settings(Call *call, const char *names, StringBuffer *reset_names)
{
    for (const Setting *setting = model_ops[call->study->model].settings; names && setting->name;
         setting++) {
        if (choice_find(names, setting->name) < 0 || has_default_value(call, setting) ||
            option_get_text(call, setting->name, nullptr) ||
            (setting->alias && option_get_text(call, setting->alias, nullptr)))
            continue;
        study_assign_setting(call->study_pool, call_edit_study(call), setting,
                             setting->default_text, nullptr);
        buffer_append_item(reset_names, ", ", setting->name);
        reset_settings(call, setting->dependents, reset_names);
    }
}

bool call_assign_settings(Call *call)
{
    const Setting *table = model_ops[call->study->model].settings;
    StringBuffer line = {.pool = call->scratch}, reset_names = {.pool = call->scratch};
    buffer_append_format(&line, "%s", call->command->name);
    bool has_file = false;
    for (size_t i = 0; i < call->option_count; i++) {
        const Argument *argument = &call->options[i];
        if (command_find_option(call->command, argument->name))
            continue;
        const Setting *setting = settings_find(table, argument->name, call->error);
        if (setting && strcmp(argument->name, setting->name) != 0 &&
            option_get_text(call, setting->name, nullptr))
            return FAIL(call->error, "give %s or %s, not both", setting->name, argument->name);
        const char *value = setting ? convert_value(call, setting, argument) : nullptr;
        if (!value || !study_assign_setting(call->study_pool, call_edit_study(call), setting, value,
                                            call->error))
            return false;
        if (!has_default_value(call, setting) || strcmp(value, "0") == 0)
            reset_settings(call, setting->replaces, &reset_names);
        has_file |= setting->accepts_file;
        buffer_append_format(&line, " %s=%s", setting->name, command_quote(call->scratch, value));
    }
    if (has_file &&
        line.length < MAX_COMMAND_LENGTH) /* so that the script does not depend on the file */
        call->script_line = line.bytes;
    if (reset_names.length)
        result_add_note(call->result, "Replaced, and reset to the default: %s.", reset_names.bytes);
    return true;
}
