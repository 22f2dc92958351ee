/* Point exchange against every level combination. The table holds x'Sy for each cell x and slot y;
 * an update adds two transforms to every row, in the pass that finds the next move. */
#include "factorial/design/moves.h"

#include "base/parallel.h"
#include "base/random.h"
#include "factorial/design/tiled_transform.h"

#include <string.h>

#define TABU_SENTINEL (-1e30F) /* as x'Sx or x'Qx, gives a gain below NO_GAIN */

constexpr size_t STALL_MOVES_PER_SLOT = 2;
constexpr size_t MAX_CELL_TENURE = 10; /* moves for which a vacated cell is tabu */
constexpr size_t MAX_SLOT_TENURE = 4;  /* moves for which a changed slot is tabu */

typedef struct {
    MoveSet moves;
    TiledTransform transform;
    float *xsx, *xqx;                  /* per block and cell offset */
    float *masked_forms;               /* xqx (xsx for D), with TABU_SENTINEL at tabu cells */
    float *xsy, *xqy;                  /* per slot and cell offset */
    float *projections[PRODUCT_COUNT]; /* x times the last update's products */
    bool pending;                      /* the last update is not yet applied to xsy and xqy */
    int32_t *cell_tabu_until; /* per cell offset: clock value at which it is allowed again */
    int32_t *slot_tabu_until; /* per slot: clock value at which it may move again */
    size_t *cell_offsets;     /* per slot: offset of its run's cell */
    size_t *block_offsets;    /* per slot: offset of its block */
    double *unit;
} CellMoves;

/* One slot's row of the exchange table, with the candidates' quadratic forms. */
typedef struct {
    size_t count;
    float *xsy, *xqy;
    const float *xsx, *xqx, *projections[PRODUCT_COUNT];
    float alpha[2], beta[2], ysy, one_minus_ysy, yqy;
} ExchangeRow;

ALWAYS_INLINE float find_lane_maximum(const float *lanes)
{
    float maximum = lanes[0];
    for (size_t i = 1; i < FLOAT_LANES; i++)
        maximum = lanes[i] > maximum ? lanes[i] : maximum;
    return maximum;
}

ALWAYS_INLINE float sweep_determinant(const ExchangeRow row)
{
    float max_gains[FLOAT_LANES] = {NO_GAIN, NO_GAIN, NO_GAIN, NO_GAIN,
                                    NO_GAIN, NO_GAIN, NO_GAIN, NO_GAIN};
    for (size_t first = 0; first < row.count; first += FLOAT_LANES)
#pragma omp simd
        for (size_t lane = 0; lane < FLOAT_LANES; lane++) {
            const size_t x = first + lane;
            const float xsy = row.xsy[x] + row.alpha[0] * row.projections[SX][x] +
                              row.alpha[1] * row.projections[SY][x];
            const float gain =
                compute_determinant_gain(row.xsx[x], xsy, row.ysy, row.one_minus_ysy);
            row.xsy[x] = xsy;
            max_gains[lane] = gain > max_gains[lane] ? gain : max_gains[lane];
        }
    return find_lane_maximum(max_gains);
}

ALWAYS_INLINE float sweep_trace(const ExchangeRow row)
{
    float max_gains[FLOAT_LANES] = {NO_GAIN, NO_GAIN, NO_GAIN, NO_GAIN,
                                    NO_GAIN, NO_GAIN, NO_GAIN, NO_GAIN};
    for (size_t first = 0; first < row.count; first += FLOAT_LANES)
#pragma omp simd
        for (size_t lane = 0; lane < FLOAT_LANES; lane++) {
            const size_t x = first + lane;
            const float sx = row.projections[SX][x], sy = row.projections[SY][x];
            const float xsy = row.xsy[x] + row.alpha[0] * sx + row.alpha[1] * sy;
            const float xqy = row.xqy[x] + row.beta[0] * sx + row.beta[1] * sy +
                              row.alpha[0] * row.projections[QX][x] +
                              row.alpha[1] * row.projections[QY][x];
            const float gain =
                compute_trace_gain(row.xsx[x], xsy, row.one_minus_ysy, row.xqx[x], xqy, row.yqy);
            row.xsy[x] = xsy;
            row.xqy[x] = xqy;
            max_gains[lane] = gain > max_gains[lane] ? gain : max_gains[lane];
        }
    return find_lane_maximum(max_gains);
}

