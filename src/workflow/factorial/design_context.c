#include "workflow/factorial/design_context.h"

#include "factorial/design/orthogonal.h"
#include "workflow/factorial/forbid.h"
#include "workflow/factorial/whole_plots.h"

#include <math.h>
#include <string.h>

static bool has_earlier_blocks(const FactorialStudy *study)
{
    bool blocks = study->data.blocks;
    for (size_t i = 0; i < study->pending.count; i++)
        blocks |= study->pending.items[i].blocks != nullptr;
    return blocks;
}

/* Unblocked runs share block 0 until the first runs with blocks. */
Observations collect_all_runs(Pool *pool, const FactorialStudy *study,
                              const FactorialDesign *design)
{
    const FactorialData *data = &study->data;
    const size_t run_size = study->layout->run_size;
    const size_t total =
        data->runs.count + designs_count_runs(study->pending) + (design ? design->runs.count : 0);
    uint8_t *levels = NEW(pool, uint8_t, total * run_size);
    uint16_t *blocks = NEW(pool, uint16_t, total);
    size_t count = data->runs.count, last = data->block_count;
    if (count)
        memcpy(levels, data->runs.levels, count * run_size);
    if (data->blocks)
        memcpy(blocks, data->blocks, count * sizeof *blocks);
    for (size_t i = 0; i < study->pending.count + (design != nullptr); i++) {
        const FactorialDesign *next = i < study->pending.count ? &study->pending.items[i] : design;
        const size_t first = next->blocks || last ? last + 1 : 0;
        memcpy(levels + count * run_size, next->runs.levels, next->runs.count * run_size);
        for (size_t r = 0; r < next->runs.count; r++)
            blocks[count++] = (uint16_t)(first + (next->blocks ? next->blocks[r] : 0));
        last = first + design_count_blocks(next);
    }
    return (Observations){{total, levels}, blocks, nullptr};
}

const EffectPosterior *compute_preposterior(Pool *pool, const FactorialStudy *study,
                                            const EffectPosterior *posterior)
{
    if (!study->design && !study->pending.count)
        return nullptr;
    return posterior_update_information(
        pool, posterior,
        compute_total_information(pool, study, study->design,
                                  get_variance_ratio(study, posterior)));
}

EffectSds compute_effect_sds(Pool *pool, const FactorialStudy *study,
                             const EffectPosterior *posterior)
{
    const LinearModel *model = study->layout;
    const Effects all = effects_list(pool, model), effects = {all.count - 1, all.items + 1};
    SCOPED_POOL(scratch);
    const EffectPosterior *preposterior = compute_preposterior(scratch, study, posterior);
    const char **names = NEW(pool, const char *, effects.count);
    double *current = NEW(pool, double, effects.count), *after = NEW(pool, double, effects.count);
    for (size_t e = 0; e < effects.count; e++) {
        names[e] = format_effect(pool, study->factors, model, &effects.items[e]);
        current[e] = effect_estimate(posterior, &effects.items[e]).sd;
        after[e] = preposterior ? effect_estimate(preposterior, &effects.items[e]).sd : NAN;
    }
    return (EffectSds){effects, names, current, preposterior ? after : nullptr};
}

/* Integrates the general mean out of `information` (a Schur complement). */
static void marginalize_mean(Matrix *information)
{
    const double total = AT(information, 0, 0);
    for (size_t i = information->size1; total > 0 && i-- > 0;) {
        const double ratio = AT(information, i, 0) / total;
        for (size_t j = information->size2; j-- > 0;)
            AT(information, i, j) =
                i && j ? AT(information, i, j) - ratio * AT(information, 0, j) : 0;
    }
}

bool build_factorial_problem(Pool *pool, Workspace *workspace, const FactorialStudy *study,
                             bool blocks, FactorialProblem *problem, Error *error)
{
    const EffectPosterior *posterior = factorial_get_cached_fit(workspace, study, error);
    if (!posterior)
        return false;
    const Observations earlier = collect_all_runs(pool, study, nullptr);
    const double ratio = get_variance_ratio(study, posterior);
    Matrix *information = study->pending.count || study->data.plots
                              ? compute_total_information(pool, study, nullptr, ratio)
                              : matrix_copy(pool, posterior->fit->gram);
    if (blocks || has_earlier_blocks(study))
        marginalize_mean(information);
    *problem = (FactorialProblem){
        .model = copy_linear_model(pool, study->layout),
        .precision = posterior_compute_precision(pool, posterior, information),
        .noise = posterior->noise.variance,
        .variance_ratio = ratio,
        .criterion = study->settings.criterion,
        .allow_replicates = true,
        .observed = earlier.runs,
        .forbidden_count = study->forbidden_count,
        .forbidden = COPY(pool, ForbiddenCombination, study->forbidden, study->forbidden_count),
    };
    return true;
}

FactorialScores score_factorial_design(const FactorialProblem *problem,
                                       const FactorialDesign *design)
{
    SCOPED_POOL(pool);
    Matrix *precision = matrix_copy(pool, problem->precision);
    const Observations sample = {design->runs, design->blocks, nullptr};
    const Strata strata = design->plots
                              ? summarize_design_strata(pool, problem->model, design->runs,
                                                        design_group_runs(pool, design))
                              : (Strata){};
    Matrix *information = design->plots
                              ? compute_plot_information(pool, &strata, problem->variance_ratio)
                              : compute_information_matrix(pool, problem->model, sample);
    for (size_t j = 0; j < information->size1; j++)
        /* zero the rounding error of a column confounded with blocks */
        if (AT(information, j, j) < 1e-12)
            AT(information, j, j) = 0;
    matrix_add(precision, 1 / problem->noise, information);
    FactorialProblem after = *problem;
    after.precision = precision;
    return factorial_compute_scores(&after, (Runs){});
}

