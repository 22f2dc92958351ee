#include "gp/simulate/backtest.h"

#include "base/parallel.h"
#include "base/random.h"
#include "gp/fit/prediction.h"
#include "gp/model/grid.h"
#include "gp/model/row_buffer.h"
#include "gp/model/stack.h"
#include "gp/simulate/panel.h"
#include "gp/simulate/schedule.h"

#include <gsl/gsl_randist.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr int FOLD_COUNT = 5;
constexpr int MIN_SUBJECTS = 4;
constexpr int MAX_TEST_SUBJECTS = 2000;
constexpr int MAX_PANEL_TIMES = 1000;
constexpr int TIME_BINS = 12;

typedef struct {
    const char *name;
    bool use_paper_model; /* the paper's fit and criterion, not the study's */
    ScheduleMethod timing;
    bool is_mean_only; /* ignore the subject's other visits */
} BacktestMethod;

static const BacktestMethod replay_methods[] = {
    {"designed", false, TIMING_DESIGNED, false},
    {"evenly spaced", false, TIMING_EQUISPACED, false},
    {"random", false, TIMING_RANDOM, false},
    {"the paper's method", true, TIMING_DESIGNED, false},
};

static const BacktestMethod leave_one_out_methods[] = {
    {.name = "this model"},
    {.name = "the paper's model", .use_paper_model = true},
    {.name = "the mean curve alone", .is_mean_only = true},
};

/* Sums over the forecasts of one method in one fold. */
typedef struct {
    double count, covered;
    double *squares_by_time, *count_by_time;
    double *squares_by_subject; /* shared by the folds, which write disjoint ranges */
} ErrorSums;

typedef struct {
    Pool *pool;
    size_t first, count;  /* index range in job->held_out */
    const GpFit *fits[2]; /* the study's and the paper's */
    ErrorSums sums[COUNT_OF(replay_methods)];
    bool done;
    Error error;
} BacktestFold;

typedef struct {
    const BacktestRequest *request;
    Monitor *monitor;
    Backtest *backtest;
    const BacktestMethod *methods;
    const size_t *held_out; /* subjects of the data, in random order */
    BacktestFold folds[FOLD_COUNT];
    atomic_size_t finished;
} BacktestJob;

static void add_prediction_error(ErrorSums *sums, size_t held_out, size_t time, CurvePoint forecast,
                                 double value)
{
    const double square = pow(value - forecast.mean, 2);
    sums->count++;
    sums->covered += value >= forecast.low_observed && value <= forecast.high_observed;
    sums->squares_by_time[time] += square;
    sums->squares_by_subject[held_out] += square;
}

static Transform get_transform(const GpFit *fit)
{
    return gp_fit_get_report(fit)->values.transform;
}

/* Returns the entries of `panel_values`, subjects x times, at the visits in `schedules`. */
static const GpData *select_scheduled_visits(Pool *pool, const GpData *subjects, Times times,
                                             const double *panel_values, const uint16_t *schedules,
                                             size_t visits)
{
    GpRowBuffer rows = gp_create_row_buffer(pool);
    for (size_t s = 0; s < subjects->subject_count; s++) {
        gp_register_subject(&rows, subjects->ids[s]);
        for (size_t row = s * visits; row < (s + 1) * visits; row++)
            gp_append_indexed_row(&rows, s, times.items[schedules[row]],
                                  panel_values[s * times.count + schedules[row]]);
    }
    return gp_data_set_regressors(pool, gp_add_buffered_rows(pool, &gp_empty_data, &rows),
                                  subjects->regressors);
}

/* Returns a schedule per held-out subject; with TIMING_DESIGNED, all are identical. */
static const uint16_t *build_fold_schedules(const BacktestJob *job, BacktestFold *fold,
                                            const BacktestMethod *method)
{
    const bool designed = method->timing == TIMING_DESIGNED;
    const size_t visits = job->request->visit_count;
    const QuickDesignRequest request = {
        .grid = job->backtest->times,
        .subject_count = designed ? 1 : fold->count,
        .visit_count = visits,
        .criterion = method->use_paper_model ? CRITERION_KL : job->request->criterion,
        .effort = 0.1,
        .seed = job->request->seed,
        .stage = fold->first};
    const uint16_t *chosen = schedules_choose(
        fold->pool, method->timing, fold->fits[method->use_paper_model], &request, &fold->error);
    if (!chosen || !designed)
        return chosen;
    uint16_t *schedules = NEW(fold->pool, uint16_t, (fold->count * visits));
    for (size_t cell = 0; cell < fold->count * visits; cell++)
        schedules[cell] = chosen[cell % visits];
    return schedules;
}

