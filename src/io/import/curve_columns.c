#include "io/import/curve_columns.h"

#include "base/text.h"
#include "io/table/conventions.h"
#include "io/table/number_format.h"

#include <math.h>
#include <string.h>

constexpr size_t SAMPLE_ROWS = 2000;

static size_t get_sample_size(const Table *table)
{
    return MIN(table->row_count, SAMPLE_ROWS);
}

bool is_majority_match(const Table *table, size_t column, bool (*predicate)(const char *text))
{
    size_t present = 0, match_count = 0;
    for (size_t row = 0; row < get_sample_size(table); row++) {
        if (table_is_missing(table, row, column))
            continue;
        present++;
        match_count += predicate(table_get_label(table, row, column));
    }
    return match_count && 2 * match_count >= present;
}

bool column_has_duplicates(Pool *pool, const Table *table, size_t column)
{
    InternTable seen = {.pool = pool};
    for (size_t row = 0; row < get_sample_size(table); row++) {
        const char *text = table_get_text(table, row, column);
        const size_t old_count = seen.count;
        if (*text && intern_add_string(&seen, text) < old_count)
            return true;
    }
    return false;
}

typedef struct {
    Pool *pool;
    const Table *table;
    const CurveHints *hints;
    CurveColumns *columns;
    size_t conventional[ROLE_COUNT]; /* the columns that conventions give the roles */
    size_t *subject_first_rows;      /* for each sampled row, the first row with the same subject */
} ColumnDetector;

static bool is_assigned(const CurveColumns *columns, size_t column)
{
    for (ColumnRole role = 0; role < ROLE_COUNT; role++)
        if (columns->by_role[role] == column)
            return true;
    return columns->group_column == column;
}

/* True if `column` is a subject-level covariate, such as diet. False if no subject has two rows. */
static bool is_constant_within_subjects(ColumnDetector *detector, size_t column)
{
    const Table *table = detector->table;
    if (detector->columns->by_role[ROLE_SUBJECT] == NOT_FOUND)
        return false;
    if (!detector->subject_first_rows) {
        InternTable ids = {.pool = detector->pool};
        size_t *first = NEW(detector->pool, size_t, SAMPLE_ROWS);
        detector->subject_first_rows = NEW(detector->pool, size_t, SAMPLE_ROWS);
        for (size_t row = 0; row < get_sample_size(table); row++) {
            const char *id = table_get_text(table, row, detector->columns->by_role[ROLE_SUBJECT]);
            const size_t old_count = ids.count, subject = intern_add_string(&ids, id);
            first[subject] = subject == old_count ? row : first[subject];
            detector->subject_first_rows[row] = first[subject];
        }
    }
    bool compared = false;
    for (size_t row = 0; row < get_sample_size(table); row++) {
        const size_t first = detector->subject_first_rows[row];
        if (strcmp(table_get_text(table, row, column), table_get_text(table, first, column)) != 0)
            return false;
        compared |= first != row;
    }
    return compared;
}

static bool is_row_counter(const Table *table, size_t column)
{
    double number, start = 0;
    for (size_t row = 0; row < get_sample_size(table); row++) {
        if (!parse_number(table_get_text(table, row, column), '.', &number))
            return false;
        start = row ? start : number;
        if (start > 1 || number != start + (double)row)
            return false;
    }
    return table->row_count > 2;
}

/* True if the cells of `column` are plausible for `role`. */
static bool is_valid_for_role(ColumnDetector *detector, size_t column, ColumnRole role)
{
    const Table *table = detector->table;
    if (role == ROLE_SUBJECT)
        return column_has_duplicates(detector->pool, table, column);
    const bool is_parsable = is_majority_match(table, column, is_number) ||
                             (role == ROLE_TIME && is_majority_match(table, column, is_time_text));
    return is_parsable && !is_constant_within_subjects(detector, column) &&
           !is_row_counter(table, column);
}

