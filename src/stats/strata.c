#include "stats/strata.h"

#include "base/hash.h"
#include "stats/semidefinite.h"

#include <math.h>
#include <string.h>

static constexpr size_t CHUNK_ROWS = 256;

static void add_scaled_row(Matrix *target, size_t target_row, double scale, const Matrix *source,
                           size_t source_row)
{
    for (size_t c = 0; c < target->size2; c++)
        AT(target, target_row, c) += scale * AT(source, source_row, c);
}

/* sum += scale rows' rows */
static void add_gram(Matrix *sum, double scale, const Matrix *rows)
{
    gsl_blas_dsyrk(CblasLower, CblasTrans, scale, rows, 1, sum);
    gsl_matrix_transpose_tricpy(CblasLower, CblasUnit, sum, sum);
}

static void scale_row(Matrix *matrix, size_t row, double scale)
{
    for (size_t c = 0; c < matrix->size2; c++)
        AT(matrix, row, c) *= scale;
}

Strata strata_summarize(Pool *pool, const Matrix *columns, Grouping grouping)
{
    const size_t row_count = columns->size1, width = columns->size2;
    SCOPED_POOL(scratch);
    double *sizes = NEW(pool, double, grouping.plot_count);
    uint32_t *plot_blocks = NEW(pool, uint32_t, grouping.plot_count);
    Matrix *means = matrix_new(pool, grouping.plot_count, width);
    InternTable blocks = {.pool = scratch};
    for (size_t r = 0; r < row_count; r++) {
        const uint32_t plot = grouping.plots[r];
        if (++sizes[plot] == 1 && grouping.blocks)
            plot_blocks[plot] =
                (uint32_t)intern_add(&blocks, &grouping.blocks[r], sizeof *grouping.blocks);
        /* A running mean is exact for a column that is constant within the plot. */
        for (size_t c = 0; c < width; c++)
            AT(means, plot, c) += (AT(columns, r, c) - AT(means, plot, c)) / sizes[plot];
    }
    Matrix *within = matrix_new(pool, width, width);
    double *buffer = NEW(scratch, double, CHUNK_ROWS * width);
    for (size_t start = 0; start < row_count; start += CHUNK_ROWS) {
        Matrix chunk = matrix_wrap_array(buffer, MIN(row_count - start, CHUNK_ROWS), width);
        for (size_t r = 0; r < chunk.size1; r++)
            for (size_t c = 0; c < width; c++)
                AT(&chunk, r, c) =
                    AT(columns, start + r, c) - AT(means, grouping.plots[start + r], c);
        add_gram(within, 1, &chunk);
    }
    return (Strata){row_count,
                    grouping.plot_count,
                    MAX(blocks.count, 1),
                    grouping.has_random_blocks,
                    sizes,
                    plot_blocks,
                    within,
                    means};
}

/* The precisions of the plot means, their sums by block, and the weighted means of the blocks. */
typedef struct {
    double *plot_weights, *block_weights;
    Matrix *block_means;
    Matrix *block_sums;    /* B' V^-1 A */
    double *log_det_slope; /* the derivative of log_det by each of block_weights */
} BlockSummary;

static BlockSummary summarize_blocks(Pool *pool, const Strata *strata, const double *variances)
{
    const size_t count = strata->block_count, width = strata->within->size1;
    const BlockSummary summary = {NEW(pool, double, strata->plot_count), NEW(pool, double, count),
                                  matrix_new(pool, count, width), matrix_new(pool, count, width),
                                  NEW(pool, double, count)};
    for (size_t j = 0; j < strata->plot_count; j++) {
        const double weight =
            1 / (variances[STRATUM_RUN] / strata->plot_sizes[j] + variances[STRATUM_PLOT]);
        summary.plot_weights[j] = weight;
        summary.block_weights[strata->plot_blocks[j]] += weight;
        add_scaled_row(summary.block_means, strata->plot_blocks[j], weight, strata->plot_means, j);
    }
    for (size_t b = 0; b < count; b++)
        scale_row(summary.block_means, b, 1 / summary.block_weights[b]);
    return summary;
}

