/* Options of a GP design: criterion, target and search method. */
#pragma once

typedef enum {
    CRITERION_RECOVERY,
    CRITERION_KL,
    CRITERION_INFORMATION,
    CRITERION_MEAN,       /* with arms, averaged over them */
    CRITERION_DIFFERENCE, /* of an arm's mean from the control's, averaged over the other arms */
    CRITERION_BATCH,      /* report only: recovery of the batch subjects' curves */
    GP_CRITERION_COUNT,
} GpCriterion;

#define GP_CRITERION_NAMES "recovery|kl|information|mean|difference"

typedef enum {
    TARGET_CURVE,
    TARGET_AREA,
    TARGET_CHANGE,
    TARGET_VALUE,
    TARGET_SLOPE,
} TargetKind;

#define TARGET_NAMES "curve|area|change|value|slope"

typedef enum {
    METHOD_ANNEAL,
    METHOD_PAPER,
    METHOD_EXACT,
} GpMethod;

#define GP_METHOD_NAMES "anneal|paper|exact"

typedef enum {
    NEIGHBOUR_SCHEDULE, /* redraw one subject's whole schedule */
    NEIGHBOUR_VISIT,    /* move one visit */
} Neighbourhood;

/* Parameters of the paper's annealing algorithm (method=paper). */
typedef struct {
    Neighbourhood neighbourhood;
    /* acceptance probability of a typical worsening move; sets the initial temperature */
    double start_acceptance;
    double cooling;
    double stall_limit; /* proposals without improvement before cooling */
    /* stop when the acceptance rate of the last `stop_window` worsening moves is below this */
    double stop_acceptance;
    double stop_window;
} PaperOptions;