static NameMatch match_column_name(const ColumnDetector *detector, size_t column, ColumnRole role)
{
    const char *name = detector->table->names[column], *expected = detector->hints->expected[role];
    if (!detector->table->has_header)
        return MATCH_NONE;
    if (expected && strcasecmp(name, expected) == 0)
        return MATCH_SOURCE;
    if (table_get_convention(detector->table, column)->kind == CONVENTION_BOOKKEEPING)
        return MATCH_NONE;
    const char *stem = role == ROLE_TIME ? parse_numbered_name(detector->pool, name).stem : nullptr;
    if (stem && is_time_unit(stem)) /* "week 4" holds the values of one visit */
        return MATCH_NONE;
    return column == detector->conventional[role] ? MATCH_CONVENTION : match_role_name(name, role);
}

/* Scores `column` for `role`: an exact name ranks first, then valid cells, then a partial name
 * match. */
static int score_column(ColumnDetector *detector, size_t column, ColumnRole role)
{
    const NameMatch match = match_column_name(detector, column, role);
    if (is_assigned(detector->columns, column) || match == MATCH_NONE)
        return 0;
    if (match >= MATCH_CONVENTION)
        return 2 * MATCH_EXACT + (int)match;
    if (is_valid_for_role(detector, column, role))
        return MATCH_EXACT + (int)match;
    return match == MATCH_STRONG || detector->table->column_count <= ROLE_COUNT ? (int)match : 0;
}

bool fail_ambiguous_role(Pool *pool, const Table *table, ColumnRole role, const size_t *candidates,
                         size_t count, CurveColumns *columns, Error *error)
{
    ColumnQuestion *question = &columns->question;
    *question = (ColumnQuestion){role_names[role], .count = MIN(count, MAX_ANSWERS)};
    StringBuffer list = {.pool = pool};
    for (size_t i = 0; i < question->count; i++) {
        const char *name = table->names[candidates[i]];
        const char *position = pool_format(pool, "%zu", candidates[i] + 1);
        const bool is_unique = table_find_column(table, name, nullptr) == candidates[i];
        question->answers[i] = table->has_header && is_unique ? name : position;
        buffer_append_item(&list, i + 1 == count ? " or " : ", ",
                           table->has_header ? name : position);
    }
    return FAIL(error, "%s: the %s could be in column %s%s; say which, as in %s=\"%s\"",
                table->name, role_names[role], list.bytes, count > MAX_ANSWERS ? " or others" : "",
                role_names[role], question->answers[0]);
}

static bool assign_by_name(ColumnDetector *detector, ColumnRole role, Error *error)
{
    size_t best = NOT_FOUND, tied = NOT_FOUND;
    int best_score = 0;
    for (size_t column = 0; column < detector->table->column_count; column++) {
        const int score = score_column(detector, column, role);
        if (score > best_score) {
            best_score = score;
            best = column;
            tied = NOT_FOUND;
        } else if (score && score == best_score && tied == NOT_FOUND) {
            tied = column;
        }
    }
    /* In the header subject,day,time the last column is the value. */
    if (role == ROLE_TIME && detector->table->column_count == ROLE_COUNT && best != NOT_FOUND &&
        detector->columns->by_role[ROLE_SUBJECT] != 1 &&
        best_score < 2 * MATCH_EXACT + MATCH_SOURCE && best == 2 &&
        score_column(detector, 1, role) && match_column_name(detector, 1, role) >= MATCH_STRONG)
        best = 1;
    detector->columns->by_role[role] = best;
    return tied == NOT_FOUND ||
           fail_ambiguous_role(detector->pool, detector->table, role, (size_t[]){best, tied}, 2,
                               detector->columns, error);
}

bool may_be_id(const char *text)
{
    double number;
    if (parse_number(text, '.', &number) || parse_number(text, ',', &number))
        return number == floor(number);
    return !is_date(text) && !is_clock_text(text);
}

static bool is_candidate(ColumnDetector *detector, size_t column, ColumnRole role)
{
    const Table *table = detector->table;
    const ConventionKind kind = table_get_convention(table, column)->kind;
    if (kind == CONVENTION_BOOKKEEPING || kind == CONVENTION_ROW_FILTER ||
        kind == CONVENTION_ROW_KIND || is_group_name(table->names[column]))
        return false;
    return is_valid_for_role(detector, column, role) &&
           (role != ROLE_SUBJECT || is_majority_match(table, column, may_be_id));
}

