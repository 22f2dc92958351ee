/* The fit of a linear model to runs in whole plots or random blocks: variances by REML, effects by
 * generalised least squares.
 *
 * Random blocks without whole plots take the whole plots' stratum. */
#pragma once

#include "factorial/analysis/lenth.h"
#include "factorial/analysis/posterior.h"
#include "stats/reml.h"

/* Limit on runs x parameters, as X is held in memory. */
constexpr size_t MAX_MIXED_CELLS = 200'000'000;

typedef struct MixedFit {
    Grouping grouping;     /* without its blocks, which belong to the caller */
    bool plots_are_blocks; /* STRATUM_PLOT stands for random blocks */
    Strata strata;         /* of X and the centred response */
    StratumAnalysis analysis;
    /* If false, a stratum has no residual degrees of freedom, and Lenth's method stands in. */
    bool is_reml;
    VarianceComponents components; /* the plot variance may be negative */
    NoiseEstimate noise;           /* the run variance, with the least df of the strata */
    const Matrix *gram_gradient[STRATUM_COUNT]; /* of X'V^-1 X */
} MixedFit;

/* The run variance is `noise` if that is not NaN, and either `is_noise_known` or the residuals
 * within plots agree with it. */
typedef struct {
    double noise;
    bool is_noise_known;
} NoiseAssumption;

/* Like least_squares_fit, but `gram` and `moment` are weighted by the run variance times V^-1,
 * `residual` is that within plots, and `mixed` is set. If `grouping` has nothing random, this is
 * least_squares_fit. Its blocks must be those of `observations`, and `pool` must own its plots. */
[[nodiscard]] const LeastSquares *mixed_model_fit(Pool *pool, const LinearModel *model,
                                                  Observations observations, Grouping grouping,
                                                  NoiseAssumption assumption, Monitor *monitor,
                                                  Error *error);

/* Summarises X, followed by a column of zeros. */
Strata summarize_design_strata(Pool *pool, const LinearModel *model, Runs runs, Grouping grouping);

/* The information X'V^-1 X for V = I + ratio Z Z', from the result of summarize_design_strata. */
Matrix *compute_plot_information(Pool *pool, const Strata *strata, double ratio);

/* STRATUM_RUN if differences within plots estimate all of `term`; otherwise STRATUM_PLOT. */
Stratum get_term_stratum(const LinearModel *model, const StratumAnalysis *analysis, size_t term);

/* Lenth's method on the contrasts of one stratum: STRATUM_RUN or STRATUM_PLOT. */
LenthEstimate estimate_stratum_noise(Pool *pool, const LinearModel *model,
                                     const StratumAnalysis *analysis, Stratum stratum);

/* The variance of a new run in a new whole plot and, if blocks are random, a new block; and the
 * degrees of freedom of that estimate. */
NoiseEstimate mixed_get_total_variance(const MixedFit *mixed);

/* `covariance` is that of the effects, with or without a prior. */
CoefficientCovariance differentiate_covariance(Pool *pool, const MixedFit *mixed,
                                               const Matrix *covariance);

/* Whether the terms of STRATUM_RUN or STRATUM_PLOT can be tested. */
bool has_error_estimate(const MixedFit *mixed, Stratum stratum);

typedef struct {
    size_t df;
    double f, denominator_df, p; /* NaN if there is no test */
} TermTest;

/* These take a posterior under a flat prior. A term is adjusted for all others (type III). The
 * denominator df depend slightly on the contrasts, which compare each level of factor f with
 * baselines[f]. */
TermTest mixed_test_term(const EffectPosterior *posterior, size_t term, const uint8_t *baselines);
TermTest mixed_test_blending(const EffectPosterior *posterior);

/* The test of fixed blocks; df is 0 if there are none, or too many to test quickly. */
TermTest mixed_test_blocks(const LeastSquares *fit);
