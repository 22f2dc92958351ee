#include "gp/fit/outliers.h"

#include <gsl/gsl_math.h>
#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdlib.h>

static constexpr size_t MIN_SUBJECT_COUNT = 5;
static constexpr size_t MIN_ROW_COUNT = 15;
static constexpr size_t MIN_BIN_SIZE = 5;
static constexpr size_t MAX_BIN_COUNT = 400;
static constexpr size_t MAX_SAMPLE_SIZE = 8000;

/* Large data are screened in blocks of subjects, which bounds the memory. */
static constexpr size_t BLOCK_ROW_COUNT = 200000;
static constexpr size_t MIN_BLOCK_SUBJECT_COUNT = 100;

/* An outlier scores at least MIN_SCORE, and MIN_GAP times as much as every inlier. */
static constexpr double MIN_SCORE = 8;
static constexpr double MIN_GAP = 2;

/* A high value must reach this score on the log scale too; otherwise skewness explains it. */
static constexpr double MIN_LOG_SCORE = 4;

/* Larger fractions of the subjects or rows are a feature of the population. */
static constexpr double MAX_SUBJECT_FRACTION = 0.05;
static constexpr double MAX_ROW_FRACTION = 0.03;

/* A subject with a covariate beyond this many sd, such as a rare category, may deviate by its
 * effect, which medians do not remove. */
static constexpr double MAX_COVARIATE_SCORE = 2.5;

/* Lower bound of the scale at one time, as a fraction of the scale over all times. */
static constexpr double MIN_SCALE_FRACTION = 0.3;

/* A sample of the rows in order of time, cut into bins that never split a time. */
typedef struct {
    const GpData *data;
    size_t *rows;
    size_t *bin_starts; /* offsets into `rows`, with one more for the end */
    Times centres;      /* the median time of each bin */
    double *buffer;     /* holds one number per sampled row, or per visit of a subject */
} TimeBins;

