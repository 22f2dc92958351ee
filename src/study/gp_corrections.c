#include "study/gp_corrections.h"

#include "gp/model/row_buffer.h"

#include <stdlib.h>
#include <string.h>

struct GpRecordIndex {
    const GpData *data;
    GpCorrections corrections;
    InternTable data_ids, corrected_ids;
    /* A linked list for each corrected subject, of its measurements' latest corrections. */
    size_t *head_indices, *next_indices;
};

int gp_compare_measurements(const void *left, const void *right)
{
    const GpMeasurement *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->value > b->value) - (a->value < b->value);
}

/* For each correction, whether the same measurement has a later one. */
static bool *find_superseded(Pool *pool, GpCorrections corrections)
{
    bool *is_superseded = NEW(pool, bool, corrections.count);
    for (size_t i = 0; i < corrections.count; i++)
        if (corrections.items[i].previous_index != NOT_FOUND)
            is_superseded[corrections.items[i].previous_index] = true;
    return is_superseded;
}

GpCorrectionCounts gp_count_corrections(GpCorrections corrections)
{
    SCOPED_POOL(pool);
    const bool *is_superseded = find_superseded(pool, corrections);
    GpMeasurement *originals = NEW(pool, GpMeasurement, corrections.count);
    GpCorrectionCounts counts = {};
    for (size_t i = 0; i < corrections.count; i++) {
        const GpCorrection *item = &corrections.items[i];
        originals[i] =
            item->previous_index == NOT_FOUND ? item->before : originals[item->previous_index];
        if (is_superseded[i])
            continue;
        if (gp_is_exclusion(item->kind))
            counts.excluded++;
        else if (gp_compare_measurements(&originals[i], &item->after) != 0)
            counts.corrected++;
    }
    return counts;
}

const GpRecordIndex *gp_index_records(Pool *pool, const GpData *data, GpCorrections corrections)
{
    GpRecordIndex *index = NEW(pool, GpRecordIndex, 1);
    *index = (GpRecordIndex){.data = data,
                             .corrections = corrections,
                             .data_ids = gp_data_build_id_table(pool, data),
                             .corrected_ids.pool = pool,
                             .head_indices = NEW(pool, size_t, corrections.count),
                             .next_indices = NEW(pool, size_t, corrections.count)};
    const bool *is_superseded = find_superseded(pool, corrections);
    for (size_t i = 0; i < corrections.count; i++) {
        if (is_superseded[i])
            continue;
        const char *id = corrections.items[i].id;
        const size_t known_count = index->corrected_ids.count;
        const size_t subject = intern_add_string(&index->corrected_ids, id);
        index->next_indices[i] = subject == known_count ? NOT_FOUND : index->head_indices[subject];
        index->head_indices[subject] = i;
    }
    return index;
}

/* The first row of `subject` that equals `measurement` and is not marked, or NOT_FOUND.
 * `is_marked` is indexed from the subject's first row, as is the result. */
static size_t find_unmarked_row(const GpData *data, size_t subject, GpMeasurement measurement,
                                const bool *is_marked)
{
    if (subject == NOT_FOUND)
        return NOT_FOUND;
    const Times times = {gp_count_visits(data, subject), data->times + data->row_offsets[subject]};
    for (size_t i = times_find_lower_bound(times, measurement.time);
         i < times.count && times.items[i] == measurement.time; i++)
        if (!is_marked[i] && data->values[data->row_offsets[subject] + i] == measurement.value)
            return i;
    return NOT_FOUND;
}