static void add_random_blocks(Pool *pool, const BlockSummary *summary, double block_variance,
                              WeightedGram *result)
{
    Matrix *rows = matrix_copy(pool, summary->block_means);
    for (size_t b = 0; b < rows->size1; b++) {
        const double weight = summary->block_weights[b], variance = 1 / weight + block_variance;
        scale_row(rows, b, 1 / sqrt(variance));
        add_scaled_row(summary->block_sums, b, 1 / variance, summary->block_means, b);
        summary->log_det_slope[b] = block_variance / (weight * variance);
        result->log_det += log(weight * variance);
        result->log_det_gradient[STRATUM_BLOCK] += 1 / variance;
    }
    add_gram(result->gram, 1, rows);
}

/* Only the sum of the block means is free of the block effects. */
static void add_fixed_blocks(Pool *pool, const BlockSummary *summary, WeightedGram *result)
{
    const size_t count = summary->block_means->size1;
    Matrix *sum = matrix_new(pool, 1, summary->block_means->size2);
    double variance = 0;
    for (size_t b = 0; b < count; b++) {
        add_scaled_row(sum, 0, 1, summary->block_means, b);
        variance += 1 / summary->block_weights[b];
    }
    for (size_t b = 0; b < count; b++) {
        const double weight = summary->block_weights[b];
        add_scaled_row(summary->block_sums, b, 1 / variance, sum, 0);
        summary->log_det_slope[b] = (1 - 1 / (weight * variance)) / weight;
        result->log_det += log(weight);
    }
    result->log_det += log(variance);
    add_gram(result->gram, 1 / variance, sum);
}

/* d(A' V^-1 A) = -A' V^-1 dV V^-1 A. `rows` has the plots' deviations from their block means, times
 * the square roots of their weights, and is overwritten. */
static void add_gradient(Pool *pool, const Strata *strata, const BlockSummary *summary,
                         double run_variance, Matrix *rows, WeightedGram *result)
{
    for (size_t s = 0; s < STRATUM_COUNT; s++)
        result->gram_gradient[s] = matrix_new(pool, rows->size2, rows->size2);
    result->log_det_gradient[STRATUM_RUN] =
        (double)(strata->row_count - strata->plot_count) / run_variance;
    for (size_t j = 0; j < strata->plot_count; j++) {
        const size_t b = strata->plot_blocks[j];
        const double weight = summary->plot_weights[j];
        const double slope = weight * (1 - weight * summary->log_det_slope[b]);
        scale_row(rows, j, sqrt(weight));
        add_scaled_row(rows, j, weight / summary->block_weights[b], summary->block_sums, b);
        result->log_det_gradient[STRATUM_PLOT] += slope;
        result->log_det_gradient[STRATUM_RUN] += slope / strata->plot_sizes[j];
    }
    result->plot_sums = matrix_copy(pool, rows);
    add_gram(result->gram_gradient[STRATUM_PLOT], -1, rows);
    for (size_t j = 0; j < strata->plot_count; j++)
        scale_row(rows, j, 1 / sqrt(strata->plot_sizes[j]));
    add_gram(result->gram_gradient[STRATUM_RUN], -1, rows);
    matrix_add(result->gram_gradient[STRATUM_RUN], -1 / (run_variance * run_variance),
               strata->within);
    if (strata->has_random_blocks)
        add_gram(result->gram_gradient[STRATUM_BLOCK], -1, summary->block_sums);
}

WeightedGram strata_compute_gram(Pool *pool, const Strata *strata,
                                 const double variances[STRATUM_COUNT], bool with_gradient)
{
    SCOPED_POOL(scratch);
    const double run_variance = variances[STRATUM_RUN];
    const BlockSummary summary = summarize_blocks(scratch, strata, variances);
    WeightedGram result = {matrix_copy(pool, strata->within),
                           .log_det = (double)(strata->row_count - strata->plot_count) *
                                      log(run_variance)};
    gsl_matrix_scale(result.gram, 1 / run_variance);
    Matrix *rows = matrix_copy(scratch, strata->plot_means);
    for (size_t j = 0; j < strata->plot_count; j++) {
        add_scaled_row(rows, j, -1, summary.block_means, strata->plot_blocks[j]);
        scale_row(rows, j, sqrt(summary.plot_weights[j]));
        result.log_det -= log(summary.plot_weights[j]);
    }
    add_gram(result.gram, 1, rows);
    if (strata->has_random_blocks)
        add_random_blocks(scratch, &summary, variances[STRATUM_BLOCK], &result);
    else
        add_fixed_blocks(scratch, &summary, &result);
    if (with_gradient)
        add_gradient(pool, strata, &summary, run_variance, rows, &result);
    return result;
}

