#include "factorial/design/exchange_state.h"

#include "base/parallel.h"

#include <gsl/gsl_linalg.h>
#include <math.h>
#include <string.h>

/* RIDGE and LARGE_RIDGE are in units of one run's information; PRIOR_RIDGE is relative to the
 * rounded prior. */
constexpr double RIDGE = 1e-7;
constexpr double PRIOR_RIDGE = 1e-9;
constexpr double LARGE_RIDGE = 0.25;

ExchangeState *exchange_state_new(Pool *pool, const ScaledProblem *scaled, size_t slot_count)
{
    const size_t size = scaled->dimension, cells = scaled->run_count * scaled->model->factor_count;
    ExchangeState *state = NEW(pool, ExchangeState, 1);
    *state = (ExchangeState){
        .scaled = scaled,
        .product_count = scaled->weights ? PRODUCT_COUNT : 2,
        .runs = NEW(pool, uint8_t, cells),
        .slot_count = slot_count,
        .rows = NEW(pool, size_t, scaled->run_count),
        .vectors = matrix_new(pool, slot_count, size),
        .s = matrix_new(pool, size, size),
        .q = scaled->weights ? matrix_new(pool, size, size) : nullptr,
        .zsz = NEW(pool, double, slot_count),
        .zqz = NEW(pool, double, slot_count),
        .update = {.x = NEW(pool, double, size), .y = NEW(pool, double, size)},
        .information = matrix_new(pool, size, size),
        .accumulated_runs = NEW(pool, uint8_t, cells),
    };
    for (size_t r = 0; r < scaled->run_count; r++)
        state->rows[r] = r;
    for (size_t k = 0; k < PRODUCT_COUNT; k++) {
        state->update.products[k] = NEW(pool, double, size);
        state->projections[k] = NEW(pool, double, slot_count);
    }
    for (size_t i = 0; i < 2; i++) {
        state->alpha[i] = NEW(pool, double, slot_count);
        state->beta[i] = NEW(pool, double, slot_count);
    }
    return state;
}

VECTORISED void multiply_vector_pair(const Matrix *matrix, const double *x, const double *y,
                                     double *x_product, double *y_product)
{
    const size_t count = matrix->size2;
    for (size_t i = 0; i < matrix->size1; i += 2) {
        const size_t next = i + 1 < matrix->size1 ? i + 1 : i;
        const double *first = &AT(matrix, i, 0), *second = &AT(matrix, next, 0);
        double first_x = 0, first_y = 0, second_x = 0, second_y = 0;
#pragma omp simd reduction(+ : first_x, first_y, second_x, second_y)
        for (size_t j = 0; j < count; j++) {
            first_x += first[j] * x[j];
            first_y += first[j] * y[j];
            second_x += second[j] * x[j];
            second_y += second[j] * y[j];
        }
        x_product[i] = first_x;
        y_product[i] = first_y;
        x_product[next] = second_x;
        y_product[next] = second_y;
    }
}

VECTORISED void exchange_update_s(const RankTwoUpdate *update,
                                  double *const projections[PRODUCT_COUNT], Matrix *s)
{
    const double *sx = projections[SX], *sy = projections[SY];
    for (size_t i = 0, count = s->size1; i < count; i++) {
        double alpha[2], beta[2], *row = &AT(s, i, 0);
        compute_update_coefficients(update, (double[PRODUCT_COUNT]){sx[i], sy[i]}, alpha, beta);
#pragma omp simd
        for (size_t j = 0; j < count; j++)
            row[j] += alpha[0] * sx[j] + alpha[1] * sy[j];
    }
}