GpRecords gp_get_records(Pool *pool, const GpRecordIndex *index, const char *id)
{
    const GpData *data = index->data;
    const size_t subject = gp_find_subject(&index->data_ids, id);
    const size_t list = gp_find_subject(&index->corrected_ids, id);
    const size_t head_index = list == NOT_FOUND ? NOT_FOUND : index->head_indices[list];
    const size_t row_count = subject == NOT_FOUND ? 0 : gp_count_visits(data, subject);
    GpRecords records = {.count = row_count};
    for (size_t i = head_index; i != NOT_FOUND; i = index->next_indices[i])
        records.count += gp_is_exclusion(index->corrections.items[i].kind);
    if (!records.count)
        return records;
    GpRecord *items = NEW(pool, GpRecord, records.count);
    records.items = items;
    for (size_t i = 0, row = row_count ? data->row_offsets[subject] : 0; i < row_count; i++, row++)
        items[i] = (GpRecord){{data->times[row], data->values[row]}, NOT_FOUND, false};
    if (head_index == NOT_FOUND)
        return records;

    bool *is_corrected = NEW(pool, bool, row_count);
    for (size_t i = head_index, end = row_count; i != NOT_FOUND; i = index->next_indices[i]) {
        const GpCorrection *latest = &index->corrections.items[i];
        if (gp_is_exclusion(latest->kind)) {
            items[end++] = (GpRecord){latest->after, i, true};
            records.is_subject_excluded |= !row_count && latest->kind == GP_SUBJECT_EXCLUDED;
            continue;
        }
        const size_t row = find_unmarked_row(data, subject, latest->after, is_corrected);
        if (row != NOT_FOUND) {
            is_corrected[row] = true;
            items[row].correction_index = i;
        }
    }
    qsort(items, records.count, sizeof *items, gp_compare_measurements);
    return records;
}

GpCorrection gp_create_correction(GpCorrectionKind kind, const char *id, const GpRecord *record)
{
    return (GpCorrection){.kind = kind,
                          .id = id,
                          .before = record->current,
                          .after = record->current,
                          .previous_index = record->correction_index};
}

static bool was_in_data(GpCorrections earlier, const GpCorrection *correction)
{
    return correction->previous_index == NOT_FOUND ||
           !gp_is_exclusion(earlier.items[correction->previous_index].kind);
}

const GpData *gp_apply_corrections(Pool *pool, const GpData *data, GpCorrections earlier,
                                   GpCorrections added)
{
    SCOPED_POOL(scratch);
    const InternTable ids = gp_data_build_id_table(scratch, data);
    bool *is_removed = NEW(scratch, bool, data->count);
    GpRowBuffer rows = gp_create_row_buffer(scratch);
    for (size_t i = 0; i < added.count; i++) {
        const GpCorrection *item = &added.items[i];
        if (!was_in_data(earlier, item))
            continue;
        const size_t subject = gp_find_subject(&ids, item->id);
        bool *flags = is_removed + data->row_offsets[subject];
        flags[find_unmarked_row(data, subject, item->before, flags)] = true;
    }
    for (size_t i = 0; i < data->subject_count; i++) {
        gp_register_subject(&rows, data->ids[i]);
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++)
            if (!is_removed[row])
                gp_append_row(&rows, data->ids[i], data->times[row], data->values[row]);
    }
    for (size_t i = 0; i < added.count; i++) {
        const GpCorrection *item = &added.items[i];
        if (!gp_is_exclusion(item->kind))
            gp_append_row(&rows, item->id, item->after.time, item->after.value);
    }
    return gp_add_buffered_rows(pool, &gp_empty_data, &rows);
}

const GpData *gp_add_superseded_rows(Pool *pool, const GpData *data, GpCorrections corrections)
{
    GpRowBuffer rows = gp_create_row_buffer(pool);
    for (size_t i = 0; i < corrections.count; i++) {
        const GpCorrection *item = &corrections.items[i];
        if (was_in_data(corrections, item))
            gp_append_row(&rows, item->id, item->before.time, item->before.value);
    }
    return rows.count ? gp_add_buffered_rows(pool, data, &rows) : data;
}

bool gp_corrections_start_with(GpCorrections corrections, GpCorrections prefix)
{
    if (prefix.count > corrections.count)
        return false;
    for (size_t i = 0; i < prefix.count; i++) {
        const GpCorrection *a = &corrections.items[i], *b = &prefix.items[i];
        if (a->kind != b->kind || strcmp(a->id, b->id) != 0 ||
            gp_compare_measurements(&a->before, &b->before) != 0 ||
            gp_compare_measurements(&a->after, &b->after) != 0)
            return false;
    }
    return true;
}