/* Counts the distinct cells of `column`, paired with those of `other` unless it is NOT_FOUND. */
static size_t count_distinct_cells(const Table *table, size_t column, size_t other)
{
    SCOPED_POOL(pool);
    InternTable seen = {.pool = pool};
    for (size_t row = 0; row < get_sample_size(table); row++)
        intern_add_string(&seen,
                          pool_format(pool, "%s\n%s", table_get_text(table, row, column),
                                      other == NOT_FOUND ? "" : table_get_text(table, row, other)));
    return seen.count;
}

/* Once the time and the value are known, ids identify each row together with its time, as a litter
 * or a dose does not. Keeps only such candidates, if there are any. */
static size_t keep_key_columns(const ColumnDetector *detector, size_t *candidates, size_t count)
{
    const Table *table = detector->table;
    const size_t *by_role = detector->columns->by_role, row_count = get_sample_size(table);
    size_t kept = 0;
    for (size_t i = 0;
         by_role[ROLE_TIME] != NOT_FOUND && by_role[ROLE_VALUE] != NOT_FOUND && i < count; i++)
        if (count_distinct_cells(table, candidates[i], by_role[ROLE_TIME]) == row_count &&
            2 * count_distinct_cells(table, candidates[i], NOT_FOUND) <= row_count)
            candidates[kept++] = candidates[i];
    return kept ? kept : count;
}

/* Lists the unassigned columns whose cells suit `role` or, if there are none, all of them. */
static size_t list_candidates(ColumnDetector *detector, ColumnRole role, size_t *candidates,
                              bool *is_suitable)
{
    size_t count = 0;
    for (int pass = 0; pass < 2 && !count; pass++) {
        *is_suitable = !pass;
        for (size_t column = 0; column < detector->table->column_count && count <= MAX_ANSWERS;
             column++)
            if (!is_assigned(detector->columns, column) &&
                (pass || is_candidate(detector, column, role)))
                candidates[count++] = column;
    }
    return role == ROLE_SUBJECT && count <= MAX_ANSWERS
               ? keep_key_columns(detector, candidates, count)
               : count;
}

/* A table without a header has the order subject, time, value unless its cells contradict that:
 * numeric ids must come in runs, and values must not repeat far more than times do. */
static bool has_default_order(ColumnDetector *detector)
{
    const Table *table = detector->table;
    if (table->has_header || table->column_count > ROLE_COUNT || table->column_count <= ROLE_TIME ||
        !is_majority_match(table, ROLE_SUBJECT, may_be_id) ||
        !is_majority_match(table, ROLE_TIME, is_time_text))
        return false;
    for (ColumnRole role = 0; role < ROLE_COUNT; role++)
        if (detector->columns->by_role[role] != NOT_FOUND &&
            detector->columns->by_role[role] != role)
            return false;
    size_t run_count = 1;
    for (size_t row = 1; row < get_sample_size(table); row++)
        run_count += strcmp(table_get_text(table, row, 0), table_get_text(table, row - 1, 0)) != 0;
    if (is_majority_match(table, ROLE_SUBJECT, is_number) &&
        run_count > count_distinct_cells(table, ROLE_SUBJECT, NOT_FOUND))
        return false;
    return table->column_count < ROLE_COUNT || detector->hints->values_optional ||
           !is_majority_match(table, ROLE_VALUE, is_number) ||
           2 * count_distinct_cells(table, ROLE_VALUE, NOT_FOUND) >=
               count_distinct_cells(table, ROLE_TIME, NOT_FOUND);
}

