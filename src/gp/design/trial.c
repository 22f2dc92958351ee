#include "gp/design/trial.h"

#include "base/text.h"
#include "gp/design/target.h"
#include "gp/model/grid.h"

#include <math.h>

/* The visits that enter the analysis. */
typedef struct {
    Times times;
    const size_t *grid_indices;
    const Matrix *covariance; /* of their measurements */
    const Matrix *design;     /* visits x parameters */
} AnalysedVisits;

Times trial_get_times(Pool *pool, const TrialModel *model, const ScheduleGroup *schedule)
{
    double *times = NEW(pool, double, schedule->visit_count);
    for (size_t j = 0; j < schedule->visit_count; j++)
        times[j] = model->prior.knots.items[schedule->grid_indices[j]];
    return (Times){schedule->visit_count, times};
}

static bool is_inside_spans(TimeSpans spans, double time)
{
    for (size_t s = 0; s < spans.count; s++)
        if (time >= spans.items[s].from && time <= spans.items[s].to)
            return true;
    return false;
}

static AnalysedVisits select_visits(Pool *pool, const TrialModel *model,
                                    const ScheduleGroup *schedule, const GpPrior *visit_prior)
{
    const GpPrior *prior = visit_prior ? visit_prior : &model->prior;
    const bool is_line = model->target == TARGET_SLOPE;
    size_t *grid_indices = NEW(pool, size_t, schedule->visit_count),
           *knots = NEW(pool, size_t, schedule->visit_count), count = 0;
    double *times = NEW(pool, double, schedule->visit_count);
    for (size_t j = 0; j < schedule->visit_count; j++) {
        grid_indices[count] = schedule->grid_indices[j];
        knots[count] = visit_prior ? j : grid_indices[count];
        times[count] = prior->knots.items[knots[count]];
        count += !is_line || is_inside_spans(model->over, times[count]);
    }
    Matrix *covariance = matrix_select(pool, prior->covariance, knots, count, knots, count);
    Matrix *design = matrix_new(pool, count, is_line ? 2 : count);
    for (size_t j = 0; j < count; j++) {
        AT(covariance, j, j) += prior->noise[knots[j]];
        AT(design, j, is_line ? 0 : j) = 1;
        if (is_line)
            AT(design, j, 1) = times[j] - times[0];
    }
    return (AnalysedVisits){{count, times}, grid_indices, covariance, design};
}

static const double *build_weights(Pool *pool, const TrialModel *model, Times times, Error *error)
{
    static const double slope_weights[] = {0, 1};
    if (model->target == TARGET_SLOPE)
        return times.count > 1 ||
                       FAIL(error, "target=slope requires two visits from time %.15g to %.15g",
                            model->over.items[0].from, model->over.items[model->over.count - 1].to)
                   ? slope_weights
                   : nullptr;
    for (size_t i = 0; i < 2 * model->over.count; i++) {
        const double time = i % 2 ? model->over.items[i / 2].to : model->over.items[i / 2].from;
        if (grid_find_index(times, time) == SIZE_MAX) {
            error_set(error,
                      "the target requires a visit at time %.15g; add it, or change the target "
                      "with `set over=`",
                      time);
            return nullptr;
        }
    }
    return target_build_vector(pool, times, model->target, model->over, error);
}

/* With L L' the covariance of the `attended` visits, row j of L^-1 X is what visit j adds to the
 * earlier ones. Weighting it by its survival therefore sums X' (L L')^-1 X over all dropout times.
 * `survival` may be nullptr. */
static bool add_information(const AnalysedVisits *visits, const size_t *attended, size_t count,
                            const double *survival, double weight, Matrix *information)
{
    if (!count)
        return true;
    SCOPED_POOL(scratch);
    Matrix *factor = matrix_select(scratch, visits->covariance, attended, count, attended, count);
    Matrix *rows =
        matrix_select(scratch, visits->design, attended, count, nullptr, visits->design->size2);
    if (!cholesky_factorize(factor))
        return false;
    cholesky_whiten(factor, rows);
    for (size_t j = 0; survival && j < count; j++)
        cblas_dscal((int)rows->size2, sqrt(survival[visits->grid_indices[attended[j]]]),
                    &AT(rows, j, 0), 1);
    matrix_multiply("TN", weight, rows, rows, 1, information);
    return true;
}

static const Matrix *compute_expected_information(Pool *pool, const AnalysedVisits *visits,
                                                  const MissingnessModel *missingness)
{
    Matrix *information = matrix_new(pool, visits->design->size2, visits->design->size2);
    const MissingPatterns patterns = missingness_get_patterns(missingness, visits->times.count);
    for (size_t p = 0; p < patterns.count; p++) {
        uint16_t listed[MAX_VISITS];
        size_t attended[MAX_VISITS];
        const size_t count = list_attended_visits(patterns.items[p], visits->times.count, listed);
        for (size_t j = 0; j < count; j++)
            attended[j] = listed[j];
        if (!add_information(visits, attended, count, missingness ? missingness->survival : nullptr,
                             patterns.items[p].probability, information))
            return nullptr;
    }
    return information;
}

