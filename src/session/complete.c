#include "session/complete.h"

#include "io/file/file.h"
#include "io/import/catalogue.h"
#include "io/table/table.h"
#include "session/command_table.h"
#include "session/lesson.h"
#include "session/model_ops.h"
#include "session/parse.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    Pool *pool;
    const CompletionContext *context;
    const char *line;
    Statement statement; /* the command up to the word being completed */
    const char *file;    /* its first positional argument, or nullptr */
    Completions completions;
} Completer;

static const char *get_prefix(const Completer *completer)
{
    return completer->line + completer->completions.start;
}

static void add_completion(Completer *completer, const char *word)
{
    Completions *completions = &completer->completions;
    if (strncmp(word, get_prefix(completer), strlen(get_prefix(completer))) != 0)
        return;
    completions->words =
        RESIZE(completer->pool, const char *, completions->words, completions->count + 1);
    completions->words[completions->count++] = word;
}

static void complete_choices(Completer *completer, const char *choices)
{
    size_t count = 0;
    char **words = choices ? text_split(completer->pool, choices, "|", &count) : nullptr;
    for (size_t i = 0; i < count; i++)
        add_completion(completer, words[i]);
}

static void complete_files(Completer *completer)
{
    Pool *pool = completer->pool;
    const char *text = get_prefix(completer), *slash = strrchr(text, '/');
    const char *stem = slash ? slash + 1 : text;
    const char *directory = pool_format(pool, "%.*s", (int)(stem - text), text);
    DIR *listing = opendir(slash ? expand_home_path(pool, directory) : ".");
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if ((*name == '.' && *stem != '.') || strncmp(name, stem, strlen(stem)) != 0)
            continue;
        struct stat status;
        const bool is_directory =
            !fstatat(dirfd(listing), name, &status, 0) && S_ISDIR(status.st_mode);
        add_completion(completer,
                       pool_format(pool, "%s%s%s", directory, name, is_directory ? "/" : ""));
    }
    closedir(listing);
}

static void complete_data_sets(Completer *completer)
{
    size_t count;
    const DataSet *sets = catalogue_list(completer->pool, completer->context->model, &count);
    for (size_t i = 0; i < count; i++)
        add_completion(completer, sets[i].name);
}

static void complete_lessons(Completer *completer)
{
    size_t count;
    const Lesson *lessons = lesson_list(completer->pool, &count);
    for (size_t i = 0; i < count; i++)
        add_completion(completer, lessons[i].name);
    if (!completer->completions.count)
        complete_files(completer);
}

/* Advances the completion start to the last item of a list such as "A,B" or "A:B". */
static void skip_list_items(Completer *completer, const char *separators)
{
    for (const char *cursor; (cursor = strpbrk(get_prefix(completer), separators));)
        completer->completions.start = (size_t)(cursor + 1 - completer->line);
}

static void complete_columns(Completer *completer)
{
    if (!completer->file)
        return;
    struct stat status;
    const char *path = expand_home_path(completer->pool, completer->file);
    const bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    const DataSet *set =
        catalogue_find(completer->pool, completer->context->model, completer->file);
    if (!is_file && !set)
        return;
    size_t count;
    const char *const *names =
        table_read_header(completer->pool, is_file ? path : set->path, &count);
    skip_list_items(completer, ",");
    for (size_t i = 0; i < count; i++)
        add_completion(completer, names[i]);
}

static void complete_factors(Completer *completer)
{
    skip_list_items(completer, ",:");
    for (size_t i = 0; i < completer->context->factor_count; i++)
        add_completion(completer, completer->context->factors[i]);
}

/* Completes command verbs or, if `verb` is non-null, its subcommands. */
static void complete_commands(Completer *completer, const char *verb)
{
    for (size_t i = 0; i < command_count; i++) {
        const Command *command = command_table[i];
        const char *name = verb ? command_get_subcommand(command, verb) : command->name;
        if (name && command->models & 1U << completer->context->model)
            add_completion(completer,
                           pool_format(completer->pool, "%.*s", (int)strcspn(name, " "), name));
    }
}

