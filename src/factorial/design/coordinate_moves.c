/* Coordinate exchange, whose cost is independent of the number of level combinations. The tables
 * hold x'Sx and x'Sy for every neighbour x of every slot y. */
#include "factorial/design/moves.h"

#include "base/parallel.h"
#include "base/random.h"
#include "factorial/design/neighbours.h"
#include "factorial/design/tiled_transform.h"

#include <math.h>
#include <string.h>

constexpr size_t STALL_MOVES_PER_SLOT = 8;
constexpr size_t MIN_TENURE = 10;
constexpr size_t MIN_ORBIT_TENURE = 4; /* in orbits of moves */

typedef struct {
    MoveSet moves;
    Neighbours neighbours;
    float *xsx, *xsy, *xqx, *xqy, *projections[PRODUCT_COUNT]; /* per line and slot */
    int32_t *move_tabu_until;   /* per line and slot: clock value at which the move is allowed */
    int32_t *factor_tabu_until; /* per factor and slot: clock value at which it may change */
    float *alpha[2], *beta[2], *ysy, *one_minus_ysy, *yqy; /* per slot */
    float *gains;                                          /* per slot: gain of its best move */
    int32_t *best_lines;
    size_t max_tenure;  /* moves for which a changed level is tabu; drawn per tabu run */
    size_t chosen_line; /* line of the move last returned */
    uint32_t *parameters;
    double *differences, *sy, *qy;
} CoordinateMoves;

static void compute_neighbour_forms(const CoordinateMoves *coordinates, size_t count,
                                    const Matrix *form, const double *form_y, double yfy,
                                    float *xfx, float *xfy)
{
    const uint32_t *parameters = coordinates->parameters;
    const double *differences = coordinates->differences;
    double linear = 0, square = 0;
    for (size_t a = 0; a < count; a++) {
        const double *row = &AT(form, parameters[a], 0);
        double sum = 0.5 * differences[a] * row[parameters[a]];
        for (size_t b = 0; b < a; b++)
            sum += differences[b] * row[parameters[b]];
        square += 2 * differences[a] * sum;
        linear += differences[a] * form_y[parameters[a]];
    }
    *xfy = (float)(yfy + linear);
    *xfx = (float)(yfy + 2 * linear + square);
}

static bool is_neighbour_allowed(const CoordinateMoves *coordinates, size_t line, size_t slot)
{
    const ExchangeState *state = coordinates->moves.state;
    if (!state->scaled->problem->forbidden_count && !state->scaled->observed.count)
        return true;
    uint8_t run[MAX_FACTORS];
    memcpy(run, exchange_get_run(state, slot), state->scaled->model->factor_count);
    run[coordinates->neighbours.line_factors[line]] =
        neighbours_get_level(&coordinates->neighbours, line, slot);
    return scaled_is_run_allowed(state->scaled, run);
}

/* Fills the table columns of `slot`, given `sy` = Sy and `qy` = Qy. */
static void compute_slot_column(CoordinateMoves *coordinates, size_t slot, const double *sy,
                                const double *qy)
{
    ExchangeState *state = coordinates->moves.state;
    Neighbours *neighbours = &coordinates->neighbours;
    neighbours_load_slot(neighbours, slot);
    for (size_t line = 0; line < neighbours->line_count; line++) {
        const size_t index = line * neighbours->width + slot;
        const size_t count = neighbours_list_differences(
            neighbours, line, slot, coordinates->parameters, coordinates->differences);
        compute_neighbour_forms(coordinates, count, state->s, sy, state->zsz[slot],
                                &coordinates->xsx[index], &coordinates->xsy[index]);
        if (state->q)
            compute_neighbour_forms(coordinates, count, state->q, qy, state->zqz[slot],
                                    &coordinates->xqx[index], &coordinates->xqy[index]);
        coordinates->move_tabu_until[index] =
            is_neighbour_allowed(coordinates, line, slot)
                ? coordinates
                      ->factor_tabu_until[neighbours->line_factors[line] * neighbours->width + slot]
                : TABU_FOREVER;
        state->work += 15 + (double)(state->product_count * count) * (2 + 0.15 * (double)count) +
                       5 * (double)state->scaled->problem->forbidden_count;
    }
}

static size_t draw_tenure(const MoveSet *moves)
{
    if (moves->orbit_size > 1)
        return moves->orbit_size *
               (MIN_ORBIT_TENURE +
                random_draw_index(moves->rng, MIN_ORBIT_TENURE + MIN_ORBIT_TENURE));
    return MIN_TENURE + random_draw_index(moves->rng, MIN_TENURE + moves->state->slot_count / 4);
}

