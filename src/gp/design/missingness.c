#include "gp/design/missingness.h"

#include "base/random.h"

#include <math.h>

constexpr int MAX_ENUMERATED_VISITS = 6; /* up to this visit count, all patterns are enumerated */
constexpr int SAMPLED_PATTERN_COUNT = 48;

constexpr double MIN_SURVIVAL = 0.01;

static double get_pattern_probability(size_t misses, size_t visit_count, double missed)
{
    return pow(missed, (double)misses) * pow(1 - missed, (double)(visit_count - misses));
}

static MissingPatterns enumerate_patterns(Pool *pool, size_t visit_count, double missed)
{
    const size_t count = (size_t)1 << visit_count;
    MissingPattern *patterns = NEW(pool, MissingPattern, count);
    for (size_t mask = 0; mask < count; mask++)
        patterns[mask] = (MissingPattern){
            mask, get_pattern_probability((size_t)__builtin_popcountl(mask), visit_count, missed)};
    return (MissingPatterns){count, patterns};
}

/* Lists the patterns with 0 or 1 misses exactly, and represents the others by a fixed sample
 * stratified by miss count. */
static MissingPatterns sample_patterns(Pool *pool, size_t visit_count, double missed)
{
    MissingPattern *patterns = NEW(pool, MissingPattern, 1 + visit_count + SAMPLED_PATTERN_COUNT);
    size_t count = 0;
    patterns[count++] = (MissingPattern){0, get_pattern_probability(0, visit_count, missed)};
    for (size_t j = 0; j < visit_count; j++)
        patterns[count++] =
            (MissingPattern){UINT64_C(1) << j, get_pattern_probability(1, visit_count, missed)};
    const double tail_probability =
        fmax(1 - patterns[0].probability - (double)visit_count * patterns[1].probability, 0);
    const gsl_rng *rng = random_new_stream(pool, 0, 0, visit_count);
    size_t misses = 2;
    double combinations = (double)visit_count * (double)(visit_count - 1) / 2;
    double cumulative = combinations * get_pattern_probability(2, visit_count, missed);
    for (size_t draw = 0; visit_count > 1 && draw < SAMPLED_PATTERN_COUNT; draw++) {
        for (; misses < visit_count &&
               cumulative < tail_probability * ((double)draw + 0.5) / SAMPLED_PATTERN_COUNT;
             misses++) {
            combinations *= (double)(visit_count - misses) / (double)(misses + 1);
            cumulative += combinations * get_pattern_probability(misses + 1, visit_count, missed);
        }
        uint64_t mask = UINT64_C(1) << draw % visit_count;
        while ((size_t)__builtin_popcountll(mask) < misses)
            mask |= UINT64_C(1) << random_draw_index(rng, visit_count);
        patterns[count++] = (MissingPattern){mask, tail_probability / SAMPLED_PATTERN_COUNT};
    }
    return (MissingPatterns){count, patterns};
}

MissingPatterns missingness_get_patterns(const MissingnessModel *missingness, size_t visit_count)
{
    static const MissingPattern no_misses = {0, 1};
    return missingness && missingness->miss_probability > 0 ? missingness->patterns[visit_count]
                                                            : (MissingPatterns){1, &no_misses};
}

size_t list_attended_visits(MissingPattern pattern, size_t visit_count, uint16_t *attended)
{
    size_t count = 0;
    for (size_t j = 0; j < visit_count; j++, pattern.missed_mask >>= 1)
        if (!(pattern.missed_mask & 1))
            attended[count++] = (uint16_t)j;
    return count;
}

/* True if over half of all (subject, distinct time) pairs in `data` are observed. */
static bool has_common_protocol(const GpData *data)
{
    return 2 * data->count > data->subject_count * data->distinct_count;
}

/* Returns the last visit time of `subject`, or INFINITY if it completed the study. Without a common
 * protocol, a remaining time within its longest gap counts as completion. */
