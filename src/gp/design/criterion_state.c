#include "gp/design/criterion_state.h"

#include "base/parallel.h"
#include "base/small_cholesky.h"

#include <string.h>

CriterionState *criterion_state_new(Pool *pool, const Scorer *scorer, bool with_kl,
                                    size_t max_visits)
{
    const DesignPosterior *posterior = scorer->posterior;
    const size_t size = posterior->components[0].shared_covariance->size1;
    CriterionState *state = NEW(pool, CriterionState, 1);
    *state = (CriterionState){pool,
                              scorer,
                              with_kl && scorer->has_kl ? CHANNEL_COUNT : 1,
                              max_visits,
                              NEW(pool, ComponentState, posterior->component_count),
                              .scratch_blocks = NEW(pool, double, 8 * max_visits * max_visits)};
    for (size_t i = 0; i < COUNT_OF(state->scratch_rows); i++)
        state->scratch_rows[i] = NEW(pool, double, size * size);
    for (size_t m = 0; m < posterior->component_count; m++) {
        for (size_t c = 0; c < state->channel_count; c++)
            state->components[m].shared_covariance[c] =
                matrix_copy(pool, get_channel(state, m, c)->shared_covariance);
        state->components[m].weights = matrix_copy(pool, scorer->batch_weights[m]);
    }
    return state;
}

static void copy_matrix_data(Matrix *to, const Matrix *from)
{
    memcpy(to->data, from->data, to->size1 * to->size2 * sizeof *to->data);
}

void criterion_set_batch(CriterionState *state, Batch batch)
{
    for (size_t m = 0; m < state->scorer->posterior->component_count; m++) {
        ComponentState *component = &state->components[m];
        for (size_t c = 0; c < state->channel_count; c++) {
            copy_matrix_data(component->shared_covariance[c],
                             get_channel(state, m, c)->shared_covariance);
            component->log_det[c] = 0;
        }
        copy_matrix_data(component->weights, state->scorer->batch_weights[m]);
        component->conditional_gain = 0;
    }
    for (size_t g = 0; g < batch.count; g++)
        criterion_add_group(state, &batch.groups[g]);
}

void criterion_copy_state(CriterionState *to, const CriterionState *from)
{
    for (size_t m = 0; m < to->scorer->posterior->component_count; m++) {
        for (size_t c = 0; c < to->channel_count; c++) {
            copy_matrix_data(to->components[m].shared_covariance[c],
                             from->components[m].shared_covariance[c]);
            to->components[m].log_det[c] = from->components[m].log_det[c];
        }
        copy_matrix_data(to->components[m].weights, from->components[m].weights);
        to->components[m].conditional_gain = from->components[m].conditional_gain;
    }
}

/* Copies the rows `grid_indices` of `matrix` to `buffer`; returns `matrix` itself if `grid_indices`
 * is nullptr. */
static Matrix gather_rows(const Matrix *matrix, const uint16_t *grid_indices, size_t count,
                          double *buffer)
{
    if (!grid_indices)
        return *matrix;
    for (size_t i = 0; i < count; i++)
        memcpy(buffer + i * matrix->size2, &AT(matrix, grid_indices[i], 0),
               matrix->size2 * sizeof *buffer);
    return matrix_wrap_array(buffer, count, matrix->size2);
}

Matrix criterion_compute_cross_covariance(const CriterionState *state, const LinearGaussianMap *map,
                                          const Matrix *shared, const uint16_t *grid_indices,
                                          size_t count, Matrix *loading)
{
    if (!map->loading) {
        const Matrix rows = matrix_wrap_array(&AT(shared, map->offset, 0),
                                              map->conditional_covariance->size1, shared->size2);
        return gather_rows(&rows, grid_indices, count, state->scratch_rows[0]);
    }
    *loading = gather_rows(map->loading, grid_indices, count, state->scratch_rows[1]);
    Matrix cross_covariance = matrix_wrap_array(state->scratch_rows[0], count, shared->size2);
    matrix_multiply("NN", 1, loading, shared, 0, &cross_covariance);
    return cross_covariance;
}

/* Expectations over missing patterns for one subject's visits given z, with B = C_dd + noise. */
typedef struct {
    double *information; /* B^-1 */
    double *sandwich;    /* B^-1 (C W C)_dd B^-1; in channel 0 only */
    double *covariance;  /* inverse of `information`; equals B if no visit is missing */
    double log_det;      /* of B, scaled by the channel's `scale` */
} VisitExpectation;

/* Adds L^-T middle L^-1 to the `attended` rows and columns of `sum`, which is visits x visits. */
static void add_sandwich(const double *inverse, const double *middle, const uint16_t *attended,
                         size_t n, double *half, double *sum, size_t visits)
{
    block_multiply(middle, inverse, n, half);
    for (size_t l = 0; l < n; l++)
        for (size_t i = 0; i <= l; i++)
            for (size_t j = 0; j < n; j++)
                sum[attended[i] * visits + attended[j]] += inverse[l * n + i] * half[l * n + j];
}

