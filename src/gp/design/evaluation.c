#include "gp/design/evaluation.h"

#include "base/random.h"
#include "base/small_cholesky.h"
#include "gp/design/criterion_state.h"
#include "gp/model/grid.h"

#include <gsl/gsl_randist.h>
#include <math.h>

constexpr int MAX_DRAWS = 40;
constexpr double TARGET_SAMPLED_SUBJECTS = 200; /* total over all random batches */
constexpr double MAX_SAMPLING_WORK = 3e7;       /* in multiplications */

BatchScores batch_evaluate(CriterionState *state, const Scorer *scorer, Batch batch)
{
    SCOPED_POOL(scratch);
    Batch merged = batch_copy(scratch, batch);
    batch_merge_groups(&merged);
    criterion_set_batch(state, merged);
    BatchScores scores;
    for (GpCriterion c = 0; c < GP_CRITERION_COUNT; c++) {
        scores.gain[c] = criterion_compute_expected_gain(state, merged, c);
        scores.value[c] = scorer_gain_to_value(scorer, c, scores.gain[c]);
    }
    return scores;
}

/* Lists the `allowed` grid points after the last visit of `group`, or all points if too few.
 * Returns the count. */
static size_t list_candidate_points(const DesignPosterior *posterior, const ScheduleGroup *group,
                                    const bool *allowed, uint16_t *points)
{
    size_t count = 0;
    for (size_t t = 0; t < posterior->grid.count; t++)
        if (allowed[t] &&
            posterior->grid.items[t] > posterior->last_visit_times[group->class_index])
            points[count++] = (uint16_t)t;
    if (count < group->visit_count)
        for (count = 0; count < posterior->grid.count; count++)
            points[count] = (uint16_t)count;
    return count;
}

BatchScores batch_evaluate_equispaced(CriterionState *state, const Scorer *scorer, Batch batch,
                                      const bool *allowed)
{
    const Times grid = scorer->posterior->grid;
    SCOPED_POOL(scratch);
    uint16_t *points = NEW(scratch, uint16_t, grid.count);
    double *times = NEW(scratch, double, grid.count);
    const Batch even = batch_copy(scratch, batch);
    for (ScheduleGroup *group = even.groups; group < even.groups + even.count; group++) {
        const size_t count = list_candidate_points(scorer->posterior, group, allowed, points);
        for (size_t i = 0; i < count; i++)
            times[i] = grid.items[points[i]];
        gp_build_equispaced_schedule((Times){count, times}, group->visit_count,
                                     group->grid_indices);
        for (size_t j = 0; j < group->visit_count; j++)
            group->grid_indices[j] = points[group->grid_indices[j]];
    }
    return batch_evaluate(state, scorer, even);
}

static size_t choose_draw_count(const DesignPosterior *posterior, Batch batch)
{
    const double size = (double)posterior->components[0].shared_covariance->size1;
    const double work =
        (double)(posterior->component_count * CHANNEL_COUNT * batch_count_visits(batch)) * size *
        size;
    const double draws = fmin(TARGET_SAMPLED_SUBJECTS / (double)batch_count_subjects(batch),
                              MAX_SAMPLING_WORK / work);
    return (size_t)fmax(1, fmin(draws, MAX_DRAWS));
}

BatchScores batch_evaluate_random(CriterionState *state, const Scorer *scorer, Batch batch,
                                  const bool *allowed)
{
    SCOPED_POOL(scratch);
    const gsl_rng *rng = random_new_stream(scratch, 0, 0, 0);
    uint16_t *points = NEW(scratch, uint16_t, scorer->posterior->grid.count);
    Batch drawn = {0, NEW(scratch, ScheduleGroup, batch_count_subjects(batch))};
    for (const ScheduleGroup *group = batch.groups; group < batch.groups + batch.count; group++)
        for (size_t s = 0; s < group->size; s++)
            drawn.groups[drawn.count++] =
                (ScheduleGroup){group->class_index, 1, group->visit_count, {}};
    const size_t draws = choose_draw_count(scorer->posterior, batch);
    BatchScores mean = {};
    for (size_t draw = 0; draw < draws; draw++) {
        for (ScheduleGroup *group = drawn.groups; group < drawn.groups + drawn.count; group++)
            gsl_ran_choose(rng, group->grid_indices, group->visit_count, points,
                           list_candidate_points(scorer->posterior, group, allowed, points),
                           sizeof *points);
        const BatchScores scores = batch_evaluate(state, scorer, drawn);
        for (GpCriterion c = 0; c < GP_CRITERION_COUNT; c++) {
            mean.gain[c] += scores.gain[c] / (double)draws;
            mean.value[c] += scores.value[c] / (double)draws;
        }
    }
    return mean;
}