/* Returns w' information^-1 w, or NaN if `information` is nullptr or singular. */
static double compute_variance(const Matrix *information, const double *weights)
{
    SCOPED_POOL(scratch);
    Matrix *factor = information ? matrix_copy(scratch, information) : nullptr;
    if (!factor || !cholesky_factorize(factor))
        return NAN;
    Matrix whitened =
        matrix_wrap_array(COPY(scratch, double, weights, factor->size1), factor->size1, 1);
    cholesky_whiten(factor, &whitened);
    return matrix_compute_inner_product(&whitened, &whitened);
}

static bool add_pilot(Pool *pool, const TrialModel *model, const AnalysedVisits *visits,
                      TrialInformation *information)
{
    const GpData *data = model->pilot;
    Matrix *sums[MAX_ARMS];
    for (size_t a = 0; a < model->arm_count; a++)
        information->arms[a].pilot_information = sums[a] =
            matrix_new(pool, visits->design->size2, visits->design->size2);
    for (size_t p = 0; p < data->pattern_count; p++) {
        const size_t first = data->subjects_by_pattern[data->pattern_offsets[p]];
        size_t attended[MAX_VISITS], count = 0, subject_counts[MAX_ARMS] = {};
        for (size_t row = data->row_offsets[first]; row < data->row_offsets[first + 1]; row++) {
            const size_t visit = grid_find_index(visits->times, data->times[row]);
            if (visit != SIZE_MAX && (!count || attended[count - 1] != visit))
                attended[count++] = visit;
        }
        for (size_t i = data->pattern_offsets[p]; count && i < data->pattern_offsets[p + 1]; i++)
            if (model->pilot_arms[data->subjects_by_pattern[i]] < model->arm_count)
                subject_counts[model->pilot_arms[data->subjects_by_pattern[i]]]++;
        for (size_t a = 0; a < model->arm_count; a++) {
            information->arms[a].pilot_count += subject_counts[a];
            if (subject_counts[a] && !add_information(visits, attended, count, nullptr,
                                                      (double)subject_counts[a], sums[a]))
                return false;
        }
    }
    return true;
}

bool trial_compute_information(Pool *pool, const TrialModel *model, const ScheduleGroup *schedule,
                               const GpPrior *visit_prior, TrialInformation *information,
                               Error *error)
{
    const AnalysedVisits visits = select_visits(pool, model, schedule, visit_prior);
    const double *weights = build_weights(pool, model, visits.times, error);
    if (!weights)
        return false;
    ArmInformation complete = {.subject_information =
                                   compute_expected_information(pool, &visits, nullptr)};
    complete.subject_variance = compute_variance(complete.subject_information, weights);
    *information =
        (TrialInformation){.weights = weights, .complete_variance = complete.subject_variance};
    bool is_definite = complete.subject_variance > 0;
    for (size_t a = 0; is_definite && a < model->arm_count; a++) {
        ArmInformation *arm = &information->arms[a];
        if (!model->missingness[a]) {
            *arm = complete;
        } else if (a && model->missingness[a] == model->missingness[a - 1]) {
            *arm = arm[-1];
        } else {
            arm->subject_information =
                compute_expected_information(pool, &visits, model->missingness[a]);
            arm->subject_variance = compute_variance(arm->subject_information, weights);
        }
        is_definite = arm->subject_variance > 0;
    }
    return (is_definite && (!model->pilot || add_pilot(pool, model, &visits, information))) ||
           FAIL(error, "the visits' covariance is singular; try a larger `set noise=`");
}

double trial_compute_arm_variance(const TrialInformation *information, size_t arm,
                                  size_t subject_count)
{
    const ArmInformation *sums = &information->arms[arm];
    if (!sums->pilot_count)
        return sums->subject_variance / (double)subject_count;
    SCOPED_POOL(scratch);
    Matrix *total = matrix_copy(scratch, sums->pilot_information);
    matrix_add(total, (double)(subject_count - sums->pilot_count), sums->subject_information);
    return compute_variance(total, information->weights);
}

double trial_compute_unit_variance(const TrialModel *model, const TrialInformation *information)
{
    double variance = 0;
    for (size_t a = 1; a < model->arm_count; a++)
        variance = fmax(variance, information->arms[a].subject_variance / model->ratios[a]);
    return variance + information->arms[0].subject_variance / model->ratios[0];
}
