#include "io/import/curve_arms.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>

static size_t get_row_subject(const CurveFile *file, size_t row)
{
    return file->cells->subject[row * (file->cells->count / file->table->row_count)];
}

/* Rows without a subject id have no times, and belong to no subject. */
static bool has_row_time(const CurveFile *file, size_t row)
{
    return !isnan(file->cells->times[row * (file->cells->count / file->table->row_count)]);
}

static bool are_cells_equal(const Table *table, size_t column, size_t row, size_t other_row)
{
    const char *text = table_get_text(table, row, column);
    const char *other = table_get_text(table, other_row, column);
    double number, other_number;
    return strcmp(text, other) == 0 ||
           (text_parse_number(text, &number) && text_parse_number(other, &other_number) &&
            number == other_number);
}

size_t *find_subject_rows(Pool *pool, const CurveFile *file, size_t column, size_t *conflict_row)
{
    size_t *rows = NEW(pool, size_t, file->cells->subject_count);
    for (size_t i = 0; i < file->cells->subject_count; i++)
        rows[i] = NOT_FOUND;
    for (size_t row = 0; row < file->table->row_count; row++) {
        size_t *first = &rows[get_row_subject(file, row)];
        if ((*first != NOT_FOUND && are_cells_equal(file->table, column, row, *first)) ||
            table_is_missing(file->table, row, column) || !has_row_time(file, row))
            continue;
        if (*first != NOT_FOUND) {
            *conflict_row = row;
            return nullptr;
        }
        *first = row;
    }
    return rows;
}

static const size_t *read_subject_rows(Pool *pool, const CurveFile *file, size_t column,
                                       bool is_arm, Error *error)
{
    size_t row;
    const size_t *rows = find_subject_rows(pool, file, column, &row);
    if (rows)
        return rows;
    const Table *table = file->table;
    const size_t subject = get_row_subject(file, row);
    size_t first = 0;
    while (get_row_subject(file, first) != subject || table_is_missing(table, first, column))
        first++;
    const char *id = file->cells->ids[subject], *name = table->names[column];
    const char *before = table_get_label(table, first, column);
    const char *after = table_get_label(table, row, column);
    if (is_arm)
        error_set(error,
                  "subject %s is in two arms, %s and %s; if the ids start again in each arm, say "
                  "subject=\"%s,%s\", or pool the arms with arm=" NO_ARM_COLUMN,
                  id, before, after, name, file->columns->names[ROLE_SUBJECT]);
    else
        error_set(error,
                  "subject %s has both %s and %s for %s; a covariate must be constant within a "
                  "subject",
                  id, before, after, name);
    table_locate_error(table, row, error);
    return nullptr;
}

typedef struct {
    double number;
    const char *label;
} Level;

static int compare_levels(const void *left, const void *right)
{
    const Level *a = left, *b = right;
    return a->number != b->number ? (a->number > b->number) - (a->number < b->number)
                                  : strcmp(a->label, b->label);
}

/* Returns the distinct labels at `rows`: ascending if their cells are numbers, and otherwise in
 * order of appearance. Stops after max_count + 1. */
static const char **list_levels(Pool *pool, const CurveFile *file, size_t column,
                                const size_t *rows, size_t max_count, size_t *count)
{
    SCOPED_POOL(scratch);
    InternTable seen = {.pool = scratch};
    Level *levels = NEW(scratch, Level, max_count + 1);
    bool is_numeric = true;
    for (size_t i = 0; i < file->cells->subject_count && seen.count <= max_count; i++) {
        if (rows[i] == NOT_FOUND)
            continue;
        const char *label = table_get_label(file->table, rows[i], column);
        Level *level = &levels[intern_add_string(&seen, label)];
        level->label = label;
        is_numeric &=
            text_parse_number(table_get_text(file->table, rows[i], column), &level->number);
    }
    if (is_numeric)
        qsort(levels, seen.count, sizeof *levels, compare_levels);
    const char **labels = NEW(pool, const char *, *count = seen.count);
    for (size_t l = 0; l < seen.count; l++)
        labels[l] = pool_copy_string(pool, levels[l].label);
    return labels;
}

static size_t find_label(const char *const *labels, size_t count, const char *label)
{
    for (size_t l = 0; l < count; l++)
        if (strcmp(labels[l], label) == 0)
            return l;
    return NOT_FOUND;
}

static size_t find_default_arm_column(const CurveFile *file, const char *first_file_header)
{
    const char *const headers[] = {first_file_header, "arm", "treatment", "trt", "group"};
    for (size_t h = first_file_header ? 0 : 1; h < COUNT_OF(headers); h++) {
        if (file->columns->format == FORMAT_TRANSPOSED || !has_column(file->table, headers[h]))
            continue;
        const size_t column = find_column_by_name(file->table, headers[h]);
        if (!file->is_used[column])
            return column;
    }
    return NOT_FOUND;
}

