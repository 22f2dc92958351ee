#include "gp/simulate/panel.h"

static Times find_common_times(Pool *pool, const GpData *data)
{
    const Times distinct = {data->distinct_count, data->distinct_times};
    size_t *subject_counts = NEW(pool, size_t, distinct.count);
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++)
            if (row == data->row_offsets[i] || data->times[row] != data->times[row - 1])
                subject_counts[times_find_lower_bound(distinct, data->times[row])]++;
    size_t count = 0;
    double *times = NEW(pool, double, distinct.count);
    for (size_t t = 0; t < distinct.count; t++)
        if (2 * subject_counts[t] > data->subject_count)
            times[count++] = distinct.items[t];
    return (Times){count, times};
}

/* False if `subject` lacks one of `times`. Replicates are sorted, so their index rotates. */
static bool fill_row(const GpData *data, size_t subject, Times times, double *values)
{
    size_t row = data->row_offsets[subject];
    const size_t end = data->row_offsets[subject + 1];
    for (size_t t = 0; t < times.count; t++) {
        while (row < end && data->times[row] < times.items[t])
            row++;
        size_t repeats = 0;
        while (row + repeats < end && data->times[row + repeats] == times.items[t])
            repeats++;
        if (!repeats)
            return false;
        values[t] = data->values[row + (subject + t) % repeats];
    }
    return true;
}

Panel panel_build_at_times(Pool *pool, const GpData *data, Times times)
{
    size_t *subjects = NEW(pool, size_t, data->subject_count), count = 0;
    double *values = NEW(pool, double, (data->subject_count * times.count));
    for (size_t i = 0; times.count && i < data->subject_count; i++)
        if (fill_row(data, i, times, values + count * times.count))
            subjects[count++] = i;
    return (Panel){times, count, subjects, values};
}

Panel panel_build(Pool *pool, const GpData *data)
{
    return panel_build_at_times(pool, data, find_common_times(pool, data));
}
