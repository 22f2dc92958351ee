/* Single-precision fast transform for point exchange: z'v for every cell in every block.
 *
 * It is transform_predict_cells with a SIMD layout. The last few factors form a tile, which is
 * filled directly and padded to FLOAT_LANES; the other factors and the blocks are transform
 * axes. */
#pragma once

#include "factorial/design/scaled_problem.h"

typedef struct {
    const ScaledProblem *scaled;
    size_t tile_cells, tile_size; /* tile length without and with padding */
    size_t outer_count;           /* number of factors outside the tile */
    size_t block_size, size;      /* padded length of one block, and of all blocks */
    const size_t *offsets;        /* per parameter: offset of its tile */
    const float *tile_bases;      /* per parameter: its basis values over a tile */
} TiledTransform;

TiledTransform tiled_transform_new(Pool *pool, const ScaledProblem *scaled);
void tiled_transform_evaluate(const TiledTransform *transform, const double *v, float *values);

/* Returns `count` zeroed floats aligned to a cache line. */
float *allocate_aligned_floats(Pool *pool, size_t count) NEVER_NULL;

/* Convert between a cell index and its padded offset within a block. */
static inline size_t tiled_cell_to_offset(const TiledTransform *transform, size_t cell)
{
    return cell / transform->tile_cells * transform->tile_size + cell % transform->tile_cells;
}

static inline size_t tiled_offset_to_cell(const TiledTransform *transform, size_t offset)
{
    return offset / transform->tile_size * transform->tile_cells + offset % transform->tile_size;
}