/* Sequential least squares from the Gram matrix of some columns and then a response. */
typedef struct {
    SemidefiniteCholesky cholesky;
    const double *moment, *contrasts;
    double residual_squares;
} Regression;

static Regression regress_last_column(Pool *pool, const Matrix *gram)
{
    const size_t p = gram->size1 - 1;
    Regression fit = {semidefinite_factorize(pool,
                                             matrix_select(pool, gram, nullptr, p, nullptr, p),
                                             GRAM_PIVOT_TOLERANCE),
                      &AT(gram, p, 0), .residual_squares = AT(gram, p, p)};
    fit.contrasts = semidefinite_whiten(pool, &fit.cholesky, fit.moment);
    for (size_t c = 0; c < p; c++)
        fit.residual_squares -= fit.contrasts[c] * fit.contrasts[c];
    fit.residual_squares = fmax(fit.residual_squares, 0);
    return fit;
}

/* Regresses the plot means, adjusted by the within-plot estimates, on the combinations of columns
 * that are constant within plots. */
static Regression regress_between_plots(Pool *pool, Strata strata, const Regression *within)
{
    const Matrix *null_space = within->cholesky.null_space;
    const size_t p = strata.within->size1 - 1, count = p - within->cholesky.rank;
    const double *estimates = semidefinite_solve(pool, &within->cholesky, within->moment);
    Matrix *combinations = matrix_new(pool, count + 1, p + 1);
    for (size_t c = 0; c < p; c++) {
        for (size_t i = 0; i < count; i++)
            AT(combinations, i, c) = AT(null_space, i, c);
        AT(combinations, count, c) = -estimates[c];
    }
    AT(combinations, count, p) = 1;
    strata.plot_means = matrix_new_product(pool, "NT", strata.plot_means, combinations);
    strata.within = matrix_new(pool, count + 1, count + 1);
    return regress_last_column(
        pool, strata_compute_gram(pool, &strata, (double[STRATUM_COUNT]){1}, false).gram);
}

static size_t subtract_saturating(size_t total, size_t used)
{
    return total > used ? total - used : 0;
}

StratumAnalysis strata_analyze(Pool *pool, const Strata *strata)
{
    SCOPED_POOL(scratch);
    const size_t p = strata->within->size1 - 1;
    Strata fixed = *strata, random = *strata;
    fixed.has_random_blocks = false;
    random.has_random_blocks = true;
    const Regression within = regress_last_column(scratch, strata->within);
    const Regression between = regress_between_plots(scratch, fixed, &within);
    const size_t unblocked_rank = regress_between_plots(scratch, random, &within).cholesky.rank;
    Stratum *column_strata = NEW(pool, Stratum, p);
    double *squares = NEW(pool, double, p);
    bool *is_confounded = NEW(pool, bool, p);
    for (size_t c = 0, i = 0; c < p; c++) {
        if (within.cholesky.is_independent[c]) {
            squares[c] = within.contrasts[c] * within.contrasts[c];

            continue;
        }
        column_strata[c] = between.cholesky.is_independent[i] ? STRATUM_PLOT : STRATUM_COUNT;
        squares[c] = between.contrasts[i] * between.contrasts[i];
        for (size_t other = 0; between.cholesky.is_independent[i] && other <= c; other++)
            is_confounded[other] |= fabs(AT(within.cholesky.null_space, i, other)) > 1e-6;
        i++;
    }
    const size_t blocked_rank = between.cholesky.rank + strata->block_count - 1;
    return (StratumAnalysis){
        {subtract_saturating(strata->row_count, strata->plot_count + within.cholesky.rank),
         subtract_saturating(strata->plot_count, blocked_rank),
         subtract_saturating(blocked_rank, unblocked_rank)},
        {within.residual_squares, between.residual_squares},
        column_strata,
        squares,
        is_confounded};
}