/* Returns the offset of the highest gain in `source_row`, which must have no pending update. */
VECTORISED static size_t find_best_cell(const ExchangeRow *source_row, float *gains)
{
    const ExchangeRow row = *source_row;
    if (row.xqy)
#pragma omp simd
        for (size_t x = 0; x < row.count; x++)
            gains[x] = compute_trace_gain(row.xsx[x], row.xsy[x], row.one_minus_ysy, row.xqx[x],
                                          row.xqy[x], row.yqy);
    else
#pragma omp simd
        for (size_t x = 0; x < row.count; x++)
            gains[x] = compute_determinant_gain(row.xsx[x], row.xsy[x], row.ysy, row.one_minus_ysy);
    size_t offset = 0;
    float max_gain = gains[0];
    for (size_t x = 1; x < row.count; x++)
        if (__builtin_expect(gains[x] > max_gain, 0))
            max_gain = gains[offset = x];
    return offset;
}

ALWAYS_INLINE ExchangeRow get_slot_row(const CellMoves *cells, size_t slot, bool trace)
{
    const ExchangeState *state = cells->moves.state;
    const size_t count = cells->transform.block_size, start = cells->block_offsets[slot];
    const float one_minus_ysy = (float)(1 - state->zsz[slot]), pending = cells->pending;
    float *const *projections = cells->projections;
    return (ExchangeRow){
        .count = count,
        .xsy = cells->xsy + slot * count,
        .xqy = trace ? cells->xqy + slot * count : nullptr,
        .xsx = (trace ? cells->xsx : cells->masked_forms) + start,
        .xqx = cells->masked_forms + start,
        .projections = {projections[SX] + start, projections[SY] + start,
                        trace ? projections[QX] + start : nullptr,
                        trace ? projections[QY] + start : nullptr},
        .alpha = {pending * (float)state->alpha[0][slot], pending * (float)state->alpha[1][slot]},
        .beta = {pending * (float)state->beta[0][slot], pending * (float)state->beta[1][slot]},
        .ysy = (float)state->zsz[slot],
        .one_minus_ysy = one_minus_ysy > 1e-9F ? one_minus_ysy : 1e-9F,
        .yqy = (float)state->zqz[slot],
    };
}

/* Applies the pending update to every row, and sets move->slot to the slot of highest gain. */
VECTORISED static void sweep_rows(CellMoves *cells, ExchangeMove *move)
{
    const ExchangeState *state = cells->moves.state;
    for (size_t slot = 0; slot < state->slot_count; slot++) {
        float *own_entry =
            &cells->masked_forms[cells->block_offsets[slot] + cells->cell_offsets[slot]];
        const float form_value = *own_entry;
        *own_entry = TABU_SENTINEL;
        const float gain = state->q ? sweep_trace(get_slot_row(cells, slot, true))
                                    : sweep_determinant(get_slot_row(cells, slot, false));
        *own_entry = form_value;
        if (gain > move->gain && cells->slot_tabu_until[slot] <= cells->moves.clock) {
            move->gain = gain;
            move->slot = slot;
        }
    }
    cells->pending = false;
}

VECTORISED static void mask_tabu_cells(CellMoves *cells)
{
    const int32_t clock = cells->moves.clock, *tabu_until = cells->cell_tabu_until;
    const size_t count = cells->transform.block_size;
    for (size_t start = 0; start < cells->transform.size; start += count) {
        const float *forms = (cells->xqx ? cells->xqx : cells->xsx) + start;
        float *masked_forms = cells->masked_forms + start;
#pragma omp simd
        for (size_t x = 0; x < count; x++) {
            const float form_value = forms[x];
            masked_forms[x] = tabu_until[x] > clock ? TABU_SENTINEL : form_value;
        }
    }
}