/* Returns the gain with `visit` moved to `point`. If `point` is SIZE_MAX or used by another visit,
 * `visit` is removed. */
static double score_moved_visit(ScheduleObjective *objective, const ScheduleGroup *group,
                                size_t visit, size_t point)
{
    ScheduleGroup moved;
    group_assign(&moved, group);
    if (point != SIZE_MAX &&
        (point == group->grid_indices[visit] || !group_has_point(group, point))) {
        group_move_visit(&moved, visit, point);
    } else {
        group_move_visit(&moved, visit, UINT16_MAX);
        moved.visit_count--;
    }
    return objective_score_schedule(objective, moved.grid_indices, moved.visit_count);
}

static VisitSensitivity compute_sensitivity(ScheduleObjective *objective,
                                            const ScheduleGroup *group, size_t visit,
                                            double min_gain)
{
    const size_t point = group->grid_indices[visit];
    const double base_gain = score_moved_visit(objective, group, visit, point);
    const double visit_gain = base_gain - score_moved_visit(objective, group, visit, SIZE_MAX);
    const double min_retained = base_gain - (1 - MIN_RETAINED_GAIN) * visit_gain;
    /* The ratios are undefined if visit_gain is within rounding error of 0. */
    const bool has_gain = visit_gain > 1e-9 * base_gain && base_gain > min_gain;
    VisitSensitivity sensitivity = {
        has_gain ? visit_gain / base_gain : 0, NAN, NAN, {point, point + 1}};
    if (has_gain && point)
        sensitivity.loss_if_earlier =
            (base_gain - score_moved_visit(objective, group, visit, point - 1)) / visit_gain;
    if (has_gain && point + 1 < objective->point_count)
        sensitivity.loss_if_later =
            (base_gain - score_moved_visit(objective, group, visit, point + 1)) / visit_gain;
    PointRange *range = &sensitivity.tolerated_range;
    while (range->first &&
           score_moved_visit(objective, group, visit, range->first - 1) >= min_retained)
        range->first--;
    while (range->end < objective->point_count &&
           score_moved_visit(objective, group, visit, range->end) >= min_retained)
        range->end++;
    return sensitivity;
}

VisitSensitivity *compute_visit_sensitivities(Pool *pool, CriterionState *state,
                                              GpCriterion criterion, const ScheduleGroup *group)
{
    SCOPED_POOL(scratch);
    ScheduleObjective *objective = criterion_allocate_objective(scratch, state, criterion, true);
    ScheduleGroup single_subject;
    group_assign(&single_subject, group);
    single_subject.size = 1;
    criterion_remove_group(state, &single_subject);
    criterion_build_objective(state, criterion, &single_subject, objective);
    criterion_add_group(state, &single_subject);
    const double min_gain = 1e-14 * state->scorer->baseline[criterion];
    VisitSensitivity *sensitivities = NEW(pool, VisitSensitivity, single_subject.visit_count);
    for (size_t visit = 0; visit < single_subject.visit_count; visit++)
        sensitivities[visit] = compute_sensitivity(objective, &single_subject, visit, min_gain);
    return sensitivities;
}

/* Pointwise posterior variances. With B = L L' for a subject's visits, U = L^-1 C_d and Z = L^-1
 * A_d, its curve has covariance C - U'U + (A - U'Z) P (A - U'Z)'. Row l of U and Z is weighted by
 * the survival probability at the l-th attended visit. */

/* A P A', on the grid. */
static const Matrix *propagate_covariance(Pool *pool, const LinearGaussianMap *map,
                                          const Matrix *shared)
{
    if (map->loading)
        return matrix_new_product(pool, "NT", matrix_new_product(pool, "NN", map->loading, shared),
                                  map->loading);
    const size_t points = map->conditional_covariance->size1;
    const gsl_matrix_const_view block =
        gsl_matrix_const_submatrix(shared, map->offset, map->offset, points, points);
    return matrix_copy(pool, &block.matrix);
}

typedef struct {
    const DesignPosterior *posterior;
    const ComponentPosterior *component;
    const ScheduleGroup *group;
    const Matrix *propagated; /* A P A' */
} VarianceContext;

