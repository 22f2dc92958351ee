#include "factorial/design/orthogonal.h"

#include "base/random.h"
#include "factorial/design/aliasing.h"
#include "factorial/design/design.h"
#include "factorial/model/field.h"
#include "factorial/regular/product.h"

#include <math.h>
#include <string.h>

/* Work budget per generator matrix size, in estimated nanoseconds. */
constexpr double GENERATOR_EFFORT = 1.5e8;

constexpr size_t ARRAY_ROUNDS = 24; /* search rounds per array size */
constexpr size_t MAX_SEARCHED_SIZES = 4;
constexpr size_t MAX_SEARCHED_PARAMETERS = 128;

/* Finds an orthogonal array by D-optimal search: under a flat prior, only orthogonal designs attain
 * the bound on D. */
static Construction search_array(Pool *pool, const LinearModel *model, size_t run_count,
                                 size_t rounds, const Monitor *monitor)
{
    const size_t p = model->parameter_count;
    SCOPED_POOL(scratch);
    const FactorialProblem problem = {model,     matrix_new(scratch, p, p), 1, CRITERION_D,
                                      run_count, .allow_replicates = true};
    Search *search = factorial_search_new(scratch, &problem, (FactorialEffort){}, nullptr);
    Construction array = {};
    for (size_t round = 0; search && round < rounds && !monitor_is_cancelled(monitor); round++)
        if (search_run(search, &(SearchControl){.timeout_seconds = 1e-300}) == SEARCH_FINISHED)
            break;
    if (search && search->status.is_proved_optimal) {
        const Runs runs = factorial_search_get_best(pool, search).runs;
        Matrix *excess = factorial_compute_precision(scratch, &problem, runs);
        matrix_add(excess, -(double)run_count, model_compute_moments(scratch, model));
        if (matrix_compute_inner_product(excess, excess) < 1e-6)
            array = (Construction){runs, "a search"};
    }
    return array;
}

/* True if removing any factor from a term of `model` gives another of its terms. */
static bool is_hierarchical(const LinearModel *model)
{
    for (const ModelTerm *term = model->terms; term < model->terms + model->term_count; term++)
        for (size_t i = 0; i < term->order; i++) {
            ModelTerm lower = *term;
            memmove(lower.factors + i, lower.factors + i + 1, --lower.order - i);
            if (model_find_term(model, &lower) == model->term_count)
                return false;
        }
    return true;
}

/* Tries each run count from `min_runs` to `max_runs` that admits an orthogonal array. */
static bool find_array(Pool *pool, const LinearModel *model, size_t min_runs, size_t max_runs,
                       const Monitor *monitor, OrthogonalDesign *design)
{
    const size_t run_multiple = compute_orthogonal_run_multiple(model);
    const bool is_fixed_size = min_runs == max_runs;
    min_runs = MAX(min_runs, model->parameter_count);
    size_t tried_count = 0;
    for (size_t size = (min_runs + run_multiple - 1) / run_multiple * run_multiple;
         size <= max_runs && !monitor_is_cancelled(monitor); size += run_multiple, tried_count++) {
        Construction array = construct_orthogonal_design(pool, model, size, 1);
        if (!array.origin && tried_count < MAX_SEARCHED_SIZES &&
            model->parameter_count <= MAX_SEARCHED_PARAMETERS)
            array =
                search_array(pool, model, size, is_fixed_size ? SIZE_MAX : ARRAY_ROUNDS, monitor);
        if (array.origin) {
            *design = (OrthogonalDesign){ORTHOGONAL_ARRAY, nullptr, array.origin, array.runs,
                                         .is_smallest = !tried_count && is_hierarchical(model)};
            return true;
        }
    }
    return false;
}

/* Resolution IV for two-level main effects. */
static bool build_foldover_array(Pool *pool, const LinearModel *model, size_t run_count,
                                 OrthogonalDesign *design)
{
    const size_t n = model->factor_count;
    if (model->parameter_count != n + 1 || model->term_count != n + 1)
        return false;
    const Construction array =
        construct_variant(pool, model, run_count, 1, CONSTRUCTION_FOLDOVER, nullptr);
    if (array.origin)
        *design = (OrthogonalDesign){ORTHOGONAL_ARRAY, .origin = array.origin, .runs = array.runs};
    return array.origin;
}

static bool has_single_field(const LinearModel *model)
{
    for (size_t f = 1; f < model->factor_count; f++)
        if (model->levels[f] != model->levels[0])
            return false;
    return field_get(model->levels[0])->prime;
}

