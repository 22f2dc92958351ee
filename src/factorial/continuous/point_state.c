#include "factorial/continuous/point_state.h"

#include "base/parallel.h"
#include "factorial/model/least_squares.h"

#include <math.h>

constexpr double RIDGE = 1e-4;
constexpr double MIN_RELATIVE_PIVOT = 2e-10; /* stricter than factorize_precision */
/* Small pivots amplify the rounding error in later ones, which can hide a zero. */
constexpr double MAX_VARIANCE_INFLATION = 1e13;
constexpr size_t CHUNK_ROWS = 256;

typedef double Lanes __attribute__((vector_size(4 * sizeof(double)), aligned(8), may_alias));

/* Aligned to a cache line, so that no vector load spans two. */
static double *allocate_aligned(Pool *pool, size_t count)
{
    double *block = NEW(pool, double, count + 8);
    return block + (64 - (uintptr_t)block % 64) % 64 / sizeof *block;
}

PointState *point_state_new(Pool *pool, const PointProblem *problem)
{
    const size_t q = problem->dimension, stride = problem->stride;
    PointState *state = NEW(pool, PointState, 1);
    state->problem = problem;
    state->matrix_count = problem->weights ? 2 : 1;
    state->points = NEW(pool, double, problem->run_count * problem->factor_count);
    state->saved_points = NEW(pool, double, problem->run_count * problem->factor_count);
    state->matrices = allocate_aligned(pool, state->matrix_count * q * stride);
    state->saved_matrices = allocate_aligned(pool, state->matrix_count * q * stride);
    state->slots = NEW(pool, double, problem->columns->slot_count);
    state->vector = allocate_aligned(pool, stride);
    state->updates = allocate_aligned(pool, 4 * stride);
    for (size_t m = 0; m < state->matrix_count; m++)
        state->products[m] =
            (RunProducts){state->matrices + m * q * stride, allocate_aligned(pool, stride),
                          .new_image = allocate_aligned(pool, stride)};
    state->information = NEW(pool, double, q * q);
    state->inverse = NEW(pool, double, q * q);
    state->rows = matrix_new(pool, MIN(problem->run_count, CHUNK_ROWS), q);
    return state;
}

static void load_point(PointState *state, const double *point, size_t run, double *vector)
{
    const PointProblem *problem = state->problem;
    memcpy(state->slots, point, problem->factor_count * sizeof *point);
    columns_fill_slots(problem->columns, state->slots);
    problem_compute_vector(problem, state->slots, problem->groups[run], vector);
}

/* Inverts the information matrix plus `ridge` times the identity. Returns its log determinant, or
 * NaN if it is numerically singular. */
static double invert_information(PointState *state, double ridge)
{
    const PointProblem *problem = state->problem;
    const size_t q = problem->dimension;
    Matrix information = matrix_wrap_array(state->information, q, q), rows = *state->rows;
    gsl_matrix_memcpy(&information, problem->prior);
    for (size_t first = 0; first < problem->run_count; first += CHUNK_ROWS) {
        rows.size1 = MIN(problem->run_count - first, CHUNK_ROWS);
        for (size_t r = 0; r < rows.size1; r++)
            load_point(state, state_get_point(state, first + r), first + r, &AT(&rows, r, 0));
        matrix_multiply("TN", 1, &rows, &rows, 1, &information);
    }
    double *diagonal = state->updates;
    for (size_t i = 0; i < q; i++)
        diagonal[i] = AT(&information, i, i) += ridge * (1 + 1e-3 * AT(&information, i, i));
    const double log_det = block_invert(state->information, q, state->inverse);
    const double size = (double)q, run_count = (double)problem->run_count;
    state->work += 1500 + size * (size * (size * 0.2 + run_count * 0.1 + 10) + 3 * run_count);
    for (size_t i = 0; i < q; i++)
        if (!(AT(&information, i, i) * AT(&information, i, i) > MIN_RELATIVE_PIVOT * diagonal[i] &&
              state->inverse[i * q + i] * diagonal[i] < MAX_VARIANCE_INFLATION))
            return NAN;
    return log_det;
}