/* Adds `pattern` to `expected`. Row j of L^-1 is weighted by the survival probability at the j-th
 * attended visit. */
static bool add_missing_pattern(const CriterionState *state, size_t m, size_t c,
                                const ScheduleGroup *group, MissingPattern pattern,
                                VisitExpectation *expected)
{
    const DesignPosterior *posterior = state->scorer->posterior;
    const SubjectClass *subject_class = &posterior->components[m].classes[group->class_index];
    const Matrix *covariance =
        get_channel_map(&posterior->components[m], group->class_index, c)->conditional_covariance;
    const CriterionChannel *channel = get_channel(state, m, c);
    const size_t k = group->visit_count;
    uint16_t attended[MAX_VISITS];
    const size_t n = list_attended_visits(pattern, k, attended);
    double *factor = state->scratch_blocks + 3 * k * k, *inverse = factor + k * k;
    double *middle = inverse + k * k, *half = middle + k * k, probability[MAX_VISITS];
    for (size_t i = 0; i < n; i++) {
        const size_t t = group->grid_indices[attended[i]];
        probability[i] = pattern.probability * get_survival(posterior, group->class_index, t);
        for (size_t j = 0; j < n; j++) {
            factor[i * n + j] = AT(covariance, t, group->grid_indices[attended[j]]) +
                                (i == j ? channel->noise[t] : 0);
            middle[i * n + j] = AT(subject_class->cwc, t, group->grid_indices[attended[j]]);
            inverse[i * n + j] = i == j;
        }
    }
    if (!posterior->missingness)
        memcpy(expected->covariance, factor, n * n * sizeof *factor);
    if (!small_factorize_cholesky(factor, n))
        return false;
    for (size_t i = 0; i < n; i++)
        expected->log_det +=
            2 * probability[i] *
            log(factor[i * n + i] / channel->scale[group->grid_indices[attended[i]]]);
    if (c && !posterior->missingness)
        return true;
    small_whiten_columns(factor, n, inverse, n);
    for (size_t l = 0; l < n; l++)
        for (size_t i = 0; i <= l; i++)
            for (size_t j = 0; j <= l; j++)
                expected->information[attended[i] * k + attended[j]] +=
                    probability[l] * inverse[l * n + i] * inverse[l * n + j];
    if (c)
        return true;
    small_whiten_symmetric(factor, n, middle);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++)
            middle[i * n + j] *= probability[i > j ? i : j];
    add_sandwich(inverse, middle, attended, n, half, expected->sandwich, k);
    return true;
}

static bool compute_expectation(const CriterionState *state, size_t m, size_t c,
                                const ScheduleGroup *group, VisitExpectation *expected)
{
    const size_t k = group->visit_count;
    const MissingnessModel *missingness = state->scorer->posterior->missingness;
    double *blocks = memset(state->scratch_blocks, 0, 2 * k * k * sizeof *blocks);
    *expected = (VisitExpectation){blocks, blocks + k * k, blocks + 2 * k * k, 0};
    const MissingPatterns patterns = missingness_get_patterns(missingness, k);
    for (size_t a = 0; a < patterns.count; a++)
        if (!add_missing_pattern(state, m, c, group, patterns.items[a], expected))
            return false;
    if (!missingness)
        return true;
    double *copy = memcpy(blocks + 3 * k * k, expected->information, k * k * sizeof *blocks);
    return isfinite(block_invert(copy, k, expected->covariance));
}

/* Adds -(Y' A_d + A_d' Y) per subject to H, with Y = B^-1 (C W A)_d - sandwich A_d / 2. */
static void update_weights(CriterionState *state, size_t m, const ScheduleGroup *group,
                           const VisitExpectation *expected, const Matrix *loading, double subjects)
{
    const SubjectClass *subject_class =
        &state->scorer->posterior->components[m].classes[group->class_index];
    ComponentState *component = &state->components[m];
    Matrix *weights = component->weights;
    const size_t k = group->visit_count, size = weights->size1;
    const Matrix cross =
        gather_rows(subject_class->cwa, group->grid_indices, k, state->scratch_rows[2]);
    const Matrix information = matrix_wrap_array(expected->information, k, k);
    const Matrix sandwich = matrix_wrap_array(expected->sandwich, k, k);
    Matrix y = matrix_wrap_array(state->scratch_rows[3], k, size);
    matrix_multiply("NN", subjects, &information, &cross, 0, &y);
    for (size_t i = 0; i < k; i++)
        for (size_t j = 0; j < k; j++)
            component->conditional_gain +=
                subjects * AT(&information, i, j) *
                AT(subject_class->cwc, group->grid_indices[i], group->grid_indices[j]);
    if (subject_class->curve.loading) {
        matrix_multiply("NN", -subjects / 2, &sandwich, loading, 1, &y);
        matrix_multiply("TN", -1, &y, loading, 1, weights);
        matrix_multiply("TN", -1, loading, &y, 1, weights);
        return;
    }
    const size_t offset = subject_class->curve.offset;
    for (size_t i = 0; i < k; i++) {
        for (size_t j = 0; j < k; j++)
            AT(&y, i, offset + group->grid_indices[j]) -= subjects / 2 * AT(&sandwich, i, j);
        for (size_t t = 0; t < size; t++) {
            AT(weights, offset + group->grid_indices[i], t) -= AT(&y, i, t);
            AT(weights, t, offset + group->grid_indices[i]) -= AT(&y, i, t);
        }
    }
}

