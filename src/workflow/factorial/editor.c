/* The factorial design editor, which changes one level or setting at a time. */
#include "workflow/factorial/editor.h"
#include "study/factorial_plots.h"
#include "study/factorial_region.h"
#include "workflow/factorial/design_context.h"
#include "workflow/factorial/forbid.h"

#include <math.h>

typedef struct {
    Editor editor;
    const FactorialStudy *study;
    FactorialProblem problem; /* its is_hard flags are those of the design before any edit */
    FactorialDesign plan;
    uint8_t *levels;
    uint16_t *cells;
    NumberText *labels; /* of the numeric cells */
} RunEditor;

/* The moves across a range that has no step. */
static constexpr double DEFAULT_STEP_COUNT = 20;

static bool has_run_outside_region(const RunEditor *self, Runs runs)
{
    for (size_t r = 0; self->problem.model->region && r < runs.count; r++)
        if (!factors_check_run(self->study->factors, model_get_run(self->problem.model, runs, r),
                               false, nullptr))
            return true;
    return false;
}

static void update_scores(RunEditor *self)
{
    const FactorialScores scores = score_factorial_design(&self->problem, &self->plan);
    for (size_t c = 0; c < self->editor.score_count; c++)
        self->editor.scores[c].value = factorial_select_score(scores, (FactorialCriterion)c);
    self->editor.violation =
        count_forbidden_runs(self->study, self->plan.runs) ? "a run is forbidden"
        : has_run_outside_region(self, self->plan.runs)    ? "a run is outside the region"
        : isnan(scores.d)                                  ? "some terms cannot be estimated"
                                                           : nullptr;
}

static void set_setting(RunEditor *self, size_t row, size_t factor, double setting)
{
    const LinearModel *model = self->problem.model;
    setting = range_round_setting(model->region->ranges[factor], setting);
    run_set_setting(self->levels + row * model->run_size, model->factor_count, factor, setting);
    self->labels[row * model->factor_count + factor] = format_number_exact(setting + 0.0);
}

/* The indices of the runs that one move changes. */
typedef struct {
    size_t count;
    const size_t *items;
} RowList;

/* Returns the runs in the whole plot of `row` if `factor` is hard, and otherwise `row` alone. */
static RowList list_moved_rows(Pool *pool, const RunEditor *self, size_t row, size_t factor)
{
    size_t *rows = NEW(pool, size_t, self->plan.runs.count), count = 0;
    for (size_t r = 0; r < self->plan.runs.count; r++)
        if (r == row ||
            (self->problem.is_hard[factor] && self->plan.plots[r] == self->plan.plots[row]))
            rows[count++] = r;
    return (RowList){count, rows};
}

static double get_setting(const RunEditor *self, size_t row, size_t factor)
{
    const LinearModel *model = self->problem.model;
    return run_get_setting(self->levels + row * model->run_size, model->factor_count, factor);
}

/* How far `factor` can move in `direction` within its range, in all of `rows`. */
static double get_headroom(const RunEditor *self, RowList rows, size_t factor, int direction)
{
    const FactorRange range = self->problem.model->region->ranges[factor];
    double headroom = INFINITY;
    for (size_t i = 0; i < rows.count; i++) {
        const double setting = get_setting(self, rows.items[i], factor);
        headroom = fmin(headroom, direction > 0 ? range.high - setting : setting - range.low);
    }
    return fmax(headroom, 0);
}

static void shift_settings(RunEditor *self, RowList rows, size_t factor, double offset)
{
    for (size_t i = 0; i < rows.count; i++)
        set_setting(self, rows.items[i], factor, get_setting(self, rows.items[i], factor) + offset);
}

/* A component is offset by the next one that has headroom, which keeps the sum. A hard component
 * cannot offset an easy one, since it would then vary within the whole plot. */
