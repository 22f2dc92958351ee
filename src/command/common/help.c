/* The help command, generated from the command and settings tables. */
#include "command/common/commands.h"
#include "session/model_ops.h"
#include "session/parse.h"

#include <string.h>

constexpr int TOPIC_COLUMN = 10;
constexpr int USAGE_COLUMN = 22;
constexpr int MIN_TEXT_WIDTH = 24; /* minimum columns for a definition's text */

/* Adds `term`, with `text` wrapped beside it starting at `column`. */
static void add_definition(Call *call, const char *term, size_t column, const char *text)
{
    const size_t width = call->terminal_width;
    const size_t available_width =
        width > column + MIN_TEXT_WIDTH ? width - column : MIN_TEXT_WIDTH;
    StringBuffer lines = {.pool = call->scratch};
    if (strlen(term) >= column) {
        buffer_append_format(&lines, "%s\n", term);
        term = "";
    }
    do {
        const char *line = text;
        const int length = (int)wrap_line(&text, available_width);
        buffer_append_format(&lines, "%-*s%.*s", (int)column, term, length, line);
        buffer_append_bytes(&lines, "\n", *text != '\0');
        term = "";
    } while (*text);
    result_add_verbatim(call->result, nullptr, buffer_get_string(&lines));
}

static void add_indented_definition(Call *call, const char *term, const char *text)
{
    add_definition(call, pool_format(call->scratch, "  %s", term), USAGE_COLUMN, text);
}

static bool is_for_current_model(const Call *call, const Command *command)
{
    return command->models & 1U << call->study->model;
}

static json_t *encode_command(Pool *pool, const Command *command)
{
    json_t *options = json_array(), *models = json_array();
    const Option *option;
    for (size_t n = 0; (option = command_get_option(command, n)); n++)
        json_array_append_new(options, json_string(option->name));
    for (int model = 0; model < MODEL_COUNT; model++)
        if (command->models & 1U << model)
            json_array_append_new(models, json_string(model_ops[model].name));
    return json_pack("{ss so ss ss ss? ss? so}", "name", command->name, "models", models, "usage",
                     describe_usage(pool, command), "summary", command->summary, "details",
                     command->details, "example", command->example, "options", options);
}

static void add_commands_json(Call *call)
{
    json_t *commands = json_array();
    for (size_t i = 0; i < command_count; i++)
        if (is_for_current_model(call, command_table[i]))
            json_array_append_new(commands, encode_command(call->scratch, command_table[i]));
    result_add_json(call->result, "commands", commands);
}

/* Lists the commands of `topic`, grouping those with the same verb: "export design|mean". */
static const char *format_topic_commands(const Call *call, HelpTopic topic)
{
    StringBuffer names = {.pool = call->scratch};
    bool *listed = NEW(call->scratch, bool, command_count);
    for (size_t i = 0; i < command_count; i++) {
        const Command *first = command_table[i];
        if (listed[i] || first->topic != topic || !is_for_current_model(call, first))
            continue;
        buffer_append_format(&names, "%s%s", names.length ? ", " : "", first->name);
        const size_t length = strcspn(first->name, " ");
        const char *verb = pool_format(call->scratch, "%.*s", (int)length, first->name);
        for (size_t j = i + 1; first->name[length] && j < command_count; j++) {
            const char *subcommand = command_get_subcommand(command_table[j], verb);
            if (subcommand && command_table[j]->topic == topic &&
                is_for_current_model(call, command_table[j])) {
                buffer_append_format(&names, " | %s", subcommand);
                listed[j] = true;
            }
        }
    }
    return buffer_get_string(&names);
}

static bool show_overview(Call *call)
{
    result_add_heading(call->result, "Commands of the %s", model_ops[call->study->model].title);
    for (HelpTopic topic = 0; topic < TOPIC_COUNT; topic++)
        add_definition(call, topic_names[topic], TOPIC_COLUMN, format_topic_commands(call, topic));
    add_definition(call, "More", TOPIC_COLUMN,
                   "help COMMAND, help commands, help settings, help keys");
    add_commands_json(call);
    return true;
}

static bool list_commands(Call *call)
{
    for (HelpTopic topic = 0; topic < TOPIC_COUNT; topic++) {
        result_add_heading(call->result, "%s", topic_names[topic]);
        for (size_t i = 0; i < command_count; i++)
            if (command_table[i]->topic == topic && is_for_current_model(call, command_table[i]))
                add_indented_definition(call, command_table[i]->name, command_table[i]->summary);
    }
    add_commands_json(call);
    return true;
}

