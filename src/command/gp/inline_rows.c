#include "command/gp/inline_rows.h"

#include "gp/model/row_buffer.h"
#include "io/table/table.h"
#include "workflow/gp/trial_design.h"

#include <math.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef struct {
    const char *id; /* nullptr if the argument has no id */
    char *list;
} SubjectArgument;

/* Returns `id` in Unicode form C, as files are read, unless the study has it in the given form. */
static const char *compose_id(const Call *call, const char *id)
{
    const char *composed = text_normalize(call->scratch, id);
    const GpData *data = call->study->gp.data;
    for (size_t i = 0; strcmp(composed, id) != 0 && i < data->subject_count; i++)
        if (strcmp(data->ids[i], id) == 0)
            return id;
    return composed;
}

static SubjectArgument split_argument(const Call *call, const char *text)
{
    char *copy = pool_copy_string(call->scratch, text), *at_sign = strrchr(copy, '@');
    if (!at_sign)
        return (SubjectArgument){nullptr, copy};
    *at_sign = '\0';
    return (SubjectArgument){*copy ? compose_id(call, copy) : nullptr, at_sign + 1};
}

/* Splits [ID@][ARM:]LIST, where ID and ARM may contain either separator. Sets *arm to NO_ARM if
 * there is no ARM. */
static bool split_schedule_argument(Call *call, const char *text, SubjectArgument *word,
                                    uint8_t *arm)
{
    const GpArms *arms = &call->study->gp.arms;
    *word = split_argument(call, text);
    *arm = NO_ARM;
    if (!arms->count || !strchr(word->list, ':'))
        return true;
    char *copy = pool_copy_string(call->scratch, text), *colon = strrchr(copy, ':');
    *colon = '\0';
    for (char *name = copy; name < colon; name += strcspn(name, "@") + 1)
        if (gp_find_arm(arms, name) != NOT_FOUND) {
            *arm = (uint8_t)gp_find_arm(arms, name);
            if (name > copy)
                name[-1] = '\0';
            *word = (SubjectArgument){name > copy + 1 ? copy : nullptr, colon + 1};
            return true;
        }
    return FAIL(call->error, "'%.60s' names no arm before its colon; the arms are %s", text,
                gp_format_arm_names(call->scratch, arms));
}

/* Generates `count` ids that occur neither in the study nor in any argument. */
static const char **generate_unnamed_ids(Call *call, const GpStudy *study, size_t count)
{
    InternTable named = {.pool = call->scratch};
    for (size_t w = 0; w < call->word_count; w++) {
        const char *id = split_argument(call, call->words[w]).id;
        if (id)
            intern_add_string(&named, id);
    }
    const char **ids = gp_generate_ids(call->scratch, study, count + named.count);
    for (size_t i = 0, kept = 0; kept < count; i++)
        if (intern_find_string(&named, ids[i]) == NOT_FOUND)
            ids[kept++] = ids[i];
    return ids;
}

/* Removes a trailing xCOUNT from word.list and returns COUNT: 1 if absent, 0 if invalid. */
static size_t parse_copy_count(SubjectArgument word)
{
    char *suffix = strrchr(word.list, 'x');
    double count = 1;
    if (suffix && (word.id || !text_parse_number(suffix + 1, &count) || count != floor(count)))
        return 0;
    if (suffix)
        *suffix = '\0';
    return (size_t)fmax(0, fmin(count, MAX_BATCH_SUBJECTS + 1));
}

const GpDesign *parse_inline_design(Call *call, GpStudy *study, Pool *pool,
                                    bool *names_new_subjects)
{
    Pool *scratch = call->scratch;
    GpRowBuffer rows = gp_create_row_buffer(scratch);
    const char **new_ids = generate_unnamed_ids(call, study, MAX_BATCH_SUBJECTS + 1);
    uint8_t *arms = memset(NEW(scratch, uint8_t, MAX_BATCH_SUBJECTS), NO_ARM, MAX_BATCH_SUBJECTS);
    const InternTable measured_ids =
        gp_data_build_id_table(scratch, study->arms.count ? study->data : &gp_empty_data);
    *names_new_subjects = false;
    for (size_t w = 0; w < call->word_count; w++) {
        SubjectArgument word;
        uint8_t arm;
        if (!split_schedule_argument(call, call->words[w], &word, &arm))
            return nullptr;
        *names_new_subjects |= word.id && gp_find_subject(&measured_ids, word.id) == NOT_FOUND;
        const size_t copies = parse_copy_count(word);
        size_t count;
        char **items = text_split(scratch, word.list, ",", &count);
        double *times = NEW(scratch, double, count);
        bool ok = copies > 0;
        for (size_t j = 0; ok && j < count; j++)
            ok = text_parse_number(items[j], &times[j]);
        if (!ok) {
            error_set(
                call->error,
                "'%.60s' is not a schedule; write times with commas and no spaces, as 0,4,10, "
                "or 0,4,10x5 for five subjects, or ID@12,14 for an enrolled one",
                call->words[w]);
            return nullptr;
        }
        if (!gp_check_batch_size(rows.id_table.count + copies,
                                 rows.count + size_multiply(copies, count), call->error))
            return nullptr;
        for (size_t copy = 0; copy < copies; copy++) {
            const char *id = word.id ? word.id : *new_ids++;
            const size_t subject = gp_register_subject(&rows, id);
            if (arm != NO_ARM && arms[subject] != NO_ARM && arms[subject] != arm) {
                error_set(call->error, "subject %s is given two arms", id);
                return nullptr;
            }
            arms[subject] = arm != NO_ARM ? arm : word.id ? arms[subject] : NEXT_ARM;
            for (size_t j = 0; j < count; j++)
                gp_append_indexed_row(&rows, subject, times[j], 0);
        }
    }
    const GpDesign *design = gp_add_buffered_rows(pool, &gp_empty_data, &rows);
    return assign_design_arms(pool, study, design, arms, call->error) ? design : nullptr;
}

