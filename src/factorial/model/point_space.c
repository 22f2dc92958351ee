#include "factorial/model/point_space.h"

#include "base/hash.h"
#include "base/random.h"

#include <math.h>

constexpr size_t MAX_ACTIVE_ROWS = 16;
constexpr size_t MAX_REPAIR_ITERATIONS = 40;
constexpr uint64_t MAX_ROUNDING_ATTEMPTS = 48;

const PointSpace *point_space_new(Pool *pool, const LinearModel *model)
{
    PointSpace *space = NEW(pool, PointSpace, 1);
    space->model = model;
    space->factor_count = model->factor_count;
    space->coded = region_compute_coded(pool, model);
    for (size_t f = 0; f < model->factor_count; f++) {
        space->kinds[f] = model_get_factor_kind(model, f);
        if (space->kinds[f] == FACTOR_CATEGORICAL)
            continue;
        const FactorRange range = model->region->ranges[f];
        space->steps[f] =
            range.step * (space->coded.high[f] - space->coded.low[f]) / (range.high - range.low);
    }
    if (model->region) /* commands reject a region without an interior */
        (void)region_find_interior_point(model, space->interior);
    return space;
}

static const double *get_row(const PointSpace *space, size_t row)
{
    return space->coded.coefficients + row * space->factor_count;
}

static double compute_dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

double space_compute_slack(const PointSpace *space, size_t row, const double *point)
{
    return space->coded.limits[row] - compute_dot(get_row(space, row), point, space->factor_count);
}

/* Intersects `interval` with slope t <= slack. */
static void restrict_interval(Interval *interval, double slope, double slack)
{
    if (fabs(slope) < 1e-12)
        return;
    const double limit = MAX(slack, 0) / slope;
    if (slope > 0)
        interval->high = MIN(interval->high, limit);
    else
        interval->low = MAX(interval->low, limit);
}

Interval space_find_interval(const PointSpace *space, const double *point,
                             const Direction *direction)
{
    Interval interval = {-INFINITY, INFINITY};
    for (size_t i = 0; i < direction->count; i++) {
        const size_t f = direction->factors[i];
        restrict_interval(&interval, direction->weights[i], space->coded.high[f] - point[f]);
        restrict_interval(&interval, -direction->weights[i], point[f] - space->coded.low[f]);
    }
    for (size_t row = 0; row < space->coded.row_count; row++) {
        double slope = 0;
        for (size_t i = 0; i < direction->count; i++)
            slope += get_row(space, row)[direction->factors[i]] * direction->weights[i];
        if (slope != 0)
            restrict_interval(&interval, slope, space_compute_slack(space, row, point));
    }
    return interval;
}

static double clamp_coordinate(const PointSpace *space, size_t factor, double value)
{
    const double low = space->coded.low[factor], high = space->coded.high[factor];
    return value < low + 1e-13 ? low : value > high - 1e-13 ? high : value;
}

void space_move_point(const PointSpace *space, double *point, const Direction *direction, double t)
{
    for (size_t i = 0; i < direction->count; i++) {
        const size_t f = direction->factors[i];
        point[f] = clamp_coordinate(space, f, point[f] + t * direction->weights[i]);
    }
}

bool space_draw_direction(const PointSpace *space, const gsl_rng *rng, const bool *is_fixed,
                          size_t factor, Direction *direction)
{
    direction->count = 1;
    direction->factors[0] = (uint8_t)factor;
    direction->weights[0] = 1;
    if (space->kinds[factor] != FACTOR_COMPONENT)
        return true;
    uint8_t partners[MAX_FACTORS];
    size_t count = 0;
    for (size_t f = 0; f < space->factor_count; f++)
        if (f != factor && space->kinds[f] == FACTOR_COMPONENT && !is_fixed[f])
            partners[count++] = (uint8_t)f;
    if (!count)
        return false;
    direction->count = 2;
    direction->factors[1] = partners[random_draw_index(rng, count)];
    direction->weights[1] = -1;
    return true;
}

/* Removes from `vector` its projections on `count` orthonormal rows; returns the remaining norm. */
static double orthogonalize_vector(double *vector, size_t size, double basis[][MAX_FACTORS],
                                   size_t count)
{
    for (size_t k = 0; k < count; k++) {
        const double projection = compute_dot(vector, basis[k], size);
        for (size_t i = 0; i < size; i++)
            vector[i] -= projection * basis[k][i];
    }
    return sqrt(compute_dot(vector, vector, size));
}

