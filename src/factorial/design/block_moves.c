/* Moves that swap two runs between blocks. The run and block parts of z are fixed vectors that are
 * only paired differently, so one table of their products scores every swap. */
#include "factorial/design/moves.h"

#include "base/random.h"

constexpr size_t STALL_MOVES_PER_SLOT = 2;

typedef struct {
    MoveSet moves;
    Matrix *vectors;     /* the slots' runs at the last rebuild, then the blocks */
    Matrix *s, *q;       /* products of `vectors` under S and Q */
    size_t *run_rows;    /* per slot: row of its run in `vectors` */
    size_t *block_rows;  /* per slot: row of its block in `vectors` */
    size_t *run_ids;     /* per row: equal for identical runs */
    int32_t *tabu_until; /* per slot: clock value at which it may move again */
    double *projections[PRODUCT_COUNT];
} BlockMoves;

typedef struct {
    float xx, xy, yy;
} PairProducts;

/* Returns the products of x, y = (e +- g) / sqrt 2 under `table`, where e and g are the run and
 * block differences. */
static PairProducts compute_swap_products(const BlockMoves *blocks, const Matrix *table,
                                          size_t slot, size_t partner)
{
    const size_t a = blocks->run_rows[slot], b = blocks->run_rows[partner];
    const size_t c = blocks->block_rows[slot], d = blocks->block_rows[partner];
    const double ee = AT(table, a, a) - 2 * AT(table, a, b) + AT(table, b, b);
    const double gg = AT(table, c, c) - 2 * AT(table, c, d) + AT(table, d, d);
    const double eg = AT(table, c, b) - AT(table, c, a) - AT(table, d, b) + AT(table, d, a);
    return (PairProducts){(float)((ee + gg) / 2 + eg), (float)((ee - gg) / 2),
                          (float)((ee + gg) / 2 - eg)};
}

static float compute_swap_gain(const BlockMoves *blocks, size_t slot, size_t partner)
{
    const PairProducts s = compute_swap_products(blocks, blocks->s, slot, partner);
    if (!blocks->q)
        return compute_determinant_gain(s.xx, s.xy, s.yy, 1 - s.yy);
    const PairProducts q = compute_swap_products(blocks, blocks->q, slot, partner);
    return compute_trace_gain(s.xx, s.xy, 1 - s.yy, q.xx, q.xy, q.yy);
}

static bool find_best_move(MoveSet *moves, ExchangeMove *move)
{
    const BlockMoves *blocks = (BlockMoves *)moves;
    ExchangeState *state = moves->state;
    move->gain = NO_GAIN;
    for (size_t slot = 0; slot < state->slot_count; slot++)
        for (size_t partner = 0; partner < slot && blocks->tabu_until[slot] <= moves->clock;
             partner++) {
            if (blocks->block_rows[slot] == blocks->block_rows[partner] ||
                blocks->tabu_until[partner] > moves->clock ||
                blocks->run_ids[blocks->run_rows[slot]] ==
                    blocks->run_ids[blocks->run_rows[partner]])
                continue;
            const float gain = compute_swap_gain(blocks, slot, partner);
            if (gain > move->gain) {
                move->gain = gain;
                move->slot = slot;
                move->partner = partner;
            }
        }
    state->work += 3 * (double)(moves->count * state->product_count);
    return move->gain > NO_GAIN;
}

static void update_tables(MoveSet *moves, const ExchangeMove *move)
{
    BlockMoves *blocks = (BlockMoves *)moves;
    const ExchangeState *state = moves->state;
    const RankTwoUpdate *change = &state->update;
    for (size_t k = 0; k < state->product_count; k += 2)
        multiply_vector_pair(blocks->vectors, change->products[k], change->products[k + 1],
                             blocks->projections[k], blocks->projections[k + 1]);
    exchange_update_s(change, blocks->projections, blocks->s);
    if (blocks->q)
        exchange_update_q(change, blocks->projections, blocks->q);
    const size_t swapped = blocks->run_rows[move->slot], max_tenure = state->slot_count / 8 + 2;
    blocks->run_rows[move->slot] = blocks->run_rows[move->partner];
    blocks->run_rows[move->partner] = swapped;
    moves->clock++;
    blocks->tabu_until[move->slot] =
        moves->clock + 1 + (int32_t)random_draw_index(moves->rng, max_tenure);
    blocks->tabu_until[move->partner] =
        moves->clock + (int32_t)random_draw_index(moves->rng, max_tenure);
}

static void rebuild_tables(MoveSet *moves, bool clear_tabu)
{
    BlockMoves *blocks = (BlockMoves *)moves;
    const ExchangeState *state = moves->state;
    const ScaledProblem *scaled = state->scaled;
    SCOPED_POOL(pool);
    InternTable runs = {.pool = pool};
    for (size_t slot = 0; slot < state->slot_count; slot++) {
        scaled_compute_vector(scaled, exchange_get_run(state, slot), NOT_FOUND,
                              &AT(blocks->vectors, slot, 0));
        blocks->run_rows[slot] = slot;
        blocks->block_rows[slot] = state->slot_count + scaled_get_block(scaled, state->rows[slot]);
        blocks->run_ids[slot] =
            intern_add(&runs, exchange_get_run(state, slot), scaled->model->factor_count);
        if (clear_tabu)
            blocks->tabu_until[slot] = moves->clock = 0;
    }
    matrix_multiply("NT", 1, matrix_new_product(pool, "NN", blocks->vectors, state->s),
                    blocks->vectors, 0, blocks->s);
    if (blocks->q)
        matrix_multiply("NT", 1, matrix_new_product(pool, "NN", blocks->vectors, state->q),
                        blocks->vectors, 0, blocks->q);
}

MoveSet *block_moves_new(Pool *pool, ExchangeState *state, gsl_rng *rng)
{
    const ScaledProblem *scaled = state->scaled;
    const size_t slots = state->slot_count, count = slots + scaled->block_count;
    BlockMoves *blocks = NEW(pool, BlockMoves, 1);
    *blocks = (BlockMoves){
        .moves = {"exchange between blocks", state, rng, slots * (slots - 1) / 2,
                  STALL_MOVES_PER_SLOT, .work_weight = 1, .rebuild_tables = rebuild_tables,
                  .find_best_move = find_best_move, .update_tables = update_tables},
        .vectors = matrix_new(pool, count, scaled->dimension),
        .s = matrix_new(pool, count, count),
        .q = state->q ? matrix_new(pool, count, count) : nullptr,
        .run_rows = NEW(pool, size_t, slots),
        .block_rows = NEW(pool, size_t, slots),
        .run_ids = NEW(pool, size_t, slots),
        .tabu_until = NEW(pool, int32_t, slots),
    };
    for (size_t b = 0; b < scaled->block_count; b++)
        scaled_compute_vector(scaled, nullptr, b, &AT(blocks->vectors, slots + b, 0));
    for (size_t k = 0; k < PRODUCT_COUNT; k++)
        blocks->projections[k] = NEW(pool, double, count);
    return &blocks->moves;
}
