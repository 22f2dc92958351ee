/* The arms of a batch: allocation, randomisation, and the arms of a design typed by hand. */
#pragma once

#include "workflow/gp/design_context.h"

/* Returns the allocation of `subject_count` new subjects: by the study's ratios if it has them,
 * free if `criterion` is about means, and otherwise equal. */
Allocation choose_allocation(const GpStudy *study, const DesignPosterior *posterior,
                             GpCriterion criterion, size_t subject_count);

/* Fails if `subject_count` new subjects must leave an arm of the study with no subjects. */
[[nodiscard]] bool check_arms_can_be_filled(const DesignPosterior *posterior, size_t subject_count,
                                            Error *error);

/* With arms, returns `batch` with one of its schedules given to every new subject, if that is
 * feasible and loses next to nothing; otherwise returns `batch`. */
Batch prefer_common_schedule(Pool *pool, const GpDesignContext *context,
                             const BatchRequest *request, Batch batch);

/* Converts `batch` to a design. With arms, the new subjects are in permuted blocks drawn from
 * `seed`, and are added to *arms. */
const GpDesign *build_randomized_design(Pool *pool, const GpDesignContext *context, Batch batch,
                                        uint64_t seed, GpArms *arms);

/* Requests the next arm in rotation, even if the id has an arm from a replaced design. */
constexpr uint8_t NEXT_ARM = MAX_ARMS;

/* Records the arms of the subjects of `design` in study->arms. Where `requested_arms` has NO_ARM, a
 * subject keeps the arm that it has, or else gets the next in rotation. Fails if a measured or
 * pending subject would change arm. */
[[nodiscard]] bool assign_design_arms(Pool *pool, GpStudy *study, const GpDesign *design,
                                      const uint8_t *requested_arms, Error *error);

/* The criterion whose SD `worth` refers to: the difference if there are arms, otherwise the mean.
 */
static inline GpCriterion get_estimand_criterion(const GpStudy *study)
{
    return study->arms.count ? CRITERION_DIFFERENCE : CRITERION_MEAN;
}
