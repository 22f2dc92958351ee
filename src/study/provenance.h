/* How a design was made and for which inputs, recorded when it is made. Serves both models. */
#pragma once

#include "base/pool.h"

#include <stdint.h>

typedef enum {
    DESIGN_UNKNOWN, /* a GP design from a study file of format 1 */
    DESIGN_SEARCHED,
    DESIGN_ORTHOGONAL,
    DESIGN_FOLDOVER,
    DESIGN_MANUAL,
    DESIGN_CLASSICAL,
} DesignKind;

#define DESIGN_KIND_NAMES "unknown|searched|orthogonal|foldover|by hand|classical"

typedef enum {
    OUTCOME_UNKNOWN,
    OUTCOME_FINISHED, /* ran its whole schedule */
    OUTCOME_PROVED,   /* proved the design optimal */
    OUTCOME_TIMED,    /* ran for the time given by seconds= */
    OUTCOME_STOPPED,  /* cancelled by the user */
} SearchOutcome;

#define SEARCH_OUTCOME_NAMES "unknown|finished|proved|timed|stopped"

/* The input_hash of a design whose inputs were not recorded. */
constexpr uint64_t UNKNOWN_INPUT_HASH = UINT64_MAX;

typedef struct {
    DesignKind kind;
    /* These four apply to DESIGN_SEARCHED. */
    SearchOutcome outcome;
    int method;          /* a GpMethod; 0 in the factorial model, which has one search */
    int criterion;       /* a GpCriterion or a FactorialCriterion */
    bool sized_by_cost;  /* the cost settings chose the size of the batch */
    uint64_t input_hash; /* see study/design_inputs.h; 0 until the design enters a study */
} Provenance;

/* A model's spellings of `method` and `criterion`, as "a|b|c". */
typedef struct {
    const char *methods, *criteria;
} ProvenanceNames;

extern const ProvenanceNames gp_provenance_names, factorial_provenance_names;

/* "KIND,OUTCOME,METHOD,CRITERION,SIZE,HASH": the form in study files and in `evaluate origin=`. */
const char *format_provenance(Pool *pool, Provenance provenance, ProvenanceNames names);
[[nodiscard]] bool parse_provenance(const char *text, ProvenanceNames names, Provenance *provenance,
                                    Error *error);

/* The options with which `evaluate` stores a design that has this provenance. */
const char *format_keep_options(Pool *pool, Provenance provenance, ProvenanceNames names,
                                bool replace);
