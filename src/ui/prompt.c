#include "ui/prompt.h"

#include "config.h"
#include "io/file/file.h"
#include "plot/palette.h"
#include "session/storage.h"
#include "ui/terminal.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

constexpr int MAX_HISTORY_LINES = 1000;
constexpr int MAX_REPLY_LENGTH = 128; /* bytes of a terminal reply */

static CompletionHooks hooks;
static bool has_sixel;

static const char *get_history_path(Pool *pool)
{
    const char *directory = get_state_directory(pool, true);
    return directory ? pool_format(pool, "%s/history", directory) : nullptr;
}

void prompt_add_history(const char *line)
{
    const HIST_ENTRY *last = history_get(history_base + history_length - 1);
    if (prompt_is_blank(line) || (last && strcmp(last->line, line) == 0))
        return;
    add_history(line);
    using_history();
    SCOPED_POOL(pool);
    const char *path = get_history_path(pool);
    const int file = path ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file >= 0 && close(file) == 0)
        append_history(1, path);
}

/* The byte length of the common prefix of the sorted completions, cut at a UTF-8 character
 * boundary. */
static size_t get_common_prefix_length(const Completions *completions)
{
    const char *first = completions->words[0], *last = completions->words[completions->count - 1];
    size_t length = 0;
    while (first[length] && first[length] == last[length])
        length++;
    while (length && (first[length] & 0xC0) == 0x80)
        length--;
    return length;
}

static void insert_completion(Pool *pool, const Completions *completions)
{
    const char *word = pool_format(pool, "%.*s", (int)get_common_prefix_length(completions),
                                   completions->words[0]);
    const bool is_complete =
        completions->count == 1 && *word && !strchr("=/", word[strlen(word) - 1]);
    const bool opens_quote = !completions->quoted && strpbrk(word, " ;#");
    const bool closes_quote = is_complete && (completions->quoted || opens_quote);
    rl_delete_text((int)completions->start, rl_point);
    rl_point = (int)completions->start;
    rl_insert_text(pool_format(pool, "%s%s%s%s", opens_quote ? "\"" : "", word,
                               closes_quote ? "\"" : "", is_complete ? " " : ""));
}

static int handle_tab(int count, int key)
{
    (void)count, (void)key;
    SCOPED_POOL(pool);
    const Completions completions =
        hooks.complete(hooks.context, pool, pool_format(pool, "%.*s", rl_point, rl_line_buffer));
    if (completions.count)
        insert_completion(pool, &completions);
    if (completions.count > 1)
        hooks.list(hooks.context, &completions);
    return 0;
}

/* Reads the rest of a terminal reply, up to a byte in `terminators`. */
static void read_terminal_reply(char reply[MAX_REPLY_LENGTH], const char *terminators)
{
    memset(reply, 0, MAX_REPLY_LENGTH);
    for (int i = 0, key; i + 1 < MAX_REPLY_LENGTH && (key = rl_read_key()) > 0; i++)
        if (strchr(terminators, reply[i] = (char)key))
            break;
}

/* Parses the device attributes reply "ESC [ ? 62 ; 4 ; 22 c", where a 4 after the first number
 * means sixel. Sixel also needs the cell size, and is disabled under tmux, whose outer terminal may
 * lack it. */
static int handle_device_attributes(int count, int key)
{
    (void)count, (void)key;
    char reply[MAX_REPLY_LENGTH];
    read_terminal_reply(reply, "c\r\n");
    has_sixel = (strstr(reply, ";4;") || strstr(reply, ";4c")) && terminal_get_size().cell_height &&
                !getenv("TMUX");
    return 0;
}

/* Parses the reply "ESC ] 11 ; rgb:ffff/ffff/dddd". The green channel approximates luminance. */
static int handle_background_reply(int count, int key)
{
    (void)count, (void)key;
    char reply[MAX_REPLY_LENGTH];
    read_terminal_reply(reply, "\a\\\r\n");
    const char *green = strchr(reply, '/');
    if (green)
        palette_set_background(green[1] >= '8' ? BACKGROUND_LIGHT : BACKGROUND_DARK);
    return 0;
}

void prompt_query_terminal(void)
{
    if (terminal_has_colour())
        dprintf(STDOUT_FILENO, "\033]11;?\033\\\033[c");
}

bool prompt_has_sixel(void)
{
    return has_sixel;
}

void prompt_bind_key(const char *sequence, int (*handler)(int count, int key))
{
    static const char *const keymaps[] = {"emacs", "vi-insert", "vi-command"};
    for (size_t i = 0; i < COUNT_OF(keymaps); i++)
        rl_bind_keyseq_in_map(sequence, handler, rl_get_keymap_by_name(keymaps[i]));
}

void prompt_init(CompletionHooks completion_hooks)
{
    hooks = completion_hooks;
    rl_readline_name = "nextrun";
    rl_change_environment = 0;
    rl_initialize();
    prompt_bind_key("\t", handle_tab);
    prompt_bind_key("\\e[?", handle_device_attributes);
    prompt_bind_key("\\e]11;", handle_background_reply);
    stifle_history(MAX_HISTORY_LINES);
    SCOPED_POOL(pool);
    const char *path = get_history_path(pool);
    if (path && read_history(path) == 0 && history_base > MAX_HISTORY_LINES)
        history_truncate_file(path, MAX_HISTORY_LINES);
    using_history();
}

static bool is_one_of(const char *line, const char *choices)
{
    char word[8], extra;
    return sscanf(line, "%7s %c", word, &extra) == 1 && choice_find(choices, word) >= 0;
}

bool prompt_is_blank(const char *line)
{
    return !line[strspn(line, " \t")];
}

bool prompt_is_quit(const char *line)
{
    return is_one_of(line, "q|quit|exit");
}

Answer prompt_parse_answer(const char *line)
{
    if (is_one_of(line, "y|Y|yes|Yes|YES"))
        return ANSWER_YES;
    return prompt_is_blank(line) || is_one_of(line, "n|N|no|No|NO") ? ANSWER_NO : ANSWER_OTHER;
}

Result *prompt_create_welcome(Pool *pool, bool suggest)
{
    Result *result = result_create(pool);
    result_add_heading(result, "%s: plan the next stage of an experiment", PACKAGE_STRING);
    if (suggest)
        result_add_verbatim(
            result, nullptr,
            "\n"
            "  load chickweight             a real study; `load` alone lists more\n"
            "  design subjects=5 visits=3   when to measure the next five subjects\n"
            "  plot trajectories            the curves so far, with their uncertainty\n"
            "  model factorial              factors and levels, in place of curves\n"
            "  lesson                       guided lessons in Bayesian design\n"
            "  help                         all the commands; Tab completes them");
    const char *notice = format_recovery_notice(pool);
    if (notice)
        result_warn(result, "%s", notice);
    return result;
}
