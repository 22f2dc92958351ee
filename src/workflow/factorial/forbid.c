#include "workflow/factorial/forbid.h"

#include "base/random.h"
#include "workflow/factorial/model.h"

FactorialProblem get_constraint_problem(const FactorialStudy *study)
{
    return (FactorialProblem){.model = study->layout,
                              .forbidden_count = study->forbidden_count,
                              .forbidden = study->forbidden};
}

size_t count_forbidden_runs(const FactorialStudy *study, Runs runs)
{
    const FactorialProblem rules = get_constraint_problem(study);
    return count_infeasible_runs(&rules, runs);
}

/* The terms of `model` without numeric factors, in a model without a region. */
static const LinearModel *select_categorical_terms(Pool *pool, const LinearModel *model)
{
    ModelTerm *terms = NEW(pool, ModelTerm, model->term_count);
    size_t count = 0;
    for (const ModelTerm *term = model->terms; term < model->terms + model->term_count; term++)
        if (model_count_term_factors(model, term, FACTOR_CATEGORICAL) == term->order)
            terms[count++] = *term;
    return linear_model_new(pool, model->levels, model->factor_count, terms, count, nullptr);
}

/* Enumerates all combinations up to max_runs; otherwise samples that many feasible runs at
 * random. */
const LeastSquares *fit_allowed_runs(Pool *pool, const FactorialStudy *study, bool *all_forbidden)
{

    const LinearModel *model = select_categorical_terms(pool, study->layout);
    const FactorialProblem rules = get_constraint_problem(study);
    const size_t factor_count = model->factor_count, max_runs = 8 * model->parameter_count + 4096;
    const size_t cells = model_count_cells(model);
    const gsl_rng *rng = random_new_stream(pool, 0, 0, STREAM_FEASIBLE);
    uint8_t *levels = NEW(pool, uint8_t, max_runs * factor_count);
    size_t count = 0;
    for (size_t i = 0; count < max_runs && i < (cells <= max_runs ? cells : 20 * max_runs); i++) {
        uint8_t *run = levels + count * factor_count;
        if (cells > max_runs)
            model_draw_run(model, rng, run);
        else
            model_decode_cell(model, i, run);
        count += factorial_is_run_allowed(&rules, run);
    }
    *all_forbidden = !count && cells <= max_runs;
    if (!count || (cells > max_runs && count < max_runs))
        return nullptr;
    return least_squares_fit(pool, model, (Observations){.runs = {count, levels}}, nullptr,
                             nullptr);
}