bool space_find_face_direction(const PointSpace *space, const double *point, const bool *is_fixed,
                               size_t factor, Direction *direction)
{
    if (space->steps[factor] > 0)
        return false;
    size_t size = 1, rank = 0;
    direction->factors[0] = (uint8_t)factor;
    for (size_t f = 0; f < space->factor_count; f++)
        if (f != factor && !is_fixed[f] && space->kinds[f] != FACTOR_CATEGORICAL &&
            space->steps[f] == 0 && point[f] > space->coded.low[f] &&
            point[f] < space->coded.high[f])
            direction->factors[size++] = (uint8_t)f;
    double normals[MAX_ACTIVE_ROWS][MAX_FACTORS];
    for (size_t row = 0; row <= space->coded.row_count && rank < MAX_ACTIVE_ROWS; row++) {
        if (row && space_compute_slack(space, row - 1, point) > FEASIBILITY_TOLERANCE)
            continue;
        for (size_t i = 0; i < size; i++) /* row 0 is the mixture's sum */
            normals[rank][i] = row ? get_row(space, row - 1)[direction->factors[i]]
                                   : space->kinds[direction->factors[i]] == FACTOR_COMPONENT;
        const double norm = orthogonalize_vector(normals[rank], size, normals, rank);
        if (norm < 1e-6)
            continue;
        for (size_t i = 0; i < size; i++)
            normals[rank][i] /= norm;
        rank++;
    }
    for (size_t i = 0; i < size; i++)
        direction->weights[i] = i == 0;
    const double norm = orthogonalize_vector(direction->weights, size, normals, rank);
    if (norm < 1e-3)
        return false;
    direction->count = 0;
    for (size_t i = 0; i < size; i++)
        if (fabs(direction->weights[i]) > 1e-14) {
            direction->factors[direction->count] = direction->factors[i];
            direction->weights[direction->count++] = direction->weights[i] / norm;
        }
    return direction->count > 1;
}

/* Draws a direction in the plane of the continuous `factor` and another, along a constraint, which
 * lets a sampler traverse a narrow oblique region. */
static bool draw_parallel_direction(const PointSpace *space, const gsl_rng *rng,
                                    const bool *is_fixed, size_t factor, Direction *direction)
{
    const double *row = get_row(space, random_draw_index(rng, space->coded.row_count));
    const size_t other = random_draw_index(rng, space->factor_count);
    direction->count = 2;
    direction->factors[0] = (uint8_t)factor;
    direction->factors[1] = (uint8_t)other;
    direction->weights[0] = row[other];
    direction->weights[1] = -row[factor];
    return other != factor && !is_fixed[other] && space->kinds[other] == FACTOR_CONTINUOUS &&
           fabs(row[other] * row[factor]) > 1e-9;
}

static void resample_on_line(const PointSpace *space, const gsl_rng *rng,
                             const Direction *direction, double *point)
{
    const Interval interval = space_find_interval(space, point, direction);
    space_move_point(space, point, direction,
                     interval.low + gsl_rng_uniform(rng) * (interval.high - interval.low));
}

void space_randomize_point(const PointSpace *space, const gsl_rng *rng, const bool *is_fixed,
                           size_t sweep_count, double *point)
{
    Direction direction;
    for (size_t sweep = 0; sweep < sweep_count; sweep++)
        for (size_t f = 0; f < space->factor_count; f++) {
            if (is_fixed[f])
                continue;
            if (space->kinds[f] == FACTOR_CATEGORICAL)
                point[f] = (double)random_draw_index(rng, space->model->levels[f]);
            else if (space_draw_direction(space, rng, is_fixed, f, &direction))
                resample_on_line(space, rng, &direction, point);
            if (space->kinds[f] == FACTOR_CONTINUOUS && space->coded.row_count &&
                draw_parallel_direction(space, rng, is_fixed, f, &direction))
                resample_on_line(space, rng, &direction, point);
        }
}

static double compute_sum_excess(const PointSpace *space, const double *point)
{
    double excess = model_has_mixture(space->model) ? -1 : 0;
    for (size_t f = 0; f < space->factor_count; f++)
        excess += space->kinds[f] == FACTOR_COMPONENT ? point[f] : 0;
    return excess;
}

/* Lowers normal . point by `excess` with the least movement of the factors that can move, then
 * clamps them to their bounds. */
