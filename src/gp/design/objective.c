#include "gp/design/objective.h"

#include "base/parallel.h"
#include "base/small_cholesky.h"

#include <string.h>

constexpr int LANE_COUNT = 4;
constexpr int MAX_PRODUCT_LENGTH =
    12; /* pivots multiplied before taking one logarithm; avoids overflow */

typedef double SimdVector
    __attribute__((vector_size(LANE_COUNT * sizeof(double)), aligned(8), may_alias));

#define VECTOR_AT(address) (*(SimdVector *)(address))

/* Rows stored per term at depth j: the residual diagonals of G and R given j visits, and the
 * vectors of the next downdate, G -= u u' and R -= u v' + v u'. */
enum {
    ROW_G,
    ROW_R,
    ROW_U,
    ROW_V,
    ROWS_PER_LEVEL
};

static size_t pad_to_lanes(size_t points)
{
    return (points + LANE_COUNT - 1) / LANE_COUNT * LANE_COUNT;
}

ScheduleObjective *objective_new(Pool *pool, size_t max_terms, size_t max_points, size_t max_visits)
{
    ScheduleObjective *objective = NEW(pool, ScheduleObjective, 1);
    const size_t stride = pad_to_lanes(max_points);
    objective->terms = NEW(pool, ObjectiveTerm, max_terms);
    for (size_t i = 0; i < max_terms; i++) {
        objective->terms[i].g.data = NEW(pool, double, max_points * stride);
        objective->terms[i].r.data = NEW(pool, double, max_points * stride);
    }
    objective->max_visits = max_visits;
    objective->survival = NEW(pool, double, max_points);
    objective->levels = NEW(pool, double, max_terms * max_visits * ROWS_PER_LEVEL * stride);
    objective->gains = NEW(pool, double, (max_visits + 1) * stride);
    objective->blocks = NEW(pool, double, 2 * max_visits * max_visits);
    return objective;
}

void objective_reset(ScheduleObjective *objective, size_t points, bool uses_trace)
{
    objective->term_count = objective->depth = 0;
    objective->point_count = points;
    objective->stride = pad_to_lanes(points);
    objective->uses_trace = uses_trace;
}

ObjectiveTerm *objective_add_term(ScheduleObjective *objective, double weight)
{
    ObjectiveTerm *term = &objective->terms[objective->term_count++];
    term->weight = weight;
    term->g.size1 = term->g.size2 = term->r.size1 = term->r.size2 = objective->point_count;
    term->g.tda = term->r.tda = objective->stride;
    return term;
}

static void gather_submatrix(const Matrix *matrix, const uint16_t *grid_indices, size_t n,
                             double *block)
{
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++)
            block[i * n + j] = AT(matrix, grid_indices[i], grid_indices[j]);
}

/* Scores `term` as a sum of marginal gains in time order, each weighted by the survival probability
 * at its visit. */
static double score_term(const ScheduleObjective *objective, const ObjectiveTerm *term,
                         const uint16_t *grid_indices, size_t n)
{
    double *factor = objective->blocks, *whitened = factor + n * n, sum = 0;
    gather_submatrix(&term->g, grid_indices, n, factor);
    if (!small_factorize_cholesky(factor, n))
        return NAN;
    if (objective->uses_trace) {
        gather_submatrix(&term->r, grid_indices, n, whitened);
        small_whiten_symmetric(factor, n, whitened);
    }
    for (size_t j = 0; j < n; j++)
        sum += objective->survival[grid_indices[j]] *
               (objective->uses_trace ? whitened[j * n + j] : 2 * log(factor[j * n + j]));
    return sum;
}

double objective_score_schedule(ScheduleObjective *objective, const uint16_t *grid_indices,
                                size_t visits)
{
    const MissingPatterns patterns = missingness_get_patterns(objective->missingness, visits);
    double sum = 0;
    for (size_t a = 0; a < patterns.count; a++) {
        uint16_t attended[MAX_VISITS];
        const size_t n = list_attended_visits(patterns.items[a], visits, attended);
        for (size_t j = 0; j < n; j++)
            attended[j] = grid_indices[attended[j]];
        for (const ObjectiveTerm *term = objective->terms;
             term < objective->terms + objective->term_count; term++)
            sum += patterns.items[a].probability * term->weight *
                   score_term(objective, term, attended, n);
    }
    return sum;
}

