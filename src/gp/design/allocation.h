/* The numbers of new subjects in the arms, and their order of enrolment. */
#pragma once

#include "gp/design/batch.h"
#include "gp/model/data.h"

#include <gsl/gsl_rng.h>

typedef struct {
    size_t sizes[MAX_ARMS]; /* one population has only sizes[0] */
    bool is_free;           /* a search may change the sizes, keeping their sum */
    size_t min_size;        /* of every arm, if `is_free` */
} Allocation;

/* Half of an equal share. Earlier subjects could otherwise leave an arm with no concurrent ones. */
static inline size_t allocation_get_min_size(size_t subject_count, size_t arm_count)
{
    /* NOLINTNEXTLINE(*.DivideZero): arm_count is positive */
    return subject_count / (2 * arm_count);
}

size_t allocation_count_subjects(const Allocation *allocation);
Allocation batch_get_allocation(Batch batch, size_t arm_count);

/* Apportions `subject_count` subjects by `ratios`, or equally if that is nullptr. Every arm gets a
 * subject if there are enough. Ties go to the arm with the least of `past_sizes`. */
Allocation allocate_by_ratio(size_t subject_count, size_t arm_count, const double *ratios,
                             const size_t *past_sizes);

/* Returns the free allocation that minimises the sum of weight / (past size + size) over the arms,
 * where the control has `control_weight` and the others 1. No size is below
 * allocation_get_min_size. */
Allocation allocate_by_variance(size_t subject_count, size_t arm_count, double control_weight,
                                const size_t *past_sizes);

/* Returns the length of the permuted blocks: a multiple of the smallest block that has the
 * proportions of `allocation`, or nearly so. */
size_t allocation_choose_block_size(const Allocation *allocation);

/* Returns `batch` with one group per subject. The new subjects come first, in permuted blocks of
 * arms, and each arm's schedules are in random order. */
Batch batch_randomize(Pool *pool, Batch batch, size_t arm_count, const gsl_rng *rng);
