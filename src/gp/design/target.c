#include "gp/design/target.h"

#include "gp/model/grid.h"

static bool set_change_weights(Times grid, TimeSpans over, double *weights, Error *error)
{
    const size_t from = grid_find_index(grid, over.items[0].from);
    const size_t to = grid_find_index(grid, over.items[over.count - 1].to);
    const bool two_times =
        over.count == 1 || (over.count == 2 && over.items[0].from == over.items[0].to &&
                            over.items[1].from == over.items[1].to);
    if (!two_times || from == SIZE_MAX || to == SIZE_MAX || from == to)
        return FAIL(error, "target=change needs two different grid times, as in over=0..10");
    weights[from] = -1;
    weights[to] = 1;
    return true;
}

/* Trapezoidal AUC weights. joined[t] is true if one span contains both points t - 1 and t. */
static bool set_auc_weights(Times grid, const bool *joined, double *weights, Error *error)
{
    bool has_interval = false;
    for (size_t t = 1; t < grid.count; t++)
        if (joined[t]) {
            weights[t - 1] += (grid.items[t] - grid.items[t - 1]) / 2;
            weights[t] += (grid.items[t] - grid.items[t - 1]) / 2;
            has_interval = true;
        }
    return has_interval ||
           FAIL(error, "target=area needs a range with two or more grid times in it");
}

static bool set_slope_weights(Times grid, const bool *inside, size_t inside_count, double *weights,
                              Error *error)
{
    if (inside_count < 2)
        return FAIL(error, "target=slope needs a range with two or more grid times in it");
    double mean = 0, sum_of_squares = 0;
    for (size_t t = 0; t < grid.count; t++)
        mean += inside[t] ? grid.items[t] / (double)inside_count : 0;
    for (size_t t = 0; t < grid.count; t++) {
        weights[t] = inside[t] ? grid.items[t] - mean : 0;
        sum_of_squares += weights[t] * weights[t];
    }
    for (size_t t = 0; t < grid.count; t++)
        weights[t] /= sum_of_squares;
    return true;
}

/* For TARGET_CURVE, `weights` is the diagonal of W. */
static bool set_weights(Times grid, TargetKind kind, TimeSpans over, double *weights, Error *error)
{
    SCOPED_POOL(pool);
    const TimeSpan default_span = {grid.items[kind == TARGET_VALUE ? grid.count - 1 : 0],
                                   grid.items[grid.count - 1]};
    if (!over.count)
        over = (TimeSpans){1, &default_span};
    bool *inside = NEW(pool, bool, grid.count), *joined = NEW(pool, bool, grid.count);
    size_t inside_count = 0;
    for (size_t s = 0; s < over.count; s++) {
        const PointRange range = span_to_point_range(grid, over.items[s]);
        if (range.first == range.end)
            return FAIL(error, "over=%s holds no grid time", span_format(pool, over.items[s]));
        for (size_t t = range.first; t < range.end; t++) {
            inside_count += !inside[t];
            inside[t] = true;
            joined[t] = joined[t] || t > range.first;
        }
    }
    if (kind == TARGET_AREA)
        return set_auc_weights(grid, joined, weights, error);
    if (kind == TARGET_CHANGE)
        return set_change_weights(grid, over, weights, error);
    if (kind == TARGET_SLOPE)
        return set_slope_weights(grid, inside, inside_count, weights, error);
    for (size_t t = 0; t < grid.count; t++)
        weights[t] = inside[t] ? 1 / (double)inside_count : 0;
    return kind == TARGET_CURVE || inside_count == 1 ||
           FAIL(error, "target=value needs one grid time, as in over=%.15g",
                over.items[over.count - 1].to);
}

double *target_build_vector(Pool *pool, Times grid, TargetKind kind, TimeSpans over, Error *error)
{
    if (kind == TARGET_CURVE) {
        error_set(error, "target=curve is not a scalar; set target=value, change, slope or area");
        return nullptr;
    }
    double *weights = NEW(pool, double, grid.count);
    return set_weights(grid, kind, over, weights, error) ? weights : nullptr;
}

Matrix *target_build_weights(Pool *pool, Times grid, TargetKind kind, TimeSpans over, Error *error)
{
    const Matrix *row = matrix_new(pool, 1, grid.count);
    if (!set_weights(grid, kind, over, row->data, error))
        return nullptr;
    if (kind != TARGET_CURVE)
        return matrix_new_product(pool, "TN", row, row);
    Matrix *weights = matrix_new(pool, grid.count, grid.count);
    for (size_t t = 0; t < grid.count; t++)
        AT(weights, t, t) = row->data[t];
    return weights;
}
