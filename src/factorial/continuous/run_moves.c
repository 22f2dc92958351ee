#include "factorial/continuous/run_moves.h"

#include "base/parallel.h"
#include "base/random.h"

#include <float.h>
#include <math.h>

constexpr size_t GRID_SIZE = 9;
constexpr double NEAR_FRACTION = 0.2; /* of a line's length */
constexpr size_t MAX_COEFFICIENTS = 2 * MAX_BASIS_SIZE + 1;

typedef struct SparseEntry {
    uint16_t column, basis;
    double value;
} SparseEntry;

/* For the basis vectors g and a matrix M: g' M z0, g' M z and g' M g. */
typedef struct {
    double old_products[MAX_BASIS_SIZE], new_products[MAX_BASIS_SIZE];
    double gram[MAX_BASIS_SIZE][MAX_BASIS_SIZE];
} BasisProducts;

/* The trial vectors z + sum of c_k g_k. The entries of g are in the mover. */
typedef struct {
    size_t entry_count, basis_size;
    BasisProducts products[2];
} Neighborhood;

RunMover *run_mover_new(Pool *pool, PointState *state, const gsl_rng *rng)
{
    RunMover *mover = NEW(pool, RunMover, 1);
    const PointProblem *problem = state->problem;
    mover->state = state;
    mover->rng = rng;
    mover->entries = NEW(pool, SparseEntry, problem->parameter_count * problem->columns->max_order);
    const size_t count = COUNT_OF(mover->exponentials);
    for (size_t i = 0; i < count; i++)
        mover->exponentials[i] = -log(((double)i + 0.5) / (double)count);
    return mover;
}

double mover_draw_min_gain(const RunMover *mover)
{
    return mover->temperature > 0
               ? -mover->temperature * mover->exponentials[gsl_rng_get(mover->rng) & 255]
               : mover->min_gain;
}

/* Converts a small change in utility to a relative change in the score. */
static double scale_utility(const PointProblem *problem, double utility)
{
    return problem->weights ? utility / (double)problem->parameter_count : utility;
}

static void expand_axis(RunMover *mover, size_t factor, Neighborhood *neighborhood)
{
    const PointProblem *problem = mover->state->problem;
    const Axis axis = problem->axes[factor];
    const double *slots = mover->state->slots;
    size_t count = 0;
    for (const AxisEntry *entry = axis.entries; entry < axis.entries + axis.count; entry++) {
        double value = entry->multiplier * slots[entry->slots[0]];
        for (size_t i = 2; i < problem->columns->max_order; i++)
            value *= slots[entry->slots[i - 1]];
        mover->entries[count] = (SparseEntry){entry->column, entry->basis, value};
        count += value != 0;
    }
    neighborhood->entry_count = count;
    neighborhood->basis_size = axis.count ? axis.entries[axis.count - 1].basis + 1U : 0;
}

static void expand_direction(RunMover *mover, const Direction *direction,
                             Neighborhood *neighborhood)
{
    PointState *state = mover->state;
    const PointProblem *problem = state->problem;
    double slopes[MAX_FACTORS];
    memset(slopes, 0, problem->factor_count * sizeof *slopes);
    for (size_t i = 0; i < direction->count; i++)
        slopes[direction->factors[i]] = direction->weights[i];
    size_t count = 0, basis_size = 0;
    for (size_t j = 1; j < problem->parameter_count; j++) {
        const ModelColumn *column = &problem->columns->items[j];
        double coefficients[MAX_TERM_ORDER + 1], constant = 1;
        size_t degree = 0;
        coefficients[0] = 1;
        for (size_t i = 0; i < column->order; i++) {
            const double slope = slopes[column->factors[i]], value = state->slots[column->slots[i]];
            if (slope == 0) {
                constant *= value;
                continue;
            }
            coefficients[degree + 1] = coefficients[degree] * slope;
            for (size_t k = degree++; k > 0; k--)
                coefficients[k] = coefficients[k] * value + coefficients[k - 1] * slope;
            coefficients[0] *= value;
        }
        for (size_t k = 0; constant != 0 && k < degree; k++)
            mover->entries[count++] =
                (SparseEntry){(uint16_t)j, (uint16_t)k, constant * coefficients[k + 1]};
        basis_size = MAX(basis_size, degree);
    }
    neighborhood->entry_count = count;
    neighborhood->basis_size = basis_size;
    state->work += 50 + 8 * (double)problem->parameter_count;
}

