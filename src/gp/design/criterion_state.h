/* Internals of CriterionState, shared by criterion_state.c and build_objective.c. */
#pragma once

#include "gp/design/scorer.h"

typedef struct {
    Matrix *shared_covariance[CHANNEL_COUNT];
    double log_det[CHANNEL_COUNT]; /* increase due to the batch */
    Matrix *weights;               /* H of the batch */
    double conditional_gain;       /* reduction in the batch's conditional variance */
} ComponentState;

struct CriterionState {
    Pool *pool;
    const Scorer *scorer;
    size_t channel_count, max_visits;
    ComponentState *components;
    double *scratch_rows[4]; /* each holds size x size or visits x size, where size is that of P */
    double *scratch_blocks;  /* 8 blocks of max_visits x max_visits */
    ScheduleObjective *subject_objective;
};

static inline const CriterionChannel *get_channel(const CriterionState *state, size_t component,
                                                  size_t channel)
{
    return &state->scorer->channels[component * CHANNEL_COUNT + channel];
}

static inline const LinearGaussianMap *get_channel_map(const ComponentPosterior *component,
                                                       size_t class_index, size_t channel)
{
    return channel ? &component->classes[class_index].precision_map
                   : &component->classes[class_index].curve;
}

/* Returns the probability that a subject of `class_index` has not dropped out by `point`. */
static inline double get_survival(const DesignPosterior *posterior, size_t class_index,
                                  size_t point)
{
    return posterior->survival ? posterior->survival[class_index * posterior->grid.count + point]
                               : 1;
}

/* Returns H for CRITERION_MEAN or CRITERION_DIFFERENCE. */
static inline const Matrix *get_mean_weights(const ComponentPosterior *component,
                                             GpCriterion criterion)
{
    return criterion == CRITERION_MEAN ? component->mean_weights : component->difference_weights;
}

/* Returns A_d P, and sets *loading to A_d unless A is a selector. Uses scratch_rows[0] and
 * [1]. */
Matrix criterion_compute_cross_covariance(const CriterionState *state, const LinearGaussianMap *map,
                                          const Matrix *shared, const uint16_t *grid_indices,
                                          size_t count, Matrix *loading);
