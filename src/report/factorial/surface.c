#include "report/factorial/surface.h"

#include "factorial/analysis/lack_of_fit.h"
#include "report/factorial/diagnostics.h"
#include "study/factorial_region.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

static constexpr size_t MAX_SHOWN_COEFFICIENTS = 70;
static constexpr double CURVATURE_LEVEL = 0.05;
static constexpr double MAX_PRESS_COST = 1e9; /* runs x parameters^2 */

void report_region(Call *call)
{
    const Factors factors = call->study->factorial.factors;
    if (!factors_have_region(factors))
        return;
    StringBuffer sum = {.pool = call->scratch};
    for (size_t f = 0; f < factors.count; f++)
        if (factors.items[f].range.kind == FACTOR_COMPONENT)
            buffer_append_item(&sum, " + ", factors.items[f].name);
    if (sum.length) {
        result_add_number(call->result, "mixture_total", nullptr, factors.mixture_total, nullptr);
        result_add_string(
            call->result, nullptr, "mixture",
            pool_format(call->scratch, "%s = %.12g", sum.bytes, factors.mixture_total));
    }
    const char **texts = NEW(call->scratch, const char *, factors.constraint_count);
    for (size_t c = 0; c < factors.constraint_count; c++) {
        texts[c] = format_constraint(call->scratch, factors, &factors.constraints[c]);
        result_add_string(call->result, nullptr, "constraint", texts[c]);
    }
    result_add_json(call->result, "constraints",
                    json_encode_texts(texts, factors.constraint_count));
}

static size_t count_runs_outside(const FactorialStudy *study, Runs runs, bool is_measured)
{
    size_t count = 0;
    for (size_t r = 0; study->layout->region && r < runs.count; r++)
        count += !factors_check_run(study->factors, model_get_run(study->layout, runs, r),
                                    is_measured, nullptr);
    return count;
}

void warn_about_runs_outside_region(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    const size_t observed_count = count_runs_outside(study, study->data.runs, true);
    size_t planned_count =
        study->design ? count_runs_outside(study, study->design->runs, false) : 0;
    for (size_t i = 0; i < study->pending.count; i++)
        planned_count += count_runs_outside(study, study->pending.items[i].runs, false);
    if (observed_count)
        result_add_note(call->result,
                        "The fit still uses the %zu observation%s outside this region.",
                        observed_count, get_plural_suffix(observed_count));
    if (planned_count)
        result_warn(call->result, "The design has %zu run%s outside this region; make it again.",
                    planned_count, get_plural_suffix(planned_count));
}

void warn_about_axial_runs(Call *call, Runs runs, bool is_measured)
{
    const FactorialStudy *study = &call->study->factorial;
    const uint8_t *first = nullptr;
    size_t count = 0;
    for (size_t r = 0; study->layout->region && r < runs.count; r++) {
        const uint8_t *run = model_get_run(study->layout, runs, r);
        if (is_run_beyond_ranges(study->factors, run, is_measured) &&
            factors_check_run(study->factors, run, is_measured, nullptr) && !count++)
            first = run;
    }
    if (count)
        result_warn(call->result,
                    "Accepted %zu axial run%s outside the factors' ranges, the first at %s.", count,
                    get_plural_suffix(count), format_run(call->scratch, study->factors, first));
}

static PosteriorEstimate estimate_coefficient(const EffectPosterior *posterior,
                                              Coefficients coefficients, size_t index)
{
    PosteriorEstimate estimate = posterior_estimate_contrast(
        posterior, 0, &AT(coefficients.weights, index, 0), posterior->model->parameter_count);
    if (fabs(estimate.mean) < 1e-11 * estimate.sd)
        estimate.mean = 0;
    return estimate;
}

/* One row per natural coefficient; the first rows have a coded one too. */
typedef struct {
    const char *name;
    PosteriorEstimate coded, natural;
    bool is_intercept;
} CoefficientRow;

