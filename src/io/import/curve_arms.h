/* Reads the subject-level columns of a table of curves: the arm and the covariates. */
#pragma once

#include "io/import/curve_rows.h"
#include "study/gp_arms.h"

/* The value of arm= that takes no column as the arm. */
#define NO_ARM_COLUMN "none"

/* The values of arm=, control= and covariates=; nullptr if absent. */
typedef struct {
    const char *arm, *control, *covariates;
} ArmOptions;

/* The table of a file, and the measurements that were read from it. */
typedef struct {
    const Table *table;
    const CurveColumns *columns;
    const CurveCells *cells;
    bool *is_used; /* per column; the readers below mark the columns that they take */
} CurveFile;

/* Defines the arms and covariates from a study's first file. Without options.arm, a column headed
 * arm, treatment, trt or group is the arm, provided that it has 2 to MAX_ARMS levels. */
[[nodiscard]] bool read_new_arms(Pool *pool, const CurveFile *file, ArmOptions options,
                                 GpArms *arms, Error *error);

/* Sets `arms` to the arms and covariates of `study_arms`, with the subjects of a later file. What
 * the file does not give is NO_ARM or NaN. `arm_column` is the value of arm=, or nullptr. */
[[nodiscard]] bool read_known_arms(Pool *pool, const CurveFile *file, const char *arm_column,
                                   const GpArms *study_arms, GpArms *arms, Error *error);

/* Returns, for each subject, its first row with a value in `column`, or NOT_FOUND. Returns nullptr
 * if two rows of a subject differ, and stores the later one in *conflict_row. */
size_t *find_subject_rows(Pool *pool, const CurveFile *file, size_t column, size_t *conflict_row);

/* An unused column that is associated with the subjects' levels or trends. */
typedef struct {
    const char *name;
    size_t level_count;        /* 0 if it was treated as a number */
    double explained_fraction; /* adjusted R^2, within arms */
} ExplanatoryColumn;

/* Returns the unused subject-level columns that explain much of the variation between subjects.
 * `arms` is all zero, or has a row for each subject of `file`, in its order. */
const ExplanatoryColumn *find_explanatory_columns(Pool *pool, const CurveFile *file,
                                                  const GpArms *arms, size_t *count);
