/* Readline setup shared by both prompts: history, completion and terminal queries. */
#pragma once

#include "context/result.h"
#include "session/complete.h"

typedef struct {
    void *context;
    Completions (*complete)(void *context, Pool *pool, const char *line);
    /* called if there are several candidates */
    void (*list)(void *context, const Completions *completions);
} CompletionHooks;

void prompt_init(CompletionHooks completion_hooks);

/* Binds `sequence` to `handler` in the emacs keymap and both vi keymaps. */
void prompt_bind_key(const char *sequence, int (*handler)(int count, int key));

/* Appends `line` to the readline history and to the history file. */
void prompt_add_history(const char *line);

/* Queries the terminal's sixel support and background colour. The replies arrive asynchronously as
 * key sequences. */
void prompt_query_terminal(void);
bool prompt_has_sixel(void);

typedef enum {
    ANSWER_YES,
    ANSWER_NO,
    ANSWER_OTHER,
} Answer;

/* A blank `line` gives ANSWER_NO. */
Answer prompt_parse_answer(const char *line);

/* True if `line` is blank, or is q, quit or exit, respectively. */
bool prompt_is_blank(const char *line);
bool prompt_is_quit(const char *line);

/* Builds the welcome message: any recovery notice and, if `suggest` is set, example commands. */
Result *prompt_create_welcome(Pool *pool, bool suggest);