static void move_setting(RunEditor *self, RowList rows, size_t factor, int direction)
{
    const LinearModel *model = self->problem.model;
    const FactorRange range = model->region->ranges[factor];
    const bool *is_hard = self->problem.is_hard;
    const size_t count = model->factor_count;
    double distance =
        fmin(range.step > 0 ? range.step : (range.high - range.low) / DEFAULT_STEP_COUNT,
             get_headroom(self, rows, factor, direction));
    if (range.kind == FACTOR_COMPONENT) {
        size_t other = (factor + 1) % count;
        while (other != factor && !(model_get_factor_kind(model, other) == FACTOR_COMPONENT &&
                                    (is_hard[factor] || !is_hard[other]) &&
                                    get_headroom(self, rows, other, -direction) > 0))
            other = (other + 1) % count;
        distance =
            other == factor ? 0 : fmin(distance, get_headroom(self, rows, other, -direction));
        shift_settings(self, rows, other, -direction * distance);
    }
    shift_settings(self, rows, factor, direction * distance);
}

static void move_level(RunEditor *self, RowList rows, size_t factor, int direction)
{
    const LinearModel *model = self->problem.model;
    const int level_count = model->levels[factor];
    for (size_t i = 0; i < rows.count; i++) {
        uint8_t *level = &self->levels[rows.items[i] * model->run_size + factor];
        self->cells[rows.items[i] * model->factor_count + factor] = *level =
            (uint8_t)((*level + direction + level_count) % level_count);
    }
}

static size_t move_cell(Editor *editor, size_t row, size_t column, int direction)
{
    RunEditor *self = (RunEditor *)editor;
    SCOPED_POOL(pool);
    const RowList rows = list_moved_rows(pool, self, row, column);
    if (model_get_factor_kind(self->problem.model, column) == FACTOR_CATEGORICAL)
        move_level(self, rows, column, direction);
    else
        move_setting(self, rows, column, direction);
    update_scores(self);
    return column;
}

/* Returns one label per cell of `runs`, set for the numeric factors. */
static NumberText *format_setting_labels(Pool *pool, Factors factors, Runs runs)
{
    const size_t run_size = factors_get_run_size(factors),
                 count = factors_have_region(factors) ? runs.count : 0;
    NumberText *labels = NEW(pool, NumberText, count * factors.count);
    for (size_t r = 0; r < count; r++)
        for (size_t f = 0; f < factors.count; f++)
            labels[r * factors.count + f] =
                format_number_exact(run_get_setting(runs.levels + r * run_size, factors.count, f));
    return labels;
}

/* The legend refers to `settings`, from format_setting_labels. */
static DesignLegend build_legend(Pool *pool, Factors factors, const NumberText *settings,
                                 size_t run_count)
{
    const char **names = NEW(pool, const char *, factors.count);
    const char *const **levels = NEW(pool, const char *const *, factors.count);
    for (size_t f = 0; f < factors.count; f++) {
        const Factor *factor = &factors.items[f];
        const FactorRange range = factor->range;
        const size_t count =
            factor_is_numeric(factor) ? SETTING_CELL_COUNT + run_count : factor->level_count;
        const char **labels = NEW(pool, const char *, count);
        for (size_t l = 0; l < count; l++)
            if (!factor_is_numeric(factor))
                labels[l] = pool_copy_string(pool, factor->labels[l]);
            else if (l < SETTING_CELL_COUNT)
                labels[l] = pool_format(
                    pool, "%.6g",
                    range_round_setting(range, range.low + (range.high - range.low) * (double)l /
                                                               (SETTING_CELL_COUNT - 1)));
            else
                labels[l] = settings[(l - SETTING_CELL_COUNT) * factors.count + f].text;
        names[f] = pool_copy_string(pool, factor->name);
        levels[f] = labels;
    }
    return (DesignLegend){"run", .factor_count = factors.count, .factor_names = names,
                          .level_names = levels, .has_settings = factors_have_region(factors)};
}

static const char *format_editor_command(Pool *pool, const Editor *editor)
{
    const RunEditor *self = (const RunEditor *)editor;
    FactorialDesign design = self->plan;
    design.provenance = (Provenance){.kind = DESIGN_MANUAL};
    return format_design_command(pool, self->study->factors, &design, self->study->design->numbers);
}

/* The scores of the current design if it came from a search, else of a searched design of the same
 * size. */
