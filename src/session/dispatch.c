#include "session/dispatch.h"

#include "base/hash.h"
#include "io/file/file.h"
#include "session/command_table.h"
#include "session/model_ops.h"
#include "session/output.h"
#include "session/response_scope.h"

#include <math.h>
#include <string.h>

constexpr double MAX_COUNT = 1e9;

static bool check_value(const char *name, const char *value, ValueKind kind, const char *choices,
                        Error *error)
{
    double number;
    const bool numeric = text_parse_number(value, &number);
    if (kind == VALUE_NUMBER && !numeric)
        return FAIL(error, "%s must be a number, not '%.60s'", name, value);
    if (kind == VALUE_POSITIVE && !(numeric && number > 0))
        return FAIL(error, "%s must be a number above 0, not '%.60s'", name, value);
    if (kind == VALUE_COUNT && !(numeric && number >= 1 && number == floor(number)))
        return FAIL(error, "%s must be a whole number from 1, not '%.60s'", name, value);
    if (kind == VALUE_COUNT && number > MAX_COUNT)
        return FAIL(error, "%s is too large: %.60s", name, value);
    if (kind == VALUE_BOOL || kind == VALUE_CHOICE)
        return choice_check(name, kind == VALUE_BOOL ? "yes|no" : choices, value, error);
    return true;
}

static bool reject_option(const Call *call, const char *name)
{
    const Command *command = call->command;
    StringBuffer known = {.pool = call->scratch};
    const Option *option;
    for (size_t n = 0; (option = command_get_option(command, n)); n++)
        buffer_append_item(&known, ", ", option->name);
    const size_t options_length = known.length;
    if (command->takes_settings)
        for (const Setting *setting = model_ops[call->study->model].settings; setting->name;
             setting++)
            buffer_append_item(&known, ", ", setting->name);
    size_t count;
    char **names = text_split(call->scratch, buffer_get_string(&known), ", ", &count);
    const char *suggestion = text_find_closest_match(name, (const char *const *)names, count);
    if (suggestion && *suggestion)
        return FAIL(call->error, "'%s' has no option '%.60s'; did you mean '%s'?", command->name,
                    name, suggestion);
    if (options_length)
        return FAIL(call->error, "'%s' has no option '%.60s'; it takes %.*s", command->name, name,
                    (int)options_length, known.bytes);
    return FAIL(call->error, "'%s' has no option '%.60s'; see `help %s`", command->name, name,
                command->name);
}

static bool check_options(const Call *call)
{
    const Command *command = call->command;
    InternTable seen = {.pool = call->scratch};
    for (size_t i = 0; i < call->option_count; i++) {
        const Argument *argument = &call->options[i];
        const size_t old_count = seen.count;
        if (intern_add_string(&seen, argument->name) < old_count &&
            strcmp(argument->name, "where") != 0)
            return FAIL(call->error, "option '%.60s' is given twice", argument->name);
        const Option *option = command_find_option(command, argument->name);
        if (option && !*argument->value)
            return FAIL(call->error, "%s= needs a value, with no space before it", option->name);
        if (option &&
            !check_value(option->name, argument->value, option->kind, option->choices, call->error))
            return false;
        if (!option && !command->any_options &&
            !(strcmp(argument->name, "response") == 0 && accepts_response_option(call)) &&
            !(command->takes_settings &&
              settings_find(model_ops[call->study->model].settings, argument->name, call->error)))
            return reject_option(call, argument->name);
    }
    return true;
}

static bool check_positional_arguments(const Call *call)
{
    const Command *command = call->command;
    if (call->word_count < command->syntax.min_count)
        return FAIL(call->error, "'%s' needs %s", command->name, command->syntax.usage);
    if (call->word_count > command->syntax.max_count)
        return FAIL(call->error,
                    "'%s' did not expect '%.60s'; options are written name=value, "
                    "and a word with spaces goes in double quotes",
                    command->name, call->words[command->syntax.max_count]);
    for (size_t i = 0; i < call->word_count; i++)
        if (!check_value(command->name, call->words[i], command->syntax.kind,
                         command->syntax.choices, call->error))
            return false;
    return true;
}

