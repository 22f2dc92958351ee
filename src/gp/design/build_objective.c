/* Builds the ScheduleObjective of one additional group from a CriterionState.
 *
 * The n subjects of a group decompose into their average, whose conditional covariance and noise
 * are 1 / n of a subject's, and n - 1 contrasts, which are independent of mu. Each gives one
 * term. */
#include "gp/design/criterion_state.h"

#include <math.h>
#include <string.h>

static size_t get_channel_count(GpCriterion criterion)
{
    return criterion == CRITERION_KL ? CHANNEL_COUNT : 1;
}

ScheduleObjective *criterion_allocate_objective(Pool *pool, const CriterionState *state,
                                                GpCriterion criterion, bool singles)
{
    const DesignPosterior *posterior = state->scorer->posterior;
    return objective_new(
        pool, posterior->component_count * get_channel_count(criterion) * (singles ? 1 : 2),
        posterior->grid.count, state->max_visits);
}

/* A subset of grid points: `indices` or, if that is nullptr, the first `count`. */
typedef struct {
    const uint16_t *indices;
    size_t count;
} PointSubset;

static size_t get_grid_index(PointSubset subset, size_t i)
{
    return subset.indices ? subset.indices[i] : i;
}

/* out += scale matrix[subset, subset]. If `rows_are_subset`, `matrix` has only those rows. */
static void add_submatrix(Matrix *out, double scale, const Matrix *matrix, PointSubset subset,
                          bool rows_are_subset)
{
    for (size_t i = 0; i < subset.count; i++) {
        const double *from = &AT(matrix, rows_are_subset ? i : get_grid_index(subset, i), 0);
        double *to = &AT(out, i, 0);
        if (subset.indices)
            for (size_t j = 0; j < subset.count; j++)
                to[j] += scale * from[subset.indices[j]];
        else
#pragma omp simd
            for (size_t j = 0; j < subset.count; j++)
                to[j] += scale * from[j];
    }
}

static void set_submatrix(Matrix *out, double scale, const Matrix *matrix, PointSubset subset)
{
    memset(out->data, 0, out->size1 * out->tda * sizeof *out->data);
    add_submatrix(out, scale, matrix, subset, false);
}

/* G = (C + noise) / subjects */
static void set_conditional_covariance(ObjectiveTerm *term, const LinearGaussianMap *map,
                                       const CriterionChannel *channel, PointSubset subset,
                                       double subjects)
{
    set_submatrix(&term->g, 1 / subjects, map->conditional_covariance, subset);
    for (size_t i = 0; i < subset.count; i++)
        AT(&term->g, i, i) += channel->noise[get_grid_index(subset, i)] / subjects;
}

static void rescale_term(const CriterionState *state, ObjectiveTerm *term,
                         const CriterionChannel *channel, PointSubset subset, double subjects)
{
    double *factors = state->scratch_rows[2];
    for (size_t i = 0; i < subset.count; i++)
        factors[i] = 1 / channel->scale[get_grid_index(subset, i)];
    for (size_t i = 0; i < subset.count; i++) {
        double *row = &AT(&term->g, i, 0);
        const double outer = subjects * factors[i];
#pragma omp simd
        for (size_t j = 0; j < subset.count; j++)
            row[j] *= outer * factors[j];
    }
}

/* R = C W C / subjects + S + S', where S = (C W A + V H / 2) V' and V = A P. */
static void set_gain_matrix(const CriterionState *state, size_t m, GpCriterion criterion,
                            const ScheduleGroup *group, PointSubset subset,
                            const Matrix *cross_covariance, Matrix *r)
{
    const ComponentPosterior *component = &state->scorer->posterior->components[m];
    const SubjectClass *subject_class = &component->classes[group->class_index];
    Matrix left = matrix_wrap_array(state->scratch_rows[2], subset.count, cross_covariance->size2);
    if (criterion_is_about_means(criterion)) {
        matrix_multiply("NN", 1, cross_covariance, get_mean_weights(component, criterion), 0,
                        &left);
        matrix_multiply("NT", 1, &left, cross_covariance, 0, r);
        return;
    }
    Matrix weights =
        matrix_wrap_array(state->scratch_rows[3], cross_covariance->size2, cross_covariance->size2);
    const PointSubset all = {nullptr, cross_covariance->size2};
    set_submatrix(&weights, 1, state->components[m].weights, all);
    if (criterion == CRITERION_RECOVERY)
        add_submatrix(&weights, 1, component->other_weights, all, false);
    for (size_t i = 0; i < subset.count; i++)
        memcpy(&AT(&left, i, 0), &AT(subject_class->cwa, get_grid_index(subset, i), 0),
               left.size2 * sizeof *left.data);
    matrix_multiply("NN", 0.5, cross_covariance, &weights, 1, &left);
    set_submatrix(r, 0.5 / (double)group->size, subject_class->cwc, subset);
    matrix_multiply("NT", 1, &left, cross_covariance, 1, r);
    for (size_t i = 0; i < subset.count; i++)
        for (size_t j = 0; j <= i; j++)
            AT(r, i, j) = AT(r, j, i) = AT(r, i, j) + AT(r, j, i);
}