static size_t find_requested_column(const CurveFile *file, const char *name, Error *error)
{
    const size_t column = table_find_column(file->table, name, error);
    if (column == NOT_FOUND)
        return NOT_FOUND;
    if (file->columns->format == FORMAT_TRANSPOSED)
        error_set(error, "%s has a column per subject, so no column can give arms or covariates",
                  file->table->name);
    else if (file->is_used[column])
        error_set(error, "column %s cannot serve twice", file->table->names[column]);
    else
        return column;
    return NOT_FOUND;
}

static bool encode_arms(Pool *pool, const CurveFile *file, size_t column, const size_t *rows,
                        GpArms *arms, Error *error)
{
    uint8_t *indices = NEW(pool, uint8_t, arms->subject_count);
    for (size_t i = 0; i < arms->subject_count; i++) {
        const char *label =
            rows[i] == NOT_FOUND ? nullptr : table_get_label(file->table, rows[i], column);
        const size_t arm = label ? gp_find_arm(arms, label) : NO_ARM;
        if (arm == NOT_FOUND)
            return FAIL_AT_ROW(file->table, rows[i], error,
                               "the study has no arm %s; its arms are %s, and `arms` adds one",
                               label, gp_format_arm_names(pool, arms));
        indices[i] = (uint8_t)arm;
    }
    arms->arm_indices = indices;
    file->is_used[column] = true;
    return true;
}

static bool move_control_first(Pool *pool, const char *control, const char **names, GpArms *arms,
                               Error *error)
{
    const size_t arm = gp_find_arm(arms, control);
    if (arm == NOT_FOUND)
        return FAIL(error, "control=%s has no subjects; the arms in column %s are %s", control,
                    arms->column, gp_format_arm_names(pool, arms));
    const char *name = names[arm];
    memmove((void *)(names + 1), (const void *)names, arm * sizeof *names);
    names[0] = name;
    return true;
}

static bool define_arms(Pool *pool, const CurveFile *file, ArmOptions options, GpArms *arms,
                        Error *error)
{
    const bool is_declined = options.arm && strcmp(options.arm, NO_ARM_COLUMN) == 0;
    const size_t column = is_declined   ? NOT_FOUND
                          : options.arm ? find_requested_column(file, options.arm, error)
                                        : find_default_arm_column(file, nullptr);
    if (column == NOT_FOUND && options.arm && !is_declined)
        return false;
    if (column == NOT_FOUND)
        return !options.control || FAIL(error, "control= needs arms; name their column with arm=");
    const size_t *rows = read_subject_rows(pool, file, column, true, error);
    if (!rows)
        return false;
    size_t count;
    const char **names = list_levels(pool, file, column, rows, MAX_ARMS, &count);
    const char *header = file->table->names[column];
    const bool is_optional = !options.arm && !options.control;
    if (is_optional && (count < 2 || count > MAX_ARMS || count == arms->subject_count))
        return true;
    if (count < 2 || count > MAX_ARMS)
        return FAIL(error, "column %s has %s; a study needs 2 to %d arms", header,
                    count < 2 ? "fewer than 2 levels"
                              : pool_format(pool, "more than %d levels", MAX_ARMS),
                    MAX_ARMS);
    arms->count = count;
    arms->names = names;
    arms->column = pool_copy_string(pool, header);
    return (!options.control || move_control_first(pool, options.control, names, arms, error)) &&
           encode_arms(pool, file, column, rows, arms, error);
}

/* Writes the covariate's value for each subject to every `stride`-th element of `values`. */
static bool encode_covariate(const CurveFile *file, size_t column, const size_t *rows,
                             const GpCovariate *covariate, double *values, size_t stride,
                             Error *error)
{
    SCOPED_POOL(scratch);
    const double *numbers = covariate->level_count
                                ? nullptr
                                : table_read_measurements(scratch, file->table, column, error);
    if (!covariate->level_count && !numbers)
        return false;
    for (size_t i = 0; i < file->cells->subject_count; i++) {
        if (rows[i] == NOT_FOUND)
            continue;
        const char *label = table_get_label(file->table, rows[i], column);
        const size_t level = find_label(covariate->levels, covariate->level_count, label);
        if (!numbers && level == NOT_FOUND)
            return FAIL_AT_ROW(file->table, rows[i], error,
                               "covariate %s has no level %s in the study's first file",
                               covariate->name, label);
        values[i * stride] = numbers ? numbers[rows[i]] : (double)level;
    }
    file->is_used[column] = true;
    return true;
}