static double *get_level(const ScheduleObjective *objective, size_t term, size_t depth)
{
    return objective->levels +
           (term * objective->max_visits + depth) * ROWS_PER_LEVEL * objective->stride;
}

static void init_levels(const ScheduleObjective *objective)
{
    for (size_t i = 0; i < objective->term_count; i++) {
        double *level = get_level(objective, i, 0);
        for (size_t t = 0; t < objective->stride; t++) {
            const bool is_grid_point = t < objective->point_count;
            level[ROW_G * objective->stride + t] =
                is_grid_point ? AT(&objective->terms[i].g, t, t) : 1;
            level[ROW_R * objective->stride + t] =
                is_grid_point ? AT(&objective->terms[i].r, t, t) : 0;
        }
    }
}

/* Conditions every term on a further visit at `point`, for grid indices from `first_point` on. */
VECTORISED static void append_cholesky_row(const ScheduleObjective *objective, size_t depth,
                                           size_t point, size_t first_point)
{
    const size_t stride = objective->stride, step = ROWS_PER_LEVEL * stride;
    for (size_t i = 0; i < objective->term_count; i++) {
        const double *first = get_level(objective, i, 0);
        const double *g_row = &AT(&objective->terms[i].g, point, 0),
                     *r_row = &AT(&objective->terms[i].r, point, 0);
        double *level = get_level(objective, i, depth);
        const double inverse = 1 / level[ROW_G * stride + point], scale = sqrt(inverse);
        const double half = 0.5 * inverse * level[ROW_R * stride + point];
        for (size_t t = first_point / LANE_COUNT * LANE_COUNT; t < stride; t += LANE_COUNT) {
            SimdVector u = VECTOR_AT(g_row + t);
            if (objective->uses_trace) {
                SimdVector v = VECTOR_AT(r_row + t);
                for (const double *us = first + ROW_U * stride; us < level; us += step) {
                    const double *vs = us + stride;
                    u -= us[point] * VECTOR_AT(us + t);
                    v -= us[point] * VECTOR_AT(vs + t) + vs[point] * VECTOR_AT(us + t);
                }
                u *= scale;
                v = v * scale - half * u;
                VECTOR_AT(level + ROW_V * stride + t) = v;
                VECTOR_AT(level + step + ROW_R * stride + t) =
                    VECTOR_AT(level + ROW_R * stride + t) - 2 * u * v;
            } else {
                for (const double *us = first + ROW_U * stride; us < level; us += step)
                    u -= us[point] * VECTOR_AT(us + t);
                u *= scale;
            }
            VECTOR_AT(level + ROW_U * stride + t) = u;
            VECTOR_AT(level + step + ROW_G * stride + t) =
                VECTOR_AT(level + ROW_G * stride + t) - u * u;
        }
    }
}

/* Returns the gain of one more visit at each point: the sum of weight r / g, or of weight log g. */
VECTORISED static const double *compute_marginal_gains(const ScheduleObjective *objective,
                                                       size_t depth, size_t first_point)
{
    const size_t stride = objective->stride, start = first_point / LANE_COUNT * LANE_COUNT;
    double *gains = objective->gains + depth * stride;
    for (size_t t = start; t < stride; t += LANE_COUNT) {
        SimdVector sum = {}, numerator = sum + 1, denominator = numerator;
        for (size_t i = 0, factors = 1; i < objective->term_count; i++, factors++) {
            const double *level = get_level(objective, i, depth),
                         weight = objective->terms[i].weight;
            const SimdVector g = VECTOR_AT(level + ROW_G * stride + t);
            if (objective->uses_trace) {
                sum += weight * VECTOR_AT(level + ROW_R * stride + t) / g;
                continue;
            }
            *(weight > 0 ? &numerator : &denominator) *= g;
            if (i + 1 < objective->term_count &&
                fabs(objective->terms[i + 1].weight) == fabs(weight) &&
                factors < MAX_PRODUCT_LENGTH)
                continue;
            numerator /= denominator;
            for (size_t lane = 0; lane < LANE_COUNT; lane++)
                sum[lane] += fabs(weight) * log(numerator[lane] > 0 ? numerator[lane] : 0x1p-1000);
            numerator = denominator = (SimdVector){} + 1;
            factors = 0;
        }
        VECTOR_AT(gains + t) = sum;
    }
    return gains;
}

