#include "factorial/continuous/point_problem.h"

#include "base/random.h"
#include "factorial/model/region_moments.h"

#include <math.h>

constexpr size_t MAX_DRAW_ATTEMPTS = 2000;

/* Appends to `entries` the coefficient of t^(basis + 1) in `column` after a step t along a numeric
 * `factor`, or the cofactor of contrast `basis` of a categorical one. */
static size_t add_axis_entry(const ModelColumns *columns, size_t column, size_t factor,
                             size_t basis, AxisEntry *entry)
{
    const ModelColumn *item = &columns->items[column];
    const bool is_numeric = columns->first_slots[factor] == factor;
    const size_t slot = columns->first_slots[factor] + (is_numeric ? 0 : basis);
    const size_t removal_count = is_numeric ? basis + 1 : 1;
    AxisEntry result = {(uint16_t)column, (uint16_t)basis, .multiplier = 1};
    size_t degree = 0, count = 0;
    for (size_t i = 0; i < item->order; i++)
        if (item->slots[i] != slot || ++degree > removal_count)
            result.slots[count++] = item->slots[i];
    if (degree < removal_count)
        return 0;
    while (count < MAX_TERM_ORDER)
        result.slots[count++] = (uint16_t)(columns->slot_count - 1);
    for (size_t i = 0; i < removal_count; i++) /* a binomial coefficient */
        result.multiplier *= (double)(degree - i) / (double)(i + 1);
    *entry = result;
    return 1;
}

static const Axis *build_axes(Pool *pool, const ModelColumns *columns)
{
    SCOPED_POOL(scratch);
    const LinearModel *model = columns->model;
    Axis *axes = NEW(pool, Axis, model->factor_count);
    AxisEntry *entries = NEW(scratch, AxisEntry, MAX_DEGREE * model->parameter_count);
    for (size_t f = 0; f < model->factor_count; f++) {
        const size_t basis_size = columns->first_slots[f] == f ? MAX_DEGREE : model->levels[f] - 1U;
        size_t count = 0;
        for (size_t basis = 0; basis < basis_size; basis++)
            for (size_t j = 1; j < model->parameter_count; j++)
                count += add_axis_entry(columns, j, f, basis, &entries[count]);
        axes[f] = (Axis){count, COPY(pool, AxisEntry, entries, count)};
    }
    return axes;
}

static bool has_plot_effects(const FactorialProblem *problem)
{
    return problem->plot_count && problem->variance_ratio > 0;
}

static void assign_groups(Pool *pool, PointProblem *prepared)
{
    const FactorialProblem *problem = prepared->problem;
    const uint16_t *groups = problem_assign_groups(pool, problem);
    prepared->groups = groups ? groups : NEW(pool, uint16_t, problem->run_count);
    prepared->group_count = prepared->groups[problem->run_count - 1] + 1U;
    size_t *starts = NEW(pool, size_t, prepared->group_count + 1);
    for (size_t r = 0; r < problem->run_count; r++)
        starts[prepared->groups[r] + 1] = r + 1;
    prepared->group_starts = starts;
    prepared->dimension =
        prepared->parameter_count + (has_plot_effects(problem) ? prepared->group_count
                                     : problem->plot_count     ? 0
                                                               : prepared->group_count - 1);
    prepared->stride = (prepared->dimension + 3) / 4 * 4;
}

static void build_matrices(Pool *pool, PointProblem *prepared)
{
    const FactorialProblem *problem = prepared->problem;
    const size_t p = prepared->parameter_count, q = prepared->dimension;
    Matrix *prior = matrix_new(pool, q, q);
    Matrix effects = gsl_matrix_submatrix(prior, 0, 0, p, p).matrix;
    matrix_add(&effects, problem->noise, problem->precision);
    prepared->prior = prior;
    /* The nuisance block's determinant does not depend on the design. */
    double log_det = 0, inverse_size_sum = 0;
    for (size_t g = 0; q > p && g < prepared->group_count; g++) {
        const double size = (double)(prepared->group_starts[g + 1] - prepared->group_starts[g]);
        if (has_plot_effects(problem))
            AT(prior, p + g, p + g) = 1 / problem->variance_ratio;
        log_det += log(size + (has_plot_effects(problem) ? 1 / problem->variance_ratio : 0));
        inverse_size_sum += 1 / size;
    }
    log_det += q > p && !has_plot_effects(problem) ? log(inverse_size_sum) : 0;
    prepared->log_det_offset = -log_det - (double)p * log(problem->noise);
    if (problem->criterion == CRITERION_D)
        return;
    SCOPED_POOL(scratch);
    Matrix *weights = matrix_new(pool, q, q);
    effects = gsl_matrix_submatrix(weights, 0, 0, p, p).matrix;
    gsl_matrix_memcpy(&effects,
                      model_compute_criterion_weights(scratch, problem->model, problem->criterion));
    prepared->weights = weights;
}

