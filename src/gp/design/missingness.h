/* Missing-data model for planned visits: permanent dropout and intermittently missed visits. */
#pragma once

#include "gp/model/data.h"

constexpr int MAX_MISSABLE_VISITS = 64; /* per subject, if miss_probability > 0 */

/* A set of missed visits and its probability. Bit j of missed_mask is set if visit j is missed. */
typedef struct {
    uint64_t missed_mask;
    double probability;
} MissingPattern;

typedef struct {
    size_t count;
    const MissingPattern *items;
} MissingPatterns;

typedef struct {
    const double *survival;  /* per grid point: probability of not having dropped out */
    double miss_probability; /* per visit, given no dropout */
    MissingPatterns patterns[MAX_MISSABLE_VISITS + 1]; /* indexed by visit count */
} MissingnessModel;

/* `dropout` is the fraction lost by the last grid time, at constant hazard. If `dropout` or
 * `missed` is NaN, it is estimated from the first `subject_count` subjects of `data`. Sets
 * *missingness to nullptr if no visit can be missing. */
[[nodiscard]] bool missingness_new(Pool *pool, Times grid, double dropout, double missed,
                                   const GpData *data, size_t subject_count,
                                   const MissingnessModel **missingness, Error *error);

/* Returns a model that points to `survival`, or nullptr if no visit can be missing. */
const MissingnessModel *missingness_from_survival(Pool *pool, const double *survival,
                                                  size_t point_count, double missed);

/* Returns the missing patterns to average over for `visit_count` visits. `missingness` may be
 * nullptr. */
MissingPatterns missingness_get_patterns(const MissingnessModel *missingness, size_t visit_count);

/* Writes the indices of the visits not missed in `pattern` to `attended`; returns their count. */
size_t list_attended_visits(MissingPattern pattern, size_t visit_count, uint16_t *attended);