static bool find_best_move(MoveSet *moves, ExchangeMove *move)
{
    CellMoves *cells = (CellMoves *)moves;
    ExchangeState *state = moves->state;
    mask_tabu_cells(cells);
    *move = (ExchangeMove){.partner = NOT_FOUND, .gain = NO_GAIN};
    sweep_rows(cells, move);
    state->work += (double)state->slot_count *
                   (20 + (state->q ? 0.25 : 0.1) * (double)cells->transform.block_size);
    if (move->gain <= NO_GAIN)
        return false;
    const ExchangeRow row = get_slot_row(cells, move->slot, state->q);
    cells->masked_forms[cells->block_offsets[move->slot] + cells->cell_offsets[move->slot]] =
        TABU_SENTINEL;
    const size_t offset = find_best_cell(&row, cells->projections[SX]);
    memset(cells->projections[SX], 0, row.count * sizeof(float));
    model_decode_cell(state->scaled->model, tiled_offset_to_cell(&cells->transform, offset),
                      move->run);
    return cells->cell_tabu_until[offset] <= moves->clock;
}

static void apply_transform(CellMoves *cells, const double *v, float *values)
{
    tiled_transform_evaluate(&cells->transform, v, values);
    cells->moves.state->work +=
        3 * (double)cells->transform.scaled->dimension + 0.3 * (double)cells->transform.size;
}

static size_t get_run_offset(const CellMoves *cells, const uint8_t *run)
{
    return tiled_cell_to_offset(&cells->transform,
                                model_encode_cell(cells->transform.scaled->model, run));
}

/* Copies the transforms in projections[SX] and projections[QX] to the table rows of `slot`. */
static void set_rows(CellMoves *cells, size_t slot)
{
    const size_t count = cells->transform.block_size, start = cells->block_offsets[slot];
    memcpy(cells->xsy + slot * count, cells->projections[SX] + start, count * sizeof(float));
    if (cells->xqy)
        memcpy(cells->xqy + slot * count, cells->projections[QX] + start, count * sizeof(float));
    cells->cell_offsets[slot] = get_run_offset(cells, exchange_get_run(cells->moves.state, slot));
}

static void update_tables(MoveSet *moves, const ExchangeMove *move)
{
    CellMoves *cells = (CellMoves *)moves;
    const ExchangeState *state = moves->state;
    for (size_t k = 0; k < state->product_count; k++)
        apply_transform(cells, state->update.products[k], cells->projections[k]);
    update_quadratic_forms(&state->update, cells->projections, cells->transform.size, cells->xsx,
                           cells->xqx);
    cells->pending = true;
    moves->clock++;
    cells->cell_tabu_until[cells->cell_offsets[move->slot]] =
        moves->clock + 1 + (int32_t)random_draw_index(moves->rng, MAX_CELL_TENURE);
    cells->slot_tabu_until[move->slot] =
        moves->clock + (int32_t)random_draw_index(moves->rng, MAX_SLOT_TENURE);
    set_rows(cells, move->slot);
    if (!state->scaled->problem->allow_replicates)
        cells->cell_tabu_until[cells->cell_offsets[move->slot]] = TABU_FOREVER;
}

static void reset_tabu(CellMoves *cells)
{
    const ExchangeState *state = cells->moves.state;
    const ScaledProblem *scaled = state->scaled;
    for (size_t offset = 0; offset < cells->transform.block_size; offset++)
        cells->cell_tabu_until[offset] = TABU_FOREVER;
    for (uint32_t i = 0; i < scaled->feasible_count; i++)
        cells->cell_tabu_until[tiled_cell_to_offset(&cells->transform,
                                                    scaled_get_feasible_cell(scaled, i))] = 0;
    for (size_t r = 0; !scaled->problem->allow_replicates && r < scaled->run_count; r++)
        cells->cell_tabu_until[get_run_offset(
            cells, state->runs + r * scaled->model->factor_count)] = TABU_FOREVER;
    memset(cells->slot_tabu_until, 0, state->slot_count * sizeof *cells->slot_tabu_until);
    cells->moves.clock = 0;
}

