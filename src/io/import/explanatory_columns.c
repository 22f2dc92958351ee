/* Tests each unused subject-level column against two summaries of a subject's curve. */
#include "io/import/curve_arms.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

constexpr size_t MAX_TESTED_COLUMNS = 50;
constexpr size_t TIME_BIN_COUNT = 32;
constexpr size_t MAX_NUMERIC_LEVELS = 6; /* a numeric column with more is regressed on */
constexpr size_t MIN_RESIDUAL_DF = 3;

static constexpr double MIN_EXPLAINED_FRACTION = 0.1;
static constexpr double MAX_P_VALUE = 0.02;

/* Per subject: the mean residual, and the mean product of the residual with the time about the
 * subject's mean time. Residuals are about the mean of the arm in a bin of times. NaN if the
 * subject has no measurements. */
typedef struct {
    double *levels, *trends;
} SubjectSummaries;

static bool is_measured(const CurveCells *cells, size_t cell)
{
    return !isnan(cells->times[cell] + cells->values[cell]);
}

static SubjectSummaries summarize_subjects(Pool *pool, const CurveCells *cells, const GpArms *arms)
{
    double first = INFINITY, last = -INFINITY;
    for (size_t cell = 0; cell < cells->count; cell++) {
        first = fmin(first, cells->times[cell]);
        last = fmax(last, cells->times[cell]);
    }
    constexpr size_t total_bin_count = (MAX_ARMS + 1) * TIME_BIN_COUNT;
    double *means = NEW(pool, double, total_bin_count), *sizes = NEW(pool, double, total_bin_count);
    double *counts = NEW(pool, double, cells->subject_count);
    double *mean_times = NEW(pool, double, cells->subject_count);
    uint16_t *bins = NEW(pool, uint16_t, cells->count);
    for (size_t cell = 0; cell < cells->count; cell++) {
        if (!is_measured(cells, cell))
            continue;
        const size_t i = cells->subject[cell],
                     arm = arms->count ? MIN(arms->arm_indices[i], MAX_ARMS) : 0;
        const double fraction = (cells->times[cell] - first) / (last - first);
        const size_t bin =
            arm * TIME_BIN_COUNT +
            (isfinite(fraction) ? (size_t)round(fraction * (TIME_BIN_COUNT - 1)) : 0);
        bins[cell] = (uint16_t)bin;
        means[bin] += (cells->values[cell] - means[bin]) / ++sizes[bin];
        mean_times[i] += (cells->times[cell] - mean_times[i]) / ++counts[i];
    }
    const SubjectSummaries summaries = {NEW(pool, double, cells->subject_count),
                                        NEW(pool, double, cells->subject_count)};
    for (size_t cell = 0; cell < cells->count; cell++)
        if (is_measured(cells, cell)) {
            const size_t i = cells->subject[cell];
            const double residual = cells->values[cell] - means[bins[cell]];
            summaries.levels[i] += residual;
            summaries.trends[i] += residual * (cells->times[cell] - mean_times[i]);
        }
    for (size_t i = 0; i < cells->subject_count; i++) {
        summaries.levels[i] = counts[i] > 0 ? summaries.levels[i] / counts[i] : NAN;
        summaries.trends[i] = counts[i] > 1 ? summaries.trends[i] / counts[i] : NAN;
    }
    return summaries;
}

/* A column's value for each subject, NaN if missing: a number, or else a level index. */
typedef struct {
    size_t subject_count, level_count;
    const double *values;
} Predictor;

static Predictor read_predictor(Pool *pool, const CurveFile *file, size_t column,
                                const size_t *rows)
{
    const size_t count = file->cells->subject_count;
    InternTable levels = {.pool = pool};
    double *values = NEW(pool, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] =
            rows[i] == NOT_FOUND
                ? NAN
                : (double)intern_add_string(&levels, table_get_text(file->table, rows[i], column));
    const double *numbers = levels.count > MAX_NUMERIC_LEVELS
                                ? table_read_numbers(pool, file->table, column, nullptr)
                                : nullptr;
    for (size_t i = 0; numbers && i < count; i++)
        values[i] = rows[i] == NOT_FOUND ? NAN : numbers[rows[i]];
    return (Predictor){count, numbers ? 0 : levels.count, values};
}

/* Returns the adjusted R^2 of `scores` on `predictor`, or 0 if its F test is not significant.
 * Writes the residuals unless `residuals` is nullptr; it may be `scores`. */
