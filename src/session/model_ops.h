/* Everything that differs between the models, for code that serves both. */
#pragma once

#include "workflow/common/view.h"

/* What one model's part of a study holds. */
typedef struct {
    const char *source_name; /* of the first data file; may be nullptr */
    const double *values;
    size_t observation_count, stage_count;
    size_t individual_count; /* subjects or runs */
    bool has_design;
    bool is_reportable; /* `export report` has something to describe */
} ModelContents;

typedef struct {
    const char *name, *title, *heading; /* "factorial", "factorial model", "Factorial model" */
    const char *purpose, *first_step;   /* for the reply of `model` */
    const char *study_kind;             /* for the title of a report */
    const char *prompt, *select_command;
    const Setting *settings;
    size_t settings_offset; /* in a Study */
    ModelContents (*get_contents)(const Study *study);
    const char *(*get_response_name)(Pool *pool, const Study *study);
    const char *(*format_methods)(Pool *pool, const Study *study);
    Overview (*build_overview)(Pool *pool, Workspace *workspace, const Study *study);
    Editor *(*create_editor)(Pool *pool, Workspace *workspace, const Study *study, Error *error);
    /* Resets the data-specific choices that are not settings, such as the grid or the terms. */
    void (*reset_structures)(Pool *pool, Study *study);
    /* Compares addresses: a study's arrays are immutable, so changed ones are new. */
    bool (*has_same_observations)(const Study *a, const Study *b);
    const struct DesignOps *design_ops; /* private to design_cycle.c */
} ModelOps;

extern const ModelOps model_ops[MODEL_COUNT];

static inline Model get_other_model(Model model)
{
    return model == MODEL_GP ? MODEL_FACTORIAL : MODEL_GP;
}

/* `setting` belongs to the study's current model. */
const char *study_format_setting(Pool *pool, const Study *study, const Setting *setting);
bool study_assign_setting(Pool *pool, Study *study, const Setting *setting, const char *text,
                          Error *error);
