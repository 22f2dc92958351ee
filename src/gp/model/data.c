#include "gp/model/data.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

static const size_t zero_offsets[1] = {};

const GpData gp_empty_data = {.row_offsets = zero_offsets, .pattern_offsets = zero_offsets};

typedef struct {
    double time, value;
} TimedValue;

static int compare_numbers(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static int compare_visits(const void *left, const void *right)
{
    const TimedValue *a = left, *b = right;
    const int by_time = compare_numbers(&a->time, &b->time);
    return by_time ? by_time : compare_numbers(&a->value, &b->value);
}

Times times_sort_unique(Pool *pool, const double *times, size_t count)
{
    /* Deduplicate by hashing first: most studies have few distinct times, so few need sorting. */
    constexpr int MAX_HASHED_TIMES = 1 << 14;
    SCOPED_POOL(scratch);
    InternTable seen = {.pool = scratch};
    double *items = NEW(pool, double, count);
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++)
        if (kept_count >= MAX_HASHED_TIMES ||
            intern_add(&seen, &times[i], sizeof *times) == kept_count)
            items[kept_count++] = times[i];
    qsort(items, kept_count, sizeof *items, compare_numbers);
    size_t distinct = 0;
    for (size_t i = 0; i < kept_count; i++)
        if (!distinct || items[i] != items[distinct - 1])
            items[distinct++] = items[i];
    return (Times){distinct, RESIZE(pool, double, items, distinct)};
}