/* Updates P -= sign P A_d' G^-1 A_d P, with G = B / size + sign A_d P A_d'. */
static bool update_channel(CriterionState *state, size_t m, size_t c, const ScheduleGroup *group,
                           double sign)
{
    VisitExpectation expected;
    if (!compute_expectation(state, m, c, group, &expected))
        return false;
    const LinearGaussianMap *map =
        get_channel_map(&state->scorer->posterior->components[m], group->class_index, c);
    ComponentState *component = &state->components[m];
    const size_t k = group->visit_count;
    const double subjects = (double)group->size;
    Matrix loading = {};
    const Matrix cross_covariance = criterion_compute_cross_covariance(
        state, map, component->shared_covariance[c], group->grid_indices, k, &loading);
    Matrix conditional = matrix_wrap_array(expected.covariance, k, k);
    Matrix joint = matrix_wrap_array(state->scratch_blocks + 3 * k * k, k, k);
    if (map->loading)
        matrix_multiply("NT", 1, &cross_covariance, &loading, 0, &joint);
    for (size_t i = 0; i < k; i++)
        for (size_t j = 0; j < k; j++) {
            AT(&conditional, i, j) /= subjects;
            AT(&joint, i, j) = AT(&conditional, i, j) +
                               sign * (map->loading ? AT(&joint, i, j)
                                                    : AT(&cross_covariance, i,
                                                         map->offset + group->grid_indices[j]));
        }
    if (!small_factorize_cholesky(joint.data, k) || !small_factorize_cholesky(conditional.data, k))
        return false;
    for (size_t i = 0; i < k; i++)
        component->log_det[c] += 2 * log(AT(&joint, i, i) / AT(&conditional, i, i));
    component->log_det[c] += sign * subjects * expected.log_det;
    small_whiten_columns(joint.data, k, cross_covariance.data, cross_covariance.size2);
    matrix_multiply("TN", -sign, &cross_covariance, &cross_covariance, 1,
                    component->shared_covariance[c]);
    if (!c)
        update_weights(state, m, group, &expected, &loading, sign * subjects);
    return true;
}

static void update_channels(CriterionState *state, const ScheduleGroup *group, double sign)
{
    if (!group->visit_count || !group->size)
        return;
    for (size_t m = 0; m < state->scorer->posterior->component_count; m++)
        for (size_t c = 0; c < state->channel_count; c++)
            if (!update_channel(state, m, c, group, sign))
                state->components[m].log_det[c] = NAN;
}

void criterion_add_group(CriterionState *state, const ScheduleGroup *group)
{
    update_channels(state, group, 1);
}

void criterion_remove_group(CriterionState *state, const ScheduleGroup *group)
{
    update_channels(state, group, -1);
}

/* Returns trace(P0 H0) - trace(P H), differenced elementwise to avoid cancellation. */
VECTORISED static double compute_variance_reduction(const Matrix *shared_before,
                                                    const Matrix *weights_before,
                                                    const Matrix *shared, const Matrix *weights)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < shared->size1 * shared->size2; i++)
        sum +=
            shared_before->data[i] * weights_before->data[i] - shared->data[i] * weights->data[i];
    return sum;
}

static double get_component_gain(const CriterionState *state, size_t m, GpCriterion criterion)
{
    const ComponentPosterior *baseline = &state->scorer->posterior->components[m];
    const ComponentState *current = &state->components[m];
    if (criterion == CRITERION_INFORMATION || isnan(current->log_det[0]))
        return current->log_det[0] / 2;
    if (criterion == CRITERION_KL)
        return state->channel_count == CHANNEL_COUNT
                   ? (current->log_det[0] - current->log_det[1] + current->log_det[2]) / 2
                   : NAN;
    const bool is_about_means = criterion_is_about_means(criterion);
    const Matrix *fixed =
        is_about_means ? get_mean_weights(baseline, criterion) : baseline->other_weights;
    if (!fixed)
        return NAN;
    double gain = 0;
    if (criterion != CRITERION_BATCH)
        gain += compute_variance_reduction(baseline->shared_covariance, fixed,
                                           current->shared_covariance[0], fixed);
    if (!is_about_means)
        gain +=
            current->conditional_gain +
            compute_variance_reduction(baseline->shared_covariance, state->scorer->batch_weights[m],
                                       current->shared_covariance[0], current->weights);
    return gain;
}

double criterion_get_gain(const CriterionState *state, GpCriterion criterion)
{
    const DesignPosterior *posterior = state->scorer->posterior;
    double gain = 0;
    for (size_t m = 0; m < posterior->component_count; m++)
        gain += posterior->components[m].weight * get_component_gain(state, m, criterion);
    return gain / scorer_count_curves(state->scorer, criterion);
}
