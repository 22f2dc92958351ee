/* The bundled lessons. share/lessons/N-NAME.txt is lesson N, and its first line is "# Title".
 * A lesson is a script whose comments are displayed, and in which "# ---" is a pause. */
#pragma once

#include "context/call.h"

constexpr size_t MAX_LESSON_LENGTH = 1 << 20; /* in bytes */

typedef struct {
    const char *number, *name, *title, *path;
} Lesson;

const Lesson *lesson_list(Pool *pool, size_t *count);

/* Plays `script` in a separate session, isolated from the user's study, history and autosave. */
[[nodiscard]] bool lesson_play(Call *call, const char *name, const char *script, bool *finished);
