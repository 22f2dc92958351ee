#include "gp/design/searches.h"

#include <math.h>

DesignCells batch_write_cells(Batch batch, size_t columns, uint16_t *cells)
{
    size_t rows = 0;
    for (const ScheduleGroup *group = batch.groups; group < batch.groups + batch.count; group++)
        for (size_t s = 0; s < group->size; s++, rows++)
            for (size_t j = 0; j < columns; j++)
                cells[rows * columns + j] =
                    j < group->visit_count ? group->grid_indices[j] : NO_CELL;
    return (DesignCells){rows, columns, cells};
}

GpSearch gp_search_init(Pool *pool, const GpProblem *problem, const SearchMethod *method,
                        size_t chain_count)
{
    return (GpSearch){
        {.method = method, .chain_count = chain_count},
        problem,
        {batch_copy(pool, problem->start), -INFINITY, 0},
        NEW(pool, uint16_t, batch_count_subjects(problem->start) * problem->visit_count)};
}

void gp_search_merge_incumbent(GpSearch *search, const GpIncumbent *incumbent)
{
    search->best.evaluations += incumbent->evaluations;
    if (incumbent->gain > search->best.gain + get_gain_tolerance(search->best.gain)) {
        batch_assign(&search->best.batch, incumbent->batch);
        search->best.gain = incumbent->gain;
    }
}

void gp_search_update_status(GpSearch *search, double current_gain, SearchStatus *status)
{
    const GpProblem *problem = search->problem;
    const bool found = isfinite(search->best.gain);
    status->criterion = criterion_get_name(problem->criterion);
    status->current = scorer_gain_to_value(problem->scorer, problem->criterion, current_gain);
    status->best = scorer_gain_to_value(problem->scorer, problem->criterion,
                                        found ? fmax(search->best.gain, current_gain) : NAN);
    status->evaluations = search->best.evaluations;
    search->best.evaluations = 0; /* the chains' totals are summed again in each round */
    status->design = batch_write_cells(search->best.batch, problem->visit_count, search->cells);
}

GpIncumbent anneal_run_to_completion(Pool *pool, const GpProblem *problem, GpEffort effort,
                                     Monitor *monitor)
{
    SCOPED_POOL(scratch);
    GpSearch *search = anneal_search_new(scratch, problem, effort);
    search_run_to_completion(&search->search, monitor);
    return (GpIncumbent){batch_copy(pool, search->best.batch), search->best.gain,
                         search->search.status.evaluations};
}