/* Adds to `variance` the change due to the visits attended under `pattern`, times `weight`. */
static void add_visit_reduction(const VarianceContext *context, MissingPattern pattern,
                                double weight, double *variance)
{
    const Matrix *covariance =
        context->component->classes[context->group->class_index].curve.conditional_covariance;
    const size_t points = covariance->size1;
    uint16_t attended[MAX_VISITS];
    size_t grid_indices[MAX_VISITS];
    double probability[MAX_VISITS];
    const size_t n = list_attended_visits(pattern, context->group->visit_count, attended);
    for (size_t l = 0; l < n; l++) {
        grid_indices[l] = context->group->grid_indices[attended[l]];
        probability[l] =
            weight * pattern.probability *
            get_survival(context->posterior, context->group->class_index, grid_indices[l]);
    }
    SCOPED_POOL(scratch);
    Matrix *factor = matrix_select(scratch, covariance, grid_indices, n, grid_indices, n);
    Matrix *u = matrix_select(scratch, covariance, grid_indices, n, nullptr, points);
    /* Z P A' */
    Matrix *cross = matrix_select(scratch, context->propagated, grid_indices, n, nullptr, points);
    /* Z P Z' */
    Matrix *middle = matrix_select(scratch, context->propagated, grid_indices, n, grid_indices, n);
    for (size_t l = 0; l < n; l++)
        AT(factor, l, l) += context->component->noise[grid_indices[l]];
    if (!small_factorize_cholesky(factor->data, n))
        factor->data[0] = NAN;
    small_whiten_columns(factor->data, n, u->data, points);
    small_whiten_columns(factor->data, n, cross->data, points);
    small_whiten_symmetric(factor->data, n, middle->data);
    for (size_t l = 0; l < n; l++)
        for (size_t t = 0; t < points; t++) {
            double sum = (AT(middle, l, l) - 1) * AT(u, l, t) - 2 * AT(cross, l, t);
            for (size_t earlier = 0; earlier < l; earlier++)
                sum += 2 * AT(middle, l, earlier) * AT(u, earlier, t);
            variance[t] += probability[l] * AT(u, l, t) * sum;
        }
}

static void add_component_variances(const CriterionState *state, size_t m, Batch batch,
                                    PointwiseVariances variances)
{
    const DesignPosterior *posterior = state->scorer->posterior;
    const ComponentPosterior *component = &posterior->components[m];
    const Matrix *shared = state->components[m].shared_covariance[0];
    const double subjects = (double)batch_count_subjects(batch);
    SCOPED_POOL(pool);
    const size_t arms = posterior->arm_count, points = posterior->grid.count;
    const Matrix *mean_covariances[MAX_ARMS];
    for (size_t arm = 0; arm < arms; arm++) {
        mean_covariances[arm] = propagate_covariance(pool, &component->classes[arm].curve, shared);
        for (size_t t = 0; t < points; t++) {
            const size_t i = component->mean_indices[arm * points + t],
                         control = component->mean_indices[t];
            variances.mean[t] += component->weight * AT(shared, i, i) / (double)arms;
            if (arm)
                variances.difference[t] +=
                    component->weight *
                    (AT(shared, i, i) - 2 * AT(shared, i, control) + AT(shared, control, control)) /
                    (double)(arms - 1);
        }
    }
    for (const ScheduleGroup *group = batch.groups; group < batch.groups + batch.count; group++) {
        SCOPED_POOL(scratch);
        const LinearGaussianMap *map = &component->classes[group->class_index].curve;
        const VarianceContext context = {posterior, component, group,
                                         group->class_index < arms
                                             ? mean_covariances[group->class_index]
                                             : propagate_covariance(scratch, map, shared)};
        const double weight = component->weight * (double)group->size / subjects;
        for (size_t t = 0; t < posterior->grid.count; t++)
            variances.curve[t] +=
                weight * (AT(map->conditional_covariance, t, t) + AT(context.propagated, t, t));
        const MissingPatterns patterns =
            missingness_get_patterns(posterior->missingness, group->visit_count);
        for (size_t a = 0; a < patterns.count; a++)
            add_visit_reduction(&context, patterns.items[a], weight, variances.curve);
    }
}

PointwiseVariances batch_compute_variances(Pool *pool, const Scorer *scorer, Batch batch)
{
    const DesignPosterior *posterior = scorer->posterior;
    const PointwiseVariances variances = {NEW(pool, double, posterior->grid.count),
                                          NEW(pool, double, posterior->grid.count),
                                          NEW(pool, double, posterior->grid.count)};
    SCOPED_POOL(scratch);
    Batch merged = batch_copy(scratch, batch);
    batch_merge_groups(&merged);
    CriterionState *state =
        criterion_state_new(scratch, scorer, false, batch_get_max_visits(merged));
    criterion_set_batch(state, merged);
    for (size_t m = 0; m < posterior->component_count; m++)
        add_component_variances(state, m, merged, variances);
    return variances;
}