static void mark_hard_factors(PointProblem *prepared)
{
    const FactorialProblem *problem = prepared->problem;
    const FactorKind *kinds = prepared->space->kinds;
    size_t easy_component_count = 0;
    for (size_t f = 0; f < prepared->factor_count; f++) {
        prepared->is_hard[f] = problem->plot_count && problem->is_hard[f];
        easy_component_count += kinds[f] == FACTOR_COMPONENT && !prepared->is_hard[f];
    }
    for (size_t f = 0; f < prepared->factor_count; f++) {
        /* The sum determines a single easy component. */
        prepared->is_hard[f] |= kinds[f] == FACTOR_COMPONENT && easy_component_count == 1;
        prepared->is_hard_or_numeric[f] = prepared->is_hard[f] || kinds[f] != FACTOR_CATEGORICAL;
    }
}

static void mark_grid_factors(PointProblem *prepared)
{
    const PointSpace *space = prepared->space;
    for (size_t f = 0; f < prepared->factor_count; f++) {
        const Axis axis = prepared->axes[f];
        bool is_on_grid = space->kinds[f] == FACTOR_CONTINUOUS && space->steps[f] == 0 &&
                          axis.count && axis.entries[axis.count - 1].basis < 2;
        for (size_t row = 0; row < space->coded.row_count; row++)
            is_on_grid &= space->coded.coefficients[row * prepared->factor_count + f] == 0;
        prepared->is_on_grid[f] = is_on_grid;
    }
}

/* The midpoint of the ranges if it is feasible; otherwise, and for a mixture, the centroid. */
static bool find_center(PointProblem *prepared, Error *error)
{
    const LinearModel *model = prepared->problem->model;
    if (!model->region)
        return FAIL(error, "centre points need a continuous factor, such as `factors time:80..90`");
    const bool is_midpoint =
        !model_has_mixture(model) && region_contains_point(model, prepared->center, -1e-9);
    if (!is_midpoint)
        region_compute_centroid(model, prepared->center);
    return space_round_point(prepared->space, (const bool[MAX_FACTORS]){}, is_midpoint ? 0 : 1e-3,
                             prepared->center) ||
           space_round_point(prepared->space, (const bool[MAX_FACTORS]){}, 0, prepared->center) ||
           FAIL(error, "the steps allow no run near the centre of the region; leave out center=");
}

/* Centre runs are spread over the groups. If a numeric factor is hard to change, they fix its
 * setting, so they fill the last whole plots instead. */
static void mark_center_runs(Pool *pool, PointProblem *prepared)
{
    bool *is_center = NEW(pool, bool, prepared->run_count), is_packed = false;
    for (size_t f = 0; f < prepared->factor_count; f++)
        is_packed |= prepared->is_hard[f] && prepared->space->kinds[f] != FACTOR_CATEGORICAL;
    for (size_t i = 0, count = 0; count < prepared->problem->center_count; i++) {
        const size_t group = i % prepared->group_count, depth = i / prepared->group_count;
        const size_t end = prepared->group_starts[group + 1];
        if (!is_packed && prepared->group_starts[group] + depth >= end)
            continue;
        is_center[is_packed ? prepared->run_count - 1 - i : end - 1 - depth] = true;
        count++;
    }
    prepared->is_center = is_center;
}

/* A factor whose step leaves k settings cannot support a power of k or more. */
static bool check_steps(const PointProblem *prepared, Error *error)
{
    const LinearModel *model = prepared->problem->model;
    const PointSpace *space = prepared->space;
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t i = 0; i < model->terms[t].order; i++) {
            const size_t f = model->terms[t].factors[i], j = model->term_offsets[t];
            const size_t degree = term_get_degree(&model->terms[t], f);
            if (space->kinds[f] == FACTOR_CONTINUOUS &&
                (double)degree * space->steps[f] > 2 + 1e-9 && AT(prepared->prior, j, j) == 0)
                return FAIL(error,
                            "a term of degree %zu needs %zu settings of factor %zu, and its step "
                            "allows fewer; use a smaller step, or drop the term",
                            degree, degree + 1, f + 1);
        }
    return true;
}