static TimeBins create_bins(Pool *pool, const GpData *data, size_t min_size)
{
    const size_t count = data->count < MAX_SAMPLE_SIZE ? data->count : MAX_SAMPLE_SIZE;
    size_t *sample = NEW(pool, size_t, count), *rows = NEW(pool, size_t, count);
    double *times = NEW(pool, double, count + data->max_visit_count);
    for (size_t i = 0; i < count; i++) {
        /* The golden ratio avoids the period of a common schedule. */
        sample[i] = count == data->count
                        ? i
                        : (size_t)(fmod((double)i * (sqrt(5) - 1) / 2, 1) * (double)data->count);
        times[i] = data->times[sample[i]];
    }
    gsl_sort_index(rows, times, 1, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = sample[rows[i]];

    const size_t bin_size = (size_t)fmax((double)min_size, (double)count / MAX_BIN_COUNT);
    size_t *starts = NEW(pool, size_t, count + 1), bin_count = 0;
    double *centres = NEW(pool, double, count);
    for (size_t end = 1; end <= count; end++) {
        const size_t start = starts[bin_count];
        if (end < count && (end - start < bin_size || count - end < min_size ||
                            data->times[rows[end]] == data->times[rows[end - 1]]))
            continue;
        centres[bin_count] = data->times[rows[(start + end) / 2]];
        starts[++bin_count] = end;
    }
    return (TimeBins){data, rows, starts, {bin_count, centres}, times};
}

/* Returns a quantile of `values`, or of their absolute values, over bins first .. end - 1.
 * NaN values are skipped; the result is 0 if there are no others. */
static double compute_quantile(const TimeBins *bins, const double *values, size_t first, size_t end,
                               double probability, bool is_absolute)
{
    size_t count = 0;
    for (size_t i = bins->bin_starts[first]; i < bins->bin_starts[end]; i++) {
        const double value = values[bins->rows[i]];
        if (!isnan(value))
            bins->buffer[count++] = is_absolute ? fabs(value) : value;
    }
    return count ? gsl_stats_select(bins->buffer, 1, count,
                                    (size_t)(probability * (double)(count - 1) + 0.5))
                 : 0;
}

static double interpolate_linearly(Times times, const double *values, double time)
{
    const size_t next = times_find_lower_bound(times, time);
    if (!next || next == times.count)
        return values[next ? next - 1 : 0];
    return values[next] + (values[next - 1] - values[next]) * (times.items[next] - time) /
                              (times.items[next] - times.items[next - 1]);
}

/* Returns the per-bin values interpolated linearly at every row, and constant beyond the ends. */
static double *interpolate_bins(Pool *pool, const TimeBins *bins, const double *values)
{
    const Times centres = bins->centres;
    double *result = NEW(pool, double, bins->data->count);
    /* Most studies repeat a few times, so the latest result for each hash of a time is reused. */
    struct {
        double time, value;
    } cache[256];
    for (size_t slot = 0; slot < COUNT_OF(cache); slot++)
        cache[slot].time = NAN;
    for (size_t row = 0; row < bins->data->count; row++) {
        const double time = bins->data->times[row];
        uint64_t bits;
        memcpy(&bits, &time, sizeof bits);
        const size_t slot = bits * UINT64_C(0x9e3779b97f4a7c15) >> 56;
        if (cache[slot].time != time) {
            cache[slot].time = time;
            cache[slot].value = interpolate_linearly(centres, values, time);
        }
        result[row] = cache[slot].value;
    }
    return result;
}

/* Returns `values` less their median at the time of each row. */
static double *subtract_medians(Pool *pool, const TimeBins *bins, const double *values)
{
    double *medians = NEW(pool, double, bins->centres.count);
    for (size_t bin = 0; bin < bins->centres.count; bin++)
        medians[bin] = compute_quantile(bins, values, bin, bin + 1, 0.5, false);
    double *residuals = interpolate_bins(pool, bins, medians);
    for (size_t row = 0; row < bins->data->count; row++)
        residuals[row] = values[row] - residuals[row];
    return residuals;
}

/* Subtracts from `residuals` their medians within `arm`. Where subjects share visit times, each
 * time is a bin of its own, however few subjects the arm has. */
static void subtract_arm_medians(const GpData *data, size_t arm, double *residuals)
{
    SCOPED_POOL(pool);
    size_t *subjects = NEW(pool, size_t, data->subject_count), count = 0;
    for (size_t i = 0; i < data->subject_count; i++)
        if (data->regressors.arms[i] == arm)
            subjects[count++] = i;
    if (!count)
        return;
    const GpData *subset = gp_data_select_subjects(pool, data, subjects, count);
    double *values = NEW(pool, double, subset->count);
    for (size_t s = 0; s < count; s++)
        memcpy(values + subset->row_offsets[s], residuals + data->row_offsets[subjects[s]],
               gp_count_visits(subset, s) * sizeof *values);
    const bool has_shared_times = data->count >= MIN_BIN_SIZE * data->distinct_count;
    const TimeBins bins =
        create_bins(pool, subset, has_shared_times ? 1 : MIN(count, MIN_BIN_SIZE));
    values = subtract_medians(pool, &bins, values);
    for (size_t s = 0; s < count; s++)
        memcpy(residuals + data->row_offsets[subjects[s]], values + subset->row_offsets[s],
               gp_count_visits(subset, s) * sizeof *values);
}

/* Returns the robust sd of `deviations` near the time of each row: the 80% quantile of their
 * absolute values in three adjacent bins or more, scaled as for a normal distribution. */
static double *estimate_scales(Pool *pool, const TimeBins *bins, const double *deviations)
{
    constexpr double probability = 0.8;
    constexpr double normal_quantile = 1.2816;
    constexpr size_t min_window_size = 20;
    const size_t count = bins->centres.count;
    const double overall = compute_quantile(bins, deviations, 0, count, probability, true);
    double *scales = NEW(pool, double, count);
    for (size_t bin = 0; bin < count; bin++) {
        size_t first = bin, end = bin + 1;
        do {
            first -= first > 0;
            end += end < count;
        } while (end - first < count &&
                 bins->bin_starts[end] - bins->bin_starts[first] < min_window_size);
        double quantile = compute_quantile(bins, deviations, first, end, probability, true);
        if (bins->bin_starts[bin + 1] - bins->bin_starts[bin] >= 2 * MIN_BIN_SIZE)
            quantile =
                fmax(quantile, compute_quantile(bins, deviations, bin, bin + 1, probability, true));
        /* Where most deviations tie at 0 there is no scale, and no score. */
        scales[bin] =
            overall > 0 ? fmax(quantile, MIN_SCALE_FRACTION * overall) / normal_quantile : NAN;
    }
    return interpolate_bins(pool, bins, scales);
}

typedef enum {
    TEST_SUBJECT_LEVEL,     /* the median of a subject's TEST_VALUE_LEVEL scores */
    TEST_SUBJECT_ROUGHNESS, /* the median of a subject's changes between visits */
    TEST_VALUE_LEVEL,       /* a value against the median at its time */
    TEST_VALUE_SPIKE,       /* a value against the subject's neighbouring visits */
    TEST_COUNT,
} OutlierStatistic;

/* For each test, a score per subject or per row; 0 or NaN where it does not apply. */
typedef struct {
    double *by_test[TEST_COUNT];
} OutlierScores;

/* Returns the distance of residuals[index] from the range of its two nearest visits, divided by the
 * largest of their `scales`. At either end, the range includes their linear extrapolation. So the
 * neighbour of a spike is not a spike. */
static double score_spike(const double *residuals, const double *scales, size_t count, size_t index)
{
    const bool is_first = index == 0, is_last = index + 1 == count;
    const size_t near = is_first ? 1 : index - 1;
    const size_t far = is_first ? 2 : is_last ? index - 2 : index + 1;
    const double extended =
        residuals[near] + (is_first || is_last) * (residuals[near] - residuals[far]);
    const double distance = GSL_MAX(GSL_MIN(residuals[far], extended) - residuals[index],
                                    residuals[index] - GSL_MAX(residuals[far], extended));
    return distance / GSL_MAX(scales[index], GSL_MAX(scales[near], scales[far]));
}

/* Returns the lower median of `scores`, which it reorders; or 0 if that is too low to matter. */
static double select_high_median(double *scores, size_t count)
{
    size_t high_count = 0;
    for (size_t i = 0; i < count; i++)
        high_count += scores[i] >= MIN(MIN_SCORE / MIN_GAP, MIN_LOG_SCORE);
    return 2 * high_count > count ? gsl_stats_select(scores, 1, count, (count - 1) / 2) : 0;
}

static OutlierScores compute_scores(Pool *pool, const TimeBins *bins, const double *values)
{
    const GpData *data = bins->data;
    double *residuals = subtract_medians(pool, bins, values);
    for (size_t arm = 0; arm < data->regressors.arm_count; arm++)
        subtract_arm_medians(data, arm, residuals);
    double *changes = NEW(pool, double, data->count);
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++)
            changes[row] = row > data->row_offsets[i] ? residuals[row] - residuals[row - 1] : NAN;
    double *levels = estimate_scales(pool, bins, residuals); /* overwritten by the scores */
    const double *change_scales = estimate_scales(pool, bins, changes);
    double *spikes = NEW(pool, double, data->count);
    double *subject_levels = NEW(pool, double, data->subject_count);
    double *roughness = NEW(pool, double, data->subject_count);
    for (size_t i = 0; i < data->subject_count; i++) {
        const size_t first = data->row_offsets[i], count = gp_count_visits(data, i);
        for (size_t visit = 0, row = first; visit < count; visit++, row++) {
            bins->buffer[visit] = levels[row] = fabs(residuals[row]) / levels[row];
            changes[row] = fabs(changes[row]) / change_scales[row];
            if (count > 2)
                spikes[row] = score_spike(residuals + first, change_scales + first, count, visit);
        }
        subject_levels[i] = select_high_median(bins->buffer, count);
        /* One spike makes two changes, which must not reach the median. */
        if (count > 5)
            roughness[i] = select_high_median(changes + first + 1, count - 1);
    }
    return (OutlierScores){{subject_levels, roughness, levels, spikes}};
}

