#include "ui/workbench/keys.h"

#include "session/parse.h"
#include "ui/workbench/display.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <readline/readline.h>

constexpr int PASTE_TIMEOUT_MS = 1000; /* a paste ends after this long without input */

static KeyHandlers handlers;

/* Each key's terminfo name, with fallback sequences for terminals that deviate from terminfo. */
static const struct {
    KeyAction action;
    const char *name, *sequences[3];
} bindings[] = {
    {ACTION_HELP, "kf1", {"\033OP", "\033[11~"}},
    {ACTION_MODEL, "kf2", {"\033OQ", "\033[12~", "\024"}},
    {ACTION_ZOOM, "kf3", {"\033OR", "\033[13~", "\017"}},
    {ACTION_EDIT, "kf4", {"\033OS", "\033[14~"}},
    {ACTION_PAUSE, "kf5", {"\033[15~"}},
    {ACTION_STEP, "kf6", {"\033[17~"}},
    {ACTION_STEP_TEMPERATURE, "kf7", {"\033[18~"}},
    {ACTION_PAGE_UP, "kpp", {"\033[5~"}},
    {ACTION_PAGE_DOWN, "knp", {"\033[6~"}},
    {ACTION_LINE_UP, "kri", {"\033[1;2A"}},
    {ACTION_LINE_DOWN, "kind", {"\033[1;2B"}},
    {ACTION_LEFT, "kLFT", {"\033[1;2D"}},
    {ACTION_RIGHT, "kRIT", {"\033[1;2C"}},
    {ACTION_REDRAW, nullptr, {"\014"}},
};

/* Sequence `n` of `binding`, or nullptr; the terminfo sequence is last. */
static const char *get_binding_sequence(size_t binding, size_t n)
{
    if (n < COUNT_OF(bindings->sequences))
        return bindings[binding].sequences[n];
    return bindings[binding].name ? display_get_key_sequence(bindings[binding].name) : nullptr;
}

static int handle_bound_key(int count, int key)
{
    (void)count, (void)key;
    for (size_t i = 0; i < COUNT_OF(bindings); i++)
        for (size_t n = 0; n <= COUNT_OF(bindings->sequences); n++) {
            const char *sequence = get_binding_sequence(i, n);
            if (sequence && strlen(sequence) == (size_t)rl_key_sequence_length &&
                memcmp(sequence, rl_executing_keyseq, strlen(sequence)) == 0) {
                handlers.handle_action(handlers.completion.context, bindings[i].action);
                return 0;
            }
        }
    return 0;
}

static bool wait_for_input(int timeout_ms)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, timeout_ms) > 0;
}

/* Reads a bracketed paste. Unlike readline's handler, it times out if the end marker is missing. */
static void read_paste(StringBuffer *text)
{
    static const char end[] = "\033[201~";
    size_t matched = 0;
    for (char byte; end[matched] && wait_for_input(PASTE_TIMEOUT_MS) && read(0, &byte, 1) == 1;) {
        matched = byte == end[matched] ? matched + 1 : byte == *end;
        if (!matched && byte && text->length < MAX_COMMAND_LENGTH)
            buffer_append_bytes(text, byte == '\r' ? "\n" : byte == '\t' ? " " : &byte, 1);
    }
}

/* Submits the complete pasted lines, and leaves a trailing partial line at the prompt. */
static int handle_paste(int count, int key)
{
    (void)count, (void)key;
    StringBuffer pasted = {.pool = pool_new()};
    read_paste(&pasted);
    const char *rest = buffer_get_string(&pasted), *end = strrchr(rest, '\n');
    if (end) {
        handlers.handle_input(handlers.completion.context,
                              pool_format(pasted.pool, "%.*s%.*s", rl_point, rl_line_buffer,
                                          (int)(end - rest), rest));
        rl_delete_text(0, rl_point);
        rl_point = 0;
        rest = end + 1;
    }
    rl_insert_text(rest);
    pool_free(pasted.pool);
    return 0;
}

static void handle_line(char *line)
{
    if (line)
        handlers.handle_input(handlers.completion.context, line);
    else
        handlers.handle_action(handlers.completion.context, ACTION_QUIT);
    free(line);
}

static void skip_redisplay(void)
{
}

void keys_install_handlers(KeyHandlers new_handlers)
{
    handlers = new_handlers;
    rl_catch_signals = rl_catch_sigwinch = 0;
    rl_prep_term_function = nullptr;
    rl_deprep_term_function = nullptr;
    rl_outstream = fopen("/dev/null", "we");
    prompt_init(handlers.completion);
    /* must follow prompt_init, or Home and End are not bound */
    rl_redisplay_function = skip_redisplay;
    for (size_t i = 0; i < COUNT_OF(bindings); i++)
        for (size_t n = 0; n <= COUNT_OF(bindings->sequences); n++)
            if (get_binding_sequence(i, n))
                prompt_bind_key(get_binding_sequence(i, n), handle_bound_key);
    prompt_bind_key("\\e[200~", handle_paste);
    prompt_bind_key("\\e[", rl_skip_csi_sequence);
    rl_callback_handler_install("", handle_line);
}

void keys_remove_handlers(void)
{
    rl_callback_handler_remove();
}

void keys_read_byte(void)
{
    rl_callback_read_char();
}

bool keys_consume_escape(void)
{
    if (!RL_ISSTATE(RL_STATE_MULTIKEY) || rl_key_sequence_length != 1 ||
        *rl_executing_keyseq != '\033' || wait_for_input(ESCAPE_TIMEOUT_MS))
        return false;
    rl_callback_sigcleanup();
    rl_key_sequence_length = 0;
    return true;
}

bool keys_clear_line(void)
{
    const bool had_text = rl_end > 0;
    rl_free_line_state();
    rl_callback_sigcleanup();
    rl_replace_line("", 1);
    rl_callback_handler_install("", handle_line);
    return had_text;
}

void keys_get_line(const char **line, size_t *point, const char **prompt)
{
    *line = rl_line_buffer;
    *point = (size_t)rl_point;
    *prompt = rl_display_prompt ? rl_display_prompt : "";
}
