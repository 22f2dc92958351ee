#include "factorial/analysis/mixed_model.h"

#include "base/hash.h"

#include <gsl/gsl_math.h>
#include <math.h>

/* If the runs fit exactly, their variance is this fraction of the response's. */
static constexpr double MIN_VARIANCE_RATIO = 1e-8;

static Matrix *build_columns(Pool *pool, const LinearModel *model, Runs runs)
{
    Matrix *columns = matrix_new(pool, runs.count, model->parameter_count + 1);
    for (size_t r = 0; r < runs.count; r++)
        model_compute_row(model, model_get_run(model, runs, r), &AT(columns, r, 0));
    return columns;
}

Strata summarize_design_strata(Pool *pool, const LinearModel *model, Runs runs, Grouping grouping)
{
    SCOPED_POOL(scratch);
    return strata_summarize(pool, build_columns(scratch, model, runs), grouping);
}

Matrix *compute_plot_information(Pool *pool, const Strata *strata, double ratio)
{
    SCOPED_POOL(scratch);
    const size_t p = strata->within->size1 - 1;
    const double variances[STRATUM_COUNT] = {1, ratio};
    return matrix_select(pool, strata_compute_gram(scratch, strata, variances, false).gram, nullptr,
                         p, nullptr, p);
}

Stratum get_term_stratum(const LinearModel *model, const StratumAnalysis *analysis, size_t term)
{
    for (size_t c = model->term_offsets[term]; c < model->term_offsets[term + 1]; c++)
        if (analysis->is_confounded_with_plots[c])
            return STRATUM_PLOT;
    return STRATUM_RUN;
}

LenthEstimate estimate_stratum_noise(Pool *pool, const LinearModel *model,
                                     const StratumAnalysis *analysis, Stratum stratum)
{
    SumOfSquares *terms = NEW(pool, SumOfSquares, model->term_count);
    for (size_t t = 1; t < model->term_count; t++)
        for (size_t c = model->term_offsets[t]; c < model->term_offsets[t + 1]; c++)
            if (analysis->column_strata[c] == stratum) {
                terms[t].df++;
                terms[t].sum += analysis->column_squares[c];
            }
    return lenth_estimate_from_squares(pool, model, terms);
}

/* Makes the random blocks of `grouping` its plots. */
static Grouping promote_blocks(Pool *pool, Grouping grouping, size_t run_count)
{
    SCOPED_POOL(scratch);
    InternTable index = {.pool = scratch};
    uint32_t *plots = NEW(pool, uint32_t, run_count);
    for (size_t r = 0; r < run_count; r++)
        plots[r] = (uint32_t)intern_add(&index, &grouping.blocks[r], sizeof *grouping.blocks);
    return (Grouping){plots, index.count, nullptr, false};
}

/* The mean square of a stratum; without residuals, Lenth's estimate; without contrasts, NaN. */
static NoiseEstimate estimate_mean_square(const LinearModel *model, const StratumAnalysis *analysis,
                                          Stratum stratum)
{
    const double df = (double)analysis->residual_df[stratum];
    if (df > 0)
        return (NoiseEstimate){NOISE_RESIDUALS, analysis->residual_squares[stratum] / df, df};
    SCOPED_POOL(pool);
    const LenthEstimate lenth = estimate_stratum_noise(pool, model, analysis, stratum);
    return (NoiseEstimate){
        NOISE_LENTH, lenth.contrast_count ? gsl_pow_2(lenth.pseudo_standard_error) : NAN, lenth.df};
}

static NoiseEstimate estimate_run_variance(const LeastSquares *fit, const MixedFit *mixed,
                                           NoiseAssumption assumption)
{
    if (!isnan(assumption.noise) &&
        (assumption.is_noise_known || !residuals_contradict_noise(fit, assumption.noise)))
        return (NoiseEstimate){NOISE_GIVEN, assumption.noise, INFINITY};
    const double response_variance = fit->total.sum / (double)fit->total.df;
    if (response_variance == 0)
        return (NoiseEstimate){NOISE_CONSTANT, 1, INFINITY};
    const NoiseEstimate noise = estimate_mean_square(fit->model, &mixed->analysis, STRATUM_RUN);
    return noise.variance > gsl_pow_2(MIN_VARIANCE_RATIO) * response_variance
               ? noise
               : (NoiseEstimate){NOISE_EXACT, MIN_VARIANCE_RATIO * response_variance, INFINITY};
}

/* The covariance of the estimates s_run and (plot mean square - s_run) / plot_size, for independent
 * mean squares with these degrees of freedom. */