size_t times_find_lower_bound(Times times, double time)
{
    size_t low = 0;
    for (size_t high = times.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (times.items[middle] < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t gp_hash_regressors(uint64_t hash, const GpData *data)
{
    const GpRegressors *regressors = &data->regressors;
    if (regressors->arm_count)
        hash = hash_bytes(hash_word(hash, regressors->arm_count), regressors->arms,
                          data->subject_count);
    if (regressors->covariate_count)
        hash = hash_bytes(hash_word(hash, regressors->covariate_count), regressors->covariates,
                          data->subject_count * regressors->covariate_count * sizeof(double));
    return hash;
}

static uint64_t compute_fingerprint(const GpData *data)
{
    uint64_t hash =
        hash_bytes(0, data->row_offsets, (data->subject_count + 1) * sizeof *data->row_offsets);
    hash = hash_bytes(hash, data->times, data->count * sizeof *data->times);
    hash = hash_bytes(hash, data->values, data->count * sizeof *data->values);
    return gp_hash_regressors(hash, data);
}

/* Converts the group sizes in offsets[1 ..] to prefix sums; returns a copy to use as write
 * cursors. */
static size_t *accumulate_offsets(Pool *pool, size_t *offsets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        offsets[i + 1] += offsets[i];
    return COPY(pool, size_t, offsets, count);
}

static void find_patterns(Pool *pool, Pool *scratch, GpData *data)
{
    InternTable patterns = {.pool = scratch};
    size_t *pattern_indices = NEW(scratch, size_t, data->subject_count);
    size_t *offsets = NEW(pool, size_t, data->subject_count + 1);
    for (size_t i = 0; i < data->subject_count; i++) {
        const size_t visits = gp_count_visits(data, i);
        pattern_indices[i] =
            intern_add(&patterns, data->times + data->row_offsets[i], visits * sizeof(double));
        offsets[pattern_indices[i] + 1]++;
        data->max_visit_count = MAX(visits, data->max_visit_count);
    }
    size_t *next = accumulate_offsets(scratch, offsets, patterns.count);
    size_t *subjects_by_pattern = NEW(pool, size_t, data->subject_count);
    for (size_t i = 0; i < data->subject_count; i++)
        subjects_by_pattern[next[pattern_indices[i]]++] = i;
    data->pattern_count = patterns.count;
    data->pattern_offsets = offsets;
    data->subjects_by_pattern = subjects_by_pattern;
}

/* Sorts each subject's `visits`, then derives the distinct times, patterns and fingerprint. */
static const GpData *build_data(Pool *pool, Pool *scratch, size_t subject_count, const char **ids,
                                const size_t *offsets, TimedValue *visits)
{
    const size_t count = offsets[subject_count];
    for (size_t i = 0; i < subject_count; i++)
        for (size_t row = offsets[i] + 1; row < offsets[i + 1]; row++)
            if (compare_visits(&visits[row - 1], &visits[row]) > 0) {
                qsort(visits + offsets[i], offsets[i + 1] - offsets[i], sizeof *visits,
                      compare_visits);
                break;
            }
    double *times = NEW(pool, double, count), *values = NEW(pool, double, count);
    for (size_t row = 0; row < count; row++) {
        times[row] = visits[row].time + 0.0; /* normalises -0 to +0 */
        values[row] = visits[row].value;
    }
    GpData *data = NEW(pool, GpData, 1);
    const Times distinct = times_sort_unique(pool, times, count);
    *data = (GpData){subject_count,
                     count,
                     ids,
                     offsets,
                     times,
                     values,
                     .distinct_count = distinct.count,
                     .distinct_times = distinct.items};
    find_patterns(pool, scratch, data);
    data->fingerprint = compute_fingerprint(data);
    return data;
}

static void copy_visits(const GpData *data, size_t subject, TimedValue *out)
{
    for (size_t row = data->row_offsets[subject]; row < data->row_offsets[subject + 1]; row++)
        *out++ = (TimedValue){data->times[row], data->values[row]};
}

const GpData *gp_data_add_rows(Pool *pool, const GpData *base, const GpRows *rows)
{
    SCOPED_POOL(scratch);
    const size_t max_subjects = base->subject_count + rows->subject_count;
    const char **ids = NEW(pool, const char *, max_subjects);
    size_t *offsets = NEW(pool, size_t, max_subjects + 1);
    InternTable id_table = {.pool = scratch};
    for (size_t i = 0; i < base->subject_count; i++) {
        ids[i] = base->ids[i];
        offsets[i + 1] = gp_count_visits(base, i);
        intern_add(&id_table, ids[i], strlen(ids[i]));
    }
    size_t *added_counts = NEW(scratch, size_t, rows->subject_count), bytes = 0;
    for (size_t row = 0; row < rows->count; row++)
        added_counts[rows->subject_indices[row]]++;
    for (size_t i = 0; i < rows->subject_count; i++)
        bytes += strlen(rows->ids[i]) + 1;

    char *id_store = NEW(pool, char, bytes);
    size_t *subject_indices = NEW(scratch, size_t, rows->subject_count),
           count = base->subject_count;
    for (size_t i = 0; i < rows->subject_count; i++) {
        if (!added_counts[i])
            continue;
        const size_t length = strlen(rows->ids[i]);
        subject_indices[i] = intern_find(&id_table, rows->ids[i], length);
        if (subject_indices[i] == NOT_FOUND) {
            ids[subject_indices[i] = count++] = id_store;
            id_store = mempcpy(id_store, rows->ids[i], length + 1);
        }
        offsets[subject_indices[i] + 1] += added_counts[i];
    }
    size_t *next = accumulate_offsets(scratch, offsets, count);
    TimedValue *visits = NEW(scratch, TimedValue, offsets[count]);
    for (size_t i = 0; i < base->subject_count; i++) {
        copy_visits(base, i, visits + next[i]);
        next[i] += gp_count_visits(base, i);
    }
    for (size_t row = 0; row < rows->count; row++)
        visits[next[subject_indices[rows->subject_indices[row]]]++] =
            (TimedValue){rows->times[row], rows->values[row]};
    return build_data(pool, scratch, count, ids, offsets, visits);
}

const GpData *gp_data_replace_values(Pool *pool, const GpData *data, const double *values)
{
    GpData *copy = COPY(pool, GpData, data, 1);
    copy->values = values;
    copy->fingerprint = compute_fingerprint(copy);
    return copy;
}

const GpData *gp_data_set_regressors(Pool *pool, const GpData *data, GpRegressors regressors)
{
    GpData *copy = COPY(pool, GpData, data, 1);
    copy->regressors = regressors;
    copy->fingerprint = compute_fingerprint(copy);
    return copy;
}

/* Returns `subset` with the regressors of `subjects`, its subjects' indices in `data`. */
static const GpData *inherit_regressors(Pool *pool, const GpData *subset, const GpData *data,
                                        const size_t *subjects)
{
    GpRegressors regressors = data->regressors;
    const size_t count = subset->subject_count, width = regressors.covariate_count;
    if (!regressors.arm_count && !width)
        return subset;
    uint8_t *arms = regressors.arm_count ? NEW(pool, uint8_t, count) : nullptr;
    double *covariates = NEW(pool, double, (count * width));
    for (size_t i = 0; i < count; i++) {
        if (arms)
            arms[i] = regressors.arms[subjects[i]];
        for (size_t j = 0; j < width; j++)
            covariates[i * width + j] = regressors.covariates[subjects[i] * width + j];
    }
    regressors.arms = arms;
    regressors.covariates = covariates;
    return gp_data_set_regressors(pool, subset, regressors);
}

const GpData *gp_data_select_subjects(Pool *pool, const GpData *data, const size_t *subjects,
                                      size_t count)
{
    SCOPED_POOL(scratch);
    const char **ids = NEW(pool, const char *, count);
    size_t *offsets = NEW(pool, size_t, count + 1);
    for (size_t i = 0; i < count; i++) {
        ids[i] = data->ids[subjects[i]];
        offsets[i + 1] = offsets[i] + gp_count_visits(data, subjects[i]);
    }
    TimedValue *visits = NEW(scratch, TimedValue, offsets[count]);
    for (size_t i = 0; i < count; i++)
        copy_visits(data, subjects[i], visits + offsets[i]);
    return inherit_regressors(pool, build_data(pool, scratch, count, ids, offsets, visits), data,
                              subjects);
}

const GpData *gp_data_remove_rows(Pool *pool, const GpData *data, const bool *is_removed)
{
    SCOPED_POOL(scratch);
    const char **ids = NEW(pool, const char *, data->subject_count);
    size_t *offsets = NEW(pool, size_t, data->subject_count + 1), subject_count = 0, count = 0;
    TimedValue *visits = NEW(scratch, TimedValue, data->count);
    size_t *subjects = NEW(scratch, size_t, data->subject_count);
    for (size_t i = 0; i < data->subject_count; i++) {
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++)
            if (!is_removed[row])
                visits[count++] = (TimedValue){data->times[row], data->values[row]};
        if (count > offsets[subject_count]) {
            ids[subject_count] = data->ids[i];
            subjects[subject_count] = i;
            offsets[++subject_count] = count;
        }
    }
    return inherit_regressors(pool, build_data(pool, scratch, subject_count, ids, offsets, visits),
                              data, subjects);
}

GpRows gp_data_get_rows(Pool *pool, const GpData *data)
{
    uint32_t *subject = NEW(pool, uint32_t, data->count);
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++)
            subject[row] = (uint32_t)i;
    return (GpRows){data->subject_count, data->count, data->ids, subject,
                    data->times,         data->values};
}

InternTable gp_data_build_id_table(Pool *pool, const GpData *data)
{
    InternTable ids = {.pool = pool};
    for (size_t i = 0; i < data->subject_count; i++)
        intern_add(&ids, data->ids[i], strlen(data->ids[i]));
    return ids;
}

size_t gp_find_subject(const InternTable *ids, const char *id)
{
    return intern_find(ids, id, strlen(id));
}