ALWAYS_INLINE void compute_basis_products(RunMover *mover, Neighborhood *neighborhood)
{
    PointState *state = mover->state;
    const size_t count = neighborhood->entry_count, size = neighborhood->basis_size;
    const SparseEntry *entries = mover->entries;
    for (size_t m = 0; m < state->matrix_count; m++) {
        const RunProducts *run = &state->products[m];
        BasisProducts *products = &neighborhood->products[m];
        for (size_t k = 0; k < size; k++) {
            products->old_products[k] = products->new_products[k] = 0;
            for (size_t l = 0; l < size; l++)
                products->gram[k][l] = 0;
        }
        /* Accumulates half of each diagonal term and one triangle; users add the transpose. */
        for (size_t e = 0; e < count; e++) {
            const SparseEntry entry = entries[e];
            const double *row = run->matrix + entry.column * state->problem->stride;
            double *gram = products->gram[entry.basis];
            products->old_products[entry.basis] += entry.value * run->old_image[entry.column];
            products->new_products[entry.basis] += entry.value * run->new_image[entry.column];
            double sum = 0;
            for (size_t f = 0; f < e; f++)
                if (entries[f].basis == 0)
                    sum += entries[f].value * row[entries[f].column];
                else
                    gram[entries[f].basis] +=
                        entry.value * entries[f].value * row[entries[f].column];
            gram[0] += entry.value * sum;
            gram[entry.basis] += entry.value * entry.value * row[entry.column] / 2;
        }
    }
    state->work += (double)state->matrix_count * (40 + (double)count * (6 + 0.5 * (double)count));
}

/* Adds the combination `coefficients` of the basis to the scalar products in `run`. */
ALWAYS_INLINE void shift_products(const BasisProducts *products, size_t size,
                                  const double *coefficients, RunProducts *run)
{
    for (size_t k = 0; k < size; k++) {
        if (coefficients[k] == 0)
            continue;
        /* NOLINTNEXTLINE(*.uninitialized.Assign): `size` products are set */
        double sum = products->new_products[k];
        for (size_t l = 0; l < size; l++)
            sum += products->gram[k][l] * coefficients[l];
        run->new_norm += 2 * coefficients[k] * sum;
        run->cross += coefficients[k] * products->old_products[k];
    }
}

ALWAYS_INLINE void apply_combination(RunMover *mover, const Neighborhood *neighborhood,
                                     const double *coefficients)
{
    PointState *state = mover->state;
    const size_t stride = state->problem->stride;
    for (size_t m = 0; m < state->matrix_count; m++) {
        RunProducts *run = &state->products[m];
        shift_products(&neighborhood->products[m], neighborhood->basis_size, coefficients, run);
        for (size_t e = 0; e < neighborhood->entry_count; e++) {
            const SparseEntry entry = mover->entries[e];
            add_scaled_vector(run->new_image, coefficients[entry.basis] * entry.value,
                              run->matrix + entry.column * stride, stride);
        }
    }
    state->work +=
        (double)(state->matrix_count * neighborhood->entry_count) * (6 + 0.25 * (double)stride);
}

/* Returns the index of the highest of `scores` after heat-bath noise. Entry 0 is the current point
 * or one near it, and a score of 0 marks an absent alternative. */
ALWAYS_INLINE size_t select_alternative(RunMover *mover, const double *scores, size_t count)
{
    const PointProblem *problem = mover->state->problem;
    const double temperature = scale_utility(problem, mover->temperature);
    size_t best = 0;
    double best_score = 0, best_distant = 0;
    unsigned long bits = 0;
    for (size_t i = 0; i < count; i++) {
        bits = i % 4 ? bits >> 8 : gsl_rng_get(mover->rng);
        const double score = scores[i] * (1 + temperature * mover->exponentials[bits & 255]);
        if (score > best_score * (1 + 1e-10)) {
            best_score = score;
            best = i;
        }
        best_distant = i && scores[i] > best_distant ? scores[i] : best_distant;
    }
    /* NOLINTNEXTLINE(*.UndefinedBinaryOperatorResult): filled by the caller */
    if (temperature == 0 && best_distant > 0 && best_distant < scores[0] * (1 - 1e-7))
        mover->losses[mover->loss_count++ % MAX_RECORDED_LOSSES] = scores[0] / best_distant;
    mover->state->evaluations += count;
    return best;
}

