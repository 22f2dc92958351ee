/* The audit trail of a GP study: every measurement that was corrected or excluded. */
#pragma once

#include "gp/model/data.h"

typedef enum {
    GP_CORRECTED,
    GP_EXCLUDED,
    GP_SUBJECT_EXCLUDED, /* with all of the subject's measurements, including later ones */
    GP_RESTORED,         /* included again, unchanged */
} GpCorrectionKind;

#define GP_CORRECTION_KIND_NAMES "corrected|excluded|subject excluded|restored"

typedef struct {
    double time, value;
} GpMeasurement;

typedef struct {
    GpCorrectionKind kind;
    const char *id;
    GpMeasurement before, after; /* equal unless the kind is GP_CORRECTED */
    size_t previous_index;       /* of this measurement's previous correction, or NOT_FOUND */
    size_t stage_count;          /* of the study at that point */
    const char *source;          /* the sheet's name, or "typed" */
    const char *reason;          /* may be nullptr */
} GpCorrection;

/* Oldest first. */
typedef struct {
    size_t count;
    const GpCorrection *items;
} GpCorrections;

/* Numbers of measurements, by their current state. */
typedef struct {
    size_t corrected, excluded;
} GpCorrectionCounts;

/* A measurement that a study holds, in its data or as excluded. */
typedef struct {
    GpMeasurement current;
    size_t correction_index; /* of its latest correction, or NOT_FOUND */
    bool is_excluded;
} GpRecord;

typedef struct {
    size_t count;
    const GpRecord *items;    /* by time, then by value */
    bool is_subject_excluded; /* later measurements of the subject are ignored too */
} GpRecords;

/* Looks up records by subject id. */
typedef struct GpRecordIndex GpRecordIndex;

static inline bool gp_is_exclusion(GpCorrectionKind kind)
{
    return kind == GP_EXCLUDED || kind == GP_SUBJECT_EXCLUDED;
}

/* By time, then by value. `left` and `right` point to structs that start with a GpMeasurement. */
int gp_compare_measurements(const void *left, const void *right);

GpCorrectionCounts gp_count_corrections(GpCorrections corrections);

const GpRecordIndex *gp_index_records(Pool *pool, const GpData *data, GpCorrections corrections);

/* Empty if there is no subject `id`. */
GpRecords gp_get_records(Pool *pool, const GpRecordIndex *index, const char *id);

/* A correction of `record` that keeps its time and value, for the caller to complete. */
GpCorrection gp_create_correction(GpCorrectionKind kind, const char *id, const GpRecord *record);

/* `data` after `added`, each of which changes a different record. Subjects keep their order. */
const GpData *gp_apply_corrections(Pool *pool, const GpData *data, GpCorrections earlier,
                                   GpCorrections added);

/* `data` and, as further rows, every version that `corrections` replaced or excluded. */
const GpData *gp_add_superseded_rows(Pool *pool, const GpData *data, GpCorrections corrections);

bool gp_corrections_start_with(GpCorrections corrections, GpCorrections prefix);