static double get_dropout_time(const GpData *data, size_t subject)
{
    const double last = data->times[data->row_offsets[subject + 1] - 1];
    const double end = data->distinct_times[data->distinct_count - 1];
    double max_gap = 0;
    if (!has_common_protocol(data))
        for (size_t row = data->row_offsets[subject] + 1; row < data->row_offsets[subject + 1];
             row++)
            max_gap = fmax(max_gap, data->times[row] - data->times[row - 1]);
    return last + max_gap >= end ? INFINITY : last;
}

static bool estimate_survival(const GpData *data, Times grid, double *survival, Error *error)
{
    const double start = data->distinct_times[0],
                 end = data->distinct_times[data->distinct_count - 1];
    size_t early_count = 0;
    for (size_t i = 0; i < data->subject_count; i++) {
        early_count += data->times[data->row_offsets[i]] <= start + (end - start) / 3;
        const double dropout_time = get_dropout_time(data, i);
        for (size_t t = 0; t < grid.count && grid.items[t] <= dropout_time; t++)
            survival[t]++;
    }
    if (2 * early_count < data->subject_count)
        return FAIL(error, "dropout cannot be estimated: most subjects join late, so a last visit "
                           "need not mean leaving; give it by hand, as in `set dropout=0.2`");
    for (size_t t = grid.count; t--;)
        survival[t] = fmax(survival[t] / fmax(survival[0], 1), MIN_SURVIVAL);
    return true;
}

/* Estimates *missed as the fraction of protocol visits missing between each subject's first and
 * last. */
static bool estimate_miss_probability(const GpData *data, double *missed, Error *error)
{
    if (!has_common_protocol(data))
        return FAIL(error, "missed visits cannot be estimated: the data follow no common "
                           "protocol; give them by hand, as in `set missed=0.1`");
    const Times protocol = {data->distinct_count, data->distinct_times};
    double scheduled_count = 0, missed_count = 0;
    for (size_t i = 0; i < data->subject_count; i++) {
        size_t span = 0;
        for (size_t row = data->row_offsets[i] + 1; row < data->row_offsets[i + 1]; row++) {
            const size_t steps = times_find_lower_bound(protocol, data->times[row]) -
                                 times_find_lower_bound(protocol, data->times[row - 1]);
            span += steps;
            missed_count += steps ? (double)(steps - 1) : 0;
        }
        scheduled_count += span ? (double)(span - 1) : 0;
    }
    *missed = scheduled_count > 0 ? fmin(missed_count / scheduled_count, 1 - MIN_SURVIVAL) : 0;
    return true;
}

bool missingness_new(Pool *pool, Times grid, double dropout, double missed, const GpData *data,
                     size_t subject_count, const MissingnessModel **missingness, Error *error)
{
    if (isnan(dropout) || isnan(missed)) {
        if (!subject_count)
            return FAIL(error, "there are no data to estimate dropout or missed visits from");
        size_t *subject_indices = NEW(pool, size_t, subject_count);
        for (size_t i = 0; i < subject_count; i++)
            subject_indices[i] = i;
        data = gp_data_select_subjects(pool, data, subject_indices, subject_count);
    }
    double *survival = NEW(pool, double, grid.count);
    const double range = grid.items[grid.count - 1] - grid.items[0];
    for (size_t t = 0; !isnan(dropout) && t < grid.count; t++)
        survival[t] = t ? pow(1 - dropout, (grid.items[t] - grid.items[0]) / range) : 1;
    if ((isnan(dropout) && !estimate_survival(data, grid, survival, error)) ||
        (isnan(missed) && !estimate_miss_probability(data, &missed, error)))
        return false;

    *missingness = missingness_from_survival(pool, survival, grid.count, missed);
    return true;
}

const MissingnessModel *missingness_from_survival(Pool *pool, const double *survival,
                                                  size_t point_count, double missed)
{
    MissingnessModel *model = NEW(pool, MissingnessModel, 1);
    model->survival = survival;
    model->miss_probability = missed;
    for (size_t visit_count = 0; missed > 0 && visit_count <= MAX_MISSABLE_VISITS; visit_count++)
        model->patterns[visit_count] =
            (visit_count <= MAX_ENUMERATED_VISITS ? enumerate_patterns
                                                  : sample_patterns)(pool, visit_count, missed);
    return missed > 0 || survival[point_count - 1] < 1 ? model : nullptr;
}
