/* Removes subject ids and individual measurements from the contents of a report. */
#pragma once

#include "base/hash.h"
#include "session/command.h"

typedef struct {
    Pool *pool;
    InternTable ids; /* of every subject that the study refers to */
    size_t max_id_length;
} Redactor;

Redactor create_redactor(Pool *pool, const Study *study);

/* Whether `text` names a subject by its id, or a run by its number. */
bool mentions_individual(const Redactor *redactor, const char *text);

/* A copy without the sentences and cells that mention an individual, and without the tables that
 * have a row for each one. */
const Result *redact_result(const Redactor *redactor, const Result *result);

/* A command of the study's script, without the arguments that may be ids or measurements. */
const char *redact_command(const Redactor *redactor, const char *command);
