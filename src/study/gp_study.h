/* GP study state. */
#pragma once

#include "gp/design/options.h"
#include "gp/fit/fit.h"
#include "study/gp_arms.h"
#include "study/gp_corrections.h"
#include "study/gp_power_request.h"
#include "study/gp_simulator.h"
#include "study/gp_source.h"
#include "study/provenance.h"
#include "study/settings.h"

constexpr int MAX_GRID_POINTS = 1000;
constexpr int MAX_BATCH_SUBJECTS = 5000;

typedef struct {
    FitSettings fit;
    int criterion_choice; /* 0 for auto, otherwise 1 + a GpCriterion; see gp_get_criterion */
    TargetKind target;
    /* target interval, or the endpoints of a change; empty for the whole grid */
    TimeSpans target_span;
    GpMethod method;
    PaperOptions paper;
    double pace_seconds;

    TimeSpans require, forbid, windows;
    double min_gap, capacity, max_schedules;

    double dropout, missed;  /* NaN: estimate from the data */
    NumberTable arm_dropout; /* one row, with a value per arm */
    NumberTable retention;   /* a column per grid time; one row, or one per arm */
    double cost_subject, cost_visit, cost_stage, halving_value;
} GpSettings;

/* Planned visits: a GpData whose values are unused. nullptr means no visits. */
typedef GpData GpDesign;

typedef struct {
    size_t subject_count, observation_count; /* added in this stage */
    double expected_kl, realized_kl;         /* NaN if unknown */
    const char *source;
} GpStage;

typedef struct {
    GpSettings settings;
    GpSource source;
    const GpData *data; /* initially the empty data set */
    Times grid;         /* user-specified grid; empty for the default */
    const GpDesign *design;
    Provenance provenance; /* of the design, if there is one */
    bool is_issued;        /* its sheet was exported, so it stays pending after the next `design` */
    const GpDesign *pending; /* earlier designs, issued and not yet observed */
    size_t last_issued_id; /* new subject ids start above this, even if some were never observed */
    size_t stage_count;    /* stage 0 is the loaded data */
    const GpStage *stages;
    /* Planned visits that came back, with a value or without, at the times reported. The value of
     * each is its batch: the stage in which its sheet first came back. nullptr if there are none.
     */
    const GpDesign *reported;
    GpArms arms;
    GpCorrections corrections;
    /* Subjects taken off stages[0].subjects, which counts the leading subjects of `data`. */
    size_t excluded_initial_count;
    const GpSimulator *simulator;      /* nullptr unless simulating */
    const PowerRequest *power_request; /* of the last `power`; nullptr if there was none */
} GpStudy;

extern const Setting gp_setting_table[];

/* Returns the criterion that was set or, for auto, `difference` with arms and `recovery` without.
 */
static inline GpCriterion gp_resolve_criterion(const GpSettings *settings, size_t arm_count)
{
    return settings->criterion_choice ? (GpCriterion)(settings->criterion_choice - 1)
           : arm_count                ? CRITERION_DIFFERENCE
                                      : CRITERION_RECOVERY;
}

static inline GpCriterion gp_get_criterion(const GpStudy *study)
{
    return gp_resolve_criterion(&study->settings, study->arms.count);
}

/* Formats as "name=value ..." the settings in the space-separated `names` that differ from their
 * defaults. */
const char *gp_format_changed_settings(Pool *pool, const GpStudy *study, const char *names);

/* Returns the user's grid, else the simulator's times, else the default grid for the data; may be
 * empty. */
Times gp_get_grid(Pool *pool, const GpStudy *study);

/* Resets `study` to `data`, which is not copied. Keeps the settings and the user's grid; drops
 * designs, stages, arms and the simulator. */
void gp_study_load(Pool *pool, GpStudy *study, const GpData *data, GpSource source);

/* Applies `added` to the data and appends it to the study's corrections. Copies its strings. */
void gp_study_add_corrections(Pool *pool, GpStudy *study, GpCorrections added, const char *source);

/* The share of the measurements of `previous` that `current` has under the same id; 1 if there are
 * none. */
double gp_compute_retained_share(const GpData *current, const GpData *previous);

/* Whether `current` has every measurement of `previous` under the same id, in its data or as the
 * original of a correction, and every correction. */
bool gp_has_observations(const GpStudy *current, const GpStudy *previous);