VECTORISED static bool move_level(RunMover *mover, size_t factor)
{
    PointState *state = mover->state;
    const PointProblem *problem = state->problem;
    const size_t level_count = problem->space->model->levels[factor];
    const size_t current = (size_t)state->slots[factor];
    Neighborhood neighborhood;
    expand_axis(mover, factor, &neighborhood);
    compute_basis_products(mover, &neighborhood);
    const RunProducts saved[] = {state->products[0], state->products[1]};
    double scores[MAX_LEVELS], changes[MAX_LEVELS][MAX_BASIS_SIZE];
    for (size_t i = 0; i < level_count; i++) {
        const size_t level = (current + i) % level_count;
        for (size_t k = 0; k < neighborhood.basis_size; k++)
            changes[i][k] = basis_compute_contrast(level_count, level, k) -
                            basis_compute_contrast(level_count, current, k);
        for (size_t m = 0; m < state->matrix_count; m++)
            shift_products(&neighborhood.products[m], neighborhood.basis_size, changes[i],
                           &state->products[m]);
        state->slots[factor] = (double)level;
        scores[i] = problem_is_point_allowed(problem, state->slots) ? state_score_trial(state) : 0;
        memcpy(state->products, saved, sizeof saved);
    }
    state->work += (double)level_count * (40 + 2 * (double)problem->problem->forbidden_count);
    const size_t choice = select_alternative(mover, scores, level_count);
    /* NOLINTNEXTLINE(*.DivideZero): a factor has at least two levels */
    state->slots[factor] = (double)((current + choice) % level_count);
    if (!choice)
        return false;
    apply_combination(mover, &neighborhood, changes[choice]);
    columns_fill_slots(problem->columns, state->slots);
    return true;
}

/* A cheaper form of move_on_line for D, with three candidate settings. */
VECTORISED static bool move_on_grid(RunMover *mover, size_t factor)
{
    PointState *state = mover->state;
    Neighborhood neighborhood;
    expand_axis(mover, factor, &neighborhood);
    neighborhood.basis_size = 2;
    compute_basis_products(mover, &neighborhood);
    const BasisProducts *basis = &neighborhood.products[0];
    const RunProducts *run = &state->products[0];
    const double current = state->slots[factor];
    const double nearest = (current > 0.5) - (current < -0.5);
    const double settings[] = {nearest, nearest == 0 ? 1 : 0, nearest < 0 ? 1 : -1};
    double scores[COUNT_OF(settings)];
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const double t = settings[i] - current;
        /* NOLINTNEXTLINE(*.UndefinedBinaryOperatorResult): basis_size is 2 */
        const double quadratic = basis->new_products[1] + basis->gram[0][0];
        const double cubic = basis->gram[0][1] + basis->gram[1][0];
        const double norm =
            run->new_norm +
            2 * t *
                (basis->new_products[0] + t * (quadratic + t * (cubic + t * basis->gram[1][1])));
        const double cross = run->cross + t * (basis->old_products[0] + t * basis->old_products[1]);
        scores[i] = (1 + norm) * (1 - run->old_norm) + cross * cross;
    }
    const double setting = settings[select_alternative(mover, scores, COUNT_OF(settings))];
    const double step = setting - current;
    state->work += 25;
    if (step == 0)
        return false;
    apply_combination(mover, &neighborhood, (const double[MAX_BASIS_SIZE]){step, step * step});
    state->slots[factor] = setting;
    return true;
}

/* The score along a line is ratio(t) / divisor(t); `divisor` is 1 for D. */
typedef struct {
    size_t degree;
    double ratio[MAX_COEFFICIENTS], divisor[MAX_COEFFICIENTS];
} LineScore;

ALWAYS_INLINE void build_line_score(const PointState *state, const Neighborhood *neighborhood,
                                    LineScore *line)
{
    const size_t size = neighborhood->basis_size;
    double norms[2][MAX_COEFFICIENTS], crosses[2][MAX_BASIS_SIZE + 1];
    line->degree = 2 * size;
    for (size_t m = 0; m < state->matrix_count; m++) {
        const BasisProducts *products = &neighborhood->products[m];
        norms[m][0] = state->products[m].new_norm + (m == 0);
        crosses[m][0] = state->products[m].cross;
        for (size_t k = 0; k < size; k++) {
            norms[m][k + 1] = 2 * products->new_products[k];
            norms[m][size + k + 1] = 0;
            crosses[m][k + 1] = products->old_products[k];
        }
        for (size_t k = 0; k < size; k++)
            for (size_t l = 0; l < size; l++)
                norms[m][k + l + 2] += 2 * products->gram[k][l];
    }
    const double complement = 1 - state->products[0].old_norm;
    for (size_t k = 0; k <= 2 * size; k++) {
        double square = 0, product = 0;
        for (size_t i = k > size ? k - size : 0; i <= MIN(k, size); i++) {
            /* NOLINTNEXTLINE(*.UndefinedBinaryOperatorResult): matrix_count is at least 1 */
            square += crosses[0][i] * crosses[0][k - i];
            product += crosses[0][i] * crosses[state->matrix_count - 1][k - i];
        }
        line->ratio[k] = complement * norms[0][k] + square;
        line->divisor[k] = state->matrix_count == 1
                               ? k == 0
                               : line->ratio[k] - (complement * norms[1][k] + 2 * product -
                                                   state->products[1].old_norm * norms[0][k]) /
                                                      state->trace;
    }
}