static double get_term_weight(const CriterionState *state, size_t m, size_t c,
                              GpCriterion criterion)
{
    const double weight = state->scorer->posterior->components[m].weight;
    return criterion_is_variance(criterion) ? weight / scorer_count_curves(state->scorer, criterion)
                                            : weight * get_channel(state, m, c)->sign / 2;
}

static void add_average_term(const CriterionState *state, size_t m, size_t c, GpCriterion criterion,
                             const ScheduleGroup *group, PointSubset subset,
                             ScheduleObjective *objective)
{
    const LinearGaussianMap *map =
        get_channel_map(&state->scorer->posterior->components[m], group->class_index, c);
    ObjectiveTerm *term = objective_add_term(objective, get_term_weight(state, m, c, criterion));
    set_conditional_covariance(term, map, get_channel(state, m, c), subset, (double)group->size);
    Matrix loading = {};
    const Matrix cross_covariance =
        criterion_compute_cross_covariance(state, map, state->components[m].shared_covariance[c],
                                           subset.indices, subset.count, &loading);
    if (map->loading) {
        matrix_multiply("NT", 1, &cross_covariance, &loading, 1, &term->g);
    } else {
        Matrix columns = cross_covariance;
        columns.data += map->offset;
        add_submatrix(&term->g, 1, &columns, subset, true);
    }
    if (objective->uses_trace)
        set_gain_matrix(state, m, criterion, group, subset, &cross_covariance, &term->r);
    else
        rescale_term(state, term, get_channel(state, m, c), subset, (double)group->size);
}

static void add_contrast_term(const CriterionState *state, size_t m, size_t c,
                              GpCriterion criterion, const ScheduleGroup *group, PointSubset subset,
                              ScheduleObjective *objective)
{
    const ComponentPosterior *component = &state->scorer->posterior->components[m];
    ObjectiveTerm *term = objective_add_term(objective, get_term_weight(state, m, c, criterion) *
                                                            (double)(group->size - 1));
    set_conditional_covariance(term, get_channel_map(component, group->class_index, c),
                               get_channel(state, m, c), subset, 1);
    if (objective->uses_trace)
        set_submatrix(&term->r, 1, component->classes[group->class_index].cwc, subset);
    else
        rescale_term(state, term, get_channel(state, m, c), subset, 1);
}

static void build_subset_objective(CriterionState *state, GpCriterion criterion,
                                   const ScheduleGroup *group, PointSubset subset,
                                   ScheduleObjective *objective)
{
    const DesignPosterior *posterior = state->scorer->posterior;
    const size_t channels = get_channel_count(criterion),
                 count = posterior->component_count * channels;
    objective_reset(objective, subset.count, criterion_is_variance(criterion));
    for (size_t i = 0; i < count; i++)
        add_average_term(state, i / channels, i % channels, criterion, group, subset, objective);
    for (size_t i = 0; group->size > 1 && !criterion_is_about_means(criterion) && i < count; i++)
        add_contrast_term(state, i / channels, i % channels, criterion, group, subset, objective);
    objective->missingness = posterior->missingness;
    for (size_t i = 0; i < subset.count; i++)
        objective->survival[i] =
            get_survival(posterior, group->class_index, get_grid_index(subset, i));
}

void criterion_build_objective(CriterionState *state, GpCriterion criterion,
                               const ScheduleGroup *group, ScheduleObjective *objective)
{
    build_subset_objective(state, criterion, group,
                           (PointSubset){nullptr, state->scorer->posterior->grid.count}, objective);
}

double criterion_compute_expected_gain(CriterionState *state, Batch batch, GpCriterion criterion)
{
    const DesignPosterior *posterior = state->scorer->posterior;
    const double base_gain = criterion_get_gain(state, criterion);
    if (!posterior->missingness || isnan(base_gain))
        return base_gain;
    if (!state->subject_objective)
        state->subject_objective =
            objective_new(state->pool, posterior->component_count * CHANNEL_COUNT,
                          state->max_visits, state->max_visits);
    uint16_t identity_indices[MAX_VISITS];
    for (size_t i = 0; i < MAX_VISITS; i++)
        identity_indices[i] = (uint16_t)i;
    double gain = base_gain;
    for (const ScheduleGroup *group = batch.groups; group < batch.groups + batch.count; group++) {
        if (!group->size)
            continue;
        ScheduleGroup single_subject;
        group_assign(&single_subject, group);
        single_subject.size = 1;
        criterion_remove_group(state, &single_subject);
        build_subset_objective(
            state, criterion, &single_subject,
            (PointSubset){single_subject.grid_indices, single_subject.visit_count},
            state->subject_objective);
        const double exact = criterion_get_gain(state, criterion) +
                             objective_score_schedule(state->subject_objective, identity_indices,
                                                      single_subject.visit_count);
        gain += (double)group->size * (exact - base_gain);
        criterion_add_group(state, &single_subject);
    }
    return gain;
}
