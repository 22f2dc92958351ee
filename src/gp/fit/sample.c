#include "gp/fit/sample.h"

#include "base/hash.h"
#include "gp/model/row_buffer.h"

#include <gsl/gsl_sort_double.h>
#include <math.h>

constexpr int MIN_THINNED_VISITS = 16;

static double estimate_pattern_work(size_t visits)
{
    const double k = (double)visits;
    return k * k * (k + 40) + 100;
}

double sample_estimate_work(const GpData *data)
{
    double work = 0;
    for (size_t p = 0; p < data->pattern_count; p++)
        work += estimate_pattern_work(
            gp_count_visits(data, data->subjects_by_pattern[data->pattern_offsets[p]]));
    return work;
}

/* Selects subjects by a golden-ratio sequence, to avoid aliasing with periodic input order. */
static const GpData *thin_subjects(Pool *pool, const GpData *data, size_t visits, double work)
{
    double total_work = 0;
    for (size_t i = 0; i < data->subject_count; i++) {
        const size_t count = gp_count_visits(data, i);
        total_work += estimate_pattern_work(count < visits ? count : visits);
    }
    const double fraction = work / total_work;
    size_t *selected = NEW(pool, size_t, data->subject_count), count = 0;
    for (size_t i = 0; i < data->subject_count; i++)
        if (fmod((double)i * (sqrt(5) - 1) / 2, 1) < fraction)
            selected[count++] = i;
    return count < data->subject_count ? gp_data_select_subjects(pool, data, selected, count)
                                       : data;
}

/* Keeps each subject's `visits` rows with the lowest hash keys; some stay adjacent, which
 * identifies the noise. With `by_time`, keys depend on the time, so shared patterns persist. */
static const GpData *thin_visits(Pool *pool, const GpData *data, size_t visits, bool by_time)
{
    const Times distinct = {data->distinct_count, data->distinct_times};
    GpRowBuffer rows = gp_create_row_buffer(pool);
    double *keys = NEW(pool, double, data->max_visit_count);
    size_t *order = NEW(pool, size_t, data->max_visit_count);
    for (size_t i = 0; i < data->subject_count; i++) {
        const size_t first = data->row_offsets[i], n = gp_count_visits(data, i);
        for (size_t v = 0; v < n; v++) {
            const size_t rank = times_find_lower_bound(distinct, data->times[first + v]);
            const bool repeat = v && data->times[first + v] == data->times[first + v - 1];
            const uint64_t salt = by_time && !repeat ? 0 : first + v + 1;
            keys[v] = (double)(hash_word(hash_word(1, rank), salt) >> 11);
        }
        gsl_sort_index(order, keys, 1, n);
        gp_register_subject(&rows, data->ids[i]);
        for (size_t v = 0; v < n && v < visits; v++)
            gp_append_indexed_row(&rows, i, data->times[first + order[v]],
                                  data->values[first + order[v]]);
    }
    return gp_add_buffered_rows(pool, &gp_empty_data, &rows);
}

const GpData *subsample_data(Pool *pool, const GpData *data, size_t visits, double work)
{
    const GpData *thinned =
        data->max_visit_count > visits ? thin_visits(pool, data, visits, true) : data;
    if (sample_estimate_work(thinned) <= work)
        return thinned;
    /* Cost is cubic in the visit count, so reduce visits before subjects. */
    while (visits > MIN_THINNED_VISITS &&
           (double)data->subject_count * estimate_pattern_work(visits) > work)
        visits--;
    data = thin_subjects(pool, data, visits, work);
    return data->max_visit_count > visits ? thin_visits(pool, data, visits, false) : data;
}

Times sample_choose_knots(Pool *pool, const Standardization *scaling, const GpData *data,
                          size_t max_count, size_t count)
{
    if (data->distinct_count <= max_count)
        return standardize_times(pool, scaling,
                                 (Times){data->distinct_count, data->distinct_times});
    double *knots = NEW(pool, double, count);
    for (size_t i = 1, n = 0; i < count; i++) {
        const double warped = (double)i / (double)(count - 1);
        while (n + 2 < PROFILE_NODES && scaling->warped_time.values[n + 1] < warped)
            n++;
        const double fraction =
            (warped - scaling->warped_time.values[n]) /
            (scaling->warped_time.values[n + 1] - scaling->warped_time.values[n]);
        knots[i] = ((double)n + fraction) / (PROFILE_NODES - 1);
    }
    return (Times){count, knots};
}

static void add_scatter(const FitSample *sample, const size_t *subjects,
                        const PatternMoments *moments, double *deviations, double *scatter)
{
    const size_t n = moments->visit_count;
    for (size_t s = 0; s < moments->subject_count; s++) {
        const double *values = sample->data->values + sample->data->row_offsets[subjects[s]];
        for (size_t v = 0; v < n; v++)
            deviations[v] =
                (values[v] - sample->scaling->centre) / sample->scaling->scale - moments->mean[v];
        for (size_t v = 0; v < n; v++)
#pragma omp simd
            for (size_t w = 0; w < n; w++)
                scatter[v * n + w] += deviations[v] * deviations[w];
    }
}

FitSample sample_new(Pool *pool, const Standardization *scaling, const GpData *data, Times knots)
{
    PatternMoments *patterns = NEW(pool, PatternMoments, data->pattern_count);
    FitSample sample = {.scaling = scaling,
                        .data = data,
                        .knots = knots,
                        .on_knots = true,
                        .pattern_count = data->pattern_count,
                        .patterns = patterns};
    size_t visits = 0;
    for (size_t p = 0; p < data->pattern_count; p++)
        visits += gp_count_visits(data, data->subjects_by_pattern[data->pattern_offsets[p]]);
    Stencil *stencils = NEW(pool, Stencil, visits);
    double *mean = NEW(pool, double, visits),
           *deviations = NEW(pool, double, data->max_visit_count);

    for (size_t p = 0; p < data->pattern_count; p++) {
        const size_t *subjects = data->subjects_by_pattern + data->pattern_offsets[p];
        const size_t count = data->pattern_offsets[p + 1] - data->pattern_offsets[p];
        const size_t n = gp_count_visits(data, subjects[0]);
        for (size_t v = 0; v < n; v++) {
            const double time = data->times[data->row_offsets[subjects[0]] + v];
            stencils[v] = stencil_build(knots, (time - scaling->origin) / scaling->span);
            sample.on_knots &= stencils[v].width == 1;
        }
        for (size_t s = 0; s < count; s++)
            for (size_t v = 0; v < n; v++)
                mean[v] += (data->values[data->row_offsets[subjects[s]] + v] - scaling->centre) /
                           (scaling->scale * (double)count);
        patterns[p] = (PatternMoments){n, count, stencils, mean, nullptr};
        if (count > 1) {
            double *scatter = NEW(pool, double, (n * n));
            add_scatter(&sample, subjects, &patterns[p], deviations, scatter);
            patterns[p].scatter = scatter;
        }
        stencils += n;
        mean += n;
        sample.cell_count += n * n;
    }
    return sample;
}
