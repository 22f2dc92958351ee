/* Treatment arms and subject-level covariates. They are a table keyed by subject id beside the
 * measurements, so the table also holds planned and excluded subjects. */
#pragma once

#include "gp/model/data.h"

static constexpr double MIN_ARM_RATIO = 1e-3;
static constexpr double MAX_ARM_RATIO = 1e3;

typedef struct {
    const char *name;
    size_t level_count; /* 0 for a numeric covariate */
    const char *const *levels;
} GpCovariate;

/* All zero for one population without covariates. */
typedef struct {
    size_t count; /* 0, or 2 to MAX_ARMS; arm 0 is the control */
    const char *const *names;
    const double *ratios; /* fixed allocation ratio per arm; nullptr if `design` chooses it */
    const char *column;   /* header of the arm column in the loaded file; nullptr if declared */
    size_t covariate_count;
    const GpCovariate *covariates;

    size_t subject_count;
    const char *const *ids;
    const uint8_t *arm_indices; /* NO_ARM if not assigned */
    /* subjects x covariates: the number or the level index; NaN if unknown */
    const double *covariate_values;
} GpArms;

static inline bool gp_has_regressors(const GpArms *arms)
{
    return arms->count || arms->covariate_count;
}

/* Returns the index of the arm `name`, or NOT_FOUND. */
size_t gp_find_arm(const GpArms *arms, const char *name);

/* Returns "a, b, c". */
const char *gp_format_arm_names(Pool *pool, const GpArms *arms);

/* The number of columns after dummy coding: one for a number, and one for each level but the
 * first. */
size_t gp_count_covariate_columns(const GpArms *arms);

/* Returns `arms` with the rows of the `count` distinct `ids` added or overwritten. Copies the
 * strings. Null `arm_indices` or `covariate_values` leave that part of each row unchanged. */
GpArms gp_assign_subjects(Pool *pool, const GpArms *arms, const char *const *ids,
                          const uint8_t *arm_indices, const double *covariate_values, size_t count);
GpArms gp_assign_arms(Pool *pool, const GpArms *arms, const char *const *ids,
                      const uint8_t *arm_indices, size_t count);

/* Returns `arms` with the arms `names` in that order, and no ratios. Subjects keep their arm by
 * name; those of other arms get NO_ARM. Copies the strings. */
GpArms gp_replace_arms(Pool *pool, const GpArms *arms, const char *const *names, size_t count);

/* Returns the table row of each of `ids`, or NOT_FOUND. */
size_t *gp_lookup_rows(Pool *pool, const GpArms *arms, const char *const *ids, size_t count);

/* Returns the arm of each subject of `data`, or NO_ARM. */
uint8_t *gp_lookup_arms(Pool *pool, const GpArms *arms, const GpData *data);

/* Returns a shallow copy of `data` with regressors, or `data` itself if `arms` defines none.
 * Covariates are standardised over the subjects of `reference`. An unknown covariate becomes 0, the
 * average, and an unknown arm becomes arm 0. */
const GpData *gp_attach_regressors(Pool *pool, const GpArms *arms, const GpData *data,
                                   const GpData *reference);

/* The same where `reference` has its rows in another table, with the same arms and covariates. */
const GpData *gp_attach_external_regressors(Pool *pool, const GpArms *arms, const GpData *data,
                                            const GpArms *reference_arms, const GpData *reference);

/* Fails, naming the first one, if any of `ids` has no arm or lacks a covariate in `arms`. */
[[nodiscard]] bool gp_check_subject_rows(const GpArms *arms, const char *const *ids, size_t count,
                                         Error *error);

/* Fails, naming the covariate, if one is constant over the subjects of `data`, or is a linear
 * function of the arms and the covariates before it. */
[[nodiscard]] bool gp_check_covariate_rank(const GpArms *arms, const GpData *data, Error *error);

/* Mixes the arm names, the ratios and the rows of the subjects of `data` into `hash`, which is
 * returned unchanged if there are no arms or covariates. */
uint64_t gp_hash_arms(uint64_t hash, const GpArms *arms, const GpData *data);
