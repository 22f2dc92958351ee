#include "factorial/model/least_squares.h"

#include "base/hash.h"

#include <gsl/gsl_sort_double.h>
#include <math.h>
#include <string.h>

constexpr int CHUNK_ROWS = 256;

/* Runs with equal levels in one block, treated as one weighted row of X. */
typedef struct {
    const uint8_t *run;
    size_t block;
    double size, mean;
} ReplicateGroup;

typedef struct {
    size_t count, block_count;
    ReplicateGroup *items;
    uint32_t *group_indices;
    double response_mean;
    double *block_sizes, *block_values; /* block_values are mean responses minus response_mean */
    Matrix *block_means;
} ReplicateGroups;

static double compute_mean(const double *values, size_t count)
{
    double mean = 0;
    for (size_t i = 0; values && i < count; i++)
        mean += (values[i] - mean) / (double)(i + 1);
    return mean;
}

static ReplicateGroups group_replicates(Pool *pool, const LinearModel *model,
                                        Observations observations)
{
    const size_t n = observations.runs.count, width = model->run_size;
    ReplicateGroups groups = {.items = NEW(pool, ReplicateGroup, n),
                              .group_indices = NEW(pool, uint32_t, n),
                              .response_mean = compute_mean(observations.values, n)};
    InternTable cells = {.pool = pool}, blocks = {.pool = pool};
    uint8_t *keys = NEW(pool, uint8_t, n * (width + 2));
    for (size_t r = 0; r < n; r++) {
        const uint8_t *run = observations.runs.levels + r * width;
        uint8_t *key = keys + cells.count * (width + 2);
        if (observations.blocks)
            memcpy(key, &observations.blocks[r], 2);
        memcpy(key + 2, run, width);
        groups.group_indices[r] = (uint32_t)intern_add(&cells, key, width + 2);
        ReplicateGroup *group = &groups.items[groups.group_indices[r]];
        if (!group->run)
            *group = (ReplicateGroup){.run = run, .block = intern_add(&blocks, key, 2)};
        group->size++;
        if (observations.values)
            group->mean +=
                (observations.values[r] - groups.response_mean - group->mean) / group->size;
    }
    groups.count = cells.count;
    groups.block_count = blocks.count;
    return groups;
}

static void average_blocks(Pool *pool, const LinearModel *model, ReplicateGroups *groups)
{
    const size_t p = model->parameter_count;
    double *row = NEW(pool, double, p);
    groups->block_sizes = NEW(pool, double, groups->block_count);
    groups->block_values = NEW(pool, double, groups->block_count);
    groups->block_means = matrix_new(pool, groups->block_count, p);
    for (const ReplicateGroup *group = groups->items; group < groups->items + groups->count;
         group++) {
        model_compute_row(model, group->run, row);
        cblas_daxpy((int)p, group->size, row, 1, &AT(groups->block_means, group->block, 0), 1);
        groups->block_sizes[group->block] += group->size;
        groups->block_values[group->block] += group->size * group->mean;
    }
    for (size_t b = 0; b < groups->block_count; b++) {
        groups->block_values[b] /= groups->block_sizes[b];
        for (size_t j = 0; j < p; j++)
            AT(groups->block_means, b, j) /= groups->block_sizes[b];
    }
}

static void compute_centred_row(const LinearModel *model, const ReplicateGroups *groups,
                                const ReplicateGroup *group, double *row)
{
    model_compute_row(model, group->run, row);
    cblas_daxpy((int)model->parameter_count, -1, &AT(groups->block_means, group->block, 0), 1, row,
                1);
}

static void add_between_blocks(Pool *pool, const ReplicateGroups *groups, Matrix *gram,
                               double *moment)
{
    const size_t p = gram->size1;
    Matrix *row = matrix_new(pool, 1, p);
    double value = 0, inverse_size_sum = 0;
    for (size_t b = 0; b < groups->block_count; b++) {
        cblas_daxpy((int)p, 1, &AT(groups->block_means, b, 0), 1, row->data, 1);
        value += groups->block_values[b];
        inverse_size_sum += 1 / groups->block_sizes[b];
    }
    if (!groups->block_count)
        return;
    matrix_multiply("TN", 1 / inverse_size_sum, row, row, 1, gram);
    cblas_daxpy((int)p, value / inverse_size_sum, row->data, 1, moment, 1);
}

static bool accumulate_normal_equations(Pool *scratch, const LinearModel *model,
                                        const ReplicateGroups *groups, Matrix *gram, double *moment,
                                        Monitor *monitor, Error *error)
{
    const size_t p = model->parameter_count;
    double *rows = NEW(scratch, double, CHUNK_ROWS * p);
    for (size_t start = 0; start < groups->count; start += CHUNK_ROWS) {
        if (!monitor_report_progress(monitor, "fitting", (double)start / (double)groups->count,
                                     error))
            return false;
        const size_t remaining = groups->count - start;
        const Matrix chunk = matrix_wrap_array(rows, MIN(remaining, CHUNK_ROWS), p);
        for (size_t i = 0; i < chunk.size1; i++) {
            const ReplicateGroup *group = &groups->items[start + i];
            const double value = group->mean - groups->block_values[group->block];
            compute_centred_row(model, groups, group, rows + i * p);
            cblas_daxpy((int)p, group->size * value, rows + i * p, 1, moment, 1);
            cblas_dscal((int)p, sqrt(group->size), rows + i * p, 1);
        }
        gsl_blas_dsyrk(CblasLower, CblasTrans, 1, &chunk, 1, gram);
    }
    gsl_matrix_transpose_tricpy(CblasLower, CblasUnit, gram, gram);
    add_between_blocks(scratch, groups, gram, moment);
    return true;
}