ALWAYS_INLINE void evaluate_line(const LineScore *line, const double *steps, double *scores)
{
    double ratios[GRID_SIZE + 3] = {}, divisors[GRID_SIZE + 3] = {};
    for (size_t k = line->degree + 1; k-- > 0;)
#pragma omp simd
        for (size_t i = 0; i < GRID_SIZE + 3; i++) {
            ratios[i] = ratios[i] * steps[i] + line->ratio[k];
            divisors[i] = divisors[i] * steps[i] + line->divisor[k];
        }
#pragma omp simd
    for (size_t i = 0; i < GRID_SIZE + 3; i++)
        scores[i] = ratios[i] / divisors[i];
    for (size_t i = 0; i < GRID_SIZE + 3; i++)
        scores[i] = ratios[i] > MIN_DETERMINANT_RATIO && divisors[i] > 0 ? scores[i] : 0;
}

/* Newton's step from 0 where the score is concave; otherwise `max_length` uphill. */
ALWAYS_INLINE double compute_newton_step(const LineScore *line, double max_length)
{
    const double value = line->ratio[0] / line->divisor[0];
    const double slope = line->ratio[1] - value * line->divisor[1];
    const double curvature =
        line->ratio[2] - value * line->divisor[2] - slope * line->divisor[1] / line->divisor[0];
    return fabs(slope) < -2 * curvature * max_length ? -slope / (2 * curvature)
                                                     : copysign(max_length, slope);
}

/* Returns the step length of the alternative that the heat bath selects; 0 to stay. Step lengths
 * are multiples of `quantum` unless it is 0. */
ALWAYS_INLINE double select_step(RunMover *mover, const LineScore *line, Interval interval,
                                 double quantum)
{
    const double length = interval.high - interval.low, radius = NEAR_FRACTION * length;
    double steps[GRID_SIZE + 3], scores[GRID_SIZE + 3];
    for (size_t i = 0; i < GRID_SIZE; i++)
        steps[i] = interval.low + length * ((double)i / (GRID_SIZE - 1));
    const double newton = compute_newton_step(line, radius);
    steps[GRID_SIZE] = 0;
    steps[GRID_SIZE + 1] = MIN(MAX(newton, interval.low), interval.high);
    steps[GRID_SIZE + 2] = steps[GRID_SIZE + 1] / 2;
    for (size_t i = 0; quantum > 0 && i < GRID_SIZE + 3; i++)
        steps[i] = quantum * rint(steps[i] / quantum);
    evaluate_line(line, steps, scores);
    size_t nearby = GRID_SIZE, middle = 0;
    double best_nearby =
        scores[GRID_SIZE] * (1 + scale_utility(mover->state->problem, mover->min_gain));
    for (size_t i = 0; i < GRID_SIZE + 3; i++)
        if (fabs(steps[i]) <= radius && scores[i] > best_nearby)
            best_nearby = scores[nearby = i];
    for (size_t i = 1; i + 1 < GRID_SIZE; i++)
        if (scores[i] >= scores[i - 1] && scores[i] >= scores[i + 1] && fabs(steps[i]) > radius &&
            (!middle || scores[i] > scores[middle]))
            middle = i;
    const size_t indices[] = {nearby, 0, GRID_SIZE - 1, middle ? middle : GRID_SIZE / 2};
    double alternatives[COUNT_OF(indices)];
    for (size_t i = 0; i < COUNT_OF(indices); i++)
        alternatives[i] = !i || fabs(steps[indices[i]]) > radius ? scores[indices[i]] : 0;
    return steps[indices[select_alternative(mover, alternatives, COUNT_OF(indices))]];
}