static void project_point(const PointSpace *space, const bool *is_fixed, const double *normal,
                          double excess, double *point)
{
    double gradient[MAX_FACTORS], squared_norm = 0;
    for (size_t f = 0; f < space->factor_count; f++) {
        const double bound = normal[f] * excess > 0 ? space->coded.low[f] : space->coded.high[f];
        gradient[f] = is_fixed[f] || point[f] == bound ? 0 : normal[f];
        squared_norm += gradient[f] * gradient[f];
    }
    for (size_t f = 0; f < space->factor_count; f++)
        if (gradient[f] != 0)
            point[f] = clamp_coordinate(space, f, point[f] - excess * gradient[f] / squared_norm);
}

bool space_repair_point(const PointSpace *space, const bool *is_fixed, double *point)
{
    double sum_normal[MAX_FACTORS];
    for (size_t f = 0; f < space->factor_count; f++)
        sum_normal[f] = space->kinds[f] == FACTOR_COMPONENT;
    for (size_t iteration = 0; iteration < MAX_REPAIR_ITERATIONS; iteration++) {
        bool is_feasible = true;
        for (size_t row = 0; row <= space->coded.row_count; row++) {
            const double excess = row ? fmax(-space_compute_slack(space, row - 1, point), 0)
                                      : compute_sum_excess(space, point);
            if (fabs(excess) <= 1e-13)
                continue;
            is_feasible = false;
            /* Over-relaxation makes the iteration finite where two constraints alternate. */
            project_point(space, is_fixed, row ? get_row(space, row - 1) : sum_normal,
                          row && iteration > 4 ? 2 * excess : excess, point);
        }
        if (is_feasible)
            return true;
    }
    return false;
}

/* Rounds down after adding `offset`, in [0, 1), times the grid's spacing. */
static double round_coordinate(const PointSpace *space, size_t factor, double resolution,
                               double offset, double value)
{
    const double low = space->coded.low[factor], high = space->coded.high[factor];
    const double step = space->steps[factor];
    if (step > 0) {
        const double index =
            fmin(floor((value - low) / step + offset), floor((high - low) / step + 1e-9));
        return clamp_coordinate(space, factor, low + fmax(index, 0) * step);
    }
    if (resolution == 0 || value == low || value == high)
        return value;
    const FactorRange range = space->model->region->ranges[factor];
    const double unit = pow(10, floor(log10(resolution * (range.high - range.low)) + 1e-9));
    const double setting = model_decode_setting(space->model, factor, value);
    return clamp_coordinate(
        space, factor,
        model_code_setting(space->model, factor, unit * floor(setting / unit + offset)));
}

/* Subtracts the excess of the mixture's sum from one component: preferably one without a step that
 * is not at a bound. */
static bool restore_sum(const PointSpace *space, const bool *is_fixed, size_t first, double *point)
{
    const double excess = compute_sum_excess(space, point);
    if (fabs(excess) < 1e-13)
        return true;
    for (size_t i = 0; i < 2 * space->factor_count; i++) {
        const size_t f = (first + i) % space->factor_count;
        const bool is_preferred = space->steps[f] == 0 && point[f] > space->coded.low[f] &&
                                  point[f] < space->coded.high[f];
        if (space->kinds[f] != FACTOR_COMPONENT || is_fixed[f] ||
            (i < space->factor_count && !is_preferred))
            continue;
        const double value =
            round_coordinate(space, f, 0, 0.5, clamp_coordinate(space, f, point[f] - excess));
        if (fabs(value - (point[f] - excess)) < 1e-12) {
            point[f] = value;
            return true;
        }
    }
    return false;
}

bool space_round_point(const PointSpace *space, const bool *is_fixed, double resolution,
                       double *point)
{
    for (uint64_t attempt = 0; attempt < MAX_ROUNDING_ATTEMPTS; attempt++) {
        double rounded[MAX_FACTORS];
        for (size_t f = 0; f < space->factor_count; f++) {
            /* Attempt 0 rounds to the nearest value; later ones round up or down by a hash. */
            const double offset = !attempt                                            ? 0.5
                                  : hash_word(hash_word(0, attempt), f + 1) >> 20 & 1 ? 0.999
                                                                                      : 0.001;
            rounded[f] = is_fixed[f] || space->kinds[f] == FACTOR_CATEGORICAL
                             ? point[f]
                             : round_coordinate(space, f, resolution, offset, point[f]);
        }
        bool is_feasible = restore_sum(space, is_fixed, attempt, rounded);
        for (size_t row = 0; is_feasible && row < space->coded.row_count; row++)
            is_feasible = space_compute_slack(space, row, rounded) > -FEASIBILITY_TOLERANCE;
        if (is_feasible) {
            memcpy(point, rounded, space->factor_count * sizeof *point);
            return true;
        }
    }
    return false;
}