static void complete_values(Completer *completer, ValueKind kind, const char *choices)
{
    complete_choices(completer, kind == VALUE_BOOL ? "yes|no" : choices);
    if (kind == VALUE_DATA)
        complete_data_sets(completer);
    if (kind == VALUE_FILE || kind == VALUE_DATA)
        complete_files(completer);
    else if (kind == VALUE_COLUMN)
        complete_columns(completer);
    else if (kind == VALUE_FACTOR)
        complete_factors(completer);
    else if (kind == VALUE_COMMAND)
        complete_commands(completer, completer->file);
    else if (kind == VALUE_LESSON)
        complete_lessons(completer);
}

static void complete_option_name(Completer *completer, const char *name)
{
    for (size_t i = 0; i < completer->statement.option_count; i++)
        if (strcmp(completer->statement.options[i].name, name) == 0)
            return;
    add_completion(completer, pool_format(completer->pool, "%s=", name));
}

/* Completes option and setting names or, if `name` is non-null, its values. */
static void complete_options(Completer *completer, const Command *command, const char *name)
{
    const Option *option;
    for (size_t n = 0; (option = command_get_option(command, n)); n++)
        if (!name)
            complete_option_name(completer, option->name);
        else if (strcmp(name, option->name) == 0)
            complete_values(completer, option->kind, option->choices);
    /* With an empty prefix, omit the settings so that the command's own options stay visible. */
    if (!command->takes_settings ||
        (!name && !*get_prefix(completer) && completer->completions.count))
        return;
    for (const Setting *setting = model_ops[completer->context->model].settings; setting->name;
         setting++)
        if (!name) {
            complete_option_name(completer, setting->name);
            if (setting->alias)
                complete_option_name(completer, setting->alias);
        } else if (strcmp(name, setting->name) == 0 && setting->accepts_file) {
            complete_values(completer, VALUE_FILE, nullptr);
        } else if (strcmp(name, setting->name) == 0) {
            complete_choices(completer, setting->choices ? setting->choices : setting->nan_keyword);
        }
}

static void complete_arguments(Completer *completer, const char *option)
{
    const Statement *statement = &completer->statement;
    if (statement->word_count == 1 && !statement->option_count && !option)
        complete_commands(completer, statement->words[0]);
    const Command *command =
        command_find(completer->context->model, statement->words[0],
                     statement->word_count > 1 ? statement->words[1] : nullptr, nullptr);
    if (!command)
        return;
    const size_t name_words = strchr(command->name, ' ') ? 2 : 1;
    const size_t argument_count = statement->word_count - name_words,
                 old_count = completer->completions.count;
    completer->file = argument_count ? statement->words[name_words] : nullptr;
    if (!option && argument_count < command->syntax.max_count)
        complete_values(completer, command->syntax.kind,
                        argument_count && command->syntax.kind == VALUE_COMMAND
                            ? nullptr
                            : command->syntax.choices);
    if (argument_count || completer->completions.count == old_count)
        complete_options(completer, command, option);
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_unique(Completions *completions)
{
    if (!completions->count)
        return;
    qsort(completions->words, completions->count, sizeof *completions->words, compare_words);
    size_t kept = 1;
    for (size_t i = 1; i < completions->count; i++)
        if (strcmp(completions->words[i], completions->words[kept - 1]) != 0)
            completions->words[kept++] = completions->words[i];
    completions->count = kept;
}

Completions complete_line(Pool *pool, const CompletionContext *context, const char *line)
{
    Completer completer = {.pool = pool, .context = context, .line = line};
    Completions *completions = &completer.completions;
    size_t statement = 0, word = 0;
    const char *option = nullptr;
    for (size_t i = 0; line[i]; i++) {
        completions->quoted ^= line[i] == '"';
        if (completions->quoted ? line[i] != '"'
                                : !strchr("; \t=#", line[i]) || (line[i] == '=' && option))
            continue;
        if (line[i] == '#')
            return *completions;
        completions->start = i + 1;
        if (line[i] == '=') {
            option = pool_format(pool, "%.*s", (int)(i - word), line + word);
        } else if (!completions->quoted) {
            statement = line[i] == ';' ? i + 1 : statement;
            word = i + 1;
            option = nullptr;
        }
    }
    const char *head = pool_format(pool, "%.*s", (int)(word - statement), line + statement);
    if (!parse_statement(pool, &head, &completer.statement, nullptr))
        return *completions;
    if (completer.statement.word_count)
        complete_arguments(&completer, option);
    else if (!option)
        complete_commands(&completer, nullptr);
    sort_unique(completions);
    return *completions;
}
