/* A growable list of measurements. An id may recur; ids are not copied. */
#pragma once

#include "gp/model/data.h"

typedef struct {
    Pool *pool;
    InternTable id_table;
    size_t count, capacity, id_capacity;
    const char **ids;
    uint32_t *subject_indices;
    double *times, *values;
} GpRowBuffer;

GpRowBuffer gp_create_row_buffer(Pool *pool);

/* Returns the index of subject `id`, which is added if it is new. */
size_t gp_register_subject(GpRowBuffer *rows, const char *id);

/* `subject` is an index from gp_register_subject. */
void gp_append_indexed_row(GpRowBuffer *rows, size_t subject, double time, double value);

static inline void gp_append_row(GpRowBuffer *rows, const char *id, double time, double value)
{
    gp_append_indexed_row(rows, gp_register_subject(rows, id), time, value);
}

/* A view, valid until the next append. */
GpRows gp_get_buffered_rows(const GpRowBuffer *rows);

/* As gp_data_add_rows. */
const GpData *gp_add_buffered_rows(Pool *pool, const GpData *base, const GpRowBuffer *rows);