static bool fail_without_design(const LinearModel *model, OrthogonalRequest request, bool ruled_out,
                                Error *error)
{
    const size_t run_multiple = compute_orthogonal_run_multiple(model);
    if (!request.run_count)
        return FAIL(
            error, "found no orthogonal design within %d runs; use fewer terms, or `design runs=N`",
            MAX_DESIGN_RUNS);
    if (request.run_count < model->parameter_count)
        return FAIL(error,
                    "an orthogonal design for %zu parameters needs at least as many runs, not %zu",
                    model->parameter_count, request.run_count);
    if (request.run_count % run_multiple && run_multiple <= MAX_DESIGN_RUNS &&
        is_hierarchical(model))
        return FAIL(error,
                    "an orthogonal design for these terms needs a multiple of %zu runs; "
                    "`design runs=%zu` finds the best design of that size",
                    run_multiple, request.run_count);
    return FAIL(error,
                "%s with %zu runs for these terms%s; leave out runs= for the smallest, or use "
                "`design runs=%zu`",
                ruled_out ? "there is no regular fraction, and no other orthogonal array was found,"
                          : "found no orthogonal design",
                request.run_count, request.min_resolution ? " at that resolution" : "",
                request.run_count);
}

bool orthogonal_find_design(Pool *pool, const LinearModel *model, OrthogonalRequest request,
                            Monitor *monitor, OrthogonalDesign *design, Error *error)
{
    static const char phase_name[] = "searching for an orthogonal design";
    if (request.run_count > MAX_DESIGN_RUNS)
        return FAIL(error, "a design takes at most %d runs", MAX_DESIGN_RUNS);
    if (!monitor_report_progress(monitor, phase_name, 0, error))
        return false;
    const ProductDesign product = product_find_design(
        pool, model,
        (ProductRequest){request.run_count, request.min_resolution, GENERATOR_EFFORT, monitor});
    const bool regular = has_single_field(model);
    *design = (OrthogonalDesign){};
    if (product.generator)
        *design = (OrthogonalDesign){
            regular ? ORTHOGONAL_REGULAR : ORTHOGONAL_PRODUCT,
            product.generator,
            regular ? "a generator matrix" : "a product of generator matrices",
            generator_build_runs(pool, product.generator),
            .is_smallest = product.is_smallest,
            .has_min_aberration = product.has_min_aberration,
        };
    /* Use an array if there is no generator, or if it has fewer runs than the product design. */
    const bool folded = !product.generator && request.run_count && request.min_resolution == 4 &&
                        build_foldover_array(pool, model, request.run_count, design);
    if (product.generator ? !regular && !request.run_count : !folded) {
        const size_t max_runs = request.run_count   ? request.run_count
                                : product.generator ? design->runs.count - 1
                                                    : MAX_DESIGN_RUNS;
        const LinearModel *extended_model =
            model_extend_to_order(pool, model, request.min_resolution / 2, nullptr);
        if (extended_model &&
            find_array(pool, extended_model, request.run_count, max_runs, monitor, design))
            design->is_smallest &=
                !request.run_count && (request.min_resolution % 2 || !request.min_resolution);
    }
    if (!monitor_report_progress(monitor, phase_name, 1, error))
        return false;
    return design->origin || fail_without_design(model, request, product.is_smallest, error);
}

constexpr size_t MAX_SHIFTS = 4096;
constexpr double MAX_SHIFT_WORK = 3e7; /* in units of about a nanosecond */

/* No shift comes first. Then comes 1 for every factor, which for two levels is the foldover, if
 * there are earlier runs; and then all others in turn, or random ones if they are too many. */
static void generate_shift(const FactorialProblem *problem, const gsl_rng *rng, size_t index,
                           uint8_t *shift)
{
    const LinearModel *model = problem->model;
    const bool fold_first = problem->observed.count && index;
    if (fold_first && index == 1)
        memset(shift, 1, model->factor_count);
    else if (!index || model_count_cells(model) <= MAX_SHIFTS)
        model_decode_cell(model, index - fold_first, shift);
    else
        model_draw_run(model, rng, shift);
}

/* False as soon as a shifted run is forbidden. */
static bool apply_shift(const FactorialProblem *problem, Runs runs, const uint8_t *shift,
                        uint8_t *levels)
{
    const size_t n = problem->model->factor_count;
    for (size_t r = 0; r < runs.count; r++) {
        for (size_t f = 0; f < n; f++)
            levels[r * n + f] =
                field_get(problem->model->levels[f])->sum[runs.levels[r * n + f]][shift[f]];
        if (!factorial_is_run_allowed(problem, levels + r * n))
            return false;
    }
    return true;
}

/* Replaces `runs` by a shift of them that has no forbidden run: the first found, or the least
 * aliased together with the problem's earlier runs. False if it finds none. */
