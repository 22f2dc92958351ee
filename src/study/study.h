/* All user state, as plain values. Fits are caches derived from it.
 *
 * Data that a study points to are immutable: a command edits a shallow copy and points it at new
 * arrays. A copy is therefore a snapshot, which provides undo and rollback on failure. */
#pragma once

#include "study/factorial_study.h"
#include "study/gp_study.h"

typedef enum {
    MODEL_GP,
    MODEL_FACTORIAL,
    MODEL_COUNT,
} Model;

#define MODEL_NAMES "gp|factorial"

constexpr uint64_t MAX_SEED = (UINT64_C(1) << 53) - 1; /* a JSON number holds it exactly */

/* Linked list of the commands that built the study, newest first. */
typedef struct ScriptLine {
    const char *command;
    const struct ScriptLine *previous;
} ScriptLine;

typedef struct {
    uint64_t seed;         /* at most MAX_SEED */
    uint64_t initial_seed; /* seed at the start of the script */
    Model model;
    GpStudy gp;
    FactorialStudy factorial;
    const ScriptLine *script;
} Study;

Study study_create(uint64_t seed);
