#include "session/parse.h"

#include <string.h>

#define WHITESPACE " \t\r"

/* Copies one token to *out, unquoted. The first unquoted '=' separates an option's name from its
 * value. */
static bool read_token(const char **line, char **out, Argument *token, Error *error)
{
    const char *cursor = *line;
    char *end = *out;
    *token = (Argument){.value = end};
    bool quoted = false;
    for (; *cursor && *cursor != '\n' && (quoted || !strchr(WHITESPACE ";", *cursor)); cursor++) {
        if (*cursor == '"' && quoted && cursor[1] == '"') {
            *end++ = *cursor++;
        } else if (*cursor == '"') {
            quoted = !quoted;
        } else if (*cursor == '=' && !quoted && !token->name && end > *out) {
            *end++ = '\0';
            *token = (Argument){*out, end};
        } else {
            *end++ = *cursor;
        }
    }
    *end++ = '\0';
    *line = cursor;
    *out = end;
    return !quoted || FAIL(error, "a double quote is not closed");
}

/* The byte count up to the first unquoted semicolon or the end of `line`. */
static size_t get_statement_length(const char *line)
{
    size_t length = 0;
    for (bool quoted = false; line[length] && line[length] != '\n'; length++) {
        quoted ^= line[length] == '"';
        if (length > MAX_COMMAND_LENGTH || (line[length] == ';' && !quoted))
            break;
    }
    return length;
}

bool parse_statement(Pool *pool, const char **line, Statement *statement, Error *error)
{
    const char *start = *line + strspn(*line, WHITESPACE), *cursor = start, *last = start;
    const size_t length = get_statement_length(start);
    if (length > MAX_COMMAND_LENGTH)
        return FAIL(error, "a command may be at most %d bytes long", MAX_COMMAND_LENGTH);
    *statement = (Statement){.words = NEW(pool, const char *, length / 2 + 1),
                             .options = NEW(pool, Argument, length / 2 + 1)};
    char *out = NEW(pool, char, length + 1);
    while (*cursor && !strchr(";\n#", *cursor)) {
        Argument token;
        if (!read_token(&cursor, &out, &token, error))
            return false;
        if (token.name)
            statement->options[statement->option_count++] = token;
        else
            statement->words[statement->word_count++] = token.value;
        last = cursor;
        cursor += strspn(cursor, WHITESPACE);
    }
    if (*cursor == '#')
        cursor += strcspn(cursor, "\n");
    *line = cursor + (*cursor != '\0');
    statement->text = pool_format(pool, "%.*s", (int)(last - start), start);
    if (statement->option_count && !statement->word_count)
        return FAIL(error, "a command starts with a verb; did you mean `set %.200s`?",
                    statement->text);
    return true;
}
