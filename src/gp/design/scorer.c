#include "gp/design/scorer.h"

#include "gp/design/kl_precision.h"

#include <math.h>

bool criterion_is_variance(GpCriterion criterion)
{
    return criterion != CRITERION_KL && criterion != CRITERION_INFORMATION;
}

const char *criterion_get_name(GpCriterion criterion)
{
    static const char *const names[GP_CRITERION_COUNT] = {"recovery", "kl",         "information",
                                                          "mean",     "difference", "batch"};
    return names[criterion];
}

bool scorer_defines_criterion(const Scorer *scorer, GpCriterion criterion)
{
    return criterion == CRITERION_DIFFERENCE
               ? scorer->posterior->arm_count > 1
               : criterion != CRITERION_KL || !scorer->posterior->has_regressors;
}

bool scorer_check_criterion(const Scorer *scorer, GpCriterion criterion, Error *error)
{
    if (criterion == CRITERION_DIFFERENCE && !scorer_defines_criterion(scorer, criterion))
        return FAIL(error, "criterion=difference compares arms, and the study has none; declare "
                           "them with `arms`, or set another criterion");
    if (criterion == CRITERION_KL && !scorer_defines_criterion(scorer, criterion))
        return FAIL(error, "criterion=kl needs one population, and the study has arms or "
                           "covariates; criterion=information is the same for whole curves");
    return criterion != CRITERION_KL || scorer->has_kl ||
           FAIL(error, "kl is out of reach for this covariance and grid; set another criterion");
}

double scorer_count_curves(const Scorer *scorer, GpCriterion criterion)
{
    const DesignPosterior *posterior = scorer->posterior;
    const size_t past_count = criterion == CRITERION_BATCH
                                  ? posterior->class_count - posterior->arm_count
                                  : posterior->past_count;
    return criterion == CRITERION_RECOVERY || criterion == CRITERION_BATCH
               ? (double)(past_count + scorer->new_count)
               : 1;
}

double scorer_gain_to_value(const Scorer *scorer, GpCriterion criterion, double gain)
{
    const double value =
        criterion_is_variance(criterion) ? scorer->baseline[criterion] - gain : gain;
    return value < 0 ? 0 : value; /* rounding can make a near-zero variance negative */
}

static void set_channels(Pool *pool, const Scorer *scorer, const ComponentPosterior *component,
                         CriterionChannel *channels)
{
    const size_t points = scorer->posterior->grid.count;
    double *noise_sd = NEW(pool, double, points), *precision = NEW(pool, double, points);
    double *kl_scale = NEW(pool, double, points);
    for (size_t t = 0; t < points; t++) {
        noise_sd[t] = sqrt(component->noise[t]);
        precision[t] = 1 / component->noise[t];
        /* the scale is arbitrary: it cancels between channels 1 and 2 */
        if (component->whitened_sum)
            kl_scale[t] =
                sqrt(AT(component->classes[0].precision_map.conditional_covariance, t, t));
    }
    const Matrix *kl_covariance =
        component->whitened_sum
            ? kl_compute_shared_covariance(pool, component->whitener, component->whitened_sum,
                                           scorer->posterior->past_count + scorer->new_count)
            : nullptr;
    channels[0] = (CriterionChannel){component->shared_covariance, component->noise, noise_sd, 1};
    channels[1] = (CriterionChannel){kl_covariance, precision, kl_scale, -1};
    channels[2] = (CriterionChannel){kl_covariance, NEW(pool, double, points), kl_scale, 1};
}

const Scorer *scorer_new(Pool *pool, const DesignPosterior *posterior, Allocation allocation)
{
    const size_t new_count = allocation_count_subjects(&allocation);
    Scorer *scorer = NEW(pool, Scorer, 1);
    CriterionChannel *channels =
        NEW(pool, CriterionChannel, posterior->component_count * CHANNEL_COUNT);
    const Matrix **batch_weights = NEW(pool, const Matrix *, posterior->component_count);
    *scorer = (Scorer){posterior, new_count, true, channels, batch_weights, {}, allocation};
    for (size_t m = 0; m < posterior->component_count; m++) {
        const ComponentPosterior *component = &posterior->components[m];
        set_channels(pool, scorer, component, &channels[m * CHANNEL_COUNT]);
        scorer->has_kl = scorer->has_kl && channels[m * CHANNEL_COUNT + 1].shared_covariance;
        Matrix *weights = matrix_copy(pool, component->enrolled_weights);
        for (size_t arm = 0; arm < posterior->arm_count; arm++)
            component_add_arm_weights(component, arm, arm, (double)allocation.sizes[arm], weights);
        batch_weights[m] = weights;

        const double batch = component->enrolled_variance +
                             (double)new_count * component->classes[0].conditional_variance +
                             matrix_compute_inner_product(component->shared_covariance, weights);
        const double others =
            component->other_variance +
            matrix_compute_inner_product(component->shared_covariance, component->other_weights);
        scorer->baseline[CRITERION_BATCH] += component->weight * batch;
        scorer->baseline[CRITERION_RECOVERY] += component->weight * (batch + others);
        scorer->baseline[CRITERION_MEAN] +=
            component->weight *
            matrix_compute_inner_product(component->shared_covariance, component->mean_weights);
        scorer->baseline[CRITERION_DIFFERENCE] +=
            component->difference_weights
                ? component->weight * matrix_compute_inner_product(component->shared_covariance,
                                                                   component->difference_weights)
                : NAN;
    }
    scorer->baseline[CRITERION_BATCH] /= scorer_count_curves(scorer, CRITERION_BATCH);
    scorer->baseline[CRITERION_RECOVERY] /= scorer_count_curves(scorer, CRITERION_RECOVERY);
    return scorer;
}

const Scorer *scorer_new_for_batch(Pool *pool, const DesignPosterior *posterior, Batch batch)
{
    return scorer_new(pool, posterior, batch_get_allocation(batch, posterior->arm_count));
}
