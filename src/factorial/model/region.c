#include "factorial/model/region.h"

#include <math.h>

static constexpr double PIVOT_TOLERANCE = 1e-11;
static constexpr double MIN_RADIUS = 1e-7; /* as a fraction of the ranges */

static void get_coded_bounds(const LinearModel *model, size_t factor, double *low, double *high)
{
    *low = 0;
    *high = model->levels[factor] - 1;
    if (model_get_factor_kind(model, factor) == FACTOR_CATEGORICAL)
        return;
    *low = model_code_setting(model, factor, model->region->ranges[factor].low);
    *high = model_code_setting(model, factor, model->region->ranges[factor].high);
}

/* Writes the row of unit length for one side of `constraint`: the upper if `sign` is 1, the lower
 * if it is -1. Returns the row's limit, which is infinite if that side is absent. */
static double code_constraint(const LinearModel *model, const LinearConstraint *constraint,
                              int sign, double *row)
{
    double limit = sign > 0 ? constraint->upper : -constraint->lower;
    for (size_t f = 0; f < model->factor_count; f++) {
        const double coefficient = sign * constraint->coefficients[f];
        row[f] = 0;
        if (coefficient == 0)
            continue;
        const double origin = model_decode_setting(model, f, 0);
        row[f] = coefficient * (model_decode_setting(model, f, 1) - origin);
        limit -= coefficient * origin;
    }
    const double norm = cblas_dnrm2((int)model->factor_count, row, 1);
    cblas_dscal((int)model->factor_count, 1 / norm, row, 1);
    return limit / norm;
}

CodedRegion region_compute_coded(Pool *pool, const LinearModel *model)
{
    const size_t width = model->factor_count,
                 count = model->region ? model->region->constraint_count : 0;
    double *low = NEW(pool, double, width), *high = NEW(pool, double, width);
    double *rows = NEW(pool, double, 2 * count * width), *limits = NEW(pool, double, 2 * count);
    for (size_t f = 0; f < width; f++)
        get_coded_bounds(model, f, &low[f], &high[f]);
    size_t row_count = 0;
    for (size_t side = 0; side < 2 * count; side++) {
        limits[row_count] = code_constraint(model, &model->region->constraints[side / 2],
                                            side % 2 ? -1 : 1, rows + row_count * width);
        row_count += isfinite(limits[row_count]) != 0;
    }
    return (CodedRegion){low, high, row_count, rows, limits};
}

bool region_contains_point(const LinearModel *model, const double *point, double tolerance)
{
    double sum = 0, row[MAX_FACTORS];
    for (size_t f = 0; f < model->factor_count; f++) {
        double low, high;
        get_coded_bounds(model, f, &low, &high);
        if (!(point[f] >= low - tolerance && point[f] <= high + tolerance))
            return false;
        sum += model_get_factor_kind(model, f) == FACTOR_COMPONENT ? point[f] : 0;
    }
    for (size_t side = 0; model->region && side < 2 * model->region->constraint_count; side++) {
        const double limit =
            code_constraint(model, &model->region->constraints[side / 2], side % 2 ? -1 : 1, row);
        if (cblas_ddot((int)model->factor_count, row, 1, point, 1) > limit + tolerance)
            return false;
    }
    return !model_has_mixture(model) || fabs(sum - 1) <= tolerance;
}

/* Exchanges the basic variable of `row` with the nonbasic variable of `column`. */
static void pivot_tableau(Matrix *tableau, size_t row, size_t column)
{
    const int width = (int)tableau->size2;
    const double pivot = AT(tableau, row, column);
    AT(tableau, row, column) = 1;
    cblas_dscal(width, 1 / pivot, &AT(tableau, row, 0), 1);
    for (size_t i = 0; i < tableau->size1; i++) {
        const double multiplier = AT(tableau, i, column);
        if (i == row || multiplier == 0)
            continue;
        AT(tableau, i, column) = 0;
        cblas_daxpy(width, -multiplier, &AT(tableau, row, 0), 1, &AT(tableau, i, 0), 1);
    }
}

/* The simplex method with Bland's rule. Maximises c . y subject to A y <= b and y >= 0, for the
 * `tableau` [A b; -c 0] with b >= 0. Returns y. */