static bool replay_schedules(const BacktestJob *job, BacktestFold *fold, const GpData *test,
                             const BacktestMethod *method, ErrorSums *sums)
{
    Pool *pool = fold->pool;
    const Times times = job->backtest->times;
    const size_t visits = job->request->visit_count;
    const GpFit *fit = fold->fits[method->use_paper_model];
    const uint16_t *schedules = build_fold_schedules(job, fold, method);
    if (!schedules)
        return false;
    const double *panel_values = panel_build_at_times(pool, test, times).values;
    const GpData *observed = transform_data(
        pool, get_transform(fit),
        select_scheduled_visits(pool, test, times, panel_values, schedules, visits), &fold->error);
    const GpPosterior *posterior =
        observed ? gp_posterior_new(pool, fit, times, nullptr, &fold->error) : nullptr;
    const Forecast *forecasts =
        posterior ? gp_predict_held_out(pool, posterior, observed, nullptr, &fold->error) : nullptr;
    for (size_t s = 0; forecasts && s < fold->count; s++)
        for (size_t t = 0, v = 0; t < times.count; t++) {
            const size_t cell = s * times.count + t;
            sums->count_by_time[t]++;
            if (v < visits && schedules[s * visits + v] == t)
                v++;
            else
                add_prediction_error(sums, fold->first + s, t,
                                     back_transform_forecast(forecasts[cell], get_transform(fit)),
                                     panel_values[cell]);
        }
    return forecasts;
}

/* Returns `data` with one subject per measurement, in the same row order. */
static const GpData *split_into_singletons(Pool *pool, const GpData *data)
{
    GpRowBuffer rows = gp_create_row_buffer(pool);
    for (size_t row = 0; row < data->count; row++)
        gp_append_row(&rows, pool_format(pool, "%zu", row), data->times[row], data->values[row]);
    GpRegressors regressors = data->regressors;
    const size_t width = regressors.covariate_count;
    uint8_t *arms = NEW(pool, uint8_t, data->count);
    double *covariates = NEW(pool, double, (data->count * width));
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++) {
            arms[row] = (uint8_t)gp_get_arm(&regressors, i);
            for (size_t c = 0; c < width; c++)
                covariates[row * width + c] = regressors.covariates[i * width + c];
        }
    regressors.arms = regressors.arm_count ? arms : nullptr;
    regressors.covariates = covariates;
    return gp_data_set_regressors(pool, gp_add_buffered_rows(pool, &gp_empty_data, &rows),
                                  regressors);
}

static bool run_leave_one_out(const BacktestJob *job, BacktestFold *fold, const GpData *test,
                              const BacktestMethod *method, ErrorSums *sums)
{
    Pool *pool = fold->pool;
    const Times times = job->backtest->times;
    const GpFit *fit = fold->fits[method->use_paper_model];
    const GpData *observed = transform_data(
        pool, get_transform(fit), method->is_mean_only ? split_into_singletons(pool, test) : test,
        &fold->error);
    const GpPosterior *posterior =
        observed ? gp_posterior_new(pool, fit, times, observed, &fold->error) : nullptr;
    const Forecast *forecasts =
        posterior ? gp_predict_leave_one_out(pool, posterior, observed, nullptr, &fold->error)
                  : nullptr;
    for (size_t s = 0; forecasts && s < fold->count; s++)
        for (size_t row = test->row_offsets[s]; row < test->row_offsets[s + 1]; row++) {
            const size_t bin = grid_find_nearest(times, test->times[row]);
            sums->count_by_time[bin]++;
            add_prediction_error(sums, fold->first + s, bin,
                                 back_transform_forecast(forecasts[row], get_transform(fit)),
                                 test->values[row]);
        }
    return forecasts;
}

