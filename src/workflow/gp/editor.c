/* The GP design editor, which moves visits and recomputes every criterion. */
#include "workflow/gp/editor.h"
#include "study/gp_pending.h"
#include "workflow/gp/design_context.h"

#include <math.h>

constexpr double REFERENCE_EFFORT = 0.1;
constexpr size_t SCORE_COUNT = 4;

typedef struct {
    Editor editor;
    Pool *message_pool; /* owns editor.violation */
    GpStudy study;
    ScoredDesign scored;
    const GridConstraints *rules; /* nullptr if the constraints are invalid on this grid */
    uint16_t *cells;
} VisitEditor;

/* Returns the criterion of editor->scores[index]. With arms, `difference` replaces `kl`. */
static GpCriterion get_score_criterion(const VisitEditor *self, size_t index)
{
    static const GpCriterion trial_criteria[] = {CRITERION_DIFFERENCE, CRITERION_MEAN,
                                                 CRITERION_RECOVERY, CRITERION_INFORMATION};
    return self->study.arms.count ? trial_criteria[index] : (GpCriterion)index;
}

static void update_scores(VisitEditor *self)
{
    const ScoredDesign *scored = &self->scored;
    Editor *editor = &self->editor;
    const BatchScores scores = batch_evaluate(scored->state, scored->scorer, scored->batch);
    for (size_t c = 0; c < editor->score_count; c++)
        editor->scores[c].value = scores.value[get_score_criterion(self, c)];
    editor->design = batch_write_cells(scored->batch, scored->plan->max_visit_count, self->cells);
    pool_free(self->message_pool);
    self->message_pool = pool_new();
    editor->violation =
        self->rules ? constraints_find_violation(self->message_pool, self->rules, scored->batch,
                                                 scored->context.posterior->arm_count)
                    : nullptr;
}

static size_t move_visit(Editor *editor, size_t row, size_t column, int direction)
{
    VisitEditor *self = (VisitEditor *)editor;
    const DesignPosterior *posterior = self->scored.context.posterior;
    ScheduleGroup *group = &self->scored.batch.groups[row];
    if (column >= group->visit_count)
        return group->visit_count - 1;
    size_t point = group->grid_indices[column];
    while (point < posterior->grid.count && group_has_point(group, point))
        point = direction > 0 ? point + 1 : point - 1;
    if (point >= posterior->grid.count ||
        posterior->grid.items[point] <= posterior->last_visit_times[group->class_index])
        return column;
    column = group_move_visit(group, column, point);
    update_scores(self);
    return column;
}

static const char *format_editor_command(Pool *pool, const Editor *editor)
{
    const VisitEditor *self = (const VisitEditor *)editor;
    const ScoredDesign *scored = &self->scored;
    GpDesign edited = *batch_to_design(pool, &scored->context, scored->batch);
    edited.ids = scored->plan->ids;
    return format_evaluate_command(pool, &self->study, &edited, (Provenance){.kind = DESIGN_MANUAL},
                                   self->study.is_issued);
}

/* Sets each criterion's reference to the better of the design's value and that of a short search
 * for the same allocation. */
static void compute_reference_scores(VisitEditor *self, Workspace *workspace,
                                     const Study *whole_study)
{
    ScoredDesign *scored = &self->scored;
    for (size_t i = 0; i < self->editor.score_count; i++) {
        const GpCriterion c = get_score_criterion(self, i);
        EditorScore *score = &self->editor.scores[i];
        *score = (EditorScore){criterion_get_name(c), score->value, score->value,
                               !criterion_is_variance(c), 0};
        SCOPED_POOL(scratch);
        Batch best;
        const GpEffort effort = {whole_study->seed, self->study.stage_count, REFERENCE_EFFORT, 0};
        const BatchRequest request = {c,
                                      self->rules,
                                      scored->scorer->new_count,
                                      scored->plan->max_visit_count,
                                      effort,
                                      &scored->scorer->allocation};
        if (self->rules && search_batch(scratch, &scored->context, &request, &workspace->monitor,
                                        &best, nullptr)) {
            const double found = batch_evaluate(scored->state, scored->scorer, best).value[c];
            score->reference = (score->higher_is_better ? fmax : fmin)(found, score->value);
        }
    }
}

static void free_editor(void *editor)
{
    pool_free(((VisitEditor *)editor)->message_pool);
}

Editor *gp_create_editor(Pool *pool, Workspace *workspace, const Study *whole_study, Error *error)
{
    VisitEditor *self = NEW(pool, VisitEditor, 1);
    self->study = whole_study->gp;
    if (!prepare_design_scoring(pool, workspace, &self->study, &self->scored, error))
        return nullptr;
    const GpDesign *design = self->scored.plan;
    const Times grid = self->scored.context.input.grid;
    const Constraints constraints = gp_get_constraints(&self->study);
    self->rules = constraints_compile(pool, grid, &constraints, nullptr);
    self->cells = NEW(pool, uint16_t, design->subject_count * design->max_visit_count);
    self->editor = (Editor){gp_build_legend(pool, &self->study, grid),
                            .row_names = gp_build_row_names(pool, &self->study, design),
                            .score_count = SCORE_COUNT, .move_cell = move_visit,
                            .format_command = format_editor_command};
    pool_defer(pool, free_editor, self);
    update_scores(self);
    compute_reference_scores(self, workspace, whole_study);
    return &self->editor;
}

DesignLegend gp_build_legend(Pool *pool, const GpStudy *study, Times grid)
{
    return (DesignLegend){pool_copy_string(pool, study->source.time_name), grid.count,
                          COPY(pool, double, grid.items, grid.count), .factor_count = 0};
}

const char *const *gp_build_row_names(Pool *pool, const GpStudy *study, const GpDesign *design)
{
    const uint8_t *arms = gp_lookup_arms(pool, &study->arms, design);
    const char **names = NEW(pool, const char *, design->subject_count);
    for (size_t i = 0; i < design->subject_count; i++)
        names[i] = arms[i] == NO_ARM
                       ? pool_copy_string(pool, design->ids[i])
                       : pool_format(pool, "%s %s", design->ids[i], study->arms.names[arms[i]]);
    return names;
}