static const double *solve_linear_program(Pool *pool, Matrix *tableau)
{
    const size_t m = tableau->size1 - 1, n = tableau->size2 - 1;
    size_t *variables = NEW(pool, size_t, n + m); /* of the columns, then of the rows */
    for (size_t i = 0; i < n + m; i++)
        variables[i] = i;
    for (size_t iteration = 0; iteration < 100 * (n + m); iteration++) {
        size_t column = n, row = m;
        for (size_t j = 0; j < n; j++)
            if (AT(tableau, m, j) < -PIVOT_TOLERANCE &&
                (column == n || variables[j] < variables[column]))
                column = j;
        double min_ratio = INFINITY;
        for (size_t i = 0; column < n && i < m; i++) {
            if (AT(tableau, i, column) <= PIVOT_TOLERANCE)
                continue;
            const double ratio = fmax(AT(tableau, i, n), 0) / AT(tableau, i, column);
            if (ratio < min_ratio ||
                (ratio == min_ratio && variables[n + i] < variables[n + row])) {
                min_ratio = ratio;
                row = i;
            }
        }
        if (row == m)
            break;
        pivot_tableau(tableau, row, column);
        const size_t entering = variables[column];
        variables[column] = variables[n + row];
        variables[n + row] = entering;
    }
    double *solution = NEW(pool, double, n);
    for (size_t i = 0; i < m; i++)
        if (variables[n + i] < n)
            solution[variables[n + i]] = AT(tableau, i, n);
    return solution;
}

/* Rewrites a . point <= limit, held in `row`, for the variables y = (point - low) / (high - low),
 * with the last component eliminated. Returns the new limit. */
static double rescale_inequality(const LinearModel *model, CodedRegion coded, double *row,
                                 double limit)
{
    const double eliminated = model_has_mixture(model) ? row[model_get_last_component(model)] : 0;
    limit -= eliminated;
    for (size_t f = 0; f < model->factor_count; f++) {
        row[f] -= model_get_factor_kind(model, f) == FACTOR_COMPONENT ? eliminated : 0;
        limit -= row[f] * coded.low[f];
        row[f] *= coded.high[f] - coded.low[f];
    }
    return limit;
}

/* Maximises the radius r subject to a . y + r <= limit for every row a of unit length. The last
 * variable is r + shift, with a shift that makes the origin feasible. */
bool region_find_interior_point(const LinearModel *model, double *point)
{
    SCOPED_POOL(pool);
    const CodedRegion coded = region_compute_coded(pool, model);
    const size_t n = model->factor_count, m = 2 * n + coded.row_count;
    Matrix *tableau = matrix_new(pool, m + 1, n + 2);
    double shift = 0;
    for (size_t i = 0; i < m; i++) {
        double *row = &AT(tableau, i, 0), limit;
        if (i < 2 * n) {
            row[i / 2] = i % 2 ? -1 : 1;
            limit = i % 2 ? -coded.low[i / 2] : coded.high[i / 2];
        } else {
            memcpy(row, coded.coefficients + (i - 2 * n) * n, n * sizeof *row);
            limit = coded.limits[i - 2 * n];
        }
        limit = rescale_inequality(model, coded, row, limit);
        const double norm = cblas_dnrm2((int)n, row, 1);
        if (limit < -cblas_dasum((int)n, row, 1) - PIVOT_TOLERANCE)
            return false;
        if (norm <= PIVOT_TOLERANCE) /* a multiple of the mixture's sum */
            continue;
        cblas_dscal((int)n, 1 / norm, row, 1);
        row[n] = 1;
        row[n + 1] = limit / norm;
        shift = fmax(shift, -row[n + 1]);
    }
    for (size_t i = 0; i < m; i++)
        AT(tableau, i, n + 1) += shift * AT(tableau, i, n);
    AT(tableau, m, n) = -1;
    const double *y = solve_linear_program(pool, tableau);
    double sum = 0;
    for (size_t f = 0; f < n; f++) {
        const FactorKind kind = model_get_factor_kind(model, f);
        point[f] =
            kind == FACTOR_CATEGORICAL ? 0 : coded.low[f] + y[f] * (coded.high[f] - coded.low[f]);
        sum += kind == FACTOR_COMPONENT ? point[f] : 0;
    }
    if (model_has_mixture(model))
        point[model_get_last_component(model)] += 1 - sum;
    return y[n] - shift > MIN_RADIUS;
}