void state_refresh(PointState *state)
{
    const PointProblem *problem = state->problem;
    const size_t q = problem->dimension, stride = problem->stride;
    state->utility = invert_information(state, 0);
    state->is_regularized = isnan(state->utility);
    if (state->is_regularized)
        state->utility = invert_information(state, RIDGE);
    for (size_t i = 0; i < q; i++)
        memcpy(state->matrices + i * stride, state->inverse + i * q, q * sizeof(double));
    if (!problem->weights)
        return;
    const Matrix inverse = matrix_wrap_array(state->inverse, q, q);
    Matrix product = matrix_wrap_array(state->information, q, q);
    Matrix weighted = {q, q, stride, .data = state->matrices + q * stride};
    matrix_multiply("NN", 1, &inverse, problem->weights, 0, &product);
    matrix_multiply("NN", 1, &product, &inverse, 0, &weighted);
    state->trace = matrix_compute_inner_product(&inverse, problem->weights);
    state->utility = -(double)problem->parameter_count * log(state->trace);
    state->work += 500 + 0.2 * (double)(q * q * q);
}

/* image = matrix vector, for a symmetric `matrix`; zeros of `vector` are skipped. Returns the
 * number of rows read. */
VECTORISED static size_t multiply_vector(const double *matrix, size_t dimension, size_t stride,
                                         const double *vector, double *image)
{
    const double *rows[MAX_PARAMETERS + MAX_BLOCKS + 3];
    double scales[COUNT_OF(rows)];
    size_t count = 0;
    for (size_t i = 0; i < dimension; i++) {
        rows[count] = matrix + i * stride;
        scales[count] = vector[i];
        count += vector[i] != 0;
    }
    for (; count % 4; count++) {
        rows[count] = matrix;
        scales[count] = 0;
    }
    memset(image, 0, stride * sizeof *image);
    for (size_t i = 0; i < count; i += 4) {
        /* NOLINTNEXTLINE(*.uninitialized.Assign): count is a multiple of 4 */
        const double *r0 = rows[i], *r1 = rows[i + 1], *r2 = rows[i + 2], *r3 = rows[i + 3];
        const double s0 = scales[i], s1 = scales[i + 1], s2 = scales[i + 2], s3 = scales[i + 3];
        for (size_t j = 0; j < stride; j += 4)
            *(Lanes *)(image + j) +=
                (s0 * *(const Lanes *)(r0 + j) + s1 * *(const Lanes *)(r1 + j)) +
                (s2 * *(const Lanes *)(r2 + j) + s3 * *(const Lanes *)(r3 + j));
    }
    return count;
}