/* Returns the scores of the logarithms of the values, offset to allow zeros; or the scores
 * `unchanged` if more than 5% of the values are negative. */
static OutlierScores compute_log_scores(Pool *pool, const TimeBins *bins, OutlierScores unchanged)
{
    const GpData *data = bins->data;
    const size_t bin_count = bins->centres.count;
    const double offset = compute_quantile(bins, data->values, 0, bin_count, 0.8, false) / 50;
    if (!(offset > 0) || compute_quantile(bins, data->values, 0, bin_count, 0.05, false) < 0)
        return unchanged;
    double *logarithms = NEW(pool, double, data->count);
    for (size_t row = 0; row < data->count; row++)
        logarithms[row] = log(fmax(data->values[row], 0) + offset);
    return compute_scores(pool, bins, logarithms);
}

static int compare_scores_descending(const void *left, const void *right)
{
    const GpOutlier *a = left, *b = right;
    return a->score != b->score ? (a->score < b->score) - (a->score > b->score)
                                : (a->row > b->row) - (a->row < b->row);
}

typedef struct {
    Pool *scratch;
    TimeBins bins;
    OutlierScores scores, log_scores; /* the second is computed on first use */
    bool *is_outlying_row;
    size_t count;
    GpOutlier *items;
} OutlierSearch;