static bool is_path_kind(ValueKind kind)
{
    return kind == VALUE_FILE || kind == VALUE_DATA || kind == VALUE_LESSON;
}

/* Expands "~/" in path arguments, as no shell does. The script records the unexpanded line. */
static void expand_paths(Call *call)
{
    const char **words = COPY(call->scratch, const char *, call->words, call->word_count);
    Argument *options = COPY(call->scratch, Argument, call->options, call->option_count);
    for (size_t i = 0; i < call->word_count && is_path_kind(call->command->syntax.kind); i++)
        words[i] = expand_home_path(call->scratch, words[i]);
    for (size_t i = 0; i < call->option_count; i++) {
        const Option *option = command_find_option(call->command, options[i].name);
        if (option && is_path_kind(option->kind))
            options[i].value = expand_home_path(call->scratch, options[i].value);
    }
    call->words = words;
    call->options = options;
}

bool call_bind(Call *call, const Statement *statement)
{
    if (!statement->word_count)
        return FAIL(call->error, "there is no command");
    const char *second = statement->word_count > 1 ? statement->words[1] : nullptr;
    call->command = command_find(call->study->model, statement->words[0], second, call->error);
    if (!call->command)
        return false;
    const size_t name_word_count = strchr(call->command->name, ' ') ? 2 : 1;
    call->line = call->script_line = statement->text;
    call->words = statement->words + name_word_count;
    call->word_count = statement->word_count - name_word_count;
    call->options = statement->options;
    call->option_count = statement->option_count;
    expand_paths(call);
    return check_positional_arguments(call) && check_options(call);
}

static bool run_handler(Call *call, Figure *figure)
{
    if (!call->command->draw)
        return call->command->run(call);
    Figure local_figure = {};
    Figure *target = figure ? figure : &local_figure;
    *target = (Figure){.pool = call->scratch};
    return call->command->draw(call, target) && (figure || output_figure(call, target));
}

bool call_run(Call *call, Figure *figure)
{
    return run_in_response_scope(call, figure, run_handler);
}

const Result *call_run_nested(Call *call, const char *line, Figure *figure)
{
    Call inner = *call;
    inner.working_copy = nullptr;
    inner.result = result_create(call->scratch);
    Statement statement;
    if (!parse_statement(call->scratch, &line, &statement, call->error) ||
        !call_bind(&inner, &statement) || !call_run(&inner, figure))
        return nullptr;
    if (inner.working_copy)
        *call_edit_study(call) = *inner.working_copy;
    return inner.result;
}

const char *option_get_text(const Call *call, const char *name, const char *default_value)
{
    for (size_t i = 0; i < call->option_count; i++)
        if (strcmp(call->options[i].name, name) == 0)
            return call->options[i].value;
    return default_value;
}

bool has_any_option(const Call *call, const Option *options)
{
    for (const Option *option = options; option->name; option++)
        if (option_get_text(call, option->name, nullptr))
            return true;
    return false;
}

double option_get_number(const Call *call, const char *name, double default_value)
{
    double number;
    return text_parse_number(option_get_text(call, name, ""), &number) ? number : default_value;
}

double option_get_variance(const Call *call, const char *name, const char *sd_name,
                           double default_value)
{
    const double sd = option_get_number(call, sd_name, NAN);
    return option_get_number(call, name, isnan(sd) ? default_value : sd * sd);
}

size_t option_get_count(const Call *call, const char *name, size_t default_value)
{
    const double number = option_get_number(call, name, NAN);
    return number >= 0 && number <= MAX_COUNT ? (size_t)number : default_value;
}

bool option_get_bool(const Call *call, const char *name, bool default_value)
{
    return choice_find("yes|no", option_get_text(call, name, default_value ? "yes" : "no")) == 0;
}

int option_get_choice(const Call *call, const char *name, int default_value)
{
    const char *value = option_get_text(call, name, nullptr);
    const Option *option = command_find_option(call->command, name);
    return value && option ? choice_find(option->choices, value) : default_value;
}
