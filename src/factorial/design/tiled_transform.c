#include "factorial/design/tiled_transform.h"

#include "base/parallel.h"
#include "factorial/design/exchange_state.h"

#include <string.h>

constexpr size_t MIN_TILE_CELLS = 24;

float *allocate_aligned_floats(Pool *pool, size_t count)
{
    float *memory = NEW(pool, float, count + 16);
    return memory + (64 - (uintptr_t)memory % 64) % 64 / sizeof *memory;
}

/* Writes to `tile_basis` the Kronecker product of the contrasts that `slots` selects for the tile's
 * factors. */
static void fill_tile_basis(const TiledTransform *transform, const uint8_t *slots,
                            float *tile_basis)
{
    const LinearModel *model = transform->scaled->model;
    tile_basis[0] = 1;
    for (size_t f = model->factor_count, size = 1; f-- > transform->outer_count;
         size *= model->levels[f]) {
        const size_t last = model->levels[f] - 1U;
        const FactorBasis *basis = model_get_basis(model, f);
        for (size_t level = last + 1; level-- > 0;) {
            const float contrast = slots[f] == last ? 1 : (float)basis->contrasts[level][slots[f]];
            for (size_t i = 0; i < size; i++)
                tile_basis[level * size + i] = contrast * tile_basis[i];
        }
    }
}

TiledTransform tiled_transform_new(Pool *pool, const ScaledProblem *scaled)
{
    const LinearModel *model = scaled->model;
    TiledTransform transform = {
        .scaled = scaled, .tile_cells = 1, .outer_count = model->factor_count};
    while (transform.outer_count && transform.tile_cells < MIN_TILE_CELLS)
        transform.tile_cells *= model->levels[--transform.outer_count];
    transform.tile_size = round_up_to_lanes(transform.tile_cells);
    transform.block_size = scaled->cell_count / transform.tile_cells * transform.tile_size;
    transform.size = transform.block_size * scaled->block_count;

    size_t *offsets = NEW(pool, size_t, scaled->dimension);
    float *bases = allocate_aligned_floats(pool, scaled->dimension * transform.tile_size);
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            uint8_t slots[MAX_FACTORS] = {};
            model_get_parameter_slots(model, t, j, slots);
            offsets[j] =
                transform.size - transform.block_size +
                model_encode_cell(model, slots) / transform.tile_cells * transform.tile_size;
            fill_tile_basis(&transform, slots, bases + j * transform.tile_size);
        }
    for (size_t b = 0, j = model->parameter_count; j < scaled->dimension; b++, j++) {
        offsets[j] = (b + 1) * transform.block_size - transform.tile_size;
        memcpy(bases + j * transform.tile_size, bases, transform.tile_size * sizeof *bases);
    }
    transform.offsets = offsets;
    transform.tile_bases = bases;
    return transform;
}

VECTORISED void tiled_transform_evaluate(const TiledTransform *transform, const double *v,
                                         float *values)
{
    const ScaledProblem *scaled = transform->scaled;
    const size_t tile = transform->tile_size;
    memset(values, 0, transform->size * sizeof *values);
    for (size_t j = 0; j < scaled->dimension; j++) {
        const float weight = (float)v[j], *basis = transform->tile_bases + j * tile;
        float *target = values + transform->offsets[j];
        if (weight != 0)
#pragma omp simd
            for (size_t i = 0; i < tile; i++)
                target[i] += weight * basis[i];
    }
    for (size_t f = transform->outer_count, stride = tile; f-- > 0;
         stride *= scaled->model->levels[f])
        basis_expand_float_effects(values, transform->size, scaled->model->levels[f], stride);
    if (scaled->block_count > 1)
        basis_expand_float_effects(values, transform->size, scaled->block_count,
                                   transform->block_size);
}