/* Lists, in descending order of score, the unflagged subjects or rows that could be outliers or
 * close the gap below them. */
static GpOutlier *list_candidates(const OutlierSearch *search, OutlierStatistic test, size_t *count)
{
    const GpData *data = search->bins.data;
    const bool is_subject = test < TEST_VALUE_LEVEL;
    GpOutlier *candidates = nullptr;
    size_t capacity = *count = 0;
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++) {
            const double score = search->scores.by_test[test][is_subject ? i : row];
            if (score > MIN_SCORE / MIN_GAP && !search->is_outlying_row[row]) {
                if (*count == capacity)
                    candidates = RESIZE(search->scratch, GpOutlier, candidates,
                                        capacity = 2 * capacity + 16);
                candidates[(*count)++] = (GpOutlier){i, is_subject ? NOT_FOUND : row, score};
            }
            if (is_subject)
                break;
        }
    if (candidates)
        qsort(candidates, *count, sizeof *candidates, compare_scores_descending);
    return candidates;
}

static size_t count_inlying_rows(const OutlierSearch *search, size_t subject)
{
    const GpData *data = search->bins.data;
    size_t count = 0;
    for (size_t row = data->row_offsets[subject]; row < data->row_offsets[subject + 1]; row++)
        count += !search->is_outlying_row[row];
    return count;
}

static bool has_extreme_covariate(const GpRegressors *regressors, size_t subject)
{
    const size_t width = regressors->covariate_count;
    for (size_t j = 0; j < width; j++)
        if (fabs(regressors->covariates[subject * width + j]) > MAX_COVARIATE_SCORE)
            return true;
    return false;
}

/* Flags the candidates above the lowest gap among the first `max_count`. */
static void apply_test(OutlierSearch *search, OutlierStatistic test, size_t max_count)
{
    const GpData *data = search->bins.data;
    size_t count, outlier_count = 0;
    const GpOutlier *candidates = list_candidates(search, test, &count);
    for (size_t i = 0; i < count && i < max_count && candidates[i].score >= MIN_SCORE; i++)
        if (i + 1 == count || candidates[i].score >= MIN_GAP * candidates[i + 1].score)
            outlier_count = i + 1;
    if (outlier_count && !search->log_scores.by_test[0])
        search->log_scores = compute_log_scores(search->scratch, &search->bins, search->scores);
    for (size_t i = 0; i < outlier_count; i++) {
        const GpOutlier outlier = candidates[i];
        const bool is_subject = outlier.row == NOT_FOUND;
        if (search->log_scores.by_test[test][is_subject ? outlier.subject : outlier.row] <
                MIN_LOG_SCORE ||
            has_extreme_covariate(&data->regressors, outlier.subject) ||
            (!is_subject && count_inlying_rows(search, outlier.subject) == 1))
            continue;
        const size_t first = is_subject ? data->row_offsets[outlier.subject] : outlier.row;
        const size_t end = is_subject ? data->row_offsets[outlier.subject + 1] : outlier.row + 1;
        for (size_t row = first; row < end; row++)
            search->is_outlying_row[row] = true;
        search->items[search->count++] = outlier;
    }
}