static const CoefficientRow *list_coefficient_rows(Call *call, const EffectPosterior *posterior,
                                                   size_t *count)
{
    SCOPED_POOL(pool);
    const Coefficients coded = model_list_coded_coefficients(pool, posterior->model),
                       natural = model_list_natural_coefficients(pool, posterior->model);
    CoefficientRow *rows = NEW(call->scratch, CoefficientRow, natural.count);
    for (size_t c = 0; c < natural.count; c++) {
        const bool is_intercept = !natural.items[c].term.order;
        rows[c] = (CoefficientRow){is_intercept ? "intercept"
                                                : format_coefficient(call->scratch,
                                                                     call->study->factorial.factors,
                                                                     &natural.items[c]),
                                   c < coded.count ? estimate_coefficient(posterior, coded, c)
                                                   : (PosteriorEstimate){.mean = NAN, .sd = NAN},
                                   estimate_coefficient(posterior, natural, c), is_intercept};
    }
    *count = natural.count;
    return rows;
}

static void explain_coding(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    const bool has_continuous = factors_count_kind(study->factors, FACTOR_CONTINUOUS);
    result_add_note(call->result,
                    "Estimates are coefficients%s%s%s; natural is the same polynomial in the "
                    "factors' own units.",
                    model_has_mixture(study->layout) ? " of Scheffe's polynomial in proportions"
                                                     : "",
                    has_continuous ? ", with each range coded from -1 to 1" : "",
                    factors_count_kind(study->factors, FACTOR_CATEGORICAL)
                        ? ", and a last level is minus the sum of the others"
                        : "");
}

/* A component's linear coefficient is the response to that component alone, so 0 is no reference.
 */
static bool is_clear(const LinearModel *model, const CoefficientRow *row,
                     const Coefficient *coefficient, const FactorialAnalysis *analysis)
{
    return !row->is_intercept && !model_is_blending_term(model, &coefficient->term) &&
           fabs(row->coded.mean) > compute_margin(analysis, row->coded);
}

void report_coefficients(Call *call, const FactorialAnalysis *analysis)
{
    const LinearModel *model = analysis->posterior->model;
    static const char *const columns[] = {"term",  "estimate", "sd",     "lower",
                                          "upper", "clear",    "natural"};
    size_t count;
    const CoefficientRow *rows = list_coefficient_rows(call, analysis->posterior, &count);
    const Coefficients coded = model_list_coded_coefficients(call->scratch, model);
    ResultTable *table = result_add_table(call->result, "coefficients", columns, COUNT_OF(columns),
                                          MAX_SHOWN_COEFFICIENTS);
    for (size_t c = 0; c < count; c++) {
        const PosteriorEstimate estimate = rows[c].coded;
        cell_add_string(table, rows[c].name);
        cell_add_number(table, estimate.mean);
        cell_add_number(table, estimate.sd);
        cell_add_number(table, estimate.mean - compute_margin(analysis, estimate));
        cell_add_number(table, estimate.mean + compute_margin(analysis, estimate));
        cell_add_string(
            table,
            c < coded.count && is_clear(model, &rows[c], &coded.items[c], analysis) ? "*" : "");
        cell_add_number(table, rows[c].natural.mean);
    }
    explain_coding(call);
    if (model_is_polynomial(model))
        result_add_note(call->result,
                        "Intervals are %g%%; * marks one that leaves out zero. `export effects` "
                        "writes more digits.",
                        100 * analysis->level);
}

size_t write_coefficients_csv(Call *call, const FactorialAnalysis *analysis, CsvWriter *csv)
{
    static const char *const columns[] = {"term",  "estimate", "sd",        "lower",
                                          "upper", "natural",  "natural_sd"};
    size_t count;
    const CoefficientRow *rows = list_coefficient_rows(call, analysis->posterior, &count);
    csv_add_row(csv, columns, COUNT_OF(columns));
    for (const CoefficientRow *row = rows; row < rows + count; row++) {
        csv_add_text(csv, row->name);
        csv_add_rounded(csv, row->coded.mean);
        csv_add_rounded(csv, row->coded.sd);
        csv_add_rounded(csv, row->coded.mean - compute_margin(analysis, row->coded));
        csv_add_rounded(csv, row->coded.mean + compute_margin(analysis, row->coded));
        csv_add_number(csv, row->natural.mean); /* these cancel, so they need every digit */
        csv_add_rounded(csv, row->natural.sd);
        csv_end_row(csv);
    }
    report_noise_conflict(call, analysis->posterior);
    return count;
}