bool has_consecutive_blocks(const FactorialDesign *design)
{
    const size_t count = design_count_blocks(design);
    for (size_t r = 0; count && r < design->runs.count; r++)
        if (design->blocks[r] != r * count / design->runs.count)
            return false;
    return true;
}

bool compute_design_bound(const FactorialProblem *problem, const FactorialDesign *design,
                          FactorialBound *bound)
{
    if (design->plots || !has_consecutive_blocks(design) ||
        count_infeasible_runs(problem, design->runs))
        return false;
    FactorialProblem sized = *problem;
    sized.run_count = design->runs.count;
    sized.block_count = design_count_blocks(design);
    sized.block_sizes = nullptr;
    *bound = factorial_compute_bound(&sized, design->runs);
    return isfinite(bound->bound);
}

bool run_search_to_completion(Pool *pool, const FactorialProblem *problem, FactorialEffort effort,
                              Monitor *monitor, Runs *runs, Error *error)
{
    SCOPED_POOL(scratch);
    Search *search = factorial_search_new(scratch, problem, effort, error);
    if (!search || !(search_run_to_completion(search, monitor) || FAIL(error, "cancelled")))
        return false;
    *runs = factorial_search_get_best(pool, search).runs;
    return true;
}

size_t get_default_run_count(Pool *pool, const FactorialStudy *study, size_t block_count)
{
    const LinearModel *model = study->layout;
    const Matrix *information =
        compute_information_matrix(pool, model, collect_all_runs(pool, study, nullptr));
    const size_t min_runs = count_required_runs(information, block_count) + 3;
    size_t step = 2;
    for (size_t f = 0; f < model->factor_count; f++)
        step = MAX(step, model->levels[f]);
    step = step == 2 ? 4 : step;
    return (min_runs + step - 1) / step * step;
}

bool check_design_size(size_t run_count, size_t block_count, Error *error)
{
    return check_limit(run_count, MAX_DESIGN_RUNS, "a design takes", "runs", error) &&
           check_limit(block_count, MAX_BLOCKS, "a design takes", "blocks", error);
}

static bool has_kind(const ComparedDesigns *compared, DesignKind kind)
{
    for (size_t i = 0; i < compared->count; i++)
        if (compared->designs[i].provenance.kind == kind)
            return true;
    return false;
}

void add_compared_design(ComparedDesigns *compared, const FactorialDesign *design, const char *name)
{
    if (!design)
        return;
    for (size_t i = 0; !name && i < compared->count; i++)
        if (compared->designs[i].provenance.kind == design->provenance.kind &&
            are_designs_equal(&compared->designs[i], design, compared->run_size))
            return;
    compared->designs[compared->count] = *design;
    compared->names[compared->count++] = name;
}

bool add_missing_kinds(Call *call, ComparedDesigns *compared)
{
    const FactorialStudy *study = &call->study->factorial;
    const size_t size = compared->count ? compared->designs[0].runs.count : 0;
    OrthogonalDesign design;
    if (!study->layout->region && !has_kind(compared, DESIGN_ORTHOGONAL) &&
        (orthogonal_find_design(call->scratch, study->layout,
                                (OrthogonalRequest){.run_count = size}, call->monitor, &design,
                                call->error) ||
         (size && orthogonal_find_design(call->scratch, study->layout, (OrthogonalRequest){},
                                         call->monitor, &design, call->error))) &&
        !count_forbidden_runs(study, design.runs))
        add_compared_design(compared,
                            &(FactorialDesign){{.kind = DESIGN_ORTHOGONAL},
                                               design.runs,
                                               .generator = design.generator},
                            nullptr);
    if (!compared->count)
        return FAIL(call->error, "there is nothing to compare; make a design first");
    /* No search produces whole plots in blocks. */
    if (has_kind(compared, DESIGN_SEARCHED) ||
        (compared->designs[0].plots && compared->designs[0].blocks))
        return monitor_report_progress(call->monitor, "comparing", 0, call->error);
    const FactorialDesign *first = &compared->designs[0];
    FactorialProblem problem;
    if (!build_factorial_problem(call->scratch, call->workspace, study, first->blocks != nullptr,
                                 &problem, call->error))
        return false;
    problem.run_count = first->runs.count;
    problem.block_count = design_count_blocks(first);
    if (first->plots && !first->blocks) {
        const Grouping grouping = design_group_runs(call->scratch, first);
        problem.plot_count = grouping.plot_count;
        for (size_t f = 0; f < study->factors.count; f++)
            problem.is_hard[f] =
                measure_plot_variation(study->factors, first->runs, grouping, f).is_hard;
    }
    FactorialDesign plan = {
        {DESIGN_SEARCHED, .outcome = OUTCOME_FINISHED},
        .plots = assign_consecutive_blocks(call->scratch, problem.run_count, problem.plot_count),
        .blocks = assign_consecutive_blocks(call->scratch, problem.run_count, problem.block_count)};
    const FactorialEffort effort = {call->study->seed,
                                    .stage = study->stage_count + study->pending.count};
    if (run_search_to_completion(call->scratch, &problem, effort, call->monitor, &plan.runs,
                                 call->error))
        add_compared_design(compared, &plan, nullptr);
    return monitor_report_progress(call->monitor, "comparing", 0, call->error);
}