static Outliers screen_block(Pool *pool, const GpData *data)
{
    if (data->subject_count < MIN_SUBJECT_COUNT || data->count < MIN_ROW_COUNT)
        return (Outliers){};
    const double subjects = (double)data->subject_count, rows = (double)data->count;
    const size_t max_subject_count = (size_t)ceil(MAX_SUBJECT_FRACTION * subjects);
    const size_t max_row_count = (size_t)fmax(MAX_ROW_FRACTION * rows, fmin(5, rows / 10));
    SCOPED_POOL(scratch);
    OutlierSearch search = {scratch, create_bins(scratch, data, MIN_BIN_SIZE),
                            .is_outlying_row = NEW(scratch, bool, data->count),
                            .items =
                                NEW(scratch, GpOutlier, 2 * (max_subject_count + max_row_count))};
    search.scores = compute_scores(scratch, &search.bins, data->values);
    apply_test(&search, TEST_SUBJECT_LEVEL, max_subject_count);
    apply_test(&search, TEST_SUBJECT_ROUGHNESS, max_subject_count);
    const size_t subject_count = search.count;
    apply_test(&search, TEST_VALUE_LEVEL, max_row_count);
    apply_test(&search, TEST_VALUE_SPIKE, max_row_count);
    const Outliers outliers = {search.count, subject_count,
                               COPY(pool, GpOutlier, search.items, search.count)};
    return outliers;
}

/* Returns a view of subjects first .. end - 1, without patterns. */
static GpData get_block(Pool *pool, const GpData *data, size_t first, size_t end)
{
    const size_t first_row = data->row_offsets[first];
    size_t *offsets = NEW(pool, size_t, end - first + 1);
    for (size_t i = first; i <= end; i++)
        offsets[i - first] = data->row_offsets[i] - first_row;
    GpData block = {end - first,
                    offsets[end - first],
                    data->ids + first,
                    offsets,
                    data->times + first_row,
                    data->values + first_row,
                    data->max_visit_count,
                    .distinct_count = data->distinct_count,
                    .regressors = data->regressors};
    if (block.regressors.arm_count)
        block.regressors.arms += first;
    if (block.regressors.covariate_count)
        block.regressors.covariates += first * block.regressors.covariate_count;
    return block;
}

Outliers find_outliers(Pool *pool, const GpData *data)
{
    const size_t block_count =
        1 + MIN(data->count / BLOCK_ROW_COUNT, data->subject_count / MIN_BLOCK_SUBJECT_COUNT);
    GpOutlier *items = nullptr;
    size_t count = 0, subject_count = 0;
    for (size_t index = 0; data->count && index < block_count; index++) {
        SCOPED_POOL(scratch);
        const size_t first = index * data->subject_count / block_count;
        const GpData block =
            get_block(scratch, data, first, (index + 1) * data->subject_count / block_count);
        const Outliers found = screen_block(scratch, &block);
        items = RESIZE(pool, GpOutlier, items, count + found.count);
        for (size_t i = 0; i < found.count; i++) {
            GpOutlier outlier = found.items[i];
            outlier.subject += first;
            if (outlier.row != NOT_FOUND)
                outlier.row += data->row_offsets[first];
            const size_t position = outlier.row == NOT_FOUND ? subject_count++ : count;
            memmove(items + position + 1, items + position, (count++ - position) * sizeof *items);
            items[position] = outlier;
        }
    }
    return (Outliers){count, subject_count, items};
}

const GpData *remove_outliers(Pool *pool, const GpData *data, Outliers outliers, bool with_subjects)
{
    const size_t first = with_subjects ? 0 : outliers.subject_count;
    if (first == outliers.count)
        return data;
    SCOPED_POOL(scratch);
    bool *is_removed = NEW(scratch, bool, data->count);
    for (const GpOutlier *item = outliers.items + first; item < outliers.items + outliers.count;
         item++)
        for (size_t row = data->row_offsets[item->subject];
             row < data->row_offsets[item->subject + 1]; row++)
            is_removed[row] |= item->row == NOT_FOUND || item->row == row;
    return gp_data_remove_rows(pool, data, is_removed);
}
