/* Sparse longitudinal measurements. A GpData is immutable. */
#pragma once

#include "base/hash.h"

#include <stdint.h>

/* Unsorted measurements, as produced by an importer. */
typedef struct {
    size_t subject_count, count;
    const char *const *ids;          /* unique, one per subject */
    const uint32_t *subject_indices; /* this, `times` and `values`: one per measurement */
    const double *times, *values;
} GpRows;

constexpr int MAX_ARMS = 16;
constexpr int MAX_COVARIATE_COLUMNS = 16;
constexpr uint8_t NO_ARM = 255;

/* What determines each subject's mean curve; see stack.h. All zero for one population. */
typedef struct {
    size_t arm_count;         /* 0, or at least 2 */
    size_t covariate_count;   /* columns after dummy coding, centred and with unit variance */
    const uint8_t *arms;      /* per subject; nullptr if arm_count is 0 */
    const double *covariates; /* subjects x covariate_count */
} GpRegressors;

typedef struct {
    size_t subject_count, count; /* every subject has at least one measurement */
    const char *const *ids;
    const size_t *row_offsets;    /* subject i has rows row_offsets[i] .. row_offsets[i + 1] - 1 */
    const double *times, *values; /* sorted within a subject by time, then value */
    size_t max_visit_count;

    /* Subjects with identical visit times share a pattern, and so one factorisation. Pattern p has
     * subjects_by_pattern[pattern_offsets[p] .. pattern_offsets[p + 1] - 1]. */
    size_t pattern_count;
    const size_t *pattern_offsets, *subjects_by_pattern;

    size_t distinct_count; /* length of distinct_times, which is ascending */
    const double *distinct_times;
    uint64_t fingerprint; /* hash of the times, values and regressors */
    GpRegressors regressors;
} GpData;

extern const GpData gp_empty_data;

/* Returns `base` plus `rows`: an existing id extends that subject, and new subjects are appended in
 * the order of rows->ids. Shares the id strings of `base` and copies everything else. The result
 * has no regressors. */
const GpData *gp_data_add_rows(Pool *pool, const GpData *base, const GpRows *rows);

/* Returns a shallow copy of `data` that uses `values`, which is not copied. */
const GpData *gp_data_replace_values(Pool *pool, const GpData *data, const double *values);

/* Returns a shallow copy of `data` that uses `regressors`, whose arrays are not copied. */
const GpData *gp_data_set_regressors(Pool *pool, const GpData *data, GpRegressors regressors);

/* Mixes the regressors of `data` into `hash`, which is returned unchanged if there are none. */
uint64_t gp_hash_regressors(uint64_t hash, const GpData *data);

/* Returns the subset of `data` for the `count` indices in `subjects`. */
const GpData *gp_data_select_subjects(Pool *pool, const GpData *data, const size_t *subjects,
                                      size_t count);

/* Returns `data` without the rows marked in `is_removed`, and without subjects left with none. */
const GpData *gp_data_remove_rows(Pool *pool, const GpData *data, const bool *is_removed);

/* Returns a GpRows view of `data`, for gp_data_add_rows. */
GpRows gp_data_get_rows(Pool *pool, const GpData *data);

/* Builds the table from subject id to index for gp_find_subject, which returns NOT_FOUND for an
 * unknown id. */
InternTable gp_data_build_id_table(Pool *pool, const GpData *data);
size_t gp_find_subject(const InternTable *ids, const char *id);

static inline size_t gp_count_visits(const GpData *data, size_t subject)
{
    return data->row_offsets[subject + 1] - data->row_offsets[subject];
}

/* A strictly increasing array of times. */
typedef struct {
    size_t count;
    const double *items;
} Times;

/* Returns a sorted copy of `times` without duplicates. */
Times times_sort_unique(Pool *pool, const double *times, size_t count);

/* Returns the index of the first element of `times` that is >= `time`. */
size_t times_find_lower_bound(Times times, double time);