static void set_moment_covariance(VarianceComponents *components, double plot_size, double run_df,
                                  double plot_df)
{
    const double *variances = components->variances;
    const double run = 2 * gsl_pow_2(variances[STRATUM_RUN]) / run_df;
    const double plot =
        2 * gsl_pow_2(variances[STRATUM_RUN] + plot_size * variances[STRATUM_PLOT]) / plot_df;
    components->covariance[STRATUM_RUN][STRATUM_RUN] = run;
    components->covariance[STRATUM_PLOT][STRATUM_PLOT] = (plot + run) / gsl_pow_2(plot_size);
    components->covariance[STRATUM_RUN][STRATUM_PLOT] = -run / plot_size;
    components->covariance[STRATUM_PLOT][STRATUM_RUN] = -run / plot_size;
    components->covariance[STRATUM_RUN][STRATUM_BLOCK] = 0;
    components->covariance[STRATUM_BLOCK][STRATUM_RUN] = 0;
}

/* `residual_strata` summarises X and the least squares residuals, which have the response's
 * restricted likelihood and less rounding error. */
static bool estimate_components(const LeastSquares *fit, Strata residual_strata, MixedFit *mixed,
                                Monitor *monitor, Error *error)
{
    SCOPED_POOL(pool);
    const size_t p = fit->model->parameter_count;
    const double plot_size = (double)fit->count / (double)mixed->strata.plot_count,
                 run_variance = mixed->noise.variance, run_df = mixed->noise.df;
    const NoiseEstimate plot = estimate_mean_square(fit->model, &mixed->analysis, STRATUM_PLOT);
    const double plot_variance =
        isnan(plot.variance) ? run_variance : fmax(plot.variance - run_variance, 0) / plot_size;
    mixed->components = (VarianceComponents){.variances = {run_variance, plot_variance}};
    mixed->noise.df = fmin(run_df, plot.df);
    size_t *columns = NEW(pool, size_t, p + 1), count = 0;
    bool has_plot_terms = false;
    for (size_t c = 0; c <= p; c++)
        if (c == p || fit->cholesky.is_independent[c]) {
            columns[count++] = c;
            has_plot_terms |= c && c < p && mixed->analysis.column_strata[c] == STRATUM_PLOT;
        }
    residual_strata.within =
        matrix_select(pool, residual_strata.within, columns, count, columns, count);
    residual_strata.plot_means = matrix_select(pool, residual_strata.plot_means, nullptr,
                                               residual_strata.plot_count, columns, count);
    const RemlOptions options = {{run_variance, plot_variance + 0.1 * run_variance / plot_size,
                                  plot_variance + run_variance},
                                 isinf(run_df),
                                 has_plot_terms};
    if (mixed->is_reml &&
        !reml_estimate(&residual_strata, options, monitor, &mixed->components, error))
        return false;
    /* On the bound, the whole plots' terms keep their stratum's degrees of freedom. */
    if (!mixed->is_reml || (has_plot_terms && mixed->components.variances[STRATUM_PLOT] == 0))
        set_moment_covariance(&mixed->components, plot_size, run_df, plot.df);
    mixed->noise.variance = mixed->components.variances[STRATUM_RUN];
    return true;
}

/* The residuals about the predicted effects of plots and blocks: s_run V^-1 (y - X b). The last of
 * `columns` is y. */
static const double *compute_conditional_residuals(Pool *pool, const LeastSquares *fit,
                                                   const Matrix *columns, const Matrix *plot_sums)
{
    SCOPED_POOL(scratch);
    const MixedFit *mixed = fit->mixed;
    const size_t p = fit->model->parameter_count;
    const double *estimates = semidefinite_solve(scratch, &fit->cholesky, fit->moment);
    Matrix *weights = matrix_new(scratch, p + 1, 1);
    for (size_t c = 0; c <= p; c++)
        AT(weights, c, 0) = c < p ? -estimates[c] : 1;
    const Matrix *means = matrix_new_product(scratch, "NN", mixed->strata.plot_means, weights),
                 *sums = matrix_new_product(scratch, "NN", plot_sums, weights);
    double *residuals = matrix_new_product(pool, "NN", columns, weights)->data;
    for (size_t r = 0; r < fit->count; r++) {
        const size_t j = mixed->grouping.plots[r];
        residuals[r] +=
            mixed->noise.variance * AT(sums, j, 0) / mixed->strata.plot_sizes[j] - AT(means, j, 0);
    }
    return residuals;
}

static void apply_weights(Pool *pool, LeastSquares *fit, MixedFit *mixed, const Matrix *columns)
{
    SCOPED_POOL(scratch);
    const size_t p = fit->model->parameter_count;
    const WeightedGram weighted =
        strata_compute_gram(scratch, &mixed->strata, mixed->components.variances, true);
    gsl_matrix_scale(weighted.gram, mixed->noise.variance);
    for (size_t s = 0; s < STRATUM_COUNT; s++)
        mixed->gram_gradient[s] =
            matrix_select(pool, weighted.gram_gradient[s], nullptr, p, nullptr, p);
    fit->gram = matrix_select(pool, weighted.gram, nullptr, p, nullptr, p);
    fit->moment = COPY(pool, double, &AT(weighted.gram, p, 0), p);
    fit->cholesky = semidefinite_factorize(pool, fit->gram, GRAM_PIVOT_TOLERANCE);
    fit->pure_error = (SumOfSquares){};
    fit->mixed = mixed;
    fit->residuals = compute_conditional_residuals(pool, fit, columns, weighted.plot_sums);
}