static bool fit_training_data(const BacktestJob *job, BacktestFold *fold)
{
    static const FitSettings paper = {KERNEL_SE, TRANSFORM_NONE,           NAN, NAN, NAN, 1,
                                      NAN,       .outliers = OUTLIERS_KEEP};
    const GpData *data = job->request->data;
    bool *held_out = NEW(fold->pool, bool, data->subject_count);
    for (size_t s = 0; s < fold->count; s++)
        held_out[job->held_out[fold->first + s]] = true;
    size_t *selected = NEW(fold->pool, size_t, data->subject_count), count = 0;
    for (size_t i = 0; i < data->subject_count; i++)
        if (!held_out[i])
            selected[count++] = i;
    const GpData *training = gp_data_select_subjects(fold->pool, data, selected, count);
    fold->fits[0] =
        gp_fit_model(fold->pool, training, &job->request->settings, nullptr, &fold->error);
    fold->fits[1] =
        fold->fits[0] ? gp_fit_model(fold->pool,
                                     gp_data_set_regressors(fold->pool, training, (GpRegressors){}),
                                     &paper, nullptr, &fold->error)
                      : nullptr;
    return fold->fits[1];
}

static bool report_progress(BacktestJob *job, Error *error)
{
    return monitor_report_progress(
        job->monitor, "backtesting",
        (double)atomic_load(&job->finished) / (double)job->backtest->fold_count, error);
}

static void run_fold(void *context, size_t index)
{
    BacktestJob *job = context;
    BacktestFold *fold = &job->folds[index];
    if (!report_progress(job, &fold->error) || !fit_training_data(job, fold))
        return;
    const GpData *test = gp_data_select_subjects(fold->pool, job->request->data,
                                                 job->held_out + fold->first, fold->count);
    const GpData *pooled_test = gp_data_set_regressors(fold->pool, test, (GpRegressors){});
    for (size_t m = 0; m < job->backtest->method_count; m++)
        if (!report_progress(job, &fold->error) ||
            !(job->backtest->is_replayed ? replay_schedules : run_leave_one_out)(
                job, fold, job->methods[m].use_paper_model ? pooled_test : test, &job->methods[m],
                &fold->sums[m]))
            return;
    atomic_fetch_add(&job->finished, 1);
    fold->done = true;
}

static BacktestScore compute_method_score(Pool *pool, const BacktestJob *job, size_t method,
                                          double *count)
{
    const Backtest *backtest = job->backtest;
    double *by_time = NEW(pool, double, backtest->times.count), squares = 0, covered = 0;
    for (size_t t = 0; t < backtest->times.count; t++) {
        double tested = 0;
        for (size_t f = 0; f < backtest->fold_count; f++) {
            by_time[t] += job->folds[f].sums[method].squares_by_time[t];
            tested += job->folds[f].sums[method].count_by_time[t];
        }
        squares += by_time[t];
        by_time[t] = tested > 0 ? sqrt(by_time[t] / tested) : NAN;
    }
    *count = 0;
    for (size_t f = 0; f < backtest->fold_count; f++) {
        *count += job->folds[f].sums[method].count;
        covered += job->folds[f].sums[method].covered;
    }
    return (BacktestScore){job->methods[method].name, sqrt(squares / *count), covered / *count, 0,
                           by_time};
}

/* Standard errors use the delta method, with subjects as the independent units. */
static void summarize_scores(Pool *pool, const BacktestJob *job)
{
    const size_t subjects = job->backtest->subject_count;
    BacktestScore *scores = NEW(pool, BacktestScore, job->backtest->method_count);
    double *differences = NEW(pool, double, subjects), count;
    const ErrorSums *sums = job->folds[0].sums;
    for (size_t m = 0; m < job->backtest->method_count; m++) {
        scores[m] = compute_method_score(pool, job, m, &count);
        for (size_t s = 0; s < subjects; s++)
            differences[s] = sums[m].squares_by_subject[s] / (2 * scores[m].error) -
                             sums[0].squares_by_subject[s] / (2 * scores[0].error);
        scores[m].difference_se =
            gsl_stats_sd(differences, 1, subjects) * sqrt((double)subjects) / count;
    }
    job->backtest->methods = scores;
}

