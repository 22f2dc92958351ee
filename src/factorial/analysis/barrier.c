#include "factorial/analysis/barrier.h"

#include "factorial/analysis/polynomial.h"

#include <math.h>

constexpr double INITIAL_WEIGHT = 1e-2;
constexpr double WEIGHT_RATIO = 0.1;
constexpr int MAX_NEWTON_STEPS = 60;
constexpr int MAX_HALVINGS = 50;

struct BarrierSolver {
    size_t width, surface_count;
    const Surface *surfaces;
    const LinearModel *model;
    const double *effects[MAX_SURFACES];
    double *coefficients[MAX_SURFACES], centres[MAX_SURFACES], scales[MAX_SURFACES];
    double levels[MAX_FACTORS]; /* those of `coefficients` */
    bool has_coefficients;
    CodedRegion region;
    const Matrix *basis;
    const double *centre;
    Matrix *hessian, *product, *reduced, *factor;
};

BarrierSolver *barrier_new(Pool *pool, const PointSpace *space, const Surface *surfaces,
                           size_t surface_count)
{
    const LinearModel *model = space->model;
    const size_t width = model->factor_count;
    BarrierSolver *solver = NEW(pool, BarrierSolver, 1);
    *solver = (BarrierSolver){width, surface_count, surfaces, model,
                              .basis = compute_direction_basis(pool, model, nullptr)};
    for (size_t k = 0; k < surface_count; k++) {
        solver->effects[k] = surfaces[k].posterior->mean;
        solver->coefficients[k] = NEW(pool, double, surfaces[k].posterior->model->term_count);
    }
    const size_t dimension = solver->basis->size2;
    if (dimension) {
        solver->region = space->coded;
        solver->centre = space->interior;
        solver->hessian = matrix_new(pool, width, width);
        solver->product = matrix_new(pool, width, dimension);
        solver->reduced = matrix_new(pool, dimension, dimension);
        solver->factor = matrix_new(pool, dimension, dimension);
    }
    return solver;
}

static bool is_numeric(const BarrierSolver *solver, size_t factor)
{
    return model_get_factor_kind(solver->model, factor) != FACTOR_CATEGORICAL;
}

