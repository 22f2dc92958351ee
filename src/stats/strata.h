/* Generalised least squares for runs in whole plots, which are nested in blocks.
 *
 * V = s_run I + s_plot Z Z' + s_block B B'. The columns A enter only through their scatter within
 * plots and their plot means, so A' V^-1 A costs O(plots columns^2) for any variances. Fixed blocks
 * have sum-to-zero effects, which are integrated out as in least_squares.h. */
#pragma once

#include "base/matrix.h"

#include <stdint.h>

typedef enum {
    STRATUM_RUN,
    STRATUM_PLOT,
    STRATUM_BLOCK,
    STRATUM_COUNT,
} Stratum;

typedef struct {
    const uint32_t *plots; /* per row; every index below plot_count occurs */
    size_t plot_count;
    const uint16_t *blocks; /* per row, constant within a plot; nullptr for one block */
    bool has_random_blocks;
} Grouping;

typedef struct {
    size_t row_count, plot_count, block_count;
    bool has_random_blocks;
    const double *plot_sizes;
    const uint32_t *plot_blocks; /* below block_count */
    const Matrix *within;        /* the scatter about the plot means */
    const Matrix *plot_means;
} Strata;

/* `columns` needs at least one row. */
Strata strata_summarize(Pool *pool, const Matrix *columns, Grouping grouping);

typedef struct {
    Matrix *gram;   /* A' V^-1 A */
    double log_det; /* of V, up to a constant */
    /* Derivatives by each variance; gram_gradient[STRATUM_BLOCK] is zero for fixed blocks. */
    Matrix *gram_gradient[STRATUM_COUNT];
    double log_det_gradient[STRATUM_COUNT];
    Matrix *plot_sums; /* Z' V^-1 A */
} WeightedGram;

/* Needs variances[STRATUM_RUN] / size + variances[STRATUM_PLOT] > 0 for every plot size. Without
 * `with_gradient`, sets only gram and log_det. */
WeightedGram strata_compute_gram(Pool *pool, const Strata *strata,
                                 const double variances[STRATUM_COUNT], bool with_gradient);

/* The split of a model's columns and residuals between the strata. Blocks count as fixed. */
typedef struct {
    size_t residual_df[STRATUM_COUNT];
    double residual_squares[STRATUM_BLOCK];
    /* For each column: the lowest stratum that estimates it after the earlier columns, or
     * STRATUM_COUNT if neither runs nor plots do; and its squared orthogonal contrast there. The
     * contrasts' variances are s_run and s_run + plot size * s_plot. */
    const Stratum *column_strata;
    const double *column_squares;
    /* Per column: it is part of a nonzero combination that is constant within plots. */
    const bool *is_confounded_with_plots;
} StratumAnalysis;

/* The summarised columns are those of a model that spans the constant, then the response. */
StratumAnalysis strata_analyze(Pool *pool, const Strata *strata);