/* Returns the panel for schedule replay; empty if it covers under half of the rows. */
static Panel select_replay_panel(Pool *pool, const BacktestRequest *request)
{
    const Panel panel = panel_build(pool, request->data);
    if (panel.subject_count < MIN_SUBJECTS ||
        2 * panel.subject_count * panel.times.count < request->data->count)
        return (Panel){};
    double *time_values = NEW(pool, double, panel.times.count);
    size_t count = 0;
    for (size_t t = 0; t < panel.times.count; t++)
        if (!request->grid.count ||
            grid_find_index(request->grid, panel.times.items[t]) != SIZE_MAX)
            time_values[count++] = panel.times.items[t];
    return count > 1 ? panel_build_at_times(pool, request->data, (Times){count, time_values})
                     : (Panel){};
}

static Times build_time_bins(Pool *pool, const GpData *data)
{
    double *time_values = NEW(pool, double, TIME_BINS);
    for (size_t b = 0; b < TIME_BINS; b++)
        time_values[b] =
            data->distinct_times[(2 * b + 1) * data->distinct_count / (2 * (size_t)TIME_BINS)];
    return times_sort_unique(pool, time_values, TIME_BINS);
}

static void assign_folds(Pool *pool, BacktestJob *job, Panel panel)
{
    Backtest *backtest = job->backtest;
    const size_t count =
        backtest->is_replayed ? panel.subject_count : job->request->data->subject_count;
    size_t *held_out = NEW(pool, size_t, count);
    for (size_t s = 0; s < count; s++)
        held_out[s] = backtest->is_replayed ? panel.subjects[s] : s;
    gsl_ran_shuffle(random_new_stream(pool, job->request->seed, 0, 0), held_out, count,
                    sizeof *held_out);
    job->held_out = held_out;

    const size_t folds = count < FOLD_COUNT ? count : FOLD_COUNT;
    while (backtest->fold_count < folds && backtest->subject_count < MAX_TEST_SUBJECTS) {
        const size_t end = MIN((backtest->fold_count + 1) * count / folds, MAX_TEST_SUBJECTS);
        job->folds[backtest->fold_count++] = (BacktestFold){.pool = pool_new_child(pool),
                                                            .first = backtest->subject_count,
                                                            .count = end - backtest->subject_count};
        backtest->subject_count = end;
    }
    for (size_t m = 0; m < backtest->method_count; m++) {
        double *by_subject = NEW(pool, double, backtest->subject_count);
        for (size_t f = 0; f < backtest->fold_count; f++)
            job->folds[f].sums[m] =
                (ErrorSums){0, 0, NEW(pool, double, backtest->times.count),
                            NEW(pool, double, backtest->times.count), by_subject};
    }
}

static bool run_backtest(Pool *pool, Pool *scratch, BacktestJob *job, Error *error)
{
    const BacktestRequest *request = job->request;
    if (request->data->subject_count < MIN_SUBJECTS)
        return FAIL(error, "a backtest holds subjects out, so it needs at least %d, not %zu",
                    MIN_SUBJECTS, request->data->subject_count);
    const Panel panel = select_replay_panel(scratch, request);
    const bool replayed = panel.subject_count > 0;
    if (replayed && panel.times.count <= request->visit_count)
        return FAIL(error, "%zu visits leave nothing to predict among %zu times; use visits=%zu",
                    request->visit_count, panel.times.count, panel.times.count / 2);
    if (panel.times.count > MAX_PANEL_TIMES)
        return FAIL(error, "the subjects share %zu times; choose at most %d of them with `grid`",
                    panel.times.count, MAX_PANEL_TIMES);
    job->methods = replayed ? replay_methods : leave_one_out_methods;
    *job->backtest = (Backtest){
        .is_replayed = replayed,
        .times = replayed ? times_sort_unique(pool, panel.times.items, panel.times.count)
                          : build_time_bins(pool, request->data),
        .method_count = replayed ? COUNT_OF(replay_methods) : COUNT_OF(leave_one_out_methods)};
    assign_folds(scratch, job, panel);
    parallel_for(job->backtest->fold_count, run_fold, job);
    for (size_t f = 0; f < job->backtest->fold_count; f++)
        if (!job->folds[f].done)
            return FAIL(error, "%s", job->folds[f].error.message);
    summarize_scores(pool, job);
    return true;
}

const Backtest *gp_run_backtest(Pool *pool, const BacktestRequest *request, Monitor *monitor,
                                Error *error)
{
    BacktestJob job = {.request = request, .monitor = monitor, .backtest = NEW(pool, Backtest, 1)};
    SCOPED_POOL(scratch);
    return run_backtest(pool, scratch, &job, error) ? job.backtest : nullptr;
}
