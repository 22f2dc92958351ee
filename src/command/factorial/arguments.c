#include "command/factorial/arguments.h"

#include "session/command_table.h"

#include <string.h>
#include <unistd.h>

/* "@2" is level index 2, for a label with a comma. */
static bool parse_run_item(Factors factors, size_t factor, const char *text, uint8_t *run,
                           Error *error)
{
    const Factor *item = &factors.items[factor];
    double index;
    if (parse_setting(factors, factor, text, run, error))
        return true;
    if (factor_is_numeric(item) || *text != '@' || !text_parse_number(text + 1, &index) ||
        index < 0 || index >= (double)item->level_count)
        return false;
    run[factor] = (uint8_t)index;
    return true;
}

bool parse_run(Pool *pool, Factors factors, const char *word, uint8_t *run, Error *error)
{
    size_t count;
    char **labels = text_split(pool, word, factors.count > 1 ? "," : "", &count);
    if (count != factors.count && factors_have_region(factors))
        return FAIL(error,
                    "'%.60s' is not a run: give the settings of all %zu factors between commas",
                    word, factors.count);
    if (count != factors.count)
        return (strlen(word) == factors.count && run_decode_hex(factors, word, run)) ||
               FAIL(error,
                    "'%.60s' is not a run: give the levels of all %zu factors between commas, or "
                    "a digit for each that counts its levels from 0",
                    word, factors.count);
    for (size_t f = 0; f < count; f++)
        if (!parse_run_item(factors, f, labels[f], run, error))
            return false;
    return true;
}

bool parse_run_arguments(Call *call, Runs *runs)
{
    const Factors factors = call->study->factorial.factors;
    const size_t run_size = factors_get_run_size(factors);
    uint8_t *levels = NEW(call->scratch, uint8_t, size_multiply(call->word_count, run_size));
    *runs = (Runs){call->word_count, levels};
    for (size_t r = 0; r < runs->count; r++)
        if (!parse_run(call->scratch, factors, call->words[r], levels + r * run_size, call->error))
            return false;
    return true;
}

bool is_run_file_argument(const Call *call)
{
    if (call->word_count != 1)
        return false;
    const char *word = call->words[0];
    uint8_t run[MAX_RUN_SIZE];
    if (parse_run(call->scratch, call->study->factorial.factors, word, run, nullptr))
        return false;
    return access(word, F_OK) == 0 || (!strchr(word, ',') && word[strspn(word, "0123456789")]);
}

static bool is_declared_option(const Command *command, const char *name)
{
    const Option *option;
    for (size_t n = 0; (option = command_get_option(command, n)); n++)
        if (strcmp(option->name, name) == 0)
            return true;
    return false;
}

bool reject_factor_options(const Call *call)
{
    for (size_t i = 0; i < call->option_count; i++)
        if (!is_declared_option(call->command, call->options[i].name))
            return FAIL(call->error, "'%s %.60s' has no option '%.60s'; see `help %s`",
                        call->command->name, call->words[0], call->options[i].name,
                        call->command->name);
    return true;
}

bool parse_run_options(Call *call, const char *extra_option, uint8_t *run, size_t *named_count)
{
    const Factors factors = call->study->factorial.factors;
    memset(run, ANY_LEVEL, factors.count);
    *named_count = 0;
    for (const Argument *argument = call->options; argument < call->options + call->option_count;
         argument++) {
        const bool is_declared = is_declared_option(call->command, argument->name);
        if (is_declared && factor_find(factors, argument->name, nullptr) != NOT_FOUND)
            return FAIL(call->error,
                        "%s= is both a factor and an option of '%s'; write the factor in capitals",
                        argument->name, call->command->name);
        if (is_declared || (extra_option && strcmp(argument->name, extra_option) == 0))
            continue;
        const size_t f = factor_find(factors, argument->name, call->error);
        if (f == NOT_FOUND)
            return false;
        if (run[f] != ANY_LEVEL)
            return FAIL(call->error, "factor '%s' is given twice", factors.items[f].name);
        if (!parse_setting(factors, f, argument->value, run, call->error))
            return false;
        ++*named_count;
    }
    return true;
}
