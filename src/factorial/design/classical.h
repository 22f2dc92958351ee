/* Classical designs for continuous factors, and two-level fractions of them. */
#pragma once

#include "factorial/model/problem.h"

typedef enum {
    CLASSICAL_CENTRAL_COMPOSITE,
    CLASSICAL_BOX_BEHNKEN,
    CLASSICAL_DEFINITIVE_SCREENING,
} ClassicalKind;

#define CLASSICAL_KIND_NAMES "ccd|box-behnken|dsd"

typedef struct {
    ClassicalKind kind;
    size_t center_count;   /* per combination of the categorical levels; SIZE_MAX for the default */
    size_t run_count;      /* 0 for the design's own size */
    double axial_distance; /* in coded units; 0 for the rotatable one */
    bool is_blocked;       /* the cube and the axial points are separate blocks */
} ClassicalRequest;

typedef struct {
    Runs runs;
    const uint16_t *blocks; /* nullptr without blocks */
    const char *name;       /* such as "a Box-Behnken design"; a string literal */
    size_t center_count;    /* in total */
    double axial_distance;
    bool is_rounded; /* a factor's step moved a setting */
} ClassicalDesign;

/* Ignores constraints and forbidden combinations, which the caller must check. */
[[nodiscard]] bool build_classical_design(Pool *pool, const LinearModel *model,
                                          ClassicalRequest request, ClassicalDesign *design,
                                          Error *error);

/* Returns `model` with each continuous factor as a two-level categorical one. Fails for a mixture
 * or a power. */
[[nodiscard]] const LinearModel *model_convert_to_levels(Pool *pool, const LinearModel *model,
                                                         Error *error);

/* Converts `runs` of that model to runs of `model`. Each of `block_count` equal blocks is followed
 * by `center_count` centre runs, which cycle through the categorical levels. */
Runs convert_levels_to_settings(Pool *pool, const LinearModel *model, Runs runs, size_t block_count,
                                size_t center_count);