/* Lists the subcommands of `verb`, such as `plot`. Returns false if there are none. */
static bool list_subcommands(Call *call, const char *verb)
{
    json_t *commands = json_array();
    for (size_t i = 0; i < command_count; i++) {
        const Command *command = command_table[i];
        if (!command_get_subcommand(command, verb) || !is_for_current_model(call, command))
            continue;
        if (!json_array_size(commands))
            result_add_heading(call->result, "Kinds of %s", verb);
        add_indented_definition(call, command->name, command->summary);
        json_array_append_new(commands, encode_command(call->scratch, command));
    }
    const bool any = json_array_size(commands) > 0;
    result_add_json(call->result, "commands", commands);
    return any;
}

/* Lists the setting `name`, or all if it is nullptr. Returns false if none matches. */
static bool list_settings(Call *call, const char *name)
{
    json_t *settings = json_array();
    for (const Setting *setting = model_ops[call->study->model].settings; setting->name;
         setting++) {
        if (name && strcmp(name, setting->name) != 0)
            continue;
        if (!json_array_size(settings))
            result_add_heading(call->result, "%s of the %s, for `set`",
                               name ? "A setting" : "Settings",
                               model_ops[call->study->model].title);
        add_indented_definition(call, describe_setting(call->scratch, setting),
                                pool_format(call->scratch, "%s (at first %s)", setting->summary,
                                            setting->default_text));
        json_array_append_new(settings,
                              json_pack("{ss ss ss}", "name", setting->name, "summary",
                                        setting->summary, "initial", setting->default_text));
    }
    const bool any = json_array_size(settings) > 0;
    result_add_json(call->result, "settings", settings);
    return any;
}

static bool list_keys(Call *call)
{
    json_t *keys = json_object();
    result_add_heading(call->result, "Keys of the workbench");
    for (const KeyHelp *key = key_help; key->name; key++) {
        add_indented_definition(call, key->name, key->description);
        json_object_set_new(keys, key->name, json_string(key->description));
    }
    result_add_json(call->result, "keys", keys);
    return true;
}

/* Breaks `example` only between commands, so that it can be pasted. */
static void show_example(Call *call, const char *example)
{
    if (strlen("Example: ") + text_get_width(example) <= call->terminal_width) {
        result_add_note(call->result, "Example: %s", example);
        return;
    }
    result_add_note(call->result, "Example:");
    Statement statement;
    while (*example && parse_statement(call->scratch, &example, &statement, nullptr))
        result_add_verbatim(call->result, nullptr,
                            pool_format(call->scratch, "  %s", statement.text));
}

static void describe_command(Call *call, const Command *command)
{
    Pool *pool = call->scratch;
    result_add_heading(call->result, "%s: %s", describe_usage(pool, command), command->summary);
    if (!is_for_current_model(call, command))
        result_add_note(call->result, "This belongs to the other model; `model` switches.");
    if (command->details)
        result_add_note(call->result, "%s", command->details);
    const Option *option;
    for (size_t n = 0; (option = command_get_option(command, n)); n++)
        add_indented_definition(call, describe_option(pool, option), option->summary);
    if (command->takes_settings)
        add_indented_definition(call, "SETTING=VALUE", "any that `help settings` lists");
    if (command->example)
        show_example(call, command->example);
    result_add_json(call->result, "about", encode_command(pool, command));
}

static const Command *find_in_either_model(Call *call, const char *first, const char *second)
{
    const Model model = call->study->model;
    const Command *command = command_find(model, first, second, call->error);
    return command ? command : command_find(get_other_model(model), first, second, nullptr);
}

static bool run_help(Call *call)
{
    if (!call->word_count)
        return show_overview(call);
    const char *first = call->words[0], *second = call->word_count > 1 ? call->words[1] : nullptr;
    if (strcmp(first, "commands") == 0)
        return list_commands(call);
    if (strcmp(first, "settings") == 0)
        return list_settings(call, nullptr);
    if (strcmp(first, "keys") == 0)
        return list_keys(call);
    const Command *command = find_in_either_model(call, first, second);
    if (command)
        describe_command(call, command);
    const bool has_subcommands = !second && list_subcommands(call, first);
    const bool setting = !second && list_settings(call, first);
    return command || has_subcommands || setting;
}

const Command help_command = {
    .name = "help",
    .models = FOR_BOTH,
    .topic = TOPIC_TEACHING,
    .syntax = {"[COMMAND|SETTING]", 0, 2, VALUE_COMMAND, "commands|settings|keys"},
    .summary = "list the commands, or describe one",
    .details = "Alone, names the commands of the current model. `help commands` says what each "
               "does, `help settings` lists what `set` can change, and `help keys` lists the keys "
               "of the workbench.",
    .example = "help design",
    .run = run_help,
};
