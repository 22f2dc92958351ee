#include "factorial/analysis/lack_of_fit.h"

#include <gsl/gsl_cdf.h>
#include <math.h>
#include <string.h>

/* Copies `observations`, replacing run `removed_index` with the last run. */
static Observations remove_observation(Pool *pool, Observations observations, size_t width,
                                       size_t removed_index)
{
    const size_t count = observations.runs.count, last = count - 1;
    uint8_t *levels = COPY(pool, uint8_t, observations.runs.levels, count * width);
    double *values = COPY(pool, double, observations.values, count);
    uint16_t *blocks =
        observations.blocks ? COPY(pool, uint16_t, observations.blocks, count) : nullptr;
    memmove(levels + removed_index * width, levels + last * width, width);
    values[removed_index] = values[last];
    if (blocks)
        blocks[removed_index] = blocks[last];
    return (Observations){{last, levels}, blocks, values};
}

OutlierTest outlier_test_largest_residual(const LeastSquares *fit, Observations observations,
                                          Monitor *monitor)
{
    OutlierTest outlier = {.t = NAN, .p = NAN};
    if (fit->residual.df < 3 || fit->residual.sum <= ROUNDING_FRACTION * fit->total.sum)
        return outlier;
    const size_t worst = outlier.observation = cblas_idamax((int)fit->count, fit->residuals, 1);
    for (size_t r = 0; r < fit->count; r++)
        outlier.tied |=
            r != worst && fabs(fit->residuals[r]) > (1 - 1e-6) * fabs(fit->residuals[worst]);
    SCOPED_POOL(pool);
    const LeastSquares *reduced_fit = least_squares_fit(
        pool, fit->model, remove_observation(pool, observations, fit->model->run_size, worst),
        monitor, nullptr);
    /* Rounded responses can fit exactly by chance; then no test is possible. */
    if (reduced_fit && reduced_fit->residual.sum > ROUNDING_FRACTION * fit->total.sum) {
        const double df = (double)reduced_fit->residual.df;
        const double magnitude =
            sqrt(df * fmax(fit->residual.sum / reduced_fit->residual.sum - 1, 0));
        outlier.t = copysign(magnitude, fit->residuals[worst]);
        outlier.p = fmin(1, 2 * (double)fit->count * gsl_cdf_tdist_Q(magnitude, df));
    }
    return outlier;
}

static const LinearModel *add_two_factor_interactions(Pool *pool, const LinearModel *model)
{
    const size_t width = model->factor_count;
    ModelTerm *terms = NEW(pool, ModelTerm, model->term_count + width * (width - 1) / 2);
    size_t count = model->term_count;
    memcpy(terms, model->terms, count * sizeof *terms);
    for (size_t a = 0; a < width; a++)
        for (size_t b = a + 1; b < width; b++)
            terms[count++] = (ModelTerm){2, {(uint8_t)a, (uint8_t)b}};
    return model_replace_terms(pool, model, terms, count, nullptr);
}

static double get_mean_square(SumOfSquares squares)
{
    return squares.df ? squares.sum / (double)squares.df : 0;
}

static ModelTerm find_largest_added_term(const LinearModel *model, const LeastSquares *extended_fit)
{
    ModelTerm largest = {};
    double max_mean_square = 0;
    for (size_t t = 1; t < extended_fit->model->term_count; t++) {
        const ModelTerm *term = &extended_fit->model->terms[t];
        const double mean_square = get_mean_square(extended_fit->terms[t]);
        if (model_find_term(model, term) == model->term_count && mean_square > max_mean_square) {
            max_mean_square = mean_square;
            largest = *term;
        }
    }
    return largest;
}

OmittedInteractionTest test_omitted_interactions(const LeastSquares *fit, Observations observations,
                                                 size_t max_parameters, Monitor *monitor)
{
    OmittedInteractionTest omitted = {.f = NAN, .p = NAN};
    const double rounding = ROUNDING_FRACTION * fit->total.sum;
    SCOPED_POOL(pool);
    const LinearModel *model = add_two_factor_interactions(pool, fit->model);
    const bool testable = model && model->term_count > fit->model->term_count &&
                          model->parameter_count <= max_parameters && fit->residual.sum > rounding;
    const LeastSquares *extended_fit =
        testable ? least_squares_fit(pool, model, observations, monitor, nullptr) : nullptr;
    if (extended_fit && extended_fit->residual.df && extended_fit->residual.df < fit->residual.df) {
        const double residual_df = (double)extended_fit->residual.df,
                     added_df = (double)fit->residual.df - residual_df;
        omitted.f = fmax(fit->residual.sum / fmax(extended_fit->residual.sum, rounding) - 1, 0) *
                    residual_df / added_df;
        omitted.p = gsl_cdf_fdist_Q(omitted.f, added_df, residual_df);
        omitted.is_estimable = extended_fit->cholesky.rank == model->parameter_count;
        omitted.largest = find_largest_added_term(fit->model, extended_fit);
    }
    return omitted;
}