VECTORISED void exchange_update_q(const RankTwoUpdate *update,
                                  double *const projections[PRODUCT_COUNT], Matrix *q)
{
    const double *sx = projections[SX], *sy = projections[SY], *qx = projections[QX],
                 *qy = projections[QY];
    for (size_t i = 0, count = q->size1; i < count; i++) {
        double alpha[2], beta[2], *row = &AT(q, i, 0);
        compute_update_coefficients(update, (double[]){sx[i], sy[i], qx[i], qy[i]}, alpha, beta);
#pragma omp simd
        for (size_t j = 0; j < count; j++)
            row[j] += beta[0] * sx[j] + beta[1] * sy[j] + alpha[0] * qx[j] + alpha[1] * qy[j];
    }
}

VECTORISED void update_quadratic_forms(const RankTwoUpdate *update,
                                       float *const projections[PRODUCT_COUNT], size_t count,
                                       float *xsx, float *xqx)
{
    const float *sx = projections[SX], *sy = projections[SY], *qx = projections[QX],
                *qy = projections[QY];
    const float b0 = (float)update->b[0], b1 = (float)update->b[1], b2 = (float)update->b[2];
    const float e0 = (float)update->e[0], e1 = (float)update->e[1], e2 = (float)update->e[2];
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        xsx[i] += sx[i] * (b0 * sx[i] + 2 * b1 * sy[i]) + b2 * sy[i] * sy[i];
    if (!xqx)
        return;
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        xqx[i] += 2 * (qx[i] * (b0 * sx[i] + b1 * sy[i]) + qy[i] * (b1 * sx[i] + b2 * sy[i])) +
                  sx[i] * (e0 * sx[i] + 2 * e1 * sy[i]) + e2 * sy[i] * sy[i];
}

/* Adds `sign` z z' to the information for the runs that differ from accumulated_runs. The sums are
 * integers, so there is no drift. Overwrites state->vectors. */
static void accumulate_changed_runs(ExchangeState *state, const uint8_t *runs, double sign)
{
    const ScaledProblem *scaled = state->scaled;
    const size_t n = scaled->model->factor_count;
    Matrix batch = matrix_wrap_array(state->vectors->data, 0, scaled->dimension);
    for (size_t r = 0; r < scaled->run_count; r++) {
        if (!state->has_accumulated ||
            memcmp(state->runs + r * n, state->accumulated_runs + r * n, n) != 0)
            scaled_compute_vector(scaled, runs + r * n, scaled_get_block(scaled, r),
                                  &AT(&batch, batch.size1++, 0));
        if (batch.size1 == state->slot_count || (batch.size1 && r + 1 == scaled->run_count)) {
            gsl_blas_dsyrk(CblasLower, CblasTrans, sign, &batch, 1, state->information);
            state->work +=
                (double)(batch.size1 * scaled->dimension) * (3 + 0.03 * (double)scaled->dimension);
            batch.size1 = 0;
        }
    }
}

/* Computes S. For a singular design, adds a ridge that grows until the factorisation succeeds. */
static void invert_information(ExchangeState *state)
{
    const ScaledProblem *scaled = state->scaled;
    Matrix *s = state->s;
    for (int attempt = 0; attempt < 9; attempt++) {
        const double ridge_multiplier = attempt ? pow(100, attempt - 1) : 0;
        state->singular = attempt > 0;
        gsl_matrix_memcpy(s, scaled->prior);
        for (size_t i = 0; i < scaled->dimension; i++)
            AT(s, i, i) += (RIDGE + PRIOR_RIDGE * AT(s, i, i)) * ridge_multiplier +
                           LARGE_RIDGE * state->is_regularized;
        matrix_add(s, 1, state->information);
        if (attempt ? cholesky_factorize(s) : factorize_precision(s))
            break;
    }
    state->utility = cholesky_get_log_det(s);
    gsl_linalg_cholesky_invert(s);
}

static void compute_weighted_inverse(ExchangeState *state)
{
    const ScaledProblem *scaled = state->scaled;
    SCOPED_POOL(pool);
    matrix_multiply("NN", 1, state->s, matrix_new_product(pool, "NN", scaled->weights, state->s), 0,
                    state->q);
    state->trace = matrix_compute_inner_product(scaled->weights, state->s);
    state->utility = -(double)scaled->model->parameter_count * log(state->trace);
}

