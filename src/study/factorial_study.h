/* Factorial study state. It is empty when zero-initialised with default settings. */
#pragma once

#include "factorial/analysis/desirability.h"
#include "factorial/regular/generator.h"
#include "factorial/simulate/simulator.h"
#include "study/factorial_factors.h"
#include "study/provenance.h"
#include "study/settings.h"

enum {
    MAX_FORBIDDEN = 1000,
    MAX_PRIOR_OVERRIDES = 4096,
    MAX_PREVIOUS_DESIGNS = 7,
    MAX_PENDING_DESIGNS = 1000,
    MAX_RUN_NUMBER = 1000000000,
};

typedef struct {
    FactorialCriterion criterion;
    double noise;
    int noise_known; /* keep `noise` even if the residuals contradict it */
    int logarithmic; /* model the logarithm of the response */
    int minimise;    /* lower responses are better */
    double ratio;    /* whole-plot over run variance, for planning; NaN for the estimate, or 1 */
    int random_blocks;
    double pace_seconds;
} FactorialSettings;

/* The block of the runs that were observed before the study had blocks. */
#define INITIAL_BLOCK_NAME "earlier"

/* One version of one run. */
typedef struct {
    uint32_t id, number; /* as in FactorialData */
    size_t stage;        /* from 0 */
    const uint8_t *levels;
    double value;                  /* NaN if the run is lost or excluded */
    const char *block;             /* nullptr if the study had no blocks */
    const char *plot;              /* whole plot; nullptr for none */
    const double *response_values; /* only in a row: as in FactorialRows */
} RunRecord;

/* after.value is NaN for an exclusion, and before.value for the correction that reverses one. */
typedef struct {
    RunRecord before, after;
    const char *reason; /* the user's, or the name of the corrected sheet; may be nullptr */
} RunCorrection;

/* How the study's first file was read. */
typedef struct {
    size_t option_count, column_count;
    const char *const *options;      /* "name=value"; nullptr if none were recorded */
    const char *const *column_names; /* none if it had no header */
    const char *const *column_units; /* from its row of units, or "" */
} FactorialSource;

/* The observations, stage after stage, and the runs that are not among them. */
typedef struct {
    Runs runs;
    const double *values;    /* untransformed responses */
    const uint32_t *numbers; /* run-sheet numbers; 0 for an unnumbered run */
    const uint16_t *blocks;  /* indices into block_names; nullptr without blocks */
    size_t block_count;
    const char *const *block_names;
    const char *const *plots; /* whole plot per run, or nullptr; an entry may be nullptr too */
    /* Unique and permanent: the position from 1 among all rows received, lost runs included. */
    const uint32_t *ids;
    size_t last_id;
    size_t lost_run_count, correction_count;
    const RunRecord *lost_runs;       /* those whose levels are known; none in format 1 */
    const RunCorrection *corrections; /* oldest first */
    FactorialSource source;
} FactorialData;

/* The runs of a design. Issuing it shuffles the runs and numbers the runs and blocks. */
typedef struct {
    Provenance provenance;
    Runs runs;
    const uint16_t *blocks;     /* 0-based indices of new blocks; nullptr without blocks */
    const Generator *generator; /* nullptr unless a generator matrix defines the runs */
    const uint32_t *numbers;    /* run numbers; nullptr until issued */
    size_t first_block;         /* run-sheet number of block 0; 0 until issued */
    const uint16_t *plots;      /* 0-based whole plots, each within one block; nullptr without */
    size_t first_plot;          /* run-sheet number of whole plot 0; 0 until issued */
} FactorialDesign;

typedef struct {
    size_t count;
    const FactorialDesign *items;
} DesignList;

typedef struct {
    size_t observation_count, missing_count;
    const char *source;
    size_t last_id;       /* data.last_id after it; a late result has an earlier stage's id */
    bool has_own_numbers; /* its run numbers, if any, are not from a sheet of this study */
} FactorialStage;

constexpr size_t MAX_RESPONSES = 32;

/* The members of FactorialStudy that each response has its own copy of. Of the settings, those are
 * noise, noise_known, logarithmic and minimise. */