/* Makes `point` the pivot at `depth`, reusing the cached row if it already is. */
static void ensure_cholesky_row(ScheduleObjective *objective, size_t depth, uint16_t point)
{
    if (depth < objective->depth && objective->pivot_points[depth] == point)
        return;
    append_cholesky_row(objective, depth, point, 0);
    objective->pivot_points[depth] = point;
    objective->depth = depth + 1;
}

/* A visit at t adds its marginal gain given the first j `others`, with probability min(s_t, s_j) -
 * s_(j+1): the subject survives to t, and drops out between visits j and j + 1. */
static void add_expected_gains(ScheduleObjective *objective, const uint16_t *others, size_t count,
                               double probability, double *sum)
{
    const double *survival = objective->survival;
    for (size_t j = 0; j <= count; j++) {
        const double previous_survival = j ? survival[others[j - 1]] : 1;
        const double next_survival = j < count ? survival[others[j]] : 0;
        if (j)
            ensure_cholesky_row(objective, j - 1, others[j - 1]);
        if (previous_survival <= next_survival)
            continue;
        const double *gains = compute_marginal_gains(objective, j, 0);
        for (size_t t = 0; t < objective->point_count && survival[t] > next_survival; t++)
            sum[t] += probability *
                      ((survival[t] < previous_survival ? survival[t] : previous_survival) -
                       next_survival) *
                      gains[t];
    }
}

static const double *scan_with_missingness(ScheduleObjective *objective, const uint16_t *others,
                                           size_t count)
{
    double *sum = objective->gains + objective->max_visits * objective->stride;
    memset(sum, 0, objective->point_count * sizeof *sum);
    const MissingPatterns patterns = missingness_get_patterns(objective->missingness, count);
    for (const MissingPattern *pattern = patterns.items; pattern < patterns.items + patterns.count;
         pattern++) {
        uint16_t attended[MAX_VISITS];
        const size_t n = list_attended_visits(*pattern, count, attended);
        for (size_t j = 0; j < n; j++)
            attended[j] = others[attended[j]];
        add_expected_gains(objective, attended, n,
                           pattern->probability * (1 - objective->missingness->miss_probability),
                           sum);
    }
    return sum;
}

const double *objective_scan_visit(ScheduleObjective *objective, const ScheduleGroup *group,
                                   size_t visit)
{
    if (!objective->depth)
        init_levels(objective);
    uint16_t others[MAX_VISITS];
    size_t count = 0;
    for (size_t i = 0; i < group->visit_count; i++)
        if (i != visit)
            others[count++] = group->grid_indices[i];
    if (objective->missingness)
        return scan_with_missingness(objective, others, count);
    for (size_t j = 0; j < count; j++)
        ensure_cholesky_row(objective, j, others[j]);
    return compute_marginal_gains(objective, count, 0);
}

static void enumerate_subtree(const ScheduleObjective *objective, ScheduleEnumeration *enumeration,
                              uint16_t *grid_indices, size_t prefix_length, size_t depth,
                              double gain)
{
    const ScheduleSpace *schedules = enumeration->schedules;
    PointRange range = schedules_get_next_range(schedules, grid_indices, depth);
    if (depth < prefix_length) {
        if (grid_indices[depth] < range.first || grid_indices[depth] >= range.end)
            return;
        range = (PointRange){grid_indices[depth], grid_indices[depth] + 1U};
    }
    const double *gains = compute_marginal_gains(objective, depth, range.first);
    const bool is_last = depth + 1 == schedules->visit_count;
    for (size_t t = range.first; t < range.end; t++) {
        if (!enumeration->has_capacity[t] || !schedules_can_complete(schedules, depth, t))
            continue;
        grid_indices[depth] = (uint16_t)t;
        if (!is_last) {
            append_cholesky_row(objective, depth, t, t + 1);
            enumerate_subtree(objective, enumeration, grid_indices, prefix_length, depth + 1,
                              gain + gains[t]);
            continue;
        }
        enumeration->evaluations++;
        if (gain + gains[t] > enumeration->gain + enumeration->tolerance) {
            enumeration->gain = gain + gains[t];
            memcpy(enumeration->best, grid_indices, schedules->visit_count * sizeof *grid_indices);
        }
    }
}

void objective_enumerate_schedules(ScheduleObjective *objective, ScheduleEnumeration *enumeration,
                                   uint16_t *grid_indices, size_t prefix_length)
{
    init_levels(objective);
    objective->depth = 0;
    enumerate_subtree(objective, enumeration, grid_indices, prefix_length, 0, 0);
}