/* Assigns each remaining role that has exactly one candidate, until all are assigned. */
static bool assign_by_elimination(ColumnDetector *detector, Error *error)
{
    const Table *table = detector->table;
    size_t *by_role = detector->columns->by_role, candidates[MAX_ANSWERS + 1];
    const ColumnRole role_count = detector->hints->values_optional ? ROLE_VALUE : ROLE_COUNT;
    if (table->column_count < role_count + (detector->columns->group_column != NOT_FOUND))
        return FAIL(error,
                    "%s needs columns for the subject, the time and the value, but has only "
                    "%s; if its cells were not split, give separator=",
                    table->name,
                    table_list_columns(detector->pool, table, nullptr, MAX_LISTED_COLUMNS));
    if (has_default_order(detector))
        for (ColumnRole role = 0; role < role_count; role++)
            by_role[role] = role;
    bool is_suitable;
    for (size_t step = 0; step < (size_t)role_count * role_count; step++) {
        const ColumnRole role = (ColumnRole)(step % role_count);
        if (by_role[role] == NOT_FOUND &&
            list_candidates(detector, role, candidates, &is_suitable) == 1 &&
            (is_suitable || table->column_count <= ROLE_COUNT))
            by_role[role] = candidates[0];
    }
    for (ColumnRole role = 0; role < role_count; role++) {
        if (by_role[role] != NOT_FOUND)
            continue;
        const size_t count = list_candidates(detector, role, candidates, &is_suitable);
        if (!count)
            return FAIL(error, "%s has no column left for the %s", table->name, role_names[role]);
        if (!fail_ambiguous_role(detector->pool, table, role, candidates, count, detector->columns,
                                 error) &&
            error && by_role[ROLE_TIME] == NOT_FOUND &&
            !column_has_duplicates(detector->pool, table,
                                   by_role[ROLE_SUBJECT] == NOT_FOUND ? 0 : by_role[ROLE_SUBJECT]))
            error_set(error, "%s; if the columns are visits, give their times, as in times=%s",
                      error->message, table->has_header ? "pre=0,post=4" : "0,4,8");
        return false;
    }
    return true;
}

static bool assign_specified_column(ColumnDetector *detector, ColumnRole role, Error *error)
{
    const char *name = detector->hints->specified[role];
    if (name && role == ROLE_SUBJECT && strcmp(name, NO_SUBJECT_COLUMN) == 0)
        return true;
    const size_t column = name ? table_find_column(detector->table, name, error) : NOT_FOUND;
    if (column == NOT_FOUND)
        return !name;
    if (is_assigned(detector->columns, column))
        return FAIL(error, "column %s cannot serve twice", detector->table->names[column]);
    detector->columns->by_role[role] = column;
    return true;
}

/* Parses `names` as GROUP,ID: two columns that together identify a subject. */
static bool assign_nested_subject(ColumnDetector *detector, const char *names)
{
    size_t count = 0;
    char **parts = names ? text_split(detector->pool, names, ",", &count) : nullptr;
    if (count != 2 || table_find_column(detector->table, names, nullptr) != NOT_FOUND)
        return false;
    const size_t group = table_find_column(detector->table, parts[0], nullptr);
    const size_t id = table_find_column(detector->table, parts[1], nullptr);
    if (group == NOT_FOUND || id == NOT_FOUND || group == id)
        return false;
    detector->columns->group_column = group;
    detector->columns->by_role[ROLE_SUBJECT] = id;
    return true;
}

bool is_group_name(const char *name)
{
    return matches_pattern("group|treatment|trt|arm|diet|sex|genotype|cohort|site|centre|center|"
                           "cage|block|species",
                           name);
}

/* Warns if a group column varies within a subject: ids reused across groups would merge
 * subjects. */
static void warn_if_group_varies(ColumnDetector *detector)
{
    const Table *table = detector->table;
    const size_t subject = detector->columns->by_role[ROLE_SUBJECT];
    for (size_t column = 0; column < table->column_count; column++)
        if (is_group_name(table->names[column]) && !is_assigned(detector->columns, column) &&
            !is_constant_within_subjects(detector, column) &&
            column_has_duplicates(detector->pool, table, subject))
            detector->columns->warning =
                pool_format(detector->pool,
                            "%s changes within a subject. If the ids start again in each, say "
                            "subject=\"%s,%s\".",
                            table->names[column], table->names[column], table->names[subject]);
}

