#include "session/command_table.h"

#include "session/model_ops.h"
#include "session/output.h"

#include <string.h>

const Option *command_get_option(const Command *command, size_t n)
{
    const Option *const lists[] = {command->options, command->shared_options,
                                   command->draw ? plot_options : nullptr};
    for (size_t list = 0; list < 3; list++)
        for (const Option *option = lists[list]; option && option->name; option++)
            if (n-- == 0)
                return option;
    return nullptr;
}

/* The command's name after `verb`, possibly ""; nullptr if it has a different verb. */
static const char *strip_verb(const Command *command, const char *verb)
{
    const size_t length = strcspn(command->name, " ");
    if (strlen(verb) != length || strncmp(command->name, verb, length) != 0)
        return nullptr;
    return command->name + length + (command->name[length] == ' ');
}

const char *command_get_subcommand(const Command *command, const char *verb)
{
    const char *rest = strip_verb(command, verb);
    return rest && *rest ? rest : nullptr;
}

static const Command *find_exact(ModelMask models, const char *verb, const char *subcommand)
{
    for (size_t i = 0; i < command_count; i++) {
        const char *rest = strip_verb(command_table[i], verb);
        if (rest && (command_table[i]->models & models) && strcmp(rest, subcommand) == 0)
            return command_table[i];
    }
    return nullptr;
}

static const Command *find_longest_match(ModelMask models, const char *first, const char *second)
{
    const Command *command = second ? find_exact(models, first, second) : nullptr;
    return command ? command : find_exact(models, first, "");
}

static void set_lookup_error(Pool *pool, Model model, const char *first, const char *second,
                             Error *error)
{
    const char **verbs = NEW(pool, const char *, command_count);
    const char **subcommands = NEW(pool, const char *, command_count);
    size_t verb_count = 0, subcommand_count = 0;
    StringBuffer choices = {.pool = pool};
    for (size_t i = 0; i < command_count; i++) {
        const Command *command = command_table[i];
        if (!(command->models & 1 << model))
            continue;
        verbs[verb_count++] =
            pool_format(pool, "%.*s", (int)strcspn(command->name, " "), command->name);
        const char *subcommand = command_get_subcommand(command, first);
        if (subcommand) {
            buffer_append_format(&choices, "%s%s", subcommand_count ? ", " : "", subcommand);
            subcommands[subcommand_count++] = subcommand;
        }
    }
    const char *other_model = model_ops[get_other_model(model)].name;
    const Command *other_command = find_longest_match(FOR_BOTH & ~(1 << model), first, second);
    const char *suggestion = !subcommand_count ? text_find_closest_match(first, verbs, verb_count)
                             : second
                                 ? text_find_closest_match(second, subcommands, subcommand_count)
                                 : nullptr;
    if (other_command && (!subcommand_count || strchr(other_command->name, ' ')))
        error_set(error, "'%s' belongs to the %s model; type `model %s` first", other_command->name,
                  other_model, other_model);
    else if (subcommand_count && suggestion)
        error_set(error, "there is no '%s %.60s'; did you mean '%s %s'?", first, second, first,
                  suggestion);
    else if (subcommand_count)
        error_set(error, "%s what? One of: %s", first, choices.bytes);
    else if (suggestion)
        error_set(error, "unknown command '%.60s'; did you mean '%s'?", first, suggestion);
    else
        error_set(error, "unknown command '%.60s'; `help` lists the commands", first);
}

static bool has_subcommands(Model model, const char *verb)
{
    for (size_t i = 0; i < command_count; i++)
        if (command_get_subcommand(command_table[i], verb) &&
            (command_table[i]->models & 1 << model))
            return true;
    return false;
}

const Command *command_find(Model model, const char *first, const char *second, Error *error)
{
    const Command *command = find_longest_match(1 << model, first, second);
    /* In "show stags" the second word is a mistyped subcommand, not an extra argument. */
    if (command && second && !command->syntax.max_count && !strchr(command->name, ' ') &&
        has_subcommands(model, first))
        command = nullptr;
    if (!command) {
        SCOPED_POOL(pool);
        set_lookup_error(pool, model, first, second, error);
    }
    return command;
}

const char *const topic_names[TOPIC_COUNT] = {
    [TOPIC_DATA] = "Data",  [TOPIC_MODEL] = "Model",       [TOPIC_DESIGN] = "Design",
    [TOPIC_PLOT] = "Plots", [TOPIC_TEACHING] = "Teaching", [TOPIC_STUDY] = "Study",
};

const KeyHelp key_help[] = {
    {"Tab", "complete a command, option, value, column or file"},
    {"Up, Down, Ctrl-R", "recall and search earlier commands"},
    {"PgUp, PgDn", "scroll the transcript; Enter also shows more of a long reply"},
    {"Shift-arrows", "scroll by a line, or along a wide table"},
    {"F1", "help"},
    {"F2, Ctrl-T", "switch to the other model"},
    {"F3, Ctrl-O", "zoom each pane in turn; Esc goes back"},
    {"F4", "edit the design by hand"},
    {"F5", "pause a search, or resume it"},
    {"F6, F7", "step a paused search by one proposal, or one temperature"},
    {"Ctrl-C", "stop the command; a search keeps its best design"},
    {"Ctrl-L", "redraw the screen"},
    {"Ctrl-Z", "suspend"},
    {"Ctrl-D", "quit, or leave a lesson"},
    {},
};

const char *describe_usage(Pool *pool, const Command *command)
{
    return command->syntax.usage ? pool_format(pool, "%s %s", command->name, command->syntax.usage)
                                 : command->name;
}

const char *describe_option(Pool *pool, const Option *option)
{
    static const char *const values[] = {
        [VALUE_TEXT] = "TEXT",     [VALUE_NUMBER] = "X",        [VALUE_POSITIVE] = "X",
        [VALUE_COUNT] = "N",       [VALUE_BOOL] = "yes|no",     [VALUE_FILE] = "FILE",
        [VALUE_DATA] = "FILE",     [VALUE_COLUMN] = "COLUMN",   [VALUE_FACTOR] = "FACTOR",
        [VALUE_LESSON] = "LESSON", [VALUE_COMMAND] = "COMMAND", [VALUE_CHOICE] = "",
    };
    const char *value = values[option->kind], *choices = option->choices ? option->choices : "";
    return pool_format(pool, "%s=%s%s%s", option->name, value, *value && *choices ? "|" : "",
                       choices);
}

const char *describe_setting(Pool *pool, const Setting *setting)
{
    static const char *const values[] = {[SETTING_NUMBER] = "X",
                                         [SETTING_INTEGER] = "N",
                                         [SETTING_SPANS] = "TIMES",
                                         [SETTING_TABLE] = "X,X,..."};
    const char *value = setting->kind == SETTING_CHOICE ? setting->choices
                        : setting->accepts_file         ? "FILE"
                                                        : values[setting->kind];
    return pool_format(pool, "%s=%s%s%s", setting->name, value, setting->nan_keyword ? "|" : "",
                       setting->nan_keyword ? setting->nan_keyword : "");
}

const Option *command_find_option(const Command *command, const char *name)
{
    const Option *option;
    for (size_t n = 0; (option = command_get_option(command, n)); n++)
        if (strcmp(option->name, name) == 0)
            break;
    return option;
}
