#include "session/redaction.h"

#include "context/result_items.h"
#include "session/parse.h"

#include <ctype.h>
#include <string.h>

static const char withheld[] = "[withheld]";

/* Only these commands show their arguments, so a new command is withheld until it is listed. */
static const char public_commands[] =
    "seed|model|load|simulate|set|preset|grid|factors|terms|prior|forbid|design|orthogonal|"
    "responses|response|power|arms|foldover|compare|evaluate|plan|discard";

/* A table with one of these columns has rows of individuals. */
static const char individual_columns[] = "subject|id|value|original|reason";

static void add_id(Redactor *redactor, const char *id)
{
    const size_t length = strlen(id);
    intern_add(&redactor->ids, id, length);
    redactor->max_id_length = MAX(redactor->max_id_length, length);
}

Redactor create_redactor(Pool *pool, const Study *study)
{
    Redactor redactor = {pool, .ids.pool = pool};
    const GpData *const sources[] = {study->gp.data, study->gp.design, study->gp.pending,
                                     study->gp.reported};
    for (size_t s = 0; s < COUNT_OF(sources); s++)
        for (size_t i = 0; sources[s] && i < sources[s]->subject_count; i++)
            add_id(&redactor, sources[s]->ids[i]);
    for (size_t i = 0; i < study->gp.corrections.count; i++) /* excluded subjects */
        add_id(&redactor, study->gp.corrections.items[i].id);
    return redactor;
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || (unsigned char)byte > 127;
}

/* Whether `noun`, its plural or either with a capital precedes `position`, but for spaces and
 * quotes. */
static bool follows_noun(const char *text, const char *position, const char *noun)
{
    const char *end = position;
    while (end > text && strchr(" '\"`", end[-1]))
        end--;
    end -= end > text && end[-1] == 's';
    const size_t length = strlen(noun);
    return (size_t)(end - text) >= length && strncasecmp(end - length, noun, length) == 0;
}

/* An id such as 12 or A is also a count or a word, so it needs a context: "subject 12", or a file
 * name such as 12.csv or visit_12. */
static bool is_used_as_id(const char *text, const char *start, size_t length)
{
    const char *end = start + length;
    const bool is_numeric = strspn(start, "0123456789.") >= length;
    const bool has_digit = strcspn(start, "0123456789") < length;
    return (!is_numeric && (has_digit || length > 2)) || follows_noun(text, start, "subject") ||
           (start > text && start[-1] == '_') || *end == '_' ||
           (*end == '.' && isalpha((unsigned char)end[1]));
}

bool mentions_individual(const Redactor *redactor, const char *text)
{
    for (const char *start = text; *start; start++) {
        if (start > text && is_word_byte(start[-1]) && is_word_byte(*start))
            continue;
        if (isdigit((unsigned char)*start) &&
            (follows_noun(text, start, "run") || follows_noun(text, start, "observation")))
            return true;
        for (size_t length = 1; length <= redactor->max_id_length && start[length - 1]; length++)
            if (!(is_word_byte(start[length - 1]) && is_word_byte(start[length])) &&
                intern_find(&redactor->ids, start, length) != NOT_FOUND &&
                is_used_as_id(text, start, length))
                return true;
    }
    return false;
}

static void redact_cell(const Redactor *redactor, ResultCell *cell)
{
    if (cell->kind == CELL_STRING && cell->string && mentions_individual(redactor, cell->string))
        cell->string = withheld;
}

/* Returns nullptr if the whole table is withheld. */
static const ResultTable *redact_table(const Redactor *redactor, const ResultTable *table)
{
    for (size_t j = 0; j < table->column_count; j++)
        if (choice_find(individual_columns, table->columns[j]) >= 0)
            return nullptr;
    ResultTable *copy = COPY(redactor->pool, ResultTable, table, 1);
    copy->cells = COPY(redactor->pool, ResultCell, table->cells, table->cell_count);
    for (size_t i = 0; i < table->cell_count; i++)
        redact_cell(redactor, &copy->cells[i]);
    return copy;
}

const Result *redact_result(const Redactor *redactor, const Result *result)
{
    Result *copy = result_create(redactor->pool);
    copy->items = NEW(redactor->pool, ResultItem, result->count);
    bool has_withheld_sentence = false;
    for (size_t i = 0; i < result->count; i++) {
        ResultItem item = result->items[i];
        if (item.kind == ITEM_HINT ||
            (item.kind == ITEM_TABLE && !(item.table = redact_table(redactor, item.table))))
            continue;
        if (item.kind == ITEM_FIELD)
            redact_cell(redactor, &item.cell);
        if (item.text && mentions_individual(redactor, item.text)) {
            has_withheld_sentence = true;
            continue;
        }
        copy->items[copy->count++] = item;
    }
    if (has_withheld_sentence)
        result_warn(
            copy,
            "A remark on individual subjects or measurements, such as an outlier, is withheld.");
    return copy;
}

static const char *redact_word(const Redactor *redactor, const char *word)
{
    return strchr(word, '@') || mentions_individual(redactor, word)
               ? withheld
               : command_quote(redactor->pool, word);
}

static const char *redact_option(const Redactor *redactor, Argument option)
{
    /* A row filter may select by name, and a numeric id is not recognisable in a list. */
    const bool selects_subjects =
        strcmp(option.name, "where") == 0 ||
        (strcmp(option.name, "enrolled") == 0 && strcmp(option.value, "all") != 0);
    return selects_subjects ? withheld : redact_word(redactor, option.value);
}

const char *redact_command(const Redactor *redactor, const char *command)
{
    Statement statement;
    if (!parse_statement(redactor->pool, &command, &statement, nullptr) || !statement.word_count)
        return withheld;
    const char *verb = statement.words[0];
    if (statement.word_count == 2 && strcmp(verb, "observe") == 0 &&
        strcmp(statement.words[1], "simulated") == 0)
        return "observe simulated";
    if (choice_find(public_commands, verb) < 0)
        return pool_format(redactor->pool, "%s %s", verb, withheld);
    StringBuffer line = {.pool = redactor->pool};
    buffer_append_format(&line, "%s", verb);
    for (size_t i = 1; i < statement.word_count; i++)
        buffer_append_format(&line, " %s", redact_word(redactor, statement.words[i]));
    for (size_t i = 0; i < statement.option_count; i++)
        buffer_append_format(&line, " %s=%s", statement.options[i].name,
                             redact_option(redactor, statement.options[i]));
    return line.bytes;
}
