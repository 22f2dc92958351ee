#include "ui/batch.h"

#include "io/file/file.h"
#include "session/parse.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

constexpr int MAX_SCRIPT_LENGTH = 64 << 20; /* bytes */

static bool run_action(Session *session, StartupAction action, Error *error)
{
    if (action.kind == STARTUP_COMMANDS)
        return session_run(session, action.text, error);
    if (strcmp(action.text, "-") == 0)
        return batch_run_stdin(session, error);
    SCOPED_POOL(pool);
    const char *script = file_read(pool, action.text, MAX_SCRIPT_LENGTH, nullptr, error);
    return script && session_run_script(session, action.text, script, error);
}

bool batch_run_startup_actions(Session *session, const CommandLineOptions *options, Error *error)
{
    for (size_t i = 0; i < options->action_count && !session->quit; i++)
        if (!run_action(session, options->actions[i], error))
            return false;
    return true;
}

/* Unlike getline, fails at MAX_COMMAND_LENGTH instead of exhausting memory. */
static bool read_line(StringBuffer *line, Error *error)
{
    for (int byte; (byte = getchar()) != EOF && byte != '\n';) {
        if (!byte)
            return FAIL(error, "this is not text: it holds a zero byte");
        if (line->length == MAX_COMMAND_LENGTH)
            return FAIL(error, "the line is longer than %d bytes", MAX_COMMAND_LENGTH);
        buffer_append_bytes(line, &(char){(char)byte}, 1);
    }
    return !ferror(stdin) || FAIL(error, "%s", errno == EINTR ? "cancelled" : strerror(errno));
}

/* True if stdout has failed and the study has no changes to save. Without this test, infinite input
 * would never terminate. */
static bool should_stop_reading(const Session *session)
{
    return ferror(stdout) && !session->history->previous;
}

bool batch_run_stdin(Session *session, Error *error)
{
    bool ok = true;
    for (size_t line_number = 1;
         ok && !session->quit && !feof(stdin) && !should_stop_reading(session); line_number++) {
        SCOPED_POOL(pool);
        StringBuffer line = {.pool = pool};
        ok = read_line(&line, error) &&
             session_run(session, skip_byte_order_mark(buffer_get_string(&line)), error);
        if (!ok)
            error_add_prefix(error, "standard input, line %zu", line_number);
    }
    return ok;
}
