/* Tab completion of command lines. */
#pragma once

#include "study/study.h"

/* A snapshot of the study data that completion needs, usable while a command runs. */
typedef struct {
    Model model;
    size_t factor_count;
    const char *const *factors;
} CompletionContext;

typedef struct {
    size_t start; /* byte offset of the text to replace; after the quote if one is open */
    bool quoted;  /* a quote is open */
    size_t count;
    const char **words; /* options end in '=', directories in '/' */
} Completions;

/* `line` is the text before the cursor. */
Completions complete_line(Pool *pool, const CompletionContext *context, const char *line);