void report_scheffe_moments(Call *call, const EffectPosterior *posterior)
{
    Pool *pool = call->scratch;
    const Coefficients coded = model_list_coded_coefficients(pool, posterior->model);
    Matrix *covariance = matrix_new_product(
        pool, "NT", matrix_new_product(pool, "NN", coded.weights, posterior->covariance),
        coded.weights);
    const char **names = NEW(pool, const char *, coded.count);
    double *mean = NEW(pool, double, coded.count);
    for (size_t c = 0; c < coded.count; c++) {
        names[c] = format_coefficient(pool, call->study->factorial.factors, &coded.items[c]);
        mean[c] = estimate_coefficient(posterior, coded, c).mean;
        for (size_t j = 0; isnan(mean[c]) && j < coded.count; j++)
            AT(covariance, c, j) = AT(covariance, j, c) = NAN;
    }
    result_add_json(call->result, "names", json_encode_texts(names, coded.count));
    result_add_numbers(call->result, "mean", mean, coded.count);
    result_add_matrix(call->result, "covariance", nullptr, covariance, nullptr, nullptr);
}

void report_least_squares_coefficients(Call *call, const LeastSquares *fit)
{
    const double df = (double)fit->residual.df, p = (double)fit->model->parameter_count;
    Observations observations;
    const bool has_press =
        df > 0 && (double)fit->count * p * p < MAX_PRESS_COST &&
        get_transformed_data(call->scratch, &call->study->factorial, &observations, nullptr);
    const double press = has_press ? compute_press(fit, observations) : NAN;
    result_add_number(call->result, "adjusted_r_squared", "adjusted",
                      df > 0 ? 1 - fit->residual.sum / df * (double)fit->total.df / fit->total.sum
                             : NAN,
                      nullptr);
    result_add_number(call->result, "predicted_r_squared", "predicted", 1 - press / fit->total.sum,
                      "from leaving out one run at a time");
    result_add_number(call->result, "press", nullptr, press, nullptr);
    const EffectPosterior *flat =
        posterior_new(call->scratch, fit, &(EffectPrior){.kind = PRIOR_FLAT}, NAN);
    static const char *const columns[] = {"term", "estimate", "se", "t", "p", "natural"};
    size_t count;
    const CoefficientRow *rows = list_coefficient_rows(call, flat, &count);
    ResultTable *table = result_add_table(call->result, "coefficients", columns, COUNT_OF(columns),
                                          MAX_SHOWN_COEFFICIENTS);
    for (const CoefficientRow *row = rows; row < rows + count; row++) {
        const double se = flat->noise.source == NOISE_RESIDUALS ? row->coded.sd : NAN,
                     t = row->coded.mean / se;
        cell_add_string(table, row->name);
        cell_add_number(table, row->coded.mean);
        cell_add_number(table, se);
        cell_add_number(table, t);
        cell_add_number(table, isfinite(t) ? 2 * gsl_cdf_tdist_Q(fabs(t), df) : NAN);
        cell_add_number(table, row->natural.mean);
    }
    explain_coding(call);
}

void report_curvature(Call *call, const LeastSquares *fit, bool always)
{
    Observations observations;
    if (!fit->model->region || !fit->residual.df || fit->mixed ||
        !get_transformed_data(call->scratch, &call->study->factorial, &observations, nullptr))
        return;
    const CurvatureTest test = test_curvature(fit, observations, call->monitor);
    const bool is_significant = test.p < CURVATURE_LEVEL;
    if (isnan(test.p) || !(always || is_significant))
        return;
    result_add_json(call->result, "curvature",
                    json_pack("{so sI sI so so}", "squares", number_to_json(test.squares.sum), "df",
                              (json_int_t)test.squares.df, "denominator_df",
                              (json_int_t)test.residual.df, "F", number_to_json(test.f), "p",
                              number_to_json(test.p)));
    const char *summary =
        pool_format(call->scratch, "F = %s on %zu and %zu degrees of freedom, p = %s",
                    format_number_brief(test.f).text, test.squares.df, test.residual.df,
                    format_number_brief(test.p).text);
    if (is_significant)
        result_warn(call->result,
                    "The data show curvature that the terms leave out (%s). Try `terms quadratic`, "
                    "with more runs if it needs them.",
                    summary);
    else
        result_add_note(call->result, "No significant curvature: %s.", summary);
}