VECTORISED static void add_products(float *sums, const float *a, const float *b, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        sums[i] += a[i] * b[i];
}

/* Writes x'Fx = sum over j of x_j (F_j x) to `forms` for every cell, with F = `form`. */
static void compute_cell_forms(CellMoves *cells, const Matrix *form, float *forms)
{
    memset(forms, 0, cells->transform.size * sizeof *forms);
    for (size_t j = 0; j < form->size1; j++) {
        cells->unit[j] = 1;
        apply_transform(cells, cells->unit, cells->projections[SX]);
        cells->unit[j] = 0;
        apply_transform(cells, &AT(form, j, 0), cells->projections[SY]);
        add_products(forms, cells->projections[SX], cells->projections[SY], cells->transform.size);
    }
}

static void rebuild_tables(MoveSet *moves, bool clear_tabu)
{
    CellMoves *cells = (CellMoves *)moves;
    const ExchangeState *state = moves->state;
    if (clear_tabu)
        reset_tabu(cells);
    SCOPED_POOL(pool);
    const Matrix *sy = matrix_new_product(pool, "NN", state->vectors, state->s);
    const Matrix *qy =
        state->q ? matrix_new_product(pool, "NN", state->vectors, state->q) : nullptr;
    compute_cell_forms(cells, state->s, cells->xsx);
    if (qy)
        compute_cell_forms(cells, state->q, cells->xqx);
    for (size_t slot = 0; slot < state->slot_count; slot++) {
        cells->block_offsets[slot] =
            scaled_get_block(state->scaled, state->rows[slot]) * cells->transform.block_size;
        apply_transform(cells, &AT(sy, slot, 0), cells->projections[SX]);
        if (qy)
            apply_transform(cells, &AT(qy, slot, 0), cells->projections[QX]);
        set_rows(cells, slot);
    }
    cells->pending = false;
}

MoveSet *cell_moves_new(Pool *pool, ExchangeState *state, gsl_rng *rng)
{
    CellMoves *cells = NEW(pool, CellMoves, 1);
    const TiledTransform transform = tiled_transform_new(pool, state->scaled);
    const size_t slots = state->slot_count;
    *cells = (CellMoves){
        .moves = {"exchange", state, rng, slots * state->scaled->feasible_count,
                  STALL_MOVES_PER_SLOT,
                  .work_weight =
                      state->scaled->feasible_cells || !state->scaled->problem->allow_replicates
                          ? 1
                          : 0.25,
                  .rebuild_tables = rebuild_tables, .find_best_move = find_best_move,
                  .update_tables = update_tables},
        .transform = transform,
        .xsx = allocate_aligned_floats(pool, transform.size),
        .xqx = state->q ? allocate_aligned_floats(pool, transform.size) : nullptr,
        .masked_forms = allocate_aligned_floats(pool, transform.size),
        .xsy = allocate_aligned_floats(pool, slots * transform.block_size),
        .xqy = state->q ? allocate_aligned_floats(pool, slots * transform.block_size) : nullptr,
        .cell_tabu_until = NEW(pool, int32_t, transform.block_size),
        .slot_tabu_until = NEW(pool, int32_t, slots),
        .cell_offsets = NEW(pool, size_t, slots),
        .block_offsets = NEW(pool, size_t, slots),
        .unit = NEW(pool, double, state->scaled->dimension),
    };
    for (size_t k = 0; k < state->product_count; k++)
        cells->projections[k] = allocate_aligned_floats(pool, transform.size);
    return &cells->moves;
}