static void set_last_column(Matrix *columns, const double *values, double offset)
{
    for (size_t r = 0; r < columns->size1; r++)
        AT(columns, r, columns->size2 - 1) = values[r] - offset;
}

const LeastSquares *mixed_model_fit(Pool *pool, const LinearModel *model, Observations observations,
                                    Grouping grouping, NoiseAssumption assumption, Monitor *monitor,
                                    Error *error)
{
    SCOPED_POOL(scratch);
    const size_t count = observations.runs.count;
    MixedFit *mixed = NEW(pool, MixedFit, 1);
    if (grouping.has_random_blocks) {
        const Grouping blocks = promote_blocks(pool, grouping, count);
        mixed->plots_are_blocks = grouping.plot_count == count;
        if (mixed->plots_are_blocks || grouping.plot_count == blocks.plot_count)
            grouping = blocks;
    }
    if (grouping.plot_count == count) {
        observations.blocks = grouping.blocks;
        return least_squares_fit(pool, model, observations, monitor, error);
    }
    if (count * model->parameter_count > MAX_MIXED_CELLS) {
        error_set(
            error,
            "with whole plots or random blocks, runs x parameters is limited to %zu; drop terms",
            MAX_MIXED_CELLS);
        return nullptr;
    }
    Matrix *columns = build_columns(scratch, model, observations.runs);
    double response_mean = 0;
    for (size_t r = 0; r < count; r++)
        response_mean += (observations.values[r] - response_mean) / (double)(r + 1);
    set_last_column(columns, observations.values, response_mean);
    mixed->strata = strata_summarize(pool, columns, grouping);
    mixed->analysis = strata_analyze(pool, &mixed->strata);
    const size_t *df = mixed->analysis.residual_df;
    /* Without an estimate of their variance, blocks are fixed. */
    grouping.has_random_blocks &= df[STRATUM_RUN] && df[STRATUM_PLOT] && df[STRATUM_BLOCK];
    mixed->strata.has_random_blocks = grouping.has_random_blocks;
    observations.blocks = grouping.has_random_blocks ? nullptr : grouping.blocks;
    const LeastSquares *ordinary = least_squares_fit(pool, model, observations, monitor, error);
    if (!ordinary)
        return nullptr;
    LeastSquares *fit = COPY(pool, LeastSquares, ordinary, 1);
    set_last_column(columns, fit->residuals, 0);
    const Strata residual_strata = strata_summarize(scratch, columns, grouping);
    memcpy(mixed->analysis.residual_squares,
           strata_analyze(scratch, &residual_strata).residual_squares,
           sizeof mixed->analysis.residual_squares);
    fit->residual = (SumOfSquares){df[STRATUM_RUN], mixed->analysis.residual_squares[STRATUM_RUN]};
    mixed->grouping = grouping;
    mixed->grouping.blocks = nullptr;
    mixed->noise = estimate_run_variance(fit, mixed, assumption);
    mixed->is_reml = df[STRATUM_PLOT] && mixed->noise.source != NOISE_LENTH;
    if (!estimate_components(fit, residual_strata, mixed, monitor, error))
        return nullptr;
    set_last_column(columns, observations.values, response_mean);
    fit->response_mean = response_mean;
    apply_weights(pool, fit, mixed, columns);
    return fit;
}

NoiseEstimate mixed_get_total_variance(const MixedFit *mixed)
{
    const VarianceComponents *components = &mixed->components;
    double total = 0, variance = 0;
    for (size_t i = 0; i < STRATUM_COUNT; i++) {
        total += components->variances[i];
        for (size_t j = 0; j < STRATUM_COUNT; j++)
            variance += components->covariance[i][j];
    }
    return (NoiseEstimate){mixed->noise.source, total,
                           variance > 0 ? fmax(2 * total * total / variance, 1) : INFINITY};
}

CoefficientCovariance differentiate_covariance(Pool *pool, const MixedFit *mixed,
                                               const Matrix *covariance)
{
    CoefficientCovariance result = {mixed->components, .covariance = covariance};
    for (size_t s = 0; s < STRATUM_COUNT; s++) {
        SCOPED_POOL(scratch);
        Matrix *gradient = matrix_new(pool, covariance->size1, covariance->size1);
        if (mixed->components.covariance[s][s] != 0)
            matrix_multiply("NN", -1, covariance,
                            matrix_new_product(scratch, "NN", mixed->gram_gradient[s], covariance),
                            0, gradient);
        result.covariance_gradient[s] = gradient;
    }
    return result;
}
