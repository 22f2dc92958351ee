/* Model-independent interfaces for displaying a study and editing its design. */
#pragma once

#include "context/workspace.h"
#include "search/search.h"

/* Labels for DesignCells. Cells are grid indices if there are times, otherwise factor levels. */
typedef struct {
    const char *axis_name;
    size_t time_count;
    const double *times;
    size_t factor_count;
    const char *const *factor_names;
    const char *const *const *level_names;
    bool has_settings; /* some cells stand for numbers, so their indices mean nothing */
} DesignLegend;

constexpr int MAX_OVERVIEW_FIELDS = 8;

typedef struct {
    const char *label, *value;
} OverviewField;

typedef struct {
    size_t stage; /* 1-based number of the stage being planned */
    size_t field_count;
    OverviewField fields[MAX_OVERVIEW_FIELDS]; /* the data and the model, most important first */
    DesignLegend legend;                       /* filled even if there is no design */
    DesignCells design;                        /* no rows if there is none */
    const char *const *row_names;
    /* A standard deviation per time or per effect; sd_after is nullptr without a design. */
    const char *sd_name;
    size_t sd_count;
    const double *sd_before, *sd_after;
    const char *const *sd_labels; /* nullptr if the SDs correspond to legend.times */
} Overview;

/* Appends a field with a copy of `value`; ignored beyond MAX_OVERVIEW_FIELDS. */
static inline void overview_add_field(Pool *pool, Overview *overview, const char *label,
                                      const char *value)
{
    if (overview->field_count < MAX_OVERVIEW_FIELDS)
        overview->fields[overview->field_count++] =
            (OverviewField){label, pool_copy_string(pool, value)};
}

typedef struct {
    const char *name;
    double value, reference; /* scores of the edited design and of the best design found */
    bool higher_is_better;
    /* nonzero for a log determinant, which is compared as an efficiency */
    size_t log_det_dimension;
} EditorScore;

typedef struct Editor Editor;

struct Editor {
    DesignLegend legend;
    DesignCells design;
    const char *const *row_names;
    size_t score_count;
    EditorScore scores[6];
    const char *violation; /* the violated constraint, or nullptr */
    /* Moves a cell to the next free time or level in `direction` (+1 or -1) and updates the scores.
     * Returns the cell's new column. */
    size_t (*move_cell)(Editor *editor, size_t row, size_t column, int direction);
    /* Returns the command line that sets the study's design to the edited one. */
    const char *(*format_command)(Pool *pool, const Editor *editor);
};

/* Call these on the command thread. Their strings are unsanitised user text. The overview owns its
 * data and may fit the model; if the fit fails or is cancelled, sd_count is 0. */
Overview gp_build_overview(Pool *pool, Workspace *workspace, const Study *whole_study);
Overview factorial_build_overview(Pool *pool, Workspace *workspace, const Study *whole_study);

/* Return nullptr if there is no design. An editor is valid until the next command. */
Editor *gp_create_editor(Pool *pool, Workspace *workspace, const Study *whole_study, Error *error);
Editor *factorial_create_editor(Pool *pool, Workspace *workspace, const Study *whole_study,
                                Error *error);