/* The least step length that keeps every factor of `direction` on its grid: 0 without steps, and
 * INFINITY if the steps have no small common multiple. */
static double find_quantum(const PointSpace *space, const Direction *direction)
{
    const double a = space->steps[direction->factors[0]],
                 b = space->steps[direction->factors[direction->count - 1]];
    const double larger = MAX(a, b), smaller = MIN(a, b);
    if (smaller == 0 || smaller == larger)
        return larger;
    for (int multiple = 1; multiple <= 100; multiple++)
        if (fabs(remainder(multiple * larger, smaller)) < 1e-12)
            return multiple * larger;
    return INFINITY;
}

VECTORISED static bool move_on_line(RunMover *mover, const Direction *direction)
{
    PointState *state = mover->state;
    const PointSpace *space = state->problem->space;
    Interval interval = space_find_interval(space, state->slots, direction);
    const double quantum = find_quantum(space, direction);
    if (quantum > 0)
        interval = (Interval){quantum * ceil(interval.low / quantum - 1e-10),
                              quantum * floor(interval.high / quantum + 1e-10)};
    state->work += 30 + (double)(space->coded.row_count * (10 + space->factor_count));
    if (!(interval.high - interval.low > 1e-9))
        return false;
    Neighborhood neighborhood;
    if (direction->count == 1)
        expand_axis(mover, direction->factors[0], &neighborhood);
    else
        expand_direction(mover, direction, &neighborhood);
    if (!neighborhood.basis_size)
        return false;
    compute_basis_products(mover, &neighborhood);
    LineScore line;
    build_line_score(state, &neighborhood, &line);
    const double step = select_step(mover, &line, interval, quantum);
    state->work += 170;
    if (step == 0)
        return false;
    double powers[MAX_BASIS_SIZE] = {step};
    for (size_t k = 1; k < neighborhood.basis_size; k++)
        powers[k] = powers[k - 1] * step;
    apply_combination(mover, &neighborhood, powers);
    space_move_point(space, state->slots, direction, step);
    return true;
}

/* Moves each factor of the trial once; returns whether it changed. */
static bool move_trial(RunMover *mover)
{
    PointState *state = mover->state;
    const PointSpace *space = state->problem->space;
    const bool *is_fixed = problem_get_fixed_factors(state->problem, state->run);
    const size_t n = space->factor_count;
    bool has_changed = false;
    Direction direction;
    for (size_t i = 0, f = random_draw_index(mover->rng, n); i < n;
         i++, f = f + 1 < n ? f + 1 : 0) {
        if (is_fixed[f])
            continue;
        if (space->kinds[f] == FACTOR_CATEGORICAL) {
            has_changed |= move_level(mover, f);
            continue;
        }
        if (mover->uses_grid && state->problem->is_on_grid[f]) {
            has_changed |= move_on_grid(mover, f);
            continue;
        }
        if (space_draw_direction(space, mover->rng, is_fixed, f, &direction))
            has_changed |= move_on_line(mover, &direction);
        if (!space->coded.row_count && space->kinds[f] != FACTOR_COMPONENT)
            continue;
        state->work += 60 + (double)(space->coded.row_count * 2 * n);
        if (space_find_face_direction(space, state->slots, is_fixed, f, &direction))
            has_changed |= move_on_line(mover, &direction);
    }
    return has_changed;
}

void mover_update_run(RunMover *mover, size_t run)
{
    state_begin_trial(mover->state, run);
    if (move_trial(mover))
        state_commit_trial(mover->state);
}

void mover_relocate_run(RunMover *mover, size_t run)
{
    PointState *state = mover->state;
    const PointProblem *problem = state->problem;
    double point[MAX_FACTORS];
    memcpy(point, state_get_point(state, run), problem->factor_count * sizeof *point);
    state->work += (double)(problem->factor_count * (60 + 60 * problem->space->coded.row_count));
    if (!problem_draw_point(problem, mover->rng, problem_get_fixed_factors(problem, run), point))
        return;
    state_begin_trial(state, run);
    state_set_trial(state, point);
    const double temperature = mover->temperature, min_gain = mover_draw_min_gain(mover);
    mover->temperature = DBL_EPSILON; /* greedy, without recording losses */
    if (move_trial(mover))
        move_trial(mover);
    mover->temperature = temperature;
    if (state_convert_score(state, state_score_trial(state)) > min_gain)
        state_commit_trial(state);
}