static void rebuild_tables(MoveSet *moves, bool clear_tabu)
{
    CoordinateMoves *coordinates = (CoordinateMoves *)moves;
    const ExchangeState *state = moves->state;
    if (clear_tabu) {
        memset(coordinates->factor_tabu_until, 0,
               state->scaled->model->factor_count * coordinates->neighbours.width *
                   sizeof(int32_t));
        moves->clock = 0;
        coordinates->max_tenure = draw_tenure(moves);
    }
    SCOPED_POOL(pool);
    const Matrix *sy = matrix_new_product(pool, "NN", state->vectors, state->s);
    const Matrix *qy = state->q ? matrix_new_product(pool, "NN", state->vectors, state->q) : sy;
    for (size_t slot = 0; slot < state->slot_count; slot++)
        compute_slot_column(coordinates, slot, &AT(sy, slot, 0), &AT(qy, slot, 0));
}

VECTORISED static void score_line(const CoordinateMoves *coordinates, int32_t line)
{
    const size_t width = coordinates->neighbours.width, start = (size_t)line * width;
    const float *xsx = coordinates->xsx + start, *xsy = coordinates->xsy + start;
    const float *one_minus_ysy = coordinates->one_minus_ysy, *ysy = coordinates->ysy,
                *yqy = coordinates->yqy;
    const int32_t *tabu_until = coordinates->move_tabu_until + start,
                  clock = coordinates->moves.clock;
    float *scores = coordinates->projections[SX], *gains = coordinates->gains;
    const float aspiration_gain = (float)coordinates->moves.aspiration_gain;
    int32_t *lines = coordinates->best_lines;
    if (coordinates->xqx) {
        const float *xqx = coordinates->xqx + start, *xqy = coordinates->xqy + start;
#pragma omp simd
        for (size_t i = 0; i < width; i++)
            scores[i] =
                compute_trace_gain(xsx[i], xsy[i], one_minus_ysy[i], xqx[i], xqy[i], yqy[i]);
    } else {
#pragma omp simd
        for (size_t i = 0; i < width; i++)
            scores[i] = compute_determinant_gain(xsx[i], xsy[i], ysy[i], one_minus_ysy[i]);
    }
#pragma omp simd
    for (size_t i = 0; i < width; i++) {
        const float score = scores[i], gain = gains[i];
        const int32_t old = lines[i],
                      is_allowed = (tabu_until[i] <= clock) |
                                   ((tabu_until[i] != TABU_FOREVER) & (score > aspiration_gain));
        const int32_t better = is_allowed & (score > gain);
        gains[i] = better ? score : gain;
        lines[i] = better ? line : old;
    }
}

static bool find_best_non_tabu(CoordinateMoves *coordinates, ExchangeMove *move)
{
    ExchangeState *state = coordinates->moves.state;
    const Neighbours *neighbours = &coordinates->neighbours;
    for (size_t slot = 0; slot < state->slot_count; slot++) {
        coordinates->ysy[slot] = (float)state->zsz[slot];
        coordinates->one_minus_ysy[slot] = (float)(1 - state->zsz[slot]);
        coordinates->yqy[slot] = (float)state->zqz[slot];
        coordinates->gains[slot] = NO_GAIN;
    }
    for (size_t line = 0; line < neighbours->line_count; line++)
        score_line(coordinates, (int32_t)line);
    state->work += (double)neighbours->line_count * (5 + 0.2 * (double)neighbours->width);
    size_t chosen = 0;
    for (size_t slot = 1; slot < state->slot_count; slot++)
        if (coordinates->gains[slot] > coordinates->gains[chosen])
            chosen = slot;
    *move =
        (ExchangeMove){.slot = chosen, .partner = NOT_FOUND, .gain = coordinates->gains[chosen]};
    const size_t line = coordinates->chosen_line = (size_t)coordinates->best_lines[chosen];
    memcpy(move->run, exchange_get_run(state, chosen), state->scaled->model->factor_count);
    move->factor = neighbours->line_factors[line];
    move->run[move->factor] = neighbours_get_level(neighbours, line, chosen);
    return move->gain > NO_GAIN;
}

/* Checks only the chosen move for a duplicate run; a duplicate is made tabu for slot_count
 * moves. */
static bool find_best_move(MoveSet *moves, ExchangeMove *move)
{
    CoordinateMoves *coordinates = (CoordinateMoves *)moves;
    ExchangeState *state = moves->state;
    const ScaledProblem *scaled = state->scaled;
    while (find_best_non_tabu(coordinates, move)) {
        if (scaled->problem->allow_replicates)
            return true;
        state->work += 3 * (double)scaled->run_count;
        if (scaled_is_run_feasible(scaled, move->run, state->runs, scaled->run_count))
            return true;
        coordinates->move_tabu_until[coordinates->chosen_line * coordinates->neighbours.width +
                                     move->slot] = moves->clock + (int32_t)state->slot_count;
        moves->aspiration_gain = INFINITY;
    }
    return false;
}