const PointProblem *point_problem_new(Pool *pool, const FactorialProblem *problem, Error *error)
{
    PointProblem *prepared = NEW(pool, PointProblem, 1);
    prepared->problem = problem;
    prepared->space = point_space_new(pool, problem->model);
    prepared->columns = model_list_columns(pool, problem->model);
    prepared->factor_count = problem->model->factor_count;
    prepared->parameter_count = problem->model->parameter_count;
    prepared->run_count = problem->run_count;
    prepared->axes = build_axes(pool, prepared->columns);
    assign_groups(pool, prepared);
    build_matrices(pool, prepared);
    mark_hard_factors(prepared);
    mark_grid_factors(prepared);
    mark_center_runs(pool, prepared);
    return check_steps(prepared, error) && (!problem->center_count || find_center(prepared, error))
               ? prepared
               : nullptr;
}

void problem_compute_vector(const PointProblem *problem, const double *slots, size_t group,
                            double *z)
{
    const size_t p = problem->parameter_count, count = problem->dimension - p;
    columns_compute_row(problem->columns, slots, z);
    for (size_t g = 0; g < count; g++)
        z[p + g] = problem->problem->plot_count
                       ? g == group
                       : basis_compute_contrast(problem->group_count, group, g);
}

bool problem_is_point_allowed(const PointProblem *problem, const double *point)
{
    if (!problem->problem->forbidden_count)
        return true;
    uint8_t levels[MAX_FACTORS];
    for (size_t f = 0; f < problem->factor_count; f++)
        levels[f] = problem->space->kinds[f] == FACTOR_CATEGORICAL ? (uint8_t)point[f] : 0;
    return factorial_is_run_allowed(problem->problem, levels);
}

static bool draw_point(const PointProblem *problem, const gsl_rng *rng, const bool *is_fixed,
                       size_t attempt_count, double *point)
{
    const PointSpace *space = problem->space;
    const size_t sweep_count = space->coded.row_count || model_has_mixture(space->model) ? 2 : 1;
    double candidate[MAX_FACTORS];
    memcpy(candidate, point, problem->factor_count * sizeof *point);
    for (size_t attempt = 0; attempt < attempt_count; attempt++) {
        space_randomize_point(space, rng, is_fixed, sweep_count, candidate);
        if (problem_is_point_allowed(problem, candidate) &&
            space_round_point(space, is_fixed, 0, candidate)) {
            memcpy(point, candidate, problem->factor_count * sizeof *point);
            return true;
        }
    }
    return false;
}

bool problem_draw_point(const PointProblem *problem, const gsl_rng *rng, const bool *is_fixed,
                        double *point)
{
    return draw_point(problem, rng, is_fixed, 8, point);
}

bool problem_draw_design(const PointProblem *problem, const gsl_rng *rng, double *points)
{
    const size_t n = problem->factor_count;
    double seed[MAX_FACTORS];
    bool is_numeric[MAX_FACTORS];
    memcpy(seed, problem->space->interior, sizeof seed);
    for (size_t f = 0; f < n; f++)
        is_numeric[f] = problem->space->kinds[f] != FACTOR_CATEGORICAL;
    for (size_t g = 0; g < problem->group_count; g++) {
        const size_t end = problem->group_starts[g + 1];
        const bool has_center = problem->is_center[end - 1];
        if (has_center)
            memcpy(seed, problem->center, sizeof seed);
        if (!draw_point(problem, rng, has_center ? is_numeric : (const bool[MAX_FACTORS]){},
                        MAX_DRAW_ATTEMPTS, seed))
            return false;
        for (size_t r = end; r-- > problem->group_starts[g];) { /* centre runs first */
            problem_draw_point(problem, rng, problem_get_fixed_factors(problem, r), seed);
            memcpy(points + r * n, seed, n * sizeof *seed);
        }
    }
    return true;
}

double problem_convert_utility(const PointProblem *problem, double utility)
{
    if (!isfinite(utility))
        return NAN;
    return problem->weights
               ? problem->problem->noise * exp(-utility / (double)problem->parameter_count)
               : utility + problem->log_det_offset;
}
