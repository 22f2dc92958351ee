#include "factorial/regular/columns.h"

#include "base/random.h"
#include "factorial/regular/partial_generator.h"

#include <math.h>

/* Returns Rao's lower bound on the runs of an orthogonal array of strength `resolution` - 1. */
static double compute_rao_bound(size_t q, size_t n, size_t resolution)
{
    const size_t strength = resolution - 1 < n ? resolution - 1 : n, half = strength / 2;
    double runs = 1, weight_count = 1;
    for (size_t i = 0; i < half; i++) {
        weight_count = weight_count * (double)((n - i) * (q - 1)) / (double)(i + 1);
        runs += weight_count;
    }
    return strength % 2 ? runs + weight_count * (double)((n - half) * (q - 1)) / (double)n : runs;
}

static bool attains_bound(const PartialGenerator *partial, const PartialGenerator *relaxation)
{
    return relaxation && relaxation->best.proved && partial->best.found &&
           compare_patterns(partial->best_pattern, relaxation->best_pattern,
                            partial->exact_lengths) <= 0;
}

/* Alternates branch and bound and tabu search with increasing budgets, so that easy cases finish
 * early. `relaxation` is nullptr, or the finished search of a relaxed problem. */
static void alternate_searches(Pool *pool, PartialGenerator *partial,
                               const PartialGenerator *relaxation, double effort)
{
    gsl_rng *rng = random_new_stream(pool, 0, 0, 0);
    const FieldVector *hint =
        relaxation && relaxation->best.found ? relaxation->best.columns : nullptr;
    ColumnSearchResult *best = &partial->best;
    for (int stage = 3; stage >= 0 && !best->proved; stage--) {
        const double budget = 0.4 * ldexp(effort, -3 * stage);
        best->proved = search_columns_exact(partial, partial->work + budget);
        if (!best->proved && !attains_bound(partial, relaxation))
            search_columns_tabu(partial, hint, rng, partial->work + budget);
        best->proved |= attains_bound(partial, relaxation);
    }
}

ColumnSearchResult find_generator_columns(const ColumnRequest *request)
{
    const LinearModel *model = request->model;
    const size_t q = model->levels[0];
    const double runs = round(pow((double)q, (double)request->row_count));
    bool is_sufficient;
    const size_t implied = compute_implied_resolution(model, &is_sufficient);
    const size_t resolution = MAX(implied, request->min_resolution);
    if (runs < (double)model->parameter_count ||
        runs + 0.5 < compute_rao_bound(q, model->factor_count, resolution))
        return (ColumnSearchResult){.proved = true};

    /* Resolution 2t + 1 suffices for all terms of order up to t. */
    const size_t max_order = model->terms[model->term_count - 1].order;
    is_sufficient |= resolution > 2 * max_order;
    SCOPED_POOL(pool);
    const VectorSpace space = space_new(pool, q, request->row_count);
    PartialGenerator *relaxed = partial_generator_new(pool, request, &space, true);
    alternate_searches(pool, relaxed, nullptr,
                       is_sufficient ? request->effort : request->effort / 3);
    ColumnSearchResult columns = relaxed->best;
    if (!is_sufficient && (columns.found || !columns.proved)) {
        PartialGenerator *exact = partial_generator_new(pool, request, &space, false);
        alternate_searches(pool, exact, relaxed, request->effort);
        columns = exact->best;
    }
    return columns;
}
