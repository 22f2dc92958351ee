/* Design criteria of a batch, updated incrementally as groups are added and removed.
 *
 * A gain is the improvement of a criterion over a batch with no visits; higher is better. With
 * dropout, a group adds its expected information, and criterion_compute_expected_gain corrects
 * exactly for each subject's own missing patterns. */
#pragma once

#include "gp/design/allocation.h"
#include "gp/design/design_posterior.h"
#include "gp/design/objective.h"
#include "gp/design/options.h"

/* Every criterion is built from log det(C_dd + noise + A_d P A_d') or the corresponding variance
 * reduction. Channel 0 uses the curve map. For `kl`, channels 1 and 2 use the precision map, with
 * noise 1 / s and 0, and signs -1 and +1. */
constexpr int CHANNEL_COUNT = 3;

typedef struct {
    const Matrix *shared_covariance;
    const double *noise;
    /* G is divided by scale_t scale_u, which cancels the log det of the noise */
    const double *scale;
    double sign;
} CriterionChannel;

/* A DesignPosterior and the number of new subjects. Immutable, so threads can share it. */
typedef struct {
    const DesignPosterior *posterior;
    size_t new_count;
    bool has_kl;
    const CriterionChannel *channels;    /* component_count x CHANNEL_COUNT */
    const Matrix *const *batch_weights;  /* per component: H of the batch with no new visits */
    double baseline[GP_CRITERION_COUNT]; /* criterion values with no visits */
    /* of the new subjects; `mean` and `difference` are valid for any other too */
    Allocation allocation;
} Scorer;

const Scorer *scorer_new(Pool *pool, const DesignPosterior *posterior, Allocation allocation);

/* Returns a scorer with the allocation of the new subjects of `batch`. */
const Scorer *scorer_new_for_batch(Pool *pool, const DesignPosterior *posterior, Batch batch);

/* False for `difference` without arms, and for `kl` with arms or covariates. */
bool scorer_defines_criterion(const Scorer *scorer, GpCriterion criterion);

/* Fails, with the reason, if `criterion` is unavailable. */
[[nodiscard]] bool scorer_check_criterion(const Scorer *scorer, GpCriterion criterion,
                                          Error *error);

/* True for the criteria that are variances of population means. */
static inline bool criterion_is_about_means(GpCriterion criterion)
{
    return criterion == CRITERION_MEAN || criterion == CRITERION_DIFFERENCE;
}

bool criterion_is_variance(GpCriterion criterion);
const char *criterion_get_name(GpCriterion criterion);

/* Returns the number of curves that `criterion` averages over. */
double scorer_count_curves(const Scorer *scorer, GpCriterion criterion);

/* Converts `gain` to the value of `criterion`. */
double scorer_gain_to_value(const Scorer *scorer, GpCriterion criterion, double gain);

typedef struct CriterionState CriterionState;

/* Creates the state of an empty batch. Updates are cheaper if `with_kl` is false. */
CriterionState *criterion_state_new(Pool *pool, const Scorer *scorer, bool with_kl,
                                    size_t max_visits);
void criterion_set_batch(CriterionState *state, Batch batch);
void criterion_copy_state(CriterionState *to, const CriterionState *from);
void criterion_add_group(CriterionState *state, const ScheduleGroup *group);
void criterion_remove_group(CriterionState *state, const ScheduleGroup *group);

/* Returns the gain of `criterion`; NaN after a numerical failure, until criterion_set_batch. */
double criterion_get_gain(const CriterionState *state, GpCriterion criterion);

/* Returns the gain of `batch`, which `state` must hold, averaged over dropout and missed visits. */
double criterion_compute_expected_gain(CriterionState *state, Batch batch, GpCriterion criterion);

/* Allocates an objective for the whole grid; `singles` restricts it to groups of size 1. */
ScheduleObjective *criterion_allocate_objective(Pool *pool, const CriterionState *state,
                                                GpCriterion criterion, bool singles);

/* Fills `objective` with the added gain of any schedule for a group with the class and size of
 * `group`. */
void criterion_build_objective(CriterionState *state, GpCriterion criterion,
                               const ScheduleGroup *group, ScheduleObjective *objective);