static double compute_dot_product(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

void barrier_set_effects(BarrierSolver *solver, size_t surface, const double *effects)
{
    solver->effects[surface] = effects;
    solver->has_coefficients = false;
}

void barrier_set_levels(BarrierSolver *solver, const double *point)
{
    for (size_t f = 0; f < solver->width; f++) {
        solver->has_coefficients &= is_numeric(solver, f) || solver->levels[f] == point[f];
        solver->levels[f] = point[f];
    }
    for (size_t k = 0; !solver->has_coefficients && k < solver->surface_count; k++)
        polynomial_compute_coefficients(solver->surfaces[k].posterior->model, solver->effects[k],
                                        point, solver->coefficients[k]);
    solver->has_coefficients = true;
}

void barrier_compute_responses(const BarrierSolver *solver, const double *point, double *values)
{
    for (size_t k = 0; k < solver->surface_count; k++)
        values[k] = polynomial_evaluate(solver->surfaces[k].posterior->model,
                                        solver->coefficients[k], point);
}

void barrier_set_scales(BarrierSolver *solver, const Matrix *points)
{
    double values[MAX_SURFACES], lows[MAX_SURFACES] = {}, highs[MAX_SURFACES] = {};
    for (size_t i = 0; i < points->size1; i++) {
        barrier_set_levels(solver, &AT(points, i, 0));
        barrier_compute_responses(solver, &AT(points, i, 0), values);
        for (size_t k = 0; k < solver->surface_count; k++) {
            const Surface *surface = &solver->surfaces[k];
            const double value =
                surface->is_logarithmic && surface->goal.kind ? exp(values[k]) : values[k];
            lows[k] = i ? fmin(lows[k], value) : value;
            highs[k] = i ? fmax(highs[k], value) : value;
        }
    }
    for (size_t k = 0; k < solver->surface_count; k++) {
        solver->centres[k] = lows[k];
        solver->scales[k] = fmax(highs[k] - lows[k], fmax(1e-9 * fabs(lows[k]), 1e-100));
    }
}

/* Surface `index`'s term of the objective, as a function of its x'u. */
static Derivatives compute_term(const BarrierSolver *solver, size_t index, double value,
                                double smoothing)
{
    const Surface *surface = &solver->surfaces[index];
    const double scale = solver->scales[index], weight = surface->goal.weight;
    if (surface->goal.kind == GOAL_NONE)
        return (Derivatives){surface->sign * (value - solver->centres[index]) / scale,
                             surface->sign / scale, 0};
    const double response = surface->is_logarithmic ? exp(value) : value;
    Derivatives term = goal_compute_smooth_log(surface->goal, response, scale, smoothing);
    if (surface->is_logarithmic)
        term = (Derivatives){term.value, term.slope * response,
                             (term.curvature * response + term.slope) * response};
    return (Derivatives){weight * term.value, weight * term.slope, weight * term.curvature};
}

double barrier_compute_objective(const BarrierSolver *solver, const double *point, double smoothing)
{
    double values[MAX_SURFACES], sum = 0;
    barrier_compute_responses(solver, point, values);
    for (size_t k = 0; k < solver->surface_count; k++)
        sum += compute_term(solver, k, values[k], smoothing).value;
    return sum;
}

static double get_row_slack(const BarrierSolver *solver, size_t row, const double *point)
{
    return solver->region.limits[row] -
           compute_dot_product(solver->region.coefficients + row * solver->width, point,
                               solver->width);
}

/* The largest t for which point + t direction is feasible. */
static double find_max_step(const BarrierSolver *solver, const double *point,
                            const double *direction)
{
    const CodedRegion *region = &solver->region;
    double step = INFINITY;
    for (size_t f = 0; f < solver->width; f++)
        if (direction[f] != 0)
            step = fmin(step, ((direction[f] > 0 ? region->high : region->low)[f] - point[f]) /
                                  direction[f]);
    for (size_t row = 0; row < region->row_count; row++) {
        const double rate = compute_dot_product(region->coefficients + row * solver->width,
                                                direction, solver->width);
        if (rate > 0)
            step = fmin(step, get_row_slack(solver, row, point) / rate);
    }
    return step;
}

/* The objective plus the barrier; NaN or -infinity outside the region's interior. */
static double compute_merit(const BarrierSolver *solver, const double *point, double weight)
{
    const CodedRegion *region = &solver->region;
    double sum = 0;
    for (size_t f = 0; f < solver->width; f++)
        if (is_numeric(solver, f))
            sum += log((point[f] - region->low[f]) * (region->high[f] - point[f]));
    for (size_t row = 0; row < region->row_count; row++)
        sum += log(get_row_slack(solver, row, point));
    return barrier_compute_objective(solver, point, weight) + weight * sum;
}

/* Adds a term with these derivatives along `direction` to the gradient and the negated Hessian. */
static void add_ridge_term(const BarrierSolver *solver, const double *direction, Derivatives term,
                           double *gradient)
{
    for (size_t a = 0; a < solver->width; a++) {
        gradient[a] += term.slope * direction[a];
        for (size_t b = 0; term.curvature != 0 && b < solver->width; b++)
            AT(solver->hessian, a, b) -= term.curvature * direction[a] * direction[b];
    }
}

/* Writes the merit's gradient, and leaves its negated Hessian in solver->hessian. */
static void differentiate_merit(const BarrierSolver *solver, const double *point, double weight,
                                double *gradient)
{
    const CodedRegion *region = &solver->region;
    gsl_matrix_set_zero(solver->hessian);
    for (size_t f = 0; f < solver->width; f++) {
        const double below = is_numeric(solver, f) ? 1 / (point[f] - region->low[f]) : 0,
                     above = is_numeric(solver, f) ? 1 / (region->high[f] - point[f]) : 0;
        gradient[f] = weight * (below - above);
        AT(solver->hessian, f, f) = weight * (below * below + above * above);
    }
    for (size_t row = 0; row < region->row_count; row++) {
        const double slack = get_row_slack(solver, row, point);
        add_ridge_term(solver, region->coefficients + row * solver->width,
                       (Derivatives){0, -weight / slack, -weight / (slack * slack)}, gradient);
    }
    double values[MAX_SURFACES], slopes[MAX_FACTORS];
    barrier_compute_responses(solver, point, values);
    for (size_t k = 0; k < solver->surface_count; k++) {
        const LinearModel *model = solver->surfaces[k].posterior->model;
        const Derivatives term = compute_term(solver, k, values[k], weight);
        polynomial_compute_gradient(model, solver->coefficients[k], point, slopes);
        add_ridge_term(solver, slopes, term, gradient);
        polynomial_add_hessian(model, solver->coefficients[k], point, -term.slope, solver->hessian);
    }
}

/* Writes Newton's direction, damped until the Hessian is definite. Returns the merit's slope along
 * it, or 0 on failure. */
static double compute_direction(const BarrierSolver *solver, const double *point, double weight,
                                double *direction)
{
    const Matrix *basis = solver->basis;
    const size_t dimension = basis->size2;
    double gradient[MAX_FACTORS], solution[MAX_FACTORS] = {};
    differentiate_merit(solver, point, weight, gradient);
    matrix_multiply("NN", 1, solver->hessian, basis, 0, solver->product);
    matrix_multiply("TN", 1, basis, solver->product, 0, solver->reduced);
    for (double damping = 0;; damping = damping ? 10 * damping : 1e-3) {
        gsl_matrix_memcpy(solver->factor, solver->reduced);
        gsl_matrix_add_diagonal(solver->factor, damping);
        if (cholesky_factorize(solver->factor))
            break;
        if (damping > 1e40)
            return 0;
    }
    for (size_t f = 0; f < solver->width; f++)
        for (size_t j = 0; j < dimension; j++)
            solution[j] += AT(basis, f, j) * gradient[f];
    Matrix column = matrix_wrap_array(solution, dimension, 1);
    cholesky_solve(solver->factor, &column);
    for (size_t f = 0; f < solver->width; f++)
        direction[f] = compute_dot_product(&AT(basis, f, 0), solution, dimension);
    return compute_dot_product(gradient, direction, solver->width);
}

/* Backtracks along Newton's direction. Returns false once the point has converged. */
static bool take_newton_step(const BarrierSolver *solver, double *point, double weight,
                             double *merit)
{
    double direction[MAX_FACTORS], trial[MAX_FACTORS];
    const double slope = compute_direction(solver, point, weight, direction);
    if (!(slope > 1e-3 * weight))
        return false;
    double step = fmin(1, 0.9 * find_max_step(solver, point, direction));
    for (int i = 0; i < MAX_HALVINGS; i++, step /= 2) {
        for (size_t f = 0; f < solver->width; f++)
            trial[f] = point[f] + step * direction[f];
        const double trial_merit = compute_merit(solver, trial, weight);
        if (trial_merit > *merit + 0.1 * step * slope) {
            memcpy(point, trial, solver->width * sizeof *point);
            *merit = trial_merit;
            return true;
        }
    }
    return false;
}

void barrier_maximise(BarrierSolver *solver, double *point, double final_weight)
{
    if (!solver->hessian)
        return;
    for (size_t f = 0; f < solver->width; f++) /* a start may be an optimum on the boundary */
        if (is_numeric(solver, f))
            point[f] += INITIAL_WEIGHT * (solver->centre[f] - point[f]);
    double weight = INITIAL_WEIGHT;
    while (weight > final_weight / 2) {
        double merit = compute_merit(solver, point, weight);
        for (int i = 0; i < MAX_NEWTON_STEPS && take_newton_step(solver, point, weight, &merit);)
            i++;
        weight *= WEIGHT_RATIO;
    }
}