static bool parse_value(const char *text, double *value)
{
    *value = NAN;
    return !*text || strcasecmp(text, "NA") == 0 || strcasecmp(text, "NaN") == 0 ||
           strcmp(text, ".") == 0 || text_parse_number(text, value);
}

/* `planned` supplies the times of values given without one. */
static bool parse_subject_values(Call *call, SubjectArgument word, Times planned,
                                 GpRowBuffer *measured, GpRowBuffer *missed)
{
    size_t count;
    char **items = text_split(call->scratch, word.list, ",", &count);
    const bool has_times = strchr(word.list, ':');
    if (!has_times && !planned.count)
        return FAIL(call->error,
                    "no visits are planned for subject %s; give their times too, as "
                    "in %s@0:41,4:60",
                    word.id, word.id);
    if (!has_times && count != planned.count)
        return FAIL(call->error,
                    "subject %s has %zu planned visit%s but %zu value%s; write NA for "
                    "a missed visit, or TIME:VALUE for some of them",
                    word.id, planned.count, get_plural_suffix(planned.count), count,
                    get_plural_suffix(count));
    for (size_t j = 0; j < count; j++) {
        size_t parts;
        char **pair = text_split(call->scratch, items[j], ":", &parts);
        double time = has_times ? 0 : planned.items[j], value;
        if (parts != 1U + has_times || (has_times && !text_parse_number(pair[0], &time)) ||
            !parse_value(pair[parts - 1], &value))
            return FAIL(call->error, "subject %s: '%.60s' is not %s", word.id, items[j],
                        has_times ? "TIME:VALUE" : "a number or NA");
        gp_append_row(isnan(value) ? missed : measured, word.id, time, value);
    }
    return true;
}

/* Lists the subjects of `design` that take the arguments without an id, in order: all except those
 * whose planned values are given by id. */
static size_t list_positional_subjects(Call *call, const GpDesign *design, const InternTable *ids,
                                       const char **positional_ids)
{
    bool *is_named = NEW(call->scratch, bool, design->subject_count);
    for (size_t w = 0; w < call->word_count; w++) {
        const SubjectArgument word = split_argument(call, call->words[w]);
        const size_t subject = word.id ? gp_find_subject(ids, word.id) : NOT_FOUND;
        if (subject != NOT_FOUND && !strchr(word.list, ':'))
            is_named[subject] = true;
    }
    size_t count = 0;
    for (size_t i = 0; i < design->subject_count; i++)
        if (!is_named[i])
            positional_ids[count++] = design->ids[i];
    return count;
}

bool parse_inline_measurements(Call *call, GpRows *measured, GpRows *missed)
{
    Pool *scratch = call->scratch;
    GpStudy study = call->study->gp;
    const GpDesign *positional = study.design    ? study.design
                                 : study.pending ? study.pending
                                                 : &gp_empty_data;
    study.pending = gp_study_get_pending_visits(scratch, &study);
    const GpDesignIndex positional_index = gp_index_design(scratch, positional);
    const GpDesignIndex pending_index = gp_index_design(scratch, study.pending);
    const char **new_ids = generate_unnamed_ids(call, &study, call->word_count);
    const size_t subjects = positional->subject_count;
    const char **positional_ids = NEW(scratch, const char *, subjects);
    const size_t positional_count =
        list_positional_subjects(call, positional, &positional_index.ids, positional_ids);
    GpRowBuffer rows[] = {gp_create_row_buffer(scratch), gp_create_row_buffer(scratch)};
    for (size_t w = 0, position = 0; w < call->word_count; w++) {
        SubjectArgument word = split_argument(call, call->words[w]);
        if (!word.id && position == positional_count && !strchr(word.list, ':'))
            return subjects
                       ? FAIL(call->error,
                              "there are more words than the design's %zu subject%s; "
                              "join each subject's values with commas, as 41,60,108",
                              subjects, get_plural_suffix(subjects))
                       : FAIL(call->error, "there is no design, so values need their times, as "
                                           "in 0:41,4:60");
        if (!word.id)
            word.id = position < positional_count ? positional_ids[position++] : *new_ids++;
        Times planned = gp_get_visit_times(&positional_index, word.id);
        if (!planned.count)
            planned = gp_get_visit_times(&pending_index, word.id);
        if (!parse_subject_values(call, word, planned, &rows[0], &rows[1]))
            return false;
    }
    *measured = gp_get_buffered_rows(&rows[0]);
    *missed = gp_get_buffered_rows(&rows[1]);
    return measured->count ||
           FAIL(call->error, "every value is missing; `discard` forgets a design");
}

bool has_file_argument(const Call *call)
{
    const char *word = call->words[0];
    if (call->word_count > 1)
        return false;
    const char *at_sign = strrchr(word, '@'), *list = at_sign ? at_sign + 1 : word;
    return access(word, F_OK) == 0 ||
           (!strpbrk(list, ",:") && list[strspn(list, "0123456789.+-eExNAna")]) ||
           strchr(list, '/');
}