static const LinearModel *add_curvature_terms(Pool *pool, const LinearModel *model)
{
    const size_t width = model->factor_count;
    ModelTerm *terms = NEW(pool, ModelTerm, model->term_count + width * (width + 1) / 2);
    size_t count = model->term_count;
    memcpy(terms, model->terms, count * sizeof *terms);
    for (size_t a = 0; a < width; a++)
        for (size_t b = a; b < width; b++) {
            const ModelTerm term = {2, {(uint8_t)a, (uint8_t)b}};
            if (model_count_term_factors(model, &term,
                                         a == b ? FACTOR_CONTINUOUS : FACTOR_COMPONENT) == 2)
                terms[count++] = term;
        }
    return model_replace_terms(pool, model, terms, count, nullptr);
}

CurvatureTest test_curvature(const LeastSquares *fit, Observations observations, Monitor *monitor)
{
    CurvatureTest test = {.f = NAN, .p = NAN};
    SCOPED_POOL(pool);
    const LinearModel *model = add_curvature_terms(pool, fit->model);
    const LeastSquares *extended_fit =
        model && model->term_count > fit->model->term_count
            ? least_squares_fit(pool, model, observations, monitor, nullptr)
            : nullptr;
    if (!extended_fit || extended_fit->residual.df >= fit->residual.df)
        return test;
    test.residual = extended_fit->residual;
    test.squares = (SumOfSquares){fit->residual.df - test.residual.df,
                                  fmax(fit->residual.sum - test.residual.sum, 0)};
    const double rounding = ROUNDING_FRACTION * fit->total.sum;
    if (test.residual.df && fit->residual.sum > rounding) {
        test.f = get_mean_square(test.squares) * (double)test.residual.df /
                 fmax(test.residual.sum, rounding);
        test.p = gsl_cdf_fdist_Q(test.f, (double)test.squares.df, (double)test.residual.df);
    }
    return test;
}

/* The leverage is 1 / block size + c' (X'X)^- c, where c is the row minus its block's mean. */
double compute_press(const LeastSquares *fit, Observations observations)
{
    SCOPED_POOL(pool);
    const size_t p = fit->model->parameter_count;
    size_t *sizes = NEW(pool, size_t, UINT16_MAX + 1), *rows = NEW(pool, size_t, UINT16_MAX + 1);
    for (size_t r = 0, block_count = 0; r < fit->count; r++) {
        const size_t block = observations.blocks ? observations.blocks[r] : 0;
        if (!sizes[block]++)
            rows[block] = block_count++;
    }
    double *row = NEW(pool, double, p), sum = 0;
    for (size_t r = 0; r < fit->count; r++) {
        SCOPED_POOL(scratch);
        const size_t block = observations.blocks ? observations.blocks[r] : 0;
        model_compute_row(fit->model, model_get_run(fit->model, observations.runs, r), row);
        cblas_daxpy((int)p, -1, &AT(fit->block_means, rows[block], 0), 1, row, 1);
        const double *whitened = semidefinite_whiten(scratch, &fit->cholesky, row);
        const double complement =
            1 - 1 / (double)sizes[block] - cblas_ddot((int)p, whitened, 1, whitened, 1);
        sum += complement > 1e-8 ? pow(fit->residuals[r] / complement, 2) : NAN;
    }
    return sum;
}

bool is_log_fit_better(const LeastSquares *fit, Observations logs, Monitor *monitor)
{
    SCOPED_POOL(pool);
    const LeastSquares *log_fit = least_squares_fit(pool, fit->model, logs, monitor, nullptr);
    return log_fit && (double)fit->residual.df * (log(fit->residual.sum / log_fit->residual.sum) -
                                                  2 * log_fit->response_mean) >
                          10;
}

size_t find_strongest_term(const LeastSquares *fit, size_t order)
{
    size_t best = 0;
    for (size_t t = 1; t < fit->model->term_count; t++)
        if (fit->model->terms[t].order == order &&
            (!best || get_mean_square(fit->terms[t]) > get_mean_square(fit->terms[best])))
            best = t;
    return best;
}

double fit_get_effect_scale(const LeastSquares *fit)
{
    const LinearModel *model = fit->model;
    double count = 0;
    for (size_t t = 1; t < model->term_count && model->terms[t].order == 1; t++)
        if (model_count_term_factors(model, &model->terms[t], FACTOR_CONTINUOUS))
            count = fmax(count, AT(fit->gram, model->term_offsets[t], model->term_offsets[t]));
    return 2 / sqrt(count > 0 ? count : (double)fit->count);
}