/* A column with value labels is categorical. One stray text among numbers is a fault in a numeric
 * column, which table_read_measurements reports. */
static bool is_numeric_covariate(const CurveFile *file, size_t column, const size_t *rows)
{
    size_t number_count = 0, text_count = 0;
    for (size_t i = 0; i < file->cells->subject_count; i++) {
        if (rows[i] == NOT_FOUND)
            continue;
        const char *label = table_get_label(file->table, rows[i], column);
        if (strcmp(label, table_get_text(file->table, rows[i], column)) != 0)
            return false;
        *(text_parse_number(label, &(double){}) ? &number_count : &text_count) += 1;
    }
    return number_count >= 4 * text_count || table_is_numeric(file->table, column);
}

static double *allocate_unknown_values(Pool *pool, const GpArms *arms)
{
    const size_t count = arms->subject_count * arms->covariate_count;
    double *values = NEW(pool, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = NAN;
    return values;
}

static bool define_covariates(Pool *pool, const CurveFile *file, const char *list, GpArms *arms,
                              Error *error)
{
    char **names = text_split(pool, list, ",", &arms->covariate_count);
    if (!check_limit(arms->covariate_count, MAX_COVARIATE_COLUMNS, "a study may have", "covariates",
                     error))
        return false;
    GpCovariate *covariates = NEW(pool, GpCovariate, arms->covariate_count);
    double *values = allocate_unknown_values(pool, arms);
    arms->covariates = covariates;
    arms->covariate_values = values;
    for (size_t c = 0; c < arms->covariate_count; c++) {
        const size_t column = find_requested_column(file, names[c], error);
        const size_t *rows =
            column == NOT_FOUND ? nullptr : read_subject_rows(pool, file, column, false, error);
        if (!rows)
            return false;
        GpCovariate *covariate = &covariates[c];
        covariate->name = pool_copy_string(pool, file->table->names[column]);
        if (!is_numeric_covariate(file, column, rows))
            covariate->levels = list_levels(pool, file, column, rows, MAX_COVARIATE_COLUMNS + 1,
                                            &covariate->level_count);
        if (gp_count_covariate_columns(arms) > MAX_COVARIATE_COLUMNS)
            return FAIL(error,
                        "covariate %s has too many levels: the covariates may have %d columns, one "
                        "for each number and each level but the first",
                        covariate->name, MAX_COVARIATE_COLUMNS);
        if (!encode_covariate(file, column, rows, covariate, values + c, arms->covariate_count,
                              error))
            return false;
    }
    return true;
}

/* Returns `definition` with a row for each subject of `file`, and no arm or covariate known. */
static GpArms create_unassigned_rows(Pool *pool, const CurveFile *file, GpArms definition)
{
    definition.subject_count = file->cells->subject_count;
    definition.ids = file->cells->ids;
    definition.arm_indices =
        memset(NEW(pool, uint8_t, definition.subject_count), NO_ARM, definition.subject_count);
    return definition;
}

bool read_new_arms(Pool *pool, const CurveFile *file, ArmOptions options, GpArms *arms,
                   Error *error)
{
    *arms = create_unassigned_rows(pool, file, (GpArms){});
    /* A column that covariates= names is not taken for the arm by default. */
    return (!options.covariates ||
            define_covariates(pool, file, options.covariates, arms, error)) &&
           define_arms(pool, file, options, arms, error);
}

bool read_known_arms(Pool *pool, const CurveFile *file, const char *arm_column,
                     const GpArms *study_arms, GpArms *arms, Error *error)
{
    *arms = create_unassigned_rows(pool, file, *study_arms);
    double *values = allocate_unknown_values(pool, arms);
    arms->covariate_values = values;
    for (size_t c = 0; c < arms->covariate_count; c++) {
        const GpCovariate *covariate = &arms->covariates[c];
        if (!has_column(file->table, covariate->name))
            continue;
        const size_t column = find_requested_column(file, covariate->name, error);
        const size_t *rows =
            column == NOT_FOUND ? nullptr : read_subject_rows(pool, file, column, false, error);
        if (!rows || !encode_covariate(file, column, rows, covariate, values + c,
                                       arms->covariate_count, error))
            return false;
    }
    if (arm_column && strcmp(arm_column, NO_ARM_COLUMN) == 0)
        return true;
    if (!arms->count)
        return !arm_column || FAIL(error, "the study has no arms; declare them first with `arms`");
    const size_t column = arm_column ? find_requested_column(file, arm_column, error)
                                     : find_default_arm_column(file, arms->column);
    if (column == NOT_FOUND)
        return !arm_column;
    const size_t *rows = read_subject_rows(pool, file, column, true, error);
    return rows && encode_arms(pool, file, column, rows, arms, error);
}