typedef struct {
    const char *name;
    FactorialSettings settings;
    TermSet terms;
    const LinearModel *layout;
    EffectPrior prior;
    Goal goal;
    FactorialData data;
    size_t stage_count;
    const FactorialStage *stages;
} Response;

typedef struct {
    FactorialSettings settings;
    Factors factors;
    bool declared; /* set by `factors`; a file that uses only these levels does not replace them */
    TermSet terms;
    bool has_chosen_terms;     /* set by `terms`, so that `load` keeps even the main effects */
    const LinearModel *layout; /* nullptr without factors */
    EffectPrior prior;
    size_t forbidden_count;
    const ForbiddenCombination *forbidden;

    const char *response; /* column name; nullptr for the default */
    FactorialData data;
    size_t stage_count; /* stage 0 is the loaded data */
    const FactorialStage *stages;

    Goal goal;
    /* See factorial_responses.h. The count is 0 for a single response. */
    size_t response_count, current_response;
    const Response *responses; /* the current response's entry is stale */

    const FactorialDesign *design; /* current design; may be nullptr */
    DesignList previous_designs;   /* replaced designs, kept for `compare` */
    DesignList pending;            /* earlier designs, issued and not yet observed */
    size_t last_run_number, last_plot_number;
    const FactorialSimulator *simulator; /* nullptr unless simulating */
} FactorialStudy;

extern const Setting factorial_setting_table[];

/* Observations to be added to a study. */
typedef struct {
    Runs runs;
    const double *values;      /* NaN for a missing response */
    const uint32_t *numbers;   /* run numbers; may be nullptr */
    const char *const *blocks; /* block name per row; may be nullptr */
    const uint32_t *ids; /* of the lost run that a late result completes, else 0; may be nullptr */
    bool is_planned;     /* some row matches an issued design */
    const char *const *plots; /* as in FactorialData */
    /* With several responses: each row's value of each; nullptr for a row with only `values`. */
    const double *const *response_values;
} FactorialRows;

/* The row at `index`, with stage 0. */
RunRecord factorial_get_row(const FactorialRows *rows, size_t run_size, size_t index);

/* Converts `records` to rows. `blocks` is nullptr if no record has one; its entries may be too. */
FactorialRows factorial_collect_rows(Pool *pool, const RunRecord *records, size_t count,
                                     size_t run_size);

/* Removes each row r for which dropped[r] is set, from rows that are not yet matched to a plan. */
void factorial_drop_rows(Pool *pool, FactorialRows *rows, size_t run_size, const bool *dropped);

/* Returns `base_name` with underscores appended until no factor has that name. */
const char *factorial_get_column_name(Pool *pool, const FactorialStudy *study,
                                      const char *base_name);
const char *factorial_get_response_name(Pool *pool, const FactorialStudy *study);

/* Replaces the factors, remapping by name the terms, prior, constraints, forbidden combinations
 * and, with `keep_runs`, data and designs. Returns a description of what was dropped, or "". */
const char *factorial_set_factors(Pool *pool, FactorialStudy *study, Factors factors,
                                  bool keep_runs);

/* Fails if a response exceeds MAX_MAGNITUDE in magnitude. */
[[nodiscard]] bool factorial_check_value(double value, Error *error);

/* Sets data->blocks from a name for each observation. Existing blocks keep their indices. */
[[nodiscard]] bool factorial_set_blocks(Pool *pool, FactorialData *data, const char *const *names,
                                        Error *error);

/* Adds the rows that have a value as the next stage, and records the others as lost. If the study
 * has blocks, so must the rows. */
[[nodiscard]] bool factorial_add_stage(Pool *pool, FactorialStudy *study, const FactorialRows *rows,
                                       const char *source, Error *error);

/* The first block number above those of the data and of all issued designs. */
size_t factorial_get_next_block(const FactorialStudy *study);

/* The share of the corrections of `before`, and of its observations in some version, that `current`
 * has; 1 if there are none. */
double factorial_compute_retained_share(const FactorialStudy *current,
                                        const FactorialStudy *before);

/* True if `current` retains all observations and corrections of `previous`. */
bool factorial_has_observations(const FactorialStudy *current, const FactorialStudy *previous);