static FactorialScores compute_reference_scores(Pool *pool, Workspace *workspace,
                                                const Study *whole_study, const RunEditor *self)
{
    FactorialProblem problem = self->problem;
    FactorialDesign best = self->plan;
    problem.run_count = best.runs.count;
    problem.block_count = design_count_blocks(&best);
    const FactorialEffort effort = {whole_study->seed, .stage = self->study->stage_count};
    /* No search produces whole plots in blocks. */
    if (best.provenance.kind != DESIGN_SEARCHED && !(best.plots && best.blocks) &&
        run_search_to_completion(pool, &problem, effort, &workspace->monitor, &best.runs, nullptr))
        best.plots = assign_consecutive_blocks(pool, problem.run_count, problem.plot_count);
    return score_factorial_design(&problem, &best);
}

Editor *factorial_create_editor(Pool *pool, Workspace *workspace, const Study *whole_study,
                                Error *error)
{
    const FactorialStudy *study = &whole_study->factorial;
    const FactorialDesign *design = study->design;
    if (!design || !has_consecutive_blocks(design)) {
        error_set(error, design ? "only designs whose blocks are equal and in order can be edited"
                                : "there is no design to edit; make one with `design` or "
                                  "`orthogonal`");
        return nullptr;
    }
    RunEditor *self = NEW(pool, RunEditor, 1);
    if (!build_factorial_problem(pool, workspace, study, design->blocks != nullptr, &self->problem,
                                 error))
        return nullptr;
    const size_t factor_count = study->factors.count, count = design->runs.count;
    if (design->plots) {
        const Grouping grouping = design_group_runs(pool, design);
        self->problem.plot_count = grouping.plot_count;
        for (size_t f = 0; f < factor_count; f++)
            self->problem.is_hard[f] =
                measure_plot_variation(study->factors, design->runs, grouping, f).is_hard;
    }
    self->study = COPY(pool, FactorialStudy, study, 1);
    self->plan = *design;
    self->plan.runs.levels = self->levels =
        COPY(pool, uint8_t, design->runs.levels, count * study->layout->run_size);
    self->labels = format_setting_labels(pool, study->factors, design->runs);
    self->cells = runs_to_cells(pool, study->factors, design->runs);
    const FactorialScores best = compute_reference_scores(pool, workspace, whole_study, self);
    self->editor = (Editor){
        .legend = build_legend(pool, study->factors, self->labels, count),
        .design = {count, factor_count, self->cells},
        .row_names = format_run_labels(pool, study),
        .score_count = 3,
        .scores = {{"D", 0, best.d, true, study->layout->parameter_count},
                   {"A", .reference = best.a},
                   {"I", .reference = best.i}},
        .move_cell = move_cell,
        .format_command = format_editor_command,
    };
    update_scores(self);
    return &self->editor;
}

DesignLegend build_factor_legend(Pool *pool, Factors factors, Runs runs)
{
    return build_legend(pool, factors, format_setting_labels(pool, factors, runs), runs.count);
}

uint16_t *runs_to_cells(Pool *pool, Factors factors, Runs runs)
{
    const size_t run_size = factors_get_run_size(factors);
    uint16_t *cells = NEW(pool, uint16_t, runs.count * factors.count);
    for (size_t r = 0; r < runs.count; r++)
        for (size_t f = 0; f < factors.count; f++)
            cells[r * factors.count + f] =
                (uint16_t)(factor_is_numeric(&factors.items[f]) ? SETTING_CELL_COUNT + r
                                                                : runs.levels[r * run_size + f]);
    return cells;
}

const char *const *format_run_labels(Pool *pool, const FactorialStudy *study)
{
    const FactorialDesign *design = study->design;
    const char **names = NEW(pool, const char *, design->runs.count);
    const size_t first_block = design_get_first_block(study, design),
                 first_plot = design_get_first_plot(study, design);
    for (size_t r = 0; r < design->runs.count; r++) {
        names[r] = pool_format(pool, "%zu", design->numbers ? design->numbers[r] : r + 1);
        if (design->blocks)
            names[r] = pool_format(pool, "%s b%zu", names[r], first_block + design->blocks[r]);
        if (design->plots)
            names[r] = pool_format(pool, "%s p%zu", names[r], first_plot + design->plots[r]);
    }
    return names;
}