static void compute_slot_forms(const ExchangeState *state, const Matrix *form, double *forms)
{
    SCOPED_POOL(pool);
    const Matrix *products = matrix_new_product(pool, "NN", state->vectors, form);
    for (size_t slot = 0; slot < state->slot_count; slot++)
        forms[slot] = cblas_ddot((int)form->size1, &AT(products, slot, 0), 1,
                                 &AT(state->vectors, slot, 0), 1);
}

void exchange_recompute(ExchangeState *state)
{
    const ScaledProblem *scaled = state->scaled;
    if (state->has_accumulated)
        accumulate_changed_runs(state, state->accumulated_runs, -1);
    accumulate_changed_runs(state, state->runs, 1);
    memcpy(state->accumulated_runs, state->runs, scaled->run_count * scaled->model->factor_count);
    state->has_accumulated = true;

    invert_information(state);
    for (size_t slot = 0; slot < state->slot_count; slot++)
        scaled_compute_vector(scaled, exchange_get_run(state, slot),
                              scaled_get_block(scaled, state->rows[slot]),
                              &AT(state->vectors, slot, 0));
    compute_slot_forms(state, state->s, state->zsz);
    if (state->q) {
        compute_weighted_inverse(state);
        compute_slot_forms(state, state->q, state->zqz);
    }
    const double size = (double)scaled->dimension;
    state->work +=
        3000 + 20 * (double)scaled->run_count +
        size * size * (15 + (state->q ? 0.15 : 0.05) * (size + (double)state->slot_count));
}

/* Swapping runs between blocks adds e g' + g e' to the information, for run difference e and block
 * difference g: that is x x' - y y' with x, y = (e +- g) / sqrt 2. */
static void compute_swap_vectors(ExchangeState *state, const ExchangeMove *move)
{
    const double *slot_vector = &AT(state->vectors, move->slot, 0);
    const double *partner_vector = &AT(state->vectors, move->partner, 0);
    for (size_t j = 0; j < state->scaled->dimension; j++) {
        const double difference = (partner_vector[j] - slot_vector[j]) * M_SQRT1_2;
        state->update.y[j] = difference;
        state->update.x[j] = j < state->scaled->model->parameter_count ? difference : -difference;
    }
}

double exchange_utility_to_gain(const ExchangeState *state, double utility)
{
    const double increase = utility - state->utility,
                 p = (double)state->scaled->model->parameter_count;
    return state->q ? -state->trace * expm1(-increase / p) : expm1(increase);
}

void exchange_prepare_move(ExchangeState *state, const ExchangeMove *move)
{
    const ScaledProblem *scaled = state->scaled;
    const int size = (int)scaled->dimension;
    RankTwoUpdate *update = &state->update;
    const double *x = update->x, *y = update->y;
    if (move->partner == NOT_FOUND) {
        scaled_compute_vector(scaled, move->run, scaled_get_block(scaled, state->rows[move->slot]),
                              update->x);
        memcpy(update->y, &AT(state->vectors, move->slot, 0), scaled->dimension * sizeof *y);
    } else {
        compute_swap_vectors(state, move);
    }
    double *const *products = update->products, *b = update->b, *e = update->e;
    multiply_vector_pair(state->s, x, y, products[SX], products[SY]);
    update->xsx = cblas_ddot(size, x, 1, products[SX], 1);
    const double xsy = cblas_ddot(size, x, 1, products[SY], 1);
    const double ysy = cblas_ddot(size, y, 1, products[SY], 1);
    update->gain = update->xsx * (1 - ysy) - ysy + xsy * xsy;
    update->ratio = 1 + update->gain;
    b[0] = (ysy - 1) / update->ratio;
    b[1] = -xsy / update->ratio;
    b[2] = (1 + update->xsx) / update->ratio;
    state->work += 300 + (double)state->product_count * size * (4 + 0.06 * size);
    if (!state->q)
        return;
    multiply_vector_pair(state->q, x, y, products[QX], products[QY]);
    const double xqx = update->xqx = cblas_ddot(size, x, 1, products[QX], 1);
    const double xqy = cblas_ddot(size, x, 1, products[QY], 1);
    const double yqy = cblas_ddot(size, y, 1, products[QY], 1);
    update->gain = -(b[0] * xqx + 2 * b[1] * xqy + b[2] * yqy);
    for (size_t i = 0; i < 2; i++)
        for (size_t j = i; j < 2; j++)
            e[i + j] =
                b[i] * (xqx * b[j] + xqy * b[j + 1]) + b[i + 1] * (xqy * b[j] + yqy * b[j + 1]);
}