static double regress_scores(Pool *pool, Predictor predictor, const double *scores,
                             double *residuals)
{
    double count = 0, mean = 0, predictor_mean = 0;
    for (size_t i = 0; i < predictor.subject_count; i++)
        if (!isnan(scores[i] + predictor.values[i])) {
            mean += (scores[i] - mean) / ++count;
            predictor_mean += (predictor.values[i] - predictor_mean) / count;
        }
    /* Per term: the sums of x y and x x, where x is the centred number or a level's indicator. */
    const size_t term_count = MAX(predictor.level_count, 1);
    double *products = NEW(pool, double, term_count), *squares = NEW(pool, double, term_count);
    double total = 0, explained = 0, df = predictor.level_count ? -1 : 0;
    for (size_t i = 0; i < predictor.subject_count; i++)
        if (!isnan(scores[i] + predictor.values[i])) {
            const size_t term = predictor.level_count ? (size_t)predictor.values[i] : 0;
            const double x = predictor.level_count ? 1 : predictor.values[i] - predictor_mean;
            products[term] += x * (scores[i] - mean);
            squares[term] += x * x;
            total += pow(scores[i] - mean, 2);
        }
    for (size_t term = 0; term < term_count; term++)
        if (squares[term] > 0) {
            explained += pow(products[term], 2) / squares[term];
            df++;
        }
    for (size_t i = 0; residuals && i < predictor.subject_count; i++)
        if (!isnan(scores[i] + predictor.values[i])) {
            const size_t term = predictor.level_count ? (size_t)predictor.values[i] : 0;
            const double x = predictor.level_count ? 1 : predictor.values[i] - predictor_mean;
            residuals[i] = scores[i] - (squares[term] > 0 ? x * products[term] / squares[term] : 0);
        }
    const double residual_df = count - 1 - df;
    if (df < 1 || residual_df < fmax(MIN_RESIDUAL_DF, df) || !isnormal(total) ||
        !isfinite(explained))
        return 0;
    const double residual_variance = fmax(total - explained, 1e-12 * total) / residual_df;
    return gsl_cdf_fdist_Q(explained / df / residual_variance, df, residual_df) < MAX_P_VALUE
               ? 1 - residual_variance * (count - 1) / total
               : 0;
}

/* Removes from `summaries` what each covariate explains, one after another. */
static void adjust_for_covariates(Pool *pool, const GpArms *arms, SubjectSummaries summaries)
{
    double *values = NEW(pool, double, arms->subject_count);
    for (size_t c = 0; c < arms->covariate_count; c++) {
        for (size_t i = 0; i < arms->subject_count; i++)
            values[i] = arms->covariate_values[i * arms->covariate_count + c];
        const Predictor predictor = {arms->subject_count, arms->covariates[c].level_count, values};
        regress_scores(pool, predictor, summaries.levels, summaries.levels);
        regress_scores(pool, predictor, summaries.trends, summaries.trends);
    }
}

const ExplanatoryColumn *find_explanatory_columns(Pool *pool, const CurveFile *file,
                                                  const GpArms *arms, size_t *count)
{
    SCOPED_POOL(scratch);
    const Table *table = file->table;
    ExplanatoryColumn *found = NEW(pool, ExplanatoryColumn, MAX_TESTED_COLUMNS);
    SubjectSummaries summaries = {};
    *count = 0;
    if (file->columns->format == FORMAT_TRANSPOSED)
        return found;
    for (size_t column = 0, tested_count = 0;
         column < table->column_count && tested_count < MAX_TESTED_COLUMNS; column++) {
        if (file->is_used[column])
            continue;
        tested_count++;
        SCOPED_POOL(column_pool);
        const size_t *rows = find_subject_rows(column_pool, file, column, &(size_t){});
        if (!rows)
            continue;
        if (!summaries.levels) {
            summaries = summarize_subjects(scratch, file->cells, arms);
            adjust_for_covariates(scratch, arms, summaries);
        }
        const Predictor predictor = read_predictor(column_pool, file, column, rows);
        const double fraction =
            fmax(regress_scores(column_pool, predictor, summaries.levels, nullptr),
                 regress_scores(column_pool, predictor, summaries.trends, nullptr));
        if (fraction >= MIN_EXPLAINED_FRACTION)
            found[(*count)++] = (ExplanatoryColumn){pool_copy_string(pool, table->names[column]),
                                                    predictor.level_count, fraction};
    }
    return found;
}
