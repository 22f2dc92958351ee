#include "gp/model/row_buffer.h"

#include <string.h>

GpRowBuffer gp_create_row_buffer(Pool *pool)
{
    return (GpRowBuffer){pool, .id_table.pool = pool};
}

size_t gp_register_subject(GpRowBuffer *rows, const char *id)
{
    if (rows->id_table.count == rows->id_capacity) {
        rows->id_capacity = 2 * rows->id_capacity + 16;
        rows->ids = RESIZE(rows->pool, const char *, rows->ids, rows->id_capacity);
    }
    const size_t subject = intern_add(&rows->id_table, id, strlen(id));
    rows->ids[subject] = id;
    return subject;
}

void gp_append_indexed_row(GpRowBuffer *rows, size_t subject, double time, double value)
{
    if (rows->count == rows->capacity) {
        rows->capacity = 2 * rows->capacity + 16;
        rows->subject_indices = RESIZE(rows->pool, uint32_t, rows->subject_indices, rows->capacity);
        rows->times = RESIZE(rows->pool, double, rows->times, rows->capacity);
        rows->values = RESIZE(rows->pool, double, rows->values, rows->capacity);
    }
    rows->subject_indices[rows->count] = (uint32_t)subject;
    rows->times[rows->count] = time;
    rows->values[rows->count++] = value;
}

GpRows gp_get_buffered_rows(const GpRowBuffer *rows)
{
    return (GpRows){rows->id_table.count,  rows->count, rows->ids,
                    rows->subject_indices, rows->times, rows->values};
}

const GpData *gp_add_buffered_rows(Pool *pool, const GpData *base, const GpRowBuffer *rows)
{
    const GpRows view = gp_get_buffered_rows(rows);
    return gp_data_add_rows(pool, base, &view);
}