static void swap_runs(ExchangeState *state, const ExchangeMove *move)
{
    const LinearModel *model = state->scaled->model;
    uint8_t swapped[MAX_FACTORS];
    memcpy(swapped, exchange_get_run(state, move->slot), model->factor_count);
    memcpy(exchange_get_run(state, move->slot), exchange_get_run(state, move->partner),
           model->factor_count);
    memcpy(exchange_get_run(state, move->partner), swapped, model->factor_count);
    cblas_dswap((int)model->parameter_count, &AT(state->vectors, move->slot, 0), 1,
                &AT(state->vectors, move->partner, 0), 1);
}

VECTORISED static void update_slot_forms(ExchangeState *state)
{
    const RankTwoUpdate update = state->update;
    const double *b = update.b, *e = update.e;
    const double *sx = state->projections[SX], *sy = state->projections[SY];
    const double *qx = state->projections[QX], *qy = state->projections[QY];
    double *alpha0 = state->alpha[0], *alpha1 = state->alpha[1], *zsz = state->zsz;
    double *beta0 = state->beta[0], *beta1 = state->beta[1], *zqz = state->zqz;
    const size_t count = state->slot_count;
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        alpha0[i] = b[0] * sx[i] + b[1] * sy[i];
        alpha1[i] = b[1] * sx[i] + b[2] * sy[i];
        zsz[i] += alpha0[i] * sx[i] + alpha1[i] * sy[i];
    }
    if (!state->q)
        return;
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        beta0[i] = b[0] * qx[i] + b[1] * qy[i] + e[0] * sx[i] + e[1] * sy[i];
        beta1[i] = b[1] * qx[i] + b[2] * qy[i] + e[1] * sx[i] + e[2] * sy[i];
        zqz[i] += beta0[i] * sx[i] + beta1[i] * sy[i] + alpha0[i] * qx[i] + alpha1[i] * qy[i];
    }
}

static void replace_run(ExchangeState *state, const ExchangeMove *move)
{
    const RankTwoUpdate *update = &state->update;
    double *const *projections = state->projections;
    memcpy(exchange_get_run(state, move->slot), move->run, state->scaled->model->factor_count);
    memcpy(&AT(state->vectors, move->slot, 0), update->x,
           state->scaled->dimension * sizeof(double));
    state->zsz[move->slot] = update->xsx;
    state->zqz[move->slot] = update->xqx;
    for (size_t k = 0; k < state->product_count; k += 2)
        multiply_vector_pair(state->vectors, update->products[k], update->products[k + 1],
                             projections[k], projections[k + 1]);
    update_slot_forms(state);
}

void exchange_commit_move(ExchangeState *state, const ExchangeMove *move)
{
    const RankTwoUpdate *update = &state->update;
    (move->partner == NOT_FOUND ? replace_run : swap_runs)(state, move);
    exchange_update_s(update, update->products, state->s);
    if (state->q) {
        exchange_update_q(update, update->products, state->q);
        state->trace -= update->gain;
        state->utility = -(double)state->scaled->model->parameter_count * log(state->trace);
    } else {
        state->utility += log1p(update->gain);
    }
    const double size = (double)state->scaled->dimension;
    state->work +=
        (double)state->product_count * (size + (double)state->slot_count) * (3 + 0.06 * size);
}