static bool assign_long_columns(ColumnDetector *detector, Error *error)
{
    const Table *table = detector->table;
    size_t *by_role = detector->columns->by_role;
    for (ColumnRole role = ROLE_TIME; role < ROLE_COUNT; role++)
        if (by_role[role] == NOT_FOUND && !assign_by_name(detector, role, error))
            return false;
    const bool time_named = by_role[ROLE_TIME] != NOT_FOUND;
    if (!assign_by_elimination(detector, error))
        return false;
    for (ColumnRole role = 0; role < ROLE_COUNT; role++)
        if (table->has_header && by_role[role] != NOT_FOUND)
            detector->columns->names[role] = table->names[by_role[role]];
    if (!time_named && table->has_header && table->row_count > 1 &&
        !column_has_duplicates(detector->pool, table, by_role[ROLE_SUBJECT]))
        detector->columns->warning =
            "Each subject has one row, and no header names a time. If the "
            "columns are visits, name them by their times, as in week0, week4.";
    const char *first = table_get_text(table, 0, by_role[ROLE_TIME]);
    if (strcasestr(detector->columns->names[ROLE_TIME], "date") && is_number(first) &&
        !is_date(first))
        detector->columns->warning =
            "The dates are plain numbers, and were taken as they are. To count "
            "from each subject's first visit, save them as 2024-03-31.";
    if (!detector->hints->specified[ROLE_SUBJECT] && !detector->columns->warning &&
        detector->columns->group_column == NOT_FOUND)
        warn_if_group_varies(detector);
    return true;
}

bool detect_curve_columns(Pool *pool, const Table *table, const CurveHints *hints,
                          CurveColumns *columns, Error *error)
{
    *columns = (CurveColumns){.by_role = {NOT_FOUND, NOT_FOUND, NOT_FOUND},
                              .group_column = NOT_FOUND,
                              .clock = hints->clock};
    memcpy(columns->names, role_names, sizeof role_names);
    ColumnDetector detector = {pool, table, hints, .columns = columns};
    for (ColumnRole role = 0; role < ROLE_COUNT; role++)
        detector.conventional[role] = find_conventional_column(table, role_names[role]);
    if (!parse_visit_times(pool, hints->times, &columns->visits, error))
        return false;
    const char *subject = hints->specified[ROLE_SUBJECT];
    if (!(assign_nested_subject(&detector, subject ? subject : hints->expected[ROLE_SUBJECT]) ||
          assign_specified_column(&detector, ROLE_SUBJECT, error)) ||
        !assign_specified_column(&detector, ROLE_TIME, error))
        return false;
    /* In wide format, value= gives the common stem of the value columns. */
    Error value_error;
    const bool has_value = assign_specified_column(&detector, ROLE_VALUE, &value_error);
    if (!subject && columns->by_role[ROLE_SUBJECT] == NOT_FOUND &&
        !assign_by_name(&detector, ROLE_SUBJECT, error))
        return false;
    if (columns->by_role[ROLE_VALUE] == NOT_FOUND &&
        detector.conventional[ROLE_TIME] == NOT_FOUND &&
        !detect_wide_format(pool, table, hints, columns, error))
        return false;
    if (columns->format != FORMAT_WIDE && columns->visits.count && !columns->visits.labels)
        return FAIL(error,
                    "%s has a column of times, so times= must name its visits, as in "
                    "times=pre=0,post=4",
                    table->name);
    if (columns->format == FORMAT_LONG && !(has_value ? assign_long_columns(&detector, error)
                                                      : FAIL(error, "%s", value_error.message)))
        return false;
    if (columns->group_column != NOT_FOUND)
        columns->names[ROLE_SUBJECT] =
            pool_format(pool, "%s,%s", table->names[columns->group_column],
                        table->names[columns->by_role[ROLE_SUBJECT]]);
    return check_row_kinds(pool, table, columns, error);
}

bool curve_columns_are_plain(const CurveColumns *columns)
{
    for (ColumnRole role = 0; role < ROLE_COUNT; role++)
        if (strcmp(columns->names[role], role_names[role]) != 0)
            return false;
    return true;
}

bool *mark_used_columns(Pool *pool, const Table *table, const CurveColumns *columns)
{
    bool *is_used = NEW(pool, bool, table->column_count + 1); /* the last is for row names */
    for (ColumnRole role = 0; role < ROLE_COUNT; role++)
        if (columns->by_role[role] != NOT_FOUND)
            is_used[columns->by_role[role]] = true;
    for (size_t i = 0; i < columns->series_count; i++)
        is_used[columns->series[i]] = true;
    return is_used;
}