Matrix *compute_information_matrix(Pool *pool, const LinearModel *model, Observations observations)
{
    const size_t p = model->parameter_count;
    SCOPED_POOL(scratch);
    ReplicateGroups groups = group_replicates(scratch, model, observations);
    average_blocks(scratch, model, &groups);
    Matrix *gram = matrix_new(pool, p, p);
    accumulate_normal_equations(scratch, model, &groups, gram, NEW(scratch, double, p), nullptr,
                                nullptr);
    return gram;
}

/* `order` lists the terms in the order of `cholesky`; nullptr for the model's order. */
static SumOfSquares *compute_sequential_squares(Pool *pool, const LinearModel *model,
                                                const size_t *order,
                                                const SemidefiniteCholesky *cholesky,
                                                const double *moment)
{
    const double *z = semidefinite_whiten(pool, cholesky, moment);
    SumOfSquares *terms = NEW(pool, SumOfSquares, model->term_count);
    for (size_t i = 1, j = 1; i < model->term_count; i++) {
        const size_t t = order ? order[i] : i;
        for (const size_t end = j + model_get_term_size(model, t); j < end; j++) {
            terms[t].df += cholesky->is_independent[j];
            terms[t].sum += z[j] * z[j];
        }
    }
    return terms;
}

SumOfSquares *compute_reordered_squares(Pool *pool, const LeastSquares *fit,
                                        const double *sort_keys)
{
    const LinearModel *model = fit->model;
    const size_t p = model->parameter_count;
    SCOPED_POOL(scratch);
    size_t *order = NEW(scratch, size_t, model->term_count), *columns = NEW(scratch, size_t, p);
    double *moment = NEW(scratch, double, p);
    gsl_sort_index(order, sort_keys, 1, model->term_count);
    for (size_t i = 0, column = 0; i < model->term_count; i++)
        for (size_t j = model->term_offsets[order[i]]; j < model->term_offsets[order[i] + 1]; j++) {
            moment[column] = fit->moment[j];
            columns[column++] = j;
        }
    const SemidefiniteCholesky cholesky = semidefinite_factorize(
        scratch, matrix_select(scratch, fit->gram, columns, p, columns, p), GRAM_PIVOT_TOLERANCE);
    return compute_sequential_squares(pool, model, order, &cholesky, moment);
}

static void decompose_sum_of_squares(Pool *pool, Pool *scratch, Observations observations,
                                     const ReplicateGroups *groups, LeastSquares *fit)
{
    const size_t n = fit->count, p = fit->model->parameter_count;
    const double *u = semidefinite_solve(scratch, &fit->cholesky, fit->moment);
    double *fitted = NEW(scratch, double, groups->count), *row = NEW(scratch, double, p);
    for (size_t g = 0; g < groups->count; g++) {
        compute_centred_row(fit->model, groups, &groups->items[g], row);
        fitted[g] = groups->block_values[groups->items[g].block] + cblas_ddot((int)p, row, 1, u, 1);
    }
    double *residuals = NEW(pool, double, n);
    for (size_t r = 0; r < n; r++) {
        const ReplicateGroup *group = &groups->items[groups->group_indices[r]];
        const double value = observations.values[r] - groups->response_mean;
        residuals[r] = value - fitted[groups->group_indices[r]];
        fit->total.sum += value * value;
        fit->blocks.sum += pow(groups->block_values[group->block], 2);
        fit->residual.sum += residuals[r] * residuals[r];
        fit->pure_error.sum += pow(value - group->mean, 2);
    }
    fit->residuals = residuals;
    if (!n)
        return;
    fit->total.df = n - 1;
    fit->blocks.df = groups->block_count - 1;
    const size_t model_df = fit->blocks.df + fit->cholesky.rank;
    fit->residual.df = n > model_df ? n - model_df : 0;
    fit->pure_error.df = n - groups->count;
}

const LeastSquares *least_squares_fit(Pool *pool, const LinearModel *model,
                                      Observations observations, Monitor *monitor, Error *error)
{
    const size_t p = model->parameter_count;
    SCOPED_POOL(scratch);
    ReplicateGroups groups = group_replicates(scratch, model, observations);
    average_blocks(scratch, model, &groups);
    Matrix *gram = matrix_new(pool, p, p);
    double *moment = NEW(pool, double, p);
    LeastSquares *fit = nullptr;
    if (accumulate_normal_equations(scratch, model, &groups, gram, moment, monitor, error)) {
        fit = NEW(pool, LeastSquares, 1);
        *fit = (LeastSquares){.model = model,
                              .count = observations.runs.count,
                              .response_mean = groups.response_mean,
                              .gram = gram,
                              .moment = moment,
                              .cholesky = semidefinite_factorize(pool, gram, GRAM_PIVOT_TOLERANCE),
                              .block_means = matrix_copy(pool, groups.block_means)};
        fit->terms = compute_sequential_squares(pool, model, nullptr, &fit->cholesky, moment);
        if (observations.values)
            decompose_sum_of_squares(pool, scratch, observations, &groups, fit);
    }
    return fit;
}

bool is_aliased_with_blocks(const LeastSquares *fit, const double *null_vector)
{
    const Matrix *means = fit->block_means;
    for (size_t b = 0; b < means->size1; b++)
        if (fabs(cblas_ddot((int)means->size2, &AT(means, b, 0), 1, null_vector, 1)) > 1e-6)
            return true;
    return false;
}
