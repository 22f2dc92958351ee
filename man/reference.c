/* Prints the reference sections of the manual page as roff, from the key, command and setting
 * tables. */
#include "session/command_table.h"
#include "session/model_ops.h"

#include <stdio.h>
#include <stdlib.h>

/* Prints `text` as one escaped roff line, with backquoted spans in bold. */
static void print_roff_text(const char *text)
{
    bool is_in_code = false;
    fputs("\\&", stdout);
    for (; *text; text++)
        if (*text == '`')
            fputs((is_in_code = !is_in_code) ? "\\fB" : "\\fP", stdout);
        else if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else if (*text == '-')
            fputs("\\-", stdout);
        else
            putchar(*text);
    putchar('\n');
}

static void print_roff_item(Pool *pool, const char *term, const char *text)
{
    puts(".TP");
    print_roff_text(pool_format(pool, "`%s`", term));
    print_roff_text(text);
}

static void print_command_reference(Pool *pool, const Command *command)
{
    const Model model = command->models == FOR_GP ? MODEL_GP : MODEL_FACTORIAL;
    print_roff_item(pool, describe_usage(pool, command),
                    command->models == FOR_BOTH
                        ? command->summary
                        : pool_format(pool, "%s (%s)", command->summary, model_ops[model].title));
    puts(".RS");
    if (command->details) {
        puts(".PP");
        print_roff_text(command->details);
    }
    const Option *option;
    for (size_t n = 0; (option = command_get_option(command, n)); n++)
        print_roff_item(pool, describe_option(pool, option), option->summary);
    if (command->takes_settings)
        print_roff_item(pool, "SETTING=VALUE", "any of the model's settings");
    if (command->example) {
        puts(".PP");
        print_roff_text(pool_format(pool, "Example: `%s`", command->example));
    }
    puts(".RE");
}

int main(void)
{
    Pool *pool = pool_new();
    puts(".SH KEYS");
    for (const KeyHelp *key = key_help; key->name; key++)
        print_roff_item(pool, key->name, key->description);
    puts(".SH COMMANDS");
    for (HelpTopic topic = 0; topic < TOPIC_COUNT; topic++) {
        printf(".SS %s\n", topic_names[topic]);
        for (size_t i = 0; i < command_count; i++)
            if (command_table[i]->topic == topic)
                print_command_reference(pool, command_table[i]);
    }
    puts(".SH SETTINGS");
    for (Model model = 0; model < MODEL_COUNT; model++) {
        printf(".SS The %s\n", model_ops[model].title);
        for (const Setting *setting = model_ops[model].settings; setting->name; setting++)
            print_roff_item(
                pool, describe_setting(pool, setting),
                pool_format(pool, "%s (at first `%s`)", setting->summary, setting->default_text));
    }
    pool_free(pool);
    return fclose(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