VECTORISED static void update_cross_products(const CoordinateMoves *coordinates)
{
    const size_t width = coordinates->neighbours.width;
    const float *alpha0 = coordinates->alpha[0], *alpha1 = coordinates->alpha[1];
    const float *beta0 = coordinates->beta[0], *beta1 = coordinates->beta[1];
    for (size_t start = 0; start < coordinates->neighbours.line_count * width; start += width) {
        const float *sx = coordinates->projections[SX] + start,
                    *sy = coordinates->projections[SY] + start;
        float *xsy = coordinates->xsy + start;
#pragma omp simd
        for (size_t i = 0; i < width; i++)
            xsy[i] += alpha0[i] * sx[i] + alpha1[i] * sy[i];
        if (!coordinates->xqy)
            continue;
        const float *qx = coordinates->projections[QX] + start,
                    *qy = coordinates->projections[QY] + start;
        float *xqy = coordinates->xqy + start;
#pragma omp simd
        for (size_t i = 0; i < width; i++)
            xqy[i] += beta0[i] * sx[i] + beta1[i] * sy[i] + alpha0[i] * qx[i] + alpha1[i] * qy[i];
    }
}

static void update_form_tables(CoordinateMoves *coordinates)
{
    ExchangeState *state = coordinates->moves.state;
    const Neighbours *neighbours = &coordinates->neighbours;
    for (size_t k = 0; k < state->product_count; k++)
        neighbours_evaluate(neighbours, state->update.products[k], state->projections[k],
                            coordinates->projections[k]);
    for (size_t i = 0; i < 2; i++)
        for (size_t slot = 0; slot < state->slot_count; slot++) {
            coordinates->alpha[i][slot] = (float)state->alpha[i][slot];
            coordinates->beta[i][slot] = (float)state->beta[i][slot];
        }
    update_quadratic_forms(&state->update, coordinates->projections,
                           neighbours->line_count * neighbours->width, coordinates->xsx,
                           coordinates->xqx);
    update_cross_products(coordinates);
    const size_t passes =
        neighbours->monomial_offsets[neighbours->line_count] + 8 * neighbours->line_count;
    state->work +=
        (double)(state->product_count * passes) * (1 + 0.035 * (double)neighbours->width);
}

static void update_tables(MoveSet *moves, const ExchangeMove *move)
{
    CoordinateMoves *coordinates = (CoordinateMoves *)moves;
    const ExchangeState *state = moves->state;
    update_form_tables(coordinates);
    coordinates->factor_tabu_until[move->factor * coordinates->neighbours.width + move->slot] =
        ++moves->clock + (int32_t)moves->orbit_size +
        (int32_t)random_draw_index(moves->rng, coordinates->max_tenure);

    double *const *products = state->update.products;
    const double alpha[] = {state->alpha[0][move->slot], state->alpha[1][move->slot]};
    const double beta[] = {state->beta[0][move->slot], state->beta[1][move->slot]};
    for (size_t j = 0; j < state->scaled->dimension; j++) {
        coordinates->sy[j] = (1 + alpha[0]) * products[SX][j] + alpha[1] * products[SY][j];
        coordinates->qy[j] = (1 + alpha[0]) * products[QX][j] + alpha[1] * products[QY][j] +
                             beta[0] * products[SX][j] + beta[1] * products[SY][j];
    }
    compute_slot_column(coordinates, move->slot, coordinates->sy, coordinates->qy);
}

MoveSet *coordinate_moves_new(Pool *pool, ExchangeState *state, gsl_rng *rng)
{
    CoordinateMoves *coordinates = NEW(pool, CoordinateMoves, 1);
    const Neighbours neighbours = neighbours_new(pool, state);
    const size_t width = neighbours.width, table = neighbours.line_count * width;
    const size_t size = state->scaled->dimension;
    *coordinates = (CoordinateMoves){
        .moves = {"coordinate exchange", state, rng, neighbours.line_count * state->slot_count,
                  STALL_MOVES_PER_SLOT, .work_weight = 1, .rebuild_tables = rebuild_tables,
                  .find_best_move = find_best_move, .update_tables = update_tables},
        .neighbours = neighbours,
        .xsx = allocate_aligned_floats(pool, table),
        .xsy = allocate_aligned_floats(pool, table),
        .xqx = state->q ? allocate_aligned_floats(pool, table) : nullptr,
        .xqy = state->q ? allocate_aligned_floats(pool, table) : nullptr,
        .move_tabu_until = NEW(pool, int32_t, table),
        .factor_tabu_until = NEW(pool, int32_t, state->scaled->model->factor_count * width),
        .alpha = {allocate_aligned_floats(pool, width), allocate_aligned_floats(pool, width)},
        .beta = {allocate_aligned_floats(pool, width), allocate_aligned_floats(pool, width)},
        .ysy = allocate_aligned_floats(pool, width),
        .one_minus_ysy = allocate_aligned_floats(pool, width),
        .yqy = allocate_aligned_floats(pool, width),
        .gains = allocate_aligned_floats(pool, width),
        .best_lines = NEW(pool, int32_t, width),
        .parameters = NEW(pool, uint32_t, size),
        .differences = NEW(pool, double, size),
        .sy = NEW(pool, double, size),
        .qy = NEW(pool, double, size),
    };
    for (size_t k = 0; k < state->product_count; k++)
        coordinates->projections[k] = allocate_aligned_floats(pool, table);
    return &coordinates->moves;
}
