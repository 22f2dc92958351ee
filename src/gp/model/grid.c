#include "gp/model/grid.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

constexpr int MAX_SHORT_PROTOCOL_TIMES = 16; /* distinct times, with few visits per time */
constexpr int MAX_SPARSE_TIMES = 64;         /* distinct times of a sparse protocol */
constexpr int MAX_DENSE_TIMES = 400; /* distinct times of a protocol that most subjects complete */
constexpr int MAX_ROUND_STEPS = 50;

Times grid_build_uniform(Pool *pool, double start, double step, size_t count)
{
    double *times = NEW(pool, double, count);
    for (size_t i = 0; i < count; i++) {
        const double time = start + (double)i * step;
        char digits[32];
        snprintf(digits, sizeof digits, "%.14g", time);
        const double rounded = fabs(time) < 1e-9 * step ? 0 : strtod(digits, nullptr);
        times[i] = fabs(rounded - time) <= 1e-9 * step ? rounded : time;
    }
    return times_sort_unique(pool, times, count);
}

/* Returns the smallest of 1, 2, 2.5, 5, 10 ... that is >= `min_step`, and integral if
 * `is_integer`. */
static double round_up_step(double min_step, bool is_integer)
{
    static const double mantissas[] = {1, 2, 2.5, 5};
    const double unit = pow(10, floor(log10(min_step)));
    for (size_t i = 0; i < COUNT_OF(mantissas); i++) {
        const double step = mantissas[i] * unit;
        if (step >= min_step * (1 - 1e-9) && (!is_integer || step == floor(step)))
            return step;
    }
    return is_integer ? fmax(1, 10 * unit) : 10 * unit;
}

/* Returns the minimum gap in `times` if all lie on a lattice of that step, otherwise 0. */
static double find_lattice_step(Times times)
{
    double step = INFINITY;
    for (size_t i = 1; i < times.count; i++)
        step = fmin(step, times.items[i] - times.items[i - 1]);
    for (size_t i = 1; i < times.count; i++)
        if (fabs(remainder(times.items[i] - times.items[0], step)) > 1e-6 * step)
            return 0;
    return step;
}

Times grid_build_default(Pool *pool, const GpData *data)
{
    const Times observed = {data->distinct_count, data->distinct_times};
    if (observed.count <= 1)
        return observed;
    const double visits_per_time = (double)data->count / (double)observed.count;
    if ((observed.count <= MAX_SHORT_PROTOCOL_TIMES && visits_per_time >= 2) ||
        (observed.count <= MAX_SPARSE_TIMES && visits_per_time >= 4) ||
        (observed.count <= MAX_DENSE_TIMES && 2 * visits_per_time > (double)data->subject_count))
        return observed;

    const double first = observed.items[0], range = observed.items[observed.count - 1] - first;
    const double lattice = find_lattice_step(observed);
    if (lattice > 0 && range / lattice < MAX_SPARSE_TIMES)
        return grid_build_uniform(pool, first, lattice, (size_t)lround(range / lattice) + 1);
    bool is_integer = true;
    for (size_t i = 0; i < observed.count; i++)
        is_integer = is_integer && observed.items[i] == floor(observed.items[i]);
    const double step = round_up_step(range / MAX_ROUND_STEPS, is_integer);
    /* If the offset is large relative to the range, as with timestamps, start at the first visit
     * without rounding. */
    const double start = fabs(first) > 100 * range ? first : step * ceil(first / step - 1e-9);
    return grid_build_uniform(pool, start, step,
                              (size_t)lround((first + range - start) / step) + 1);
}

size_t grid_find_nearest(Times grid, double time)
{
    const size_t index = times_find_lower_bound(grid, time);
    if (index == grid.count || (index && time - grid.items[index - 1] <= grid.items[index] - time))
        return index - 1;
    return index;
}

double grid_get_tolerance(Times grid)
{
    const double first = grid.items[0], last = grid.items[grid.count - 1];
    return 1e-10 * (last - first) + 2 * DBL_EPSILON * fmax(fabs(first), fabs(last));
}

size_t grid_find_index(Times grid, double time)
{
    const size_t point = grid_find_nearest(grid, time);
    return fabs(grid.items[point] - time) <= grid_get_tolerance(grid) ? point : SIZE_MAX;
}

void gp_build_equispaced_schedule(Times grid, size_t visits, uint16_t *schedule)
{
    const double first = grid.items[0], range = grid.items[grid.count - 1] - first;
    for (size_t j = 0; j < visits; j++) {
        const double fraction = visits > 1 ? (double)j / (double)(visits - 1) : 0.5;
        const size_t min_index = j ? schedule[j - 1] + 1U : 0, max_index = grid.count - visits + j;
        const size_t point = grid_find_nearest(grid, first + range * (fraction - 1e-9));
        schedule[j] = (uint16_t)MAX(min_index, MIN(point, max_index));
    }
}

LinearWeights times_get_linear_weights(Times grid, double time)
{
    const size_t upper = times_find_lower_bound(grid, time);
    if (upper == 0 || upper == grid.count)
        return (LinearWeights){{upper ? upper - 1 : 0}, {1}};
    const double fraction =
        (time - grid.items[upper - 1]) / (grid.items[upper] - grid.items[upper - 1]);
    return (LinearWeights){{upper - 1, upper}, {1 - fraction, fraction}};
}