static bool shift_runs(Pool *pool, const FactorialProblem *problem, Runs *runs, uint8_t *shift)
{
    const LinearModel *model = problem->model;
    const size_t n = model->factor_count, size = runs->count * n;
    const size_t earlier_count = problem->observed.count, cell_count = model_count_cells(model);
    const gsl_rng *rng = random_new_stream(pool, 0, 0, 0);
    uint8_t *levels = NEW(pool, uint8_t, size + earlier_count * n), *best = nullptr;
    if (earlier_count)
        memcpy(levels + size, problem->observed.levels, earlier_count * n);
    AliasScore best_score = {};
    double work = 0;
    for (size_t index = 0; index < MAX_SHIFTS && index <= cell_count && work < MAX_SHIFT_WORK;
         index++) {
        uint8_t candidate[MAX_FACTORS];
        generate_shift(problem, rng, index, candidate);
        if (!apply_shift(problem, *runs, candidate, levels))
            continue;
        AliasScore score = {};
        if (earlier_count) {
            SCOPED_POOL(scratch);
            AliasMatrix *matrix = alias_matrix_create(
                scratch, model, (Observations){.runs = {runs->count + earlier_count, levels}});
            score = alias_matrix_compute_score(matrix);
            work += alias_matrix_get_work(matrix);
        }
        if (best && !alias_score_is_lower(score, best_score, 0))
            continue;
        best = COPY(pool, uint8_t, levels, size);
        best_score = score;
        memcpy(shift, candidate, n);
        if (alias_score_is_zero(score))
            break;
    }
    if (best)
        runs->levels = best;
    return best;
}

/* A model such that every design that is orthogonal for it, and no more aliased than `design`, has
 * the resolution. It is nullptr if `design` itself is not orthogonal for any such model. */
static const LinearModel *get_preserved_model(Pool *pool, const LinearModel *model,
                                              size_t resolution, const OrthogonalDesign *design)
{
    const bool main_effects_only = model->term_count == model->factor_count + 1 &&
                                   model->terms[model->term_count - 1].order == 1;
    if (resolution < 3 || (resolution == 4 && main_effects_only))
        return model;
    return resolution % 2 || !design->generator
               ? model_extend_to_order(pool, model, resolution / 2, nullptr)
               : nullptr;
}

/* Replaces the runs by copies of the largest smaller array that has an allowed shift. */
static bool replicate_allowed_array(Pool *pool, const FactorialProblem *problem,
                                    OrthogonalDesign *design, uint8_t *shift)
{
    const size_t n = problem->model->factor_count, count = design->runs.count;
    const size_t block_count = problem->block_count ? problem->block_count : 1;
    for (size_t copies = 2; copies < count; copies++) {
        Construction array =
            count % copies
                ? (Construction){}
                : construct_orthogonal_design(pool, problem->model, count / copies, block_count);
        if (!array.origin || !shift_runs(pool, problem, &array.runs, shift))
            continue;
        const size_t block_bytes = array.runs.count / block_count * n;
        uint8_t *levels = NEW(pool, uint8_t, count * n);
        for (size_t i = 0; i < block_count * copies; i++)
            memcpy(levels + i * block_bytes, array.runs.levels + i / copies * block_bytes,
                   block_bytes);
        design->runs.levels = levels;
        design->origin = array.origin;
        return true;
    }
    return false;
}

static bool has_full_alias_or_replicates(const LinearModel *model, Runs runs)
{
    SCOPED_POOL(pool);
    const AliasScore score =
        alias_matrix_compute_score(alias_matrix_create(pool, model, (Observations){.runs = runs}));
    return score.confounded_count || score.replicate_count;
}

bool orthogonal_reduce_aliasing(Pool *pool, const FactorialProblem *problem, size_t resolution,
                                OrthogonalDesign *design, uint8_t *shift)
{
    const size_t count = design->runs.count;
    /* Under a flat prior, any design that ties with an orthogonal design on D is orthogonal. */
    FactorialProblem flat = *problem;
    flat.model = get_preserved_model(pool, problem->model, resolution, design);
    if (!shift_runs(pool, problem, &design->runs, shift) &&
        (design->generator || resolution > 3 ||
         !replicate_allowed_array(pool, &flat, design, shift)))
        return false;
    if (!flat.model || design->kind == ORTHOGONAL_REGULAR ||
        (design->generator && !has_full_alias_or_replicates(flat.model, design->runs)))
        return true;
    flat.precision = matrix_new(pool, flat.model->parameter_count, flat.model->parameter_count);
    flat.noise = 1;
    flat.criterion = CRITERION_D;
    flat.run_count = count;
    flat.allow_replicates = true;
    if (resolution == 4) /* resolution IV requires that the new runs alone have no aliasing */
        flat.observed = (Runs){};
    const Construction best = break_ties(pool, scaled_problem_new(pool, &flat),
                                         (Construction){design->runs, design->origin}, 0,
                                         random_new_stream(pool, 0, 0, 0));
    if (memcmp(best.runs.levels, design->runs.levels, count * flat.model->factor_count) == 0)
        return true;
    const bool smallest =
        design->is_smallest &&
        (!design->generator ||
         (is_hierarchical(flat.model) &&
          count < flat.model->parameter_count + compute_orthogonal_run_multiple(flat.model)));
    *design = (OrthogonalDesign){ORTHOGONAL_ARRAY, nullptr, best.origin, best.runs,
                                 .is_smallest = smallest};
    return true;
}