VECTORISED static double compute_dot(const double *a, const double *b, size_t stride)
{
    Lanes sum = {};
    for (size_t j = 0; j < stride; j += 4)
        sum += *(const Lanes *)(a + j) * *(const Lanes *)(b + j);
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

/* matrix -= a b' + c d' */
VECTORISED static void subtract_outer_products(double *matrix, size_t dimension, size_t stride,
                                               const double *a, const double *b, const double *c,
                                               const double *d)
{
    for (size_t i = 0; i < dimension; i++) {
        const double first = a[i], second = c[i];
        for (size_t j = 0; j < stride; j += 4)
            *(Lanes *)(matrix + i * stride + j) -=
                first * *(const Lanes *)(b + j) + second * *(const Lanes *)(d + j);
    }
}

static void compute_new_images(PointState *state, const double *point)
{
    const size_t q = state->problem->dimension, stride = state->problem->stride;
    load_point(state, point, state->run, state->vector);
    for (RunProducts *products = state->products; products < state->products + state->matrix_count;
         products++) {
        const size_t count =
            multiply_vector(products->matrix, q, stride, state->vector, products->new_image);
        products->new_norm = compute_dot(products->new_image, state->vector, stride);
        state->work += 50 + (double)stride * (3 + 0.15 * (double)count);
    }
}

void state_begin_trial(PointState *state, size_t run)
{
    state->run = run;
    compute_new_images(state, state_get_point(state, run));
    for (size_t m = 0; m < state->matrix_count; m++) {
        RunProducts *products = &state->products[m];
        memcpy(products->old_image, products->new_image, state->problem->stride * sizeof(double));
        products->old_norm = products->cross = products->new_norm;
    }
}

void state_set_trial(PointState *state, const double *point)
{
    compute_new_images(state, point);
    for (size_t m = 0; m < state->matrix_count; m++)
        state->products[m].cross =
            compute_dot(state->products[m].old_image, state->vector, state->problem->stride);
}

static double compute_determinant_ratio(const RunProducts *s)
{
    return (1 + s->new_norm) * (1 - s->old_norm) + s->cross * s->cross;
}

double state_score_trial(const PointState *state)
{
    const RunProducts *s = &state->products[0], *t = &state->products[1];
    const double ratio = compute_determinant_ratio(s);
    if (!(ratio > MIN_DETERMINANT_RATIO))
        return 0;
    if (!state->problem->weights)
        return ratio;
    const double decrease = ((1 - s->old_norm) * t->new_norm + 2 * s->cross * t->cross -
                             (1 + s->new_norm) * t->old_norm) /
                            ratio;
    return decrease < state->trace ? state->trace / (state->trace - decrease) : 0;
}

double state_convert_score(const PointState *state, double score)
{
    return log(score) * (state->problem->weights ? (double)state->problem->parameter_count : 1);
}

/* With U = [z z0], V = S U, K = diag(1, -1) + U' V and P = V K^-1, S becomes S - P V', and T
 * becomes T - P Y' - Y P' for Y = T U - P (U' T U) / 2. */
bool state_commit_trial(PointState *state)
{
    const double score = state_score_trial(state);
    if (score == 0)
        return false;
    const size_t q = state->problem->dimension, stride = state->problem->stride;
    const RunProducts *s = &state->products[0], *t = &state->products[1];
    const double scale = 1 / compute_determinant_ratio(s);
    double *p1 = state->updates, *p2 = p1 + stride, *y1 = p2 + stride, *y2 = y1 + stride;
    for (size_t i = 0; i < stride; i++) {
        p1[i] = scale * ((1 - s->old_norm) * s->new_image[i] + s->cross * s->old_image[i]);
        p2[i] = scale * (s->cross * s->new_image[i] - (1 + s->new_norm) * s->old_image[i]);
    }
    subtract_outer_products(state->matrices, q, stride, p1, s->new_image, p2, s->old_image);
    if (state->problem->weights) {
        for (size_t i = 0; i < stride; i++) {
            y1[i] = t->new_image[i] - (p1[i] * t->new_norm + p2[i] * t->cross) / 2;
            y2[i] = t->old_image[i] - (p1[i] * t->cross + p2[i] * t->old_norm) / 2;
        }
        subtract_outer_products(state->matrices + q * stride, q, stride, p1, y1, y1, p1);
        subtract_outer_products(state->matrices + q * stride, q, stride, p2, y2, y2, p2);
        state->trace /= score;
    }
    state->utility += state_convert_score(state, score);
    memcpy(state_get_point(state, state->run), state->slots,
           state->problem->factor_count * sizeof(double));
    state->work += 40 + (double)((2 * state->matrix_count - 1) * stride) * (2 + 0.22 * (double)q);
    return true;
}

double state_try_replacements(PointState *state, const size_t *runs, const double *points,
                              size_t count, double min_gain)
{
    const size_t n = state->problem->factor_count;
    const size_t size = state->matrix_count * state->problem->dimension * state->problem->stride;
    const double utility = state->utility, trace = state->trace;
    memcpy(state->saved_matrices, state->matrices, size * sizeof(double));
    state->work += 0.4 * (double)size;
    state->evaluations++;
    size_t done_count = 0;
    bool is_valid = true;
    for (; is_valid && done_count < count; done_count++) {
        memcpy(state->saved_points + done_count * n, state_get_point(state, runs[done_count]),
               n * sizeof(double));
        state_begin_trial(state, runs[done_count]);
        state_set_trial(state, points + done_count * n);
        is_valid = state_commit_trial(state);
    }
    const double gain = is_valid ? state->utility - utility : -INFINITY;
    if (gain > min_gain)
        return gain;
    for (size_t i = 0; i < done_count; i++)
        memcpy(state_get_point(state, runs[i]), state->saved_points + i * n, n * sizeof(double));
    memcpy(state->matrices, state->saved_matrices, size * sizeof(double));
    state->utility = utility;
    state->trace = trace;
    return gain;
}
